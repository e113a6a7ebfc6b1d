"""What the commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import priorzoo as pz
from priorzoo.inference.results.folders import replacing
from priorzoo.inputs.errors import InputError

if TYPE_CHECKING:
    from priorzoo.inference.results.fit import Fit

REPORT = "report.html"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def deliver(fit: "Fit", folder: Path) -> int:
    """Save the fit with its report, print what it found, and return the exit status."""
    from priorzoo.diagnostics.findings import headline_figures, losses, top_variants
    from priorzoo.diagnostics.many_traits import ManyTraitFit, findings, leading_table
    from priorzoo.diagnostics.regions import one_row_a_set

    with replacing(folder) as scratch:
        fit.write(scratch)
        pz.report(fit, scratch / REPORT)
    if isinstance(fit, ManyTraitFit):
        table, lines = leading_table(fit), findings(fit)
    else:
        table = fit.signals.head(10) if len(fit.tables.get("signals", ())) else top_variants(fit, 10)
        lines = [*losses(fit), *headline_figures(fit)]
    if "finemap" in fit.summary:
        lines.append(f"Credible sets: {fit.summary['finemap']['num_credible_sets']}")
        table = one_row_a_set(fit.tables["credible_sets"]) if fit.summary["finemap"]["num_credible_sets"] else table
    print(*lines, "", sep="\n")
    print(table.to_string(index=False, float_format="{:.3g}".format), "", pz.diagnose(fit), sep="\n")
    print(f"Report: {folder / REPORT}")
    return 0 if fit.converged else 3
