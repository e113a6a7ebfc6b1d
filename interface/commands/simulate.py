"""Write a simulated study and its truth. The options are the settings of a scenario in a study file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from priorzoo.commands.common import Parser
from priorzoo.inference.results.folders import CONTENTS, replacing
from priorzoo.inputs.errors import InputError

SIMULATED = ".simulated"
OPTIONS: dict[str, list[tuple[str, type, str]]] = {
    "the study": [
        ("n", int, "samples; with --genotypes, all by default"),
        ("p", int, "variants, or those of each locus; with --genotypes, all by default"),
        ("signals", int, "variants with an effect"),
        ("pve", float, "the share of the variance that the variants explain"),
        ("background", float, "the share of the PVE from small effects of all variants (default: 0)"),
        ("genotypes", Path, "your own, in place of simulated ones"),
        ("maf", float, "the lowest minor allele frequency to take from them"),
        ("test-samples", int, "more samples, in files of their own, to judge predictions by"),
        ("prevalence", float, "with --binary, the share of cases (default: 0.5)"),
    ],
    "groups and annotations": [
        ("groups", int, "runs of neighbouring variants"),
        ("active-groups", int, "those that hold the signals (default: a tenth)"),
        ("annotations", int, "marks, each on a fifth of the variants"),
        ("informative", int, "the marks that favour signals (default: 1)"),
        ("enrichment", float, "the log odds ratio of each such mark (default: 2, or with --loci 1)"),
    ],
    "many traits": [
        ("traits", int, "their number"),
        ("hotspots", int, "the signals that act on several traits (default: all)"),
        ("hotspot-size", int, "the traits of each (default: a quarter)"),
    ],
    "many loci, for priorzoo torus": [
        ("loci", int, "their number"),
        ("intercept", float, "the log odds that a variant with no mark is a signal (default: -4)"),
        ("annotated", float, "the share of variants with the mark (default: 0.3)"),
        ("effect-sd", float, "of one allele, in residual standard deviations (default: 0.6)"),
    ],
}


def main(argv: list[str]) -> int:
    parser = Parser("priorzoo simulate", description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--binary", action="store_const", const=True, help="cases and controls")
    for title, options in OPTIONS.items():
        add = parser.add_argument_group(title).add_argument
        for name, kind, meaning in options:
            add(f"--{name}", type=kind, metavar={int: "N", float: "X", Path: "FILE"}[kind], help=meaning)
    add = parser.add_argument_group("a study that breaks the plain model").add_argument
    add("--world", metavar="NAME", help="such as infinitesimal, borrowed_panel, relatives or few_cases")
    add("--set", action="append", metavar="NAME=VALUE", help="a setting of the world, as in panel_samples=200")
    settings = {name: value for name, value in vars(parser.parse_args(argv)).items() if value is not None}
    folder, seed = settings.pop("out"), settings.pop("seed")
    if "set" in settings and "world" not in settings:
        raise InputError("--set applies only with --world.")
    for assignment in settings.pop("set", []):
        name, value = _read_assignment(assignment)
        if name in settings:
            raise InputError(f"{name} is given twice.")
        settings[name] = value

    from priorzoo.studies.scenarios import simulator

    study = simulator(settings)(seed)
    # These files are the inputs of other commands, whose results must not replace them. Only a simulation may.
    if os.path.exists(folder / SIMULATED) and os.access(folder, os.W_OK):
        (folder / SIMULATED).replace(folder / CONTENTS)
    with replacing(folder) as scratch:
        study.save(scratch)
        names = sorted(path.name for path in scratch.iterdir())
    (folder / CONTENTS).replace(folder / SIMULATED)
    print(f"Wrote {', '.join(names)} in {folder}.")
    return 0


def _read_assignment(assignment: str) -> tuple[str, Any]:
    """The value is read as a study file would read it, except that text needs no quotes."""
    name, _, text = (part.strip() for part in assignment.partition("="))
    if not (name and text):
        raise InputError(f"--set takes NAME=VALUE, not {assignment!r}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    return name.replace("-", "_"), value
