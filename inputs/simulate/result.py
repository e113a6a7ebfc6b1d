"""A simulated study with its truth, and their files."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bed_reader import create_bed

from priorzoo.inputs.data import Data
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.genotypes import block_slices, is_missing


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


def save_genotypes(source: Source, rows: np.ndarray, samples: pd.Index, stem: Path) -> None:
    """Write these samples as PLINK files, or as a table where they are dosages or have no alleles or chromosomes."""
    samples, variants, columns = samples.rename("IID"), source.variants, np.arange(len(source.variants))
    named = (variants[["chromosome", "effect_allele", "other_allele"]] != "").all(axis=None)

    def blocks() -> Iterator[np.ndarray]:
        return (source.read(rows, columns[block]) for block in block_slices(len(samples), len(columns)))

    if named and source.dtype is np.int8 and all((is_missing(own) | (own >= 0) & (own <= 2)).all() for own in blocks()):
        keys = ("sid", "chromosome", "bp_position", "allele_1", "allele_2")
        properties = {key: variants[name].tolist() for key, name in zip(keys, variants, strict=True)}
        properties |= {"fid": samples.tolist(), "iid": samples.tolist()}
        with create_bed(stem.with_suffix(".bed"), len(samples), len(variants), properties=properties) as bed:
            for calls in chain.from_iterable(blocks()):
                bed.write(calls)
    else:
        codes = source.read(rows, columns).T
        with open(stem.with_suffix(".tsv"), "w", encoding="utf-8", newline="") as file:
            for block in block_slices(len(columns), len(samples)):
                values = np.where(is_missing(codes[block]), np.nan, codes[block])
                table = pd.DataFrame(values, samples[block], variants["variant"].to_numpy())
                table.to_csv(file, sep="\t", na_rep="NA", header=not block.start)


def _save_samples(data: Data, folder: Path, prefix: str) -> None:
    save_genotypes(data.source, data.rows, data.samples, folder / f"{prefix}genotypes")
    traits = data.traits if hasattr(data, "traits") else pd.DataFrame({data.trait_name: data.trait})
    traits = traits.set_axis(data.samples.rename("IID")).astype(int if data.binary else float)
    traits.to_csv(folder / f"{prefix}phenotypes.tsv", sep="\t")
