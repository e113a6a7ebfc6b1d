"""Additive, dominant and recessive codings of allele counts."""

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import is_missing, observed_means

CODINGS = ("additive", "dominant", "recessive")


def counts_major(codes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Whether each variant of (variant, sample) counts its major allele.

    At a frequency of one half, the major allele is that of the first homozygote among the samples in `order`,
    so that the choice does not depend on which allele was counted.
    """
    means = observed_means(codes)
    major = means > 1
    tied = codes[means == 1][:, order]
    first = ((tied == 0) | (tied == 2)).argmax(axis=1)
    major[means == 1] = tied[np.arange(len(tied)), first] == 2
    return major


def recode(codes: np.ndarray, swap: np.ndarray, coding: str) -> np.ndarray:
    """Counts (variant, sample) under a coding, counting the other allele where `swap` (variant,) is true."""
    if coding == "additive" and not swap.any():
        return codes
    missing = is_missing(codes)
    counts = np.where(swap[:, None], 2 - codes, codes)
    if coding != "additive":
        invalid = ~(missing | (codes == 0) | (codes == 1) | (codes == 2))
        if invalid.any():
            raise InputError(f"The {coding} coding needs allele counts 0, 1 and 2, but found {codes[invalid][0]}.")
        counts = counts >= (1 if coding == "dominant" else 2)
    return np.where(missing, codes, counts)
