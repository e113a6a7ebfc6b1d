"""From posterior probabilities to decisions."""

import numpy as np
from numpy.typing import ArrayLike


def bayesian_fdr(null_probabilities: ArrayLike) -> np.ndarray:
    """The lowest expected false discovery rate at which each item is selected (Newton et al. 2004).

    That is the mean null probability of all items at least as convincing, so ties enter a list together.
    """
    null = np.asarray(null_probabilities, dtype=float)
    ordered = np.sort(null)
    rank = np.searchsorted(ordered, null, side="right")
    return np.cumsum(ordered)[rank - 1] / rank
