"""One sweep over a small model, in which each variant is redrawn from the whole locus with the effects integrated out.

SuSiE (Wang et al. 2020, JRSSB 82:1273) updates one effect given the means of the others, and so can settle on a variant
that tags two. Here the conditionals are exact, two variants also move at once, and whole models jump to others.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.finemap.sampler.background import draw_level, given_values
from priorzoo.inference.finemap.sampler.locus import (
    LEAST_MISFIT,
    Adjusted,
    Locus,
    Model,
    adjust,
    log_evidence,
    newcomers,
    pick,
)
from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.sites import choose
from priorzoo.models.predictors import Array

NUM_FLIPS = 40
PAIR_RATE = 0.5  # the share of sweeps that try a pair move
NOBODY = 0.25  # how often the pair move proposes to leave its first place empty


class Noise(NamedTuple):
    """The random numbers of one sweep. They are drawn together, since each call to the generator is slow to compile."""

    slots: Array
    pair: Array
    jump: Array
    scales: Array
    flips: Array
    normals: Array
    chi_squares: Array
    background: Array

    @classmethod
    def draw(cls, key: Array, locus: Locus) -> "Noise":
        keys, capacity = jax.random.split(key, 3), locus.capacity
        sizes, num_axes = [2 * capacity, 8, 3, 2, 3 * NUM_FLIPS], len(locus.background.trait) if locus.background else 0
        slots, pair, jump, scales, flips = lax.split(jax.random.uniform(keys[0], (sum(sizes),)), sizes)
        normals = jax.random.normal(keys[2], (2 * capacity + NUM_FLIPS + num_axes,), jnp.float32).astype(float)
        normals, background = lax.split(normals, [2 * capacity + NUM_FLIPS, num_axes])
        chi_squares = 2 * jax.random.gamma(keys[1], locus.freedom / 2, (2 if locus.background else 1,))
        return cls(slots.reshape(-1, 2), pair, jump, scales, flips.reshape(-1, 3), normals, chi_squares, background)


def sweep(model: Model, work: Array, locus: Locus, noise: Noise) -> tuple[Model, Array, Array]:
    """The next model, estimates (3, variant) of the PPI, effect and squared effect, and the scratch space.

    The moves that look at every variant are made given a draw of any background. The others integrate it out.
    """
    plain = given_values(model, locus, noise.background) if locus.background else locus
    model, sums, work = _redraw_each(model, (jnp.zeros(len(locus.scores)),) * 3, work, plain, noise.slots)
    model, work = _move_pair(model, work, plain, noise.pair)
    model = _jump(model, locus, noise.jump)
    model = _draw_effects(model, locus, noise)
    model = _flip(model, locus, noise)
    model = _draw_slab(model, locus, noise.scales[0])
    if locus.background:
        more = jnp.sum(jnp.where(jnp.arange(locus.capacity) < model.size, noise.normals[-locus.capacity :] ** 2, 0))
        model = draw_level(model, locus, noise.scales[1], noise.chi_squares[1] + more)
    return model, jnp.stack(sums), work


def _given(model: Model, locus: Locus, work: Array) -> tuple[Adjusted, Array, Array]:
    precision = at(locus.precisions, model.node)
    adjusted = adjust(locus.gram, locus.scores, locus.norms, model.variants, model.size, precision, work)
    return adjusted, *newcomers(adjusted, locus.log_odds, precision, model.sigma)


def _redraw_each(model: Model, sums: tuple, work: Array, locus: Locus, uniforms: Array) -> tuple[Model, tuple, Array]:
    """Gibbs for each included variant in random order. The conditionals add up to Rao-Blackwellised estimates."""

    def redraw(done: Array, carry: tuple) -> tuple:
        model, sums, work = carry
        which, where = at(uniforms, done)
        # Those already redrawn gather at the end of the list.
        waiting = model.size - done
        slot = (which * waiting).astype(int)
        variants = put(model.variants, slot, at(model.variants, waiting - 1))
        rest = model._replace(variants=variants).without(waiting - 1)
        adjusted, weights, _ = _given(rest, locus, work)
        variant, total = pick(weights, where)
        share, mean = weights * (1 / total), adjusted.scores * adjusted.spreads
        square = mean**2 + model.sigma**2 * adjusted.spreads
        sums = (sums[0] + share, sums[1] + share * mean, sums[2] + share * square)
        return rest.plus(variant, True), sums, adjusted.factor

    return lax.fori_loop(0, model.size, redraw, (model, sums, work))


def _move_pair(model: Model, work: Array, locus: Locus, uniforms: Array) -> tuple[Model, Array]:
    """Release two places, either of which may be empty. Propose the first with the second summed out, then draw that.

    So a pair that shows only together is found as soon as one of the two is proposed. A place is released with
    probability 1 / (size + 1), which is why the weights below are divided by it.
    """
    rest = model.without((uniforms[0] * (model.size + 1)).astype(int))
    slot = (uniforms[1] * (rest.size + 1)).astype(int)
    base, proposed = rest.without(slot), locus.propose(uniforms[2])

    def weigh(is_new: Array, carry: tuple) -> tuple:
        best, highest, work = carry
        variant = jnp.where(is_new, proposed, at(rest.variants, slot))
        filled = jnp.where(is_new, uniforms[3] > NOBODY, slot < rest.size)
        first = base.plus(variant, filled)
        adjusted, weights, unit = _given(first, locus, work)
        second, total = pick(weights, uniforms[4])
        alone = at(locus.by_size, first.size) - jnp.log(first.size + 1.0)
        joined = at(locus.by_size, first.size + 1) - jnp.log(first.size + 2.0) + jnp.log(total) + unit
        either = jnp.logaddexp(alone, joined)
        log_ratio = jnp.where(
            filled, at(locus.log_odds, variant) - at(locus.log_proposal, variant) - np.log1p(-NOBODY), -np.log(NOBODY)
        )
        log_ratio += either + log_evidence(adjusted, model.sigma) - jnp.log(first.size + 1.0)
        accepted = (is_new == 0) | ~(filled & base.holds(variant)) & (jnp.log(uniforms[5]) < log_ratio - highest)
        outcome = first.plus(second, jnp.log(uniforms[6]) < joined - either)
        return choose(accepted, outcome, best), log_ratio, adjusted.factor

    model, _, work = lax.fori_loop(0, 2 * (uniforms[7] < PAIR_RATE), weigh, (model, 0.0, work))
    return model, work


def _jump(model: Model, locus: Locus, uniforms: Array) -> Model:
    """From a landmark to any of them, with its slab, by their posterior: a Gibbs step within that set of models.

    With a background that posterior is known only roughly, and the jump must pass a Metropolis-Hastings test. Sigma
    and the effects are integrated out, so they must be drawn next.
    """
    marks = locus.landmarks
    signature = lax.fori_loop(0, model.size, lambda i, total: total + at(marks.labels, at(model.variants, i)), 0)
    place = jnp.searchsorted(marks.cumulative, (1 - uniforms[0]) * marks.cumulative[-1])
    landmark, node = (part(place.astype(int), len(locus.precisions)) for part in (lax.div, lax.rem))
    jumped = model._replace(size=at(marks.sizes, landmark), variants=at(marks.variants, landmark), node=node)
    is_landmark = jnp.any(marks.signatures == signature)
    if not locus.background:
        return choose(is_landmark, jumped, model)
    jumped = jumped._replace(level=pick(jnp.exp(at(marks.log_levels, landmark)), uniforms[1])[0])
    origin = jnp.min(jnp.where(marks.signatures == signature, jnp.arange(len(marks.sizes)), len(marks.sizes) - 1))

    def weigh(is_new: Array, carry: tuple) -> tuple:
        own, mark = choose(is_new > 0, (jumped, landmark), (model, origin))
        proposal = at(at(marks.log_weights, mark), own.node) + at(at(marks.log_levels, mark), own.level)
        log_ratio = _log_posterior(own, locus) - proposal
        return (is_new > 0) & (jnp.log(uniforms[2]) < log_ratio - carry[1]), log_ratio

    return choose(lax.fori_loop(0, 2 * is_landmark, weigh, (jnp.array(False), 0.0))[0], jumped, model)


def _log_posterior(model: Model, locus: Locus) -> Array:
    """Of the variants, the slab and the background's level."""
    own, misfit = _collapse(model, locus)
    log_odds = lax.fori_loop(0, model.size, lambda i, total: total + at(locus.log_odds, at(model.variants, i)), 0.0)
    log_prior = log_odds + at(locus.by_size, model.size) + at(locus.log_slab_weights, model.node)
    fit = jnp.where(locus.learns_sigma, locus.freedom * jnp.log(misfit), misfit)
    volume = own.volume - at(locus.background.volumes, model.level)
    return log_prior + at(locus.background.log_weights, model.level) + (volume - fit) / 2


