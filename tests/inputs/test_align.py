import json

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from numpy.testing import assert_allclose, assert_array_equal

from priorzoo.inputs.align import align, align_covariates
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError

EFFECTS = np.array([1.0, -2, 3, 5, 7])
TRAIT = np.arange(30.0) ** 2
COVARIATES = pd.DataFrame({"site": list("xyz") * 10, "age": np.arange(30), "one": 1}, [f"s{i}" for i in range(30)])


@pytest.fixture
def X():
    counts = np.random.default_rng(0).binomial(2, [0, 0.3, 0.7, 0.4, 0.7, 0.4], (30, 6)).astype(float)
    counts[1, 1] = np.nan
    return pd.DataFrame(counts, COVARIATES.index, list("abcdef"))


def train(X, coding="additive"):
    variants = pd.DataFrame({"variant": X.columns, "effect_allele": "A", "other_allele": "G"})
    return Data(X, TRAIT, COVARIATES, variants=variants, coding=coding)


def aligned(new, data):
    return align(new, data.variants, data.genotypes.means, data.coding, json.loads(json.dumps(data.layout)))


def write_bed(folder, X, first, second):
    properties = {"iid": list(X.index), "sid": list(X.columns), "allele_1": list(first), "allele_2": list(second)}
    to_bed(folder / "new.bed", X.to_numpy(copy=True), properties=properties)
    return folder / "new.bed"


@pytest.mark.parametrize("coding", ["additive", "dominant", "recessive"])
def test_every_form_of_the_training_genotypes_gives_the_fitted_values(X, tmp_path, coding):
    data = train(X, coding)
    expected = EFFECTS @ data.genotypes.centred()
    swapped = write_bed(tmp_path, 2 - X.iloc[:, ::-1], "g" * 6, "a" * 6)
    for new in [data, X.iloc[:, ::-1].assign(extra=1), X.to_numpy(), X.to_numpy()[:, 1:], swapped]:
        assert_allclose(aligned(new, data).dot(EFFECTS), expected)
    for alone in [X.iloc[[3]], X.iloc[3], X.to_numpy()[3]]:
        assert_allclose(aligned(alone, data).dot(np.outer(EFFECTS, [1, 2])), [expected[3] * np.array([1, 2])])


def test_a_data_object_is_scored_at_variants_that_do_not_vary_in_it(X):
    data, new = train(X), X[5:15].assign(b=2)
    assert_allclose(aligned(Data(new, TRAIT[5:15]), data).dot(EFFECTS), (new - X.mean()).iloc[:, 1:] @ EFFECTS)


def test_other_alleles_and_absent_variants_count_nothing(X, tmp_path):
    data = train(X)
    new = aligned(write_bed(tmp_path, X[["b", "c", "d", "e"]], "AATA", "GCGG"), data)
    assert_array_equal(new.present, [True, False, False, True, False])
    assert_array_equal(new.other_alleles, [False, True, True, False, False])
    assert_allclose(new.dot(EFFECTS), (EFFECTS * new.present) @ data.genotypes.centred())


def test_the_other_strand_is_recoded_and_then_palindromes_are_not_trusted(X, tmp_path):
    X = X.drop(columns="a")
    variants = pd.DataFrame({"variant": X.columns, "effect_allele": list("AAAAA"), "other_allele": list("GGGGT")})
    data = Data(X, TRAIT, variants=variants)
    assert aligned(write_bed(tmp_path, X, "AAAAA", "GGGGT"), data).present.all()
    new = aligned(write_bed(tmp_path, X.assign(c=2 - X["c"]), "TCAAT", "CTGGA"), data)
    assert_array_equal(new.present, [True, True, True, True, False])
    assert_allclose(new.dot(EFFECTS), (EFFECTS * new.present) @ data.genotypes.centred())


def test_a_file_of_one_sample_may_name_only_the_alleles_it_has(X, tmp_path):
    data, one = train(X), pd.DataFrame([[0.0, 0, 0, 0, 2]], ["new"], list("bcdef"))
    new = aligned(write_bed(tmp_path, one, "00AGA", "AGAG0"), data)
    assert_allclose(new.dot(np.eye(5))[0] + data.genotypes.means, [2, 0, 2, 0, 2])


def test_genotypes_that_cannot_be_matched_are_refused(X, tmp_path):
    for new, message in [
        (X.to_numpy()[:, :3], "3 columns, but the fit read 6 variants and kept 5"),
        (X.add_prefix("rs"), "No variant is shared"),
        (X.rename(columns={"c": "b"}), "repeated"),
        (write_bed(tmp_path, X, "T" * 6, "G" * 6), "T/G there and A/G in the fit"),
    ]:
        with pytest.raises(InputError, match=message):
            aligned(new, train(X))


def test_covariates_get_the_training_columns(X, tmp_path):
    data = train(X)
    COVARIATES.drop(columns="one").rename_axis("IID").to_csv(tmp_path / "covariates.csv")
    new = aligned(X.iloc[[5]], data)
    for given in [COVARIATES[::-1], tmp_path / "covariates.csv", COVARIATES.to_numpy()[[5]]]:
        assert align_covariates(given, new, data.layout).to_dict("list") == {"site=y": [0], "site=z": [1], "age": [5]}
    pd.testing.assert_frame_equal(align_covariates(None, aligned(data, data), data.layout), data.covariates)
    for given, message in [
        (None, "need them too"),
        (COVARIATES.drop(columns="age"), "not in .*'age'"),
        (COVARIATES.assign(site="w"), "has 'w'"),
        (COVARIATES.assign(age=np.nan), "lack a covariate.*'s5'"),
    ]:
        with pytest.raises(InputError, match=message):
            align_covariates(given, new, data.layout)
