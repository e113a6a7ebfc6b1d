"""Signals: clusters of variants in LD, which can be certain when none of their members is."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from priorzoo.inference.selection import bayesian_fdr

LEAST_PROBABILITY = 0.05
PLACED_FDR = 0.05

Correlations = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of some variants with others, (row, column)


def visits(models: np.ndarray, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a draw and the lead of a cluster that it includes, for models (..., slot) padded with -1."""
    models = models.reshape(-1, models.shape[-1])
    draw, slot = np.nonzero(models >= 0)
    return np.divmod(np.unique(draw * len(leads) + leads[models[draw, slot]]), len(leads))


def leads_of_sets(sets: pd.DataFrame) -> np.ndarray:
    """The row of each credible set's most probable variant, for a table that is indexed by the variants' rows."""
    return sets.index[~sets["set"].duplicated()].to_numpy()


def follow_sets(leads: np.ndarray, sets: pd.DataFrame, correlations: Correlations) -> np.ndarray:
    """Each variant's lead (variant,), once every credible set is a cluster of its own.

    LD alone can split a set between clusters, or put two sets in one. So a set's members go to its lead, and the other
    variants of a cluster whose lead is in a set go to the set's lead that they are most correlated with.
    """
    leads, first, members = leads.copy(), leads_of_sets(sets), sets.index.to_numpy()
    if len(others := np.setdiff1d(np.flatnonzero(np.isin(leads, members)), members)):
        leads[others] = first[np.abs(correlations(first, others)).argmax(axis=0)]
    leads[members] = first[sets["set"].to_numpy() - 1]
    return leads


def find_signals(variants: pd.DataFrame, models: np.ndarray, leads: np.ndarray, first: np.ndarray) -> pd.DataFrame:
    """Clusters with the probability that they hold an included variant, indexed by their leads' rows.

    The clusters of the leads `first` are numbered from 1 in that order, and the rest follow by probability.
    """
    ppi = variants["ppi"].to_numpy()
    probability = np.bincount(visits(models, leads)[1], minlength=len(leads)) / np.prod(models.shape[:-1])
    # A PPI is averaged over conditional probabilities, so it is a more precise bound than the share of the draws is.
    np.maximum.at(probability, leads, ppi)
    rest = np.setdiff1d(np.flatnonzero(probability >= LEAST_PROBABILITY), first)
    kept = np.concatenate([first, rest[np.argsort(-probability[rest], kind="stable")]])
    table = variants.iloc[kept][["variant", "chromosome", "position"]].rename(columns={"variant": "lead"})
    return table.assign(
        num_variants=np.bincount(leads)[kept],
        lead_ppi=ppi[kept],
        probability=probability[kept],
        fdr=bayesian_fdr(1 - probability[kept]),
        signal=1 + np.arange(len(kept)),
    ).set_axis(kept)


def count_signals(tables: dict[str, pd.DataFrame]) -> dict[str, float]:
    """How many signals a fit places at an FDR of `PLACED_FDR`, and how many have a credible set."""
    return {
        "fdr": PLACED_FDR,
        "placed": int(np.sum(tables["signals"]["fdr"] <= PLACED_FDR)),
        "with_credible_set": int(tables["credible_sets"]["set"].nunique()),
    }
