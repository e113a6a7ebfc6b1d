"""LD given as a matrix: text or .npy, with or without the variants' IDs."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.text import MISSING_WORDS, NUMBER, read_rows
from priorzoo.inputs.labels import as_text, examples

MOST_VARIANTS = 12_000
ROUNDING = 0.011  # two decimals


def require_size(count: int, where: str) -> None:
    if count > MOST_VARIANTS:
        raise InputError(
            f"LD is handled for up to {MOST_VARIANTS:,} variants at a time, and {where} has {count:,}. "
            "Give a --region, or --regions or --scan to take the loci one by one."
        )


def as_matrix(given: Any) -> pd.DataFrame:
    """Checked correlations from a path, DataFrame or array. Without IDs, the index is a range."""
    where = str(given) if isinstance(given, str | Path) else getattr(given, "attrs", {}).get("path", "the LD matrix")
    if isinstance(given, str | Path):
        given = _read(Path(given))
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        raise InputError(f"LD must be a matrix of numbers, or genotypes, but {where} holds something else.") from None
    if values.ndim != 2 or len(values) != values.shape[1] or not values.size:
        raise InputError(f"LD must be a square matrix, but {where} has shape {values.shape}.")
    require_size(len(values), where)
    diagonal = values.diagonal()
    # A variant that does not vary has a row of NaN, or of zeros.
    known = np.isfinite(diagonal) & (diagonal != 0) & ((np.isfinite(values).sum(axis=1) > 1) | (len(values) == 1))
    values[~known] = values[:, ~known] = np.nan
    inner = values[np.ix_(known, known)]
    faults = {
        "has a missing entry": ~np.isfinite(inner),
        "must have ones on its diagonal, as correlations do": np.diag(np.abs(inner.diagonal() - 1) > ROUNDING),
        "must hold correlations, from -1 to 1": np.abs(inner) > 1 + ROUNDING,
        "must be symmetric, with both triangles filled": np.abs(inner - inner.T) > ROUNDING,
    }
    for fault, places in faults.items():
        if places.any():
            row, column = np.flatnonzero(known)[np.argwhere(places)[0]]
            raise InputError(f"{where} {fault}: row {row + 1}, column {column + 1} is {values[row, column]:g}.")
    if _is_squared(inner):
        raise InputError(
            f"{where} seems to hold r², since no entry is negative. Give signed correlations (--r in PLINK)."
        )
    ids = None
    if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
        ids = as_text(given.columns)
        if not isinstance(given.index, pd.RangeIndex) and not as_text(given.index).equals(ids):
            raise InputError(f"The rows and columns of {where} differ: {examples(given.index)}; {examples(ids)}.")
    matrix = pd.DataFrame((values + values.T) / 2, ids, ids, copy=False)
    matrix.attrs["path"] = where
    return matrix


def _is_squared(values: np.ndarray) -> bool:
    """A sample's correlations near zero take both signs. A model's need not, but repeat, or fall off with distance."""
    if not values.size or values.min() < 0 or np.sum((values > 0) & (values < 0.02)) < 20:
        return False
    return len(np.unique(values[:500, :500])) > min(len(values), 500) and bool((np.triu(np.diff(values)) > 1e-9).any())


def _read(path: Path) -> pd.DataFrame | np.ndarray:
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    rows = read_rows(path)
    top = [row for row in (next(rows, None), next(rows, None)) if row]
    if not top:
        raise InputError(f"There is no matrix in {path}.")
    first = top[0][1]
    require_size(len(first) - 1, str(path))
    has_header = not all(_is_number(field) and _in_range(field) for field in first[len(first) > 1 :])
    has_header = has_header or first in (["0", "1"], ["", "0", "1"])
    labels, lines = [], []
    for line, fields in chain(top[has_header:], rows):
        labels.append(fields[0])
        lines.append(_numbers(fields[1:], line, path))
        if len(lines) > len(lines[0]) + 1:
            raise InputError(f"LD must be square, but {path} has more rows than its {len(lines[0]) + 1:,} columns.")
        if len(lines[-1]) != len(lines[0]):
            raise InputError(
                f"LD must be a full square matrix, but line {line:,} of {path} has {len(fields):,} values, "
                f"and the first row has {len(lines[0]) + 1:,}."
            )
    if not lines:
        raise InputError(f"There is no matrix below the header of {path}.")
    values, ids = np.array(lines), first[-len(lines) :] if has_header else None
    if values.shape[1] < len(values):
        values = np.column_stack([_numbers(labels, None, path), values])
    elif values.shape[1] > len(values):
        raise InputError(f"LD must be square, but {path} has {len(values):,} rows of {values.shape[1] + 1:,} values.")
    elif ids is None:
        ids = labels
        if all(map(_is_number, labels)) and all(map(_in_range, labels)) and len(labels) > 1:
            raise InputError(f"LD must be square, but {path} has {len(values):,} rows of {len(values) + 1:,} values.")
    elif labels != ids and set(labels) == set(ids):
        raise InputError(f"The rows and columns of {path} are in different orders.")
    if (listing := Path(f"{path}.vars")).exists():  # as PLINK 2 writes
        ids = [fields[0] for _, fields in read_rows(listing)]
    if ids is not None and len(ids) != len(values):
        raise InputError(f"{path} has {len(values):,} rows, but names {len(ids):,} variants.")
    return values if ids is None or _is_numbering(ids) else pd.DataFrame(values, ids, ids)


def _is_numbering(ids: list[str]) -> bool:
    """Whether these are the column numbers that pandas or R write for want of names."""
    counts = [[f"{prefix}{k + start}" for k in range(len(ids))] for prefix, start in [("", 0), ("V", 1), ("X", 1)]]
    return ids in counts


def _is_number(field: str) -> bool:
    return field in MISSING_WORDS[1:] or bool(re.fullmatch(NUMBER, _respelled(field)))


def _in_range(field: str) -> bool:
    return field in MISSING_WORDS or abs(float(_respelled(field))) <= 1 + ROUNDING or not field.isdigit()


def _respelled(field: str) -> str:
    return "nan" if field in MISSING_WORDS else field.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def _numbers(fields: list[str], line: int | None, path: Path) -> np.ndarray:
    try:
        return np.array(fields, float)
    except ValueError:
        if odd := [field for field in fields if field and not _is_number(field)]:
            place = f"Line {line:,}" if line else "The first column"
            raise InputError(f"{place} of {path} must hold correlations, but has {examples(odd)}.") from None
        return np.array([_respelled(field) for field in fields], float)
