"""Simulated studies with a known truth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy.special import ndtri

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import allocate

NUM_CHROMOSOMES = 22
MIN_CHROMOSOME_VARIANTS = 200
MEAN_BLOCK_VARIANTS = 25


@dataclass(frozen=True, eq=False)
class Simulated:
    """A study, and the true effect of one allele of each variant: on the trait, or on a binary trait's liability."""

    data: Data
    effects: pd.Series

    def save(self, folder: str | Path) -> None:
        """Write genotypes.bed, .bim and .fam, phenotypes.tsv, and truth.tsv with the effects that are not zero."""
        folder, data = Path(folder), self.data
        folder.mkdir(parents=True, exist_ok=True)
        columns = {
            "sid": "variant",
            "chromosome": "chromosome",
            "bp_position": "position",
            "allele_1": "effect_allele",
            "allele_2": "other_allele",
        }
        properties = {key: data.variants[name].tolist() for key, name in columns.items()}
        properties |= {"fid": data.samples.tolist(), "iid": data.samples.tolist()}
        to_bed(folder / "genotypes.bed", data.genotypes.codes.T, properties=properties)
        trait = pd.Series(data.trait, data.samples.rename("IID"), name=data.trait_name)
        trait.astype(int if data.binary else float).to_csv(folder / "phenotypes.tsv", sep="\t")
        self.effects[self.effects != 0].to_csv(folder / "truth.tsv", sep="\t")


def simulate(n: int, p: int, signals: int, pve: float, seed: int, binary: bool = False) -> Simulated:
    """`n` samples at `p` variants in LD blocks, of which `signals` explain the share `pve` of the trait's variance.

    Signals have random signs and, per standard deviation of the genotype, sizes within a factor of two. The trait
    has variance 1 in expectation. A binary trait makes cases of the samples whose liability is above the median.
    """
    if n < 4 or p < 1 or not 0 <= signals <= p:
        raise InputError(f"A simulation needs n >= 4, p >= 1 and 0 <= signals <= p, not {n}, {p} and {signals}.")
    if not 0 <= pve < 1 or (signals == 0) != (pve == 0):
        raise InputError(f"pve must be 0 with no signals, and between 0 and 1 with some; it is {pve} with {signals}.")
    rng = np.random.default_rng(seed)
    chromosomes = 1 + np.arange(p) * np.clip(p // MIN_CHROMOSOME_VARIANTS, 1, NUM_CHROMOSOMES) // p
    counts = _allele_counts(rng, n, chromosomes)
    variants = pd.DataFrame({"variant": [f"snp{j + 1}" for j in range(p)], "chromosome": chromosomes})
    variants["position"] = pd.Series(rng.integers(500, 5000, p)).groupby(chromosomes).cumsum()
    variants["effect_allele"], variants["other_allele"] = rng.choice(["A", "T"], p), rng.choice(["C", "G"], p)

    effects, causal = np.zeros(p), rng.choice(p, signals, replace=False)
    if signals:
        sizes = rng.choice([-1, 1], signals) * rng.uniform(1, 2, signals) / counts[causal].std(axis=1)
        effects[causal] = sizes * np.sqrt(pve) / (sizes @ counts[causal]).std()
    trait = effects[causal] @ counts[causal] + np.sqrt(1 - pve) * rng.standard_normal(n)
    trait = trait > np.median(trait) if binary else trait - trait.mean()
    data = Data(counts.T, trait, binary=binary, variants=variants, samples=[f"id{i + 1}" for i in range(n)])
    return Simulated(data, pd.Series(effects, pd.Index(data.variants["variant"]), name="effect"))


def _allele_counts(rng: np.random.Generator, n: int, chromosomes: np.ndarray) -> np.ndarray:
    """Counts (variant, sample). Within a block, a haplotype's alleles are thresholds of normals that share a factor."""
    p = len(chromosomes)
    counts = allocate(p, n, np.int8)
    starts = np.flatnonzero((rng.random(p) < 1 / MEAN_BLOCK_VARIANTS) | (np.diff(chromosomes, prepend=0) > 0))
    for start, stop in zip(starts, [*starts[1:], p], strict=True):
        size = (stop - start, 1, 1)
        loadings = rng.uniform(0.6, 0.999, size)
        frequencies = np.clip(rng.uniform(0.1, 0.45) + rng.normal(0, 0.04, size), 0.05, 0.5)
        own = rng.standard_normal((stop - start, 2, n))
        latent = loadings * rng.standard_normal((2, n)) + np.sqrt(1 - loadings**2) * own
        block = (latent < ndtri(frequencies)).sum(axis=1)
        # A variant that happens not to vary would be dropped, and fewer than p would be left.
        fixed = np.flatnonzero(np.ptp(block, axis=1) == 0)
        block[fixed, rng.integers(n, size=len(fixed))] = np.abs(block[fixed, 0] - 1)
        counts[start:stop] = block
    return counts
