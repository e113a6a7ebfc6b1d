"""Scale mixtures of normals with one local scale for each variant, other than the horseshoes."""

import math
from dataclasses import replace
from numbers import Real
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import betaln
from scipy.optimize import brentq
from scipy.special import gammainccinv

from priorzoo.models.global_local import GlobalLocal
from priorzoo.models.inclusion import signals
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import ScaleMixture
from priorzoo.models.settings import setting
from priorzoo.models.two_group import DEFAULT_PVE


def laplace_scales(predictors: Predictors) -> Array:
    """Scales that make a normal Laplace(0, 1): their squares are exponential with rate one half."""
    return jnp.sqrt(predictors.each("local_variance", dist.Exponential(0.5)))


def student_scales(predictors: Predictors, freedom: float) -> Array:
    """Scales that make a normal Student's t."""
    return predictors.each("local_precision", dist.Gamma(freedom / 2, freedom / 2)) ** -0.5


class Ridge(GlobalLocal):
    """One normal for all effects (Hoerl and Kennard 1970, Technometrics 12:55)::

    effect_j ~ Normal(0, sd=global_scale)
    """

    is_polygenic = True

    def local_scales(self, predictors: Predictors) -> Array:
        return jnp.ones(len(predictors.index))


class Lasso(GlobalLocal):
    """The Bayesian lasso (Park and Casella 2008, JASA 103:681). Its penalty is 1 / global_scale::

    effect_j ~ Laplace(0, scale=global_scale)
    """

    def local_scales(self, predictors: Predictors) -> Array:
        return laplace_scales(predictors)


class StudentT(GlobalLocal):
    """Heavy tails with no spike (Meuwissen, Hayes and Goddard 2001, Genetics 157:1819)::

    effect_j ~ StudentT(degrees_of_freedom, 0, scale=global_scale)
    """

    degrees_of_freedom: float = setting("1 gives a Cauchy", 3, takes=(Real,))

    def local_scales(self, predictors: Predictors) -> Array:
        return student_scales(predictors, self.degrees_of_freedom)


class NormalBetaPrime(GlobalLocal):
    """Beta-prime local variances (Armagan, Dunson and Clyde 2011, NIPS 24). a = b = 1/2 is the horseshoe::

    effect_j ~ Normal(0, var=global_scale^2 * (1 - kappa_j) / kappa_j),  kappa_j ~ Beta(b, a)
    """

    a: float = setting("smaller puts more mass near zero", 0.5, takes=(Real,))
    b: float = setting("smaller makes the tails heavier", 1.0, takes=(Real,))

    def local_scales(self, predictors: Predictors) -> Array:
        return _odds_scales(predictors, self.a, self.b)


class StrawdermanBerger(GlobalLocal):
    """Cauchy-like tails with no pole at zero (Strawderman 1971; Berger 1980, Ann Stat 8:716)::

    effect_j ~ Normal(0, var=global_scale^2 * (1 - kappa_j) / kappa_j),  kappa_j ~ Beta(1/2, 1)
    """

    def local_scales(self, predictors: Predictors) -> Array:
        return _odds_scales(predictors, 1.0, 0.5)


def _odds_scales(predictors: Predictors, a: float, b: float) -> Array:
    return jnp.exp(jnp.maximum(predictors.each("log_local_variance", LogitBeta(a, b)), -400) / 2)


class LogitBeta(dist.Distribution):
    """The log odds of a Beta(a, b). With a small `a`, most of the Beta itself lies within rounding of its end."""

    arg_constraints = {"a": dist.constraints.positive, "b": dist.constraints.positive}
    support = dist.constraints.real

    def __init__(self, a: float, b: float) -> None:
        self.a, self.b = a, b
        super().__init__()

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        first, second = jax.random.split(key)
        return jax.random.loggamma(first, self.a, sample_shape) - jax.random.loggamma(second, self.b, sample_shape)

    def log_prob(self, value: Array) -> Array:
        return self.a * value - (self.a + self.b) * jax.nn.softplus(value) - betaln(self.a, self.b)


class GroupLasso(GlobalLocal):
    """A multivariate Laplace for each group (Kyung, Gill, Ghosh and Casella 2010, Bayesian Anal 5:369)::

    effect_j ~ Normal(0, var=global_scale^2 * group_variance_g(j)),  group_variance_g ~ Gamma((size_g + 1) / 2, 1/2)
    """

    needs = frozenset({"groups"})

    def local_scales(self, predictors: Predictors) -> Array:
        groups = predictors.groups
        return jnp.sqrt(groups.each("group_variance", dist.Gamma((groups.sizes + 1) / 2, 0.5)))[predictors.membership]


class R2D2(ScaleMixture):
    """A beta prior on R^2, shared out by a Dirichlet (Zhang, Naughton, Bondell and Reich 2022, JASA 117:862)::

        R^2 ~ Beta(a, b),  shares ~ Dirichlet(a / p),  effect_j ~ Normal(0, var=shares_j * R^2 / (1 - R^2) / var(x_j))

    It is sampled in the paper's equivalent form, in which the variances are Gamma(a / p, rate), rate ~ Gamma(b, 1).
    """

    a: float | None = setting("smaller gives fewer variants most of the variance", takes=(Real,))
    b: float | None = setting("larger lowers R^2", takes=(Real,))
    expected_signals: float | None = setting("the typical effective number of signals", takes=(Real,), replaces="a")
    expected_pve: float | None = setting("the prior mean of R^2", below=1, takes=(Real,), replaces="b")

    def scales(self, predictors: Predictors) -> Array:
        assert self.a is not None
        shape, rate = self.a / predictors.count, numpyro.sample("rate", dist.Gamma(self.b, 1.0))
        # Gamma(shape) is Gamma(shape + 1) * exp(-Exponential / shape), which survives a shape of a millionth.
        boosted = predictors.each("local_variance", dist.Gamma(shape + 1, 1.0))
        depth = predictors.each("depth", dist.Exponential(1.0))
        return jnp.sqrt(boosted / rate / predictors.variances) * jnp.exp(-jnp.minimum(depth / (2 * shape), 200))

    def with_defaults(self, predictors: Predictors) -> Self:
        pve = self.expected_pve or DEFAULT_PVE
        a = self.a or _concentration(signals(self.expected_signals, predictors), pve, predictors)
        return replace(self, a=a, b=self.b or a * (1 - pve) / pve, expected_signals=None, expected_pve=None)


def _concentration(num_signals: float, pve: float, predictors: Predictors) -> float:
    """The `a` at which the mean m_eff is `num_signals`, or 100 times that if so little variance cannot give it."""
    tails = np.geomspace(1e-12, 1, 4000)

    def excess(log_a: float) -> float:
        a = math.exp(log_a)
        strengths = predictors.num_samples * pve / (1 - pve) / a * gammainccinv(a / predictors.count, tails)
        return predictors.count * np.trapezoid(strengths / (1 + strengths), tails) - num_signals

    top = math.log(100 * num_signals)
    return math.exp(brentq(excess, -20, top, xtol=1e-4) if excess(top) > 0 else top)
