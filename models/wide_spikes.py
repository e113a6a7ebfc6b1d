"""Two-group priors whose spike is not a point mass on each variant."""

import math
from dataclasses import replace
from numbers import Real
from typing import Self

import jax.numpy as jnp
import numpyro.distributions as dist

from priorzoo.models.inclusion import Indicators
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import ScaleMixture, TwoGroup
from priorzoo.models.scale_mixtures import laplace_scales, student_scales
from priorzoo.models.settings import Hyper, hyper, setting
from priorzoo.models.two_group import PVE, expected_pve_setting, or_one, slab_for


class Slab(Indicators):
    """Indicators with a slab scale, which by default is half-Cauchy around what gives the expected PVE."""

    slab_scale: Hyper = setting("the scale of an included effect")
    expected_pve: float | None = expected_pve_setting("slab_scale")

    def with_defaults(self, predictors: Predictors) -> Self:
        units = self.units(predictors)
        prior = self.with_inclusion(units)
        slab_scale = self.slab_scale or dist.HalfCauchy(slab_for(self.expected_pve, prior.typical_size(units), units))
        return replace(prior, slab_scale=slab_scale, expected_pve=None)


class Spike(Slab):
    """A slab and a spike. The default spike is a tenth of a standard error wide, and in all explains at most 1%."""

    spike_scale: Hyper = setting("the scale of an excluded effect")

    def with_defaults(self, predictors: Predictors) -> Self:
        total = max(predictors.num_samples, predictors.count) * predictors.mean_variance
        return replace(super().with_defaults(predictors), spike_scale=self.spike_scale or 0.1 / math.sqrt(total))

    def either_scale(self, predictors: Predictors) -> Array:
        slab, spike = hyper("slab_scale", self.slab_scale), hyper("spike_scale", self.spike_scale)
        return jnp.where(self.indicators(predictors), slab, spike)


class SSVS(Spike, TwoGroup):
    """A narrow normal or a wide one (George and McCulloch 1993, JASA 88:881)::

    effect_j ~ Normal(0, var=spike_scale^2 + included_j * slab_scale^2)
    """

    wide_spike = True

    def slab_and_background(self, included_variance: Array, total_variance: Array) -> tuple[Array, Array]:
        return hyper("slab_scale", self.slab_scale), hyper("spike_scale", self.spike_scale)


class SpikeSlabLasso(Spike, ScaleMixture):
    """Two Laplace densities (Ročková and George 2018, JASA 113:431). Their rates are 1 / these scales::

    effect_j ~ Laplace(0, slab_scale if included_j else spike_scale)
    """

    def scales(self, predictors: Predictors) -> Array:
        return self.either_scale(predictors) * laplace_scales(predictors)


class SpikeSlabT(Spike, ScaleMixture):
    """Two t densities (Ishwaran and Rao 2005, Ann Stat 33:730)::

    effect_j ~ StudentT(degrees_of_freedom, 0, slab_scale if included_j else spike_scale)
    """

    degrees_of_freedom: float = setting("1 gives two Cauchy densities", 4, takes=(Real,))

    def scales(self, predictors: Predictors) -> Array:
        return self.either_scale(predictors) * student_scales(predictors, self.degrees_of_freedom)


class GroupSpikeSlab(Slab, ScaleMixture):
    """One indicator for each group, so that signals count groups (Chipman 1996, Can J Stat 24:17)::

    included_g ~ Bernoulli(inclusion),  effect_j | included_g(j) ~ Normal(0, sd=slab_scale)
    """

    needs = frozenset({"groups"})

    def units(self, predictors: Predictors) -> Predictors:
        return predictors.groups

    def scales(self, predictors: Predictors) -> Array:
        return hyper("slab_scale", self.slab_scale) * self.indicators(predictors.groups)[predictors.membership]


class BSLMM(PVE):
    """`PVE` with a polygenic background, for related samples (Zhou et al. 2013, PLoS Genet 9:e1003264)::

    heritability, slab_share ~ Uniform(0, 1),  odds = heritability / (1 - heritability)
    effect_j ~ Normal(0, var=odds * (included_j * slab_share / included variance + (1 - slab_share) / all variance))
    """

    wide_spike = True
    is_polygenic = True

    slab_share: Hyper = setting("the included variants' average share of the genetic variance", below=1)

    def slab_and_background(self, included_variance: Array, total_variance: Array) -> tuple[Array, Array]:
        share, whole = hyper("slab_share", self.slab_share), self.slab(1.0)
        return whole * jnp.sqrt(share / or_one(included_variance)), whole * jnp.sqrt((1 - share) / total_variance)

    def with_defaults(self, predictors: Predictors) -> Self:
        return replace(super().with_defaults(predictors), slab_share=self.slab_share or dist.Uniform(0.0, 1.0))
