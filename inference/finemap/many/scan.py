"""Finding loci: prune by LD, scan the variants one by one, and widen each hit into a region to refine."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import ndtri

from priorzoo.inference.setup import set_up
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.selection.loci import GenomeStatistics
from priorzoo.inputs.selection.regions import Region, members, respell

FEWEST_CONTROLS = 2000
REACH = 10  # windows, over which a lead prunes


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
    chromosomes, positions = respell(variants["chromosome"]), variants["position"].to_numpy()
    if not chromosomes.any():
        raise InputError("A scan needs chromosomes and positions, and the variants have none.")
    centred = study.genotypes.centred if isinstance(study, Data) else study.centred
    is_hit, leads, spans, unplaced = np.abs(z) > -ndtri(threshold / 2), np.full(len(z), -1), [], {}
    for chromosome in pd.unique(chromosomes[is_hit]):
        # A variant without a position belongs wherever its LD says.
        rows = np.flatnonzero((chromosomes == chromosome) & (is_hit | (positions < 1)))
        unit = centred(rows).astype(np.float32)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True).clip(1e-30)
        for k in np.argsort(-np.abs(z[rows]), kind="stable"):
            if leads[lead := rows[k]] >= 0 or positions[lead] < 1:
                continue
            near = (leads[rows] < 0) & (
                (abs(positions[rows] - positions[lead]) <= REACH * window) | (positions[rows] < 1)
            )
            pruned = np.append(rows[near][(unit[near] @ unit[k]) ** 2 >= prune], lead)
            leads[pruned], placed = lead, positions[pruned][positions[pruned] >= 1]
            spans.append((chromosome, max(1, placed.min() - window), placed.max() + window, lead))
            unplaced[lead] = pruned[positions[pruned] < 1]

    merged: list[list] = []
    for chromosome, start, end, lead in sorted(spans, key=lambda span: (len(span[0]), *span)):
        if not merged or merged[-1][0] != chromosome or start > merged[-1][2]:
            merged.append([chromosome, start, end, []])
        merged[-1][2:] = max(end, merged[-1][2]), [*merged[-1][3], lead]
    regions = [Region.of(variants["chromosome"].iloc[own[0]], start, end) for _, start, end, own in merged]
    inside = members(regions, variants, "the study") if regions else []
    loci = {
        region: np.sort(np.concatenate([rows, *(unplaced[lead] for lead in span[3])]))
        for region, rows, span in zip(regions, inside, merged, strict=True)
    }
    names = np.where(leads >= 0, variants["variant"].to_numpy(object)[leads], "")
    hits = variants[["variant", "chromosome", "position"]].assign(z=z, lead=names)[is_hit]
    return loci, hits.reset_index(drop=True)


def z_scores(study: Data | GenomeStatistics) -> tuple[np.ndarray, float]:
    """The scan's statistics (variant,), and the factor by which their squares were deflated.

    Relatives and ancestry inflate a marginal test, so the scan of a genome's genotypes uses genomic control (Devlin and
    Roeder 1999, Biometrics 55:997). Summary statistics are taken as their program corrected them.
    """
    if not isinstance(study, Data):
        return study.variants["z"].where(study.variants["reason"] != "not an additive test").fillna(0).to_numpy(), 1.0
    setup = set_up(study, True, True, None)
    problem = setup.problem
    trait = problem.trait - (problem.basis @ problem.trait) @ problem.basis
    z = setup.scores / np.sqrt(problem.design.norms * (trait @ trait) / problem.degrees_of_freedom)
    is_genome = len(z) >= FEWEST_CONTROLS and study.variants["chromosome"].nunique() > 2
    inflation = max(1.0, float(np.median(z**2) / ndtri(0.75) ** 2)) if is_genome else 1.0
    return z / inflation**0.5, inflation
