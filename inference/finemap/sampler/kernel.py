"""The kernel on a locus's Gram matrix, for a continuous trait and a prior that caps the number of signals."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.finemap.sampler.background import draw_values, signal_coordinates
from priorzoo.inference.finemap.sampler.locus import Locus, Model
from priorzoo.inference.finemap.sampler.sweep import Noise, sweep
from priorzoo.inference.finemap.sampler.tabulate import proposals
from priorzoo.inference.kernels.base import Costs, Kernel
from priorzoo.inference.kernels.design import at
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import normal_log_likelihood, realised_pve
from priorzoo.inference.kernels.sites import choose
from priorzoo.inference.kernels.two_group.background import describe_background
from priorzoo.models.predictors import Array

SURE_ENOUGH = 0.02  # a variant with a higher PPI is proposed no more often
HINT_WEIGHT = 0.1


class LocusState(NamedTuple):
    """`estimates` (3, variant) are those of the latest sweep. `work` (slot, variant) is scratch space."""

    draw: dict[str, Array]
    model: Model
    estimates: Array
    work: Array
    rng_key: Array


@dataclass(frozen=True)
class LocusGibbs(Kernel):
    """The study and the prior are both in the `Locus` of `problem.extras`, so all loci of a width share one compile."""

    prior: None = None
    likelihood: Any = None

    warmup: ClassVar[tuple[int, ...]] = (32,)

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: Any) -> Any:
        """A chain starts at the best landmark or, as likely, far from it: at evenly spread variants of any number."""
        (problem,) = model_args
        locus, (key, own) = problem.extras, jax.random.split(rng_key)
        count, width = jnp.sum(locus.norms < jnp.inf), len(locus.scores)
        choices = jnp.array([jnp.sum(locus.by_size > -jnp.inf), count, 2])
        size, first, near = (jax.random.uniform(own, (3,)) * choices).astype(int)
        spread = lax.rem(first + jnp.arange(locus.capacity) * lax.div(count, jnp.maximum(size, 1)), count)
        size, variants = choose(near > 0, (locus.landmarks.sizes[0], locus.landmarks.variants[0]), (size, spread))
        model = Model(size, variants, jnp.zeros(locus.capacity), jnp.ones(()), locus.log_slab_weights.argmax())
        if locus.background:
            model = model._replace(level=near * locus.landmarks.log_levels[0].argmax())
        shapes = jax.eval_shape(_describe, model, locus, key)
        draw = jax.tree.map(lambda value: jnp.zeros(value.shape, value.dtype), shapes)
        return LocusState(draw, model, jnp.zeros((3, width)), jnp.zeros((locus.capacity, width)), key)

    def advance(self, state: LocusState, problem: Problem) -> LocusState:
        locus, (key, own) = problem.extras._replace(**problem.guide), jax.random.split(state.rng_key)
        noise = Noise.draw(own, locus)
        return LocusState(state.draw, *sweep(state.model, state.work, locus, noise), key)

    def described(self, state: LocusState, problem: Problem) -> LocusState:
        return state._replace(draw=_describe(state.model, problem.extras, state.rng_key))

    def estimate(self, state: LocusState, problem: Problem, key: Array) -> Array:
        return state.estimates

    def guide(self, problem: Problem, scores: Array) -> Any:
        """Proposals follow the PPIs, and above all the variants that the search found and the chains have not."""
        weights = np.minimum(scores, SURE_ENOUGH) + HINT_WEIGHT * np.maximum(problem.hints - scores, 0) + 1e-9
        return proposals(weights[np.isfinite(problem.extras.norms)], len(scores))

    def costs(self, problem: Problem, draws: dict[str, Array] | None) -> Costs:
        # The floor keeps a round at its fewest sweeps, each of which redraws the whole model.
        size = 0 if draws is None else np.mean(draws["model_size"])
        return Costs(1000 + problem.predictors.count * size**2 * (size + 10) / 10_000, 0)


@jax.jit
def _describe(model: Model, locus: Locus, key: Array) -> dict[str, Array]:
    """`log_prior` still lacks the part that depends on the size alone."""
    used, sigma = jnp.arange(len(model.variants)) < model.size, model.sigma
    explained, misfit = model.sums_of_squares(locus)
    log_odds = jnp.sum(jnp.where(used, locus.log_odds[model.variants], 0))
    draw = {name: at(values, model.node) for name, values in locus.slab_values.items()} | {
        "model_size": model.size,
        "model_variants": jnp.where(used, model.variants, -1).astype(jnp.int32),
        "model_effects": model.used_effects().astype(jnp.float32),
        "sigma": sigma,
        "pve": realised_pve(explained, locus.freedom, sigma),
        "log_likelihood": normal_log_likelihood(misfit, locus.freedom, sigma),
        "log_prior": log_odds + at(locus.log_slab_weights, model.node),
    }
    if (background := locus.background) is None:
        return draw
    normals = jax.random.normal(jax.random.fold_in(key, 0), background.trait.shape, jnp.float32)
    coordinates = signal_coordinates(model, locus), background.trait, draw_values(model, locus, normals)
    draw |= describe_background(explained, misfit, *coordinates, locus.freedom, sigma)
    draw["log_prior"] += at(background.log_weights, model.level)
    return draw | {name: at(values, model.level) for name, values in background.values.items()}
