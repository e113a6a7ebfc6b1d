"""Every prior's tuned kernel against NumPyro's own samplers on the model as it is written."""

import pytest
from small_studies import assert_agree, tiny

import priorzoo as pz
from priorzoo.inference.kernels.one_group.scale_mixture import ScaleMixtureGibbs
from priorzoo.inference.kernels.one_group.shifts import Shifts


def compare(prior, binary=False):
    data = tiny(binary)
    tuned = pz.fit(data, prior, method="gibbs", tolerance=0.005, max_steps=100_000)
    assert tuned.converged
    assert_agree(tuned, pz.fit(data, prior, method="nuts", chains=2, tolerance=0.01, max_steps=3000))


# These differ from a quick one in their densities alone, and wait for `make validate`. A new prior runs at once.
LATER = {"spike-slab", "ssvs", "spike-slab-t", "ridge", "lasso", "student-t", "strawderman-berger", "normal-beta-prime"}
LATER |= {"horseshoe-plus", "regularised-horseshoe", "group-lasso", "grouped-horseshoe", "r2d2", "pve", "horseshoe"}
LATER |= {"bslmm"}  # whose kernel is that of mixed


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.validate] * (name in LATER)) for name in pz.PRIORS]
)
def test_tuned_kernel_agrees_with_the_stock_sampler(name):
    compare(name)


@pytest.mark.parametrize("name", ["pve", "horseshoe"])
def test_binary_trait(name):
    compare(name, binary=True)


@pytest.mark.parametrize(
    ("name", "binary"), [("lasso", False), ("group-lasso", True), ("regularised-horseshoe", False)]
)
def test_the_joint_draw_of_dense_priors_keeps_the_posterior(name, binary, monkeypatch):
    """With the sweep's own shifts of the shared scales and sigma off, only the joint draw moves them."""
    data, plain = tiny(binary), pz.fit(tiny(binary), name, tolerance=0.005)
    monkeypatch.setattr(ScaleMixtureGibbs, "wants_leaps", lambda *_: True)
    if name != "regularised-horseshoe":  # whose scales are not proportional to the global one
        monkeypatch.setattr(Shifts, "scalars", lambda self, point, names, strides, *_: (point, strides))
    monkeypatch.setattr(Shifts, "sigma", lambda self, point, freedom, strides, *_: (point, strides))
    fresh = type("Fresh", (pz.PRIORS[name],), {})()  # a class of its own is compiled anew
    assert_agree(plain, pz.fit(data, fresh, tolerance=0.01, max_steps=30_000))
