"""The BY x RM yeast cross (Brem, Storey, Whittle and Kruglyak 2005, Nature 436:701), known for its hotspots."""

import numpy as np
import pytest

import priorzoo as pz

pytestmark = pytest.mark.validate

# Chromosome and position of AMN1, MKT1, IRA2, LEU2 and HAP1.
KNOWN = [("2", 557_000), ("14", 467_000), ("15", 171_000), ("3", 91_000), ("12", 646_000)]


@pytest.fixture(scope="module")
def yeast(public_data):
    folder = public_data / "yeast_eqtl"
    return pz.load(folder / "genotypes.bed", folder / "expression.tsv.gz", all_traits=True)


def test_the_largest_hotspots_are_the_known_ones(yeast):
    fit = pz.fit(yeast)
    largest = fit.hotspots.head(5)
    found = [
        ((largest["chromosome"] == name) & (abs(largest["position"] - place) < 30_000)).any() for name, place in KNOWN
    ]
    assert fit.converged
    assert sum(found) >= 4
    assert np.diff(fit.summary["elbo"]).min() > 0


def test_shuffled_samples_seldom_have_a_hotspot(yeast):
    rng, traits = np.random.default_rng(0), yeast.traits.to_numpy()[:, ::12]
    fits = (pz.fit(pz.Data(yeast.source, rng.permutation(traits)), seed=seed) for seed in range(20))
    assert sum(len(fit.hotspots) > 0 for fit in fits) <= 3
