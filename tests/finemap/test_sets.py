import numpy as np
import pandas as pd
import pytest
import xarray as xr

from priorzoo.inference.finemap.credible import credible_sets
from priorzoo.inputs.errors import InputError

# Two independent signals: one at a, b or c, and one at d or e, or absent. All five are in LD. f is unlinked.
FIRST = {0: 0.7, 1: 0.27, 2: 0.03}


def table(second, definition="signal", coverage=0.95, ld=0.8, purity=0.5):
    models = np.array(
        [(a, b) for a, p in FIRST.items() for b, q in second.items() for _ in range(round(10_000 * p * q))]
    )
    variants = pd.DataFrame({"variant": list("abcdef"), "ppi": [np.mean(models == j) * 2 for j in range(6)]})
    correlations = np.where(np.eye(6), 1, np.outer(*2 * [np.arange(6) < 5]) * ld)
    details = xr.Dataset({"ld_variant": ("ld_row", np.arange(6)), "ld": (("ld_row", "ld_column"), correlations)})
    return credible_sets(variants, models, details, coverage, definition, purity)


def names(sets):
    return ["".join(members) for _, members in sets.groupby("set")["variant"]]


def test_signals_in_ld_get_a_set_each():
    sets = table({3: 0.6, 4: 0.4})
    assert names(sets) == ["ab", "de"]
    assert sets["coverage"].tolist() == pytest.approx([0.97, 0.97, 1, 1])
    assert sets["purity"].tolist() == pytest.approx([0.8] * 4)
    assert names(table({3: 0.6, 4: 0.4}, coverage=0.99)) == ["abc", "de"]


def test_a_signal_that_is_uncertain_or_impure_gets_none():
    assert names(table({3: 0.5, 4: 0.4, -1: 0.1})) == ["ab"]
    assert names(table({3: 0.6, 5: 0.4})) == ["ab"]
    assert names(table({3: 0.6, 4: 0.4}, ld=0.3)) == []
    assert names(table({3: 0.6, 4: 0.4}, ld=0.3, purity=0)) == ["ab", "de"]


@pytest.mark.parametrize(
    ("definition", "expected", "coverage"),
    [("marginal", ["d", "ab"], 0.96), ("any", ["d"], 0.96), ("all", ["dabe"], 0.97)],
)
def test_the_three_definitions(definition, expected, coverage):
    sets = table({3: 0.96, 4: 0.04}, definition)
    assert names(sets) == expected
    assert sets["coverage"].iloc[0] == pytest.approx(coverage)


@pytest.mark.parametrize("options", [{"definition": "some"}, {"coverage": 95}, {"purity": 2}])
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match="Unknown definition|between 0 and 1"):
        table({3: 1}, **options)
