"""The `priorzoo` command. Each subcommand is a module with a `main`, imported only when it is run."""

import sys
from importlib import import_module

from priorzoo.inputs.errors import InputError

COMMANDS = {
    "compare": "compare priors and baselines on simulated traits, or on a real one by cross-validation",
    "demo": "simulate a small study, fit it and compare with the truth",
    "finemap": "find the credible sets of a locus or a genome, from genotypes or summary statistics",
    "fit": "fit a sparse regression to genotype and phenotype files",
    "predict": "score new samples with a saved fit, or write its weights for PLINK",
    "priors": "list the priors and their settings",
    "report": "write the report of a saved fit again",
    "simulate": "write a simulated study and its truth, on simulated genotypes or your own",
    "torus": "estimate enrichment by EM, with the flags of the TORUS program",
}
USAGE = "\n".join(
    [
        "usage: priorzoo COMMAND [--help] ...\n\nBayesian variable selection for genetics.\n",
        *(f"  {name:10}{purpose}" for name, purpose in COMMANDS.items()),
        "\nExit status: 0 done, 2 bad input, 3 finished but not converged.",
    ]
)


def main(argv: list[str] | None = None) -> int:
    command, *words = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help"):
        print(USAGE)
        return 0
    try:
        if command not in COMMANDS:
            raise InputError(f"Unknown command {command!r}. Choose from {', '.join(COMMANDS)}.")
        return import_module(f"priorzoo.commands.{command}").main(words)
    except InputError as error:
        print(f"priorzoo: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("priorzoo: Interrupted. Nothing was written.", file=sys.stderr)
        return 130
