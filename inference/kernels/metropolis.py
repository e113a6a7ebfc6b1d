"""Metropolis updates of a few hyperparameters: one coordinate at a time, or all along the gradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree

from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.sites import Latents, choose
from priorzoo.models.predictors import Array

ACCEPTANCE, HAMILTONIAN_ACCEPTANCE = 0.35, 0.65
LEAPFROG_STEPS = 3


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


def hamiltonian(
    move: Callable[[Latents], tuple[Array, Any]], latents: Latents, strides: Array, key: Array, rate: Array
) -> tuple[Any, Array]:
    """One trajectory of a few leapfrog steps (Neal 2011), where `move` gives a log density and a result.

    Returns the result where the chain ends up, and the log step sizes after learning at `rate`.
    """
    (start, unravel), (noise_key, key) = ravel_pytree(latents), jax.random.split(key)
    width, test = jax.random.uniform(key, (2,))
    size, momentum = jnp.exp(strides) * (0.5 + width), jax.random.normal(noise_key, start.shape)
    evaluate = jax.value_and_grad(lambda position: move(unravel(position)), has_aux=True)

    # Step 0 only looks at the start, so that the density is traced only once.
    def step(count: Array, carry: tuple) -> tuple:
        position, momentum, first, _ = carry
        (log_density, result), force = evaluate(position)
        kick = size * jnp.nan_to_num(force) / 2  # any force that depends on the position alone keeps the posterior
        momentum += (count > 0) * kick
        latest = (log_density - jnp.sum(momentum**2) / 2, result)
        return position + size * (momentum + kick), momentum + kick, choose(count == 0, latest, first), latest

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(move, latents))
    *_, first, last = lax.fori_loop(0, 1 + LEAPFROG_STEPS, step, (start, momentum, blank, blank))
    accepted = accepts(test, last[0] - first[0])
    return choose(accepted, last[1], first[1]), jnp.minimum(strides + rate * (accepted - HAMILTONIAN_ACCEPTANCE), 3)
