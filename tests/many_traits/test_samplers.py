"""Each sampler against a posterior worked out another way, with tolerances from Monte Carlo error."""

import numpy as np
import numpyro.distributions as dist
import pytest
from many_traits.trait_oracles import pair_posterior, row_posterior, tiny_study
from scipy import optimize, stats

import priorzoo as pz

DRAWS, VARIANTS, TRAITS, SAMPLES = 30_000, 3, 3, 36
SLOW = pytest.mark.validate


def half_cauchy(rng, *shape):
    return np.abs(rng.standard_cauchy((DRAWS, *shape)))


def trait_probabilities(rng):
    """Beta(1, 2) gives a count among 3 the mean 1 and the variance 1."""
    return rng.beta(1, 2, (DRAWS, 1, TRAITS))


def hotspot(rng):
    nodes = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)

    def mismatch(guess):
        probabilities = stats.norm.cdf(guess[0] + guess[1] * nodes)
        return probabilities.mean() - 1 / 3, np.mean(probabilities**2) - 1 / 6

    baselines = rng.normal(*optimize.fsolve(mismatch, [0, 1]), (DRAWS, 1, TRAITS))
    return stats.norm.cdf(
        baselines + rng.normal(0, half_cauchy(rng, 1, 1) / TRAITS**0.5 * half_cauchy(rng, VARIANTS, 1))
    )


COUNTS = {"expected_signals": 1, "signals_variance": 1}
PAIR_PRIORS = {
    "hotspot": (pz.Hotspot(**COUNTS), hotspot),
    "shared-beta": (pz.SharedBeta(expected_variants=1), lambda rng: rng.beta(1, 6, (DRAWS, VARIANTS, 1))),
    "spike-beta": (
        pz.SpikeBeta(expected_variants=1.5, expected_signals=0.6),
        lambda rng: rng.beta(1, 1.5, (DRAWS, VARIANTS, 1)) * rng.integers(2, size=(DRAWS, VARIANTS, 1)),
    ),
    "independent": (pz.Independent(**COUNTS), trait_probabilities),
    "multiplicative": (
        pz.Multiplicative(**COUNTS),
        lambda rng: np.minimum(1, trait_probabilities(rng) * rng.gamma(0.5, 2, (DRAWS, VARIANTS, 1))),
    ),
}


def assert_agrees(fit, **expected):
    for name, (mean, error) in expected.items():
        error = np.hypot(error, fit.details[f"{name}_mcse"].values)
        assert (np.abs(fit.details[name].values - mean) <= 4.5 * error).all(), (
            name,
            fit.details[name].values,
            mean,
            error,
        )
    assert fit.converged


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        pytest.param(name, missing, marks=() if (name, missing) in (("hotspot", True), ("spike-beta", False)) else SLOW)
        for name in PAIR_PRIORS
        for missing in (False, True)
    ],
)
def test_pair_priors_match_enumeration(name, missing):
    (prior, inclusion), rng = PAIR_PRIORS[name], np.random.default_rng(0)
    variances = 25 / SAMPLES / rng.random((DRAWS, 1)) * np.ones(VARIANTS)
    ppi, effect = pair_posterior(*tiny_study(missing), inclusion(rng) * np.ones((VARIANTS, TRAITS)), variances)
    fit = pz.fit(pz.Data(*tiny_study(missing)), prior, tolerance=0.003)
    assert fit.summary["method"] == "gibbs"
    assert_agrees(fit, ppi=ppi, effect=effect)


@pytest.mark.parametrize("missing", [pytest.param(False, marks=SLOW), True])
def test_multi_horseshoe_matches_importance_sampling(missing):
    rng = np.random.default_rng(0)
    variances = (0.2 * half_cauchy(rng, 1) * half_cauchy(rng, VARIANTS)) ** 2
    _, effect = pair_posterior(*tiny_study(missing), np.ones((DRAWS, VARIANTS, TRAITS)), variances)
    fit = pz.fit(pz.Data(*tiny_study(missing)), pz.MultiHorseshoe(global_scale=dist.HalfCauchy(0.2)), tolerance=0.003)
    assert_agrees(fit, effect=effect)
    assert "ppi" not in fit.pairs
    with pytest.raises(pz.InputError, match="not a probability"):
        fit.discoveries()


@pytest.mark.parametrize("missing", [pytest.param(False, marks=SLOW), True])
def test_row_spike_slab_matches_enumeration(missing):
    def slabs(noise):
        rng = np.random.default_rng(1)
        scales = np.abs(rng.normal(0, 0.7, len(noise)))
        return rng.beta(1, 3, (len(noise), 1)), (scales[:, None, None] ** 2 * noise)[:, None]

    ppi, effect = row_posterior(*tiny_study(missing, 2), slabs)
    prior = pz.RowSpikeSlab(inclusion=dist.Beta(1.0, 3.0), slab_scale=dist.HalfNormal(0.7))
    assert_agrees(pz.fit(pz.Data(*tiny_study(missing, 2)), prior, tolerance=0.005), ppi=ppi, effect=effect)


class TwoPatterns(pz.CrossTissue):
    def patterns(self, names, strong_effects):
        return {"equal": np.ones((2, 2)), "second": np.diag([0.0, 1])}


@pytest.mark.parametrize("missing", [pytest.param(False, marks=SLOW), True])
def test_cross_tissue_matches_enumeration_at_the_learned_weights(missing, monkeypatch):
    monkeypatch.setattr("priorzoo.inference.many_traits.gibbs.patterns.NUM_SCALES", 2)
    fit = pz.fit(pz.Data(*tiny_study(missing, 2)), TwoPatterns(), tolerance=0.005)
    weights = fit.details["mixture_weight"]
    covariances = weights["scale"].values[:, None, None, None] ** 2 * np.array([np.ones((2, 2)), np.diag([0, 1])])

    def slabs(noise):
        return np.tile(weights.values.ravel(), (len(noise), 1)), np.tile(
            covariances.reshape(4, 2, 2), (len(noise), 1, 1, 1)
        )

    ppi, effect = row_posterior(*tiny_study(missing, 2), slabs, 3000)
    assert_agrees(fit, ppi=ppi, effect=effect)
