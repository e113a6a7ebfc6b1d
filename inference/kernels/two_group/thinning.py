"""A move of the inclusion probability that takes the model's size with it.

Given the model, that probability can change by only 1 / sqrt(size), which is slow where the data say little, as for a
null trait. Here the variants that the guide does not favour follow it as their prior would: they are thinned at random
if it falls, and joined by new ones if it rises. Their effects follow the slab, and the favoured ones stay as they are.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.metropolis import accepts, jump
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.sites import choose
from priorzoo.inference.kernels.two_group.sparse import Sparse, log_slab_density
from priorzoo.inference.kernels.two_group.state import CollapsedState, Reading
from priorzoo.models.predictors import Array


def update_size(
    state: CollapsedState, reading: Reading, problem: Problem, target: Array, residual: Array, key: Array
) -> CollapsedState:
    """Move a learned probability that all variants share. `residual` is what the model leaves of `target`."""
    sigma, slab, grid = state.response.sigma, reading.slab_scale(state.slab), reading.prior.grid()
    learned = [latent.dtype for latent in state.inclusion.values()] == [float]
    if reading.prior.zellner or not learned or jnp.ndim(reading.probability(state.inclusion).result):
        return state

    def move(number: Array, carry: tuple) -> tuple:
        (model, latents, misfit), keys = carry, jax.random.split(jax.random.fold_in(key, number))
        width, direction, test = jax.random.uniform(keys[0], (3,))
        proposal = {name: u + jump(direction) * 0.25 * 10**width for name, u in latents.items()}
        old, new = reading.probability(latents), reading.probability(proposal)
        model, log_ratio = _follow(model, problem, old.result, new.result, slab, grid, sigma, keys[1])
        allowed = model.size <= min(len(model.variants), reading.most)
        left = target - model._replace(size=allowed * model.size).times(problem.design)
        moved = problem.design.inner(left, left)
        log_ratio += new.log_density() - old.log_density() + (misfit - moved) / (2 * sigma**2)
        return choose(allowed & accepts(test, log_ratio), (model, proposal, moved), carry)

    # With no clear signal, the size is by far the slowest direction.
    num_moves = jnp.where(problem.guide.surest < 0.5, 12, 1)
    start = (state.model, state.inclusion, problem.design.inner(residual, residual))
    model, latents, _ = lax.fori_loop(0, num_moves, move, start)
    return state._replace(model=model, inclusion=latents)


def _follow(
    model: Sparse,
    problem: Problem,
    old: Array,
    new: Array,
    slab: Callable[[Array], Array],
    grid: tuple[float, ...],
    sigma: Array,
    key: Array,
) -> tuple[Sparse, Array]:
    """The model once the probability goes from `old` to `new`, and its log prior and Hastings ratio.

    `slab` maps the included variance to the slab's scale. The model's size may come out past its capacity.
    """
    guide, count, capacity = problem.guide, problem.predictors.count, len(model.variants)
    before, (death_key, birth_key) = slab(model.variance(problem.predictors)), jax.random.split(key)

    def survive(carry: tuple, variant: Array, effect: Array, factor: Array) -> tuple:
        kept, num_held, energy = carry
        held = at(guide.favoured, variant)
        stays = held | (old * jax.random.uniform(jax.random.fold_in(death_key, variant)) < new)
        return kept.appended(variant, effect, factor, stays), num_held + held, energy + held * (effect / factor) ** 2

    kept, num_held, energy = model.fold(survive, (model._replace(size=0 * model.size), 0 * model.size, 0.0))

    # The gaps between candidates are geometric, so the cost does not grow with the number of variants.
    def be_born(carry: tuple) -> tuple:
        grown, last = carry
        own = jax.random.fold_in(birth_key, last + 1)
        (gap, point), noise = jax.random.uniform(own, (2,)), jax.random.normal(jax.random.fold_in(own, 1))
        variant = last + 1 + jnp.minimum(jnp.log1p(-gap) / (jnp.log1p(-new) - jnp.log1p(-old)), count).astype(int)
        free = model.fold(
            lambda free, other, *_: free & (other != variant), (variant < count) & ~at(guide.favoured, variant)
        )
        factor = at(np.array(grid), (point * len(grid)).astype(int))
        return grown.appended(variant, sigma * before * factor * noise, factor, free), variant

    def is_open(carry: tuple) -> Array:
        return (new > old) & (carry[1] < count) & (carry[0].size <= capacity)

    grown = lax.while_loop(is_open, be_born, (kept, -jnp.ones((), int)))[0]
    after = slab(grown.variance(problem.predictors))

    def rescale(position: Array, effects: Array) -> Array:
        held = at(guide.favoured, at(grown.variants, position))
        return put(effects, position, at(effects, position) * jnp.where(held, 1, after / before))

    log_ratio = num_held * jnp.log(new / old) + (guide.num_favoured - num_held) * (jnp.log1p(-new) - jnp.log1p(-old))
    log_ratio += log_slab_density(num_held, energy, after, sigma) - log_slab_density(num_held, energy, before, sigma)
    return grown._replace(effects=lax.fori_loop(0, grown.size, rescale, grown.effects)), log_ratio
