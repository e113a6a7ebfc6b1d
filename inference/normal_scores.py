"""A trait whose noise is far enough from normal to make false signals is fitted on its normal scores.

The z of a common variant averages the noise of many samples, and is normal whatever their distribution. That of a rare
one rests on its few carriers. The Cornish-Fisher expansion says how far its tail moves, from the skewness and kurtosis
of the noise and of the variant. Normal scores mend that (McCaw et al. 2020, Biometrics 76:1262).
"""

from copy import copy
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.polygenic.evidence import shortlist
from priorzoo.inference.stepwise import stepwise
from priorzoo.inputs.data import Data
from priorzoo.inputs.genotypes import block_slices

NAME = "normal scores"
CRITICAL_Z = 4.5  # about where a variant becomes a signal
TOLERABLE_SHIFT = 0.5
CHANCE = 4.0  # standard errors of a skewness or kurtosis
NUM_KNOTS = 201


def needs_normal_scores(problem: Problem) -> bool:
    """Judged by the noise that the clear signals leave, since a large effect also makes a trait skewed or bimodal."""
    if not _excess(problem.trait).any():
        return False
    noise = _excess(_residual(problem))
    if not noise.any():
        return False
    shapes = [_shape(problem.design.dense(block)) for block in block_slices(*problem.design.codes.shape[::-1])]
    skewness, kurtosis = np.abs(np.hstack(shapes) + [[0], [3]])
    third, fourth = noise[0] * skewness / len(problem.trait) ** 0.5, noise[1] * kurtosis / len(problem.trait)
    shifts = third * (CRITICAL_Z**2 - 1) / 6 + fourth * (CRITICAL_Z**3 - 3 * CRITICAL_Z) / 24
    return bool(shifts.max() > TOLERABLE_SHIFT)


def on_normal_scores(data: Data, problem: Problem) -> Data:
    """The study with normal scores for its trait, at the trait's own mean and spread, and the way back in its layout.

    The ranks are those of the trait, or of what the covariates leave of it, whichever gives the more normal residual:
    a covariate may act on the trait's own scale or on the transformed one.
    """
    covariates = data.covariates.to_numpy(float)
    centred = covariates - covariates.mean(axis=0)
    options = [np.zeros(centred.shape[1]), np.linalg.lstsq(centred, data.trait - data.trait.mean())[0]]

    def departure(slopes: np.ndarray) -> float:
        scores = _scores(data.trait - covariates @ slopes)
        skewness, kurtosis = _shape(scores - problem.basis @ scores @ problem.basis)
        return skewness**2 + kurtosis**2 / 4

    slopes = min(options, key=departure)
    values, result = data.trait - covariates @ slopes, copy(data)
    scores = _scores(values)
    knots = np.unique(np.searchsorted(np.sort(scores), np.linspace(scores.min(), scores.max(), NUM_KNOTS)))
    way_back = {"scores": np.sort(scores)[knots], "values": np.sort(values)[knots], "slopes": slopes}
    (skewness, kurtosis), farthest = _shape(problem.trait), np.abs(problem.trait).argmax()
    before = {"skewness": float(skewness), "kurtosis": float(kurtosis), "farthest_sample": str(data.samples[farthest])}
    before["farthest_value"] = float(data.trait[farthest])
    result.trait = scores + covariates @ slopes
    result.record = data.record | {"trait": data.record["trait"] | {"transform": NAME, "before_transform": before}}
    result.layout = data.layout | {"normal_scores": {name: part.tolist() for name, part in way_back.items()}}
    return result


def to_trait_scale(way_back: dict[str, Any], covariates: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The trait's values (..., sample) at these scores, for samples with these covariates (sample, covariate)."""
    fixed = covariates @ way_back["slopes"]
    return fixed + np.interp(scores - fixed, way_back["scores"], way_back["values"])


def _scores(values: np.ndarray) -> np.ndarray:
    """Blom's. Ties are broken at random, since a heap of equal values would leave the scores as skewed as before."""
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    scores = ndtri((np.argsort(order) + 5 / 8) / (len(values) + 1 / 4))
    return values.mean() + values.std() * scores / scores.std()


def _residual(problem: Problem) -> np.ndarray:
    short = shortlist(problem, learns_sigma=True)
    columns = problem.design.dense(short.variants[list(stepwise(short.plain)[0])]).T
    return problem.trait - columns @ np.linalg.lstsq(columns, problem.trait)[0]


def _shape(values: np.ndarray) -> np.ndarray:
    """The skewness and excess kurtosis (2, ...) of centred values (..., sample)."""
    squares = values**2
    variance = squares.mean(axis=-1).clip(1e-100)
    return np.array(
        [np.mean(squares * values, axis=-1) / variance**1.5, np.mean(squares**2, axis=-1) / variance**2 - 3]
    )


def _excess(noise: np.ndarray) -> np.ndarray:
    """Its absolute skewness and its excess kurtosis, or zero for one that is within chance or errs on the safe side."""
    skewness, kurtosis = _shape(noise)
    found = np.array([abs(skewness), kurtosis])
    return np.where(found > CHANCE * np.sqrt(np.array([6, 24]) / len(noise)), found, 0)
