"""What a prior says before any trait is seen."""

import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import Prior

KAPPA_BINS = 40


def draw_summaries(prior: Prior, predictors: Predictors, key: Array) -> dict[str, Array]:
    """One draw of the PVE, and where they apply of the model's size, m_eff and the histogram of kappa.

    Variants are taken to be uncorrelated. `allowed` is false for a draw that the prior rules out.
    """
    with handlers.trace() as trace, handlers.seed(rng_seed=key):
        explained = jnp.sum(prior.effects(predictors) ** 2 * predictors.variances)
    draw = {"pve": 1 - 1 / (1 + explained), "allowed": is_allowed(trace)}
    if "included" in trace:
        draw["model_size"] = trace["included"]["value"].sum()
    if "scale" in trace:
        kappa = 1 / (1 + trace["scale"]["value"] ** 2 * predictors.num_samples * predictors.variances)
        draw["m_eff"] = jnp.sum(1 - kappa)
        draw["kappa"] = jnp.histogram(kappa, np.linspace(0, 1, KAPPA_BINS + 1))[0] / predictors.count
    return draw


def is_allowed(trace: dict) -> Array:
    """Whether a draw passes the model's factors, each of which is 0 or minus infinity."""
    factors = [site["fn"].log_factor for site in trace.values() if hasattr(site.get("fn"), "log_factor")]
    return jnp.isfinite(sum(factors, jnp.zeros(())))
