"""What the commands share."""

import argparse
import shutil
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import priorzoo as pz
from priorzoo.inference.results.folders import REPORT, replacing
from priorzoo.inputs.errors import InputError

if TYPE_CHECKING:
    from priorzoo.diagnostics.verdict import Verdict
    from priorzoo.inference.results.fit import Fit

_COMMAND: ContextVar[list[str]] = ContextVar("command")


class Parser(argparse.ArgumentParser):
    def parse_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Also remembers the words, which `deliver` records so that the fit can be repeated."""
        _COMMAND.set([*self.prog.split(), *map(str, args)])
        return super().parse_intermixed_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def save_with_report(fit: "Fit", folder: Path) -> "Verdict":
    with replacing(folder) as scratch:
        fit.write(scratch)
        return pz.report(fit, scratch / REPORT)


def checkpoints_of(folder: Path) -> Path:
    real = folder.resolve()
    return real.with_name(f".{real.name}.checkpoints")


def deliver(fit: "Fit", folder: Path) -> int:
    """Save the fit with its report, print what it found, and return the exit status."""
    from priorzoo.diagnostics.findings import headline_figures, losses, top_variants, without_blank_labels
    from priorzoo.diagnostics.many_traits import ManyTraitFit, findings, leading_table
    from priorzoo.diagnostics.regions import numbered_signals, one_row_a_set

    fit = replace(fit, summary=fit.summary | {"command": _COMMAND.get()})
    verdict = save_with_report(fit, folder)
    if fit.converged:  # otherwise the same command, with a larger budget, can go on
        shutil.rmtree(checkpoints_of(folder), ignore_errors=True)
    if isinstance(fit, ManyTraitFit):
        table, lines = leading_table(fit), findings(fit)
    else:
        table = numbered_signals(fit).head(10) if len(fit.tables.get("signals", ())) else top_variants(fit, 10)
        lines = [*losses(fit), *headline_figures(fit)]
    if "finemap" in fit.summary and len(fit.tables["credible_sets"]):
        table = one_row_a_set(fit.tables["credible_sets"])
    print(*lines, "", sep="\n")
    print(without_blank_labels(table).to_string(index=False, float_format="{:.3g}".format), "", verdict, sep="\n")
    print(f"Report: {folder / REPORT}")
    return 0 if fit.converged else 3
