"""The table of each variant's own test."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, stdtr

from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.polygenic.scan import Scan
from priorzoo.inference.setup import Setup
from priorzoo.inputs.data import Data
from priorzoo.inputs.genotypes import block_slices
from priorzoo.inputs.saddlepoint import NORMAL_RANGE, saddlepoint_z

NEWTON_STEPS = 25


def marginal_scan(data: Data, setup: Setup, scan: Scan | None = None) -> pd.DataFrame:
    """`variant effect standard_error z p_value`, by least squares with the covariates unless another `scan` is given.

    If that is a mixed model, `unadjusted_z` has the z of least squares. For a binary trait the effects are those on its
    0/1 values, and the z and p-value are from the saddlepoint of the score's own distribution.
    """
    problem, plain = setup.problem, Scan.of(setup.problem, setup.scores)
    scan, freedom = scan or plain, problem.degrees_of_freedom
    effect, error = scan.regress(freedom)
    z = effect / error
    if data.binary:
        z = case_control_z(problem, scan.standardised(freedom))
    p_value = 2 * ndtr(-abs(z)) if data.binary else 2 * stdtr(freedom - 1, -abs(z))
    scales = setup.effect_scales
    table = data.variants[["variant"]].assign(
        effect=scales * effect, standard_error=scales * error, z=z, p_value=p_value
    )
    return table.assign(unadjusted_z=np.divide(*plain.regress(freedom))) if scan.is_mixed else table


def case_control_z(problem: Problem, z: np.ndarray) -> np.ndarray:
    """Standardised scores (variant,) as the normal deviates that have the same tails under the covariates' model."""
    risks, basis, calibrated = _null_risks(problem), problem.basis, z.copy()
    weights, far = risks * (1 - risks), np.flatnonzero(np.abs(z) >= NORMAL_RANGE)
    projection = np.linalg.solve((basis * weights) @ basis.T, basis * weights)
    for block in block_slices(len(risks), len(far)):
        columns = problem.design.dense(far[block])
        columns -= columns @ projection.T @ basis
        calibrated[far[block]] = saddlepoint_z(columns, risks, z[far[block]] * np.sqrt(columns**2 @ weights))
    return calibrated


def _null_risks(problem: Problem) -> np.ndarray:
    """(sample,) by logistic regression on the covariates, with a weak ridge in case one of them separates the cases."""
    basis, start = problem.basis, logit(problem.trait.mean())
    coefficients, ridge = np.zeros(len(basis)), 0.01 / len(problem.trait)
    for _ in range(NEWTON_STEPS):
        risks = expit(start + coefficients @ basis)
        curvature = (basis * risks * (1 - risks)) @ basis.T + ridge * np.eye(len(basis))
        step = np.linalg.solve(curvature, basis @ (problem.trait - risks) - ridge * coefficients)
        # Newton's steps can overshoot where risks are small, so none may move a log odds by more than 2.
        coefficients += step / max(1, np.abs(step @ basis).max() / 2)
    return expit(start + coefficients @ basis).clip(1e-9, 1 - 1e-9)
