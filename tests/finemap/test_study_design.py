"""Summary statistics whose variants differ in n or imputation quality, or come from a few cases."""

import numpy as np
import pandas as pd
import pytest
from loci import population, regress, sets_of, trait
from numpy.testing import assert_allclose
from scipy.stats import hypergeom, norm

import priorzoo as pz
from priorzoo.inputs.summary.cases import tail_z
from priorzoo.inputs.summary.quality import Quality
from priorzoo.inputs.summary.statistics import as_statistics


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = population(rng)(20_000)
    return X, trait(rng, X, {20: 25}), np.corrcoef(X.T)


def regress_where_present(X, y, present):
    rows = [regress(X[own][:, [j]], y[own]) for j, own in enumerate(present.T)]
    return pd.concat(rows, ignore_index=True).assign(variant=[f"v{j}" for j in range(X.shape[1])])


def impute(rng, X, info):
    """Dosages that are the best linear guess from a noisy reading of each genotype."""
    readings = X + X.std(axis=0) * np.sqrt(1 / info - 1) * rng.normal(size=X.shape)
    return X.mean(axis=0) + info * (readings - X.mean(axis=0))


def assert_finds_the_effect(data, X):
    fit = pz.finemap(data)
    assert data.suspects.empty
    assert data.dropped_variants.empty
    assert [20 in members for members in sets_of(fit)] == [True]
    proxies = data.correlations[20] * X.std(axis=0) / X[:, 20].std()
    # Three standard errors of a z of 25 in half the samples.
    assert fit.variants["effect"] @ proxies == pytest.approx(25 / len(X) ** 0.5 / X[:, 20].std(), rel=0.17)


@pytest.mark.parametrize("nesting", [0, 1])
def test_the_covariance_is_that_of_scores_in_partial_samples(nesting):
    rng, shares, ld = np.random.default_rng(1), np.array([1, 0.7, 0.4]), 0.2 * np.eye(3) + 0.8
    scores = rng.multivariate_normal(np.zeros(3), ld, (20_000, 10))
    present = rng.random((20_000, 1 if nesting else 3, 10)).argsort() < 10 * shares[:, None] - 0.5
    restored = np.einsum("dcv,dvc->dv", scores, present) / np.sqrt(10) / shares
    products = restored[:, :, None] * restored[:, None]
    gap = products.mean(axis=0) - Quality(np.sqrt(shares), nesting).covariance(ld)
    assert np.all(abs(gap) < 4 * products.std(axis=0) / 20_000**0.5)


@pytest.mark.parametrize("nested", [False, True])
def test_a_causal_variant_in_half_the_samples_is_found(study, nested):
    (X, y, ld), rng = study, np.random.default_rng(2)
    shares = rng.choice([1, 0.8, 0.5, 0.2], 60)
    shares[20] = 0.5
    statistics = regress_where_present(X, y, rng.random((len(X), 1 if nested else 60)) < shares)
    data = pz.SummaryData(statistics.assign(frequency=X.mean(axis=0) / 2), ld)
    assert (data.num_samples, data.record["ld"]["weighted_by"]) == (20_000, ["n"])
    assert (data.record["ld"]["nesting"] > 0.5) == nested
    assert_finds_the_effect(data, X)


def test_imputation_quality_counts_unless_the_ld_is_of_the_dosages(study):
    (X, y, ld), rng = study, np.random.default_rng(3)
    info = np.where(rng.random(60) < 0.5, rng.uniform(0.4, 1, 60), 1)
    info[20] = 0.6
    dosages = impute(rng, X, info)
    statistics = regress(dosages, y).assign(frequency=X.mean(axis=0) / 2, INFO=info)
    data = pz.SummaryData(statistics, ld)
    assert data.record["ld"]["weighted_by"] == ["info"]
    assert_finds_the_effect(data, X)
    info[20] = 1
    dosages = impute(rng, X, info)
    own = pz.SummaryData(regress(dosages, y).assign(INFO=info), np.corrcoef(dosages.T)).record["ld"]
    assert (own["weighted_by"], own["behaves_as_own"]) == ([], True)


