"""`compare`: a study in, its tables and report out."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pandas as pd

from priorzoo.inference.results.folders import REPORT, check_writable, replacing, write_summary
from priorzoo.inference.results.storage import FORMAT_VERSION
from priorzoo.inference.results.tsv import write_table
from priorzoo.inference.workers import check_workers
from priorzoo.inputs.errors import InputError
from priorzoo.studies.agreement import AGREEMENT, FINDINGS, agree
from priorzoo.studies.metrics import METRICS
from priorzoo.studies.plan import read_plan
from priorzoo.studies.running import LIBRARIES, RECORDS, Cell, Record, Run, Store
from priorzoo.studies.scenarios import WHOLE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEYS = ["scenario", "method", "metric"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What a study found. Each table is also written as NAME.tsv.

    Attributes:
        summary: the contents of summary.json: the settings, and what was skipped, reused or went wrong.
        records: by scenario, replicate and method, each fit's metrics and curves.
        agreement: of real traits, `scenario method other signals shared correlation`.
        findings: of real traits, each signal that any method lists, and the methods that do.
    """

    summary: dict[str, Any]
    records: dict[Cell, Record]
    agreement: pd.DataFrame
    findings: pd.DataFrame

    @cached_property
    def results(self) -> pd.DataFrame:
        """`scenario replicate method metric value`."""
        rows = [
            (*cell, name, record["metrics"][name])
            for cell, record in self.records.items()
            for name in METRICS
            if name in record["metrics"]
        ]
        return pd.DataFrame(rows, columns=[*Cell._fields, "metric", "value"])

    @cached_property
    def fits(self) -> pd.DataFrame:
        """`scenario replicate method seed status problem`: converged, not converged, refused or failed, and why."""
        rows = [
            (*cell, self.summary["seeds"][cell.replicate], _status(record["metrics"]), record["problem"])
            for cell, record in self.records.items()
        ]
        return pd.DataFrame(rows, columns=[*Cell._fields, "seed", "status", "problem"])

    @cached_property
    def means(self) -> pd.DataFrame:
        """`scenario method metric mean se replicates`, over the replicates or folds. Unconverged fits count too."""
        return _averaged(self._replicated(), "mean")

    @property
    def converged(self) -> bool:
        """Whether every fit ran and converged. If not, `fits` says why."""
        return bool((self.fits["status"] == "converged").all())

    def differences(self, reference: str | None = None) -> pd.DataFrame:
        """`scenario method reference metric difference se replicates`: each method less the reference, data set by
        data set. By default the reference is the study's, or where that does not apply, a scenario's first method."""
        if reference is not None and reference not in self.summary["methods"]:
            raise InputError(f"There is no method {reference!r}. Choose from {', '.join(self.summary['methods'])}.")
        references = {name: reference or about["reference"] for name, about in self.summary["scenarios"].items()}
        values = self._replicated()
        is_reference = values["method"] == values["scenario"].map(references)
        bases = values[is_reference].rename(columns={"method": "reference", "value": "base"})
        pairs = values[~is_reference].merge(bases, on=["scenario", "replicate", "metric"])
        table = _averaged(pairs.assign(value=pairs["value"] - pairs["base"]), "difference")
        table.insert(2, "reference", table["scenario"].map(references))
        return table

    def table(self, *metrics: str) -> pd.DataFrame:
        """Means with a row for each scenario and method, and a column for each of these metrics, or for all."""
        present = [name for name in METRICS if name in set(self.means["metric"])]
        if unknown := [name for name in metrics if name not in present]:
            raise InputError(f"This study has no metric {unknown[0]!r}. It has {', '.join(present)}.")
        wide = self.means.pivot(index=KEYS[:2], columns="metric", values="mean")
        return wide.loc[pd.MultiIndex.from_frame(self.means[KEYS[:2]].drop_duplicates()), list(metrics or present)]

    def plot(self, *metrics: str, scenario: str | None = None) -> "Figure":
        """Each method's mean and 95% interval, for these metrics or the main ones, in one scenario or in all."""
        from priorzoo.studies.plots import means_figure

        return means_figure(self, self._scenarios(scenario), list(self.table(*metrics)) if metrics else None)

    def plot_curves(self, scenario: str | None = None) -> "Figure":
        """Precision against recall, realised against nominal FDR, and the calibration of the PPIs."""
        from priorzoo.studies.plots import curves_figure

        return curves_figure(self, self._scenarios(scenario))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one page that opens offline."""
        from priorzoo.diagnostics.style import look
        from priorzoo.studies.report import write_report

        with look():
            write_report(self, path)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables and the report, whole or not at all. A study with this folder as `out` reuses the fits."""
        tables = {"results": self.results, "fits": self.fits, "means": self.means, "differences": self.differences()}
        if any(about["real"] for about in self.summary["scenarios"].values()):
            tables |= {"agreement": self.agreement, "findings": self.findings}
        with replacing(folder) as scratch:
            for name, table in tables.items():
                write_table(table, scratch / f"{name}.tsv")
            kept = (json.dumps(record) + "\n" for record in self.records.values() if "token" in record)
            (scratch / RECORDS).write_text("".join(kept), encoding="utf-8")
            write_summary(self.summary, scratch)
            self.report(scratch / REPORT)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.fits["status"].value_counts().items())
        return f"Comparison({', '.join(self.summary['scenarios'])}; fits: {counts})"

    def _replicated(self) -> pd.DataFrame:
        return self.results[self.results["replicate"] != WHOLE]

    def _scenarios(self, name: str | None) -> list[str]:
        if name is not None and name not in self.summary["scenarios"]:
            raise InputError(f"There is no scenario {name!r}. Choose from {', '.join(self.summary['scenarios'])}.")
        return [name] if name else list(self.summary["scenarios"])


