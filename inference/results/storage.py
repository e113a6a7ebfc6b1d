"""A fit's files. The text tables are for people; fit.nc holds the same tables, and is what is read back."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from priorzoo.inference.results.folders import SUMMARY
from priorzoo.inputs.errors import InputError

FORMAT_VERSION = 1


def write(
    folder: os.PathLike[str],
    summary: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    draws: xr.DataTree,
    details: xr.Dataset,
    layout: dict[str, Any],
) -> None:
    import polars as pl  # slow to import, and many fits are never saved

    from priorzoo.inference.results.tsv import write_table

    path = Path(folder)
    groups = {"details": details.assign(layout=json.dumps(layout))}
    for name, table in tables.items():
        columns = {str(key): plain(column) for key, column in table.items()}
        write_table(pl.DataFrame(columns), path / f"{name}.tsv")
        groups[f"tables/{name}"] = xr.Dataset({key: _packed(column) for key, column in columns.items()})
    xr.DataTree.from_dict(groups).to_netcdf(path / "fit.nc", engine="h5netcdf")
    draws.to_netcdf(path / "posterior.nc", engine="h5netcdf")
    (path / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def read(folder: str | os.PathLike[str]) -> tuple:
    """The arguments that `write` was given."""
    path = Path(folder)
    try:
        summary = json.loads((path / SUMMARY).read_text(encoding="utf-8"))
        if summary["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format {summary['format_version']}, from a later priorzoo. Upgrade to open it."
            )
        stored, draws = (xr.load_datatree(path / name, engine="h5netcdf") for name in ("fit.nc", "posterior.nc"))
        tables = {
            name: pd.DataFrame({key: _unpacked(column.values) for key, column in node.data_vars.items()})
            for name, node in stored["tables"].items()
        }
        details = stored["details"].to_dataset()
        return summary, tables, draws, details.drop_vars("layout"), json.loads(details["layout"].item())
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder} does not hold a whole fit: {error}") from error


def _packed(column: np.ndarray) -> Any:
    """Text is stored as one JSON list, which is smaller than netCDF's strings and quicker to read."""
    return json.dumps(column.tolist()) if column.dtype.kind == "U" else ("row", column)


def _unpacked(stored: np.ndarray) -> Any:
    return stored if stored.ndim else pd.Series(json.loads(stored.item()), dtype=str)


def plain(column: pd.Series) -> np.ndarray:
    """Numbers or text, which both polars and netCDF take."""
    return column.to_numpy() if column.dtype.kind in "iuf" else column.to_numpy(str)


_plain = plain
