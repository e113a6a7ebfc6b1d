"""How far z-scores stray from what their LD allows.

With effects b, z ~ Normal(R b, R) if R is the study's own LD (Zou et al. 2022, PLoS Genet 18:e1010299). Borrowed LD
errs in two ways: z has parts that R rules out, and the error in R b grows with the signals. So here::

    z ~ Normal(R b, inflation * (R + ridge * I))

Along an eigenvector of R with eigenvalue l, that is a variance of inflation * (l + ridge). Effects too weak to pick out
add background * l^2, which is fitted too so that they are not taken for a mismatch.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

TINY = 1e-10
RULED_OUT = 6.0  # in deviance: a one-sided chance of 0.7%


class Noise(NamedTuple):
    inflation: float
    ridge: float
    background: float
    deviance: float = 0.0

    def variances(self, spectrum: np.ndarray) -> np.ndarray:
        return self.inflation * (spectrum + self.ridge) + self.background * spectrum**2

    def misfit(self, spectrum: np.ndarray, residual: np.ndarray) -> float:
        """The deviance of a residual with these coordinates (axis,)."""
        variances = self.variances(spectrum)
        return float(np.sum(np.log(variances) + residual**2 / variances))


LOOSEST = Noise(1e6, 1e3, 1e8)


def fit_noise(spectrum: np.ndarray, residual: np.ndarray, most: Noise = LOOSEST, guess: Noise = LOOSEST) -> Noise:
    """Maximum likelihood from the residual's coordinates (axis,), with an inflation of at least 1."""

    def deviance(logs: np.ndarray) -> tuple[float, np.ndarray]:
        noise = Noise(*np.exp(logs))
        variances = noise.variances(spectrum)
        slopes = (1 - residual**2 / variances) / variances
        parts = [
            noise.inflation * (spectrum + noise.ridge),
            noise.inflation * noise.ridge,
            noise.background * spectrum**2,
        ]
        return noise.misfit(spectrum, residual), np.array([np.sum(slopes * part) for part in parts])

    bounds = np.log([(1, TINY, TINY), most[:3]]).T
    # The deviance is flat towards a ridge or background of zero, so the search starts from the best point of a grid.
    grid = [np.log([1, ridge, background]) for ridge in 10.0 ** np.arange(-10, 1) for background in (1e-3, 0.1, 10)]
    start = min((np.clip(logs, *bounds.T) for logs in [*grid, np.log(guess[:3])]), key=lambda logs: deviance(logs)[0])
    best = minimize(deviance, start, jac=True, bounds=bounds, method="L-BFGS-B")
    return Noise(*np.exp(best.x).tolist())._replace(deviance=float(best.fun))


def most_inflation(spectrum: np.ndarray, residual: np.ndarray, noise: Noise, ceiling: float) -> float:
    """The largest inflation up to `ceiling` that the residual does not rule out, and at least the fitted one."""
    for inflation in np.geomspace(max(ceiling, noise.inflation), noise.inflation, 30):
        ridge = noise.ridge * noise.inflation / inflation
        misfits = (Noise(inflation, ridge, own).misfit(spectrum, residual) for own in (0, noise.background))
        if min(misfits) < noise.deviance + RULED_OUT:
            break
    return float(inflation)


def deviance_without_ld(z: np.ndarray) -> float:
    """Of the best mixture of a narrow and a wide normal, for z-scores (variant,) that are taken to be independent."""
    share = np.geomspace(0.5 / len(z), 0.5, 8)[:, None, None, None]
    narrow = np.geomspace(1, max(1, np.mean(z**2)), 6)[:, None, None]
    wide = np.geomspace(1, max(1, np.max(z**2)), 8)[:, None]
    parts = (np.log(own) - (np.log(v) + z**2 / v) / 2 for own, v in [(1 - share, narrow), (share, wide)])
    return float(-2 * np.logaddexp(*parts).sum(axis=-1).max())
