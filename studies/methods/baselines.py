"""The methods that priors are measured against: marginal screening, penalised regressions and TORUS."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from inspect import signature
from types import ModuleType
from typing import Any

import numpy as np
from dask.base import tokenize
from scipy.special import stdtr

from priorzoo.inference.results.marginal import marginal_scan
from priorzoo.inference.setup import set_up
from priorzoo.inference.torus.bayes_factors import choose_grid
from priorzoo.inference.torus.exact import torus_exact
from priorzoo.inference.torus.fit import torus
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.models.settings import describe_call
from priorzoo.studies.methods.estimates import Estimate, side_by_side
from priorzoo.studies.methods.penalised import elastic_net, group_lasso, lasso, ridge
from priorzoo.studies.scenarios import Trial


def marginal(trial: Trial, seed: int) -> Estimate:
    """Each variant alone, by least squares with the covariates."""
    if trial.kind == "loci":
        t, freedom = trial.data.pairs.z.reshape(trial.data.effects.shape).T, trial.data.pairs.degrees_of_freedom[0]
        return Estimate(np.abs(t), p_value=2 * stdtr(freedom, -np.abs(t)))
    return side_by_side([_screen(data) for data, _ in trial.columns()])


def torus_by_em(trial: Trial, seed: int, *, grid: Any = None) -> Estimate:
    found = torus(trial.data.pairs, trial.data.annotations, grid=grid)
    problems = [] if found.converged else found.notes[-1:]
    return _of_loci(trial, found.pips, found.annotations, found.locus_table["fdr"].to_numpy(), problems)


def torus_by_gibbs(
    trial: Trial, seed: int, *, grid: Any = None, tolerance: float = 0.02, max_steps: int | None = None
) -> Estimate:
    start = torus(trial.data.pairs, trial.data.annotations, grid=grid)
    found = torus_exact(start, seed=seed, tolerance=tolerance, max_steps=max_steps, progress=False)
    return _of_loci(
        trial, found.pairs["ppi"].to_numpy(), found.annotations, found.loci["fdr"].to_numpy(), found.problems
    )


BASELINES: dict[str, tuple[Callable[..., Estimate], str]] = {  # with how each lists variants
    "marginal": (marginal, "Benjamini-Hochberg FDR"),
    "lasso": (lasso, "effect not zero"),
    "elastic-net": (elastic_net, "effect not zero"),
    "ridge": (ridge, "none"),
    "group-lasso": (group_lasso, "effect not zero"),
    "torus": (torus_by_em, "Bayesian FDR"),
    "torus-exact": (torus_by_gibbs, "Bayesian FDR"),
}


def settings_of(baseline: str) -> list[str]:
    return list(signature(BASELINES[baseline][0]).parameters)[2:]


@dataclass(frozen=True, eq=False)
class Baseline:
    """One of `BASELINES` as a method of a study, with the parts of a `PriorMethod`."""

    name: str
    options: dict[str, Any]

    @property
    def description(self) -> str:
        return describe_call(self.name, self.options)

    @property
    def rule(self) -> str:
        return BASELINES[self.name][1]

    def obstacle(self, trial: Trial, named: bool) -> str | None:
        if trial.kind == "world":
            return "it gives no credible sets"
        if self.name.startswith("torus"):
            return None if trial.kind == "loci" else "it needs loci"
        if self.name == "group-lasso":
            return None if "groups" in trial.codata and not trial.data.binary else "it needs a quantity with groups"
        return None if trial.kind != "loci" or self.name == "marginal" or named else "it would fit each locus alone"

    def token(self, trial: Trial) -> str:
        if self.name == "group-lasso" and not find_spec("skglm"):
            raise InputError('The group lasso needs the package skglm: pip install "priorzoo[group-lasso]"')
        if "grid" in self.options:
            choose_grid(trial.data.pairs, self.options["grid"])
        return tokenize(self.name, sorted(self.options.items()))

    def own_modules(self) -> set[ModuleType]:
        return set()

    def estimate(self, trial: Trial, seed: int) -> Estimate:
        return BASELINES[self.name][0](trial, seed, **self.options)


def _screen(data: Data) -> Estimate:
    scan = marginal_scan(data, set_up(data, True, True, None))
    return Estimate(scan[["z"]].abs().to_numpy(), p_value=scan[["p_value"]].to_numpy())


def _of_loci(trial: Trial, ppi: np.ndarray, table: Any, locus_fdr: np.ndarray, problems: list[str]) -> Estimate:
    ppi = ppi.reshape(trial.data.effects.shape).T.clip(0, 1)
    coefficients = table[["effect", "lower", "upper"]].to_numpy().T
    return Estimate(ppi, ppi=ppi, coefficients=coefficients, locus_fdr=locus_fdr, problems=problems)
