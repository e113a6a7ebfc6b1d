"""The marginal scan against what chance would give."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import betaincinv, log_ndtr

from priorzoo.diagnostics.style import BAND, BLUE, GREY, SERIES
from priorzoo.inference.results.inflation import NAMES, genomic_inflation

MOST_POINTS = 2000


def quantile_points(z: np.ndarray) -> pd.DataFrame:
    """The `observed` and `expected` -log10 p by rank, with the `lower` and `upper` ends of a pointwise 95% band.

    Of n independent uniform p-values, the k-th smallest is Beta(k, n + 1 - k). Ranks are thinned where they crowd.
    """
    ordered = np.sort(-np.abs(z[np.isfinite(z)]))
    ranks = np.unique(np.geomspace(1, len(ordered), MOST_POINTS).round().astype(int))
    levels = {"expected": 0.5, "lower": 0.975, "upper": 0.025}
    chance = {name: -np.log10(betaincinv(ranks, len(ordered) + 1 - ranks, level)) for name, level in levels.items()}
    return pd.DataFrame({"observed": -(np.log(2) + log_ndtr(ordered[ranks - 1])) / np.log(10), **chance})


def qq_plot(marginal: pd.DataFrame) -> Figure:
    """The scan's p-values, and those of least squares too if the scan is a mixed model."""
    figure, inflation = Figure(figsize=(4.8, 3.8), layout="constrained"), genomic_inflation(marginal)
    ax = figure.add_subplot(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p")
    series = [("z", "Marginal scan", BLUE)]
    if "unadjusted_z" in marginal:
        series = [("unadjusted_z", "Least squares", SERIES[1]), ("z", "Mixed model", BLUE)]
    for column, label, colour in series:
        points = quantile_points(marginal[column].to_numpy())
        label = f"{label}, λ = {inflation[NAMES[column]]:.2f}"
        ax.plot(points["expected"], points["observed"], ".", color=colour, markersize=4, label=label)
    ax.fill_between(points["expected"], points["lower"], points["upper"], color=BAND, linewidth=0, zorder=0)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=1)
    ax.legend(loc="upper left")
    return figure
