import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import MISSING, allocate

IDS = [f"s{i}" for i in range(40)]
VARIANTS = list("abcdef")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.binomial(2, 0.35, (40, 6)).astype(float), IDS, VARIANTS)


@pytest.fixture
def y(rng):
    return pd.Series(rng.normal(size=40), IDS, name="height")


@pytest.mark.parametrize(("shift", "dtype"), [(0, np.int8), (0.25, np.float64), (1000, np.float64)])
def test_moments_match_mean_imputation_across_blocks(rng, shift, dtype):
    X = rng.binomial(2, 0.3, (300, 2000)) + np.where(rng.random((300, 2000)) < 0.05, np.nan, shift)
    X[:, ::7] = shift
    data = Data(X, rng.normal(size=300))
    varying = np.delete(X, np.s_[::7], axis=1)
    centred = np.nan_to_num(varying - np.nanmean(varying, axis=0))
    genotypes = data.genotypes
    assert genotypes.codes.dtype == dtype
    assert genotypes.codes.flags.c_contiguous
    assert genotypes.codes.ctypes.data % 64 == 0
    assert np.isfinite(genotypes.codes).all()
    assert genotypes.shape == varying.shape
    assert_allclose(np.vstack([genotypes.centred(block) for block in genotypes.blocks()]), centred.T, atol=1e-9)
    assert_allclose(genotypes.variances, centred.var(axis=0))
    assert data.record["imputed_calls"] == np.isnan(varying).sum()


def test_int8_input_keeps_its_missing_code(X, y):
    counts = X.to_numpy(np.int8, copy=True)
    counts[0, 0] = MISSING
    assert Data(counts, y).genotypes.means[0] == pytest.approx(X["a"][1:].mean())


def test_samples_are_joined_by_id_and_every_loss_is_counted(X, y):
    age = pd.Series(np.arange(40.0), IDS, name="age").drop("s2").replace(3, np.nan)
    given = pd.concat([y.drop("s0").mask(lambda s: s.index == "s1"), pd.Series({"stranger": 1.0})])
    data = Data(X, given[::-1], age.sample(frac=1, random_state=0))
    assert list(data.samples) == IDS[4:]
    assert_array_equal(data.trait, y[4:])
    assert_array_equal(data.covariates["age"], np.arange(4, 40))
    assert_array_equal(data.genotypes.codes.T, X[4:])
    reasons = ["not in the phenotypes", "missing trait", "not in the covariates", "missing covariate"]
    dropped = dict.fromkeys([*reasons, "not in the genotypes"], 1)
    assert json.loads(json.dumps(data.record))["samples"] == {"read": 41, "kept": 36, "dropped": dropped}


def test_an_array_follows_the_rows_of_a_labelled_trait(X, y):
    data = Data(X.to_numpy(), y, X["a"][::-1] + y**2)
    assert list(data.samples) == IDS
    assert_allclose(data.covariates.iloc[:, 0], X["a"] + y**2)


def test_row_numbers_are_not_joined_to_numeric_ids(X, y):
    with pytest.raises(InputError, match="Row numbers"):
        Data(X.set_axis(np.arange(1, 41)), y.reset_index(drop=True))
    shuffled = X.reset_index(drop=True).sample(frac=1, random_state=0)
    assert_array_equal(Data(shuffled, y.reset_index(drop=True)).trait, y.to_numpy()[shuffled.index])


def test_uninformative_variants_are_found_after_samples_are_dropped(X, y):
    X["a"], X["b"], X["e"], X["f"] = X.index == "s0", np.nan, X["d"], 2 - X["d"]
    data = Data(X, y.drop("s0"), X["c"] * 3)
    assert data.dropped_variants.to_dict("list") == {
        "variant": ["a", "b", "c"],
        "reason": ["does not vary", "no calls", "explained by the covariates"],
    }
    assert list(data.variants["variant"]) == ["d", "e", "f"]
    assert data.record["variants"]["duplicates_kept"] == 2


def test_redundant_covariates_are_dropped_by_name(X, y, rng):
    site = pd.Series(rng.choice(["north", "south", "west"], 40), IDS)
    height = rng.normal(170, 10, 40)
    given = pd.DataFrame({"one": 1, "site": site, "north": site == "north", "cm": height, "inch": height / 2.54})
    data = Data(X, y, given.round(4))
    assert list(data.covariates) == ["site=south", "site=west", "cm"]
    assert data.record["covariates"]["dropped"] == {
        "one": "constant",
        "north": "collinear with 'site=south', 'site=west'",
        "inch": "collinear with 'cm'",
    }


@pytest.mark.parametrize(("control", "case"), [(0, 1), (1, 2), (False, True), ("Control", "Case")])
def test_case_control_codings_agree(X, y, control, case):
    data = Data(X, (y > 0).map({False: control, True: case})[1:])
    assert data.binary
    assert_array_equal(data.trait, y[1:] > 0)
    assert data.record["trait"]["cases"] == (y[1:] > 0).sum()


def test_a_mix_of_0_1_and_2_needs_a_declaration(X):
    mixed = np.arange(40) % 3
    with pytest.raises(InputError, match="mixes 0, 1 and 2"):
        Data(X, mixed)
    assert_array_equal(Data(X, mixed, binary=True).trait, mixed[mixed > 0] - 1)
    assert_array_equal(Data(X, mixed, binary=False).trait, mixed)


