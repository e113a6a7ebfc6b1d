"""The findings, verdict and report of a fit to many traits."""

import os

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorzoo.diagnostics import plots
from priorzoo.diagnostics.findings import losses
from priorzoo.diagnostics.page import render
from priorzoo.diagnostics.verdict import Verdict, diagnose
from priorzoo.inference.many_traits.fit import ManyTraitFit
from priorzoo.inference.results.fit import Fit

MOST_ROWS = 200
MOST_LABELLED_TRAITS = 30
CALLED = "#b3372f"


def diagnose_variational(fit: Fit) -> Verdict:
    summary, none = fit.summary, pd.DataFrame(columns=["parameter", "rhat", "ess"])
    if not fit.converged:
        advice = "Run it again with a larger budget (--max-steps, --max-seconds)."
        return Verdict(False, "Not converged: do not rely on these results.", summary["problems"], advice, none)
    headline = (
        f"Converged: the ELBO levelled off {summary['steps']:,} sweeps after annealing. The fit is variational, so "
        "among variants in strong LD it tends to favour one too much."
    )
    return Verdict(True, headline, [], "", none)


def findings(fit: ManyTraitFit) -> list[str]:
    summary, counts = fit.summary, fit.summary["data"]["traits"]
    dropped = "".join(f"; {number:,} {reason}" for reason, number in counts["dropped"].items())
    spread = "{mean:.3g} on average; {lower:.3g} to {upper:.3g} for 95% of traits".format(**fit.pve)
    lines = [
        *losses(fit),
        f"{counts['kept']:,} of {counts['read']:,} traits used{dropped}",
        f"{counts['missing_values']:,} trait values missing",
        f"Method: {'Gibbs sampling' if summary['method'] == 'gibbs' else 'annealed variational inference'}",
        f"Variance explained (PVE): {spread}",
    ]
    if "fdr" in fit.pairs:
        found = fit.discoveries(level="signal")
        count = (1 / found["copies"]).sum()
        lines.append(
            f"Pairs at a Bayesian FDR of 5%: {count:,.0f}, for {found['trait'].nunique():,} traits"
            + " (identical variants count as one)" * bool((found["copies"] > 1).any())
        )
    if "hotspots" in fit.tables:
        lines.append(
            f"Hotspots: {len(fit.hotspots):,} called; {len(fit.tables['hotspots']) - len(fit.hotspots):,} more loci "
            "have several traits, but no more than shuffled samples give"
        )
    return lines


def top_pairs(fit: ManyTraitFit, count: int) -> pd.DataFrame:
    pairs = fit.pairs
    keys = pairs.filter(["guarded_ppi", "ppi", "weight"]).mul(pairs.get("copies", 1), axis=0).round(6)
    keys["strength"] = pairs["effect"].abs() / pairs["effect_sd"]
    return pairs.loc[keys.sort_values(list(keys), ascending=False, kind="stable").index[:count]]


def leading_table(fit: ManyTraitFit) -> pd.DataFrame:
    """What the command prints."""
    if "hotspots" in fit.tables and len(fit.hotspots):
        return fit.hotspots.head(10)
    return fit.sharing.head(10) if "sharing" in fit.tables else top_pairs(fit, 10)


def genome_map(fit: ManyTraitFit) -> Figure:
    """Each variant's number of traits, above the pairs. Identical variants each show the size that they share."""
    variants, two_group = fit.variants, "ppi" in fit.details
    chromosome, names = pd.factorize(variants["chromosome"])
    place = np.argsort(np.lexsort((variants["position"], chromosome)))
    copies = variants["copies"].to_numpy() if two_group else np.ones(len(variants))
    sizes, called = copies * variants["num_traits"].to_numpy(), variants.get("hotspot", 0 * place) > 0

    figure = Figure(figsize=(9, 7), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[1, 2])
    colours = np.where(called, CALLED, np.array(plots.COLOURS)[chromosome % 2])
    top.vlines(place, 0, sizes, colors=colours, linewidth=1.2)
    top.set_ylabel("Expected traits" if two_group else "Effective traits")
    top.set_ylim(0, max(1, 1.05 * sizes.max()))
    _draw_pairs(bottom, fit.details["ppi" if two_group else "weight"].values, copies, place, fit.traits["trait"])
    figure.colorbar(bottom.collections[0], ax=bottom, label="PPI" if two_group else "Shrinkage weight", shrink=0.6)
    bottom.set_xlabel("Variants in genome order")
    if 1 < len(names) <= plots.MOST_LABELLED_CHROMOSOMES:
        lengths = np.bincount(chromosome)
        bottom.set_xticks(np.cumsum(lengths) - lengths / 2, list(names), fontsize=8, parse_math=False)
        bottom.set_xlabel("Chromosome")
    for axes in (top, bottom):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_pairs(axes: Axes, scores: np.ndarray, copies: np.ndarray, place: np.ndarray, traits: pd.Series) -> None:
    variant, trait = np.nonzero(scores > 0.1 / copies[:, None])
    values = scores[variant, trait] * copies[variant]
    order, size = np.argsort(values), np.clip(1500 / len(traits), 1, 25)
    axes.scatter(
        place[variant][order], trait[order], size, values[order], marker="s", cmap="Blues", vmin=0, vmax=1, linewidths=0
    )
    axes.set_ylim(len(traits) - 0.5, -0.5)
    axes.set_ylabel("Traits in the order given")
    if len(traits) <= MOST_LABELLED_TRAITS:
        axes.set_yticks(range(len(traits)), traits.str[:20], fontsize=8, parse_math=False)


def correlations(fit: ManyTraitFit) -> Figure:
    figure, traits = Figure(figsize=(9, 4.2), layout="constrained"), fit.traits["trait"].str[:20]
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("genetic", "residual"), strict=True):
        image = axes.imshow(fit.details[f"{name}_correlation"].values, cmap="RdBu", vmin=-1, vmax=1)
        axes.set_title(f"{name.capitalize()} correlation", fontsize=10)
        if len(traits) <= MOST_LABELLED_TRAITS:
            axes.set_xticks(range(len(traits)), traits, fontsize=8, rotation=90, parse_math=False)
            axes.set_yticks(range(len(traits)), traits, fontsize=8, parse_math=False)
    figure.colorbar(image, shrink=0.8)
    return figure


def climb(fit: ManyTraitFit) -> Figure:
    figure, bounds = Figure(figsize=(9, 2.4), layout="constrained"), np.array(fit.summary["elbo"])
    axes = figure.subplots()
    axes.plot(np.arange(1, len(bounds) + 1), bounds - bounds[:1], color=plots.COLOURS[0])
    axes.set(xlabel="Sweep after annealing", ylabel="Gain in the ELBO")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def report_many_traits(fit: ManyTraitFit, path: str | os.PathLike[str]) -> None:
    tables = {name: fit.tables[name].head(MOST_ROWS) for name in ("hotspots", "sharing") if name in fit.tables}
    render(
        "many_traits.html",
        path,
        summary=fit.summary,
        verdict=diagnose(fit),
        findings=findings(fit),
        genome_map=genome_map(fit),
        tables={name: table for name, table in tables.items() if len(table)},
        correlations=correlations(fit) if "residual_correlation" in fit.details else None,
        pairs=top_pairs(fit, MOST_ROWS),
        course=plots.traces(fit) if fit.summary["method"] == "gibbs" else climb(fit),
    )