def compare(
    study: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    methods: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Try each method on each replicate of each scenario that it applies to.

    Args:
        study: a TOML file, the name of a shipped one, or the same as a dict. In a dict a method may be a prior, and a
            scenario a `Data` to cross-validate or a function from a seed to a simulated study.
        out: a folder for the results. Fits that are done wait beside it in OUT.unfinished, and a later call reuses
            those of either folder whose data, prior and options are unchanged.
        methods: more methods by name, such as a prior of your own.
        scheduler: the address of a Dask scheduler. By default there are `workers` local processes, one for each core.
        progress: whether to show a bar; by default, only on a terminal.
    """
    check_workers(scheduler, workers)
    store = Store(None if out is None else check_writable(out))
    run = Run(read_plan(study, methods))
    run.finish(store, scheduler, workers, progress)
    if all(record["metrics"]["failed"] for record in run.records.values()):
        cell, record = next(iter(run.records.items()))
        raise InputError(f"Every fit failed. For {cell.method!r} in {cell.scenario!r}: {record['problem']}")
    parts = [
        agree(name, run.trial(name, WHOLE), {each: run.records[Cell(name, WHOLE, each)] for each in run.tokens[name]})
        for name, scenario in run.plan.scenarios.items()
        if scenario.real
    ] or [(pd.DataFrame(columns=AGREEMENT), pd.DataFrame(columns=FINDINGS))]
    agreement, findings = (pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True))
    comparison = Comparison(_summary(run), run.records, agreement, findings)
    if out is not None:
        comparison.save(out)
        store.clear()
    return comparison


def _summary(run: Run) -> dict[str, Any]:
    plan, problems = run.plan, sum(bool(record["problem"]) for record in run.records.values())
    scenarios = {
        name: {
            "settings": scenario.description,
            "real": scenario.real,
            "replicates": scenario.replicates[-1],
            "methods": list(run.tokens[name]),
            "reference": plan.reference if plan.reference in run.tokens[name] else next(iter(run.tokens[name])),
            "skipped": {method: why for where, method, why in run.skipped if where == name},
        }
        for name, scenario in plan.scenarios.items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "kind": "study",
        "converged": not problems,
        "num_fits": len(run.records),
        "num_reused": run.reused,
        "seed": int(plan.seed),
        "fdr": float(plan.fdr),
        "scenarios": scenarios,
        "methods": {name: {"definition": each.description, "rule": each.rule} for name, each in plan.methods.items()},
        "versions": {name: version(name) for name in LIBRARIES},
        "seeds": [plan.seed_of(number) for number in range(1 + max(cell.replicate for cell in run.records))],
    }


def _status(metrics: dict[str, float]) -> str:
    if metrics["failed"]:
        return "failed"
    if metrics.get("refused"):
        return "refused"
    return "converged" if metrics["converged"] else "not converged"


def _averaged(values: pd.DataFrame, name: str) -> pd.DataFrame:
    grouped = values.groupby(KEYS, sort=False)["value"]
    return grouped.agg(**{name: "mean", "se": "sem", "replicates": "size"}).reset_index()
