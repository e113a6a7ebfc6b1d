"""The report of a fit."""

import os

from priorzoo.diagnostics import plots, regions
from priorzoo.diagnostics.findings import headline_figures, losses, top_variants
from priorzoo.diagnostics.many_traits import report_many_traits
from priorzoo.diagnostics.page import render
from priorzoo.diagnostics.verdict import diagnose
from priorzoo.inference.many_traits.fit import ManyTraitFit
from priorzoo.inference.results.fit import Fit

MOST_ROWS = 200


def report(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write one page that opens offline: the verdict, the findings and the traces."""
    if isinstance(fit, ManyTraitFit):
        report_many_traits(fit, path)
        return
    ranked = {name: fit.tables[name] for name in ["sparse_summary"] if name in fit.tables} | {
        name: table.sort_values(
            [key for key in ("probability", "ppi", "weight") if key in table], ascending=False, kind="stable"
        )
        for name, table in fit.tables.items()
        if name in ("signals", "groups", "annotations")
    }
    render(
        "fit.html",
        path,
        summary=fit.summary,
        verdict=diagnose(fit),
        figures=headline_figures(fit),
        losses=losses(fit),
        has_weights="weight" in fit.variants,
        variants=top_variants(fit, MOST_ROWS),
        tables={name: table.head(MOST_ROWS) for name, table in ranked.items() if len(table)},
        finemap=regions.sections(fit),
        manhattan=plots.manhattan(fit),
        traces=plots.traces(fit),
    )
