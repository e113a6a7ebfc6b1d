"""Scoring an estimate against the truth, and against held-out samples."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from priorzoo.diagnostics.calibration.probabilities import LEVELS
from priorzoo.inference.kernels.guide import PARTNER_CORRELATION
from priorzoo.inputs.selection.filters import Filters
from priorzoo.inputs.simulate.worlds import World
from priorzoo.studies.methods.analyses import Findings
from priorzoo.studies.methods.estimates import Estimate
from priorzoo.studies.scenarios import Trial

RECALLS = np.linspace(0.05, 1, 20)
LEAST_PPI = 0.01  # of those kept for the calibration plot
MOST_KEPT_PPIS = 5000


class Metric(NamedTuple):
    meaning: str
    better: int = 0  # 1 if higher is better, -1 if lower is, and 0 if it has a target or is a trade-off


METRICS = {
    "average_precision": Metric("The area under the precision-recall curve of the method's ranking", 1),
    "power_at_true_fdr": Metric("The share of signals in the best cut of the ranking that truly keeps to the FDR", 1),
    "discoveries": Metric("The number of variants that the method lists, by its own rule"),
    "power": Metric("The share of signals in that list"),
    "realised_fdr": Metric("The share of that list that is no signal; 0 if it is empty"),
    "signal_power": Metric("The share of signals in LD with a lead: the same list, with proxies counted as one"),
    "signal_fdr": Metric("The share of leads in LD with no signal"),
    "group_power": Metric("The share of groups with a signal that have a variant in the list"),
    "group_fdr": Metric("The share of listed groups that have no signal"),
    "hotspot_power": Metric("The share of variants with several traits that are in LD with a called hotspot's lead"),
    "hotspot_fdr": Metric("The share of called hotspots that are in LD with no such variant"),
    "locus_power": Metric("The share of loci with a signal that are called at the FDR"),
    "locus_fdr": Metric("The share of called loci that have no signal"),
    "ppi_error": Metric("The summed squared error of the PPIs, for each signal. PPIs of 0 give 1", -1),
    "excess_signals": Metric("The sum of the PPIs, less the number of signals"),
    "set_coverage": Metric("The share of 95% credible sets that hold a signal"),
    "set_size": Metric("Their mean number of variants"),
    "sets": Metric("The number of 95% credible sets"),
    "false_sets": Metric("The number of those that hold no causal variant", -1),
    "set_power": Metric("The share of causal variants that are in a set", 1),
    "all_found": Metric("Whether each causal variant is in a set of its own", 1),
    "signals": Metric("The number of signals that are listed at the FDR"),
    "false_signals": Metric("The number of those whose lead is in LD with no causal variant", -1),
    "silent": Metric("Whether there is neither a set nor a listed signal"),
    "refused": Metric("Whether the input was refused, which counts as finding nothing", -1),
    "green": Metric("Whether the fit converged and no check found a problem"),
    "estimation_error": Metric("The squared error of the standardised effects, over that of estimating 0", -1),
    "effect_coverage": Metric("The share of signals whose 95% interval holds the true effect"),
    "pve_error": Metric("The estimate of the PVE, less the truth"),
    "pve_coverage": Metric("Whether its 95% interval holds the truth"),
    "intercept_error": Metric("The estimated log odds that a variant with no mark is a signal, less the truth"),
    "intercept_coverage": Metric("Whether its 95% interval holds the truth"),
    "enrichment_error": Metric("The estimated log odds ratio of the mark, less the truth"),
    "enrichment_coverage": Metric("Whether its 95% interval holds the truth"),
    "prediction_error": Metric("The squared error in held-out samples, over that of the covariates alone", -1),
    "prediction_auc": Metric("The area under the ROC curve of held-out cases and controls", 1),
    "prediction_coverage": Metric("The share of held-out values inside their 95% interval"),
    "seconds": Metric("CPU time. A worker's first fit of a prior and shape also compiles it", -1),
    "converged": Metric("Whether the fit converged"),
    "failed": Metric("Whether it ended in an error, and so has no other metric"),
}


def measure(estimate: Estimate, trial: Trial, fdr: float) -> dict[str, Any]:
    """The `metrics` that apply, and what the curves or the agreement between methods need, ready for JSON."""
    chosen = estimate.chosen(fdr)
    metrics = {} if chosen is None else {"discoveries": chosen.sum()}
    record: dict[str, Any] = {}
    if trial.causal is not None:
        metrics |= _estimation(estimate, trial)
        if trial.causal.any() or not np.any(trial.effects):  # with a background alone, no discovery is true or false
            metrics |= _selection(estimate, trial, trial.causal, fdr)
            record = _curves(estimate, trial.causal)
    elif trial.holdout is None:
        record["leads"] = None if chosen is None else find_leads(estimate, trial, chosen, fdr, 0).tolist()
        if estimate.effect is not None:
            genotypes = trial.data.genotypes
            fitted = sum(estimate.effect[block, 0] @ genotypes.centred(block) for block in genotypes.blocks())
            record["fitted"] = np.asarray(fitted).tolist()
    metrics |= _prediction(estimate, trial)
    return record | {"metrics": _present(metrics)}


def score_findings(findings: Findings, world: World) -> dict[str, float]:
    """The metrics of a world. Power counts only the causal variants inside its region, if it has one."""
    causal = set(world.causal)
    inside = Filters(region=world.region).in_region(world.variants, "the world")[world.causal_rows]
    sought = {name for name, is_inside in zip(world.causal, inside, strict=True) if is_inside}
    held = [sought.intersection(members) for members in findings.sets]
    lead_rows = pd.Index(world.variants["variant"]).get_indexer(findings.leads)
    linked = np.abs(world.causal_ld[:, lead_rows]) >= PARTNER_CORRELATION  # (causal, lead)
    false_signals = np.sum(~linked.any(axis=0))
    metrics = {
        "sets": len(findings.sets),
        "false_sets": sum(causal.isdisjoint(members) for members in findings.sets),
        "set_size": _share(sum(map(len, findings.sets)), len(findings.sets)),
        "set_power": _share(len(set().union(*held)), len(sought)),
        "all_found": all({name} in held for name in sought) if sought else np.nan,
        "signals": len(findings.leads),
        "false_signals": false_signals,
        "signal_power": _share(linked[inside].any(axis=1).sum(), len(sought)),
        "signal_fdr": false_signals / max(1, len(findings.leads)),
        "silent": not (findings.sets or findings.leads),
        "refused": findings.refused,
        "green": not (findings.problems or findings.doubts),
    }
    return _present(metrics)


def _present(metrics: dict[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items() if not np.isnan(value)}


def find_leads(estimate: Estimate, trial: Trial, chosen: np.ndarray, fdr: float, column: int) -> np.ndarray:
    """One variant for each listed signal: the fit's own leads, or the list's best once its proxies are struck out."""
    if estimate.signals is not None:
        return estimate.signals[0][estimate.signals[1] <= fdr]
    listed = np.flatnonzero(chosen[:, column])
    listed = listed[np.argsort(-estimate.score[listed, column], kind="stable")]
    return listed[np.unique(first_proxies(trial.unit_genotypes(listed, column)))]


def first_proxies(units: np.ndarray) -> np.ndarray:
    """For rows of length 1 in order of merit, the lead of each: the first row in LD with it that has no other lead."""
    leads = np.full(len(units), -1)
    for row in range(len(units)):
        if leads[row] < 0:
            leads[(leads < 0) & (np.abs(units @ units[row]) >= PARTNER_CORRELATION)] = row
    return leads


def _share(part: float, whole: float) -> float:
    return part / whole if whole else np.nan


def _rates(listed: np.ndarray, true: np.ndarray, prefix: str) -> dict[str, float]:
    false_share = np.sum(listed & ~true) / max(1, listed.sum())
    return {f"{prefix}power": _share(np.sum(listed & true), true.sum()), f"{prefix or 'realised_'}fdr": false_share}


def _precision_recall(score: np.ndarray, causal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the longest list to the empty one. Ties enter a list together."""
    from sklearn.metrics import precision_recall_curve

    return precision_recall_curve(causal.ravel(), score.ravel())[:2]


