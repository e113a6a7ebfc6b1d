#!/usr/bin/env python3
"""Time every prior at its defaults until it has converged, and two of them on a binary trait, in CPU seconds.

"compile" is a first call that stops at once, "fit" a second that converges, and "whole" the ratio of their sum.
Groups are runs of 10 variants, the 5 annotations are noise, and the cases are the samples above the median. Each ratio
is to the family's plain member on the continuous trait: spike-slab for those with indicators, and otherwise horseshoe.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import priorzoo as pz

PLAIN = {"ppi": "spike-slab", "weight": "horseshoe"}


def study(workload, binary):
    data = pz.load(workload / "genotypes.bed", workload / "phenotypes.tsv")
    trait = data.trait > np.median(data.trait) if binary else data.trait
    annotations = np.random.default_rng(0).normal(size=(data.num_variants, 5))
    return pz.Data(data.genotypes.codes.T, trait, groups=np.arange(data.num_variants) // 10, annotations=annotations)


def timed(data, name, limit):
    start = time.process_time()
    return pz.fit(data, name, max_seconds=limit, progress=False), time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="one folder written by workloads.py")
    parser.add_argument("prior", nargs="*")
    parser.add_argument("--max-seconds", type=float)
    options, cache = parser.parse_args(), tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name  # so that nothing is compiled yet
    studies, plain = {binary: study(options.workload, binary) for binary in (False, True)}, {}
    rows = [(name, False) for name in dict.fromkeys([*PLAIN.values(), *(options.prior or pz.PRIORS)])]
    print(f"{'prior':40}{'compile':>8}{'fit':>8}{'ratio':>7}{'whole':>7}{'steps':>8}")
    for name, binary in rows + [(name, True) for name in PLAIN.values()]:
        compiling = timed(studies[binary], name, 0.001)[1]
        fit, seconds = timed(studies[binary], name, options.max_seconds)
        base = plain.setdefault(next(column for column in PLAIN if column in fit.variants), (seconds, compiling))
        print(
            f"{name + ', binary' * binary:40}{compiling:8.1f}{seconds:8.1f}{seconds / base[0]:7.1f}"
            f"{(seconds + compiling) / sum(base):7.1f}{fit.summary['steps']:8}",
            *fit.summary["problems"],
            flush=True,
        )
