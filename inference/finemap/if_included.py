"""A variant's effect if it is the one that carries its signal.

The posterior mean effect averages over the draws that leave the variant out, so it is small for one of many proxies.
Here only those draws count that include the variant and none of its rivals: the other members of its signal's credible
set, or of the signal itself if it has no set.
"""

import numpy as np
import pandas as pd
import xarray as xr

from priorzoo.inference.results.odds_ratios import ENDS, Risks

FEWEST_DRAWS = 40  # for a 95% interval
EFFECT = ["effect_if_included", "effect_if_included_sd"]
ODDS_RATIO = ["odds_ratio_if_included", "odds_ratio_if_included_lower", "odds_ratio_if_included_upper"]
LABELS = ["chromosome", "position", "effect_allele", "other_allele"]


def effects_if_included(
    models: xr.Dataset, leads: np.ndarray, members: np.ndarray, wanted: np.ndarray, risks: Risks | None
) -> pd.DataFrame:
    """A row for each of the variants `wanted`, which is NaN if no draw has that variant without a rival.

    Args:
        models: `variant_index` and `effect` (chain, draw, slot).
        leads: (variant,) the lead of each one's signal.
        members: the variants of all the credible sets.
        risks: of a binary trait, to add odds ratios.
    """
    is_rival = ~np.isin(leads, leads[members])
    is_rival[members] = True
    draws = _draws_without_rivals(models, leads, is_rival)
    by_variant = draws[draws.index.isin(wanted)].groupby(level=0)
    table = by_variant.agg(["mean", "std"]).set_axis(EFFECT, axis=1)
    if risks is None:
        return table.reindex(wanted)
    ends = [by_variant.quantile(end).where(by_variant.size() >= FEWEST_DRAWS) for end in ENDS]
    rows, effects = table.index.to_numpy(), np.column_stack([table[EFFECT[0]], *ends])
    ratios = np.empty(effects.shape)
    for lead, own in table.groupby(leads[rows]).indices.items():
        ratios[own] = risks.odds_ratios(rows[own], effects[own], np.flatnonzero((leads == lead) & is_rival))
    return table.assign(**dict(zip(ODDS_RATIO, ratios.T, strict=True))).reindex(wanted)


def _draws_without_rivals(models: xr.Dataset, leads: np.ndarray, is_rival: np.ndarray) -> pd.Series:
    """The sampled effects, indexed by variant, that share their draw with no rival of the same signal."""
    included, effects = (models[name].values.reshape(-1, models.sizes["slot"]) for name in ("variant_index", "effect"))
    draw, slot = np.nonzero(included >= 0)
    variant = included[draw, slot]
    group = np.unique(draw * len(leads) + leads[variant], return_inverse=True)[1]
    is_alone = np.bincount(group, is_rival[variant])[group] == is_rival[variant]
    return pd.Series(effects[draw, slot], variant, float)[is_alone]


def with_effects(sets: pd.DataFrame, variants: pd.DataFrame, details: xr.Dataset) -> pd.DataFrame:
    """Credible sets with each member's place, alleles and effects. `details` has those if included, by `ld_variant`."""
    kept = pd.DataFrame(
        {name: details[name].values for name in EFFECT + ODDS_RATIO if name in details}, details["ld_variant"].values
    )
    known = variants.iloc[sets.index].join(kept)
    return sets.assign(**known.filter([*LABELS, "effect", *EFFECT, "odds_ratio", *ODDS_RATIO]))
