"""The defaults against their targets, in worlds and real studies that break the plain sparse regression.

Each test prints what it measured. One runs alone as in `pytest -m validate tests/validation/test_worlds.py -k imputed`.
The environment variable WORLDS_SEED draws other data sets.
"""

import os
import tomllib
from typing import NamedTuple

import numpy as np
import oracles
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed
from scipy import special, stats

import priorzoo as pz
from priorzoo.studies.plan import SHIPPED

STUDY = tomllib.loads((SHIPPED / "worlds.toml").read_text(encoding="utf-8"))
SEED = int(os.environ.get("WORLDS_SEED", STUDY["seed"]))
HUMANS, MICE = "finemap_n3/genotypes.bed", "mice/mouse_hs1940.bed"


class Row(NamedTuple):
    """A scenario of the shipped study, the genotypes to draw it on, and the bounds on its `figures`."""

    scenario: str
    method: str
    genotypes: str | None
    at_most: dict
    at_least: dict

    def __str__(self):
        return f"{self.scenario}-{self.method}"


ROWS = [
    Row("clean", "finemap", HUMANS, {"false_sets": 0.05}, {"set_power": 0.95}),
    Row("infinitesimal", "finemap", HUMANS, {"false_sets": 0.07}, {"set_power": 0.55}),
    Row("borrowed_panel", "finemap", HUMANS, {"false_sets": 0.07}, {"set_power": 0.7}),
    Row("borrowed_matrix", "finemap", HUMANS, {"false_sets": 0.07}, {"set_power": 0.7}),
    Row("meta_analysis", "finemap", HUMANS, {"false_sets": 0.07}, {"set_power": 0.9}),
    Row("imputed", "finemap", HUMANS, {"false_sets": 0.07}, {"set_power": 0.9}),
    Row("opposed_pair", "fit", None, {}, {"all_found": 0.95}),
    Row("opposed_pair", "finemap", None, {}, {"all_found": 0.95}),
    Row("relatives", "fit", MICE, {}, {"silent": 0.9}),
    Row("relatives_with_signals", "fit", MICE, {"false_signals": 0.1}, {"signal_power": 0.9}),
    Row("related_cases", "fit", MICE, {}, {"silent": 0.9}),
    Row("related_cases_with_signals", "fit", MICE, {"false_signals": 0.1}, {"signal_power": 2 / 3}),
    Row("shared_environment", "fit", MICE, {}, {"silent": 0.9}),
    Row("shared_environment", "scan", MICE, {}, {"silent": 0.9}),
    Row("shared_environment_by_region", "finemap", MICE, {"with_a_set": 0.05}, {}),
    Row("two_populations", "fit", None, {}, {"silent": 0.9}),
    Row("skewed", "finemap", None, {"with_a_set": 0.05}, {}),
    Row("skewed_with_signal", "finemap", None, {}, {"set_power": 0.8}),
    Row("few_cases_from_z", "finemap", None, {"with_a_set": 0.05}, {}),
    Row("few_cases_from_z_with_signal", "finemap", None, {}, {"set_power": 0.8}),
    Row("few_cases_from_genotypes", "finemap", None, {"with_a_set": 0.05}, {}),
    Row("few_cases_from_genotypes_with_signal", "finemap", None, {}, {"set_power": 0.8}),
]
# The exact posterior gives all three a set no more often than this. Their long test knows in which data sets it does.
TAGGED = Row("tagged_three", "finemap", None, {}, {"all_found": 0.9})

# The small version, on simulated genotypes. Most shapes repeat, so that few kernels are compiled.
LOCUS = {"p": 100, "replicates": 4}
INDIVIDUALS = {"n": 1000, "p": 1000, "replicates": 3}
SMALL = {
    "clean-finemap": LOCUS,
    "infinitesimal-finemap": LOCUS,
    "borrowed_panel-finemap": LOCUS | {"panel_samples": 200},
    "meta_analysis-finemap": LOCUS,
    "imputed-finemap": LOCUS,
    "few_cases_from_z-finemap": LOCUS | {"cases": 10},
    "tagged_three-finemap": INDIVIDUALS | {"p": 300},
    "skewed-finemap": INDIVIDUALS | {"p": 200, "spread": 1.2},
    "shared_environment_by_region-finemap": INDIVIDUALS | {"region": 200},
    "relatives-fit": INDIVIDUALS,
}


@pytest.fixture
def show(capsys, request):
    """Print a line, whether or not the test passes."""

    def to_terminal(text):
        with capsys.disabled():
            print(f"\n{request.node.name}: {text}")

    return to_terminal


