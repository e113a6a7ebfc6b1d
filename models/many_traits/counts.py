"""Hyperparameters from the prior mean and variance of the number of variants associated with a trait.

Given its inclusion probability, a trait's number is binomial. So the mean fixes the probability's mean, and the
variance fixes the correlation between two of the trait's indicators.
"""

import math

import numpyro.distributions as dist
from scipy.optimize import brentq
from scipy.special import ndtri, owens_t

from priorzoo.inputs.errors import InputError
from priorzoo.models.inclusion import signals
from priorzoo.models.predictors import Predictors

SIGNALS_PER_TRAIT = 2.0
SPREAD = 2.0  # the default variance is the binomial one times 1 + SPREAD * mean


def per_trait(expected: float | None, variants: Predictors) -> float:
    return signals(expected or min(SIGNALS_PER_TRAIT, variants.count / 4), variants)


def signals_for(share_of_traits: float) -> float:
    """The mean at which that share of the traits has a signal, if the number is negative binomial.

    It is rounded to a power of two, so that similar studies share their compiled code.
    """
    return 2.0 ** round(math.log2(((1 - share_of_traits) ** -SPREAD - 1) / SPREAD))


def share_and_correlation(expected: float | None, variance: float | None, variants: Predictors) -> tuple[float, float]:
    count = variants.count
    share = per_trait(expected, variants) / count
    if variance is None:
        return share, min(SPREAD * share * count / max(1, count - 1), 0.25)
    least = count * share * (1 - share)
    if not least < variance < least * count:
        raise InputError(
            f"signals_variance is {variance:g}, but with {count * share:g} signals expected among {count:,} distinct "
            f"variants it must be between {least:.4g} and {least * count:.4g}."
        )
    return share, (variance / least - 1) / (count - 1)


def matching_beta(share: float, correlation: float) -> dist.Beta:
    """The prior of the inclusion probability itself."""
    total = 1 / correlation - 1
    return dist.Beta(share * total, (1 - share) * total)


def matching_probit(share: float, correlation: float) -> dist.Normal:
    """The prior of its probit. Two indicators differ with probability 4 T(probit(share), 1 / sqrt(1 + 2 sd^2))."""
    threshold, discordant = float(ndtri(share)), 2 * share * (1 - share) * (1 - correlation)
    slope = brentq(lambda slope: 4 * owens_t(threshold, slope) - discordant, 0, 1, xtol=1e-15)
    variance = (slope**-2 - 1) / 2
    return dist.Normal(threshold * math.sqrt(1 + variance), math.sqrt(variance))
