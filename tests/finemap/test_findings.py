"""Signals, their sets and effects, and the associations that are left over."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed
from loci import population, regress, trait
from scipy import stats

import priorzoo as pz
from priorzoo.diagnostics.findings import headline_figures
from priorzoo.inference.finemap import unresolved
from priorzoo.inference.finemap.missing_leads import find_missing_leads
from priorzoo.inference.results.signals import follow_sets

PRIOR = pz.SpikeSlab(inclusion=0.01, slab_scale=1.0)


def exact(data, prior=PRIOR):
    return pz.fit(data, prior, method="exact")


def copy_of(rng, column, share):
    return np.where(rng.random(len(column)) < share, column, rng.permutation(column))


def last_coefficient(X, y):
    """Its least-squares estimate and standard error, with an intercept."""
    X = np.column_stack([np.ones(len(y)), X])
    slopes, (misfit,) = np.linalg.lstsq(X, y)[:2]
    return slopes[-1], np.sqrt(misfit / (len(y) - X.shape[1]) * np.linalg.inv(X.T @ X)[-1, -1])


@pytest.fixture(scope="module")
def linked_pair():
    """Two signals with a correlation of 0.7, of which the first has three perfect proxies."""
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (1000, 8))
    X[:, 1:4], X[:, 4] = X[:, [0]], copy_of(rng, X[:, 0], 0.7)
    y = X[:, 0] + 0.8 * X[:, 4] + rng.normal(size=1000)
    variants = pd.DataFrame({"variant": list("abcdefgh"), "chromosome": "7", "position": 100 * np.arange(1, 9)})
    return X, y, exact(pz.Data(X, y, variants=variants.assign(effect_allele="A", other_allele="G")))


def test_two_sets_in_one_ld_cluster_are_two_signals_with_their_numbers(linked_pair):
    fit = linked_pair[2]
    sets, signals = fit.credible_sets(), fit.signals
    assert sets.groupby("set")["variant"].agg(set).tolist() == [{"e"}, set("abcd")]
    assert signals[["signal", "num_variants"]].head(2).values.tolist() == [[1, 1], [2, 4]]
    assert signals["lead"].head(2).tolist() == sets.drop_duplicates("set")["variant"].tolist()
    assert fit.summary["signals"] == {"fdr": 0.05, "placed": 2, "with_credible_set": 2, "unresolved": 0}
    assert headline_figures(fit)[0] == "Signals placed: 2 at an FDR of 5%, 2 with a credible set"


def test_a_set_that_spans_two_clusters_is_one_signal():
    ld = np.eye(6)
    ld[2, [3, 5]] = 0.9, 0.6
    ld[4, [3, 5]] = 0.6, 0.9
    sets = pd.DataFrame({"set": [1, 1, 2]}, [2, 0, 4])
    leads = follow_sets(np.array([0, 1, 2, 2, 2, 0]), sets, lambda rows, columns: ld[np.ix_(rows, columns)])
    assert leads.tolist() == [2, 1, 2, 2, 4, 4]


def test_no_signal_is_less_probable_than_its_lead():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (300, 12))
    fit = exact(pz.Data(X, X.sum(axis=1) * 0.15 + rng.normal(size=300)), pz.SpikeSlab(inclusion=0.5, slab_scale=0.1))
    # These variants are unlinked, so each is a signal, and about half fall short of their PPI in the draws.
    assert len(fit.signals) == 12
    assert (fit.signals["probability"] >= fit.signals["lead_ppi"]).all()
    assert (fit.signals["probability"] - fit.signals["lead_ppi"]).max() < 4 * 0.5 / np.sqrt(2000)


def test_a_proxy_has_the_whole_effect_if_it_is_the_one_included(linked_pair, tmp_path):
    X, y, fit = linked_pair
    fit.save(tmp_path / "out")
    proxies = pd.read_table(tmp_path / "out" / "credible_sets.tsv").query("set == 2").sort_values("variant")
    assert proxies[["chromosome", "position", "effect_allele", "other_allele"]].values[1].tolist() == [7, 200, "A", "G"]
    slope, error = last_coefficient(X[:, [4, 0]], y)
    assert proxies["effect"].tolist() == pytest.approx([slope / 4] * 4, abs=error / 10)
    # Each proxy has some 500 draws.
    assert proxies["effect_if_included"].tolist() == pytest.approx([slope] * 4, abs=5 * error / np.sqrt(400))
    assert proxies["effect_if_included_sd"].tolist() == pytest.approx([error] * 4, rel=5 / np.sqrt(2 * 400))
    reopened = pz.open_fit(tmp_path / "out")
    pd.testing.assert_frame_equal(reopened.credible_sets().reset_index(drop=True), fit.tables["credible_sets"])


@pytest.mark.parametrize("seed", range(10))
def test_stepwise_conditioning_chooses_as_least_squares_does(seed):
    rng = np.random.default_rng(seed)
    X = population(rng)(1500)
    y = trait(rng, X, {5: 40, 20: -14, 35: 12, 50: 16})
    scan, ld = regress(X, y), np.corrcoef(X.T)
    z, threshold = (scan["beta"] / scan["se"]).to_numpy(), stats.norm.isf(2.5e-8)
    hits = np.setdiff1d(np.flatnonzero(abs(z) > threshold), [5])
    left, chosen = sorted(hits, key=lambda j: -abs(z[j])), []
    while left := [j for j in left if abs(np.divide(*last_coefficient(X[:, [5, *chosen, j]], y))) > threshold]:
        chosen.append(left[0])
        left = [j for j in left if ld[j, chosen[-1]] ** 2 < 0.1]
    found = unresolved.conditional_leads(z, hits, np.array([5]), lambda a, b: ld[np.ix_(a, b)], len(y), 0)
    assert found.tolist() == chosen
    assert len(chosen) < len(hits)


def test_a_hit_that_the_prior_rejects_is_listed_once_and_a_shadow_is_not(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (2000, 6))
    X[:, 1], X[:, 4] = copy_of(rng, X[:, 0], 0.6), copy_of(rng, X[:, 3], 0.95)
    fit = exact(pz.Data(X, trait(rng, X, {0: 25, 3: 9})), pz.SpikeSlab(inclusion=1e-40, slab_scale=1.0))
    assert np.flatnonzero(fit.marginal["p_value"] < 5e-8).tolist() == [0, 1, 3, 4]
    lead = fit.marginal.loc[fit.marginal["z"][3:5].idxmax()]
    assert fit.unresolved[["variant", "z", "reason"]].values.tolist() == [[lead["variant"], lead["z"], unresolved.WEAK]]
    assert f"  {lead['variant']} (z = {lead['z']:.1f}): {unresolved.WEAK}" in headline_figures(fit)
    pz.report(fit, tmp_path / "report.html")
    assert unresolved.WEAK in (tmp_path / "report.html").read_text(encoding="utf-8")

    draws = fit.draws.copy()
    for heritability, reason in [(0.3, unresolved.BACKGROUND), (0, unresolved.WEAK)]:
        draws["posterior"]["background_heritability"] = 0 * draws["posterior"]["pve"] + heritability
        assert unresolved._reason(replace(fit, draws=draws), 0.0) == reason


def test_a_signal_that_is_sure_but_impure_is_listed_as_spread():
    rng = np.random.default_rng(0)
    common, own = rng.normal(size=(400, 1)), np.linalg.qr(rng.normal(size=(400, 6)))[0] * 20
    # Each pair has a correlation near 0.4, and the prior allows one variant to stand for what they share.
    X = 0.4**0.5 * common + 0.6**0.5 * own
    X, noise = (X - X.mean(axis=0)) / X.std(axis=0), rng.normal(size=400)
    inverse = np.linalg.pinv(X)
    y = inverse.T @ np.full(6, 150.0) + noise - X @ (inverse @ noise)
    fit = exact(pz.Data(X, y), pz.SpikeSlab(inclusion=pz.UniformSize(max_signals=1), slab_scale=1.0))
    assert fit.credible_sets().empty
    assert fit.unresolved["reason"].tolist() == [unresolved.SPREAD]


@pytest.fixture(scope="module")
def two_loci():
    """Statistics and LD of a signal at v0, with a proxy at v1, and of another 5 Mb away at v4."""
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (5000, 6))
    X[:, 1] = copy_of(rng, X[:, 0], 0.8)
    table = regress(X, trait(rng, X, {0: 14, 4: 9}))
    table = table.assign(chromosome="3", position=[100, 200, 300, 5_000_000, 5_000_100, 5_000_200])
    return table, pd.DataFrame(np.corrcoef(X.T), table["variant"], table["variant"])


def without(two_loci, name, unplaced=False):
    table, ld = two_loci
    table = table.drop(columns=["chromosome", "position"] * unplaced)
    return exact(pz.SummaryData(table, ld.drop(index=name, columns=name)))


def test_no_set_stands_in_for_a_missing_lead(two_loci, tmp_path):
    without(two_loci, "v0").save(tmp_path / "out")
    fit = pz.open_fit(tmp_path / "out")
    assert fit.variants.set_index("variant")["ppi"]["v1"] > 0.99
    assert fit.tables["credible_sets"]["variant"].tolist() == ["v4"]
    for options in ({"coverage": 0.5}, {"definition": "marginal"}, {"definition": "any"}, {"definition": "all"}):
        assert "v1" not in set(fit.credible_sets(**options)["variant"])
    assert fit.signals["lead"].tolist() == ["v4", "v1"]
    assert fit.unresolved["variant"].tolist() == ["v0", "v1"]
    assert fit.unresolved["reason"].tolist() == [
        unresolved.LEFT_OUT.format("not in the LD"),
        unresolved.PROXY.format("v0"),
    ]
    pz.report(fit, tmp_path / "report.html")
    assert "their credible sets are withheld" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_with_no_positions_a_missing_lead_could_be_anywhere(two_loci):
    fit = without(two_loci, "v0", unplaced=True)
    assert fit.credible_sets().empty
    assert sorted(fit.unresolved["variant"]) == ["v0", "v1", "v4"]


def test_a_missing_proxy_withholds_nothing(two_loci):
    fit = without(two_loci, "v1")
    assert set(fit.credible_sets()["variant"]) == {"v0", "v4"}
    assert fit.unresolved.empty


def test_one_missing_lead_stands_for_the_weaker_ones_near_it():
    variants = pd.DataFrame({"chromosome": ["1", "1", "2"], "position": [10, 9_000_000, 10]})
    left_out = pd.DataFrame(
        {"variant": list("abcd"), "chromosome": "chr1", "position": [20, 30, 9_000_010, 20_000_000], "z": [8, -9, 7, 5]}
    )
    found = find_missing_leads(left_out, variants, np.array([6.0, -7.5, 30.0]))
    assert (found.table["variant"].tolist(), found.nearby.tolist()) == (["b"], [0, -1, -1])


def test_a_z_that_is_set_aside_is_listed_and_withholds_nothing():
    rng = np.random.default_rng(0)
    X = population(rng, 16)(5000)
    table, ld = regress(X, trait(rng, X, {2: 12})), np.corrcoef(X.T)
    stray = 3 + np.argmax(np.sort(ld**2)[3:, -2])
    table.loc[stray, "beta"] = 40 * table["se"][stray]
    fit = exact(pz.SummaryData(table, ld))
    assert "v2" in set(fit.credible_sets()["variant"])
    assert fit.unresolved[["variant", "reason"]].values.tolist() == [[f"v{stray}", unresolved.CONTRADICTED]]


def test_a_real_lead_that_the_panel_lacks_is_named(public_data, tmp_path):
    folder = public_data / "thinned_chr1"
    with open_bed(folder / "chr1.bed") as bed:
        kept = np.flatnonzero(bed.sid != "rs2088102")
        keys = ("sid", "chromosome", "bp_position", "allele_1", "allele_2")
        sites = {key: bed.property_item(key)[kept] for key in keys}
        to_bed(tmp_path / "panel.bed", bed.read(np.s_[:, kept]), properties=sites)
    statistics = folder / "chr1.finemap_sumstats.txt.gz"
    fit = exact(pz.SummaryData(statistics, tmp_path / "panel.bed", n=383_290, region="1:45000000-47500000"))
    assert fit.unresolved[["variant", "position"]].values.tolist() == [["rs2088102", 46_032_974]]
    assert fit.credible_sets().empty