def run(row, **settings):
    """Each metric (column) of each data set (row). In one process, so that kernels are compiled once."""
    scenario = STUDY["scenario"][row.scenario] | settings | {"methods": [row.method]}
    study = STUDY | {"seed": SEED, "scenario": {row.scenario: scenario}}
    found = pz.compare(study | {"method": {row.method: STUDY["method"][row.method]}}, workers=1)
    values = found.results.pivot(index="replicate", columns="metric", values="value")
    return values.join(found.fits.set_index("replicate")[["seed", "status", "problem"]])


def figures(values):
    """Each figure as a count and its total. False sets and signals are pooled over the data sets."""
    count = len(values)
    means = values.filter(["set_power", "signal_power", "all_found", "silent", "green", "converged", "refused"])
    return {
        "false_sets": (values["false_sets"].sum(), values["sets"].sum()),
        "false_signals": (values["false_signals"].sum(), values["signals"].sum()),
        "with_a_set": (np.sum(values["sets"] > 0), count),
        **{name: (total, count) for name, total in means.sum().items()},
    }


def described(measured):
    return ", ".join(f"{name} {part:.4g}/{whole:.0f}" for name, (part, whole) in measured.items())


def assert_all_analysed(values):
    """Every world is a sound study, and a refusal must not pass for finding nothing."""
    lost = values[values["status"].isin(["failed", "refused"])]
    assert lost.empty, lost[["seed", "status", "problem"]].to_string()


@pytest.mark.validate
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_a_world_meets_its_target(row, request, show):
    settings = {"genotypes": request.getfixturevalue("public_data") / row.genotypes} if row.genotypes else {}
    values = run(row, **settings)
    measured = figures(values)
    show(described(measured))
    assert_all_analysed(values)
    shares = {name: round(part / max(1, whole), 9) for name, (part, whole) in measured.items()}
    assert all(shares[name] <= round(most, 9) for name, most in row.at_most.items()), shares
    assert all(shares[name] >= round(least, 9) for name, least in row.at_least.items()), shares


@pytest.mark.parametrize("name", SMALL)
def test_a_small_world_is_not_clearly_short_of_its_target(name):
    """So few data sets cannot show that a target is met. They fail it if chance would do as badly once in 500 times."""
    (row,) = (row for row in [*ROWS, TAGGED] if str(row) == name)
    values = run(row, **SMALL[name])
    assert_all_analysed(values)
    measured = figures(values)
    for figure, most in row.at_most.items():
        part, whole = measured[figure]
        assert stats.binom.sf(part - 1, whole, most) > 0.002, described(measured)
    for figure, least in row.at_least.items():
        part, whole = measured[figure]
        assert stats.binom.cdf(np.ceil(part), whole, least) > 0.002, described(measured)


def log_odds_of_the_three(seed):
    """Against their tag alone, exactly, under the prior of fine-mapping with no background."""
    world = pz.simulate_world("tagged_three", seed)
    X, y = stats.zscore(world.data.genotypes.centred().T), stats.zscore(world.data.trait)
    slabs = oracles.quantiles(stats.loguniform(3 / len(y) ** 0.5, 3)) ** 2

    def log_posterior(model):
        spectrum, axes = np.linalg.eigh(X[:, model].T @ X[:, model])
        misfits = y @ y - np.sum((y @ X[:, model] @ axes) ** 2 / (spectrum + 1 / slabs[:, None]), axis=1)
        evidence = -(np.log1p(slabs[:, None] * spectrum).sum(axis=1) + (len(y) - 1) * np.log(misfits)) / 2
        return special.logsumexp(evidence) + special.betaln(1 + len(model), 1 + X.shape[1] - len(model))

    return log_posterior(world.causal_rows) - log_posterior([np.abs(y @ X).argmax()])


@pytest.mark.validate
@pytest.mark.parametrize("method", ["finemap", "fit"])
def test_the_tagged_three_are_found_where_the_data_show_them(method, show):
    """Only some 20 samples tell the three from their tag. In a tenth of the data sets, no 95% set can be right."""
    values = run(TAGGED._replace(method=method))
    log_odds = values["seed"].map(log_odds_of_the_three)
    shown, hidden = values["all_found"][log_odds > np.log(99)], values["all_found"][log_odds < 0]
    show(f"{described(figures(values))}; found in {shown.sum():.0f} of the {len(shown)} with exact odds over 99")
    assert_all_analysed(values)
    assert len(shown) > 0.75 * len(values)
    assert shown.mean() >= 0.95
    assert not hidden.any()


