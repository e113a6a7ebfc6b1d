"""One draw of a world: what an analyst would be given, and the truth."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.data import Data
from priorzoo.inputs.files.sources import Source, from_matrix
from priorzoo.inputs.genotypes import block_slices, centre, observed_means
from priorzoo.inputs.simulate.result import save_genotypes
from priorzoo.inputs.summary.data import SummaryData

SPACING = 2500  # base pairs between simulated variants


@dataclass(frozen=True, eq=False)
class World:
    """Genotypes and a trait, or summary statistics and their LD, with the variants that are signals.

    Attributes:
        variants: `variant chromosome position effect_allele other_allele`. No ID is repeated.
        causal_rows: (signal,) the variants with an effect of their own. A polygenic background has no such variant.
        causal_ld: (signal, variant) their correlations with every variant, in the study itself.
        codes: (variant, sample) the genotypes of the study, or beside `statistics` those of a reference panel.
        samples: their IDs.
        trait: (sample,).
        statistics: `variant z n` and whatever else the study would report, in the order of `variants`.
        ld: (variant, variant) the correlations that come with the statistics, if no panel does.
        region: the one stretch to analyse, if not everything.
    """

    variants: pd.DataFrame
    causal_rows: np.ndarray
    causal_ld: np.ndarray
    codes: np.ndarray | None = None
    samples: Any = None
    trait: np.ndarray | None = None
    statistics: pd.DataFrame | None = None
    ld: np.ndarray | None = None
    region: str | None = None

    @property
    def causal(self) -> list[str]:
        """The IDs of the signals."""
        return self.variants["variant"].iloc[self.causal_rows].tolist()

    @cached_property
    def data(self) -> Data:
        """A `Data` or `SummaryData`, checked as any input is. It raises `InputError` if the input is refused."""
        if self.statistics is None:
            return Data(self._genotypes(), self.trait, trait_name="trait", region=self.region)
        return SummaryData(self.statistics, self._genotypes() if self.ld is None else self._ld(), region=self.region)

    def save(self, folder: str | Path) -> None:
        """Write truth.tsv, with genotypes and phenotypes.tsv, or with statistics.tsv and ld.tsv or a panel."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.variants.iloc[self.causal_rows].to_csv(folder / "truth.tsv", sep="\t", index=False)
        if self.region is not None:
            (folder / "region.txt").write_text(f"{self.region}\n", encoding="utf-8")
        if self.codes is not None:
            source = self._genotypes()
            name = "genotypes" if self.statistics is None else "panel"
            save_genotypes(source, np.arange(len(source.samples)), source.samples, folder / name)
        if self.statistics is None:
            phenotypes = pd.DataFrame({"IID": self.samples, "trait": self.trait})
            phenotypes.to_csv(folder / "phenotypes.tsv", sep="\t", index=False)
        else:
            self.statistics.to_csv(folder / "statistics.tsv", sep="\t", index=False)
        if self.ld is not None:
            self._ld().to_csv(folder / "ld.tsv", sep="\t", index=False)

    def _genotypes(self) -> Source:
        return from_matrix(np.asarray(self.codes).T, self.variants, self.samples)

    def _ld(self) -> pd.DataFrame:
        names = self.variants["variant"].to_numpy()
        return pd.DataFrame(self.ld, names, names)


def of_individuals(
    codes: np.ndarray, trait: np.ndarray, causal: Any, variants: pd.DataFrame | None = None, samples: Any = None
) -> World:
    """The world of these genotypes (variant, sample), by default on one chromosome."""
    causal, means = np.asarray(causal, int), observed_means(codes)

    def unit(rows: Any) -> np.ndarray:
        centred = centre(codes[rows], means[rows])
        return centred / np.linalg.norm(centred, axis=1, keepdims=True)

    causal_ld, signals = np.zeros((len(causal), len(codes))), unit(causal)
    for block in block_slices(codes.shape[1], len(codes) if len(causal) else 0):
        causal_ld[:, block] = signals @ unit(block).T
    variants = evenly_placed(len(codes)) if variants is None else named_apart(variants)
    return World(variants, causal, causal_ld, codes, sample_ids(len(trait)) if samples is None else samples, trait)


def evenly_placed(num_variants: int, num_chromosomes: int = 1) -> pd.DataFrame:
    """The table of so many simulated variants."""
    chromosomes = pd.Series(1 + np.arange(num_variants) * num_chromosomes // num_variants)
    columns = {
        "variant": [f"snp{j + 1}" for j in range(num_variants)],
        "chromosome": chromosomes.astype(str),
        "position": SPACING * (1 + chromosomes.groupby(chromosomes).cumcount()),
    }
    return pd.DataFrame(columns).assign(effect_allele="A", other_allele="G")


def named_apart(variants: pd.DataFrame) -> pd.DataFrame:
    """Results name their variants and users' IDs may repeat, so those that do get their row's number as a suffix."""
    names = variants["variant"]
    numbered = names + "_" + (1 + np.arange(len(names))).astype(str)
    return variants.assign(variant=names.mask(names.duplicated(keep=False), numbered))


def sample_ids(count: int) -> pd.Index:
    return pd.Index([f"id{i + 1}" for i in range(count)])
