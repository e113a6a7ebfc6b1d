"""How a variant's own number of samples and imputation quality enter the likelihood.

A variant that was tested in a share s of the samples, and imputed with quality INFO, has its signal attenuated by
d = sqrt(s * INFO). Dividing by d restores the signal and adds a variance of v = 1 / d^2 - 1::

    z / d ~ Normal(R b, R + E),  E = (1 - w) * diag(v) + w * R * min(v_i, v_j)

With w = 0 each variant errs on its own. With w = 1 the samples are nested, as when the same cohorts lack every poorly
covered variant, so that variants in LD err together. The z-scores choose w.
"""

from typing import NamedTuple

import numpy as np

NESTINGS = (0.0, 0.5, 0.9, 1.0)
NEGLIGIBLE_LOSS = 1e-3  # of a variant's information


class Quality(NamedTuple):
    """The `attenuation` d (variant,), the `nesting` w, and the `columns` of the statistics that d comes from."""

    attenuation: np.ndarray
    nesting: float = 0.0
    columns: tuple[str, ...] = ()

    def of(self, variants: np.ndarray) -> "Quality":
        return self._replace(attenuation=self.attenuation[variants])

    def covariance(self, correlations: np.ndarray) -> np.ndarray:
        """R + E, (variant, variant)."""
        extra = self.attenuation**-2 - 1
        covariance = correlations * (1 + self.nesting * np.minimum.outer(extra, extra))
        covariance[np.diag_indices(len(extra))] += (1 - self.nesting) * extra
        return covariance


def candidate_qualities(shares: np.ndarray, info: np.ndarray) -> list[Quality]:
    """The ways in which shares of the samples and INFO, both (variant,), may act. In the first, neither does.

    LD from the study's own dosages holds their attenuation already, and so does LD with its missing calls filled in.
    """
    sizes_vary, is_imputed = (bool(own.min() < 1 - NEGLIGIBLE_LOSS) for own in (shares, info))
    retained: dict[tuple[str, ...], np.ndarray] = {("n",): shares} if sizes_vary else {}
    if is_imputed:
        retained[("n", "info") if sizes_vary else ("info",)] = shares * info
    varied = [Quality(np.sqrt(own), nesting, columns) for columns, own in retained.items() for nesting in NESTINGS]
    return [Quality(np.ones(len(shares))), *varied]
