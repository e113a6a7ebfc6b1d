"""Plots of the trait against the fitted model."""

from types import SimpleNamespace
from typing import Any

import arviz_plots
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from priorzoo.diagnostics.checks.loo import good_k, pointwise
from priorzoo.diagnostics.checks.model import OUTLIER_LEVEL
from priorzoo.diagnostics.checks.prior import leftover_threshold
from priorzoo.diagnostics.plots import arviz
from priorzoo.diagnostics.style import BAND, BLUE, GREY, INK, PALE, RED, SERIES, panels
from priorzoo.inference.results.fit import Fit

MOST_SAMPLES = 2000  # in the plots whose bands are simulated
REPLICATED_DENSITIES, REPLICATED_CURVES = 12, 200
RISK_BINS = 10


def model_checks(fit: Fit, samples: pd.DataFrame) -> Figure:
    """Above, the trait against replicates and predictions. Below, LOO-PIT, Pareto k, and what the residuals hold."""
    figure, axes = panels(2, 3, 2.6)
    rng = np.random.default_rng(0)
    some = samples.iloc[np.sort(rng.permutation(len(samples))[:MOST_SAMPLES])]
    if fit.summary["data"]["trait"]["binary"]:
        _draw_calibration(axes[0], some, rng)
        _draw_binned_residuals(axes[1], samples)
        _draw_risks(axes[2], samples)
    else:
        _draw_replicates(axes[0], fit, rng)
        _draw_residuals(axes[1], axes[2], samples)
    _draw_pit(axes[3], some)
    _draw_pareto_k(axes[4], fit, samples)
    _draw_leftovers(axes[5], fit)
    return figure


def leftovers(fit: Fit) -> Figure:
    """All that can be drawn of a fit with no samples."""
    figure, (ax, spare) = panels(1, 2, 2.6)
    _draw_leftovers(ax, fit)
    spare.remove()
    return figure


def _with_replicates(observed: np.ndarray, replicated: np.ndarray) -> xr.DataTree:
    return arviz.tree(
        observed_data=xr.DataArray(observed, dims="row"),
        posterior_predictive=xr.DataArray(replicated[None], dims=("chain", "draw", "row")),
    )


def _draw_replicates(ax: Axes, fit: Fit, rng: np.random.Generator) -> None:
    trait, predictor, sigma = pointwise(fit)
    chosen = rng.integers(len(predictor), size=REPLICATED_DENSITIES)
    replicated = predictor[chosen] + sigma[chosen] * rng.standard_normal((len(chosen), len(trait)))
    data = _with_replicates(trait, replicated)
    visuals = {"predictive_dist": {"color": PALE, "width": 0.6, "alpha": 0.6}, "observed_dist": {"color": INK}}
    layout = data["posterior_predictive"].to_dataset().stack(sample=["chain", "draw"])
    options = {"kind": "kde", "num_samples": len(chosen), "visuals": visuals | {"title": False, "remove_axis": False}}
    arviz.draw(arviz_plots.plot_ppc_dist, data, layout, ax, {"overlay_ppc": ("sample", None)}, **options)
    ax.set(title="The trait (black) and replicates", xlabel="Trait", ylabel="Density", ylim=(0, None), yticks=[])


def _draw_residuals(scatter: Axes, quantiles: Axes, samples: pd.DataFrame) -> None:
    residuals = (samples["trait"] - samples["prediction"]).to_numpy()
    far, size = (samples["tail"] < OUTLIER_LEVEL / len(samples)).to_numpy(), np.clip(120 / len(samples) ** 0.5, 1.5, 5)
    normal = np.empty(len(samples))
    normal[np.argsort(residuals, kind="stable")] = ndtri((np.arange(len(samples)) + 0.5) / len(samples))
    lower, middle, upper = np.quantile(residuals, [0.25, 0.5, 0.75])
    scatter.axhline(0, color=GREY, linewidth=0.8)
    quantiles.axline((0, middle), slope=(upper - lower) / (2 * ndtri(0.75)), color=GREY, linewidth=0.8)
    for ax, x in ((scatter, samples["prediction"].to_numpy()), (quantiles, normal)):
        ax.plot(x[~far], residuals[~far], ".", color=BLUE, markersize=size, alpha=0.6, markeredgewidth=0)
        ax.plot(x[far], residuals[far], ".", color=RED, markersize=7)
    scatter.set(title="Residuals", xlabel="Prediction, left out", ylabel="Trait less prediction")
    quantiles.set(title="Normal quantile plot", xlabel="Normal quantile", ylabel="Trait less prediction")


