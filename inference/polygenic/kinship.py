"""Kinship from outside the variants that are fitted: from the rest of a genotype file, or from a given matrix.

Its variance is estimated once, as in EMMAX (Kang et al. 2010, Nat Genet 42:348), and the study is then whitened, so
that any sampler sees independent noise::

    noise ~ Normal(0, cov=sigma^2 (I + odds * K)),  and both trait and variants are multiplied by (I + odds * K)^(-1/2)
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.two_group.background import combination, coordinates_along
from priorzoo.inference.polygenic import axes
from priorzoo.inference.polygenic.evidence import Evidence, Shortlist, shares_of, shortlist, weigh_background
from priorzoo.inference.posterior import Posterior
from priorzoo.inference.setup import Setup, first_guide, make_design, probit_information
from priorzoo.inference.square_root import fitted_values, kept_for_latest, scores_of
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import allocate, block_slices
from priorzoo.models.predictors import Array

MOST_LIABILITY_HERITABILITY = 0.9


class Kinship(NamedTuple):
    """K = vectors' diag(spectrum) vectors, with the covariates projected out and a diagonal that averages 1.

    `record` is JSON-ready: its `source`, and for genotypes how many `variants`, and how many `axes` if not all.
    """

    vectors: np.ndarray
    spectrum: np.ndarray
    record: dict[str, Any]

    def beside(self, short: Shortlist, problem: Problem) -> Shortlist:
        """The shortlist along these axes."""
        columns = axes.coordinates_of(problem.design.take(short.variants), self.vectors).astype(float)
        trait = axes.product(problem.linear_trait(), self.vectors.T)
        return short._replace(spectrum=self.spectrum, columns=columns, trait=trait)


class Relatedness(NamedTuple):
    """A kinship matrix, and how much of one trait follows it."""

    kinship: Kinship
    evidence: Evidence


class Whitening(NamedTuple):
    """Multiplies the coordinate along each of the `vectors` (axis, sample) by its entry of `roots` (axis,)."""

    vectors: Array
    roots: Array

    def whiten_rows(self, values: np.ndarray) -> np.ndarray:
        """(..., sample), in NumPy."""
        return values - axes.product((1 - self.roots) * axes.product(values, self.vectors.T), self.vectors)

    def whiten(self, vector: Array) -> Array:
        """(sample,), in a kernel."""
        return vector - combination(self.vectors, (1 - self.roots) * coordinates_along(self.vectors, vector))

    def draw(self, genetic: Array, residual: Array, key: Array) -> Array:
        """What turns whitened genetic values (sample,) into the mean of the liabilities, given their whitened residual.

        That is the part that whitening took away, and a draw of the part that relatives share.
        """
        shares, noise = 1 - self.roots**2, jax.random.normal(key, self.roots.shape, jnp.float32)
        shared = shares * coordinates_along(self.vectors, residual) / self.roots + jnp.sqrt(shares) * noise
        return combination(self.vectors, (1 / self.roots - 1) * coordinates_along(self.vectors, genetic) + shared)


def kinship_from_matrix(matrix: np.ndarray, basis: np.ndarray) -> Kinship:
    """`basis` (covariate, sample) is orthonormal. A matrix's scale does not matter, and it need not be definite."""
    projected = matrix - matrix @ basis.T @ basis
    projected -= basis.T @ (basis @ projected)
    spectrum, vectors = axes.decompose(projected.astype(axes.precision_for(projected.size)))
    if not spectrum.sum() > 1e-9 * np.abs(matrix.diagonal()).sum():
        raise InputError("The kinship matrix has no variance left once the intercept and covariates are taken out.")
    return Kinship(vectors, spectrum * (len(matrix) - len(basis)) / spectrum.sum(), {"source": "matrix"})


def kinship_from_markers(design: Design, freedom: int, quick: bool) -> Kinship:
    """From the standardised variants of a design. If it must be `quick`, a large one gives only its leading axes."""
    design = axes.for_a_check(design) if quick else design
    is_whole = axes.is_small(design) or not quick
    found = _axes_with_vectors(design) if is_whole else axes.leading_axes(design, axes.QUICK_AXES, len(design.codes))
    assert found.vectors is not None
    record = {"source": "genotypes", "variants": len(design.codes)}
    record |= {} if found.uncovered is None else {"axes": len(found.spectrum)}
    return Kinship(found.vectors, found.spectrum * freedom / design.norms.sum(), record)


