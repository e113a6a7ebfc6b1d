"""The background's effects, which the samplers integrate out, drawn afterwards given the signals.

With s the background's scale, C the variants' coordinates, and e the coordinates of what the signals leave::

    background effects ~ Normal(s^2 C W e, cov=sigma^2 s^2 (I - s^2 C W C')),  W = diag(1 / (1 + s^2 spectrum))
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from priorzoo.inference.chains.tally import FEWEST_BATCHES
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.polygenic.axes import Axes, product
from priorzoo.inference.polygenic.evidence import shares_of
from priorzoo.inference.polygenic.scan import Scan
from priorzoo.inference.posterior import Posterior
from priorzoo.inputs.genotypes import block_slices

BLOCK_VALUES = 2**22


class _Conditional(NamedTuple):
    """At each draw (chain, draw, ...) that has a linear predictor: s, sigma, W, e, and the signals (draw, variant)."""

    scale: np.ndarray
    sigma: np.ndarray
    weights: np.ndarray
    residual: np.ndarray
    signals: csr_array

    @property
    def pulls(self) -> np.ndarray:
        """(chain, draw, axis), whose product with a variant's coordinates is its mean background effect."""
        return self.scale**2 * self.weights * self.residual


def with_background(posterior: Posterior, problem: Problem, axes: Axes, binary: bool, seed: int) -> Posterior:
    """The posterior of the whole effects, from one whose moments and models are of the signals alone."""
    rng, draws = np.random.default_rng([seed, 1]), dict(posterior.draws)
    typical = float(np.median(draws["background_scale"])) ** 2
    given = _conditional(posterior, problem, axes, binary, rng)
    del draws["background_scale"]
    if not binary:  # liabilities have had their background all along
        shares = 1 - given.weights
        values = shares * given.residual + given.sigma * np.sqrt(shares) * rng.standard_normal(shares.shape, np.float32)
        draws["linear_predictor"] = (draws["linear_predictor"] + axes.combine(problem.design, values)).astype("f4")
    moments, errors = _moments(posterior.chain_moments, given, axes)
    draws["all_effects"] = _draw_all(given, axes, rng)
    draws["effect"] = posterior.listed_effects() + _draw_leading(posterior, given, axes, rng)
    scan = Scan.of(problem).less(axes.columns, axes.coordinates(problem), shares_of(typical, axes.spectrum))
    errors = np.hypot(posterior.effect_errors, errors)
    uncovered = None if axes.uncovered is None else (len(axes.spectrum), float(axes.uncovered))
    return replace(posterior, chain_moments=moments, effect_errors=errors, draws=draws, scan=scan, low_rank=uncovered)


def _conditional(
    posterior: Posterior, problem: Problem, axes: Axes, binary: bool, rng: np.random.Generator
) -> _Conditional:
    draws, predictor = posterior.draws, posterior.draws["linear_predictor"]
    kept = np.s_[:, posterior.predictor_stride * np.arange(predictor.shape[1])]
    scale = draws["background_scale"][kept][..., None]
    sigma = draws["sigma"][kept][..., None] if "sigma" in draws else np.ones_like(scale)
    if binary:
        assert axes.vectors is not None
        target = product(_liabilities(problem, predictor.astype(float), rng), axes.vectors.T)
    else:
        target = axes.coordinates(problem)
    variants, effects = (draws[name][kept].reshape(scale.size, -1) for name in ("model_variants", "model_effects"))
    used = variants >= 0
    places, shape = (np.nonzero(used)[0], variants[used]), (scale.size, len(axes.columns))
    signals = csr_array((effects[used].astype(axes.columns.dtype), places), shape)
    residual = target - (signals @ axes.columns).reshape(*scale.shape[:2], -1)
    return _Conditional(scale, sigma, 1 / (1 + scale**2 * axes.spectrum), residual, signals)


def _liabilities(problem: Problem, predictor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A draw (chain, draw, sample) given each linear predictor, as the design's rows see it."""
    sign = 2 * problem.trait - 1
    values = predictor - sign * ndtri((rng.random(predictor.shape) * ndtr(sign * predictor)).clip(1e-300))
    values -= values @ problem.basis.T @ problem.basis
    return values if problem.kinship is None else problem.kinship.whiten_rows(values)


def _moments(sparse: np.ndarray, given: _Conditional, axes: Axes) -> tuple[np.ndarray, np.ndarray]:
    """The moments (chain, 3, variant) of the whole effects, and the Monte Carlo error of the background's mean."""
    moments, errors = sparse.astype(float), np.zeros(len(axes.columns))
    (num_chains, num_draws), variances = given.scale.shape[:2], (given.sigma * given.scale) ** 2
    learned = np.mean(variances * given.scale**2 * given.weights, axis=(0, 1))
    present, signals = given.scale[..., 0] > 0, given.signals.tocsc()
    pulls = given.pulls[present]
    for block in block_slices(max(given.scale.size, len(axes.spectrum)), len(errors), BLOCK_VALUES):
        columns = axes.columns[block]
        means = np.zeros((num_chains, num_draws, len(columns)))
        if present.any():
            means[present] = product(pulls, columns.T)
        own = signals[:, block].toarray().reshape(means.shape)
        mean, signal = means.mean(axis=1), sparse[:, 1, block]
        covariance = np.mean((own - own.mean(axis=(0, 1))) * means, axis=(0, 1))
        spread = variances.mean() - product(learned, columns.T**2)
        moments[:, 1, block] += mean
        moments[:, 2, block] += np.mean(means**2, axis=1) + spread + 2 * (covariance + signal * mean)
        batches = np.concatenate([part.mean(axis=1) for part in np.array_split(means, min(num_draws, 4), axis=1)])
        errors[block] = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    return moments, errors


def _draw_all(given: _Conditional, axes: Axes, rng: np.random.Generator) -> np.ndarray:
    """A few draws (chain, draw, variant): the prior's, corrected by the data (Bhattacharya et al. 2016)."""
    num_chains, num_draws = given.scale.shape[:2]
    chosen = np.linspace(0, num_draws - 1, FEWEST_BATCHES).astype(int)
    scale, sigma, weights, residual = (part[:, chosen] for part in given[:4])
    effects = (sigma * scale).astype("f4") * rng.standard_normal((*scale.shape[:2], len(axes.columns)), np.float32)
    left = residual - product(effects, axes.columns) - sigma * rng.standard_normal(residual.shape)
    effects += product(scale**2 * weights * left, axes.columns.T)
    rows = (num_draws * np.arange(num_chains)[:, None] + chosen).ravel()
    return effects + given.signals[rows].toarray().reshape(effects.shape).astype("f4")


def _draw_leading(posterior: Posterior, given: _Conditional, axes: Axes, rng: np.random.Generator) -> np.ndarray:
    """Each leading variant's background effect (chain, draw, leading), from the latest conditional before that draw."""
    columns = axes.columns[posterior.leading].T
    means = product(given.pulls, columns)
    spreads = given.sigma * given.scale * np.sqrt((1 - given.scale**2 * product(given.weights, columns**2)).clip(0))
    latest = np.minimum(np.arange(posterior.draws["pve"].shape[1]) // posterior.predictor_stride, means.shape[1] - 1)
    return rng.normal(means[:, latest], spreads[:, latest])
