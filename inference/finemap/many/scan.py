"""Finding loci: prune by LD, scan the variants one by one, and widen each hit into a region to refine."""

from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.selection.loci import GenomeStatistics
from priorzoo.inputs.selection.regions import Region, members, respell

REACH = 10  # windows, over which a lead prunes


class _Span(NamedTuple):
    chromosome: str
    start: int
    end: int
    leads: list[int]


def scan(
    study: Data | GenomeStatistics, z: np.ndarray, threshold: float, prune: float, window: int
) -> tuple[dict[Region, np.ndarray], pd.DataFrame]:
    """The rows of each locus, and the hits: `variant chromosome position z lead`.

    Pruning takes the variants in order of evidence, so that each cluster in LD keeps its best tag, and only those that
    pass the scan need be compared. A locus spans a lead and the hits that it pruned, with a window on both sides.
    """
    if not all(isinstance(value, Real) for value in (threshold, prune, window)) or not (
        0 < threshold < 1 and 0 < prune <= 1 and window >= 1
    ):
        raise InputError(
            f"threshold and prune must lie in (0, 1], and window be positive: {threshold}, {prune}, {window}."
        )
    variants = study.variants
    if not respell(variants["chromosome"]).any():
        raise InputError("A scan needs chromosomes and positions, and the variants have none.")
    is_hit = np.abs(z) > -ndtri(threshold / 2)
    leads = _prune(study, z, is_hit, prune, REACH * window)
    names = np.where(leads >= 0, variants["variant"].to_numpy(object)[leads], "")
    hits = variants[["variant", "chromosome", "position"]].assign(z=z, lead=names)[is_hit]
    return _loci(variants, leads, window), hits.reset_index(drop=True)


def _prune(study: Data | GenomeStatistics, z: np.ndarray, is_hit: np.ndarray, prune: float, reach: int) -> np.ndarray:
    """Each variant's lead (variant,), or -1. A variant without a position belongs wherever its LD says."""
    chromosomes, positions = respell(study.variants["chromosome"]), study.variants["position"].to_numpy()
    centred = study.genotypes.centred if isinstance(study, Data) else study.centred
    leads, unplaced = np.full(len(z), -1), positions < 1
    for chromosome in pd.unique(chromosomes[is_hit]):
        rows = np.flatnonzero((chromosomes == chromosome) & (is_hit | unplaced))
        unit = centred(rows).astype(np.float32)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True).clip(1e-30)
        for place in np.argsort(-np.abs(z[rows]), kind="stable"):
            if leads[lead := rows[place]] >= 0 or unplaced[lead]:
                continue
            near = (leads[rows] < 0) & ((abs(positions[rows] - positions[lead]) <= reach) | unplaced[rows])
            leads[rows[near][(unit[near] @ unit[place]) ** 2 >= prune]] = leads[lead] = lead
    return leads


def _loci(variants: pd.DataFrame, leads: np.ndarray, window: int) -> dict[Region, np.ndarray]:
    """The rows of the region around each lead and what it pruned. Regions that overlap merge."""
    chromosomes, positions = respell(variants["chromosome"]), variants["position"].to_numpy()
    placed, unplaced = (np.flatnonzero((leads >= 0) & side) for side in (positions >= 1, positions < 1))
    ends = pd.Series(positions[placed]).groupby(leads[placed]).agg(["min", "max"])
    spans = [
        _Span(chromosomes[lead], max(1, low - window), high + window, [lead]) for lead, low, high in ends.itertuples()
    ]
    merged: list[_Span] = []
    for span in sorted(spans, key=lambda span: (len(span.chromosome), span)):
        if merged and merged[-1].chromosome == span.chromosome and span.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end), leads=merged[-1].leads + span.leads)
        else:
            merged.append(span)
    regions = [Region.of(variants["chromosome"].iloc[span.leads[0]], span.start, span.end) for span in merged]
    inside = members(regions, variants, "the study") if regions else []
    return {
        region: np.union1d(rows, unplaced[np.isin(leads[unplaced], span.leads)])
        for region, rows, span in zip(regions, inside, merged, strict=True)
    }
