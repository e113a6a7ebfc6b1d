"""Swapping one set of variants for another, between modes that are too many small moves apart."""

import jax
import jax.numpy as jnp
from jax import lax

from priorzoo.inference.kernels.design import at
from priorzoo.inference.kernels.metropolis import accepts
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.sites import choose
from priorzoo.inference.kernels.two_group.page import Target, blank_page, draw_effects, enter, factorise
from priorzoo.inference.kernels.two_group.renewal import slab_beside
from priorzoo.inference.kernels.two_group.sparse import Sparse
from priorzoo.inference.kernels.two_group.state import CollapsedState, Reading
from priorzoo.models.predictors import Array

NUM_EXCHANGES, MOST_EXCHANGED = 4, 8


def exchange(
    state: CollapsedState, reading: Reading, problem: Problem, residual: Array, key: Array
) -> tuple[CollapsedState, Array]:
    """Pick an exchange and its direction. If the model holds all of one side and none of the other, propose it.

    The effects of both sides are integrated out, and the others are held. Returns the state and the model's residual.
    """
    choice_key, point_key, effect_key = jax.random.split(key, 3)
    which, direction, test = jax.random.uniform(choice_key, (3,))
    sides, side = at(problem.exchanges, (which * NUM_EXCHANGES).astype(int)), (direction < 0.5).astype(int)
    leaving, entering, grid = at(sides, side), at(sides, 1 - side), reading.prior.grid()
    rest, members, _ = state.model.split(lambda variant: jnp.any(leaving == variant), MOST_EXCHANGED)
    points = (jax.random.uniform(point_key, entering.shape) * len(grid)).astype(int)
    newcomers = Sparse(jnp.sum(entering >= 0), entering, 0 * members.effects, jnp.asarray(grid)[points])
    possible = rest.fold(lambda free, variant, *_: free & jnp.all(entering != variant), jnp.array(True))
    possible &= members.size == jnp.sum(leaving >= 0)
    possible &= rest.size + newcomers.size <= min(len(rest.variants), reading.most)

    log_odds, sigma = reading.log_odds(state.inclusion), state.response.sigma
    target = Target(slab_beside(rest, state, reading), log_odds, False, grid, sigma, 0, 0, 0, MOST_EXCHANGED)
    trait = residual + members.times(problem.design)

    def weigh(is_new: Array, carry: tuple) -> tuple:
        own = choose(is_new > 0, newcomers, members)
        page = enter(blank_page(MOST_EXCHANGED, trait), problem, own.size, lambda i: own.entry(i)[::2])
        evidence = own.fold(lambda total, variant, *_: total + log_odds(variant), factorise(page, problem, target)[0])
        drawn = own._replace(effects=draw_effects(page, problem, target, effect_key)[:MOST_EXCHANGED])
        return choose((is_new > 0) & accepts(test, evidence - carry[1]), drawn, members), evidence

    members, _ = lax.fori_loop(0, 2 * possible, weigh, (members, 0.0))
    return state._replace(model=rest.joined(members)), trait - members.times(problem.design)
