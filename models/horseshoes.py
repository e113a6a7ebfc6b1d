"""The horseshoe and its relatives."""

import math
from dataclasses import replace
from numbers import Real
from typing import Self

import jax.numpy as jnp
import numpyro.distributions as dist

from priorzoo.models.global_local import GlobalLocal
from priorzoo.models.inclusion import annotation_effects, signals
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.settings import Hyper, hyper, setting
from priorzoo.models.two_group import expected_pve_setting, slab_for


def half_cauchy(name: str, units: Predictors) -> Array:
    return units.each(name, dist.HalfCauchy(1.0))


class HorseshoeFamily(GlobalLocal):
    """The default guess is the plain horseshoe's, p0 / ((p - p0) sqrt(n)). A stated p0 is matched by simulation."""

    def scale_for_signals(self, predictors: Predictors) -> float:
        return super().scale_for_signals(predictors) if self.expected_signals else self.plain_guess(predictors)

    def plain_guess(self, predictors: Predictors) -> float:
        expected = signals(self.expected_signals, predictors)
        return expected / (predictors.count - expected) / math.sqrt(predictors.num_samples * predictors.mean_variance)


class Horseshoe(HorseshoeFamily):
    """Horseshoe (Carvalho, Polson and Scott 2010, Biometrika 97:465)::

    effect_j ~ Normal(0, sd=global_scale * local_scale_j),  local_scale_j ~ HalfCauchy(1)
    """

    def local_scales(self, predictors: Predictors) -> Array:
        return half_cauchy("local_scale", predictors)

    def scale_for_signals(self, predictors: Predictors) -> float:
        return self.plain_guess(predictors)


class RegularisedHorseshoe(Horseshoe):
    """A horseshoe whose largest effects meet a slab (Piironen and Vehtari 2017, Electron J Stat 11:5018)::

    1 / scale_j^2 = 1 / (global_scale * local_scale_j)^2 + 1 / slab_variance,  slab_variance ~ InverseGamma(2, .)
    """

    slab_variance: Hyper = setting("the variance of effects that escape shrinkage")
    expected_pve: float | None = expected_pve_setting("slab_variance")

    def scales(self, predictors: Predictors) -> Array:
        unbounded = super().scales(predictors)
        return unbounded / jnp.sqrt(1 + unbounded**2 / hyper("slab_variance", self.slab_variance))

    def with_defaults(self, predictors: Predictors) -> Self:
        slab_variance = self.slab_variance
        if slab_variance is None:
            typical = slab_for(self.expected_pve, signals(self.expected_signals, predictors), predictors)
            slab_variance = dist.InverseGamma(2.0, 2 * typical**2)
        return Horseshoe.with_defaults(replace(self, slab_variance=slab_variance, expected_pve=None), predictors)


class GroupedHorseshoe(Horseshoe):
    """One horseshoe scale for each group (Xu, Schmidt, Makalic, Qian and Hopper 2016, AI 2016:229)::

    effect_j ~ Normal(0, sd=global_scale * group_scale_g(j)),  group_scale_g ~ HalfCauchy(1)
    """

    needs = frozenset({"groups"})

    def local_scales(self, predictors: Predictors) -> Array:
        return half_cauchy("group_scale", predictors.groups)[predictors.membership]


class HorseshoePlus(HorseshoeFamily):
    """A horseshoe with a second layer, for still sparser signals (Bhadra et al. 2017, Bayesian Anal 12:1105)::

    effect_j ~ Normal(0, sd=global_scale * local_scale_j * mixing_scale_j),  both HalfCauchy(1)
    """

    def local_scales(self, predictors: Predictors) -> Array:
        return half_cauchy("local_scale", predictors) * half_cauchy("mixing_scale", predictors)


class HierarchicalGroupedHorseshoe(HorseshoeFamily):
    """Horseshoe scales for groups and for variants within them (Xu et al. 2016, AI 2016:229)::

    effect_j ~ Normal(0, sd=global_scale * group_scale_g(j) * local_scale_j),  both HalfCauchy(1)
    """

    needs = frozenset({"groups"})

    def local_scales(self, predictors: Predictors) -> Array:
        group_scale = half_cauchy("group_scale", predictors.groups)
        return group_scale[predictors.membership] * half_cauchy("local_scale", predictors)


class CoDataHorseshoe(HorseshoeFamily):
    """Annotations move the local scales (Busatto and van de Wiel 2023, arXiv:2303.05898)::

    local_scale_j ~ Cauchy(sum_l annotation_jl * annotation_effect_l, 1), truncated to be positive
    """

    needs = frozenset({"annotations"})

    annotation_scale: float = setting("the prior spread of the Cauchy's location", 2.0, takes=(Real,))

    def local_scales(self, predictors: Predictors) -> Array:
        location = predictors.annotations @ annotation_effects(predictors, self.annotation_scale, select=False)
        # By its quantile, which takes care of the normalising constant and lets the annotation effects move freely.
        quantile = predictors.each("local_quantile", dist.Uniform(0.0, 1.0))
        slope = jnp.tan(quantile * (jnp.pi / 2 + jnp.arctan(location)))
        return jnp.abs(slope * (1 + location**2) / (1 + slope * location))
