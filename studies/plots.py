"""Plots of a comparison. Each method keeps its colour throughout."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import stdtrit

from priorzoo.diagnostics.calibration.probabilities import LEVELS, FDRCalibration, ppi_calibration
from priorzoo.diagnostics.style import GREY, SERIES, WIDTH
from priorzoo.inputs.errors import InputError
from priorzoo.studies.metrics import RECALLS

if TYPE_CHECKING:
    from priorzoo.studies.comparison import Comparison

MAIN = (
    "average_precision",
    "signal_power",
    "signal_fdr",
    "set_power",
    "false_sets",
    "green",
    "estimation_error",
    "prediction_error",
    "intercept_error",
    "enrichment_error",
)
PPI_BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


def margins(table: pd.DataFrame) -> pd.Series:
    """Half the width of the 95% t interval, from `se` and `replicates`."""
    return table["se"] * stdtrit((table["replicates"] - 1).clip(lower=1).to_numpy(float), 0.975)


def means_figure(comparison: "Comparison", scenarios: list[str], metrics: list[str] | None) -> Figure:
    means = comparison.means[comparison.means["scenario"].isin(scenarios)]
    metrics = metrics or [name for name in MAIN if name in set(means["metric"])] or ["seconds"]
    methods = [comparison.summary["scenarios"][name]["methods"] for name in scenarios]
    heights = [0.6 + 0.22 * len(names) for names in methods]
    figure = Figure(figsize=(min(WIDTH, 1.5 + 2.2 * len(metrics)), sum(heights) + 0.2), layout="constrained")
    grid = figure.subplots(len(scenarios), len(metrics), squeeze=False, sharey="row", height_ratios=heights)
    for scenario, names, row in zip(scenarios, methods, grid, strict=True):
        row[0].set_yticks(range(len(names)), names, parse_math=False)
        row[0].set_ylim(len(names) - 0.5, -0.5)
        if len(scenarios) > 1:
            row[0].set_ylabel(scenario, parse_math=False, fontweight="bold")
        for metric, axes in zip(metrics, row, strict=True):
            own = means[(means["scenario"] == scenario) & (means["metric"] == metric)]
            for name, mean, margin in zip(own["method"], own["mean"], margins(own).fillna(0), strict=True):
                axes.errorbar(mean, names.index(name), xerr=margin, fmt="o", ms=4, color=_colour(comparison, name))
            if len(own) and (target := _target(metric, comparison.summary["fdr"])) is not None:
                axes.axvline(target, color=GREY, linewidth=1, linestyle="--")
            axes.set_title(metric)
            axes.locator_params(axis="x", nbins=3)
            axes.tick_params(left=False, bottom=bool(len(own)), labelbottom=bool(len(own)))
            axes.grid(axis="y", alpha=0.25)
            axes.spines[["top", "right", "left"]].set_visible(False)
    return figure


def curves_figure(comparison: "Comparison", scenarios: list[str]) -> Figure:
    scenarios = [name for name in scenarios if has_curves(comparison, name)]
    if not scenarios:
        raise InputError("Curves need a simulated scenario with signals.")
    figure = Figure(figsize=(WIDTH, 2.7 * len(scenarios)), layout="constrained")
    for scenario, row in zip(scenarios, figure.subplots(len(scenarios), 3, squeeze=False), strict=True):
        names = comparison.summary["scenarios"][scenario]["methods"]
        for name in names:
            own = [
                each for cell, each in comparison.records.items() if (cell.scenario, cell.method) == (scenario, name)
            ]
            _draw_curves(row, own, _colour(comparison, name))
        row[0].set(xlabel="Recall", ylabel="Mean precision", xlim=(0, 1.02), ylim=(0, 1.02))
        if len(scenarios) > 1:
            row[0].set_title(scenario, loc="left", parse_math=False, fontweight="bold")
        for axes in row:
            axes.spines[["top", "right"]].set_visible(False)
            if not axes.has_data():
                axes.set_axis_off()
        lines = [Line2D([], [], marker="o", color=_colour(comparison, name)) for name in names]
        for text in row[2].legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
            text.set_parse_math(False)
    return figure


def has_curves(comparison: "Comparison", scenario: str) -> bool:
    return any(cell.scenario == scenario and "precision" in record for cell, record in comparison.records.items())


def _draw_curves(row: list[Axes], records: list[dict[str, Any]], colour: Any) -> None:
    precision, realised, ppi, causal = (
        [record[name] for record in records if name in record] for name in ("precision", "realised", "ppi", "causal")
    )
    if precision:
        row[0].plot(RECALLS, np.mean(precision, axis=0), color=colour)
    if realised:
        rates = pd.DataFrame(realised)
        table = pd.DataFrame({"nominal": LEVELS, "realised": rates.mean(), "realised_se": rates.sem()})
        FDRCalibration(table).plot(row[1], color=colour)
    if any(ppi):
        ppi_calibration(np.concatenate(ppi), np.concatenate(causal), PPI_BINS).plot(row[2], color=colour)


def _colour(comparison: "Comparison", method: str) -> Any:
    palette = [*SERIES, *colormaps["tab20b"](np.arange(0, 20, 2))]
    return palette[list(comparison.summary["methods"]).index(method) % len(palette)]


def _target(metric: str, fdr: float) -> float | None:
    if metric.endswith("_fdr") and not metric.startswith("power"):
        return fdr
    if metric.endswith("_coverage"):
        return 0.95
    return 0.0 if metric in ("intercept_error", "enrichment_error", "pve_error", "excess_signals") else None
