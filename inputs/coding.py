"""Which allele is counted, and additive, dominant and recessive codings of the counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import is_missing, observed_means

CODINGS = ("additive", "dominant", "recessive")
COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}


class Match(NamedTuple):
    """How two files name the alleles of each variant (variant,).

    Attributes:
        signs: 1 if both count the same allele, -1 if opposite ones, and 0 if the alleles differ.
        other_strand: whether they agree only on opposite strands.
        palindromic: A/T or C/G, whose names cannot tell a swap from a change of strand.
    """

    signs: np.ndarray
    other_strand: np.ndarray
    palindromic: np.ndarray


def alleles_of(variants: pd.DataFrame) -> np.ndarray:
    """Effect and other alleles (2, variant) in capitals; "" where they are not named."""
    return np.array([variants[name].fillna("").astype(str).str.upper() for name in ("effect_allele", "other_allele")])


def match_alleles(own: np.ndarray, theirs: np.ndarray) -> Match:
    """Compare two lists of alleles (2, variant). `own` may leave its other allele unnamed."""

    def orient(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        same, swapped = (
            (own[0] == a) & ((own[1] == b) | (own[1] == "")) for a, b in [(first, second), (second, first)]
        )
        return np.select([same, swapped], [1, -1])

    complements = np.array([pd.Series(alleles).map(COMPLEMENTS).fillna("?") for alleles in theirs])
    direct, opposite = orient(*theirs), orient(*complements) * (own[1] != "")
    other_strand = (direct == 0) & (opposite != 0)
    return Match(np.where(other_strand, opposite, direct), other_strand, complements[0] == theirs[1])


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
