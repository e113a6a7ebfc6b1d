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
from priorzoo.inference.setup import probit_information
from priorzoo.inputs.genotypes import block_slices

BLOCK_VALUES = 2**22


class _Conditional(NamedTuple):
    """At each draw (chain, draw, ...) that has a linear predictor: s, sigma, W and e.

    `target` has the coordinates of the trait or the liabilities, and `signals` is (chain * draw, variant).
    """

    scale: np.ndarray
    sigma: np.ndarray
    weights: np.ndarray
    residual: np.ndarray
    target: np.ndarray
    signals: csr_array

    @property
    def pulls(self) -> np.ndarray:
        """(chain, draw, axis), whose product with a variant's coordinates is its mean background effect."""
        return self.scale**2 * self.weights * self.residual


def with_background(posterior: Posterior, problem: Problem, axes: Axes, binary: bool, seed: int) -> Posterior:
    """The posterior of the whole effects, from one whose moments and models are of the signals alone."""
    rng, draws = np.random.default_rng([seed, 1]), dict(posterior.draws)
    typical = float(np.median(draws["background_scale"])) ** 2
    if binary:  # the scan is of the 0/1 values, which are less heritable than the liability
        total = float(problem.predictors.variances.sum())
        heritability = probit_information(problem.trait.mean()) * typical * total / (1 + typical * total)
        typical = heritability / (1 - heritability) / total
    given = _conditional(posterior, problem, axes, binary, rng)
    del draws["background_scale"]
    if not binary:  # liabilities have had their background all along
        shares = 1 - given.weights
        values = shares * given.residual + given.sigma * np.sqrt(shares) * rng.standard_normal(shares.shape, np.float32)
        draws["linear_predictor"] = (draws["linear_predictor"] + axes.combine(problem.design, values)).astype("f4")
    moments, errors = _moments(posterior, given, axes)
    draws["all_effects"] = _draw_all(given, axes, rng)
    draws["effect"] = posterior.listed_effects() + _draw_leading(posterior, given, axes, rng)
    scan = Scan.of(problem).less(axes.columns, axes.coordinates(problem), shares_of(typical, axes.spectrum))
    uncovered = None if axes.uncovered is None else (len(axes.spectrum), float(axes.uncovered))
    return replace(posterior, chain_moments=moments, effect_errors=errors, draws=draws, scan=scan, low_rank=uncovered)


def _conditional(
    posterior: Posterior, problem: Problem, axes: Axes, binary: bool, rng: np.random.Generator
) -> _Conditional:
    draws, predictor = posterior.draws, posterior.draws["linear_predictor"]
    kept = np.s_[:, posterior.predictor_stride * np.arange(predictor.shape[1])]
    scale, sigma = draws["background_scale"][kept][..., None], _sigma(draws)[kept][..., None]
    if binary:
        assert axes.vectors is not None
        target = product(_liabilities(problem, predictor.astype(float), rng), axes.vectors.T)
    else:
        target = axes.coordinates(problem)
    signals, target = _signals(draws, kept, axes), np.broadcast_to(target, (*scale.shape[:2], len(axes.spectrum)))
    residual = target - (signals @ axes.columns).reshape(target.shape)
    return _Conditional(scale, sigma, 1 / (1 + scale**2 * axes.spectrum), residual, target, signals)


def _liabilities(problem: Problem, predictor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A draw (chain, draw, sample) given each linear predictor, as the design's rows see it."""
    sign = 2 * problem.trait - 1
    values = predictor - sign * ndtri((rng.random(predictor.shape) * ndtr(sign * predictor)).clip(1e-300))
    values -= values @ problem.basis.T @ problem.basis
    return values if problem.kinship is None else problem.kinship.whiten_rows(values)


def _moments(posterior: Posterior, given: _Conditional, axes: Axes) -> tuple[np.ndarray, np.ndarray]:
    """The moments (chain, 3, variant) of the whole effects, and the Monte Carlo error of their mean.

    A background that the data resolve well takes back most of any change in a signal, so the two are added draw by
    draw. The sampler knows the signals' moments better than these few draws do, and the difference corrects the sum.
    """
    moments, errors = posterior.chain_moments.astype(float), np.zeros(len(axes.columns))
    (num_chains, num_draws), variances = given.scale.shape[:2], (given.sigma * given.scale) ** 2
    _, signal_mean, signal_square = moments.mean(axis=0)
    gap = signal_mean - given.signals.astype(float).mean(axis=0)
    taken = np.mean(given.scale**2 * given.weights, axis=(0, 1))
    learned = np.mean(variances * given.scale**2 * given.weights, axis=(0, 1))
    gap -= product(taken * product(gap, axes.columns), axes.columns.T)
    present, signals = given.scale[..., 0] > 0, given.signals.tocsc()
    pulls = given.pulls[present]
    for block in block_slices(max(given.scale.size, len(axes.spectrum)), len(errors), BLOCK_VALUES):
        columns = axes.columns[block]
        means = np.zeros((num_chains, num_draws, len(columns)))
        if present.any():
            means[present] = product(pulls, columns.T)
        own = signals[:, block].toarray().reshape(means.shape).astype(float)
        taken_back, known = product(np.array([taken, learned]), columns.T**2)
        correction = (1 - taken_back) ** 2 * (signal_square[block] - signal_mean[block] ** 2 - own.var(axis=(0, 1)))
        variance = variances.mean() - known + np.maximum(0, (own + means).var(axis=(0, 1)) + correction)
        moments[:, 1, block] = mean = (own + means).mean(axis=(0, 1)) + gap[block]
        moments[:, 2, block] = mean**2 + variance
        parts = np.array_split(means + taken_back * own, min(num_draws, 4), axis=1)
        batches = np.concatenate([part.mean(axis=1) for part in parts])
        error = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
        errors[block] = np.hypot(error, (1 - taken_back) * posterior.effect_errors[block])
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
    """Each leading variant's background effect (chain, draw, leading), given that draw's signals.

    Liabilities are the latest that were drawn before it.
    """
    draws, columns = posterior.draws, axes.columns[posterior.leading].T
    effects = np.zeros((*draws["pve"].shape, len(posterior.leading)))
    present = np.argwhere(draws["background_scale"] > 0)
    for block in block_slices(len(axes.spectrum), len(present), BLOCK_VALUES):
        chain, draw = present[block].T
        scale, sigma = draws["background_scale"][chain, draw, None], _sigma(draws)[chain, draw, None]
        target = given.target[chain, np.minimum(draw // posterior.predictor_stride, given.target.shape[1] - 1)]
        residual = target - _signals(draws, np.s_[chain, draw], axes) @ axes.columns
        taken = scale**2 / (1 + scale**2 * axes.spectrum)
        spreads = sigma * scale * np.sqrt((1 - product(taken, columns**2)).clip(0))
        effects[chain, draw] = rng.normal(product(taken * residual, columns), spreads)
    return effects


def _sigma(draws: dict[str, np.ndarray]) -> np.ndarray:
    return draws.get("sigma", np.ones(draws["pve"].shape))


def _signals(draws: dict[str, np.ndarray], chosen: tuple, axes: Axes) -> csr_array:
    """The effects (chosen draw, variant) of the included variants."""
    width = draws["model_variants"].shape[-1]
    variants, effects = (draws[name][chosen].reshape(-1, width) for name in ("model_variants", "model_effects"))
    places = np.nonzero(variants >= 0)[0], variants[variants >= 0]
    return csr_array((effects[variants >= 0].astype(axes.columns.dtype), places), (len(variants), len(axes.columns)))
