"""The numbers behind the verdict, against refits and closed forms."""

import arviz_stats
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats
from small_studies import linked_genotypes, tiny

import priorzoo as pz
from priorzoo.diagnostics.checks.prior import sensitivity

FLAT = pz.SpikeSlab(inclusion=1 - 1e-12, slab_scale=1e3)


@pytest.fixture(scope="module")
def leveraged():
    """Least squares in effect, with one sample that alone decides a slope, and Student's leave-one-out predictions."""
    rng = np.random.default_rng(0)
    X, covariate = rng.normal(size=(120, 2)), rng.normal(size=120)
    X[7, 0] = 40
    y = X @ [0.3, 0.5] + covariate + rng.normal(size=120)
    known, predictions = np.column_stack([np.ones(120), X, covariate]), []
    for row in range(120):
        rest = np.arange(120) != row
        slopes, (misfit,) = np.linalg.lstsq(known[rest], y[rest])[:2]
        spread = misfit / 117 * (1 + known[row] @ np.linalg.solve(known[rest].T @ known[rest], known[row]))
        predictions.append((known[row] @ slopes, np.sqrt(spread)))
    # A slab in units of sigma gives back the degree of freedom that each effect takes.
    data, exact = pz.Data(X, y, covariate), stats.t(117, *np.transpose(predictions))
    return data, pz.fit(data, FLAT, method="exact"), exact


def test_leave_one_out_matches_the_closed_form_where_k_allows(leveraged):
    data, fit, exact = leveraged
    verdict = pz.diagnose(fit)
    samples = verdict.tables["samples"]
    assert np.flatnonzero(samples["method"] == "failed").tolist() == [7]
    errors = 5 * fit.draws["log_likelihood"]["trait"].std(("chain", "draw")).values / np.sqrt(500)
    assert (abs(samples["elpd"] - exact.logpdf(data.trait)) < errors).drop(7).all()
    assert abs(samples["pit"] - exact.cdf(data.trait)).drop(7).max() < 0.02
    with pytest.warns(UserWarning, match="Pareto"):
        assert verdict.tables["loo"]["elpd"][0] == pytest.approx(arviz_stats.loo(fit.draws).elpd, abs=0.1)


def test_kfold_replaces_what_k_condemns(leveraged, tmp_path):
    data, fit, exact = leveraged
    pz.kfold(fit, data, FLAT).save(tmp_path / "out")
    verdict = pz.diagnose(pz.open_fit(tmp_path / "out"))
    refitted = verdict.tables["samples"].iloc[7]
    assert (refitted["method"], verdict["loo"].status) == ("refit", "ok")
    assert refitted["prediction"] == pytest.approx(exact.mean()[7], abs=1e-3)
    # The prediction's width comes from 32 draws, and the log density moves with its logarithm at the rate z^2 - 1.
    error = abs(((data.trait - exact.mean()) ** 2 / exact.var())[7] - 1) / np.sqrt(2 * 31)
    assert refitted["elpd"] == pytest.approx(exact.logpdf(data.trait)[7], abs=4 * error)
    with pytest.raises(pz.InputError, match="the prior that the fit was made with"):
        pz.kfold(fit, data)
    with pytest.raises(pz.InputError, match="not the trait, covariates and genotypes"):
        pz.kfold(fit, tiny(), FLAT)


def test_weighted_draws_match_refits_under_the_other_priors():
    def exact(inclusion, spread):
        prior = pz.SpikeSlab(inclusion=inclusion, slab_scale=dist.LogNormal(-3, spread))
        return pz.fit(tiny(), prior, method="exact")

    fit = exact(1 / 2, 1)
    nearby = sensitivity(fit)
    # On the log scale, squaring a log-normal density halves its variance.
    for found, refit, name in [
        (nearby.by_power.loc[2.0], exact(1 / 2, 0.5**0.5), "pve"),
        (nearby.by_odds.loc[0.5], exact(1 / 3, 1), "model_size"),
    ]:
        draws = refit.draws["posterior"][name].values
        error = draws.std() * np.sqrt(1 / 400 + 1 / draws.size)  # weights leave at least 400 effective draws
        assert abs(found[name] - draws.mean()) < 4 * error < abs(fit.summary[name]["mean"] - draws.mean())
    assert nearby.by_odds.loc[1.0, list(range(len(fit.signals)))].tolist() == pytest.approx(fit.signals["probability"])


def test_a_fit_keeps_draws_of_its_prior():
    rng = np.random.default_rng(0)
    data = pz.Data(linked_genotypes(rng, 60, 6), rng.normal(size=60))
    drawn = pz.fit(data, pz.PVE(inclusion=pz.UniformSize(max_signals=3)), method="exact").draws["prior"]
    assert stats.chisquare(np.bincount(drawn["model_size"].values[0], minlength=4)).pvalue > 0.001
    assert drawn["model_size"].max() == 3


def test_a_sensitivity_check_that_could_try_little_is_not_ok():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (60, 6))
    fit = pz.fit(pz.Data(X, 3 * X[:, 0] + rng.normal(size=60)), pz.GPrior(inclusion=0.05), method="exact")
    assert pz.diagnose(fit)["sensitivity"].status == "ok"
    # With sizes of spread s, a factor f on the odds leaves exp(-(s log f)^2) of the draws effective: 0.2 at f = 1.37.
    sizes = fit.draws["posterior"]["model_size"]
    sizes.values = rng.normal(30, 4, sizes.shape).round().astype(int)
    check = pz.diagnose(fit)["sensitivity"]
    assert sensitivity(fit).by_odds.index[-1] == pytest.approx(1.37, abs=0.12)
    assert (check.status, check.finding[:19]) == ("note", "Only a narrow range")
