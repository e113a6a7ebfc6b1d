"""The result of a fit."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from priorzoo.inference.finemap.credible import credible_sets
from priorzoo.inference.finemap.if_included import with_effects
from priorzoo.inference.results import storage
from priorzoo.inference.results.folders import replacing
from priorzoo.inference.results.prediction import predict
from priorzoo.inputs.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A posterior in the user's units. It is the same whether it was just sampled or opened from a folder.

    Attributes:
        summary: the contents of summary.json.
        tables: by name, each also written as NAME.tsv.
        draws: a DataTree that ArviZ takes as it is.
        details: arrays by variant or chain that no table has room for.
        layout: how the study's files were coded, so that new samples are coded alike.
    """

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    draws: xr.DataTree
    details: xr.Dataset
    layout: dict[str, Any]

    @property
    def converged(self) -> bool:
        """If false, `summary["problems"]` says why."""
        return self.summary["converged"]

    @property
    def variants(self) -> pd.DataFrame:
        """Effects, then `ppi ppi_mcse fdr`, or the shrinkage `weight` (1 - kappa) of a one-group prior.

        `summary["effect_scale"]` gives the scale of the effects. A binary trait also has odds ratios.
        """
        return self.tables["variants"]

    @property
    def marginal(self) -> pd.DataFrame:
        """Each variant regressed on its own, for comparison."""
        return self.tables["marginal"]

    @property
    def signals(self) -> pd.DataFrame:
        """Clusters of variants in LD, with the probability that each holds an included variant.

        Those with a credible set come first, and their `signal` is the number of that `set`.
        """
        return self._part(self.tables, "signals", "a prior with a point mass on each variant")

    @property
    def unresolved(self) -> pd.DataFrame:
        """`variant chromosome position z p_value reason` for associations that no credible set holds or explains.

        Each row is the lead of an LD clump with p < 5e-8, or a stronger variant that was left out of the model.
        """
        if "credible_sets" in self.tables and "unresolved" not in self.tables:
            raise InputError("This fit was saved before priorzoo listed unresolved associations. Fit it again.")
        return self._part(self.tables, "unresolved", "one trait, and a prior with a point mass on each variant")

    @property
    def sparse_summary(self) -> pd.DataFrame:
        """A few variants that fit the posterior mean to within its uncertainty, with their refitted effects."""
        return self._part(self.tables, "sparse_summary", "a one-group prior")

    @property
    def groups(self) -> pd.DataFrame:
        return self._part(self.tables, "groups", "a grouped prior")

    @property
    def annotations(self) -> pd.DataFrame:
        return self._part(self.tables, "annotations", "a co-data prior")

    @property
    def pve(self) -> dict[str, float]:
        """The realised share of variance explained: its `mean`, and the `lower` and `upper` ends of a 95% interval."""
        return self.summary["pve"]

    @property
    def m_eff(self) -> dict[str, float]:
        """The sum of the shrinkage weights, likewise."""
        return self._part(self.summary, "m_eff", "a one-group prior")

    @property
    def model_size(self) -> pd.Series:
        """The posterior probability of each number of included variants, which counts those too weak to place."""
        sizes = self._part(self.draws["posterior"], "model_size", "a two-group prior").values.ravel()
        return pd.Series(np.bincount(sizes) / len(sizes), name="probability").rename_axis("size")

    def draws_of(self, group: str) -> xr.Dataset:
        """One group of `draws`, such as "posterior" or "prior"."""
        return self.draws[group].to_dataset()

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Equal-tailed credible intervals of the 100 largest effects, by variant. Those of the rest are not kept."""
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, not {level!r}.")
        draws = self._part(self.draws["posterior"], "effect", "a prior without a polygenic background")
        ends = draws.quantile([(1 - level) / 2, (1 + level) / 2], ("chain", "draw")).values
        table = pd.DataFrame({"variant": draws["variant"].values, "lower": ends[0], "upper": ends[1]})
        return table.assign(excludes_zero=(ends[0] > 0) | (ends[1] < 0))

    def prior_odds(self) -> pd.Series:
        """For each size, how much likelier a priori a model with one variant fewer is: the price of one more signal."""
        odds = self._part(self.details, "prior_odds", "one inclusion probability for all variants").values
        return pd.Series(odds, pd.RangeIndex(1, len(odds) + 1, name="size"), name="prior_odds")

    def median_model(self) -> pd.DataFrame:
        """The variants with a PPI above one half (Barbieri and Berger 2004)."""
        return self.variants[self._part(self.variants, "ppi", "a two-group prior") > 0.5]

    def top_models(self, count: int = 10) -> pd.DataFrame:
        """The models that were sampled most often. In a large model space even the first has little probability."""
        sampled = self._part(self.draws, "models", "a prior with a point mass on each variant")["variant_index"].values
        sampled, names = sampled.reshape(-1, sampled.shape[-1]), self.variants["variant"].to_numpy()
        visits = Counter(tuple(j for j in model if j >= 0) for model in np.sort(sampled).tolist()).most_common(count)
        rows = [(tuple(names[list(model)]), len(model), times / len(sampled)) for model, times in visits]
        return pd.DataFrame(rows, columns=["variants", "size", "probability"])

    def credible_sets(self, coverage: float = 0.95, definition: str = "signal", purity: float = 0.5) -> pd.DataFrame:
        """`set variant ppi coverage purity definition`, then each variant's place, alleles and effects.

        The table is indexed as `variants` is. `effect` is averaged over all models, and `effect_if_included` over those
        in which this variant alone carries the signal. No set is given near a lead that was left out of the model.

        Args:
            definition: "signal" for one set a signal, in which no absolute correlation is under `purity`; "marginal"
                for a signal's variants whose PPIs sum to `coverage`; "any" or "all" for one set that holds at least
                one, or all, of the included variants.
        """
        models = self._part(self.draws, "models", "a prior with a point mass on each variant")["variant_index"].values
        sets = credible_sets(self.variants, models, self.details, coverage, definition, purity)
        return with_effects(sets, self.variants, self.details)

    def discoveries(self, fdr: float = 0.05, level: str = "variant") -> pd.DataFrame:
        """The longest list of variants, or with `level="signal"` of signals, whose expected FDR is at most `fdr`."""
        if not 0 < fdr < 1 or level not in ("variant", "signal"):
            raise InputError(f'fdr must be between 0 and 1 and level "variant" or "signal", not {fdr!r} and {level!r}.')
        table, column = self._rates(level)
        rates = self._part(table, column, "a two-group prior, since a shrinkage weight is not a probability")
        return table[rates <= fdr].sort_values(column, kind="stable")

    def _rates(self, level: str) -> tuple[pd.DataFrame, str]:
        """The table that discoveries come from, and its column of FDRs."""
        return self.variants if level == "variant" else self.signals, "fdr"

    def predict(self, new: Any, covariates: Any = None) -> pd.DataFrame:
        """`prediction`, `lower` and `upper` by sample, for a genotype file, a `Data`, a DataFrame or an array.

        The 95% interval is for the new trait value. For a binary trait, all three are probabilities of being a case.
        """
        return predict(self.summary, self.variants, self.details, self.layout, new, covariates)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the fit, whole or not at all, in place of any earlier one there."""
        with replacing(folder) as scratch:
            self.write(scratch)

    def write(self, empty_folder: os.PathLike[str]) -> None:
        storage.write(empty_folder, self.summary, self.tables, self.draws, self.details, self.layout)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        name = self.summary["prior"]["name"]
        return f"Fit({name}, {len(self.variants):,} variants, PVE {self.pve['mean']:.3g}, {state})"

    def _part(self, whole: Any, name: str, need: str) -> Any:
        if name not in whole:
            raise InputError(f"This {self.summary['prior']['name']} fit has no {name}: that needs {need}.")
        return whole[name]


def open_fit(folder: str | os.PathLike[str]) -> Fit:
    """A fit that `Fit.save` or `priorzoo fit` wrote."""
    from priorzoo.inference.many_traits.fit import ManyTraitFit

    parts = storage.read(folder)
    return (ManyTraitFit if parts[0].get("many_traits") else Fit)(*parts)
