import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed
from loci import assert_same_ppis, population, regress, sets_of, trait
from numpy.testing import assert_allclose
from small_studies import assert_agree, linked_genotypes
from threadpoolctl import threadpool_limits

import priorzoo as pz
from priorzoo.inference import square_root


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    sample = population(rng)
    X = sample(5000)
    y = 3 * trait(rng, X, {20: 12})
    return X, y, regress(X, y), sample(500)


def z_of(statistics):
    return (statistics["beta"] / statistics["se"]).to_numpy(copy=True)


def write_panel(folder, counts, effect, other, **properties):
    properties = {"sid": [f"v{j}" for j in range(counts.shape[1])], "allele_1": effect, "allele_2": other} | properties
    to_bed(folder / "panel.bed", counts.astype(float), properties=properties)
    return folder / "panel.bed"


def test_the_design_has_the_sufficient_statistics_of_the_study(study):
    X, y, statistics, _ = study
    data = pz.SummaryData(statistics.assign(frequency=X.mean(axis=0) / 2), np.corrcoef(X.T))
    columns, response = data.genotypes.codes / data.trait_scale, data.trait / data.trait_scale
    X, y = (X - X.mean(axis=0)) / y.std(), (y - y.mean()) / y.std()
    assert data.known_sigma is None
    assert_allclose(columns @ columns.T, X.T @ X, atol=1e-5)
    assert_allclose(columns @ response, y @ X, atol=1e-5)
    assert response @ response == pytest.approx(y @ y)


@pytest.mark.parametrize("decimals", [12, 3])
@pytest.mark.parametrize("num_samples", [40, 2000])
def test_the_studys_own_ld_gives_the_individual_answer(num_samples, decimals):
    rng = np.random.default_rng(1)
    X = population(rng)(num_samples)
    y = 5 * trait(rng, X, {12: 8, 40: 6})
    fit, data = pz.finemap(pz.Data(X, y)), pz.SummaryData(regress(X, y), np.corrcoef(X.T).round(decimals))
    other = pz.finemap(data)
    assert data.suspects.empty
    assert_same_ppis(fit, other)
    errors = np.hypot(fit.details["effect_mcse"], other.details["effect_mcse"]).values
    assert np.all(np.abs(fit.variants["effect"] - other.variants["effect"]) < 5 * errors + 0.01)


def few_variants(num_samples):
    rng = np.random.default_rng(2)
    X = linked_genotypes(rng, num_samples, 6)
    return X, trait(rng, X, {1: 4, 4: -2.5})


def as_summary(X, y):
    # With this frequency, a genotype's variance is as in the sample, so the trait keeps its units.
    frequency = (1 - np.sqrt(1 - 2 * (X / 2).var(axis=0))) / 2
    return pz.SummaryData(regress(X / 2, y).assign(frequency=frequency), np.corrcoef(X.T))


SINGLE_TRAIT = [name for name, kind in pz.PRIORS.items() if issubclass(kind, pz.TwoGroup | pz.ScaleMixture)]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "ridge" else pytest.mark.validate) for name in SINGLE_TRAIT]
)
def test_every_prior_runs_on_summary_statistics(name):
    X, y = few_variants(60)
    codata = {"groups": list("aabccc"), "annotations": np.arange(6.0)}
    summary, data = as_summary(X, y), pz.Data(X / 2, y, **codata)
    summary.groups, summary.annotations = data.groups, data.annotations
    assert_agree(pz.fit(summary, name), pz.fit(data, name))


@pytest.mark.validate
def test_the_stock_sampler_counts_samples_and_not_rows():
    data = as_summary(*few_variants(60))
    assert_agree(pz.fit(data, "ridge", method="nuts"), pz.fit(data, "ridge"))


def test_tall_data_gives_the_exact_posterior_and_its_own_fitted_values():
    X, y = few_variants(square_root.FEWEST_SAMPLES)
    data = pz.Data(X, y, np.arange(len(y)) % 7)
    fit = pz.fit(data, "spike-slab")
    assert_agree(fit, pz.fit(data, "spike-slab", method="exact"))
    predictor, models = fit.draws["linear_predictor"]["trait"], fit.draws["models"]
    for draw in predictor["draw"].values[[1, -1]]:
        model = models.sel(chain=1, draw=draw)
        genetic = X[:, model["variant_index"].values] @ (model["effect"] * (model["variant_index"] >= 0)).values
        rest = predictor.sel(chain=1, draw=draw).values - genetic
        assert_allclose(np.polyval(np.polyfit(np.arange(len(y)) % 7, rest, 1), np.arange(len(y)) % 7), rest, atol=1e-5)


