"""The scale-mixture kernel against quadrature."""

import numpy as np
import numpyro.distributions as dist
import oracles
import pytest
from scipy import stats

import priorzoo as pz

Y = np.array([0.0, 0.3, -0.8, 1.2, -1.9, 2.5, 3.2, -4.5, 8.0, 0.1, -0.4, 0.6])
HALF_CAUCHY = oracles.quantiles(stats.halfcauchy(), 4000)

CASES = {
    "fixed horseshoe": (pz.Horseshoe(global_scale=0.2), [0.2], HALF_CAUCHY),
    "learned horseshoe": (
        pz.Horseshoe(global_scale=dist.HalfCauchy(1.0)),
        oracles.quantiles(stats.halfcauchy()),
        HALF_CAUCHY,
    ),
    "lasso": (pz.Lasso(global_scale=2.0), [2.0], np.sqrt(oracles.quantiles(stats.expon(scale=2), 40_000))),
}


@pytest.mark.parametrize("name", CASES)
def test_moments_match_quadrature(name):
    prior, global_scales, local_scales = CASES[name]
    mean, spread, weight = oracles.normal_means(Y, global_scales, local_scales)
    data = pz.Data(np.eye(len(Y)), Y)
    fit = pz.fit(data, prior, sigma=1, intercept=False, standardize=False, tolerance=0.002, max_steps=200_000)
    errors = fit.details["effect_mcse"].values
    assert fit.converged
    assert np.all(abs(fit.variants["effect"] - mean) <= 5 * errors + 0.002)
    # A standard deviation from heavy-tailed draws is up to about three times as uncertain as their mean.
    assert np.all(abs(fit.variants["effect_sd"] - spread) <= 15 * errors + 0.002)
    assert np.all(abs(fit.variants["weight"] - weight) <= 5 * fit.details["score_mcse"].values + 0.002)
