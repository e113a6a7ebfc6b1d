"""Chains on a locus's Gram matrix, for a continuous trait and a prior that caps the number of signals."""

import math
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from priorzoo.inference.chains.convergence import mixing, objections
from priorzoo.inference.chains.driver import Limits
from priorzoo.inference.chains.tally import FEWEST_BATCHES, Tally
from priorzoo.inference.finemap.sampler.locus import Locus
from priorzoo.inference.finemap.sampler.sweep import Model, Noise, run_sweeps
from priorzoo.inference.finemap.sampler.tabulate import PriorTables, guided, make_locus, tabulate
from priorzoo.inference.kernels.compiling import compile_whole
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import learns_sigma
from priorzoo.inference.posterior import Posterior
from priorzoo.models.likelihood import Gaussian, Likelihood
from priorzoo.models.prior import Prior

SWEEPS_PER_ROUND = 32
DEFAULT_SWEEPS = 200_000
FEWEST_SLOTS = 12
FULL_DRAWS = 8  # of each chain keep a value for every variant
PREDICTOR_VALUES = 2**15  # of each chain


def sample_locus(prior: Prior, likelihood: Likelihood, problem: Problem, seed: int, limits: Limits) -> Posterior | None:
    """Sample until the stopping rule holds. None if the prior or the study needs the general kernels."""
    tables = tabulate(prior, problem.predictors) if isinstance(likelihood, Gaussian) else None
    if tables is None:
        return None
    deadline, budget = time.monotonic() + (limits.max_seconds or math.inf), limits.max_steps or DEFAULT_SWEEPS
    chains = _Chains(tables, problem, learns_sigma(likelihood), seed, limits.chains)
    chains.steer(chains.advance()[0].mean(axis=0))
    chains.advance()
    tally, steps, ending, watched = Tally(), 0, None, chains.watched
    while not ending:
        tally.add(*chains.advance())
        steps += SWEEPS_PER_ROUND
        if steps >= budget:
            ending = f"The budget of {budget:,} steps ran out."
        elif time.monotonic() > deadline:
            ending = "The time limit was reached."
        enough = len(tally.batches) >= FEWEST_BATCHES
        if ending or (enough and len(tally.complete) == len(tally.batches) and len(tally.batches) % 2 == 0):
            errors = tally.errors()
            if ending or errors.max() < limits.tolerance:
                parameters = {name: mixing(tally.draws(name)) for name in watched}
                problems = objections(errors, limits.tolerance, 0.0, parameters, 0)
                if enough and not problems:
                    ending = None
                    break
            if tally.is_full:
                chains.steer(tally.chain_means().mean(axis=0))
    draws = {name: tally.draws(name) for name in tally.strides}
    moments = tally.chain_means()
    leading = np.sort(np.argsort(-np.abs(moments[:, 1].mean(axis=0)), kind="stable")[: len(problem.leading)])
    stride = _add_dense_draws(draws, problem)
    problems = [ending, *problems] if ending else []
    return Posterior(moments, errors, tally.errors(1), draws, leading, stride, parameters, problems, steps)


