"""What fine-mapping adds to a report: credible sets, their regions, and the check of the LD."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from scipy.special import log_ndtr

from priorzoo.diagnostics.page import render
from priorzoo.inference.results.fit import Fit

if TYPE_CHECKING:
    from priorzoo.inference.finemap.many.genome import Collection

LD_COLOURS = ListedColormap(["#2b3f87", "#6fb7e0", "#4da65a", "#f2a33c", "#d2352b"])  # as in LocusZoom
LD_LEVELS = BoundaryNorm(np.linspace(0, 1, 6), 5, clip=True)
NEIGHBOURS = 200  # on each side of a lead, in a fit that is not of one locus
MOST_ROWS = 500


def one_row_a_set(sets: pd.DataFrame) -> pd.DataFrame:
    """A table of credible sets, shortened to each one's lead."""
    keys = list(sets.columns[: sets.columns.get_loc("set") + 1])
    first = {name: (name, "first") for name in ("coverage", "purity")}
    grouped = sets.groupby(keys, sort=False)
    return grouped.agg(
        lead=("variant", "first"), lead_ppi=("ppi", "first"), size=("ppi", "size"), **first
    ).reset_index()


def ld_notes(fit: Fit) -> list[str]:
    """How summary statistics met their LD."""
    data = fit.summary["data"]
    if "ld" not in data:
        return []
    ld, suspects = data["ld"], data["suspects"]
    notes = [f"Effects are in {data['effect_units']}"]
    if ld["behaves_as_own"]:
        notes.append("The LD behaves as the study's own")
    else:
        notes.append(
            f"The LD is taken as borrowed: noise inflated {ld['inflation']:.2f} times, ridge {ld['ridge']:.2g}"
        )
    if ld["source"] == "panel":
        notes.append(
            "Panel of {samples:,}: {alleles_swapped:,} alleles swapped, {strands_flipped:,} strands flipped".format(
                **ld
            )
        )
    line = "Suspect: {variant} has z {z:.3g} where its neighbours predict {expected_z:.3g}; {action}"
    return notes + [line.format(**suspect) for suspect in suspects]


def sections(fit: Fit) -> dict[str, Any]:
    """The values that finemap.html shows."""
    found: dict[str, Any] = {}
    if "credible_sets" in fit.tables:
        sets = fit.credible_sets()
        found |= {"sets": one_row_a_set(sets), "members": sets[["set", "variant", "ppi"]].head(MOST_ROWS)}
        found["regions"] = [regional(fit, number, sets) for number in range(1, fit.details.sizes["set"] + 1)]
    if "finemap" in fit.summary:
        found |= {"sizes": fit.model_size.reset_index(), "configurations": fit.tables["configurations"].head(10)}
    if "suspects" in fit.tables:
        found |= {"suspects": fit.tables["suspects"], "consistency": observed_and_expected(fit)}
    return found


def regional(fit: Fit, number: int, sets: pd.DataFrame) -> Figure:
    """The marginal scan and the PPIs around one credible set, coloured by r² with its lead. Its members are ringed."""
    variants, own = fit.variants, sets.index[sets["set"] == number].to_numpy()
    lead, squared = variants.iloc[own[0]], fit.details["lead_ld"].values[number - 1] ** 2
    shown = np.flatnonzero(variants["chromosome"] == lead["chromosome"])
    if "finemap" not in fit.summary:
        shown = shown[(own.min() - NEIGHBOURS <= shown) & (shown <= own.max() + NEIGHBOURS)]
    placed = bool(lead["chromosome"]) and (variants["position"].iloc[shown] > 0).all()
    x = variants["position"].to_numpy() / 1e6 if placed else np.arange(1, len(variants) + 1)
    shown, own = shown[np.argsort(squared[shown], kind="stable")], np.intersect1d(own, shown)
    p_values, z = fit.marginal["p_value"].to_numpy(), fit.marginal["z"].to_numpy()
    evidence = -np.where(p_values > 0, np.log(p_values.clip(1e-320)), np.log(2) + log_ndtr(-abs(z))) / np.log(10)

    figure = Figure(figsize=(9, 2.7))
    panels = figure.subplots(1, 2, gridspec_kw={"left": 0.07, "right": 0.91, "bottom": 0.19, "top": 0.88})
    for axes, values, label in zip(panels, (evidence, variants["ppi"].to_numpy()), ("−log₁₀ p", "PPI"), strict=True):
        points = axes.scatter(
            x[shown], values[shown], 12, squared[shown], cmap=LD_COLOURS, norm=LD_LEVELS, linewidths=0
        )
        axes.scatter(x[own], values[own], 45, facecolors="none", edgecolors="black", linewidths=0.7, zorder=0)
        axes.set_xlabel(f"Chromosome {lead['chromosome']}, Mb" if placed else "Variant, in order", parse_math=False)
        axes.set_ylabel(label)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.locator_params(axis="x", nbins=5)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_title(f"Set {number}, led by {lead['variant'][:60]}", fontsize=10, loc="left", parse_math=False)
    figure.colorbar(points, figure.add_axes((0.925, 0.19, 0.012, 0.69)), label="r² with the lead")
    return figure


def observed_and_expected(fit: Fit) -> Figure:
    """Each z against what the other variants predict. A flipped allele lies on the falling diagonal."""
    scan, suspects = fit.marginal, fit.tables["suspects"]
    figure = Figure(figsize=(4.8, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="#9aa3b2", linewidth=0.8)
    axes.plot(scan["expected_z"], scan["z"], ".", color=LD_COLOURS(0), markersize=5)
    axes.plot(suspects["expected_z"], suspects["z"], "o", color=LD_COLOURS(4))
    for name, z, expected in suspects[["variant", "z", "expected_z"]].head(10).itertuples(index=False):
        axes.annotate(name[:30], (expected, z), (6, -3), textcoords="offset points", fontsize=8, parse_math=False)
    axes.set(xlabel="z expected from the other variants", ylabel="Observed z")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def report_collection(collection: "Collection", path: Path) -> None:
    """One page for many loci or traits, with a link to the report of each."""
    tables = collection.tables
    fits, sets = tables["fits"].to_dict("records"), one_row_a_set(tables["credible_sets"])
    render("collection.html", path, summary=collection.summary, fits=fits, sets=sets, suspects=tables.get("suspects"))
