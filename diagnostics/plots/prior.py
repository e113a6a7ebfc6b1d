"""Plots of the prior against the posterior, and of the findings under nearby priors."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from priorzoo.diagnostics.checks.prior import Sensitivity
from priorzoo.diagnostics.findings import QUANTITIES
from priorzoo.diagnostics.style import BAND, BLUE, GREY, panels
from priorzoo.inference.results.fit import Fit

MOST_LINES = 20


def draw_distribution(ax: Axes, name: str, values: np.ndarray, largest: float, **look: Any) -> None:
    """A histogram of probabilities. Counts get bins that widen, since a prior on them can span several decades."""
    edges = np.linspace(0, 1, 41)
    if name != "pve":
        edges = np.geomspace(1, 2 + largest, 41)
        edges = (np.unique(np.floor(edges)) - 0.5 if name == "model_size" else edges) - 1
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.xaxis.set_minor_locator(NullLocator())
        ticks = [0, 1, 2, 3, 5, 10, 20, 50] if largest < 100 else [0, *10 ** np.arange(8)]
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        edges[-1] = max(edges[-1], largest)
    ax.stairs(np.histogram(values, edges)[0] / len(values), edges, **look)
    ax.set(xlabel=QUANTITIES[name], xlim=edges[[0, -1]])


def prior_and_posterior(fit: Fit, names: list[str]) -> Figure | None:
    if not names:
        return None
    figure, axes = panels(1, max(2, len(names)), 2.4)
    for ax, name in zip(axes, names, strict=False):
        prior, posterior = (fit.draws_of(group)[name].values.ravel() for group in ("prior", "posterior"))
        largest = max(np.quantile(prior, 0.995), posterior.max())
        draw_distribution(ax, name, prior, largest, fill=True, color="#c3cad6", label="Prior")
        draw_distribution(ax, name, posterior, largest, color=BLUE, linewidth=1.5, label="Posterior")
        ax.set_ylabel("Probability")
    axes[0].legend()
    for ax in axes[len(names) :]:
        ax.remove()
    return figure


def nearby_priors(fit: Fit, found: Sensitivity) -> Figure | None:
    """A row for each way of moving the prior: the PVE, the model size, and the leading signals or effects."""
    ways = {"Power of the hyperprior": found.by_power, "Factor on the prior odds": found.by_odds}
    ways = {label: table for label, table in ways.items() if len(table) > 1}
    if not ways:
        return None
    figure, axes = panels(len(ways), 3, 2.2)
    count = next((name for name in ("model_size", "m_eff") if name in found.by_power), None)
    for row, (label, table) in enumerate(ways.items()):
        for ax, name in zip(axes[3 * row :], ("pve", count), strict=False):
            if name is None:
                ax.remove()
                continue
            ax.axhspan(fit.summary[name]["lower"], fit.summary[name]["upper"], color=BAND, linewidth=0)
            ax.plot(table[name], color=BLUE)
            ax.set_title(QUANTITIES[name])
        _draw_followed(axes[3 * row + 2], table, found)
        for ax in axes[3 * row : 3 * row + 3]:
            ends = table.index[0], table.index[-1]
            ax.axvline(1, color=GREY, linewidth=0.8, linestyle="--")
            ax.set(xscale="log", xlabel=label, xlim=ends)
            crowded = min(abs(np.log(ends))) < np.log(ends[1] / ends[0]) / 6
            ticks = list(ends) if crowded else [ends[0], 1, ends[1]]
            ax.set_xticks(ticks, [f"{round(tick, 2):g}" for tick in ticks])
            ax.xaxis.set_minor_locator(NullLocator())
    return figure


def _draw_followed(ax: Axes, table: pd.DataFrame, found: Sensitivity) -> None:
    followed = table[list(range(min(len(found.names), MOST_LINES)))]
    ax.plot(followed, color=BLUE, linewidth=0.8, alpha=0.7)
    if found.of_signals:
        ax.set(title="Probability of each signal", ylim=(-0.03, 1.03))
    else:
        ax.set_title("The clearest effects")
