"""The report of a study."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from priorzoo.diagnostics.reports import page
from priorzoo.studies.metrics import METRICS
from priorzoo.studies.plots import curves_figure, has_curves, margins, means_figure

if TYPE_CHECKING:
    from priorzoo.studies.comparison import Comparison

MOST_ROWS = 200
COEFFICIENTS = {"intercept_error": "intercept", "enrichment_error": "enrichment"}
CONTESTS = {
    "average_precision": "Ranking the variants",
    "estimation_error": "Estimating the effects",
    "prediction_error": "Predicting",
}


def write_report(comparison: "Comparison", path: str | os.PathLike[str]) -> None:
    fits, summary, used = comparison.fits, comparison.summary, set(comparison.results["metric"])
    methods = [(name, about["definition"], about["rule"]) for name, about in summary["methods"].items()]
    page.render(
        Path(__file__).with_name("study.html"),
        path,
        summary=summary,
        verdict=verdict(comparison),
        sections=[_section(comparison, name) for name in summary["scenarios"]],
        troubled=fits[fits["status"] != "converged"].head(MOST_ROWS),
        methods=methods,
        meanings={name: metric.meaning for name, metric in METRICS.items() if name in used},
    )


def verdict(comparison: "Comparison") -> str:
    counts, total = comparison.fits["status"].value_counts(), len(comparison.fits)
    if comparison.converged:
        return f"All {total:,} fits converged."
    endings = {
        "not converged": "did not converge, and count in the means",
        "refused": "had their input refused, and count as finding nothing",
        "failed": "failed, and are left out",
    }
    return " ".join(f"{counts[key]:,} of {total:,} fits {text}." for key, text in endings.items() if key in counts)


def conclusions(comparison: "Comparison", scenario: str) -> list[str]:
    """Who leads in each contest and who is not clearly behind, and whose FDR or coefficients are clearly off."""
    means, lines = comparison.means[comparison.means["scenario"] == scenario], world_totals(comparison, scenario)
    for metric, contest in CONTESTS.items():
        own, sign = means[means["metric"] == metric].set_index("method"), METRICS[metric].better
        if len(own) < 2 or own["replicates"].max() < 2:
            continue
        best = (sign * own["mean"]).idxmax()
        gaps = comparison.differences(best)
        gaps = gaps[(gaps["scenario"] == scenario) & (gaps["metric"] == metric)]
        close = gaps["method"][~(-sign * gaps["difference"] > margins(gaps))]
        rest = f"Not clearly behind: {', '.join(close)}." if len(close) else "The others are clearly behind."
        lines.append(f"{contest}: {best} leads, with {metric} {own['mean'][best]:.3f}. {rest}")
    claims = [name for name, about in comparison.summary["methods"].items() if about["rule"].endswith("FDR")]
    rates, level = means[(means["metric"] == "realised_fdr") & means["method"].isin(claims)], comparison.summary["fdr"]
    if len(over := rates[rates["mean"] - margins(rates) > level]):
        named = ", ".join(f"{name} ({mean:.2f})" for name, mean in zip(over["method"], over["mean"], strict=True))
        lines.append(
            f"With proxies and any background as false, the FDR is clearly over the nominal {level:g} for {named}."
        )
    biases = means[means["metric"].isin(COEFFICIENTS)]
    for bias in biases[biases["mean"].abs() > margins(biases)].itertuples():
        side = "low" if bias.mean < 0 else "high"
        lines.append(
            f"The {COEFFICIENTS[bias.metric]} of {bias.method} is clearly too {side}, by {abs(bias.mean):.2f}."
        )
    return lines


def world_totals(comparison: "Comparison", scenario: str) -> list[str]:
    """For each method that was tried on a world, its counts over all replicates."""
    results, lines = comparison.results[comparison.results["scenario"] == scenario], []
    for method, own in results.groupby("method", sort=False):
        values = own.groupby("metric")["value"]
        totals, means = values.sum(), values.mean()
        if "sets" not in totals:
            continue
        line = "{false_sets:.0f} of {sets:.0f} sets and {false_signals:.0f} of {signals:.0f} signals are false"
        line = line.format(**totals)
        if "set_power" in means:
            line += "; power is {set_power:.2f} by sets and {signal_power:.2f} by signals".format(**means)
        counts = "{silent:.0f} list nothing, {refused:.0f} are refused and {green:.0f} are green".format(**totals)
        lines.append(f"{method}: {line}. Of {values.size()['sets']:,} data sets, {counts}.")
    return lines


def _section(comparison: "Comparison", scenario: str) -> dict[str, Any]:
    about = comparison.summary["scenarios"][scenario]

    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["scenario"] == scenario].drop(columns="scenario")

    means, gaps, fits = own(comparison.means), own(comparison.differences()), own(comparison.fits)
    means, gaps = (table[~table["metric"].isin(["converged", "failed"])] for table in (means, gaps))
    rows = _rows(means, "mean", np.zeros(len(means), bool), about["methods"])
    for status in ("not converged", "failed"):
        rows[status] = [
            (str(np.sum(fits["method"][fits["status"] == status] == x)), "", False) for x in about["methods"]
        ]
    others = [name for name in about["methods"] if name != about["reference"]]
    return about | {
        "name": scenario,
        "conclusions": conclusions(comparison, scenario),
        "figure": means_figure(comparison, [scenario], None),
        "curves": curves_figure(comparison, [scenario]) if has_curves(comparison, scenario) else None,
        "means": rows,
        "others": others,
        "differences": _rows(gaps, "difference", gaps["difference"].abs() > margins(gaps), others),
        "agreement": own(comparison.agreement),
        "findings": own(comparison.findings).head(MOST_ROWS),
    }


def _rows(table: pd.DataFrame, column: str, marked: Any, methods: list[str]) -> dict[str, list[tuple[str, str, bool]]]:
    """By metric, each method's value and standard error as text, and whether to mark them."""
    cells = {}
    for row, value, mark in zip(table.itertuples(), table[column], marked, strict=True):
        digits = 3 if max(abs(value), np.nan_to_num(row.se)) < 2 else 1
        cells[row.metric, row.method] = f"{value:z.{digits}f}", "" if np.isnan(row.se) else f"{row.se:.{digits}f}", mark
    metrics = [name for name in METRICS if name in set(table["metric"])]
    return {name: [cells.get((name, method), ("", "", False)) for method in methods] for name in metrics}
