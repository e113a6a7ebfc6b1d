"""`priorzoo fit --all-traits`, from files to files."""

import json

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from many_traits.test_variational import study

import priorzoo as pz
from priorzoo.cli import main

ODD_NAME = "=<b>$x^$"


@pytest.fixture
def files(tmp_path):
    X, Y, age = study(True)
    ids = pd.Index([f"s{number}" for number in range(len(X))], name="IID")
    to_bed(tmp_path / "g.bed", X, properties={"iid": ids})
    pd.DataFrame(Y, ids).add_prefix("t").rename(columns={"t50": ODD_NAME})[::-1].to_csv(tmp_path / "y.csv")
    pd.DataFrame({"age": age}, ids).to_csv(tmp_path / "age.csv")
    return ["fit", str(tmp_path / "g.bed"), str(tmp_path / "y.csv"), "--out", str(tmp_path / "out"), "--all-traits"]


def test_the_command_writes_a_fit_that_opens_again(files, tmp_path, capsys):
    assert main([*files, "--covariates", str(tmp_path / "age.csv"), "--method", "variational"]) == 0
    assert "Hotspots: 1 called" in capsys.readouterr().out
    out = tmp_path / "out"
    assert json.loads((out / "summary.json").read_text())["prior"]["name"] == "hotspot"
    pairs, variants = (pd.read_csv(out / f"{name}.tsv", sep="\t") for name in ("pairs", "variants"))
    assert list(pairs)[:4] == ["variant", "trait", "ppi", "effect"]
    assert pairs["ppi"].min() > 0.01
    assert pairs.loc[pairs["ppi"].idxmax(), "trait"] == f"'{ODD_NAME}"
    assert variants["num_traits"].idxmax() == variants["propensity"].idxmax() == 3
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "=&lt;b&gt;" in page
    assert "<b>" not in page

    opened, direct = pz.open_fit(out), pz.fit(pz.Data(*study(True)), method="variational")
    np.testing.assert_allclose(opened.details["ppi"], direct.details["ppi"], atol=1e-6)
    assert len(opened.discoveries()) == 1
    np.testing.assert_allclose(
        opened.predict(tmp_path / "g.bed", tmp_path / "age.csv"), direct.predict(*study()[::2]), atol=1e-5
    )
    assert main(["report", str(out)]) == 0


@pytest.mark.parametrize(
    ("words", "message"), [(["--trait", "t1"], "not both"), (["--prior", "horseshoe"], "is for one trait")]
)
def test_a_contradiction_writes_nothing(files, tmp_path, capsys, words, message):
    assert main([*files, *words]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
