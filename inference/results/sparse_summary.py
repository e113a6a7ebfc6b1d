"""A sparse summary of a dense posterior mean (after Hahn and Carvalho 2015, JASA 110:435)."""

import numpy as np
import pandas as pd

from priorzoo.inference.posterior import Posterior
from priorzoo.inference.setup import Setup

MOST_CANDIDATES = 1000
MOST_CHOSEN = 200
CANDIDATE_VALUES = 2**25


def sparse_summary(variants: pd.DataFrame, mean: np.ndarray, posterior: Posterior, setup: Setup) -> pd.DataFrame:
    """Add variants by forward selection, until the summary is as near the mean genetic values as a typical draw is.

    `mean` (variant,) is in the kernels' units.
    """
    design, basis = setup.problem.design, setup.problem.basis
    genetic = np.concatenate(posterior.draws["linear_predictor"]).astype(float)
    genetic -= genetic @ basis.T @ basis
    uncertainty = genetic.var(axis=0).sum()
    count = min(MOST_CANDIDATES, CANDIDATE_VALUES // genetic.shape[1])
    candidates = np.argsort(-(mean**2) * design.norms, kind="stable")[:count]
    target, columns = genetic.mean(axis=0), design.dense(candidates)
    left, axes, residual, shares = design.norms[candidates], np.empty((0, len(target))), target, []
    chosen: list[int] = []
    while len(chosen) < MOST_CHOSEN and residual @ residual > uncertainty:
        gains = (columns @ residual) ** 2 / np.where(left > 1e-8 * design.norms[candidates], left, np.inf)
        if not gains.any():
            break
        chosen.append(int(gains.argmax()))
        axis = columns[chosen[-1]] - axes @ columns[chosen[-1]] @ axes
        axes = np.vstack([axes, axis / np.linalg.norm(axis)])
        residual, left = residual - axes[-1] @ residual * axes[-1], left - (columns @ axes[-1]) ** 2
        shares.append(1 - residual @ residual / (target @ target))
    effects = np.linalg.lstsq(columns[chosen].T, target)[0] * setup.effect_scales[candidates[chosen]]
    table = variants.iloc[candidates[chosen]][["variant", "chromosome", "position"]].reset_index(drop=True)
    return table.assign(effect=effects, share_of_fit=np.array(shares))
