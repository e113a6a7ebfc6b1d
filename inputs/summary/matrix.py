"""LD given as a matrix: text or .npy, with or without the variants' IDs."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.npy import read_npy
from priorzoo.inputs.files.text import KEYS, MISSING_WORDS, NUMBER, REMARKS, plain, read_rows
from priorzoo.inputs.labels import as_text, examples, origin

MOST_VARIANTS = 12_000
ROUNDING = 0.011  # two decimals


def require_size(count: int, where: str) -> None:
    if count > MOST_VARIANTS:
        raise InputError(
            f"LD is handled for up to {MOST_VARIANTS:,} variants at a time, and {where} has {count:,}. "
            "Give a --region, or --regions or --scan to take the loci one by one."
        )


def as_matrix(given: Any) -> pd.DataFrame:
    """Checked correlations from a path, DataFrame or array. Without IDs, the index is a range.

    Labelled columns are put in the order of the rows, and `attrs["reordered"]` says whether that changed it.
    """
    where = str(given) if isinstance(given, str | Path) else origin(given, "the LD matrix")
    if isinstance(given, str | Path):
        given = _read(Path(given))
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError(f"LD must be a matrix of numbers, or genotypes, but {where} holds something else.") from None
    if values.ndim != 2 or len(values) != values.shape[1] or not values.size:
        raise InputError(f"LD must be a square matrix, but {where} has shape {values.shape}.")
    require_size(len(values), where)
    ids, order = _labels(given, where)
    values = values.take(order, axis=1)
    _check_correlations(values, where)
    matrix = pd.DataFrame((values + values.T) / 2, ids, ids, copy=False)
    matrix.attrs = getattr(given, "attrs", {}) | {"path": where, "reordered": bool((np.diff(order) < 0).any())}
    return matrix


def _labels(given: Any, where: str) -> tuple[pd.Index | None, np.ndarray]:
    """The IDs of a square matrix, if it has any, and the column that belongs to each row."""
    order = np.arange(len(given))
    if not isinstance(given, pd.DataFrame) or isinstance(given.columns, pd.RangeIndex):
        return None, order
    rows, columns = as_text(given.index), as_text(given.columns)
    if isinstance(given.index, pd.RangeIndex) or rows.equals(columns):
        return columns, order
    if not (rows.is_unique and rows.sort_values().equals(columns.sort_values())):
        raise InputError(f"The rows and columns of {where} differ: {examples(rows)}; {examples(columns)}.")
    return rows, columns.get_indexer(rows)


def _check_correlations(values: np.ndarray, where: str) -> None:
    """Stop unless these are signed correlations. Fills the row and column of a variant that has none with NaN."""
    diagonal = values.diagonal()
    # A variant that does not vary has a row of NaN, or of zeros.
    has_others = (np.isfinite(values).sum(axis=1) > 1) | (len(values) == 1)
    known = np.isfinite(diagonal) & ((values > 0) | (values < 0)).any(axis=1) & has_others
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


def _is_squared(values: np.ndarray) -> bool:
    """A sample's correlations near zero take both signs. A model's need not, but repeat, or fall off with distance."""
    if not values.size or values.min() < 0 or np.sum((values > 0) & (values < 0.02)) < 20:
        return False
    return len(np.unique(values[:500, :500])) > min(len(values), 500) and bool((np.triu(np.diff(values)) > 1e-9).any())


def _read(path: Path) -> pd.DataFrame | np.ndarray:
    if path.suffix.lower() == ".npy":
        return read_npy(path)
    header, rows, remarks = _split_header(path)
    labels, values = _read_body(rows, path)
    matrix = pd.DataFrame(values, copy=False)
    if (listing := Path(f"{path}.vars")).exists():  # as PLINK 2 writes
        header, labels = [fields[0] for _, fields in read_rows(listing)], []
    else:
        header = header[-len(values) :]
    if ids := header or labels:
        if len(ids) != len(values):
            raise InputError(f"{path} has {len(values):,} rows, but names {len(ids):,} variants.")
        # Spreadsheets and R respell headings, so the rows' own labels are used where they are the same names.
        spellings = dict(zip(map(plain, labels), labels, strict=True))
        if labels and sorted(labels) == sorted(ids):
            matrix = matrix.set_axis(labels).set_axis(ids, axis=1)
        elif sorted(spellings) == sorted(map(plain, ids)):
            matrix = matrix.set_axis(labels).set_axis([spellings[plain(name)] for name in ids], axis=1)
        else:
            matrix = matrix.set_axis(ids).set_axis(ids, axis=1)
        if _is_numbering(ids) and matrix.index.equals(matrix.columns):
            matrix = pd.DataFrame(values, copy=False)
    matrix.attrs["left_out"] = remarks
    return matrix


def _split_header(path: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]], list[str]]:
    """The header, if any; the numbered rows, with a named ID column first; and the columns of remarks left out."""
    rows = read_rows(path)
    line, first = next(rows, (0, []))
    if not first:
        raise InputError(f"There is no matrix in {path}.")
    require_size(len(first) - 1, str(path))
    is_numbers = all(_is_number(field) and _in_range(field) for field in first[len(first) > 1 :])
    if is_numbers and first not in (["0", "1"], ["", "0", "1"]):
        return [], chain([(line, first)], rows), []
    remarks = [name for name in first if plain(name) in REMARKS]
    order = [k for k, name in enumerate(first) if name not in remarks]
    order.sort(key=lambda k: plain(first[k]) not in KEYS["variant"])
    arranged = ((line, [row[k] for k in order if k < len(row)] + row[len(first) :]) for line, row in rows)
    return [first[k] for k in order], arranged, remarks


def _read_body(rows: Iterator[tuple[int, list[str]]], path: Path) -> tuple[list[str], np.ndarray]:
    """The rows' labels, if they have any, and the square of numbers."""
    labels, lines = [], []
    for line, fields in rows:
        labels.append(fields[0] if fields else "")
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
    values = np.array(lines)
    if values.shape[1] < len(values):
        return [], np.column_stack([_numbers(labels, None, path), values])
    are_correlations = all(_is_number(label) and _in_range(label) for label in labels)
    is_counting = labels in (["0", "1"], ["1"], ["0"])
    if values.shape[1] > len(values) or (are_correlations and not is_counting):
        raise InputError(f"LD must be square, but {path} has {len(values):,} rows of {values.shape[1] + 1:,} values.")
    return labels, values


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
