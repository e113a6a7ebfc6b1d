import json

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from loci import population, regress, trait
from numpy.testing import assert_allclose

import priorzoo as pz
from priorzoo.cli import main
from priorzoo.inference.finemap.many.genome import JOINED

CAUSAL = ["v20", "v150"]
VARIANTS = pd.DataFrame({"variant": [f"v{j}" for j in range(180)], "chromosome": np.repeat(["1", "2", "3"], 60)})
VARIANTS = VARIANTS.assign(position=np.tile(np.arange(60) * 1000 + 1, 3), effect_allele="A", other_allele="G")


def write_bed(path, X, variants=VARIANTS):
    names = {"sid": "variant", "chromosome": "chromosome", "bp_position": "position"}
    names |= {"allele_1": "effect_allele", "allele_2": "other_allele"}
    properties = {key: variants[name].tolist() for key, name in names.items()}
    to_bed(path, X.astype(float), properties=properties | {"iid": [f"s{i}" for i in range(len(X))]})
    return path


def run(*words):
    return main(list(map(str, words)))


def read(path):
    return pd.read_csv(path, sep="\t")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    X = np.hstack([population(rng)(600) for _ in range(3)])
    y = trait(rng, X, {20: 11, 150: -10})
    phenotypes = pd.DataFrame({"IID": [f"s{i}" for i in range(600)], "y": y, "null": rng.normal(size=600)})
    phenotypes.to_csv(folder / "y.tsv", sep="\t", index=False)
    regress(X, y).merge(VARIANTS).to_csv(folder / "gwas.tsv", sep="\t", index=False)
    write_bed(folder / "x.bed", X)
    assert (
        run("finemap", folder / "x.bed", folder / "y.tsv", "--trait", "y", "--region", 1, "--out", folder / "fit") == 0
    )
    return folder, X, y


def test_a_locus_is_written_with_its_sets_and_report(files):
    folder = files[0] / "fit"
    sets, summary = read(folder / "credible_sets.tsv"), json.loads((folder / "summary.json").read_text())
    assert list(sets) == JOINED["credible_sets"].split()
    assert list(sets)[:6] == ["set", "variant", "ppi", "coverage", "purity", "definition"]
    assert (set(sets["set"]), "v20" in set(sets["variant"])) == ({1}, True)
    assert sum(summary["finemap"]["num_signals"]) == pytest.approx(1)
    assert read(folder / "configurations.tsv")["variants"][0] in set(sets["variant"])
    assert "The region of credible set 1" in (folder / "report.html").read_text()
    assert pz.open_fit(folder).credible_sets()["variant"].tolist() == sets["variant"].tolist()


def test_a_suspect_is_listed_everywhere_and_its_name_stays_text(files, tmp_path, capsys):
    statistics, ld = read(files[0] / "gwas.tsv")[:60], np.corrcoef(files[1][:, :60].T)
    table = pd.DataFrame({"variant": statistics["variant"], "z": statistics["beta"] / statistics["se"]})
    flipped = table["z"].abs().nlargest(3).index[-1]
    table.loc[flipped] = ["=<b>$x^$", -table["z"][flipped]]
    table.to_csv(tmp_path / "z.csv", index=False)
    np.savetxt(tmp_path / "ld", ld, "%.4f")
    assert (
        run("finemap", "--sumstats", tmp_path / "z.csv", "--ld", tmp_path / "ld", "--n", 600, "--out", tmp_path / "o")
        == 0
    )
    page = (tmp_path / "o" / "report.html").read_text()
    assert "Suspect: =<b>$x^$" in capsys.readouterr().out
    assert read(tmp_path / "o" / "suspects.tsv")["variant"].tolist() == ["'=<b>$x^$"]
    assert ("Observed against expected" in page, "=&lt;b&gt;" in page, "<b>" in page) == (True, True, False)


def test_priors_from_torus_decide_between_perfect_proxies(files, tmp_path):
    _, X, y = files
    X = np.column_stack([X[:, :59], X[:, 20]])
    (tmp_path / "gene.prior").write_text("".join(f"v{j}  {0.2 if j == 59 else 0.002:.4e}\n" for j in range(60)))
    words = [write_bed(tmp_path / "x.bed", X, VARIANTS[:60]), files[0] / "y.tsv", "--trait", "y"]
    assert run("finemap", *words, "--set", f"inclusion={tmp_path}", "--out", tmp_path / "o") == 0
    ppi = read(tmp_path / "o" / "variants.tsv")["ppi"]
    assert ppi[59] > 0.95 > 0.05 > ppi[20]


