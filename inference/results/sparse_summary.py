"""A sparse summary of a dense posterior mean (Hahn and Carvalho 2015, JASA 110:435)."""

import numpy as np
import pandas as pd

from priorzoo.inference.posterior import Posterior
from priorzoo.inference.setup import Setup

MOST_CANDIDATES = 1000
MOST_CHOSEN = 200
CANDIDATE_VALUES = 2**25


def sparse_summary(variants: pd.DataFrame, mean: np.ndarray, posterior: Posterior, setup: Setup) -> pd.DataFrame:
    """Add variants by forward selection until the 90% interval of the summary's PVE reaches the full model's mean.

    A summary's PVE counts what it misses of the genetic values as noise. `mean` (variant,) is in the kernels' units.
    """
    design, basis = setup.problem.design, setup.problem.basis
    predictor = posterior.draws["linear_predictor"]
    genetic = np.concatenate(predictor).astype(float)
    genetic -= genetic @ basis.T @ basis
    pve = posterior.draws["pve"][:, posterior.predictor_stride * np.arange(predictor.shape[1])].ravel()
    lengths = np.sum(genetic**2, axis=1).clip(1e-300)

    def is_enough(fitted: np.ndarray) -> bool:
        missed = 1 + (fitted @ fitted - 2 * genetic @ fitted) / lengths
        return np.quantile(pve / (1 + pve * missed), 0.95) >= pve.mean()

    count = min(MOST_CANDIDATES, CANDIDATE_VALUES // genetic.shape[1])
    candidates = np.argsort(-(mean**2) * design.norms, kind="stable")[:count]
    target, columns = genetic.mean(axis=0), design.dense(candidates)
    left, axes, chosen, shares = design.norms[candidates], np.empty((0, len(target))), [], []
    residual = target
    while len(chosen) < MOST_CHOSEN and not is_enough(target - residual):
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
