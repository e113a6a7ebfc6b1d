"""The block of a collapsed chain for the slab's parameters, sigma and any background."""

import jax
import jax.numpy as jnp

from priorzoo.inference.kernels.metropolis import metropolis
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import freedom_of, moves_sigma, update_sigma
from priorzoo.inference.kernels.sites import Latents
from priorzoo.inference.kernels.two_group.state import CollapsedState, Reading
from priorzoo.models.likelihood import Likelihood, Probit
from priorzoo.models.predictors import Array


def update_scales(
    state: CollapsedState, reading: Reading, likelihood: Likelihood, problem: Problem, key: Array
) -> CollapsedState:
    """The slab moves twice: holding the effects, which suits strong data, and scaling them, which suits weak.

    Sigma and any background are integrated out meanwhile, and then drawn again: among unrelated samples the data fix
    little more than the sum of their variances, so that neither could move far given the other.
    """
    model, response, rate, keys = state.model, state.response, state.clock.learning_rate(), jax.random.split(key, 4)
    background, polygenic = problem.extras, state.polygenic
    # Worked out afresh, because scaling the effects again and again would amplify a running residual's rounding.
    genetic, variance = model.times(problem.design), model.variance(problem.predictors)
    response = response._replace(residual=response.target - genetic)
    genetic_axes = model.times(background.rotated) if polygenic else None
    misfit, explained = jnp.sum(response.residual**2), jnp.sum(genetic**2)
    aligned, energy = jnp.sum(genetic * response.residual), explained if reading.prior.zellner else model.energy()

    def log_likelihood(factor: Array, spread: Array, penalty: Array) -> Array:
        """Of the effects times `factor`, whose prior adds `penalty` to the sum of squares."""
        squares, volume = misfit + (1 - factor) * (2 * aligned + (1 - factor) * explained) + penalty, 0.0
        if polygenic:
            squares -= background.absorbed(spread, polygenic.target - factor * genetic_axes)
            volume = background.volume(spread)
        if not moves_sigma(likelihood):
            return -(volume + squares / response.sigma**2) / 2
        return -(volume + (freedom_of(likelihood, problem) + model.size) * jnp.log(squares + response.beyond)) / 2

    def holding(slab: Latents) -> Array:
        run = reading.scales(slab, variance)
        scale, spread = run.result
        return run.log_density() - model.size * jnp.log(scale) + log_likelihood(1, spread, energy / scale**2)

    def scaling(slab: Latents) -> Array:
        run = reading.scales(slab, variance)
        scale, spread = run.result
        return run.log_density() + log_likelihood(scale / before, spread, energy / before**2)

    num_steps = 1 + 2 * len(state.strides.holding)
    slab, holding_strides = metropolis(holding, state.slab, state.strides.holding, keys[0], rate, num_steps)
    before = reading.slab_scale(slab)(variance)
    slab, scaling_strides = metropolis(scaling, slab, state.strides.scaling, keys[1], rate, num_steps)
    after, spread = reading.scales(slab, variance).result
    factor, penalty = after / before, energy / before**2
    if polygenic:
        left = polygenic.target - factor * genetic_axes
        penalty -= background.absorbed(spread, left)
    response = update_sigma(likelihood, response.rescaled(genetic, factor), problem, penalty, model.size, keys[2])
    if polygenic:
        coordinates = background.draw(spread, left, response.sigma, keys[3])
        state = state._replace(polygenic=polygenic._replace(coordinates=coordinates))
        if isinstance(likelihood, Probit):  # only liabilities need each sample's own value, which is dear
            response = response._replace(residual=response.residual - background.combine(coordinates, spread > 0))
    strides = state.strides._replace(holding=holding_strides, scaling=scaling_strides)
    model = model._replace(effects=model.effects * factor)
    return state._replace(model=model, response=response, slab=slab, strides=strides)
