"""`diagnose`: every check that applies to a fit."""

from typing import Any

import numpy as np

from priorzoo.diagnostics.checks import chains, loo, model, prior, structure
from priorzoo.diagnostics.findings import score_name
from priorzoo.diagnostics.verdict import Verdict
from priorzoo.inference.results.fit import Fit
from priorzoo.inputs.errors import InputError


def diagnose(fit: Any) -> Verdict:
    """Judge a fit's chains, its prior and its model of the trait. Print the result to read it.

    It takes what `fit`, `finemap`, `open_fit` or `torus` returns, and needs neither the data nor the prior.
    """
    if not isinstance(fit, Fit):
        from priorzoo.diagnostics.checks.torus import TorusFit, describe_torus, judge_torus

        if not isinstance(fit, TorusFit):
            raise InputError(f"A fit is needed, from fit, finemap, torus or open_fit, not a {type(fit).__name__}.")
        return judge_torus(describe_torus(fit))
    checks, tables = [chains.check_convergence(fit)], {"parameters": chains.parameter_table(fit)}
    if fit.summary.get("many_traits"):
        tables["traits"] = model.trait_table(fit)
        checks += [model.check_trait_outliers(tables["traits"]), model.check_shared_noise(fit)]
        return Verdict(fit.converged, checks, tables)
    if not np.isfinite(fit.draws_of("posterior")["pve"]).all():
        return Verdict(fit.converged, checks, tables)

    if fit.summary["method"] != "exact" and score_name(fit):
        tables["disagreements"] = chains.disagreements(fit)
        checks.append(chains.check_agreement(fit, tables["disagreements"]))
    if "diverging" in fit.draws_of("sample_stats"):
        checks.append(chains.check_divergences(fit))
    nearby = prior.sensitivity(fit)
    tables |= {"prior": prior.prior_table(fit), "sensitivity": nearby.table, "power_scaling": nearby.distances}
    checks += [prior.check_prior(fit, tables["prior"]), prior.check_sensitivity(nearby)]
    if "structure" in fit.summary:
        checks.append(structure.check_structure(fit))
    if "transform" in fit.summary["data"]["trait"]:
        checks.append(structure.check_transform(fit))
    if "observed_data" not in fit.draws:
        return Verdict(fit.converged, [*checks, model.check_ld(fit)], tables)

    samples, binary = loo.leave_one_out(fit), fit.summary["data"]["trait"]["binary"]
    predictive, outliers, summary = model.predictive_table(fit), model.outliers(samples), loo.loo_summary(samples)
    checks += [
        model.check_outliers(fit, outliers),
        model.check_calibration(predictive) if binary else model.check_residuals(predictive, samples),
        loo.check_loo(fit, samples, summary),
    ]
    tables |= {"samples": samples, "loo": summary, "outliers": outliers, "predictive": predictive}
    return Verdict(fit.converged, checks, tables)
