"""Refits for the samples that importance sampling cannot leave out."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from priorzoo.diagnostics.checks.loo import leave_one_out
from priorzoo.inference import fitting
from priorzoo.inference.finemap.priors import capped, for_locus
from priorzoo.inference.kernels.compiling import numerics
from priorzoo.inference.normal_scores import on_normal_scores
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.setup import describe_variants, set_up
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.models.prior import Prior, TwoGroup
from priorzoo.models.zoo import PRIORS, make_prior


def kfold(fit: Fit, data: Data, prior: Prior | str | None = None, *, folds: int = 10, **options: Any) -> Fit:
    """The fit with a table "kfold", whose predictions `diagnose` and `report` use where Pareto k is too high.

    Only those samples are held out, in up to `folds` refits, so that for a few of them this is exact leave-one-out.
    Each is scored by the normal predictive distribution of `Fit.predict`.

    Args:
        data, prior: those of the fit. A prior at its defaults need not be given.
        options: `max_steps`, `max_seconds` and `progress`, for each refit.
    """
    if not (isinstance(fit, Fit) and "observed_data" in fit.draws):
        raise InputError("kfold needs a fit of one trait to individual samples.")
    if not isinstance(folds, Integral) or folds < 2:
        raise InputError(f"folds must be a whole number of at least 2, not {folds!r}.")
    if fit.summary.get("prediction_leaves_out"):
        left_out = " and ".join(fit.summary["prediction_leaves_out"])
        raise InputError(f"kfold scores the predictions of refits, and those would leave out {left_out}.")
    if isinstance(data, Data) and "transform" in fit.summary["data"]["trait"]:
        data = on_normal_scores(data, set_up(data, fit.summary["standardize"], fit.summary["intercept"], None).problem)
    _require_same_data(fit, data)
    with numerics():
        prior, summary = _same_prior(fit, data, prior), fit.summary
    fit = replace(fit, tables={name: table for name, table in fit.tables.items() if name != "kfold"})
    failed = np.flatnonzero(leave_one_out(fit)["method"] == "failed")
    if not len(failed):
        return fit
    options |= {name: summary[name] for name in ("seed", "chains", "tolerance", "standardize", "intercept")}
    options |= {
        "method": summary["method"].replace("locus", "auto"),
        "sigma": summary["known_sigma"],
        "transform": False,
    }
    groups = np.array_split(np.random.default_rng(summary["seed"]).permutation(failed), min(folds, len(failed)))
    table = pd.concat(_refit(data, prior, np.sort(held), options).assign(fold=i + 1) for i, held in enumerate(groups))
    return replace(fit, tables=fit.tables | {"kfold": table.reset_index(drop=True)})


def _require_same_data(fit: Fit, data: Data) -> None:
    same = isinstance(data, Data) and np.array_equal(data.trait, fit.draws_of("observed_data")["trait"])
    same = same and list(data.covariates) == fit.summary["data"]["covariates"]["kept"]
    if not (same and np.array_equal(data.genotypes.means, fit.details["mean"])):
        raise InputError("These are not the trait, covariates and genotypes that the fit was made from.")


def _same_prior(fit: Fit, data: Data, prior: Prior | str | None) -> Prior:
    """With the defaults that the whole study gave it, so that no fold has a prior of its own."""
    summary, fitted = fit.summary, fit.summary["prior"]
    if prior is not None or fitted["name"] in PRIORS:
        settings = {"background": True} if "background=Background" in fitted["definition"] else {}
        prior = fitting.match_prior(prior or make_prior(fitted["name"], **settings), data)
        predictors = describe_variants(data, summary["standardize"], summary["intercept"])
        if "finemap" in summary and isinstance(prior, TwoGroup):
            prior = capped(for_locus(prior, predictors), summary["finemap"]["max_signals"])
        if repr(prior := prior.completed(predictors)) == fitted["definition"]:
            return prior
    raise InputError(f"Give kfold the prior that the fit was made with: {fitted['definition']}.")


def _refit(data: Data, prior: Prior, held: np.ndarray, options: dict[str, Any]) -> pd.DataFrame:
    """`sample prediction elpd pit` for the held rows, from a fit to the others."""
    source, codes = replace(data.source, variants=data.variants), data.genotypes.codes
    trait, covariates = data.trait.astype(float), data.covariates.to_numpy(float)
    trait[held] = np.nan
    codata: dict[str, Any] = {
        name: np.asarray(value) for name in ("groups", "annotations") if (value := getattr(data, name)) is not None
    }
    rest = Data(source.holding(data.rows, codes), trait, covariates, binary=data.binary, **codata)
    refit = fitting.fit(rest, prior, **options)
    if not refit.converged:
        raise InputError(f"A refit did not converge. {refit.summary['problems'][0]}")
    new = source.holding(data.rows[held], codes[:, held])
    found, observed = refit.predict(new, covariates[held] if covariates.size else None), data.trait[held]
    table = pd.DataFrame({"sample": data.samples[held], "prediction": found["prediction"].to_numpy()})
    if data.binary:
        return table.assign(elpd=stats.bernoulli.logpmf(observed, table["prediction"]), pit=np.nan)
    normal = stats.norm(found["prediction"], (found["upper"] - found["prediction"]) / stats.norm.ppf(0.975))
    return table.assign(elpd=normal.logpdf(observed), pit=normal.cdf(observed))
