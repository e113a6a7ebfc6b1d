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


def fit_noise(
    spectrum: np.ndarray, residual: np.ndarray, most_ridge: float = 1e3, most_inflation: float = 1e6
) -> Noise:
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

    bounds = np.log([(1, most_inflation), (TINY, most_ridge), (TINY, 1e8)])
    # The deviance is flat towards a ridge or background of zero, so the search starts from the best point of a grid.
    grid = [np.log([1, ridge, background]) for ridge in 10.0 ** np.arange(-10, 1) for background in (1e-3, 0.1, 10)]
    start = min((np.clip(logs, *bounds.T) for logs in grid), key=lambda logs: deviance(logs)[0])
    best = minimize(deviance, start, jac=True, bounds=bounds, method="L-BFGS-B")
    return Noise(*np.exp(best.x).tolist())._replace(deviance=float(best.fun))
