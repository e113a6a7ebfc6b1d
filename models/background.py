"""The polygenic background that a point-mass prior may add to its signals."""

import math
from dataclasses import replace
from numbers import Real
from typing import Self

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.settings import Hyper, Part, hyper, setting

VISIBLE_Z = 3.0  # effects of more standard errors than this are signals, and fainter ones are background
MANY_VARIANTS = 100


class Background(Part):
    """A small normal effect on every variant, or on none (Yu et al. 2006, Nat Genet 38:203)::

        has_background ~ Bernoulli(probability),  h = has_background * heritability
        sqrt(heritability) ~ Uniform(0, sqrt(largest))
        background effect_j ~ Normal(0, var=h / (1 - h) / sum of all variances)

    The genetic values that these effects add up to have the kinship matrix X X' / p as their covariance, so relatives
    and ancestry are allowed for too.
    """

    probability: float = setting("the prior probability that there is a background", 0.5, below=1, takes=(Real,))
    heritability: Hyper = setting("its share of the variance that the signals leave, if there is one", below=1)
    largest: float | None = setting("the largest heritability", below=1, takes=(Real,), replaces="heritability")

    def with_defaults(self, predictors: Predictors) -> Self:
        """By default the background ends where its effects would be visible one by one.

        Among a handful of variants it ends sooner, since it would only be another name for their signals. The odds are
        rounded up to a power of two, so that loci of similar sizes share one prior.
        """
        if self.heritability is not None or self.largest is not None:
            return self
        effective_size = float(predictors.information) * predictors.num_samples
        odds = VISIBLE_Z**2 * predictors.count / effective_size * min(1, predictors.count / MANY_VARIANTS)
        odds = 2.0 ** min(math.ceil(math.log2(odds)), 10)
        return replace(self, largest=odds / (1 + odds))

    def share(self, _: object = None) -> Array:
        """Sample the heritability that a background would have."""
        if self.heritability is not None:
            return hyper("heritability_if_any", self.heritability)
        return numpyro.sample("root_heritability_if_any", dist.Uniform(0.0, math.sqrt(self.largest or 1))) ** 2

    def __call__(self, total_variance: Array) -> Array:
        """Sample the standard deviation of each variant's background effect."""
        present, share = numpyro.sample("has_background", dist.Bernoulli(self.probability)), self.share()
        numpyro.deterministic("background_heritability", present * share)
        return present * jnp.sqrt(share / (1 - share) / total_variance)