class _Chains:
    def __init__(self, tables: PriorTables, problem: Problem, learns_sigma: bool, seed: int, count: int) -> None:
        self.tables, self.problem = tables, problem
        self.rngs = np.random.default_rng(seed).spawn(count)
        self.capacity = max(FEWEST_SLOTS, tables.most + 2)
        self.locus = make_locus(problem, tables, self.capacity, learns_sigma)
        self.on_device = jax.device_put(self.locus, may_alias=True)
        self.models = [self._start(rng) for rng in self.rngs]
        self.watched = ["model_size", "pve", "log_likelihood", *tables.slab.values, *["sigma"] * learns_sigma]

    def _start(self, rng: np.random.Generator) -> Model:
        """Chains start far apart: at any allowed number of random variants."""
        size, variants = rng.integers(self.tables.most + 1), np.zeros(self.capacity, np.int64)
        variants[:size] = rng.choice(self.problem.predictors.count, size, replace=False)
        node = rng.choice(len(self.tables.slab.log_weights), p=np.exp(self.tables.slab.log_weights))
        return Model(size, variants, np.zeros(self.capacity), np.float64(1), np.int64(node))

    def steer(self, moments: np.ndarray) -> None:
        self.on_device = self.on_device._replace(**jax.device_put(guided(self.locus, moments)))

    def advance(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """One round: mean estimates (chain, 3, variant) and draws (chain, draw, ...)."""
        freedom = self.problem.degrees_of_freedom
        noises = [Noise.draw(rng, SWEEPS_PER_ROUND, self.capacity, freedom) for rng in self.rngs]
        leaves, structure = jax.tree.flatten((self.models[0], self.on_device, noises[0]))
        run = _compiled(structure, tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves))
        results = [run(model, self.on_device, noise) for model, noise in zip(self.models, noises, strict=True)]
        self.models = [result[0] for result in results]
        moments, models = jax.tree.map(lambda *chains: np.stack(chains), *(result[1:] for result in results))
        return moments[..., : self.problem.predictors.count], self._describe(models)

    def _describe(self, models: Model) -> dict[str, np.ndarray]:
        locus, tables, sigma = self.locus, self.tables, models.sigma
        used = np.arange(self.capacity) < models.size[..., None]
        variants, effects = models.variants * used, models.effects * used
        gram = locus.gram[variants[..., None], variants[..., None, :]]
        explained = np.sum(effects * (gram @ effects[..., None])[..., 0], axis=-1).clip(0)
        misfit = locus.total - 2 * np.sum(effects * locus.scores[variants], axis=-1) + explained
        log_prior = locus.by_size[models.size] + np.sum(locus.log_odds[variants] * used, axis=-1)
        return {name: values[models.node] for name, values in tables.slab.values.items()} | {
            "model_size": models.size,
            "model_variants": np.where(used, variants, -1).astype(np.int32),
            "model_effects": effects.astype(np.float32),
            "pve": explained / (explained + self.problem.predictors.num_samples * sigma**2),
            "log_likelihood": -(self.problem.degrees_of_freedom * np.log(2 * np.pi * sigma**2) + misfit / sigma**2) / 2,
            "log_prior": log_prior + locus.log_slab_weights[models.node],
            **({"sigma": sigma} if locus.learns_sigma else {}),
        }


@lru_cache(maxsize=16)
def _compiled(structure: Any, shapes: tuple) -> Callable[[Model, Locus, Noise], tuple]:
    return compile_whole(run_sweeps, *jax.tree.unflatten(structure, shapes))


def _add_dense_draws(draws: dict[str, np.ndarray], problem: Problem) -> int:
    """Add the few draws that have a value for each variant or sample, and return the linear predictor's stride."""
    num_chains, num_draws = draws["pve"].shape
    num_variants, num_rows = problem.design.codes.shape

    def dense(stride: int) -> np.ndarray:
        variants, effects = draws["model_variants"][:, ::stride], draws["model_effects"][:, ::stride]
        table = np.zeros((*variants.shape[:2], num_variants + 1), np.float32)  # the last column takes the padding
        np.put_along_axis(table, variants, effects, axis=-1)
        return table[..., :-1]

    stride = num_draws // int(np.clip(PREDICTOR_VALUES // num_rows, FULL_DRAWS, num_draws // 4))
    effects = dense(stride).reshape(-1, num_variants)
    used = np.flatnonzero(effects.any(axis=0))
    predictor = effects[:, used] @ problem.design.dense(used).astype(np.float32)
    draws["linear_predictor"] = predictor.reshape(num_chains, -1, num_rows)
    draws["all_effects"] = dense(num_draws // FULL_DRAWS)
    return stride
