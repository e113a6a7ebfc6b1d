"""Prediction by `cross-tissue` and by an elastic net for each tissue, with 60% of the responses missing.

Run as `python -m benchmarks.many_traits.tissues`. Needs scikit-learn. The exit status is 1 if a claim fails.

A gene has 150 variants in LD and 10 tissues, with 500 samples to train on and 2,000 to test on. Three variants explain
20% of each tissue's variance, and residuals have correlation 0.2. Shared: the same three in all tissues, with effects
of correlation 0.8. Specific: three drawn anew for each tissue. The prior has its defaults. The elastic net has equal
penalties, whose size five-fold cross-validation chooses.
"""

import argparse
import sys

import numpy as np
from sklearn.linear_model import ElasticNetCV

import priorzoo as pz
from benchmarks.workloads import genotypes

TRAINING, TEST, VARIANTS, TISSUES, CAUSAL = 500, 2000, 150, 10, 3
PVE, MISSING, RESIDUAL_CORRELATION, EFFECT_CORRELATION = 0.2, 0.6, 0.2, 0.8
GENES = 8
MOST_EXCESS = {"shared": 0.0, "specific": 0.02}  # of the mean relative difference in RMSE


def correlated(rng: np.random.Generator, count: int, correlation: float) -> np.ndarray:
    return correlation**0.5 * rng.normal(size=(count, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(count, TISSUES))


def gene(scenario: str, seed: int, options: dict) -> tuple[float, bool]:
    """The relative difference in RMSE, averaged over the tissues, and whether the fit converged."""
    rng = np.random.default_rng(seed)
    X, effects = genotypes(rng, TRAINING + TEST, VARIANTS).astype(float), np.zeros((VARIANTS, TISSUES))
    if scenario == "shared":
        effects[rng.choice(VARIANTS, CAUSAL, replace=False)] = correlated(rng, CAUSAL, EFFECT_CORRELATION)
    else:
        for column in effects.T:
            column[rng.choice(VARIANTS, CAUSAL, replace=False)] = rng.normal(size=CAUSAL)
    standard = (X - X[:TRAINING].mean(axis=0)) / X[:TRAINING].std(axis=0)
    genetic = standard @ effects
    Y = PVE**0.5 * genetic / genetic.std(axis=0) + (1 - PVE) ** 0.5 * correlated(rng, len(X), RESIDUAL_CORRELATION)
    known = np.where(rng.random((TRAINING, TISSUES)) < MISSING, np.nan, Y[:TRAINING])

    fit = pz.fit(pz.Data(X[:TRAINING], known), pz.CrossTissue(), **options)
    ours, theirs = fit.predict(X[TRAINING:])["prediction"].to_numpy().reshape(TEST, TISSUES), np.empty((TEST, TISSUES))
    for tissue, seen in enumerate(np.isfinite(known).T):
        net = ElasticNetCV(l1_ratio=0.5, eps=0.01, cv=5, max_iter=5000).fit(
            standard[:TRAINING][seen], known[seen, tissue]
        )
        theirs[:, tissue] = net.predict(standard[TRAINING:])
    ours, theirs = (np.sqrt(np.mean((each - Y[TRAINING:]) ** 2, axis=0)) for each in (ours, theirs))
    difference = float(np.mean(ours / theirs - 1))
    print(
        f"{scenario} gene {seed}: {difference:+.2%}, {fit.summary['steps']:,} steps, {fit.sharing['pattern'][0]}",
        flush=True,
    )
    return difference, fit.converged


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two chains of 200 steps, which adds noise to our side")
    failed, options = False, {"chains": 2, "max_steps": 200} if parser.parse_args().quick else {}
    for scenario, most in MOST_EXCESS.items():
        differences, converged = np.array([gene(scenario, seed, options) for seed in range(GENES)]).T
        holds, error = differences.mean() < most, differences.std(ddof=1) / GENES**0.5
        print(
            f"{'ok' if holds else 'FAILED':7}{scenario}: RMSE {differences.mean():+.2%} (standard error {error:.2%}) "
            f"against the elastic net; {converged.sum():.0f} of {GENES} fits converged"
        )
        failed |= not holds
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
