"""A prior's layers as distributions on a few points, worked out from its NumPyro trace by quadrature.

Free-form factors on these points need no conjugacy, and turn every expectation over pairs into a matrix product.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import log_softmax

from priorzoo.inference.kernels.compiling import SPLITMIX
from priorzoo.inference.kernels.sites import draw_latents, replay
from priorzoo.inference.many_traits.study import Study
from priorzoo.models.many_traits.prior import PairPrior
from priorzoo.models.predictors import Array, Predictors

LATENT_RANGE = np.linspace(-40, 40, 8001)
NEGLIGIBLE = 25.0  # log density below the mode
NUM_SETTINGS, NUM_NODES, NUM_SLABS = 128, 20_000, 8192
PROPENSITY_STEP, BASELINE_STEP = 0.1, 0.3  # in the log odds of inclusion
LOWEST, HIGHEST = -8.0, 8.0  # log odds: under the typical ones, and over even ones


class Layer(NamedTuple):
    """The prior probability of `values` (point,) is exp(log_masses) * ratios (setting, point).

    A setting is one of the layer's global sites: they have `settings` (setting,) by name, and `log_weights`.
    """

    values: np.ndarray
    log_masses: np.ndarray
    ratios: np.ndarray
    log_weights: np.ndarray
    settings: dict[str, np.ndarray]


class Nodes(NamedTuple):
    """Likewise, before the `values` (setting, node) are merged into points."""

    values: np.ndarray
    log_masses: np.ndarray
    log_weights: np.ndarray
    settings: dict[str, np.ndarray]

    def median(self) -> np.ndarray:
        """(1,) at the likeliest setting."""
        values = self.values[self.log_weights.argmax()]
        return np.quantile(values, [0.5], weights=np.exp(self.log_masses), method="inverted_cdf")

    def merged(self, positions: np.ndarray) -> Layer:
        """Nodes whose positions round to one whole number become one point, at their mean."""
        bins = np.rint(positions - np.rint(positions.min())).astype(int).reshape(self.values.shape)
        log_joint, peaks = (self.log_weights[:, None] + self.log_masses).ravel(), np.full(bins.max() + 1, -np.inf)
        np.maximum.at(peaks, bins.ravel(), log_joint)
        joint, used = np.exp(log_joint - peaks[bins.ravel()]).reshape(bins.shape), np.isfinite(peaks)
        masses = np.stack([np.bincount(*row, len(peaks))[used] for row in zip(bins, joint, strict=True)])
        values = np.bincount(bins.ravel(), (joint * self.values).ravel())[used] / masses.sum(axis=0)
        return Layer(values, peaks[used], masses / np.exp(self.log_weights)[:, None], self.log_weights, self.settings)


class Lattice(NamedTuple):
    """`log_odds` and `log_absent` (propensity, baseline) are logit(inclusion) and log(1 - inclusion)."""

    propensities: Layer
    baselines: Layer
    slab: Nodes
    log_odds: np.ndarray
    log_absent: np.ndarray


def make_lattice(prior: PairPrior, study: Study) -> Lattice:
    variant, trait = study.variant_units.take(np.arange(1)), study.trait_units.take(np.arange(1))
    rows = _quadrature(lambda units: prior.propensities(units, trait), variant, NUM_SETTINGS, whole_range=True)
    columns = _quadrature(lambda units: prior.baselines(variant, units), trait, 1)
    compiled = jax.jit(lambda row, column: jax.scipy.special.logit(prior.probability(row, column)))

    def log_odds(propensities: np.ndarray, baselines: np.ndarray) -> np.ndarray:
        return np.asarray(compiled(propensities.ravel(), baselines.ravel()))

    row, column = rows.median(), columns.median()
    centre = log_odds(row, column).item()
    along_rows = (log_odds(rows.values, column).clip(max=HIGHEST) - centre).clip(LOWEST)
    propensities = rows.merged(along_rows / PROPENSITY_STEP)
    baselines = columns.merged((log_odds(row, columns.values) - centre) / BASELINE_STEP)
    table = log_odds(propensities.values, baselines.values)
    return Lattice(
        propensities, baselines, _quadrature(prior.scales, variant, NUM_SLABS), table, -np.logaddexp(0, table)
    )


def _quadrature(model: Callable, unit: Predictors, num_settings: int, whole_range: bool = False) -> Nodes:
    """The model's values on a product grid of its sites, which must be continuous and independent.

    With `whole_range`, a lone local site keeps its farthest tails, since thousands of traits can pull it there.
    """
    shapes = jax.eval_shape(lambda key: draw_latents(model, unit, key), jax.random.key(0, impl=SPLITMIX))
    sites = shapes["shared"] | shapes["variant"]
    shared = [name for name, site in sites.items() if not site.shape]
    local = [name for name in sites if name not in shared]

    def run(latents: dict[str, Array]) -> tuple:
        found = replay(model, unit, {name: latent.reshape(sites[name].shape) for name, latent in latents.items()})
        return jnp.sum(found.result), jax.tree.map(jnp.sum, found.log_densities), found.values

    densities = jax.jit(jax.vmap(lambda latent: run(dict.fromkeys(sites, latent))[1]))(LATENT_RANGE)

    def product(names: list[str], total: int, negligible: float) -> tuple[dict[str, np.ndarray], np.ndarray]:
        nodes: dict[str, np.ndarray] = {}
        log_masses, count = np.zeros(1), round(total ** (1 / max(1, len(names))))
        for name in names:
            density = np.where(np.isfinite(densities[name]), densities[name], -np.inf)
            support = LATENT_RANGE[density > density.max() - negligible]
            axis = np.linspace(support[0], support[-1], count)
            nodes = {other: np.repeat(old, count) for other, old in nodes.items()}
            nodes[name] = np.tile(axis, len(log_masses))
            log_masses = np.add.outer(log_masses, np.interp(axis, LATENT_RANGE, density)).ravel()
        return nodes, log_softmax(log_masses)

    settings, log_weights = product(shared, num_settings, NEGLIGIBLE)
    nodes, log_masses = product(local, NUM_NODES, np.inf if whole_range and len(local) == 1 else NEGLIGIBLE)

    def at_setting(setting: dict[str, Array], _: Array) -> tuple:
        values, _, sampled = jax.vmap(lambda node, _: run(setting | node))(nodes, log_masses)
        return values, {name: sampled[name][0] for name in shared}

    values, settings = jax.tree.map(np.asarray, jax.jit(jax.vmap(at_setting))(settings, log_weights))
    return Nodes(values, log_masses, log_weights, settings)
