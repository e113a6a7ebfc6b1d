"""What a prior may know about the variants: everything but the trait."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro.distributions import Distribution

Array = Any  # a NumPy or JAX array, or a plain number


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Predictors:
    """Facts about a set of variants, or about a set of groups.

    The tuned kernels evaluate a prior on a few variants at a time. The arrays and the plate then cover those few,
    while `count`, `num_samples` and `mean_variance` still describe the whole study.

    Attributes:
        name: "variant" or "group", which is the name of the plate.
        count: how many the study has.
        mean_variance: of the study's predictors as the model sees them; 1 if they are standardised.
        index: (m,) which ones these are.
        variances: (m,), summed over the members for groups.
        sizes: (m,) variants in each; 1 unless these are groups.
        annotations: (m, annotation), centred and scaled; averaged over the members for groups.
        groups: the same facts about the groups.
        membership: (m,) each variant's position in `groups`.
        gram: (m, m) X'X, which only Zellner's slab reads. Without it, the variants are taken to be uncorrelated.
        information: what one sample is worth against one of a normal trait; under 1 for cases and controls.
    """

    name: str = field(metadata={"static": True})
    count: int = field(metadata={"static": True})
    num_samples: int = field(metadata={"static": True})
    mean_variance: Array
    index: Array
    variances: Array
    sizes: Array
    annotations: Array = None
    groups: Any = None
    membership: Array = None
    gram: Array = None
    information: Array = 1.0

    @classmethod
    def of(
        cls, num_samples: int, variances: np.ndarray, membership: Array = None, annotations: Array = None
    ) -> "Predictors":
        """Describe variants by their variances (variant,), group numbers (variant,) and annotations."""
        count = len(variances)
        variants = cls(
            "variant", count, num_samples, variances.mean(), np.arange(count), variances, np.ones(count), annotations
        )
        if membership is None:
            return variants
        sizes, totals = np.bincount(membership).astype(float), np.bincount(membership, variances)
        if annotations is not None:
            annotations = np.column_stack([np.bincount(membership, column) / sizes for column in annotations.T])
        groups = cls("group", len(sizes), num_samples, totals.mean(), np.arange(len(sizes)), totals, sizes, annotations)
        return replace(variants, groups=groups, membership=membership)

    def plate(self) -> numpyro.plate:
        """Sites sampled inside have one independent value for each of these."""
        return numpyro.plate(self.name, len(self.index))

    def each(self, name: str, distribution: Distribution) -> Array:
        """Sample one value for each of these."""
        with self.plate():
            return numpyro.sample(name, distribution)

    def take(self, chosen: Array) -> "Predictors":
        """The chosen ones alone, each with a copy of its own group."""
        grouped = self.groups is not None
        return replace(
            self,
            index=self.index[chosen],
            variances=self.variances[chosen],
            sizes=self.sizes[chosen],
            annotations=None if self.annotations is None else self.annotations[chosen],
            groups=self.groups.take(self.membership[chosen]) if grouped else None,
            membership=np.arange(len(chosen)) if grouped else None,
            gram=None,
        )
