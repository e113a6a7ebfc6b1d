"""From a posterior in the kernels' units to a `Fit` in the user's."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import log_ndtr

from priorzoo.inference.kernels.guide import clump
from priorzoo.inference.posterior import Posterior
from priorzoo.inference.quadrature import prior_odds
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.marginal import marginal_scan
from priorzoo.inference.results.prior_record import log_hyperprior, prior_draws
from priorzoo.inference.results.sparse_summary import sparse_summary
from priorzoo.inference.results.summary import interval, note_defaults, summarise
from priorzoo.inference.selection import bayesian_fdr
from priorzoo.inference.separation import near_separation
from priorzoo.inference.setup import Setup, covariates_of
from priorzoo.inference.square_root import scores_of
from priorzoo.inputs.data import Data
from priorzoo.models.inclusion import Indicators
from priorzoo.models.prior import Prior

NOTABLE_SPREAD = 0.1  # between the chains' PPIs or weights
DIMENSIONS = {"effect": "variant", "sparse": "variant", "annotation": "annotation"}  # by the first word of a name


def label(posterior: Posterior, data: Data, prior: Prior, setup: Setup, options: dict[str, Any]) -> Fit:
    score, mean, square = posterior.chain_moments.mean(axis=0)
    scales, draws = setup.effect_scales, posterior.draws
    variants = data.variants.assign(effect=scales * mean, effect_sd=scales * np.sqrt((square - mean**2).clip(0)))
    if "model_size" in draws:
        score = score.clip(0, 1)
        variants = variants.assign(ppi=score, ppi_mcse=posterior.score_errors, fdr=bayesian_fdr(1 - score))
    elif "m_eff" in draws:
        variants = variants.assign(weight=score)
    marginal = marginal_scan(data, setup, posterior.scan)
    tables = {"variants": variants, "marginal": marginal, "dropped_variants": data.dropped_variants}
    leads = _leads(score, posterior, setup)
    clusters: dict[str, Any] = {"cluster_lead": ("variant", leads.astype(np.int32))}
    if "model_size" not in draws:
        tables["sparse_summary"] = sparse_summary(variants, mean, posterior, setup)
    if "groups" in prior.required():
        tables["groups"] = _group_table(variants, data)
    if "annotation_effect" in draws:
        tables["annotations"] = _annotation_table(draws, data)

    tree = _draw_tree(posterior, data, prior, setup, options["seed"])
    details = _for_prediction(mean, posterior, data, setup).assign(
        chain_score=(("chain", "variant"), posterior.chain_moments[:, 0].astype(np.float32)),
        score_mcse=("variant", posterior.score_errors),
        effect_mcse=("variant", scales * posterior.effect_errors),
        residual_z=("variant", _residual_z(posterior, data, setup).astype(np.float32)),
        **clusters,
    )
    if isinstance(prior, Indicators) and (odds := prior_odds(prior, prior.units(setup.problem.predictors))) is not None:
        details["prior_odds"] = ("size", odds)

    problems = posterior.problems + (near_separation(draws["pve"]) if posterior.problems and data.binary else [])
    names = [
        name
        for name in ("pve", "sparse_share", "background_heritability", "model_size", "m_eff", "sigma")
        if name in draws
    ]
    found: dict[str, Any] = {name: interval(tree["posterior"][name]) for name in names}
    run = options | {"steps": posterior.steps, "largest_mcse": float(posterior.score_errors.max())}
    run["mixing"] = {name: asdict(mixing) for name, mixing in posterior.mixing.items()}
    summary = note_defaults(summarise(problems, found, prior, run, data), prior, setup.problem.predictors)
    return Fit(summary, tables, tree, details, data.layout)


def _leads(score: np.ndarray, posterior: Posterior, setup: Setup) -> np.ndarray:
    """Each variant's lead (variant,). With no models to make signals of, only what the chains dispute is clustered."""
    if "model_variants" in posterior.draws:
        return clump(setup.problem.design, score)
    disputed = np.ptp(posterior.chain_moments[:, 0], axis=0) > NOTABLE_SPREAD
    return clump(setup.problem.design, disputed * score) if disputed.any() else np.arange(len(score))


