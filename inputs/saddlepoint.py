"""Score tests of a binary trait whose tails stay right for rare variants and few cases.

A score is a sum over samples, and is far from normal where a few of them carry most of it. Its tail is found from its
cumulant generating function K instead (Dey et al. 2017, Am J Hum Genet 101:37)::

    K'(t) = score,  w = sqrt(2 * (t * score - K(t))),  v = t * sqrt(K''(t))
    P(S >= score) = 1 - Phi(w + log(v / w) / w)
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri_exp

NORMAL_RANGE = 2.0  # in standard deviations: the approximation is not needed near the mean, and is singular there
EDGE = 1e-9  # a score this close to the largest possible one, as a share of it, is taken to equal it
MOST_STEPS = 200


def saddlepoint_z(
    columns: ArrayLike, risks: ArrayLike, scores: ArrayLike, counts: ArrayLike | None = None
) -> np.ndarray:
    """The normal deviates (variant,) that have the same one-sided tail probabilities as the scores (variant,).

    A score is `sum_i columns[j, i] * (y[i] - risks[i])`, for independent `y[i] ~ Bernoulli(risks[i])`. Within two
    standard deviations of zero it is simply standardised, and it gives 0 if it cannot vary.

    Args:
        columns: (variant, sample) genotypes, less their weighted regression on the covariates of the null model.
        risks: (sample,) under the null model, or anything else that broadcasts against `columns`.
        scores: (variant,).
        counts: how many samples each entry of `columns` stands for. It broadcasts likewise.
    """
    given = (columns, risks, 1 if counts is None else counts)
    columns, risks, counts = np.broadcast_arrays(*(np.asarray(array, float) for array in given))
    scores = np.asarray(scores, float)
    spreads = np.sqrt(np.einsum("vs,vs,vs->v", columns**2, risks * (1 - risks), counts))
    z = np.divide(scores, spreads, out=np.zeros(len(scores)), where=spreads > 0)
    far = np.abs(z) >= NORMAL_RANGE
    signs, varies = np.sign(z[far]), (risks[far] > 0) & (risks[far] < 1)
    standard = columns[far] * varies * (signs / spreads[far])[:, None]
    z[far] = signs * _upper_deviate(standard, np.where(varies, risks[far], 0.5), np.abs(z[far]), counts[far])
    return z


def _upper_deviate(columns: np.ndarray, risks: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For positive scores of unit variance.

    The approximation fails near the largest possible score, so it is held between two exact bounds on the tail: the
    mass of that score, and Chernoff's exp(-w^2 / 2). They meet at the edge.
    """
    largest = np.sum(counts * columns * ((columns > 0) - risks), axis=1)
    log_mass = np.sum(counts * (columns != 0) * np.log(np.where(columns > 0, risks, 1 - risks)), axis=1)
    z, inside = -ndtri_exp(log_mass), scores < (1 - EDGE) * largest
    columns, risks, scores, counts = columns[inside], risks[inside], scores[inside], counts[inside]

    tilt, curvature = _solve_saddlepoint(columns, risks, scores, counts)
    shifts = tilt[:, None] * columns
    cumulant = np.sum(counts * (np.logaddexp(np.log1p(-risks), np.log(risks) + shifts) - risks * shifts), axis=1)
    w = np.sqrt(2 * (tilt * scores - cumulant))
    v = tilt * np.sqrt(curvature)
    z[inside] = np.clip(w + np.log(v / w) / w, -ndtri_exp(-(w**2) / 2), z[inside])
    # A tail of over one half would reverse the sign of the association.
    return z.clip(0)


def _solve_saddlepoint(
    columns: np.ndarray, risks: np.ndarray, scores: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The t (variant,) at which K'(t) is the score, and K''(t), by Newton's method within a shrinking bracket."""
    log_odds, weights = logit(risks), counts * columns
    low, high = np.zeros(len(scores)), np.full(len(scores), np.inf)
    tilt = np.minimum(scores, 1 / np.abs(columns).max(axis=1))
    for _ in range(MOST_STEPS):
        tilted = expit(log_odds + tilt[:, None] * columns)
        excess = np.sum(weights * (tilted - risks), axis=1) - scores
        curvature = np.sum(weights * columns * tilted * (1 - tilted), axis=1) + 1e-100
        solved = np.abs(excess) < EDGE * scores / 10
        if solved.all():
            break
        low, high = np.where(excess < 0, tilt, low), np.where(excess > 0, tilt, high)
        newton = np.minimum(tilt - excess / curvature, 4 * tilt)
        tilt = np.select([solved, (low < newton) & (newton < high)], [tilt, newton], (low + high) / 2)
    return tilt, curvature
