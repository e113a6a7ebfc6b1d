"""Significant associations that no credible set holds or explains, each with the reason."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from priorzoo.inference.finemap.missing_leads import SIGNIFICANT, SIGNIFICANT_Z, MissingLeads
from priorzoo.inference.finemap.sets import covers_any
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.signals import Correlations, leads_of_sets

COLUMNS = ["variant", "chromosome", "position", "z", "p_value", "reason"]
CLUMP_CORRELATION = 0.1**0.5
LEAST_VARIANCE = 1e-3  # of a conditional z, which allows for the rounding of the LD
INEXACT_SHARE = 0.1  # the error in the z that other variants predict, unless the LD is the scan's own
SURE, LIKELY = 0.95, 0.5

SPREAD = "spread over too many variants for a pure set"
UNSURE = "probably a signal, but not sure enough for a set"
BACKGROUND = "explained as polygenic background"
UNCERTAIN_LD = "the LD is too uncertain"
WEAK = "too weak for a signal, given the prior and the other variants"
CONTRADICTED = "its z contradicts its neighbours in the LD, and was set aside"
LEFT_OUT = "left out of the model ({}), and stronger than every modelled variant near it, so sets there are withheld"
PROXY = "could be a proxy of {}, which was left out of the model"


def conditional_leads(
    z: np.ndarray, hits: np.ndarray, placed: np.ndarray, correlations: Correlations, num_samples: int, error: float
) -> np.ndarray:
    """The hits that lead a clump of their own, strongest first, by stepwise conditioning (Yang et al. 2012).

    A hit j is dropped once its z is no longer significant given the variants L that are `placed` or chosen so far::

        (z_j - m_j) / sqrt(s^2 * (1 - R_jL inv(R_LL) R_Lj) + (error * m_j)^2),   m_j = R_jL inv(R_LL) z_L

    Here s^2 is the share of the trait's variance that L leaves. A chosen hit also takes the hits in its LD clump.

    Args:
        z: (variant,) t statistics. They are first made sqrt(n) times a correlation, which is linear in the effects.
    """
    rows = np.concatenate([placed, hits[np.argsort(-np.abs(z[hits]), kind="stable")]])
    scores = z[rows] * np.sqrt(num_samples / (z[rows] ** 2 + num_samples - 2))
    residuals, variances, unexplained = scores, np.ones(len(rows)), float(num_samples)
    factor, known, chosen = np.empty((0, len(rows))), correlations(placed, rows), []
    # Each pass takes one step of a Cholesky factorisation, at the first of the rows that are left.
    while len(rows):
        is_placed = len(known) > 0
        linked = known[0] if is_placed else correlations(rows[:1], rows)[0]
        if variances[0] > LEAST_VARIANCE:
            column = (linked - factor[:, 0] @ factor) / np.sqrt(variances[0])
            step = residuals[0] / np.sqrt(variances[0])
            residuals, variances, unexplained = residuals - column * step, variances - column**2, unexplained - step**2
            factor = np.vstack([factor, column])
        known, kept = known[1:], np.arange(len(rows)) > 0
        if not is_placed:
            chosen.append(rows[0])
            kept &= np.abs(linked) < CLUMP_CORRELATION
        if not len(known):
            # Inexact LD can claim to explain more than all of the trait, so there the whole variance is kept.
            share = 1 if error else max(unexplained / num_samples, LEAST_VARIANCE)
            spreads = np.sqrt(share * variances.clip(LEAST_VARIANCE) + (error * (scores - residuals)) ** 2)
            kept &= np.abs(_as_t(residuals, spreads, num_samples)) > SIGNIFICANT_Z
        rows, scores, residuals, variances = rows[kept], scores[kept], residuals[kept], variances[kept]
        factor, known = factor[:, kept], known[:, kept]
    return np.array(chosen, int)


def _as_t(residuals: np.ndarray, spreads: np.ndarray, num_samples: int) -> np.ndarray:
    """The t statistics of these partial correlations, which are on the scale of sqrt(n)."""
    scores = residuals / spreads
    return scores * np.sqrt((num_samples - 2) / (num_samples - scores**2).clip(1e-9))


def find_unresolved(
    fit: Fit, sets: pd.DataFrame, missing: MissingLeads, set_aside: np.ndarray, correlations: Correlations
) -> pd.DataFrame:
    """`variant chromosome position z p_value reason`, strongest first.

    Args:
        sets: the credible sets, indexed by the variants' rows.
        set_aside: (variant,) whether the model ignores the variant's own z.
    """
    scan, record = fit.marginal, fit.summary["data"]
    is_open = (scan["p_value"] < SIGNIFICANT).to_numpy() & ~scan.index.isin(sets.index)
    z = np.where(set_aside, scan.get("expected_z", 0), scan["z"])
    # The z-scores of a mixed model or of a binary trait are correlated only roughly as the genotypes are.
    is_exact = not (_is_borrowed(fit) or "unadjusted_z" in scan or record["trait"]["binary"])
    size, error = record["samples"]["kept"] - len(record["covariates"]["kept"]), 0 if is_exact else INEXACT_SHARE
    leads = conditional_leads(z, np.flatnonzero(is_open & ~set_aside), leads_of_sets(sets), correlations, size, error)

    reasons = dict.fromkeys(np.flatnonzero(is_open & set_aside), CONTRADICTED)
    for lead, probability in zip(leads, _clump_probabilities(fit, leads, sets, correlations), strict=True):
        absent = missing.nearby[lead]
        reasons[lead] = PROXY.format(missing.table["variant"][absent]) if absent >= 0 else _reason(fit, probability)
    rows = list(reasons)
    modelled = fit.variants.iloc[rows].assign(**scan.iloc[rows][["z", "p_value"]], reason=list(reasons.values()))
    left_out = missing.table.assign(
        p_value=2 * ndtr(-missing.table["z"].abs()), reason=missing.table["reason"].map(LEFT_OUT.format)
    )
    table = pd.concat([part[COLUMNS].astype({"reason": str}) for part in (left_out, modelled)])
    return table.sort_values("z", key=np.abs, ascending=False, kind="stable", ignore_index=True)


def _clump_probabilities(fit: Fit, leads: np.ndarray, sets: pd.DataFrame, correlations: Correlations) -> list[float]:
    """For each lead, the probability that its clump holds an included variant which is in no set."""
    models = fit.draws_of("models")["variant_index"].values
    models, free = models.reshape(-1, models.shape[-1]), np.setdiff1d(fit.details["ld_variant"].values, sets.index)
    return [covers_any(models, free[np.abs(linked) >= CLUMP_CORRELATION]) for linked in correlations(leads, free)]


def _reason(fit: Fit, probability: float) -> str:
    """Why a hit has no set, given the probability of a signal in its clump."""
    if probability > LIKELY:
        return SPREAD if probability >= SURE else UNSURE
    posterior = fit.draws_of("posterior")
    has_background = "sparse_share" in posterior
    if "background_heritability" in posterior:
        has_background = bool(np.mean(posterior["background_heritability"].values > 0) > LIKELY)
    causes = [BACKGROUND] * has_background + [UNCERTAIN_LD] * _is_borrowed(fit)
    return ", or ".join(causes) or WEAK


def _is_borrowed(fit: Fit) -> bool:
    return "ld" in fit.summary["data"] and not fit.summary["data"]["ld"]["behaves_as_own"]
