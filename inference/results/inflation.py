"""The genomic inflation of a scan (Devlin and Roeder 1999, Biometrics 55:997)."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

NAMES = {"z": "genomic_inflation", "unadjusted_z": "unadjusted_genomic_inflation"}


def genomic_inflation(marginal: pd.DataFrame) -> dict[str, float]:
    """Lambda, the median of z^2 over its value with no association, for each column of z-scores in the scan."""
    return {
        name: float(np.nanmedian(marginal[column] ** 2) / ndtri(0.75) ** 2)
        for column, name in NAMES.items()
        if column in marginal
    }
