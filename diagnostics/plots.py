"""Plots of a fit. Each returns a figure that belongs to no window, so no global state changes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import log_ndtr

from priorzoo.inference.results.fit import Fit

COLOURS = ("#1f4e8c", "#7fa6d6")
MOST_TRACES = 10
MOST_LABELLED_CHROMOSOMES = 30


def manhattan(fit: Fit) -> Figure:
    """The posterior along the genome, above the marginal scan."""
    variants = fit.variants
    chromosome, names = pd.factorize(variants["chromosome"])
    # By rank, so that variants with no position, or chromosomes of very different lengths, still show.
    order = np.lexsort((variants["position"], chromosome))
    column = next((name for name in ("ppi", "weight") if name in variants), "effect")
    heading = {"ppi": "PPI", "weight": "Shrinkage weight, 1 − κ", "effect": "Posterior mean effect"}[column]
    p_values = fit.marginal["p_value"].to_numpy()
    beyond_floats = -(np.log(2) + log_ndtr(-abs(fit.marginal["z"].to_numpy()))) / np.log(10)
    evidence = np.where(p_values > 0, -np.log10(p_values.clip(1e-320)), beyond_floats)

    figure = Figure(figsize=(9, 4.8), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    for axes, values, label in ((top, variants[column].to_numpy(), heading), (bottom, evidence, "Marginal −log₁₀ p")):
        for parity, colour in enumerate(COLOURS):
            shown = np.flatnonzero(chromosome[order] % 2 == parity)
            axes.plot(shown, values[order][shown], ".", color=colour, markersize=5)
        axes.set_ylabel(label)
        axes.spines[["top", "right"]].set_visible(False)
    if column != "effect":
        top.set_ylim(-0.03, 1.03)
    bottom.axhline(-np.log10(0.05 / len(variants)), color="#b3372f", linewidth=0.8, linestyle="--")
    bottom.set_xlabel("Variants in genome order")
    if 1 < len(names) <= MOST_LABELLED_CHROMOSOMES:
        sizes = np.bincount(chromosome)
        bottom.set_xticks(np.cumsum(sizes) - sizes / 2, list(names), fontsize=8, parse_math=False)
        bottom.set_xlabel("Chromosome")
    return figure


def traces(fit: Fit) -> Figure:
    """Each chain's course for the global parameters. Healthy chains overlap and do not drift."""
    scalars = [(name, draws) for name, draws in fit.draws["posterior"].data_vars.items() if draws.ndim == 2]
    scalars = scalars[:MOST_TRACES]
    figure = Figure(figsize=(9, 0.4 + 1.6 * -(-len(scalars) // 2)), layout="constrained")
    for number, (name, draws) in enumerate(scalars):
        axes = figure.add_subplot(-(-len(scalars) // 2), 2, number + 1)
        axes.plot(draws.values.T, linewidth=0.5, alpha=0.7)
        if draws.dtype.kind == "f" and draws.min() > 0 and draws.max() > 100 * draws.min():
            axes.set_yscale("log")
        axes.set_title(str(name), fontsize=10, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Kept draw", fontsize=10)
    return figure
