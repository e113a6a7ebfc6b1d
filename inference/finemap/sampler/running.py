"""A study handed to the driver as a padded locus, and its posterior brought back to the study's variants."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from priorzoo.inference.chains.driver import Limits, sample
from priorzoo.inference.finemap.sampler.kernel import LocusGibbs
from priorzoo.inference.finemap.sampler.search import find_landmarks
from priorzoo.inference.finemap.sampler.tabulate import PriorTables, make_background, make_locus, tabulate
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import learns_sigma
from priorzoo.inference.polygenic.axes import axes_of
from priorzoo.inference.polygenic.effects import with_background
from priorzoo.inference.posterior import Posterior, dense_effects
from priorzoo.inference.quadrature import Nodes
from priorzoo.inference.setup import Setup
from priorzoo.inference.square_root import fitted_values, predictor_stride
from priorzoo.models.likelihood import Gaussian, Likelihood
from priorzoo.models.predictors import Predictors
from priorzoo.models.prior import Prior

DRAWS_PER_PREDICTOR = 2


def sample_locus(
    prior: Prior, likelihood: Likelihood, setup: Setup, seed: int, limits: Limits, progress: bool | None
) -> Posterior | None:
    """Sample until the stopping rule holds. None if the prior or the study needs the general kernels."""
    problem = setup.problem
    tables = tabulate(prior, problem.predictors) if isinstance(likelihood, Gaussian) else None
    if tables is None:
        return None
    locus, count = make_locus(setup, tables, learns_sigma(likelihood)), problem.predictors.count
    width, axes = len(locus.scores), None
    if prior.polygenic and tables.heritability:
        axes = axes_of(problem.design)
        locus = locus._replace(
            background=make_background(setup, axes, tables.heritability, prior.polygenic.probability)
        )
    landmarks, hints = find_landmarks(locus, count)
    locus = locus._replace(landmarks=landmarks)
    # Nothing here has the study's own shape, which would have to be compiled anew.
    unused: Any = None
    padded = Problem(unused, Predictors.of(0, np.ones(width)), unused, unused, None, np.zeros(0, int), locus, hints)
    kernel = LocusGibbs()
    found = sample(kernel, padded._replace(guide=kernel.guide(padded, hints)), seed, limits, progress)

    moments, hidden = found.chain_moments[..., :count], () if locus.learns_sigma else ("sigma",)
    draws = {name: values for name, values in found.draws.items() if name not in hidden}
    rng = np.random.default_rng(seed)
    draws |= _draw_inclusion(draws, tables, rng)
    if tables.heritability:
        draws |= _background_sites(draws["background_heritability"], tables.heritability, rng)
    stride = DRAWS_PER_PREDICTOR * predictor_stride(draws["pve"].shape[1] // DRAWS_PER_PREDICTOR, len(problem.trait))
    effects = dense_effects(draws["model_variants"][:, ::stride], draws["model_effects"][:, ::stride], count)
    draws["linear_predictor"] = fitted_values(problem.design, effects)
    found = replace(
        found,
        chain_moments=moments,
        score_errors=found.score_errors[:count],
        effect_errors=found.effect_errors[:count],
        draws=draws,
        leading=np.sort(np.argsort(-np.abs(moments[:, 1].mean(axis=0)), kind="stable")[: len(problem.leading)]),
        predictor_stride=stride,
        mixing={name: value for name, value in found.mixing.items() if name not in hidden},
    )
    return with_background(found, problem, axes, False, seed) if axes else found


def _background_sites(drawn: np.ndarray, prior: Nodes, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The model's own sites. Where there is no background, the heritability that it would have follows its prior."""
    shares = np.where(drawn > 0, drawn, rng.choice(prior.results, drawn.shape, p=softmax(prior.log_weights)))
    sites = {name: np.interp(shares, prior.results, values) for name, values in prior.values.items()}
    return {"has_background": (drawn > 0).astype(int)} | sites


def _draw_inclusion(draws: dict[str, np.ndarray], tables: PriorTables, rng: np.random.Generator) -> dict:
    """The inclusion hyperparameter, which the chains integrate out, given each size; and the log prior with it."""
    sizes = draws["model_size"]
    nodes = np.zeros_like(sizes)
    for size in np.unique(sizes):
        weights = softmax(tables.joint[size])
        nodes[sizes == size] = rng.choice(len(weights), np.sum(sizes == size), p=weights)
    drawn = {name: values[nodes] for name, values in tables.inclusion.items()}
    return drawn | {"log_prior": draws["log_prior"] + tables.joint[sizes, nodes]}
