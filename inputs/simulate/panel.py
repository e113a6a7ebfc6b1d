"""Genotypes to simulate on: drawn in LD blocks, or taken from the user's."""

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import open_genotypes
from priorzoo.inputs.files.sources import Source, from_matrix
from priorzoo.inputs.genotypes import allocate, block_slices
from priorzoo.inputs.screen import screen
from priorzoo.inputs.simulate.settings import require_within

NUM_CHROMOSOMES = 22
MIN_CHROMOSOME_VARIANTS = 200
MEAN_BLOCK_VARIANTS = 25
FEWEST_TEST_SAMPLES = 50


@dataclass(frozen=True, eq=False)
class Panel:
    """Genotypes (variant, sample) to simulate on, and those of further samples from the same population."""

    codes: np.ndarray
    variants: pd.DataFrame
    samples: Any
    test_codes: np.ndarray
    test_samples: Any


def draw_panel(
    rng: np.random.Generator,
    n: int | None,
    p: int | None,
    genotypes: Any = None,
    maf: float | None = None,
    test_samples: int = 0,
    test_rng: np.random.Generator | None = None,
) -> Panel:
    """Simulated genotypes, or a part of the user's. The test samples change nothing in the others."""
    require_within(Integral, 4, 10**8, n=n)
    require_within(Integral, 1, 10**8, p=p)
    require_within(Real, 0, 0.5, maf=maf)
    if genotypes is not None:
        return _own_panel(rng, as_source(genotypes), n, p, maf or 0, test_samples)
    if n is None or p is None:
        raise InputError("A simulation needs n and p, or genotypes.")
    counts, test_counts = allocate(p, n, np.int8), allocate(p, test_samples, np.int8)
    chromosomes = 1 + np.arange(p) * count_chromosomes(p) // p
    starts = np.flatnonzero((rng.random(p) < 1 / MEAN_BLOCK_VARIANTS) | (np.diff(chromosomes, prepend=0) > 0))
    for start, stop in zip(starts, [*starts[1:], p], strict=True):
        size = (stop - start, 1, 1)
        loadings = rng.uniform(0.6, 0.999, size)
        frequencies = np.clip(rng.uniform(0.1, 0.45) + rng.normal(0, 0.04, size), 0.05, 0.5)
        counts[start:stop] = make_vary(rng, _allele_counts(rng, n, loadings, frequencies))
        if test_rng and test_samples:
            test_counts[start:stop] = _allele_counts(test_rng, test_samples, loadings, frequencies)
    variants = pd.DataFrame({"variant": [f"snp{j + 1}" for j in range(p)], "chromosome": chromosomes})
    variants["position"] = pd.Series(rng.integers(500, 5000, p)).groupby(chromosomes).cumsum()
    variants["effect_allele"], variants["other_allele"] = rng.choice(["A", "T"], p), rng.choice(["C", "G"], p)
    names = [f"id{i + 1}" for i in range(n + test_samples)]
    return Panel(counts, variants, names[:n], test_counts, names[n:])


def count_chromosomes(num_variants: int) -> int:
    """Over how many chromosomes a simulated genome is spread."""
    return min(max(1, num_variants // MIN_CHROMOSOME_VARIANTS), NUM_CHROMOSOMES)


def make_vary(rng: np.random.Generator, codes: np.ndarray) -> np.ndarray:
    """Change one call, in place, of each variant of (variant, sample) that is constant, since it would be dropped."""
    fixed = np.flatnonzero(np.ptp(codes, axis=1) == 0)
    codes[fixed, rng.integers(codes.shape[1], size=len(fixed))] = np.abs(codes[fixed, 0] - 1)
    return codes


def independent_calls(rng: np.random.Generator, frequencies: np.ndarray, n: int) -> np.ndarray:
    """Calls (variant, sample) with no LD, for frequencies (variant, population). The samples alternate among those."""
    codes = allocate(len(frequencies), n, np.int8)
    population = np.arange(n) % frequencies.shape[1]
    for block in block_slices(n, len(codes)):
        own = frequencies[block][:, population]
        codes[block] = np.sum(rng.random((2, *own.shape)) < own, axis=0)
    return codes


def as_source(genotypes: Any) -> Source:
    """A genotype file, the kept genotypes of a `Data`, or a matrix (sample, variant)."""
    if isinstance(genotypes, str | Path | Source):
        return open_genotypes(genotypes)
    if isinstance(genotypes, Data):
        return from_matrix(genotypes.genotypes.codes.T, genotypes.variants, genotypes.samples)
    return from_matrix(genotypes)


def _allele_counts(rng: np.random.Generator, n: int, loadings: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Counts (variant, sample) of one block. A haplotype's alleles are thresholds of normals that share a factor."""
    own = rng.standard_normal((len(loadings), 2, n))
    latent = loadings * rng.standard_normal((2, n)) + np.sqrt(1 - loadings**2) * own
    return (latent < ndtri(frequencies)).sum(axis=1)


def _own_panel(
    rng: np.random.Generator, source: Source, n: int | None, p: int | None, maf: float, test_samples: int
) -> Panel:
    """The samples do not follow the seed, so that the same variants vary and all replicates have one shape."""
    num_samples, num_variants = len(source.samples), len(source.variants)
    if (n or 4) > num_samples:
        raise InputError(f"{source.name} has {num_samples:,} samples, and {n or 4:,} are needed.")
    rows, spare = map(np.sort, np.split(np.random.default_rng(0).permutation(num_samples), [n or num_samples]))
    spare = spare if len(spare) >= FEWEST_TEST_SAMPLES else rows
    spare = np.sort(np.random.default_rng(0).permutation(spare)[:test_samples])
    width = p or num_variants
    start = int(rng.integers(max(0, num_variants - width) + 1))
    # Only as much of the file is read as it takes to find p variants that vary.
    while True:
        columns = np.arange(max(0, min(start, num_variants - width)), min(start + width, num_variants))
        screened = screen(source.restricted(columns).narrowed(rows), rows, "additive", np.zeros((len(rows), 0)), maf)
        kept = columns[screened.reasons == ""]
        if len(kept) >= (p or 1):
            break
        if width >= num_variants:
            raise InputError(
                f"{len(kept):,} variants of {source.name} vary in the {len(rows):,} samples"
                f"{' and pass maf' * bool(maf)}, and {p or 1:,} are needed."
            )
        width *= 2
    first = min(int(np.searchsorted(kept, start)), len(kept) - p) if p else 0
    run = slice(first, first + (p or len(kept)))
    kept = kept[run]
    held_out = source.restricted(kept).narrowed(spare) if test_samples else source
    test_codes = allocate(len(kept), len(spare), held_out.dtype)
    for block in block_slices(len(spare), len(kept) if test_samples else 0):
        test_codes[block] = held_out.read(spare, np.arange(block.start, block.stop))
    variants = source.variants.iloc[kept].reset_index(drop=True)
    return Panel(screened.genotypes.codes[run], variants, source.samples[rows], test_codes, source.samples[spare])
