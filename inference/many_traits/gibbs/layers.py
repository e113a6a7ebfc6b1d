"""The upper layers of a `PairPrior`, read through its NumPyro trace, and their updates given the effects."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.metropolis import accepts, jump, metropolis
from priorzoo.inference.kernels.sites import Latents, Replay, choose, replay
from priorzoo.inference.many_traits.study import Study
from priorzoo.models.many_traits.prior import PairPrior
from priorzoo.models.predictors import Array

SHORTEST_STRIDE, LONGEST_STRIDE = 0.1, 4.0
STEPS_PER_SITE = 2
BUSY = 1.5  # times the mean activity


def rows(prior: PairPrior, study: Study, latents: Latents) -> Replay:
    return replay(partial(prior.rows, traits=study.trait_units), study.variant_units, latents)


def one_row(prior: PairPrior, study: Study, latents: Latents, row: Array) -> Replay:
    return rows(prior, study._replace(variant_units=study.variant_units.take(row[None])), latents)


def columns(prior: PairPrior, study: Study, latents: Latents) -> Replay:
    return replay(partial(prior.baselines, study.variant_units), study.trait_units, latents)


def random_strides(key: Array, shape: tuple[int, ...]) -> Array:
    """Log step sizes. No one size suits a site both when its variant is idle and when it is a hotspot."""
    return jax.random.uniform(key, shape, minval=np.log(SHORTEST_STRIDE), maxval=np.log(LONGEST_STRIDE))


def log_effect_density(prior: PairPrior, propensity: Array, baseline: Array, scale: Array, effects: Array) -> Array:
    """The log prior (m, trait) of effects in residual standard deviations, with their indicators."""
    slab = -jnp.log(scale)[:, None] - (effects / scale[:, None]) ** 2 / 2
    if not prior.two_group:
        return slab
    probability = prior.probability(propensity, baseline)
    return jnp.log(jnp.where(effects != 0, probability, 1 - probability)) + jnp.where(effects != 0, slab, 0)


def update_shared(prior: PairPrior, study: Study, state: Any, baseline: Array, key: Array) -> Any:
    """Metropolis on the global sites.

    The busiest variants pin the product of `global_scale` and their `local_scale`, so theirs moves the other way.
    Under a one-group prior the effects follow their scales, since thousands of them would otherwise pin those too.
    """
    rate = state.clock.learning_rate()
    activity = state.activity + rate * (state.means.score.sum(axis=1) - state.activity)
    busy = state.activity > BUSY * state.activity.mean()
    old_scale = rows(prior, study, state.shared | state.own).result[1]

    def moved(shared: Latents) -> tuple[Any, Array]:
        own = state.own
        if "global_scale" in shared and "local_scale" in own:
            own = own | {
                "local_scale": own["local_scale"] - busy * (shared["global_scale"] - state.shared["global_scale"])
            }
        found, new = rows(prior, study, shared | own), state._replace(shared=shared, own=own)
        propensity, scale = found.result
        if prior.two_group:
            effects = log_effect_density(prior, propensity, baseline, scale, state.effects / state.sigma)
            return new, found.log_density() + effects.sum()
        effects = state.effects * (scale / old_scale)[:, None]
        residual = state.residual - study.traits.masked((effects - state.effects).T @ study.columns)
        misfit = jnp.sum((residual / state.sigma[:, None]) ** 2)
        return new._replace(effects=effects, residual=residual), found.log_density() - misfit / 2

    steps = STEPS_PER_SITE * len(state.shared)
    shared, strides = metropolis(lambda shared: moved(shared)[1], state.shared, state.strides, key, rate, steps)
    return moved(shared)[0]._replace(strides=strides, activity=activity)


def update_baselines(prior: PairPrior, study: Study, state: Any, key: Array) -> Any:
    """Metropolis on the sites of all traits at once, which are independent given the indicators."""
    if not state.baselines:
        return state
    propensity, scale = rows(prior, study, state.shared | state.own).result

    # Step 0 proposes the start itself and always accepts, so that the density is traced only once.
    def step(count: Array, carry: tuple) -> tuple:
        latents, current = carry
        keys = jax.random.split(jax.random.fold_in(key, count), 3)
        jumps = jump(jax.random.uniform(keys[0], (len(latents), len(current))))
        jumps *= (count > 0) * jnp.exp(random_strides(keys[1], current.shape))
        proposal = {name: latents[name] + jumps[number] for number, name in enumerate(sorted(latents))}
        found = columns(prior, study, proposal)
        effects = log_effect_density(prior, propensity, found.result, scale, state.effects / state.sigma)
        proposed = sum(found.log_densities.values()) + effects.sum(axis=0)
        accepted = (count == 0) | accepts(jax.random.uniform(keys[2], current.shape), proposed - current)
        return choose(accepted, (proposal, proposed), carry)

    start = (state.baselines, jnp.zeros_like(state.sigma))
    return state._replace(baselines=lax.fori_loop(0, 1 + STEPS_PER_SITE, step, start)[0])
