import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from priorzoo.commands.torus import main


@pytest.fixture
def run(capsys):
    """Run the command in this process, and return its status and what it printed."""

    def run(words):
        status = main(shlex.split(words))
        printed = capsys.readouterr()
        rows = [line.split() for line in printed.out.splitlines() if line]
        return SimpleNamespace(status=status, out=printed.out, err=printed.err, rows=rows)

    return run


@pytest.fixture
def study():
    """80 loci of 12 independent variants, with an enriched mark, a continuous score and positions."""
    rng = np.random.default_rng(0)
    size = 960
    table = pd.DataFrame({"variant": [f"rs{i}" for i in range(size)], "locus": [f"g{i // 12}" for i in range(size)]})
    table["mark_d"], table["score_c"] = rng.integers(2, size=size), rng.normal(size=size).round(3)
    causal = rng.random(size) < np.where(table["mark_d"], 0.12, 0.04)
    table["z"] = (rng.normal(size=size) * np.where(causal, 5, 1)).round(4)
    table["se"] = rng.choice([0.1, 0.2], size)
    table["beta"] = table["z"] * table["se"]
    table["distance"] = rng.choice([-30_000, 100, 7000], size)
    return table


@pytest.fixture
def files(study, tmp_path, monkeypatch):
    """Work in a folder with z.txt and a.txt. Returns a function that writes more of the study's columns."""
    monkeypatch.chdir(tmp_path)

    def write(name, columns, header=False, **changes):
        study.assign(**changes)[columns.split()].to_csv(name, sep="\t", index=False, header=header, na_rep="NA")

    write("z.txt", "variant locus z")
    write("a.txt", "variant mark_d score_c", header=True)
    return write
