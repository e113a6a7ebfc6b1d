"""Moves on the probit likelihood itself, for a trait with few cases or few controls.

Liabilities then say far more than the statuses that they stand for, so a chain that conditions on them takes tiny
steps (Johndrow et al. 2019, JASA 114:1394). These moves integrate them out, and must be followed by a new draw of them.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.metropolis import accepts, jump, metropolis
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.sites import Latents, choose
from priorzoo.inference.kernels.two_group.sparse import Sparse, log_slab_density
from priorzoo.inference.kernels.two_group.state import CollapsedState, Reading
from priorzoo.models.likelihood import Probit
from priorzoo.models.predictors import Array

MOST_INFORMATION = 0.35  # of a status against its liability, which is what a tenth of cases gives
NUM_MOVES = 40
BIRTH, DEATH, RESIZE, INTERCEPT = range(4)
KINDS = np.array(4 * [BIRTH] + 4 * [DEATH] + 2 * [RESIZE] + [INTERCEPT])


def without_liabilities(
    state: CollapsedState, reading: Reading, likelihood: Probit, problem: Problem, key: Array
) -> CollapsedState:
    """The state with its working sigma back at 1. Its response holds the genetic values and the offset alone."""
    sigma, (model_key, scale_key) = state.response.sigma, jax.random.split(key)
    model = state.model._replace(effects=state.model.effects / sigma)
    signals, offset = model.times(problem.design), state.response.offset / sigma
    background = state.response.genetic / sigma - signals
    state = state._replace(model=model, polygenic=jax.tree.map(lambda part: part / sigma, state.polygenic))
    state, offset = _move_model(state, reading, likelihood, problem, signals + background, offset, model_key)
    state, genetic, offset = _move_scales(state, reading, likelihood, problem, background, offset, scale_key)
    response = state.response._replace(target=genetic, residual=0 * genetic, sigma=jnp.ones(()), offset=offset)
    return state._replace(response=response)


def _log_likelihood(likelihood: Probit, problem: Problem, genetic: Array, offset: Array) -> Array:
    """With the prior of the covariates' effects. Each term is in single precision, which is several times faster."""
    margins = ((1 - 2 * problem.trait) * (genetic + offset) * 0.5**0.5).astype(jnp.float32)
    log_prior = -jnp.mean(offset**2) / (2 * likelihood.covariate_scale**2)
    return jnp.sum(jnp.log(lax.erfc(margins) / 2).astype(float)) + log_prior


