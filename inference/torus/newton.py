"""Safeguarded Newton steps: for penalised coefficients, and for mixture weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MAX_STEP = 3.0  # in log odds, for a typical value of an annotation
SMALLEST_WEIGHT = 1e-200


class Penalty(NamedTuple):
    """ridge / 2 * sum(a²) + lasso * sum(|a|), over all coefficients but the intercept."""

    ridge: float = 0.0
    lasso: float = 0.0

    def value(self, coefficients: np.ndarray) -> float:
        slopes = coefficients[1:]
        return float(self.ridge / 2 * slopes @ slopes + self.lasso * np.abs(slopes).sum())

    def curvature(self, scale: np.ndarray) -> np.ndarray:
        """The ridge's Hessian, and a trace of damping that halts a coefficient whose maximum is at infinity."""
        return np.diag(self.ridge * _is_slope(len(scale)) + 1e-9 * scale**2)


def positive_definite(observed: np.ndarray, complete: np.ndarray, floor: float) -> np.ndarray:
    """`observed`, raised to `floor` times `complete` in any direction where it is less."""
    norms = np.sqrt(np.diag(complete))
    values, vectors = np.linalg.eigh(complete / np.outer(norms, norms))
    roots = np.sqrt(np.maximum(values, 1e-14))
    whiten, colour = vectors / roots / norms[:, None], vectors * roots * norms[:, None]
    fractions, directions = np.linalg.eigh(whiten.T @ observed @ whiten)
    colour = colour @ directions
    return (colour * np.maximum(fractions, floor)) @ colour.T


def lasso_step(start: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, lasso: np.ndarray) -> np.ndarray:
    """The s that maximises g's - s'Hs / 2 - lasso'|start + s|, by coordinate descent (Friedman et al. 2010)."""
    point, slope, diagonal = start.copy(), gradient.copy(), np.diag(curvature)
    for _ in range(10_000):
        progress = 0.0
        for j in range(len(point)):
            pull = diagonal[j] * point[j] + slope[j]
            change = np.sign(pull) * max(abs(pull) - lasso[j], 0) / diagonal[j] - point[j]
            point[j] += change
            slope -= change * curvature[j]
            progress += diagonal[j] * change**2
        if progress < 1e-16:
            break
    return point - start


def ascend(
    objective: Callable[[np.ndarray], float],
    start: np.ndarray,
    value: float,
    gradient: np.ndarray,
    curvature: np.ndarray,
    penalty: Penalty,
    scale: np.ndarray,
) -> tuple[np.ndarray, float]:
    """One proximal Newton step up objective - penalty. Returns the new point and the squared Newton decrement.

    `value` and `gradient` are the objective's at `start`; `curvature` is positive definite and includes the penalty's.
    """
    slopes = _is_slope(len(start))
    gradient = gradient - penalty.ridge * slopes * start
    if penalty.lasso:
        step = lasso_step(start, gradient, curvature, penalty.lasso * slopes)
    else:
        step = np.linalg.solve(curvature, gradient)
    decrement = float(step @ curvature @ step)
    step *= MAX_STEP / max(np.abs(step * scale).max(), MAX_STEP)
    # Near the top a step gains less than the rounding error of the objective.
    lowest = value - penalty.value(start) - 1e-13 * abs(value)
    for _ in range(40):
        if objective(start + step) - penalty.value(start + step) >= lowest:
            return start + step, decrement
        step /= 2
    return start, decrement


def ascend_weights(shares: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """One constrained Newton step for mixture weights (Wang 2007, JRSS B 69:185), and the gain that it promised.

    `shares`, of shape (locus, point), holds each locus's posterior over the components.
    """
    from scipy.optimize import nnls  # slow to import, and only estimated weights need it

    ratios = shares / weights
    # The quadratic model is |(ratios - 2) v|² on the simplex, which an extra row turns into non-negative least squares.
    system = np.vstack([np.linalg.qr(ratios - 2, mode="r") / np.sqrt(len(ratios)), np.ones(len(weights))])
    target = nnls(system, np.append(np.zeros(len(system) - 1), 1), maxiter=100 * len(weights))[0]
    direction = target / target.sum() - weights
    change = ratios @ direction
    # Stopping short of the boundary lets a component return, and keeps its logarithm finite.
    for length in 0.99 / 2.0 ** np.arange(40):
        if np.log1p(length * change).sum() >= 0:
            return np.maximum(weights + length * direction, SMALLEST_WEIGHT), float(change.sum())
    return weights, 0.0


def _is_slope(size: int) -> np.ndarray:
    return np.arange(size) > 0
