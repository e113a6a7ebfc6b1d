"""Signals: clusters of variants in LD, which can be certain when none of their members is."""

import numpy as np
import pandas as pd

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.guide import clump
from priorzoo.inference.selection import bayesian_fdr

LEAST_PROBABILITY = 0.05


def find_signals(variants: pd.DataFrame, models: np.ndarray, design: Design) -> pd.DataFrame:
    """Clusters with the probability that they hold an included variant, from models (..., slot) padded with -1."""
    ppi = variants["ppi"].to_numpy()
    leads, models = clump(design, ppi), models.reshape(-1, models.shape[-1])
    draw, slot = np.nonzero(models >= 0)
    visits = np.unique(draw * len(leads) + leads[models[draw, slot]]) % len(leads)
    probability = np.bincount(visits, minlength=len(leads)) / len(models)
    kept = np.flatnonzero(probability >= LEAST_PROBABILITY)
    kept = kept[np.argsort(-probability[kept], kind="stable")]
    table = variants.iloc[kept][["variant", "chromosome", "position"]].rename(columns={"variant": "lead"})
    return table.assign(
        num_variants=np.bincount(leads)[kept],
        lead_ppi=ppi[kept],
        probability=probability[kept],
        fdr=bayesian_fdr(1 - probability[kept]),
    ).reset_index(drop=True)
