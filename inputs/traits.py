"""Whether a trait is continuous or case-control, and which value is the case."""

import numpy as np
import pandas as pd

from priorzoo.inputs.columns import finite_numbers
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples

WORD_PAIRS = [("control", "case"), ("unaffected", "affected"), ("no", "yes"), ("false", "true")]


def code_trait(column: pd.Series, binary: bool | None, where: str) -> tuple[np.ndarray, dict[str, int | str] | None]:
    """The trait as float64 (row,) with NaN for missing, and for a binary one the values that became 0 and 1."""
    if column.dtype.kind not in "biuf":
        words = column.dropna().astype(str).str.lower().reindex(column.index)
        for control, case in WORD_PAIRS:
            if set(words.dropna()) == {control, case}:
                values = words.map({control: 0.0, case: 1.0}).to_numpy(np.float64)
                return values, None if binary is False else {"control": control, "case": case}
    values = finite_numbers(column, where)
    seen = set(np.unique(values[~np.isnan(values)]).tolist())
    trait = f"Trait {column.name!r} of {where}"
    if binary is False or len(seen) < 2:
        return values, None
    if seen == {0, 1}:
        return values, {"control": 0, "case": 1}
    if seen == {1, 2} or (binary and seen == {0, 1, 2}):
        return np.where(values == 0, np.nan, values - 1), {"control": 1, "case": 2}
    if seen == {0, 1, 2}:
        raise InputError(
            f"{trait} mixes 0, 1 and 2. Declare it binary (--binary, or binary=True) to read 0 as missing, "
            "1 as control and 2 as case, as PLINK does, or continuous (--continuous, or binary=False) to fit the "
            "numbers."
        )
    if seen - {-9} in ({0, 1}, {1, 2}, {0, 1, 2}):
        raise InputError(f"{trait} holds case-control codes and -9. Use NaN for missing values.")
    if binary:
        raise InputError(f"{trait} is not coded 0/1 or 1/2, as a binary trait must be: {examples(sorted(seen), 5)}.")
    return values, None
