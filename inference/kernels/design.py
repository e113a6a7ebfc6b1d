"""The design matrix as the kernels see it: compact codes, centred, scaled and adjusted on the fly."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inputs.genotypes import centre
from priorzoo.models.predictors import Array


class Design(NamedTuple):
    """Column j is (codes_j - centres_j) * scales_j - loadings_j @ covariates.

    Attributes:
        codes: (variant, sample), as in `Genotypes`.
        means: (variant,), which missing calls stand for.
        centres: (variant,) the means, or zeros for a model with no intercept.
        scales: (variant,).
        covariates: (covariate, sample) centred orthonormal rows.
        loadings: (variant, covariate).
        norms: (variant,) squared lengths of the columns.
        missing: the code of a missing call, or None if there is none, which saves a kernel a fifth of its time.
    """

    codes: Array
    means: Array
    centres: Array
    scales: Array
    covariates: Array
    loadings: Array
    norms: Array
    missing: Array = None

    @classmethod
    def of_columns(cls, columns: Array, norms: Array) -> "Design":
        """The design that has these columns (variant, row) as they are."""
        (count, num_rows), zeros = columns.shape, np.zeros(len(columns))
        return cls(columns, zeros, zeros, zeros + 1, np.zeros((0, num_rows)), np.zeros((count, 0)), norms)

    @property
    def num_rows(self) -> int:
        return self.codes.shape[1]

    def take(self, variants: Array) -> "Design":
        """These columns alone, in NumPy."""
        own = ("codes", "means", "centres", "scales", "loadings", "norms")
        return self._replace(**{name: getattr(self, name)[variants] for name in own})

    def _filled(self, variant: Array) -> Array:
        codes = at(self.codes, variant)
        return codes if self.missing is None else jnp.where(codes == self.missing, at(self.means, variant), codes)

    def column(self, variant: Array) -> Array:
        column = (self._filled(variant) - at(self.centres, variant)) * at(self.scales, variant)
        return column - at(self.loadings, variant) @ self.covariates if len(self.covariates) else column

    def dense(self, variants: Array = slice(None)) -> Array:
        """The chosen columns (k, sample), in NumPy."""
        means = self.means[variants]
        columns = centre(self.codes[variants], means)
        if (offsets := means - self.centres[variants]).any():
            columns += offsets[:, None]
        columns *= self.scales[variants, None]
        if len(self.covariates):
            columns -= self.loadings[variants] @ self.covariates
        return columns

    def score(self, variant: Array, residual: Array) -> Array:
        """The column times a vector from which the intercept and covariates are already projected out."""
        return at(self.scales, variant) * jnp.sum(self._filled(variant) * residual)

    def norm(self, variant: Array) -> Array:
        return at(self.norms, variant)

    def inner(self, one: Array, other: Array) -> Array:
        """The product of two vectors (sample,)."""
        return jnp.sum(one * other)

    def scores(self, residual: Array) -> Array:
        """`score` for every variant (variant,)."""
        return lax.map(lambda variant: self.score(variant, residual), jnp.arange(len(self.norms)))

    def cross(self, one: Array, other: Array) -> Array:
        """The product of two columns."""
        return self.score(one, self.column(other))

    def times(self, effects: Array) -> Array:
        """X effects (sample,), for effects (variant,)."""
        start = jnp.zeros(self.codes.shape[1])
        return lax.fori_loop(0, len(effects), lambda j, total: self.add(total, j, at(effects, j)), start)

    def add(self, vector: Array, variant: Array, amount: Array) -> Array:
        return add_column(self, vector, variant, amount)


def add_column(design: Any, vector: Array, variant: Array, amount: Array) -> Array:
    """vector + amount * column, at no cost if the amount is zero."""
    # The column is named by the loop's counter, or XLA would work it out before it looks at the amount.
    return lax.fori_loop(variant, variant + (amount != 0), lambda j, total: total + amount * design.column(j), vector)


def at(array: Array, index: Array) -> Array:
    """array[index] for one index that is not negative. It traces several times faster than the brackets do."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def in_one_go(write: Callable[[Any], Any], arrays: Any, positive: Array) -> Any:
    """write(arrays), after everything else has read them. XLA copies a whole array if it cannot tell that order.

    A loop of one pass gives it, as long as XLA cannot see that `positive` is above zero.
    """
    return lax.fori_loop(0, (positive > 0).astype(int), lambda _, arrays: write(arrays), arrays)


def put(array: Array, index: Array, value: Array) -> Array:
    """array.at[index].set(value), likewise."""
    return lax.dynamic_update_index_in_dim(
        array, jnp.asarray(value, array.dtype), index, 0, allow_negative_indices=False
    )
