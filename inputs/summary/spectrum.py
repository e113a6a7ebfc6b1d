"""LD in the coordinates in which the noise of the z-scores is independent."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.summary.quality import Quality

MOST_REPAIR, MOST_MEAN_REPAIR = 0.25, 0.05  # PLINK skips missing calls pair by pair, which can need this much
CHANCE_LINKS = 0.1  # how many pairs of unlinked variants may be expected to pass for linked


class Basis(NamedTuple):
    """The noise has the covariance axes diag(spectrum) axes'. An effect of 1 moves z by its row of `loadings`.

    Attributes:
        spectrum: (axis,).
        axes, loadings: (variant, axis).
    """

    spectrum: np.ndarray
    axes: np.ndarray
    loadings: np.ndarray

    def with_quality(self, quality: Quality) -> "Basis":
        """For z-scores that have been divided by their attenuation."""
        if not quality.columns:
            return self
        correlations = self.loadings @ self.axes.T
        spectrum, axes = np.linalg.eigh(quality.covariance(correlations))
        return Basis(spectrum.clip(0), axes, correlations @ axes)


def eigenbasis(correlations: np.ndarray) -> Basis:
    """Eigenvalues that rounding made negative are set to zero."""
    spectrum, axes = np.linalg.eigh(correlations)
    return Basis(spectrum.clip(0), axes, axes * spectrum.clip(0))


def decompose(correlations: np.ndarray, where: str) -> tuple[Basis, dict[str, Any]]:
    """The `eigenbasis` and the size of its repair, unless that is more than rounding explains."""
    basis = eigenbasis(correlations)
    lowest = float(basis.axes[:, 0] @ correlations @ basis.axes[:, 0])
    repairs = np.einsum("va,va->v", basis.axes, basis.loadings) - correlations.diagonal()  # which are the largest
    if (repair := float(repairs.max())) > MOST_REPAIR or repairs.mean() > MOST_MEAN_REPAIR:
        raise InputError(
            f"The LD for {where} is not a correlation matrix: its smallest eigenvalue is {lowest:.3g}, and mending it "
            f"would change an entry by {repair:.2g}. Compute it on one set of samples, or give the panel's genotypes."
        )
    return basis, {"smallest_eigenvalue": lowest, "largest_repair": repair}


def linked_blocks(correlations: np.ndarray, panel_size: float) -> np.ndarray:
    """A label (variant,) for each block of variants, with no correlation between blocks beyond what chance gives.

    Chance is that of the panel's samples, or less if most correlations are smaller than those would make them.
    """
    sizes = np.abs(correlations)
    spread = min(panel_size**-0.5, np.median(sizes) / ndtri(0.75))
    return connected_components(sizes > -ndtri(CHANCE_LINKS / sizes.size) * spread, directed=False)[1]
