"""A prior as a method of a study."""

import sys
from copy import copy
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any
from uuid import uuid4

import jax
import numpy as np
import pandas as pd
from dask.base import tokenize
from numpyro import handlers
from numpyro.infer.util import log_density
from scipy.special import ndtri

from priorzoo.inference.fitting import match_prior
from priorzoo.inference.kernels.compiling import numerics
from priorzoo.inference.many_traits.fit import ManyTraitFit
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.setup import describe_variants
from priorzoo.inputs.data import Data
from priorzoo.inputs.simulate.worlds import World
from priorzoo.models.inclusion import Indicators
from priorzoo.models.many_traits.prior import ManyTraitPrior
from priorzoo.models.prior import Prior
from priorzoo.models.settings import Part, describe
from priorzoo.studies.methods.analyses import SINGLE_FITS, Findings, analyse
from priorzoo.studies.methods.estimates import Estimate, side_by_side
from priorzoo.studies.scenarios import Holdout, Trial


@dataclass(frozen=True, eq=False)
class PriorMethod:
    """A prior, or None for the default, in one of `ANALYSES`. `options` are those of `fit`."""

    prior: Prior | None
    options: dict[str, Any]
    analysis: str = "fit"

    @property
    def description(self) -> str:
        prior = "the default prior" if self.prior is None else repr(self.prior)
        return ", ".join([prior, *(f"{key}={describe(value)}" for key, value in self._choices.items())])

    @property
    def rule(self) -> str:
        """How it lists variants."""
        if isinstance(self.prior, Indicators | None) or getattr(self.prior, "two_group", self._many):
            return "Bayesian FDR"
        return "weight over one half" if self._many else "sparse summary"

    @property
    def _many(self) -> bool:
        return isinstance(self.prior, ManyTraitPrior)

    @property
    def _choices(self) -> dict[str, Any]:
        """The options, with the analysis unless it is the usual one."""
        return self.options if self.analysis == "fit" else self.options | {"analysis": self.analysis}

    def _fits_together(self, trial: Trial) -> bool:
        """Whether one fit takes all the traits, as it does by default."""
        return trial.kind == "traits" and self.analysis == "fit" and (self._many or self.prior is None)

    def obstacle(self, trial: Trial, named: bool) -> str | None:
        """Why it does not apply. Fitting each trait or locus alone is dear, so the scenario must have `named` it."""
        if self._fits_together(trial):
            return None
        if self._many:
            return "it needs many traits" if self.analysis == "fit" else f"{self.analysis} needs a prior for one trait"
        if self.prior is not None and (lacking := sorted(self.prior.required() - trial.codata)):
            return f"it needs one trait with {lacking[0]}"
        if self.analysis == "scan" and (trial.kind != "world" or trial.data.statistics is not None):
            return "a scan needs a world with genotypes and a trait"
        if trial.kind == "world":
            return None if self.rule == "Bayesian FDR" else "it gives no credible sets"
        return None if trial.kind == "trait" or named else "it would fit each trait or locus alone"

    def token(self, trial: Trial) -> str:
        """It changes with the settings, and with the code of a user's prior. Settings that cannot work raise here."""
        code = None
        data = None if self._many or self.prior is None else next((data for data, _ in trial.columns()), None)
        if data is not None:
            predictors = describe_variants(data, self.options.get("standardize", True))
            with numerics():
                prior = match_prior(self.prior, data).completed(predictors)
                code = _program(prior, predictors) if self._own_classes() else None
        elif self._own_classes():
            code = uuid4().hex
        return tokenize(_contents(self.prior), sorted(self._choices.items()), code)

    def own_modules(self) -> set[ModuleType]:
        """Where the user's classes are defined."""
        return {module for kind in self._own_classes() if (module := sys.modules.get(kind.__module__))}

    def estimate(self, trial: Trial, seed: int) -> Estimate:
        if self._fits_together(trial):
            return self._estimate(trial.data, trial.holdout, seed)
        return side_by_side([self._estimate(data, holdout, seed) for data, holdout in trial.columns()])

    def findings(self, world: World, seed: int, fdr: float) -> Findings:
        return analyse(world, self.analysis, self.prior, fdr, seed=seed, **self.options)

    def _estimate(self, data: Data, holdout: Holdout | None, seed: int) -> Estimate:
        prior = None if self.prior is None else match_prior(self.prior, data)
        data = copy(data)
        # A fit's tables name their variants, and users' names may repeat.
        data.variants = data.variants.assign(variant=np.arange(data.num_variants).astype(str))
        found = SINGLE_FITS[self.analysis](data, prior, seed=seed, progress=False, **self.options)
        estimate = _of_many_traits(found) if isinstance(found, ManyTraitFit) else _of_one_trait(found)
        if holdout is not None:
            table = found.predict(holdout.codes.T, holdout.covariates if holdout.covariates.size else None)
            estimate = replace(estimate, prediction=table.to_numpy().T.reshape(3, *holdout.traits.shape))
        return replace(estimate, problems=found.summary["problems"])

    def _own_classes(self) -> list[type]:
        if self.prior is None:
            return []
        parts = [self.prior, *(value for value in self.prior.settings().values() if isinstance(value, Part))]
        kinds = [kind for part in parts for kind in type(part).__mro__ if issubclass(kind, Part)]
        return [kind for kind in kinds if not kind.__module__.startswith("priorzoo.")]


