"""The genomic inflation of a scan (Devlin and Roeder 1999, Biometrics 55:997)."""

import pandas as pd

from priorzoo.inference.polygenic.scan import inflation

NAMES = {"z": "genomic_inflation", "unadjusted_z": "unadjusted_genomic_inflation"}


def genomic_inflation(marginal: pd.DataFrame) -> dict[str, float]:
    """Lambda, the median of z^2 over its value with no association, for each column of z-scores in the scan."""
    return {name: inflation(marginal[column].to_numpy()) for column, name in NAMES.items() if column in marginal}
