"""The polygenic background that a point-mass prior may add to its signals."""

from numbers import Real

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from priorzoo.models.predictors import Array
from priorzoo.models.settings import Hyper, Part, hyper, setting


class Background(Part):
    """A small normal effect on every variant, or on none (Yu et al. 2006, Nat Genet 38:203)::

        has_background ~ Bernoulli(probability),  h = has_background * heritability,  heritability ~ Beta(1/2, 1)
        background effect_j ~ Normal(0, var=h / (1 - h) / sum of all variances)

    The genetic values that these effects add up to have the kinship matrix X X' / p as their covariance, so relatives
    and ancestry are allowed for too. The square root of the heritability is uniform by default, which gives the tiny
    backgrounds that a biobank can see at one locus some prior mass.
    """

    probability: float = setting("the prior probability that there is a background", 0.5, below=1, takes=(Real,))
    heritability: Hyper = setting("its share of the variance that the signals leave, if there is one", below=1)

    def share(self, _: object = None) -> Array:
        """Sample the heritability that a background would have."""
        return hyper("heritability_if_any", self.heritability or dist.Beta(0.5, 1.0))

    def __call__(self, total_variance: Array) -> Array:
        """Sample the standard deviation of each variant's background effect."""
        present, share = numpyro.sample("has_background", dist.Bernoulli(self.probability)), self.share()
        numpyro.deterministic("background_heritability", present * share)
        return present * jnp.sqrt(share / (1 - share) / total_variance)
