"""Which kernel can run a prior, judged by the prior's trace alone."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import handlers

from priorzoo.inference.kernels.base import Kernel
from priorzoo.inference.kernels.compiling import SPLITMIX
from priorzoo.inference.kernels.one_group.scale_mixture import ScaleMixtureGibbs
from priorzoo.inference.kernels.sites import Latents, draw_latents, layer_of, replay
from priorzoo.inference.kernels.stock import Stock
from priorzoo.inference.kernels.two_group.collapsed import CollapsedGibbs
from priorzoo.inference.kernels.two_group.few_cases import MOST_INFORMATION
from priorzoo.inputs.errors import InputError
from priorzoo.models.likelihood import Likelihood
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import Prior, ScaleMixture, TwoGroup

METHODS = ("auto", "gibbs", "nuts", "exact")


def choose_kernel(prior: Prior, likelihood: Likelihood, predictors: Predictors, method: str) -> Kernel:
    """The tuned kernel, unless `method` is "nuts", or is "auto" and the prior does not fit one."""
    if method != "nuts" and (reason := obstacle(prior, predictors)) is None:
        if isinstance(prior, ScaleMixture):
            return ScaleMixtureGibbs(prior, likelihood, _unit(prior, predictors))
        is_lopsided = bool(predictors.information < MOST_INFORMATION)
        return CollapsedGibbs(prior, likelihood, is_lopsided and not getattr(prior, "zellner", False))
    if method == "gibbs":
        raise InputError(f"{type(prior).__name__} has no tuned kernel, because {reason}. Use the method nuts.")
    sites = _sites(prior.effects, predictors).values()
    return Stock(prior, likelihood, discrete=any(site["discrete"] for site in sites))


def obstacle(prior: Prior, predictors: Predictors) -> str | None:
    """Why a tuned kernel would not sample this prior as it is written, or None if it would."""
    if not isinstance(prior, TwoGroup | ScaleMixture):
        return "it is neither a ScaleMixture nor a TwoGroup"
    family = TwoGroup if isinstance(prior, TwoGroup) else ScaleMixture
    for name in ("effects", "indicators"):
        if hasattr(family, name) and getattr(type(prior), name) is not getattr(family, name):
            return f"it overrides {name}"
    if isinstance(prior, TwoGroup) and prior.zellner and prior.has_background:
        return "it has both Zellner's slab and a background"
    if isinstance(prior, TwoGroup):
        sites = _sites(lambda given: (prior.probability(given), prior.slab_and_background(1.0, 1.0)), predictors)
        finest = "shared"
    else:
        sites = _sites(prior.scales, predictors)
        # Only a discrete site needs to know, and finding out traces the prior again.
        finest = _unit(prior, predictors) if any(site["discrete"] for site in sites.values()) else "shared"
    for name, site in sites.items():
        if site["observed"]:
            return f"its site {name!r} is observed"
        if site["discrete"] and not (site["boolean"] and site["layer"] in ("shared", finest)):
            return f"its discrete site {name!r} is not an indicator in the finest layer"
        if site["vector"]:
            return f"its site {name!r} is not made of single numbers"
    if isinstance(prior, TwoGroup):
        free = all(site["layer"] == "shared" for site in sites.values()) and _holds(_is_free_of_the_model, prior, None)
        return None if free else "more than the slab's scale depends on which variants are included"
    separable = _holds(_is_separable, prior, predictors)
    return None if separable else "a variant's scale cannot be worked out from that variant alone"


def _unit(prior: ScaleMixture, predictors: Predictors) -> str:
    """Groups are the units if they alone have sites, and their members share one scale."""
    layers = {site["layer"] for site in _sites(prior.scales, predictors).values()} - {"shared"}
    return "group" if layers == {"group"} and _holds(_is_level_within_groups, prior, predictors) else "variant"


def _sites(model: Callable, predictors: Predictors) -> dict[str, dict[str, Any]]:
    found = {}

    def look() -> None:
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


def _holds(check: Callable, prior: Prior, predictors: Predictors | None) -> bool:
    try:
        return bool(jax.jit(check, static_argnums=0)(prior, predictors))
    except (TypeError, ValueError):  # arrays of the prior's own do not broadcast against a few variants
        return False


def _probe(model: Callable, argument: Any) -> dict[str, Latents]:
    """Latents that differ from unit to unit, with every indicator on so that no scale hides behind a zero."""
    shapes = jax.eval_shape(lambda: draw_latents(model, argument, jax.random.key(0, impl=SPLITMIX)))
    return jax.tree.map(lambda u: (0.3 + jnp.sin(jnp.arange(u.size))).reshape(u.shape).astype(u.dtype), shapes)


def _all_close(pairs: list[tuple[Array, Array]]) -> Array:
    return jnp.all(jnp.stack([jnp.allclose(one, other, rtol=1e-8, atol=0) for one, other in pairs]))


def _is_free_of_the_model(prior: TwoGroup, _: None) -> Array:
    def scales(included_variance: float) -> tuple:
        return prior.slab_and_background(included_variance, 10.0)

    one, other = (replay(scales, variance, _probe(scales, 1.0)["shared"]) for variance in (1.0, 7.0))
    # A distribution that the user made outside a fit has its constants in single precision.
    same_density = jnp.allclose(one.log_density(), other.log_density(), rtol=1e-5, atol=1e-3)
    return same_density & _all_close([(one.result[1], other.result[1])])


def _is_level_within_groups(prior: ScaleMixture, predictors: Predictors) -> Array:
    latents = _probe(prior.scales, predictors)
    scales = replay(prior.scales, predictors, latents["shared"] | latents["group"]).result
    highest = jax.ops.segment_max(scales, predictors.membership, predictors.groups.count)
    return _all_close([(scales, highest[predictors.membership])])


def _is_separable(prior: ScaleMixture, predictors: Predictors) -> Array:
    """Whether a few variants have the same scales and densities alone as they have among all."""
    latents = _probe(prior.scales, predictors)
    whole = replay(prior.scales, predictors, latents["shared"] | latents["group"] | latents["variant"])
    few = jnp.array([predictors.count - 1, predictors.count // 2])
    own = {name: u[few] for name, u in latents["variant"].items()}
    own |= {name: u[predictors.membership[few]] for name, u in latents["group"].items()}
    part = replay(prior.scales, predictors.take(few), latents["shared"] | own)
    pairs = [(part.result, jnp.broadcast_to(whole.result, predictors.index.shape))]
    pairs += [(part.log_densities[name], whole.log_densities[name]) for name in latents["variant"]]
    return _all_close([(alone, among[few]) for alone, among in pairs])
