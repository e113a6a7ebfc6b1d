"""The kernel for scale mixtures of normals."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.base import Costs, Kernel
from priorzoo.inference.kernels.guide import Guide
from priorzoo.inference.kernels.metropolis import Clock, first_strides
from priorzoo.inference.kernels.one_group.group_sweep import list_groups, sweep_groups, with_axes
from priorzoo.inference.kernels.one_group.layers import Layer, Shapes, shapes_of
from priorzoo.inference.kernels.one_group.leap import Axes, leap, scaled_axes
from priorzoo.inference.kernels.one_group.shifts import Point, Shifts, Units
from priorzoo.inference.kernels.one_group.variant_sweep import num_pair_moves, sweep_variants
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import (
    describe_fit,
    first_response,
    freedom_of,
    moves_sigma,
    update_liabilities,
)
from priorzoo.inference.kernels.sites import Latents, Replay, draw_latents, replay
from priorzoo.models.inclusion import Indicators
from priorzoo.models.predictors import Array
from priorzoo.models.prior import ScaleMixture

STEPS_PER_REFRESH = 16
MOST_LEAP_SAMPLES = 2000


class MixtureState(NamedTuple):
    draw: dict[str, Array]
    point: Point
    shapes: Shapes
    slopes: dict[str, Array]
    strides: dict[str, Array]
    clock: Clock
    rng_key: Array


@dataclass(frozen=True)
class ScaleMixtureGibbs(Kernel):
    """One step sweeps the finest layer of scales, then shifts the parameters above it."""

    prior: ScaleMixture
    unit: str = "variant"  # the finest layer that has sites

    watches_effects: ClassVar[bool] = True

    def prepare(self, problem: Problem) -> Problem:
        problem = self.hinted(problem)
        if problem.predictors.groups is None:
            return problem
        groups = list_groups(problem.predictors.membership)
        return problem._replace(extras=with_axes(groups, problem.design) if self.unit == "group" else groups)

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: Any) -> Any:
        (problem,) = model_args
        start_key, rng_key = jax.random.split(rng_key)
        units, latents = self._units(problem), draw_latents(self.prior.scales, problem.predictors, start_key)
        own, shared = latents[self.unit], latents["shared"]
        if "included" in own:
            own["included"] &= jnp.cumsum(own["included"]) <= self._most(problem)
        effects, response = jnp.zeros(problem.predictors.count), first_response(self.likelihood, problem)
        strides = {
            kind: first_strides({name: shared[name] for name in names}) for kind, names in _by_kind(shared).items()
        }
        state = MixtureState(
            {},
            Point(latents, units.replay(latents).result, effects, response),
            shapes_of(own),
            _slopes(latents, units),
            strides | {"sigma": jnp.log(jnp.full(1, len(problem.trait) ** -0.5))},
            Clock(jnp.zeros((), int), jnp.asarray(num_warmup)),
            rng_key,
        )
        return self.described(state, problem)

    def advance(self, state: MixtureState, problem: Problem) -> MixtureState:
        keys, rate, strides = jax.random.split(state.rng_key, 8), state.clock.learning_rate(), dict(state.strides)
        point = self._refreshed(self._sweep(state, problem, keys[0]), problem, state.clock)
        shifts, names = Shifts(point, self._units(problem), state.slopes, keys[1]), _by_kind(point.latents["shared"])
        if names["scalars"]:
            point, strides["scalars"] = shifts.scalars(point, names["scalars"], strides["scalars"], keys[2], rate)
        if names["vectors"]:
            point, strides["vectors"] = shifts.vectors(point, names["vectors"], strides["vectors"], keys[3], rate)
        if self.unit == "variant" and point.latents["group"]:
            point = shifts.groups(point, keys[4])
        if moves_sigma(self.likelihood):
            freedom = freedom_of(self.likelihood, problem)
            point, strides["sigma"] = shifts.sigma(point, freedom, strides["sigma"], keys[5], rate)
        point = self._with_liabilities(point, problem, keys[6])
        shapes = jax.tree.map(
            lambda old, new: old + rate * (new - old), state.shapes, shapes_of(point.latents[self.unit])
        )
        return MixtureState(state.draw, point, shapes, state.slopes, strides, state.clock.tick(), keys[7])

    def estimate(self, state: MixtureState, problem: Problem, key: Array) -> Array:
        effects, included = self.effects(state, problem), state.point.latents[self.unit].get("included")
        score = self._weights(state, problem) if included is None else self._units(problem).spread(included)
        return jnp.stack([score, effects, effects**2])

    def effects(self, state: MixtureState, problem: Problem) -> Array:
        return self._units(problem).effects(state.point)

    def guide(self, problem: Problem, scores: Array) -> Guide:
        """The sweep serves the bulk of the variants, so only what a weight has beyond theirs counts."""
        return super().guide(problem, (scores - (len(scores) > 100) * min(0.5, np.quantile(scores, 0.75))).clip(0))

    def wants_leaps(self, problem: Problem, scores: Array) -> bool:
        """If the bulk of the variants fits a good part of the samples between them."""
        count, num_samples = problem.design.codes.shape
        affordable = num_samples <= min(MOST_LEAP_SAMPLES, 2 * count)
        return affordable and count * float(np.median(scores)) > num_samples / 3

    def leaper(self) -> Kernel:
        return Leaps(self.prior, self.likelihood, self.unit)

    def costs(self, problem: Problem, draws: dict[str, Array] | None) -> Costs:
        count, num_samples = problem.design.codes.shape
        num_pairs = num_pair_moves(count, isinstance(self.prior, Indicators))
        return Costs(20 + (count + 3 * num_pairs) * (0.3 + num_samples / 2000), 0.003 * count)

    def _most(self, problem: Problem) -> int:
        return (self.prior.size_limit() if isinstance(self.prior, Indicators) else None) or problem.predictors.count

    def _weights(self, state: MixtureState, problem: Problem) -> Array:
        """1 - kappa (variant,)."""
        strengths = self._units(problem).spread(state.point.scales) ** 2 * problem.design.norms
        return strengths / (1 + strengths)

    def _units(self, problem: Problem) -> Units:
        def run_prior(latents: dict[str, Latents]) -> Replay:
            predictors = problem.predictors
            if self.unit == "group":
                predictors = predictors.take(problem.extras.representatives)
            run = replay(self.prior.scales, predictors, latents["shared"] | latents["group"] | latents["variant"])
            return run._replace(result=run.result + jnp.zeros(len(predictors.index)))

        return Units(problem, self.unit, run_prior)

    def _sweep(self, state: MixtureState, problem: Problem, key: Array) -> Point:
        point, predictors = state.point, problem.predictors
        run, own = self._units(problem).replay(point.latents), point.latents[self.unit]

        def evaluate(variants: Array, latents: Latents) -> tuple[Array, Array]:
            given = {name: run.values[name] for name in point.latents["shared"]}
            if self.unit == "variant":
                given |= {name: run.values[name][predictors.membership[variants]] for name in point.latents["group"]}
            few = replay(self.prior.scales, predictors.take(variants), latents, given)
            return few.result + jnp.zeros(len(variants)), sum(few.log_densities.values(), jnp.zeros(len(variants)))

        log_priors = sum((run.log_densities[name] for name in own), jnp.zeros_like(point.scales))
        room = self._most(problem) - jnp.sum(own.get("included", 0))
        layer = Layer(own, point.scales, log_priors, point.unit_effects, point.response.residual, room)
        sweep = sweep_groups if self.unit == "group" else sweep_variants
        layer = sweep(layer, problem, evaluate, state.shapes, point.response.sigma, key)
        response = point.response._replace(residual=layer.residual)
        return Point(point.latents | {self.unit: layer.latents}, layer.scales, layer.unit_effects, response)

    def _with_liabilities(self, point: Point, problem: Problem, key: Array) -> Point:
        response, factor = update_liabilities(self.likelihood, point.response, problem, key)
        return point._replace(unit_effects=factor * point.unit_effects, response=response)

    def _refreshed(self, point: Point, problem: Problem, clock: Clock) -> Point:
        """Scaling the effects again and again would amplify a running residual's rounding."""
        residual = lax.cond(
            clock.step % STEPS_PER_REFRESH == 0,
            lambda: point.response.target - problem.design.times(self._units(problem).effects(point)),
            lambda: point.response.residual,
        )
        return point._replace(response=point.response._replace(residual=residual))

    def described(self, state: MixtureState, problem: Problem) -> MixtureState:
        run, response = self._units(problem).replay(state.point.latents), state.point.response
        draw = run.shared | describe_fit(self.likelihood, problem, response.genetic, response.offset, response.sigma)
        draw |= {"log_prior": run.log_density(), "effect": self.effects(state, problem)[problem.leading]}
        included = state.point.latents[self.unit].get("included")
        draw |= (
            {"m_eff": jnp.sum(self._weights(state, problem))} if included is None else {"model_size": included.sum()}
        )
        return state._replace(draw=draw)


