"""What fine-mapping adds to a report: credible sets, their regions, and the check of the LD."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from priorzoo.diagnostics.findings import without_blank_labels
from priorzoo.diagnostics.plots.regions import observed_and_expected, regional
from priorzoo.diagnostics.reports.page import render
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.tsv import read_written
from priorzoo.inputs.errors import InputError

if TYPE_CHECKING:
    from priorzoo.inference.finemap.many.genome import Collection

MOST_ROWS = 500
SHORT_NAMES = {
    "variant": "lead",
    "ppi": "lead_ppi",
    "odds_ratio_if_included_lower": "lower",
    "odds_ratio_if_included_upper": "upper",
}
OF_A_LEAD = (
    "lead chromosome position effect_allele lead_ppi size coverage purity "
    "effect_if_included odds_ratio_if_included lower upper"
)
TEXT_LABELS = ["chromosome", "effect_allele", "other_allele"]


def one_row_a_set(sets: pd.DataFrame) -> pd.DataFrame:
    """A table of credible sets, shortened to each one's lead."""
    keys = list(sets.columns[: sets.columns.get_loc("set") + 1])
    leads = sets.assign(size=sets.groupby(keys)["ppi"].transform("size")).drop_duplicates(keys, ignore_index=True)
    return without_blank_labels(leads.rename(columns=SHORT_NAMES).filter([*keys, *OF_A_LEAD.split()]))


def numbered_signals(fit: Fit) -> pd.DataFrame:
    """The signals with their numbers first, which are those of their rows."""
    signals = fit.signals.drop(columns="signal", errors="ignore")
    return signals.rename(lambda row: row + 1).reset_index(names="signal")


def sections(fit: Fit) -> dict[str, Any]:
    """The values that finemap.html shows."""
    found: dict[str, Any] = {}
    if "credible_sets" in fit.tables:
        sets = fit.credible_sets()
        members = sets.filter(["set", "variant", "position", "effect_allele", "ppi", "effect_if_included"])
        found |= {"sets": one_row_a_set(sets), "members": without_blank_labels(members.head(MOST_ROWS))}
        found["regions"] = [regional(fit, number, sets) for number in range(1, fit.details.sizes["set"] + 1)]
        found["withheld"] = "withheld" in fit.details
    if "unresolved" in fit.tables:
        found["unresolved"] = without_blank_labels(fit.unresolved.head(MOST_ROWS))
    if "finemap" in fit.summary:
        found |= {"sizes": fit.model_size.reset_index(), "configurations": fit.tables["configurations"].head(10)}
    if "suspects" in fit.tables:
        found |= {"suspects": fit.tables["suspects"], "consistency": observed_and_expected(fit)}
    return found


def open_collection(folder: Path, summary: dict[str, Any]) -> "Collection":
    """A folder of many loci or traits, with the tables that its page shows."""
    from priorzoo.inference.finemap.many.genome import Collection

    optional = [name for name in ("suspects", "unresolved") if (folder / f"{name}.tsv").exists()]
    names, text = ["fits", "credible_sets", *optional], [summary["kind"], "variant", *TEXT_LABELS]
    try:
        tables = {name: read_written(folder / f"{name}.tsv", text) for name in names}
        tables = {name: table.replace(dict.fromkeys(TEXT_LABELS, "NA"), "") for name, table in tables.items()}
        tables["fits"] = tables["fits"].fillna({"folder": ""})
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} does not hold a whole fit: {error}") from error
    return Collection(folder, summary, tables)


def report_collection(collection: "Collection", path: Path) -> None:
    """One page for many loci or traits, with a link to the report of each."""
    tables = collection.tables
    fits, sets = tables["fits"].to_dict("records"), one_row_a_set(tables["credible_sets"])
    shown = {"fits": fits, "sets": sets, "suspects": tables.get("suspects")}
    unresolved = without_blank_labels(tables["unresolved"]) if "unresolved" in tables else None
    render("collection.html", path, summary=collection.summary, unresolved=unresolved, **shown)