def test_what_is_not_a_quality_is_unknown():
    table = as_statistics(pd.DataFrame({"z": 1.0, "INFO": ["0.5", "AC=3;AN=10", "-1", "1.2", None]}))
    assert_allclose(table["info"], [0.5, np.nan, np.nan, 1, np.nan])


@pytest.mark.parametrize("carriers", [1, 2, 10, 40])
@pytest.mark.parametrize("rounding", [0.8, 1, 1.2])
def test_a_rare_variants_z_has_about_the_tail_of_fishers_test(carriers, rounding):
    in_cases = np.arange(1 + (carriers > 20), min(carriers, 8) + 1)
    r = (in_cases - carriers / 100) / np.sqrt(carriers * (1 - carriers / 2000) * 20 * 0.99)
    t, ones = r * np.sqrt(1998 / (1 - r**2)), np.ones(len(r))
    frequencies = rounding * carriers / 4000 * ones
    z = tail_z(t, frequencies, 20 * ones, 1980 * ones)
    # The exact tail is a step function. A frequency that is 20% off may move z by a tenth.
    at_least, more = (norm.isf(hypergeom.sf(in_cases - k, 2000, 20, carriers)) for k in (1, 0))
    assert np.all((z > 0.85 * at_least) & (z < np.minimum(more, at_least + 0.7)))
    assert_allclose(tail_z(-t, 1 - frequencies, 20 * ones, 1980 * ones), -z)
    assert_allclose(tail_z(-t, frequencies, 1980 * ones, 20 * ones), -z)


@pytest.fixture(scope="module")
def few_cases():
    """Variant 0 has a real effect. Variants 1 to 3 have one carrier, who happens to be a case."""
    rng = np.random.default_rng(4)
    X, y = rng.binomial(2, 0.004, (2000, 60)), (np.arange(2000) < 20).astype(float)
    X[:, 1:4], X[10:20, 0] = np.eye(2000, 3), 1
    statistics = regress(X, y).assign(frequency=X.mean(axis=0) / 2, N_case=20, N_ctrl=1980)
    return statistics, np.corrcoef(X.T)


def test_a_single_carrier_among_few_cases_makes_no_signal(few_cases):
    statistics, ld = few_cases
    data = pz.SummaryData(statistics, ld)
    assert (statistics["beta"] / statistics["se"])[1:4].min() > 9
    assert (data.record["saddlepoint"], data.record["effect_units"]) == (True, "trait units per allele")
    assert_allclose(data.marginal["effect"], statistics["beta"])
    assert sets_of(pz.finemap(data)) == [{0}]


def test_a_variant_that_the_ld_lacks_is_calibrated_too(few_cases):
    statistics, ld = few_cases
    names = statistics["variant"]
    data = pz.SummaryData(statistics, pd.DataFrame(ld, names, names).drop(index="v1", columns="v1"))
    assert data.left_out["z"].tolist() == [pytest.approx(norm.isf(0.01), abs=0.05)]


def test_log_odds_ratios_keep_their_z_and_say_their_scale(few_cases):
    statistics, ld = few_cases
    z = (statistics["beta"] / statistics["se"]).clip(upper=4)
    se = (2 * statistics["frequency"] * 20 * 0.99) ** -0.5
    by_error = statistics.assign(beta=z * se, se=se)
    by_heading = by_error.assign(OR=np.exp(z * se)).drop(columns=["beta", "N_case", "N_ctrl"])
    for table in (by_error, by_heading):
        data = pz.SummaryData(table, ld)
        assert (data.record["saddlepoint"], data.record["effect_units"]) == (False, "log odds ratio per allele")
        assert_allclose(data.marginal["z"], z)


def test_common_variants_of_a_balanced_study_are_left_as_they_are(study):
    X, y, ld = study
    cases = y > 0
    counts = {"frequency": X.mean(axis=0) / 2, "N_case": cases.sum(), "N_ctrl": np.sum(~cases)}
    record = pz.SummaryData(regress(X, cases).assign(**counts), ld).record
    assert (record["saddlepoint"], record["ld"]["behaves_as_own"]) == (False, True)
