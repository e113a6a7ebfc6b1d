"""Usage: run_nuts.py WORKLOAD DRAWS OUT.npz

One chain of stock NumPyro NUTS on a non-centred horseshoe that expects 5 signals. The time leaves out the warm-up.
"""

import sys
import time
from pathlib import Path

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from bed_reader import open_bed
from numpyro.infer import MCMC, NUTS


def model(X, y):
    n, p = X.shape
    sigma = numpyro.sample("sigma", dist.HalfNormal(1.0))
    global_scale = numpyro.sample("global_scale", dist.HalfCauchy(5 / (p - 5) / n**0.5))
    with numpyro.plate("variant", p):
        scales = global_scale * numpyro.sample("local_scale", dist.HalfCauchy(1.0))
        effects = numpyro.deterministic("effect", sigma * scales * numpyro.sample("unit_effect", dist.Normal()))
    numpyro.sample("y", dist.Normal(X @ effects, sigma), obs=y)


numpyro.enable_x64()
workload, length = Path(sys.argv[1]), int(sys.argv[2])
X = open_bed(workload / "genotypes.bed").read(dtype="float64")
y = pd.read_csv(workload / "phenotypes.tsv", sep="\t")["y"].to_numpy()
data = [jax.numpy.asarray((values - values.mean(0)) / values.std(0)) for values in (X, y)]
mcmc = MCMC(NUTS(model), num_warmup=300, num_samples=length, progress_bar=False)
mcmc.warmup(jax.random.key(0), *data)
jax.block_until_ready(mcmc.post_warmup_state)
start = time.process_time()
mcmc.run(mcmc.post_warmup_state.rng_key, *data)
draws = jax.device_get(mcmc.get_samples())
np.savez(sys.argv[3], seconds=time.process_time() - start, global_scale=draws["global_scale"], effect=draws["effect"])
