"""Reading a prior through its NumPyro trace."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.primitives import Messenger

from priorzoo.models.predictors import Array

Latents = dict[str, Array]  # by site: continuous values on the whole real line, and indicators as booleans
LAYERS = ("variant", "group")
FARTHEST_START = 20.0


class Replay(NamedTuple):
    """What a model returned, its sites' values, and each latent's elementwise log density, Jacobian included.

    `shared` holds the values of those sites, deterministic ones too, that belong to no variant or group.
    """

    result: Any
    values: dict[str, Array]
    shared: dict[str, Array]
    log_densities: dict[str, Array]

    def log_density(self) -> Array:
        return sum((jnp.sum(density) for density in self.log_densities.values()), jnp.zeros(()))


class _Substitute(Messenger):
    def __init__(self, latents: Latents, given: dict[str, Array]) -> None:
        super().__init__()
        self.latents, self.given = latents, given
        self.values: dict[str, Array] = {}
        self.shared: dict[str, Array] = {}
        self.log_densities: dict[str, Array] = {}

    def process_message(self, site: dict[str, Any]) -> None:
        name = site.get("name", "")
        if site["type"] == "sample" and name in self.given:
            site["value"] = self.given[name]
        elif site["type"] == "sample" and not site["is_observed"]:
            latent, jacobian = self.latents[name], 0
            if site["fn"].is_discrete:
                site["value"] = latent.astype(int)
            else:
                transform = biject_to(site["fn"].support)
                site["value"] = transform(latent)
                jacobian = transform.log_abs_det_jacobian(latent, site["value"])
            self.log_densities[name] = site["fn"].log_prob(site["value"]) + jacobian
        site["stop"] = True

    def postprocess_message(self, site: dict[str, Any]) -> None:
        if site["type"] == "deterministic" or site["type"] == "sample" and not site["is_observed"]:
            self.values[site["name"]] = site["value"]
            if layer_of(site) == "shared":
                self.shared[site["name"]] = site["value"]


def replay(model: Callable, argument: Any, latents: Latents, given: dict[str, Array] | None = None) -> Replay:
    """Run `model(argument)` at these latents. Sites in `given` take that value as it is, and get no density."""
    run = _Substitute(latents, given or {})
    with run:
        result = model(argument)
    return Replay(result, run.values, run.shared, run.log_densities)


def layer_of(site: dict[str, Any]) -> str:
    """ "variant" or "group" for a site in that plate, and otherwise "shared"."""
    return next((frame.name for frame in site["cond_indep_stack"] if frame.name in LAYERS), "shared")


def draw_latents(model: Callable, argument: Any, key: Array) -> dict[str, Latents]:
    """One draw from the prior, by layer, pulled in from tails so far out that a chain would not return."""
    latents: dict[str, Latents] = {layer: {} for layer in ("shared", *LAYERS)}
    for name, site in handlers.trace(handlers.seed(model, key)).get_trace(argument).items():
        if site["type"] == "sample" and not site["is_observed"]:
            if site["fn"].is_discrete:
                latent = site["value"].astype(bool)
            else:
                latent = jnp.nan_to_num(biject_to(site["fn"].support).inv(site["value"]))
                latent = jnp.clip(latent, -FARTHEST_START, FARTHEST_START)
            latents[layer_of(site)][name] = latent
    return latents


def choose(condition: Array, new: Any, old: Any) -> Any:
    return jax.tree.map(lambda first, second: jnp.where(condition, first, second), new, old)
