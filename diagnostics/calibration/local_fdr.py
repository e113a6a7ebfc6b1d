"""Empirical Bayes false discovery rates (Efron, Tibshirani, Storey and Tusher 2001, JASA 96:1151)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import optimize, stats
from scipy.interpolate import BSpline

from priorzoo.diagnostics.style import BAND, BLUE, GREY, RED, axes_or_new
from priorzoo.inputs.errors import InputError

FEWEST_SCORES = 100
# In standard deviations of the null. Past REACH its density is under 1e-14, and the fdr is as good as zero.
REACH, BIN, KNOT_GAP, CENTRE = 8.0, 0.1, 1.0, 1.0
STIFFNESS = 2.0  # against second differences of the spline, which keeps lone scores from making bumps of their own


@dataclass(frozen=True, eq=False)
class LocalFDR:
    """The mixture f = null_share * Normal(null_mean, null_sd) + the rest.

    Attributes:
        table: `z local_fdr tail_fdr`, in the order given.
        curve: a histogram of z: `z count fitted null local_fdr`.
    """

    table: pd.DataFrame
    curve: pd.DataFrame
    null_share: float
    null_mean: float
    null_sd: float

    def plot(self, ax: Axes | None = None) -> Axes:
        """The scores with the fitted mixture and its null part, and both rates on a second scale."""
        ax, curve = axes_or_new(ax, 6.4), self.curve
        ax.fill_between(curve["z"], curve["count"], step="mid", color=BAND, linewidth=0)
        ax.plot(curve["z"], curve["fitted"], color=BLUE, label="Mixture, f")
        ax.plot(curve["z"], curve["null"], color=GREY, linestyle="--", label=f"Null part, π₀ = {self.null_share:.2f}")
        ax.set(xlabel="z", ylabel="Count", ylim=(0, None))
        rates, shown = ax.twinx(), self.table[self.table["z"].between(*curve["z"].iloc[[0, -1]])].sort_values("z")
        rates.plot(curve["z"], curve["local_fdr"], color=RED, label="Local fdr")
        rates.plot(shown["z"], shown["tail_fdr"], color=RED, linestyle=":", label="Tail-area Fdr")
        rates.set(ylabel="False discovery rate", ylim=(0, 1.25), yticks=np.linspace(0, 1, 6))
        rates.spines["top"].set_visible(False)
        ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
        ax.legend(handles=[*ax.lines[-2:], *rates.lines], frameon=False, fontsize=8, ncols=2, loc="upper center")
        return ax


def local_fdr(z: ArrayLike, null: str = "theoretical") -> LocalFDR:
    """The local fdr, pi0 f0(z) / f(z), and the two-sided tail-area Fdr, pi0 P0(|Z| >= |z|) / P(|Z| >= |z|).

    f comes from a Poisson regression of the histogram on a spline, and pi0 from the scores near the centre, which are
    taken to be null. The Fdr is the lowest at which a score is listed, so it never rises with |z|.

    Args:
        z: a score for each test, at least 100 of them.
        null: "theoretical" for Normal(0, 1), or "empirical" to fit its mean and spread to the central scores, for
            tests that structure or correlation has inflated (Efron 2004, JASA 99:96).
    """
    index = z.index if isinstance(z, pd.Series) else None
    try:
        z = np.asarray(z, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"z must be numbers: {error}") from error
    if z.ndim != 1 or len(z) < FEWEST_SCORES or not np.isfinite(z).all():
        raise InputError(
            f"z must be one row of at least {FEWEST_SCORES} finite scores, since f is estimated from them."
        )
    if null not in ("theoretical", "empirical"):
        raise InputError(f'null must be "theoretical" or "empirical", not {null!r}.')
    mean, sd = _empirical_null(z) if null == "empirical" else (0.0, 1.0)
    units = (z - mean) / sd
    share = min(1.0, float(np.mean(abs(units) < CENTRE) / (1 - 2 * stats.norm.sf(CENTRE))))
    if share < 0.1:
        raise InputError("Hardly any score is near zero, so the null cannot be told apart. Are these z-scores?")

    edges = BIN * np.arange(np.floor(max(units.min(), -REACH) / BIN), np.floor(min(units.max(), REACH) / BIN) + 2)
    counts, middles = np.histogram(units, edges)[0], edges[:-1] + BIN / 2
    all_null = len(z) * BIN * stats.norm.pdf(middles)
    log_ratio = _log_density_ratio(middles, counts, all_null)
    rates = np.minimum(1, share * np.exp(-log_ratio))
    local = np.where(abs(units) > REACH, 0, np.interp(units, middles, rates))
    tail = share * stats.false_discovery_control(2 * stats.norm.sf(abs(units)))
    curve = {"count": counts, "fitted": all_null * np.exp(log_ratio), "null": share * all_null, "local_fdr": rates}
    table = pd.DataFrame({"z": z, "local_fdr": local, "tail_fdr": tail}, index)
    return LocalFDR(table, pd.DataFrame({"z": mean + sd * middles, **curve}), share, mean, sd)


def _log_density_ratio(middles: np.ndarray, counts: np.ndarray, all_null: np.ndarray) -> np.ndarray:
    """log f / f0 at each bin, by Lindsey's method with the null as offset, so that a flat spline means no signal."""
    knots = KNOT_GAP * np.arange(np.floor(middles[0] / KNOT_GAP) - 3, np.ceil(middles[-1] / KNOT_GAP) + 4)
    basis = BSpline.design_matrix(middles, knots, 3).toarray()
    bends = np.diff(np.eye(basis.shape[1]), 2, axis=0)
    penalty = STIFFNESS * bends.T @ bends

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        ratio = basis @ weights
        fitted = all_null * np.exp(ratio)
        value = fitted.sum() - counts @ ratio + weights @ penalty @ weights / 2
        return value, basis.T @ (fitted - counts) + penalty @ weights

    def curvature(weights: np.ndarray) -> np.ndarray:
        return basis.T * (all_null * np.exp(basis @ weights)) @ basis + penalty

    start = np.zeros(basis.shape[1])
    return basis @ optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x


def _empirical_null(z: np.ndarray) -> tuple[float, float]:
    """Maximum likelihood for a normal that is cut to two robust standard deviations about the median."""
    centre, spread = np.median(z), stats.iqr(z, scale="normal")
    if not spread > 0:
        raise InputError("Half of the scores are equal, so they give no empirical null.")
    central = (z[abs(z - centre) < 2 * spread] - centre) / spread

    def loss(point: np.ndarray) -> float:
        normal = stats.norm(point[0], np.exp(point[1]))
        return np.log(normal.cdf(2) - normal.cdf(-2)) - normal.logpdf(central).mean()

    shift, log_sd = optimize.minimize(loss, [0.0, 0.0], bounds=[(-1, 1), (-1, 1)]).x
    return float(centre + spread * shift), float(spread * np.exp(log_sd))