def _selection(estimate: Estimate, trial: Trial, causal: np.ndarray, fdr: float) -> dict[str, float]:
    metrics = {}
    if causal.any():
        precision, recall = _precision_recall(estimate.score, causal)
        metrics["average_precision"] = -np.diff(recall) @ precision[:-1]
        metrics["power_at_true_fdr"] = recall[precision >= 1 - fdr - 1e-12].max()
    if (chosen := estimate.chosen(fdr)) is not None:
        leads = [find_leads(estimate, trial, chosen, fdr, column) for column in range(causal.shape[1])]
        metrics |= _rates(chosen, causal, "") | _by_linkage(trial, leads, causal, "signal_")
        if "groups" in trial.codata:
            listed, true = (np.bincount(trial.data.groups.codes, x[:, 0]) > 0 for x in (chosen, causal))
            metrics |= _rates(listed, true, "group_")
    if estimate.hotspots is not None:
        metrics |= _by_linkage(trial, [estimate.hotspots], causal.sum(axis=1, keepdims=True) > 1, "hotspot_")
    if estimate.locus_fdr is not None:
        metrics |= _rates(estimate.locus_fdr <= fdr, causal.sum(axis=0) > 0, "locus_")
    if estimate.ppi is not None:
        metrics["ppi_error"] = _share(np.sum((estimate.ppi - causal) ** 2), causal.sum())
        metrics["excess_signals"] = estimate.ppi.sum() - causal.sum()
    if estimate.sets:
        metrics["set_coverage"] = np.mean([causal[members].any() for members in estimate.sets])
        metrics["set_size"] = np.mean([len(members) for members in estimate.sets])
    return metrics