def _residual_z(posterior: Posterior, data: Data, setup: Setup) -> np.ndarray:
    """Each variant's z-score against the standardised residual, of the liability if the trait is binary.

    If the model is right, one draw's residual is standard normal, so its posterior mean gives scores narrower still.
    """
    problem, predictor = setup.problem, posterior.draws["linear_predictor"].astype(float)
    if data.binary:
        sign = 2 * data.trait - 1
        residuals = sign * np.exp(-(predictor**2 + np.log(2 * np.pi)) / 2 - log_ndtr(sign * predictor))
    else:
        residuals = (problem.trait - predictor) / _sigma_of_predictors(posterior)
    residual = residuals.mean(axis=(0, 1))
    residual -= problem.basis @ residual @ problem.basis
    return scores_of(problem._replace(trait=residual)) / np.sqrt(problem.design.norms)


def _sigma_of_predictors(posterior: Posterior) -> Any:
    """(chain, draw, 1) for the draws that have a linear predictor, or 1 if it is known."""
    draw = posterior.predictor_stride * np.arange(posterior.draws["linear_predictor"].shape[1])
    return posterior.draws["sigma"][:, draw, None] if "sigma" in posterior.draws else 1.0


def _group_table(variants: pd.DataFrame, data: Data) -> pd.DataFrame:
    column = "ppi" if "ppi" in variants else "weight"
    table = variants.groupby(data.groups, observed=True)[column].agg(**{column: "mean", "num_variants": "size"})
    return table.set_axis(table.index.astype(str)).rename_axis("group").reset_index()


def _annotation_table(draws: dict[str, np.ndarray], data: Data) -> pd.DataFrame:
    """Effects are for one unit of the annotation as it was given."""
    assert data.annotations is not None
    effects = draws["annotation_effect"] / data.annotations.to_numpy(float).std(axis=0)
    included = draws["annotation_included"].mean(axis=(0, 1)) if "annotation_included" in draws else np.nan
    columns = {"effect": effects.mean(axis=(0, 1)), "effect_sd": effects.std(axis=(0, 1)), "ppi": included}
    return pd.DataFrame({"annotation": data.annotations.columns.astype(str), **columns})


def _draw_tree(posterior: Posterior, data: Data, prior: Prior, setup: Setup, seed: int) -> xr.DataTree:
    """Groups named as ArviZ expects. Those with a value for each sample hold only some of the draws."""
    draws, scales, leading = dict(posterior.draws), setup.effect_scales, posterior.leading
    num_chains, num_draws = draws["pve"].shape
    coords: dict[str, Any] = {"chain": np.arange(num_chains), "draw": np.arange(num_draws)}
    groups = _pointwise(posterior, data, setup, seed)
    if "model_variants" in draws:
        width = max(1, int(draws["model_size"].max()))
        variants, effects = draws.pop("model_variants")[..., :width], draws.pop("model_effects")[..., :width]
        if "sparse_share" in draws:
            draws["sparse_effect"] = posterior.listed_effects() * scales[leading]
        else:
            draws["effect"] = posterior.listed_effects()
        listed = {"variant_index": variants.astype(np.int32), "effect": effects * scales[variants]}
        groups["models"] = xr.Dataset({name: (("chain", "draw", "slot"), x) for name, x in listed.items()}, coords)
    draws["effect"] = draws["effect"] * scales[leading]
    if "sigma" in draws:
        draws["sigma"] = draws["sigma"] * setup.trait_scale
    draws = {name: values for name, values in draws.items() if name not in ("linear_predictor", "all_effects")}

    def dataset(arrays: dict[str, np.ndarray]) -> xr.Dataset:
        def dims(name: str, array: np.ndarray) -> list[str]:
            known = DIMENSIONS.get(name.split("_")[0], f"{name}_dim")
            return ["chain", "draw", known, *(f"{known}_{i}" for i in range(1, array.ndim))][: array.ndim]

        return xr.Dataset({name: (dims(name, array), array) for name, array in arrays.items()}, coords)

    statistics = {name: draws.pop(name) for name in ("diverging", "energy") if name in draws}
    groups["sample_stats"] = dataset(statistics | {"total_log_likelihood": draws.pop("log_likelihood")})
    hyperprior = log_hyperprior(prior, setup.problem.predictors, posterior.draws)
    groups["log_prior"] = dataset({"hyperparameters": hyperprior, "rest": draws.pop("log_prior") - hyperprior})
    simulated = prior_draws(prior, setup.problem.predictors)
    groups["prior"] = xr.Dataset(
        {name: (("chain", "draw"), values[None].copy()) for name, values in simulated.items()},
        {"chain": [0], "draw": np.arange(len(simulated["pve"]))},
    )
    names = data.variants["variant"].iloc[leading].astype(str)
    # ArviZ selects by label, so IDs that repeat, such as ".", get their row number.
    names = names.mask(names.duplicated(keep=False), names + "#" + names.index.astype(str))
    labelled = dataset(draws).assign_coords(variant=names.to_numpy(str))
    if data.annotations is not None and "annotation" in labelled.dims:
        labelled = labelled.assign_coords(annotation=data.annotations.columns.to_numpy(str))
    return xr.DataTree.from_dict({"posterior": labelled, **groups})


