"""Fit a sparse regression to genotype and phenotype files, and write its tables, draws and report."""

from argparse import BooleanOptionalAction
from pathlib import Path

import priorzoo as pz
from priorzoo.commands.common import Parser, checkpoints_of, deliver
from priorzoo.commands.data_options import add_data_options, given, read_data
from priorzoo.inference.results.folders import check_writable
from priorzoo.inputs.errors import InputError

OPTIONS = ("method", "seed", "tolerance", "max_steps", "max_seconds", "transform")


def make_parser(name: str, description: str) -> Parser:
    parser = Parser(name, description=description, allow_abbrev=False, conflict_handler="resolve")
    add = parser.add_argument
    add("genotypes", nargs="?", help="PLINK 1 or 2, VCF, BCF, BGEN or a table of dosages")
    add("phenotypes", nargs="?", help="a table with a row for each sample")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--trait", metavar="NAME", help="the column to fit, if there are several")
    add("--all-traits", action="store_true", help="fit every column together (default prior: hotspot)")
    add("--prior", metavar="NAME", help="see priorzoo priors (default: mixed); FILE.py:CLASS for your own")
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
    add(
        "--transform",
        action=BooleanOptionalAction,
        help="fit the trait's normal scores (default: if its skew would make false signals of rare variants)",
    )
    add("--method", default="auto", metavar="M", help="auto (the default), gibbs, nuts, exact or variational")
    add("--seed", type=int, default=0, metavar="N")
    add("--tolerance", type=float, default=0.02, metavar="E", help="the Monte Carlo error to reach (default: 0.02)")
    add("--max-steps", type=int, metavar="N", help="the budget of each chain")
    add(
        "--max-seconds",
        type=float,
        metavar="S",
        help="a time limit; if it is reached, the seed no longer fixes the result",
    )
    add_data_options(parser)
    return parser


def main(argv: list[str]) -> int:
    args = make_parser("priorzoo fit", __doc__).parse_intermixed_args(argv)

    from priorzoo.commands.prior_options import choose_prior

    check_writable(args.out)
    args.prior = args.prior or ("hotspot" if args.all_traits else None)
    prior = choose_prior(args, is_locus=False)
    if args.all_traits and args.sumstats:
        raise InputError("--all-traits does not apply to summary statistics.")
    data = read_data(args, **({"all_traits": True} if args.all_traits else {}))
    options = given(args, *OPTIONS)
    fit = pz.fit(data, prior, checkpoints=checkpoints_of(args.out), **options)
    del data  # saving and the report can then use the genotypes' memory
    return deliver(fit, args.out)
