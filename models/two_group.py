"""Priors with a point mass at zero."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import jax.numpy as jnp
import numpyro.distributions as dist

from priorzoo.inputs.errors import InputError
from priorzoo.models.background import VISIBLE_Z, Background
from priorzoo.models.inclusion import CoData, LogUniform
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import TwoGroup
from priorzoo.models.settings import Hyper, hyper, setting

DEFAULT_PVE = 0.25
MIXED_SIGNALS = 5
WIDEST_SLAB = 30.0  # in residual standard deviations, so that even a Mendelian effect is one signal
SLAB_SETTINGS = frozenset({"slab_scale", "slab_variance", "slab_grid", "expected_pve"})


def expected_pve_setting(replaces: str | None) -> Any:
    return setting("the typical share of variance explained", below=1, takes=(Real,), replaces=replaces)


def slab_for(pve: float | None, num_signals: float, units: Predictors) -> float:
    """The slab scale at which that many signals explain that share of the variance."""
    pve = pve or DEFAULT_PVE
    return math.sqrt(pve / (1 - pve) / (num_signals * units.mean_variance))


def visible_slab(predictors: Predictors, information: float, widest: float) -> dist.LogUniform:
    """Slab scales from three standard errors up, where each sample is worth `information` normal observations.

    A slab that could shrink to nothing would make any number of invisible signals as likely as none.
    """
    unit = round(float(predictors.mean_variance), 12) ** -0.5
    narrowest = VISIBLE_Z / math.sqrt(information * predictors.num_samples)
    return dist.LogUniform(unit * narrowest, unit * max(widest, 2 * narrowest))


def or_one(included_variance: Array) -> Array:
    """The empty model has no effects, so any finite slab serves it."""
    return jnp.where(included_variance > 0, included_variance, 1)


def share_around(median: float | None) -> dist.Beta:
    """A wide prior on (0, 1) with that median; uniform by default."""
    median = median or 0.5
    return dist.Beta(max(1.0, -1 / math.log2(median)), max(1.0, -1 / math.log2(1 - median)))


class SpikeSlab(TwoGroup):
    """Point mass and normal slab (Mitchell and Beauchamp 1988, JASA 83:1023)::

        included_j ~ Bernoulli(inclusion),  effect_j | included_j ~ Normal(0, sd=slab_scale)

    With `slab_grid` the slab is an equal mixture of normals with those scales (Wen 2016, Ann Appl Stat 10:1619).
    With a `background`, faint effects belong to that, and the default slab is the one of `Mixed`.
    """

    slab_scale: Hyper = setting("the standard deviation of a non-zero effect")
    slab_variance: Hyper = setting("its square, which suits an inverse-gamma prior", replaces="slab_scale")
    slab_grid: Any = setting("a list of slab scales to mix", takes=(list, tuple), replaces="slab_scale")
    expected_pve: float | None = expected_pve_setting("slab_scale")

    def slab(self, included_variance: Array) -> Array:
        if self.slab_variance is not None:
            return jnp.sqrt(hyper("slab_variance", self.slab_variance))
        return hyper("slab_scale", self.slab_scale) if self.slab_grid is None else self.slab_grid[0]

    def grid(self) -> tuple[float, ...]:
        return tuple(scale / self.slab_grid[0] for scale in self.slab_grid or ()) or (1.0,)

    def with_defaults(self, predictors: Predictors) -> Self:
        prior = self.with_inclusion(predictors)
        given = self.settings().keys() & SLAB_SETTINGS
        if len(given) > 1:
            raise InputError(f"Give only one of {' and '.join(sorted(given))}: each sets the slab.")
        if given - {"expected_pve"}:
            return prior
        if self.background and not given:
            return replace(prior, slab_scale=visible_slab(predictors, float(predictors.information), WIDEST_SLAB))
        scale = slab_for(self.expected_pve, prior.typical_size(predictors), predictors)
        return replace(prior, slab_scale=dist.HalfCauchy(scale), expected_pve=None)


class Mixed(SpikeSlab):
    """Signals that the study can see, on a polygenic background that may be zero: a sparse linear mixed model
    (Zhou et al. 2013, PLoS Genet 9:e1003264)::

        effect_j = included_j * signal_j + background_j
        included_j ~ Bernoulli(inclusion),  inclusion ~ Beta(1, p / 5 - 1)
        signal_j ~ Normal(0, sd=slab_scale),  slab_scale ~ LogUniform(3 / sqrt(n), 30)
        background_j ~ Normal(0, var=h / (1 - h) / p),  h = 0 with probability 1/2, and otherwise as in `Background`

    The floor on the slab leaves faint effects to the background, which is integrated out, so that the model stays small
    and an included variant is a finding. For cases and controls, n is the effective size on the liability scale.
    """

    background: Any = setting("false for no polygenic background", True, takes=(bool, Background))

    def default_inclusion(self, units: Predictors) -> Any:
        # Hundreds of faint signals would only imitate the background. This tail rules that out, and yet costs each
        # real signal under a fifth of a nat.
        expected = self.expected_signals or min(MIXED_SIGNALS, units.count / 2)
        return SpikeSlab(expected_signals=expected).default_inclusion(units)


class PVE(TwoGroup):
    """The slab narrows as the model grows, so that the variance explained has a prior of its own
    (Guan and Stephens 2011, Ann Appl Stat 5:1780)::

        heritability ~ Uniform(0, 1),  log(inclusion) ~ Uniform
        effect_j | included_j ~ Normal(0, var=heritability / (1 - heritability) / sum of included variances)
    """

    heritability: Hyper = setting("the share of variance that the included variants explain on average", below=1)
    expected_pve: float | None = expected_pve_setting("heritability")

    def slab(self, included_variance: Array) -> Array:
        heritability = hyper("heritability", self.heritability)
        return jnp.sqrt(heritability / (1 - heritability) / or_one(included_variance))

    def default_inclusion(self, units: Predictors) -> Any:
        return LogUniform() if self.expected_signals is None else super().default_inclusion(units)

    def with_defaults(self, predictors: Predictors) -> Self:
        heritability = self.heritability or share_around(self.expected_pve)
        return replace(self.with_inclusion(predictors), heritability=heritability, expected_pve=None)


class GPrior(TwoGroup):
    """Zellner's slab (Zellner 1986; Liang et al. 2008, JASA 103:410). By default g = n::

        effects of the included ~ Normal(0, cov=g * inverse(X_included' X_included))

    `g="zellner-siow"` gives g ~ InverseGamma(1/2, n/2).
    """

    zellner = True

    g: Any = setting('a number, a distribution or "zellner-siow"', takes=(Real, dist.Distribution, str))
    expected_pve: float | None = expected_pve_setting("g")

    def slab(self, included_variance: Array) -> Array:
        return jnp.sqrt(hyper("g", self.g))

    def with_defaults(self, predictors: Predictors) -> Self:
        prior, g, num_samples = self.with_inclusion(predictors), self.g, predictors.num_samples
        if isinstance(g, str):
            if g != "zellner-siow":
                raise InputError(f'Unknown g {g!r}. Give a number, a distribution or "zellner-siow".')
            g = dist.InverseGamma(0.5, num_samples / 2)
        if self.expected_pve is not None:
            g = num_samples * self.expected_pve / (1 - self.expected_pve) / prior.typical_size(predictors)
        return replace(prior, g=g or float(num_samples), expected_pve=None)


class CoDataSpikeSlab(SpikeSlab):
    """`SpikeSlab` whose inclusion probabilities are learned from annotations, by the `CoData` inclusion model
    (van de Wiel, Te Beest and Münch 2018, Scand J Stat)::

        link(inclusion_j) = baseline + sum_l annotation_jl * annotation_effect_l
    """

    needs = frozenset({"annotations"})

    link: str | None = setting('"logit" (the default) or "probit"', takes=(str,), replaces="inclusion")
    select: bool | None = setting(
        "false for normal annotation effects, with no PPIs", takes=(bool,), replaces="inclusion"
    )

    def with_inclusion(self, units: Predictors) -> Self:
        if self.inclusion is not None:
            return super().with_inclusion(units)
        model = CoData(
            link=self.link or "logit", select=self.select is not False, expected_signals=self.expected_signals
        )
        return replace(self, inclusion=model, link=None, select=None, expected_signals=None)
