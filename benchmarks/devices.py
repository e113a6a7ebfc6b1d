#!/usr/bin/env python3
"""Run each kind of kernel on a GPU and on the CPU from one seed, and compare their results and their times.

Samplers run one chain for a few steps, whose draws must agree up to rounding. Times leave out compilation.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

import priorzoo as pz
from priorzoo.inference.chains.ensemble import Chains
from priorzoo.inference.kernels.compiling import numerics
from priorzoo.inference.methods import choose_kernel
from priorzoo.inference.setup import set_up
from priorzoo.models.likelihood import Gaussian, Probit


def study(num_samples, num_variants, num_traits=1, binary=False):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (num_variants, num_samples), np.int8).T
    y = X[:, :50:10] @ rng.normal(0, 0.4, (5, num_traits)) + rng.normal(size=(num_samples, num_traits))
    if num_traits > 1:
        return pz.Data(X, y)
    codata = {"groups": np.arange(num_variants) // 10, "annotations": rng.normal(size=(num_variants, 5))}
    return pz.Data(X, y[:, 0] > np.median(y) if binary else y[:, 0], **codata)


def steps(data, name, method="gibbs", count=8):
    """The draws of the PVE in the first steps, and the seconds that each of the next ones takes."""
    with numerics(), ThreadPoolExecutor(1) as pool:
        problem = set_up(data, True, True, None).problem
        prior = pz.PRIORS[name]().completed(problem.predictors)
        kernel = choose_kernel(prior, Probit() if data.binary else Gaussian(), problem.predictors, method)
        chains = Chains(kernel, kernel.prepare(problem), 0, 1, pool)
        draws, start = chains.advance((1, count))[1]["pve"], time.perf_counter()
        chains.advance((1, count))
        return draws, (time.perf_counter() - start) / count


def fits(data, name, method):
    """The PPIs, and the seconds of a whole fit."""
    pz.fit(data, name, method=method, max_steps=1, progress=False)
    start = time.perf_counter()
    return pz.fit(data, name, method=method, progress=False).details["ppi"].values, time.perf_counter() - start


CASES = {
    "pve, 500 x 1,000": lambda: (steps, study(500, 1000), "pve"),
    "horseshoe, 500 x 1,000": lambda: (steps, study(500, 1000), "horseshoe"),
    "bslmm, binary": lambda: (steps, study(500, 1000, binary=True), "bslmm"),
    "g-prior": lambda: (steps, study(500, 1000), "g-prior"),
    "group-spike-slab": lambda: (steps, study(500, 1000), "group-spike-slab"),
    "codata-horseshoe, binary": lambda: (steps, study(500, 1000, binary=True), "codata-horseshoe"),
    "pve, binary, 300,000 x 500": lambda: (steps, study(300_000, 500, binary=True), "pve"),
    "horseshoe, binary, 300,000 x 500": lambda: (steps, study(300_000, 500, binary=True), "horseshoe"),
    "NUTS horseshoe, 500 x 1,000": lambda: (steps, study(500, 1000), "horseshoe", "nuts", 4),
    "NUTS horseshoe, 2,000 x 10,000": lambda: (steps, study(2000, 10_000), "horseshoe", "nuts", 2),
    "variational hotspot, 400 x 2,000 x 2,000": lambda: (fits, study(400, 2000, 2000), "hotspot", "variational"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="run the cases whose names hold one of these")
    wanted = parser.parse_args().words
    print(f"{'case':44}{'CPU ms':>10}{'GPU ms':>10}{'ratio':>8}{'difference':>12}")
    for label in (label for label in CASES if any(word in label for word in wanted)):
        (run, *arguments), found = CASES[label](), []
        for platform in ("cpu", "gpu"):
            with jax.default_device(jax.devices(platform)[0]):
                found.append(run(*arguments))
        (here, cpu), (there, gpu) = found
        print(
            f"{label:44}{1e3 * cpu:10.2f}{1e3 * gpu:10.2f}{cpu / gpu:8.3f}{np.abs(here - there).max():12.1e}",
            flush=True,
        )
