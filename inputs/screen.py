"""The one pass that reads a source into `Genotypes` and finds the variants that carry no information."""

from dataclasses import dataclass

import numpy as np

from priorzoo.inputs.coding import counts_major, recode
from priorzoo.inputs.columns import COLLINEAR, ROUNDING
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.genotypes import (
    BLOCK_VALUES,
    Genotypes,
    allocate,
    block_slices,
    centre,
    is_missing,
    observed_means,
)
from priorzoo.inputs.labels import as_text

REASONS = np.array(["", "no calls", "too many missing calls", "does not vary", "rare", "explained by the covariates"])


@dataclass(frozen=True, eq=False)
class Screened:
    """Kept genotypes; for each variant read, why it was dropped ("" if kept) and whether its alleles were swapped."""

    genotypes: Genotypes
    reasons: np.ndarray
    swapped: np.ndarray
    imputed_calls: int
    duplicates: int


def screen(
    source: Source, rows: np.ndarray, coding: str, basis: np.ndarray, maf: float = 0, max_missing: float = 1
) -> Screened:
    """Read the samples in `rows` (n,). `basis` (n, c) is orthonormal and spans the centred covariates."""
    num_samples, num_read = len(rows), len(source.variants)
    codes = allocate(num_read, num_samples, source.dtype)
    means, variances, fingerprints = np.empty(num_read), np.empty(num_read), np.empty((num_read, 2))
    reasons, swapped = np.zeros(num_read, np.int8), np.zeros(num_read, bool)
    directions = np.column_stack([np.random.default_rng(0).standard_normal((num_samples, 2)), basis])
    order = as_text(source.samples)[rows].argsort()
    num_kept = imputed_calls = 0
    # Opening a file costs more than a cache-sized block does, so several blocks are read at once.
    for chunk in block_slices(num_samples, num_read, 32 * BLOCK_VALUES):
        calls = source.read(rows, np.arange(chunk.start, chunk.stop))
        for part in block_slices(num_samples, len(calls)):
            block, here = calls[part], slice(chunk.start + part.start, chunk.start + part.stop)
            rare = _minor_frequencies(block, source.name) < maf - 1e-12 if maf else np.zeros(len(block), bool)
            if coding != "additive":
                swapped[here] = counts_major(block, order)
                block = recode(block, swapped[here], coding)
            means[here] = observed_means(block)
            centred = centre(block, means[here])
            squares, projections = np.einsum("ij,ij->i", centred, centred), centred @ directions
            missing = is_missing(block)
            num_missing = missing.sum(axis=1) if missing.any() else np.zeros(len(block), int)
            constant = squares <= num_samples * (ROUNDING * means[here]) ** 2
            explained = squares - (projections[:, 2:] ** 2).sum(axis=1) <= COLLINEAR**2 * squares
            faults = [num_missing == num_samples, num_missing / num_samples > max_missing, constant, rare, explained]
            reasons[here] = np.select(faults, [1, 2, 3, 4, 5])
            variances[here] = squares / num_samples
            fingerprints[here] = np.abs(projections[:, :2]) / np.sqrt(np.where(constant, 1, squares))[:, None]
            if block.dtype != np.int8:
                block = np.where(missing, means[here, None], block)
            keep = reasons[here] == 0
            codes[num_kept : num_kept + keep.sum()] = block[keep]
            num_kept += int(keep.sum())
            imputed_calls += int(num_missing[keep].sum())
    kept = reasons == 0
    genotypes = Genotypes(codes[:num_kept], means[kept], variances[kept])
    return Screened(genotypes, REASONS.astype(object)[reasons], swapped, imputed_calls, _repeats(fingerprints[kept]))


def _minor_frequencies(codes: np.ndarray, where: str) -> np.ndarray:
    if (((codes < 0) | (codes > 2.001)) & ~is_missing(codes)).any():
        raise InputError(f"An allele frequency needs counts from 0 to 2, but {where} has other values.")
    means = observed_means(codes)
    return np.minimum(means, 2 - means) / 2


def _repeats(fingerprints: np.ndarray) -> int:
    """How many variants repeat another. Perfectly correlated ones have equal random projections (variant, 2)."""
    ordered = fingerprints[fingerprints[:, 0].argsort()]
    return int((np.abs(np.diff(ordered, axis=0)) < 1e-11).all(axis=1).sum())
