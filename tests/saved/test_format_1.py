"""Results that commit d30e1dd saved open whole. Later releases may add to them, but not lose or change anything."""

import json
import shutil
import tarfile
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest

import priorzoo as pz
from priorzoo.cli import main
from priorzoo.diagnostics.regions import open_collection
from priorzoo.studies.running import Cell, Store

ONE_TRAIT = ["point_mass", "enumerated", "background", "one_group", "binary", "groups", "codata"]
ONE_TRAIT += ["finemap_genotypes", "finemap_statistics"]
MANY_TRAITS = ["hotspots", "variational", "tissues"]
COLLECTIONS = ["finemap_scan", "finemap_traits"]
FITS = ONE_TRAIT + MANY_TRAITS + COLLECTIONS
TORUS = ["torus", "torus_exact"]
# A report takes seconds, so these stand for the rest, which `make validate` rebuilds too.
MAIN_KINDS = {"point_mass", "background", "one_group", "finemap_statistics", "finemap_scan", "hotspots", "torus"}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(Path(__file__).parent / "format_1" / "results.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def beside_the_results(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)


def fit_folder(name):
    """The result itself, or the only fit of a collection."""
    (path,) = Path(name).rglob("fit.nc")
    return path.parent


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def assert_holds(found, stored, where):
    """Whatever JSON value was stored is still there."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in found, f"{where} has lost {key!r}"
            assert_holds(found[key], value, f"{where}[{key!r}]")
    else:
        np.testing.assert_equal(found, stored, err_msg=where)


def assert_columns_hold(found, stored, where):
    assert len(found) == len(stored), where
    for name, column in stored.items():
        assert name in found, f"{where} has lost {name!r}"
        if column.dtype.kind in "iuf":
            np.testing.assert_allclose(found[name].to_numpy(float), column, 1e-7, 1e-11, err_msg=f"{where}: {name}")
        else:
            assert list(map(as_text, found[name])) == list(map(as_text, column)), f"{where}: {name}"


def as_text(value):
    if isinstance(value, tuple | list):
        return tuple(value)
    return "" if pd.isna(value) else str(value)


def assert_arrays_hold(found, group):
    """`group` is read by h5netcdf alone, so none of priorzoo's code says what the file holds."""
    for name, variable in group.variables.items():
        if name != "layout":
            stored = variable[...]
            stored = stored.astype(str) if stored.dtype == object else stored
            assert found[name].dims == variable.dimensions, f"{group.name}/{name}"
            np.testing.assert_array_equal(found[name].values, stored, err_msg=f"{group.name}/{name}")


def test_every_result_in_the_archive_is_tested():
    assert {path.parent.name for path in Path().glob("*/summary.json")} == {*FITS, *TORUS, "study"}


@pytest.mark.parametrize("name", FITS)
def test_a_fit_opens_with_all_that_was_stored(name):
    folder = fit_folder(name)
    fit = pz.open_fit(folder)
    summary = read_json(folder / "summary.json")
    assert summary.pop("format_version") == 1
    assert_holds(fit.summary, summary, "summary")
    assert "variants" in fit.tables
    for path in folder.glob("*.tsv"):
        assert_columns_hold(fit.tables[path.stem], pd.read_table(path), path.name)
    with h5netcdf.File(folder / "posterior.nc", decode_vlen_strings=True) as file:
        for group_name, group in file.groups.items():
            assert_arrays_hold(fit.draws_of(group_name), group)
    with h5netcdf.File(folder / "fit.nc", decode_vlen_strings=True) as file:
        assert_arrays_hold(fit.details, file["details"])
        assert_holds(fit.layout, json.loads(str(file["details"]["layout"][...])), "layout")


@pytest.mark.parametrize("name", FITS)
def test_accessors_and_predictions_give_what_they_gave(name):
    folder = fit_folder(name)
    fit = pz.open_fit(folder)
    answers = read_json(Path("answers", "-".join(folder.parts) + ".json"))
    assert {"variants", "pve", "predict"} <= {answer["name"] for answer in answers}
    for answer in answers:
        found, where = getattr(fit, answer["name"]), f"{answer['name']}({answer['arguments']})"
        if answer["arguments"] is not None:
            found = found(**answer["arguments"])
        if "table" in answer:
            table = answer["table"]
            assert list(map(as_text, found.index)) == list(map(as_text, table["index"])), where
            assert_columns_hold(pd.DataFrame(found), pd.DataFrame(table["data"], columns=table["columns"]), where)
        else:
            assert_holds(found, answer["value"], where)


@pytest.mark.parametrize("name", ["background", "hotspots"])
def test_the_predict_command_writes_the_old_predictions(name, tmp_path):
    answer = read_json(f"answers/{name}.json")[-1]
    options = ["--out", str(tmp_path / "predictions.tsv"), "--weights", str(tmp_path / "weights.tsv")]
    assert main(["predict", name, answer["arguments"]["new"], *options]) == 3
    stored = pd.DataFrame(answer["table"]["data"], columns=answer["table"]["columns"])
    assert_columns_hold(pd.read_table(tmp_path / "predictions.tsv"), stored, "predictions")
    weights = pd.read_table(tmp_path / "weights.tsv")
    assert weights["variant"].tolist() == pd.read_table(f"{name}/variants.tsv")["variant"].tolist()


@pytest.mark.parametrize("name", COLLECTIONS)
def test_a_collection_opens_its_tables_and_fits(name):
    summary = read_json(f"{name}/summary.json")
    collection = open_collection(Path(name), summary)
    for table in ("fits", "credible_sets"):
        assert_columns_hold(collection.tables[table], pd.read_table(f"{name}/{table}.tsv"), table)
    (member,) = collection.tables["fits"][summary["kind"]]
    joined = pd.read_table(f"{name}/variants.tsv").drop(columns=summary["kind"])
    assert_columns_hold(collection.open(member).variants, joined, "variants")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in MAIN_KINDS else pytest.mark.validate) for name in FITS + TORUS]
)
def test_the_report_is_rebuilt_from_the_folder_alone(name, tmp_path, monkeypatch):
    folder = shutil.copytree(name, tmp_path / name)
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file() and path.name != ".priorzoo"}
    monkeypatch.chdir(tmp_path)
    assert main(["report", name]) == (0 if read_json(folder / "summary.json")["converged"] else 3)
    for summary in folder.rglob("summary.json"):
        assert ("gene" if name in TORUS else "snp") in (summary.parent / "report.html").read_text(encoding="utf-8")
    assert before == {path: path.read_bytes() for path in before}


