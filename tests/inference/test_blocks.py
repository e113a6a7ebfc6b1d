"""Parts of the kernels on their own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import priorzoo as pz
from priorzoo.inference import square_root
from priorzoo.inference.chains.convergence import mixing
from priorzoo.inference.chains.tally import Tally
from priorzoo.inference.kernels import guide
from priorzoo.inference.kernels.compiling import numerics
from priorzoo.inference.kernels.slicing import reflect
from priorzoo.inference.setup import set_up
from priorzoo.inputs.machine import threads


@pytest.mark.parametrize("spacing", [0.02, 0.6])
def test_reflection_keeps_a_skewed_distribution(spacing):
    """The small spacing makes the slice wider than the window."""
    rng = np.random.default_rng(0)
    shape = np.log(rng.gamma(2, size=40_000))
    start = {"shape": shape, "shifted": shape + rng.normal(size=len(shape))}

    def log_density(u):
        return 2 * u["shape"] - jnp.exp(u["shape"]) - (u["shifted"] - u["shape"]) ** 2 / 2

    def update(latents, key):
        return reflect(log_density, latents, jnp.full(2, np.log(spacing)), key, 0.0)[0]

    with numerics():
        end = jax.device_get(jax.jit(jax.vmap(update))(start, jax.random.split(jax.random.key(0), len(shape))))
    assert np.mean(end["shape"] != shape) > 0.6
    assert stats.kstest(np.exp(end["shape"]), stats.gamma(2).cdf).pvalue > 1e-3
    assert stats.kstest(end["shifted"] - end["shape"], stats.norm.cdf).pvalue > 1e-3


@pytest.mark.parametrize("missing", [0, 0.02])
def test_the_gram_matrix_is_the_same_on_any_number_of_threads(monkeypatch, missing):
    rng, count = np.random.default_rng(0), square_root.GRAM_ROWS * threads.FEWEST_BLOCKS + 5
    X, covariate = rng.binomial(2, 0.3, (count, 7)).astype(float), rng.normal(size=count)
    X[rng.random(X.shape) < missing] = np.nan
    design = set_up(pz.Data(X, rng.normal(size=count), covariate), False, True, None).problem.design
    X, known = np.where(np.isnan(X), np.nanmean(X, 0), X), np.column_stack([np.ones(count), covariate])
    X -= known @ np.linalg.lstsq(known, X)[0]
    gram = square_root.make_gram(design)
    np.testing.assert_allclose(gram, X.T @ X, atol=1e-8)
    monkeypatch.setattr(threads, "num_cores", lambda: 1)
    np.testing.assert_array_equal(square_root.make_gram(design), gram)


def test_leads_beyond_the_budget_still_find_their_neighbours(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.binomial(2, 0.4, (400, 100)), 2, axis=1)
    design = set_up(pz.Data(X, rng.normal(size=400)), True, True, None).problem.design
    monkeypatch.setattr(guide, "CLUMPING_PRODUCTS", 0)
    monkeypatch.setattr(guide, "BLOCK_VALUES", 0)
    monkeypatch.setattr(guide, "NEARBY", 5)
    assert guide.clump(design, np.tile([0.3, 0.7], 100)).tolist() == np.repeat(np.arange(1, 200, 2), 2).tolist()


@pytest.mark.parametrize("length", [40, 41])
def test_mixing_is_what_arviz_gives(length):
    from arviz_stats.base import array_stats

    draws = np.random.default_rng(0).normal(size=(4, length, 3)).cumsum(axis=1).round()
    found = mixing(draws)
    assert found.rhat == pytest.approx(array_stats.rhat(draws, 0, 1, method="rank").max(), rel=1e-3)
    assert found.ess == pytest.approx(array_stats.ess(draws, 0, 1, method="bulk").min())


def test_pooling_the_effects_changes_no_mean_and_keeps_their_error():
    rng, tallies = np.random.default_rng(0), (Tally(), Tally(pools_effects=True))
    for moments in rng.normal(size=(40, 4, 3, 2000)):
        for tally in tallies:
            tally.add(moments, {})
    np.testing.assert_allclose(*(tally.chain_means().mean(axis=0) for tally in tallies), atol=1e-12)
    assert tallies[1].errors(1).mean() == pytest.approx((4 * tallies[1].rounds) ** -0.5, rel=0.1)
