"""The priors as models: their settings, and what they say before the trait is seen."""

import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from scipy import stats

import priorzoo as pz
from priorzoo.models.predictors import Predictors
from priorzoo.models.scale_mixtures import LogitBeta

MANY = 20_000


def effects(prior, **facts):
    return np.asarray(handlers.seed(prior, 0)(Predictors.of(100, np.ones(MANY), **facts)))


def mixture(scales):
    """The distribution function of a normal whose scale is one of these."""
    return lambda x: stats.norm.cdf(np.divide.outer(x, scales)).mean(axis=-1)


GRID = (np.arange(500) + 0.5) / 500
HALF_CAUCHY = stats.halfcauchy.ppf(GRID)
WIDE = {"inclusion": 0.3, "slab_scale": 2.0, "spike_scale": 0.5}


@pytest.mark.parametrize(
    ("prior", "cdf"),
    [
        (pz.Ridge(global_scale=0.5), stats.norm(scale=0.5).cdf),
        (pz.Lasso(global_scale=0.5), stats.laplace(scale=0.5).cdf),
        (pz.StudentT(global_scale=0.5), stats.t(3, scale=0.5).cdf),
        (pz.Horseshoe(global_scale=0.5), mixture(0.5 * HALF_CAUCHY)),
        (pz.NormalBetaPrime(global_scale=0.5, a=0.5, b=0.5), mixture(0.5 * HALF_CAUCHY)),
        (pz.NormalBetaPrime(global_scale=1, a=2, b=3), mixture(stats.betaprime(2, 3).ppf(GRID) ** 0.5)),
        (pz.StrawdermanBerger(global_scale=1), mixture((1 / stats.beta(0.5, 1).ppf(GRID) - 1) ** 0.5)),
        (pz.RegularisedHorseshoe(global_scale=1, slab_variance=4), mixture((HALF_CAUCHY**-2 + 0.25) ** -0.5)),
        (pz.SpikeSlabLasso(**WIDE), lambda x: 0.3 * stats.laplace.cdf(x / 2) + 0.7 * stats.laplace.cdf(x / 0.5)),
        (pz.SpikeSlabT(**WIDE), lambda x: 0.3 * stats.t.cdf(x / 2, 4) + 0.7 * stats.t.cdf(x / 0.5, 4)),
        (pz.SSVS(**WIDE), lambda x: 0.3 * stats.norm.cdf(x / 4.25**0.5) + 0.7 * stats.norm.cdf(x / 0.5)),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, pz.Prior) else "",
)
def test_effects_follow_the_textbook_distribution(prior, cdf):
    assert stats.kstest(effects(prior), cdf).pvalue > 0.001


def test_the_codata_horseshoe_is_a_truncated_cauchy():
    model = handlers.condition(pz.CoDataHorseshoe().local_scales, {"annotation_slab": np.array([3.0])})
    scales = handlers.seed(model, 0)(Predictors.of(100, np.ones(MANY), annotations=np.ones((MANY, 1))))
    whole = stats.cauchy(3)
    assert stats.kstest(np.asarray(scales), lambda x: 1 - whole.sf(x) / whole.sf(0)).pvalue > 0.001


@pytest.mark.parametrize("name", ["spike-slab", "pve", "g-prior", "horseshoe", "lasso", "r2d2"])
def test_expectations_put_priors_on_one_footing(name):
    by_pve = pz.prior_predictive(pz.PRIORS[name](expected_pve=0.3), (500, 1000)).summary()
    assert 0.15 < by_pve.loc["pve", "50%"] < 0.45
    by_signals = pz.prior_predictive(pz.PRIORS[name](expected_signals=20), (500, 1000))
    assert 12 < by_signals.summary().filter(["model_size", "m_eff"], axis=0)["50%"].iloc[0] < 28
    assert by_signals.kappa.mean() == pytest.approx(1)
    assert len(by_signals.plot().axes) == by_signals.draws.shape[1] + 1


def test_the_fine_mapping_prior_is_uniform_over_sizes():
    prior = pz.SpikeSlab(inclusion=pz.UniformSize(max_signals=3))
    sizes = pz.prior_predictive(prior, (100, 200), draws=20_000).draws["model_size"]
    assert stats.chisquare(np.bincount(sizes)).pvalue > 0.001
    assert sizes.max() == 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pz.SpikeSlab(inclusion=1.5), "between 0 and 1"),
        (lambda: pz.SpikeSlab(inclusion=0.1, expected_signals=3), "not both"),
        (lambda: pz.Horseshoe(global_scale=dist.Normal()), "above 0"),
        (lambda: pz.prior_predictive(pz.PVE(expected_signals=50), (10, 20)), "under the 20 variants"),
        (lambda: pz.prior_predictive("group-lasso", (10, 20)), "needs groups"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(pz.InputError, match=message):
        make()


def test_the_manual_covers_every_prior_and_setting():
    manual = (Path(__file__).parents[2] / "docs" / "priors.md").read_text()
    quoted = set(re.findall(r"`([\w-]+)", manual))
    assert set(pz.PRIORS) <= quoted
    assert {field.name for kind in pz.PRIORS.values() for field in fields(kind)} <= quoted


def test_a_beta_prime_with_a_tiny_shape_keeps_its_whole_mass():
    grid = np.linspace(-30_000, 100, 300_001)
    assert np.trapezoid(np.exp(LogitBeta(0.001, 1.0).log_prob(grid)), grid) == pytest.approx(1, abs=1e-3)
