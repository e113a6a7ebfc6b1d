"""A locus as its Gram matrix, and the conditional of one more variant given a few others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax

from priorzoo.inference.kernels.design import at, put
from priorzoo.models.predictors import Array

LANES = 32  # variants and slab nodes are padded to a multiple of this, and drawn in two stages
LEAST_MISFIT = 1e-14  # of y'y, since rounding could take a perfect fit below zero


class Landmarks(NamedTuple):
    """Probable models, with their posterior relative to each other.

    Attributes:
        variants: (model, slot), of which the first `sizes` (model,) count.
        signatures: (model,) the sums of their variants' `labels` (variant,), which are random 56-bit numbers.
        cumulative: (model * node,) the running sum of the probabilities of each model with each slab.
        log_weights: (model, node) their logarithms. With a background they are rough, and serve as a proposal.
        log_levels: (model, level) likewise, of the background's size given each model.
    """

    variants: Array
    sizes: Array
    signatures: Array
    labels: Array
    cumulative: Array
    log_weights: Array = None
    log_levels: Array = None


class Polygenic(NamedTuple):
    """A background on a grid of sizes, or levels, of which the first is zero.

    Attributes:
        columns, trait: the coordinates of the variants (variant, axis) and of the trait (axis,) along the locus's axes.
        shares: (level, axis) the background's share of the variance along each.
        volumes: (level,) the log determinant of the covariance of background and noise together.
        log_weights: (level,) the prior.
        values: (level,) the background's parameters, by name.
    """

    columns: Array
    trait: Array
    shares: Array
    volumes: Array
    log_weights: Array
    values: dict[str, Array]


class Locus(NamedTuple):
    """Sufficient statistics and a prior, as arrays alone, so that one compiled sweep serves every such prior.

    Attributes:
        gram, scores, norms: X'X, X'y and the diagonal of X'X. Padding has infinite norms, and so no weight.
        total, freedom: y'y, and the samples less the covariates.
        log_odds: (variant,) and `by_size` (size,) add up to a model's log prior.
        precisions, log_slab_weights: (node,) of the slab, over which its hyperparameter is integrated.
        slab_values: (node,) that hyperparameter, by name.
        landmarks: the `Landmarks` that the chains jump between.
        proposals: variants, repeated so that a uniform pick has `log_proposal` (variant,).
        background: a `Polygenic`, if the prior has one.
    """

    gram: Array
    scores: Array
    norms: Array
    total: Array
    freedom: Array
    learns_sigma: Array
    log_odds: Array
    by_size: Array
    precisions: Array
    log_slab_weights: Array
    slab_values: dict[str, Array]
    landmarks: Any = None
    proposals: Array = None
    log_proposal: Array = None
    background: Any = None

    @property
    def capacity(self) -> int:
        """The slots of a model: at least two more than the cap, for a pair on trial."""
        return len(self.by_size) - 1

    def propose(self, uniform: Array) -> Array:
        return at(self.proposals, (uniform * len(self.proposals)).astype(int))

    def among(self, variants: Array) -> Array:
        """The Gram matrix (slot, slot) of a few variants."""
        return self.gram[variants[:, None], variants]

    def product(self, one: Array, other: Array, level: Array) -> Array:
        """Of two variants' columns, once a background of this level is integrated out."""
        plain = lax.dynamic_slice(self.gram, (one, other), (1, 1), allow_negative_indices=False)[0, 0]
        return self._less(plain, level, lambda own: at(own.columns, one).astype(float) * at(own.columns, other))

    def score(self, variant: Array, level: Array) -> Array:
        """A variant's product with the trait, likewise."""
        return self._less(at(self.scores, variant), level, lambda own: at(own.columns, variant) * own.trait)

    def squares(self, level: Array) -> Array:
        """The trait's sum of squares, likewise."""
        return self._less(self.total, level, lambda own: own.trait**2)

    def _less(self, plain: Array, level: Array, terms: Callable[[Polygenic], Array]) -> Array:
        if (own := self.background) is None:
            return plain
        return lax.fori_loop(
            0, (level > 0).astype(int), lambda _, x: x - jnp.sum(at(own.shares, level) * terms(own)), plain
        )