@pytest.mark.parametrize(("scale", "mean"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_change_what_is_kept(X, y, scale, mean):
    data = Data(X * scale + mean, y * scale + mean, y**2 * scale + mean)
    assert (data.num_variants, data.covariates.shape[1]) == (6, 1)
    assert_array_equal(data.trait, y * scale + mean)


@pytest.mark.parametrize(("coding", "copies"), [("dominant", 1), ("recessive", 2)])
def test_codings_refer_to_the_minor_allele(X, y, coding, copies):
    X["b"] = [0, 2, 1, 1] * 10
    X.loc["s5", "a"] = np.nan
    alleles = pd.DataFrame({"variant": VARIANTS, "effect_allele": "A", "other_allele": "G"})
    data = Data(X, y, coding=coding, variants=alleles)
    mirror = Data((2 - X)[::-1], y, coding=coding, variants=alleles.assign(effect_allele="G", other_allele="A"))
    assert_array_equal(data.genotypes.codes.T, np.where(X.isna(), MISSING, X.ge(copies)))
    assert_array_equal(mirror.genotypes.codes[:, ::-1], data.genotypes.codes)
    assert set(mirror.variants["effect_allele"]) == {"A"}


def test_a_variant_table_is_joined_to_the_columns_by_name(X, y):
    table = pd.DataFrame({"variant": VARIANTS, "chromosome": "01", "position": range(6)})
    assert Data(X, y, variants=table[::-1]).variants[list(table)].to_dict("list") == table.to_dict("list")
    with pytest.raises(InputError, match="not the variants named"):
        Data(X, y, variants=list("zabcde"))


def test_normal_means_and_one_predictor(y):
    assert_array_equal(Data(np.eye(40), y).genotypes.codes, np.eye(40))
    assert Data(y**2, y).genotypes.shape == (40, 1)


def test_groups_and_annotations_follow_their_variants(X, y):
    X["a"] = 0
    groups = pd.DataFrame({"variant": list("edcbaz"), "gene": ["g2", "g2", "g1", "g1", "g0", "g9"]})
    annotations = pd.DataFrame({"score": [50.0, 40, 30, 20, 10], "kind": list("xyxxy")}, index=list("fedcb"))
    data = Data(X, y, groups=groups, annotations=annotations)
    assert list(data.groups) == ["g1", "g1", "g2", "g2", "ungrouped:f"]
    assert len(data.groups.categories) == 3
    assert data.record["groups"]["variants_given_their_own_group"] == 1
    assert data.annotations.to_dict("list") == {"score": [10, 20, 30, 40, 50], "kind=y": [1, 0, 0, 1, 0]}
    assert list(Data(X, y, groups=np.arange(6) // 2).groups) == ["0", "1", "1", "2", "2"]


REFUSALS = {
    "is constant": lambda X, y: Data(X, y * 0 + 0.1),
    "wholly explained": lambda X, y: Data(X, y, 2 * y + 1),
    "Too few samples for": lambda X, y: Data(X, y * np.nan),
    "Too few samples: 40 for 39": lambda X, y: Data(X, y, IDS),
    "finite numbers, but has 'inf'": lambda X, y: Data(X, y.mask(y > 1, np.inf)),
    "infinite value in variant 'c'": lambda X, y: Data(X.assign(c=np.inf), y),
    "real numbers": lambda X, y: Data(X.assign(c="AG"), y),
    "code for missing calls": lambda X, y: Data(X.replace(2, -9), y),
    "case-control codes and -9": lambda X, y: Data(X, [0, 1, 1, -9] * 10),
    "not coded 0/1": lambda X, y: Data(X, y, binary=True),
    "No sample is shared.*'s0'.*'xs0'": lambda X, y: Data(X, y.add_prefix("x")),
    "repeated.*'s1'": lambda X, y: Data(X, y.rename({"s2": "s1"})),
    "40 samples in X but 39": lambda X, y: Data(X, y.to_numpy()[1:]),
    "No variant of X is left": lambda X, y: Data(X * 0, y),
    "Unknown coding": lambda X, y: Data(X, y, coding="dom"),
    "needs allele counts": lambda X, y: Data(X / 3, y, coding="dominant"),
    "No variant is shared": lambda X, y: Data(X, y, groups=pd.Series({"rs1": "g"})),
    "variant name is repeated": lambda X, y: Data(X.rename(columns={"b": "a"}), y, groups=pd.Series({"a": "g"})),
    "1 of 6 variants lack a value.*'a'": lambda X, y: Data(X, y, annotations=X.mean()[1:]),
    "No variant is shared.*annotation": lambda X, y: Data(X, y, annotations=X.mean().add_prefix("rs")),
    "'flat' is constant": lambda X, y: Data(X, y, annotations={"flat": [1] * 6}),
    "'v' is collinear with 'u'": lambda X, y: Data(X, y, annotations={"u": range(6), "v": range(6, 0, -1)}),
    "the limit is 64 GiB": lambda X, y: allocate(10**6, 10**6, np.int8),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_names_its_cause(X, y, message):
    with pytest.raises(InputError, match=message):
        REFUSALS[message](X, y)
