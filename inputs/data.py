"""One study, checked and labelled: what every model is fitted to."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.codata import join_annotations, join_groups
from priorzoo.inputs.coding import CODINGS
from priorzoo.inputs.columns import COLLINEAR, encode, find_levels, independent_basis, is_constant, unit_vector
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.kinship import read_kinship
from priorzoo.inputs.files.offsets import read_offsets
from priorzoo.inputs.files.sources import Source, from_matrix
from priorzoo.inputs.labels import as_frame, as_text, examples, locate, require_unique, take, tally
from priorzoo.inputs.machine.threads import one_thread
from priorzoo.inputs.screen import screen
from priorzoo.inputs.selection.components import principal_components
from priorzoo.inputs.selection.filters import OUTSIDE, Filters
from priorzoo.inputs.selection.relatives import Markers, read_markers
from priorzoo.inputs.traits import code_trait

MIN_SAMPLES = 3  # beside one for each covariate: the intercept, an effect and the noise


class Data:
    """Genotypes, a trait and what else is known of the samples and variants, joined and checked.

    DataFrames and Series are joined by their index, and bare arrays by position. NaN is missing.

    Args:
        X: (sample, variant) allele counts, dosages or any real predictors.
        y: (sample,) trait, or (sample, trait) for a `ManyTraitData`.
        covariates: (sample, covariate), without an intercept. Text columns become dummies.
        groups: (variant,) labels, or a table keyed by variant.
        annotations: (variant, annotation), or a table keyed by variant.
        coding: "additive", or "dominant" or "recessive" for the minor allele.
        binary: whether the trait is case-control. By default it is if its values are 0/1 or 1/2.
        variants: variant IDs, or a table of `variant chromosome position effect_allele other_allele`.
        samples: IDs of the rows of X.
        trait_name: by default the name of y.
        filters: the settings of `Filters`: region, keep, remove, maf, max_missing, max_sample_missing.
        pcs: how many leading principal components of all the genotypes to add to the covariates.
        kinship: (sample, sample), or a file of GCTA, PLINK or GEMMA. By default kinship comes from all the genotypes.
        offset: (sample, chromosome) predictions from the other chromosomes, or REGENIE's file of them.

    Attributes:
        genotypes: the kept variants of the kept samples, coded.
        trait: float64 (sample,); 1 for a case and 0 for a control when `binary`.
        covariates: floats (sample, covariate) indexed by sample, of full rank together with an intercept.
        variants: one row for each kept variant.
        groups: None or a Categorical (variant,).
        annotations: None or floats (variant, annotation), as given.
        kinship, offsets: None, or as given, for the kept samples.
        dropped_variants: `variant reason`.
        record: JSON-ready counts of what was read, kept and dropped.
        layout: JSON-ready; what `align` and `align_covariates` need to treat new samples as these were treated.
        source, rows, given_covariates: the genotypes as given, the rows of the kept samples in them, and those
            samples' covariates as given, from which another fit can predict them.
    """

    known_sigma: float | None = None  # summary statistics with borrowed LD cannot tell it
    kinship: np.ndarray | None = None
    offsets: pd.DataFrame | None = None
    relatedness: Any = None  # what a scan of the genome has found, for one of its loci
    _inside: np.ndarray | None = None  # which of the source's variants are in the region, if some are not

    def __new__(cls, X: Any = None, y: Any = None, *_: Any, **__: Any) -> "Data":
        from priorzoo.inputs.many_traits.data import ManyTraitData, has_many_traits

        return super().__new__(ManyTraitData if cls is Data and has_many_traits(y) else cls)

    def __init__(
        self,
        X: Any,
        y: Any,
        covariates: Any = None,
        *,
        groups: Any = None,
        annotations: Any = None,
        coding: str = "additive",
        binary: bool | None = None,
        variants: Any = None,
        samples: Any = None,
        trait_name: str | None = None,
        pcs: int = 0,
        kinship: Any = None,
        offset: Any = None,
        **filters: Any,
    ) -> None:
        if coding not in CODINGS:
            raise InputError(f"Unknown coding {coding!r}. Choose from {examples(CODINGS)}.")
        self.coding = coding
        self.source = X if isinstance(X, Source) else from_matrix(X, variants, samples)
        self._filters = Filters(**filters)
        self.record: dict[str, Any] = {"coding": coding, "filters": self._filters.describe()}
        self.layout: dict[str, Any] = {}

        traits = as_frame(y, "trait")
        if traits.shape[1] != 1:
            raise InputError(f"One trait is needed, but y has {traits.shape[1]} columns.")
        self.trait_name = trait_name or traits.columns[0]
        traits.columns = [self.trait_name]
        if covariates is None:
            covariates = np.empty((len(self.source.samples), 0))
        self.given_covariates = self._join_samples(traits, as_frame(covariates, "covariate"), binary)
        self._set_relatives(kinship, offset)
        basis = self._set_covariates(self.given_covariates, pcs)
        self._check_trait(basis, traits.attrs["path"])
        self._set_codata(groups, annotations, self._set_variants(basis))

    @cached_property
    def markers(self) -> Markers | None:
        """Variants from all over the file, if only a region of it is studied. They are read when first needed."""
        if self._inside is None or self.kinship is not None or self.offsets is not None:
            return None
        return read_markers(self.source, self.rows, self._inside, independent_basis(self.covariates)[0])

    @property
    def num_samples(self) -> int:
        return len(self.samples)

    @property
    def num_variants(self) -> int:
        return len(self.variants)

    def __repr__(self) -> str:
        return (
            f"Data({'binary' if self.binary else 'continuous'} trait {self.trait_name!r}, {self.num_samples:,} "
            f"samples, {self.num_variants:,} variants, {self.covariates.shape[1]} covariates)"
        )

    def _join_samples(self, traits: pd.DataFrame, covariates: pd.DataFrame, binary: bool | None) -> pd.DataFrame:
        """Keep the samples that have genotypes, a trait and every covariate, and return their covariates."""
        ids, where = self.source.samples, self.source.name
        labelled = [table for table in (traits, covariates) if table.attrs["labelled"]]
        if labelled and not self.source.samples_named:
            if len(labelled[0]) != len(ids):
                raise InputError(f"X has {len(ids):,} rows but {labelled[0].attrs['path']} {len(labelled[0]):,}.")
            ids, where = labelled[0].index, labelled[0].attrs["path"]
        require_unique(as_text(ids), "sample", where)
        trait_rows, covariate_rows = (locate(ids, where, table, "sample") for table in (traits, covariates))
        values, codes = code_trait(take(traits, trait_rows).iloc[:, 0], binary, traits.attrs["path"])
        losses = self._filters.sample_losses(self.source, as_text(ids)) | {
            "not in the phenotypes": trait_rows < 0,
            "missing trait": np.isnan(values),
            "not in the covariates": covariate_rows < 0,
            "missing covariate": take(covariates, covariate_rows).isna().any(axis=1).to_numpy(),
        }
        reasons = np.select(list(losses.values()), list(losses), "")
        self.rows = np.flatnonzero(reasons == "")
        self.samples = as_text(ids)[self.rows].rename("sample")
        self.trait = values[self.rows]
        self.binary = codes is not None

        not_genotyped = len(traits) - int((trait_rows >= 0).sum())
        self.record["samples"] = tally(reasons.tolist(), {"not in the genotypes": not_genotyped})
        self.record["trait"] = {"name": self.trait_name, "binary": self.binary}
        if codes is not None:
            cases = int(self.trait.sum())
            self.record["trait"] |= {"codes": codes, "cases": cases, "controls": self.num_samples - cases}
        if self.num_samples < MIN_SAMPLES:
            lost = "".join(f"; {reason}: {count:,}" for reason, count in self.record["samples"]["dropped"].items())
            if covariates.isna().any(axis=None):
                lost += f" (see {examples(covariates.columns[covariates.isna().any()])} in {covariates.attrs['path']})"
            raise InputError(
                f"Too few samples for trait {self.trait_name!r} of {traits.attrs['path']}: "
                f"{self.num_samples} left, and {MIN_SAMPLES} are needed{lost}."
            )
        return take(covariates, covariate_rows[self.rows]).set_axis(self.samples)

    def _set_relatives(self, kinship: Any, offset: Any) -> None:
        if kinship is not None and offset is not None:
            raise InputError("Give a kinship matrix or an offset, not both: each stands for the samples' relatives.")
        if kinship is not None:
            self.kinship, self.record["kinship"] = read_kinship(kinship, self.source, self.rows, self.samples), True
        if offset is not None:
            self.offsets, self.record["offset"] = read_offsets(offset, self.samples, self.trait_name), True

    def _set_covariates(self, given: pd.DataFrame, pcs: int) -> np.ndarray:
        """Keep the covariates that add something, and return an orthonormal basis (sample, covariate) of them."""
        levels = find_levels(given)
        encoded = encode(given, levels, given.attrs["path"])
        if pcs:
            with one_thread():
                scores, self.layout["components"] = principal_components(self.source, self.rows, pcs)
            require_unique(pd.Index([*encoded, *scores]), "column", f"{given.attrs['path']} and the components")
            encoded = encoded.assign(**scores)
        basis, redundant = independent_basis(encoded)
        self.covariates = encoded.drop(columns=list(redundant))
        self.record["covariates"] = {"kept": list(self.covariates), "dropped": redundant}
        self.layout |= {"covariate_levels": levels, "covariates": list(self.covariates)}
        if self.num_samples < basis.shape[1] + MIN_SAMPLES:
            raise InputError(
                f"Too few samples: {self.num_samples:,} for {encoded.shape[1]:,} covariate columns from "
                f"{given.attrs['path']} ({examples(encoded)}). A text column gives one for each level."
            )
        return basis

    def _check_trait(self, basis: np.ndarray, where: str) -> None:
        trait = f"Trait {self.trait_name!r} of {where}"
        if is_constant(self.trait):
            raise InputError(f"{trait} is constant over the {self.num_samples:,} samples that are kept.")
        unit = unit_vector(self.trait)
        if np.linalg.norm(unit - basis @ (unit @ basis)) < COLLINEAR:
            raise InputError(f"{trait} is wholly explained by the covariates ({examples(self.covariates, 10)}).")

    def _set_variants(self, basis: np.ndarray) -> np.ndarray:
        """Read the genotypes, and return which of the source's variants are kept."""
        filters, inside = self._filters, self._filters.in_region(self.source.variants, self.source.name)
        self._inside = None if inside.all() else inside.copy()
        source = self.source if inside.all() else self.source.restricted(np.flatnonzero(inside))
        screened = screen(source.narrowed(self.rows), self.rows, self.coding, basis, filters.maf, filters.max_missing)
        kept, table = screened.reasons == "", source.variants
        counts = tally(screened.reasons.tolist(), {OUTSIDE: int(np.sum(~inside))})
        if not kept.any():
            lost = "; ".join(f"{reason}: {count:,}" for reason, count in counts["dropped"].items())
            raise InputError(f"No variant of {self.source.name} is left in the {self.num_samples:,} samples ({lost}).")
        self.genotypes = screened.genotypes
        self.variants = table.assign(
            effect_allele=table["effect_allele"].mask(screened.swapped, table["other_allele"]),
            other_allele=table["other_allele"].mask(screened.swapped, table["effect_allele"]),
        )[kept].reset_index(drop=True)
        self.dropped_variants = table.loc[~kept, ["variant"]].reset_index(drop=True)
        self.dropped_variants["reason"] = screened.reasons[~kept]
        self.record["variants"] = counts | {"duplicates_kept": screened.duplicates}
        self.record["imputed_calls"] = screened.imputed_calls
        self.layout |= {
            "dropped_columns": np.flatnonzero(~kept).tolist(),
            "swapped_variants": np.flatnonzero(screened.swapped[kept]).tolist(),
        }
        inside[inside] = kept
        return inside

    def _set_codata(self, groups: Any, annotations: Any, kept: np.ndarray) -> None:
        self.groups: pd.Categorical | None = None
        self.annotations: pd.DataFrame | None = None
        if groups is not None:
            self.groups, self.record["groups"] = join_groups(groups, self.source, kept)
        if annotations is not None:
            self.annotations, self.record["annotations"] = join_annotations(annotations, self.source, kept)
