"""Integrating out one hyperparameter on a grid."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, xlog1py, xlogy

from priorzoo.inference.kernels.sites import Latents, draw_latents, replay
from priorzoo.models.inclusion import Indicators
from priorzoo.models.predictors import Predictors

SPACING, REACH = 0.02, 30.0


class Nodes(NamedTuple):
    """Values of a model's hyperparameter with their prior probabilities, and what the model returns at each."""

    latents: Latents
    values: dict[str, np.ndarray]
    log_weights: np.ndarray
    results: np.ndarray


def nodes(model: Callable, argument: Any, widest: float = SPACING) -> Nodes | None:
    """An even grid on the unconstrained scale, up to `widest` apart. None unless at most one number is learned."""
    sites = jax.eval_shape(lambda: draw_latents(model, argument, jax.random.key(0)))["shared"]
    if sum(site.size for site in sites.values()) > 1:
        return None
    grid = np.arange(-REACH, REACH, SPACING) if sites else np.zeros(1)

    def at_node(point: float, argument: Any) -> tuple:
        run = replay(model, argument, dict.fromkeys(sites, point))
        return run.values, run.log_density() + 0.0, run.result

    values, log_density, results = jax.device_get(jax.jit(jax.vmap(at_node, (0, None)))(grid, argument))
    log_density = np.nan_to_num(log_density, nan=-np.inf)
    peak_width = SPACING * np.sum(log_density > log_density.max() - 0.5)
    kept = np.flatnonzero(log_density > log_density.max() - 60)[:: max(1, int(min(widest, peak_width / 4) / SPACING))]
    log_weights = log_density[kept] - logsumexp(log_density[kept])
    return Nodes(
        dict.fromkeys(sites, grid[kept]),
        {name: value[kept] for name, value in values.items()},
        log_weights,
        results[kept],
    )


def log_joint(inclusion: Nodes, sizes: np.ndarray, count: int) -> np.ndarray:
    """Log prior probability (size, node) of one model of each size and of each shared inclusion probability."""
    return (
        inclusion.log_weights
        + xlogy(sizes[:, None], inclusion.results)
        + xlog1py(count - sizes[:, None], -inclusion.results)
    )


def prior_odds(prior: Indicators, units: Predictors, largest: int = 300) -> np.ndarray | None:
    """Odds (size,) of a model against one with one more signal, for sizes from 0 (Scott and Berger 2010).

    None if the units are not exchangeable, since the odds then depend on which are added.
    """
    return _prior_odds(prior, _BySize(units.name, units.count, units.num_samples, units), largest)


@dataclass(frozen=True)
class _BySize:
    """A cache key. Exchangeable units differ only in number, and tracing a prior takes longer than mapping a locus."""

    name: str
    count: int
    num_samples: int
    units: Predictors = field(compare=False)


@lru_cache(maxsize=4)
def _prior_odds(prior: Indicators, key: _BySize, largest: int) -> np.ndarray | None:
    units = key.units
    inclusion = nodes(prior.probability, units)
    if inclusion is None or inclusion.results.ndim > 1:
        return None
    sizes = np.arange(1 + min(largest, units.count, prior.size_limit() or largest))
    return np.exp(-np.diff(logsumexp(log_joint(inclusion, sizes, units.count), axis=1)))
