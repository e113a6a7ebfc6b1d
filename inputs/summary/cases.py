"""Statistics of a case-control study: the scale of their effects, and z-scores that hold for rare variants.

A least-squares or score test of a binary trait is far from normal if a variant has few carriers among the cases. Its
z, the allele's frequency and the counts of cases and controls give the score back, and so its true tail.
"""

import numpy as np
import pandas as pd

from priorzoo.inputs.saddlepoint import NORMAL_RANGE, saddlepoint_z

NEGLIGIBLE_CHANGE = 0.03  # as a share of z. Below it the statistics stay as they are, and so match their own LD exactly
LOG_ODDS = "log odds ratio"


def effect_scale(table: pd.DataFrame) -> str:
    """What the effects are the logarithm of, by their headings or else their standard errors. Empty if they are linear.

    With a share m of cases, a standard error times sqrt(n * the genotype's variance) is about 1 / sqrt(m * (1 - m)) for
    a log odds ratio. For least squares it is sqrt(m * (1 - m)), or 1 if the trait was standardised.
    """
    if named := table.attrs.get("effect_scale", ""):
        return named
    total, frequency = table["cases"] + table["controls"], table["frequency"]
    observed = table["se"] ** 2 * total * 2 * frequency * (1 - frequency) * table["info"].fillna(1)
    halfway = total / np.sqrt((table["cases"] * table["controls"]).clip(lower=0))
    ratios = (observed / halfway).dropna()
    return LOG_ODDS if len(ratios) and ratios.median() > 1 else ""


def recalibrated(table: pd.DataFrame) -> pd.DataFrame:
    """The table with saddlepoint z-scores, and standard errors that keep each effect as it was.

    Effects on a log scale are left alone, since they come from a Wald, Firth or saddlepoint test. So is a table in
    which no z would change much.
    """
    is_known = (table["cases"] > 0) & (table["controls"] > 0) & table["frequency"].between(0, 1, "neither")
    far = table[is_known & table["z"].abs().between(NORMAL_RANGE, np.inf, "left")]
    if far.empty or effect_scale(table):
        return table
    z = tail_z(*(far[name].to_numpy(float) for name in ("z", "frequency", "cases", "controls")))
    shares = (z / far["z"]).reindex(table.index, fill_value=1)
    if (abs(shares - 1) < NEGLIGIBLE_CHANGE).all():
        return table
    return table.assign(z=table["z"] * shares, se=table["se"] / shares.where(shares > 0, 1))


def tail_z(z: np.ndarray, frequencies: np.ndarray, cases: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Calibrated deviates for t statistics, with genotypes in Hardy-Weinberg proportions. All are (variant,)."""
    total = cases + controls
    risks = cases / total
    minor = np.minimum(frequencies, 1 - frequencies).clip(0.5 / total)  # a variant that was tested has a carrier
    signs = np.where(frequencies > 0.5, -1, 1)
    counts = total[:, None] * np.column_stack([(1 - minor) ** 2, 2 * minor * (1 - minor), minor**2])
    spreads = np.sqrt(total * 2 * minor * (1 - minor) * risks * (1 - risks))
    standard = signs * z * np.sqrt(total / (z**2 + total - 2))
    # No more than every copy of the allele can be in a case, or in a control. A rounded frequency can imply more.
    copies = 2 * total * minor
    scores = np.clip(standard * spreads, -copies * risks, copies * (1 - risks))
    deviates = saddlepoint_z(np.arange(3) - 2 * minor[:, None], risks[:, None], scores, counts)
    # This is a t statistic again, so that one whose score is normal stays as it was.
    return signs * deviates * np.sqrt((total - 2) / (total - np.minimum(deviates**2, standard**2)))
