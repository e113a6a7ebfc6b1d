"""Simulation-based calibration of every prior under both likelihoods."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats
from small_studies import tiny

import priorzoo as pz
from priorzoo.inference.kernels.one_group import shifts

# Every inclusion model and kind of slab also meets a prior other than the one that has it by default.
MIXED = {
    "grid": pz.SpikeSlab(slab_grid=[0.1, 0.4], inclusion=pz.UniformSize(max_signals=3)),
    "zellner-siow": pz.GPrior(g="zellner-siow", inclusion=pz.CoData(link="probit", select=False)),
    "learned spike": pz.SSVS(spike_scale=dist.HalfNormal(0.1), inclusion=np.linspace(0.1, 0.6, 6)),
    "annotated lasso": pz.SpikeSlabLasso(inclusion=pz.CoData()),
    "limited t": pz.SpikeSlabT(inclusion=pz.UniformSize(max_signals=2), degrees_of_freedom=1),
    "wide background": pz.Mixed(background=pz.Background(largest=0.9)),
    "annotated groups": pz.GroupSpikeSlab(inclusion=pz.CoData()),
}


def smallest_p_value(ranks):
    """For uniformity, with Bonferroni's correction over the quantities."""
    return min(stats.kstest(ranks[name], "uniform").pvalue for name in ranks) * ranks.shape[1]


@pytest.mark.validate
@pytest.mark.parametrize("binary", [False, True], ids=["continuous", "binary"])
@pytest.mark.parametrize("name", [*pz.PRIORS, *MIXED])
def test_ranks_are_uniform(name, binary):
    ranks = pz.simulation_ranks(MIXED.get(name, name), tiny(binary), replicates=300, steps=320)
    assert {"pve", "log_likelihood", "effect 5"} <= set(ranks)
    assert smallest_p_value(ranks) > 0.0002  # so that a right table of 60 fails once in 100 seeds


@pytest.mark.validate
def test_calibration_notices_a_broken_kernel(monkeypatch):
    class Fresh(pz.Horseshoe):
        """A class of its own is compiled anew."""

    monkeypatch.setattr(shifts, "_misfit", lambda part, residual: lambda factor: 0.0)
    assert smallest_p_value(pz.simulation_ranks(Fresh(), tiny(), replicates=300, steps=320)) < 0.0002


def test_a_short_calibration_of_the_default_prior():
    assert smallest_p_value(pz.simulation_ranks("mixed", tiny(), replicates=50, steps=160)) > 0.001
