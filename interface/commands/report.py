"""Write the report of a saved fit again."""

from pathlib import Path

import priorzoo as pz
from priorzoo.commands.common import REPORT, Parser
from priorzoo.inference.results.folders import claim


def main(argv: list[str]) -> int:
    parser = Parser("priorzoo report", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args(argv).folder
    fit = pz.open_fit(folder)
    pz.report(fit, folder / REPORT)
    claim(folder, REPORT)
    print(pz.diagnose(fit), f"Report: {folder / REPORT}", sep="\n")
    return 0 if fit.converged else 3
