"""Correlated residuals with missing values, which are integrated out while the effects move."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular

from priorzoo.inference.kernels.design import at, put
from priorzoo.models.predictors import Array


class Precisions(NamedTuple):
    """Of the residuals. With nothing missing, the last axis has length 1.

    Attributes:
        observed: (trait, trait, sample) of each sample's observed traits, with zeros for the others.
        pivots: (trait, trait, sample) each trait's row just before it was integrated out.
    """

    observed: Array
    pivots: Array

    @classmethod
    def of(cls, root: Array, observed: Array) -> "Precisions":
        """By one Schur complement for each missing value, given the covariance's Cholesky factor."""
        precision = (inverse(root).T @ inverse(root))[..., None]
        if observed is None:
            return cls(precision, precision)

        def integrate(precision: Array, trait: Array) -> tuple:
            row = at(precision, trait)
            scaled = lax.optimization_barrier(row * (1 - at(observed, trait)) / at(row, trait))  # divide once
            return precision - row[:, None] * scaled, row

        start = jnp.broadcast_to(precision, (len(root), *observed.shape))
        return cls(*lax.scan(integrate, start, jnp.arange(len(root))))

    def times(self, values: Array) -> Array:
        """Each sample's precision times its values (trait, sample), or times one vector (trait, 1)."""
        return jnp.sum(self.observed * values[:, None], axis=0)

    def impute(self, residual: Array, observed: Array, key: Array) -> Array:
        """Draw the missing residuals (trait, sample) jointly, from the last that was integrated out to the first."""
        noise = jax.random.normal(key, residual.shape)

        def draw(residual: Array, trait: Array) -> tuple:
            row = at(self.pivots, trait)
            new = (at(noise, trait) * jnp.sqrt(at(row, trait)) - jnp.sum(row * residual, axis=0)) / at(row, trait)
            return put(residual, trait, jnp.where(at(observed, trait) > 0, at(residual, trait), new)), None

        return lax.scan(draw, residual * observed, jnp.arange(len(residual)), reverse=True)[0]

    def topped_up(self, columns: Array, whiten: Array, key: Array) -> tuple[Array, Array]:
        """Make every variant's information a multiple of the identity, by imputing as little as that takes.

        `whiten` (trait, trait) turns the mean precision into the identity. Returns the multiples (variant,), and the
        noise (variant, trait) that the imputed information adds to the whitened scores.
        """
        norms, identity = jnp.sum(columns**2, axis=1), jnp.eye(len(whiten))
        if self.observed.shape[2] == 1:
            return norms, jnp.zeros((len(columns), len(whiten)))
        information = jnp.einsum("vs,tus->vtu", columns**2 / norms[:, None], self.observed)
        excess = whiten @ information @ whiten.T - identity
        # The eighth root of the trace of an eighth power bounds the eigenvalues, at a fraction of their cost.
        bound = jnp.sum(jnp.linalg.matrix_power(excess, 4) ** 2, axis=(1, 2)) ** (1 / 8) + 1e-6
        roots = jnp.linalg.cholesky(norms[:, None, None] * (bound[:, None, None] * identity - excess))
        return norms * (1 + bound), jnp.sum(roots * jax.random.normal(key, (len(columns), 1, len(whiten))), axis=2)


def inverse(root: Array) -> Array:
    """Of a lower triangular matrix."""
    return solve_triangular(root, jnp.eye(len(root)), lower=True)
