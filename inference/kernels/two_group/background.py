"""A polygenic background inside a kernel: a normal effect on every variant, along the axes of the genotypes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.design import Design, add_column, at
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import normal_log_likelihood, realised_pve, sparse_share
from priorzoo.inference.polygenic.axes import Axes
from priorzoo.models.predictors import Array


class Whitened(NamedTuple):
    """A stand-in for a `Design`, whose products are those that are left once a background is integrated out.

    A vector is its coordinates along the axes, and a product weighs each axis. If the axes are only the leading ones,
    the vector's value at each sample comes first, and the weights take back what the background explains.

    Attributes:
        columns: (variant, axis) each variant's coordinates.
        weights: (axis,).
        design: the genotypes, where the axes do not span them.
    """

    columns: Array
    weights: Array
    design: Design | None

    @property
    def num_rows(self) -> int:
        return self.columns.shape[1] + (self.design.num_rows if self.design else 0)

    def joined(self, values: Array, coordinates: Array) -> Array:
        """One vector, from its values (sample,) and its coordinates (axis,)."""
        return jnp.concatenate([values, coordinates]) if self.design else coordinates

    def column(self, variant: Array) -> Array:
        return self.joined(self.design and self.design.column(variant), at(self.columns, variant).astype(float))

    def inner(self, one: Array, other: Array) -> Array:
        return jnp.sum(self.joined(self.design and jnp.ones(self.design.num_rows), self.weights) * one * other)

    def score(self, variant: Array, residual: Array) -> Array:
        along = jnp.sum(self.weights * at(self.columns, variant) * residual[-self.columns.shape[1] :])
        return along + (self.design.score(variant, residual[: self.design.num_rows]) if self.design else 0)

    def norm(self, variant: Array) -> Array:
        along = jnp.sum(self.weights * at(self.columns, variant).astype(float) ** 2)
        return along + (self.design.norm(variant) if self.design else 0)

    def add(self, vector: Array, variant: Array, amount: Array) -> Array:
        return add_column(self, vector, variant, amount)


class Background(NamedTuple):
    """The `Axes` of a study as a kernel holds them. A `scale` is that of each variant's effect, in units of sigma.

    Attributes:
        vectors: (axis, sample), which only liabilities need.
        trait: (axis,) the coordinates of a continuous trait.
        uncovered: as in `Axes`.
    """

    vectors: Array
    spectrum: Array
    columns: Array
    trait: Array
    uncovered: Array

    def shares(self, scale: Array) -> Array:
        """The background's share of the variance along each axis (axis,)."""
        return scale**2 * self.spectrum / (1 + scale**2 * self.spectrum)

    def whitened(self, scale: Array, design: Design) -> Whitened:
        if self.uncovered is None:
            return Whitened(self.columns, 1 / (1 + scale**2 * self.spectrum), None)
        return Whitened(self.columns, -self.shares(scale), design)

    @property
    def rotated(self) -> Whitened:
        """The design along the axes, as it is."""
        return Whitened(self.columns, 1.0, None)

    def coordinates(self, vector: Array) -> Array:
        return coordinates_along(self.vectors, vector)

    def combine(self, coordinates: Array, needed: Array = True) -> Array:
        return combination(self.vectors, coordinates, needed)

    def absorbed(self, scale: Array, coordinates: Array) -> Array:
        """What a background of this scale takes off the sum of squares of a residual with these coordinates."""
        return jnp.sum(coordinates**2 * self.shares(scale))

    def volume(self, scale: Array) -> Array:
        """The log determinant of the covariance of background and noise together."""
        return jnp.sum(jnp.log(1 + scale**2 * self.spectrum))

    def draw(self, scale: Array, coordinates: Array, sigma: Array, key: Array) -> Array:
        """The coordinates of the background's genetic values, given those of the residual."""
        shares = self.shares(scale)
        return shares * coordinates + sigma * jnp.sqrt(shares) * jax.random.normal(key, shares.shape, jnp.float32)


def make_background(axes: Axes, problem: Problem, binary: bool) -> Background:
    trait = np.zeros(len(axes.spectrum)) if binary else axes.coordinates(problem)
    return Background(axes.vectors if binary else None, axes.spectrum, axes.columns, trait, axes.uncovered)


def coordinates_along(vectors: Array, vector: Array) -> Array:
    """(axis,), for vectors (axis, sample), in their own precision."""
    # In one expression, XLA would work out each entry of the vector anew for every axis.
    vector = vector.astype(vectors.dtype)
    return lax.map(lambda axis: jnp.sum(at(vectors, axis) * vector), jnp.arange(len(vectors))).astype(float)


def combination(vectors: Array, coordinates: Array, needed: Array = True) -> Array:
    """(sample,) with these coordinates. It costs nothing, and is zero, if it is not `needed`."""
    weights, start = coordinates.astype(vectors.dtype), jnp.zeros(vectors.shape[1], vectors.dtype)
    total = lax.fori_loop(0, needed * len(vectors), lambda i, total: total + at(weights, i) * at(vectors, i), start)
    return total.astype(float)


def describe_background(
    explained: Array, misfit: Array, signals: Array, trait: Array, values: Array, freedom: Array, sigma: Array
) -> dict[str, Array]:
    """The parts of a draw that a background changes.

    Args:
        explained, misfit: the sums of squares of the signals' genetic values, and of what those leave of the trait.
        signals, trait, values: (axis,) the coordinates of those genetic values, of the trait and of the background.
    """
    squares = jnp.sum(values**2)
    return {
        "pve": realised_pve(jnp.maximum(explained + 2 * jnp.sum(signals * values) + squares, 0), freedom, sigma),
        "sparse_share": sparse_share(explained, squares),
        "log_likelihood": normal_log_likelihood(
            misfit - 2 * jnp.sum((trait - signals) * values) + squares, freedom, sigma
        ),
    }
