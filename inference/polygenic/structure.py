"""Relatives, ancestry and a polygenic background in one fit: allowing for them, and recording what was found."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.polygenic.axes import axes_of, is_small
from priorzoo.inference.polygenic.evidence import along_own_axes, shortlist, weigh_background
from priorzoo.inference.polygenic.kinship import (
    Relatedness,
    kinship_from_markers,
    odds_for,
    outside_relatedness,
    unwhitened,
    whitened,
)
from priorzoo.inference.polygenic.scan import Scan
from priorzoo.inference.posterior import Posterior
from priorzoo.inference.setup import Setup
from priorzoo.inputs.data import Data
from priorzoo.models.prior import Prior, TwoGroup

FEWEST_SAMPLES = 20  # beyond the covariates, for a background to be sought


def allowing_for_structure(
    run: Callable[[Setup], tuple[Posterior, str]], data: Data, setup: Setup, prior: Prior, learns_sigma: bool
) -> tuple[Posterior, str, dict[str, Any]]:
    """`run` on the study, whitened by any outside kinship, and the entries that a summary gains.

    A prior with no background stays as its paper defines it, unless a kinship matrix was given. It is only checked.
    """
    problem, seen, structure = setup.problem, setup, {}
    is_allowed_for = bool(prior.polygenic) or "kinship" in data.record
    if related := outside_relatedness(data, problem, learns_sigma, quick=not is_allowed_for):
        structure["kinship"] = _outside_kinship(data, related, is_allowed_for)
        if structure["kinship"]["variance"]:
            seen = whitened(setup, related.kinship, odds_for(data, related.evidence), data.binary)
    posterior, method = run(seen)
    is_modelled = bool(prior.polygenic) or prior.is_polygenic
    structure["background"] = _own_background(posterior, seen.problem, is_modelled, learns_sigma)

    # At a locus the signals' own neighbours make the background, and a scan is wanted as a GWAS would give it.
    is_locus = isinstance(prior, TwoGroup) and prior.size_limit() is not None
    scan = posterior.scan if posterior.scan and not is_locus and is_modelled else Scan.of(seen.problem, seen.scores)
    left_out = ["the offset"] * (data.offsets is not None)
    if seen is not setup:
        is_region = "region" in data.record["filters"] or data.relatedness is not None
        posterior = unwhitened(posterior, problem, seen.problem, structure["kinship"]["variance"], not is_region)
        scan, left_out = scan._replace(is_mixed=True), [*left_out, "the part that follows kinship"]
    gained = {"structure": structure, "prediction_leaves_out": left_out}
    return replace(posterior, scan=scan), method, gained


def _own_background(posterior: Posterior, problem: Problem, is_modelled: bool, learns_sigma: bool) -> dict[str, Any]:
    """Of the fitted variants. If the prior has none, this is the evidence that it should have had one."""
    if is_modelled:
        low_rank = posterior.low_rank
        return {"modelled": True} | ({"axes": low_rank[0], "uncovered": low_rank[1]} if low_rank else {})
    if problem.degrees_of_freedom < FEWEST_SAMPLES or not len(problem.basis):
        return {"modelled": False}
    short, design = shortlist(problem, learns_sigma), problem.design
    if is_small(design):
        short = along_own_axes(short, problem, axes_of(design))
    else:
        short = kinship_from_markers(design, problem.degrees_of_freedom, quick=True).beside(short, problem)
    evidence = weigh_background(short)
    return {"modelled": False, "heritability": evidence.heritability, "log_bayes_factor": evidence.log_bayes_factor}


def _outside_kinship(data: Data, related: Relatedness, is_modelled: bool) -> dict[str, Any]:
    """`variance` is what relatives share, over the residual variance. A prediction leaves it out."""
    odds = odds_for(data, related.evidence)
    shared = odds * related.kinship.spectrum.sum() / (data.num_samples - 1 - data.covariates.shape[1])
    found = {"heritability": odds / (1 + odds), "log_bayes_factor": related.evidence.log_bayes_factor}
    return {"modelled": is_modelled, **related.kinship.record, **found, "variance": float(is_modelled * shared)}
