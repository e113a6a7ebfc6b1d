"""ArviZ's plots on our own axes, which keeps them out of pyplot and lets them share a figure with others."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.axes import Axes

# The band of one chain is a little wider than that of several, which takes seconds to simulate.
ENVELOPE = {"ecdf_pit": {"n_simulations": 200, "n_chains": 1}}


def draw(
    plot: Callable, data: Any, layout: xr.Dataset, ax: Axes, aes: dict[str, Any] | None = None, **options: Any
) -> None:
    """Call one of ArviZ's plots of one variable.

    Args:
        data: what the plot takes.
        layout: the dataset whose dimensions `aes` maps to aesthetics; each as `name: (dimension, values or None)`.
    """
    places = xr.DataTree(xr.Dataset({"figure": np.array(ax.figure, object), "plot": np.array(ax, object)}))
    dimensions = {name: [dimension] for name, (dimension, _) in (aes or {}).items()}
    values = {name: given for name, (_, given) in (aes or {}).items() if given is not None}
    collection = PlotCollection(layout, places, aes=dimensions, backend="matplotlib", **values)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # xarray's to ArviZ, about which a user can do nothing
        plot(data, plot_collection=collection, backend="matplotlib", **options)


def tree(**groups: xr.DataArray) -> xr.DataTree:
    """Groups of one variable each, with coordinates on every dimension."""
    return xr.DataTree.from_dict(
        {
            name: array.assign_coords({dim: np.arange(size) for dim, size in array.sizes.items()}).to_dataset(name="x")
            for name, array in groups.items()
        }
    )
