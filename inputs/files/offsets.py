"""Polygenic predictions that each leave one chromosome out, such as those of REGENIE's step 1."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.by_sample import parse_numbers, places, require_every_sample
from priorzoo.inputs.files.tables import as_numbers, read_table, select
from priorzoo.inputs.files.text import KEYS, MAX_TITLE_LINES, open_bytes, plain, plain_chromosome, read_rows
from priorzoo.inputs.labels import as_frame, examples, origin, require_unique
from priorzoo.inputs.selection.regions import respell

SEX_CHROMOSOMES = ("X", "Y", "XY", "PAR1", "PAR2")  # which REGENIE gives one row, numbered 23 in humans


def read_offsets(given: Any, samples: pd.Index, trait_name: str) -> pd.DataFrame:
    """Floats (sample, chromosome) for the study's samples. Each column predicts the trait from the other chromosomes.

    The values stay as they were given. REGENIE's are not in the trait's units: they predict a quantity after its
    covariates are removed and it is scaled to unit variance, and a binary trait in log odds.

    Args:
        given: a .loco file, the _pred.list that names one for `trait_name`, or a table or DataFrame with a row for
            each sample and a column for each chromosome.
    """
    if isinstance(given, str | Path):
        path = Path(given)
        table = _read_file(_listed_file(path, trait_name) if _is_list(path) else path, samples)
    elif isinstance(given, pd.DataFrame):
        table = _indexed_by_sample(given, samples)
    else:
        raise InputError(
            f"Offsets must be a file or a DataFrame of samples by chromosomes, not {type(given).__name__}."
        )
    where = table.attrs["path"]
    chromosomes = pd.Index(respell(table.columns.to_series()), name="chromosome")
    require_unique(chromosomes, "chromosome", where)
    if chromosomes.empty or list(chromosomes) == ["0"]:
        raise InputError(f"{where} has no prediction that leaves a chromosome out. Give REGENIE's .loco, not its .prs.")
    found = places(samples, table.index, where)
    require_every_sample(samples, found < 0, "offset", where)
    columns = [as_numbers(column, f"Column {name!r} of {where}") for name, column in table.iloc[found].items()]
    offsets = pd.DataFrame(np.column_stack(columns), samples, chromosomes)
    for chromosome, column in offsets.items():
        require_every_sample(samples, ~np.isfinite(column.to_numpy()), f"offset on chromosome {chromosome}", where)
    offsets.attrs = {"path": where, "from_regenie": table.attrs.get("from_regenie", False)}
    return offsets


def offset_of(offsets: pd.DataFrame, chromosome: str) -> np.ndarray:
    """The column (sample,) of `read_offsets` that leaves out this chromosome, however the genotypes spell it."""
    name = plain_chromosome(chromosome)
    if (
        offsets.attrs["from_regenie"]
        and name in SEX_CHROMOSOMES
        and name not in offsets
        and offsets.columns[-1] == "23"
    ):
        name = "23"
    if name not in offsets:
        raise InputError(
            f"{offsets.attrs['path']} has no offset for chromosome {chromosome!r}. It has {examples(offsets, 30)}."
        )
    return offsets[name].to_numpy()


def _is_list(path: Path) -> bool:
    _, first = next(read_rows(path), (0, [""]))
    return path.suffix.lower() == ".list" or first[-1].endswith((".loco", ".loco.gz"))


def _listed_file(path: Path, trait_name: str) -> Path:
    """The file on the trait's line. REGENIE writes whole paths, so a folder that has moved is searched by file name."""
    with open_bytes(path) as stream:
        lines = [line.strip().split(maxsplit=1) for line in stream.read().decode("utf-8-sig").splitlines()]
    entries = [(fields[0], fields[1]) for fields in lines if len(fields) == 2]
    files = [file for trait, file in entries if trait == trait_name]
    files = files or [file for trait, file in entries if trait.lower() == trait_name.lower()]
    if len(files) != 1:
        raise InputError(
            f"{path} must have one line of the trait {trait_name!r}, a space and its file, but has {len(files)}. "
            f"Its traits are {examples((trait for trait, _ in entries), 20) or 'none'}."
        )
    name = PureWindowsPath(files[0]).name  # which takes either slash
    candidates = [Path(files[0]), path.parent / files[0]]
    if sum(PureWindowsPath(file).name == name for _, file in entries) == 1:  # or it could be another trait's
        candidates.append(path.with_name(name))
    for candidate in candidates:
        if os.path.isfile(candidate):  # unlike Path.is_file, this allows for a folder that we may not enter
            return candidate
    raise InputError(f"{path} lists {files[0]} for {trait_name!r}, which does not exist. Give the .loco file itself.")


def _read_file(path: Path, samples: pd.Index) -> pd.DataFrame:
    rows = read_rows(path)
    for _, (first, *names) in islice(rows, MAX_TITLE_LINES):
        if plain(first) == "fidiid" and any("_" in name for name in names):
            return _read_loco(names, rows, path, samples)
    table = read_table(path, "sample")
    if any(re.fullmatch(r"column\d+", name) for name in table):  # the names that a table without a header gets
        raise InputError(f"{path} needs a header of IID and the chromosomes, or REGENIE's, which starts FID_IID.")
    return select(table, table)


def _read_loco(names: list[str], rows: Iterator[tuple[int, list[str]]], path: Path, samples: pd.Index) -> pd.DataFrame:
    """Below the samples' `names`, each row is a chromosome and its predictions."""
    chromosomes, predictions = [], []
    for line, (chromosome, *fields) in rows:
        if len(fields) != len(names):
            raise InputError(f"Line {line:,} of {path} has {len(fields):,} predictions for {len(names):,} samples.")
        chromosomes.append(chromosome)
        predictions.append(parse_numbers(fields, f"Line {line:,} of {path}"))
    if not predictions:
        raise InputError(f"There are no rows below the header of {path}.")
    known = set(samples)
    table = pd.DataFrame(np.transpose(predictions), [_sample_of(name, known) for name in names], chromosomes)
    table.attrs = {"path": str(path), "from_regenie": True}
    return table


def _sample_of(name: str, known: set[str]) -> str:
    """The IID in FID_IID. Either part may hold underscores, so the study's own IDs help to find the cut."""
    if name in known:  # as in a VCF that PLINK wrote
        return name
    cuts = [(name[: found.start()], name[found.end() :]) for found in re.finditer("_", name)]
    # A study without families repeats the IID or writes 0, which settles the cut even for a sample that is not ours.
    usual = (sample for family, sample in cuts if family in (sample, "0"))
    return next(usual, None) or next((sample for _, sample in cuts if sample in known), name)


def _indexed_by_sample(given: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """A DataFrame whose IDs are its index, or are in a column as they would be in a file."""
    table, where = as_frame(given, "offset"), origin(given, "the table of offsets")
    spelled = {plain(name): name for name in table}
    if key := next((spelled[name] for name in KEYS["sample"] if name in spelled), None):
        table = table.set_index(key).drop(columns=spelled.get("fid", []))
    elif isinstance(table.index, pd.RangeIndex) and table.index.start == 0 and "0" not in samples:
        raise InputError(
            f"Row numbers cannot be joined to sample IDs such as {examples(samples)}. Index {where} by ID."
        )
    table.attrs = {"path": where}
    return table
