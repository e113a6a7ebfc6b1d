"""Metropolis updates of a few hyperparameters, one coordinate at a time."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree

from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.sites import Latents
from priorzoo.models.predictors import Array

ACCEPTANCE = 0.35


class Clock(NamedTuple):
    """Steps taken, and how many of the first may tune the proposals."""

    step: Array
    num_warmup: Array

    def learning_rate(self) -> Array:
        return jnp.where(self.step < self.num_warmup, (2.0 + self.step) ** -0.5, 0)

    def tick(self) -> "Clock":
        return self._replace(step=self.step + 1)


def first_strides(latents: Latents, stride: float = 0.5) -> Array:
    """Log step sizes, one for each coordinate."""
    return jnp.full(sum(jnp.size(latent) for latent in latents.values()), np.log(stride))


def jump(uniform: Array) -> Array:
    """A symmetric step that is never near zero, which mixes faster than a normal one (Yang and Rodríguez 2013)."""
    return 2 * uniform - 1 + jnp.where(uniform < 0.5, -0.5, 0.5)


def accepts(uniform: Array, log_ratio: Array) -> Array:
    """The Metropolis test. A ratio that is NaN fails it."""
    return jnp.log(uniform) < log_ratio


def metropolis(
    log_density: Callable[[Latents], Array], latents: Latents, strides: Array, key: Array, rate: Array, num_steps: int
) -> tuple[Latents, Array]:
    """Move one random coordinate at each step; indicators flip. The whole update is reversible.

    Returns the latents, and the log step sizes after learning at `rate`.
    """
    if not latents:
        return latents, strides
    start, unravel = ravel_pytree(jax.tree.map(lambda latent: jnp.asarray(latent, float), latents))
    flips = np.concatenate([np.full(jnp.size(leaf), leaf.dtype == bool) for leaf in jax.tree.leaves(latents)])

    def restore(position: Array) -> Latents:
        return {name: value.astype(latents[name].dtype) for name, value in unravel(position).items()}

    # Step 0 proposes the start itself and always accepts, so that the density is traced only once.
    def step(count: Array, carry: tuple) -> tuple:
        position, current, strides = carry
        which, size, test = jax.random.uniform(jax.random.fold_in(key, count), (3,))
        coordinate = (which * len(start)).astype(int)
        old, stride = at(position, coordinate), at(strides, coordinate)
        new = jnp.where(at(flips, coordinate), 1 - old, old + jnp.exp(stride) * jump(size))
        proposed = log_density(restore(put(position, coordinate, jnp.where(count > 0, new, old))))
        accepted = (count > 0) & accepts(test, proposed - current)
        return (
            put(position, coordinate, jnp.where(accepted, new, old)),
            jnp.where(accepted | (count == 0), proposed, current),
            put(strides, coordinate, jnp.minimum(stride + (count > 0) * rate * (accepted - ACCEPTANCE), 3)),
        )

    position, _, strides = lax.fori_loop(0, 1 + num_steps, step, (start, 0.0, strides))
    return restore(position), strides
