"""A search for a locus's most probable models, which the chains then jump between.

Modes that differ by two variants in tight LD are far apart for a chain: the two show only together, and their large
opposite effects need a wider slab. So every such pair is tried here, beside and in place of the best model's variants.
So is the model without each of its leads, one of which may only tag several causal variants.
A model that the search misses is left to the other moves, and the posterior is the same either way.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from priorzoo.inference.finemap.sampler.evidence import (
    as_table,
    by_level,
    rough_precisions,
    spectra_of,
    weigh_landmarks,
)
from priorzoo.inference.finemap.sampler.locus import LEAST_MISFIT, Landmarks, Locus
from priorzoo.inference.polygenic.axes import product
from priorzoo.inference.stepwise import Sums, Variants, local_optima, with_a_tag
from priorzoo.inputs.genotypes import block_slices

NUM_LANDMARKS = 128
ADDITIONS = 12  # the single variants, and the pairs, that are kept as additions to one model
LINKED, LOOSELY_LINKED = 0.5, 0.2  # absolute correlations, of pairs that enter and that leave together
MOST_PARTNERS = 32  # of a variant, on average
BASES_PER_SLOT = 4


class Pairs(NamedTuple):
    """Pairs of variants (pair,), and the product of their columns."""

    first: np.ndarray
    second: np.ndarray
    products: np.ndarray


def find_landmarks(locus: Locus, count: int) -> tuple[Landmarks, np.ndarray]:
    """The best models of the first `count` variants, and the PPIs (variant,) that they would give on their own.

    Models at which a chain could be trapped are landmarks however poor they are, since a jump starts only from one.
    """
    found, traps = _search(locus, count)
    ranked = sorted(found, key=found.__getitem__, reverse=True)
    models = list(dict.fromkeys([*ranked[: NUM_LANDMARKS - len(traps)], *traps]))
    log_weights, log_levels = weigh_landmarks(locus, models)
    # The places that are left over repeat models, with no weight.
    places = np.arange(NUM_LANDMARKS) % len(models)
    log_weights = np.where((places < np.arange(NUM_LANDMARKS))[:, None], -np.inf, log_weights[places])
    table, weights = as_table(models, locus.capacity)[places], np.exp(log_weights)
    used, labels = table >= 0, np.random.default_rng(0).integers(2**56, size=len(locus.scores))
    ppi = np.bincount(table[used], (weights.sum(axis=1)[:, None] * used)[used], len(locus.scores))
    marks = Landmarks(table.clip(0), used.sum(axis=1), (labels[table] * used).sum(axis=1), labels, weights.cumsum())
    return marks._replace(log_weights=log_weights, log_levels=log_levels[places]) if locus.background else marks, ppi


def _search(locus: Locus, count: int) -> tuple[dict[Variants, float], list[Variants]]:
    """Models with their rough log posteriors, and local optima. It ends when nothing better is next to the best."""
    precisions, pairs = rough_precisions(locus), _linked_pairs(locus, count)
    plain = Sums(
        locus.gram[:count, :count], locus.scores[:count], locus.total, locus.freedom, locus.learns_sigma, count
    )
    most = np.count_nonzero(locus.by_size > -np.inf) - 1
    optima = local_optima(plain)
    traps = [
        model for model in [*optima, *with_a_tag(plain, max(optima, key=optima.__getitem__))] if len(model) <= most
    ]
    found: dict[Variants, float] = {}
    tried: set[Variants] = set()
    base: Variants | None = ()
    while base is not None and len(tried) < BASES_PER_SLOT * locus.capacity:
        tried.add(base)
        levels, typical = np.union1d(0, by_level(locus, base).argmax()), float(np.median(precisions))
        added = [few for level in levels for few in _additions(locus, count, base, pairs, typical, level)]
        models = [base, *(tuple(sorted(base + few)) for few in added), *(model for model in traps if not found)]
        rough = logsumexp(spectra_of(locus, models, levels).log_posterior(locus, precisions), axis=(1, 2))
        found.update((model, max(value, found.get(model, value))) for model, value in zip(models, rough, strict=True))
        best = max(found, key=found.__getitem__)
        base = next((model for model in _bases(locus, best) if model not in tried), None)
    return found, traps


def _bases(locus: Locus, model: Variants) -> Iterator[Variants]:
    """The model, then the model less one variant, then less two that are in LD."""
    yield model
    yield from combinations(model, max(0, len(model) - 1))
    for one, other in combinations(model, 2):
        if locus.gram[one, other] ** 2 > LOOSELY_LINKED**2 * locus.norms[one] * locus.norms[other]:
            yield tuple(variant for variant in model if variant not in (one, other))


def _linked_pairs(locus: Locus, count: int) -> Pairs:
    """Where there are too many, those in the tightest LD short of perfect."""
    inverse, parts = locus.norms[:count] ** -0.5, []
    for block in block_slices(count, count, 2**16):
        links = np.abs(locus.gram[block, block.start : count] * inverse[block.start :]) * inverse[block, None]
        rows, columns = np.divmod(np.flatnonzero((links > LINKED) & (links < 1 - 1e-9)), links.shape[1])
        rows, columns = rows[rows < columns], columns[rows < columns]
        kept = _largest(links[rows, columns], MOST_PARTNERS * len(links))
        parts.append(block.start + np.array([rows[kept], columns[kept]]))
    first, second = np.hstack(parts)
    return Pairs(first, second, locus.gram[first, second])


def _additions(locus: Locus, count: int, base: Variants, pairs: Pairs, precision: float, level: int) -> list[Variants]:
    """The variants, and the pairs, that gain most from joining a model under a slab of this precision.

    Pairs are sought with no background, which says little of the difference between two variants in tight LD.
    """
    members, (first, second, products) = list(base), pairs
    rows, scores, norms, total = locus.gram[members, :count], locus.scores[:count], locus.norms[:count], locus.total
    if level:
        columns, trait, shares = (
            locus.background.columns[:count],
            locus.background.trait,
            locus.background.shares[level],
        )
        absorbed = product(shares * np.vstack([trait, columns[members]]), columns.T)
        rows, scores, total = rows - absorbed[1:], scores - absorbed[0], total - shares @ trait**2
        norms = norms - product(shares, columns.T**2)
    spectrum, axes = np.linalg.eigh(rows[:, members])
    whitener = axes.T / np.sqrt(spectrum.clip(0) + precision)[:, None]
    factor, whitened = whitener @ rows, whitener @ scores[members]
    scores = scores - whitened @ factor
    pivots = np.maximum(norms - np.sum(factor**2, axis=0), 0) + precision
    variance = max(total - whitened @ whitened, LEAST_MISFIT * locus.total) / locus.freedom if locus.learns_sigma else 1
    log_odds = locus.log_odds[:count].copy()
    log_odds[members] = -np.inf
    alone = (scores**2 / pivots / variance - np.log(pivots)) / 2 + log_odds
    singles: list[Variants] = [(variant,) for variant in _largest(alone, ADDITIONS).tolist()]
    if level:
        return singles

    for line in factor:
        products = products - line[first] * line[second]
    slopes = products / pivots[first]
    left = np.maximum(pivots[second] - slopes * products, precision)
    added = ((scores[second] - slopes * scores[first]) ** 2 / left / variance - np.log(left)) / 2 + log_odds[second]
    best = _largest(alone[first] + added, ADDITIONS)
    return [*singles, *zip(first[best].tolist(), second[best].tolist(), strict=True)]


def _largest(values: np.ndarray, most: int) -> np.ndarray:
    """Where the largest finite values are, in no order."""
    places = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    return places[np.isfinite(values[places])]