def _move_model(
    state: CollapsedState,
    reading: Reading,
    likelihood: Probit,
    problem: Problem,
    genetic: Array,
    offset: Array,
    key: Array,
) -> tuple[CollapsedState, Array]:
    """Add a variant with an effect from the slab, drop one, change one's effect, or shift the intercept."""
    guide, slab, log_odds = problem.guide, reading.slab_scale(state.slab), reading.log_odds(state.inclusion)
    grid, most = np.array(reading.prior.grid()), min(len(state.model.variants), reading.most)
    error = (problem.predictors.information * len(offset)) ** -0.5

    def log_slab(model: Sparse) -> Array:
        return log_slab_density(model.size, model.energy(), slab(model.variance(problem.predictors)), 1.0)

    def move(number: Array, carry: tuple) -> tuple:
        (model, genetic, offset, current), own = carry, jax.random.fold_in(key, number)
        which, where, point, width, direction, test = jax.random.uniform(own, (6,))
        kind, slot = at(KINDS, (which * len(KINDS)).astype(int)), (where * model.size).astype(int)
        is_birth, is_death, is_resize = kind == BIRTH, kind == DEATH, kind == RESIZE
        newcomer = at(guide.variants, guide.pick(where, 0 * slot, is_birth * problem.predictors.count))
        entry = newcomer, 0.0, at(grid, (point * len(grid)).astype(int))
        variant, old, factor = choose(is_birth, entry, model.entry(slot))
        scale = factor * slab(model.variance(problem.predictors) + is_birth * at(problem.predictors.variances, variant))
        drawn, step = scale * jax.random.normal(jax.random.fold_in(own, 1)), scale * jump(direction) * 0.05**width
        new = jnp.where(is_birth, drawn, jnp.where(is_death, 0, old + is_resize * step))

        resized = model._replace(effects=put(model.effects, slot, new))
        last = model.entry(jnp.maximum(model.size - 1, 0))
        dropped = Sparse(model.size - 1, *(put(x, slot, end) for x, end in zip(model[1:], last, strict=True)))
        proposal = choose(is_birth, model.appended(variant, new, factor), choose(is_death, dropped, resized))
        is_new = model.fold(lambda is_new, other, *_: is_new & (other != variant), model.size < most)
        allowed = jnp.where(is_birth, is_new, (model.size > 0) | (kind == INTERCEPT))

        place, effect = at(guide.places, variant), jnp.where(is_birth, new, old)
        # A birth's own slab density is also that of its proposal, and cancels.
        birth = log_odds(variant) - jnp.log((model.size + is_birth) * guide.mass(place, place + 1))
        birth -= log_slab_density(1, (effect / factor) ** 2, scale / factor, 1.0)
        log_ratio = jnp.where(is_birth, birth, jnp.where(is_death, -birth, 0))

        def attempt(_: Array, carry: tuple) -> tuple:
            moved = problem.design.add(genetic, variant, new - old)
            shifted = offset + (kind == INTERCEPT) * 2 * error * jump(direction)
            proposed = _log_likelihood(likelihood, problem, moved, shifted) + log_slab(proposal)
            return choose(accepts(test, proposed - current + log_ratio), (proposal, moved, shifted, proposed), carry)

        return lax.fori_loop(0, allowed.astype(int), attempt, carry)

    start = _log_likelihood(likelihood, problem, genetic, offset) + log_slab(state.model)
    model, _, offset, _ = lax.fori_loop(0, NUM_MOVES, move, (state.model, genetic, offset, start))
    return state._replace(model=model), offset


def _move_scales(
    state: CollapsedState,
    reading: Reading,
    likelihood: Probit,
    problem: Problem,
    background: Array,
    offset: Array,
    key: Array,
) -> tuple[CollapsedState, Array, Array]:
    """The slab and the background move with their effects. The offset follows, so that the share of cases stays."""
    signals, variance = state.model.times(problem.design), state.model.variance(problem.predictors)
    (before, spread), (noise_key, key) = reading.scales(state.slab, variance).result, jax.random.split(key)
    unit = coordinates = jnp.zeros(())
    if state.polygenic:
        # Where there is no background, the values that it would have follow their prior.
        spectrum = problem.extras.spectrum
        fresh = jnp.sqrt(spectrum) * jax.random.normal(noise_key, spectrum.shape, jnp.float32)
        coordinates = jnp.where(spread > 0, state.polygenic.coordinates / spread, fresh)
        unit = jnp.where(spread > 0, background / spread, problem.extras.combine(fresh, spread == 0))
    spread_of_liability = jnp.sqrt(1 + jnp.mean((signals + background) ** 2))

    def moved(slab: Latents) -> tuple[Array, Array]:
        scale, spread = reading.scales(slab, variance).result
        genetic = scale / before * signals + spread * unit
        return genetic, jnp.sqrt(1 + jnp.mean(genetic**2)) / spread_of_liability

    def log_density(slab: Latents) -> Array:
        genetic, stretch = moved(slab)
        log_prior = reading.scales(slab, variance).log_density() + len(problem.basis) * jnp.log(stretch)
        return log_prior + _log_likelihood(likelihood, problem, genetic, stretch * offset)

    rate, num_steps = state.clock.learning_rate(), 3 * len(state.strides.direct)
    slab, strides = metropolis(log_density, state.slab, state.strides.direct, key, rate, num_steps)
    (after, spread), (genetic, stretch) = reading.scales(slab, variance).result, moved(slab)
    model = state.model._replace(effects=state.model.effects * after / before)
    polygenic = state.polygenic and state.polygenic._replace(coordinates=spread * coordinates)
    state = state._replace(model=model, slab=slab, polygenic=polygenic, strides=state.strides._replace(direct=strides))
    return state, genetic, stretch * offset
