"""Time `priorzoo fit --all-traits` on the `hotspots` workload beside atlasqtl, and on ten times as many traits.

Run as `python -m benchmarks.hotspots FOLDER [--rscript PATH]`. Every process gets one core.

atlasqtl takes hundreds of iterations. Unless --whole is given, two short runs give its time for one, which is scaled
to the 417 that it takes on seed 1. Its accuracy then goes unmeasured.
"""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from bed_reader import open_bed

from benchmarks.torus import Run, run
from benchmarks.workloads import hotspots

SAMPLES, VARIANTS, TRAITS, ACTIVE = 400, 2000, 2000, 20
SHORT_RUNS, ITERATIONS = (12, 20), 417  # both past its 10 iterations of annealing


def workload(root: Path, traits: int, seed: int) -> Path:
    folder = root.resolve() / f"hotspots-{traits}-seed{seed}"
    if not (folder / "truth.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        hotspots(SAMPLES, VARIANTS, traits, ACTIVE)(np.random.default_rng(seed), folder)
    return folder


def accuracy(ppi: np.ndarray, folder: Path) -> str:
    pairs, truth = pd.read_csv(folder / "truth.tsv", sep="\t"), np.zeros(ppi.shape, bool)
    truth[pairs["snp"].str[3:].astype(int) - 1, pairs["trait"].str[5:].astype(int) - 1] = True
    # Tied pairs enter the list together.
    found, everything = np.sort(ppi[truth]), np.sort(ppi, axis=None)
    precision = np.mean((len(found) - found.searchsorted(found)) / (everything.size - everything.searchsorted(found)))
    calls = truth[ppi > 0.5]
    return f"average precision {precision:.3f}; {1 - calls.mean():.1%} of {len(calls):,} calls at PPI > 0.5 false"


def ours(folder: Path) -> Run:
    words = ["fit", "genotypes.bed", "phenotypes.tsv", "--all-traits", "--out", "fit"]
    result = run([sys.executable, "-m", "priorzoo", *words], folder, False)
    summary = json.loads((folder / "fit" / "summary.json").read_text())
    with xr.open_dataset(folder / "fit" / "fit.nc", group="details", engine="h5netcdf") as details:
        print(
            f"{folder.name}: priorzoo, whole command: {result.cpu_seconds:.1f} CPU s, {result.megabytes:,.0f} MB, "
            f"{summary['annealing_steps'] + summary['steps']} sweeps; {accuracy(details['ppi'].values, folder)}",
            flush=True,
        )
    return result


def atlasqtl(rscript: str, folder: Path, whole: bool) -> float:
    """CPU seconds of its fit, without start-up or reading."""
    bed = open_bed(folder / "genotypes.bed")
    pd.DataFrame(bed.read(dtype="int8"), bed.iid, bed.sid).to_csv(folder / "genotypes.tsv", sep="\t")
    script, times = Path(__file__).resolve().parent / "many_traits" / "atlasqtl.R", []
    for most in (1000,) if whole else SHORT_RUNS:
        result = run([rscript, str(script), "genotypes.tsv", "phenotypes.tsv", str(most), "ppi.bin"], folder, True)
        seconds, iterations = map(float, result.output.split()[-2:])
        times.append(seconds)
    if whole:
        note = f"{iterations:.0f} iterations; {accuracy(np.fromfile(folder / 'ppi.bin').reshape(VARIANTS, -1), folder)}"
    else:
        each = (times[1] - times[0]) / (SHORT_RUNS[1] - SHORT_RUNS[0])
        seconds, note = (
            seconds + each * (ITERATIONS - iterations),
            f"scaled from {each:.2f} s an iteration to {ITERATIONS}",
        )
    print(f"{folder.name}: atlasqtl, fit alone: {seconds:,.0f} CPU s, {result.megabytes:,.0f} MB, {note}", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the workloads are written")
    parser.add_argument("--rscript", help="an Rscript that has atlasqtl")
    parser.add_argument("--whole", action="store_true", help="run atlasqtl to its end")
    parser.add_argument("--no-large", action="store_true", help="leave out the run with 20,000 traits")
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    folder = workload(args.folder, TRAITS, args.seed)
    small = ours(folder)
    if args.rscript:
        print(f"Ratio to atlasqtl: {atlasqtl(args.rscript, folder, args.whole) / small.cpu_seconds:.0f}")
    else:
        print("No --rscript was given, so there is no ratio to atlasqtl.")
    if not args.no_large:
        large = ours(workload(args.folder, 10 * TRAITS, args.seed))
        time, memory = large.cpu_seconds / small.cpu_seconds, large.megabytes / small.megabytes
        print(f"Ten times the traits: {time:.1f} times the time and {memory:.1f} times the memory")


if __name__ == "__main__":
    main()
