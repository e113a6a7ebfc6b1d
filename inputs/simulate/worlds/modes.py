"""Posteriors whose main mode needs several variants at once. The model is right here, and the sampler is on trial."""

from numbers import Integral, Real

import numpy as np

from priorzoo.inputs.simulate.panel import independent_calls, make_vary
from priorzoo.inputs.simulate.settings import require_within
from priorzoo.inputs.simulate.worlds.world import World, of_individuals

FREQUENCY = 0.3
NEAREST, FARTHEST = 5, 200  # in variants, between the two of a pair


def tagged_three(
    rng: np.random.Generator,
    *,
    n: int = 1000,
    p: int = 1000,
    effect: float = 2.0,
    frequency: float = 0.1,
    idle_frequency: float = 0.01,
) -> World:
    """Three causal alleles lie on haplotypes of their own, and a variant with no effect marks all three.

    That tag also marks a fourth haplotype, which does nothing. Alone, it explains far more than any causal variant.

    Args:
        effect: of each causal allele, in residual standard deviations.
        frequency, idle_frequency: of each causal haplotype, and of the fourth.
    """
    require_within(Integral, 4, np.inf, p=p)
    require_within(Real, 0.001, 0.2, frequency=frequency, idle_frequency=idle_frequency)
    codes = independent_calls(rng, np.full((p, 1), FREQUENCY), n)
    marked = [frequency, frequency, frequency, idle_frequency]
    copies = rng.multinomial(2, [*marked, 1 - sum(marked)], n).T
    places = rng.choice(p, 4, replace=False)
    causal, tag = np.sort(places[:3]), places[3]
    codes[causal] = copies[:3]
    codes[tag] = copies[:4].sum(axis=0)
    codes = make_vary(rng, codes)
    return of_individuals(codes, effect * codes[causal].sum(axis=0) + rng.standard_normal(n), causal)


def opposed_pair(
    rng: np.random.Generator,
    *,
    n: int = 1000,
    p: int = 10_000,
    effect: float = 2.5,
    plain_effect: float = 1.0,
    mismatch: float = 0.03,
) -> World:
    """Two variants in tight LD have opposite effects, so that neither shows alone. A third is a plain signal.

    Args:
        effect, plain_effect: of an allele of the pair, and of the third, in residual standard deviations.
        mismatch: the share of samples in which the second of the pair is drawn afresh, and not copied from the first.
    """
    require_within(Integral, 20 * NEAREST, np.inf, p=p)
    require_within(Real, 0.001, 1, mismatch=mismatch)
    require_within(Real, 0, 100, plain_effect=plain_effect)
    codes = independent_calls(rng, np.full((p, 1), FREQUENCY), n)
    first = rng.integers(2 * p // 5)
    second = first + rng.integers(NEAREST, min(FARTHEST, p // 10))
    plain = rng.integers(p // 2, p)
    copied = rng.random(n) >= mismatch
    codes[second, copied] = codes[first, copied]
    codes = make_vary(rng, codes)
    causal = [first, second, plain]
    trait = np.array([effect, -effect, plain_effect]) @ codes[causal] + rng.standard_normal(n)
    return of_individuals(codes, trait, causal)
