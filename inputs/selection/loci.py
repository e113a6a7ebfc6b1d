"""A genome-wide study, cut into loci that can be sent to other processes."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from priorzoo.inputs.codata import join_annotations, join_groups
from priorzoo.inputs.columns import independent_basis
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import read_codata
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.files.tables import columns_left_out
from priorzoo.inputs.genotypes import centre, observed_means
from priorzoo.inputs.labels import tally
from priorzoo.inputs.selection.filters import Filters
from priorzoo.inputs.summary.cases import recalibrated
from priorzoo.inputs.summary.data import SummaryData
from priorzoo.inputs.summary.joining import match_panel, open_ld
from priorzoo.inputs.summary.statistics import COLUMNS, as_statistics


class Piece(NamedTuple):
    """`make` gives the study to fit, and needs no file. `contents` is all that it depends on."""

    make: Callable[[], Data]
    contents: Any

    @classmethod
    def of(cls, data: Data) -> "Piece":
        markers, data = data.markers, copy(data)  # they are read now, while the file is at hand
        data.source = replace(data.source, variants=data.variants, read=_unavailable)
        described = [data.covariates, data.variants, data.annotations, data.groups]
        described += [
            markers and (markers.genotypes.codes, markers.inside),
            data.kinship,
            data.offsets,
            data.relatedness,
        ]
        return cls(partial(copy, data), [data.genotypes.codes, data.trait, data.binary, *described])


class GenomeStatistics:
    """Summary statistics of many loci, with a reference panel. The arguments are those of `SummaryData`."""

    def __init__(
        self,
        statistics: Any,
        ld: Any,
        n: float | None = None,
        *,
        columns: dict[str, str] | None = None,
        groups: Any = None,
        annotations: Any = None,
        trait_name: str = "trait",
        **filters: Any,
    ) -> None:
        panel, chosen = open_ld(ld), Filters(**filters)
        if not isinstance(panel, Source):
            raise InputError("Many loci need a reference panel's genotypes as their LD, not one matrix.")
        table = match_panel(as_statistics(statistics, columns), panel)
        table = table[chosen.in_region(table, table.attrs["path"])]
        # The scan needs calibrated z-scores. Each locus calibrates its own, with the panel's frequencies too.
        self._given = table.reset_index(drop=True)
        self.variants, self.trait_name = recalibrated(self._given), trait_name
        self._panel, self._rows = panel, chosen.kept_samples(panel)
        codata, usable = read_codata(groups, annotations), (self.variants["reason"] == "").to_numpy()
        self.record = {
            "variants": tally(table["reason"].tolist()),
            "columns_left_out": columns_left_out(panel, *codata.values()),
        }
        listed, rows = replace(panel, name=table.attrs["path"], variants=self.variants), np.flatnonzero(usable)
        self._groups = self._annotations = None
        if groups is not None:
            self._groups = pd.Series(join_groups(codata["groups"], listed, usable)[0], rows)
        if annotations is not None:
            self._annotations = join_annotations(codata["annotations"], listed, usable)[0].set_axis(rows)
        self._options: dict[str, Any] = {
            "n": n,
            "trait_name": trait_name,
            "maf": chosen.maf,
            "max_missing": chosen.max_missing,
        }

    def centred(self, rows: np.ndarray) -> np.ndarray:
        """The panel's genotypes (variant, sample); zeros for a variant that it lacks."""
        own = self.variants.iloc[rows]
        codes = self._panel.read(self._rows, own["column"].to_numpy())
        return centre(codes, observed_means(codes)) * own["sign"].to_numpy()[:, None]

    def locus(self, rows: np.ndarray) -> Piece:
        own = self._given.iloc[rows].reset_index(drop=True)
        table, columns = own[COLUMNS], np.unique(own["column"][own["reason"] == ""])
        table.attrs = self.variants.attrs | {"strands_differ": bool(self.variants["other_strand"].any())}
        codes = self._panel.read(self._rows, columns)
        panel = self._panel.restricted(columns).holding(self._rows, codes)
        usable, options = rows[own["reason"] == ""], dict(self._options)
        if not len(usable):
            raise InputError(f"No variant of this locus is in {self._panel.name} with the same alleles.")
        ids = pd.Index(self.variants["variant"][usable], name="variant")
        if self._groups is not None:
            options["groups"] = self._groups[usable].astype(str).set_axis(ids)
        if self._annotations is not None:
            options["annotations"] = _informative(self._annotations.loc[usable].set_axis(ids))
        return Piece(partial(SummaryData, table, panel, **options), [table, codes, panel.variants, options])


def locus_of(data: Data, rows: np.ndarray, relatedness: Any = None) -> Piece:
    """The study at these of its variants, with the `relatedness` that the whole of it has shown."""
    part = restricted(data, rows)
    part.markers, part.kinship, part.relatedness = None, None, relatedness
    return Piece.of(part)


def restricted(data: Data, rows: np.ndarray) -> Data:
    """The study at these of its variants, with the same samples and covariates."""
    part = copy(data)
    part.genotypes = data.genotypes.take(rows)
    part.variants, part.dropped_variants = data.variants.iloc[rows].reset_index(drop=True), data.dropped_variants[:0]
    part.record = data.record | {"variants": tally([""] * len(rows))}
    swapped = np.flatnonzero(np.isin(rows, data.layout["swapped_variants"])).tolist()
    part.layout = data.layout | {"dropped_columns": [], "swapped_variants": swapped}
    if data.groups is not None:
        part.groups = data.groups[rows].remove_unused_categories()
    if data.annotations is not None:
        part.annotations = _informative(data.annotations.iloc[rows].reset_index(drop=True))
    return part


def _informative(annotations: pd.DataFrame) -> pd.DataFrame | None:
    """Within one locus, an annotation may not vary."""
    kept = annotations.drop(columns=list(independent_basis(annotations)[1]))
    return kept if kept.shape[1] else None


def _unavailable(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    raise InputError("A locus does not carry the genotype file that it was cut from.")
