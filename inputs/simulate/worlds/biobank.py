"""One locus of a large GWAS, known by its z-scores."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import is_missing, observed_means
from priorzoo.inputs.simulate.panel import draw_panel, make_vary
from priorzoo.inputs.simulate.settings import refuse_idle, require_within
from priorzoo.inputs.simulate.worlds.world import World, evenly_placed, named_apart, sample_ids
from priorzoo.inputs.summary.joining import FEWEST_SAMPLES

SIMULATED_DONORS = 500
MOST_VARIANTS, MOST_PANEL_SAMPLES = 5000, 10_000


def biobank_locus(
    rng: np.random.Generator,
    *,
    genotypes: Any = None,
    n: int = 300_000,
    p: int = 500,
    maf: float = 0.01,
    stretch: float = 150,
    signals: int = 2,
    weakest_z: float = 7,
    strongest_z: float = 15,
    background: float = 0.0,
    panel_samples: int | None = None,
    as_matrix: bool | None = None,
    cohorts: int = 10,
    incomplete: float = 0.0,
    most_absent: int = 3,
    imputed: float = 0.0,
    least_info: float = 0.8,
) -> World:
    """A random run of `p` variants, in a population whose members are mosaics of the samples in `genotypes`.

    With R the population's LD, and effects on the scale of z::

        b_j = ± Uniform(weakest_z, strongest_z) at each signal,   u_j ~ Normal(0, variance n background / p)
        each cohort's z ~ Normal(R (b + u) / sqrt(cohorts), R)
        z_j = the sum over the cohorts that have variant j, over the square root of their number
        reported z_j = sqrt(INFO_j) z_j + sqrt(1 - INFO_j) Normal(0, 1)

    Args:
        stretch: the mean number of variants for which a mosaic follows one sample.
        background: the share of the trait's variance that small effects of all `p` variants explain.
        panel_samples, as_matrix: borrow the LD from so many other people, as their genotypes or as correlations.
        incomplete, most_absent: this share of the variants is absent from 1 to `most_absent` of the equal cohorts.
        imputed, least_info: this share of the variants has an INFO from `least_info` to 1. The LD is of true calls.
    """
    require_within(Integral, 2, MOST_VARIANTS, p=p)
    require_within(Integral, 2, 100, cohorts=cohorts)
    require_within(Integral, 1, cohorts - 1 if incomplete else np.inf, most_absent=most_absent)
    require_within(Integral, FEWEST_SAMPLES, MOST_PANEL_SAMPLES, panel_samples=panel_samples)
    require_within(Integral, 0, p, signals=signals)
    require_within(Real, 1, 10_000, stretch=stretch)
    require_within(Real, 0, 1, incomplete=incomplete, imputed=imputed, least_info=least_info)
    require_within(Real, 0, 1000, weakest_z=weakest_z, strongest_z=strongest_z)
    require_within(Real, weakest_z, 1000, strongest_z=strongest_z)
    refuse_idle(panel_samples is not None, "panel_samples", as_matrix=as_matrix)
    if signals * strongest_z**2 / n + background >= 1:
        raise InputError(f"In {n:,} samples, such signals and background would explain all of the trait.")

    panel = draw_panel(rng, SIMULATED_DONORS if genotypes is None else None, p, genotypes, maf)
    variants = evenly_placed(p) if genotypes is None else named_apart(panel.variants)
    typical_calls = observed_means(panel.codes).round().astype(panel.codes.dtype)
    donors = make_vary(rng, np.where(is_missing(panel.codes), typical_calls[:, None], panel.codes))
    ld = mosaic_ld(donors, stretch)

    causal = np.sort(rng.choice(p, signals, replace=False))
    effects = np.sqrt(n * background / p) * rng.standard_normal(p)
    effects[causal] += rng.choice([-1, 1], signals) * rng.uniform(weakest_z, strongest_z, signals)
    by_cohort = (ld @ effects)[:, None] / np.sqrt(cohorts) + np.linalg.cholesky(ld) @ rng.standard_normal((p, cohorts))
    num_absent = (rng.random(p) < incomplete) * rng.integers(1, most_absent + 1, p)
    is_present = rng.permuted(np.arange(cohorts) >= num_absent[:, None], axis=1)
    z = np.sum(by_cohort, axis=1, where=is_present) / np.sqrt(cohorts - num_absent)
    statistics = variants.assign(z=z, n=n * (cohorts - num_absent) // cohorts)
    if imputed:
        info = 1 - (rng.random(p) < imputed) * rng.uniform(0, 1 - least_info, p)
        statistics = statistics.assign(z=np.sqrt(info) * z + np.sqrt(1 - info) * rng.standard_normal(p), INFO=info)

    if panel_samples is None:
        return World(variants, causal, ld[causal], statistics=statistics, ld=ld)
    others = make_vary(rng, draw_mosaics(rng, donors, panel_samples, stretch))
    if as_matrix:
        return World(variants, causal, ld[causal], statistics=statistics, ld=np.corrcoef(others))
    return World(variants, causal, ld[causal], others, sample_ids(panel_samples), statistics=statistics)


def draw_mosaics(rng: np.random.Generator, donors: np.ndarray, count: int, stretch: float) -> np.ndarray:
    """Unrelated samples (variant, count) that copy the donors (variant, donor), as in Li and Stephens (2003).

    At each variant, a sample draws its donor afresh with probability 1 / stretch.
    """
    rows = np.arange(len(donors))[:, None]
    last_switch = np.maximum.accumulate(rows * (rng.random((len(donors), count)) < 1 / stretch))
    candidates = rng.integers(donors.shape[1], size=last_switch.shape)
    return donors[rows, np.take_along_axis(candidates, last_switch, axis=0)]


def mosaic_ld(donors: np.ndarray, stretch: float) -> np.ndarray:
    """The LD (variant, variant) of infinitely many mosaics, which is positive definite.

    Two variants covary as they do in the donors if no switch lies between them, and otherwise not at all.
    """
    rows = np.arange(len(donors))
    return np.corrcoef(donors) * (1 - 1 / stretch) ** np.abs(rows - rows[:, None])
