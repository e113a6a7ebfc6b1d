"""Whole genomes of samples that are not independent: relatives, and two populations."""

from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import zscore

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.files.text import read_rows
from priorzoo.inputs.genotypes import centre, observed_means
from priorzoo.inputs.simulate.effects import draw_effects, genetic_values
from priorzoo.inputs.simulate.panel import (
    Panel,
    as_source,
    count_chromosomes,
    draw_panel,
    independent_calls,
    make_vary,
)
from priorzoo.inputs.simulate.settings import refuse_idle, require_within
from priorzoo.inputs.simulate.worlds.world import World, evenly_placed, of_individuals, sample_ids

SIMULATED_SAMPLES, SIMULATED_VARIANTS = 1000, 4400
SIBLINGS = 25  # in a simulated family
CROSSOVER = 0.005  # between neighbouring variants, so that a simulated chromosome has about one in each meiosis


def relatives(
    rng: np.random.Generator,
    *,
    genotypes: Any = None,
    n: int | None = None,
    p: int | None = None,
    maf: float = 0.01,
    signals: int = 0,
    signal_pve: float = 0.08,
    background: float = 0.5,
    prevalence: float | None = None,
) -> World:
    """A polygenic trait of variance about 1, in the related samples of `genotypes` or in simulated families.

    Args:
        signal_pve: the share of the variance that each signal explains.
        background: the share that normal effects of all the variants explain.
        prevalence: make cases of this share of the samples, those with the highest values.
    """
    require_within(Real, 0, 1, signal_pve=signal_pve, prevalence=prevalence)
    residual = 1 - background - signals * signal_pve
    if residual <= 0:
        raise InputError("The background and the signals must together explain less than all of the variance.")
    panel = _related_panel(rng, genotypes, n, p, maf)
    codes, means = panel.codes, observed_means(panel.codes)
    require_within(Integral, 0, len(codes), signals=signals)
    causal = np.sort(rng.choice(len(codes), signals, replace=False))
    effects = draw_effects(rng, codes, means, causal[:0], pve=background, background=1)
    spreads = centre(codes[causal], means[causal]).std(axis=1)
    effects[causal] += rng.choice([-1, 1], signals) * np.sqrt(signal_pve) / spreads
    trait = genetic_values(codes, means, effects[:, None])[:, 0]
    trait += np.sqrt(residual) * rng.standard_normal(len(trait))
    if prevalence is not None:
        if not 2 <= prevalence * len(trait) <= len(trait) - 2:
            raise InputError(
                f"A prevalence of {prevalence} leaves under two cases or controls in {len(trait)} samples."
            )
        trait = (trait > np.quantile(trait, 1 - prevalence)).astype(int)
    return of_individuals(codes, trait, causal, panel.variants, panel.samples)


def shared_environment(
    rng: np.random.Generator,
    *,
    genotypes: Any = None,
    n: int | None = None,
    p: int | None = None,
    maf: float = 0.01,
    families: Any = None,
    shared: float = 0.25,
) -> World:
    """No variant has an effect, but each family has one, and the analyst is not told the families.

    Args:
        families: a label for each sample of `genotypes`. By default, the first column of their .fam file.
        shared: the share of the variance that lies between families.
    """
    refuse_idle(genotypes is not None, "genotypes", families=families)
    require_within(Real, 0, 1, shared=shared)
    source = None if genotypes is None else as_source(genotypes)
    panel = _related_panel(rng, source, n, p, maf)
    if source is None:
        family = np.arange(len(panel.samples)) // SIBLINGS
    else:
        family = _families(source, families)[source.samples.isin(panel.samples)]
    if not 1 < len(np.unique(family)) < len(family):
        raise InputError("A shared environment needs two families or more, of which some have several members.")
    environment = zscore(rng.standard_normal(family.max() + 1)[family])
    trait = np.sqrt(shared) * environment + np.sqrt(1 - shared) * rng.standard_normal(len(family))
    return of_individuals(panel.codes, trait, [], panel.variants, panel.samples)


def two_populations(
    rng: np.random.Generator, *, n: int = 2000, p: int = 5000, fst: float = 0.02, difference: float = 0.5
) -> World:
    """No variant has an effect, but two populations of equal size differ by `difference` residual standard deviations.

    Their allele frequencies follow Balding and Nichols (1995, Genetica 96:3)::

        q_j ~ Uniform(0.1, 0.9),   frequency_j ~ Beta(q_j (1 - fst) / fst, (1 - q_j) (1 - fst) / fst)
    """
    require_within(Real, 1e-6, 0.5, fst=fst)
    require_within(Real, 0, 100, difference=difference)
    ancestral, concentration = rng.uniform(0.1, 0.9, (p, 1)), (1 - fst) / fst
    frequencies = rng.beta(concentration * ancestral, concentration * (1 - ancestral), (p, 2))
    codes = make_vary(rng, independent_calls(rng, frequencies, n))
    trait = difference * (np.arange(n) % 2) + rng.standard_normal(n)
    return of_individuals(codes, trait, [], evenly_placed(p, count_chromosomes(p)))


def draw_siblings(rng: np.random.Generator, n: int, p: int) -> Panel:
    """Families of `SIBLINGS` full siblings, listed family by family. Their parents are unrelated and are left out."""
    family = np.arange(n) // SIBLINGS
    parents = draw_panel(rng, max(4, 2 * (family[-1] + 1)), p)
    # A parent's heterozygous alleles share a haplotype, which keeps the positive LD of the simulated blocks.
    first, second = parents.codes >= 1, parents.codes == 2
    chromosomes = parents.variants["chromosome"].to_numpy()
    crossover = np.where(np.diff(chromosomes, prepend=0) > 0, 0.5, CROSSOVER)
    codes = np.zeros((p, n), np.int8)
    for parent in (2 * family, 2 * family + 1):
        takes_first = np.logical_xor.accumulate(rng.random((p, n), np.float32) < crossover[:, None])
        codes += np.where(takes_first, first[:, parent], second[:, parent])
    variants = parents.variants.astype({"chromosome": str})
    return Panel(make_vary(rng, codes), variants, sample_ids(n), codes[:, :0], [])


def _related_panel(rng: np.random.Generator, genotypes: Any, n: int | None, p: int | None, maf: float) -> Panel:
    if genotypes is None:
        return draw_siblings(rng, n or SIMULATED_SAMPLES, p or SIMULATED_VARIANTS)
    return draw_panel(rng, n, p, genotypes, maf)


def _families(source: Source, labels: Any) -> np.ndarray:
    """The number of each sample's family (sample,)."""
    if labels is None:
        if not source.name.lower().endswith(".bed"):
            raise InputError(
                f"{source.name} names no families. Give a .bed file, or a label for each sample as families."
            )
        labels = [fields[0] for _, fields in read_rows(Path(source.name).with_suffix(".fam"))]
    if isinstance(labels, str | dict) or not hasattr(labels, "__len__") or len(labels) != len(source.samples):
        raise InputError(f"families must list a label for each of the {len(source.samples):,} samples.")
    return pd.factorize(np.array(list(map(str, labels))))[0]
