"""The default prior, and a background under any point-mass prior, against enumeration in NumPy."""

import numpy as np
import oracles
import pytest
from arviz_stats.base import array_stats
from scipy import optimize, stats
from small_studies import assert_agree, linked_genotypes, tiny

import priorzoo as pz
from priorzoo.inference.kernels.hints import pair_hints
from priorzoo.inference.polygenic import axes
from priorzoo.inference.setup import set_up

NUM_SAMPLES, COUNT = 60, 6
SHARES = oracles.quantiles(stats.beta(0.5, 1), 150)
ODDS = np.append(0 * SHARES, SHARES / (1 - SHARES))
# The default background among six variants is so slight that a fault in it would not show.
WIDE = pz.Mixed(background=pz.Background(largest=1 - 1e-9))
SIZES = oracles.beta_binomial(1, 1, COUNT)  # of fit and of finemap alike, among so few variants


def study(seed):
    """One signal on a background, both weak enough that the posterior is unsure of each."""
    rng = np.random.default_rng(seed)
    X, covariate = linked_genotypes(rng, NUM_SAMPLES, COUNT), rng.normal(size=NUM_SAMPLES)
    y = X @ (rng.normal(0, 0.3, COUNT) + 0.9 * np.eye(COUNT)[1]) + 0.5 * covariate + rng.normal(size=NUM_SAMPLES)
    return X, y, covariate


def slab_variances(widest):
    return oracles.quantiles(stats.loguniform(3 / NUM_SAMPLES**0.5, widest), 40) ** 2


def assert_matches(fit, ppi, mean, spread, heritability):
    assert fit.converged
    assert np.all(abs(fit.variants["ppi"] - ppi) < 5 * fit.variants["ppi_mcse"] + 0.002)
    drawn = fit.draws["posterior"]["background_heritability"].values
    assert abs(drawn.mean() - heritability) < 5 * array_stats.mcse(drawn, 0, 1, method="mean")
    if mean is not None:
        assert np.all(abs(fit.variants["effect"] - mean) < 5 * fit.details["effect_mcse"].values)
        # The background's part of a variance rests on at least 500 draws, which gives a standard deviation 3%.
        np.testing.assert_allclose(fit.variants["effect_sd"], spread, rtol=0.15)
        draws = fit.draws["posterior"]["effect"]
        assert np.all(abs(draws.mean(("chain", "draw")).values - mean) < 5 * spread / 500**0.5)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.validate)])
def test_a_fit_agrees_with_enumeration(seed):
    X, y, covariate = study(seed)
    fit = pz.fit(pz.Data(X, y, covariate), WIDE, tolerance=0.003)
    assert (fit.summary["prior"]["name"], fit.summary["method"]) == ("mixed", "gibbs")
    assert_matches(fit, *oracles.enumerate_mixed(X, y, SIZES, slab_variances(30), ODDS, covariate))


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.validate)])
def test_fine_mapping_agrees_with_enumeration(seed):
    X, y, covariate = study(seed)
    fit = pz.finemap(pz.Data(X, y, covariate), WIDE, tolerance=0.003)
    assert (fit.summary["prior"]["name"], fit.summary["method"]) == ("mixed", "locus")
    assert_matches(fit, *oracles.enumerate_mixed(X, y, SIZES, slab_variances(3), ODDS, covariate))


@pytest.mark.parametrize("analysis", [pytest.param(pz.fit, marks=pytest.mark.validate), pz.finemap])
def test_effects_are_those_of_least_squares_where_the_samples_are_many(analysis):
    """Each effect is then well known, and how it splits into signal and background is not."""
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (20_000, 30))
    y = X @ rng.normal(0, 0.2, 30) + rng.normal(size=20_000)
    fit, (centred, _) = analysis(pz.Data(X, y), WIDE), oracles.project_out(X)
    estimates, errors = np.linalg.lstsq(centred, y)[0], np.sqrt(np.linalg.inv(centred.T @ centred).diagonal())
    assert np.all(abs(fit.variants["effect"] - estimates) < 0.3 * errors)
    np.testing.assert_allclose(fit.variants["effect_sd"], errors, rtol=0.05)
    np.testing.assert_allclose(fit.draws["posterior"]["effect"].std(("chain", "draw")), errors, rtol=0.12)


