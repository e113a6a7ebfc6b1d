"""A study known by its summary statistics."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import read_codata
from priorzoo.inputs.files.sources import VARIANT_COLUMNS, Source
from priorzoo.inputs.files.tables import columns_left_out
from priorzoo.inputs.genotypes import Genotypes, allocate
from priorzoo.inputs.labels import tally
from priorzoo.inputs.machine.threads import one_thread
from priorzoo.inputs.selection.filters import OUTSIDE, Filters
from priorzoo.inputs.summary.cases import effect_scale, recalibrated
from priorzoo.inputs.summary.joining import Linkage, from_matrix, from_panel, leave_out, match_panel, open_ld
from priorzoo.inputs.summary.quality import candidate_qualities
from priorzoo.inputs.summary.reconcile import Reconciled, reconcile
from priorzoo.inputs.summary.statistics import as_statistics

FEWEST_SAMPLES, MOST_SAMPLES = 10, 10**9
LEAST_INFO = 0.01  # a quality that was rounded to zero counts as this
SET_ASIDE = "z set aside"


class SummaryData(Data):
    """Summary statistics and LD, joined and checked against each other. `fit` and `finemap` take it as a `Data`.

    Args:
        statistics: a file, a DataFrame, a Series of z-scores by variant, or an array of them.
        ld: correlations as a file, DataFrame or array, or the genotype file of a reference panel.
        n: the number of samples, unless the statistics give it. If variants differ in it, this is the largest.
        columns: headings that are not recognised, by meaning, such as {"z": "Zscore_EUR"}.
        groups, annotations: as for `load`.
        filters: as for `Data`. Those on samples and calls apply to the panel.

    Attributes:
        genotypes, trait: a square-root design, whose rows are not samples. Its last row stands for the intercept.
        correlations: (variant, variant) for the effect alleles.
        means: (variant,) allele counts, or NaN if no frequency is known.
        marginal: the statistics, with the z that the other variants predict.
        suspects: `variant z expected_z action` for those that contradict their neighbours.
        left_out: `variant chromosome position z reason` for the variants of the region whose z the model does not
            use. One whose z is set aside is among them, though it stays a candidate.
    """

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
        table, ld, chosen = as_statistics(statistics, columns).copy(), open_ld(ld), Filters(**filters)
        where = table.attrs["path"]
        table, inside = _filtered(table, ld, chosen)
        leave_out(table, table["n"] < FEWEST_SAMPLES, "tested in too few samples")
        _require_some(table)
        with one_thread():
            linkage = from_panel(table, ld, chosen) if isinstance(ld, Source) else from_matrix(table, ld, inside)
        _require_some(table)
        self._size = _sample_size(table, n)
        codata = read_codata(groups, annotations)

        kept = (table["reason"] == "").to_numpy()
        table["frequency"] = table["frequency"].fillna(pd.Series(linkage.frequencies, table.index[kept]))
        calibrated = recalibrated(table[inside])
        own = calibrated[kept[inside]].reset_index(drop=True)
        self.variants, self.trait_name, self.binary, self.coding = own[VARIANT_COLUMNS], trait_name, False, "additive"
        self.dropped_variants = table.loc[~kept & inside, ["variant", "reason"]].reset_index(drop=True)
        self.layout = {"covariate_levels": {}, "covariates": [], "dropped_columns": [], "swapped_variants": []}
        self.record = {
            "coding": "additive",
            "filters": chosen.describe(),
            "samples": {"read": self._size, "kept": self._size, "dropped": {}},
            "trait": {"name": trait_name, "binary": False},
            "covariates": {"kept": [], "dropped": {}},
            "variants": tally(table["reason"].tolist()),
            "columns_left_out": columns_left_out(ld, *codata.values()),
            "saddlepoint": not calibrated["z"].equals(table["z"][inside]),
        }
        shares = (own["n"] / own["n"].max()).fillna(1).to_numpy()
        qualities = candidate_qualities(shares, own["info"].fillna(1).clip(lower=LEAST_INFO).to_numpy())
        # z is taken for a t statistic, which makes this exact for least squares.
        z, sizes = own["z"].to_numpy(), np.maximum(shares * self._size, FEWEST_SAMPLES)
        shrinkage = np.sqrt(sizes / (z**2 + sizes - 2))
        with one_thread():
            found = reconcile(z * shrinkage, linkage, qualities, self._size, own["variant"].to_numpy(), where)
        self._set_design(own, linkage, found, shrinkage)
        self._set_findings(own, linkage, found, shrinkage)
        self.left_out = _left_out(calibrated, found.stray)
        listed = Source(where, pd.Index([]), table[VARIANT_COLUMNS], np.float64, _no_genotypes)
        self.source = replace(listed, variants_named=table.attrs["named"])
        self._set_codata(kept=kept, **codata)

    @property
    def num_samples(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return (
            f"SummaryData({self.num_samples:,} samples, {self.num_variants:,} variants, {len(self.suspects)} suspect)"
        )

    def _set_design(self, own: pd.DataFrame, linkage: Linkage, found: Reconciled, shrinkage: np.ndarray) -> None:
        """Scale the design so that effects come out per allele, in the units of the given effects, where it can."""
        frequencies = own["frequency"].to_numpy()
        variances = np.where(np.isnan(linkage.variances), 2 * frequencies * (1 - frequencies), linkage.variances)
        known = bool((variances > 0).all())
        # These are the ratios of each genotype's spread to the trait's.
        ratios = shrinkage / (own["se"].to_numpy() * found.attenuation * self._size**0.5)
        if np.isfinite(ratios).all() and (ratios > 0).all():
            self.trait_scale = float(np.median(np.sqrt(variances) / ratios)) if known else 1.0
            spreads, units = ratios * self.trait_scale, f"{effect_scale(own) or 'trait units'} per allele"
        else:
            self.trait_scale, spreads = 1.0, np.sqrt(variances) if known else np.ones(len(own))
            step = "allele" if known else "standard deviation of the genotype"
            units = f"standard deviations of the trait per {step}"
        rank = len(found.response)
        codes = allocate(len(own), rank + 2, np.float64)
        codes[:, :rank], codes[:, rank:] = found.columns * (spreads * self._size**0.5)[:, None], 0
        unexplained = np.sqrt(max(0, self._size - found.response @ found.response))
        self.genotypes = Genotypes(codes, np.zeros(len(own)), spreads**2)
        self.trait = self.trait_scale * np.append(found.response, [unexplained, 0])
        self.samples = pd.RangeIndex(rank + 2, name="row").astype(str)
        self.covariates = pd.DataFrame(index=self.samples)
        self.means = 2 * frequencies if known else np.full(len(own), np.nan)
        self.known_sigma = None if found.own_ld else self.trait_scale * found.inflation**0.5
        self.record |= {"effect_units": units, "trait_sd": self.trait_scale}

    def _set_findings(self, own: pd.DataFrame, linkage: Linkage, found: Reconciled, shrinkage: np.ndarray) -> None:
        z, signs = own["z"], np.where(own.index.isin(found.flipped), -1, 1).astype(np.float32)
        self.correlations = linkage.correlations.astype(np.float32) * signs * signs[:, None]
        self.marginal = own[["variant"]].assign(
            effect=z * own["se"],
            standard_error=own["se"],
            z=z,
            p_value=2 * stdtr(self._size - 2, -z.abs()),
            expected_z=found.expected / shrinkage,
        )
        actions = pd.Series(dict.fromkeys(found.flipped, "sign flipped") | dict.fromkeys(found.stray, SET_ASIDE))
        suspects = self.marginal.loc[sorted(actions.index), ["variant", "z", "expected_z"]]
        self.suspects = suspects.assign(action=actions.astype(str)).reset_index(drop=True)
        self.record |= {"ld": linkage.record | found.record, "suspects": self.suspects.to_dict("records")}


def _filtered(table: pd.DataFrame, ld: Source | pd.DataFrame, chosen: Filters) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, matched to a panel with a reason for each row that is filtered out; and its rows in the region."""
    where, is_placed = table.attrs["path"], (table["chromosome"] != "").any()
    if isinstance(ld, Source):
        table = table if is_placed else match_panel(table, ld)  # which gives the positions that a region needs
    elif for_panel := chosen.describe().keys() - {"region", "maf"}:
        raise InputError(f"{min(for_panel)} needs genotypes, and the LD is a matrix.")
    elif chosen.maf and table["frequency"].isna().all():
        raise InputError(f"maf needs a reference panel, or allele frequencies in {where}.")
    inside = chosen.in_region(table, where)
    table.loc[~inside & (table["reason"] != "not an additive test"), "reason"] = OUTSIDE
    leave_out(table, 0.5 - abs(table["frequency"] - 0.5) < chosen.maf - 1e-12, "rare")
    _require_some(table)
    if isinstance(ld, Source) and is_placed:
        table = match_panel(table, ld)
        _require_some(table)
    return table, inside


