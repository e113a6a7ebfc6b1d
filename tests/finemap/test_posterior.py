import os
import signal
from functools import cache

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from loci import population, sets_of, small_model_ppis, trait, uniform_size
from oracles import enumerate_posterior, independent, quantiles
from scipy import stats
from small_studies import assert_agree, linked_genotypes

import priorzoo as pz
from priorzoo.inference.chains import ensemble, rounds
from priorzoo.inference.finemap.sampler import kernel, sweep, tabulate
from priorzoo.models.predictors import Predictors


def assert_exact(fit, ppi, effects):
    assert fit.summary["method"] == "locus"
    assert np.all(np.abs(fit.variants["ppi"] - ppi) <= 4.5 * fit.variants["ppi_mcse"] + 1e-4)
    assert np.all(np.abs(fit.variants["effect"] - effects) <= 4.5 * fit.details["effect_mcse"].values + 1e-4)


@pytest.fixture
def small():
    rng = np.random.default_rng(0)
    X, covariate = linked_genotypes(rng, 80, 9), rng.normal(size=80)
    X[:, 8] = X[:, 1]
    return X, trait(rng, X, {1: 4.5, 4: -3}) + covariate, covariate


@pytest.mark.parametrize("most", [1, 3, 9])
def test_the_prior_with_no_background_matches_enumeration(small, most):
    X, y, covariate = small
    slabs = quantiles(stats.loguniform(3 / 80**0.5, 3)) ** 2
    fit = pz.finemap(pz.Data(X, y, covariate), "spike-slab", max_signals=most, tolerance=0.002)
    assert_exact(fit, *enumerate_posterior(X, y, uniform_size(9, most), lambda _: slabs, covariate))


def test_the_pair_move_is_exact_without_the_moves_that_would_hide_its_faults(small, monkeypatch):
    X, y, _ = small
    for move in ("_flip", "_jump"):
        monkeypatch.setattr(sweep, move, lambda model, *_: model)
    monkeypatch.setattr(rounds, "_compile", cache(rounds._compile.__wrapped__))
    monkeypatch.setattr(ensemble, "SHORTEST_ROUND", 5e5)  # this chain is long, and short rounds would cost more than it
    fit = pz.finemap(pz.Data(X, y), pz.SpikeSlab(slab_scale=0.4), max_signals=4, tolerance=0.004)
    assert_exact(fit, *enumerate_posterior(X, y, uniform_size(9, 4), lambda _: [0.16]))


@pytest.mark.validate
def test_a_known_sigma_matches_the_exact_method(small):
    data = pz.Data(*small)
    assert_agree(
        pz.finemap(data, "spike-slab", sigma=1.3, tolerance=0.002), pz.finemap(data, sigma=1.3, method="exact")
    )


def test_a_prior_by_variant_matches_enumeration(small):
    X, y, _ = small
    probabilities, names = np.linspace(0.02, 0.6, 9), [f"v{j}" for j in range(9)]
    prior = pz.SpikeSlab(inclusion=pd.Series(probabilities, names)[::-1], slab_scale=0.4)
    fit = pz.finemap(pz.Data(X, y, variants=names), prior, max_signals=2, tolerance=0.002)

    def log_prior(models):
        return independent(probabilities)(models) - (np.inf if models.shape[1] > 2 else 0)

    assert_exact(fit, *enumerate_posterior(X, y, log_prior, lambda _: [0.16]))


def test_draws_match_the_exact_method_among_many_covariates(small):
    X, y, covariate = small
    data = pz.Data(X, y, np.column_stack([covariate, np.random.default_rng(1).normal(size=(80, 30))]))
    fit, exact = pz.finemap(data, "spike-slab", tolerance=0.002), pz.finemap(data, method="exact")
    assert_agree(fit, exact)
    assert {name: set(group) for name, group in fit.draws.items()} == {
        name: set(group) for name, group in exact.draws.items()
    }
    for own in (fit, exact):
        own.draws["log_prior/prior"] = own.draws["log_prior/hyperparameters"] + own.draws["log_prior/rest"]
    for group, name in [("log_prior", "prior"), ("sample_stats", "total_log_likelihood"), ("log_likelihood", "trait")]:
        ours, theirs = (own.draws[group][name].values.reshape(4, -1, *[80] * (name == "trait")) for own in (fit, exact))
        ours, theirs = (values.sum(axis=2) if name == "trait" else values for values in (ours, theirs))
        # Each sums a slab's density over a grid of its own.
        ours, theirs = (values - (name == "prior") * values.mean() for values in (ours, theirs))
        assert stats.ks_2samp(ours.ravel()[::4], theirs.ravel()[::4]).pvalue > 1e-4


