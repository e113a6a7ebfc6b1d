"""Where methods agree about a real trait, from their fits to all the samples."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inference.kernels.guide import PARTNER_CORRELATION
from priorzoo.studies.metrics import first_proxies
from priorzoo.studies.scenarios import Trial

AGREEMENT = ["scenario", "method", "other", "signals", "shared", "correlation"]
FINDINGS = ["scenario", "variant", "chromosome", "position", "num_methods", "methods"]


def agree(scenario: str, trial: Trial, records: dict[str, dict[str, Any]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of `AGREEMENT` and `FINDINGS`. Two methods share a signal if their leads are in LD."""
    leads = {name: np.array(each["leads"], int) for name, each in records.items() if each.get("leads") is not None}
    units = {name: trial.unit_genotypes(own) for name, own in leads.items()}

    def found_by(name: str, others: np.ndarray) -> np.ndarray:
        return np.any(np.abs(others @ units[name].T) >= PARTNER_CORRELATION, axis=1)

    rows = []
    for one, other in permutations(records, 2):
        signals = len(leads[one]) if one in leads else np.nan
        shared = found_by(other, units[one]).sum() if {one, other} <= leads.keys() else np.nan
        fitted = [records[name].get("fitted", [0]) for name in (one, other)]
        correlation = np.corrcoef(*fitted)[0, 1] if all(map(np.ptp, fitted)) else np.nan
        rows.append((scenario, one, other, signals, shared, correlation))

    candidates, votes = np.unique(np.concatenate([np.zeros(0, int), *leads.values()]), return_counts=True)
    candidates = candidates[np.argsort(-votes, kind="stable")]
    candidates = candidates[np.unique(first_proxies(trial.unit_genotypes(candidates)))]
    marks = {name: found_by(name, trial.unit_genotypes(candidates)) for name in leads}
    finders = [[name for name in leads if marks[name][row]] for row in range(len(candidates))]
    findings = trial.data.variants.iloc[candidates].assign(
        scenario=scenario, num_methods=list(map(len, finders)), methods=list(map(", ".join, finders))
    )
    findings = findings.sort_index().sort_values("num_methods", ascending=False, kind="stable")
    return pd.DataFrame(rows, columns=AGREEMENT), findings[FINDINGS]
