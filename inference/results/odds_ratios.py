"""Odds ratios from a probit model, whose effects are shifts of the liability and not of the log odds.

An effect b has the odds ratio of the samples' mean fitted risk with and without one copy of the allele::

    risk(shift) = mean_i Phi((eta_i + shift) / sqrt(1 + v_i))
    odds ratio  = odds(risk((1 - f) * b)) / odds(risk(-f * b))

Here eta_i and v_i are the posterior mean and variance of sample i's linear predictor, with the variant's own centred
term taken out of the mean, and f is the allele's frequency. The step is then from 0 copies to 1 for a rare allele, and
counting the other allele gives the reciprocal. The ratio is averaged over the other risk factors, and adjusted for
them, so a logistic regression on the variant alone estimates it only if the variant is independent of those.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logit, ndtr

from priorzoo.inputs.data import Data
from priorzoo.inputs.genotypes import Genotypes, block_slices, centre

MOST_SAMPLES = 4096  # a mean risk needs no more
SMALL_EFFECT = 0.02  # under this, the log odds ratio is proportional to the effect to within 1%
ENDS = [0.025, 0.975]


def log_odds_ratios(
    predictors: np.ndarray, spreads: np.ndarray, effects: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """(variant, k), for `effects` (variant, k) added to `predictors` (variant, sample) of `spreads` (sample,)."""

    def log_odds(shifts: np.ndarray) -> np.ndarray:
        return logit(ndtr((predictors[:, None] + shifts[..., None]) / spreads).mean(axis=-1))

    return log_odds((1 - frequencies[:, None]) * effects) - log_odds(-frequencies[:, None] * effects)


@dataclass(frozen=True)
class Risks:
    """The fitted risks of a study's samples, or of a random `MOST_SAMPLES` of them.

    Attributes:
        predictors, spreads: (sample,) eta and sqrt(1 + v), for the rows `samples` of the genotypes.
        effects: (variant,) posterior means.
        frequencies: (variant,) of the allele, or of the coded genotype if the coding is not additive.
    """

    genotypes: Genotypes
    samples: np.ndarray
    predictors: np.ndarray
    spreads: np.ndarray
    effects: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def of(cls, data: Data, draws: xr.DataTree, variants: pd.DataFrame) -> "Risks":
        samples = np.sort(np.random.default_rng(0).permutation(data.num_samples)[:MOST_SAMPLES])
        linear = draws["linear_predictor"].to_dataset()["trait"].values[..., samples].astype(float)
        predictors, spreads = linear.mean(axis=(0, 1)), np.sqrt(1 + linear.var(axis=(0, 1)))
        frequencies = (data.genotypes.means / (2 if data.coding == "additive" else 1)).clip(0, 1)
        return cls(data.genotypes, samples, predictors, spreads, variants["effect"].to_numpy(), frequencies)

    def odds_ratios(self, rows: np.ndarray, effects: np.ndarray, replaced: np.ndarray | None = None) -> np.ndarray:
        """Of `effects` (row, k) at these variants, in place of each one's fitted effect, or of all those `replaced`."""
        shared = None if replaced is None else self._terms(replaced).sum(axis=0, keepdims=True)
        logs = np.empty(effects.shape)
        for block in block_slices(len(self.samples), len(rows)):
            rest = self.predictors - (self._terms(rows[block]) if shared is None else shared)
            logs[block] = log_odds_ratios(rest, self.spreads, effects[block], self.frequencies[rows[block]])
        return np.exp(logs)

    def mean_odds_ratios(self) -> np.ndarray:
        """Of every variant's posterior mean effect (variant,). Nearly all are small, and share one slope."""
        step = log_odds_ratios(self.predictors[None], self.spreads, np.array([[SMALL_EFFECT]]), np.array([0.5])).item()
        is_small = np.abs(self.effects) < SMALL_EFFECT
        ratios, large = np.exp(is_small * self.effects * step / SMALL_EFFECT), np.flatnonzero(~is_small)
        ratios[large] = self.odds_ratios(large, self.effects[large, None])[:, 0]
        return ratios

    def _terms(self, rows: np.ndarray) -> np.ndarray:
        """What these variants add to the linear predictors (row, sample)."""
        codes = self.genotypes.codes[np.ix_(rows, self.samples)]
        return self.effects[rows, None] * centre(codes, self.genotypes.means[rows])


def with_odds_ratios(variants: pd.DataFrame, posterior: xr.Dataset, risks: Risks) -> pd.DataFrame:
    """The table with `odds_ratio`, and the ends of its 95% interval for the variants whose draws are kept."""
    draws = posterior["effect" if "effect" in posterior else "sparse_effect"]
    rows, ends = _rows_of(draws["variant"].values, variants["variant"]), np.full((len(variants), 2), np.nan)
    quantiles = np.quantile(draws.values, ENDS, axis=(0, 1)).T
    ends[rows[rows >= 0]] = risks.odds_ratios(rows[rows >= 0], quantiles[rows >= 0])
    return variants.assign(
        odds_ratio=risks.mean_odds_ratios(), odds_ratio_lower=ends[:, 0], odds_ratio_upper=ends[:, 1]
    )


def _rows_of(labels: np.ndarray, names: pd.Series) -> np.ndarray:
    """The row of each label of the draws, which is an ID or ID#ROW. It is -1 for a bare ID that the study repeats."""
    repeated = names[names.duplicated(keep=False)]
    labelled = names.mask(names.index.isin(repeated.index), repeated + "#" + repeated.index.astype(str))
    rows = {label: row for row, label in labelled[labelled.isin(labels)].items()}
    return np.array([rows.get(label, -1) for label in labels], int)
