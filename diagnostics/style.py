"""The look that all plots share."""

from matplotlib.axes import Axes

BLUE, PALE, RED, GREY, BAND = "#1f4e8c", "#7fa6d6", "#b3372f", "#8a93a3", "#e4e8ef"


def axes_or_new(ax: Axes | None, width: float = 4.6, height: float = 4.0) -> Axes:
    """The user's axes, or those of a new pyplot figure, which a notebook or `plt.show` displays."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax
