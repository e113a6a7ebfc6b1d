"""Loci at the edges, and changes of units, order and coding that must change nothing."""

import numpy as np
import pytest
from loci import assert_same_ppis, population, sets_of, trait, uniform_size
from oracles import enumerate_posterior, quantiles
from scipy import stats
from small_studies import linked_genotypes

import priorzoo as pz

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def study(num_samples=80, num_variants=9):
    rng = np.random.default_rng(0)
    return linked_genotypes(rng, num_samples, num_variants), rng.normal(size=num_samples)


def exact_fit(X, y, widest=3):
    """A fit with no background, checked against a list of all models under a slab that reaches to `widest`.

    The default, which has a background, must find the same sets.
    """
    fit, default = pz.finemap(pz.Data(X, y), "spike-slab"), pz.finemap(pz.Data(X, y))
    slabs = quantiles(stats.loguniform(3 / len(X) ** 0.5, widest), 60) ** 2
    assert (default.converged, sets_of(default)) == (True, sets_of(fit))
    ppi, effects = enumerate_posterior(X, y, uniform_size(X.shape[1], 10), lambda _: slabs)
    assert fit.converged, fit.summary["problems"]
    assert np.all(np.abs(fit.variants["ppi"] - ppi) <= 5 * fit.variants["ppi_mcse"] + 0.002)
    assert np.all(np.abs(fit.variants["effect"] - effects) <= 5 * fit.details["effect_mcse"].values + 0.002)
    return fit


@pytest.mark.parametrize("shape", [(10, 9), (80, 1)], ids=["ten samples", "one variant"])
def test_tiny_studies(shape):
    X, noise = study(*shape)
    exact_fit(X, X[:, 0] + noise)


def test_a_z_of_200_in_a_large_study():
    X, noise = study(50_000)
    assert sets_of(exact_fit(X, 200 / 50_000**0.5 * X[:, 4] / X[:, 4].std() + noise)) == [{4}]


def test_a_pve_of_0_999_is_one_signal_though_its_variant_has_a_twin():
    X, noise = study()
    X[:, 8] = X[:, 4]
    fit = exact_fit(X, 999**0.5 * X[:, 4] / X[:, 4].std() + noise / noise.std(), widest=1000)
    assert sets_of(fit) == [{4, 8}]
    assert fit.model_size.idxmax() == 1
    assert fit.pve["lower"] < 0.999 < fit.pve["upper"]


def test_a_trait_with_no_noise_at_all():
    X, _ = study()
    fit = pz.finemap(pz.Data(X, 3.0 * X[:, 1] - X[:, 6], binary=False))
    assert fit.converged
    assert sorted(sets_of(fit), key=min) == [{1}, {6}]
    assert fit.variants["effect"].tolist() == pytest.approx([0, 3, 0, 0, 0, 0, -1, 0, 0], abs=1e-4)


def test_identical_variants_share_one_set():
    X, noise = study()
    assert sets_of(exact_fit(X[:, [0] * 9], 1.5 * X[:, 0] + noise)) == [set(range(9))]


def test_a_singleton_allele():
    X, noise = study()
    X[:, 5] = np.arange(80) == 7
    assert sets_of(exact_fit(X, 8 * X[:, 5] + noise)) == [{5}]


def test_studies_that_cannot_be_fine_mapped_get_one_message():
    X, noise = study()
    with pytest.raises(pz.InputError, match="No variant of X is left"):
        pz.finemap(pz.Data(np.ones_like(X), noise))
    with pytest.raises(pz.InputError, match="one trait at a time"):
        pz.finemap(pz.Data(X, np.column_stack([noise, noise[::-1]])))


@pytest.mark.parametrize(("seed", "unit"), [(0, 1e-12), (1, 1e12), (2, -1.0)])
def test_units_order_and_the_counted_allele_change_nothing(seed, unit):
    rng = np.random.default_rng(seed)
    X, covariate = population(rng)(600), rng.normal(size=600)
    y = trait(rng, X, {10: 12, 45: -9}) + covariate
    rows, columns, flipped = rng.permutation(600), rng.permutation(60), rng.random(60) < 0.5
    plain = pz.finemap(pz.Data(X, y, covariate))
    recoded = np.where(flipped, 2 - X, X)[rows][:, columns]
    changed = pz.finemap(pz.Data(recoded, unit * (y[rows] + 1e4), covariate[rows] / unit))
    assert changed.converged
    # A set's last member is a matter of chance, so the sets are compared by their likely members.
    likely = set(np.flatnonzero(plain.variants["ppi"] > 0.1))
    assert {frozenset(columns[list(members)]) & likely for members in sets_of(changed)} == {
        frozenset(members & likely) for members in sets_of(plain)
    }
    back = np.argsort(columns)
    changed.tables["variants"] = changed.variants.iloc[back].reset_index(drop=True)
    assert_same_ppis(plain, changed)
    errors = np.hypot(plain.details["effect_mcse"].values, changed.details["effect_mcse"].values[back] / unit)
    gaps = changed.variants["effect"] * np.where(flipped, -1, 1) / unit - plain.variants["effect"]
    assert np.all(np.abs(gaps) <= 5 * errors + 0.002)
