"""Simulate a small study, fit it, and set the findings beside the truth."""

from pathlib import Path

import priorzoo as pz
from priorzoo.commands.common import Parser, deliver
from priorzoo.inference.results.folders import check_writable

SAMPLES, VARIANTS, SIGNALS, PVE = 500, 2000, 5, 0.35


def main(argv: list[str]) -> int:
    parser = Parser("priorzoo demo", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR")
    folder = parser.parse_intermixed_args(argv).out
    check_writable(folder)
    study = pz.simulate(SAMPLES, VARIANTS, SIGNALS, PVE, seed=0)
    fit = pz.fit(study.data)
    table = fit.variants[["variant", "chromosome", "ppi", "effect", "effect_sd"]].assign(
        true_effect=study.effects.to_numpy()
    )
    print(
        f"Simulated {SIGNALS} signals with a PVE of {PVE}. They follow, with any other variant whose PPI is over 0.1."
    )
    print(f"Effects are in {fit.summary['effect_scale']}.\n")
    shown = table[(table["true_effect"] != 0) | (table["ppi"] > 0.1)]
    print(shown.to_string(index=False, float_format="{:.3f}".format), end="\n\n")
    return deliver(fit, folder)