def _pointwise(posterior: Posterior, data: Data, setup: Setup, seed: int) -> dict[str, xr.Dataset]:
    """The trait, and thinned linear predictors with each sample's log likelihood."""
    predictor, stride, basis = posterior.draws["linear_predictor"], posterior.predictor_stride, setup.problem.basis
    draw = stride * np.arange(predictor.shape[1])
    if data.binary:
        log_likelihood = log_ndtr((2 * data.trait - 1) * predictor)
    else:
        sigma = setup.trait_scale * _sigma_of_predictors(posterior)
        # The chains integrate the covariate effects out, so they are drawn here.
        noise = np.random.default_rng(seed).standard_normal((*predictor.shape[:2], len(basis)))
        predictor = setup.trait_scale * predictor.astype(float) + (basis @ data.trait + sigma * noise) @ basis
        log_likelihood = -(((data.trait - predictor) / sigma) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sigma)
    samples = {"sample": data.samples.to_numpy(str)}
    dims, coords = ("chain", "draw", "sample"), {"chain": np.arange(len(predictor)), "draw": draw, **samples}
    return {
        "observed_data": xr.Dataset({"trait": ("sample", data.trait)}, samples),
        "log_likelihood": xr.Dataset({"trait": (dims, log_likelihood.astype(np.float32))}, coords),
        "linear_predictor": xr.Dataset({"trait": (dims, predictor)}, coords),
    }


def _for_prediction(mean: np.ndarray, posterior: Posterior, data: Data, setup: Setup) -> xr.Dataset:
    """A few draws of all the effects, and the intercept and covariate effects that go with their `mean` and each."""
    design, covariates = setup.problem.design, covariates_of(data).to_numpy(float)
    draws = posterior.effect_draws().reshape(-1, len(mean))
    weights = np.column_stack([design.loadings, setup.effect_scales * (design.means - design.centres)])
    products = np.array([effects @ weights for effects in (mean, *draws)])
    trait = posterior.draws["linear_predictor"].mean(axis=(0, 1), dtype=float) if data.binary else data.trait
    coordinates = design.covariates @ trait - setup.trait_scale * products[:, :-1]
    slopes = np.linalg.solve(design.covariates @ (covariates - covariates.mean(axis=0)), coordinates.T).T
    scaled = np.multiply(draws, setup.effect_scales, out=np.empty(draws.shape, np.float32))
    has_intercept = len(setup.problem.basis) > len(design.covariates)
    intercept = has_intercept * trait.mean() - slopes @ covariates.mean(axis=0) + products[:, -1]
    return xr.Dataset(
        {
            "mean": ("variant", design.means),
            "variance": ("variant", data.genotypes.variances),
            "effect_draws": (("effect_draw", "variant"), scaled),
            "covariate_effects": (("mean_and_draw", "covariate"), slopes[:, : data.covariates.shape[1]]),
            "intercept": ("mean_and_draw", intercept),
        }
    )
