"""One study with a matrix of traits, some of whose values may be missing."""

from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.columns import COLLINEAR, finite_numbers, is_constant, unit_vector
from priorzoo.inputs.data import MIN_SAMPLES, Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import as_frame, examples, tally


def has_many_traits(y: Any) -> bool:
    return y is not None and as_frame(y, "trait").shape[1] > 1


class ManyTraitData(Data):
    """What `Data` gives for a y (sample, trait). A sample is kept if it has any trait.

    Attributes:
        traits: floats (sample, trait), labelled, with NaN for missing values.
        dropped_traits: `trait reason`.
    """

    def __init__(self, X: Any, y: Any, covariates: Any = None, **options: Any) -> None:
        for name in ("groups", "annotations", "binary", "trait_name"):
            if options.get(name) is not None and options[name] is not False:
                raise InputError(f"{name} does not apply to many traits, which are quantities fitted without co-data.")
        for name in ("kinship", "offset"):
            if options.get(name) is not None:
                raise InputError(f"{name} applies to one trait at a time.")
        table = as_frame(y, "trait")
        self._where, self._names = table.attrs["path"], table.columns
        self._text = [
            name for name, column in table.select_dtypes(exclude=["number", "bool"]).items() if _is_text(column)
        ]
        table[self._text] = np.nan
        if not all(dtype.kind in "biuf" for dtype in table.dtypes) or np.isinf(table.to_numpy(float, na_value=0)).any():
            table = table.apply(finite_numbers, where=self._where)
        self._values = table.to_numpy(float, na_value=np.nan)
        if options.get("binary") is None:
            _refuse_codes(self._values, self._names, self._where)
        # Joining each row's number as if it were the trait gives many traits the rules of one.
        numbers = np.where(np.isnan(self._values).all(axis=1), np.nan, np.arange(len(table)))
        rows = pd.DataFrame({examples(self._names).replace("'", ""): numbers}, table.index)
        rows.attrs = {"path": self._where}
        options["binary"] = False
        super().__init__(X, rows if isinstance(y, pd.DataFrame) else numbers, covariates, **options)
        del self.trait, self._values
        self.trait_name = self.record["trait"]["name"] = f"{self.num_traits:,} traits"

    @property
    def num_traits(self) -> int:
        return self.traits.shape[1]

    def __repr__(self) -> str:
        return (
            f"Data({self.trait_name}, {self.num_samples:,} samples, {self.num_variants:,} variants, "
            f"{self.covariates.shape[1]} covariates)"
        )

    def _check_trait(self, basis: np.ndarray, where: str) -> None:
        """Keep the traits that have something to explain."""
        values = self._values[self.trait.astype(int)]
        reasons = np.array([_defect(column, basis) for column in values.T], object)
        reasons[self._names.isin(self._text)] = "text"
        kept = reasons == ""
        self.record["traits"] = tally(reasons.tolist())
        if kept.sum() < 2:
            lost = "; ".join(f"{reason}: {count:,}" for reason, count in self.record["traits"]["dropped"].items())
            raise InputError(f"Two traits are needed, but {self._where} has {kept.sum()} left ({lost}).")
        self.traits = pd.DataFrame(values[:, kept], self.samples, self._names[kept].rename("trait"))
        self.record["traits"]["missing_values"] = int(np.isnan(self.traits.to_numpy()).sum())
        self.dropped_traits = pd.DataFrame({"trait": self._names[~kept], "reason": reasons[~kept]})


def _is_text(column: pd.Series) -> bool:
    """Words alone. Among numbers, a word is a mistake."""
    return column.notna().any() and pd.to_numeric(column.astype(object), errors="coerce").isna().all()


def _defect(values: np.ndarray, basis: np.ndarray) -> str:
    """Why a trait (sample,) cannot be fitted with the covariates in `basis` (sample, covariate); "" if it can."""
    seen = ~np.isnan(values)
    if seen.sum() < MIN_SAMPLES + basis.shape[1]:
        return "too few values"
    if is_constant(values[seen]):
        return "constant"
    unit = left = unit_vector(values[seen])
    if seen.all():
        left = unit - basis @ (unit @ basis)
    elif basis.size:
        centred = basis[seen] - basis[seen].mean(axis=0)
        left = unit - centred @ np.linalg.lstsq(centred, unit)[0]
    return "explained by the covariates" if np.linalg.norm(left) < COLLINEAR else ""


def _refuse_codes(values: np.ndarray, names: pd.Index, where: str) -> None:
    coded = np.all(np.isin(values, (-9, 0, 1, 2)) | np.isnan(values), axis=0)
    coded &= np.fmax.reduce(values, initial=-9) > np.fmin.reduce(values, initial=2)
    if coded.any():
        raise InputError(
            f"{examples(names[coded])} of {where} may be case-control codes, but many traits are fitted as "
            "quantities. Leave them out, or declare them continuous (--continuous, or binary=False)."
        )