def assert_one_set_a_signal(collection):
    sets = collection.tables["credible_sets"].groupby(["locus", "set"])["variant"]
    assert [set(members) & set(CAUSAL) for _, members in sets] == [{name} for name in CAUSAL]


def test_a_scan_of_summary_statistics_finds_each_signal(files, tmp_path):
    study = pz.GenomeStatistics(files[0] / "gwas.tsv", files[0] / "x.bed")
    collection = pz.finemap_genome(study, tmp_path / "out", workers=1)
    assert_one_set_a_signal(collection)
    assert collection.tables["fits"]["num_variants"].tolist() == [60, 60]


def test_a_lead_that_the_panel_lacks_is_listed_among_the_loci(files, tmp_path):
    statistics = read(files[0] / "gwas.tsv")
    lead = (statistics["beta"] / statistics["se"])[:60].abs().idxmax()
    panel = write_bed(tmp_path / "x.bed", np.delete(files[1], lead, axis=1), VARIANTS.drop(lead))
    words = ["--sumstats", files[0] / "gwas.tsv", "--ld", panel, "--scan", "--workers", 1]
    assert run("finemap", *words, "--out", tmp_path / "o") == 0
    first = read(tmp_path / "o" / "unresolved.tsv").iloc[0]
    assert (first["variant"], first["locus"][:2], first["reason"][:8]) == (f"v{lead}", "1:", "left out")
    assert set(read(tmp_path / "o" / "credible_sets.tsv")["chromosome"]) == {3}
    page = (tmp_path / "o" / "report.html").read_text(encoding="utf-8")
    assert "left out of the model" in page
    assert run("report", tmp_path / "o") == 0
    assert (tmp_path / "o" / "report.html").read_text(encoding="utf-8") == page


def test_a_scheduler_gives_the_result_of_one_process(files, tmp_path):
    from distributed import LocalCluster

    words = ["finemap", files[0] / "x.bed", files[0] / "y.tsv", "--trait", "y", "--scan"]
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None) as cluster:
        assert run(*words, "--scheduler", cluster.scheduler_address, "--out", tmp_path / "cluster") == 0
    data = pz.load(files[0] / "x.bed", files[0] / "y.tsv", "y")
    assert_one_set_a_signal(pz.finemap_genome(data, tmp_path / "alone", workers=1))
    assert (tmp_path / "cluster" / "variants.tsv").read_text() == (tmp_path / "alone" / "variants.tsv").read_text()
    assert 'href="fits/1_1-' in (tmp_path / "cluster" / "report.html").read_text()


@pytest.mark.validate
def test_local_processes_fit_every_trait(files, tmp_path):
    assert (
        run("finemap", files[0] / "x.bed", files[0] / "y.tsv", "--all-traits", "--workers", 2, "--out", tmp_path / "o")
        == 0
    )
    fits = pd.read_csv(tmp_path / "o" / "fits.tsv", sep="\t", keep_default_na=False)
    assert fits[["trait", "credible_sets"]].values.tolist() == [["y", 2], ["null", 0]]


def test_a_locus_that_fails_is_named_and_the_others_are_kept(files, tmp_path):
    statistics = read(files[0] / "gwas.tsv")
    statistics.loc[:59, "beta"] = statistics["beta"][:60].to_numpy()[::-1]
    study = pz.GenomeStatistics(statistics, files[0] / "x.bed")
    collection = pz.finemap_genome(study, tmp_path / "out", ["1", "3"], workers=1)
    assert not collection.converged
    assert collection.summary["problems"][0].startswith("1: The z-scores")
    assert "v150" in set(collection.open("3").credible_sets()["variant"])


def test_a_scan_with_no_hit_is_an_empty_result(files, tmp_path):
    assert (
        run("finemap", files[0] / "x.bed", files[0] / "y.tsv", "--trait", "null", "--scan", "--out", tmp_path / "o")
        == 0
    )
    assert read(tmp_path / "o" / "credible_sets.tsv").empty


