"""Stepwise regression, which finds a study's clear signals and their rivals before any chain has run."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

MOST_SIGNALS = 40
MOST_DROPPED = 12  # leads that are each tried without
SLAB_PRICE = 1.6  # in nats: the Occam factor of a slab that is five standard errors wide
REDUNDANT = 1e-6  # a variant cannot enter if the model leaves less than this share of its variance
TWINS = 0.9  # the absolute correlation from which a variant is dropped with a lead
TAGGED = 0.3  # and that from which one variant may stand for another

Variants = tuple[int, ...]


class Sums(NamedTuple):
    """X'X, X'y and y'y for a shortlist of a study's `num_variants`. Sigma is 1 unless it is learned."""

    gram: np.ndarray
    scores: np.ndarray
    total: float
    freedom: float
    learns_sigma: bool
    num_variants: int

    def log_posterior(self, misfit: np.ndarray | float, size: int) -> np.ndarray:
        """Roughly, of a model that leaves this sum of squares, if all sizes are equally likely."""
        misfit = np.maximum(misfit, 1e-14 * self.total)
        models = gammaln(self.num_variants + 1) - gammaln(size + 1) - gammaln(max(self.num_variants - size, 0) + 1)
        return -(self.freedom * np.log(misfit) if self.learns_sigma else misfit) / 2 - models - SLAB_PRICE * size


def stepwise(sums: Sums, start: Variants = (), banned: np.ndarray | None = None) -> tuple[Variants, float]:
    """Add or drop the variant that helps most, until none does. Returns the model and its rough log posterior."""
    members, norms = list(start), sums.gram.diagonal()
    most = min(MOST_SIGNALS, sums.freedom / 4)
    # Every step climbs, so only rounding could make more of them.
    for _ in range(4 * MOST_SIGNALS):
        rows, size = sums.gram[members], len(members)
        inverse = np.linalg.pinv(rows[:, members], hermitian=True)
        effects = inverse @ sums.scores[members]
        misfit, left = sums.total - effects @ sums.scores[members], norms - np.sum(rows * (inverse @ rows), axis=0)
        is_open = (left > REDUNDANT * norms) & (size < most) & (True if banned is None else ~banned)
        gains = np.where(is_open, (sums.scores - effects @ rows) ** 2 / np.where(is_open, left, 1), -np.inf)
        losses = effects**2 / inverse.diagonal()
        model, current = tuple(sorted(members)), float(sums.log_posterior(misfit, size))
        if size and sums.log_posterior(misfit + losses.min(), size - 1) > current:
            del members[losses.argmin()]
        elif is_open.any() and sums.log_posterior(misfit - gains.max(), size + 1) > current:
            members.append(int(gains.argmax()))
        else:
            break
    return model, current


def local_optima(sums: Sums) -> dict[Variants, float]:
    """Models that no single step improves, with their rough log posteriors. The greedy one is the first.

    A variant that tags several causal ones explains more than any of them does, and once it is in, none of them adds
    anything. So each lead of the best model so far is dropped with its twins, and the model is refitted without them.
    """
    found, tried, spreads = dict([stepwise(sums)]), set[int](), np.sqrt(sums.gram.diagonal())
    while len(tried) < MOST_DROPPED:
        best = max(found, key=found.__getitem__)
        if not (leads := [variant for variant in best if variant not in tried]):
            break
        lead = max(leads, key=lambda variant: abs(sums.scores[variant]) / spreads[variant])
        tried.add(lead)
        twins = np.abs(sums.gram[lead]) > TWINS * spreads[lead] * spreads
        without, _ = stepwise(sums, tuple(variant for variant in best if not twins[variant]), twins)
        found.update([stepwise(sums, without)])
    return found


def with_a_tag(sums: Sums, model: Variants) -> list[Variants]:
    """The model with three or more of its variants replaced by the strongest one that tags them all, if there is one.

    Under a sparser prior than the search's own, that can be a mode even though stepwise regression passes through it.
    """
    spreads = np.sqrt(sums.gram.diagonal())
    links = np.abs(sums.gram[list(model)]) / spreads[list(model), None] / spreads
    is_tag = (np.sum(links > TAGGED, axis=0) >= 3) & ~np.any(links > TWINS, axis=0)
    if not is_tag.any():
        return []
    tag = int(np.argmax(is_tag * np.abs(sums.scores) / spreads))
    return [
        tuple(sorted([tag, *(variant for variant, link in zip(model, links[:, tag], strict=True) if link <= TAGGED)]))
    ]