@pytest.mark.validate
def test_a_background_of_leading_axes_agrees_with_enumeration(monkeypatch):
    X, y, covariate = study(0)
    monkeypatch.setattr(axes, "MOST_AXES", COUNT - 1)
    monkeypatch.setattr(axes, "LEADING_AXES", 2)
    found = []
    monkeypatch.setattr(
        axes, "leading_axes", lambda *given, real=axes.leading_axes: found.append(real(*given)) or found[0]
    )
    fit = pz.fit(pz.Data(X, y, covariate), WIDE, tolerance=0.003)
    standard, projection = oracles.project_out(X / X.std(axis=0), covariate)[0], found[0].vectors.T @ found[0].vectors
    kinship = projection @ standard @ standard.T @ projection / COUNT
    assert np.trace(kinship) > 0.95 * np.sum(np.linalg.svd(standard)[1][:2] ** 2) / COUNT
    ppi, *_, heritability = oracles.enumerate_mixed(X, y, SIZES, slab_variances(30), ODDS, covariate, kinship=kinship)
    assert_matches(fit, ppi, None, None, heritability)
    check = pz.diagnose(fit)["structure"]
    assert (check.status, "2 leading axes" in check.finding) == ("note", True)


@pytest.mark.parametrize("analysis", [pytest.param(pz.fit, marks=pytest.mark.validate), pz.finemap])
def test_a_given_kinship_agrees_with_enumeration(analysis):
    X, y, covariate = study(0)
    family = np.arange(NUM_SAMPLES) % 12
    kinship, y = np.equal.outer(family, family).astype(float), y + np.random.default_rng(0).normal(0, 1.5, 12)[family]
    fit = analysis(pz.Data(X, y, covariate, kinship=3 * kinship), WIDE, tolerance=0.003)
    share = fit.summary["structure"]["kinship"]["heritability"]
    assert 0.3 < share < 0.9
    projected = oracles.project_out(oracles.project_out(kinship, covariate)[0].T, covariate)[0]
    noise = np.eye(NUM_SAMPLES) + share / (1 - share) * kinship * (NUM_SAMPLES - 2) / np.trace(projected)
    widest = 30 if analysis is pz.fit else 3
    assert_matches(fit, *oracles.enumerate_mixed(X, y, SIZES, slab_variances(widest), ODDS, covariate, noise))
    assert fit.summary["prediction_leaves_out"] == ["the part that follows kinship"]


@pytest.mark.parametrize(
    ("prior", "binary"),
    [
        pytest.param(WIDE, True, marks=pytest.mark.validate),
        pytest.param(pz.PVE(background=WIDE.background), False, marks=pytest.mark.validate),
        pytest.param(pz.CoDataSpikeSlab(background=WIDE.background), False, marks=pytest.mark.validate),
        pytest.param(
            pz.Mixed(slab_grid=[0.2, 0.8], background=pz.Background(heritability=0.2)),
            False,
            marks=pytest.mark.validate,
        ),
    ],
    ids=["binary", "pve", "co-data", "fixed"],
)
def test_a_background_agrees_with_the_stock_sampler(prior, binary):
    tuned = pz.fit(tiny(binary), prior, method="gibbs", tolerance=0.005)
    assert tuned.converged
    assert_agree(tuned, pz.fit(tiny(binary), prior, method="nuts", chains=2, tolerance=0.01, max_steps=3000))


def test_the_default_background_ends_where_its_effects_would_be_visible():
    X, y, covariate = study(0)
    shares = SHARES / 17  # odds of 9 * (6 / 60) * (6 / 100), rounded up to 1 / 16
    odds, fit = np.append(0 * shares, shares / (1 - shares)), pz.finemap(pz.Data(X, y, covariate), tolerance=0.003)
    assert_matches(fit, *oracles.enumerate_mixed(X, y, SIZES, slab_variances(3), odds, covariate))


def test_a_given_slab_overrides_the_floor():
    fit = pz.finemap(tiny(), pz.Mixed(slab_scale=0.01))
    assert "slab_scale=0.01" in fit.summary["prior"]["definition"]
    assert "slab_scale" not in fit.draws["posterior"]


def test_a_prior_with_a_wide_spike_takes_no_second_background():
    with pytest.raises(pz.InputError, match="background of its own"):
        pz.BSLMM(background=True)


