"""Tall data as a square-root design: about one row for each variant, with the same X'X, X'y and y'y."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import TypeVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csc_array

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.posterior import Posterior
from priorzoo.inference.setup import Setup
from priorzoo.inputs.genotypes import BLOCK_VALUES, allocate, block_slices, centre
from priorzoo.inputs.machine.threads import map_blocks
from priorzoo.models.likelihood import Gaussian, Likelihood

TALL = 4  # samples for each variant
FEWEST_SAMPLES, MOST_VARIANTS = 2000, 5000
MOST_KEPT_BYTES = 2**27
GRAM_ROWS = 2048
PREDICTOR_VALUES, PREDICTOR_DRAWS = 2**19, (16, 128)  # of each chain


Result = TypeVar("Result")


def kept_for_latest(function: Callable[[Design], Result]) -> Callable[[Design], Result]:
    """The function, with its result for the latest small design kept, since many traits share their genotypes."""
    latest: list[tuple[Design, Result]] = []

    @wraps(function)
    def keeping(design: Design) -> Result:
        same = (x for earlier, x in latest[:] if earlier is design or all(map(np.array_equal, earlier, design)))
        if (result := next(same, None)) is None:
            result = function(design)
        latest[:] = [(design, result)] if is_kept(design) else []
        return result

    return keeping


@kept_for_latest
def gram_of(design: Design) -> np.ndarray:
    """X'X (variant, variant), read-only."""
    gram = make_gram(design)
    gram.flags.writeable = False
    return gram


def make_gram(design: Design) -> np.ndarray:
    codes, gram = design.codes, np.zeros((len(design.codes),) * 2)
    # Sums of allele counts over a block are exact in single precision, which is twice as fast.
    counts = codes.dtype == np.int8 and codes.min() >= 0 and codes.max() <= 2

    def product(rows: slice) -> np.ndarray:
        part = design._replace(codes=codes[:, rows], covariates=design.covariates[:, rows])
        columns = part.codes.astype(np.float32) if counts else part.dense()
        return columns @ columns.T

    for term in map_blocks(product, block_slices(1, codes.shape[1], GRAM_ROWS)):
        gram += term
    if counts:
        gram -= codes.shape[1] * np.outer(design.centres, design.centres)
        gram *= np.outer(design.scales, design.scales)
        gram -= design.loadings @ design.loadings.T
    return gram


def is_kept(design: Design) -> bool:
    return design.codes.nbytes + 8 * len(design.codes) ** 2 <= MOST_KEPT_BYTES


def scores_of(problem: Problem) -> np.ndarray:
    """X'y (variant,), for a trait from which the covariates are projected out."""
    design, trait = problem.design, problem.trait
    blocks = block_slices(*design.codes.shape[::-1])
    products = np.concatenate([centre(design.codes[block], design.means[block]) @ trait for block in blocks])
    return design.scales * (products + (design.means - design.centres) * trait.sum())


def predictor_stride(num_draws: int, num_rows: int) -> int:
    """Of a chain's draws, one in this many gets a value for every sample."""
    return max(1, num_draws // int(np.clip(PREDICTOR_VALUES // num_rows, *PREDICTOR_DRAWS)))


def fitted_values(design: Design, effects: np.ndarray) -> np.ndarray:
    """X effects (chain, draw, sample) in single precision, for effects (chain, draw, variant)."""
    rows, used = effects.reshape(-1, effects.shape[-1]).astype(np.float32), np.flatnonzero(effects.any(axis=(0, 1)))
    values = np.zeros((len(rows), design.codes.shape[1]), np.float32)
    rows = csc_array(rows) if np.count_nonzero(rows) < rows.size / 20 else rows
    for block in block_slices(values.shape[1], len(used), max(BLOCK_VALUES, values.size)):
        values += rows[:, used[block]] @ design.dense(used[block]).astype(np.float32)
    return values.reshape(*effects.shape[:-1], -1)


def through_square_root(sample: Callable[[Problem], Posterior], setup: Setup, likelihood: Likelihood) -> Posterior:
    """`sample(setup.problem)`, on the square-root design if the trait is continuous and the samples are many."""
    problem = setup.problem
    design, (count, num_rows) = problem.design, problem.design.codes.shape
    if not isinstance(likelihood, Gaussian) or num_rows < max(FEWEST_SAMPLES, TALL * count) or count > MOST_VARIANTS:
        return sample(problem)
    spread = np.sqrt(design.norms)
    # Cholesky with pivoting stops at the variants that the earlier ones determine.
    factor, order, rank, _ = dpstrf(gram_of(design) / np.outer(spread, spread), tol=1e-11)
    order = order - 1
    factor, independent = np.triu(factor[:rank]) * spread[order], order[:rank]

    # One more row holds what no variant explains, and one for each covariate keeps the degrees of freedom.
    width = rank + 1 + len(problem.basis)
    codes, trait = allocate(count, width, np.float64), np.zeros(width)
    codes[order, :rank], codes[:, rank:] = factor.T, 0
    trait[:rank] = solve_triangular(factor[:, :rank], setup.scores[independent], trans="T")
    trait[rank] = np.sqrt(max(0, problem.trait @ problem.trait - trait @ trait))
    short = Design.of_columns(codes, design.norms)
    posterior = sample(problem._replace(design=short, trait=trait, basis=np.eye(width)[rank + 1 :]))

    predictor = posterior.draws["linear_predictor"]
    stride = predictor_stride(predictor.shape[1], num_rows)
    predictor = predictor[:, ::stride, :rank]
    effects = np.zeros((*predictor.shape[:2], count))
    effects.reshape(-1, count)[:, independent] = solve_triangular(factor[:, :rank], predictor.reshape(-1, rank).T).T
    draws = posterior.draws | {"linear_predictor": fitted_values(design, effects)}
    return replace(posterior, draws=draws, predictor_stride=stride * posterior.predictor_stride)
