"""Collapsed discrete Gibbs for priors with a point mass at zero."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from priorzoo.inference.kernels.base import Costs, Kernel
from priorzoo.inference.kernels.metropolis import Clock, first_strides, metropolis
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import describe_fit, first_response, moves_sigma, update_liabilities
from priorzoo.inference.kernels.sites import draw_latents
from priorzoo.inference.kernels.two_group.background import describe_background, make_background
from priorzoo.inference.kernels.two_group.exchange import exchange
from priorzoo.inference.kernels.two_group.few_cases import NUM_MOVES, without_liabilities
from priorzoo.inference.kernels.two_group.rao_blackwell import conditional_moments, expected_visits
from priorzoo.inference.kernels.two_group.renewal import MOVES_PER_VARIANT, PAGE_LOAD, renew_model
from priorzoo.inference.kernels.two_group.scales import update_scales
from priorzoo.inference.kernels.two_group.scouting import scouted
from priorzoo.inference.kernels.two_group.sparse import Sparse
from priorzoo.inference.kernels.two_group.state import CollapsedState, Polygenic, Reading, Strides
from priorzoo.inference.kernels.two_group.thinning import update_size
from priorzoo.inference.polygenic.axes import axes_of
from priorzoo.models.likelihood import Probit
from priorzoo.models.predictors import Array
from priorzoo.models.prior import TwoGroup


@dataclass(frozen=True)
class CollapsedGibbs(Kernel):
    """One step renews the model page by page, then the hyperparameters, then the likelihood's own variables.

    Its cost does not grow with the number of variants, unless each has its own inclusion probability. A background is
    integrated out throughout. The estimates are of the signals' effects, to which `with_background` adds its own.
    """

    prior: TwoGroup
    few_cases: bool = False

    def prepare(self, problem: Problem) -> Problem:
        """`problem.extras` may hold the study's `Axes` already."""
        binary = isinstance(self.likelihood, Probit)
        axes = (problem.extras or axes_of(problem.design, binary)) if self.prior.has_background else None
        problem = scouted(problem, axes, moves_sigma(self.likelihood))
        # Zellner's slab ties all the effects together, and an exchange holds some of them.
        problem = problem._replace(exchanges=None) if self.prior.zellner else problem
        return self.following_hints(problem)._replace(extras=axes and make_background(axes, problem, binary))

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: Any) -> Any:
        (problem,) = model_args
        reading, count = Reading(self.prior, problem.predictors), problem.predictors.count
        inclusion_key, slab_key, start_key, rng_key = jax.random.split(rng_key, 4)
        inclusion = draw_latents(self.prior.probability, problem.predictors, inclusion_key)["shared"]
        slab = draw_latents(lambda one: self.prior.slab_and_background(one, one), 1.0, slab_key)["shared"]
        capacity = min(reading.most, 29 if self.prior.zellner else 512)
        # Chains start far apart: at a model of a size drawn from the prior, or of one variant if it might be singular.
        size = count * jnp.mean(reading.probability(inclusion).result)
        size = jnp.where(self.prior.zellner, 1, jnp.minimum(size, min(capacity, len(problem.trait)) // 2)).astype(int)
        variants = (jnp.arange(capacity) + jax.random.uniform(start_key)) * count / jnp.maximum(size, 1)
        model = Sparse(size, variants.astype(int) % count, jnp.zeros(capacity), jnp.ones(capacity))
        strides = Strides(first_strides(inclusion), *3 * [first_strides(slab)])
        response, clock = first_response(self.likelihood, problem), Clock(jnp.zeros((), int), jnp.asarray(num_warmup))
        polygenic = problem.extras and Polygenic(0 * problem.extras.spectrum, problem.extras.trait)
        state = CollapsedState(
            {}, model, response, polygenic, inclusion, slab, strides, jnp.array(False), clock, rng_key
        )
        return self.described(state, problem)

    def advance(self, state: CollapsedState, problem: Problem) -> CollapsedState:
        reading, keys = Reading(self.prior, problem.predictors), jax.random.split(state.rng_key, 8)
        seen, target, residual = _regression(state, reading, problem)
        if problem.exchanges is not None:
            state, residual = exchange(state, reading, seen, residual, keys[6])
        extra_moves = self._overhead(problem) / (1 + len(problem.trait) / 400)
        state, residual = renew_model(state, reading, seen, residual, extra_moves, keys[0])
        state = _update_inclusion(update_size(state, reading, seen, target, residual, keys[5]), reading, keys[1])
        state = update_scales(state, reading, self.likelihood, problem, keys[2])
        if self.few_cases and isinstance(self.likelihood, Probit) and not problem.kinship:
            state = without_liabilities(state, reading, self.likelihood, problem, keys[7])
        response, factor = update_liabilities(self.likelihood, state.response, problem, keys[3])
        if state.polygenic and isinstance(self.likelihood, Probit):
            target = problem.extras.coordinates(response.target)
            state = state._replace(polygenic=Polygenic(factor * state.polygenic.coordinates, target))
        model = state.model._replace(effects=factor * state.model.effects)
        return state._replace(model=model, response=response, clock=state.clock.tick(), rng_key=keys[4])

    def estimate(self, state: CollapsedState, problem: Problem, key: Array) -> Array:
        if self.prior.zellner:
            return state.model.moments(problem.predictors.count)
        reading = Reading(self.prior, problem.predictors)
        seen, _, residual = _regression(state, reading, problem)
        return conditional_moments(state, reading, seen, residual, key)

    def described(self, state: CollapsedState, problem: Problem) -> CollapsedState:
        reading, model, response = Reading(self.prior, problem.predictors), state.model, state.response
        slab = reading.scales(state.slab, model.variance(problem.predictors))
        draw = (
            reading.probability(state.inclusion).shared
            | slab.shared
            | describe_fit(self.likelihood, problem, response.genetic, response.offset, response.sigma)
            | model.listing()
            | {"log_prior": reading.log_model_prior(state.inclusion, model) + slab.log_density()}
        )
        if state.polygenic:
            signals, (values, target) = model.times(problem.design), state.polygenic
            along = model.times(problem.extras.rotated)
            misfit, freedom = jnp.sum((response.target - signals) ** 2), problem.degrees_of_freedom
            whole = describe_background(jnp.sum(signals**2), misfit, along, target, values, freedom, response.sigma)
            if isinstance(self.likelihood, Probit):
                del whole["log_likelihood"]
            draw |= whole | {"background_scale": jnp.asarray(slab.result[1], float)}
        return state._replace(draw=draw)

    def enlarged(self, state: CollapsedState) -> CollapsedState:
        model = state.model.doubled()
        return state._replace(model=model, cramped=jnp.array(False), draw=state.draw | model.listing())

    def costs(self, problem: Problem, draws: dict[str, Array] | None) -> Costs:
        num_variants, num_samples = problem.design.codes.shape
        size = 5.0 if draws is None else float(np.mean(draws["model_size"]))
        neighbours = size if self.prior.zellner else min(size, PAGE_LOAD)
        move = 0.4 + (3 + neighbours) * num_samples / 8000 + neighbours**3 / 3000
        step = 10 + MOVES_PER_VARIANT * max(1.4 * size, 10) * move + 1.5 * self._overhead(problem)
        step += self.few_cases * NUM_MOVES * num_samples / 200
        passes = 1 + self.prior.has_background
        estimate = 0.02 * num_variants + expected_visits(problem.guide) * (0.12 + passes * num_samples / 4500)
        return Costs(step, 0.003 * num_variants if self.prior.zellner else estimate)

    def _overhead(self, problem: Problem) -> float:
        """Rough microseconds of a step's other blocks. Where they are dear, the model gets more moves to match."""
        (num_variants, num_samples), cost = problem.design.codes.shape, 0.0
        if "annotations" in self.prior.required():
            width = problem.predictors.annotations.shape[1]
            cost += _num_inclusion_steps(2 * width) * num_variants * (0.01 + width / 10_000)
        if self.prior.has_background:
            cost += len(problem.extras.spectrum) * (0.1 + isinstance(self.likelihood, Probit) * num_samples / 5000)
        return cost + isinstance(self.likelihood, Probit) * num_samples / 15


def _regression(state: CollapsedState, reading: Reading, problem: Problem) -> tuple[Problem, Array, Array]:
    """The problem that the signals face once any background is integrated out, with its target and residual."""
    if state.polygenic is None:
        return problem, state.response.target, state.response.residual
    design = problem.extras.whitened(reading.background_scale(state.slab), problem.design)
    target = design.joined(state.response.target, state.polygenic.target)
    return problem._replace(design=design), target, target - state.model.times(design)


def _update_inclusion(state: CollapsedState, reading: Reading, key: Array) -> CollapsedState:
    log_density, strides = partial(reading.log_model_prior, model=state.model), state.strides.inclusion
    rate, num_steps = state.clock.learning_rate(), _num_inclusion_steps(len(strides))
    inclusion, strides = metropolis(log_density, state.inclusion, strides, key, rate, num_steps)
    return state._replace(inclusion=inclusion, strides=state.strides._replace(inclusion=strides))


def _num_inclusion_steps(num_latents: int) -> int:
    return 3 + min(num_latents, 20 + num_latents // 5)