def _left_out(table: pd.DataFrame, stray: list[int]) -> pd.DataFrame:
    """`stray` counts among the rows that are kept."""
    listed = table[["variant", "chromosome", "position", "z", "reason"]].copy()
    listed.loc[table.index[table["reason"] == ""][stray], "reason"] = SET_ASIDE
    is_unused = ~listed["reason"].isin(["", "not an additive test"])
    return listed[is_unused & np.isfinite(listed["z"])].reset_index(drop=True)


def _sample_size(table: pd.DataFrame, given: float | None) -> int:
    """That of the variants which were tested in the most samples."""
    where, sizes = table.attrs["path"], table["n"][table["reason"] == ""].dropna()
    if given is None and sizes.empty:
        raise InputError(f"The number of samples is needed, and {where} has no column for it. Give --n, or n=.")
    typical = sizes.quantile(0.9)
    size: Any = sizes.max() if given is None else given
    if not (isinstance(size, Real) and FEWEST_SAMPLES <= float(size) <= MOST_SAMPLES):
        raise InputError(f"The number of samples must be from {FEWEST_SAMPLES} to {MOST_SAMPLES:,}, not {size}.")
    if given is not None and len(sizes) and not 0.5 < given / typical < 2:
        raise InputError(f"n is {given:,g}, but {where} says {typical:,g}. Leave n out, or remove that column.")
    return round(float(size))


def _require_some(table: pd.DataFrame) -> None:
    if not (table["reason"] == "").any():
        lost = "; ".join(f"{reason}: {count:,}" for reason, count in table["reason"].value_counts().items())
        raise InputError(f"No variant of {table.attrs['path']} is left ({lost}).")


def _no_genotypes(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    raise InputError("Summary statistics hold no genotypes.")
