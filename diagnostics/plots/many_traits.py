"""Plots of a fit to many traits."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from priorzoo.diagnostics.plots.genome import along_genome
from priorzoo.diagnostics.style import BLUE, GREY, PALE, RED, WIDTH, panels
from priorzoo.inference.many_traits.fit import ManyTraitFit

MOST_LABELLED_TRAITS = 30


def genome_map(fit: ManyTraitFit) -> Figure:
    """Each variant's number of traits, above the pairs. Identical variants each show the size that they share."""
    variants, two_group = fit.variants, "ppi" in fit.details
    copies = variants["copies"].to_numpy() if two_group else np.ones(len(variants))
    sizes, called = copies * variants["num_traits"].to_numpy(), variants.get("hotspot", 0 * copies) > 0

    figure = Figure(figsize=(WIDTH, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[1, 2])
    place, odd = along_genome(bottom, variants)
    colours = np.where(called, RED, np.array([BLUE, PALE])[odd])
    top.vlines(place, 0, sizes, colors=colours, linewidth=1.2)
    top.set_ylabel("Expected traits" if two_group else "Effective traits")
    top.set_ylim(0, max(1, 1.05 * sizes.max()))
    _draw_pairs(bottom, fit.details["ppi" if two_group else "weight"].values, copies, place, fit.traits["trait"])
    figure.colorbar(bottom.collections[0], ax=bottom, label="PPI" if two_group else "Shrinkage weight", shrink=0.6)
    return figure


def _draw_pairs(axes: Axes, scores: np.ndarray, copies: np.ndarray, place: np.ndarray, traits: pd.Series) -> None:
    variant, trait = np.nonzero(scores > 0.1 / copies[:, None])
    values = scores[variant, trait] * copies[variant]
    order, size = np.argsort(values), np.clip(1500 / len(traits), 1, 25)
    axes.scatter(
        place[variant][order], trait[order], size, values[order], marker="s", cmap="Blues", vmin=0, vmax=1, linewidths=0
    )
    axes.set_ylim(len(traits) - 0.5, -0.5)
    axes.set_ylabel("Traits in the order given")
    if len(traits) <= MOST_LABELLED_TRAITS:
        axes.set_yticks(range(len(traits)), traits.str[:20], parse_math=False)


def correlations(fit: ManyTraitFit) -> Figure:
    figure, traits = Figure(figsize=(WIDTH, 4.2), layout="constrained"), fit.traits["trait"].str[:20]
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("genetic", "residual"), strict=True):
        image = axes.imshow(fit.details[f"{name}_correlation"].values, cmap="RdBu", vmin=-1, vmax=1)
        axes.set_title(f"{name.capitalize()} correlation")
        if len(traits) <= MOST_LABELLED_TRAITS:
            axes.set_xticks(range(len(traits)), traits, rotation=90, parse_math=False)
            axes.set_yticks(range(len(traits)), traits, parse_math=False)
    figure.colorbar(image, shrink=0.8)
    return figure


def trait_checks(table: pd.DataFrame) -> Figure:
    """Over the traits: the PVE, the largest residual, and the shape of the residuals."""
    figure, (shares, largest, shape) = panels(1, 3, 2.6)
    edges = np.linspace(0, 1, 26)
    shares.stairs(np.histogram(table["pve"], edges)[0], edges, fill=True, color=BLUE)
    shares.set(title="Variance explained", xlabel="PVE", ylabel="Traits")
    ranked = table.iloc[::-1]
    count, typical = len(table), table["num_samples"].median()
    expected = -ndtri((1 - ((np.arange(count) + 0.5) / count) ** (1 / typical)) / 2)
    largest.axline((3, 3), slope=1, color=GREY, linewidth=0.8)
    for flag, colour in enumerate((BLUE, RED)):
        rows = (ranked["outlier"] == flag).to_numpy()
        largest.plot(expected[rows], abs(ranked["largest_residual"][rows]), ".", color=colour)
        shape.plot(ranked["skewness"][rows], ranked["kurtosis"][rows], ".", color=colour)
    largest.set(title="Each trait's largest residual", xlabel="Expected of normal noise", ylabel="Standard deviations")
    shape.set(title="Shape of the residuals", xlabel="Skewness", ylabel="Excess kurtosis")
    return figure
