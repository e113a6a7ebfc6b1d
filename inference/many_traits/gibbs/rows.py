"""Gibbs for any `RowPrior`. A variant's component is drawn with its effects integrated out.

Once the residuals are whitened, each pattern has eigenvectors that serve all variants and scales, so a Bayes factor
costs no factorisation. Missing values are imputed at each step, as residuals.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import lax
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import xlogy

from priorzoo.inference.kernels.base import Costs
from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.metropolis import Clock, accepts, first_strides, metropolis
from priorzoo.inference.kernels.sites import Latents, Replay, draw_latents, replay
from priorzoo.inference.many_traits.gibbs.base import (
    Exchange,
    ManyTraitKernel,
    ManyTraitProblem,
    explained,
    offer_exchanges,
)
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
        problem, keys = model_args[0], jax.random.split(rng_key, 3)
        shared = draw_latents(self._model(problem), problem.study.variant_units, keys[0])["shared"]
        means, values = Means(*map(jnp.zeros, self.shapes(problem.study, problem.mixture))), problem.study.traits.values
        clock = Clock(jnp.asarray(0), jnp.asarray(num_warmup))
        state = RowState(
            {}, means, shared, means.effect, values, jnp.eye(len(values)), first_strides(shared), clock, keys[1]
        )
        return self._described(self._impute(problem, state, keys[2]), problem)

    def sample(self, state: RowState, model_args: tuple, model_kwargs: Any) -> RowState:
        problem, keys = model_args[0], jax.random.split(state.rng_key, 6)
        state = self._sweep(problem, state, keys[0])
        state = offer_exchanges(partial(self._exchange, problem, _precision(state.root)), state, problem, keys[1])
        state = self._update_shared(problem, state, keys[2])
        state = self._impute(problem, self._update_covariance(problem, state, keys[3]), keys[4])
        return self._described(state._replace(clock=state.clock.tick(), rng_key=keys[5]), problem)

    def _sweep(self, problem: ManyTraitProblem, state: RowState, key: Array) -> RowState:
        weights, scales, factors = self._replay(problem, state.shared).result
        whiten, columns = _inverse(state.root), problem.study.columns
        whitened = factors if self.prior.relative else whiten @ factors
        sizes, axes = jnp.linalg.eigh(whitened @ whitened.mT)
        variances = scales[:, None, None] ** 2 * jnp.where(sizes > 1e-12 * sizes[:, -1:], sizes, 0)
        log_weights, touches = jnp.log(jnp.append(weights, 1 - weights.sum())), jnp.sum(factors**2, axis=2) > 1e-9
        uniform_key, normal_key = jax.random.split(key)

        def update_row(carry: tuple, given: tuple) -> tuple:
            (residual, counts), (column, old, uniform, normal) = carry, given
            norm = jnp.sum(column**2)
            scores = jnp.sum(axes * (jnp.sum(residual * column, axis=1) + norm * old)[:, None], axis=1)
            kept = 1 / (1 + norm * variances)
            log_factors = jnp.sum(variances * kept * scores**2, axis=2) / 2 + jnp.log(jnp.prod(jnp.sqrt(kept), axis=2))
            chances = jax.nn.softmax(jnp.append(log_factors, 0) + log_weights)
            chosen = jnp.sum(jnp.cumsum(chances[:-1]) < uniform)
            slab = jnp.minimum(chosen, weights.size - 1)
            variance, pattern = at((variances * kept).reshape(weights.size, -1), slab), slab % len(factors)
            new = jnp.sum(at(axes, pattern) * (variance * at(scores, pattern) + jnp.sqrt(variance) * normal), axis=1)
            new, chances = jnp.where(chosen == slab, new, 0), chances[:-1].reshape(weights.shape)
            return (residual - (new - old)[:, None] * column, counts + chances), (new, chances.sum(axis=0))

        noise = jax.random.uniform(uniform_key, (len(columns),)), jax.random.normal(normal_key, state.effects.shape)
        start = (whiten @ state.residual, jnp.zeros_like(weights))
        (residual, counts), (effects, chances) = lax.scan(
            update_row, start, (columns, state.effects @ whiten.T, *noise)
        )
        effects = effects @ state.root.T
        means = state.means._replace(
            score=chances @ touches, effect=effects, square=effects**2, propensity=chances.sum(axis=1), sharing=counts
        )
        return state._replace(means=means, effects=effects, residual=state.root @ residual)

    def _exchange(
        self, problem: ManyTraitProblem, precision: Array, state: RowState, trade: Exchange, key: Array
    ) -> RowState:
        """Imputed values move with the effects, or they would hold a signal to the variant they were drawn for."""
        change = problem.study.traits.masked(trade.step[:, None] * trade.contrast)
        accepted = accepts(jax.random.uniform(key), jnp.sum((precision @ change) * (state.residual - change / 2)))
        return state._replace(
            effects=trade.traded(state.effects, accepted), residual=state.residual - accepted * change
        )

    def _update_shared(self, problem: ManyTraitProblem, state: RowState, key: Array) -> RowState:
        count, energy = _num_included(state), jnp.sum((state.effects @ _inverse(state.root).T) ** 2)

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

    def _impute(self, problem: ManyTraitProblem, state: RowState, key: Array) -> RowState:
        """One trait at a time, given the others."""
        observed = problem.study.traits.observed
        if observed is None:
            return state
        precision, noise = _precision(state.root), jax.random.normal(key, state.residual.shape)

        def update(trait: Array, residual: Array) -> Array:
            weights, old = at(precision, trait), at(residual, trait)
            new = old - weights @ residual / at(weights, trait) + at(noise, trait) / jnp.sqrt(at(weights, trait))
            return put(residual, trait, jnp.where(at(observed, trait) > 0, old, new))

        return state._replace(residual=lax.fori_loop(0, len(precision), update, state.residual))

    def _described(self, state: RowState, problem: ManyTraitProblem) -> RowState:
        draw = {"pve": state.means.pve.mean(), "model_size": _num_included(state)}
        draw["log_residual_determinant"] = 2 * jnp.log(jnp.diag(state.root)).sum()
        return state._replace(draw=self._replay(problem, state.shared).shared | draw)


def _num_included(state: RowState) -> Array:
    return jnp.any(state.effects != 0, axis=1).sum()


def _inverse(root: Array) -> Array:
    return solve_triangular(root, jnp.eye(len(root)), lower=True)


def _precision(root: Array) -> Array:
    inverse = _inverse(root)
    return inverse.T @ inverse
