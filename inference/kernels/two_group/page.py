"""Moves among the included variants of one stretch of the genome, with their effects integrated out.

A page holds those variants' Gram matrix. A small model is one page, and its sampler is then fully
collapsed. A large one is updated a page at a time given the effects elsewhere, so a move costs the same whatever the
size of the model or of the genome.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from priorzoo.inference.kernels.design import at, put
from priorzoo.inference.kernels.metropolis import accepts
from priorzoo.inference.kernels.problem import Problem
from priorzoo.models.predictors import Array
from priorzoo.models.prior import SINGULAR

SPARE_ROWS = 3  # two for the variants that a move proposes, and the last for the working trait

# Variants removed, variants added, and whether all lie in one LD cluster. A move and its reverse are equally common.
MOVES = np.array(
    5 * [(0, 1, 0), (1, 0, 0)]
    + 4 * [(1, 1, 1)]
    + 2 * [(1, 1, 0)]
    + [(1, 2, 0), (2, 1, 0), (1, 2, 1), (2, 1, 1), (2, 2, 0), (2, 2, 1), (0, 2, 1), (2, 0, 1)]
)
# A large model's size is its slowest direction, and only these moves are cheap and change it.
GROWING_MOVES = np.vstack([MOVES, 6 * [(0, 1, 0), (1, 0, 0)]])


class Page(NamedTuple):
    """The first `size` entries of `rows` name the rows in use.

    Attributes:
        variants, factors: (row,) the variant and its point on the slab's grid.
        trait: (sample,) what the page's variants have to explain.
        gram: (row, row), valid among the rows in use and the last.
    """

    size: Array
    rows: Array
    variants: Array
    factors: Array
    trait: Array
    gram: Array


class Target(NamedTuple):
    """The posterior of a page given all else.

    Attributes:
        slab: maps the page's summed variances to the slab's scale and the log density of the effects elsewhere.
        log_odds: of a variant's inclusion, before the data.
        first, last: the places that the page covers.
        fewest, most: bounds on its size.
        whole: whether it is the model's only page.
    """

    slab: Callable[[Array], tuple[Array, Array]]
    log_odds: Callable[[Array], Array]
    zellner: bool
    grid: tuple[float, ...]
    sigma: Array
    first: Array
    last: Array
    fewest: Array
    most: Array
    whole: Array = True


def blank_page(capacity: int, trait: Array) -> Page:
    rows = capacity + SPARE_ROWS
    return Page(
        jnp.zeros((), int),
        jnp.arange(rows),
        jnp.zeros(rows, int),
        jnp.ones(rows),
        trait,
        jnp.zeros((rows, rows)),
    )


def enter(page: Page, problem: Problem, count: Array, entry: Callable[[Array], tuple[Array, Array]]) -> Page:
    """Append `count` entries, each a variant and its factor."""
    trait_row = len(page.rows) - 1

    def append(number: Array, page: Page) -> Page:
        (variant, factor), row = entry(number), at(page.rows, page.size)
        variants, factors = put(page.variants, row, variant), put(page.factors, row, factor)
        column = problem.design.column(variant)

        def write(gram: Array, other: Array, product: Array) -> Array:
            for corner in ((row, other), (other, row)):
                gram = lax.dynamic_update_slice(gram, product.reshape(1, 1), corner, allow_negative_indices=False)
            return gram

        def multiply(position: Array, gram: Array) -> Array:
            other = at(page.rows, position)
            return write(gram, other, problem.design.score(at(page.variants, other), column))

        gram = write(page.gram, jnp.asarray(trait_row), problem.design.inner(column, page.trait))
        gram = lax.fori_loop(0, page.size, multiply, write(gram, row, problem.design.norm(variant)))
        return Page(page.size + 1, page.rows, variants, factors, page.trait, gram)

    return lax.fori_loop(0, count, append, page)


def factorise(page: Page, problem: Problem, target: Target) -> tuple[Array, Array, Array]:
    """The log evidence for the page's variants, the Cholesky factor behind it, and how far the fit is shrunk.

    Row i of the factor (position, row) belongs to `rows[i]`, and its last column holds the whitened scores.
    """
    variance = lax.fori_loop(
        0,
        page.size,
        lambda position, total: total + at(problem.predictors.variances, at(page.variants, at(page.rows, position))),
        0.0,
    )
    slab, elsewhere = target.slab(variance)

    def eliminate(position: Array, carry: tuple) -> tuple:
        factor, volume, explained = carry
        row = at(page.rows, position)
        precision = 0.0 if target.zellner else (slab * at(page.factors, row)) ** -2
        line = at(page.gram, row) + jnp.where(jnp.arange(len(page.rows)) == row, precision, 0)
        floor = SINGULAR * at(line, row) if target.zellner else 0.0
        line = lax.fori_loop(0, position, lambda i, line: line - at(at(factor, i), row) * at(factor, i), line)
        pivot = at(line, row)
        factor = put(factor, position, line * lax.rsqrt(jnp.where(pivot > floor, pivot, jnp.nan)))
        return factor, volume * precision / pivot, explained + at(factor, position)[-1] ** 2

    factor, volume, explained = lax.fori_loop(0, page.size, eliminate, (jnp.zeros_like(page.gram), 1.0, 0.0))
    shrinkage = slab**2 / (1 + slab**2) if target.zellner else 1.0
    log_volume = -page.size * jnp.log1p(slab**2) if target.zellner else jnp.log(volume)
    return elsewhere + (log_volume + shrinkage * explained / target.sigma**2) / 2, factor, shrinkage


def draw_effects(page: Page, problem: Problem, target: Target, key: Array) -> Array:
    """Effects (row,) from their joint normal conditional; zero in rows that are not in use."""
    _, factor, shrinkage = factorise(page, problem, target)

    def substitute(count: Array, effects: Array) -> Array:
        position = page.size - 1 - count
        row, line = at(page.rows, position), at(factor, position)
        noise = target.sigma * shrinkage**0.5 * jax.random.normal(jax.random.fold_in(key, count))
        return put(effects, row, (shrinkage * line[-1] + noise - jnp.sum(line * effects)) / at(line, row))

    return lax.fori_loop(0, page.size, substitute, jnp.zeros(len(page.rows)))


def wander(page: Page, problem: Problem, target: Target, num_moves: Array, key: Array) -> tuple[Page, Array]:
    """Metropolis-Hastings moves that add, drop, swap, split or merge variants. Also gives the largest size met."""

    # Move 0 changes nothing and always accepts, so that the evidence is traced only once.
    def move(count: Array, carry: tuple) -> tuple:
        page, evidence, peak = carry
        uniforms = jax.random.uniform(jax.random.fold_in(key, count), (8,))
        proposal, allowed, log_ratio = _propose(page, problem, target, uniforms, count > 0)
        proposed = factorise(proposal._replace(size=allowed * proposal.size), problem, target)[0]
        accepted = (count == 0) | allowed & accepts(uniforms[7], proposed - evidence + log_ratio)
        size, rows = jnp.where(accepted, proposal.size, page.size), jnp.where(accepted, proposal.rows, page.rows)
        return proposal._replace(size=size, rows=rows), jnp.where(accepted, proposed, evidence), jnp.maximum(peak, size)

    page, _, peak = lax.fori_loop(0, num_moves + 1, move, (page, 0.0, page.size))
    return page, peak


def _propose(page: Page, problem: Problem, target: Target, uniforms: Array, moving: Array) -> tuple[Page, Array, Array]:
    """A changed page, whether it is allowed, and the log of its prior ratio times the Hastings ratio.

    Those removed are an ordered uniform sample of the page. Those added are drawn by the guide's weights, from the
    page's stretch or from the part of it in one cluster: that of the first removed, or else of the first added.
    Only spare rows are written.
    """
    guide, size = problem.guide, page.size
    kind = (uniforms[0] * jnp.where(target.whole, len(MOVES), len(GROWING_MOVES))).astype(int)
    num_removed, num_added, clustered = at(GROWING_MOVES, kind) * moving
    new_size = size - num_removed + num_added
    allowed = (num_removed <= size) & (target.fewest <= new_size) & (new_size <= target.most)

    one, other = (uniforms[1] * size).astype(int), (uniforms[2] * (size - 1)).astype(int)
    positions = [one, other + (other >= one)]
    leaving = [at(guide.places, at(page.variants, at(page.rows, position))) for position in positions]
    anywhere = guide.pick(uniforms[3], target.first, jnp.where(allowed & (num_removed == 0), target.last, target.first))
    anchor = jnp.where(num_removed == 0, anywhere, leaving[0])
    first = jnp.where(clustered, jnp.maximum(at(guide.first, anchor), target.first), target.first)
    last = jnp.where(clustered, jnp.minimum(at(guide.last, anchor), target.last), target.last)
    allowed &= (num_removed < 2) | (first <= leaving[1]) & (leaving[1] < last)
    needed = [(num_removed > 0) & (num_added > 0), num_added > 1]
    entering = [guide.pick(uniforms[3 + i], first, jnp.where(allowed & needed[i], last, first)) for i in range(2)]
    entering[0] = jnp.where(num_removed == 0, anywhere, entering[0])
    newcomers = [at(guide.variants, place) for place in entering]
    allowed &= (num_added < 2) | (entering[0] != entering[1])

    # A variant may take its own place only to change its point on the grid.
    renewing = (len(target.grid) > 1) & (num_removed == 1) & (num_added == 1) & (entering[0] == leaving[0])

    def is_new(position: Array, allowed: Array) -> Array:
        variant = at(page.variants, at(page.rows, position))
        return allowed & ((num_added < 1) | (variant != newcomers[0])) & ((num_added < 2) | (variant != newcomers[1]))

    allowed = lax.fori_loop(0, size * (allowed & ~renewing), is_new, allowed)

    def entry(number: Array) -> tuple[Array, Array]:
        point = (at(uniforms, 5 + number) * len(target.grid)).astype(int)
        return jnp.where(number == 0, *newcomers), at(np.array(target.grid), point)

    page = enter(page, problem, allowed * num_added, entry)
    rows, ratio, log_odds, within = page.rows, jnp.ones(()), 0.0, guide.mass(first, last)
    for i, mass in enumerate([jnp.where(needed[0], within, guide.mass(target.first, target.last)), within]):
        removing, adding, end = i < num_removed, i < num_added, size + num_added - 1 - i
        position = jnp.where(removing, positions[i], end)
        rows = put(put(rows, position, at(rows, end)), end, at(rows, position))
        ratio *= jnp.where(removing, (size - i) * guide.mass(leaving[i], leaving[i] + 1) / mass, 1)
        ratio /= jnp.where(adding, (new_size - i) * guide.mass(entering[i], entering[i] + 1) / mass, 1)
        log_odds += adding * target.log_odds(newcomers[i]) - removing * target.log_odds(at(guide.variants, leaving[i]))
    return page._replace(size=new_size, rows=rows), allowed, log_odds + jnp.log(ratio)
