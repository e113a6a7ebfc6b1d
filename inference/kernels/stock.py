"""NumPyro's own samplers on the model as it is written: the reference for the tuned kernels."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from numpyro import handlers
from numpyro.infer import NUTS, DiscreteHMCGibbs, init_to_sample, init_to_uniform

from priorzoo.inference.kernels.base import Costs, Kernel
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import describe_fit, sparse_share
from priorzoo.inference.kernels.sites import layer_of
from priorzoo.inputs.errors import InputError
from priorzoo.models.likelihood import regression
from priorzoo.models.predictors import Array

MOST_VALUES = 50_000_000  # samples times variants, which are held as floats here


class StockState(NamedTuple):
    draw: dict[str, Array]
    moments: Array
    inner: Any


@dataclass(frozen=True)
class Stock(Kernel):
    """NUTS, inside NumPyro's discrete Gibbs if the prior has `discrete` sites."""

    discrete: bool = False

    tuned: ClassVar[bool] = False
    watches_effects: ClassVar[bool] = True
    warmup: ClassVar[tuple[int, ...]] = (250, 250)

    def regression(self, problem: Problem) -> Array:
        return regression(self.prior, self.likelihood, problem.predictors, problem.extras, problem.basis, problem.trait)

    @cached_property
    def inner(self) -> Any:
        nuts = NUTS(self.regression, target_accept_prob=0.9, init_strategy=partial(_start))
        return DiscreteHMCGibbs(nuts, modified=True) if self.discrete else nuts

    def prepare(self, problem: Problem) -> Problem:
        if problem.design.codes.size > MOST_VALUES:
            raise InputError(
                f"NUTS takes up to {MOST_VALUES:,} genotypes, and the study has {problem.design.codes.size:,}. "
                "Fit a region, or use a prior that has a tuned kernel."
            )
        X = problem.design.dense().T
        gram = X.T @ X if getattr(self.prior, "zellner", False) else None
        return problem._replace(extras=X, predictors=replace(problem.predictors, gram=gram))

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: Any) -> Any:
        return self._describe(self.inner.init(rng_key, num_warmup, init_params, model_args, {}), *model_args)

    def advance(self, state: StockState, problem: Problem) -> StockState:
        return self._describe(self.inner.sample(state.inner, (problem,), {}), problem)

    def estimate(self, state: StockState, problem: Problem, key: Array) -> Array:
        return state.moments

    def effects(self, state: StockState, problem: Problem) -> Array:
        return state.moments[1]

    def costs(self, problem: Problem, draws: dict[str, Array] | None) -> Costs:
        evaluations = 100 + self.discrete * problem.predictors.count
        return Costs(evaluations * (5 + problem.design.codes.size / 2000), 0)

    def _describe(self, inner: Any, problem: Problem) -> StockState:
        values = self.inner.postprocess_fn((problem,), {})(inner.z)
        trace = handlers.trace(handlers.substitute(self.regression, values)).get_trace(problem)
        sites = {name: site for name, site in trace.items() if site["type"] != "plate" and not site.get("is_observed")}
        sigma = values.get("sigma", getattr(self.likelihood, "sigma", None) or 1.0)
        effects = sigma * sites.pop("relative_effect")["value"]
        offset = (
            len(problem.trait) ** 0.5 * values["covariate_effect"] @ problem.basis
            if "covariate_effect" in values
            else 0
        )
        hidden = ("sigma", "covariate_effect", "unit_effect", "unit_background")
        latents = [site for name, site in sites.items() if site["type"] == "sample" and name not in hidden]
        draw = {
            name: site["value"] for name, site in sites.items() if layer_of(site) == "shared" and name not in hidden
        }
        draw |= describe_fit(self.likelihood, problem, problem.extras @ effects, offset, sigma)
        hamiltonian = inner.hmc_state if self.discrete else inner
        draw |= {
            "effect": effects[problem.leading],
            "log_prior": sum((jnp.sum(site["fn"].log_prob(site["value"])) for site in latents), jnp.zeros(())),
            "diverging": hamiltonian.diverging,
            "energy": hamiltonian.energy,
        }
        sparse = effects
        if "sparse_effect" in sites:
            sparse = sigma * sites["sparse_effect"]["value"]
            parts = (jnp.sum((problem.extras @ part) ** 2) for part in (sparse, effects - sparse))
            draw["sparse_share"] = sparse_share(*parts)
        if "included" in sites:
            score = sites["included"]["value"]
            draw["model_size"] = score.sum()
            if layer_of(sites["included"]) == "variant" and "size_limit" in trace:
                (variants,) = jnp.nonzero(score, size=min(self.prior.size_limit(), len(score)), fill_value=-1)
                draw |= {"model_variants": variants, "model_effects": sparse[variants] * (variants >= 0)}
            score = score[problem.predictors.membership] if layer_of(sites["included"]) == "group" else score
        elif "scale" in sites:
            score = 1 - 1 / (1 + sites["scale"]["value"] ** 2 * problem.design.norms)
            draw["m_eff"] = score.sum()
        else:
            score = jnp.zeros_like(effects)
        return StockState(draw, jnp.stack([score, effects, effects**2]), inner)


def _start(site: dict[str, Any] | None = None) -> Any:
    """From the prior, which keeps to its own scale and limits, wherever it can be sampled."""
    if site is None:
        return partial(_start)
    return init_to_uniform(site) if site["name"] == "sigma" else init_to_sample(site)
