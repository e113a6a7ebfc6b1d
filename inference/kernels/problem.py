"""Everything that a kernel is given: arrays only, so that one compiled kernel serves every study of a shape."""

from typing import Any, NamedTuple

from priorzoo.inference.kernels.design import Design
from priorzoo.models.predictors import Array, Predictors


class Problem(NamedTuple):
    """A regression in the units that the kernels work in.

    Attributes:
        trait: (sample,) with the covariates projected out and unit variance; or 0/1 if binary.
        basis: (covariate, sample) orthonormal rows that span the intercept and covariates.
        guide: a `Guide` to where proposals should look. It changes how fast a chain mixes, never its limit.
        leading: (few,) the variants whose effects are kept draw by draw.
        extras: whatever the kernel's `prepare` worked out from the genotypes.
        hints: (variant,) importance that the guide keeps whatever the chains have found.
        axes: for one chain's round of leaps, whatever the kernel's `leap_axes` worked out from its state.
        exchanges: (exchange, 2, slot) sets of variants that can take each other's place, padded with -1.
        kinship: for cases and controls, the `Whitening` that the design has been through, and the liabilities must.
    """

    design: Design
    predictors: Predictors
    trait: Array
    basis: Array
    guide: Any
    leading: Array
    extras: Any = None
    hints: Array = 0.0
    axes: Any = None
    exchanges: Array = None
    kinship: Any = None

    @property
    def degrees_of_freedom(self) -> int:
        return self.predictors.num_samples - len(self.basis)

    def linear_trait(self) -> Array:
        """The trait (sample,) as least squares on the design would take it, in NumPy, be it binary or not."""
        trait = self.trait - self.basis @ self.trait @ self.basis
        return self.kinship.whiten_rows(trait) if self.kinship else trait
