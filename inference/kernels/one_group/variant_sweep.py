"""Updates of one or two variants' latents, with their effects integrated out and then drawn again."""

import jax
import jax.numpy as jnp
from jax import lax

from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.metropolis import accepts
from priorzoo.inference.kernels.one_group.layers import Evaluate, Layer, Shapes, propose, room_after
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.sites import Latents, choose
from priorzoo.models.predictors import Array

SWEEP_STRETCH, PAIR_STRETCH = 1.25, 3.0


def num_pair_moves(count: int) -> int:
    return 0 if count == 1 else min(count, 30 + count // 4, 2000)


def sweep_variants(
    layer: Layer, problem: Problem, evaluate: Evaluate, shapes: Shapes, sigma: Array, key: Array
) -> Layer:
    """Visit every variant, then pairs of LD partners among those that matter, which may exchange their latents."""
    guide, count = problem.guide, len(layer.scales)
    single_key, pair_key = jax.random.split(key)

    def single(variant: Array, layer: Layer) -> Layer:
        proposal_key, update_key = jax.random.split(jax.random.fold_in(single_key, variant))
        own = {name: at(latent, variant) for name, latent in layer.latents.items()}
        proposal, log_ratio = propose(own, shapes, proposal_key, SWEEP_STRETCH)
        proposal = {name: latent[None] for name, latent in proposal.items()}
        return _update(layer, problem, evaluate, [variant], proposal, log_ratio, sigma, update_key)

    def pair(number: Array, layer: Layer) -> Layer:
        pick_key, proposal_key, update_key = jax.random.split(jax.random.fold_in(pair_key, number), 3)
        first_pick, second_pick, kind, reach = jax.random.uniform(pick_key, (4,))
        one = guide.pick(first_pick, jnp.asarray(0), jnp.asarray(count))
        first, last = at(guide.first, one), at(guide.last, one)
        near = (last - first > 1) & (reach < 0.9)
        other = guide.pick(second_pick, jnp.where(near, first, 0), jnp.where(near, last, count))
        variants = [at(guide.variants, one), at(guide.variants, jnp.where(other == one, (one + 1) % count, other))]
        own, partner = ({name: at(latent, j) for name, latent in layer.latents.items()} for j in variants)
        fresh, log_ratio = propose(own, shapes, proposal_key, PAIR_STRETCH)
        exchange = (kind < 0.5) & near
        proposal = jax.tree.map(lambda *both: jnp.stack(both), *choose(exchange, (partner, own), (fresh, partner)))
        return _update(
            layer, problem, evaluate, variants, proposal, jnp.where(exchange, 0, log_ratio), sigma, update_key
        )

    layer = lax.fori_loop(0, count, single, layer)
    return lax.fori_loop(0, num_pair_moves(count), pair, layer) if layer.latents else layer


def _update(
    layer: Layer,
    problem: Problem,
    evaluate: Evaluate,
    variants: list[Array],
    proposal: Latents,
    log_ratio: Array,
    sigma: Array,
    key: Array,
) -> Layer:
    design, (test_key, noise_key) = problem.design, jax.random.split(key)
    old = jax.tree.map(lambda array: jnp.stack([at(array, j) for j in variants]), layer[:3])
    new = (proposal, *evaluate(jnp.stack(variants), proposal))
    effects = [at(layer.scales, j) * at(layer.unit_effects, j) for j in variants]
    norms = [at(design.norms, j) for j in variants]
    scores = [design.score(j, layer.residual) + norm * b for j, norm, b in zip(variants, norms, effects, strict=True)]
    cross = 0.0
    if len(variants) == 2:
        cross = design.score(variants[0], design.column(variants[1]))
        scores = [scores[0] + cross * effects[1], scores[1] + cross * effects[0]]

    (old_pivots, _, old_means), (new_pivots, _, new_means) = both = [
        _eliminate(list(side[1]), norms, cross, scores) for side in (old, new)
    ]
    volume = 1.0
    for i in range(len(variants)):
        volume *= old_pivots[i] / new_pivots[i]
        log_ratio += (new_pivots[i] * new_means[i] ** 2 - old_pivots[i] * old_means[i] ** 2) / (2 * sigma**2)
    room = room_after(layer.room, old[0], proposal)
    log_ratio += jnp.sum(new[2] - old[2]) + jnp.log(volume) / 2
    accepted = accepts(jax.random.uniform(test_key), log_ratio) & (room >= 0)
    kept, (pivots, slope, means) = choose(accepted, (new, both[1]), (old, both[0]))

    noise = jax.random.normal(noise_key, (len(variants),))
    units = [mean + sigma * noise[i] * lax.rsqrt(pivots[i]) for i, mean in enumerate(means)]
    if len(variants) == 2:
        units[0] -= slope * units[1]
    arrays, unit_effects, residual = layer[:3], layer.unit_effects, layer.residual
    for i, j in enumerate(variants):
        arrays = jax.tree.map(lambda array, value: put(array, j, value[i]), arrays, kept)  # noqa: B023
        unit_effects = put(unit_effects, j, units[i])
        residual = design.add(residual, j, effects[i] - kept[1][i] * units[i])
    return Layer(*arrays, unit_effects, residual, jnp.where(accepted, room, layer.room))


def _eliminate(scales: list, norms: list, cross: Array, scores: list) -> tuple[list, Array, list]:
    """Write the unit effects' precision, I + S X'X S, as L D L'.

    Returns D, the entry of L below the diagonal, and the mean of L' times the unit effects.
    """
    pivots = [1 + scale**2 * norm for scale, norm in zip(scales, norms, strict=True)]
    pulls, slope = [scale * score for scale, score in zip(scales, scores, strict=True)], 0.0
    if len(scales) == 2:
        slope = scales[0] * scales[1] * cross / pivots[0]
        pivots[1] = jnp.maximum(pivots[1] - slope**2 * pivots[0], 1)
        pulls[1] -= slope * pulls[0]
    return pivots, slope, [pull / pivot for pull, pivot in zip(pulls, pivots, strict=True)]
