"""Where variational inference differs from Gibbs, on small copies of the `hotspots` workload.

Run as `python -m benchmarks.many_traits.variational`.

300 samples, 100 variants in LD and 60 traits. Three variants act on 30, 10 and 3 traits, by 0.15 to 0.4 residual
standard deviations. Each has a proxy, a copy in which 10% of the genotypes are changed, or 1% of them.
"""

import numpy as np
import pandas as pd

import priorzoo as pz
from benchmarks.workloads import genotypes

SAMPLES, VARIANTS, TRAITS, SIZES = 300, 100, 60, (30, 10, 3)
REPLICATES = 2


def compare(prior: str, altered: float, seed: int) -> dict:
    rng = np.random.default_rng(seed)
    X, Y = genotypes(rng, SAMPLES, VARIANTS).astype(float), rng.standard_normal((SAMPLES, TRAITS))
    causal = 10 + 30 * np.arange(len(SIZES))
    for variant, size in zip(causal, SIZES, strict=True):
        effects = rng.choice([-1, 1], size) * rng.uniform(0.15, 0.4, size) / X[:, variant].std()
        Y[:, rng.choice(TRAITS, size, replace=False)] += np.outer(X[:, variant], effects)
        X[:, variant + 1], changed = X[:, variant], rng.choice(SAMPLES, int(altered * SAMPLES), replace=False)
        X[changed, variant + 1] = (X[changed, variant] + 1) % 2
    fits = [pz.fit(pz.Data(X, Y), prior, method=method) for method in ("gibbs", "variational")]
    sampled, approximate = (fit.details["ppi"].values for fit in fits)
    gap, linked = approximate - sampled, np.concatenate([causal, causal + 1])
    row = {"prior": prior, "altered": altered, "converged": fits[0].converged, "steps": fits[0].summary["steps"]}
    row["correlation"] = np.mean([np.corrcoef(X[:, variant], X[:, variant + 1])[0, 1] for variant in causal])
    row |= {
        "largest gap, proxies": np.abs(gap[linked]).max(),
        "largest gap, summed": np.abs(gap[causal] + gap[causal + 1]).max(),
    }
    row["mean gap, summed"] = np.abs(gap[causal] + gap[causal + 1]).mean()
    row["largest gap, others"] = np.abs(np.delete(gap, linked, axis=0)).max()
    row["size ratio"] = approximate[linked].sum() / sampled[linked].sum()
    row["size ratio, others"] = np.delete(approximate, linked, axis=0).sum() / np.delete(sampled, linked, axis=0).sum()
    print(row, flush=True)
    return row


if __name__ == "__main__":
    cases = [(prior, altered) for prior in ("hotspot", "shared-beta") for altered in (0.1, 0.01)]
    rows = pd.DataFrame([compare(*case, seed) for case in cases for seed in range(REPLICATES)])
    print("Means over the replicates", rows.groupby(["prior", "altered"]).mean().round(3).T, sep="\n")
