"""Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman 2018, arXiv:1804.06788)."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, islice
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpyro import handlers
from scipy import stats

from priorzoo.diagnostics.style import BAND, GREY, axes_or_new
from priorzoo.inference.chains.ensemble import Chains
from priorzoo.inference.fitting import match_prior
from priorzoo.inference.kernels.compiling import numerics
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import describe_fit
from priorzoo.inference.methods import choose_kernel
from priorzoo.inference.posterior import dense_effects
from priorzoo.inference.setup import set_up
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.models.likelihood import Gaussian, Likelihood, Probit, regression
from priorzoo.models.predictive import is_allowed
from priorzoo.models.predictors import Array
from priorzoo.models.prior import Prior

MOST_EXPLAINED = 0.7
BATCH = 1000
LONGEST = 16
MOST_NAMED = 6


class SimulationRanks(pd.DataFrame):
    """A table with a row for each replicate and a column of ranks for each quantity."""

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    @property
    def p_values(self) -> pd.Series:
        """Of the Kolmogorov-Smirnov test that a quantity's ranks are uniform, with no correction for their number."""
        return self.table.apply(lambda ranks: stats.kstest(ranks, "uniform").pvalue).rename("p_value")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each quantity's ECDF less the uniform one, with ArviZ's band, which holds one uniform curve 99% of the time.

        The least uniform quantities are named. A hump means bias, and a wave a posterior too narrow or too wide.
        """
        from arviz_stats.ecdf_utils import ecdf_pit

        ax = axes_or_new(ax, 6.4)
        points, _, lower, upper = ecdf_pit(self.iloc[:, 0].to_numpy(), 0.99, 1000)
        ax.fill_between(points, lower - points, upper - points, color=BAND, linewidth=0)
        for place, name in enumerate(self.p_values.sort_values().index):
            look = {"label": name} if place < MOST_NAMED else {"color": GREY, "linewidth": 0.5, "zorder": 1}
            ax.plot(points, stats.ecdf(self[name]).cdf.evaluate(points) - points, **look)
        ax.set(xlabel="Rank of the truth among the draws", ylabel="ECDF less uniform", xlim=(0, 1))
        ax.legend(frameon=False, fontsize=8, ncols=3)
        return ax


def simulation_ranks(
    prior: Prior | str, data: Data, *, replicates: int = 200, steps: int = 1000, seed: int = 0
) -> SimulationRanks:
    """Where the truth falls among the posterior draws, from 0 to 1, for traits simulated from the prior.

    If the sampler is right, every column is uniform. `data` gives the genotypes, covariates and kind of trait, and
    should have several times more samples than variants. The quantities are free of the trait's scale. Each replicate
    keeps 32 draws over `steps` steps, or over up to 16 times as many if a pilot run of its chain mixes slowly.

    Traits that least squares explains almost fully, or that have few cases or controls, are skipped: heavy-tailed
    priors give many, and no short chain mixes on them. A choice by the trait alone keeps the ranks uniform.
    """
    if not isinstance(data, Data):
        raise InputError(f"simulation_ranks takes a prior and a Data, not a {type(data).__name__}.")
    likelihood: Likelihood = Probit() if data.binary else Gaussian()
    rng, rows = np.random.default_rng(seed), []
    with numerics(), ThreadPoolExecutor(1) as pool:
        problem = set_up(data, True, True, None).problem
        prior = match_prior(prior, data).completed(problem.predictors)
        kernel = choose_kernel(prior, likelihood, problem.predictors, "auto")
        inverse = np.linalg.pinv(problem.design.dense())
        for trait, truth in islice(_studies(prior, likelihood, problem, seed), replicates):
            chain = Chains(kernel, kernel.prepare(problem._replace(trait=trait)), int(rng.integers(2**62)), 1, pool)
            chain.steer(chain.advance((4, steps // 8))[0][0], lead=False)
            length = steps
            chain.advance((1, sum(kernel.warmup)))
            while length < LONGEST * steps and _is_sticky(chain.advance((1, length))[1]["pve"][0]):
                length *= 4
            draws = {name: values[0] for name, values in chain.advance((1, length))[1].items()}
            if "background_scale" in draws:  # the kernel has integrated the background's effects out
                signals = dense_effects(draws["model_variants"][None], draws["model_effects"][None], inverse.shape[1])[
                    0
                ]
                draws, truth = _with_effects(draws, signals), _with_effects(truth, truth["sparse_effect"])
            else:
                draws, truth = (_with_effects(own, own["linear_predictor"] @ inverse) for own in (draws, truth))
            rows.append({name: _rank(x, draws[name], rng) for name, x in truth.items() if name in draws and not x.ndim})
    return SimulationRanks(rows)


def _studies(prior: Prior, likelihood: Likelihood, problem: Problem, seed: int) -> Iterator[tuple[np.ndarray, dict]]:
    """Traits as a problem holds them, each with the truth behind it."""
    X, basis, binary = problem.design.dense().T, problem.basis, isinstance(likelihood, Probit)
    predictors, inverse = replace(problem.predictors, gram=X.T @ X), np.linalg.pinv(X)

    def simulate(key: Array) -> tuple:
        with handlers.trace() as trace, handlers.seed(rng_seed=key):
            trait = regression(prior, likelihood, predictors, X, basis).astype(float)
        truth = {name: site["value"] for name, site in trace.items() if site["type"] in ("sample", "deterministic")}
        left = trait - basis @ trait @ basis
        usable = is_allowed(trace) & (left @ X @ (inverse @ left) < MOST_EXPLAINED * left @ left)
        usable &= not binary or abs(trait.mean() - 0.5) < 0.35
        offset = len(X) ** 0.5 * truth["covariate_effect"] @ basis if binary else 0
        trait, genetic = trait if binary else left, X @ truth["relative_effect"]
        truth |= describe_fit(likelihood, problem._replace(trait=trait), genetic, offset, jnp.ones(()))
        return usable, trait, truth | ({"model_size": truth["included"].sum()} if "included" in truth else {})

    simulate_all = jax.jit(jax.vmap(simulate))
    for number in count():
        usable, *found = jax.device_get(simulate_all(jax.random.split(jax.random.key(seed + (number << 32)), BATCH)))
        if not usable.any():
            raise InputError("The variants explain almost all of every simulated trait. Take fewer, or more samples.")
        yield from (jax.tree.map(itemgetter(row), tuple(found)) for row in np.flatnonzero(usable))


def _is_sticky(draws: np.ndarray) -> bool:
    """Whether successive draws have a correlation above about 0.3."""
    return bool(np.mean(np.diff(draws) ** 2) < 1.4 * draws.var())


def _with_effects(values: dict[str, np.ndarray], effects: np.ndarray) -> dict[str, np.ndarray]:
    """Add each effect (..., variant) over sigma, rounded so that single precision does not break the ties at zero."""
    effects = effects.T / values.get("sigma", 1)
    return values | {f"effect {variant}": effect.round(4) for variant, effect in enumerate(effects)}


def _rank(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> float:
    """Ties are broken at random."""
    tied = np.isclose(draws, truth, rtol=1e-9, atol=1e-15)
    return (np.sum((draws < truth) & ~tied) + rng.random() * (1 + tied.sum())) / (1 + len(draws))
