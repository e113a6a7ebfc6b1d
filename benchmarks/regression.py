#!/usr/bin/env python3
"""Time the tuned kernels beside GEMMA, millipede and stock NUTS, to the same accuracy and under the same prior.

Two groups: cost = CPU seconds times the variance of the PPIs between seeds, summed over variants; lower is better.
One group: bulk effective draws in a CPU second. Our times are whole calls of `fit` with the kernel compiled, so they
include set-up, warm-up and the tables. The peers' cover their samplers alone. Everything runs on one core.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent


def load(workload):
    import priorzoo as pz

    return pz.load(workload / "genotypes.bed", workload / "phenotypes.tsv")


def timed_fits(data, prior, seeds, steps):
    """Fits of a fixed length, since stopping on the estimated error would favour lucky runs."""
    import priorzoo as pz

    pz.fit(data, prior, max_seconds=0.001)
    for seed in range(seeds):
        start = time.process_time()
        fit = pz.fit(data, prior, seed=seed, tolerance=1e-6, max_steps=steps)
        yield fit, time.process_time() - start


def cost(ppis, seconds):
    return np.var(ppis, axis=0, ddof=1).sum() * np.mean(seconds)


def our_cost(data, prior, seeds, steps):
    return cost(*zip(*((fit.variants["ppi"], s) for fit, s in timed_fits(data, prior, seeds, steps)), strict=True))


def run_peer(python, script, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out.npz"
        subprocess.run([python, HERE / "peers" / script, *map(str, arguments), out], check=True)
        return dict(np.load(out))


def gemma(genotypes, trait, *options):
    """GEMMA's table of variants and its log. `trait` follows the rows of the .fam file."""
    with tempfile.TemporaryDirectory() as scratch:
        scratch = Path(scratch)
        pd.Series(trait).to_csv(scratch / "y", index=False, header=False, na_rep="NA")
        command = ["gemma", "-bfile", genotypes, "-p", scratch / "y", "-bslmm", 1, *options, "-outdir", scratch]
        subprocess.run([*map(str, command), "-o", "fit"], check=True, capture_output=True)
        return pd.read_csv(scratch / "fit.param.txt", sep="\t"), (scratch / "fit.log.txt").read_text()


def spike_slab(workload, options, steps, iterations):
    import priorzoo as pz

    data = load(workload)
    ours = our_cost(data, pz.SpikeSlab(inclusion=5 / data.num_variants, slab_scale=0.2), options.seeds, steps)
    if options.millipede is None:
        return [("cost", ours, "millipede is absent", np.nan)]
    theirs = cost(**run_peer(options.millipede, "run_millipede.py", workload, iterations, options.seeds))
    return [("cost", ours, "millipede", theirs)]


def pve(workload, options, steps, iterations):
    data = load(workload)
    ours = our_cost(data, "pve", options.seeds, steps)
    if shutil.which("gemma") is None:
        return [("cost", ours, "GEMMA is absent", np.nan)]
    settings = ["-rmin", 1, "-rmax", 1, "-w", iterations // 10, "-s", iterations]
    runs = [gemma(workload / "genotypes", data.trait, *settings, "-seed", seed + 1) for seed in range(options.seeds)]
    seconds = [60 * float(re.search(r"time on mcmc = (\S+)", log)[1]) for _, log in runs]
    return [("cost", ours, "GEMMA", cost([table["gamma"] for table, _ in runs], seconds))]


def rates(global_scale, effects, seconds):
    """Of draws (chain, draw) and (chain, draw, variant): for the scale, and the worst of the ten largest effects."""
    from arviz_stats.base import array_stats

    largest = effects[..., np.argsort(-np.abs(effects.mean(axis=(0, 1))))[:10]]
    return [np.min(array_stats.ess(draws, 0, 1, method="bulk")) / seconds for draws in (global_scale, largest)]


def horseshoe(workload, options, steps, draws):
    import priorzoo as pz

    ((fit, seconds),) = timed_fits(load(workload), pz.Horseshoe(expected_signals=5), 1, steps)
    kept = fit.draws["posterior"]
    spread = pd.Series(fit.details["variance"].values ** 0.5, fit.variants["variant"])[kept["variant"].values]
    ours = rates(kept["global_scale"].values, kept["effect"].values * spread.to_numpy(), seconds)
    peer = run_peer(sys.executable, "run_nuts.py", workload, draws) if draws else None
    theirs = rates(peer["global_scale"][None], peer["effect"][None], peer["seconds"]) if draws else [np.nan] * 2
    return list(zip(["ESS/s, scale", "ESS/s, effects"], ours, 2 * ["NUTS"], theirs, strict=True))


# By name: the comparison, the workload, the steps of each of our chains, and the length of the peer's run.
JOBS = {
    "spike-slab:locus": (spike_slab, "locus", 8000, 1500),
    "spike-slab:wide": (spike_slab, "wide", 8000, 1500),
    "pve:wide": (pve, "wide", 8000, 100_000),
    "pve:gwas": (pve, "gwas", 20_000, 200_000),
    "horseshoe:locus": (horseshoe, "locus", 2000, 1000),
    "horseshoe:wide": (horseshoe, "wide", 2000, 500),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="written by workloads.py")
    parser.add_argument("job", nargs="*", help=", ".join(JOBS))
    parser.add_argument("--millipede", metavar="PYTHON", help="a Python that has millipede-regression")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--core", type=int, default=0)
    options = parser.parse_args()
    os.sched_setaffinity(0, {options.core})
    for name in options.job or JOBS:
        compare, workload, *lengths = JOBS[name]
        for measure, ours, peer, theirs in compare(options.folder / workload, options, *lengths):
            ratio = theirs / ours if measure == "cost" else ours / theirs
            print(f"{name:18}{measure:16}ours {ours:<10.3g}{peer} {theirs:<10.3g}ratio {ratio:.3g}", flush=True)
