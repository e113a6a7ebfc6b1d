"""The commands, as a user runs them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz
from priorzoo.cli import main
from priorzoo.inference import fitting

FIT = "fit genotypes.bed phenotypes.tsv"


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated = pz.simulate(60, 6, 1, 0.4, seed=0)
    simulated.save(".")
    return simulated


def rewrite(change):
    change(pd.read_csv("phenotypes.tsv", sep="\t")).to_csv("phenotypes.tsv", sep="\t", index=False)


def test_fit_then_report(study):
    assert main(f"{FIT} --out out --seed 7".split()) == 0
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["format_version"], summary["converged"], summary["seed"]) == (1, True, 7)
    assert summary["pve"]["lower"] < 0.4 < summary["pve"]["upper"]
    variants = pd.read_csv("out/variants.tsv", sep="\t", index_col=0)
    assert variants["ppi"].idxmax() == study.effects.abs().idxmax()
    page = Path("out/report.html").read_text()
    Path("out/report.html").unlink()
    assert main(["report", "out"]) == 0
    assert Path("out/report.html").read_text() == page


def test_a_fit_that_has_not_converged_is_saved_with_status_3(study, capsys):
    assert main(f"{FIT} --out out --max-steps 32".split()) == 3
    assert re.search(r"Not converged.*\(--max-steps, --max-seconds\)", capsys.readouterr().out, re.S)
    assert not pz.open_fit("out").converged


def test_settings_reach_the_prior(study):
    settings = ["--set", "inclusion=Beta(1, 9)", "--set", "slab_scale=0.5"]
    assert main([*f"{FIT} --out out --prior spike-slab --method exact".split(), *settings]) == 0
    assert pz.open_fit("out").summary["prior"]["definition"] == (
        "SpikeSlab(inclusion=Beta(concentration1=1, concentration0=9), slab_scale=0.5)"
    )


def test_groups_and_annotations_come_from_tables(study):
    names = study.data.variants["variant"]
    pd.DataFrame({"variant": names, "gene": list("aabbbc")})[::-1].to_csv("groups.csv", index=False)
    pd.DataFrame({"variant": names, "coding": [1, 0, 0, 1, 0, 0]}).to_csv("annotations.csv", index=False)
    options = "--prior group-spike-slab --set inclusion=CoData() --groups groups.csv --annotations annotations.csv"
    assert main(f"{FIT} --out out {options}".split()) == 0
    groups = pd.read_csv("out/groups.tsv", sep="\t", index_col=0)
    assert groups["ppi"].idxmax() == "aabbbc"[np.flatnonzero(study.effects)[0]]
    assert groups.loc["c", "num_variants"] == 1
    assert Path("out/annotations.tsv").read_text().startswith("annotation\teffect\teffect_sd\tppi\ncoding\t")


def test_a_name_stays_text_in_the_page_and_the_tables(study):
    text = Path("genotypes.bim").read_text()
    Path("genotypes.bim").write_text(text.replace("snp1", "<script>alert(1)</script>").replace("snp2", "=1+1"))
    assert main(f"{FIT} --out out".split()) == 0
    assert "<script>alert" not in Path("out/report.html").read_text()
    assert "\n'=1+1\t" in Path("out/variants.tsv").read_text()
    assert pz.open_fit("out").variants["variant"][1] == "=1+1"


def truncate():
    Path("genotypes.bed").write_bytes(Path("genotypes.bed").read_bytes()[:-5])


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (truncate, "", "truncated"),
        (lambda: rewrite(lambda table: table.assign(IID="other" + table["IID"])), "", "No sample"),
        (lambda: rewrite(lambda table: table.assign(trait=3.5)), "", "constant"),
        (None, "--trait height", "height"),
        (None, "--prior horshoe", "Did you mean horseshoe"),
        (None, "--prior horseshoe --set inclusion=0.1", "no setting 'inclusion'"),
        (None, "--set heritability=__import__('os')", "Unknown distribution"),
        (None, "--prior grouped-horseshoe", "needs groups"),
        (None, "--method em", "Unknown method"),
        (None, "--seed -1", "seed"),
        (None, "--out phenotypes.tsv/out", "Cannot write"),
        (None, "--out /proc/out", "Cannot write"),
        (None, "--out .", "Cannot write"),
    ],
)
def test_bad_input_gets_one_message_before_any_sampling(study, capsys, monkeypatch, spoil, options, cause):
    monkeypatch.setattr(fitting, "sample", lambda *_: pytest.fail("sampling began"))
    if spoil:
        spoil()
    assert main(f"{FIT} --out out {options}".split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert not Path("out").exists()


def test_priors_lists_the_zoo(capsys):
    assert main(["priors"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line[:1].strip()}
    assert set(pz.PRIORS) <= listed


def test_the_demo_finds_its_signals(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path / "demo")]) == 0
    printed, placed = capsys.readouterr().out, len(pz.open_fit(tmp_path / "demo").discoveries(level="signal"))
    assert "true_effect" in printed
    assert f"Signals placed: {placed} at an FDR of 5%" in printed
    assert 4 <= placed <= 6
