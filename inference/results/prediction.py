"""Predicting new samples."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr, ndtri

from priorzoo.inference.normal_scores import to_trait_scale
from priorzoo.inputs.align import align, align_covariates
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples

MOST_ABSENT_SHARE = 0.05
NUM_QUANTILES = 100  # over which a prediction of normal scores is averaged on the trait's own scale


def predict(
    summary: dict[str, Any], variants: pd.DataFrame, details: xr.Dataset, layout: dict, new: Any, covariates: Any
) -> pd.DataFrame:
    """The posterior mean, with a normal interval whose width comes from a few draws of all the effects."""
    if np.isnan(details["mean"].values).any():
        raise InputError("These summary statistics came with no allele frequencies or panel, so they cannot predict.")
    aligned = align(new, variants, details["mean"].values, summary["data"]["coding"], layout)
    effects = np.vstack([variants["effect"], details["effect_draws"].values])
    require_present(variants, effects[0] ** 2 * details["variance"].values, aligned.present)
    covariates = align_covariates(covariates, aligned, layout).to_numpy(float)
    values = aligned.dot(effects.T) + covariates @ details["covariate_effects"].values.T + details["intercept"].values
    mean, variance = values[:, 0], values[:, 1:].var(axis=1, ddof=1)
    sides, num_samples = ndtri([0.025, 0.975]), summary["data"]["samples"]["kept"]
    # New samples are not in the kinship matrix, so what relatives share is part of their noise.
    shared = summary.get("structure", {}).get("kinship", {}).get("variance", 0)
    if summary["data"]["trait"]["binary"]:
        variance += np.pi / 2 / num_samples  # of the intercept, at its smallest
        ends = [(mean + side * np.sqrt(variance)) / np.sqrt(1 + shared) for side in sides]
        columns = ndtr([mean / np.sqrt(1 + shared + variance), *ends])
    else:
        sigma = summary["known_sigma"] or summary["sigma"]["mean"]
        if "ld" in summary["data"]:
            sigma = summary["data"]["trait_sd"] * np.sqrt(1 - summary["pve"]["mean"])
        variance += sigma**2 * (1 + shared + (summary["intercept"] + len(layout["covariates"])) / num_samples)
        columns = np.array([mean, *(mean + side * np.sqrt(variance) for side in sides)])
        if way_back := layout.get("normal_scores"):
            columns = to_trait_scale(way_back, covariates, columns)
            spread = mean + np.sqrt(variance) * ndtri((np.arange(NUM_QUANTILES)[:, None] + 0.5) / NUM_QUANTILES)
            columns[0] = to_trait_scale(way_back, covariates, spread).mean(axis=0)
    table = pd.DataFrame(columns.T, aligned.samples, ["prediction", "lower", "upper"])
    table.attrs = {"matched": int(aligned.present.sum()), "wanted": len(variants)}
    return table


def require_present(variants: pd.DataFrame, shares: np.ndarray, present: np.ndarray) -> None:
    """Refuse new genotypes that lack much of the prediction, given each variant's share of it."""
    lost = np.where(present, 0, shares)
    if lost.sum() > MOST_ABSENT_SHARE * shares.sum():
        worst = variants["variant"].to_numpy()[np.argsort(-lost)[: np.count_nonzero(lost)]]
        raise InputError(
            f"The new genotypes lack, or have other or ambiguous alleles for, {np.sum(~present):,} variants "
            f"that carry {lost.sum() / shares.sum():.0%} of the prediction: {examples(worst)}."
        )


def weights(variants: pd.DataFrame) -> pd.DataFrame:
    """`variant effect_allele weight`, as PLINK's --score takes. The sum differs from a prediction by a constant."""
    if len(unnamed := variants["variant"][variants["effect_allele"] == ""]):
        raise InputError(f"Weights need alleles, and the fit's input named none for {examples(unnamed)}.")
    if len(repeated := variants["variant"][variants["variant"].duplicated()]):
        raise InputError(f"PLINK matches weights by ID, and the fit repeats {examples(repeated.unique())}.")
    return variants[["variant", "effect_allele"]].assign(weight=variants["effect"])
