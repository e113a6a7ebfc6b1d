"""Whether the trait looks like one that the fitted model would make (Gelman, Meng and Stern 1996)."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from priorzoo.diagnostics.checks.loo import pointwise
from priorzoo.diagnostics.findings import option
from priorzoo.diagnostics.verdict import Check, counted, listed
from priorzoo.inference.results.fit import Fit
from priorzoo.inputs.genotypes import block_slices

OUTLIER_LEVEL = 0.005  # over all samples
LEAST_TAIL = 0.002
REPLICATED_VALUES, REPLICATES = 10**6, (50, 1000)
# A large study can show departures too small to matter, so a statistic must also stray this far from its replicates.
LEAST_GAPS = {"skewness": 0.5, "kurtosis": 1.0, "spread": 0.3, "calibration": 0.05}
FAULTS = {
    "skewness": "skewed (skewness {:.2g})",
    "kurtosis": "not normal in their tails (excess kurtosis {:.2g})",
    "spread": "uneven in spread (log ratio {:.2g} between high and low fitted values)",
}
TRANSFORM = "transform the trait (a logarithm, or inverse normal ranks) and fit again"
RISK_GROUPS = 5
MOST_SHARED_NOISE = 0.1


def predictive_table(fit: Fit) -> pd.DataFrame:
    """Statistics of each draw's residuals, against those of traits replicated from it.

    `replicated_above` is the posterior predictive p-value, and `lower` and `upper` hold 95% of the replicates.
    """
    trait, predictor, sigma = pointwise(fit)
    rng = np.random.default_rng(0)
    chosen = np.linspace(0, len(predictor) - 1, np.clip(REPLICATED_VALUES // len(trait), *REPLICATES)).astype(int)

    def statistics(draws: np.ndarray) -> pd.DataFrame:
        order = np.argsort(predictor[draws], axis=1, kind="stable")
        fitted, observed = np.take_along_axis(predictor[draws], order, axis=1), trait[order]
        if fit.summary["data"]["trait"]["binary"]:
            risk = ndtr(fitted)
            both = [_calibration(cases - risk) for cases in (observed, rng.random(risk.shape) < risk)]
        else:
            spreads = np.take_along_axis(sigma[draws], order, axis=1)
            both = [_shape((observed - fitted) / spreads), _shape(rng.standard_normal(fitted.shape))]
        return pd.concat(map(pd.DataFrame, both), axis=1, keys=["observed", "replicated"])

    found, rows = pd.concat(statistics(chosen[block]) for block in block_slices(len(trait), len(chosen))), []
    for name, values in found["observed"].items():
        replicated = np.sort(found["replicated", name])
        above = 1 - np.searchsorted(replicated, values).mean() / len(replicated)
        rows.append((name, values.mean(), replicated.mean(), *np.quantile(replicated, [0.025, 0.975]), above))
    return pd.DataFrame(rows, columns=["statistic", "observed", "replicated", "lower", "upper", "replicated_above"])


def _shape(residuals: np.ndarray) -> dict[str, np.ndarray]:
    """Of residuals (draw, sample) in the order of their fitted values."""
    residuals = residuals - residuals.mean(axis=1, keepdims=True)
    squares, third = residuals**2, max(1, residuals.shape[1] // 3)
    variance = squares.mean(axis=1)
    return {
        "skewness": np.mean(squares * residuals, axis=1) / variance**1.5,
        "kurtosis": np.mean(squares**2, axis=1) / variance**2 - 3,
        "spread": np.log(squares[:, -third:].mean(axis=1) / squares[:, :third].mean(axis=1)) / 2,
    }


def _calibration(residuals: np.ndarray) -> dict[str, np.ndarray]:
    """The largest gap between the share of cases and the mean risk, over fifths of the samples by risk."""
    groups = np.array_split(residuals, min(RISK_GROUPS, residuals.shape[1]), axis=1)
    return {"calibration": np.max([abs(group.mean(axis=1)) for group in groups], axis=0)}


def _strays(table: pd.DataFrame) -> pd.DataFrame:
    rare = ~table["replicated_above"].between(LEAST_TAIL, 1 - LEAST_TAIL)
    return table[rare & (abs(table["observed"] - table["replicated"]) > table["statistic"].map(LEAST_GAPS))]


def check_residuals(table: pd.DataFrame, samples: pd.DataFrame) -> Check:
    if (strays := _strays(table)).empty:
        return Check("residuals", "ok", "Their skewness, tails and spread are close to those of replicated traits.")
    faults = " and ".join(FAULTS[row.statistic].format(row.observed) for row in strays.itertuples())
    farthest = listed(samples.nsmallest(3, "tail")["sample"])
    advice = f"PPIs assume normal noise of one spread. Look at the farthest samples ({farthest}), or {TRANSFORM}."
    return Check("residuals", "problem", f"They are {faults}.", advice)


def check_calibration(table: pd.DataFrame) -> Check:
    gap = f"Fitted risks miss the share of cases by up to {table['observed'].iloc[0]:.2f}"
    gap += f", against {table['replicated'].iloc[0]:.2f} for replicated traits."
    if _strays(table).empty:
        return Check("calibration", "ok", gap)
    return Check("calibration", "problem", gap, "Look for a covariate that is missing or acts along a curve.")


def outliers(samples: pd.DataFrame) -> pd.DataFrame:
    found = samples[samples["tail"] < OUTLIER_LEVEL / len(samples)]
    found = found.iloc[np.lexsort((-abs(found["trait"] - found["prediction"]), found["tail"]))]
    return found[["sample", "trait", "prediction", "tail", "pareto_k"]].reset_index(drop=True)


def check_outliers(fit: Fit, table: pd.DataFrame) -> Check:
    if table.empty:
        return Check("outliers", "ok", "No sample is farther from its prediction than chance allows.")
    worst = table.iloc[0]
    finding = (
        f"The trait is far from its prediction in {counted(len(table), 'sample')}: {listed(table['sample'])}. "
        f"The first has {worst['trait']:.4g} where {worst['prediction']:.4g} is expected."
    )
    advice = "Outliers can make or hide a signal. Check those records, then correct or drop them"
    advice += f" ({option(fit, 'remove')})"
    if not fit.summary["data"]["trait"]["binary"]:
        advice += f", or {TRANSFORM}"
    return Check("outliers", "problem", finding, f"{advice}.")


def check_ld(fit: Fit) -> Check:
    """Restates what was found as the summary statistics were read."""
    ld, suspects = fit.summary["data"]["ld"], fit.summary["data"]["suspects"]
    finding = "The LD behaves as the study's own."
    if not ld["behaves_as_own"]:
        finding = f"The LD is borrowed, so the noise is inflated {ld['inflation']:.2f} times."
    if suspects:
        names = listed(suspect["variant"] for suspect in suspects)
        finding += f" The neighbours contradict the z-score of {counted(len(suspects), 'variant')}: {names}."
        return Check("ld", "note", finding, "They were kept from making a signal. Check their alleles.")
    finding += " No z-score contradicts its neighbours."
    if ld["behaves_as_own"]:
        return Check("ld", "ok", finding)
    return Check("ld", "note", finding, "The study's own LD would tell close proxies apart better.")


def trait_table(fit: Fit) -> pd.DataFrame:
    """The residuals of each of many traits, the farthest first, and whether one is an outlier over all values."""
    names = ["farthest_sample", "largest_residual", "residual_skewness", "residual_kurtosis"]
    table = fit.tables["traits"][["trait", "num_samples", "pve"]].assign(
        **{name: fit.details[name].values for name in names}
    )
    table = table.rename(columns=lambda name: name.removeprefix("residual_"))
    tails = 2 * ndtr(-abs(table["largest_residual"].to_numpy()))
    table["outlier"] = (tails < OUTLIER_LEVEL / table["num_samples"].sum()).astype(int)
    return table.iloc[np.argsort(-abs(table["largest_residual"].to_numpy()), kind="stable")].reset_index(drop=True)


def check_shared_noise(fit: Fit) -> Check:
    if "residual_correlation" in fit.details:
        return Check("shared noise", "ok", "The model has a full residual covariance.")
    count = fit.summary["noise_factors"]
    residuals = (
        f"With {counted(count, 'factor')} taken out, the traits' residuals" if count else "The traits' residuals"
    )
    if (shared := float(fit.details["shared_noise"])) < MOST_SHARED_NOISE:
        return Check("shared noise", "ok", f"{residuals} are about as independent as the model takes them.")
    finding = f"{residuals} have a typical correlation of {shared:.2f}, and the model assumes none."
    advice = (
        "Called hotspots stand, but their sizes and the FDR of their pairs may not. "
        "Leave noise_factors unset, or fit a few traits with cross-tissue, which has a full residual covariance."
    )
    return Check("shared noise", "problem", finding, advice)


def check_trait_outliers(table: pd.DataFrame) -> Check:
    if (found := table[table["outlier"] == 1]).empty:
        return Check("outliers", "ok", "No value of any trait is farther from its fit than chance allows.")
    worst = found.iloc[0]
    finding = (
        f"There are outliers in {len(found):,} of {counted(len(table), 'trait')}: {listed(found['trait'])}. "
        f"In {worst['trait']}, sample {worst['farthest_sample']} is "
        f"{abs(worst['largest_residual']):.1f} standard deviations from its fit."
    )
    advice = "Outliers can make or hide a pair. Check those records, or take inverse normal ranks of each trait."
    return Check("outliers", "problem", finding, advice)