def test_cases_with_a_given_kinship_agree_with_a_plain_gibbs_sampler():
    rng, family = np.random.default_rng(0), np.arange(NUM_SAMPLES) % 10
    X, kinship = rng.binomial(2, rng.uniform(0.1, 0.9, (10, 3))[family]), np.equal.outer(family, family).astype(float)
    y = (0.7 * X[:, 0] + rng.normal(0, 1.5, 10)[family] + rng.normal(size=NUM_SAMPLES) > 0.7).astype(int)
    prior = pz.SpikeSlab(inclusion=0.5, slab_scale=0.6)
    fit = pz.fit(pz.Data(X, y, kinship=kinship), prior, tolerance=0.003)
    share = fit.summary["structure"]["kinship"]["heritability"]
    projected = oracles.project_out(oracles.project_out(kinship)[0].T)[0]
    noise = np.eye(NUM_SAMPLES) + share / (1 - share) * projected * (NUM_SAMPLES - 1) / np.trace(projected)
    draws = oracles.probit_with_kinship(X, y, noise, 0.6**2, 8000, rng)[None, 500:]
    errors = np.hypot(array_stats.mcse(draws, 0, 1, method="mean"), fit.variants["ppi_mcse"])
    assert np.all(abs(fit.variants["ppi"] - draws[0].mean(axis=0)) < 5 * errors)
    ignoring = oracles.probit_with_kinship(X, y, np.eye(NUM_SAMPLES), 0.6**2, 1000, rng).mean(axis=0)
    assert np.any(abs(fit.variants["ppi"] - ignoring) > 10 * errors)


@pytest.mark.parametrize(
    "prior",
    [
        pytest.param(WIDE, marks=pytest.mark.validate),
        pytest.param(pz.PVE(), marks=pytest.mark.validate),
        pytest.param(
            pz.SpikeSlab(slab_grid=[0.3, 1.5], inclusion=pz.UniformSize(max_signals=2)), marks=pytest.mark.validate
        ),
    ],
    ids=["mixed", "pve", "grid"],
)
def test_the_moves_for_few_cases_agree_with_the_stock_sampler(prior):
    X, y, covariate = study(1)
    data = pz.Data(X, (y >= np.sort(y)[-5]).astype(int), covariate)
    tuned = pz.fit(data, prior, method="gibbs", tolerance=0.005)
    assert tuned.converged
    assert_agree(tuned, pz.fit(data, prior, method="nuts", chains=2, tolerance=0.01, max_steps=3000))


@pytest.mark.parametrize("method", ["gibbs", "auto"])
def test_a_tag_and_the_three_variants_that_it_marks_each_get_their_share(method):
    """Under so sparse a prior, the models between the two modes are thousands of times less likely than either."""
    rng = np.random.default_rng(0)
    copies = rng.multinomial(2, [0.1, 0.1, 0.1, 0.01, 0.69], 1000)
    X = np.column_stack([copies[:, :3], copies[:, :4].sum(axis=1), rng.binomial(2, 0.3, (1000, 2))])
    y = 2 * X[:, :3].sum(axis=1) + rng.normal(size=1000)

    def exact(log_inclusion):
        return oracles.enumerate_posterior(X, y, oracles.independent(np.full(6, np.exp(log_inclusion))), lambda _: [1])[
            0
        ]

    log_inclusion = optimize.brentq(lambda value: exact(value)[3] - 0.4, -60, -3)
    assert log_inclusion < -8
    prior = pz.SpikeSlab(inclusion=np.exp(log_inclusion), slab_scale=1)
    fit = pz.finemap(pz.Data(X, y), prior, method=method, tolerance=0.01)
    assert fit.converged
    assert np.all(abs(fit.variants["ppi"] - exact(log_inclusion)) < 5 * fit.variants["ppi_mcse"] + 0.002)


def test_a_pair_that_shows_only_together_is_hinted_wherever_its_columns_lie():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (1000, 3000))
    X[:, 2900] = 2 - np.where(rng.random(1000) < 0.03, rng.binomial(2, 0.3, 1000), X[:, 17])
    data = pz.Data(X, 2.5 * (X[:, 17] + X[:, 2900]) + rng.normal(size=1000))
    assert np.flatnonzero(pair_hints(set_up(data, True, True, None).problem) > 0.5).tolist() == [17, 2900]
