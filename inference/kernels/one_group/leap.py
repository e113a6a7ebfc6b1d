"""A draw of the shared scales, sigma and all the effects together, given the local scales.

With more variants than samples and a dense prior, the effects pin the global scale and sigma, and the nearer the PVE is
to 1 the tighter. This move integrates them out, along the principal axes of the scaled genotypes (Bhattacharya,
Chakraborty and Mallick 2016, Biometrika 103:985). Finding the axes costs as much as some 30 sweeps,
and each draw along them as much as one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.metropolis import first_strides, metropolis
from priorzoo.inference.kernels.one_group.shifts import Point, Units
from priorzoo.inference.kernels.response import draw_sigma, freedom_of, moves_sigma
from priorzoo.inference.kernels.sites import Latents
from priorzoo.inputs.genotypes import block_slices
from priorzoo.models.likelihood import Likelihood
from priorzoo.models.predictors import Array

NUM_STEPS = 8


class Axes(NamedTuple):
    """X diag(scales^2) X' = directions' diag(spectrum) directions, for scales (variant,) whose largest is 1."""

    scales: Array
    spectrum: Array
    directions: Array


def scaled_axes(design: Design, scales: np.ndarray, earlier: Axes | None) -> Axes:
    """In NumPy. A prior with no local scales keeps the `earlier` ones."""
    scales = scales / (scales.max() or 1)
    if earlier is not None and np.array_equal(scales, earlier.scales):
        return earlier
    blocks = (design.dense(block) * scales[block, None] for block in block_slices(*design.codes.shape[::-1]))
    spectrum, axes = np.linalg.eigh(sum(columns.T @ columns for columns in blocks))
    return Axes(scales, np.where(spectrum > 1e-13 * spectrum[-1], spectrum, 0), np.ascontiguousarray(axes.T))


def leap(point: Point, units: Units, slopes: dict[str, Array], likelihood: Likelihood, key: Array) -> Point:
    """Shared numbers move only as far as they multiply every scale by one factor, which leaves the axes as they are."""
    design, freedom, response = units.problem.design, freedom_of(likelihood, units.problem), point.response
    spectrum = units.problem.axes.spectrum * jnp.max(point.scales) ** 2
    axes = units.problem.axes.directions
    start = {name: u for name, u in point.latents["shared"].items() if name in slopes and not u.ndim}
    keys, coordinates = jax.random.split(key, 5), axes @ response.target

    def moved(shared: Latents) -> tuple[dict[str, Latents], Array]:
        factor = jnp.exp(sum((slopes[name] * (shared[name] - start[name]) for name in start), 0.0))
        return point.latents | {"shared": point.latents["shared"] | shared}, factor

    def log_density(shared: Latents) -> Array:
        latents, factor = moved(shared)
        run, variances = units.replay(latents), 1 + factor**2 * spectrum
        misfit = jnp.sum(coordinates**2 / variances)
        misfit = freedom * jnp.log(misfit + response.beyond) if moves_sigma(likelihood) else misfit / response.sigma**2
        proportional = jnp.allclose(run.result, factor * point.scales, rtol=1e-9, atol=0)
        return jnp.where(proportional, run.log_density() - (misfit + jnp.sum(jnp.log(variances))) / 2, -jnp.inf)

    width = 4 ** (1 - 2 * jax.random.uniform(keys[4]))
    latents, factor = moved(
        metropolis(log_density, start, first_strides(start, 0.8) + jnp.log(width), keys[0], 0.0, NUM_STEPS)[0]
    )
    scales, variances, sigma = units.spread(factor * point.scales), 1 + factor**2 * spectrum, response.sigma
    if moves_sigma(likelihood):
        sigma = draw_sigma(coordinates / jnp.sqrt(variances), response.beyond, freedom, keys[1])
    unit_effects, noise = (
        sigma * jax.random.normal(k, x.shape) for k, x in zip(keys[2:4], (scales, spectrum), strict=True)
    )
    surprise = coordinates - axes @ design.times(scales * unit_effects) - noise
    dual = jnp.where(spectrum > 0, surprise / variances, 0) @ axes
    unit_effects += scales * design.scores(dual)
    response = response._replace(residual=response.target - design.times(scales * unit_effects), sigma=sigma)
    return Point(latents, factor * point.scales, unit_effects, response)