def _of_one_trait(found: Fit) -> Estimate:
    effect, spread = (found.variants[[name]].to_numpy() for name in ("effect", "effect_sd"))
    # A fit keeps the draws of its leading effects only, and the others' intervals are normal approximations.
    interval = effect + ndtri([0.025, 0.975])[:, None, None] * spread
    if "effect" in found.draws["posterior"]:
        leading = found.intervals()
        interval[:, _rows(leading["variant"]), 0] = leading[["lower", "upper"]].to_numpy().T
    pve = found.pve["mean"], found.pve["lower"], found.pve["upper"]
    estimate = Estimate(_sizes(effect, found), effect=effect, interval=interval, pve=pve)
    if "ppi" not in found.variants:
        listed = np.isin(np.arange(len(effect)), _rows(found.sparse_summary["variant"]))
        return replace(estimate, listed=listed[:, None])
    ppi = found.variants[["ppi"]].to_numpy()
    estimate = replace(estimate, score=ppi, ppi=ppi)
    if "signals" not in found.tables:
        return estimate
    sets = [_rows(members) for _, members in found.tables["credible_sets"].groupby("set")["variant"]]
    return replace(estimate, signals=(_rows(found.signals["lead"]), found.signals["fdr"].to_numpy()), sets=sets)


def _of_many_traits(found: ManyTraitFit) -> Estimate:
    effect = found.details["effect"].values.astype(float)
    hotspots = _rows(found.hotspots["lead"]) if "hotspots" in found.tables else None
    estimate = Estimate(_sizes(effect, found), effect=effect, hotspots=hotspots)
    if "ppi" not in found.details:
        return replace(estimate, listed=found.details["weight"].values > 0.5)
    ppi, fdr, pairs = found.details["ppi"].values.astype(float).clip(0, 1), np.ones(effect.shape), found.pairs
    fdr[_rows(pairs["variant"]), found.details.indexes["trait"].get_indexer(pairs["trait"])] = pairs["fdr"]
    return replace(estimate, score=ppi, ppi=ppi, fdr=fdr)


def _sizes(effect: np.ndarray, found: Fit) -> np.ndarray:
    """Effects per standard deviation of the genotype. Weights would not do: ridge gives all variants the same."""
    return np.abs(effect) * np.sqrt(found.details["variance"].values[:, None])


def _rows(names: pd.Series) -> np.ndarray:
    return names.to_numpy(str).astype(int)


def _contents(value: Any) -> Any:
    """A setting with all its digits, and with nothing that differs from one process to the next."""
    if isinstance(value, Part):
        return type(value).__qualname__, [(name, _contents(item)) for name, item in value.settings().items()]
    if isinstance(value, pd.Series):
        return value.index.to_numpy(str), value.to_numpy()
    if callable(value) and not hasattr(value, "log_prob"):
        return "a function, which is in the program"
    leaves, structure = jax.tree.flatten(value)
    return str(structure), [np.asarray(leaf) for leaf in leaves]


def _program(prior: Prior, predictors: Any) -> str:
    """What a prior computes, as JAX's program text. Source code would miss the functions and numbers it refers to."""

    def run(key: jax.Array) -> tuple:
        model = handlers.seed(prior.effects, key)
        return model(predictors), log_density(model, (predictors,), {}, {})[0]

    try:
        return jax.jit(run).lower(jax.random.key(0)).as_text()
    except Exception:  # its fits will fail in the same way and be recorded, and none of them may be reused
        return uuid4().hex
