"""Tall data as a square-root design: about one row for each variant, with the same X'X, X'y and y'y."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.posterior import Posterior
from priorzoo.inputs.genotypes import allocate, block_slices
from priorzoo.models.likelihood import Gaussian, Likelihood

TALL = 4  # samples for each variant
FEWEST_SAMPLES, MOST_VARIANTS = 2000, 5000
PREDICTOR_VALUES = 2**20  # of each chain


def sufficient_statistics(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """X'X (variant, variant) and X'y (variant,)."""
    design, count = problem.design, problem.predictors.count
    gram, scores = np.zeros((count, count)), np.zeros(count)
    for rows in block_slices(count, len(problem.trait), 2**21):
        columns = design._replace(codes=design.codes[:, rows], covariates=design.covariates[:, rows]).dense()
        gram += columns @ columns.T
        scores += columns @ problem.trait[rows]
    return gram, scores


def through_square_root(sample: Callable[[Problem], Posterior], problem: Problem, likelihood: Likelihood) -> Posterior:
    """`sample(problem)`, on the square-root design if the trait is continuous and the samples are many."""
    design, (count, num_rows) = problem.design, problem.design.codes.shape
    if not isinstance(likelihood, Gaussian) or num_rows < max(FEWEST_SAMPLES, TALL * count) or count > MOST_VARIANTS:
        return sample(problem)
    gram, scores = sufficient_statistics(problem)
    spread = np.sqrt(design.norms)
    spectrum, axes = np.linalg.eigh(gram / spread / spread[:, None])
    kept = spectrum > 1e-12 * spectrum[-1]
    roots, axes, rank = np.sqrt(spectrum[kept]), axes[:, kept], int(kept.sum())
    inverse = axes / roots / spread[:, None]

    # One more row holds what no variant explains, and one for each covariate keeps the degrees of freedom.
    width = rank + 1 + len(problem.basis)
    codes, trait, zeros = allocate(count, width, np.float64), np.zeros(width), np.zeros(count)
    codes[:, :rank], codes[:, rank:], trait[:rank] = axes * roots * spread[:, None], 0, scores @ inverse
    trait[rank] = np.sqrt(max(0, problem.trait @ problem.trait - trait @ trait))
    short = Design(codes, zeros, zeros, zeros + 1, np.zeros((0, width)), np.zeros((count, 0)), design.norms)
    posterior = sample(problem._replace(design=short, trait=trait, basis=np.eye(width)[rank + 1 :]))

    predictor = posterior.draws["linear_predictor"]
    stride = max(1, predictor.shape[1] // max(16, PREDICTOR_VALUES // num_rows))
    effects = predictor[:, ::stride, :rank] @ inverse.T
    lifted = sum(effects[..., block] @ design.dense(block) for block in block_slices(num_rows, count, 2**22))
    draws = posterior.draws | {"linear_predictor": np.asarray(lifted, np.float32)}
    return replace(posterior, draws=draws, predictor_stride=stride * posterior.predictor_stride)
