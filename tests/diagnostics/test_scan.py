"""The QQ plot and the genomic inflation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import priorzoo as pz
from priorzoo.diagnostics.plots.scan import qq_plot, quantile_points
from priorzoo.inference.results.inflation import genomic_inflation

NULL = stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)


def test_lambda_is_the_variance_of_inflated_scores():
    scan = pd.DataFrame({"z": NULL, "unadjusted_z": 2 * NULL})
    assert genomic_inflation(scan) == pytest.approx({"genomic_inflation": 1, "unadjusted_genomic_inflation": 4}, 1e-3)
    labels = [text.get_text() for text in qq_plot(scan).axes[0].get_legend().get_texts()]
    assert labels == ["Least squares, λ = 4.00", "Mixed model, λ = 1.00"]


def test_the_band_holds_null_scans_as_often_as_it_says():
    rng = np.random.default_rng(0)
    points = pd.concat(quantile_points(rng.normal(size=30)).iloc[[4]] for _ in range(500))
    for is_beyond, share in [
        (points["observed"] > points["expected"], 0.5),
        (~points["observed"].between(points["lower"], points["upper"]), 0.05),
    ]:
        assert stats.binomtest(int(is_beyond.sum()), 500, share).pvalue > 0.001


def test_the_report_says_what_lambda_can_show(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (60, 6))
    fit = pz.fit(pz.Data(X, rng.normal(size=60)), method="exact")
    assert fit.summary["genomic_inflation"] == pytest.approx(np.median(fit.marginal["z"] ** 2) / stats.chi2.median(1))
    genome = {"variants": fit.variants.assign(chromosome=list("112233"))}
    genome["marginal"] = fit.marginal.assign(unadjusted_z=2 * fit.marginal["z"])
    for tables, is_locus in [({}, True), (genome, False)]:
        pz.report(replace(fit, tables=fit.tables | tables), tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert ("not a measure of confounding" in page) == is_locus
        assert (f"{4 * fit.summary['genomic_inflation']:.2f} by least squares" in page) != is_locus
