"""Against the output of the original program."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz

CASES = Path(__file__).parent / "cases"
PIP_STEP = 20  # the reference files keep every twentieth line


@pytest.fixture(params=sorted(path.parent.name for path in CASES.glob("*/args")))
def case(request, monkeypatch):
    """The case's arguments, without its stopping rule and with it."""
    monkeypatch.chdir(CASES / request.param)
    words = Path("args").read_text().strip()
    return re.sub(r"-t \S+", "", words), f"-t 0.05 {words}"


def expected(name):
    with (gzip.open if name.endswith(".gz") else open)(Path("expected") / name, "rt") as file:
        return file.read()


def split(text):
    return [line.split() for line in text.splitlines() if line]


def numbers(rows, columns):
    return np.array([row[columns] for row in rows], float)


def coefficients(text):
    return split(text.split("\n\n\n")[0])


def iterations(log):
    return [row for row in split(log) if row[0].isdigit() and re.fullmatch(r"[-\d.]+", row[1])]


def assert_same_calls(ours, theirs):
    ours, theirs = (sorted(row[1:] for row in split(text)) for text in (ours, theirs))
    assert [[row[0], *row[2:]] for row in ours] == [[row[0], *row[2:]] for row in theirs]
    np.testing.assert_allclose(numbers(ours, 1), numbers(theirs, 1), rtol=5e-4)


def test_the_default_route_reaches_the_fixed_point(case, run):
    result, reference = run(case[0]), expected("est.converged.txt")
    ours, theirs = coefficients(result.out), coefficients(reference)
    assert result.status == 0
    if "-dist_bin_size" in case[0]:  # the original mislabels these bins
        assert [row[0] for row in ours[2:5]] == ["dtss.1::[-87.5kb]", "dtss.2::[-62.5kb]", "dtss.3::[-37.5kb]"]
        assert [row[0].split("::")[0] for row in ours] == [row[0].split("::")[0] for row in theirs]
    else:
        assert [row[0] for row in ours] == [row[0] for row in theirs]
    np.testing.assert_allclose(numbers(ours, 1), numbers(theirs, 1), atol=5e-4)
    np.testing.assert_allclose(
        *(numbers(split(text)[len(ours) + 1 :], -1) for text in (result.out, reference)), atol=5e-4
    )
    assert [len(line) for line in result.out.splitlines()[:3]] == [len(line) for line in reference.splitlines()[:3]]


def test_em_follows_the_original_step_by_step(case, run):
    result = run(case[1])
    ours, theirs = iterations(result.err), iterations(expected("log.txt"))
    np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), atol=5e-4)
    assert result.out.split("\n\n\n")[1:] == expected("est.txt").split("\n\n\n")[1:]


def test_pips_and_priors(case, run, tmp_path):
    run(f"{case[1]} -dump_pip {tmp_path}/pip")
    ours, theirs = split((tmp_path / "pip").read_text())[::PIP_STEP], split(expected("pip.tsv.gz"))
    assert [row[:2] for row in ours] == [row[:2] for row in theirs]
    np.testing.assert_allclose(numbers(ours, slice(2, 4)), numbers(theirs, slice(2, 4)), rtol=5e-5)


def test_locus_calls(case, run):
    ours, theirs = run(f"{case[1]} -qtl").out, expected("qtl.txt")
    assert_same_calls(ours, theirs)
    assert ours.splitlines()[-1] == theirs.splitlines()[-1]


def test_prior_files(run, tmp_path, monkeypatch):
    monkeypatch.chdir(CASES / "zval-prior")
    run(f"{Path('args').read_text()} -t 0.05 -dump_prior {tmp_path}/prior")
    ours, theirs = ({p.name: p.read_text() for p in (at / "prior").iterdir()} for at in (tmp_path, Path("expected")))
    assert ours == theirs


def test_grid_posteriors(run, tmp_path, monkeypatch):
    monkeypatch.chdir(CASES / "bf-grid")
    run(f"{Path('args').read_text()} -t 0.05 -dump_wv {tmp_path}/wv")
    assert (tmp_path / "wv").read_text() == expected("wv.txt")


def test_the_papers_grid(run, monkeypatch):
    monkeypatch.chdir(CASES / "fastqtl-distance")
    words = "-d data.gz --fastqtl --effect_grid paper -t 0.05"
    np.testing.assert_allclose(
        numbers(run(words).rows, 1), numbers(split(expected("est.paper-grid.txt")), 1), atol=5e-4
    )
    assert_same_calls(run(f"{words} -qtl").out, expected("qtl.paper-grid.txt"))


def test_real_gwas_with_ld_blocks(public_data):
    folder = public_data / "gwas_enrichment"
    files = (folder / "sumstats.tsv.gz", folder / "annotations.tsv.gz")
    early = pz.torus(*files, threshold=0.05)
    np.testing.assert_allclose(early.coefficients, [-5.089, 1.645, -0.762, 1.281, -1.026, 0.238, -4.433], atol=0.002)
    converged = pz.torus(*files, ld_blocks=folder / "ld_blocks_eur_hg19.tsv")
    assert converged.coefficients[-1] == pytest.approx(-4.995, abs=0.002)
    pd.testing.assert_series_equal(converged.pairs["locus"], early.pairs["locus"])


def test_the_command_imports_no_heavy_library():
    script = (
        "import sys; from priorzoo.commands.torus import main; main(['-d', 'data.gz', '--zval', '-est', '-qtl']); "
        "sys.exit(' '.join({'jax', 'pandas', 'scipy', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=CASES / "zval-plain", capture_output=True, env=os.environ)
    assert done.returncode == 0, done.stderr
