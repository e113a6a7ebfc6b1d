"""Each world draws what its definition says. The checks use plain NumPy on what the analyst is given."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import priorzoo as pz
from priorzoo.cli import main
from priorzoo.inputs.simulate.worlds import simulate_world
from priorzoo.inputs.simulate.worlds.biobank import draw_mosaics, mosaic_ld


def standard(world):
    """The genotypes (sample, variant), with variance 1."""
    return stats.zscore(world.codes.T.astype(float))


def least_squares(X, y):
    """The slopes and their standard errors."""
    design = np.column_stack([np.ones(len(y)), X])
    slopes, (squares,), *_ = np.linalg.lstsq(design, y)
    return slopes[1:], np.sqrt(np.linalg.inv(design.T @ design).diagonal() * squares / (len(y) - len(slopes)))[1:]


def assert_standard_normal(values):
    assert stats.kstest(np.ravel(values), "norm").pvalue > 1e-3


def whitened(z, covariance):
    return np.linalg.solve(np.linalg.cholesky(covariance), z)


def test_the_ld_of_a_locus_is_that_of_the_population_that_its_panel_is_drawn_from():
    donors = pz.simulate(60, 40, seed=1).data.genotypes.codes
    sampled = np.corrcoef(draw_mosaics(np.random.default_rng(0), donors, 40_000, stretch=10))
    assert np.abs(sampled - mosaic_ld(donors, 10)).max() < 5 / np.sqrt(40_000)
    assert np.abs(sampled - np.corrcoef(donors)).max() > 0.2


@pytest.mark.parametrize("background", [0, 1e-4])
def test_z_scores_have_the_covariance_of_their_background(background):
    worlds = [simulate_world("infinitesimal", seed, p=100, signals=0, background=background) for seed in range(20)]
    variance = 300_000 * background / 100
    assert_standard_normal([whitened(own.statistics["z"], own.ld + variance * own.ld @ own.ld) for own in worlds])


def test_a_meta_analysis_has_the_z_scores_that_each_variants_samples_allow():
    worlds = [simulate_world("meta_analysis", seed, p=100, incomplete=0.8) for seed in range(40)]
    leads = pd.concat([own.statistics.iloc[own.causal_rows] for own in worlds])
    assert set(leads["n"]) == {210_000, 240_000, 270_000, 300_000}
    assert_standard_normal(leads["z"].abs() - 25 * np.sqrt(leads["n"] / 300_000))


def test_an_imputed_variant_keeps_the_square_root_of_its_info():
    worlds = [simulate_world("imputed", seed, p=100, least_info=0.3) for seed in range(40)]
    leads = pd.concat([own.statistics.iloc[own.causal_rows] for own in worlds])
    assert 10 <= np.sum(leads["INFO"] < 1) <= 30
    assert_standard_normal(leads["z"].abs() - 25 * np.sqrt(leads["INFO"]))


def test_a_borrowed_panel_is_the_same_as_genotypes_and_as_a_matrix_and_is_not_the_studys_ld():
    panel, matrix = (simulate_world("borrowed_panel", 3, p=100, as_matrix=form) for form in (False, True))
    assert panel.codes.shape == (100, 500)
    np.testing.assert_allclose(np.corrcoef(panel.codes), matrix.ld)
    assert 0.5 < np.std(matrix.ld[matrix.causal_rows] - matrix.causal_ld) * np.sqrt(500) < 1.5


def test_the_tag_of_three_is_the_best_variant_alone_and_has_no_effect():
    world = simulate_world("tagged_three", 1, p=50)
    tag = np.argmax(np.abs(standard(world).T @ world.trait))
    assert tag not in world.causal_rows
    slopes, errors = least_squares(world.codes[[*world.causal_rows, tag]].T, world.trait)
    assert np.all(np.abs(slopes - [2, 2, 2, 0]) < 4 * errors)


def test_an_opposed_pair_shows_only_together():
    world = simulate_world("opposed_pair", 1, p=200)
    first, second, _ = world.causal_rows
    assert world.causal_ld[0, second] == pytest.approx(np.corrcoef(world.codes[[first, second]])[0, 1])
    assert world.causal_ld[0, second] > 0.94
    assert np.all(np.abs(standard(world)[:, [first, second]].T @ stats.zscore(world.trait)) / np.sqrt(1000) < 5)
    slopes, errors = least_squares(world.codes[world.causal_rows].T, world.trait)
    assert np.all(np.abs(slopes - [2.5, -2.5, 1]) < 4 * errors)


def test_simulated_siblings_share_half_their_genome():
    X = standard(simulate_world("relatives", 0, n=500))
    kinship, family = X @ X.T / X.shape[1], np.arange(500) // 25
    are_siblings = (family == family[:, None]) & ~np.eye(500, dtype=bool)
    # Centring on 20 families takes about 0.03 from every entry.
    assert kinship[are_siblings].mean() - kinship[family != family[:, None]].mean() == pytest.approx(0.5, abs=0.04)


def test_the_background_and_signals_of_relatives_explain_their_shares():
    world = simulate_world("relatives", 1, n=4000, p=20)
    fitted = standard(world) @ least_squares(standard(world), world.trait)[0]
    assert (fitted.var(), np.var(world.trait - fitted)) == pytest.approx((0.5, 0.5), abs=0.06)
    world = simulate_world("relatives", 1, n=4000, p=20, signals=3, background=0)
    slopes, errors = least_squares(standard(world)[:, world.causal_rows], world.trait)
    assert np.all(np.abs(np.abs(slopes) - np.sqrt(0.08)) < 4 * errors)
    cases = simulate_world("related_cases", 1, n=4000, p=20, signals=3, background=0)
    np.testing.assert_array_equal(cases.trait, stats.rankdata(world.trait) > 2800)


def test_an_environment_is_shared_within_the_families_of_the_fam_file(tmp_path):
    pz.simulate(900, 10, seed=0).save(tmp_path)
    with pytest.raises(pz.InputError, match="two families or more"):
        simulate_world("shared_environment", genotypes=tmp_path / "genotypes.bed")
    fam = pd.read_csv(tmp_path / "genotypes.fam", sep=r"\s+", header=None, index_col=1)
    fam[0] = [f"family{i % 9}" for i in range(900)]
    fam.reset_index()[[0, 1, 2, 3, 4, 5]].to_csv(tmp_path / "genotypes.fam", sep=" ", header=False, index=False)
    world = simulate_world("shared_environment", 1, genotypes=tmp_path / "genotypes.bed", n=800)
    between = pd.Series(world.trait).groupby(fam[0][world.samples].to_numpy()).transform("mean")
    assert (between.var(), np.var(world.trait - between)) == pytest.approx((0.25, 0.75), abs=0.12)


def test_two_populations_differ_by_their_fst_and_in_the_trait():
    world = simulate_world("two_populations", 1, n=1000, p=2000)
    one, other = (world.codes[:, start::2].mean(axis=1) / 2 for start in (0, 1))
    sampling = (one * (1 - one) + other * (1 - other)) / 999
    hudson = np.sum((one - other) ** 2 - sampling) / np.sum(one * (1 - other) + other * (1 - one))
    assert hudson == pytest.approx(0.02, abs=0.003)
    assert world.trait[1::2].mean() - world.trait[::2].mean() == pytest.approx(0.5, abs=4 * np.sqrt(2 / 500))


def test_a_skewed_trait_is_log_normal_about_its_commonest_variant():
    world = simulate_world("skewed", 1, signals=1)
    copies = world.codes.sum(axis=1)
    assert 1 <= copies.min() <= copies.max() == copies[world.causal_rows[0]] < 70
    assert_standard_normal((np.log(world.trait) - world.codes[world.causal_rows[0]]) / 0.7)


def test_the_statistics_of_few_cases_are_those_of_least_squares_on_its_genotypes():
    summary, whole = (simulate_world("few_cases", 1, p=30, signals=1, summarised=form) for form in (True, False))
    assert (whole.trait.sum(), whole.data.binary) == (20, True)
    tests = [stats.linregress(calls, whole.trait) for calls in whole.codes]
    np.testing.assert_allclose(summary.statistics["z"], [each.slope / each.stderr for each in tests])
    assert summary.statistics.loc[0, ["N_case", "N_ctrl"]].tolist() == [20, 1980]
    assert summary.statistics["z"].idxmax() == summary.causal_rows[0]


def test_a_region_changes_nothing_in_the_trait_and_keeps_the_whole_genotypes():
    whole, *parts = (simulate_world("relatives", 1, n=100, p=800, region=size) for size in (None, 30, "2"))
    for part in parts:
        np.testing.assert_array_equal(part.trait, whole.trait)
        assert len(part.data.source.variants) == 800
    assert [part.data.num_variants for part in parts] == [30, 200]
    assert len({simulate_world("relatives", seed, n=100, p=800, region=30).region[0] for seed in range(8)}) > 1


def test_untidy_genotypes_serve_as_a_panel_and_the_window_moves():
    X = pz.simulate(100, 300, seed=0).data.genotypes.codes.T.astype(float)
    X[::9, ::2], X[:, ::10] = np.nan, 1
    genotypes = pd.DataFrame(X, columns=["." if j % 3 else f"rs{j}" for j in range(300)])
    worlds = [simulate_world("clean", seed, genotypes=genotypes, p=40) for seed in range(3)]
    assert len({tuple(own.variants["variant"]) for own in worlds}) == 3
    assert all(own.data.num_variants == 40 and own.variants["variant"].is_unique for own in worlds)
    assert np.isfinite(simulate_world("relatives", genotypes=genotypes, signals=2).trait).all()


@pytest.mark.parametrize(
    ("name", "settings", "read"),
    [
        ("imputed", {"cohorts": 5}, lambda: pz.SummaryData("statistics.tsv", "ld.tsv")),
        ("borrowed_panel", {"background": 0.0}, lambda: pz.SummaryData("statistics.tsv", "panel.bed")),
        ("few_cases", {"summarised": False}, lambda: pz.load("genotypes.bed", "phenotypes.tsv")),
    ],
)
def test_the_command_writes_files_that_load_as_the_world(name, settings, read, tmp_path, monkeypatch):
    words = [f"--set={key}={str(value).lower()}" for key, value in settings.items()]
    words += ["--world", name, "--p", "40", "--signals", "1", "--seed", "2", "--out", str(tmp_path / "out")]
    assert main(["simulate", *words]) == 0
    monkeypatch.chdir(tmp_path / "out")
    world, data = simulate_world(name, 2, p=40, signals=1, **settings), read()
    assert pd.read_csv("truth.tsv", sep="\t")["variant"].tolist() == world.causal
    assert type(data) is type(world.data)
    if isinstance(data, pz.SummaryData):
        np.testing.assert_allclose(data.marginal["z"], world.data.marginal["z"])
        np.testing.assert_allclose(data.correlations, world.data.correlations, atol=1e-6)
    else:
        np.testing.assert_array_equal(data.genotypes.codes, world.codes)
        np.testing.assert_array_equal(data.trait, world.trait)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("relative", {}, "Did you mean relatives?"),
        ("skewed", {"genotypes": "x.bed"}, "skewed has no setting 'genotypes'"),
        ("clean", {"n": 100}, "would explain all of the trait"),
        ("clean", {"weakest_z": 20}, "strongest_z must be a number from 20"),
        ("clean", {"as_matrix": True}, "applies only with panel_samples"),
        ("clean", {"p": 10**6}, "p must be a whole number from 2 to 5,000"),
        ("opposed_pair", {"n": 10**6}, "simulates at most"),
        ("relatives", {"signals": 7}, "less than all of the variance"),
        ("relatives", {"signals": "3"}, "signals must be a whole number"),
        ("relatives", {"n": 50, "p": 400, "region": 300}, "No chromosome has 300 variants"),
        ("relatives", {"n": 50, "p": 400, "region": "9"}, "No variant of the world lies in"),
        ("shared_environment", {"genotypes": np.eye(60), "maf": 0}, "names no families"),
        ("shared_environment", {"genotypes": np.eye(60), "maf": 0, "families": [1, 2]}, "each of the 60 samples"),
        ("few_cases", {"summarised": "no"}, "must be true or false"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(pz.InputError, match=message):
        simulate_world(name, **settings)
