"""A world analysed as a user would: by `fit`, by `finemap`, or by a scan that fine-maps each locus that it finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from priorzoo.diagnostics.checks.diagnosis import diagnose
from priorzoo.inference.finemap.fitting import finemap
from priorzoo.inference.finemap.many.genome import finemap_genome
from priorzoo.inference.fitting import fit
from priorzoo.inference.results.fit import Fit
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.simulate.worlds import World
from priorzoo.models.prior import Prior

SINGLE_FITS: dict[str, Callable[..., Fit]] = {"fit": fit, "finemap": finemap}
ANALYSES = (*SINGLE_FITS, "scan")


@dataclass(frozen=True)
class Findings:
    """What an analysis tells its user.

    Attributes:
        sets: the IDs of the variants in each 95% credible set.
        leads: the ID of the lead of each signal that is listed at the FDR.
        problems: why it has not converged, or why the input was refused.
        doubts: the names of the checks that found a problem.
    """

    sets: list[list[str]] = field(default_factory=list)
    leads: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    refused: bool = False


def analyse(world: World, analysis: str, prior: Prior | None, fdr: float, **options: Any) -> Findings:
    """Run one of `ANALYSES` with the options of `fit`. A scan lists signals at the FDR locus by locus."""
    try:
        if analysis == "scan":
            fits, problems = _scan(world.data, prior, options)
        else:
            fits = [SINGLE_FITS[analysis](world.data, prior, progress=False, **options)]
            problems = fits[0].summary["problems"]
    except InputError as error:
        return Findings(problems=[str(error)], refused=True)
    return Findings(
        sets=[members.tolist() for each in fits for _, members in each.credible_sets().groupby("set")["variant"]],
        leads=[lead for each in fits for lead in each.discoveries(fdr, "signal")["lead"]],
        problems=problems,
        doubts=sorted({check.name for each in fits for check in diagnose(each).problems}),
    )


def _scan(data: Data, prior: Prior | None, options: dict[str, Any]) -> tuple[list[Fit], list[str]]:
    """The fit of each locus, and the problems of all."""
    with TemporaryDirectory() as folder:
        found = finemap_genome(data, Path(folder, "scan"), prior=prior, workers=1, **options)
        loci = found.tables["fits"]
        return [found.open(name) for name in loci["locus"][loci["folder"] != ""]], found.summary["problems"]
