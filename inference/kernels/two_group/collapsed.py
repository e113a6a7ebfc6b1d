"""Collapsed discrete Gibbs for priors with a point mass at zero."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import logit

from priorzoo.inference.kernels.base import Costs, Kernel
from priorzoo.inference.kernels.design import at
from priorzoo.inference.kernels.metropolis import Clock, accepts, first_strides, jump, metropolis
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import (
    Response,
    describe_fit,
    first_response,
    sparse_share,
    update_liabilities,
    update_sigma,
)
from priorzoo.inference.kernels.sites import Latents, Replay, choose, draw_latents, replay
from priorzoo.inference.kernels.two_group.background import Rotated, find_background
from priorzoo.inference.kernels.two_group.page import Target, blank_page, draw_effects, enter, wander
from priorzoo.inference.kernels.two_group.rao_blackwell import conditional_moments, expected_visits
from priorzoo.inference.kernels.two_group.sparse import Sparse, log_slab_density
from priorzoo.inference.kernels.two_group.thinning import follow_inclusion
from priorzoo.models.likelihood import Probit
from priorzoo.models.predictors import Array
from priorzoo.models.prior import TwoGroup

PAGE_CAPACITY = 13
PAGE_LOAD = 6  # in a large model, the most variants that a page holds on average
MOVES_PER_VARIANT = 5


class CollapsedState(NamedTuple):
    """`background`, if the prior has one, is its genetic values (sample,), and their and the target's coordinates."""

    draw: dict[str, Array]
    model: Sparse
    response: Response
    background: Any
    inclusion: Latents
    slab: Latents
    strides: tuple[Array, Array, Array]
    cramped: Array
    clock: Clock
    rng_key: Array