def _collapse(model: Model, locus: Locus) -> tuple[Adjusted, Array]:
    """The model's own variants regressed out, with any background, and the penalised sum of squares that is left."""
    variants, slots, precision = model.variants, jnp.arange(len(model.variants)), at(locus.precisions, model.node)

    def fill_row(row: Array, sums: tuple) -> tuple:
        def fill(column: Array, line: Array) -> Array:
            return put(line, column, locus.product(at(variants, row), at(variants, column), model.level))

        line = lax.fori_loop(0, model.size, fill, jnp.zeros(len(slots)))
        return put(sums[0], row, line), put(sums[1], row, locus.score(at(variants, row), model.level))

    gram, scores = lax.fori_loop(0, model.size, fill_row, (jnp.zeros((len(slots),) * 2), jnp.zeros(len(slots))))
    own = adjust(gram, scores, jnp.ones(len(slots)), slots, model.size, precision, 0 * gram)
    return own, jnp.maximum(locus.squares(model.level) - jnp.sum(own.whitened**2), LEAST_MISFIT * locus.total)


def _draw_effects(model: Model, locus: Locus, noise: Noise) -> Model:
    """Sigma with the effects integrated out, and then the effects."""
    own, misfit = _collapse(model, locus)
    sigma = jnp.where(locus.learns_sigma, jnp.sqrt(misfit / noise.chi_squares[0]), 1.0)

    def substitute(count: Array, effects: Array) -> Array:
        slot = model.size - 1 - count
        line = at(own.factor, slot)
        target = at(own.whitened, slot) + sigma * at(noise.normals, slot)
        return put(effects, slot, (target - jnp.sum(line * effects)) / at(line, slot))

    return model._replace(sigma=sigma, effects=lax.fori_loop(0, model.size, substitute, jnp.zeros(locus.capacity)))