def _draw_calibration(ax: Axes, samples: pd.DataFrame, rng: np.random.Generator) -> None:
    # ArviZ takes the risks to be the means of the replicates, so each sample is a case in just its share of them.
    count = REPLICATED_CURVES + (len(samples) == REPLICATED_CURVES)  # it tells the axes apart by their lengths
    levels = rng.permuted(np.tile((np.arange(count)[:, None] + 0.5) / count, len(samples)), axis=0)
    data = _with_replicates(samples["trait"].to_numpy(int), (levels < samples["prediction"].to_numpy()).astype(int))
    visuals = {"lines": {"color": BLUE}, "credible_interval": {"color": BAND, "alpha": 1}, "title": False}
    arviz.draw(arviz_plots.plot_ppc_pava, data, data["observed_data"].to_dataset(), ax, ci_prob=0.95, visuals=visuals)
    ax.set(title="Calibration", xlabel="Predicted risk, left out", ylabel="Share of cases")


def _draw_binned_residuals(ax: Axes, samples: pd.DataFrame) -> None:
    ordered = samples.sort_values("prediction", kind="stable")
    risk = ordered["prediction"]
    table = pd.DataFrame({"risk": risk, "residual": ordered["trait"] - risk, "variance": risk * (1 - risk)})
    bins = table.groupby(RISK_BINS * np.arange(len(table)) // len(table))
    means = bins.mean()
    margin = 2 * np.sqrt(means["variance"] / bins.size())
    ax.fill_between(means["risk"], -margin, margin, color=BAND, linewidth=0)
    ax.plot(means["risk"], means["residual"], "o", color=BLUE, markersize=4)
    ax.set(title="Binned residuals", xlabel="Predicted risk, left out", ylabel="Share of cases less risk")


def _draw_risks(ax: Axes, samples: pd.DataFrame) -> None:
    edges = np.linspace(0, 1, 16)
    for status, label in enumerate(("Controls", "Cases")):
        counts = np.histogram(samples["prediction"][samples["trait"] == status], edges)[0]
        ax.stairs(counts, edges, color=SERIES[status], label=label)
    ax.set(title="Cases and controls", xlabel="Predicted risk, left out", ylabel="Samples")
    ax.set_ylim(0, 1.2 * ax.get_ylim()[1])
    ax.legend(loc="upper center", ncols=2)


def _draw_pit(ax: Axes, samples: pd.DataFrame) -> None:
    data = arviz.tree(loo_pit=xr.DataArray(samples["pit"].to_numpy().clip(0, 1), dims="row"))
    visuals = {"ecdf_lines": {"color": BLUE}, "title": False, "remove_axis": False}
    options: dict[str, Any] = {"group": "loo_pit", "sample_dims": ["row"], "visuals": visuals, "stats": arviz.ENVELOPE}
    arviz.draw(arviz_plots.plot_ecdf_pit, data, data["loo_pit"].to_dataset(), ax, **options)
    ax.set(title="LOO-PIT", xlabel="Share of the prediction below the trait", ylabel="ECDF less uniform")


def _draw_pareto_k(ax: Axes, fit: Fit, samples: pd.DataFrame) -> None:
    k = xr.DataArray(samples["pareto_k"].to_numpy(), {"row": np.arange(len(samples))}, "row", "pareto_k")
    visuals = {"khat": {"color": PALE, "size": 4}}
    arviz.draw(arviz_plots.plot_khat, SimpleNamespace(pareto_k=k), k.to_dataset(), ax, visuals=visuals)
    for method, colour in (("failed", RED), ("refit", SERIES[2])):
        ax.plot(samples["pareto_k"][samples["method"] == method], ".", color=colour, markersize=5)
    ax.axhline(good_k(fit), color=RED, linewidth=0.8, linestyle="--")
    ax.set(title="Pareto k", xlabel="Sample", ylabel="k")


def _draw_leftovers(ax: Axes, fit: Fit) -> None:
    z, threshold = abs(fit.details["residual_z"].values), leftover_threshold(fit)
    shown = np.argsort(-z, kind="stable")[:MOST_SAMPLES]
    for rows, colour in ((shown[z[shown] <= threshold], PALE), (shown[z[shown] > threshold], RED)):
        ax.plot(rows + 1, z[rows], ".", color=colour, markersize=3)
    ax.axhline(threshold, color=RED, linewidth=0.8, linestyle="--")
    ax.set(title="Association left in the residuals", xlabel="Variant", ylabel="|z|", ylim=(0, None))
    ax.locator_params(axis="x", nbins=4, integer=True)