@dataclass(frozen=True)
class CollapsedGibbs(Kernel):
    """One step renews the model page by page, then the hyperparameters, then the likelihood's own variables.

    Its cost does not grow with the number of variants, unless each has its own inclusion probability. A background is
    integrated out until the last of the hyperparameters has moved.
    """

    prior: TwoGroup

    def prepare(self, problem: Problem) -> Problem:
        problem = self.hinted(problem)
        if not self.prior.has_background:
            return problem
        return problem._replace(extras=find_background(problem.design))

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: Any) -> Any:
        (problem,) = model_args
        inclusion_key, slab_key, start_key, rng_key = jax.random.split(rng_key, 4)
        inclusion = draw_latents(self.prior.probability, problem.predictors, inclusion_key)["shared"]
        slab = draw_latents(lambda one: self.prior.slab_and_background(one, one), 1.0, slab_key)["shared"]
        count = problem.predictors.count
        capacity = min(self._most(count), 29 if self.prior.zellner else 1024)
        # Chains start far apart: at a model of a size drawn from the prior, or of one variant if it might be singular.
        size = count * jnp.mean(replay(self.prior.probability, problem.predictors, inclusion).result)
        size = jnp.where(self.prior.zellner, 1, jnp.minimum(size, min(capacity, len(problem.trait)) // 2)).astype(int)
        variants = (jnp.arange(capacity) + jax.random.uniform(start_key)) * count / jnp.maximum(size, 1)
        model = Sparse(size, variants.astype(int) % count, jnp.zeros(capacity), jnp.ones(capacity))
        strides = (first_strides(inclusion), first_strides(slab), first_strides(slab))
        response, clock = first_response(self.likelihood, problem), Clock(jnp.zeros((), int), jnp.asarray(num_warmup))
        background = None
        if self.prior.has_background:
            background = (0 * problem.trait, 0 * problem.extras.spectrum, problem.extras.coordinates(response.target))
        state = CollapsedState(
            {}, model, response, background, inclusion, slab, strides, jnp.array(False), clock, rng_key
        )
        return self.described(state, problem)

    def advance(self, state: CollapsedState, problem: Problem) -> CollapsedState:
        keys = jax.random.split(state.rng_key, 6)
        seen, target, residual, target_axes = problem, state.response.target, state.response.residual, None
        if self.prior.has_background:
            binary, background = isinstance(self.likelihood, Probit), problem.extras
            target_axes = background.coordinates(state.response.target) if binary else state.background[2]
            whitened = background.whitened(self._scales(state.slab, 1.0, problem).result[1])
            seen, target = problem._replace(design=whitened), whitened.weights * target_axes
            residual = target - state.model.times(whitened)
        state, residual = self._update_model(state, seen, residual, keys[0])
        state = self._update_inclusion(self._update_size(state, seen, target, residual, keys[5]), problem, keys[1])
        state = self._update_scales(state, problem, target_axes, keys[2])
        response, factor = update_liabilities(self.likelihood, state.response, problem, keys[3])
        model = state.model._replace(effects=factor * state.model.effects)
        state = state._replace(model=model, background=jax.tree.map(lambda part: factor * part, state.background))
        return state._replace(response=response, clock=state.clock.tick(), rng_key=keys[4])

    def estimate(self, state: CollapsedState, problem: Problem, key: Array) -> Array:
        if self.prior.zellner:
            return state.model.moments(problem.predictors.count)
        moments = conditional_moments(
            state.model,
            state.response,
            problem,
            lambda variance: self._scales(state.slab, variance, problem).result[0],
            self._log_odds(state, problem),
            self.prior.grid(),
            self._most(problem.predictors.count),
            key,
        )
        if not self.prior.has_background:
            return moments
        mean = problem.extras.mean_effects(problem.design, state.background[1])
        variance = self._background_spread(state, problem) ** 2 * (1 - problem.extras.leverages)
        return moments + jnp.stack([0 * mean, mean, mean * (mean + 2 * moments[1]) + variance])

    def effects(self, state: CollapsedState, problem: Problem) -> Array:
        effects = state.model.moments(problem.predictors.count)[1]
        if not self.prior.has_background:
            return effects
        spread, key = self._background_spread(state, problem), jax.random.fold_in(state.rng_key, 0)
        return effects + problem.extras.draw_effects(problem.design, state.background[1], spread, key)

    def costs(self, problem: Problem, draws: dict[str, Array] | None) -> Costs:
        num_variants, num_samples = problem.design.codes.shape
        size = 5.0 if draws is None else float(np.mean(draws["model_size"]))
        neighbours = size if self.prior.zellner else min(size, PAGE_LOAD)
        move = 0.4 + (3 + neighbours) * num_samples / 8000 + neighbours**3 / 3000
        step = 10 + MOVES_PER_VARIANT * max(1.4 * size, 10) * move + 1.5 * self._overhead(problem)
        scored = expected_visits(problem.guide) + self.prior.has_background * num_variants
        estimate = 0.02 * num_variants + scored * (0.12 + num_samples / 4500)
        return Costs(step, 0.003 * num_variants if self.prior.zellner else estimate)

    def enlarged(self, state: CollapsedState) -> CollapsedState:
        model = state.model.doubled()
        return state._replace(model=model, cramped=jnp.array(False), draw=state.draw | model.listing())

    def _overhead(self, problem: Problem) -> float:
        """Rough microseconds of a step's other blocks. Where they are dear, the model gets more moves to match."""
        (num_variants, num_samples), cost = problem.design.codes.shape, 0.0
        if "annotations" in self.prior.required():
            width = problem.predictors.annotations.shape[1]
            cost += _num_inclusion_steps(2 * width) * num_variants * (0.01 + width / 10_000)
        if self.prior.has_background:
            cost += min(num_samples, num_variants) * (num_samples / 5000 + 0.1)
        return cost + isinstance(self.likelihood, Probit) * num_samples / 15

    def _most(self, count: int) -> int:
        return min(count, self.prior.size_limit() or count)

    def _scales(self, latents: Latents, included_variance: Array, problem: Problem) -> Replay:
        """The prior's slab and background."""
        total = problem.predictors.count * problem.predictors.mean_variance
        return replay(lambda variance: self.prior.slab_and_background(variance, total), included_variance, latents)

    def _background_spread(self, state: CollapsedState, problem: Problem) -> Array:
        return state.response.sigma * self._scales(state.slab, 1.0, problem).result[1]

    def _log_odds(self, state: CollapsedState, problem: Problem) -> Any:
        log_odds = logit(replay(self.prior.probability, problem.predictors, state.inclusion).result)
        return lambda variant: at(log_odds, variant) if jnp.ndim(log_odds) else log_odds

    def _update_model(self, state: CollapsedState, problem: Problem, residual: Array, key: Array) -> tuple:
        """Cut the genome into stretches of equal proposal weight, at a random offset, and renew each as a page.

        The number of pages must not depend on the model that they change. So model sizes are cut at random into
        bands, the number of pages follows the band, and the model may not leave its band during this step.
        """
        guide, count, capacity = problem.guide, problem.predictors.count, len(state.model.variants)
        page_capacity = capacity if self.prior.zellner else min(capacity, PAGE_CAPACITY)
        cut_key, key = jax.random.split(key)
        band_offset, page_offset = jax.random.uniform(cut_key, (2,))
        top, bottom = lax.while_loop(
            lambda band: band[0] < state.model.size,
            lambda band: (2 * band[0], band[0] + 1),
            (((1 + band_offset) * (PAGE_CAPACITY + 1) / 2).astype(int), jnp.zeros((), int)),
        )
        whole = (bottom == 0) | self.prior.zellner
        num_pages = jnp.where(whole, 1, top // PAGE_LOAD)
        most = jnp.minimum(top, min(capacity, self._most(count)))
        log_odds, sigma = self._log_odds(state, problem), state.response.sigma
        extra_moves = self._overhead(problem) / (1 + len(problem.trait) / 400)

        def renew(number: Array, carry: tuple) -> tuple:
            model, residual, first, peak = carry
            level = jnp.where(whole, 2, (number + page_offset) / num_pages)
            last = jnp.where(level < 1, guide.locate(level, first, jnp.asarray(count)), count)
            rest, members, crowded = model.split(guide.places, first, last, page_capacity)
            rest_variance, rest_energy = rest.variance(problem.predictors), rest.energy()

            def slab(variance: Array) -> tuple[Array, Array]:
                scale = self._scales(state.slab, rest_variance + variance, problem).result[0]
                return scale, log_slab_density(rest.size, rest_energy, scale, sigma)

            bounds = bottom - rest.size, jnp.minimum(most - rest.size, page_capacity)
            target = Target(slab, log_odds, self.prior.zellner, self.prior.grid(), sigma, first, last, *bounds, whole)
            # A stretch that holds more than a page only has some of its effects redrawn.
            share = guide.mass(first, last) * ((last > first) & ~crowded)
            num_moves = jnp.ceil((MOVES_PER_VARIANT * top + extra_moves) * share).astype(int)
            trait = residual + members.times(problem.design)
            members, residual, largest = renew_page(
                members, trait, problem, target, num_moves, jax.random.fold_in(key, number)
            )
            return rest.joined(members), residual, last, jnp.maximum(peak, rest.size + largest)

        zero = jnp.zeros((), int)
        start = (state.model, residual, zero, zero)
        model, residual, _, peak = lax.fori_loop(0, num_pages + ~whole, renew, start)
        cramped = state.cramped | (peak >= capacity) & (capacity < self._most(count))
        return state._replace(model=model, cramped=cramped), residual

    def _update_size(
        self, state: CollapsedState, problem: Problem, target: Array, residual: Array, key: Array
    ) -> CollapsedState:
        """A learned probability that all variants share, together with the model."""
        sigma, probability = state.response.sigma, partial(replay, self.prior.probability, problem.predictors)
        learned = [latent.dtype for latent in state.inclusion.values()] == [float]
        if self.prior.zellner or not learned or jnp.ndim(probability(state.inclusion).result):
            return state

        def slab(variance: Array) -> Array:
            return self._scales(state.slab, variance, problem).result[0]

        def move(number: Array, carry: tuple) -> tuple:
            (model, latents, misfit), keys = carry, jax.random.split(jax.random.fold_in(key, number))
            width, direction, test = jax.random.uniform(keys[0], (3,))
            proposal = {name: u + jump(direction) * 0.25 * 10**width for name, u in latents.items()}
            old, new = probability(latents), probability(proposal)
            model, log_ratio = follow_inclusion(
                model, problem, old.result, new.result, slab, self.prior.grid(), sigma, keys[1]
            )
            allowed = model.size <= min(len(model.variants), self._most(problem.predictors.count))
            moved = jnp.sum((target - model._replace(size=allowed * model.size).times(problem.design)) ** 2)
            log_ratio += new.log_density() - old.log_density() + (misfit - moved) / (2 * sigma**2)
            return choose(allowed & accepts(test, log_ratio), (model, proposal, moved), carry)

        # With no clear signal, the size is by far the slowest direction.
        num_moves = jnp.where(problem.guide.surest < 0.5, 12, 1)
        model, latents, _ = lax.fori_loop(0, num_moves, move, (state.model, state.inclusion, jnp.sum(residual**2)))
        return state._replace(model=model, inclusion=latents)

    def _log_model_prior(self, inclusion: Latents, model: Sparse, problem: Problem) -> Array:
        run = replay(self.prior.probability, problem.predictors, inclusion)
        return run.log_density() + model.log_probability(run.result, problem.predictors.count)

    def _update_inclusion(self, state: CollapsedState, problem: Problem, key: Array) -> CollapsedState:
        def log_density(inclusion: Latents) -> Array:
            return self._log_model_prior(inclusion, state.model, problem)

        strides, rate = state.strides[0], state.clock.learning_rate()
        inclusion, strides = metropolis(
            log_density, state.inclusion, strides, key, rate, _num_inclusion_steps(len(strides))
        )
        return state._replace(inclusion=inclusion, strides=(strides, *state.strides[1:]))

    def _update_scales(self, state: CollapsedState, problem: Problem, target_axes: Array, key: Array) -> CollapsedState:
        """The slab's parameters and sigma, with any background integrated out and then drawn again.

        The slab moves twice: holding the effects, which suits strong data, and scaling them, which suits weak.
        """
        model, response, rate, keys = state.model, state.response, state.clock.learning_rate(), jax.random.split(key, 4)
        background = problem.extras if self.prior.has_background else None
        # Worked out afresh, because scaling the effects again and again would amplify a running residual's rounding.
        response = response._replace(residual=response.target - model.times(problem.design))
        genetic_axes = model.times(Rotated(background.columns)) if background else None
        variance, genetic, sigma = model.variance(problem.predictors), response.genetic, response.sigma
        explained, aligned = jnp.sum(genetic**2), jnp.sum(genetic * response.target)
        energy = explained if self.prior.zellner else model.energy()

        def log_likelihood(factor: Array, spread: Array) -> Array:
            sparse = factor * (aligned - factor * explained / 2) / sigma**2
            return (
                sparse + background.log_evidence(spread, target_axes - factor * genetic_axes, sigma)
                if background
                else sparse
            )

        def holding(slab: Latents) -> Array:
            run = self._scales(slab, variance, problem)
            return (
                run.log_density()
                + log_slab_density(model.size, energy, run.result[0], sigma)
                + log_likelihood(1, run.result[1])
            )

        def scaling(slab: Latents) -> Array:
            run = self._scales(slab, variance, problem)
            return run.log_density() + log_likelihood(run.result[0] / before, run.result[1])

        num_steps = 1 + 2 * len(state.strides[1])
        slab, holding_strides = metropolis(holding, state.slab, state.strides[1], keys[0], rate, num_steps)
        before = self._scales(slab, variance, problem).result[0]
        slab, scaling_strides = metropolis(scaling, slab, state.strides[2], keys[1], rate, num_steps)
        after, spread = self._scales(slab, variance, problem).result
        factor, energy = after / before, energy / before**2
        if background:
            energy -= background.absorbed(spread, target_axes - factor * genetic_axes)
        response = update_sigma(
            self.likelihood, response.rescaled(genetic, factor), problem, energy, model.size, keys[2]
        )
        if background:
            coordinates = background.draw(spread, target_axes - factor * genetic_axes, response.sigma, keys[3])
            state = state._replace(background=(background.combine(coordinates), coordinates, target_axes))
            response = response._replace(residual=response.residual - state.background[0])
        model, strides = (
            model._replace(effects=model.effects * factor),
            (state.strides[0], holding_strides, scaling_strides),
        )
        return state._replace(model=model, response=response, slab=slab, strides=strides)

    def described(self, state: CollapsedState, problem: Problem) -> CollapsedState:
        model, response = state.model, state.response
        slab = self._scales(state.slab, model.variance(problem.predictors), problem)
        draw = (
            replay(self.prior.probability, problem.predictors, state.inclusion).shared
            | slab.shared
            | describe_fit(self.likelihood, problem, response.genetic, response.offset, response.sigma)
            | model.listing()
            | {"log_prior": self._log_model_prior(state.inclusion, model, problem) + slab.log_density()}
        )
        if self.prior.has_background:
            draw["sparse_share"] = sparse_share(response.genetic - state.background[0], state.background[0])
        return state._replace(draw=draw)


def _num_inclusion_steps(num_latents: int) -> int:
    return 3 + min(num_latents, 20 + num_latents // 5)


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
