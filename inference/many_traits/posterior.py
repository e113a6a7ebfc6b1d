"""What every many-trait method returns, in the study's units and without labels."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from priorzoo.models.predictors import Array


class Means(NamedTuple):
    """Posterior means.

    Attributes:
        score: (variant, trait) PPIs, or shrinkage weights under a one-group prior.
        effect, square: (variant, trait) of the effects and of their squares.
        propensity: (variant,) of a variant's inclusion probability or shrinkage weight, averaged over the traits.
        pve: (trait,) the share of variance explained.
        residual: (trait,) residual variances, or their covariance (trait, trait).
        sharing: (scale, pattern) the number of variants in each slab of a mixture; empty under other priors.
    """

    score: Array
    effect: Array
    square: Array
    propensity: Array
    pve: Array
    residual: Array
    sharing: Array


@dataclass(frozen=True)
class ManyTraitPosterior:
    """`draws` (chain, draw) are of the global parameters, `errors` are the Monte Carlo errors of `means`, and
    `record` is what the method adds to the summary."""

    means: Means
    draws: dict[str, np.ndarray]
    problems: list[str]
    record: dict[str, Any]
    errors: Means | None = None
    mixture_weights: xr.DataArray | None = None  # (scale, pattern), if empirical Bayes learned them
