"""New samples, matched to the variants and covariates of a fit."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.coding import alleles_of, match_alleles, recode
from priorzoo.inputs.columns import encode
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import open_genotypes
from priorzoo.inputs.files.sources import Source, from_matrix
from priorzoo.inputs.files.tables import read_table, select
from priorzoo.inputs.genotypes import BLOCK_VALUES, block_slices, centre, is_missing
from priorzoo.inputs.labels import as_frame, as_text, examples, locate, take

UNKNOWN_ALLELES = ["0", ".", ""]
LEAST_PRESENT_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Aligned:
    """New genotypes seen through the variants of a fit.

    Attributes:
        rows: (sample,) rows of the source.
        columns: (variant,) the source's column for each training variant, or -1 if it has none with its alleles.
        swap: (variant,) whether the source counts the other allele.
        one_allele: (variant,) whether the source lists one allele twice, so that every call holds two copies of it.
        other_alleles: (variant,) whether the ID was found, but with other alleles. Once any variant is seen to be
            on the other strand, so are the A/T and C/G ones, which could then be read either way.
        means: (variant,) of the coded training genotypes.
        given_covariates: those of the new samples, if they came as a `Data`.
    """

    source: Source
    rows: np.ndarray
    columns: np.ndarray
    swap: np.ndarray
    one_allele: np.ndarray
    other_alleles: np.ndarray
    means: np.ndarray
    coding: str
    given_covariates: pd.DataFrame | None

    @property
    def samples(self) -> pd.Index:
        if self.given_covariates is not None:
            return self.given_covariates.index
        return as_text(self.source.samples).rename("sample")

    @property
    def present(self) -> np.ndarray:
        """(variant,) whether each training variant can be scored."""
        return self.columns >= 0

    def dot(self, effects: np.ndarray) -> np.ndarray:
        """Genotypes less the training means, times effects (variant,) or (variant, k): (sample,) or (sample, k).

        Missing calls and absent variants count 0.
        """
        effects = np.asarray(effects, np.float64)
        used = np.flatnonzero(self.present & effects.reshape(len(self.columns), -1).any(axis=1))
        total = np.zeros((len(self.rows), *effects.shape[1:]))
        for block in block_slices(len(self.rows), len(used), 8 * BLOCK_VALUES):
            chosen = used[block]
            codes = self.source.read(self.rows, self.columns[chosen])
            codes[self.one_allele[chosen, None] & ~is_missing(codes)] = 2
            total += centre(recode(codes, self.swap[chosen], self.coding), self.means[chosen]).T @ effects[chosen]
        return total


def align(
    new: Any, variants: pd.DataFrame, means: np.ndarray, coding: str, layout: dict[str, Any] | None = None
) -> Aligned:
    """Match new genotypes to the `variants`, `genotypes.means`, `coding` and `layout` of the training `Data`.

    `new` is a genotype file, a `Data`, a DataFrame (matched by column name) or an array (by position, as wide as
    the variants kept or read). Where alleles are not named, it must count those that the training input counted.
    """
    if layout is None and coding != "additive":
        raise ValueError(f"The {coding} coding needs the layout of the training data.")
    layout = layout or {"dropped_columns": [], "swapped_variants": []}
    source = _open(new, len(variants))
    columns = _find_columns(source, as_text(variants["variant"]), layout["dropped_columns"])
    effect, other = alleles_of(variants)
    first, second = alleles_of(source.variants.iloc[columns])
    named = (columns >= 0) & (effect != "") & (first != "")
    one_allele = named & (first == second)
    # A file of a few samples leaves out an allele that none of them carries.
    known = [(own == effect) | (own == other) | np.isin(own, UNKNOWN_ALLELES) for own in (first, second)]
    other_alleles = named & ~(known[0] & known[1])
    swap = np.isin(np.arange(len(variants)), layout["swapped_variants"])
    swap[named] = ((first == other) | ((second == effect) & ~one_allele))[named]
    match = match_alleles(np.array([effect, other]), np.array([first, second]))
    turned = other_alleles & match.other_strand
    if turned.any():
        swap[turned] = match.signs[turned] < 0
        other_alleles = other_alleles & ~turned | named & match.palindromic
    if (other_alleles | (columns < 0)).all():
        k = other_alleles.argmax()
        raise InputError(
            f"No variant of {source.name} has the alleles of the fit: {variants['variant'].iloc[k]!r} is "
            f"{first[k]}/{second[k]} there and {effect[k]}/{other[k]} in the fit."
        )
    rows, given = (new.rows, new.given_covariates) if isinstance(new, Data) else (np.arange(len(source.samples)), None)
    columns = np.where(other_alleles, -1, columns)
    return Aligned(source, rows, columns, swap, one_allele, other_alleles, np.asarray(means), coding, given)


def align_covariates(new_covariates: Any, aligned: Aligned, layout: dict[str, Any]) -> pd.DataFrame:
    """The training covariate columns (sample, covariate) for the aligned samples, not centred.

    `new_covariates` is a table's path, a DataFrame or an array, or None to use those of an aligned `Data`.
    """
    kept, all_levels = layout["covariates"], layout["covariate_levels"]
    levels = {
        name: known
        for name, known in all_levels.items()
        if name in kept or any(f"{name}={level}" in kept for level in known or [])
    }
    if not all_levels and new_covariates is not None:
        raise InputError("Covariates were given, but the fit has none.")
    components = _components(aligned, layout.get("components"))
    if not levels:
        return components[kept]
    if new_covariates is None:
        new_covariates = aligned.given_covariates
        if new_covariates is None:
            raise InputError(f"The fit used covariates ({examples(levels, 10)}), so the new samples need them too.")
    if isinstance(new_covariates, str | Path):
        new_covariates = select(read_table(new_covariates, "sample"), levels)
    table = as_frame(new_covariates, "covariate")
    path = table.attrs["path"]
    if not table.attrs["labelled"] and table.shape[1] == len(all_levels):
        table.columns = list(all_levels)
    if absent := [name for name in levels if name not in table]:
        raise InputError(f"The fit used covariates that are not in {path}: {examples(absent, 10)}.")
    table.attrs["labelled"] &= aligned.source.samples_named
    ids = aligned.source.samples if aligned.given_covariates is None else aligned.samples
    table = take(table, locate(ids, aligned.source.name, table, "sample"))[list(levels)].set_axis(aligned.samples)
    lacking = table.index[table.isna().any(axis=1)]
    if len(lacking):
        raise InputError(f"{len(lacking):,} of the new samples lack a covariate in {path}: {examples(lacking)}.")
    return encode(table, levels, path).assign(**components)[kept]


def _components(aligned: Aligned, stored: dict[str, Any] | None) -> pd.DataFrame:
    """The new samples projected on the principal components of the training samples."""
    if stored is None:
        return pd.DataFrame(index=aligned.samples, dtype=np.float64)
    variants, loadings = pd.DataFrame(stored["variants"]), pd.DataFrame(stored["loadings"])
    own = align(aligned.source, variants, np.array(stored["means"]), "additive", stored["layout"])
    if own.present.mean() < LEAST_PRESENT_SHARE:
        raise InputError(
            f"The fit's principal components rest on {len(variants):,} variants, and {aligned.source.name} lacks "
            f"{np.sum(~own.present):,} of them: {examples(variants['variant'][~own.present])}."
        )
    scores = replace(own, rows=aligned.rows).dot(loadings.to_numpy()) / own.present.mean()
    return pd.DataFrame(scores, aligned.samples, loadings.columns)


def _open(new: Any, num_variants: int) -> Source:
    if isinstance(new, Data):
        if new.source.samples.empty:
            raise InputError("Summary statistics have no samples to predict.")
        return new.source
    if isinstance(new, str | Path | Source):
        return open_genotypes(new)
    if np.ndim(new) == 1 and num_variants > 1:  # one sample
        new = new.to_frame().T if isinstance(new, pd.Series) else np.atleast_2d(new)
    return from_matrix(new)


def _find_columns(source: Source, ids: pd.Index, dropped: list[int]) -> np.ndarray:
    """The source's column for each training variant, or -1."""
    width, num_read = len(source.variants), len(ids) + len(dropped)
    if width in (len(ids), num_read):
        columns = np.delete(np.arange(width), dropped if width == num_read else [])
        # The training list itself needs no join, so IDs that repeat, such as ".", do no harm there.
        if not source.variants_named or ids.equals(as_text(source.variants["variant"])[columns]):
            return columns
    if not source.variants_named:
        raise InputError(
            f"The new genotypes have {width:,} columns, but the fit read {num_read:,} variants and kept {len(ids):,}. "
            "Give either number, or a DataFrame with the variants as column names."
        )
    table = source.variants.set_index("variant")
    table.attrs = {"path": source.name, "labelled": True}
    return locate(ids, "the fit", table, "variant")
