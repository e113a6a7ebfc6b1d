"""Binary traits that the variants predict without error. The data then put no upper bound on the effects."""

import numpy as np
from scipy.special import gammaln

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples


def refuse_separation(data: Data) -> None:
    cases, genotypes, separating = data.trait == 1, data.genotypes, []
    for block in genotypes.blocks():
        values = genotypes.centred(block)
        one, other = values[:, cases], values[:, ~cases]
        separating.append((one.min(axis=1) > other.max(axis=1)) | (one.max(axis=1) < other.min(axis=1)))
    # With a handful of cases, some variant among many will do so by chance, and the prior is right to discount it.
    if (found := np.concatenate(separating)).any() and _log_ways(cases) > np.log(1e6 * data.num_variants):
        raise InputError(
            f"{examples(data.variants['variant'][found])} separates the cases from the controls perfectly, so the data "
            "put no bound on its effect. If the trait is not simply that genotype, fit it as continuous."
        )


def near_separation(pve: np.ndarray) -> list[str]:
    """A likely reason why chains with these draws of the PVE have not converged."""
    reason = "Some variants together may separate the cases from the controls: try the regularised-horseshoe prior."
    return [reason] if np.quantile(pve, 0.95) > 0.95 else []


def _log_ways(cases: np.ndarray) -> float:
    """Of choosing that many cases."""
    return float(gammaln(len(cases) + 1) - gammaln(cases.sum() + 1) - gammaln((~cases).sum() + 1))
