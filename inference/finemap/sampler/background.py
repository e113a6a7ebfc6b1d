"""The moves of a locus's sweep that draw its polygenic background: the background's size, and its genetic values."""

import jax.numpy as jnp
from jax import lax

from priorzoo.inference.finemap.sampler.locus import LEAST_MISFIT, Locus, Model, pick
from priorzoo.inference.kernels.design import at, put
from priorzoo.models.predictors import Array


def signal_coordinates(model: Model, locus: Locus) -> Array:
    """Of the signals' genetic values (axis,)."""
    columns = locus.background.columns

    def add(slot: Array, total: Array) -> Array:
        return total + at(model.effects, slot) * at(columns, at(model.variants, slot))

    return lax.fori_loop(0, model.size, add, jnp.zeros(columns.shape[1]))


def draw_values(model: Model, locus: Locus, normals: Array) -> Array:
    """The coordinates (axis,) of the background's genetic values, given all else."""
    shares, residual = (
        at(locus.background.shares, model.level),
        locus.background.trait - signal_coordinates(model, locus),
    )
    return shares * residual + model.sigma * jnp.sqrt(shares) * normals


def given_values(model: Model, locus: Locus, normals: Array) -> Locus:
    """The locus with a draw of the background taken off its scores, so that the plain Gram matrix applies to it.

    That costs one product with all the variants, where integrating the background out would cost one for each signal.
    """
    columns, values = locus.background.columns, draw_values(model, locus, normals)

    def subtract(variant: Array, scores: Array) -> Array:
        return put(scores, variant, at(scores, variant) - jnp.sum(at(columns, variant) * values))

    return locus._replace(scores=lax.fori_loop(0, (model.level > 0) * len(columns), subtract, locus.scores))


def draw_level(model: Model, locus: Locus, uniform: Array, chi_square: Array) -> Model:
    """The background's size given the effects, with its values and sigma integrated out; and then sigma.

    `chi_square` has a degree of freedom for each sample and each signal.
    """
    background, effects = locus.background, model.used_effects()
    residual = background.trait - signal_coordinates(model, locus)
    plain = model.sums_of_squares(locus)[1] + at(locus.precisions, model.node) * jnp.sum(effects**2)
    misfits = jnp.maximum(plain - jnp.sum(background.shares * residual**2, axis=1), LEAST_MISFIT * locus.total)
    fits = jnp.where(locus.learns_sigma, (locus.freedom + model.size) * jnp.log(misfits), misfits)
    log_weights = background.log_weights - (background.volumes + fits) / 2
    level = pick(jnp.exp((log_weights - log_weights.max()).astype(jnp.float32)), uniform)[0]
    return model._replace(
        level=level, sigma=jnp.where(locus.learns_sigma, jnp.sqrt(at(misfits, level) / chi_square), 1)
    )
