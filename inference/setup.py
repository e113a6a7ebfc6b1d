"""From a labelled study to the arrays that the kernels work on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.guide import Guide, make_guide
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inputs.columns import independent_basis
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.offsets import offset_of
from priorzoo.inputs.genotypes import MISSING, Genotypes
from priorzoo.inputs.selection.regions import respell
from priorzoo.inputs.summary.data import SummaryData
from priorzoo.models.predictors import Predictors

NUM_LEADING = 100


@dataclass(frozen=True)
class Setup:
    """A problem, and the way back to the user's units.

    Attributes:
        trait_scale: the trait's unit inside the problem.
        scores: (variant,) each column times the trait, both with the covariates projected out.
    """

    problem: Problem
    trait_scale: float
    scores: np.ndarray

    @property
    def effect_scales(self) -> np.ndarray:
        """(variant,) from the kernels' effects to effects per allele in the trait's units."""
        return self.trait_scale * self.problem.design.scales


def describe_variants(data: Data, standardize: bool = True, intercept: bool = True) -> Predictors:
    """What a prior may know of the study. Annotations are centred and scaled, so their units do not matter."""
    variances = np.ones(data.num_variants) if standardize else _mean_squares(data.genotypes, intercept)
    membership = None if data.groups is None else np.asarray(data.groups.codes, np.int64)
    annotations = None if data.annotations is None else data.annotations.to_numpy(float)
    if annotations is not None:
        annotations = (annotations - annotations.mean(axis=0)) / annotations.std(axis=0)
    predictors = Predictors.of(data.num_samples, variances, membership, annotations)
    if not data.binary:
        return predictors
    # Rounded, so that studies with about as many cases share one prior, and so one compiled kernel.
    return replace(predictors, information=max(0.001, float(f"{probit_information(data.trait.mean()):.1g}")))


def probit_information(share: float) -> float:
    """The information in a case-control status over that in its liability, where this share of samples are cases.

    It is also the ratio of their heritabilities (Dempster and Lerner 1950, Genetics 35:212).
    """
    return float(np.exp(-(ndtri(share) ** 2)) / (2 * np.pi) / (share * (1 - share)))


def covariates_of(data: Data) -> pd.DataFrame:
    """The study's covariates (sample, covariate), and last any offset of its chromosome, centred."""
    if data.offsets is None:
        return data.covariates
    chromosomes = pd.unique(respell(data.variants["chromosome"]))
    if len(chromosomes) > 1:
        raise InputError("An offset is for one chromosome at a time. Give a region, or use finemap with --scan.")
    offset = np.asarray(offset_of(data.offsets, chromosomes[0]), float)
    both = pd.concat([data.covariates, pd.Series(offset - offset.mean(), data.covariates.index)], axis=1)
    both = both.set_axis(pd.RangeIndex(both.shape[1]), axis=1)
    return both.drop(columns=list(independent_basis(both)[1]))


def set_up(data: Data, standardize: bool, intercept: bool, sigma: float | None) -> Setup:
    if not intercept and (data.binary or covariates_of(data).shape[1]):
        raise InputError("A model with no intercept takes neither covariates nor a binary trait.")
    if isinstance(data, SummaryData):
        return _set_up_summary(data, standardize, intercept, sigma)
    covariates = np.ascontiguousarray(independent_basis(covariates_of(data))[0].T)
    basis = np.vstack([np.full((int(intercept), data.num_samples), data.num_samples**-0.5), covariates])
    trait = data.trait - intercept * data.trait.mean()
    trait = trait - (basis @ trait) @ basis
    trait_scale = 1.0 if data.binary else sigma or float(np.sqrt(np.mean(trait**2)))
    trait /= trait_scale
    design, scores = make_design(data.genotypes, covariates, trait, standardize, intercept)
    guide, leading = first_guide(scores**2 / design.norms / np.mean(trait**2))
    predictors = describe_variants(data, standardize, intercept)
    problem = Problem(design, predictors, data.trait if data.binary else trait, basis, guide, leading)
    return Setup(problem, trait_scale, scores)


def make_design(
    genotypes: Genotypes, covariates: np.ndarray, trait: np.ndarray, standardize: bool = True, intercept: bool = True
) -> tuple[Design, np.ndarray]:
    """The design with these orthonormal covariates (covariate, sample), and its scores (variant,) for the trait."""
    mean_squares = _mean_squares(genotypes, intercept)
    scales = mean_squares**-0.5 if standardize else np.ones(len(mean_squares))
    vectors = np.vstack([trait, covariates]).T
    products = np.concatenate([genotypes.centred(block) @ vectors for block in genotypes.blocks()]) * scales[:, None]
    scores = products[:, 0] + (not intercept) * genotypes.means * scales * trait.sum()
    loadings = np.ascontiguousarray(products[:, 1:])
    norms = len(trait) * mean_squares * scales**2 - np.sum(loadings**2, axis=1)
    codes, means = genotypes.codes, genotypes.means
    missing = np.int8(MISSING) if codes.dtype == np.int8 and codes.min() <= MISSING else None
    return Design(codes, means, intercept * means, scales, covariates, loadings, norms, missing), scores


def _set_up_summary(data: SummaryData, standardize: bool, intercept: bool, sigma: float | None) -> Setup:
    """The rows of a square-root design are centred already, and the last stands for the intercept."""
    if not intercept or sigma not in (None, data.known_sigma):
        raise InputError("intercept and sigma do not apply to summary statistics.")
    codes, (num_rows, count) = data.genotypes.codes, data.genotypes.shape
    trait_scale = sigma or data.trait_scale
    scales = data.genotypes.variances**-0.5 if standardize else np.ones(count)
    trait, norms = data.trait / trait_scale, np.einsum("vr,vr->v", codes, codes) * scales**2
    design = Design.of_columns(codes, norms)._replace(scales=scales)
    scores, basis = codes @ trait * scales, np.eye(1, num_rows, num_rows - 1)
    problem = Problem(design, describe_variants(data, standardize), trait, basis, *first_guide(scores**2 / norms))
    return Setup(problem, trait_scale, scores)


def first_guide(chi_squares: np.ndarray) -> tuple[Guide, np.ndarray]:
    """Until the chains know better, proposals follow the marginal evidence, and so do the leading variants."""
    evidence, count = np.minimum(chi_squares, 1e3) / 2, len(chi_squares)
    guide = make_guide(expit(evidence - np.log(count) - 1), np.arange(count))
    return guide, np.sort(np.argsort(-evidence, kind="stable")[:NUM_LEADING])


def _mean_squares(genotypes: Genotypes, intercept: bool) -> np.ndarray:
    return genotypes.variances + (not intercept) * genotypes.means**2