def products(data):
    """X'X and X'y by variant, y'y and any known σ: all that a posterior takes from the design."""
    columns = pd.DataFrame(data.genotypes.codes, data.variants["variant"]).sort_index().to_numpy()
    return columns @ columns.T, columns @ data.trait, data.trait @ data.trait, data.known_sigma or 0


@pytest.mark.parametrize("borrowed", [False, True])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_alleles_and_order_do_not_change_the_likelihood(study, unit, borrowed):
    X, _, statistics, panel = study
    rng, names = np.random.default_rng(11), statistics["variant"].to_numpy()
    statistics, signs = statistics.assign(frequency=X.mean(axis=0) / 2), rng.choice([-1, 1], 60)
    ld = pd.DataFrame(np.corrcoef((panel if borrowed else X).T), names, names)
    recoded = statistics.assign(beta=statistics["beta"] * signs * unit, se=statistics["se"] * unit)
    recoded["frequency"] = 0.5 + signs * (statistics["frequency"] - 0.5)
    shuffled = (ld * np.outer(signs, signs)).iloc[rng.permutation(60), rng.permutation(60)]
    plain, moved = pz.SummaryData(statistics, ld), pz.SummaryData(recoded.iloc[rng.permutation(60), ::-1], shuffled)
    signs = signs[names.argsort()]
    factors = np.outer(signs, signs), signs * unit, unit**2, unit
    for own, other, factor in zip(products(plain), products(moved), factors, strict=True):
        assert_allclose(other / factor, own, rtol=1e-5, atol=1e-3)
    with pytest.raises(pz.InputError, match="different orders, so .* needs variant IDs"):
        pz.SummaryData(z_of(statistics), shuffled, 5000)


@pytest.mark.parametrize("z", [0, 200])
@pytest.mark.parametrize("copies", [1, 5])
def test_one_variant_or_its_copies_keep_their_correlation_with_the_trait(copies, z):
    data = pz.SummaryData([z] * copies, np.ones((copies, copies)), 100_000)
    gram, cross, total, known_sigma = products(data)
    assert (known_sigma, len(data.suspects)) == (0, 0)
    assert_allclose(gram, 100_000)
    assert_allclose(cross / np.sqrt(gram.diagonal() * total), z / np.sqrt(z**2 + 100_000 - 2), atol=1e-9)


def test_the_design_does_not_depend_on_the_number_of_threads():
    X = np.random.default_rng(5).normal(size=(400, 300))
    statistics, ld, designs = regress(X, X[:, 0] + 3 * X[::-1, 1]), np.corrcoef(X.T), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            designs.append(pz.SummaryData(statistics, ld).genotypes.codes)
    assert np.array_equal(*designs)


def test_a_flipped_allele_is_listed_and_makes_no_signal(study):
    _, _, statistics, panel = study
    z, ld = z_of(statistics), np.corrcoef(panel.T)
    clean = pz.finemap(pz.SummaryData(z, ld, 5000))
    for flipped in np.argsort(-abs(z))[[0, 6]]:
        signs = np.where(np.arange(60) == flipped, -1, 1)
        fit = pz.finemap(pz.SummaryData(z, ld * signs * signs[:, None], 5000))
        assert fit.tables["suspects"][["variant", "action"]].values.tolist() == [[str(flipped), "sign flipped"]]
        assert [20 in members for members in sets_of(fit)] == [True]
        assert_same_ppis(fit, clean)
        assert np.sign(fit.variants["effect"][20]) == np.sign(z[20])


def test_a_panel_with_far_fewer_samples_than_variants_is_not_a_contradiction():
    rng = np.random.default_rng(6)
    blocks = [population(rng, 200) for _ in range(3)]
    X, panel = (np.hstack([sample(size) for sample in blocks]) for size in (3000, 120))
    statistics, ld = regress(X, trait(rng, X, {300: 12})), np.corrcoef(panel.T)
    assert [300 in members for members in sets_of(pz.finemap(pz.SummaryData(statistics, ld)))] == [True]
    with pytest.raises(pz.InputError, match="contradict the LD"):
        pz.SummaryData(statistics[::-1], ld)


def test_a_z_that_is_simply_wrong_is_set_aside(study):
    z = z_of(study[2])
    z[45] = 25
    fit = pz.finemap(pz.SummaryData(z, np.corrcoef(study[3].T), 5000))
    assert fit.tables["suspects"][["variant", "action"]].values.tolist() == [["45", "z set aside"]]
    assert [20 in members for members in sets_of(fit)] == [True]


