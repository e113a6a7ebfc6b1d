"""A draw of the shared scales, sigma and all the effects together, given the local scales.

With more variants than samples and a dense prior, the effects pin the global scale and sigma, and the nearer the PVE is
to 1 the tighter. This move integrates them out, along the principal axes of the scaled genotypes (Bhattacharya,
Chakraborty and Mallick 2016, Biometrika 103:985). It costs as much as some 30 sweeps.
"""

import jax
import jax.numpy as jnp
import numpy as np

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.metropolis import first_strides, metropolis
from priorzoo.inference.kernels.one_group.shifts import Point, Units
from priorzoo.inference.kernels.response import draw_sigma
from priorzoo.inference.kernels.sites import Latents
from priorzoo.inputs.genotypes import block_slices
from priorzoo.models.predictors import Array

NUM_STEPS = 24


def scaled_axes(design: Design, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spectrum (axis,) and axes (axis, sample) of X diag(scales^2) X', in NumPy."""
    blocks = (design.dense(block) * scales[block, None] for block in block_slices(*design.codes.shape[::-1]))
    spectrum, axes = np.linalg.eigh(sum(columns.T @ columns for columns in blocks))
    return np.where(spectrum > 1e-13 * spectrum[-1], spectrum, 0), np.ascontiguousarray(axes.T)


def leap(
    point: Point, units: Units, slopes: dict[str, Array], spectrum: Array, axes: Array, learns_sigma: bool, key: Array
) -> Point:
    """Shared numbers move only as far as they multiply every scale by one factor, which leaves the axes as they are."""
    design, freedom, response = units.problem.design, units.problem.degrees_of_freedom, point.response
    start = {name: u for name, u in point.latents["shared"].items() if name in slopes and not u.ndim}
    keys, coordinates = jax.random.split(key, 4), axes @ response.target

    def moved(shared: Latents) -> tuple[dict[str, Latents], Array]:
        factor = jnp.exp(sum((slopes[name] * (shared[name] - start[name]) for name in start), 0.0))
        return point.latents | {"shared": point.latents["shared"] | shared}, factor

    def log_density(shared: Latents) -> Array:
        latents, factor = moved(shared)
        run, variances = units.replay(latents), 1 + factor**2 * spectrum
        misfit = jnp.sum(coordinates**2 / variances)
        misfit = freedom * jnp.log(misfit) if learns_sigma else misfit / response.sigma**2
        proportional = jnp.allclose(run.result, factor * point.scales, rtol=1e-9, atol=0)
        return jnp.where(proportional, run.log_density() - (misfit + jnp.sum(jnp.log(variances))) / 2, -jnp.inf)

    latents, factor = moved(metropolis(log_density, start, first_strides(start, 0.7), keys[0], 0.0, NUM_STEPS)[0])
    scales, variances, sigma = units.spread(factor * point.scales), 1 + factor**2 * spectrum, response.sigma
    if learns_sigma:
        sigma = draw_sigma(coordinates / jnp.sqrt(variances), 0.0, freedom, keys[1])
    unit_effects, noise = (
        sigma * jax.random.normal(k, x.shape) for k, x in zip(keys[2:], (scales, spectrum), strict=True)
    )
    surprise = coordinates - axes @ design.times(scales * unit_effects) - noise
    dual = jnp.where(spectrum > 0, surprise / variances, 0) @ axes
    unit_effects += scales * jax.lax.map(lambda variant: design.score(variant, dual), jnp.arange(len(scales)))
    response = response._replace(residual=response.target - design.times(scales * unit_effects), sigma=sigma)
    return Point(latents, factor * point.scales, unit_effects, response)
