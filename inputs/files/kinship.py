"""Kinship matrices as GCTA, PLINK and GEMMA write them, and as tables or arrays.

GCTA's and PLINK's matrices have their IDs in a second file. Only the study's samples are taken from those, so a binary
or sparse one may be of a whole biobank.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.by_sample import parse_numbers, places, require_every_sample
from priorzoo.inputs.files.npy import read_npy
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.files.text import (
    KEYS,
    MAX_TABLE_BYTES,
    MISSING_WORDS,
    NUMBER,
    REMARKS,
    open_bytes,
    plain,
    read_rows,
)
from priorzoo.inputs.labels import as_text, examples, origin
from priorzoo.inputs.machine.memory import require_memory
from priorzoo.inputs.selection.filters import read_samples

MOST_SAMPLES = 20_000
SUFFIXES = (".grm.bin", ".grm.gz", ".grm", ".grm.sp", ".rel.bin", ".rel", ".rel.gz")  # in the order that a prefix tries
ASYMMETRY = 1e-4  # of the mean diagonal entry, which allows for single precision and for rounded text
PAIRS_AT_ONCE = 2**20

Rows = Iterator[tuple[int, list[str]]]


def read_kinship(given: Any, source: Source, rows: np.ndarray, samples: pd.Index) -> np.ndarray:
    """The symmetric matrix (sample, sample) of the study's samples, on the scale that it was given in.

    It need not be positive semidefinite: a sparse matrix, or one from genotypes with missing calls, often is not.

    Args:
        given: a file or its prefix, a DataFrame or an array. Without IDs, it must follow the samples of `source`.
        source, rows, samples: the genotypes, the rows of the study's samples in them, and those samples' IDs.
    """
    if len(samples) > MOST_SAMPLES:
        raise InputError(
            f"A kinship matrix is taken for up to {MOST_SAMPLES:,} samples, and the study has {len(samples):,}. "
            "Give per-chromosome predictions with --offset instead."
        )
    require_memory(3 * 8 * len(samples) ** 2, "The kinship matrix", "Keep fewer samples")
    path = _find_file(Path(given)) if isinstance(given, str | Path) else None
    where = str(path) if path else origin(given, "the kinship matrix")
    if path and (suffix := _suffix_of(path)):
        ids = _read_ids(path, suffix)
        found = _find_samples(ids, True, where, source, rows, samples)
        order = np.argsort(np.argsort(found))
        matrix = _read_beside_ids(path, suffix, len(ids), np.sort(found))[np.ix_(order, order)]
    else:
        values, labels, columns = _as_square(_read_table(path) if path else given, where)
        ids = pd.RangeIndex(len(values)) if labels is None else labels
        found = _find_samples(ids, labels is not None, where, source, rows, samples)
        matrix = values[np.ix_(found, columns[found])].astype(np.float64, copy=False)
    return _checked(matrix, samples, where)


def _find_file(path: Path) -> Path:
    for candidate in (path, *(Path(f"{path}{suffix}") for suffix in SUFFIXES)):
        if candidate.is_file():
            return candidate
    raise InputError(f"There is no kinship file {path}, nor one that adds {', '.join(SUFFIXES)} to that name.")


def _suffix_of(path: Path) -> str | None:
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)


def _read_ids(path: Path, suffix: str) -> pd.Index:
    listing = path.with_name(f"{path.name[: -len(suffix)]}.{suffix.split('.')[1]}.id")
    ids = read_samples(listing) if listing.is_file() else []
    if not ids:
        raise InputError(f"{path} needs its sample IDs beside it, in {listing.name}.")
    return pd.Index(ids, dtype=str)


def _find_samples(
    ids: pd.Index, labelled: bool, where: str, source: Source, rows: np.ndarray, samples: pd.Index
) -> np.ndarray:
    """The matrix's row for each of the study's samples."""
    # The join sees the samples that were dropped too, or it could not tell row numbers from IDs that count from 1.
    if not labelled or as_text(source.samples[rows]).equals(samples):
        found = places(source.samples, ids, where, labelled)[rows]
    else:  # genotypes without IDs, whose samples took those of the trait
        found = places(samples, ids, where)
    require_every_sample(samples, found < 0, "row", where)
    return found


def _checked(matrix: np.ndarray, samples: pd.Index, where: str) -> np.ndarray:
    """The matrix less any asymmetry from rounding. It must be finite and symmetric, with a positive diagonal."""

    def entry(row: int, column: int) -> str:
        return f"{matrix[row, column]:g} for {samples[row]!r} and {samples[column]!r}"

    def largest(values: np.ndarray) -> tuple[int, int]:
        return divmod(int(values.argmax()), len(matrix))

    if not np.isfinite(matrix).all():
        raise InputError(f"Kinship must be finite, but {where} has {entry(*largest(~np.isfinite(matrix)))}.")
    lowest = int(matrix.diagonal().argmin())
    if matrix[lowest, lowest] <= 0:
        raise InputError(
            f"A sample's kinship with itself must be positive, but {where} has {entry(lowest, lowest)}. "
            "Give similarities, not distances."
        )
    gaps = matrix - matrix.T
    row, column = largest(gaps)
    if gaps[row, column] > ASYMMETRY * matrix.diagonal().mean():
        raise InputError(f"Kinship must be symmetric, but {where} has {entry(row, column)}, and {entry(column, row)}.")
    symmetric = np.add(matrix, matrix.T, out=gaps)
    symmetric /= 2
    return symmetric


def _require_readable_text(path: Path, size: int) -> None:
    if size > MOST_SAMPLES or path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(
            f"A kinship matrix in text may have up to {MOST_SAMPLES:,} samples and {MAX_TABLE_BYTES // 2**30} GiB, "
            f"and {path} is larger. Give it in a binary format, such as that of plink2 --make-grm-bin."
        )


def _read_beside_ids(path: Path, suffix: str, size: int, wanted: np.ndarray) -> np.ndarray:
    """The rows and columns `wanted`, which ascend, of a matrix of GCTA or PLINK that has `size` samples."""
    if suffix in (".grm", ".grm.gz", ".grm.sp"):
        return _read_pairs(path, size, wanted, is_sparse=suffix == ".grm.sp")
    matrix = np.zeros((len(wanted), len(wanted)))
    lines = (_binary_rows if suffix.endswith(".bin") else _text_rows)(path, size, wanted)
    for k, values in enumerate(lines):
        columns = wanted[wanted < len(values)]
        matrix[k, : len(columns)] = values[columns]
    if not np.triu(matrix != 0, 1).any():  # a lower triangle, which PLINK's square0 pads with zeros
        matrix += np.tril(matrix, -1).T
    return matrix


def _binary_rows(path: Path, size: int, wanted: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of a lower triangle or a square, in single or double precision. The file's length says which."""
    triangle, length = size * (size + 1) // 2, path.stat().st_size
    layouts = {width * count: (width, count == triangle) for count in (size**2, triangle) for width in (8, 4)}
    if length not in layouts:
        raise InputError(
            f"{path} is truncated or does not match its {size:,} IDs: it has {length:,} bytes, "
            f"and their lower triangle takes {4 * triangle:,} in single precision."
        )
    width, is_triangle = layouts[length]
    try:
        values = np.memmap(path, f"<f{width}", "r")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    for row in wanted.tolist():
        start, count = (row * (row + 1) // 2, row + 1) if is_triangle else (row * size, size)
        yield values[start : start + count]


def _text_rows(path: Path, size: int, wanted: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of PLINK's .rel, which is a lower triangle or a square."""
    _require_readable_text(path, size)
    chosen, count, is_triangle = set(wanted.tolist()), 0, False
    for count, (line, fields) in enumerate(read_rows(path), 1):
        is_triangle = len(fields) == 1 if count == 1 else is_triangle
        if len(fields) != (expected := count if is_triangle else size):
            raise InputError(
                f"{path} must be a square or a lower triangle for its {size:,} IDs, "
                f"but line {line:,} has {len(fields):,} values, not {expected:,}."
            )
        if count - 1 in chosen:
            yield parse_numbers(fields, f"Line {line:,} of {path}")
    if count != size:
        raise InputError(f"{path} is truncated or does not match its {size:,} IDs: it has {count:,} rows.")


def _read_pairs(path: Path, size: int, wanted: np.ndarray, is_sparse: bool) -> np.ndarray:
    """GCTA's lists: every pair as `row column variants kinship` from 1, or some as `row column kinship` from 0."""
    if not is_sparse:
        _require_readable_text(path, size)
    slots = np.full(size, -1)
    slots[wanted] = np.arange(len(wanted))
    matrix = np.zeros((len(wanted), len(wanted)))
    listed = np.zeros(matrix.shape, bool)
    first, num_pairs, farthest = int(not is_sparse), 0, -1
    for block in _blocks_of_pairs(path, "row column kinship" if is_sparse else "row column variants kinship"):
        pairs = block[:, :2] - first
        if len(invalid := pairs[~np.isin(pairs, np.arange(size))]):
            raise InputError(
                f"{path} does not match its IDs, which it must number from {first} to {size - 1 + first}: "
                f"it has {invalid[0] + first:.10g}."
            )
        num_pairs, farthest = num_pairs + len(pairs), max(farthest, int(pairs.max()))
        row, column = slots[pairs.astype(int)].T
        used = (row >= 0) & (column >= 0)
        matrix[row[used], column[used]] = block[used, -1]
        listed[row[used], column[used]] = True
    is_whole = (
        listed.diagonal().all() if is_sparse else num_pairs == size * (size + 1) // 2 and (listed | listed.T).all()
    )
    if not is_whole or farthest != size - 1:
        need = "each sample with itself" if is_sparse else "each pair once"
        raise InputError(f"{path} is truncated or does not match its {size:,} IDs: it must list {need}.")
    return np.where(listed, matrix, matrix.T)


def _blocks_of_pairs(path: Path, columns: str) -> Iterator[np.ndarray]:
    """Arrays (pair, column). These lists run to 200 million lines, which `read_rows` would take too long over."""
    problem = f"Each line of {path} must hold the numbers `{columns}`, with tabs or spaces between them"
    with open_bytes(path) as stream:
        try:
            for block in pd.read_csv(stream, sep=r"\s+", header=None, dtype=np.float64, chunksize=PAIRS_AT_ONCE):
                if block.shape[1] != len(columns.split()):
                    raise InputError(f"{problem}, but the first has {block.shape[1]}.")
                yield block.to_numpy()
        except (InputError, UnicodeDecodeError):
            raise
        except ValueError as error:
            raise InputError(f"{problem}: {str(error).strip()}.") from None


def _as_square(given: Any, where: str) -> tuple[np.ndarray, pd.Index | None, np.ndarray]:
    """The numbers of an array or DataFrame, its IDs if it is a DataFrame, and the column that belongs to each row."""
    try:
        values = given if isinstance(given, np.memmap) and given.dtype.kind == "f" else np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"Kinship must be a matrix of numbers, but {where} holds something else.") from None
    if values.ndim != 2 or len(values) != values.shape[1]:
        raise InputError(f"Kinship must be a square matrix, but {where} has shape {values.shape}.")
    in_order = np.arange(len(values))
    if not isinstance(given, pd.DataFrame):
        return values, None, in_order
    if isinstance(given.columns, pd.RangeIndex):
        return values, given.index, in_order
    if isinstance(given.index, pd.RangeIndex):
        return values, given.columns, in_order
    ids, headings = as_text(given.index), as_text(given.columns)
    if ids.is_unique and ids.sort_values().equals(headings.sort_values()):
        return values, ids, headings.get_indexer(ids)
    # R respells headings: 12-a becomes X12.a.
    if all(plain(heading) in (plain(name), f"x{plain(name)}") for name, heading in zip(ids, headings, strict=True)):
        return values, ids, in_order
    raise InputError(
        f"The rows and columns of {where} must name the same samples, but only the rows have "
        f"{examples(ids.difference(headings)) or 'none'}, and only the columns {examples(headings.difference(ids))}."
    )


def _read_table(path: Path) -> pd.DataFrame | np.ndarray:
    """A .npy file, or a square of text with IDs above it, beside it, both or neither, as GEMMA's has."""
    if path.suffix.lower() == ".npy":
        return read_npy(path)
    header, rows = _split_header(path)
    first_column, others = _read_body(rows, path)
    height, width = others.shape
    if height == width + 1 and not (header and _names_the_ids(header[0])):
        values = np.column_stack([parse_numbers(first_column, f"The first column of {path}"), others])
        return pd.DataFrame(values, columns=_as_ids(header), copy=False) if header else values
    # A square that has lost its last row has this shape too, and then has fractions in the place of IDs.
    if height == width and (header or not all(map(_is_value, first_column)) or _are_whole_ids(first_column)):
        return pd.DataFrame(others, _as_ids(first_column), _as_ids(header[1:]) if header else None, copy=False)
    width += not (header and _names_the_ids(header[0])) and all(map(_is_value, first_column))
    raise InputError(f"Kinship must be a square matrix, but {path} has {height:,} rows of {width:,} values.")


def _split_header(path: Path) -> tuple[list[str], Rows]:
    """The header, if any, and the rows below it. Any ID column is put first, and families and remarks are left out."""
    rows = read_rows(path)
    top = list(islice(rows, 2))
    if len(top) < 2:
        raise InputError(f"There is no kinship matrix in {path}.")
    names, below = top[0][1], top[1][1]
    _require_readable_text(path, len(names) - 2)
    if all(map(_is_value, names[2:])) and not _are_whole_ids(names[1:]) and not _names_the_ids(names[0]):
        return [], chain(top, rows)
    if len(below) == len(names) + 1:  # R's write.table gives the row names no heading
        names = ["", *names]
    spelled = [plain(name) for name in names]
    key = next((spelled.index(name) for name in KEYS["sample"] if name in spelled), 0)
    kept = [key, *(k for k, name in enumerate(names) if name and k != key and spelled[k] not in {"fid", *REMARKS})]

    def arranged() -> Rows:
        for line, fields in chain(top[1:], rows):
            if not max(kept) < len(fields) <= len(names):
                raise InputError(f"Line {line:,} of {path} has {len(fields):,} values for {len(names):,} columns.")
            if fields != names:
                yield line, [fields[k] for k in kept]

    return [names[k] for k in kept], arranged()


def _read_body(rows: Rows, path: Path) -> tuple[list[str], np.ndarray]:
    """The first column as text, since only the shape will tell whether it holds IDs, and the numbers beside it."""
    first_column, lines = [], []
    for line, fields in rows:
        first_column.append(fields[0])
        lines.append(parse_numbers(fields[1:], f"Line {line:,} of {path}"))
        if len(lines[-1]) != len(lines[0]):
            raise InputError(
                f"Kinship must be a square matrix, but line {line:,} of {path} has {len(fields):,} values, "
                f"and the first row has {len(lines[0]) + 1:,}."
            )
        if len(lines) > len(fields) + 1:
            raise InputError(
                f"Kinship must be a square matrix, but {path} has more rows than its {len(fields):,} columns."
            )
    if not lines:
        raise InputError(f"There is no kinship matrix below the header of {path}.")
    return first_column, np.array(lines)


def _names_the_ids(heading: str) -> bool:
    return not heading or plain(heading) in KEYS["sample"]


def _is_value(field: str) -> bool:
    spelled = field.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return field in MISSING_WORDS or bool(re.fullmatch(f"{NUMBER}|-?(nan|inf)", spelled))


def _are_whole_ids(fields: list[str]) -> bool:
    """Whole numbers that never repeat are IDs, since a row of kinships that were whole would repeat its zeros."""
    return all(map(str.isdigit, fields)) and len(set(fields)) == len(fields)


def _as_ids(labels: list[str]) -> pd.Index:
    """The row numbers that pandas writes are marked as such, so that the join does not take them for IDs."""
    return pd.RangeIndex(len(labels)) if labels == list(map(str, range(len(labels)))) else pd.Index(labels)