def test_a_signal_with_no_neighbours_is_not_suspect():
    data = pz.SummaryData(np.append(9, np.random.default_rng(3).normal(size=59)), np.eye(60), 5000)
    assert data.suspects.empty
    assert sets_of(pz.finemap(data)) == [{0}]


@pytest.mark.parametrize("strength", [40, 400])
@pytest.mark.parametrize("borrowed", [False, True])
def test_huge_z_scores_give_one_signal(strength, borrowed):
    rng = np.random.default_rng(4)
    sample = population(rng)
    own = np.corrcoef(sample(20_000).T)
    z = strength * own[20] + np.linalg.cholesky(own) @ rng.normal(size=60)
    fit = pz.finemap(pz.SummaryData(z, np.corrcoef(sample(500).T) if borrowed else own, 10**8))
    assert np.isfinite(fit.variants.select_dtypes("number")).all(axis=None)
    assert [20 in members for members in sets_of(fit)] == [True]
    assert fit.pve["mean"] == pytest.approx(strength**2 / 1e8, rel=0.2)


def small_loci(lead, count):
    """Loci of 30 variants with one signal: z-scores, a panel's LD, and the causal variant."""
    rng = np.random.default_rng(7)
    for _ in range(count):
        sample, causal = population(rng, 30), rng.integers(30)
        own = np.corrcoef(sample(5000).T)
        yield rng.multivariate_normal(lead * own[causal], own, method="eigh"), np.corrcoef(sample(500).T), causal


@pytest.mark.parametrize("fault", ["order", "flips"])
def test_a_small_locus_with_wrong_ld_stops_or_is_right(fault):
    rng, stops = np.random.default_rng(8), 0
    for z, ld, causal in small_loci(9, 12):
        order, signs = rng.permutation(30), np.where(rng.permutation(30) < 9, -1, 1)
        try:
            data = pz.SummaryData(z, ld[np.ix_(order, order)] if fault == "order" else ld * np.outer(signs, signs), 1e6)
        except pz.InputError as error:
            stops += "contradict the LD throughout" in str(error)
        else:
            assert [causal in members for members in sets_of(pz.finemap(data))] == [True]
    assert stops >= (12 if fault == "order" else 8)


def test_one_odd_z_cannot_hide_that_the_order_is_wrong():
    z, ld = np.random.default_rng(9).normal(size=30), 0.8 ** abs(np.subtract.outer(*2 * [np.arange(30)]))
    z[[4, 22]] = 9, 8.5
    with pytest.raises(pz.InputError, match="contradict the LD throughout"):
        pz.SummaryData(z, ld, 1e6)


def test_a_small_locus_allows_for_a_panels_error_beside_a_huge_z():
    for z, ld, causal in small_loci(100, 8):
        data = pz.SummaryData(z, ld, 1e6)
        # That of the 500 samples is 21, and too little of it makes false signals.
        assert data.record["ld"]["inflation"] > 10
        assert [causal in members for members in sets_of(pz.finemap(data))] == [True]


def test_in_weak_ld_a_panels_error_is_not_taken_for_many_signals():
    rng, own = np.random.default_rng(10), 0.3 ** abs(np.subtract.outer(*2 * [np.arange(30)]))
    z = rng.multivariate_normal(100 * own[12], own)
    borrowed = pz.SummaryData(z, np.corrcoef(rng.multivariate_normal(np.zeros(30), own, 500).T), 1e6)
    assert sets_of(pz.finemap(borrowed)) == [{12}]
    assert pz.SummaryData(z, own, 1e6).record["ld"]["behaves_as_own"]


def test_a_polygenic_locus_with_inflated_z_scores_is_not_a_contradiction():
    rng = np.random.default_rng(12)
    blocks = [population(rng, 100) for _ in range(3)]
    own, borrowed = (np.corrcoef(np.hstack([sample(size) for sample in blocks]).T) for size in (5000, 400))
    z = own @ rng.normal(0, 0.2, 300) + rng.multivariate_normal(np.zeros(300), 5 * own, method="eigh")
    assert 3.5 < pz.SummaryData(z, borrowed, 400_000).record["ld"]["inflation"] < 8
    with pytest.raises(pz.InputError, match="contradict the LD"):
        pz.SummaryData(rng.permutation(z), borrowed, 400_000)


def test_a_panels_chance_correlations_do_not_hide_an_unlinked_signal():
    rng = np.random.default_rng(13)
    z = np.append(9, rng.normal(size=299))
    data = pz.SummaryData(z, np.corrcoef(rng.binomial(2, 0.3, (300, 200))), 100_000)
    assert data.suspects.empty
    assert sets_of(pz.finemap(data)) == [{0}]


