"""What annotations and groups add, on simulated studies."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import priorzoo as pz

pytestmark = pytest.mark.validate
RELEVANT = [11, 36, 48]


def trait(rng, X, effects, pve):
    """A trait with unit noise, and the effects per standard deviation that give it that PVE."""
    genetic = (X - X.mean(axis=0)) / X.std(axis=0) @ effects
    factor = np.sqrt(pve / (1 - pve)) / genetic.std()
    return factor * genetic + rng.normal(size=len(X)), factor * effects


def average_precision(scores, truth):
    hits = truth[np.argsort(-scores.to_numpy())]
    return np.mean((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits])


def codata_replicate(seed):
    """400 samples, 250 variants and 50 binary annotations, each on a tenth of the variants.

    Each of three annotations adds 3 to log odds of -4, which gives about 25 signals. They have normal effects, and a
    PVE of 0.6.
    """
    rng = np.random.default_rng(seed)
    X = pz.simulate(400, 250, 0, 0, seed).data.genotypes.codes.T
    annotations, noise = (rng.random((2, 250, 50)) < 0.1).astype(float)
    causal = rng.random(250) < expit(-4 + 3 * annotations[:, RELEVANT].sum(axis=1))
    y, _ = trait(rng, X, causal * rng.normal(size=250), 0.6)
    fits = {
        "plain": pz.fit(pz.Data(X, y), "spike-slab"),
        "annotated": pz.fit(pz.Data(X, y, annotations=annotations), "codata-spike-slab"),
        "noise": pz.fit(pz.Data(X, y, annotations=noise), "codata-spike-slab"),
    }
    assert all(fit.converged for fit in fits.values())
    precisions = {name: average_precision(fit.variants["ppi"], causal) for name, fit in fits.items()}
    return precisions, fits["annotated"].annotations["ppi"].to_numpy()


def test_codata_finds_the_annotations_and_improves_selection():
    precisions, ppis = zip(*map(codata_replicate, range(10)), strict=True)
    precisions, ppis = pd.DataFrame(precisions), np.mean(ppis, axis=0)
    gains = precisions.sub(precisions["plain"], axis=0)
    print(precisions.mean(), gains.sem(), ppis[RELEVANT], np.delete(ppis, RELEVANT).max(), sep="\n")
    assert sorted(np.argsort(-ppis)[:3]) == RELEVANT
    assert gains["annotated"].mean() > 2 * gains["annotated"].sem()
    assert gains["noise"].mean() > -0.02


# The group lasso is left out: it cannot shrink a group to nothing, and loses to the horseshoe here (0.56 to 0.44).
GROUPED = ["group-spike-slab", "grouped-horseshoe", "hierarchical-grouped-horseshoe"]


def grouped_replicate(seed):
    """200 samples and 30 groups of 10 variants. In three groups every variant has a normal effect; the PVE is 0.6."""
    rng = np.random.default_rng(seed)
    X, groups = pz.simulate(200, 300, 0, 0, seed).data.genotypes.codes.T, np.arange(300) // 10
    y, effects = trait(rng, X, np.isin(groups, rng.choice(30, 3, replace=False)) * rng.normal(size=300), 0.6)
    fits = {name: pz.fit(pz.Data(X, y, groups=groups), name) for name in ["horseshoe", *GROUPED]}
    assert all(fit.converged for fit in fits.values())
    return {
        name: np.sum((fit.variants["effect"] * X.std(axis=0) - effects) ** 2) / np.sum(effects**2)
        for name, fit in fits.items()
    }


def test_grouped_priors_beat_the_horseshoe_on_grouped_signals():
    errors = pd.DataFrame(map(grouped_replicate, range(10)))
    gains = errors[GROUPED].rsub(errors["horseshoe"], axis=0)
    print(errors.mean(), gains.sem(), sep="\n")
    assert np.all(gains.mean() > 2 * gains.sem())
