"""Reported Monte Carlo errors against the spread between seeds, and the answers on real data."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import oracles
import pandas as pd
import pytest

import priorzoo as pz

pytestmark = pytest.mark.validate


@pytest.fixture
def study(request, tmp_path):
    def load(name, trait=None):
        if name == "mice":
            folder = request.getfixturevalue("public_data") / name
            return pz.load(folder / "mouse_hs1940.bed", folder / "phenotypes.tsv", trait or "CD8")
        if name == "finemap_n3":
            folder, trait = request.getfixturevalue("public_data") / name, "y1"
        else:
            script, folder = Path(__file__).parents[2] / "benchmarks" / "workloads.py", tmp_path / name
            subprocess.run([sys.executable, script, tmp_path, name, "--seed", "3"], check=True)
        return pz.load(folder / "genotypes.bed", folder / "phenotypes.tsv", trait)

    return load


@pytest.mark.parametrize("name", ["locus", "wide", "finemap_n3"])
def test_reported_errors_are_honest(study, name):
    data = study(name)
    tables = [pz.fit(data, seed=seed).variants for seed in range(10)]
    ppi, errors = (np.array([table[column] for table in tables]) for column in ("ppi", "ppi_mcse"))
    uncertain = np.abs(ppi.mean(axis=0) - 0.5) < 0.45
    ratio = np.sqrt(ppi[:, uncertain].var(axis=0, ddof=1).mean() / np.mean(errors[:, uncertain] ** 2))
    print(f"{name}: spread over reported error {ratio:.2f}, on {uncertain.sum()} variants")
    assert 0.5 < ratio <= 1.5


@pytest.mark.parametrize("name", ["gwas", "mice"])
def test_two_seeds_agree(study, name):
    one, other = (pz.fit(study(name), seed=seed) for seed in (0, 1))
    gap = np.abs(one.variants["ppi"] - other.variants["ppi"]).max()
    print(f"{name}: largest difference {gap:.3f}", one.pve, one.signals.head(3), sep="\n")
    assert one.converged
    assert other.converged
    assert gap < 0.1
    if name == "mice":
        assert "17" in set(one.discoveries(level="signal")["chromosome"])
        assert 0.45 < one.pve["mean"] < 0.72


def test_bslmm_on_the_mice(study, public_data):
    whole, trained = (pz.fit(study("mice", trait), "bslmm") for trait in ("CD8", "CD8_train"))
    held_out = pd.read_csv(public_data / "mice" / "phenotypes.tsv", sep="\t", index_col="IID")["CD8_test"]
    correlation = trained.predict(public_data / "mice" / "mouse_hs1940.bed")["prediction"].corr(held_out)
    print(whole.pve, whole.summary["sparse_share"], f"test correlation {correlation:.3f}", sep="\n")
    assert whole.converged
    assert trained.converged
    data = study("mice")
    heritability, realised = oracles.mixed_model(data.genotypes.centred().T, data.trait)
    assert heritability == pytest.approx(0.61, abs=0.005)  # as published for the mixed model
    assert float(whole.draws["posterior"]["heritability"].mean()) == pytest.approx(0.61, abs=0.05)
    assert whole.pve["mean"] == pytest.approx(realised, abs=0.05)
    assert correlation >= 0.54  # GBLUP's


def test_the_default_finds_chromosome_17_in_the_mice_and_predicts_other_families(study):
    whole, trained, tested = pz.fit(study("mice", "CD8")), pz.fit(study("mice", "CD8_train")), study("mice", "CD8_test")
    assert (whole.converged, trained.converged) == (True, True)
    assert whole.signals["chromosome"].astype(str)[0] == "17"
    correlation = np.corrcoef(trained.predict(tested)["prediction"], tested.trait)[0, 1]
    print(f"The test half is predicted with a correlation of {correlation:.3f}")
    assert correlation >= 0.6
