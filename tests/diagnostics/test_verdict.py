"""The verdict names each fault of a fit that really has it, and leaves healthy fits alone."""

import numpy as np
import pytest
from small_studies import linked_genotypes, tiny

import priorzoo as pz


def faults(fit):
    return {check.name for check in pz.diagnose(fit).problems}


def like_tiny(trait_of, seed=0, twins=False):
    """With the shape of `tiny`, and so its compiled kernels."""
    rng = np.random.default_rng(seed)
    X = linked_genotypes(rng, 60, 6)
    X[:, 3] = X[:, 2] if twins else X[:, 3]
    y = trait_of(X, rng.normal(size=60))
    return pz.Data(X, y, rng.normal(size=60), groups=list("aabccc"), annotations=rng.normal(size=(6, 2)))


def test_a_chain_cut_short():
    verdict = pz.diagnose(pz.fit(tiny(), max_steps=32))
    assert (verdict.converged, verdict.trusted, verdict["convergence"].status) == (False, False, "problem")
    assert str(verdict).startswith("Not converged")
    assert "(max_steps=, max_seconds=)" in verdict["convergence"].advice
    assert "--" not in str(verdict)


def test_chains_stuck_on_different_proxies():
    # NumPyro's discrete Gibbs flips one indicator at a time, so it cannot hand a large effect to a twin.
    data = like_tiny(lambda X, noise: 6 * X[:, 2] + noise, twins=True)
    prior = pz.SpikeSlab(inclusion=1e-4, slab_scale=3)
    verdict = pz.diagnose(pz.fit(data, prior, method="nuts", chains=8, max_steps=64))
    assert "stuck on different LD proxies" in verdict["agreement"].finding
    (disputed,) = verdict.tables["disagreements"].to_dict("records")
    assert {disputed[f"chain {i + 1}"].split()[0] for i in range(8)} == set(data.variants["variant"][2:4])
    assert "agreement" not in faults(pz.fit(data))


def test_divergences(tmp_path):
    fit = pz.fit(like_tiny(lambda X, noise: 6 * X[:, 2] + noise, twins=True), "horseshoe", method="nuts", max_steps=128)
    verdict = pz.report(fit, tmp_path / "report.html")
    assert verdict["divergences"].status == "problem"
    assert f"diverged in {int(fit.draws['sample_stats']['diverging'].sum())} of" in verdict["divergences"].finding
    assert "Energy and divergences" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_prior_in_conflict_with_the_data():
    strong, none = like_tiny(lambda X, noise: 3 * X[:, 1] + noise), like_tiny(lambda X, noise: noise)
    # The first prior gives way, the second is too stiff to, and the third expects effects that are not there.
    for data, slab_scale, words in [(strong, 0.1, "(PVE) up"), (strong, 0.005, "residuals"), (none, 30, "(PVE) down")]:
        verdict = pz.diagnose(pz.fit(data, pz.SpikeSlab(inclusion=0.8, slab_scale=slab_scale), method="exact"))
        assert (verdict.converged, verdict["prior"].status) == (True, "problem")
        assert words in verdict["prior"].finding


def test_outlying_phenotypes():
    data = like_tiny(lambda X, noise: X[:, 1] + noise + 12 * (np.arange(60) == 41))
    assert f"Sample {data.samples[41]} is the farthest" in pz.diagnose(pz.fit(data))["transform"].finding
    verdict = pz.diagnose(pz.fit(data, transform=False))
    assert (verdict.converged, verdict["outliers"].status) == (True, "problem")
    assert verdict.tables["outliers"]["sample"].tolist() == [data.samples[41]]


@pytest.mark.parametrize(
    ("trait_of", "words"),
    [
        (lambda genetic, noise: genetic + np.exp(0.5 * noise), "skewed"),
        (lambda genetic, noise: genetic + noise * (1 + genetic) / 3, "uneven in spread"),
        # So many outliers inflate sigma and hide each other.
        (lambda genetic, noise: genetic + noise + 8 * np.sign(noise) * (np.arange(len(noise)) < 40), "tails"),
    ],
)
def test_noise_that_is_not_normal(trait_of, words):
    rng = np.random.default_rng(0)
    X = linked_genotypes(rng, 500, 3)
    fit = pz.fit(pz.Data(X, trait_of(X[:, 0], rng.normal(size=500))), method="exact")
    assert words in pz.diagnose(fit)["residuals"].finding


def test_no_alarm_on_healthy_fits():
    assert sum(not faults(pz.fit(tiny(seed=seed), seed=seed)) for seed in range(20)) >= 19


@pytest.mark.validate
@pytest.mark.parametrize(
    ("prior", "binary"), [("pve", False), ("pve", True), ("spike-slab", False), ("horseshoe", False)]
)
def test_no_alarm_on_healthy_fits_of_a_realistic_size(prior, binary):
    designs = 10 * [(4, 0.4), (8, 0.6)]
    studies = [pz.simulate(400, 600, *design, seed=seed, binary=binary) for seed, design in enumerate(designs)]
    alarms = [pz.diagnose(pz.fit(study.data, prior)).problems for study in studies]
    print(f"{prior}, binary {binary}: {sum(map(bool, alarms))} alarms in 20", *filter(None, alarms))
    assert sum(map(bool, alarms)) <= 1


@pytest.mark.validate
def test_a_binary_trait_with_a_curved_covariate_is_miscalibrated():
    rng = np.random.default_rng(0)
    X, age = linked_genotypes(rng, 1000, 6), rng.normal(size=1000)
    assert "calibration" in faults(pz.fit(pz.Data(X, age + age**2 + rng.normal(size=1000) > 1, age)))


def test_only_a_fit_is_judged():
    with pytest.raises(pz.InputError, match="not a Data"):
        pz.diagnose(tiny())


@pytest.mark.parametrize(("correlation", "factors", "left"), [(0, None, 0), (0.4, None, 0), (0.4, 0, 0.4)])
def test_noise_that_many_traits_share(correlation, factors, left):
    rng = np.random.default_rng(0)
    X, noise = rng.binomial(2, 0.3, (100, 20)), rng.normal(size=(100, 31))
    Y = X[:, [3]] * (np.arange(30) < 8) + correlation**0.5 * noise[:, :1] + (1 - correlation) ** 0.5 * noise[:, 1:]
    fit = pz.fit(pz.Data(X, Y), pz.Hotspot(noise_factors=factors), method="variational")
    assert pz.diagnose(fit)["shared noise"].status == ("problem" if left else "ok")
    assert float(fit.details["shared_noise"]) == pytest.approx(left, abs=0.1)
