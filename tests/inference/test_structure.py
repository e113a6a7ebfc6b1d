"""Kinship from a whole file, offsets, the mixed-model scan, skewed traits, and the verdict on a named prior."""

import json

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from numpy.testing import assert_allclose
from scipy import stats

import priorzoo as pz
from priorzoo.cli import main
from priorzoo.inference.polygenic.genome import scan_genome
from priorzoo.inference.results.marginal import marginal_scan
from priorzoo.inference.setup import set_up

NUM_SAMPLES, EACH = 300, 60  # variants on each of ten chromosomes
VARIANTS = pd.DataFrame({"variant": [f"v{j}" for j in range(10 * EACH)], "effect_allele": "A", "other_allele": "G"})
VARIANTS = VARIANTS.assign(chromosome=np.repeat(np.arange(1, 11), EACH).astype(str), position=1 + np.arange(10 * EACH))
SAMPLES = pd.Index([f"s{i}" for i in range(NUM_SAMPLES)], name="IID")


@pytest.fixture(scope="module")
def families():
    """Ten inbred families that differ in their trait, with one true signal, v70."""
    rng, family = np.random.default_rng(0), np.arange(NUM_SAMPLES) % 10
    X = rng.binomial(2, rng.beta(1, 1, (10, 10 * EACH))[family])
    shared = rng.normal(0, 1.5, 10)[family]
    return X, shared + 1.2 * X[:, 70] + rng.normal(size=NUM_SAMPLES), shared


def data_of(X, y, **options):
    return pz.Data(X, pd.Series(y, SAMPLES, name="y"), variants=VARIANTS, samples=SAMPLES, **options)


def set_members(fit):
    return [set(members) for _, members in fit.credible_sets().groupby("set")["variant"]]


def test_a_region_takes_kinship_from_the_rest_of_the_file(families):
    fits = {region: pz.finemap(data_of(*families[:2], region=region)) for region in "123"}
    assert [set_members(fit) for fit in fits.values()] == [[], [{"v70"}], []]
    assert fits["2"].summary["structure"]["kinship"]["variants"] == 9 * EACH
    assert "leave out the part that follows kinship" in pz.diagnose(fits["2"])["structure"].finding
    X, y, _ = families
    assert fits["2"].pve["lower"] < np.var(1.2 * X[:, 70]) / np.var(y) < fits["2"].pve["upper"]
    predicted = fits["2"].predict(pd.DataFrame(X, SAMPLES, VARIANTS["variant"]))
    assert np.mean((predicted["lower"] < y) & (y < predicted["upper"])) > 0.85


def test_a_named_prior_is_told_what_it_lacks(families):
    X, y, shared = families
    check = pz.diagnose(pz.finemap(data_of(X, y, region="1"), "spike-slab"))["structure"]
    assert (check.status, "kinship" in check.finding, "mixed" in check.advice) == ("problem", True, True)
    assert pz.diagnose(pz.finemap(data_of(X, y - shared, region="2"), "spike-slab"))["structure"].status == "ok"


def test_the_scan_is_generalised_least_squares(families):
    X, y, _ = families
    z, related = scan_genome(data_of(X, y))
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    kinship = standard @ standard.T
    inverse = np.linalg.inv(np.eye(NUM_SAMPLES) + related.evidence.odds * kinship * (NUM_SAMPLES - 1) / kinship.trace())
    y = y - y.mean()
    variances = np.einsum("iv,ij,jv->v", standard, inverse, standard) * (y @ inverse @ y) / (NUM_SAMPLES - 1)
    assert_allclose(z, standard.T @ inverse @ y / np.sqrt(variances), atol=1e-6)
    assert np.flatnonzero(abs(z) > 5).tolist() == [70]
    assert np.sum(abs(standard.T @ y) / y.std() / NUM_SAMPLES**0.5 > 5) > 30


def test_a_scan_of_cases_has_the_exact_tail_of_a_rare_variant():
    X = np.zeros((2000, 2))
    X[:10, 0], X[::2, 1] = 1, 1
    data = pz.Data(X, np.isin(np.arange(2000), [0, 1, *range(100, 118)]).astype(int))
    p_value = marginal_scan(data, set_up(data, True, True, None))["p_value"][0]
    # A continuous tail falls between those of two or more, and three or more, cases among ten carriers.
    assert stats.binom.sf(2, 10, 0.01) < p_value / 2 < stats.binom.sf(1, 10, 0.01)


