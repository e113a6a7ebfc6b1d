"""Signals: clusters of variants in LD, which can be certain when none of their members is."""

import numpy as np
import pandas as pd

from priorzoo.inference.selection import bayesian_fdr

LEAST_PROBABILITY = 0.05


def visits(models: np.ndarray, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a draw and the lead of a cluster that it includes, for models (..., slot) padded with -1."""
    models = models.reshape(-1, models.shape[-1])
    draw, slot = np.nonzero(models >= 0)
    return np.divmod(np.unique(draw * len(leads) + leads[models[draw, slot]]), len(leads))


def find_signals(variants: pd.DataFrame, models: np.ndarray, leads: np.ndarray) -> pd.DataFrame:
    """Clusters with the probability that they hold an included variant, indexed by their leads' rows."""
    ppi = variants["ppi"].to_numpy()
    probability = np.bincount(visits(models, leads)[1], minlength=len(leads)) / np.prod(models.shape[:-1])
    kept = np.flatnonzero(probability >= LEAST_PROBABILITY)
    kept = kept[np.argsort(-probability[kept], kind="stable")]
    table = variants.iloc[kept][["variant", "chromosome", "position"]].rename(columns={"variant": "lead"})
    return table.assign(
        num_variants=np.bincount(leads)[kept],
        lead_ppi=ppi[kept],
        probability=probability[kept],
        fdr=bayesian_fdr(1 - probability[kept]),
    ).set_axis(kept)
