"""A polygenic background: a normal effect on every variant, handled along the principal axes of the genotypes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.design import Design, at
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import block_slices
from priorzoo.models.predictors import Array

MOST_AXES = 20_000


class Background(NamedTuple):
    """X X' = axes' diag(spectrum) axes, and each variant's leverage (variant,) on those axes (axis, sample)."""

    axes: Array
    spectrum: Array
    leverages: Array

    def coordinates(self, vector: Array) -> Array:
        return jnp.sum(self.axes * vector, axis=1)

    def combine(self, coordinates: Array) -> Array:
        start = jnp.zeros(self.axes.shape[1])
        return lax.fori_loop(0, len(self.axes), lambda i, total: total + at(coordinates, i) * at(self.axes, i), start)

    def absorbed(self, scale: Array, coordinates: Array) -> Array:
        """What a background of this scale takes off the sum of squares of a residual with these coordinates."""
        return jnp.sum(coordinates**2 * (1 - 1 / (1 + scale**2 * self.spectrum)))

    def log_evidence(self, scale: Array, coordinates: Array, sigma: Array) -> Array:
        """For such a background against none."""
        return (self.absorbed(scale, coordinates) / sigma**2 - jnp.sum(jnp.log(1 + scale**2 * self.spectrum))) / 2

    def draw(self, scale: Array, coordinates: Array, sigma: Array, key: Array) -> Array:
        """The coordinates of the background's genetic values."""
        share = scale**2 * self.spectrum / (1 + scale**2 * self.spectrum)
        return share * coordinates + sigma * jnp.sqrt(share) * jax.random.normal(key, share.shape)

    def mean_effects(self, design: Design, coordinates: Array) -> Array:
        """The smallest effects (variant,) whose genetic values have these coordinates."""
        return design.scores(self.combine(coordinates / self.spectrum))

    def draw_effects(self, design: Design, coordinates: Array, spread: Array, key: Array) -> Array:
        """Effects (variant,) with prior standard deviation `spread`, given those coordinates."""
        noise = spread * jax.random.normal(key, self.leverages.shape)
        return noise + self.mean_effects(design, coordinates - self.coordinates(design.times(noise)))


def find_background(design: Design) -> Background:
    count, num_samples = design.codes.shape
    if min(count, num_samples) > MOST_AXES:
        raise InputError(f"A polygenic background takes at most {MOST_AXES:,} samples, or else that many variants.")
    blocks = list(block_slices(num_samples, count, 2**22))
    if count < num_samples:
        columns = design.dense()
        spectrum, vectors = np.linalg.eigh(columns @ columns.T)
        axes = vectors.T @ columns / np.sqrt(spectrum.clip(1e-300))[:, None]
    else:
        spectrum, vectors = np.linalg.eigh(sum(columns.T @ columns for columns in map(design.dense, blocks)))
        axes = vectors.T
    kept = spectrum > 1e-10 * spectrum[-1]
    axes, spectrum = np.ascontiguousarray(axes[kept]), spectrum[kept]
    leverages = np.concatenate([(design.dense(block) @ axes.T) ** 2 @ (1 / spectrum) for block in blocks])
    return Background(axes, spectrum, leverages.clip(max=1))
