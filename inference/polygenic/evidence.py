"""Whether a trait has a background along some axes, and how large, once its clear signals are allowed for.

Signals and background are fitted in turn, as in the multi-locus mixed model (Segura et al. 2012, Nat Genet 44:825).
A heritability h is held as its odds h / (1 - h), for a kinship matrix whose diagonal averages 1.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.polygenic.axes import Axes
from priorzoo.inference.square_root import make_gram, scores_of
from priorzoo.inference.stepwise import Sums, Variants, stepwise

SHORTLIST = 512
NUM_NODES, LARGEST_ODDS = 200, 100.0
TURNS = 3


class Shortlist(NamedTuple):
    """The variants that are likeliest to be signals, and the trait.

    Attributes:
        plain: their sums of squares and products, with no background.
        spectrum: (axis,) of the kinship matrix.
        columns, trait: the coordinates of the variants (variant, axis) and of the trait (axis,).
    """

    variants: np.ndarray
    plain: Sums
    spectrum: np.ndarray
    columns: np.ndarray
    trait: np.ndarray

    def given(self, odds: float) -> Sums:
        """The sums that are left once a background of this size is integrated out."""
        if not odds:
            return self.plain
        roots = np.sqrt(shares_of(odds, self.spectrum))
        columns, trait, plain = self.columns * roots, self.trait * roots, self.plain
        gram, scores = plain.gram - columns @ columns.T, plain.scores - columns @ trait
        return plain._replace(gram=gram, scores=scores, total=plain.total - trait @ trait)

    def profile(self, model: Variants, odds: np.ndarray) -> np.ndarray:
        """The model's rough log posterior under a background of each size (node,)."""
        members, shares, plain = list(model), shares_of(odds[:, None], self.spectrum), self.plain
        columns = self.columns[members]
        absorbed = shares @ (columns[:, None] * columns).reshape(-1, len(self.spectrum)).T
        gram = plain.gram[np.ix_(members, members)] - absorbed.reshape(len(odds), len(model), len(model))
        scores = plain.scores[members] - shares @ (columns * self.trait).T
        explained = np.sum(scores * np.linalg.solve(gram, scores[..., None])[..., 0], axis=1)
        misfit = plain.total - shares @ self.trait**2 - explained
        return plain.log_posterior(misfit, len(model)) + np.log1p(-shares).sum(axis=1) / 2


class Evidence(NamedTuple):
    """The posterior median of a background's odds, which may be zero, and its log Bayes factor against none."""

    odds: float
    log_bayes_factor: float

    @property
    def heritability(self) -> float:
        return self.odds / (1 + self.odds)


def shares_of(odds: np.ndarray | float, spectrum: np.ndarray) -> np.ndarray:
    """The background's share of the variance along each axis."""
    return odds * spectrum / (1 + odds * spectrum)


def shortlist(problem: Problem, learns_sigma: bool, most: int = SHORTLIST) -> Shortlist:
    """The variants with the largest marginal z, with no axes yet. Cases and controls are taken as ones and zeros."""
    trait = problem.linear_trait()
    scores = scores_of(problem._replace(trait=trait))
    variants = np.sort(np.argsort(-(scores**2) / problem.design.norms, kind="stable")[:most])
    gram, count = make_gram(problem.design.take(variants)), problem.predictors.count
    plain = Sums(gram, scores[variants], trait @ trait, problem.degrees_of_freedom, learns_sigma, count)
    return Shortlist(variants, plain, np.zeros(0), np.zeros((len(variants), 0)), np.zeros(0))


def along_own_axes(short: Shortlist, problem: Problem, axes: Axes) -> Shortlist:
    """With the axes of the study's own variants."""
    spectrum = axes.spectrum * problem.degrees_of_freedom / problem.design.norms.sum()
    columns = axes.columns[short.variants].astype(float)
    return short._replace(spectrum=spectrum, columns=columns, trait=axes.coordinates(problem))


def weigh_background(short: Shortlist, signals: bool = True) -> Evidence:
    """With sqrt(h) uniform, as in `Background`. Each side of the Bayes factor has the `signals` that suit it best."""
    odds = np.geomspace(0.1 / short.plain.freedom, LARGEST_ODDS, NUM_NODES)
    log_prior = np.log(np.diff(np.sqrt(odds / (1 + odds)), prepend=0))
    banned = np.full(len(short.variants), not signals)
    plain, without = stepwise(short.plain, banned=banned)
    profiles = {model: short.profile(model, odds) + log_prior for model in {plain, ()}}
    model: Variants = ()
    for _ in range(TURNS):
        if (model := stepwise(short.given(odds[profiles[model].argmax()]), banned=banned)[0]) in profiles:
            break
        profiles[model] = short.profile(model, odds) + log_prior
    best = max(profiles.values(), key=logsumexp)
    median = np.searchsorted(softmax([without, *best]).cumsum(), 0.5)
    return Evidence(float(np.append(0, odds)[median]), float(logsumexp(best) - without))