def height(public_data, start):
    """The window of 2 Mb from `start` Mb."""
    folder, region = public_data / "height_chr22", f"22:{start * 10**6}-{(start + 2) * 10**6}"
    return pz.SummaryData(folder / "ukb_height_chr22.fastGWA.gz", folder / "1000G_eur_chr22.bed", region=region)


def thinned(public_data, region, panel=None):
    folder = public_data / "thinned_chr1"
    return pz.SummaryData(folder / "chr1.finemap_sumstats.txt.gz", panel or folder / "chr1.bed", region=region)


def sets_of(fit):
    return [set(members) for _, members in fit.credible_sets().groupby("set")["variant"]]


def reasons_for(fit, variant):
    """Why the fit leaves this variant's association unresolved. Empty if it does not list the variant."""
    return [reason for reason in fit.unresolved.query("variant == @variant")["reason"] if reason]


def fate_of(fit, hit, panel):
    """The sets that hold the hit or a variant in LD with it, or else the reasons that it is unresolved."""
    with open_bed(panel) as bed:
        columns = np.flatnonzero(np.isin(bed.sid, fit.variants["variant"]))
        calls = pd.DataFrame(bed.read(np.s_[:, columns]), columns=bed.sid[columns])
    proxies = set(calls.columns[calls.corrwith(calls[hit]).abs() >= 0.5])
    return [sorted(members) for members in sets_of(fit) if members & proxies] or reasons_for(fit, hit)


@pytest.mark.validate
@pytest.mark.parametrize("start", range(17, 51, 3), ids="{}Mb".format)
def test_no_window_of_a_clean_height_gwas_is_refused(start, public_data, show):
    fit = pz.finemap(height(public_data, start))
    show(f"{len(fit.variants)} variants, {len(sets_of(fit))} sets. {pz.diagnose(fit).headline}")
    assert np.isfinite(fit.variants["ppi"]).all()


@pytest.mark.validate
def test_the_height_hit_at_32_mb_has_a_set_or_is_unresolved(public_data, show):
    table = pd.read_csv(public_data / "height_chr22/ukb_height_chr22.fastGWA.gz", sep="\t", index_col="SNP")
    z = table.query("32e6 <= POS <= 34e6").eval("BETA / SE").abs()
    fate = fate_of(pz.finemap(height(public_data, 32)), z.idxmax(), public_data / "height_chr22/1000G_eur_chr22.bed")
    show(f"{z.idxmax()}, with z = {z.max():.1f}: {fate}")
    assert fate


@pytest.mark.validate
def test_a_hit_among_thinned_variants_has_a_set_or_is_unresolved(public_data, show):
    fit = pz.finemap(thinned(public_data, "1:43758457-44969183"))
    show(fate := fate_of(fit, "rs1199039", public_data / "thinned_chr1/chr1.bed"))
    assert fate


@pytest.mark.validate
def test_a_lead_that_the_panel_lacks_is_named_and_no_set_takes_its_place(public_data, tmp_path, show):
    lead, region = "rs2088102", "1:44000000-48000000"
    with open_bed(public_data / "thinned_chr1/chr1.bed") as bed:
        kept = np.flatnonzero(bed.sid != lead)
        sites = {
            key: bed.property_item(key)[kept] for key in ("sid", "chromosome", "bp_position", "allele_1", "allele_2")
        }
        to_bed(tmp_path / "panel.bed", bed.read(np.s_[:, kept]), properties=sites | {"iid": bed.iid})
    without = pz.finemap(thinned(public_data, region, tmp_path / "panel.bed"))
    show(f"sets {sets_of(without)}; {lead}: {reasons_for(without, lead)}")
    assert reasons_for(without, lead)
    # The thinning left the lead no proxy. So a set stands in for it if the set's variants show nothing on their own.
    z = without.marginal.set_index("variant")["z"].abs()
    assert all(z[list(members)].max() > 3 for members in sets_of(without))


@pytest.mark.validate
def test_a_scan_of_the_mice_finds_the_locus_of_mch(public_data, tmp_path, show):
    data = pz.load(public_data / MICE, public_data / "mice/phenotypes.tsv", "MCH")
    found = pz.finemap_genome(data, tmp_path / "scan", workers=1)
    hits = found.tables["hits"].set_index("variant")["z"]
    show(f"{len(hits)} hits; rs6248193 has z = {hits.get('rs6248193')}")
    assert "rs6248193" in hits
    (locus,) = found.tables["variants"].query("variant == 'rs6248193'")["locus"]
    assert fate_of(found.open(locus), "rs6248193", public_data / MICE)
