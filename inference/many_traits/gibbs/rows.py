"""Gibbs for any `RowPrior`. A variant's component is drawn with its effects integrated out.

Once the residuals are whitened, each pattern has eigenvectors that serve all variants and scales, so a Bayes factor
costs no factorisation.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import lax
from jax.scipy.special import xlogy

from priorzoo.inference.kernels.base import Costs
from priorzoo.inference.kernels.design import at
from priorzoo.inference.kernels.metropolis import Clock, accepts, first_strides, metropolis
from priorzoo.inference.kernels.sites import Latents, Replay, draw_latents, replay
from priorzoo.inference.many_traits.gibbs.base import (
    Exchange,
    ManyTraitKernel,
    ManyTraitProblem,
    explained,
    offer_exchanges,
)
from priorzoo.inference.many_traits.gibbs.missing import Precisions, inverse
from priorzoo.inference.many_traits.posterior import Means
from priorzoo.inference.many_traits.study import Study
from priorzoo.models.many_traits.prior import Mixture
from priorzoo.models.predictors import Array

STEPS_PER_SITE = 4


class RowState(NamedTuple):
    """`effects` (variant, trait), `residual` (trait, sample), and `root`, the Cholesky factor of its covariance."""

    draw: dict[str, Array]
    means: Means
    shared: Latents
    effects: Array
    residual: Array
    root: Array
    strides: Array
    clock: Clock
    rng_key: Array


@dataclass(frozen=True)
class RowGibbs(ManyTraitKernel):
    def shapes(self, study: Study, mixture: Mixture | None) -> Means:
        shapes = super().shapes(study, mixture)
        return shapes._replace(residual=2 * shapes.pve, sharing=(1, 1) if mixture is None else mixture.weights.shape)

    def costs(self, problem: Any, draws: dict[str, Array] | None) -> Costs:
        (count, num_samples), width = problem.study.columns.shape, len(problem.study.traits.values)
        patterns = 1 if problem.mixture is None else len(problem.mixture.factors)
        return Costs(
            100 + count * (5 + width * (num_samples + patterns * (width + 20)) / 1000) + patterns * width**2 / 5, 0
        )

    def _model(self, problem: ManyTraitProblem) -> Any:
        return partial(self.prior.mixture, traits=problem.study.trait_units, learned=problem.mixture)

    def _replay(self, problem: ManyTraitProblem, shared: Latents) -> Replay:
        return replay(self._model(problem), problem.study.variant_units, shared)

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: Any) -> Any:
        problem, keys = model_args[0], jax.random.split(rng_key)
        shared = draw_latents(self._model(problem), problem.study.variant_units, keys[0])["shared"]
        means, values = Means(*map(jnp.zeros, self.shapes(problem.study, problem.mixture))), problem.study.traits.values
        clock = Clock(jnp.asarray(0), jnp.asarray(num_warmup))
        state = RowState(
            {}, means, shared, means.effect, values, jnp.eye(len(values)), first_strides(shared), clock, keys[1]
        )
        return self.described(state, problem)

    def advance(self, state: RowState, problem: Any) -> RowState:
        keys = jax.random.split(state.rng_key, 6)
        observed = problem.study.traits.observed
        precisions = Precisions.of(state.root, observed)
        # While the effects move, the state holds each sample's residuals times their precision.
        moved = self._sweep(problem, precisions, state._replace(residual=precisions.times(state.residual)), keys[0])
        moved = offer_exchanges(partial(self._exchange, precisions), moved, problem, keys[1])
        residual = state.residual - (moved.effects - state.effects).T @ problem.study.columns
        if observed is not None:
            residual = precisions.impute(residual, observed, keys[2])
        state = self._update_shared(problem, moved._replace(residual=residual), keys[3])
        state = self._update_covariance(problem, state, keys[4])
        return state._replace(clock=state.clock.tick(), rng_key=keys[5])

    def _sweep(self, problem: ManyTraitProblem, precisions: Precisions, state: RowState, key: Array) -> RowState:
        weights, scales, factors = self._replay(problem, state.shared).result
        columns, keys = problem.study.columns, jax.random.split(key, 3)
        root = jnp.linalg.cholesky(precisions.observed.mean(axis=2))
        whitened = root.T @ (state.root @ factors if self.prior.relative else factors)
        sizes, axes = jnp.linalg.eigh(whitened @ whitened.mT)
        variances = scales[:, None, None] ** 2 * jnp.where(sizes > 1e-12 * sizes[:, -1:], sizes, 0)
        whiten, log_weights = inverse(root), jnp.log(jnp.append(weights, 1 - weights.sum()))
        norms, noise = precisions.topped_up(columns, whiten, keys[0])
        # In each pattern's coordinates, scores are `back` transposed times those by trait, and effects come back by it.
        back, offsets = whiten.T @ axes, (noise + norms[:, None] * (state.effects @ root)) @ root.T

        def update_row(weighted: Array, given: tuple) -> tuple:
            column, old, norm, offset, uniform, normal = given
            scores = jnp.sum(back * (jnp.sum(weighted * column, axis=1) + offset)[:, None], axis=1)
            kept = 1 / (1 + norm * variances)
            log_factors = jnp.sum(variances * kept * scores**2, axis=2) / 2 + jnp.log(jnp.prod(jnp.sqrt(kept), axis=2))
            chances = jax.nn.softmax(jnp.append(log_factors, 0) + log_weights)[:-1]

            def redraw(_: Array, carry: tuple) -> tuple:
                slab = jnp.minimum(jnp.sum(jnp.cumsum(chances) < uniform), weights.size - 1)
                variance, pattern = at((variances * kept).reshape(weights.size, -1), slab), slab % len(factors)
                new = jnp.sum(
                    at(back, pattern) * (variance * at(scores, pattern) + jnp.sqrt(variance) * normal), axis=1
                )
                new = jnp.where(uniform < chances.sum(), new, 0)
                return carry[0] - precisions.times((new - old)[:, None]) * column, new

            changes = (uniform < chances.sum()) | jnp.any(old != 0)
            weighted, new = lax.fori_loop(0, changes.astype(int), redraw, (weighted, old))
            return weighted, (new, chances.reshape(weights.shape))

        draws = jax.random.uniform(keys[1], norms.shape), jax.random.normal(keys[2], state.effects.shape)
        given = (columns, state.effects, norms, offsets, *draws)
        found: tuple = lax.scan(update_row, state.residual, given)
        weighted, (effects, chances) = found
        means = state.means._replace(
            score=chances.sum(axis=1) @ (jnp.sum(factors**2, axis=2) > 1e-9),
            effect=effects,
            square=effects**2,
            propensity=chances.sum(axis=(1, 2)),
            sharing=chances.sum(axis=0),
        )
        return state._replace(means=means, effects=effects, residual=weighted)

    def _exchange(self, precisions: Precisions, state: RowState, trade: Exchange, key: Array) -> RowState:
        change = precisions.times(trade.step[:, None]) * trade.contrast
        accepted = accepts(jax.random.uniform(key), trade.step @ (state.residual - change / 2) @ trade.contrast)
        return state._replace(
            effects=trade.traded(state.effects, accepted), residual=state.residual - accepted * change
        )

    def _update_shared(self, problem: ManyTraitProblem, state: RowState, key: Array) -> RowState:
        count, energy = _num_included(state), jnp.sum((state.effects @ inverse(state.root).T) ** 2)

        def log_density(shared: Latents) -> Array:
            found = self._replay(problem, shared)
            inclusion, scale = found.result.weights.sum(), found.result.scales[0]
            slab = -count * len(state.root) * jnp.log(scale) - energy / scale**2 / 2
            return (
                found.log_density() + xlogy(count, inclusion) + xlogy(len(state.effects) - count, 1 - inclusion) + slab
            )

        steps, rate = STEPS_PER_SITE * len(state.shared), state.clock.learning_rate()
        shared, strides = metropolis(log_density, state.shared, state.strides, key, rate, steps)
        return state._replace(shared=shared, strides=strides)

    def _update_covariance(self, problem: ManyTraitProblem, state: RowState, key: Array) -> RowState:
        """With the covariate effects integrated out, and then those."""
        basis, keys = problem.study.traits.basis, jax.random.split(key)
        residual = state.residual - state.residual @ basis.T @ basis
        freedom, scatter = self.prior.residual_prior(len(residual))
        freedom, scatter = freedom + basis.shape[1] - len(basis), scatter + residual @ residual.T
        if self.prior.relative:
            unit_effects = state.effects / self._replay(problem, state.shared).result.scales[0]
            freedom, scatter = freedom + _num_included(state), scatter + unit_effects.T @ unit_effects
        covariance = dist.InverseWishart(freedom, scatter).sample(keys[0])
        root = jnp.linalg.cholesky(covariance)
        pve = explained(state.effects.T @ problem.study.columns, basis.shape[1] - len(basis), jnp.diag(covariance))
        residual += root @ jax.random.normal(keys[1], (len(root), len(basis))) @ basis
        return state._replace(means=state.means._replace(pve=pve, residual=covariance), residual=residual, root=root)

    def described(self, state: RowState, problem: Any) -> RowState:
        draw = {"pve": state.means.pve.mean(), "model_size": _num_included(state)}
        units, width = state.root / jnp.linalg.norm(state.root, axis=1, keepdims=True), len(state.root)
        draw["mean_residual_correlation"] = (jnp.sum(units @ units.T) - width) / (width * (width - 1))
        return state._replace(draw=self._replay(problem, state.shared).shared | draw)


def _num_included(state: RowState) -> Array:
    return jnp.any(state.effects != 0, axis=1).sum()
