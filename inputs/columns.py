"""Covariates and annotations as numbers: dummies for text, and the search for redundant columns."""

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import as_text, examples, require_unique

# A column is redundant when the others leave less than this share of its spread. It allows for a measure that was
# converted to other units and written with six digits.
COLLINEAR = 1e-4
ROUNDING = 1e-14  # a spread below this share of the mean is rounding error
MAX_COLUMNS = 5000

Levels = dict[str, list[str] | None]


def find_levels(table: pd.DataFrame) -> Levels:
    """For each column, None if it holds numbers, or else its sorted levels, of which the first is the reference."""
    return {
        name: None if column.dtype.kind in "biuf" else sorted(as_text(column.dropna().unique()).unique())
        for name, column in table.items()
    }


def encode(table: pd.DataFrame, levels: Levels, where: str) -> pd.DataFrame:
    """A table without missing values as floats, with a column `name=level` for each level but the first."""
    widths = {name: 1 if known is None else len(known) - 1 for name, known in levels.items()}
    if sum(widths.values()) > MAX_COLUMNS:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"The columns of {where} expand to {sum(widths.values()):,}, and the limit is {MAX_COLUMNS:,}. "
            f"{widest!r} gives {widths[widest]:,}."
        )
    columns = []
    for name, known in levels.items():
        if known is None:
            columns.append((name, finite_numbers(table[name], where)))
            continue
        text = as_text(table[name].to_numpy())
        if not text.isin(known).all():
            unknown = examples(text[~text.isin(known)].unique())
            raise InputError(f"Column {name!r} of {where} has {unknown}, but the fit knows only {examples(known, 10)}.")
        # A lone level keeps its column, so that it is reported as constant and does not just vanish.
        columns += [(f"{name}={level}", text == level) for level in known[1:] or known]
    require_unique(pd.Index([name for name, _ in columns]), "column", where)
    return pd.DataFrame(dict(columns), index=table.index, dtype=np.float64)


def finite_numbers(column: pd.Series, where: str) -> np.ndarray:
    """A column as float64 with NaN for missing values. Stops on text and on infinities."""
    numbers = pd.to_numeric(column.astype(object) if column.dtype.kind not in "biuf" else column, errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    invalid = ~np.isfinite(values) & column.notna().to_numpy()
    if invalid.any():
        raise InputError(
            f"Column {column.name!r} of {where} must hold finite numbers, but has {examples(column[invalid].unique())}."
        )
    return values


def independent_basis(table: pd.DataFrame) -> tuple[np.ndarray, dict[str, str]]:
    """An orthonormal basis (row, rank) of the centred columns, and why each redundant column adds nothing to it."""
    basis = np.empty((min(table.shape), len(table)))
    triangle = np.zeros((len(basis), len(basis)))
    kept: list[str] = []
    redundant = {}
    for name, column in table.items():
        values, rank = column.to_numpy(), len(kept)
        if is_constant(values):
            redundant[name] = "constant"
            continue
        unit = unit_vector(values)
        weights = basis[:rank] @ unit
        residual = unit - weights @ basis[:rank]
        residual -= (basis[:rank] @ residual) @ basis[:rank]  # once loses orthogonality when columns are close
        size = np.linalg.norm(residual)
        if size < COLLINEAR:
            used = np.abs(np.linalg.solve(triangle[:rank, :rank], weights)) > 10 * COLLINEAR
            redundant[name] = f"collinear with {examples(np.array(kept)[used], 10)}"
        else:
            basis[rank], triangle[:rank, rank], triangle[rank, rank] = residual / size, weights, size
            kept.append(name)
    return basis[: len(kept)].T, redundant


def is_constant(values: np.ndarray) -> bool:
    """Whether values (row,) differ by no more than rounding error."""
    return bool(np.ptp(values) <= ROUNDING * np.abs(values).max())


def unit_vector(values: np.ndarray) -> np.ndarray:
    """Values (row,) centred and scaled to length 1."""
    centred = (values - values.mean()) / np.ptp(values)
    return centred / np.linalg.norm(centred)
