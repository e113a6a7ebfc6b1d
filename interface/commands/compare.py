"""Compare priors and baselines as a study file describes, and write the tables and a report."""

import sys
from pathlib import Path

import priorzoo as pz
from priorzoo.commands.common import Parser
from priorzoo.inference.results.folders import REPORT


def main(argv: list[str]) -> int:
    parser = Parser("priorzoo compare", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("study", metavar="STUDY.toml", help="or which-prior or worlds, the studies that come with priorzoo")
    add("--out", type=Path, required=True, metavar="DIR", help="the same command again reuses the fits that are done")
    add("--workers", type=int, metavar="N", help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, to use a cluster")
    args = parser.parse_args(argv)
    try:
        comparison = pz.compare(args.study, args.out, scheduler=args.scheduler, workers=args.workers)
    except KeyboardInterrupt:
        print("priorzoo: Interrupted. The fits that are done are kept, and the same command resumes.", file=sys.stderr)
        return 130

    from priorzoo.studies.plots import MAIN
    from priorzoo.studies.report import conclusions, verdict

    means = comparison.table()
    for name in means.index.unique("scenario"):
        table = means.loc[name].filter(MAIN).dropna(axis=1, how="all").rename_axis(index=None, columns=name)
        print(table.to_string(float_format="{:.3f}".format, na_rep=""), *conclusions(comparison, name), "", sep="\n")
    if reused := comparison.summary["num_reused"]:
        print(f"{reused:,} fits were done already.")
    print(verdict(comparison) + " See fits.tsv." * (not comparison.converged), f"Report: {args.out / REPORT}", sep="\n")
    return 0 if comparison.converged else 3
