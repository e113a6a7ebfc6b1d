"""What kinship and offsets share: wide rows of numbers, in which every sample of the study must have a place."""

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.tables import respell_numbers
from priorzoo.inputs.files.text import MISSING_WORDS
from priorzoo.inputs.labels import examples, locate


def parse_numbers(fields: list[str], where: str) -> np.ndarray:
    """The fields as floats, with NaN for those that are missing. They may be spelled as in any other table."""
    try:
        return np.array(fields, float)
    except ValueError:
        words = pd.Series(fields, dtype=object)
    numbers = respell_numbers(words)
    if len(invalid := words[numbers.isna() & ~words.isin(MISSING_WORDS)]):
        raise InputError(f"{where} must hold numbers, but has {examples(invalid)}.")
    return numbers.to_numpy()


def places(ids: pd.Index, listed: pd.Index, where: str, labelled: bool = True) -> np.ndarray:
    """The place of each of the study's `ids` among those `listed` in a file, or -1, as for the phenotypes."""
    table = pd.DataFrame(index=listed)
    table.attrs = {"path": where, "labelled": labelled}
    return locate(ids, "the study", table, "sample")


def require_every_sample(samples: pd.Index, lacking: np.ndarray, what: str, where: str) -> None:
    """Stop if any sample is `lacking`. Dropping it unasked would change the study with the choice of a file."""
    if lacking.any():
        raise InputError(
            f"{where} has no {what} for {lacking.sum():,} of the study's {len(samples):,} samples: "
            f"{examples(samples[lacking])}. Add them, or leave them out with --keep or --remove."
        )
