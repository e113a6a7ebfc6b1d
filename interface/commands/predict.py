"""Predict new samples from a saved fit, or write its weights for PLINK's --score."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import priorzoo as pz
from priorzoo.commands.common import Parser
from priorzoo.inference.results.atomic import write_whole
from priorzoo.inference.results.tsv import write_table
from priorzoo.inputs.errors import InputError

# The first lines of the two tables, for one trait or many.
PREDICTIONS = r"sample\t(trait\t)?prediction\tlower\tupper"
WEIGHTS = r"variant\teffect_allele(\tweight|(\t\"?weight_[^\t]*)+)"
LONGEST_HEADER = 2**24


def main(argv: list[str]) -> int:
    parser = Parser("priorzoo predict", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a result of fit or finemap")
    add("genotypes", nargs="?", help="of the new samples, in any order of variants and any known format")
    add("--out", type=Path, metavar="FILE", help="takes sample prediction lower upper, and trait if there are many")
    add("--covariates", type=Path, metavar="FILE", help="of the new samples, if the fit had any")
    add("--weights", type=Path, metavar="FILE", help="takes variant effect_allele weight, with a weight for each trait")
    args = parser.parse_intermixed_args(argv)
    if bool(args.genotypes) != bool(args.out) or not (args.out or args.weights) or (args.covariates and not args.out):
        parser.error("give GENOTYPES with --out, or --weights, or both")
    if args.out and args.weights and args.out.resolve() == args.weights.resolve():
        parser.error("--out and --weights must be different files")
    for path, headings in [(args.out, PREDICTIONS), (args.weights, WEIGHTS)]:
        if path:
            _check_replaceable(path, headings)

    fit, tables = pz.open_fit(args.folder), {}
    if args.out:
        table = fit.predict(args.genotypes, args.covariates)
        tables[args.out], count = table.reset_index(), table.index.get_level_values(0).nunique()
        print(f"{count:,} samples", "{matched:,} of {wanted:,} variants matched".format(**table.attrs), sep="; ")
    if args.weights:
        tables[args.weights], options = _for_plink(fit)
    write_whole({path: partial(write_table, table) for path, table in tables.items()})
    if args.out:
        print(f"Predictions: {args.out}")
    if args.weights:
        print(f"Weights: {args.weights}\nFor plink2 --score FILE", *options)
    if left_out := fit.summary.get("prediction_leaves_out"):
        print(f"These leave out {' and '.join(left_out)}, which the fit allowed for.")
    if args.weights and "normal_scores" in fit.layout:
        print("The weights are for the trait's normal scores.")
    return 0 if fit.converged else 3


def _for_plink(fit: Any) -> tuple[Any, list[str]]:
    """The table of weights, and the options with which --score reads it."""
    import pandas as pd

    from priorzoo.inference.results.prediction import weights

    coding = fit.summary["data"]["coding"]
    options = ["cols=+scoresums"] if coding == "additive" else ["cols=+scoresums", coding]
    if not fit.summary.get("many_traits"):
        return weights(fit.variants), ["1 2 3 header", *options]
    effects = pd.DataFrame(fit.details["effect"].values, columns="weight_" + fit.traits["trait"])
    table = weights(fit.variants.assign(effect=0)).drop(columns="weight").join(effects)
    return table, ["1 2 header-read", *options, f"--score-col-nums 3-{2 + effects.shape[1]}"]


def _check_replaceable(path: Path, headings: str) -> None:
    """Only an earlier table of the same kind is replaced, so that a slip cannot cost an input."""
    try:
        with path.open("rb") as file:
            if not re.fullmatch(f"({headings})?", file.readline(LONGEST_HEADER).decode(errors="replace").strip()):
                raise InputError(f"Cannot write {path}: it holds something else. Name a new file.")
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
