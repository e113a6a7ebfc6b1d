"""Which kernel can run a prior, judged by the prior's trace alone."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import handlers

from priorzoo.inference.kernels.base import Kernel
from priorzoo.inference.kernels.compiling import SPLITMIX
from priorzoo.inference.kernels.one_group.scale_mixture import ScaleMixtureGibbs
from priorzoo.inference.kernels.sites import draw_latents, layer_of, replay
from priorzoo.inference.kernels.stock import Stock
from priorzoo.inference.kernels.two_group.collapsed import CollapsedGibbs
from priorzoo.inputs.errors import InputError
from priorzoo.models.likelihood import Likelihood
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import Prior, ScaleMixture, TwoGroup

METHODS = ("auto", "gibbs", "nuts", "exact")


def choose_kernel(prior: Prior, likelihood: Likelihood, predictors: Predictors, method: str) -> Kernel:
    """The tuned kernel, unless `method` is "nuts", or is "auto" and the prior does not fit one."""
    if isinstance(prior, TwoGroup):
        return Stock(prior, likelihood, discrete=True) if method == "nuts" else CollapsedGibbs(prior, likelihood)
    sites = _sites(prior, predictors)
    if method != "nuts":
        obstacle = _obstacle(prior, predictors, sites)
        if obstacle is None:
            layers = {site["layer"] for site in sites.values()}
            return ScaleMixtureGibbs(prior, likelihood, "group" if layers - {"shared"} == {"group"} else "variant")
        if method == "gibbs":
            raise InputError(f"{type(prior).__name__} has no tuned kernel, because {obstacle}. Use the method nuts.")
    return Stock(prior, likelihood, discrete=any(site["discrete"] for site in sites.values()))


def _sites(prior: Prior, predictors: Predictors) -> dict[str, dict[str, Any]]:
    found = {}

    def look() -> None:
        model = prior.scales if isinstance(prior, ScaleMixture) else prior.effects
        for name, site in handlers.trace(handlers.seed(model, 0)).get_trace(predictors).items():
            if site["type"] == "sample" and name != "size_limit":
                found[name] = {
                    "layer": layer_of(site),
                    "observed": site["is_observed"],
                    "discrete": not site["is_observed"] and site["fn"].is_discrete,
                    "boolean": site["fn"].support is dist.constraints.boolean,
                    "vector": jnp.ndim(site["value"]) > 1 or site["fn"].event_dim > 0,
                }

    jax.eval_shape(look)
    return found


def _obstacle(prior: Prior, predictors: Predictors, sites: dict[str, dict[str, Any]]) -> str | None:
    if not isinstance(prior, ScaleMixture):
        return "it is neither a ScaleMixture nor a TwoGroup"
    layers = {site["layer"] for site in sites.values()}
    for name, site in sites.items():
        if site["observed"]:
            return f"its site {name!r} is observed"
        if site["discrete"] and not (site["boolean"] and (site["layer"] != "group" or "variant" not in layers)):
            return f"its discrete site {name!r} is not an indicator in the finest layer"
        if site["vector"]:
            return f"its site {name!r} is not made of single numbers"
    try:
        separable = bool(jax.jit(_is_separable, static_argnums=0)(prior, predictors))
    except (TypeError, ValueError):  # arrays of the prior's own do not broadcast against a few variants
        separable = False
    return None if separable else "a variant's scale cannot be worked out from that variant alone"


def _is_separable(prior: ScaleMixture, predictors: Predictors) -> Array:
    """Whether a few variants have the same scales and densities alone as they have among all."""
    latents = draw_latents(prior.scales, predictors, jax.random.key(0, impl=SPLITMIX))
    whole = replay(prior.scales, predictors, latents["shared"] | latents["group"] | latents["variant"])
    few = jnp.array([predictors.count - 1, predictors.count // 2])
    own = {name: u[few] for name, u in latents["variant"].items()}
    own |= {name: u[predictors.membership[few]] for name, u in latents["group"].items()}
    part = replay(prior.scales, predictors.take(few), latents["shared"] | own)
    pairs = [(part.result, jnp.broadcast_to(whole.result, predictors.index.shape))]
    pairs += [(part.log_densities[name], whole.log_densities[name]) for name in latents["variant"]]
    return jnp.all(jnp.stack([jnp.allclose(alone, among[few], rtol=1e-8, atol=0) for alone, among in pairs]))
