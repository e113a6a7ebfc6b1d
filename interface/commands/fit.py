"""Fit a sparse regression to genotype and phenotype files, and write its tables, draws and report."""

from pathlib import Path

import priorzoo as pz
from priorzoo.commands.common import Parser, deliver
from priorzoo.inference.results.folders import check_writable
from priorzoo.inputs.errors import InputError


def main(argv: list[str]) -> int:
    parser = Parser("priorzoo fit", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("genotypes", help="a PLINK .bed file, with its .bim and .fam beside it")
    add("phenotypes", help="a table with a row for each sample")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--trait", metavar="NAME", help="the column to fit, if there are several")
    add("--prior", default="pve", metavar="NAME", help="see priorzoo priors (default: pve); FILE.py:CLASS for your own")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help='a setting of the prior, such as "inclusion=Beta(1, 99)"',
    )
    add("--covariates", type=Path, metavar="FILE", help="a table with a row for each sample")
    add("--groups", type=Path, metavar="FILE", help="a table of variants and their groups")
    add("--annotations", type=Path, metavar="FILE", help="a table of variants and their annotations")
    add("--coding", default="additive", choices=["additive", "dominant", "recessive"])
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--binary", action="store_const", const=True, help="the trait is case-control (default: if it is 0/1 or 1/2)"
    )
    kind.add_argument("--continuous", action="store_const", const=False, dest="binary", help="the trait is a quantity")
    add("--method", default="auto", metavar="M", help="auto (the default), gibbs, nuts or exact")
    add("--seed", type=int, default=0, metavar="N")
    add("--tolerance", type=float, default=0.02, metavar="E", help="the Monte Carlo error to reach (default: 0.02)")
    add("--max-steps", type=int, metavar="N", help="the budget of each chain")
    add(
        "--max-seconds",
        type=float,
        metavar="S",
        help="a time limit; if it is reached, the seed no longer fixes the result",
    )
    args = parser.parse_args(argv)

    from priorzoo.commands.prior_options import read_prior

    check_writable(args.out)
    prior = read_prior(args.prior, args.set)
    for name in ("groups", "annotations"):
        if getattr(args, name) and name not in prior.required():
            raise InputError(f"The prior {args.prior} does not use --{name}. See priorzoo priors for those that do.")
    options = {name: getattr(args, name) for name in ("groups", "annotations", "coding", "binary")}
    data = pz.load(args.genotypes, args.phenotypes, args.trait, args.covariates, **options)
    options = {name: getattr(args, name) for name in ("method", "seed", "tolerance", "max_steps", "max_seconds")}
    return deliver(pz.fit(data, prior, **options), args.out)
