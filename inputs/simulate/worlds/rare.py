"""Rare variants, whose few carriers leave a test statistic far from normal."""

from numbers import Integral, Real

import numpy as np

from priorzoo.inputs.simulate.panel import independent_calls
from priorzoo.inputs.simulate.settings import require_within
from priorzoo.inputs.simulate.worlds.biobank import MOST_VARIANTS
from priorzoo.inputs.simulate.worlds.world import World, of_individuals


def skewed(
    rng: np.random.Generator,
    *,
    n: int = 2000,
    p: int = 300,
    signals: int = 0,
    effect: float = 1.0,
    spread: float = 0.7,
    rarest: float = 0.001,
    commonest: float = 0.01,
) -> World:
    """A log-normal trait, such as a concentration.

    Args:
        signals, effect: each allele of so many of the commonest variants adds `effect` to the trait's logarithm.
        spread: the residual standard deviation of that logarithm.
        rarest, commonest: the ends of the log-uniform distribution of the allele frequencies.
    """
    require_within(Real, 0.01, 10, spread=spread)
    codes, causal = _rare_variants(rng, n, p, signals, rarest, commonest)
    return of_individuals(codes, np.exp(effect * codes[causal].sum(axis=0) + spread * rng.standard_normal(n)), causal)


def few_cases(
    rng: np.random.Generator,
    *,
    n: int = 2000,
    p: int = 300,
    cases: int = 20,
    signals: int = 0,
    effect: float = 2.2,
    summarised: bool = True,
    rarest: float = 0.001,
    commonest: float = 0.01,
) -> World:
    """A handful of cases, those with the highest liabilities, among many controls.

    Args:
        signals, effect: each allele of so many of the commonest variants adds `effect` to a standard normal liability.
        summarised: give the t statistics of least squares and the study's own LD, in place of the genotypes.
        rarest, commonest: the ends of the log-uniform distribution of the allele frequencies.
    """
    require_within(Integral, 2, n - 2, cases=cases)
    require_within(Integral, 2, MOST_VARIANTS if summarised else np.inf, p=p)
    codes, causal = _rare_variants(rng, n, p, signals, rarest, commonest)
    liability = effect * codes[causal].sum(axis=0) + rng.standard_normal(n)
    is_case = np.zeros(n, int)
    is_case[np.argsort(-liability)[:cases]] = 1
    world = of_individuals(codes, is_case, causal)
    if not summarised:
        return world
    correlations = np.corrcoef(codes, is_case)
    with_trait = correlations[p, :p]
    statistics = world.variants.assign(
        z=with_trait * np.sqrt((n - 2) / (1 - with_trait**2)),
        n=n,
        N_case=cases,
        N_ctrl=n - cases,
        frequency=codes.mean(axis=1) / 2,
    )
    return World(world.variants, causal, world.causal_ld, statistics=statistics, ld=correlations[:p, :p])


def _rare_variants(
    rng: np.random.Generator, n: int, p: int, signals: int, rarest: float, commonest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Independent calls (variant, sample), and the rows of the variants with the most copies."""
    require_within(Real, 1e-6, 0.5, rarest=rarest)
    require_within(Real, rarest, 0.5, commonest=commonest)
    require_within(Integral, 0, p, signals=signals)
    codes = independent_calls(rng, rarest * (commonest / rarest) ** rng.random((p, 1)), n)
    # A variant is in a study only because somebody there carries it.
    codes[np.arange(p), rng.integers(n, size=p)] = 1
    return codes, np.sort(np.argsort(-codes.sum(axis=1), kind="stable")[:signals])
