"""A locus as its Gram matrix, and the conditional of one more variant given a few others."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from priorzoo.inference.kernels.design import at, put
from priorzoo.models.predictors import Array

LANES = 32  # variants and slab nodes are padded to a multiple of this, and drawn in two stages


class Locus(NamedTuple):
    """Sufficient statistics and a prior, as arrays alone, so that one compiled sweep serves every such prior.

    Attributes:
        gram, scores, norms: X'X, X'y and the diagonal of X'X. Padding has infinite norms, and so no weight.
        total: y'y.
        log_odds: (variant,) and `by_size` (size,) add up to a model's log prior.
        precisions, log_slab_weights: (node,) of the slab, over which its hyperparameter is integrated.
        proposals: variants, repeated so that a uniform pick has `log_proposal` (variant,).
    """

    gram: Array
    scores: Array
    norms: Array
    total: Array
    learns_sigma: Array
    log_odds: Array
    by_size: Array
    precisions: Array
    log_slab_weights: Array
    proposals: Array
    log_proposal: Array

    def propose(self, uniform: Array) -> Array:
        return at(self.proposals, (uniform * len(self.proposals)).astype(int))


class Adjusted(NamedTuple):
    """Every variant after a few have been regressed out under the slab.

    Attributes:
        factor: (slot, variant) rows of the Cholesky factor, and `whitened` (slot,) the scores along them.
        scores, pivots: (variant,) what is left. A variant's effect would be Normal(score / pivot, var=sigma^2 / pivot).
        volume: the log determinant of the few's posterior covariance over that of their prior.
    """

    factor: Array
    whitened: Array
    scores: Array
    pivots: Array
    volume: Array


def adjust(
    gram: Array, scores: Array, norms: Array, variants: Array, size: Array, precision: Array, work: Array
) -> Adjusted:
    """Regress out the first `size` of `variants`. `work` (slot, variant) is overwritten."""

    def eliminate(slot: Array, done: Adjusted) -> Adjusted:
        variant = at(variants, slot)
        pivot = jnp.maximum(at(done.pivots, variant), precision)
        line = lax.fori_loop(
            0, slot, lambda i, line: line - at(at(done.factor, i), variant) * at(done.factor, i), at(gram, variant)
        )
        row, whitened = line * lax.rsqrt(pivot), at(done.scores, variant) * lax.rsqrt(pivot)
        return Adjusted(
            put(done.factor, slot, put(row, variant, jnp.sqrt(pivot))),
            put(done.whitened, slot, whitened),
            done.scores - whitened * row,
            put(done.pivots - row**2, variant, jnp.inf),
            done.volume + jnp.log(precision / pivot),
        )

    return lax.fori_loop(0, size, eliminate, Adjusted(work, jnp.zeros(len(work)), scores, norms + precision, 0.0))


def log_evidence(adjusted: Adjusted, sigma: Array) -> Array:
    """For the variants that were regressed out, against none."""
    return (adjusted.volume + jnp.sum(adjusted.whitened**2) / sigma**2) / 2


def newcomers(adjusted: Adjusted, log_odds: Array, precision: Array, sigma: Array) -> tuple[Array, Array]:
    """Each variant's prior odds times its Bayes factor for joining the few: weights (variant,), and their log unit.

    The weights are single precision, in which the exponential is several times faster. Its argument is not.
    """
    inverse = 1 / jnp.maximum(adjusted.pivots, precision)
    exponents = jnp.where(inverse > 0, adjusted.scores**2 * inverse * (0.5 / sigma**2) + log_odds, -1e300)
    unit = exponents.max()
    return jnp.exp((exponents - unit).astype(jnp.float32)) * jnp.sqrt((precision * inverse).astype(jnp.float32)), unit


def pick(weights: Array, uniform: Array) -> tuple[Array, Array]:
    """An index in proportion to `weights`, and their sum."""

    def locate(values: Array, level: Array) -> tuple[Array, Array]:
        def step(index: Array, carry: tuple) -> tuple:
            chosen, rest, below = carry
            taken = (below <= level) & (at(values, index) > 0)
            return jnp.where(taken, index, chosen), jnp.where(taken, level - below, rest), below + at(values, index)

        return lax.fori_loop(0, len(values), step, (0, level, jnp.zeros_like(level)))[:2]

    table = weights.reshape(LANES, -1)
    sums = lax.fori_loop(1, LANES, lambda i, sums: sums + at(table, i), table[0]).astype(float)
    column, rest = locate(sums, uniform * sums.sum())
    row, _ = locate(lax.dynamic_index_in_dim(table, column, 1, keepdims=False).astype(float), rest)
    return row * len(sums) + column, sums.sum()
