"""Inclusion models: the prior of the indicators, over variants or over groups."""

import math
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax.scipy.special import ndtr
from scipy.special import betaincinv

from priorzoo.inputs.errors import InputError
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.settings import Part, hyper, setting

DEFAULT_SIGNALS = 10
COEFFICIENT_SCALE = 3.0


def signals(expected: float | None, units: Predictors) -> float:
    """The expected number of signals, by default 10 or half of the candidates."""
    if expected is not None and expected >= units.count:
        raise InputError(f"expected_signals is {expected:g}, but must be under the {units.count:,} {units.name}s.")
    return expected or min(DEFAULT_SIGNALS, units.count / 2)


class Inclusion(Part):
    """A NumPyro model that returns the inclusion probability: one for all units, or one each."""

    needs: ClassVar[frozenset[str]] = frozenset()

    def __call__(self, units: Predictors) -> Array:
        raise NotImplementedError

    def size_limit(self) -> int | None:
        """Models with more signals than this have no prior mass."""
        return None

    def typical_size(self, units: Predictors) -> float:
        return signals(None, units)


class LogUniform(Inclusion):
    """Each order of magnitude of sparsity is equally likely (Guan and Stephens 2011, Ann Appl Stat 5:1780)::

    log(inclusion) ~ Uniform(log(1 / p), log(max_signals / p)), kept under one half
    """

    max_signals: float = setting("the largest expected number of signals", 300, takes=(Real,))

    def __call__(self, units: Predictors) -> Array:
        high = min(self.max_signals / units.count, 0.5)
        return numpyro.sample("inclusion", dist.LogUniform(min(1 / units.count, high / 2), high))


class UniformSize(Inclusion):
    """The fine-mapping prior: sizes 0 to `max_signals` are equally likely, and so are the models of one size.

    That is a uniform inclusion probability, with larger models ruled out.
    """

    max_signals: int = setting("the largest number of signals", 10, takes=(Integral,))

    def __call__(self, units: Predictors) -> Array:
        # Past this bound an allowed model has probability under 1e-12, and prior draws would all be rejected.
        bound = (self.max_signals + 8 * math.sqrt(self.max_signals) + 25) / units.count
        return numpyro.sample("inclusion", dist.Uniform(0, min(bound, 1.0)))

    def size_limit(self) -> int:
        return self.max_signals

    def typical_size(self, units: Predictors) -> float:
        return min(self.max_signals, units.count) / 2


class CoData(Inclusion):
    """Annotations move the inclusion probability (van de Wiel, Te Beest and Münch 2018, Scand J Stat)::

    link(inclusion_j) = baseline + sum_l annotation_jl * annotation_effect_l
    baseline ~ Normal(link(expected_signals / p), spread),  annotation_effect_l ~ `annotation_effects`
    """

    needs = frozenset({"annotations"})

    link: str = setting('"logit" or "probit"', "logit", takes=(str,))
    select: bool = setting("true to give each annotation an indicator, and so a PPI", True, takes=(bool,))
    expected_signals: float | None = setting("the number of signals at average annotations", takes=(Real,))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.link not in ("logit", "probit"):
            raise InputError(f"Unknown link {self.link!r}. Choose logit or probit.")

    def __call__(self, units: Predictors) -> Array:
        share = self.typical_size(units) / units.count
        # At small probabilities a probit step is worth about 2.5 logit steps, so this makes the links comparable.
        latent, inverse_link, unit = (
            (dist.Logistic(), jax.nn.sigmoid, 1.0) if self.link == "logit" else (dist.Normal(), ndtr, 0.4)
        )
        baseline = numpyro.sample("baseline", dist.Normal(latent.icdf(share), 1.5 * unit))
        probability = inverse_link(baseline + units.annotations @ annotation_effects(units, unit, self.select))
        return jnp.clip(probability, 1e-15, 1 - 1e-15)

    def typical_size(self, units: Predictors) -> float:
        return signals(self.expected_signals, units)


