"""Worlds as scenarios: how they are analysed, scored and reported."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz
from priorzoo.cli import main
from priorzoo.inputs.simulate.worlds import WORLDS, World, simulate_world
from priorzoo.inputs.simulate.worlds.world import evenly_placed
from priorzoo.studies.methods.analyses import Findings
from priorzoo.studies.metrics import score_findings
from priorzoo.studies.plan import read_plan
from priorzoo.studies.running import Run

STUDY = """
replicates = 2
[scenario.clean]
world = "clean"
p = 100
signals = 1
weakest_z = 12
[method.default]
analysis = "finemap"
"""
# snp1 and snp5 are causal. snp2 is in LD with the first, and snp3 falls just short of that.
TRUTH = World(evenly_placed(6), np.array([0, 4]), np.array([[1, -0.6, 0.49, 0, 0, 0], [0, 0, 0, 0, 1, 0.1]]))


def test_sets_are_judged_by_their_members_and_signals_by_the_ld_of_their_leads():
    findings = Findings([["snp1", "snp3"], ["snp2"], ["snp6"]], ["snp1", "snp2", "snp3", "snp6"])
    assert score_findings(findings, TRUTH) == {
        "sets": 3,
        "false_sets": 2,
        "set_size": 4 / 3,
        "set_power": 0.5,
        "all_found": 0,
        "signals": 4,
        "false_signals": 2,
        "signal_power": 0.5,
        "signal_fdr": 0.5,
        "silent": 0,
        "refused": 0,
        "green": 1,
    }
    assert score_findings(replace(findings, doubts=["ld"]), TRUTH)["green"] == 0
    inside = score_findings(findings, replace(TRUTH, region="1:1-8000"))
    assert (inside["set_power"], inside["signal_power"], inside["all_found"]) == (1, 1, 1)


def test_one_set_around_two_causal_variants_has_not_found_them_all():
    together, apart = Findings([["snp1", "snp5"]]), Findings([["snp1"], ["snp5", "snp6"]])
    assert [score_findings(findings, TRUTH)["all_found"] for findings in (together, apart)] == [0, 1]


def test_the_command_totals_a_world_and_reuses_its_fits(tmp_path, capsys):
    (tmp_path / "study.toml").write_text(STUDY)
    words = ["compare", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out"), "--workers", "1"]
    assert main(words) == 0
    fits = [
        pz.finemap(simulate_world("clean", seed, p=100, signals=1, weakest_z=12).data, seed=seed)
        for seed in pd.read_csv(tmp_path / "out/fits.tsv", sep="\t")["seed"]
    ]
    values = pd.read_csv(tmp_path / "out/results.tsv", sep="\t").groupby("metric")["value"].agg(list)
    assert values["set_size"] == [len(fit.credible_sets()) for fit in fits]
    assert values["green"] == [pz.diagnose(fit).trusted for fit in fits]
    totals = "default: 0 of 2 sets and 0 of 2 signals are false; power is 1.00 by sets"
    assert totals in capsys.readouterr().out
    assert totals in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pz.Comparison, "report", lambda *_: None)
        assert pz.compare(tmp_path / "study.toml", tmp_path / "out", workers=1).summary["num_reused"] == 2
        (tmp_path / "study.toml").write_text(STUDY.replace("= 12", "= 12.5"))
        assert pz.compare(tmp_path / "study.toml", tmp_path / "out", workers=1).summary["num_reused"] == 0


def test_a_refused_input_counts_as_finding_nothing():
    def impossible_ld(seed):
        world = simulate_world("clean", seed, p=20)
        return replace(world, ld=3 * world.ld - 2 * np.eye(20) + 1)

    methods = {"default": {"analysis": "finemap"}, "named": pz.PVE()}
    found = pz.compare({"replicates": 2, "scenario": {"broken": impossible_ld}, "method": methods}, workers=1)
    assert found.table("refused", "set_power", "green", "failed").to_numpy().tolist() == [[1, 0, 0, 0]] * 2
    assert set(found.fits["status"]) == {"refused"}
    assert "LD" in found.fits["problem"][0]
    assert not found.converged


def test_a_scan_gathers_the_sets_of_all_its_loci():
    world = {"world": "relatives", "n": 400, "p": 600, "signals": 2, "signal_pve": 0.3, "background": 0}
    world["genotypes"] = pz.simulate(400, 600, seed=0).data
    found = pz.compare({"replicates": 1, "scenario": {"a": world}, "method": {"b": {"analysis": "scan"}}}, workers=1)
    assert found.table("sets", "all_found", "signal_power").to_numpy().tolist() == [[2, 1, 1]]


def test_methods_meet_the_worlds_that_they_apply_to():
    scenarios = {
        "statistics": {"world": "clean", "p": 20},
        "genotypes": {"world": "skewed", "p": 20},
        "plain": {"n": 50, "p": 10, "signals": 1, "pve": 0.3},
    }
    methods = {name: {"analysis": name} for name in ("fit", "finemap", "scan")}
    methods |= {"horseshoe": pz.Horseshoe(), "ridge": {"baseline": "ridge"}}
    tokens = Run(read_plan({"scenario": scenarios, "method": methods})).tokens
    assert {name: " ".join(own) for name, own in tokens.items()} == {
        "statistics": "fit finemap",
        "genotypes": "fit finemap scan",
        "plain": "fit finemap horseshoe ridge",
    }
    assert len(set(tokens["genotypes"].values())) == 3


def test_the_shipped_study_has_every_world():
    run = Run(read_plan("worlds"))
    assert {scenario.description.split(",")[0] for scenario in run.plan.scenarios.values()} == {
        f"world = {name}" for name in WORLDS
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('world = "clean"', 'world = "claen"', "Did you mean clean?"),
        ("p = 100", "pve = 0.3", "The world clean has no setting 'pve'"),
        ("p = 100", "seed = 3", "A world has no setting 'seed'"),
        ('"finemap"', '"fine-map"', "Did you mean finemap?"),
        ('"finemap"', '"scan"', "a scan needs a world with genotypes"),
        ('"finemap"', '"finemap"\nslab_scale = 1', "names no prior has no setting 'slab_scale'"),
        ('"finemap"', '"finemap"\nbaseline = "lasso"', "Give either a prior or an analysis"),
    ],
)
def test_a_bad_study_of_worlds_is_named(old, new, message, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(pz.InputError, match=message):
        pz.compare(tmp_path / "study.toml", workers=1)