class Model(NamedTuple):
    """The first `size` of `variants` and `effects` (slot,) count. `node` is the slab's, `level` the background's."""

    size: Array
    variants: Array
    effects: Array
    sigma: Array
    node: Array
    level: Array = None

    def without(self, slot: Array) -> "Model":
        """Unchanged if `slot` is not in use."""
        size = self.size - (slot < self.size)
        variants, effects = (put(values, slot, at(values, size)) for values in (self.variants, self.effects))
        return self._replace(size=size, variants=variants, effects=effects)

    def plus(self, variant: Array, really: Array, effect: Array = 0.0) -> "Model":
        variants, effects = put(self.variants, self.size, variant), put(self.effects, self.size, effect)
        return self._replace(size=self.size + really, variants=variants, effects=effects)

    def holds(self, variant: Array) -> Array:
        return jnp.any((self.variants == variant) & (jnp.arange(len(self.variants)) < self.size))

    def used_effects(self) -> Array:
        """(slot,), with zeros past the model's end."""
        return jnp.where(jnp.arange(len(self.effects)) < self.size, self.effects, 0)

    def sums_of_squares(self, locus: Locus) -> tuple[Array, Array]:
        """Of the signals' genetic values, and of what they leave of the trait."""
        effects = self.used_effects()
        explained = jnp.maximum(jnp.sum(locus.among(self.variants) * effects * effects[:, None]), 0)
        return explained, locus.total - 2 * jnp.sum(effects * locus.scores[self.variants]) + explained


class Adjusted(NamedTuple):
    """Every variant after a few have been regressed out under the slab.

    Attributes:
        factor: (slot, variant) rows of the Cholesky factor, and `whitened` (slot,) the scores along them.
        scores, spreads: (variant,) of what is left, with no spread for the few themselves. One more variant's effect
            would be Normal(score * spread, var=sigma^2 * spread).
        volume: the log determinant of the few's posterior covariance over that of their prior.
    """

    factor: Array
    whitened: Array
    scores: Array
    spreads: Array
    volume: Array


def adjust(
    gram: Array, scores: Array, norms: Array, variants: Array, size: Array, precision: Array, work: Array
) -> Adjusted:
    """Regress out the first `size` of `variants`. `work` (slot, variant) is overwritten."""

    def eliminate(slot: Array, carry: tuple) -> tuple:
        factor, whitened, volume = carry
        variant = at(variants, slot)

        def subtract(i: Array, left: tuple) -> tuple:
            loading = lax.dynamic_slice(factor, (i, variant), (1, 1), allow_negative_indices=False)[0, 0]
            return left[0] - loading * at(factor, i), left[1] - loading * at(whitened, i)

        line, score = lax.fori_loop(0, slot, subtract, (at(gram, variant), at(scores, variant)))
        pivot = jnp.maximum(at(line, variant), 0) + precision
        row = jnp.where(jnp.arange(len(line)) == variant, pivot, line) * lax.rsqrt(pivot)
        return (
            put(factor, slot, row),
            put(whitened, slot, score * lax.rsqrt(pivot)),
            volume + jnp.log(precision / pivot),
        )

    factor, whitened, volume = lax.fori_loop(0, size, eliminate, (work, jnp.zeros(len(work)), 0.0))
    # Each of these loops has one vector as its state, which XLA then updates in place.
    scores = lax.fori_loop(0, size, lambda i, left: left - at(whitened, i) * at(factor, i), scores)
    pivots = lax.fori_loop(0, size, lambda i, left: left - at(factor, i) ** 2, norms + precision)
    pivots = lax.fori_loop(0, size, lambda i, left: put(left, at(variants, i), jnp.inf), pivots)
    return Adjusted(factor, whitened, scores, 1 / jnp.maximum(pivots, precision), volume)


def log_evidence(adjusted: Adjusted, sigma: Array) -> Array:
    """For the variants that were regressed out, against none."""
    return (adjusted.volume + jnp.sum(adjusted.whitened**2) / sigma**2) / 2


def newcomers(adjusted: Adjusted, log_odds: Array, precision: Array, sigma: Array) -> tuple[Array, Array]:
    """Each variant's prior odds times its Bayes factor for joining the few: weights (variant,), and their log unit.

    The weights are single precision, in which the exponential is several times faster. Its argument is not.
    """
    spreads = adjusted.spreads
    exponents = jnp.where(spreads > 0, adjusted.scores**2 * spreads * (0.5 / sigma**2) + log_odds, -1e300)
    table = exponents.reshape(LANES, -1)  # a plain maximum is not vectorised
    unit = lax.fori_loop(1, LANES, lambda i, top: jnp.maximum(top, at(table, i)), table[0]).max()
    return jnp.exp((exponents - unit).astype(jnp.float32)) * jnp.sqrt((precision * spreads).astype(jnp.float32)), unit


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
