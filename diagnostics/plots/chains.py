"""Plots of convergence."""

from collections.abc import Callable
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import rankdata

from priorzoo.diagnostics.checks.chains import MOST_SPREAD
from priorzoo.diagnostics.findings import QUANTITIES, score_name
from priorzoo.diagnostics.plots import arviz
from priorzoo.diagnostics.style import BAND, BLUE, PALE, RED, SERIES, panels
from priorzoo.inference.results.fit import Fit

MOST_TRACES = 4
TRACED_DRAWS, RANKED_DRAWS = 400, 100  # of each chain. The band of a rank plot takes its draws to be independent.
MOST_POINTS = 3000


def traces_and_ranks(fit: Fit) -> Figure | None:
    """For the PVE and the global parameters that mix worst, or None if none varies."""
    posterior, mixing = fit.draws_of("posterior"), fit.summary["mixing"]
    names = [name for name in mixing if name in posterior and posterior[name].ndim == 2]
    names = [name for name in names if np.isfinite(posterior[name]).all() and np.ptp(posterior[name].values * 1.0)]
    names = sorted(names, key=lambda name: (name not in QUANTITIES, mixing[name]["ess"]))[:MOST_TRACES]
    if not names:
        return None
    figure, axes = panels(2, len(names), 2.0)
    for name, top, bottom in zip(names, axes, axes[len(names) :], strict=False):
        values = posterior[name].values.astype(float)
        _draw_chains(arviz_plots.plot_trace, values, TRACED_DRAWS, top, visuals={"trace": {"width": 0.4, "alpha": 0.8}})
        if values.min() > 0 and values.max() > 100 * values.min():
            top.set_yscale("log")
        top.set(title=name, xlabel="Draw, thinned")
        # Ties would look like chains that differ, so they are broken at random.
        ranks = rankdata(values, "dense").reshape(values.shape) + np.random.default_rng(0).random(values.shape)
        visuals = {"ecdf_lines": {"width": 1}, "remove_axis": False}
        _draw_chains(arviz_plots.plot_rank, ranks, RANKED_DRAWS, bottom, visuals=visuals, stats=arviz.ENVELOPE)
        bottom.set(xlabel="Rank among all chains", ylabel="ECDF less uniform" if name == names[0] else "")
    return figure


def _draw_chains(plot: Callable, values: np.ndarray, most: int, ax: Axes, visuals: dict, **options: Any) -> None:
    kept = np.linspace(0, values.shape[1] - 1, min(most, values.shape[1])).astype(int)
    data = arviz.tree(posterior=xr.DataArray(values[:, kept], dims=("chain", "draw")))
    aes = {"color": ("chain", np.resize(SERIES, len(values)).tolist()), "overlay": ("chain", None)}
    arviz.draw(plot, data, data["posterior"].to_dataset(), ax, aes, visuals=visuals | {"title": False}, **options)


def chain_against_chain(fit: Fit) -> Figure:
    """Each chain's PPIs or weights against the next chain's, for up to four chains."""
    scores = fit.details["chain_score"].values
    scores = scores[:, np.argsort(-scores.max(axis=0), kind="stable")[:MOST_POINTS]]
    pairs = [(chain, (chain + 1) % len(scores)) for chain in range(1 if len(scores) == 2 else min(4, len(scores)))]
    figure, axes = panels(1, 4, 2.3)
    for ax, (one, other) in zip(axes, pairs, strict=False):
        ax.fill_between(
            [0, 1], [-MOST_SPREAD, 1 - MOST_SPREAD], [MOST_SPREAD, 1 + MOST_SPREAD], color=BAND, linewidth=0
        )
        far = abs(scores[one] - scores[other]) > MOST_SPREAD
        for shown, colour in ((~far, BLUE), (far, RED)):
            ax.plot(scores[one, shown], scores[other, shown], ".", color=colour, markersize=5, clip_on=False)
        labels = {
            f"{side}label": f"{score_name(fit)} in chain {chain + 1}"
            for side, chain in zip("xy", (one, other), strict=True)
        }
        ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], **labels)
    for ax in axes[len(pairs) :]:
        ax.remove()
    return figure


def energy(fit: Fit) -> Figure:
    """The spread of NUTS's energy against that of its steps, and where in the posterior it diverged."""
    statistics, posterior = fit.draws_of("sample_stats"), fit.draws_of("posterior")
    figure, (left, right) = panels(1, 2, 2.6)
    levels = statistics["energy"].values
    for values, colour, label in ((levels - levels.mean(), BLUE, "Energy"), (np.diff(levels), SERIES[1], "Its steps")):
        data = arviz.tree(posterior=xr.DataArray(values, dims=("chain", "draw")))
        hidden = dict.fromkeys(
            ["credible_interval", "point_estimate", "point_estimate_text", "title", "remove_axis"], False
        )
        visuals = hidden | {"dist": {"color": colour, "label": label}}
        arviz.draw(arviz_plots.plot_dist, data, data["posterior"].to_dataset(), left, kind="kde", visuals=visuals)
    left.set(
        title="Energy", xlabel="Difference from the mean, or from the draw before", ylabel="Density", ylim=(0, None)
    )
    left.legend()
    other = next((name for name in ("m_eff", "model_size", "sigma") if name in posterior), None)
    x, y = posterior["pve"].values, levels if other is None else posterior[other].values
    diverging = statistics["diverging"].values > 0
    right.plot(x[~diverging], y[~diverging], ".", color=PALE, markersize=2)
    right.plot(x[diverging], y[diverging], ".", color=RED, markersize=5)
    right.set(title=f"Divergent draws, in red: {diverging.sum():,}", xlabel="pve", ylabel=other or "energy")
    return figure
