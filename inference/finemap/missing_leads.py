"""Significant variants that were left out of the model, and are stronger than every modelled variant near them.

The model then explains their signal by whichever proxies it has, with confidence and often with several. Nothing is
known of a missing variant's LD, so any variant near it could be such a proxy.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from priorzoo.inputs.selection.regions import respell

SIGNIFICANT = 5e-8
SIGNIFICANT_Z = float(-ndtri(SIGNIFICANT / 2))
REACH = 1_000_000  # base pairs


class MissingLeads(NamedTuple):
    """`variant chromosome position z reason`, and for each modelled variant the row of the lead near it, or -1."""

    table: pd.DataFrame
    nearby: np.ndarray


def find_missing_leads(left_out: pd.DataFrame, variants: pd.DataFrame, z: np.ndarray) -> MissingLeads:
    """From the variants that were left out, and the modelled ones with their z (variant,). The strongest is first."""
    hits = left_out[left_out["z"].abs() > SIGNIFICANT_Z].sort_values("z", key=np.abs, ascending=False, kind="stable")
    chromosomes = respell(pd.concat([variants["chromosome"], hits["chromosome"]]))
    positions, strengths = np.append(variants["position"], hits["position"]), np.abs(np.append(z, hits["z"]))
    count, nearby = len(variants), np.full(len(variants), -1)
    leads: list[int] = []
    for hit in range(count, len(positions)):
        near = _is_near(chromosomes, positions, hit)
        # The hits before this one are at least as strong, and one of them that is missing too stands for it.
        if not (near[leads].any() or np.any(strengths[:count][near[:count]] >= strengths[hit])):
            nearby[near[:count] & (nearby < 0)] = len(leads)
            leads.append(hit)
    return MissingLeads(hits.iloc[np.array(leads, int) - count].reset_index(drop=True), nearby)


def _is_near(chromosomes: np.ndarray, positions: np.ndarray, variant: int) -> np.ndarray:
    """Which variants could lie within `REACH` of this one. An unknown chromosome or position could be any."""
    same = (chromosomes == chromosomes[variant]) | (chromosomes == "") | (chromosomes[variant] == "")
    close = (np.abs(positions - positions[variant]) <= REACH) | (positions < 1) | (positions[variant] < 1)
    return same & close


def merge_proxies(leads: np.ndarray, nearby: np.ndarray, ppi: np.ndarray) -> np.ndarray:
    """Each variant's lead (variant,), once the clusters near a missing lead are one, since they may be one signal."""
    merged, reached = leads.copy(), np.where(nearby >= 0, nearby, nearby[leads])
    for number in np.unique(nearby[nearby >= 0]):
        merged[reached == number] = np.argmax(np.where(nearby == number, ppi, -1))
    return merged