def test_predictions_follow_ids_and_alleles_and_the_weights_give_them_too(files, tmp_path):
    folder, X, y = files
    new = write_bed(tmp_path / "new.bed", 2 - X[:9, ::-1], VARIANTS[::-1].assign(effect_allele="G", other_allele="A"))
    assert run("predict", folder / "fit", new, "--out", tmp_path / "p.tsv", "--weights", tmp_path / "w.tsv") == 0
    predictions, weights = read(tmp_path / "p.tsv"), read(tmp_path / "w.tsv")
    assert list(predictions) == ["sample", "prediction", "lower", "upper"]
    assert weights[["variant", "effect_allele"]].equals(VARIANTS[["variant", "effect_allele"]][:60])
    assert_allclose(predictions["prediction"], y.mean() + (X - X.mean(axis=0))[:9, :60] @ weights["weight"])


def test_many_traits_are_predicted_with_a_weight_each(files, tmp_path, capsys):
    from many_traits.test_variational import study

    X, Y, _ = study()
    variants = VARIANTS[: X.shape[1]]
    fit = pz.fit(pz.Data(X, Y, variants=variants), method="variational")
    fit.save(tmp_path / "fit")
    new = write_bed(tmp_path / "new.bed", X[:3], variants)
    for _ in range(2):  # the second run replaces the first's files
        assert run("predict", tmp_path / "fit", new, "--out", tmp_path / "p", "--weights", tmp_path / "w") == 0
    assert f"--score-col-nums 3-{2 + Y.shape[1]}" in capsys.readouterr().out
    predictions, weights = read(tmp_path / "p"), read(tmp_path / "w")
    assert list(predictions) == ["sample", "trait", "prediction", "lower", "upper"]
    assert list(weights)[2:] == [f"weight_{name}" for name in predictions["trait"][: Y.shape[1]]]
    values = predictions["prediction"].to_numpy().reshape(3, -1)
    assert_allclose(values - values[0], (X[:3] - X[0]) @ weights.iloc[:, 2:].to_numpy(), atol=1e-5)


def test_summary_statistics_predict_as_the_genotypes_do(files):
    folder, X, y = files
    fit = pz.finemap(pz.SummaryData(folder / "gwas.tsv", folder / "x.bed", region="1"))
    # Under a region the genotypes would also bring kinship, of which summary statistics know nothing.
    same = pz.finemap(pz.Data(X[:, :60], y, variants=VARIANTS[:60]))
    assert_allclose(fit.predict(folder / "x.bed") + y.mean(), same.predict(folder / "x.bed"), atol=0.05)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("finemap --out o", "Give GENOTYPES and PHENOTYPES"),
        ("finemap --sumstats gwas.tsv --out o", "needs a matrix or a panel"),
        ("finemap --sumstats gwas.tsv --ld none --out o", "does not exist"),
        ("finemap --sumstats gwas.tsv --ld x.bed --pcs 2 --out o", "--pcs does not apply"),
        ("finemap --sumstats gwas.tsv --ld x.bed --n 50 --out o", "n is 50, but"),
        ("finemap x.bed y.tsv --trait y --n 9 --out o", "--n applies only"),
        ("finemap x.bed y.tsv --trait y --window 9 --out o", "--window applies only"),
        ("finemap x.bed y.tsv --trait y --max-signals 0 --out o", "at least 1"),
        ("finemap x.bed y.tsv --trait y --scan --seed -1 --workers 1 --out o", "seed must be"),
        ("predict fit x.bed --out y.tsv", "holds something else"),
        ("predict fit y.tsv --out o", "No variant is shared"),
        ("predict . x.bed --out o", "does not hold a whole fit"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(files, monkeypatch, capsys, words, message):
    monkeypatch.chdir(files[0])
    before = {path: path.stat().st_mtime_ns for path in files[0].glob("**/*") if path.is_file()}
    assert run(*words.split()) == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.stat().st_mtime_ns for path in files[0].glob("**/*") if path.is_file()}


def test_prediction_stops_when_the_signal_is_absent(files, tmp_path, capsys):
    new = write_bed(tmp_path / "new.bed", files[1][:9, 21:], VARIANTS[21:])
    assert run("predict", files[0] / "fit", new, "--out", tmp_path / "p.tsv") == 2
    assert "of the prediction: 'v20'" in capsys.readouterr().err
