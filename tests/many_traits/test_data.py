"""The rules for a matrix of traits."""

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz
from priorzoo.inputs.files.tables import read_table


@pytest.fixture
def tables():
    rng, ids = np.random.default_rng(0), [f"s{number}" for number in range(20)]
    return pd.DataFrame(rng.binomial(2, 0.4, (20, 5)), ids), pd.DataFrame(rng.normal(size=(20, 3)), ids, list("abc"))


def test_samples_join_by_id_and_stay_while_they_have_any_trait(tables):
    X, Y = tables
    Y.loc["s3"], Y.loc["s4", "a"] = np.nan, np.nan
    data = pz.Data(X, Y.drop("s5").iloc[::-1])
    np.testing.assert_array_equal(data.traits, Y.drop(["s3", "s5"]))
    assert data.record["samples"]["dropped"] == {"missing trait": 1, "not in the phenotypes": 1}
    assert data.record["traits"]["missing_values"] == 1


def test_arrays_and_dictionaries_join_by_position(tables):
    X, Y = tables
    for given in (Y.to_numpy(), Y.to_numpy().tolist(), Y.to_dict("list")):
        np.testing.assert_array_equal(pz.Data(X, given).traits, Y)


def test_traits_with_nothing_to_explain_are_listed(tables):
    X, Y = tables
    age = pd.Series(np.arange(20.0), X.index)
    data = pz.Data(X, Y.assign(note="checked", flat=3.5, rare=Y["a"][:3], months=(12 * age)[2:]), age)
    assert list(data.traits) == list("abc")
    assert dict(data.dropped_traits.to_numpy()) == {
        "note": "text",
        "flat": "constant",
        "rare": "too few values",
        "months": "explained by the covariates",
    }


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"b": ["<0.5", *range(19)]}, {}, "Column 'b' .* must hold finite numbers"),
        ({"b": np.inf}, {}, "Column 'b' .* must hold finite numbers"),
        ({"b": [1, 2] * 10}, {}, "'b' .* may be case-control"),
        ({"b": 1.5, "c": np.nan}, {}, "Two traits are needed"),
        ({"a": np.nan, "b": np.nan, "c": np.nan}, {}, "Too few samples"),
        ({}, {"binary": True}, "binary does not apply"),
        ({}, {"groups": list("aabbc")}, "groups does not apply"),
    ],
)
def test_bad_traits_are_refused(tables, change, options, message):
    with pytest.raises(pz.InputError, match=message):
        pz.Data(tables[0], tables[1].assign(**change), **options)


def test_codes_are_fitted_as_numbers_on_request(tables):
    assert pz.Data(tables[0], tables[1].assign(b=[1, 2] * 10), binary=False).num_traits == 3


def test_a_row_may_be_longer_than_the_csv_module_expects(tmp_path):
    names = [f"{'transcript' * 20}{number}" for number in range(1000)]
    pd.DataFrame(np.ones((2, 1000)), pd.Index(["x", "y"], name="IID"), names).to_csv(tmp_path / "wide.tsv", sep="\t")
    assert list(read_table(tmp_path / "wide.tsv", "sample")) == names
