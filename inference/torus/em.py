"""EM as Wen (2016, supplement C.1) gives it, and a faster route to its fixed point."""

from typing import NamedTuple

import numpy as np

from priorzoo.inference.torus.bayes_factors import pair_log_factors
from priorzoo.inference.torus.design import Design
from priorzoo.inference.torus.likelihood import Likelihood, Posterior, group_log_sums, logistic, logit, softplus
from priorzoo.inference.torus.newton import SMALLEST_WEIGHT, Penalty, ascend, ascend_weights, positive_definite

TOLERANCE = 1e-9  # of the squared Newton decrement: the distance left to go, in squared standard errors


class Shrinkage(NamedTuple):
    """Moves an intercept-only prior the fraction `strength` of the way to `inclusion`."""

    strength: float = 0.0
    inclusion: float = 0.0


class Iteration(NamedTuple):
    log_likelihood: float  # before the update
    coefficients: np.ndarray  # after it
    weights: np.ndarray


class Path(NamedTuple):
    posterior: Posterior
    trace: list[Iteration]
    converged: bool


def logistic_m_step(design: Design, posterior: Posterior, penalty: Penalty) -> np.ndarray:
    """Logistic regression of the PIPs on the annotations (C.3), by Newton's method."""
    totals = design.locus_totals(posterior.signal).sum(axis=0)

    def objective(coefficients: np.ndarray) -> float:
        return float(totals @ coefficients - design.count @ softplus(design.predict(coefficients)))

    coefficients = posterior.coefficients
    for _ in range(100):
        prior = logistic(design.predict(coefficients))
        gradient = totals - design.locus_totals(design.count * prior).sum(axis=0)
        curvature = design.grams(design.count * prior * (1 - prior))[0] + penalty.curvature(design.scale)
        coefficients, decrement = ascend(
            objective, coefficients, objective(coefficients), gradient, curvature, penalty, design.scale
        )
        if decrement < TOLERANCE:
            break
    return coefficients


def least_squares_m_step(likelihood: Likelihood, posterior: Posterior) -> np.ndarray:
    """Linear regression of logit(PIP) on the annotations (C.2)."""
    design, locus = likelihood.design, likelihood.pairs.locus
    factors = pair_log_factors(likelihood.pairs, likelihood.grid, posterior.weights)
    log_pip = likelihood.pair_log_posterior(posterior, factors)
    # A leading PIP can round to 1, so its complement is summed from the locus's other models.
    leading = log_pip > np.log(0.75)
    others = group_log_sums(np.where(leading, -1e300, log_pip), locus, len(design.starts))
    log_rest = np.log1p(-np.exp(np.minimum(log_pip, np.log(0.75))))
    log_rest[leading] = np.logaddexp(others, posterior.log_null)[locus[leading]]
    totals = design.locus_totals(np.bincount(design.cell, log_pip - log_rest)).sum(axis=0)
    return np.linalg.solve(design.grams(design.count)[0], totals)


def intercept_m_step(design: Design, posterior: Posterior, shrinkage: Shrinkage) -> np.ndarray:
    """Every prior becomes the mean PIP, shrunk if asked."""
    mean = posterior.signal.sum() / design.count.sum()
    inclusion = np.clip(mean + shrinkage.strength * (shrinkage.inclusion - mean), 1e-100, 1 - 1e-15)
    return np.append(logit(inclusion), np.zeros(len(design.labels) - 1))


def weights_m_step(likelihood: Likelihood, posterior: Posterior) -> np.ndarray:
    """Each grid point's share of all the signals."""
    if not likelihood.learns_weights:
        return posterior.weights
    totals = likelihood.grid_posterior(posterior).sum(axis=0) + 1e-300
    return np.maximum(totals / totals.sum(), SMALLEST_WEIGHT)


def expectation_maximisation(
    likelihood: Likelihood,
    posterior: Posterior,
    penalty: Penalty,
    shrinkage: Shrinkage,
    *,
    least_squares: bool,
    threshold: float,
    max_iterations: int,
) -> Path:
    """Iterate until the log10 likelihood changes by less than `threshold`.

    Least squares gives a generalised EM only while it raises the likelihood, so it ends there, unconverged.
    """
    trace: list[Iteration] = []
    for _ in range(max_iterations):
        if shrinkage.strength:
            coefficients = intercept_m_step(likelihood.design, posterior, shrinkage)
        elif least_squares:
            coefficients = least_squares_m_step(likelihood, posterior)
        else:
            coefficients = logistic_m_step(likelihood.design, posterior, penalty)
        updated = likelihood.posterior(coefficients, weights_m_step(likelihood, posterior))
        trace.append(Iteration(posterior.log_likelihood, updated.coefficients, updated.weights))
        if len(trace) > 1 and abs(trace[-1].log_likelihood - trace[-2].log_likelihood) < threshold * np.log(10):
            return Path(updated, trace, True)
        if least_squares and updated.log_likelihood < posterior.log_likelihood:
            return Path(posterior, trace, False)
        posterior = updated
    return Path(posterior, trace, False)


def accelerated(
    likelihood: Likelihood, posterior: Posterior, penalty: Penalty, shrinkage: Shrinkage, *, max_iterations: int
) -> Path:
    """EM's fixed point is a maximum of the likelihood, so climb that by Newton's method, in turn with the weights."""
    design = likelihood.design
    trace: list[Iteration] = []
    for _ in range(max_iterations):
        before = posterior
        if shrinkage.strength or not trace:
            # Far from the top the likelihood is not concave in the intercept, and one EM step lands close to it.
            posterior = likelihood.posterior(intercept_m_step(design, before, shrinkage), before.weights)
            change = posterior.coefficients[0] - before.coefficients[0]
            remaining = posterior.signal.sum() * (100 * change) ** 2 if trace else np.inf
        else:
            posterior, remaining = _newton_step(likelihood, before, penalty)
        if likelihood.learns_weights:
            shares = likelihood.grid_posterior(posterior) + np.outer(np.exp(posterior.log_null), posterior.weights)
            weights, gain = ascend_weights(shares, posterior.weights)
            posterior, remaining = likelihood.posterior(posterior.coefficients, weights), remaining + gain
        trace.append(Iteration(before.log_likelihood, posterior.coefficients, posterior.weights))
        if remaining < TOLERANCE:
            return Path(posterior, trace, True)
    return Path(posterior, trace, False)


def _newton_step(likelihood: Likelihood, posterior: Posterior, penalty: Penalty) -> tuple[Posterior, float]:
    derivatives, scale = likelihood.derivatives(posterior), likelihood.design.scale
    added = penalty.curvature(scale)
    curvature = positive_definite(derivatives.observed + added, derivatives.complete + added, floor=1e-3)
    latest = posterior

    def objective(coefficients: np.ndarray) -> float:
        nonlocal latest
        latest = likelihood.posterior(coefficients, posterior.weights)
        return latest.log_likelihood

    gradient = derivatives.scores.sum(axis=0)
    coefficients, decrement = ascend(
        objective, posterior.coefficients, posterior.log_likelihood, gradient, curvature, penalty, scale
    )
    return (posterior if coefficients is posterior.coefficients else latest), decrement


def fuzzy_ridge(design: Design, posterior: Posterior) -> float:
    """For one annotation x in [0, 1]: the standard error of the log odds ratio in the 2 × 2 table of x by PIP."""
    inside = np.bincount(design.cell, design.annotations[0].values) / design.count
    table = np.array([posterior.signal, design.count - posterior.signal]) @ np.array([inside, 1 - inside]).T
    return float(np.sqrt((1 / np.maximum(table, 1e-100)).sum()))
