"""PPIs and false discovery rates against a known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from priorzoo.diagnostics.style import BLUE, GREY, axes_or_new
from priorzoo.inference.selection import bayesian_fdr
from priorzoo.inputs.errors import InputError

LEVELS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


@dataclass(frozen=True, eq=False)
class PPICalibration:
    """`table` has a row for each bin that is not empty: `start end count mean_ppi share_true lower upper`."""

    table: pd.DataFrame

    def plot(self, ax: Axes | None = None, label: str | None = None, color: str = BLUE) -> Axes:
        """Calibrated PPIs lie on the diagonal."""
        ax, table = axes_or_new(ax), self.table
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")
        bars = [table["share_true"] - table["lower"], table["upper"] - table["share_true"]]
        ax.errorbar(table["mean_ppi"], table["share_true"], bars, fmt="o", color=color, linewidth=1, label=label)
        ax.set(xlabel="Mean PPI", ylabel="Share with a true effect")
        return ax


@dataclass(frozen=True, eq=False)
class FDRCalibration:
    """`table` has a row for each `nominal` level, with means over the studies.

    `discoveries` is the length of the list, `expected` its FDR by the PPIs, `realised` its share of false discoveries
    (0 if it is empty) with a standard error `realised_se` over studies, and `power` the share of true effects in it.
    """

    table: pd.DataFrame

    def plot(self, ax: Axes | None = None, label: str | None = None, color: str = BLUE) -> Axes:
        """The FDR is controlled on and under the diagonal. Bars span two standard errors each way."""
        ax, table = axes_or_new(ax), self.table
        ax.plot(*[[0, table["nominal"].max()]] * 2, color=GREY, linewidth=1, linestyle="--")
        bars = 2 * table["realised_se"].fillna(0)
        ax.errorbar(table["nominal"], table["realised"], bars, fmt="o-", color=color, linewidth=1, label=label)
        ax.set(xlabel="Nominal FDR", ylabel="Realised FDR")
        return ax


def ppi_calibration(ppi: ArrayLike, truth: ArrayLike, bins: int | ArrayLike = 10) -> PPICalibration:
    """Among the variants with about the same PPI, the share that have an effect, with a 95% Clopper-Pearson interval.

    Args:
        ppi: (variant,), or (study, variant) to pool simulated studies.
        truth: of the same shape; true effects or indicators, of which any but zero counts as an effect.
        bins: the number of equal bins, or their edges from 0 to 1.
    """
    ppi, causal = (values.ravel() for values in _checked(ppi, truth))
    edges = np.linspace(0, 1, max(0, int(bins)) + 1) if np.ndim(bins) == 0 else np.asarray(bins, float)  # type: ignore[arg-type]
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != 1 or not np.all(np.diff(edges) > 0):
        raise InputError(f"bins must be a positive number, or edges that rise from 0 to 1, not {bins!r}.")
    count, total, hits = (np.histogram(ppi, edges, weights=weights)[0] for weights in (None, ppi, causal.astype(int)))
    used = count > 0
    count, total, hits = count[used], total[used], hits[used]
    table = pd.DataFrame({"start": edges[:-1][used], "end": edges[1:][used], "count": count})
    return PPICalibration(
        table.assign(
            mean_ppi=total / count,
            share_true=hits / count,
            lower=np.where(hits > 0, betaincinv(hits, count - hits + 1, 0.025), 0),
            upper=np.where(hits < count, betaincinv(hits + 1, count - hits, 0.975), 1),
        )
    )


def fdr_calibration(ppi: ArrayLike, truth: ArrayLike, levels: ArrayLike = LEVELS) -> FDRCalibration:
    """The share of false discoveries in the lists that `Fit.discoveries` makes, at each of the nominal `levels`.

    `ppi` and `truth` are as for `ppi_calibration`. Each row is a study, and makes its own lists.
    """
    ppi, causal = _checked(ppi, truth)
    levels = np.unique(np.asarray(levels, float))
    if not len(levels) or not np.all((levels > 0) & (levels < 1)):
        raise InputError(f"levels must be between 0 and 1, not {levels.tolist()}.")
    rates, rows = np.array([bayesian_fdr(1 - study) for study in ppi]), []
    for level in levels:
        listed = rates <= level
        lengths, hits = listed.sum(axis=1), (listed & causal).sum(axis=1)
        realised = pd.Series((lengths - hits) / lengths.clip(1))
        expected = np.sum(listed * (1 - ppi), axis=1) / lengths.clip(1)
        power = hits.sum() / causal.sum() if causal.any() else np.nan
        rows.append((level, lengths.mean(), expected.mean(), realised.mean(), realised.sem(), power))
    return FDRCalibration(
        pd.DataFrame(rows, columns=["nominal", "discoveries", "expected", "realised", "realised_se", "power"])
    )


def _checked(ppi: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """PPIs and whether each has an effect, both (study, variant)."""
    try:
        ppi, truth = np.asarray(ppi, float), np.asarray(truth, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"ppi and truth must be numbers, in rows of one length: {error}") from error
    if ppi.shape != truth.shape or ppi.ndim not in (1, 2) or not ppi.size:
        raise InputError(
            f"ppi and truth must both be (variant,) or (study, variant), not {ppi.shape} and {truth.shape}."
        )
    if not np.all((ppi >= 0) & (ppi <= 1)) or np.isnan(truth).any():
        raise InputError("Every PPI must be between 0 and 1, and no truth may be missing.")
    return np.atleast_2d(ppi), np.atleast_2d(truth != 0)
