"""PPI and FDR calibration and Efron's rates, against cases worked by hand and mixtures whose rates are known."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import priorzoo as pz
from priorzoo.diagnostics.calibration.ranks import SimulationRanks


def test_ppi_bins_by_hand():
    table = pz.ppi_calibration([0, 0.1, 0.2, 0.8, 1], [0, 0, -0.4, 2, 1], bins=4).table
    assert table["start"].tolist() == [0, 0.75]
    assert table["count"].tolist() == [3, 2]
    np.testing.assert_allclose(table[["mean_ppi", "share_true"]], [[0.1, 1 / 3], [0.9, 1]])
    np.testing.assert_allclose(
        table[["lower", "upper"]], [stats.binomtest(*k).proportion_ci() for k in [(1, 3), (2, 2)]]
    )


def test_fdr_lists_by_hand():
    ppi, truth = [[0.99, 0.9, 0.6, 0.1], [0.5, 0.1, 0.1, 0.1]], [[1, 0, 1, 1], [0, 0, 1, 0]]
    table = pz.fdr_calibration(ppi, truth, levels=[0.02, 0.2]).table.set_index("nominal")
    np.testing.assert_allclose(table.loc[0.02], [0.5, 0.005, 0, 0, 0.25])
    np.testing.assert_allclose(table.loc[0.2], [1.5, 0.085, 1 / 6, 1 / 6, 0.5])


def test_honest_ppis_meet_their_fdr_and_bold_ones_do_not():
    rng = np.random.default_rng(0)
    ppi = rng.beta(0.1, 0.5, (200, 300))
    truth = rng.random(ppi.shape) < ppi
    honest, bold = (pz.fdr_calibration(values, truth).table for values in (ppi, ppi**0.2))
    assert (abs(honest["realised"] - honest["expected"]) < 4 * honest["realised_se"]).all()
    assert (bold["realised"] - bold["nominal"] > 4 * bold["realised_se"]).all()


def test_local_fdr_recovers_a_known_mixture():
    rng = np.random.default_rng(0)
    signal = rng.random(50_000) < 0.05
    z = rng.normal(size=len(signal)) + signal * rng.choice([-4, 4], len(signal))
    z[0] = 400
    null = 0.95 * stats.norm.pdf(z[1:])
    local = null / (null + 0.025 * (stats.norm.pdf(z[1:], 4) + stats.norm.pdf(z[1:], -4)))
    null = 0.95 * 2 * stats.norm.sf(abs(z[1:]))
    tail = null / (null + 0.05 * (stats.norm.sf(abs(z[1:]), 4) + stats.norm.sf(abs(z[1:]), -4)))
    found = pz.local_fdr(z)
    assert found.null_share == pytest.approx(0.95, abs=0.012)  # four binomial standard errors
    assert found.table.iloc[0].tolist() == [400, 0, 0]
    assert abs(found.table["local_fdr"][1:] - local).max() < 0.1  # a spline's span holds a few hundred tail scores
    assert abs(found.table["tail_fdr"][1:] - tail).max() < 0.03


def test_the_empirical_null_undoes_inflation():
    z = np.random.default_rng(0).normal(0.3, 1.4, 20_000)
    found = pz.local_fdr(z, null="empirical")
    assert (found.null_mean, found.null_sd) == pytest.approx((0.3, 1.4), abs=0.06)
    assert (found.table["tail_fdr"] < 0.05).sum() < 3 < 100 < (pz.local_fdr(z).table["tail_fdr"] < 0.05).sum()


def test_every_result_draws_on_the_axes_it_is_given():
    rng = np.random.default_rng(0)
    ranks = SimulationRanks({"right": rng.random(100), "biased": rng.random(100) ** 2})
    assert ranks.p_values["biased"] < 1e-3 < ranks.p_values["right"]
    ppi = rng.random(50)
    for result in (ranks, pz.local_fdr(rng.normal(size=200)), pz.ppi_calibration(ppi, ppi > 0.5)):
        axes = Figure().subplots()
        assert result.plot(axes) is axes
        assert axes.lines
        assert len(result.table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pz.ppi_calibration([0.5, 1.2], [0, 1]), "between 0 and 1"),
        (lambda: pz.ppi_calibration([0.5], [0, 1]), r"not \(1,\) and \(2,\)"),
        (lambda: pz.ppi_calibration([0.5], [1], bins=0), "bins must"),
        (lambda: pz.fdr_calibration([0.5], [np.nan]), "missing"),
        (lambda: pz.fdr_calibration([0.5], [1], levels=[5]), "levels must"),
        (lambda: pz.local_fdr([1, 2, 3]), "at least 100"),
        (lambda: pz.local_fdr(np.arange(200.0)), "Are these z-scores"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pz.InputError, match=message):
        call()
