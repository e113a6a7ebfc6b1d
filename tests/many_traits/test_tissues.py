"""What `cross-tissue` learns of the sharing."""

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz

TISSUES = ["liver", "lung", "cortex", "cerebellum"]


def gene(seed, pattern, tissues=TISSUES):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, 0.4, (400, 20))
    Y = X[:, :4] @ np.outer([0.9, -0.8, 0.7, 0.8], pattern) + rng.normal(size=(400, 4)) + rng.normal(size=(400, 1))
    Y[rng.random(Y.shape) < 0.3] = np.nan
    return pz.Data(X, pd.DataFrame(Y, columns=TISSUES)[tissues])


def test_patterns_from_other_genes_are_matched_by_tissue():
    learned = pz.learn_covariances(gene(seed, [0, 0, 1, 1], TISSUES[:: (-1) ** seed]) for seed in range(1, 9))
    leading = learned.ordered_as(TISSUES)[0]
    np.testing.assert_allclose(leading / leading.max(), np.outer([0, 0, 1, 1], [0, 0, 1, 1]), atol=0.25)


@pytest.mark.validate
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [([1, 1, 1, 1], "equal|component"), ([0, 1, 0, 0], "only lung|component"), ([0, 0, 1, -1], "component")],
)
def test_the_sharing_and_the_residual_correlation_are_found(pattern, expected, tmp_path):
    fit = pz.fit(gene(0, pattern), "cross-tissue")
    assert fit.converged
    assert fit.sharing["share"][fit.sharing["pattern"].str.match(expected)].sum() > 0.7
    np.testing.assert_allclose(fit.details["effect"][:4], np.outer([0.9, -0.8, 0.7, 0.8], pattern), atol=0.35)
    np.testing.assert_allclose(fit.details["residual_correlation"], 0.5 + np.eye(4) / 2, atol=0.17)
    fit.save(tmp_path / "out")
    pz.report(pz.open_fit(tmp_path / "out"), tmp_path / "report.html")
    assert "<h2>Sharing</h2>" in (tmp_path / "report.html").read_text(encoding="utf-8")
