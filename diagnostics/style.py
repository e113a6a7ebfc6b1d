"""The look that all plots share."""

from contextlib import AbstractContextManager
from itertools import product

import matplotlib.style
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, PALE, RED, GREY, BAND, INK = "#1f4e8c", "#7fa6d6", "#b3372f", "#8a93a3", "#e4e8ef", "#1d2430"
SERIES = [BLUE, "#e08a1e", "#2e8b6f", "#b8538f", "#56a8dc", "#7a5c3a", "#8f9a27", "#6c5fc7"]
WIDTH = 9.0  # inches, which fill the page
LOOK = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=SERIES),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
}


def look() -> AbstractContextManager:
    """Within this block, plots look the same whatever the user's settings."""
    return matplotlib.style.context(["default", LOOK])


def panels(rows: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, of rows this high. Fixed margins take half the time of a fitted layout."""
    figure = Figure(figsize=(WIDTH, rows * height))
    width, margins = WIDTH / columns, (0.62, 0.2, 0.46, 0.3)  # left, right, below and above
    size = (width - margins[0] - margins[1]) / WIDTH, (height - margins[2] - margins[3]) / (rows * height)
    for row, column in product(range(rows), range(columns)):
        corner = (column * width + margins[0]) / WIDTH, (rows - 1 - row + margins[2] / height) / rows
        ax = figure.add_axes((*corner, *size))
        ax.locator_params(nbins=4)
        ax.xaxis.set_label_coords(0.5, -0.27 / (size[1] * rows * height))
        ax.yaxis.set_label_coords(-0.46 / (size[0] * WIDTH), 0.5)
    return figure, list(figure.axes)


def axes_or_new(ax: Axes | None, width: float = 4.6, height: float = 4.0) -> Axes:
    """The user's axes, or those of a new pyplot figure, which a notebook or `plt.show` displays."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax
