#!/usr/bin/env python3
"""Fine-map simulated traits with priorzoo and with susieR, each in a fresh process on one core, and compare.

The traits have 1 to 5 causal variants that explain 20% of their variance, on the real genotypes given. Both sides are
timed in CPU seconds from the matrix in memory to the credible sets. Ours includes its imports and a cold compilation.

With --mismatch it fine-maps z-scores with LD that is borrowed or wrong instead, and counts stops and false sets.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SUSIE = """
folder <- commandArgs(TRUE)[1]
shape <- scan(file.path(folder, "shape"), quiet = TRUE)
read <- function(name, columns) matrix(readBin(file.path(folder, name), "double", shape[1] * columns), shape[1])
X <- read("X", shape[2]); Y <- read("Y", shape[3])
library(susieR)
seconds <- sum(system.time(sets <- lapply(seq_len(ncol(Y)), function(k) susie(X, Y[, k], L = 10)$sets$cs))[1:2])
listed <- function(items) paste0("[", paste(items, collapse = ","), "]")
sets <- listed(sapply(sets, function(own) listed(sapply(own, function(set) listed(set - 1)))))
cat('{"seconds":', seconds, ',"sets":', sets, "}")
"""

# Variants, samples of the panel (0 for the study's own LD), the leading z, and the share of flips (None to shuffle).
MISMATCHES = [(30, 0, 100, 0), (30, 500, 10, 0), (30, 100, 10, 0), (30, 500, 100, 0), (200, 500, 100, 0)]
MISMATCHES += [(30, 500, 10, 0.07), (30, 500, 10, 0.3), (30, 500, 10, None)]
STUDY_SIZE = 200_000


def mosaics(rng, X, count):
    """New samples, pieced together from those given."""
    stretch = np.cumsum(rng.random((count, X.shape[1])) < 0.004, axis=1)
    ancestors = np.take_along_axis(rng.integers(len(X), size=(count, stretch.max() + 1)), stretch, axis=1)
    ancestors = np.where(rng.random(stretch.shape) < 0.002, rng.integers(len(X), size=stretch.shape), ancestors)
    return X[ancestors, np.arange(X.shape[1])]


def mismatched_locus(rng, pool, count, panel_size, lead, flips):
    """z-scores from the pool's LD, the LD that the user brings, and 1 to 3 causal variants."""
    start = rng.integers(pool.shape[1] - count + 1)
    study = pool[:, start : start + count]
    panel = study[rng.choice(len(pool), panel_size, replace=False)] if panel_size else study
    varies = panel.std(axis=0) > 0
    own, ld, count = np.corrcoef(study[:, varies].T), np.corrcoef(panel[:, varies].T), varies.sum()
    causal = rng.choice(count, rng.integers(1, 4), replace=False)
    effects = rng.choice([-1, 1], len(causal)) * np.array([lead, *2 * [max(8, 0.3 * lead)]])[: len(causal)]
    unexplained = 1 - effects @ own[np.ix_(causal, causal)] @ effects / STUDY_SIZE
    scores = rng.multivariate_normal(own[:, causal] @ effects, unexplained * own, method="eigh")
    order = rng.permutation(count) if flips is None else np.arange(count)
    signs = np.where(rng.permutation(count) < round((flips or 0) * count), -1, 1)
    z = scores * np.sqrt((STUDY_SIZE - 2) / (STUDY_SIZE - scores**2))
    return z, (ld * signs * signs[:, None])[np.ix_(order, order)].round(6), set(causal)


def mismatch(rng, X: np.ndarray, repeats: int) -> None:
    import priorzoo as pz

    pool = mosaics(rng, X, 10_000)
    print("variants panel    z flips stops  sets false power")
    for case in MISMATCHES:
        stops, hits, found = 0, [], []
        for _ in range(repeats):
            z, ld, causal = mismatched_locus(rng, pool, *case)
            try:
                table = pz.finemap(pz.SummaryData(z, ld, STUDY_SIZE)).credible_sets()
            except pz.InputError:
                stops += 1
                continue
            hits += [bool(causal & set(members.index)) for _, members in table.groupby("set")]
            found += [variant in table.index for variant in causal]
        counts = f"{stops:6}{len(hits):6}{hits.count(False):6}{sum(found) / max(1, len(found)):6.2f}"
        print(f"{case[0]:8}{case[1]:6}{case[2]:5}{case[3]!s:>6}{counts}", flush=True)


def simulate(rng, X, num_causal, pve, draw):
    causal = np.sort(rng.choice(X.shape[1], num_causal, replace=False))
    genetic = X[:, causal] @ draw(num_causal)
    return np.sqrt(pve) * (genetic - genetic.mean()) / genetic.std() + np.sqrt(1 - pve) * rng.normal(
        size=len(X)
    ), causal


def run_ours(folder: Path) -> None:
    n, p, q = map(int, (folder / "shape").read_text().split())
    X, Y = np.fromfile(folder / "X").reshape(p, n).T, np.fromfile(folder / "Y").reshape(q, n)
    start = time.process_time()
    import priorzoo as pz

    def sets_of(y):
        table = pz.finemap(pz.Data(X, y)).tables["credible_sets"]
        return [members.astype(int).tolist() for _, members in table.groupby("set")["variant"]]

    found = {"sets": [sets_of(y) for y in Y], "seconds": time.process_time() - start}
    if q == 1:
        start = time.process_time()
        sets_of(Y[0])
        found["warm"] = time.process_time() - start
    print(json.dumps(found))


def compare(name: str, X: np.ndarray, traits: list, rscript: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        X.T.astype(float).tofile(f"{folder}/X")
        np.array([y for y, _ in traits]).tofile(f"{folder}/Y")
        Path(folder, "shape").write_text(f"{X.shape[0]} {X.shape[1]} {len(traits)}\n")
        Path(folder, "susie.R").write_text(SUSIE)
        commands = {"susieR": [rscript, f"{folder}/susie.R", folder]} if rscript else {}
        commands["priorzoo"] = [sys.executable, __file__, "--child", folder]
        environment = os.environ | {"XDG_CACHE_HOME": folder, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        results = {}
        for tool, command in commands.items():
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{tool} failed:\n{done.stderr}")
            results[tool] = json.loads(done.stdout)
    if "warm" in results["priorzoo"]:
        results["compiled"] = results["priorzoo"] | {"seconds": results["priorzoo"]["warm"]}
    for tool, result in results.items():
        pairs = [
            (set(members), set(causal))
            for own, (_, causal) in zip(result["sets"], traits, strict=True)
            for members in own
        ]
        power = sum(len(members & causal) for members, causal in pairs) / sum(len(causal) for _, causal in traits)
        coverage, size = np.mean([bool(a & b) for a, b in pairs]), np.median([len(members) for members, _ in pairs])
        ratio = f"{results['susieR']['seconds'] / result['seconds']:8.2f}" if rscript else ""
        print(
            f"{name:7}{tool:9}{len(pairs):5}{coverage:9.3f}{power:7.3f}{size:5.0f}{result['seconds']:8.1f}{ratio}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dosages", type=Path, help="tab-separated, may be gzipped: IID, then a column for each variant")
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="of an R that has susieR; '' for none")
    parser.add_argument("--traits", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--mismatch", type=int, metavar="LOCI", help="of each kind")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return run_ours(args.dosages)
    rng, X = np.random.default_rng(args.seed), np.loadtxt(args.dosages, str, delimiter="\t")[1:, 1:].astype(float)
    if args.mismatch:
        return mismatch(rng, X, args.mismatch)
    from workloads import genotypes  # not above, or its imports would escape the child's timer

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if not args.rscript:
        print("There is no R, so there is no ratio to susieR.")
    print("job    tool      sets coverage  power size   CPU s speed-up")
    traits = [simulate(rng, X, rng.integers(1, 6), 0.2, rng.standard_normal) for _ in range(args.traits)]
    compare("traits", X, traits, args.rscript)
    X = genotypes(rng, 20_000, 1000)
    return compare("tall", X, [simulate(rng, X, 10, 0.05, lambda count: rng.standard_t(3, count))], args.rscript)


if __name__ == "__main__":
    main()
