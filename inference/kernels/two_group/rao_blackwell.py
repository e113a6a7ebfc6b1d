"""Rao-Blackwellised PPIs and effects, a cluster of LD partners at a time.

A variant's conditional given all the others is near 0 or 1 when a proxy could stand in for it, and so is no better
than its indicator. Here one included variant of each cluster is released first, and the conditional is over which
member takes its place, or whether any does if the cluster is then empty.

Most clusters of a genome hardly matter. Those are visited now and then, at random, and then count for more.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.guide import Guide
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.two_group.sparse import log_slab_density
from priorzoo.inference.kernels.two_group.state import CollapsedState, Reading
from priorzoo.models.predictors import Array

ALWAYS_VISITED = 1e-4  # the proposal weight from which a cluster is in every estimate
RAREST_VISITS = 1 / 16


def expected_visits(guide: Guide) -> float:
    """How many variants one estimate scores, on average."""
    masses = guide.cumulative[guide.last] - guide.cumulative[guide.first]
    return float(np.sum(np.clip(masses / ALWAYS_VISITED, RAREST_VISITS, 1)))


def conditional_moments(
    state: CollapsedState, reading: Reading, problem: Problem, residual: Array, key: Array
) -> Array:
    """Inclusion probabilities, mean effects and mean squared effects (3, variant), for a diagonal slab."""
    model, response, grid = state.model, state.response, reading.prior.grid()
    slab, log_odds = reading.slab_scale(state.slab), reading.log_odds(state.inclusion)
    design, guide, variances, sigma = problem.design, problem.guide, problem.predictors.variances, response.sigma
    total_variance, total_energy, count = model.variance(problem.predictors), model.energy(), len(variances)
    held = lax.fori_loop(0, model.size, lambda i, held: put(held, at(model.variants, i), i), jnp.full(count, -1))

    def chance(first: Array) -> Array:
        return jnp.clip(guide.mass(first, at(guide.last, first)) / ALWAYS_VISITED, RAREST_VISITS, 1)

    def next_visit(first: Array) -> Array:
        def is_skipped(first: Array) -> Array:
            return (first < count) & (jax.random.uniform(jax.random.fold_in(key, count + first)) >= chance(first))

        return lax.while_loop(is_skipped, lambda first: at(guide.last, first), first)

    def cluster(carry: tuple) -> tuple:
        first, moments, residual = carry
        last = at(guide.last, first)
        which, point = jax.random.uniform(jax.random.fold_in(key, first), (2,))

        def holder(place: Array) -> Array:
            return at(held, at(guide.variants, place))

        def count_on(place: Array, found: tuple) -> tuple:
            seen, released = found
            return seen + (holder(place) >= 0), jnp.where(seen == wanted, holder(place), released)

        occupants = lax.fori_loop(first, last, lambda place, seen: seen + (holder(place) >= 0), 0)
        occupied, wanted = occupants > 0, (which * occupants).astype(int)
        released = lax.fori_loop(first, last, count_on, (0, -1))[1]
        variant, effect, factor = model.entry(jnp.maximum(released, 0))
        effect = jnp.where(occupied, effect, 0)
        factor = jnp.where(occupied, factor, at(np.array(grid), (point * len(grid)).astype(int)))
        size, energy = model.size - occupied, jnp.maximum(total_energy - (effect / factor) ** 2, 0)
        variance = jnp.where(size > 0, total_variance - occupied * at(variances, variant), 0)
        # Had the others been alone in the cluster, one of them would have been released: so they cannot be.
        nobody = jnp.where(occupants > 1, -jnp.inf, log_slab_density(size, energy, slab(variance), sigma))

        residual = design.add(residual, variant, effect)

        def weigh(place: Array, carry: tuple) -> tuple:
            moments, highest = carry
            member = at(guide.variants, place)
            score = design.score(member, residual)
            scale = slab(variance + at(variances, member))
            precision = design.norm(member) + (scale * factor) ** -2
            log_weight = (score**2 / precision / sigma**2 - jnp.log(precision * (scale * factor) ** 2)) / 2
            log_weight += log_odds(member) + log_slab_density(size, energy, scale, sigma)
            free = ((holder(place) < 0) | (holder(place) == released)) & (size < reading.most)
            log_weight = jnp.where(free, log_weight, -jnp.inf)
            row = jnp.stack([log_weight, score / precision, sigma**2 / precision])
            return put(moments, member, row), jnp.maximum(highest, log_weight)

        moments, highest = lax.fori_loop(first, last, weigh, (moments, nobody))

        def add_weight(place: Array, total: Array) -> Array:
            return total + jnp.exp(at(moments, at(guide.variants, place))[0] - highest)

        total = lax.fori_loop(first, last, add_weight, jnp.exp(nobody - highest))

        def normalise(place: Array, moments: Array) -> Array:
            member, staying = at(guide.variants, place), (holder(place) >= 0) & (holder(place) != released)
            log_weight, mean, spread = at(moments, member)
            probability = jnp.where(staying, 1, jnp.exp(log_weight - highest) / total)
            mean = jnp.where(staying, at(model.effects, jnp.maximum(holder(place), 0)), mean)
            return put(moments, member, probability / chance(first) * jnp.stack([1, mean, mean**2 + ~staying * spread]))

        # The weights must be read before the residual changes back, and `total` is how XLA knows it.
        residual = design.add(residual, variant, jnp.where(total > 0, -effect, 0))
        return next_visit(last), lax.fori_loop(first, last, normalise, moments), residual

    start = (next_visit(jnp.zeros((), int)), jnp.zeros((count, 3)), residual)
    return lax.while_loop(lambda carry: carry[0] < count, cluster, start)[1].T
