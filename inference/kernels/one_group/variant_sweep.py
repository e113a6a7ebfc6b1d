"""Updates of one or two variants' latents, with their effects integrated out and then drawn again."""

import jax
import jax.numpy as jnp
from jax import lax

from priorzoo.inference.kernels.design import at, in_one_go, put
from priorzoo.inference.kernels.metropolis import accepts
from priorzoo.inference.kernels.one_group.layers import Evaluate, Layer, Shapes, propose, switched_on
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.sites import Latents, choose
from priorzoo.models.predictors import Array

SWEEP_STRETCH, PAIR_STRETCH = 1.4, 3.0


def num_pair_moves(count: int, indicators: bool) -> int:
    """Indicators get more, since their PPIs are the last thing to settle."""
    return 0 if count == 1 else min(count, 30 + count // (5 if indicators else 25), 2000)


def sweep_variants(
    layer: Layer, problem: Problem, evaluate: Evaluate, shapes: Shapes, sigma: Array, key: Array
) -> Layer:
    """Visit every variant, then pairs of LD partners among those that matter, which may exchange their latents."""
    guide, count = problem.guide, len(layer.scales)
    single_key, pair_key = jax.random.split(key)

    def pair(number: Array, layer: Layer) -> Layer:
        pick_key, proposal_key, update_key = jax.random.split(jax.random.fold_in(pair_key, number), 3)
        first_pick, second_pick, kind, reach = jax.random.uniform(pick_key, (4,))
        one = guide.pick(first_pick, jnp.asarray(0), jnp.asarray(count))
        first, last = at(guide.first, one), at(guide.last, one)
        near = (last - first > 1) & (reach < 0.9)
        other = guide.pick(second_pick, jnp.where(near, first, 0), jnp.where(near, last, count))
        variants = [at(guide.variants, one), at(guide.variants, jnp.where(other == one, (one + 1) % count, other))]
        own = {name: jnp.stack([at(latent, j) for j in variants]) for name, latent in layer.latents.items()}
        fresh, log_ratios = propose(own, shapes, proposal_key, PAIR_STRETCH)
        # Both at once now and then, since opposite effects in tight LD are worth nothing singly.
        exchange = (kind < 0.45) & near
        renewed = jnp.stack([~exchange, near & (kind > 0.85)])
        proposal = choose(renewed, fresh, choose(exchange, {name: u[::-1] for name, u in own.items()}, own))
        log_ratio = jnp.sum(jnp.where(renewed, log_ratios, 0))
        return _update_pair(layer, problem, evaluate, variants, proposal, log_ratio, sigma, update_key)

    layer = _update_each(layer, problem, evaluate, shapes, sigma, single_key)
    return lax.fori_loop(0, num_pair_moves(count, "included" in layer.latents), pair, layer)


def _update_each(layer: Layer, problem: Problem, evaluate: Evaluate, shapes: Shapes, sigma: Array, key: Array) -> Layer:
    """All that does not depend on the residual is worked out for every variant at once, before the pass."""
    design, count, keys = problem.design, len(layer.scales), jax.random.split(key, 3)
    proposal, log_ratio = propose(layer.latents, shapes, keys[0], SWEEP_STRETCH)
    new = (proposal, *evaluate(jnp.arange(count), proposal))
    old_pivot, new_pivot = (1 + scales**2 * design.norms for scales in (layer.scales, new[1]))
    gain = (new[1] ** 2 / new_pivot - layer.scales**2 / old_pivot) / (2 * sigma**2)
    test = jax.random.uniform(keys[1], (count,))
    hurdle = jnp.log(test**2 * new_pivot / old_pivot) / 2 - (log_ratio + new[2] - layer.log_priors)
    noise, taken = (
        sigma * jax.random.normal(keys[2], (count,)),
        switched_on(layer.latents, proposal) + jnp.zeros(count, int),
    )

    def visit(carry: tuple, row: tuple) -> tuple:
        (residual, room), (j, effect, norm, old_scale, new_scale, gain, hurdle, noise, taken) = carry, row
        score = design.score(j, residual) + norm * effect
        accepted = (gain * score**2 > hurdle) & (taken <= room)
        scale = jnp.where(accepted, new_scale, old_scale)
        unit = (scale * score + noise * jnp.sqrt(1 + scale**2 * norm)) / (1 + scale**2 * norm)
        return (design.add(residual, j, effect - scale * unit), room - accepted * taken), (accepted, unit)

    effects = layer.scales * layer.unit_effects
    rows = (jnp.arange(count), effects, design.norms, layer.scales, new[1], gain, hurdle, noise, taken)
    found: tuple = lax.scan(visit, (layer.residual, layer.room), rows)
    (residual, room), (accepted, units) = found
    return Layer._make((*choose(accepted, new, layer[:3]), units, residual, room))


def _update_pair(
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
    norms, cross = [at(design.norms, j) for j in variants], design.cross(*variants)
    scores = [
        design.score(j, layer.residual) + norms[i] * effects[i] + cross * effects[1 - i] for i, j in enumerate(variants)
    ]
    (old_pivots, _, old_means), (new_pivots, _, new_means) = both = [
        _eliminate(list(side[1]), norms, cross, scores) for side in (old, new)
    ]
    for i in range(2):
        log_ratio += (new_pivots[i] * new_means[i] ** 2 - old_pivots[i] * old_means[i] ** 2) / (2 * sigma**2)
    volume = old_pivots[0] / new_pivots[0] * old_pivots[1] / new_pivots[1]
    log_ratio += jnp.sum(new[2] - old[2]) + jnp.log(volume) / 2
    room = layer.room - jnp.sum(switched_on(old[0], proposal))
    accepted = accepts(jax.random.uniform(test_key), log_ratio) & (room >= 0)
    kept, (pivots, slope, means) = choose(accepted, (new, both[1]), (old, both[0]))

    noise = jax.random.normal(noise_key, (2,))
    units = [mean + sigma * noise[i] * lax.rsqrt(pivots[i]) for i, mean in enumerate(means)]
    units[0] -= slope * units[1]
    changes, room = [effects[i] - kept[1][i] * units[i] for i in range(2)], jnp.where(accepted, room, layer.room)

    def write(layer: Layer) -> Layer:
        arrays, residual = layer[:4], layer.residual
        for i, j in enumerate(variants):
            values = (*jax.tree.map(lambda value: value[i], kept), units[i])  # noqa: B023
            arrays = jax.tree.map(lambda array, value: put(array, j, value), arrays, values)  # noqa: B023
            residual = design.add(residual, j, changes[i])
        return Layer._make((*arrays, residual, room))

    return in_one_go(write, layer, sigma)


def _eliminate(scales: list, norms: list, cross: Array, scores: list) -> tuple[list, Array, list]:
    """Write two unit effects' precision, I + S X'X S, as L D L'.

    Returns D, the entry of L below the diagonal, and the mean of L' times the unit effects.
    """
    first = 1 + scales[0] ** 2 * norms[0]
    slope = scales[0] * scales[1] * cross / first
    second = jnp.maximum(1 + scales[1] ** 2 * norms[1] - slope**2 * first, 1)
    pull = scales[0] * scores[0]
    return [first, second], slope, [pull / first, (scales[1] * scores[1] - slope * pull) / second]
