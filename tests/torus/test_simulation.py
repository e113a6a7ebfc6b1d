"""The simulation of Wen (2016, supplement C.4): 100 data sets at each of six slopes."""

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz

SLOPES = [-0.25, 0.0, 0.25, 0.5, 0.75, 1.0]


def analyse(slope, seed):
    loci = pz.simulate_loci(slope, seed=seed)
    result = pz.torus(loci.pairs, loci.annotations)
    lower, upper = result.limits
    called = result.locus_table["fdr"].to_numpy() <= 0.05
    return {
        "slope": slope,
        "bias": result.coefficients[1] - slope,
        "intercept": result.coefficients[0],
        "coverage": lower[1] <= slope <= upper[1],
        "fdr": np.mean(~loci.effects[called].any(axis=1)),
        "converged": result.converged,
    }


@pytest.mark.validate
def test_the_slope_is_unbiased_and_covered_and_the_fdr_is_held():
    results = pd.DataFrame([analyse(slope, seed) for seed, slope in enumerate(np.repeat(SLOPES, 100))])
    by_slope = results.groupby("slope").mean()
    print(by_slope, results.mean(), sep="\n")
    assert results["converged"].all()
    assert (by_slope["bias"].abs() < 0.05).all()
    assert (by_slope["intercept"] < -4.1).all()
    assert 0.92 <= results["coverage"].mean() <= 0.98
    assert (by_slope["fdr"] <= 0.05).all()
