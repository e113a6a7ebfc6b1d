"""Simulated studies with a known truth."""

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy.special import ndtri, softmax

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import open_genotypes
from priorzoo.inputs.files.sources import Source, from_matrix
from priorzoo.inputs.genotypes import MISSING, allocate, block_slices, centre, is_missing, observed_means, one_thread
from priorzoo.inputs.screen import screen

NUM_CHROMOSOMES = 22
MIN_CHROMOSOME_VARIANTS = 200
MEAN_BLOCK_VARIANTS = 25
ANNOTATED_SHARE = 0.2
FEWEST_TEST_SAMPLES = 50
MOST_VALUES = 2**28  # in a table of variants or samples by traits or annotations


@dataclass(frozen=True, eq=False)
class Simulated:
    """A study and its truth. With many traits, `effects` and `causal` are DataFrames (variant, trait).

    Attributes:
        effects: of one allele of each variant: on the trait, or on a binary trait's liability.
        causal: whether it is a signal. The small effects of a polygenic background are not.
        residual_sd: (trait,) of the noise.
        test: further samples, to judge predictions by.
    """

    data: Data
    effects: Any
    causal: Any
    residual_sd: np.ndarray
    test: Data | None = None

    def save(self, folder: str | Path) -> None:
        """Write genotypes, phenotypes.tsv, truth.tsv with the effects that are not zero, and any co-data.

        Test samples get the same two files, with names that start with test_.
        """
        folder, data = Path(folder), self.data
        folder.mkdir(parents=True, exist_ok=True)
        _save_samples(data, folder, "")
        if self.test is not None:
            _save_samples(self.test, folder, "test_")
        effects, causal = (x.stack() if x.ndim == 2 else x for x in (self.effects, self.causal))
        truth = effects.to_frame("effect")
        if np.any((effects != 0) & ~causal):
            truth["signal"] = causal.to_numpy(int)
        truth[effects != 0].to_csv(folder / "truth.tsv", sep="\t")
        if data.groups is not None:
            pd.Series(data.groups, self.effects.index, name="group").to_csv(folder / "groups.tsv", sep="\t")
        if data.annotations is not None:
            data.annotations.set_axis(self.effects.index).astype(int).to_csv(folder / "annotations.tsv", sep="\t")


@dataclass(frozen=True, eq=False)
class Panel:
    """Genotypes (variant, sample) to simulate on, and those of further samples from the same population."""

    codes: np.ndarray
    variants: pd.DataFrame
    samples: Any
    test_codes: np.ndarray
    test_samples: Any


