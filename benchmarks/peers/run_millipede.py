"""Usage: run_millipede.py WORKLOAD ITERATIONS SEEDS OUT.npz

millipede's weighted tempered Gibbs sampler with inclusion 5 / p and a slab scale of 0.2, once for each seed. It runs
under a Python that has millipede-regression, pandas and bed-reader. The times cover sampling and burn-in.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from bed_reader import open_bed
from millipede import NormalLikelihoodVariableSelector

workload, length, num_seeds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
torch.set_num_threads(1)
table = pd.DataFrame(open_bed(workload / "genotypes.bed").read(dtype="float64")).rename(columns=str)
table["y"] = pd.read_csv(workload / "phenotypes.tsv", sep="\t")["y"]
table = (table - table.mean()) / table.std(ddof=0)
ppis, seconds = [], []
for seed in range(num_seeds):
    selector = NormalLikelihoodVariableSelector(table, "y", S=5, tau=25.0, precompute_XX=True)
    start = time.process_time()
    selector.run(T=length, T_burnin=length // 10, verbosity=None, seed=seed)
    seconds.append(time.process_time() - start)
    ppis.append(selector.pip.to_numpy())
np.savez(sys.argv[4], ppis=ppis, seconds=seconds)
