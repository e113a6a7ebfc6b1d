"""What a fit found, as the report and the command line both state it."""

import pandas as pd

from priorzoo.diagnostics.regions import ld_notes
from priorzoo.inference.results.fit import Fit

QUANTITIES = {
    "pve": "Variance explained (PVE)",
    "sparse_share": "Sparse share of the PVE",
    "model_size": "Number of signals",
    "m_eff": "Effective signals (m_eff)",
}


def headline_figures(fit: Fit) -> list[str]:
    return [
        "{}: {mean:.3g} (95% interval {lower:.3g} to {upper:.3g})".format(label, **fit.summary[name])
        for name, label in QUANTITIES.items()
        if name in fit.summary
    ]


def top_variants(fit: Fit, count: int) -> pd.DataFrame:
    """By PPI or weight, then by the size of the effect over its spread, with the marginal p-value beside them."""
    table = fit.variants.assign(marginal_p=fit.marginal["p_value"])
    keys = table.filter(["ppi", "weight"]).assign(strength=table["effect"].abs() / table["effect_sd"])
    return table.loc[keys.sort_values(list(keys), ascending=False, kind="stable").index[:count]]


def losses(fit: Fit) -> list[str]:
    """How many samples and variants were used, and why the others were not."""
    lines = []
    for kind in ("samples", "variants"):
        counts = fit.summary["data"][kind]
        dropped = "".join(f"; {number:,} {reason}" for reason, number in counts["dropped"].items())
        lines.append(f"{counts['kept']:,} of {counts['read']:,} {kind} used{dropped}")
    trait = fit.summary["data"]["trait"]
    if trait["binary"]:
        lines.append(f"{trait['cases']:,} cases (coded {trait['codes']['case']}) and {trait['controls']:,} controls")
    return lines + ld_notes(fit)
