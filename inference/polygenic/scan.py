"""Each variant tested on its own, by least squares or in a mixed model (Kang et al. 2010, Nat Genet 42:348)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.polygenic.axes import product
from priorzoo.inference.square_root import scores_of
from priorzoo.inputs.genotypes import block_slices


class Scan(NamedTuple):
    """x'y and x'x for each variant (variant,), and y'y, once the covariates and any background are taken out."""

    scores: np.ndarray
    norms: np.ndarray
    total: float
    is_mixed: bool = False

    @classmethod
    def of(cls, problem: Problem, scores: np.ndarray | None = None) -> "Scan":
        """Least squares; for a binary trait, on its 0/1 values. The `scores` may be known already."""
        trait = problem.linear_trait()
        scores = scores_of(problem._replace(trait=trait)) if scores is None else scores
        return cls(scores, problem.design.norms, trait @ trait)

    def less(self, columns: np.ndarray, trait: np.ndarray, shares: np.ndarray) -> "Scan":
        """Less a background with these `shares` (axis,), given the coordinates of the variants and the trait."""
        if not shares.any():
            return self
        blocks = block_slices(len(shares), len(columns))
        absorbed = np.concatenate([product(shares, columns[block].T ** 2) for block in blocks])
        scores, norms = self.scores - product(shares * trait, columns.T), self.norms - absorbed
        return Scan(scores, np.maximum(norms, 1e-9 * self.norms), self.total - shares @ trait**2, True)

    def regress(self, freedom: int) -> tuple[np.ndarray, np.ndarray]:
        """Effects and standard errors (variant,), where `freedom` is what the covariates leave."""
        misfits = (self.total - self.scores**2 / self.norms).clip(1e-300)
        return self.scores / self.norms, np.sqrt(misfits / (freedom - 1) / self.norms)

    def standardised(self, freedom: int) -> np.ndarray:
        """The score statistics (variant,), whose variance is taken from the null model."""
        return self.scores / np.sqrt(self.norms * self.total / freedom)


def inflation(z: np.ndarray) -> float:
    """The median squared z over that of a normal variable: lambda (Devlin and Roeder 1999, Biometrics 55:997)."""
    return float(np.nanmedian(z**2) / ndtri(0.75) ** 2)
