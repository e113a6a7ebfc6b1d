"""Renewing a sampled model page by page."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from priorzoo.inference.kernels.design import at
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.two_group.page import Target, blank_page, draw_effects, enter, wander
from priorzoo.inference.kernels.two_group.sparse import Sparse, log_slab_density
from priorzoo.inference.kernels.two_group.state import CollapsedState, Reading
from priorzoo.models.predictors import Array

PAGE_CAPACITY = 13
PAGE_LOAD = 6  # in a large model, the most variants that a page holds on average
MOVES_PER_VARIANT = 5


def renew_model(
    state: CollapsedState, reading: Reading, problem: Problem, residual: Array, extra_moves: float, key: Array
) -> tuple[CollapsedState, Array]:
    """Cut the genome into stretches of equal proposal weight, at a random offset, and renew each as a page.

    The number of pages must not depend on the model that they change. So model sizes are cut at random into
    bands, the number of pages follows the band, and the model may not leave its band during this step.
    Returns the state and the model's residual.
    """
    prior, guide, count, capacity = reading.prior, problem.guide, problem.predictors.count, len(state.model.variants)
    page_capacity = capacity if prior.zellner else min(capacity, PAGE_CAPACITY)
    cut_key, key = jax.random.split(key)
    band_offset, page_offset = jax.random.uniform(cut_key, (2,))
    top, bottom = lax.while_loop(
        lambda band: band[0] < state.model.size,
        lambda band: (2 * band[0], band[0] + 1),
        (((1 + band_offset) * (PAGE_CAPACITY + 1) / 2).astype(int), jnp.zeros((), int)),
    )
    whole = (bottom == 0) | prior.zellner
    num_pages = jnp.where(whole, 1, top // PAGE_LOAD)
    most = jnp.minimum(top, min(capacity, reading.most))
    log_odds, sigma = reading.log_odds(state.inclusion), state.response.sigma

    def renew(number: Array, carry: tuple) -> tuple:
        model, residual, first, peak = carry
        level = jnp.where(whole, 2, (number + page_offset) / num_pages)
        last = jnp.where(level < 1, guide.locate(level, first, jnp.asarray(count)), count)

        def is_inside(variant: Array) -> Array:
            return (first <= at(guide.places, variant)) & (at(guide.places, variant) < last)

        rest, members, crowded = model.split(is_inside, page_capacity)
        slab = slab_beside(rest, state, reading)
        bounds = bottom - rest.size, jnp.minimum(most - rest.size, page_capacity)
        target = Target(slab, log_odds, prior.zellner, prior.grid(), sigma, first, last, *bounds, whole)
        # A stretch that holds more than a page only has some of its effects redrawn.
        share = guide.mass(first, last) * ((last > first) & ~crowded)
        num_moves = jnp.ceil((MOVES_PER_VARIANT * top + extra_moves) * share).astype(int)
        trait = residual + members.times(problem.design)
        members, residual, largest = renew_page(
            members, trait, problem, target, num_moves, jax.random.fold_in(key, number)
        )
        return rest.joined(members), residual, last, jnp.maximum(peak, rest.size + largest)

    zero = jnp.zeros((), int)
    model, residual, _, peak = lax.fori_loop(0, num_pages + ~whole, renew, (state.model, residual, zero, zero))
    cramped = state.cramped | (peak >= capacity) & (capacity < reading.most)
    return state._replace(model=model, cramped=cramped), residual


def slab_beside(rest: Sparse, state: CollapsedState, reading: Reading) -> Callable[[Array], tuple[Array, Array]]:
    """The `slab` of a `Target` whose page lies beside the rest of the model."""
    rest_variance, rest_energy = rest.variance(reading.predictors), rest.energy()

    def slab(variance: Array) -> tuple[Array, Array]:
        scale = reading.slab_scale(state.slab)(rest_variance + variance)
        return scale, log_slab_density(rest.size, rest_energy, scale, state.response.sigma)

    return slab


def renew_page(
    members: Sparse, trait: Array, problem: Problem, target: Target, num_moves: Array, key: Array
) -> tuple[Sparse, Array, Array]:
    """Integrate out the members' effects, move among variants to explain `trait`, and draw effects again.

    Returns the new members, their residual, and the largest size met.
    """
    move_key, effect_key = jax.random.split(key)
    page = blank_page(len(members.variants), trait)
    page = enter(page, problem, members.size, lambda i: (at(members.variants, i), at(members.factors, i)))
    page, peak = wander(page, problem, target, num_moves, move_key)
    effects, rows = draw_effects(page, problem, target, effect_key), page.rows[: len(members.variants)]
    members = Sparse(page.size, page.variants[rows], effects[rows], page.factors[rows])
    return members, trait - members.times(problem.design), peak