@dataclass(frozen=True)
class Leaps(ScaleMixtureGibbs):
    """Each step draws the shared scales, sigma and all the effects at once, and leaves the local scales alone."""

    def leap_axes(self, state: MixtureState, problem: Problem, earlier: Axes | None) -> Axes:
        return scaled_axes(problem.design, self._units(problem).spread(np.asarray(state.point.scales)), earlier)

    def advance(self, state: MixtureState, problem: Problem) -> MixtureState:
        keys = jax.random.split(state.rng_key, 3)
        point = leap(state.point, self._units(problem), state.slopes, self.likelihood, keys[0])
        return state._replace(point=self._with_liabilities(point, problem, keys[1]), rng_key=keys[2])


def _by_kind(shared: Latents) -> dict[str, list[str]]:
    return {
        "scalars": [name for name, u in shared.items() if not u.ndim],
        "vectors": [name for name, u in shared.items() if u.ndim],
    }


def _slopes(latents: dict[str, Latents], units: Units) -> dict[str, Array]:
    """The change in the typical log scale when all of a continuous site's latents rise by one."""

    def typical_log_scale(continuous: Latents) -> Array:
        scales = units.replay(
            {layer: {n: continuous.get(n, u) for n, u in own.items()} for layer, own in latents.items()}
        ).result
        return jnp.sum(jnp.log(jnp.where(scales > 0, scales, 1))) / jnp.maximum(1, jnp.sum(scales > 0))

    continuous = {n: u for layer in latents.values() for n, u in layer.items() if u.dtype != bool}
    centred = {n: 0 * continuous[n] for n in _by_kind(latents["shared"])["vectors"] if n in continuous}
    slopes = jax.grad(typical_log_scale)(continuous | centred)
    # A scale is nearly always a simple power of a latent, and only the exact power carries effects at no cost.
    slopes = {name: jnp.round(2 * slope.sum()) / 2 for name, slope in slopes.items()}
    return {name: jnp.where(jnp.abs(slope) <= 2, slope, 0) for name, slope in slopes.items()}
