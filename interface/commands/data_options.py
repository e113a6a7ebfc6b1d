"""The options that say what a study is made of: summary statistics, filters and kinship."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import priorzoo as pz
from priorzoo.inputs.errors import InputError

FILTERS = ("region", "keep", "remove", "maf", "max_missing", "max_sample_missing")


def add_data_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("summary statistics, in place of genotypes and phenotypes").add_argument
    add("--sumstats", type=Path, metavar="FILE", help="variant and z, or output of PLINK 2, REGENIE, SAIGE or GWAS-SSF")
    add("--ld", type=Path, metavar="FILE", help="a matrix of correlations, or the genotypes of a reference panel")
    add("--n", type=float, metavar="N", help="the number of samples, unless the statistics give it")
    add("--column", action="append", metavar="MEANING=NAME", help="a heading that is not recognised, as in z=Z_EUR")
    add = parser.add_argument_group("filters and ancestry").add_argument
    add("--region", metavar="CHR[:START-END]", help="only the variants there")
    add("--keep", type=Path, metavar="FILE", help="only the samples listed")
    add("--remove", type=Path, metavar="FILE", help="none of the samples listed")
    add("--maf", type=float, metavar="F", help="the lowest minor allele frequency")
    add("--max-missing", type=float, metavar="F", help="the largest share of missing calls in a variant")
    add("--max-sample-missing", type=float, metavar="F", help="the largest share of missing calls in a sample")
    add("--pcs", type=int, metavar="K", help="add this many principal components of the genotypes as covariates")
    add("--kinship", type=Path, metavar="FILE", help="a matrix of GCTA, PLINK or GEMMA (default: from all genotypes)")
    add("--offset", type=Path, metavar="FILE", help="REGENIE's predictions for each chromosome, in place of kinship")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def refuse(names: Any, why: str) -> None:
    """Stop at the first of these options."""
    for name in names:
        raise InputError(f"--{name.replace('_', '-')} {why}.")


def read_data(args: Namespace, summary_kind: Any = None, **overrides: Any) -> Any:
    """A `Data`, or for summary statistics a `SummaryData` or `summary_kind`."""
    options = given(args, "groups", "annotations", *FILTERS)
    if args.sumstats is None:
        refuse(given(args, "ld", "n", "column"), "applies only with --sumstats")
        if args.phenotypes is None:
            raise InputError("Give GENOTYPES and PHENOTYPES, or --sumstats and --ld.")
        options |= given(args, "trait", "covariates", "coding", "binary", "pcs", "kinship", "offset") | overrides
        return pz.load(options.pop("genotypes", args.genotypes), args.phenotypes, **options)
    if args.genotypes is not None or args.ld is None:
        raise InputError(
            "--sumstats takes the place of GENOTYPES and PHENOTYPES, and needs a matrix or a panel as --ld."
        )
    misplaced = [
        *given(args, "covariates", "pcs", "kinship", "offset"),
        *["binary"] * bool(args.binary),
        *["coding"] * (args.coding != "additive"),
    ]
    refuse(misplaced, "does not apply to summary statistics")
    columns = {}
    for assignment in args.column or []:
        meaning, _, name = (part.strip() for part in assignment.partition("="))
        if not name or meaning in columns:
            raise InputError(f"--column takes MEANING=NAME, once for each meaning, not {assignment!r}.")
        columns[meaning] = name
    options |= {"columns": columns, "trait_name": args.trait or args.sumstats.name} | overrides
    return (summary_kind or pz.SummaryData)(args.sumstats, args.ld, args.n, **options)