def test_the_records_of_a_study_give_its_tables_and_report(tmp_path):
    fits = pd.read_table("study/fits.tsv")
    cells = map(Cell._make, fits[list(Cell._fields)].itertuples(index=False))
    records = dict(zip(cells, Store(Path("study")).records.values(), strict=True))
    agreement, findings = (pd.read_table(f"study/{name}.tsv") for name in ("agreement", "findings"))
    pz.Comparison(read_json("study/summary.json"), records, agreement, findings).save(tmp_path / "again")
    for path in Path("study").glob("*.tsv"):
        assert_columns_hold(pd.read_table(tmp_path / "again" / path.name), pd.read_table(path), path.name)
    assert "lasso" in (tmp_path / "again" / "report.html").read_text(encoding="utf-8")


@pytest.mark.validate
def test_a_study_runs_again_into_its_old_folder(tmp_path):
    folder = shutil.copytree("study", tmp_path / "study")
    study = pz.compare("inputs/study.toml", folder, workers=1)
    assert_columns_hold(study.fits, pd.read_table("study/fits.tsv").drop(columns=["status", "problem"]), "fits")
    assert "failed" not in set(study.fits["status"])
    assert (folder / "report.html").exists()


def test_a_simulated_study_loads_with_its_codata():
    codata = {name: f"inputs/one/{name}.tsv" for name in ("groups", "annotations")}
    data = pz.load("inputs/one/genotypes.bed", "inputs/one/phenotypes.tsv", **codata)
    assert (data.num_samples, len(data.groups.categories), data.annotations.shape) == (120, 4, (24, 2))
