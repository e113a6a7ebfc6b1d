"""The result folder of a TORUS fit: tidy tables, a summary and one page."""

import json
import os
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from priorzoo.diagnostics.page import render
from priorzoo.inference.results.folders import SUMMARY, replacing
from priorzoo.inference.results.tsv import write_table
from priorzoo.inference.torus.result import TorusFit

TABLES = ("annotations", "loci", "pairs", "grid", "trace")
MAX_FOREST_ROWS = 60
MAX_LISTED_LOCI = 200
INK, GREY = "#22577a", "#8a93a3"


def save_torus(fit: TorusFit, folder: str | os.PathLike[str], fdr: float = 0.05, exact: Any = None) -> None:
    """Write the five tables, those of `torus_exact` if given, summary.json and report.html, whole or not at all."""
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
    with replacing(folder) as scratch:
        if exact is not None:
            summary["exact"] = {"converged": exact.converged, "problems": exact.problems}
            for name in ("annotations", "loci", "pairs"):
                write_table(pl.DataFrame(getattr(exact, name).to_dict("list")), scratch / f"exact_{name}.tsv")
        for name in TABLES:
            write_table(fit.table(name), scratch / f"{name}.tsv")
        (scratch / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        render(
            "torus.html",
            scratch / "report.html",
            summary=summary,
            exact=exact,
            annotations=fit.annotations,
            loci=fit.loci.head(MAX_LISTED_LOCI),
            grid=fit.grid,
            forest=forest_plot(fit),
            max_forest_rows=MAX_FOREST_ROWS,
            profile=distance_profile(fit),
            fdr_curve=fdr_curve(fit, fdr),
            trace=likelihood_trace(fit),
        )


def forest_plot(fit: TorusFit) -> Figure | None:
    """The annotations' coefficients with their intervals, or None if there are none."""
    shown = np.setdiff1d(np.flatnonzero(~fit.undetermined), [0, *_distance_bins(fit)[0]])
    if not len(shown):
        return None
    strength = np.abs(fit.coefficients[shown]) / fit.standard_errors[shown]
    shown = np.sort(shown[np.argsort(-strength)[:MAX_FOREST_ROWS]])
    figure = Figure(figsize=(7.5, 1 + 0.28 * len(shown)), layout="constrained")
    axes = figure.add_subplot(xlabel="Log odds ratio of being causal", ylim=(len(shown) - 0.5, -0.5))
    axes.axvline(0, color=GREY, linewidth=1)
    rows = np.arange(len(shown))
    axes.errorbar(fit.coefficients[shown], rows, xerr=1.96 * fit.standard_errors[shown], fmt="o", color=INK)
    labels = [label if len(label) <= 40 else f"{label[:24]}…{label[-15:]}" for label in np.array(fit.labels)[shown]]
    axes.set_yticks(rows, labels, parse_math=False)
    return figure


def distance_profile(fit: TorusFit) -> Figure | None:
    """Enrichment against distance from the transcription start site, or None if distance is not in the model."""
    columns, midpoints = _distance_bins(fit)
    if not len(columns):
        return None
    effects = np.append(0, np.where(fit.undetermined, np.nan, fit.coefficients)[columns])
    errors = np.append(0, 1.96 * fit.standard_errors[columns])
    order = np.argsort(midpoints)
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="Middle of the distance bin (kb)", ylabel="Log odds ratio to the baseline bin")
    axes.axhline(0, color=GREY, linewidth=1)
    places, step = np.arange(len(order)), 1 + len(order) // 30
    axes.errorbar(places, effects[order], yerr=errors[order], fmt="o-", color=INK, linewidth=1)
    axes.set_xticks(places[::step], [f"{midpoint:g}" for midpoint in midpoints[order][::step]], rotation=60)
    return figure


def fdr_curve(fit: TorusFit, fdr: float) -> Figure:
    """The expected false discovery rate of the leading loci, against their number."""
    levels = np.sort(fit.locus_table["fdr"].to_numpy())
    figure = Figure(figsize=(7.5, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Loci called", ylabel="Expected false discovery rate")
    axes.plot(np.arange(1, len(levels) + 1), levels, color=INK, marker="." if len(levels) < 50 else "")
    axes.axhline(fdr, color=GREY, linestyle="--", linewidth=1, label=f"{np.sum(levels <= fdr):,} loci at {fdr:g}")
    axes.legend(frameon=False)
    return figure


def likelihood_trace(fit: TorusFit) -> Figure:
    """The log likelihood at the start of each iteration."""
    values = [iteration.log_likelihood for iteration in fit.path.trace]
    figure = Figure(figsize=(7.5, 2.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Iteration", ylabel="Log likelihood")
    axes.plot(np.arange(1, len(values) + 1), values, ".-", color=INK)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _distance_bins(fit: TorusFit) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the distance bins among the coefficients, and the midpoints of the baseline and of them."""
    for annotation in fit.likelihood.design.annotations:
        if annotation.midpoints is not None:
            return np.flatnonzero(np.isin(fit.labels, annotation.labels)), annotation.midpoints
    return np.array([], int), np.array([])
