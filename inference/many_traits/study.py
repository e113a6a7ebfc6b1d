"""From labelled traits and genotypes to the arrays that every many-trait method works on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import expit, logsumexp, softmax

from priorzoo.inputs.columns import COLLINEAR, independent_basis
from priorzoo.inputs.genotypes import block_slices
from priorzoo.inputs.many_traits.data import ManyTraitData
from priorzoo.models.many_traits.hotspots import FAINTEST_SLAB
from priorzoo.models.predictors import Array, Predictors


class Traits(NamedTuple):
    """Traits of unit variance, each with the intercept and covariates projected out of its observed values.

    Attributes:
        values: (trait, sample), zero where missing.
        basis: (covariate, sample) orthonormal rows that span the intercept and covariates.
        freedom: (trait,) observed values, less the rank of the basis among them.
        observed: (trait, sample) ones and zeros, or None if nothing is missing.
        whitening: (trait, covariate, covariate), which makes the basis orthonormal among the observed; or None.
    """

    values: Array
    basis: Array
    freedom: Array
    observed: Array = None
    whitening: Array = None

    @classmethod
    def of(cls, values: np.ndarray, basis: np.ndarray) -> "Traits":
        """From values (trait, sample) with NaN for missing, which are adjusted but not scaled."""
        observed = ~np.isnan(values)
        traits = cls(values, basis, observed.sum(axis=1) - float(len(basis)))
        if not observed.all():
            sizes, directions = np.linalg.eigh(np.stack([basis[:, seen] @ basis[:, seen].T for seen in observed]))
            regular = sizes > COLLINEAR**2  # a trait seen in one sex alone says nothing of the effect of sex
            whitening = directions * (regular / np.sqrt(sizes.clip(COLLINEAR**2)))[:, None]
            traits = cls(
                values, basis, observed.sum(axis=1, dtype=float) - regular.sum(axis=1), 1.0 * observed, whitening
            )
        return traits._replace(values=traits.adjusted(np.where(observed, values, 0)))

    def masked(self, values: Array) -> Array:
        return values if self.observed is None else values * self.observed

    def coefficients(self, values: Array, noise: Array = 0) -> Array:
        """Least squares (trait, covariate) of masked values on the basis, plus `noise` in standard errors."""
        products = values @ self.basis.T
        if self.whitening is None:
            return products + noise
        return (self.whitening * ((products[:, :, None] * self.whitening).sum(axis=1) + noise)[:, None]).sum(axis=2)

    def adjusted(self, values: Array, noise: Array = 0) -> Array:
        return values - self.masked(self.coefficients(values, noise) @ self.basis)

    def take(self, chosen: np.ndarray) -> "Traits":
        some = Traits(self.values[chosen], self.basis, self.freedom[chosen])
        if self.observed is None or self.observed[chosen].all():
            return some
        return some._replace(observed=self.observed[chosen], whitening=self.whitening[chosen])


class Study(NamedTuple):
    """`columns` (variant, sample) are the distinct variants, with the intercept and covariates projected out."""

    columns: Array
    traits: Traits
    variant_units: Predictors
    trait_units: Predictors

    @classmethod
    def of(cls, columns: np.ndarray, traits: Traits, variances: np.ndarray | None = None) -> "Study":
        variances = np.ones(len(columns)) if variances is None else variances
        units = (Predictors.of(columns.shape[1], each) for each in (variances, np.ones(len(traits.values))))
        return cls(columns, traits, next(units), replace(next(units), name="trait"))


@dataclass(frozen=True)
class Units:
    """The way back from a `Study` to the user's variants and units.

    Attributes:
        rows: (variant read,) each variant's row in the study. Identical variants have one.
        scales: (variant read,) from its row's effect to its own share of it, per allele.
        trait_scales: (trait,).
    """

    rows: np.ndarray
    scales: np.ndarray
    trait_scales: np.ndarray

    @property
    def copies(self) -> np.ndarray:
        """(variant read,) how many variants share its row."""
        return np.bincount(self.rows)[self.rows]


def set_up(data: ManyTraitData, standardize: bool) -> tuple[Study, Units]:
    """Rows are in order of marginal evidence, which no reordering or recoding of the input changes."""
    count = data.num_samples
    basis = np.vstack([np.full(count, count**-0.5), independent_basis(data.covariates)[0].T])
    values = np.ascontiguousarray(data.traits.to_numpy().T)
    ranges = np.nanmax(values, axis=1) - np.nanmin(values, axis=1)  # first, so that no square overflows
    traits = Traits.of((values - np.nanmean(values, axis=1)[:, None]) / ranges[:, None], basis)
    spreads = np.sqrt(np.sum(traits.values**2, axis=1) / traits.freedom)
    traits = traits._replace(values=traits.values / spreads[:, None])

    deviations = np.sqrt(data.genotypes.variances)
    columns = data.genotypes.centred()
    columns /= deviations[:, None]
    groups = _identical(columns)
    by_size = np.argsort(-deviations, kind="stable")
    first = by_size[np.unique(groups[by_size], return_index=True)[1]]
    signs = np.sign(np.einsum("vs,vs->v", columns, columns[first[groups]]))
    sizes = np.ones(len(first)) if standardize else deviations[first]
    columns = columns[first] * sizes[:, None]
    columns -= columns @ basis.T @ basis
    evidence = [np.logaddexp(0, z**2 / 2 - np.log(len(first)) - 1).sum(axis=1) for z in scan(columns, traits)]
    order = np.argsort(-np.concatenate(evidence), kind="stable")
    scales = signs * sizes[groups] / deviations / np.bincount(groups)[groups]
    units = Units(np.argsort(order)[groups], scales, ranges * spreads)
    return Study.of(columns[order], traits, sizes[order] ** 2), units


def scan(columns: np.ndarray, traits: Traits) -> Iterator[np.ndarray]:
    """Score statistics (variant, trait) of each pair alone, a block of variants at a time."""
    for block in block_slices(len(traits.values), len(columns), 2**21):
        squares = columns[block] ** 2
        norms = squares.sum(axis=1)[:, None] if traits.observed is None else squares @ traits.observed.T
        yield columns[block] @ traits.values.T / np.sqrt(norms + 1e-12)


def share_with_signal(study: Study) -> float:
    """The posterior mean share of the traits that have a signal, if each has one or none, under a uniform prior."""
    shrinkage = FAINTEST_SLAB**2 / (1 + FAINTEST_SLAB**2)
    sums = logsumexp([logsumexp(shrinkage * z**2 / 2, axis=0) for z in scan(study.columns, study.traits)], axis=0)
    log_factors = sums + np.log1p(-shrinkage) / 2 - np.log(len(study.columns))
    shares = expit(np.linspace(-14, 8, 221))
    evidence = [np.logaddexp(np.log1p(-share), np.log(share) + log_factors).sum() for share in shares]
    return float(shares @ softmax(evidence + np.log(shares * (1 - shares))))


def _identical(columns: np.ndarray) -> np.ndarray:
    """Group numbers (variant,) of standardised columns that are equal up to sign, by their random projections."""
    directions = np.random.default_rng(0).standard_normal((columns.shape[1], 4))
    marks = np.abs(columns @ directions) / columns.shape[1] ** 0.5
    # Rounding merges nearly all copies at once. The tree finds those that fell on either side of a boundary.
    marks, rounded = np.unique(marks.round(9), axis=0, return_inverse=True)
    first, second = KDTree(marks).query_pairs(1e-7, output_type="ndarray").T
    return connected_components(coo_array((np.ones(len(first)), (first, second)), shape=(len(marks),) * 2))[1][rounded]
