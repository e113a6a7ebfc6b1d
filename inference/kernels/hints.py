"""Pairs of variants that matter only together, which no look at one variant at a time would find."""

import numpy as np
from scipy.special import expit

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inputs.genotypes import block_slices
from priorzoo.inputs.machine.threads import map_blocks

STRIDE, REACH = 48, 32
SLAB_VARIANCE = 0.25  # of the trait's; opposite effects in tight LD are large or else invisible
MOST_HINTS = 64  # more would drown the variants that the chains have found
SKETCH, BITS = 256, 512
TIGHT, NUM_TIGHT = 0.7, 64  # the absolute correlation of a pair that is sought anywhere, and how many are weighed


def pair_hints(problem: Problem) -> np.ndarray:
    """Roughly, the probability (variant,) of a variant's best pair, against either alone.

    Its partner may be any within `REACH` columns, or one in tight LD wherever that lies.
    """
    design, count = problem.design, problem.predictors.count
    trait = problem.linear_trait()
    trait = trait / np.sqrt(trait @ trait / problem.degrees_of_freedom)
    ridge, price, hints = problem.predictors.variances / SLAB_VARIANCE, np.log(count), np.zeros(count)

    def weigh(window: slice | np.ndarray) -> np.ndarray:
        columns = design.dense(window)
        scores, pivots, gram = columns @ trait, design.norms[window] + ridge[window], columns @ columns.T
        alone = (scores**2 / pivots + np.log(ridge[window] / pivots)) / 2 - price
        # Row i holds what each variant adds once variant i is in.
        slopes = gram / pivots[:, None]
        left = np.maximum(pivots - slopes * gram, ridge[window])
        added = ((scores - slopes * scores[:, None]) ** 2 / left + np.log(ridge[window] / left)) / 2 - price
        either = np.maximum(0, np.maximum.outer(alone, alone))
        best = np.where(np.eye(len(scores)), -np.inf, alone[:, None] + added - either).max(axis=1)
        return expit(best) * (alone < 0)

    windows: list[slice | np.ndarray] = [slice(start, start + STRIDE + REACH) for start in range(0, count, STRIDE)]
    if count > STRIDE + REACH and len(tight := _tight_pairs(design, trait)):
        windows.append(tight)
    for window, found in zip(windows, map_blocks(weigh, windows), strict=True):
        hints[window] = np.maximum(hints[window], found)
    hints[np.argsort(-hints, kind="stable")[MOST_HINTS:]] = 0
    return hints


def _tight_pairs(design: Design, trait: np.ndarray) -> np.ndarray:
    """The variants of those pairs in tight LD whose z-scores differ most, found without comparing every pair.

    Two columns fall on the same side of a random plane unless it cuts the angle between them (Charikar 2002, STOC).
    So once variants are sorted by their sides of 16 planes, those in tight LD are often neighbours.
    """
    sides, z = _sides(design, trait)
    best, partner = np.zeros(len(z)), np.arange(len(z))
    for keys in sides.view(np.uint16).T:
        order = np.argsort(np.minimum(keys, ~keys), kind="stable")  # the choice of allele flips every side
        one, other = order[:-1], order[1:]
        correlations = np.cos(np.pi / BITS * np.bitwise_count(sides[one] ^ sides[other]).sum(axis=1))
        gains = (z[one] - np.sign(correlations) * z[other]) ** 2 / (1.005 - np.abs(correlations))
        better = (np.abs(correlations) > TIGHT) & (gains > best[one])
        best[one[better]], partner[one[better]] = gains[better], other[better]
    chosen = np.argsort(-best, kind="stable")[: min(NUM_TIGHT, np.count_nonzero(best))]
    return np.union1d(chosen, partner[chosen])


def _sides(design: Design, trait: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's sides of `BITS` random planes, packed as (variant, word), and its z-score (variant,)."""
    rng, num_rows = np.random.default_rng(0), design.num_rows
    signs, planes = rng.choice([-1.0, 1.0], num_rows), rng.standard_normal((SKETCH, BITS), np.float32)

    def project(block: slice) -> tuple[np.ndarray, np.ndarray]:
        columns = design.dense(block)
        # Summing the samples into a few bins with random signs keeps the angles, and makes the planes cheap.
        signed = np.pad((columns * signs).astype(np.float32), [(0, 0), (0, -num_rows % SKETCH)])
        return np.packbits(signed.reshape(len(signed), -1, SKETCH).sum(axis=1) @ planes > 0, axis=1), columns @ trait

    sides, scores = zip(*map_blocks(project, block_slices(num_rows, len(design.codes))), strict=True)
    return np.concatenate(sides).view(np.uint64), np.concatenate(scores) / np.sqrt(design.norms)
