"""The latents of a scale mixture, layer by layer, and proposals for those of one variant or group."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import logit

from priorzoo.inference.kernels.sites import Latents
from priorzoo.models.predictors import Array

LOGISTIC_SPREAD = 1.8138  # the standard deviation of the standard logistic distribution


class Layer(NamedTuple):
    """What a sweep changes. A unit is a variant, or a group if no site belongs to single variants.

    Attributes:
        latents: each (unit,).
        scales, log_priors: (unit,) at these latents.
        unit_effects: (variant,) effects over their scales, which stay finite where a scale is zero.
        residual: (sample,).
        room: how many more indicators may switch on.
    """

    latents: Latents
    scales: Array
    log_priors: Array
    unit_effects: Array
    residual: Array
    room: Array


# Given variants (t,) and latents for them, each (t,): their scales and log prior densities, each (t,).
Evaluate = Callable[[Array, Latents], tuple[Array, Array]]
Shapes = dict[str, Array]  # by continuous site: the centre and spread of its latents


def shapes_of(latents: Latents) -> Shapes:
    return {name: jnp.stack([u.mean(), u.std() + 1 / len(u)]) for name, u in latents.items() if u.dtype != bool}


def propose(latents: Latents, shapes: Shapes, key: Array, stretch: Array) -> tuple[Latents, Array]:
    """New latents for one unit or for each of several, and the log Hastings ratio of each.

    Indicators flip at random. A continuous latent usually comes afresh from a logistic distribution shaped like the
    whole layer but `stretch` times as wide, which makes and unmakes signals in one step, and otherwise moves nearby.
    """
    proposal, log_ratio = {}, jnp.zeros(())
    for number, (name, old) in enumerate(latents.items()):
        kind, size = jax.random.uniform(jax.random.fold_in(key, number), (2, *old.shape), minval=1e-300)
        if old.dtype == bool:
            proposal[name] = old ^ (kind < 0.9)
            continue
        centre, spread = shapes[name][0], stretch * shapes[name][1] / LOGISTIC_SPREAD
        noise, distance = logit(size), jnp.abs(old - centre) / spread
        nearby = kind < jnp.where(stretch > 1.5, 0.5, 0.15)
        proposal[name] = jnp.where(nearby, old + 0.8 * noise, centre + spread * noise)
        log_ratio += jnp.where(nearby, 0, -distance - jnp.log((1 + jnp.exp(-distance)) ** 2 * size * (1 - size)))
    return proposal, log_ratio


def switched_on(old: Latents, new: Latents) -> Array:
    """The change in each unit's indicator."""
    return new["included"].astype(int) - old["included"] if "included" in old else 0