def test_fitted_values_are_those_of_the_sampled_models(locus):
    X, _, fit = locus
    predictor = fit.draws["linear_predictor"]["trait"]
    assert predictor.sizes["draw"] >= 128
    for draw in predictor["draw"].values[[1, -1]]:
        model = fit.draws["models"].sel(chain=2, draw=draw)
        genetic = X[:, model["variant_index"].values] @ (model["effect"] * (model["variant_index"] >= 0)).values
        assert np.ptp(predictor.sel(chain=2, draw=draw).values - genetic) < 1e-5


def test_an_interrupt_keeps_what_was_sampled(locus, monkeypatch):
    costs = kernel.LocusGibbs.costs

    def interrupt(self, problem, draws):
        if draws is not None and signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            os.kill(os.getpid(), signal.SIGINT)
        return costs(self, problem, draws)

    monkeypatch.setattr(kernel.LocusGibbs, "costs", interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        fit = pz.finemap(pz.Data(*locus[:2]), max_signals=1)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert fit.summary["problems"][0].startswith("The fit was interrupted")
    assert not any("cap" in problem for problem in fit.summary["problems"])


class Penalised(pz.TwoGroup):
    def slab(self, included_variance):
        numpyro.factor("penalty", -included_variance)
        return 0.5


class Dependent(pz.TwoGroup):
    def slab(self, included_variance):
        return numpyro.sample("width", dist.HalfNormal(1 / (1 + np.sum(included_variance))))


class Positive(pz.SpikeSlab):
    def effects(self, predictors):
        return abs(super().effects(predictors))


@pytest.mark.parametrize("kind", [Penalised, Dependent, Positive])
def test_a_prior_that_the_kernel_would_misread_is_not_tabulated(kind):
    predictors = Predictors.of(80, np.ones(9))
    assert tabulate.tabulate(kind(inclusion=pz.UniformSize()).completed(predictors), predictors) is None


def test_loci_of_other_sizes_share_one_compile(locus):
    before = rounds._compile.cache_info().misses
    pz.finemap(pz.Data(locus[0][:500, :50], locus[1][:500]))
    assert rounds._compile.cache_info().misses == before


@pytest.mark.validate
def test_the_stock_sampler_keeps_its_models():
    rng = np.random.default_rng(6)
    X = linked_genotypes(rng, 80, 6)
    data = pz.Data(X, trait(rng, X, {1: 3.5}))
    stock, tuned = (pz.finemap(data, max_signals=6, method=method, max_steps=512) for method in ("nuts", "auto"))
    assert stock.summary["method"] == "nuts"
    assert_agree(stock, tuned)
    models = stock.draws["models"]["variant_index"].values
    assert [(models == j).any(axis=2).mean() for j in range(6)] == pytest.approx(stock.variants["ppi"].tolist())
    assert stock.tables.keys() == tuned.tables.keys()


def test_two_signals_beat_the_variant_that_tags_both():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 60))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.45 * X[:, 2]
    fit = pz.finemap(pz.Data(X, trait(rng, X, {0: 16, 1: 16})))
    assert fit.marginal["z"].abs().idxmax() == 2
    assert sorted(sets_of(fit), key=min) == [{0}, {1}]


def test_a_pair_that_shows_only_together_is_found():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(600, 60))
    X[:, 41] = X[:, 7] + 0.1 * X[:, 41]
    fit = pz.finemap(pz.Data(X, trait(rng, X, {7: 100, 41: -100})))
    assert fit.marginal["z"][[7, 41]].abs().max() < 3
    assert sorted(sets_of(fit), key=min) == [{7}, {41}]


