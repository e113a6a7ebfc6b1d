"""What a TORUS fit found. pandas is imported only when a table is asked for, which keeps the command quick."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from priorzoo.inference.selection import bayesian_fdr
from priorzoo.inference.torus.bayes_factors import pair_log_factors
from priorzoo.inference.torus.em import Path, Shrinkage
from priorzoo.inference.torus.intervals import standard_errors
from priorzoo.inference.torus.likelihood import Likelihood, logistic
from priorzoo.inference.torus.newton import Penalty
from priorzoo.inputs.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

UNBOUNDED = 100.0  # a standard error, in log odds, that only a coefficient on its way to infinity reaches


@dataclass(frozen=True, eq=False, repr=False)
class TorusFit:
    """The tables `annotations`, `loci`, `pairs`, `grid` and `trace`, and the arrays behind them."""

    likelihood: Likelihood
    path: Path
    penalty: Penalty
    shrinkage: Shrinkage
    method: str
    input_notes: list[str]

    def __repr__(self) -> str:
        pairs = self.likelihood.pairs
        state = "converged" if self.converged else "not converged"
        return f"TorusFit({len(pairs.locus_names):,} loci, {len(pairs):,} pairs, {len(self.labels)} terms, {state})"

    @property
    def converged(self) -> bool:
        return self.path.converged

    @property
    def log_likelihood(self) -> float:
        return self.path.posterior.log_likelihood

    @property
    def labels(self) -> list[str]:
        return self.likelihood.design.labels

    @property
    def coefficients(self) -> np.ndarray:
        """Log odds of being causal, in the order of `labels`."""
        return self.likelihood.design.uncentre @ self.path.posterior.coefficients

    @cached_property
    def standard_errors(self) -> np.ndarray:
        if self.shrinkage.strength == 1:
            return np.zeros(1)
        return standard_errors(self.likelihood, self.path.posterior, self.penalty)

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the 95% intervals."""
        return self.coefficients - 1.96 * self.standard_errors, self.coefficients + 1.96 * self.standard_errors

    @property
    def undetermined(self) -> np.ndarray:
        """Which coefficients have no finite estimate."""
        return self.standard_errors * self.likelihood.design.scale > UNBOUNDED

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed, and what the data cannot tell."""
        notes = list(self.input_notes)
        if self.converged and self.undetermined.any():
            notes.append(
                f"The data do not bound {', '.join(np.array(self.labels)[self.undetermined])}: "
                "some group of variants holds no signal, or only signals. Read the interval, not the estimate."
            )
        if not self.converged:
            ran_out = self.path.posterior.coefficients is self.path.trace[-1].coefficients
            cause = "the limit was reached" if ran_out else "the least-squares step lowered the likelihood"
            notes.append(f"Not converged: {cause} at iteration {len(self.path.trace)}.")
        return notes

    @cached_property
    def log_bayes_factors(self) -> np.ndarray:
        """Of shape (pair,), like `pips` and `pair_priors`."""
        return pair_log_factors(self.likelihood.pairs, self.likelihood.grid, self.path.posterior.weights)

    @cached_property
    def pips(self) -> np.ndarray:
        return np.exp(self.likelihood.pair_log_posterior(self.path.posterior, self.log_bayes_factors)).clip(max=1)

    @cached_property
    def pair_priors(self) -> np.ndarray:
        return logistic(self.path.posterior.predictor)[self.likelihood.design.cell]

    @cached_property
    def locus_rows(self) -> list[np.ndarray]:
        """For each locus, its pairs in the order given."""
        locus = self.likelihood.pairs.locus
        return np.split(np.argsort(locus, kind="stable"), np.cumsum(np.bincount(locus))[:-1])

    @property
    def locus_ranking(self) -> np.ndarray:
        """Loci from the most convincing on. Logarithms keep the order where probabilities round to 0."""
        return np.argsort(self.path.posterior.log_null, kind="stable")

    @cached_property
    def locus_table(self) -> pl.DataFrame:
        """`loci`, in the order given."""
        pairs, null = self.likelihood.pairs, np.exp(self.path.posterior.log_null)
        leads = [rows[self.log_bayes_factors[rows].argmax()] for rows in self.locus_rows]
        columns = {"locus": pairs.locus_names, "num_variants": np.bincount(pairs.locus), "null_probability": null}
        return pl.DataFrame({**columns, "fdr": bayesian_fdr(null), "lead_variant": pairs.variant.gather(leads)})

    def table(self, name: str) -> pl.DataFrame:
        """One of the five tables, in polars."""
        pairs = self.likelihood.pairs
        columns: dict[str, Any]
        match name:
            case "annotations":
                columns = {"annotation": self.labels, "effect": self.coefficients, "effect_sd": self.standard_errors}
                columns["lower"], columns["upper"] = self.limits
            case "loci":
                return self.locus_table[self.locus_ranking]
            case "pairs":
                columns = {"variant": pairs.variant, "locus": pl.Series(pairs.locus_names).gather(pairs.locus)}
                columns |= {"pip": self.pips, "prior": self.pair_priors}
                columns["log10_bayes_factor"] = self.log_bayes_factors / np.log(10)
            case "grid":
                heading = "effect_sd" if pairs.log_bayes_factors is None else "column"
                columns = {heading: self.likelihood.grid, "weight": self.path.posterior.weights}
            case "trace":
                log_likelihoods, coefficients, _ = map(np.array, zip(*self.path.trace, strict=True))
                columns = {"iteration": np.arange(len(coefficients)) + 1, "log_likelihood": log_likelihoods}
                for label, values in zip(self.labels, self.likelihood.design.uncentre @ coefficients.T, strict=True):
                    columns[f"{label} effect" if label in columns else label] = values
            case _:
                raise InputError(f"There is no table {name!r}.")
        return pl.DataFrame(columns)

    @property
    def annotations(self) -> "pd.DataFrame":
        """`annotation effect effect_sd lower upper`: enrichment in log odds, with 95% intervals."""
        return _to_pandas(self.table("annotations"))

    @property
    def loci(self) -> "pd.DataFrame":
        """`locus num_variants null_probability fdr lead_variant`, the most convincing first."""
        return _to_pandas(self.table("loci"))

    @property
    def pairs(self) -> "pd.DataFrame":
        """`variant locus pip prior log10_bayes_factor`, in the order given."""
        return _to_pandas(self.table("pairs"))

    @property
    def grid(self) -> "pd.DataFrame":
        """The effect sizes that the Bayes factors average over, and their weights."""
        return _to_pandas(self.table("grid"))

    @property
    def trace(self) -> "pd.DataFrame":
        """For each iteration, the log likelihood before its update and the coefficients after it."""
        return _to_pandas(self.table("trace"))

    def discoveries(self, fdr: float = 0.05) -> "pd.DataFrame":
        """The largest list of loci whose mean null probability is at most `fdr` (Wen 2016, supplement B)."""
        if not 0 <= fdr <= 1:
            raise InputError(f"The false discovery rate must lie between 0 and 1, not {fdr}.")
        return _to_pandas(self.table("loci").filter(pl.col("fdr") <= fdr))

    def priors(self, locus: str | None = None) -> "pd.Series":
        """Prior inclusion probabilities indexed by variant: of one locus, or of all if each variant has only one."""
        pairs = self.likelihood.pairs
        table = pl.DataFrame({"variant": pairs.variant, "prior": self.pair_priors})
        if locus is not None:
            if str(locus) not in pairs.locus_names:
                raise InputError(f"There is no locus {locus!r}. The first is {pairs.locus_names[0]!r}.")
            table = table[self.locus_rows[pairs.locus_names.index(str(locus))]]
        table = table.unique(maintain_order=True)
        if len(repeated := table.filter(pl.col("variant").is_duplicated())):
            advice = "Name a locus." if locus is None else "Give each variant a name of its own."
            raise InputError(f"The prior of {repeated['variant'][0]!r} depends on which pair is meant. {advice}")
        return _to_pandas(table).set_index("variant")["prior"]


def _to_pandas(table: pl.DataFrame) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in table})
