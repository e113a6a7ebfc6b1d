import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, norm

from priorzoo.inputs.saddlepoint import saddlepoint_z


@pytest.mark.parametrize("sign", [1, -1])
def test_tails_match_the_exact_distribution(sign):
    rng = np.random.default_rng(0)
    column, risks = rng.integers(1, 100, 300), rng.uniform(0.002, 0.03, 300)
    masses = np.ones(1)
    for step, risk in zip(column, risks, strict=True):
        masses = np.pad((1 - risk) * masses, (0, step)) + np.pad(risk * masses, (step, 0))
    tails = np.cumsum(masses[::-1])[::-1] - masses / 2
    sums = np.searchsorted(-tails, -np.geomspace(1e-2, 1e-100, 30))
    z = saddlepoint_z(np.tile(sign * column, (30, 1)), risks, sign * (sums - column @ risks))
    assert_allclose(sign * z, norm.isf(tails[sums]), atol=0.01)


@pytest.mark.parametrize(("carriers", "risk"), [(1, 0.01), (4, 0.01), (40, 0.01), (300, 0.002)])
def test_a_rare_variant_lies_within_the_step_of_its_exact_tail(carriers, risk):
    counts = np.array([2000 - carriers, carriers])
    column, cases = np.array([0, 1]) - carriers / 2000, np.arange(1, min(carriers, 12) + 1)
    scores = cases - carriers * risk
    plain = scores / np.sqrt(counts @ column**2 * risk * (1 - risk))
    z = saddlepoint_z(np.tile(column, (len(cases), 1)), risk, scores, counts)
    grid = np.meshgrid(np.arange(200), np.arange(carriers + 1))
    masses = binom.pmf(grid[0], counts[0], risk) * binom.pmf(grid[1], carriers, risk)
    values = (np.stack(grid, axis=-1) - counts * risk) @ column
    for score, own in zip(scores[plain > 2], z[plain > 2], strict=True):
        assert masses[values > score + 0.5].sum() <= norm.sf(own) <= 1.01 * masses[values > score - 0.5].sum()
    assert plain[-1] > 1.5 * z[-1]


def test_counts_stand_for_repeated_samples():
    columns, counts, risks = np.array([[-0.1, 0.9, 1.9]] * 3), np.array([180, 18, 2]), np.array([0.02, 0.05, 0.1])
    repeated = saddlepoint_z(columns.repeat(counts, axis=1), risks.repeat(counts), [-2.6, 0.5, 9])
    assert_allclose(saddlepoint_z(columns, risks, [-2.6, 0.5, 9], counts), repeated)
    assert repeated[1] == pytest.approx(0.5 / np.sqrt(counts @ (columns[0] ** 2 * risks * (1 - risks))))


def test_the_edge_of_the_support_has_its_exact_mass():
    column, risks = np.array([1, 2, 0, -1, 5]), np.array([0.01, 0.02, 0.3, 0.1, 0])
    largest = 0.99 + 2 * 0.98 + 0.1
    z = saddlepoint_z(np.tile(column, (4, 1)), risks, largest * np.array([1 - 1e-7, 1, 1 + 1e-12, 3]))
    assert_allclose(z, norm.isf(0.01 * 0.02 * 0.9), rtol=1e-5)


def test_huge_scores_and_constant_columns_are_finite():
    columns, spread = np.array([[-1, 1], [-1, 1], [0, 0]]), np.sqrt(1e9 / 4)
    assert_allclose(saddlepoint_z(columns, 0.5, [300 * spread, -300 * spread, 0], 5e8), [300, -300, 0], rtol=1e-4)
