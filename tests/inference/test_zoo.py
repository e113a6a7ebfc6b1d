"""Every prior's tuned kernel against NumPyro's own samplers on the model as it is written."""

import pytest
from studies import assert_agree, tiny

import priorzoo as pz


def compare(prior, binary=False):
    data = tiny(binary)
    tuned = pz.fit(data, prior, method="gibbs", tolerance=0.005, max_steps=100_000)
    assert tuned.converged
    assert_agree(tuned, pz.fit(data, prior, method="nuts", tolerance=0.01, max_steps=4000))


@pytest.mark.parametrize("name", pz.PRIORS)
def test_tuned_kernel_agrees_with_the_stock_sampler(name):
    compare(name)


@pytest.mark.parametrize("name", ["pve", "horseshoe"])
def test_binary_trait(name):
    compare(name, binary=True)