def annotation_effects(units: Predictors, scale: float, select: bool) -> Array:
    """Effects (annotation,) of standardised annotations, whose total variance is under 2 scale^2.

    With `select`, each is zero or normal, and about the square root of their number are not zero. A sparser prior would
    suit few real panels, and would leave a gap between the two that chains seldom cross. Without, all are normal.
    """
    count = units.annotations.shape[1]
    probability = 1 / (1 + math.sqrt(count))
    spread = scale * math.sqrt(2 / (1 + count * probability) if select else 1 / count)
    with numpyro.plate("annotation", count):
        slab = numpyro.sample("annotation_slab", dist.Normal(0, spread))
        share = numpyro.sample("annotation_included", dist.Bernoulli(probability)) if select else 1
        return numpyro.deterministic("annotation_effect", slab * share)


def enrichment(annotations: Array) -> Array:
    """TORUS's log odds of inclusion (m,), for annotations (m, coefficient) whose first column is all ones::

    intercept ~ Normal(-5, 3),  other coefficients ~ Normal(0, 3)
    """
    centres = -5.0 * (jnp.arange(annotations.shape[1]) == 0)
    return annotations @ numpyro.sample("coefficient", dist.Normal(centres, COEFFICIENT_SCALE))


class Indicators(Part):
    """The part of a prior that has an indicator for each variant, or for each group."""

    inclusion: Any = setting(
        "the inclusion probability: a number, one number each, a distribution or an inclusion model",
        below=1,
        takes=(Real, np.ndarray, list, tuple, pd.Series, dist.Distribution, Inclusion),
    )
    expected_signals: float | None = setting("the prior mean number of signals", takes=(Real,), replaces="inclusion")

    def units(self, predictors: Predictors) -> Predictors:
        """What the indicators belong to."""
        return predictors

    def default_inclusion(self, units: Predictors) -> Any:
        return dist.Beta(1.0, units.count / signals(self.expected_signals, units) - 1)

    def with_inclusion(self, units: Predictors) -> Self:
        if self.inclusion is None:
            return replace(self, inclusion=self.default_inclusion(units), expected_signals=None)
        if self.one_number_each() and np.shape(self.inclusion) != (units.count,):
            raise InputError(f"inclusion has {len(self.inclusion):,} values for {units.count:,} {units.name}s.")
        return self

    def one_number_each(self) -> bool:
        return isinstance(self.inclusion, np.ndarray | list | tuple | pd.Series)

    def probability(self, units: Predictors) -> Array:
        """The inclusion probability, scalar or (m,), given whichever hyperparameters this samples."""
        if isinstance(self.inclusion, Inclusion):
            return self.inclusion(units)
        if self.one_number_each():
            return jnp.asarray(np.asarray(self.inclusion, float))[units.index]
        return hyper("inclusion", self.inclusion)

    def size_limit(self) -> int | None:
        return self.inclusion.size_limit() if isinstance(self.inclusion, Inclusion) else None

    def typical_size(self, units: Predictors) -> float:
        if isinstance(self.inclusion, Inclusion):
            return self.inclusion.typical_size(units)
        if isinstance(self.inclusion, dist.Beta):  # so skewed by default that its mean is not typical
            a, b = float(self.inclusion.concentration1), float(self.inclusion.concentration0)
            return units.count * max(float(betaincinv(a, b, 0.5)), min(1 / units.count, a / (a + b)))
        if isinstance(self.inclusion, dist.Distribution):
            return units.count * float(self.inclusion.mean)
        return units.count * float(np.mean(self.inclusion))

    def indicators(self, units: Predictors) -> Array:
        """Sample `included` (m,)."""
        included = units.each("included", dist.Bernoulli(self.probability(units)))
        if self.size_limit() is not None:
            numpyro.factor("size_limit", jnp.where(included.sum() <= self.size_limit(), 0, -jnp.inf))
        return included
