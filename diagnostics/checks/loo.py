"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017)."""

from contextlib import suppress

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import log_softmax, logsumexp, ndtr, softmax

from priorzoo.diagnostics.verdict import Check, counted
from priorzoo.inference.results.fit import Fit
from priorzoo.inputs.genotypes import block_slices

EVEN = 0.9  # weights that leave this share of the draws effective
MOST_SMOOTHED = 100  # samples, those with the least even weights, beside all whose weights are uneven


def pointwise(fit: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The trait (sample,), and draws of its linear predictor and of the spread about that, each (draw, sample)."""
    predictor = fit.draws_of("linear_predictor")["trait"]
    sigma = np.full(predictor.shape[:2], fit.summary["known_sigma"] or 1.0)
    if "sigma" in fit.draws_of("posterior"):
        sigma = fit.draws_of("posterior")["sigma"].values[:, predictor["draw"].values]
    draws = predictor.values.reshape(-1, predictor.shape[-1]).astype(float, copy=False)
    spreads = sigma.reshape(-1, 1) * np.asarray(fit.draws_of("linear_predictor").get("spread", 1))
    return fit.draws_of("observed_data")["trait"].values, draws, np.broadcast_to(spreads, draws.shape)


def good_k(fit: Fit) -> float:
    """The Pareto k up to which this many draws give a reliable estimate."""
    return min(0.7, 1 - 1 / np.log10(fit.draws_of("log_likelihood")["trait"][..., 0].size))


def leave_one_out(fit: Fit) -> pd.DataFrame:
    """A row for each sample, judged without itself.

    Columns:
        prediction: the trait's mean, or the probability of being a case.
        elpd, p_loo: the log predictive density, and how far it falls short of that with the sample left in.
        pit: the share of the predictive distribution below the trait; randomised if that is binary.
        tail: the chance of a value as far out.
        method: "psis", "failed" where Pareto k is too high, or "refit" where `kfold` has replaced that.
    """
    (trait, predictor, sigma), binary = pointwise(fit), fit.summary["data"]["trait"]["binary"]
    log_likelihood = fit.draws_of("log_likelihood")["trait"].values.reshape(predictor.shape)
    blocks = list(block_slices(*predictor.shape))
    evenness = np.concatenate([_evenness(log_likelihood[:, block]) for block in blocks])
    # Among weights that are nearly equal, smoothing changes nothing, and the shape of the tail is harmless noise.
    smooth = evenness < EVEN
    smooth[np.argsort(evenness, kind="stable")[:MOST_SMOOTHED]] = True

    def judge(block: slice) -> pd.DataFrame:
        own, fitted = log_likelihood[:, block].astype(float), predictor[:, block]
        log_weights, k = _log_weights(own, smooth[block])
        weights = np.exp(log_weights)
        columns = {
            "prediction": np.sum(weights * (ndtr(fitted) if binary else fitted), axis=0),
            "elpd": logsumexp(log_weights + own, axis=0),
            "pit": np.nan if binary else np.sum(weights * ndtr((trait[block] - fitted) / sigma[:, block]), axis=0),
        }
        return pd.DataFrame(columns).assign(pareto_k=k, left_in=logsumexp(own, axis=0) - np.log(len(own)))

    table = pd.DataFrame({"sample": fit.draws_of("observed_data")["sample"].values, "trait": trait})
    table = table.join(pd.concat(map(judge, blocks), ignore_index=True))
    table["method"] = np.where((table["pareto_k"] > good_k(fit)) & (evenness < EVEN), "failed", "psis")
    if "kfold" in fit.tables:
        refits = fit.tables["kfold"].assign(method="refit")
        rows = pd.Index(table["sample"]).get_indexer(refits["sample"])
        for name in ("prediction", "elpd", "pit", "method"):
            table.loc[rows, name] = refits[name].to_numpy()
    table["p_loo"] = table.pop("left_in") - table["elpd"]
    if not binary:
        return table.assign(tail=2 * np.minimum(table["pit"], 1 - table["pit"]).clip(0))
    chance, uniform = np.exp(table["elpd"]), np.random.default_rng(0).random(len(trait))
    return table.assign(pit=np.where(trait == 1, 1 - uniform * chance, uniform * chance), tail=chance)


def _evenness(log_likelihood: np.ndarray) -> np.ndarray:
    """The share of the draws that each sample's raw weights leave effective."""
    return 1 / np.sum(softmax(-log_likelihood.astype(float), axis=0) ** 2, axis=0) / len(log_likelihood)


def _log_weights(log_likelihood: np.ndarray, smooth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those (draw, sample) that leave each sample out, and the Pareto k (sample,) of the ones to `smooth`."""
    log_weights, k = log_softmax(-log_likelihood, axis=0), np.full(len(smooth), np.nan)
    for sample in np.flatnonzero(smooth):
        with suppress(ValueError), np.errstate(all="ignore"):  # a tail of equal weights, as the empty model gives
            smoothed, shape = array_stats.psislw(log_likelihood[:, sample])
            if np.isfinite(smoothed).all():
                log_weights[:, sample], k[sample] = smoothed, shape
    return log_weights, k


def loo_summary(samples: pd.DataFrame) -> pd.DataFrame:
    """`r2` is the share of the trait's variance that the covariates and variants predict for a sample left out."""
    elpd, trait, count = samples["elpd"], samples["trait"], len(samples)
    row = {"elpd": elpd.sum(), "elpd_se": np.sqrt(count) * elpd.std(ddof=0), "p_loo": samples["p_loo"].sum()}
    row["r2"] = 1 - np.mean((trait - samples["prediction"]) ** 2) / trait.var(ddof=0)
    methods = {name: int(np.sum(samples["method"] == name)) for name in ("failed", "refit")}
    return pd.DataFrame([row | {"largest_k": samples["pareto_k"].max()} | methods])


def check_loo(fit: Fit, samples: pd.DataFrame, summary: pd.DataFrame) -> Check:
    """Never a problem: a high k faults the estimate of predictive accuracy, not the posterior."""
    found, failed = summary.iloc[0], samples[samples["method"] == "failed"]
    finding = "Samples left out are predicted with R² {r2:.2f} (elpd {elpd:,.1f} ± {elpd_se:.1f}).".format(**found)
    if found["refit"]:
        finding += f" Refits judged {counted(int(found['refit']), 'sample')} of high Pareto k."
    if failed.empty:
        return Check("loo", "ok", finding)
    high = f"Pareto k is above {good_k(fit):.2g} for {counted(len(failed), 'sample')}"
    if len(failed) <= 0.01 * len(samples) and failed["p_loo"].sum() < found["elpd_se"] / 10:
        return Check("loo", "ok", f"{finding} {high}, with little weight in that.")
    if fit.summary.get("prediction_leaves_out"):
        return Check("loo", "note", f"{finding} That may be too hopeful: {high}.")
    refit = "priorzoo report DIR --kfold" if "command" in fit.summary else "pz.kfold(fit, data)"
    advice = f"To refit without them, run {refit}, which needs the genotypes."
    return Check("loo", "note", f"{finding} That may be too hopeful: {high}.", advice)
