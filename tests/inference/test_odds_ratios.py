"""Odds ratios against counts of simulated cases, and the scale that each effect is said to have."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from small_studies import tiny

import priorzoo as pz
from priorzoo.inference.results.odds_ratios import SMALL_EFFECT, Risks
from priorzoo.inference.results.scales import effect_scale

SIZE = 400_000


def counted_log_odds_ratio(calls, cases):
    """Of one allele against none, with its standard error."""
    counts = np.array([[np.sum((calls == copies) & (cases == case)) for case in (0, 1)] for copies in (0, 1)])
    return np.log(counts[1, 1] * counts[0, 0] / counts[1, 0] / counts[0, 1]), np.sqrt(np.sum(1 / counts))


def known_risks(X, effects, linear, cases, **options):
    """Of a posterior that is certain of the truth."""
    draws = xr.DataTree.from_dict(
        {"linear_predictor": xr.Dataset({"trait": (("chain", "draw", "sample"), linear[None, None])})}
    )
    return Risks.of(pz.Data(X, cases, **options), draws, pd.DataFrame({"effect": effects}))


@pytest.mark.parametrize(
    ("frequency", "effect", "intercept", "spread"), [(0.01, 2.0, -2.5, 0), (0.01, 0.8, -2.5, 1), (0.3, -0.2, 0, 1.5)]
)
def test_an_odds_ratio_is_that_of_the_counts(frequency, effect, intercept, spread):
    rng = np.random.default_rng(0)
    calls, other = rng.binomial(2, frequency, (SIZE, 1)), spread * rng.choice([-1, 1], SIZE)
    linear = intercept + effect * calls[:, 0] + other
    cases = (linear + rng.normal(size=SIZE) > 0).astype(int)
    found = known_risks(calls, [effect], linear, cases).mean_odds_ratios()
    expected, error = counted_log_odds_ratio(calls[:, 0], cases)
    assert np.log(found[0]) == pytest.approx(expected, abs=4 * error)
    assert known_risks(2 - calls, [-effect], linear, cases).mean_odds_ratios() == pytest.approx(1 / found)

    # Four perfect proxies share the mean effect, and the one that is included takes the place of them all.
    shared = known_risks(calls.repeat(4, axis=1), [effect / 4] * 4, linear, cases)
    assert shared.odds_ratios(np.array([2]), np.array([[effect]]), np.arange(4))[0] == pytest.approx(found)


def test_small_effects_have_the_odds_ratios_that_the_full_formula_gives():
    rng = np.random.default_rng(0)
    calls, effects = rng.binomial(2, [0.02, 0.5, 0.98], (2000, 3)), SMALL_EFFECT * np.array([0.99, -0.5, 0.99])
    risks = known_risks(calls, effects, rng.normal(-2, 0.3, 2000), rng.integers(2, size=2000))
    in_full = risks.odds_ratios(np.arange(3), effects[:, None])[:, 0]
    assert np.log(risks.mean_odds_ratios()) == pytest.approx(np.log(in_full), rel=0.01)


def test_a_binary_fit_gives_the_odds_ratio_and_interval_of_the_counts(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.binomial(1, 0.1, (3000, 6))
    X[:, 1] = X[:, 0]
    cases = (0.8 * X[:, 0] + 0.7 * X[:, 4] - 1.2 + rng.normal(size=3000) > 0).astype(int)
    pz.fit(pz.Data(X, cases), pz.SpikeSlab(inclusion=0.01, slab_scale=1.0)).save(tmp_path / "out")
    fit = pz.open_fit(tmp_path / "out")
    for table, row, name in [(fit.credible_sets(), 1, "odds_ratio_if_included"), (fit.variants, 4, "odds_ratio")]:
        expected, error = counted_log_odds_ratio(X[:, row], cases)
        found = np.log(table.loc[row, [f"{name}_lower", name, f"{name}_upper"]].to_numpy(float))
        # The model adjusts for the other signal and the counts do not, so they differ by a part of their error.
        assert found == pytest.approx(expected + error * np.array([-1.96, 0, 1.96]), abs=0.75 * error)
    assert fit.summary["effect_scale"] == "liability (probit) SDs per allele"
    assert fit.summary["marginal_effect_scale"].startswith("risk difference per allele")
    pz.report(fit, tmp_path / "report.html")
    assert "odds_ratio_if_included" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_scale_follows_the_trait_the_coding_and_the_statistics():
    data = tiny()
    summary = pz.fit(data, method="exact").summary
    assert summary["effect_scale"] == summary["marginal_effect_scale"] == "trait units per allele"
    summary = pz.fit(data, method="exact", transform=True).summary
    assert summary["effect_scale"] == "normal scores of the trait, at its own spread, per allele"
    summary["data"]["coding"] = "recessive"
    assert "two effect alleles against fewer" in effect_scale(summary)
    statistics = pz.SummaryData(np.array([6.0, 0.5, -1.0]), np.eye(3), n=1000)
    assert pz.fit(statistics, method="exact").summary["effect_scale"] == statistics.record["effect_units"]