def test_an_offset_is_a_covariate_that_a_prediction_leaves_out(families):
    X, y, shared = families
    offset = pd.DataFrame({"1": 0 * shared + np.arange(NUM_SAMPLES), "2": 3 * shared}, SAMPLES)
    fit = pz.finemap(data_of(X, y, region="2", offset=offset))
    same = pz.finemap(pz.Data(X[:, EACH : 2 * EACH], y, shared))
    assert_allclose(fit.marginal["z"], same.marginal["z"], atol=1e-8)
    assert (set_members(fit), fit.summary["prediction_leaves_out"]) == ([{"v70"}], ["the offset"])
    predicted = fit.predict(pd.DataFrame(X, SAMPLES, VARIANTS["variant"]))["prediction"]
    assert_allclose(predicted.mean(), y.mean())
    assert np.corrcoef(predicted, X[:, 70])[0, 1] > 0.99
    with pytest.raises(pz.InputError, match="one chromosome at a time"):
        pz.fit(data_of(X, y, offset=offset))
    every = pd.DataFrame({str(number): shared + 1.2 * X[:, 70] * (number != 2) for number in range(1, 11)}, SAMPLES)
    assert np.flatnonzero(abs(scan_genome(data_of(X, y, offset=every))[0]) > 5).tolist() == [70]


def test_the_commands_take_a_kinship_and_say_what_they_leave_out(families, tmp_path, capsys):
    X, y, _ = families
    part, family = VARIANTS[EACH : 2 * EACH], np.arange(NUM_SAMPLES) % 10
    sites = {"sid": part["variant"], "allele_1": part["effect_allele"], "allele_2": part["other_allele"]}
    to_bed(tmp_path / "x.bed", X[:, EACH : 2 * EACH].astype(float), properties=sites | {"iid": SAMPLES})
    pd.Series(y, SAMPLES, name="y").to_csv(tmp_path / "y.tsv", sep="\t")
    np.savetxt(tmp_path / "k.cXX.txt", np.equal.outer(family, family))
    words = ["finemap", tmp_path / "x.bed", tmp_path / "y.tsv", "--kinship", tmp_path / "k.cXX.txt"]
    assert main([*map(str, words), "--out", str(tmp_path / "o")]) == 0
    assert json.loads((tmp_path / "o/summary.json").read_text())["structure"]["kinship"]["source"] == "matrix"
    assert "kinship from a given matrix" in (tmp_path / "o/report.html").read_text()
    assert main(["predict", str(tmp_path / "o"), "--weights", str(tmp_path / "w.tsv")]) == 0
    assert "leave out the part that follows kinship" in capsys.readouterr().out


def rare_variants(rng):
    X = rng.binomial(2, 0.01, (NUM_SAMPLES, EACH))
    X[:, 0], X[np.arange(EACH), np.arange(EACH)] = rng.binomial(2, 0.4, NUM_SAMPLES), 1
    return X


def test_a_skewed_trait_is_fitted_on_normal_scores_and_predicted_on_its_own_scale():
    rng = np.random.default_rng(0)
    X, new = rare_variants(rng), rare_variants(rng)
    y, unseen = (np.exp(0.8 * calls[:, 0] + 0.7 * rng.normal(size=NUM_SAMPLES)) for calls in (X, new))
    fit = pz.finemap(pz.Data(X, y))
    assert "normal scores" in fit.summary["effect_scale"]
    assert fit.credible_sets().index.tolist() == [0]
    predicted = fit.predict(new)
    assert 0.9 < np.mean((predicted["lower"] < unseen) & (unseen < predicted["upper"])) < 0.99
    assert predicted["lower"].min() > 0
    assert_allclose(predicted["prediction"].groupby(new[:, 0]).mean(), np.exp(0.8 * np.arange(3) + 0.245), rtol=0.25)
    assert "transform" not in pz.finemap(pz.Data(X, y), transform=False).summary["data"]["trait"]


def test_a_large_effect_alone_is_no_reason_for_normal_scores():
    rng = np.random.default_rng(0)
    X = rare_variants(rng)
    y = 8 * X[:, 1] + rng.normal(size=NUM_SAMPLES)
    fit = pz.finemap(pz.Data(X, y))
    assert stats.skew(y) > 2
    assert fit.variants["effect"][1] == pytest.approx(8, abs=1.5)
    assert "transform" not in fit.summary["data"]["trait"]
