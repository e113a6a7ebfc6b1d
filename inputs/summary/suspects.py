"""Finding the variants whose z contradicts their neighbours.

A true effect at j moves every z by its LD with j. A fault moves z_j alone. A stepwise search picks the cheapest mix of
both, so a variant is suspect only if one or two true signals could not have given its z.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from priorzoo.inputs.summary.noise import Noise
from priorzoo.inputs.summary.spectrum import Basis

MOST_SIGNALS = 30
SIGNAL, FLIP, STRAY = range(3)

Term = tuple[int, int]  # a kind and a variant
Terms = frozenset[Term]


class Explanation(NamedTuple):
    """`cost` is -2 log posterior, and `changes` (kind, variant) what each further term would add to it."""

    cost: float
    changes: np.ndarray
    misfit: float


class Search:
    """For z (variant,). Only variants that are `unsure` may be flipped."""

    def __init__(self, z: np.ndarray, basis: Basis, noise: Noise, unsure: np.ndarray, most: int) -> None:
        self.z, self.basis, self.unsure, self.most = z, basis, unsure, most
        self.directions = (basis.loadings, basis.axes)  # of a signal, and of a fault
        self.weights = 1 / noise.variances(basis.spectrum)
        self.scores = self._products(z @ basis.axes)
        self.total = (z @ basis.axes) ** 2 @ self.weights
        self.norms = np.array([np.einsum("va,va,a->v", own, own, self.weights) for own in self.directions])
        self.precision = 1 / max(25, np.max(z**2))
        self.price = 2 * np.log(max(len(z), 100))
        # A flip has no size to fit, so it wins a tie with a signal. Any other fault must beat two signals.
        self.prices = np.array([self.price, self.price - 3, 2 * self.price + 10])
        self._row = cache(self._find_row)

    def _products(self, coordinates: np.ndarray) -> np.ndarray:
        """With the direction of a signal and of a fault at each variant: (2, variant)."""
        return np.array([own @ (self.weights * coordinates) for own in self.directions])

    def _find_row(self, is_fault: bool, variant: int) -> np.ndarray:
        return self._products(self.directions[is_fault][variant])

    def _solve(self, terms: Terms) -> tuple:
        """The terms with a size to fit, those sizes, what is left of the scores and norms, the misfit and volume."""
        flips = [variant for kind, variant in sorted(terms) if kind == FLIP]
        scores = self.scores - sum(2 * self.z[j] * self._row(True, j) for j in flips)
        total = self.total - sum(2 * self.z[j] * (self.scores[1, j] + scores[1, j]) for j in flips)
        free = [(int(kind == STRAY), variant) for kind, variant in sorted(terms) if kind != FLIP]
        places = np.array([side * len(self.z) + variant for side, variant in free], int)
        rows = np.array([self._row(bool(side), variant) for side, variant in free]).reshape(len(free), scores.size)
        gram = rows[:, places] + self.precision * np.eye(len(free))
        solved = np.linalg.inv(gram) @ rows
        sizes = np.linalg.solve(gram, scores.ravel()[places])
        left = (self.norms - np.einsum("kv,kv->v", rows, solved).reshape(2, -1)).clip(0)
        misfit, volume = total - sizes @ scores.ravel()[places], np.linalg.slogdet(gram / self.precision)[1]
        return free, sizes, scores - (sizes @ rows).reshape(2, -1), left, misfit, volume

    def explain(self, terms: Terms) -> Explanation:
        _, _, scores, left, misfit, volume = self._solve(terms)
        fitted = np.log1p(left / self.precision) - scores**2 / (left + self.precision)
        flipped = np.where(self.unsure, 4 * self.z * (self.z * left[1] - scores[1]), np.inf)
        changes = np.array([fitted[0], flipped, fitted[1]]) + self.prices[:, None]
        for kind, variant in terms:
            changes[SIGNAL if kind == SIGNAL else slice(FLIP, None), variant] = np.inf
        num_faults = sum(kind != SIGNAL for kind, _ in terms)
        changes[SIGNAL] += np.inf if len(terms) - num_faults >= MOST_SIGNALS else 0
        changes[FLIP:] += np.inf if num_faults > self.most else 0
        return Explanation(misfit + volume + sum(self.prices[kind] for kind, _ in terms), changes, misfit)

    def descend(self, terms: Terms, kinds: int = 3) -> tuple[Terms, float]:
        """Add terms of the first `kinds` kinds, and remove any, for as long as that lowers the cost."""
        while True:
            now = self.explain(terms)
            kind, variant = np.unravel_index(now.changes[:kinds].argmin(), now.changes[:kinds].shape)
            if now.changes[kind, variant] < -1e-6:
                terms = terms | {(int(kind), int(variant))}
                continue
            cost, term = min(((self.explain(terms - {term}).cost, term) for term in terms), default=(np.inf, None))
            if cost >= now.cost - 1e-6:
                return terms, now.cost
            terms = terms - {term}

    def run(self) -> Terms:
        terms, cost = self.descend(frozenset())
        faults = sorted(term for term in terms if term[0] != SIGNAL)
        for kind, variant in faults if len(faults) <= self.most else []:
            rest = terms - {(kind, variant)}
            starts = [rest, rest | {(SIGNAL, variant)}]
            starts += [rest | {(FLIP, variant)}] * (kind == STRAY and bool(self.unsure[variant]))
            # A pair of signals that hide each other pays off only once both are in.
            starts[1] |= {(SIGNAL, int(self.explain(starts[1]).changes[SIGNAL].argmin()))}
            terms, cost = min(
                [(terms, cost), *(self.descend(start, 1) for start in starts)], key=lambda found: found[1]
            )
        return terms

    def harmless(self, terms: Terms) -> Terms:
        """The faults that are met by chance among this many variants, and are too weak to make a credible set."""
        most = self.explain(terms).misfit + self.price + 6
        return frozenset(term for term in terms if term[0] != SIGNAL and self.explain(terms - {term}).misfit < most)

    def residual(self, terms: Terms) -> np.ndarray:
        """The coordinates (axis,) of what the terms leave of z."""
        free, sizes, *_ = self._solve(terms)
        shifts = np.zeros((2, len(self.z)))
        for (side, variant), size in zip(free, sizes, strict=True):
            shifts[side, variant] = size
        return (self.z * signs_of(terms, len(self.z)) - shifts[1]) @ self.basis.axes - shifts[0] @ self.basis.loadings

    def expected(self, terms: Terms) -> np.ndarray:
        """Each z (variant,) as the signals and all other variants predict it."""
        free, sizes, scores, left, *_ = self._solve(terms)
        expected = self.z * signs_of(terms, len(self.z)) - scores[1] / np.maximum(left[1], 1e-12)
        for (side, variant), size in zip(free, sizes, strict=True):
            if side:
                expected[variant] = self.z[variant] - size
        return expected


def signs_of(terms: Terms, count: int) -> np.ndarray:
    return np.where(np.isin(np.arange(count), [variant for kind, variant in terms if kind == FLIP]), -1, 1)
