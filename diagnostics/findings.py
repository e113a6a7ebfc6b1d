"""What a fit found, as the report and the command line both state it."""

import pandas as pd

from priorzoo.diagnostics.verdict import counted, listed
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.inflation import genomic_inflation
from priorzoo.inference.results.scales import effect_scale
from priorzoo.inference.results.signals import count_signals
from priorzoo.inference.selection import bayesian_fdr

QUANTITIES = {
    "pve": "Variance explained (PVE)",
    "sparse_share": "Sparse share of the PVE",
    "model_size": "Model size (variants included)",
    "m_eff": "Effective signals (m_eff)",
}
MOST_UNRESOLVED = 5  # that a command prints


def in_sentence(quantity: str) -> str:
    return QUANTITIES[quantity][0].lower() + QUANTITIES[quantity][1:]


def score_name(fit: Fit) -> str | None:
    """What the fit ranks variants by: "PPI", "weight", or nothing under a prior with neither indicators nor scales."""
    table = fit.tables.get("pairs", fit.variants)
    return "PPI" if "ppi" in table else "weight" if "weight" in table else None


def option(fit: Fit, name: str, value: str = "") -> str:
    """An option for advice to name: as a flag if a command made the fit, and otherwise as a keyword."""
    if "command" in fit.summary:
        return f"--{name.replace('_', '-')} {value}".strip()
    return f'{name}="{value}"' if value else f"{name}="


def main_finding(fit: Fit) -> str:
    """One sentence on what was found."""
    if "finemap" in fit.summary:
        leads = fit.tables["credible_sets"].drop_duplicates("set")["variant"]
        found = counted(len(leads), "credible set")
    elif "signals" in fit.tables:
        leads = fit.discoveries(level="signal")["lead"]
        found = f"{counted(len(leads), 'signal')} at a Bayesian FDR of 5%"
        found += f" ({count_signals(fit.tables)['with_credible_set']:,} with a credible set)" * bool(len(leads))
    elif "ppi" in fit.tables.get("groups", ()) and fit.variants["ppi"].nunique() <= len(fit.groups):
        groups = fit.groups.sort_values("ppi", ascending=False, kind="stable")
        leads = groups["group"][bayesian_fdr(1 - groups["ppi"]) <= 0.05]
        found = f"{counted(len(leads), 'group')} at a Bayesian FDR of 5%"
    elif "ppi" in fit.variants:
        leads = fit.discoveries()["variant"]
        found = f"{counted(len(leads), 'variant')} at a Bayesian FDR of 5%"
    else:
        leads = fit.sparse_summary["variant"]
        found = f"A sparse summary of {counted(len(leads), 'variant')}"
    pve = "{mean:.1%} of the variance (95% interval {lower:.1%} to {upper:.1%})".format(**fit.pve)
    found += f", led by {listed(leads)}" if len(leads) else ""
    if len(unresolved := fit.tables.get("unresolved", ())):
        verb = "is" if len(unresolved) == 1 else "are"
        found += f". {counted(len(unresolved), 'significant association')} {verb} unresolved"
    return f"{found}. The variants explain {pve}."


def headline_figures(fit: Fit) -> list[str]:
    """The lines that a command prints: what was placed and what was not, and then the global quantities."""
    lines = []
    if "signals" in fit.tables:
        placed = "Signals placed: {placed:,} at an FDR of {fdr:.0%}, {with_credible_set:,} with a credible set"
        lines.append(placed.format(**count_signals(fit.tables)))
    if "unresolved" in fit.tables:
        lines += unresolved_lines(fit.unresolved)
    for name, label in QUANTITIES.items():
        if name in fit.summary:
            line = "{}: {mean:.3g} (95% interval {lower:.3g} to {upper:.3g})".format(label, **fit.summary[name])
            lines.append(line + ", with effects too weak to place" * (name == "model_size"))
    return lines if is_one_locus(fit) else [*lines, inflation_line(fit)]


def unresolved_lines(unresolved: pd.DataFrame) -> list[str]:
    """A count of the significant associations that no set explains, and a line for each of the first few."""
    first = unresolved.head(MOST_UNRESOLVED)
    lines = [f"  {row['variant']} (z = {row['z']:.1f}): {row['reason']}" for row in first.to_dict("records")]
    lines += [f"  and {len(unresolved) - len(first):,} more in unresolved.tsv"] * (len(unresolved) > len(first))
    return [f"Unresolved: {counted(len(unresolved), 'association')} with p < 5e-8 that no set explains", *lines]


def is_one_locus(fit: Fit) -> bool:
    """Whether the variants could all be linked to a few signals, so that their median says nothing of confounding."""
    return "finemap" in fit.summary or fit.variants["chromosome"].nunique() < 2


def inflation_line(fit: Fit) -> str:
    found = genomic_inflation(fit.marginal)
    line = "Genomic inflation (lambda): {genomic_inflation:.2f}"
    line += " by the mixed model, {unadjusted_genomic_inflation:.2f} by least squares" * (len(found) > 1)
    return line.format(**found)


def scale_line(fit: Fit) -> str:
    return f"Effects are in {effect_scale(fit.summary)}"


def without_blank_labels(table: pd.DataFrame) -> pd.DataFrame:
    """The table without the labels that the input never gave."""
    labels = table.filter(["chromosome", "position", "effect_allele", "other_allele"])
    return table.drop(columns=[name for name, column in labels.items() if column.isin(["", 0]).all()])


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
    for path, names in fit.summary["data"].get("columns_left_out", {}).items():
        lines.append(f"Text columns left out of {path}: {', '.join(names)}")
    trait = fit.summary["data"]["trait"]
    if trait["binary"]:
        lines.append(f"{trait['cases']:,} cases (coded {trait['codes']['case']}) and {trait['controls']:,} controls")
    return [*lines, scale_line(fit), *_ld_notes(fit)]


def _ld_notes(fit: Fit) -> list[str]:
    """How summary statistics met their LD."""
    data = fit.summary["data"]
    if "ld" not in data:
        return []
    ld, suspects = data["ld"], data["suspects"]
    notes = []
    if ld["behaves_as_own"]:
        notes.append("The LD behaves as the study's own")
    else:
        notes.append(
            f"The LD is taken as borrowed: noise inflated {ld['inflation']:.2f} times, ridge {ld['ridge']:.2g}"
        )
    if ld.get("weighted_by"):
        notes.append(f"Each variant is weighed by its own {' and '.join(ld['weighted_by'])}")
    if data.get("saddlepoint"):
        notes.append("The z-scores were recalibrated for few cases, by the saddlepoint approximation")
    if ld["source"] == "panel":
        panel = "Panel of {samples:,}: {alleles_swapped:,} alleles swapped, {strands_flipped:,} strands flipped"
        notes.append(panel.format(**ld))
    line = "Suspect: {variant} has z {z:.3g} where its neighbours predict {expected_z:.3g}; {action}"
    return notes + [line.format(**suspect) for suspect in suspects]