def _flip(model: Model, locus: Locus, noise: Noise) -> Model:
    """Add or drop one variant given the others' effects. It costs almost nothing, and mixes the number of signals."""
    precision = at(locus.precisions, model.node)

    def flip(number: Array, model: Model) -> Model:
        kind, which, threshold = at(noise.flips, number)
        adding, slot = kind < 0.5, (which * model.size).astype(int)
        slot, others = jnp.where(adding, model.size, slot), model.size - ~adding
        variant = jnp.where(adding, locus.propose(which), at(model.variants, slot))

        def subtract(i: Array, score: Array) -> Array:
            other = at(model.variants, i)
            product = locus.product(other, variant, model.level)
            # A variant that is in the model already gets NaN, which fails both tests below.
            return jnp.where(
                i == slot, score, jnp.where(other == variant, np.nan, score - at(model.effects, i) * product)
            )

        score = lax.fori_loop(0, model.size, subtract, locus.score(variant, model.level))
        pivot = locus.product(variant, variant, model.level) + precision
        log_ratio = (
            at(locus.log_odds, variant) - at(locus.log_proposal, variant) + (score / model.sigma) ** 2 / pivot / 2
        )
        log_ratio += at(locus.by_size, others + 1) - at(locus.by_size, others)
        ratio = jnp.exp(log_ratio) * jnp.sqrt(precision / pivot) / (others + 1)
        added, dropped = adding & (threshold < ratio), ~adding & (model.size > 0) & (threshold * ratio < 1)
        effect = score / pivot + model.sigma * lax.rsqrt(pivot) * at(noise.normals, locus.capacity + number)
        # The last takes the place of one that is dropped. One that is not added lands past the model's end.
        source = jnp.where(dropped, others, slot)
        variants, effects = (
            put(values, slot, jnp.where(adding, new, at(values, source)))
            for values, new in [(model.variants, variant), (model.effects, effect)]
        )
        return model._replace(size=model.size + added - dropped, variants=variants, effects=effects)

    return lax.fori_loop(0, NUM_FLIPS, flip, model)


def _draw_slab(model: Model, locus: Locus, uniform: Array) -> Model:
    energy = jnp.sum(model.used_effects() ** 2) / model.sigma**2
    log_weights = locus.log_slab_weights + (model.size * jnp.log(locus.precisions) - energy * locus.precisions) / 2
    return model._replace(node=pick(jnp.exp((log_weights - log_weights.max()).astype(jnp.float32)), uniform)[0])