@kept_for_latest
def _axes_with_vectors(design: Design) -> axes.Axes:
    """Apart from those of the study's own variants, which would otherwise take their place in the cache."""
    return axes.axes_of(design, needs_vectors=True)


def marker_design(data: Data, problem: Problem, chosen: np.ndarray | slice) -> Design:
    """Those of the file's markers, with the study's covariates."""
    assert data.markers is not None
    genotypes = data.markers.genotypes.take(chosen)
    return make_design(genotypes, problem.design.covariates, np.zeros(data.num_samples))[0]


def outside_relatedness(data: Data, problem: Problem, learns_sigma: bool, quick: bool) -> Relatedness | None:
    """None if nothing is known of the samples beyond the fitted variants, or if an offset stands for it."""
    if data.relatedness is not None:
        return data.relatedness
    if data.kinship is not None:
        kinship = kinship_from_matrix(data.kinship, problem.basis)
    elif data.markers is not None and not data.markers.inside.all():
        design = marker_design(data, problem, ~data.markers.inside)
        kinship = kinship_from_markers(design, problem.degrees_of_freedom, quick)
    else:
        return None
    return Relatedness(kinship, weigh_background(kinship.beside(shortlist(problem, learns_sigma), problem)))


def odds_for(data: Data, evidence: Evidence) -> float:
    """On the model's scale, which for cases and controls is the liability. Their evidence is of the 0/1 values."""
    if not data.binary:
        return evidence.odds
    heritability = min(evidence.heritability / probit_information(data.trait.mean()), MOST_LIABILITY_HERITABILITY)
    return heritability / (1 - heritability)


def whitened(setup: Setup, kinship: Kinship, odds: float, binary: bool) -> Setup:
    """The study with independent noise. A binary trait stays as it is, and its sampler whitens the liabilities."""
    problem, design = setup.problem, setup.problem.design
    whitening = Whitening(kinship.vectors, np.sqrt(1 - shares_of(odds, kinship.spectrum)))
    codes = allocate(len(design.codes), design.num_rows, np.float64)
    for block in block_slices(design.num_rows, len(codes), axes.BLOCK_VALUES):
        codes[block] = whitening.whiten_rows(design.dense(block))
    problem = problem._replace(design=Design.of_columns(codes, np.einsum("vs,vs->v", codes, codes)))
    if binary:
        problem = problem._replace(kinship=whitening)
    else:
        problem = problem._replace(trait=whitening.whiten_rows(problem.trait))
    trait = problem.linear_trait()
    scores = scores_of(problem._replace(trait=trait))
    guide, leading = first_guide(scores**2 / problem.design.norms / np.mean(trait**2))
    return replace(setup, problem=problem._replace(guide=guide, leading=leading), scores=scores)


def unwhitened(posterior: Posterior, given: Problem, seen: Problem, shared: float, counts_shared: bool) -> Posterior:
    """A posterior of the whitened problem `seen`, in terms of the `given` one.

    A linear predictor gains what a sample's relatives say of it. The PVE is of all the trait's variance, which includes
    the part that is `shared` (in units of sigma^2), and is that of the variants alone unless it `counts_shared`.
    Whitening shrinks the genetic values by much the same factor in every draw, so a few draws give that factor.
    """
    draws, effects = dict(posterior.draws), posterior.effect_draws()
    before, after = (np.sum(fitted_values(problem.design, effects) ** 2, dtype=float) for problem in (given, seen))
    factor = before / after if after else given.design.norms.sum() / seen.design.norms.sum()
    explained = factor * draws["pve"] / (1 - draws["pve"])
    draws["pve"] = (explained + counts_shared * shared) / (explained + shared + 1)
    draws["linear_predictor"] = (draws["linear_predictor"] + (given.trait - seen.trait)).astype(np.float32)
    return replace(posterior, draws=draws)
