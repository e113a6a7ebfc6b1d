"""Where a collapsed chain stands, and its prior as each block reads it."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.special import logit

from priorzoo.inference.kernels.design import at
from priorzoo.inference.kernels.metropolis import Clock
from priorzoo.inference.kernels.response import Response
from priorzoo.inference.kernels.sites import Latents, Replay, replay
from priorzoo.inference.kernels.two_group.sparse import Sparse
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import TwoGroup


class Polygenic(NamedTuple):
    """The coordinates (axis,) of a background's genetic values, and of the response's target."""

    coordinates: Array
    target: Array


class Strides(NamedTuple):
    """Log step sizes: of the inclusion model, and of the slab while it holds the effects and while it scales them.

    It scales them given the liabilities, and also `direct`ly on the likelihood of a trait with few cases.
    """

    inclusion: Array
    holding: Array
    scaling: Array
    direct: Array


class CollapsedState(NamedTuple):
    """`cramped` says that the model has met the end of its arrays."""

    draw: dict[str, Array]
    model: Sparse
    response: Response
    polygenic: Polygenic | None
    inclusion: Latents
    slab: Latents
    strides: Strides
    cramped: Array
    clock: Clock
    rng_key: Array


class Reading(NamedTuple):
    """A prior for one study's variants, evaluated at a chain's latents."""

    prior: TwoGroup
    predictors: Predictors

    @property
    def most(self) -> int:
        """The size of the largest model."""
        return min(self.predictors.count, self.prior.size_limit() or self.predictors.count)

    def probability(self, inclusion: Latents) -> Replay:
        return replay(self.prior.probability, self.predictors, inclusion)

    def log_odds(self, inclusion: Latents) -> Callable[[Array], Array]:
        """Of a variant's inclusion."""
        log_odds = logit(self.probability(inclusion).result)
        return lambda variant: at(log_odds, variant) if jnp.ndim(log_odds) else log_odds

    def log_model_prior(self, inclusion: Latents, model: Sparse) -> Array:
        run = self.probability(inclusion)
        return run.log_density() + model.log_probability(run.result, self.predictors.count)

    def scales(self, slab: Latents, included_variance: Array) -> Replay:
        """Its result is the slab's scale and the background's."""
        total = self.predictors.count * self.predictors.mean_variance
        return replay(lambda variance: self.prior.slab_and_background(variance, total), included_variance, slab)

    def slab_scale(self, slab: Latents) -> Callable[[Array], Array]:
        """As a function of the included variants' summed variance."""
        return lambda included_variance: self.scales(slab, included_variance).result[0]

    def background_scale(self, slab: Latents) -> Array:
        return self.scales(slab, 1.0).result[1]
