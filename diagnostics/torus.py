"""The verdict, report and result folder of a TORUS fit."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure

from priorzoo.diagnostics.methods import Methods, command_line
from priorzoo.diagnostics.page import render
from priorzoo.diagnostics.plots.genome import climb, forest
from priorzoo.diagnostics.style import BLUE, GREY, look, panels
from priorzoo.diagnostics.verdict import Check, Verdict, counted, listed
from priorzoo.inference.results.folders import SUMMARY, replacing
from priorzoo.inference.results.tsv import write_table
from priorzoo.inference.torus.result import TorusFit
from priorzoo.inputs.errors import InputError

TABLES = ("annotations", "loci", "pairs", "grid", "trace")
DESCRIPTION = "report.json"
MOST_LISTED_LOCI = 200
CURVE_POINTS = 1000


def save_torus(
    fit: TorusFit,
    folder: str | os.PathLike[str],
    fdr: float = 0.05,
    exact: Any = None,
    command: list[str] | None = None,
) -> None:
    """Write the five tables, those of `torus_exact` if given, summary.json and the report, whole or not at all."""
    described = describe_torus(fit, fdr, exact)
    described["summary"] |= {"command": command} if command else {}
    with replacing(folder) as scratch:
        for name in ("annotations", "loci", "pairs") if exact is not None else ():
            write_table(pl.DataFrame(getattr(exact, name).to_dict("list")), scratch / f"exact_{name}.tsv")
        for name in TABLES:
            write_table(fit.table(name), scratch / f"{name}.tsv")
        (scratch / SUMMARY).write_text(json.dumps(described["summary"], indent=2) + "\n", encoding="utf-8")
        (scratch / DESCRIPTION).write_text(json.dumps(described), encoding="utf-8")
        report_torus(described, scratch / "report.html")


def open_description(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} does not hold a whole fit: {error}") from error


def describe_torus(fit: TorusFit, fdr: float = 0.05, exact: Any = None) -> dict[str, Any]:
    """All that the verdict and the report show, ready for JSON."""
    summary = {
        "format_version": 1,
        "model": "torus",
        "converged": fit.converged,
        "method": fit.method,
        "iterations": len(fit.path.trace),
        "log_likelihood": fit.log_likelihood,
        "num_loci": len(fit.likelihood.pairs.locus_names),
        "num_pairs": len(fit.likelihood.pairs),
        "fdr": fdr,
        "num_discoveries": len(fit.discoveries(fdr)),
        "penalty": fit.penalty._asdict(),
        "notes": fit.notes,
        "versions": {name: version(name) for name in ("priorzoo", "numpy", "polars")},
    }
    tables = {name: fit.table(name).to_dict(as_series=False) for name in ("annotations", "grid")}
    tables["loci"] = fit.table("loci").head(MOST_LISTED_LOCI).to_dict(as_series=False)
    if exact is not None:
        summary["exact"] = {"converged": exact.converged, "problems": exact.problems}
        tables["exact"] = exact.annotations.to_dict("list")
    levels = np.sort(fit.locus_table["fdr"].to_numpy())
    counts = np.unique(np.linspace(1, len(levels), CURVE_POINTS).round().astype(int))
    binned = next((each for each in fit.likelihood.design.annotations if each.midpoints is not None), None)
    return {
        "summary": summary,
        "tables": tables,
        "undetermined": np.broadcast_to(fit.undetermined, len(fit.labels)).tolist(),
        "input_notes": list(fit.input_notes),
        "distance_bins": [] if binned is None else np.flatnonzero(np.isin(fit.labels, binned.labels)).tolist(),
        "midpoints": [] if binned is None else np.asarray(binned.midpoints).tolist(),  # the baseline's comes first
        "curve": [counts.tolist(), levels[counts - 1].tolist()],
        "log_likelihoods": [float(iteration.log_likelihood) for iteration in fit.path.trace],
    }


def judge_torus(described: dict[str, Any]) -> Verdict:
    summary, names = described["summary"], np.array(described["tables"]["annotations"]["annotation"])
    if summary["converged"]:
        checks = [
            Check("convergence", "ok", f"The likelihood levelled off in {counted(summary['iterations'], 'iteration')}.")
        ]
    else:
        advice = "Allow more iterations, or drop annotations that nearly repeat others."
        checks = [
            Check("convergence", "problem", summary["notes"][-1].removeprefix("Not converged: ").capitalize(), advice)
        ]
    if "exact" in summary and not summary["exact"]["converged"]:
        finding = f"The exact counterpart has not converged. {' '.join(summary['exact']['problems'])}"
        checks.append(Check("agreement", "problem", finding, "Give pz.torus_exact a larger max_steps."))
    if len(unbounded := names[described["undetermined"]]):
        finding = f"The data do not bound {listed(unbounded)}: some group of variants holds no signal, or only signals."
        checks.append(Check("estimates", "note", finding, "Read the interval, not the estimate."))
    elif any(summary["penalty"].values()):
        checks.append(
            Check("estimates", "note", "The penalty pulls them towards 0, so their intervals need not cover.")
        )
    else:
        checks.append(Check("estimates", "ok", "The data bound every coefficient."))
    return Verdict(summary["converged"], checks)


def report_torus(described: dict[str, Any], path: str | os.PathLike[str]) -> Verdict:
    summary, verdict = described["summary"], judge_torus(described)
    tables = {name: pd.DataFrame(columns) for name, columns in described["tables"].items()}
    terms = tables["annotations"].assign(
        effect=lambda table: table["effect"].mask(pd.Series(described["undetermined"]))
    )
    plain = terms.drop(index=[0, *described["distance_bins"]]).dropna(subset="effect")
    finding = (
        f"{summary['num_discoveries']:,} of {summary['num_loci']:,} loci are called at an FDR of {summary['fdr']:g}."
    )
    if len(enriched := plain["annotation"][plain["lower"] > 0]):
        finding += f" Signals are enriched in {listed(enriched)}."
    sizes = f"{summary['num_pairs']:,} locus-variant pairs in {summary['num_loci']:,} loci"
    sentences = [
        f"We estimated the enrichment of causal variants by maximum {'penalised ' * any(summary['penalty'].values())}"
        f"likelihood under the TORUS model (Wen 2016), as implemented in priorzoo {summary['versions']['priorzoo']}, "
        f"from {sizes}. The model allows one causal variant in a locus.",
        f"Loci were called at a Bayesian false discovery rate of {summary['fdr']:g} (Newton et al. 2004).",
        *["The fit did not converge."] * (not summary["converged"]),
    ]
    with look():
        effects = plain["effect"].to_numpy(), plain["effect_sd"].to_numpy()
        render(
            "torus.html",
            path,
            summary=summary,
            verdict=verdict,
            finding=finding,
            tables=tables,
            methods=Methods(sentences, command_line(summary) or ""),
            data_lines=[sizes, *described["input_notes"]],
            forest=forest(plain["annotation"].tolist(), *effects, "Log odds ratio of being causal"),
            profile=_distance_profile(terms.iloc[described["distance_bins"]], np.array(described["midpoints"])),
            fdr_curve=_fdr_curve(described),
            climb=climb(described["log_likelihoods"], "Iteration", "log likelihood"),
        )
    return verdict


def _distance_profile(bins: pd.DataFrame, midpoints: np.ndarray) -> Figure | None:
    """Enrichment against distance from the transcription start site, or None if distance is not in the model."""
    if bins.empty:
        return None
    effects, errors = np.append(0, bins["effect"]), np.append(0, 1.96 * bins["effect_sd"])
    figure, (ax,) = panels(1, 1, 3.0)
    order = np.argsort(midpoints)
    places, step = np.arange(len(order)), 1 + len(order) // 22
    ax.axhline(0, color=GREY, linewidth=1)
    ax.errorbar(places, effects[order], yerr=errors[order], fmt="o-", color=BLUE, linewidth=1, markersize=4)
    ax.set_xticks(places[::step], [f"{midpoint:g}" for midpoint in midpoints[order][::step]])
    ax.set(xlabel="Middle of the distance bin (kb)", ylabel="Log odds ratio to the baseline bin")
    return figure


def _fdr_curve(described: dict[str, Any]) -> Figure:
    """The expected false discovery rate of the leading loci, against their number."""
    (counts, levels), summary = described["curve"], described["summary"]
    figure, (ax,) = panels(1, 1, 2.6)
    ax.plot(counts, levels, color=BLUE, marker="." if len(levels) < 50 else "")
    label = f"{summary['num_discoveries']:,} loci at {summary['fdr']:g}"
    ax.axhline(summary["fdr"], color=GREY, linestyle="--", linewidth=1, label=label)
    ax.set(xlabel="Loci called", ylabel="Expected false discovery rate")
    ax.legend()
    return figure
