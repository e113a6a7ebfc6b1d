"""The genotypes from which the kinship of a region's samples is worked out: those of the whole file."""

from typing import NamedTuple

import numpy as np

from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.genotypes import Genotypes
from priorzoo.inputs.screen import screen

MOST_VARIANTS, FEWEST_VARIANTS = 50_000, 2000
MOST_VALUES = 2**28
LEAST_VARIANCE = 2 * 0.01 * 0.99  # a rarer variant says little of kinship, and standardising it would magnify that


class Markers(NamedTuple):
    """Evenly spaced variants of a file, and which of them lie `inside` (variant,) the region that is studied."""

    genotypes: Genotypes
    inside: np.ndarray


def read_markers(source: Source, rows: np.ndarray, inside: np.ndarray, basis: np.ndarray) -> Markers:
    """Common ones if any are, for the samples in `rows`. `basis` (sample, covariate) spans their covariates."""
    width = len(source.variants)
    most = min(width, MOST_VARIANTS, max(FEWEST_VARIANTS, MOST_VALUES // len(rows)))
    columns = np.arange(most) * width // most
    screened = screen(source.restricted(columns).narrowed(rows), rows, "additive", basis)
    common = screened.genotypes.variances >= LEAST_VARIANCE
    kept = common if common.any() else ~common
    return Markers(screened.genotypes.take(kept), inside[columns[screened.reasons == ""]][kept])