@pytest.mark.parametrize("region", ["1:1000000-31000000", "1:181000000-211000000"])
def test_thinned_variants_are_accepted_with_all_their_z_scores(public_data, region):
    folder = public_data / "thinned_chr1"
    assert pz.SummaryData(folder / "chr1.finemap_sumstats.txt.gz", folder / "chr1.bed", region=region).suspects.empty


def test_a_few_strong_z_scores_are_not_taken_for_noise(public_data):
    folder = public_data / "thinned_chr1"
    data = pz.SummaryData(folder / "chr1.finemap_sumstats.txt.gz", folder / "chr1.bed", region="1:43758457-44969183")
    assert data.record["ld"]["inflation"] < 1.3
    assert sets_of(pz.finemap(data, "spike-slab"))[0] == {0}


@pytest.mark.parametrize(
    "start",
    [pytest.param(start, marks=[] if start in (20, 32) else pytest.mark.validate) for start in range(17, 51, 3)],
)
def test_a_clean_study_of_height_is_accepted_and_keeps_its_strongest_hits(public_data, start):
    folder, region = public_data / "height_chr22", f"22:{start}000000-{start + 2}000000"
    data = pz.SummaryData(folder / "ukb_height_chr22.fastGWA.gz", folder / "1000G_eur_chr22.bed", region=region)
    assert len(data.suspects) < 3
    if start == 32:
        assert any(data.marginal["z"].abs().idxmax() in members for members in sets_of(pz.finemap(data)))


def test_alleles_strands_and_order_are_aligned(study, tmp_path):
    _, _, statistics, panel = study
    statistics = statistics.assign(effect_allele="A", other_allele="G", frequency=panel.mean(axis=0) / 2)
    kind = np.arange(60) % 4
    effect, other = np.array(list("AgTC"))[kind], np.array(list("GaCT"))[kind]
    counts = np.where(kind % 2, 2 - panel, panel)
    palindrome = np.flatnonzero((kind == 2) & (abs(statistics["frequency"] - 0.5) > 0.15))[0]
    statistics.loc[palindrome, "other_allele"], other[palindrome] = "T", "A"
    other[0] = "C"
    data = pz.SummaryData(statistics[::-1], write_panel(tmp_path, counts, effect, other))
    assert data.dropped_variants.values.tolist() == [["v0", "other alleles in the LD"]]
    assert data.suspects.empty
    assert_allclose(data.correlations, np.corrcoef(panel.T)[:0:-1, :0:-1], atol=1e-6)
    assert data.record["ld"]["strands_flipped"] == 30


def test_a_panel_is_joined_by_position_where_ids_differ(study, tmp_path):
    statistics = study[2].assign(variant="rs" + study[2]["variant"], chromosome="chr01", position=np.arange(60) + 5)
    statistics = statistics.assign(effect_allele="A", other_allele="G")
    panel = write_panel(
        tmp_path, study[3], ["A"] * 60, ["G"] * 60, chromosome=["1"] * 60, bp_position=np.arange(60) + 5
    )
    data = pz.SummaryData(statistics, panel, region="1:15-34")
    assert_allclose(data.correlations, np.corrcoef(study[3].T)[10:30, 10:30], atol=1e-6)
    assert data.record["variants"] == {"read": 60, "kept": 20, "dropped": {"outside the region": 40}}
    for changed, message in [
        (statistics.assign(chromosome="X"), "No variant is shared.*rsv0 at X:5.*v0 at 1:5"),
        (statistics.assign(other_allele="C"), "only 0 have the same alleles.*genome build"),
        (pd.concat([statistics, statistics[3:4]]), "repeated.*'rsv3'"),
    ]:
        with pytest.raises(pz.InputError, match=message):
            pz.SummaryData(changed, panel)


def test_every_row_is_kept_or_has_a_reason(study):
    statistics, ld = study[2].copy(), np.corrcoef(study[0].T)
    statistics.loc[3, "beta"], statistics.loc[4, "n"], statistics.loc[5, "se"], ld[6], ld[:, 6] = (
        np.nan,
        2,
        0,
        np.nan,
        np.nan,
    )
    data = pz.SummaryData(statistics, ld)
    dropped = {"no finite statistic": 2, "tested in too few samples": 1, "no correlations in the LD": 1}
    assert data.record["variants"] == {"read": 60, "kept": 56, "dropped": dropped}
    assert data.dropped_variants["variant"].tolist() == ["v3", "v4", "v5", "v6"]
    assert_allclose(data.correlations[3:, 3:], ld[7:, 7:], atol=1e-6)