def simulate(
    n: int | None = None,
    p: int | None = None,
    signals: int = 0,
    pve: float = 0.0,
    seed: int = 0,
    binary: bool = False,
    *,
    genotypes: Any = None,
    maf: float | None = None,
    prevalence: float | None = None,
    background: float = 0.0,
    groups: int | None = None,
    active_groups: int | None = None,
    annotations: int | None = None,
    informative: int | None = None,
    enrichment: float | None = None,
    traits: int | None = None,
    hotspots: int | None = None,
    hotspot_size: int | None = None,
    test_samples: int = 0,
) -> Simulated:
    """`n` samples at `p` variants in LD blocks, of which `signals` explain the share `pve` of the trait's variance.

    Signals have random signs and, per standard deviation of the genotype, sizes within a factor of two. The trait
    has variance 1 in expectation.

    Args:
        genotypes: a file, `Data` or matrix to use in place of simulated ones. By default all of it; with `n`, that
            many samples, the same for every seed; with `p`, a random run of that many variants.
        maf: the lowest minor allele frequency to take from `genotypes`.
        binary, prevalence: make cases of this share of the samples (one half), those with the highest liabilities.
        background: the share of `pve` that comes from small normal effects of all variants.
        groups, active_groups: cut the variants into so many runs, of which so many (a tenth) hold all the signals.
        annotations, informative, enrichment: so many marks, each on a fifth of the variants. Each of the first
            `informative` (1) adds `enrichment` (2) to the log odds that a variant is chosen as a signal.
        traits, hotspots, hotspot_size: so many traits. Of the signals, `hotspots` (all) act on `hotspot_size` traits
            each (a quarter), and the rest on one. `pve` is that of each trait with a signal.
        test_samples: how many more samples to draw as `test`. With `genotypes` they are those that `n` leaves over,
            or if these are under 50, the study's own with fresh noise.
    """
    _refuse_idle(genotypes is not None, "genotypes", maf=maf)
    _refuse_idle(binary, "binary", prevalence=prevalence)
    _refuse_idle(groups is not None, "groups", active_groups=active_groups)
    _refuse_idle(annotations is not None, "annotations", informative=informative, enrichment=enrichment)
    _refuse_idle(traits is not None, "traits", hotspots=hotspots, hotspot_size=hotspot_size)
    if not isinstance(binary, bool | np.bool_):
        raise InputError(f"binary must be true or false, not {binary!r}.")
    if traits is not None and (binary or background or groups or annotations):
        raise InputError("Many traits are simulated without binary, background, groups or annotations.")
    require_within(Integral, 0, np.inf, seed=seed, signals=signals, test_samples=test_samples)
    require_within(Real, 0, 1, pve=pve, background=background, prevalence=prevalence)
    if pve == 1 or (signals == 0 and background < 1) != (pve == 0):
        raise InputError(f"pve must be 0 with no signals, and between 0 and 1 with some; it is {pve} with {signals}.")
    if signals and background == 1:
        raise InputError("A background of 1 leaves nothing for the signals: give signals = 0, or a smaller share.")

    rng, test_rng = np.random.default_rng(seed), np.random.default_rng([seed, 2])
    panel = draw_panel(rng, n, p, genotypes, maf, test_samples, test_rng)
    p, n = panel.codes.shape
    require_within(Integral, 0, p, signals=signals)
    require_within(Integral, 2, MOST_VALUES // max(n, p), traits=traits)
    allowed, labels = _groups(rng, p, signals, groups, active_groups)
    log_odds, marks = _annotations(rng, p, annotations, informative, enrichment)
    chosen = rng.choice(allowed, signals, replace=False, p=None if marks is None else softmax(log_odds[allowed]))
    causal = np.zeros((p, traits or 1), bool)
    causal[chosen] = True if traits is None else _targets(rng, signals, traits, hotspots, hotspot_size)

    means, effects = observed_means(panel.codes), np.zeros(causal.shape)
    with one_thread():
        for column, acting in enumerate(causal.T):
            effects[:, column] = _effects(rng, panel.codes, means, chosen[acting[chosen]], pve, background)
        residual_sd = np.sqrt(1 - pve * effects.any(axis=0))
        values, test_values = (
            _genetic_values(codes, means, effects) + residual_sd * source.standard_normal((codes.shape[1], traits or 1))
            for codes, source in ((panel.codes, rng), (panel.test_codes, test_rng))
        )
    if binary:
        threshold = np.quantile(values, 1 - (0.5 if prevalence is None else prevalence))
        values, test_values = values > threshold, test_values > threshold
        if min(values.sum(), n - values.sum()) < 2:
            raise InputError(f"A prevalence of {prevalence} leaves under two cases or controls in {n} samples.")
    else:
        values, test_values = values - values.mean(axis=0), test_values - values.mean(axis=0)

    options = {"binary": binary, "variants": panel.variants}
    data = Data(panel.codes.T, values, samples=panel.samples, groups=labels, annotations=marks, **options)
    test = Data(panel.test_codes.T, test_values, samples=panel.test_samples, **options) if test_samples else None
    index = pd.Index(data.variants["variant"])
    if traits is None:
        truth = pd.Series(effects[:, 0], index, name="effect"), pd.Series(causal[:, 0], index, name="causal")
        return Simulated(data, *truth, residual_sd, test)
    names = pd.Index([f"trait{t + 1}" for t in range(traits)], name="trait")
    return Simulated(data, pd.DataFrame(effects, index, names), pd.DataFrame(causal, index, names), residual_sd, test)


def require_within(kind: type, least: float, most: float, **settings: Any) -> None:
    """Stop at a setting that is given and is not such a number."""
    for name, value in settings.items():
        number: Any = value
        if value is not None and (isinstance(value, bool) or not (isinstance(value, kind) and least <= number <= most)):
            bounds = f"of at least {least:,}" if most == np.inf else f"from {least:,} to {most:,}"
            raise InputError(f"{name} must be a {'whole ' * (kind is Integral)}number {bounds}, not {value!r}.")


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
    chromosomes = 1 + np.arange(p) * np.clip(p // MIN_CHROMOSOME_VARIANTS, 1, NUM_CHROMOSOMES) // p
    starts = np.flatnonzero((rng.random(p) < 1 / MEAN_BLOCK_VARIANTS) | (np.diff(chromosomes, prepend=0) > 0))
    for start, stop in zip(starts, [*starts[1:], p], strict=True):
        size = (stop - start, 1, 1)
        loadings = rng.uniform(0.6, 0.999, size)
        frequencies = np.clip(rng.uniform(0.1, 0.45) + rng.normal(0, 0.04, size), 0.05, 0.5)
        block = _allele_counts(rng, n, loadings, frequencies)
        # A variant that happens not to vary would be dropped, and fewer than p would be left.
        fixed = np.flatnonzero(np.ptp(block, axis=1) == 0)
        block[fixed, rng.integers(n, size=len(fixed))] = np.abs(block[fixed, 0] - 1)
        counts[start:stop] = block
        if test_rng and test_samples:
            test_counts[start:stop] = _allele_counts(test_rng, test_samples, loadings, frequencies)
    variants = pd.DataFrame({"variant": [f"snp{j + 1}" for j in range(p)], "chromosome": chromosomes})
    variants["position"] = pd.Series(rng.integers(500, 5000, p)).groupby(chromosomes).cumsum()
    variants["effect_allele"], variants["other_allele"] = rng.choice(["A", "T"], p), rng.choice(["C", "G"], p)
    names = [f"id{i + 1}" for i in range(n + test_samples)]
    return Panel(counts, variants, names[:n], test_counts, names[n:])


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
        screened = screen(source.restricted(columns), rows, "additive", np.zeros((len(rows), 0)), maf)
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
    test_codes = allocate(len(kept := kept[run]), len(spare), source.dtype)
    for block in block_slices(len(spare), len(kept) if test_samples else 0):
        test_codes[block] = source.read(spare, kept[block])
    variants = source.variants.iloc[kept].reset_index(drop=True)
    return Panel(screened.genotypes.codes[run], variants, source.samples[rows], test_codes, source.samples[spare])


def _refuse_idle(in_force: bool, main: str, **settings: Any) -> None:
    for name, value in settings.items():
        if value is not None and not in_force:
            raise InputError(f"{name} applies only with {main}.")


def _groups(
    rng: np.random.Generator, p: int, signals: int, count: int | None, active: int | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The variants that may be signals, and each variant's group."""
    if count is None:
        return np.arange(p), None
    require_within(Integral, 2, p, groups=count)
    require_within(Integral, 1, count, active_groups=active)
    active, membership = active or max(1, count // 10), np.arange(p) * count // p
    if signals > active * (p // count):
        raise InputError(f"{active} active groups of {p // count} variants cannot hold {signals} signals.")
    allowed = np.flatnonzero(np.isin(membership, rng.choice(count, active, replace=False)))
    return allowed, np.char.add("group", (membership + 1).astype(str))


def _annotations(
    rng: np.random.Generator, p: int, count: int | None, informative: int | None, enrichment: float | None
) -> tuple[np.ndarray, dict[str, np.ndarray] | None]:
    """Each variant's log odds of being a signal, up to a constant, and the marks by name."""
    if count is None:
        return np.zeros(p), None
    require_within(Integral, 1, min(p // 2, MOST_VALUES // p), annotations=count)
    require_within(Integral, 0, count, informative=informative)
    require_within(Real, -20, 20, enrichment=enrichment)
    marks = np.array([rng.permutation(p) < ANNOTATED_SHARE * p for _ in range(count)], float)
    log_odds = (2 if enrichment is None else enrichment) * marks[: 1 if informative is None else informative].sum(
        axis=0
    )
    return log_odds, {f"annotation{k + 1}": mark for k, mark in enumerate(marks)}


def _targets(rng: np.random.Generator, signals: int, traits: int, hotspots: int | None, size: int | None) -> np.ndarray:
    """Which traits each signal acts on (signal, trait)."""
    require_within(Integral, 0, signals, hotspots=hotspots)
    require_within(Integral, 2, traits, hotspot_size=size)
    sizes = np.where(np.arange(signals) < (signals if hotspots is None else hotspots), size or max(2, traits // 4), 1)
    return rng.permuted(np.arange(traits) < sizes[:, None], axis=1)


def _effects(
    rng: np.random.Generator, codes: np.ndarray, means: np.ndarray, chosen: np.ndarray, pve: float, background: float
) -> np.ndarray:
    """Effects (variant,) whose genetic values have the variance `pve` in these samples."""

    def scaled(effects: np.ndarray, variance: float) -> np.ndarray:
        return effects * np.sqrt(variance) / _genetic_values(codes, means, effects[:, None]).std()

    def spreads(rows: np.ndarray) -> np.ndarray:
        blocks = (rows[block] for block in block_slices(codes.shape[1], len(rows)))
        return np.concatenate([centre(codes[block], means[block]).std(axis=1) for block in blocks])

    effects = np.zeros(len(codes))
    if len(chosen):
        effects[chosen] = rng.choice([-1, 1], len(chosen)) * rng.uniform(1, 2, len(chosen)) / spreads(chosen)
        effects = scaled(effects, pve * (1 - background))
    if background and pve:
        small = rng.standard_normal(len(codes)) / spreads(np.arange(len(codes)))
        effects = scaled(effects + scaled(small, pve * background), pve)
    return effects


def _genetic_values(codes: np.ndarray, means: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Centred genotypes times effects (variant, trait): (sample, trait)."""
    used, values = np.flatnonzero(effects.any(axis=1)), np.zeros((codes.shape[1], effects.shape[1]))
    for block in block_slices(codes.shape[1], len(used)):
        values += centre(codes[used[block]], means[used[block]]).T @ effects[used[block]]
    return values


def _save_samples(data: Data, folder: Path, prefix: str) -> None:
    """Genotypes as PLINK files, or as a table where they are dosages or have no alleles or chromosomes."""
    source, samples = data.source, data.samples.rename("IID")
    variants, codes = source.variants, source.read(data.rows, np.arange(len(source.variants)))
    named = (variants[["chromosome", "effect_allele", "other_allele"]] != "").all(axis=None)
    if named and codes.dtype == np.int8 and np.isin(codes, [0, 1, 2, MISSING]).all():
        keys = ("sid", "chromosome", "bp_position", "allele_1", "allele_2")
        properties = {key: variants[name].tolist() for key, name in zip(keys, variants, strict=True)}
        properties |= {"fid": samples.tolist(), "iid": samples.tolist()}
        to_bed(folder / f"{prefix}genotypes.bed", codes.T, properties=properties)
    else:
        dosages = pd.DataFrame(np.where(is_missing(codes), np.nan, codes).T, samples, variants["variant"].to_numpy())
        dosages.to_csv(folder / f"{prefix}genotypes.tsv", sep="\t", na_rep="NA")
    traits = data.traits if hasattr(data, "traits") else pd.DataFrame({data.trait_name: data.trait})
    traits = traits.set_axis(samples).astype(int if data.binary else float)
    traits.to_csv(folder / f"{prefix}phenotypes.tsv", sep="\t")
