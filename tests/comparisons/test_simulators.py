"""The simulators draw what they say, and their files give the same study back."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import priorzoo as pz
from priorzoo.cli import main


def counts(data):
    return data.genotypes.codes.T.astype(float)


@pytest.mark.parametrize("design", [{"signals": 4}, {"signals": 2, "background": 0.6}, {"background": 1}])
def test_the_variants_explain_the_pve_here_and_in_test_samples(design):
    study = pz.simulate(3000, 40, pve=0.4, seed=1, test_samples=3000, **design)
    assert (counts(study.data) @ study.effects).var() == pytest.approx(0.4)
    assert study.causal.sum() == design.get("signals", 0)
    assert (study.effects != 0).all() == ("background" in design)
    for data in (study.data, study.test):
        assert np.var(data.trait - counts(data) @ study.effects) == pytest.approx(0.6, abs=4 * 0.6 * np.sqrt(2 / 3000))
    linkage = [np.corrcoef(counts(data).T) for data in (study.data, study.test)]
    assert np.abs(linkage[0] - linkage[1]).max() < 5 * np.sqrt(2 / 3000)
    assert_array_equal(pz.simulate(3000, 40, pve=0.4, seed=1, **design).data.trait, study.data.trait)


def test_cases_have_the_prevalence():
    study = pz.simulate(1000, 20, 2, 0.4, 0, binary=True, prevalence=0.1, test_samples=2000)
    assert study.data.trait.sum() == 100
    assert study.test.trait.mean() == pytest.approx(0.1, abs=4 * np.sqrt(0.09 * (1 / 1000 + 1 / 2000)))


def test_signals_keep_to_the_active_groups():
    study = pz.simulate(50, 60, 10, 0.4, 0, groups=10, active_groups=2)
    assert len(set(study.data.groups[study.causal])) == 2
    assert set(study.data.groups.value_counts()) == {6}


def test_only_informative_annotations_are_enriched():
    study = pz.simulate(10, 20_000, 400, 0.4, 0, annotations=2, enrichment=1.0)
    marked = study.data.annotations[study.causal.to_numpy()].sum().astype(int)
    for count, share in zip(marked, [0.2 * np.e / (0.2 * np.e + 0.8), 0.2], strict=True):
        assert stats.binomtest(count, 400, share).pvalue > 1e-3


def test_hotspots_have_their_size_and_traits_their_pve():
    study = pz.simulate(100, 30, 5, 0.2, 0, traits=20, hotspots=2, hotspot_size=6)
    assert sorted(study.causal.sum(axis=1))[-6:] == [0, 1, 1, 1, 6, 6]
    assert_allclose((counts(study.data) @ study.effects).var(ddof=0), 0.2 * study.causal.any())
    assert list(study.effects) == list(study.data.traits)


def test_own_genotypes_give_one_shape_and_samples_apart_to_test_on():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((150, 60)) < 0.05, np.nan, rng.binomial(2, 0.3, (150, 60)))
    X[:, ::3] = 1
    frame = pd.DataFrame(X, [f"s{i}" for i in range(150)], [f"v{j}" for j in range(60)])
    studies = [pz.simulate(80, 25, 3, 0.4, seed, genotypes=frame, test_samples=500) for seed in range(6)]
    assert {study.data.genotypes.shape for study in studies} == {(80, 25)}
    assert len({study.effects.index[0] for study in studies}) > 1
    for study in studies:
        own = frame.loc[study.data.samples, study.effects.index]
        assert (own.fillna(own.mean()) @ study.effects).var(ddof=0) == pytest.approx(0.4)
        assert sorted([*study.data.samples, *study.test.samples]) == sorted(frame.index)
    assert pz.simulate(signals=1, pve=0.1, genotypes=frame).data.genotypes.shape == (150, 40)
    with pytest.raises(pz.InputError, match="40 variants of X vary"):
        pz.simulate(p=41, signals=1, pve=0.1, genotypes=frame)

    loci = pz.simulate_loci(num_loci=4, num_variants=10, genotypes=frame)
    line = stats.linregress(loci.genotypes(3)[:, 2], loci.expression[3])
    assert loci.pairs.z[32] == pytest.approx(line.slope / line.stderr)


def test_the_command_writes_what_the_other_commands_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size = "simulate --n 60 --p 40 --signals 3 --pve 0.4 --seed 2"
    assert main(f"{size} --binary --groups 8 --annotations 2 --test-samples 30 --out one".split()) == 0
    study = pz.simulate(60, 40, 3, 0.4, 2, True, groups=8, annotations=2, test_samples=30)
    data = pz.load("one/genotypes", "one/phenotypes.tsv", groups="one/groups.tsv", annotations="one/annotations.tsv")
    for part in (counts, lambda data: data.trait, lambda data: data.groups.codes, lambda data: data.annotations):
        assert_array_equal(part(data), part(study.data))
    assert_array_equal(counts(pz.load("one/test_genotypes", "one/test_phenotypes.tsv")), counts(study.test))
    assert_allclose(pd.read_csv("one/truth.tsv", sep="\t")["effect"], study.effects[study.causal])

    assert main(f"{size} --traits 4 --genotypes one/genotypes.bed --out many".split()) == 0
    many = pz.load("many/genotypes", "many/phenotypes.tsv", all_traits=True)
    assert_array_equal(counts(many), counts(data))
    assert list(pd.read_csv("many/truth.tsv", sep="\t")) == ["variant", "trait", "effect"]

    assert main(["simulate", "--loci", "40", "--p", "10", "--intercept", "-2", "--out", "loci"]) == 0
    pairs = pz.torus("loci/statistics.tsv", "loci/annotations.tsv").likelihood.pairs
    assert_allclose(pairs.z, pz.simulate_loci(intercept=-2, num_loci=40, num_variants=10).pairs.z)


def test_only_another_simulation_replaces_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size = "simulate --n 60 --p 40 --signals 3 --pve 0.4 --out one"
    assert main(f"{size} --groups 8".split()) == 0
    assert main(["fit", "one/genotypes.bed", "one/phenotypes.tsv", "--out", "one"]) == 2
    assert (tmp_path / "one/groups.tsv").exists()
    assert main(size.split()) == 0
    assert not (tmp_path / "one/groups.tsv").exists()


def test_dosages_are_saved_as_they_are(tmp_path):
    X = np.random.default_rng(0).uniform(0, 2, (30, 4))
    frame = pd.DataFrame(X, [f"s{i}" for i in range(30)], list("abcd"))
    pz.simulate(signals=1, pve=0.3, genotypes=frame).save(tmp_path)
    assert_allclose(counts(pz.load(tmp_path / "genotypes.tsv", tmp_path / "phenotypes.tsv")), X)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--n 50 --signals 1 --pve 0.2", "needs n and p, or genotypes"),
        ("--n 50 --p 10 --signals 2", "needs signals and pve"),
        ("--n 50 --p 10 --signals 11 --pve 0.2", "signals must be a whole number from 0 to 10"),
        ("--n 50 --p 10 --signals 2 --pve 40", "pve must be a number from 0 to 1"),
        ("--n 50 --p 10 --signals 2 --pve 0.2 --prevalence 0.1", "prevalence applies only with binary"),
        ("--n 50 --p 10 --signals 2 --pve 0.2 --binary --prevalence 0.001", "under two cases"),
        ("--n 50 --p 10 --signals 3 --pve 0.2 --groups 5", "cannot hold 3 signals"),
        ("--n 50 --p 10 --signals 2 --pve 0.2 --traits 3 --binary", "without binary"),
        ("--n 9000000 --p 9000000 --signals 2 --pve 0.2", "the limit is"),
        ("--loci 10 --signals 2", "no setting 'signals'"),
    ],
)
def test_a_design_that_cannot_be_is_refused(words, message, tmp_path, capsys):
    assert main(["simulate", *words.split(), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