def test_every_z_of_the_region_that_the_model_does_not_use_is_listed(study, tmp_path):
    z, places = z_of(study[2]), np.arange(60) + 1
    z[[3, 45]] = np.nan, 25
    statistics = study[2][["variant", "n"]].assign(z=z, chromosome="1", position=places, a1="A", a2="G")
    statistics.loc[[7, 58], "a2"], statistics.loc[9, "variant"] = "C", "absent"
    panel = write_panel(tmp_path, study[3], ["A"] * 60, ["G"] * 60)
    expected = [
        ["v7", "1", 8, z[7], "other alleles in the LD"],
        ["absent", "1", 10, z[9], "not in the LD"],
        ["v45", "1", 46, 25, "z set aside"],
    ]
    assert pz.SummaryData(statistics, panel, region="1:1-55").left_out.values.tolist() == expected
    assert pz.GenomeStatistics(statistics, panel).locus(np.arange(55)).make().left_out.values.tolist() == expected


def not_semidefinite(ld):
    ld = ld.copy()
    ld[0, 1:4] = ld[1:4, 0] = [0.99, -0.99, 0.99]
    return ld


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda z, ld: (z, ld, None), "number of samples is needed"),
        (lambda z, ld: (z, ld, -5), "must be from 10"),
        (lambda z, ld: (z, ld, np.nan), "must be from 10"),
        (lambda z, ld: (z[:-1], ld, 5000), "60 rows and .* 59 variants"),
        (lambda z, ld: (z[::-1], ld, 5000), "contradict the LD throughout"),
        (lambda z, ld: (z * np.resize([1, -1], 60), ld, 5000), "contradict the LD throughout"),
        (lambda z, ld: (z, np.corrcoef(population(np.random.default_rng(9))(500).T), 5000), "contradict the LD"),
        (lambda z, ld: (z, np.ones((60, 60)), 5000), "contradict the LD"),
        (lambda z, ld: (z, ld**2, 5000), "seems to hold r²"),
        (lambda z, ld: (z, 2 * ld, 5000), "ones on its diagonal"),
        (lambda z, ld: (z, np.tril(ld), 5000), "both triangles"),
        (lambda z, ld: (z, ld[1:], 5000), "square"),
        (lambda z, ld: (z, not_semidefinite(ld), 5000), "smallest eigenvalue is -"),
    ],
)
def test_what_cannot_be_reconciled_is_refused(study, change, message):
    with pytest.raises(pz.InputError, match=message):
        pz.SummaryData(*change(z_of(study[2]), np.corrcoef(study[3].T)))


def test_a_smooth_model_of_ld_is_not_taken_for_r_squared():
    ld = (0.8 ** abs(np.subtract.outer(*2 * [np.arange(60)]))).round(4)
    assert pz.SummaryData(8 * ld[9], ld, 5000).num_variants == 60


def test_ld_that_skips_missing_calls_pair_by_pair_is_accepted(public_data):
    folder = public_data / "finemap_n3"
    ld = pd.DataFrame(open_bed(folder / "genotypes.bed").read()).corr().to_numpy()
    data = pz.SummaryData(folder / "variants.tsv", ld, 574, columns={"z": "z_y1"})
    assert data.record["ld"]["smallest_eigenvalue"] < -0.2
    assert [len(members & {402, 652, 772}) for members in sets_of(pz.finemap(data))] == [1, 1, 1]


def test_the_published_flip_is_found(public_data):
    folder = public_data / "finemap_allele_flip"
    fit = pz.finemap(pz.SummaryData(folder / "zscores.tsv", folder / "ld.tsv.gz", 10_000))
    assert [50 in members for members in sets_of(fit)] == [True]
    assert fit.tables["suspects"]["variant"].tolist() == [fit.variants["variant"][157]]


@pytest.mark.parametrize("decimals", [12, 4])
def test_real_summary_statistics_give_the_individual_ppis(public_data, decimals):
    folder = public_data / "finemap_n3"
    ld = np.corrcoef(pd.read_csv(folder / "dosages.tsv.gz", sep="\t", index_col=0).to_numpy().T).round(decimals)
    summary = pz.SummaryData(folder / "variants.tsv", ld, 574, columns={"z": "z_y1"})
    assert_same_ppis(
        pz.finemap(summary), pz.finemap(pz.load(folder / "dosages.tsv.gz", folder / "phenotypes.tsv", "y1"))
    )
