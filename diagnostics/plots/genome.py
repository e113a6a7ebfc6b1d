"""Plots that every kind of report draws on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import log_ndtr

from priorzoo.diagnostics.style import BLUE, GREY, PALE, RED, WIDTH, panels

if TYPE_CHECKING:
    from priorzoo.inference.results.fit import Fit

MOST_LABELLED_CHROMOSOMES = 30
MOST_NUMBERED_SIGNALS = 20
MOST_FOREST_ROWS = 60
HEADINGS = {"ppi": "PPI", "weight": "Shrinkage weight, 1 − κ", "effect": "Posterior mean effect"}


def along_genome(ax: Axes, variants: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Label the axis, and return each variant's place on it and whether its chromosome is an odd one."""
    chromosome, names = pd.factorize(variants["chromosome"])
    positions = variants["position"].to_numpy()
    if len(names) == 1 and names[0] and (positions > 0).all() and np.ptp(positions):
        ax.set_xlabel(f"Chromosome {names[0]}, Mb", parse_math=False)
        ax.ticklabel_format(axis="x", useOffset=False)
        return positions / 1e6, chromosome
    ax.set_xlabel("Variants in genome order")
    ax.locator_params(axis="x", integer=True)
    if 1 < len(names) <= MOST_LABELLED_CHROMOSOMES:
        sizes = np.bincount(chromosome)
        ax.set_xticks(np.cumsum(sizes) - sizes / 2, list(names), parse_math=False)
        ax.set_xlabel("Chromosome")
    # By rank, so that variants with no position, or chromosomes of very different lengths, still show.
    return 1 + np.argsort(np.lexsort((positions, chromosome))), chromosome % 2


def marginal_evidence(marginal: pd.DataFrame) -> np.ndarray:
    """-log10 p, from z where p is too small for a float."""
    p_values = marginal["p_value"].to_numpy()
    beyond_floats = -(np.log(2) + log_ndtr(-abs(marginal["z"].to_numpy()))) / np.log(10)
    return np.where(p_values > 0, -np.log10(p_values.clip(1e-320)), beyond_floats)


def manhattan(fit: "Fit") -> Figure:
    """The posterior along the genome, above the marginal scan. Likely signals are numbered as in their table."""
    variants = fit.variants
    column = next(name for name in HEADINGS if name in variants)
    evidence = marginal_evidence(fit.marginal)

    figure = Figure(figsize=(WIDTH, 4.4))
    margins = {"left": 0.07, "right": 0.985, "bottom": 0.11, "top": 0.95, "hspace": 0.12}
    top, bottom = figure.subplots(2, sharex=True, gridspec_kw=margins)
    place, odd = along_genome(bottom, variants)
    scores, size = variants[column].to_numpy(), 7 if len(variants) < 200 else 4.5
    for ax, values, label in ((top, scores, HEADINGS[column]), (bottom, evidence, "Marginal −log₁₀ p")):
        for parity, colour in enumerate((BLUE, PALE)):
            ax.plot(place[odd == parity], values[odd == parity], ".", color=colour, markersize=size, markeredgewidth=0)
        ax.set_ylabel(label)
        ax.margins(x=0.015)
    if column != "effect":
        top.set_ylim(-0.03, 1.06)
    if "signals" in fit.tables:
        # Signals with a set come first, and the rest follow by probability, so the likely ones are the first rows.
        likely = fit.signals["probability"].to_numpy()[:MOST_NUMBERED_SIGNALS]
        likely = likely[likely > 0.5]
        leads = fit.details["signal_lead"].values[: len(likely)]
        top.vlines(place[leads], 0, likely, color=GREY, linewidth=0.6, zorder=1)
        top.plot(place[leads], likely, "o", markerfacecolor="none", color=RED, markersize=6, markeredgewidth=0.9)
        for number, point in enumerate(zip(place[leads], likely, strict=True)):
            top.annotate(str(number + 1), point, (0, 5), textcoords="offset points", ha="center", color=RED, size=8)
    bottom.axhline(-np.log10(0.05 / len(variants)), color=RED, linewidth=0.8, linestyle="--")
    return figure


def forest(labels: Sequence[str], effects: np.ndarray, errors: np.ndarray, heading: str) -> Figure | None:
    """Effects with normal 95% intervals, the clearest if there are many, or None if there are none."""
    if not len(labels):
        return None
    shown = np.sort(np.argsort(-np.abs(effects) / errors.clip(1e-300), kind="stable")[:MOST_FOREST_ROWS])
    figure = Figure(figsize=(7.5, 0.8 + 0.26 * len(shown)), layout="constrained")
    ax = figure.add_subplot(xlabel=heading, ylim=(len(shown) - 0.5, -0.5))
    ax.axvline(0, color=GREY, linewidth=1)
    ax.errorbar(effects[shown], np.arange(len(shown)), xerr=1.96 * errors[shown], fmt="o", color=BLUE, markersize=4)
    names = [label if len(label) <= 40 else f"{label[:24]}…{label[-15:]}" for label in np.array(labels)[shown]]
    ax.set_yticks(np.arange(len(shown)), names, parse_math=False)
    return figure


def climb(values: Sequence[float], step: str, objective: str) -> Figure:
    """The course of an optimiser."""
    figure, (ax,) = panels(1, 1, 2.2)
    ax.plot(
        np.arange(1, len(values) + 1), np.subtract(values, values[0]), ".-" if len(values) < 50 else "-", color=BLUE
    )
    ax.set(xlabel=step, ylabel=f"Gain in the {objective}")
    ax.locator_params(axis="x", integer=True)
    return figure
