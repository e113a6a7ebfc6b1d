"""Updates of one group's latents, with all its effects integrated out along the group's principal axes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.design import Design, at, put
from priorzoo.inference.kernels.metropolis import accepts
from priorzoo.inference.kernels.one_group.layers import Evaluate, Layer, Shapes, propose, switched_on
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.sites import choose
from priorzoo.models.predictors import Array

MOST_TRIES = 5  # for a group that the guide favours; the others get one


class Groups(NamedTuple):
    """Group g is members[starts[g] : starts[g + 1]], and its Gram matrix is axes diag(spectrum[g]) axes'.

    Attributes:
        axes: (variant, axis), and spectrum: (group, axis), both zero past the group's rank.
    """

    members: Array
    starts: Array
    ranks: Array = None
    axes: Array = None
    spectrum: Array = None

    @property
    def representatives(self) -> Array:
        return self.members[self.starts[:-1]]

    def fold(self, group: Array, combine: Any, start: Any) -> Any:
        """Pass a running result through `combine(result, variant)` for each member."""
        first, last = at(self.starts, group), at(self.starts, group + 1)
        return lax.fori_loop(first, last, lambda place, result: combine(result, at(self.members, place)), start)

    def totals(self, values: Array) -> Array:
        """Sums (group,) of values (variant,)."""
        return lax.map(
            lambda g: self.fold(g, lambda total, j: total + at(values, j), 0.0), jnp.arange(len(self.starts) - 1)
        )


def list_groups(membership: np.ndarray) -> Groups:
    return Groups(np.argsort(membership, kind="stable"), np.concatenate([[0], np.cumsum(np.bincount(membership))]))


def with_axes(groups: Groups, design: Design) -> Groups:
    ranks = np.minimum(np.diff(groups.starts), design.codes.shape[1])
    axes, spectrum = np.zeros((len(groups.members), ranks.max())), np.zeros((len(ranks), ranks.max()))
    for group, members in enumerate(np.split(groups.members, groups.starts[1:-1])):
        axes[members, : ranks[group]], lengths, _ = np.linalg.svd(design.dense(members), full_matrices=False)
        spectrum[group, : ranks[group]] = lengths**2
    return groups._replace(ranks=ranks, axes=axes, spectrum=spectrum)


def sweep_groups(layer: Layer, problem: Problem, evaluate: Evaluate, shapes: Shapes, sigma: Array, key: Array) -> Layer:
    design, groups, (noise_key, key) = problem.design, problem.extras, jax.random.split(key)
    before = layer.scales[problem.predictors.membership] * layer.unit_effects
    noise = sigma * jax.random.normal(noise_key, before.shape)

    def visit(group: Array, layer: Layer) -> Layer:
        move_key, representative = jax.random.fold_in(key, group), at(groups.members, at(groups.starts, group))
        old_scale, spectrum = at(layer.scales, group), at(groups.spectrum, group)

        def project(totals: Array, j: Array) -> Array:
            values = jnp.stack([design.score(j, layer.residual), at(before, j), at(noise, j)])
            return totals + values[:, None] * at(groups.axes, j)

        scores, effects, noises = groups.fold(group, project, jnp.zeros((3, len(spectrum))))
        scores += spectrum * effects

        def log_evidence(scale: Array) -> Array:
            def add(axis: Array, total: Array) -> Array:
                pivot = 1 + scale**2 * at(spectrum, axis)
                return total + ((scale * at(scores, axis) / sigma) ** 2 / pivot - jnp.log(pivot)) / 2

            return lax.fori_loop(0, at(groups.ranks, group), add, 0.0)

        def attempt(number: Array, old: tuple) -> tuple:
            proposal_key, test_key = jax.random.split(jax.random.fold_in(move_key, number))
            latents, log_ratio = propose(old[0], shapes, proposal_key, jnp.where(number % 2, 2.5, 1.25))
            scale, log_prior = (x[0] for x in evaluate(representative[None], jax.tree.map(jnp.atleast_1d, latents)))
            new = (latents, scale, log_prior, log_evidence(scale), old[4] - switched_on(old[0], latents))
            log_ratio += new[2] + new[3] - old[2] - old[3]
            return choose(accepts(jax.random.uniform(test_key), log_ratio) & (new[4] >= 0), new, old)

        own = jax.tree.map(lambda array: at(array, group), layer[:3])
        place = at(problem.guide.places, representative)
        interest = len(before) * problem.guide.mass(place, place + 1)
        num_tries = jnp.where(interest > 1, MOST_TRIES, 1)
        *own, _, room = lax.fori_loop(0, num_tries, attempt, (*own, log_evidence(old_scale), layer.room))
        scale = own[1]
        pivots = 1 + scale**2 * spectrum
        # The noise is right as it stands off the axes; along them it is replaced by a draw from the posterior.
        correction = scale * scores / pivots + noises * (lax.rsqrt(pivots) - 1)

        def redraw(carry: tuple, j: Array) -> tuple:
            unit_effects, residual = carry
            unit = at(noise, j) + jnp.sum(at(groups.axes, j) * correction)
            return put(unit_effects, j, unit), design.add(residual, j, at(before, j) - scale * unit)

        arrays = jax.tree.map(lambda array, value: put(array, group, value), layer[:3], tuple(own))
        return Layer._make((*arrays, *groups.fold(group, redraw, (layer.unit_effects, layer.residual)), room))

    return lax.fori_loop(0, len(layer.scales), visit, layer)
