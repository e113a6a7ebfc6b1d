"""The posterior of listed models at a locus, in NumPy, for each slab and each level of any background."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from priorzoo.inference.finemap.sampler.locus import LEAST_MISFIT, Locus
from priorzoo.inference.stepwise import Variants

ROUGH_NODES = 16
ROUGH_LEVELS = 12


class Spectra(NamedTuple):
    """Models along their own principal axes, with a background of each level integrated out.

    Attributes:
        values, squares: (model, level, slot) the eigenvalues of X'X, and the squared scores along those axes.
        totals: (model, level) y'y.
        constants: (model, level) the log prior, with the background's part of the log determinant.
    """

    values: np.ndarray
    squares: np.ndarray
    totals: np.ndarray
    constants: np.ndarray

    def log_posterior(self, locus: Locus, precisions: np.ndarray) -> np.ndarray:
        """(model, level, node) under a slab of each precision (node,), apart from the slab's own prior."""
        explained, volume = np.zeros((2, *self.totals.shape, len(precisions)))
        for slot in range(self.values.shape[-1]):
            pivots = self.values[..., slot, None] + precisions
            explained += self.squares[..., slot, None] / pivots
            volume += np.log(precisions / pivots)
        misfit = np.maximum(self.totals[..., None] - explained, LEAST_MISFIT * locus.total)
        fit = locus.freedom * np.log(misfit) if locus.learns_sigma else misfit
        return (volume - fit) / 2 + self.constants[..., None]


def spectra_of(locus: Locus, models: list[Variants], levels: np.ndarray) -> Spectra:
    table = as_table(models, max(map(len, models)))
    used = table >= 0
    variants, places = np.unique(table.clip(0), return_inverse=True)
    gram, scores = locus.gram[np.ix_(variants, variants)][None], locus.scores[variants][None]
    totals = np.full((len(models), len(levels)), locus.total)
    constants = 0 * totals + (locus.by_size[used.sum(axis=1)] + np.sum(locus.log_odds[table] * used, axis=1))[:, None]
    if background := locus.background:
        columns, trait, shares = background.columns[variants].astype(float), background.trait, background.shares[levels]
        gram = gram - np.array([(columns * own) @ columns.T if own.any() else 0 * gram[0] for own in shares])
        scores, totals = scores - (shares * trait) @ columns.T, totals - shares @ trait**2
        constants += background.log_weights[levels] - background.volumes[levels] / 2
    values, axes = np.linalg.eigh(gram[:, places[:, :, None], places[:, None]] * used[:, :, None] * used[:, None])
    squares = np.einsum("lms,lmsa->mla", scores[:, places] * used, axes) ** 2
    return Spectra(values.swapaxes(0, 1).clip(0), squares, totals, constants)


def rough_precisions(locus: Locus) -> np.ndarray:
    """A few precisions of the slab that are equally likely."""
    quantiles = (np.arange(ROUGH_NODES) + 0.5) / ROUGH_NODES
    return locus.precisions[np.searchsorted(softmax(locus.log_slab_weights).cumsum(), quantiles)]


def by_level(locus: Locus, model: Variants) -> np.ndarray:
    """One model's rough log posterior at each level (level,) that the prior allows."""
    levels = np.arange(np.isfinite(locus.background.log_weights).sum() if locus.background else 1)
    return logsumexp(spectra_of(locus, [model], levels).log_posterior(locus, rough_precisions(locus))[0], axis=1)


def weigh_landmarks(locus: Locus, models: list[Variants]) -> tuple[np.ndarray, np.ndarray]:
    """The log probabilities of each model with each slab (model, node), and of each level given the model.

    Those are exact if there is no background. Otherwise the first model is weighed at every level, and the others
    against it at a few, between which the difference is smooth.
    """
    first = by_level(locus, models[0])
    spaced = np.linspace(0, len(first) - 1, ROUGH_LEVELS).astype(int)
    levels = np.union1d(spaced, first[1:].argmax() + 1) if locus.background else spaced[:1]
    spectra = spectra_of(locus, models, levels)
    rough = logsumexp(spectra.log_posterior(locus, rough_precisions(locus)), axis=2)
    own = Spectra(*(part[np.arange(len(models)), rough.argmax(axis=1), None] for part in spectra))
    by_slab = own.log_posterior(locus, locus.precisions)[:, 0] + locus.log_slab_weights
    if not locus.background:
        return log_softmax(by_slab), np.zeros((len(models), 1))
    allowed, log_levels = np.isfinite(rough[:, 0]), np.zeros((len(models), len(locus.background.log_weights)))
    log_levels[:, len(first) :] = -np.inf
    gaps = [np.interp(np.arange(len(first)), levels, row - rough[0]) for row in rough[allowed]]
    log_levels[allowed, : len(first)] = first + np.array(gaps)
    by_slab[allowed] = log_softmax(by_slab[allowed], axis=1) + logsumexp(log_levels[allowed], axis=1, keepdims=True)
    return log_softmax(by_slab), log_softmax(log_levels, axis=1)


def as_table(models: list[Variants], width: int) -> np.ndarray:
    """(model, slot), padded with -1."""
    return np.array([model + (-1,) * (width - len(model)) for model in models], int)
