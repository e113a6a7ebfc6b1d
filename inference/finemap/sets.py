"""Credible sets from sampled models. `models` is (draw, slot), padded with -1, and a set is an array of variants.

The three definitions are those of Ruffieux (2025), "Sparsity and information borrowing in Bayesian hierarchical models
for genetic association problems". Finding the smallest set is NP-hard for two of them, so those are built greedily.
"""

import numpy as np

PERFECT = 1 - 1e-5  # allows for single precision
LEAST_LEAD = 0.002


def covers_any(models: np.ndarray, members: np.ndarray) -> float:
    """The probability that the set holds at least one included variant."""
    return float(np.isin(models, members).any(axis=1).mean())


def covers_all(models: np.ndarray, members: np.ndarray) -> float:
    """The probability that the set holds every included variant."""
    return float(np.isin(models, [-1, *members]).all(axis=1).mean())


def signal_sets(
    models: np.ndarray, ppi: np.ndarray, ld: np.ndarray, coverage: float, purity: float
) -> list[np.ndarray]:
    """Disjoint sets that each hold an included variant with probability `coverage`, and no pair below `purity`.

    Args:
        ppi: (variant,), which orders the tail of a set more smoothly than the draws could.
        ld: (variant, variant) absolute correlations.
    """
    included = np.zeros((len(ppi) + 1, len(models)), bool)  # the last row takes the padding
    included[models, np.arange(len(models))[:, None]] = True
    free, tried, sets = np.ones(len(ppi), bool), np.zeros(len(ppi), bool), []
    for lead in np.argsort(-ppi, kind="stable")[: np.sum(ppi > LEAST_LEAD)]:
        near = np.flatnonzero(free & (ld[lead] >= min(purity, PERFECT)))
        if tried[lead] or not free[lead] or ppi[near].sum() < 0.9 * coverage:
            continue
        own = (included[near], ppi[near], ld[np.ix_(near, near)], int(np.searchsorted(near, lead)))
        chosen, reached = _grow(*own, coverage, purity)
        members = near[chosen]
        if reached:
            sets.append(members)
            free[members] = False
        else:
            tried[members[ld[lead, members] > 0.9]] = True
    return sets


def _grow(
    included: np.ndarray, ppi: np.ndarray, ld: np.ndarray, variant: int, coverage: float, purity: float
) -> tuple[np.ndarray, bool]:
    """Add the variants that stand in for the set so far. Those that are included beside it belong to another signal.

    Starts from one variant, with `included` (variant, draw). Returns which are members, and whether they suffice.
    """
    uncovered, visits, spare = included, included.sum(axis=1), (1 - coverage) * included.shape[1]
    members, allowed = np.zeros(len(ppi), bool), np.ones(len(ppi), bool)
    while True:
        # Nothing but the prior tells perfect proxies apart, so they enter together.
        members |= allowed & (ld[variant] >= PERFECT) & (ppi > ppi[variant] / 2)
        members[variant] = True
        allowed &= ~members & (ld[variant] >= purity)
        uncovered = uncovered[:, ~uncovered[members].any(axis=0)]
        gains = uncovered.sum(axis=1) * allowed
        if uncovered.shape[1] <= spare or uncovered.shape[1] - gains.sum() > spare:
            return members, uncovered.shape[1] <= spare
        # The halves keep a variant that happens to have no draws in its place, or the set would be fitted to the draws.
        variant = int(np.argmax(np.where(allowed, ppi * ((gains + 0.5) / (visits + 1)) ** 2, -1)))


def by_marginal_sum(members: np.ndarray, ppi: np.ndarray, ld: np.ndarray, coverage: float) -> np.ndarray:
    """The fewest of one signal's variants whose PPIs add up to `coverage` (FINEMAP; Benner et al. 2016)."""
    ordered = members[np.argsort(-ppi[members], kind="stable")]
    chosen = ordered[: 1 + np.searchsorted(np.cumsum(ppi[ordered]), coverage)]
    return ordered[(ld[np.ix_(ordered, chosen)] >= PERFECT).any(axis=1)]


def holding_any(models: np.ndarray, count: int, coverage: float) -> np.ndarray:
    """A set that holds at least one included variant (Wang et al. 2020). Empty if no set is that likely to."""
    uncovered, members = models, []
    while len(uncovered) > (1 - coverage) * len(models):
        visits = _visits(uncovered, count)
        if not visits.any():
            return np.array([], int)
        members.append(visits.argmax())
        uncovered = uncovered[(uncovered != members[-1]).all(axis=1)]
    return np.array(members)


def holding_all(models: np.ndarray, ppi: np.ndarray, coverage: float) -> np.ndarray:
    """The shortest list by PPI that holds every included variant (CAVIAR; Hormozdiari et al. 2014)."""
    order = np.argsort(-ppi, kind="stable")
    needed = np.append(1 + np.argsort(order), 0)[models].max(axis=1)
    return order[: np.quantile(needed, coverage, method="inverted_cdf")]


def _visits(models: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(models.ravel() + 1, minlength=count + 1)[1:]
