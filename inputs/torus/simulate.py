"""The enrichment simulation of Wen (2016, supplement C.4 and E), on simulated genotypes in LD."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from priorzoo.inputs.simulate import simulate
from priorzoo.inputs.torus.cis import t_statistics
from priorzoo.inputs.torus.pairs import Pairs

NUM_REGIONS = 50


@dataclass(frozen=True, eq=False)
class SimulatedLoci:
    """Loci with a known truth. `pairs` and `annotations` are what `torus` takes; pairs run locus by locus."""

    pairs: Pairs
    annotations: pl.DataFrame
    marks: np.ndarray  # (locus, variant) the binary annotation
    effects: np.ndarray  # (locus, variant) per allele, in residual standard deviations
    expression: np.ndarray  # (locus, sample)
    regions: np.ndarray  # (region, sample, variant) allele counts, which the loci take in turn

    def genotypes(self, locus: int) -> np.ndarray:
        """Allele counts of shape (sample, variant)."""
        return self.regions[locus % len(self.regions)]


def simulate_loci(
    slope: float = 1.0,
    *,
    intercept: float = -4.0,
    num_loci: int = 5000,
    num_variants: int = 50,
    num_samples: int = 343,
    annotated: float = 0.3,
    effect_sd: float = 0.6,
    seed: int = 0,
) -> SimulatedLoci:
    """Draw, for each locus independently::

    mark_i ~ Bernoulli(annotated),  causal_i ~ Bernoulli(logistic(intercept + slope * mark_i))
    effect_i | causal_i ~ Normal(0, sd=effect_sd),  expression ~ Normal(genotypes @ effect, sd=1)
    """
    num_regions, shape = min(NUM_REGIONS, num_loci), (num_loci, num_variants)
    counts = simulate(num_samples, num_regions * num_variants, 0, 0, seed).data.genotypes.codes
    regions = counts.reshape(num_regions, num_variants, num_samples).transpose(0, 2, 1)
    rng = np.random.default_rng([seed, 1])
    marks = rng.random(shape) < annotated
    causal = rng.random(shape) < 1 / (1 + np.exp(-intercept - slope * marks))
    effects = np.where(causal, rng.normal(0, effect_sd, shape), 0)
    expression = rng.standard_normal((num_loci, num_samples))
    t, squares = np.empty((2, *shape))
    for region, genotypes in enumerate(regions):
        loci = slice(region, None, num_regions)
        centred = genotypes - genotypes.mean(axis=0)
        expression[loci] += effects[loci] @ centred.T
        squares[loci] = (centred**2).sum(axis=0)
        total = num_samples * expression[loci].var(axis=1, keepdims=True)
        t[loci] = t_statistics(expression[loci] @ centred, squares[loci], total, num_samples - 2)

    def regression(locus: int) -> tuple[np.ndarray, np.ndarray]:
        genotypes, trait = regions[locus % num_regions], expression[locus]
        return (genotypes - genotypes.mean(axis=0)).T, trait - trait.mean()

    pairs = Pairs(
        variant="snp" + pl.int_range(1, t.size + 1, eager=True).cast(pl.String),
        locus=np.repeat(np.arange(num_loci, dtype=np.int32), num_variants),
        locus_names=[f"gene{locus + 1}" for locus in range(num_loci)],
        z=t.ravel(),
        standard_error=squares.ravel() ** -0.5,
        degrees_of_freedom=np.full(t.size, num_samples - 2, np.int32),
        regression=regression,
    )
    annotations = pl.DataFrame({"variant": pairs.variant, "mark_d": marks.ravel()})
    return SimulatedLoci(pairs, annotations, marks, effects, expression, regions)