def _by_linkage(trial: Trial, leads: list[np.ndarray], causal: np.ndarray, prefix: str) -> dict[str, float]:
    """Power and FDR of each column's leads, of which one is true if it is in LD with a signal."""
    found = false = 0
    for column, (own, true) in enumerate(zip(leads, causal.T, strict=True)):
        correlations = trial.unit_genotypes(own, column) @ trial.unit_genotypes(np.flatnonzero(true), column).T
        linked = np.abs(correlations) >= PARTNER_CORRELATION
        found, false = found + linked.any(axis=0).sum(), false + np.sum(~linked.any(axis=1))
    return {f"{prefix}power": _share(found, causal.sum()), f"{prefix}fdr": false / max(1, sum(map(len, leads)))}


def _estimation(estimate: Estimate, trial: Trial) -> dict[str, float]:
    effects, metrics = np.asarray(trial.effects), {}
    if estimate.effect is not None:
        errors, sizes = (np.sum(trial.variances() * x**2) for x in (estimate.effect - effects, effects))
        metrics["estimation_error"] = _share(errors, sizes)
    if estimate.interval is not None and effects.any():
        covered = (estimate.interval[0] <= effects) & (effects <= estimate.interval[1])
        metrics["effect_coverage"] = np.mean(covered[trial.causal] if np.any(trial.causal) else covered)
    targets = {}
    if estimate.pve is not None and trial.pve is not None:
        targets["pve"] = (*estimate.pve, trial.pve[0])
    if estimate.coefficients is not None:
        rows = np.vstack([estimate.coefficients, trial.data.coefficients]).T
        targets |= dict(zip(("intercept", "enrichment"), rows, strict=True))
    for name, (mean, lower, upper, truth) in targets.items():
        metrics |= {f"{name}_error": mean - truth, f"{name}_coverage": lower <= truth <= upper}
    return metrics


def _prediction(estimate: Estimate, trial: Trial) -> dict[str, float]:
    from sklearn.linear_model import LinearRegression
    from sklearn.metrics import roc_auc_score

    if estimate.prediction is None or trial.holdout is None:
        return {}
    data, (_, covariates, observed), (mean, *ends) = trial.data, trial.holdout, estimate.prediction
    known = data.traits.to_numpy() if trial.kind == "traits" else data.trait[:, None]
    plain = known.mean(axis=0)
    if data.covariates.size:
        given, kept = data.covariates.to_numpy(), data.given_covariates.columns.isin(data.covariates.columns)
        spreads = given.std(axis=0)
        plain = LinearRegression().fit(given / spreads, known).predict(covariates[:, kept] / spreads)
    plain = plain.clip(0, 1) if data.binary else plain
    metrics = {"prediction_error": np.sum((observed - mean) ** 2) / np.sum((observed - plain) ** 2)}
    if data.binary and np.ptp(observed):
        metrics["prediction_auc"] = roc_auc_score(observed[:, 0], mean[:, 0])
    elif ends and not data.binary:
        metrics["prediction_coverage"] = np.mean((ends[0] <= observed) & (observed <= ends[1]))
    return metrics


def _curves(estimate: Estimate, causal: np.ndarray) -> dict[str, list]:
    """The best precision at each of `RECALLS`, the realised FDR at each of `LEVELS`, and PPIs beside their truth."""
    curves = {}
    if causal.any():
        precision, recall = _precision_recall(estimate.score, causal)
        curves["precision"] = [float(precision[recall >= least - 1e-12].max()) for least in RECALLS]
    if estimate.fdr is not None:
        curves["realised"] = [float(_rates(estimate.fdr <= level, causal, "")["realised_fdr"]) for level in LEVELS]
    if estimate.ppi is not None:
        # The choice does not look at the truth, so it leaves the calibration as it is.
        kept = np.flatnonzero(estimate.ppi >= LEAST_PPI)
        kept = np.random.default_rng(0).permutation(kept)[:MOST_KEPT_PPIS]
        curves |= {"ppi": estimate.ppi.flat[kept].round(4).tolist(), "causal": causal.flat[kept].astype(int).tolist()}
    return curves
