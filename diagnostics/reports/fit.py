"""The report of a fit."""

import os
from dataclasses import replace
from typing import Any

import pandas as pd

from priorzoo.diagnostics import many_traits, regions
from priorzoo.diagnostics.checks.diagnosis import diagnose
from priorzoo.diagnostics.checks.prior import sensitivity
from priorzoo.diagnostics.findings import (
    QUANTITIES,
    inflation_line,
    is_one_locus,
    losses,
    main_finding,
    score_name,
    top_variants,
    without_blank_labels,
)
from priorzoo.diagnostics.plots import chains, genome, model, prior, scan
from priorzoo.diagnostics.plots import many_traits as trait_plots
from priorzoo.diagnostics.reports.methods import describe_methods
from priorzoo.diagnostics.reports.page import render
from priorzoo.diagnostics.style import look
from priorzoo.diagnostics.verdict import Verdict
from priorzoo.inference.many_traits.fit import ManyTraitFit
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.scales import effect_scale, marginal_effect_scale
from priorzoo.inference.results.signals import count_signals

MOST_ROWS = 200
MOST_REGIONS = 3  # plotted, unless the fit is a fine-mapping


def report(fit: Any, path: str | os.PathLike[str]) -> Verdict:
    """Write one page that opens offline, and return its verdict. It takes whatever `diagnose` does."""
    verdict = diagnose(fit)
    if not isinstance(fit, Fit):
        from priorzoo.diagnostics.checks.torus import describe_torus
        from priorzoo.diagnostics.reports.torus import report_torus

        return report_torus(describe_torus(fit), path)
    methods = describe_methods(fit.summary, {check.name for check in verdict.checks}, score_name(fit) == "PPI")
    checked = {name: table.head(MOST_ROWS) for name, table in verdict.tables.items() if len(table)}
    shared = {"summary": fit.summary, "verdict": verdict, "checked": checked, "methods": methods}
    shared["scales"] = {"effect": effect_scale(fit.summary), "marginal": marginal_effect_scale(fit.summary)}
    with look():
        shared["traces"] = chains.traces_and_ranks(fit)
        if isinstance(fit, ManyTraitFit):
            render("many_traits.html", path, **shared, **_many_traits(fit, verdict))
        else:
            render("fit.html", path, **shared, **_findings(fit), **_checks(fit, verdict))
    return verdict


def _findings(fit: Fit) -> dict[str, Any]:
    tables: dict[str, Any] = {name: fit.tables[name] for name in ("signals", "sparse_summary") if name in fit.tables}
    if "signals" in tables:
        tables["signals"] = regions.numbered_signals(fit)
    for name in {"groups", "annotations"} & fit.tables.keys():
        table = fit.tables[name].dropna(axis=1, how="all")
        tables[name] = table.sort_values(list(table.filter(["ppi", "weight"])), ascending=False, kind="stable")
    enrichment = None
    if (notes := tables.get("annotations")) is not None:
        effects = notes["effect"].to_numpy(), notes["effect_sd"].to_numpy()
        enrichment = genome.forest(notes["annotation"].tolist(), *effects, "Effect of one unit of the annotation")
    plotted = slice(None if "finemap" in fit.summary else MOST_REGIONS)
    return {
        "finding": main_finding(fit),
        "placed": count_signals(fit.tables) if "signals" in fit.tables else None,
        "estimates": {label: fit.summary[name] for name, label in QUANTITIES.items() if name in fit.summary},
        "data_lines": losses(fit),
        "score": score_name(fit),
        "variants": _shown(top_variants(fit, MOST_ROWS)),
        "tables": {name: _shown(table) for name, table in tables.items() if len(table)},
        "finemap": regions.sections(replace(fit, details=fit.details.isel(set=plotted, missing_dims="ignore"))),
        "manhattan": genome.manhattan(fit),
        "qq": scan.qq_plot(fit.marginal),
        "inflation": inflation_line(fit).replace("(lambda)", "λ"),
        "one_locus": is_one_locus(fit),
        "enrichment": enrichment,
    }


def _checks(fit: Fit, verdict: Verdict) -> dict[str, Any]:
    tables, figures = verdict.tables, dict.fromkeys(["pairs", "energy", "prior", "nearby", "model", "leftovers"])
    if "disagreements" in tables:
        figures["pairs"] = chains.chain_against_chain(fit)
    if "prior" in tables:
        figures["energy"] = chains.energy(fit) if "energy" in fit.draws["sample_stats"] else None
        figures["prior"] = prior.prior_and_posterior(fit, tables["prior"]["quantity"].tolist())
        figures["nearby"] = prior.nearby_priors(fit, sensitivity(fit))
        figures["leftovers"] = None if "samples" in tables else model.leftovers(fit)
    if "samples" in tables:
        figures["model"] = model.model_checks(fit, tables["samples"])
    price = None
    if "prior_odds" in fit.details:
        size = int(fit.summary["model_size"]["mean"] + 0.5) + 1
        price = (size, fit.prior_odds()[size]) if size <= fit.details.sizes["size"] else None
    return {"figures": figures, "price": price}


def _many_traits(fit: ManyTraitFit, verdict: Verdict) -> dict[str, Any]:
    tables = {name: fit.tables[name] for name in ("hotspots", "sharing") if name in fit.tables}
    bounds = fit.summary.get("elbo")
    return {
        "finding": many_traits.main_finding(fit),
        "data_lines": many_traits.findings(fit),
        "genome_map": trait_plots.genome_map(fit),
        "tables": {name: _shown(table) for name, table in tables.items() if len(table)},
        "correlations": trait_plots.correlations(fit) if "residual_correlation" in fit.details else None,
        "pairs": many_traits.top_pairs(fit, MOST_ROWS),
        "climb": genome.climb(bounds, "Sweep after annealing", "ELBO") if bounds else None,
        "by_odds": many_traits.by_prior_odds(fit) if "fdr" in fit.pairs and len(fit.pairs) else None,
        "trait_checks": trait_plots.trait_checks(verdict.tables["traits"]),
    }


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    return without_blank_labels(table.head(MOST_ROWS))
