"""Joins by sample or variant ID."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError


def examples(values: Iterable[Any], limit: int = 3) -> str:
    """The first few values, for a message."""
    first = [repr(str(value)) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit] + ["..."] * (len(first) > limit))


def origin(table: Any, default: str) -> str:
    """The file that a table was read from, for a message."""
    return getattr(table, "attrs", {}).get("path", default)


def as_frame(values: Any, name: str) -> pd.DataFrame:
    """An array, Series or DataFrame as a DataFrame with text column names; `name` stands in for absent ones."""
    if isinstance(values, dict) and all(map(np.isscalar, values.values())):
        values = pd.Series(values)
    if isinstance(values, pd.Series | pd.Categorical):
        frame = pd.Series(values).to_frame(name if getattr(values, "name", None) is None else values.name)
    elif isinstance(values, pd.DataFrame | dict):
        frame = pd.DataFrame(values)
    else:
        if np.ndim(values) not in (1, 2):
            raise InputError(f"The {name} values must be a vector or a matrix, not {type(values).__name__}.")
        frame = pd.DataFrame(values if isinstance(values, list | tuple) else np.asanyarray(values))
        frame.columns = [name] if frame.shape[1] == 1 else [f"{name}{k + 1}" for k in range(frame.shape[1])]
    frame = frame.rename(columns=str).infer_objects()
    frame.attrs = {"path": origin(values, f"the {name} values"), "labelled": is_labelled(values)}
    require_unique(frame.columns, "column", frame.attrs["path"])
    return frame


def is_labelled(values: Any) -> bool:
    """Whether the rows of `values` carry an index."""
    return isinstance(values, pd.Series | pd.DataFrame)


def as_text(ids: Any) -> pd.Index:
    """IDs as text, so that 7 in one table meets "7" in another."""
    index = pd.Index(ids)
    if isinstance(index, pd.MultiIndex):
        index = index.get_level_values(-1)
    if index.dtype.kind == "f" and (index % 1 == 0).all():
        index = index.astype(np.int64)
    return index.astype(str)


def require_unique(ids: pd.Index, kind: str, where: str) -> None:
    """Stop if an ID occurs twice."""
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].unique()
        raise InputError(f"A {kind} name is repeated in {where}: {examples(repeated)}. Each must occur once.")


def locate(ids: pd.Index, where: str, table: pd.DataFrame, kind: str) -> np.ndarray:
    """The row of an `as_frame` table for each of the IDs found in `where`, or -1 where it has none."""
    path = table.attrs["path"]
    if not table.attrs["labelled"]:
        if len(table) != len(ids):
            raise InputError(f"There are {len(ids):,} {kind}s in {where} but {len(table):,} in {path}.")
        return np.arange(len(ids))
    own = as_text(table.index)
    shown = f"{where} has {examples(ids)}; {path} has {examples(own)}"
    for numbered, other in ((table.index, as_text(ids)), (ids, own)):
        # Row numbers 0, 1, ... overlap IDs 1, 2, ... and would join every row to its neighbour.
        if _is_row_numbers(numbered) and not other.isin(as_text(numbered)).all():
            raise InputError(f"Row numbers cannot be joined to {kind} IDs: {shown}. Index both by ID, or pass arrays.")
    ids = as_text(ids)
    require_unique(own[own.isin(ids)], kind, path)
    require_unique(ids[ids.isin(own)], kind, where)
    first = np.flatnonzero(~own.duplicated())
    found = own[first].get_indexer(ids)
    if (found < 0).all():
        raise InputError(f"No {kind} is shared: {shown}.")
    return np.where(found < 0, -1, first[found])


def take(table: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """The rows that `locate` found, with missing values for -1."""
    return table.reset_index(drop=True).reindex(rows).reset_index(drop=True).infer_objects()


def tally(reasons: list[str], others: dict[str, int] | None = None) -> dict[str, Any]:
    """For the record, from why each row was dropped ("" if it was kept) and counts of other losses."""
    counts = Counter(reasons) + Counter(others)
    return {"read": counts.total(), "kept": counts.pop("", 0), "dropped": dict(counts)}


def _is_row_numbers(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1
