"""Fine-map a locus, or every locus of a genome: the posterior over small models, and a credible set for each signal."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

import priorzoo as pz
from priorzoo.commands.common import REPORT, checkpoints_of, deliver
from priorzoo.commands.data_options import given, read_data, refuse
from priorzoo.commands.fit import OPTIONS, make_parser
from priorzoo.inference.results.folders import check_writable
from priorzoo.inputs.errors import InputError

SCAN = ("threshold", "prune", "window")
SHOWN_SETS = 30


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)

    from priorzoo.commands.prior_options import choose_prior

    check_writable(args.out)
    if not args.scan:
        refuse(given(args, *SCAN), "applies only with --scan")
    options = given(args, *OPTIONS, "max_signals")
    prior = choose_prior(args, is_locus=True)
    if not (args.scan or args.regions or args.all_traits):
        refuse(given(args, "scheduler", "workers"), "applies only with --scan, --regions or --all-traits")
        return deliver(pz.finemap(read_data(args), prior, checkpoints=checkpoints_of(args.out), **options), args.out)
    # Left open, the prior can follow a locus in which no annotation varies.
    options |= given(args, "scheduler", "workers") | {"prior": prior if args.prior or args.set else None}
    try:
        return _summarise((_each_trait if args.all_traits else _each_locus)(args, options | {"decorate": _add_report}))
    except KeyboardInterrupt:
        print("priorzoo: Interrupted. The same command will go on from the fits that are done.", file=sys.stderr)
        return 130


def _parser() -> ArgumentParser:
    parser = make_parser("priorzoo finemap", __doc__)
    add = parser.add_argument
    add(
        "--prior",
        metavar="NAME",
        help="see priorzoo priors (default: mixed; with annotations, codata-spike-slab with a background)",
    )
    add("--max-signals", type=int, metavar="M", help="the cap (default: 10, raised for as long as it hides a signal)")
    many = parser.add_argument_group("many fits, side by side")
    add = many.add_mutually_exclusive_group().add_argument
    add("--scan", action="store_true", help="find the loci of a genome, and fine-map each")
    add("--regions", type=Path, metavar="FILE", help="fine-map each of these: chromosome, start and end, or a BED file")
    add("--all-traits", action="store_true", help="fine-map each column of the phenotypes")
    add = many.add_argument
    add("--threshold", type=float, metavar="P", help="the p-value of a hit (default: 5e-8)")
    add("--prune", type=float, metavar="R2", help="the r² at which a lead takes in a hit (default: 0.2)")
    add("--window", type=int, metavar="BP", help="the margin of a locus on each side (default: 250000)")
    add("--workers", type=int, metavar="N", help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, to use a cluster")
    return parser


def _each_locus(args: Namespace, options: dict[str, Any]) -> Any:
    from priorzoo.inputs.selection.regions import read_regions

    regions = read_regions(args.regions) if args.regions else None
    # Only the variants of the regions need be read.
    study = read_data(args, pz.GenomeStatistics, **({"region": regions} if regions and not args.region else {}))
    return pz.finemap_genome(study, args.out, regions, **given(args, *SCAN), **options)


def _each_trait(args: Namespace, options: dict[str, Any]) -> Any:
    from priorzoo.inference.finemap.many.genome import finemap_each
    from priorzoo.inputs.files.load import open_genotypes
    from priorzoo.inputs.files.tables import read_table
    from priorzoo.inputs.selection.loci import Piece

    if args.trait or args.sumstats or not args.phenotypes:
        raise InputError("--all-traits needs GENOTYPES and PHENOTYPES, and no --trait or --sumstats.")
    source = open_genotypes(args.genotypes)

    def piece(trait: str) -> Piece:
        return Piece.of(read_data(args, genotypes=source, trait=trait))

    pieces = {trait: partial(piece, trait) for trait in read_table(args.phenotypes, "sample")}
    return finemap_each(pieces, args.out, "trait", {}, {}, **options)


def _add_report(result: Any, folder: Path) -> None:
    from priorzoo.diagnostics.regions import report_collection

    (pz.report if isinstance(result, pz.Fit) else report_collection)(result, folder / REPORT)


def _summarise(collection: Any) -> int:
    from priorzoo.diagnostics.findings import unresolved_lines
    from priorzoo.diagnostics.regions import one_row_a_set

    sets, summary = one_row_a_set(collection.tables["credible_sets"]), collection.summary
    if "scan" in summary:
        print(
            "{hits:,} variants pass p < {threshold:g}; {hits_in_no_locus:,} are in no locus".format(**summary["scan"])
        )
        if (heritability := summary["scan"]["heritability"]) is not None:
            print(f"The scan is a mixed model, with a heritability of {heritability:.2g}")
    if summary.get("empty_regions"):
        print(f"{len(summary['empty_regions']):,} regions hold no variant")
    print(f"{len(collection.tables['fits']):,} fits, {len(sets):,} credible sets")
    if len(sets):
        print(f"Effects are in {summary['effect_scale']}")
        print("", sets.head(SHOWN_SETS).to_string(index=False, float_format="{:.3g}".format), "", sep="\n")
    print(
        *unresolved_lines(collection.tables["unresolved"]),
        *(f"Do not rely on {problem}" for problem in summary["problems"]),
        f"Report: {collection.folder / REPORT}",
        sep="\n",
    )
    return 0 if collection.converged else 3
