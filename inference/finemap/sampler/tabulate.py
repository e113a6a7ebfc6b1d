"""A prior and a study as the arrays of a `Locus`."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp

from priorzoo.inference.finemap.sampler.locus import LANES, Locus, Polygenic
from priorzoo.inference.methods import obstacle
from priorzoo.inference.polygenic.axes import Axes
from priorzoo.inference.polygenic.evidence import shares_of
from priorzoo.inference.quadrature import Nodes, log_joint, nodes
from priorzoo.inference.setup import Setup
from priorzoo.inference.square_root import gram_of
from priorzoo.inputs.genotypes import allocate
from priorzoo.models.background import Background
from priorzoo.models.predictors import Predictors
from priorzoo.models.prior import Prior, TwoGroup

MOST_VARIANTS = 8000  # their Gram matrix takes 0.5 GB
MOST_SIGNALS = 80
PROPOSALS_PER_VARIANT = 8
NODE_BLOCK = 8 * LANES  # the slab's nodes are padded to a multiple of this, so that most priors share one
FEWEST_SLOTS = 22  # so that the first cap and its double share one compiled sweep
NUM_LEVELS, LARGEST_ODDS = 4 * LANES, 1000.0  # of a background


class PriorTables(NamedTuple):
    """A model's log prior is its members' `log_odds` (variant,) plus `joint` (size, node) summed over the nodes.

    Those are of the inclusion hyperparameter, whose values (node,) are in `inclusion` by name. `heritability` is that
    of a background, if there is one.
    """

    joint: np.ndarray
    inclusion: dict[str, np.ndarray]
    log_odds: np.ndarray
    slab: Nodes
    heritability: Nodes | None


def tabulate(prior: Prior, predictors: Predictors) -> PriorTables | None:
    """None unless the prior has a cap, one normal slab that ignores the model, and at most one learned number each."""
    if not isinstance(prior, TwoGroup) or len(prior.grid()) > 1 or prior.zellner or prior.required():
        return None
    if prior.has_background and type(prior.polygenic) is not Background:
        return None
    limit, count = prior.size_limit(), predictors.count
    if limit is None or min(limit, count) > MOST_SIGNALS or count > MOST_VARIANTS:
        return None
    return _tabulate(prior, min(limit, count), predictors.num_samples, predictors.variances.round(12).tobytes())


@lru_cache(maxsize=8)
def _tabulate(prior: TwoGroup, most: int, num_samples: int, variances: bytes) -> PriorTables | None:
    """Cached, since tracing a prior takes longer than sampling a locus, and many traits share one."""
    predictors = Predictors.of(num_samples, np.frombuffer(variances))
    if obstacle(prior, predictors):
        return None
    inclusion, slab = nodes(prior.probability, predictors), nodes(prior.slab, np.array([1.0, 2.0]), widest=0.1)
    if inclusion is None or slab is None or slab.results.ndim > 1:
        return None
    heritability = nodes(prior.polygenic.share, None) if prior.polygenic else None
    if inclusion.results.ndim == 1:
        joint = log_joint(inclusion, np.arange(most + 1), predictors.count)
        return PriorTables(joint, inclusion.values, np.zeros(predictors.count), slab, heritability)
    if inclusion.values:
        return None
    joint = np.full((most + 1, 1), np.log1p(-inclusion.results[0]).sum())
    return PriorTables(joint, {}, logit(inclusion.results[0]), slab, heritability)


def make_locus(setup: Setup, tables: PriorTables, learns_sigma: bool) -> Locus:
    """With no landmarks or proposals yet."""
    problem = setup.problem
    count, capacity = problem.predictors.count, max(FEWEST_SLOTS, len(tables.joint) + 1)
    width = _padded_length(count)
    gram, scores = allocate(width, width, np.float64), np.zeros(width)
    gram[count:], gram[:, count:] = 0, 0
    gram[:count, :count], scores[:count] = gram_of(problem.design), setup.scores

    num_nodes = NODE_BLOCK * math.ceil(len(tables.slab.results) / NODE_BLOCK)
    return Locus(
        gram,
        scores,
        padded(gram.diagonal()[:count], width, np.inf),
        problem.trait @ problem.trait,
        np.float64(problem.degrees_of_freedom),
        np.bool_(learns_sigma),
        padded(tables.log_odds, width, 0),
        padded(logsumexp(tables.joint, axis=1), capacity + 1, -np.inf),
        padded(tables.slab.results**-2.0, num_nodes, 1),
        padded(tables.slab.log_weights, num_nodes, -np.inf),
        {name: padded(values, num_nodes, 0) for name, values in tables.slab.values.items()},
    )


def make_background(setup: Setup, axes: Axes, heritability: Nodes, probability: float) -> Polygenic:
    """The prior of the heritability is gathered into bins that are evenly spaced wherever the study can see it."""
    problem, (count, rank) = setup.problem, axes.columns.shape
    log_odds, weights = logit(heritability.results.clip(1e-300, 1 - 1e-15)), np.exp(heritability.log_weights)
    visible = np.log1p(10 * problem.predictors.num_samples * np.exp(log_odds).clip(max=LARGEST_ODDS))
    bins = np.unique(np.rint((NUM_LEVELS - 2) * visible / visible.max()), return_inverse=True)[1]
    masses = np.bincount(bins, weights)
    log_odds = np.append(-np.inf, np.bincount(bins, weights * log_odds) / masses)
    variances = padded(np.exp(log_odds) / problem.predictors.variances.sum(), NUM_LEVELS, 0)

    num_axes = _padded_length(max(rank, min(count, problem.predictors.num_samples)))
    columns, spectrum = allocate(_padded_length(count), num_axes, np.float32), padded(axes.spectrum, num_axes, 0)
    columns[:], columns[:count, :rank] = 0, axes.columns
    return Polygenic(
        columns,
        padded(axes.coordinates(problem), num_axes, 0),
        shares_of(variances[:, None], spectrum),
        np.log1p(variances[:, None] * spectrum).sum(axis=1),
        padded(np.log(np.append(1 - probability, probability * masses)), NUM_LEVELS, -np.inf),
        {"background_heritability": padded(expit(log_odds), NUM_LEVELS, 0), "background_scale": np.sqrt(variances)},
    )


def padded(values: np.ndarray, length: int, filler: float) -> np.ndarray:
    return np.pad(values.astype(float), (0, length - len(values)), constant_values=filler)


def _padded_length(count: int) -> int:
    """Two lengths to an octave, so that loci of different sizes share a few compiled sweeps."""
    return LANES * math.ceil(2 ** (math.ceil(2 * math.log2(max(count, 64))) / 2) / LANES)


def proposals(weights: np.ndarray, width: int) -> dict[str, np.ndarray]:
    """Every variant once, and the rest of the table in proportion to the weights (variant,)."""
    length = PROPOSALS_PER_VARIANT * width
    ends = np.rint(np.cumsum(weights) / weights.sum() * (length - len(weights))).astype(int)
    repeats = 1 + np.diff(ends, prepend=0)
    log_proposal = np.pad(np.log(repeats / length), (0, width - len(weights)))
    return {"proposals": np.repeat(np.arange(len(weights)), repeats), "log_proposal": log_proposal}