@pytest.mark.parametrize("seed", range(4))
def test_a_minor_mode_that_needs_a_pair_and_a_wider_slab_gets_its_share(rival_modes, seed):
    data, ppi = rival_modes
    fit = pz.finemap(data, max_signals=3, seed=seed)
    assert fit.converged
    assert fit.summary["steps"] < 1000
    assert np.all(np.abs(fit.variants["ppi"] - ppi) <= 4.5 * fit.variants["ppi_mcse"] + 0.002)


@pytest.fixture(scope="module")
def rival_modes():
    """Variant 3 tags the difference of 7 and 21, which are in tight LD. With the PPIs of all models of up to three."""
    rng = np.random.default_rng(7)
    X = rng.normal(size=(600, 60))
    X[:, 21] = X[:, 7] + 0.15 * X[:, 21]
    X[:, 3] = X[:, 7] - X[:, 21] + 0.04 * X[:, 3]
    y = 4.8 * (X[:, 7] - X[:, 21]) + rng.normal(size=600)
    slabs = quantiles(stats.loguniform(3 / 600**0.5, 3), 30) ** 2
    ppi = small_model_ppis(X, y, 3, slabs)
    assert 0.04 < ppi[21] < 0.3
    return pz.Data(X, y), ppi


def test_a_cap_never_hides_a_signal_silently():
    rng = np.random.default_rng(3)
    X = rng.binomial(2, 0.3, (600, 60))
    data = pz.Data(X, trait(rng, X, dict.fromkeys(range(13), 9)))
    free, bound = pz.finemap(data), pz.finemap(data, max_signals=4)
    assert free.converged
    assert sorted(sets_of(free), key=min) == [{j} for j in range(13)]
    assert not bound.converged
    assert "The cap of 4 hides signals" in bound.summary["problems"][-1]
    assert pz.finemap(pz.Data(X, trait(rng, X, {5: 9})), max_signals=1).converged


@pytest.mark.parametrize("most", [None, 1])
def test_a_trait_with_no_signal_gives_empty_results(most, tmp_path):
    rng = np.random.default_rng(4)
    fit = pz.finemap(pz.Data(population(rng)(600), rng.normal(size=600)), max_signals=most)
    fit.save(tmp_path / "out")
    assert fit.converged
    assert fit.variants["ppi"].sum() < 0.6
    assert pz.open_fit(tmp_path / "out").credible_sets().empty
    (heading,) = (tmp_path / "out" / "credible_sets.tsv").read_text().splitlines()
    assert heading.startswith("set\tvariant\tppi\tcoverage\tpurity\tdefinition\t")


@pytest.fixture(scope="module")
def locus():
    rng = np.random.default_rng(5)
    X = population(rng)(600)
    X[:, 50] = 2 - X[:, 10]
    y = trait(rng, X, {10: 9, 30: 6})
    return X, y, pz.finemap(pz.Data(X, y))


def test_equal_columns_share_their_ppi_and_one_set(locus):
    ppi = locus[2].variants["ppi"]
    assert ppi[10] == pytest.approx(ppi[50], abs=0.02)
    assert any({10, 50} <= members for members in sets_of(locus[2]))


def test_a_seed_gives_one_result(locus):
    X, y, fit = locus
    pd.testing.assert_frame_equal(pz.finemap(pz.Data(X, y)).variants, fit.variants, check_exact=True)
    assert not pz.finemap(pz.Data(X, y), seed=1).variants.equals(fit.variants)


def test_chains_that_are_cut_short_do_not_pass(locus):
    fit = pz.finemap(pz.Data(*locus[:2]), max_steps=10)
    assert not fit.converged
    assert "budget" in fit.summary["problems"][0]


def test_the_published_sets_are_found(public_data):
    folder = public_data / "finemap_n3"
    sets = sets_of(pz.finemap(pz.load(folder / "dosages.tsv.gz", folder / "phenotypes.tsv", "y1")))
    assert sorted(len(members & {402, 652, 772}) for members in sets) == [1, 1, 1]
    assert {652} in sets
    assert {772, 776} in sets
