#!/usr/bin/env python3
"""Time whole `priorzoo fit` commands to convergence, report included, on all cores and with nothing compiled yet."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from torus import run


def fit(label, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{scratch}/cache"
        done = run(
            [sys.executable, "-m", "priorzoo", "fit", *map(str, arguments), "--out", "out"], Path(scratch), False
        )
        pve = json.loads(Path(scratch, "out", "summary.json").read_text())["pve"]["mean"]
    print(f"{label:24}{done.wall_seconds:7.1f} s{done.cpu_seconds:7.1f} CPU s{done.megabytes:6.0f} MB  PVE {pve:.3f}")


def gemma_bslmm(mice):
    with tempfile.TemporaryDirectory() as scratch:
        trait = pd.read_csv(mice / "phenotypes.tsv", sep="\t")["CD8_train"]  # in the order of the .fam file
        trait.to_csv(f"{scratch}/y", index=False, header=False, na_rep="NA")
        done = run(["gemma", "-bfile", str(mice / "mouse_hs1940"), "-p", "y", "-bslmm", "1"], Path(scratch), False)
    print(f"{'GEMMA bslmm, half':24}{done.wall_seconds:7.1f} s{done.cpu_seconds:7.1f} CPU s{done.megabytes:6.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, nargs="*", help="folders written by workloads.py")
    parser.add_argument("--mice", type=Path, help="a folder with GEMMA's mouse_hs1940.bed, and phenotypes.tsv")
    parser.add_argument("--gemma", action="store_true", help="also run GEMMA's BSLMM on the mice at its defaults")
    options = parser.parse_args()
    for folder in map(Path.resolve, options.workload):
        fit(folder.name, folder / "genotypes.bed", folder / "phenotypes.tsv")
    if options.mice:
        files = [options.mice.resolve() / name for name in ("mouse_hs1940.bed", "phenotypes.tsv")]
        fit("mice", *files, "--trait", "CD8")
        fit("mice bslmm, half", *files, "--trait", "CD8_train", "--prior", "bslmm")
        if options.gemma:
            gemma_bslmm(options.mice.resolve())
