"""What a fit keeps of its prior, so that a report can be written without the prior's code."""

from dataclasses import dataclass, field
from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import biject_to

from priorzoo.inference.kernels.compiling import SPLITMIX, random_key
from priorzoo.inference.kernels.sites import layer_of
from priorzoo.models.inclusion import UniformSize
from priorzoo.models.predictive import draw_summaries
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import Prior, TwoGroup

PRIOR_VALUES, PRIOR_DRAWS = 2 * 10**7, (200, 1000)
CHUNK = 1024
BACKGROUND_VARIANTS = 100
NOT_OF_THE_PRIOR = {"linear_predictor", "all_effects", "effect", "model_variants", "model_effects"}
# These programs run for milliseconds, so optimising them would cost more than it saves.
QUICK_COMPILE = {"xla_backend_optimization_level": 0}
MOST_QUICK_VALUES = 10**6


@dataclass(frozen=True)
class _ByContents:
    """A cache key. Many traits, and the replicates of a study, share their predictors."""

    contents: tuple
    predictors: Predictors = field(compare=False)


def simulate_prior(prior: Prior, predictors: Predictors, count: int, seed: int, kappa: bool) -> dict[str, np.ndarray]:
    """Those of `count` draws of `draw_summaries` that the prior allows, with the histogram of `kappa` if wanted."""

    def draw_all(predictors: Predictors, key: Array) -> dict[str, Array]:
        found = jax.lax.map(partial(draw_summaries, prior, predictors), jax.random.split(key, count))
        return {name: values for name, values in found.items() if kappa or name != "kappa"}

    options = QUICK_COMPILE if count * predictors.count <= MOST_QUICK_VALUES else None
    key = random_key(np.random.SeedSequence(seed))
    found = jax.device_get(jax.jit(draw_all, compiler_options=options)(predictors, key))
    allowed = found.pop("allowed")
    return {name: values[allowed] for name, values in found.items()}


def prior_draws(prior: Prior, predictors: Predictors) -> dict[str, np.ndarray]:
    """Of the PVE, and where they apply of the model's size and m_eff. Wide studies get fewer."""
    inclusion = prior.inclusion if isinstance(prior, TwoGroup) and not prior.wide_spike else None
    if type(inclusion) is UniformSize and not np.ptp(predictors.variances):
        # Variants past the cap then change nothing, and without them loci of all sizes share one simulation. A
        # background needs enough of them to explain close to its heritability.
        most = max(inclusion.max_signals, BACKGROUND_VARIANTS if prior.polygenic else 0)
        predictors = Predictors.of(predictors.num_samples, predictors.variances[:most])
    leaves, structure = jax.tree.flatten(predictors)
    return _prior_draws(prior, _ByContents((structure, *(np.asarray(leaf).tobytes() for leaf in leaves)), predictors))


@lru_cache(maxsize=32)
def _prior_draws(prior: Prior, key: _ByContents) -> dict[str, np.ndarray]:
    count = int(np.clip(PRIOR_VALUES // key.predictors.count, *PRIOR_DRAWS))
    return simulate_prior(prior, key.predictors, count, 0, kappa=False)


def log_hyperprior(prior: Prior, predictors: Predictors, draws: dict[str, np.ndarray]) -> np.ndarray:
    """The log prior density (chain, draw) of the global parameters among these draws, on the whole real line.

    This is the part of the prior to power-scale. The rest is a sum over variants, whose noise would drown it.
    """
    shape = draws["pve"].shape
    values = {name: x.reshape(-1, *x.shape[2:]) for name, x in draws.items() if name not in NOT_OF_THE_PRIOR}
    chunks = np.resize(np.arange(np.prod(shape)), (-(-np.prod(shape) // CHUNK), CHUNK))  # so that one shape compiles
    found = [_log_densities(prior, predictors, {name: x[rows] for name, x in values.items()}) for rows in chunks]
    return np.concatenate(jax.device_get(found))[: np.prod(shape)].reshape(shape)


@partial(jax.jit, static_argnums=0, compiler_options=QUICK_COMPILE)
def _log_densities(prior: Prior, predictors: Predictors, draws: dict[str, Array]) -> Array:
    def log_density(draw: dict[str, Array]) -> Array:
        def drawn(site: dict) -> Array:
            return draw.get(site["name"]) if site["type"] == "sample" and layer_of(site) == "shared" else None

        # The other sites are sampled only so that the model runs. The compiler drops them.
        model = handlers.substitute(handlers.seed(prior.effects, jax.random.key(0, impl=SPLITMIX)), substitute_fn=drawn)
        total = jnp.zeros(())
        for site in handlers.trace(model).get_trace(predictors).values():
            if (value := drawn(site)) is not None:
                total += jnp.sum(site["fn"].log_prob(value))
                if not site["fn"].is_discrete:
                    transform = biject_to(site["fn"].support)
                    total += jnp.sum(transform.log_abs_det_jacobian(transform.inv(value), value))
        return total

    return jax.vmap(log_density)(draws)
