"""False and true positives of `shared-beta` as variants are added, with and without the multiplicity correction.

Run as `python -m benchmarks.many_traits.multiplicity`. The exit status is 1 if a claim fails.

200 samples and 25 independent traits. The variants are independent, with allele frequencies from 0.1 to 0.5. The first
10 each act on a trait of their own, by 0.45 residual standard deviations for one of the genotype. A replicate uses the
first p of its 2,500 variants. The prior has its defaults, and a pair is called at a PPI above one half.
"""

import sys

import numpy as np
import pandas as pd

import priorzoo as pz

SAMPLES, TRAITS, ACTIVE, EFFECT = 200, 25, 10, 0.45
SIZES = (50, 250, 500, 1000, 2500)
REPLICATES = 20


def replicate(seed: int) -> list[dict]:
    rng, rows = np.random.default_rng(seed), []
    X = rng.binomial(2, rng.uniform(0.1, 0.5, SIZES[-1]), (SAMPLES, SIZES[-1]))
    Y = rng.standard_normal((SAMPLES, TRAITS))
    Y[:, :ACTIVE] += EFFECT * X[:, :ACTIVE] / X[:, :ACTIVE].std(axis=0)
    for size in SIZES:
        for correction in (False, True):
            fit = pz.fit(pz.Data(X[:, :size], Y), pz.SharedBeta(correction=correction), method="variational")
            called = fit.details["ppi"].values > 0.5
            true = np.diag(called)[:ACTIVE].sum()
            rows.append({"p": size, "correction": correction, "false": called.sum() - true, "true": true})
    return rows


def main() -> int:
    counts = pd.DataFrame([row for seed in range(REPLICATES) for row in replicate(seed)]).groupby(["correction", "p"])
    means, errors = counts.mean(), counts.sem()
    print(means.join(errors.add_suffix("_se")).round(2))
    slope = np.polyfit(np.log(SIZES), np.log(means.loc[False, "false"]), 1, w=np.sqrt(SIZES))[0]
    corrected, error = means.loc[True], np.hypot(*errors.loc[True, "false"].iloc[[0, -1]])
    rise, kept = (
        corrected["false"].iloc[-1] - corrected["false"].iloc[0],
        corrected["true"].iloc[-1] / corrected["true"].iloc[0],
    )
    claims = {
        f"Uncorrected false positives grow as p^{slope:.2f}: between 0.8 and 1.2": 0.8 < slope < 1.2,
        f"Corrected ones change by {rise:+.2f}: under two standard errors, {2 * error:.2f}": rise <= 2 * error,
        f"The correction keeps {kept:.0%} of the true positives: at least 90%": kept >= 0.9,
    }
    print(*(f"{'ok' if holds else 'FAILED':7}{claim}" for claim, holds in claims.items()), sep="\n")
    return int(not all(claims.values()))


if __name__ == "__main__":
    sys.exit(main())
