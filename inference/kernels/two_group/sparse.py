"""A sampled model as a list of the included variants."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.scipy.special import logit

from priorzoo.inference.kernels.design import Design, at, put
from priorzoo.inference.kernels.two_group.background import Whitened
from priorzoo.models.predictors import Array, Predictors


def log_slab_density(count: Array, energy: Array, scale: Array, sigma: Array) -> Array:
    """Of `count` effects whose quadratic form is `energy` at a scale of 1, up to terms free of the scale."""
    return -count * jnp.log(scale) - energy / (2 * (scale * sigma) ** 2)


class Sparse(NamedTuple):
    """The first `size` entries of each array (capacity,) count. `factors` are points on the slab's grid."""

    size: Array
    variants: Array
    effects: Array
    factors: Array

    def entry(self, position: Array) -> tuple[Array, Array, Array]:
        return at(self.variants, position), at(self.effects, position), at(self.factors, position)

    def fold(self, combine: Callable, start: Any) -> Any:
        """Pass a running result through `combine(result, variant, effect, factor)` for each entry."""
        return lax.fori_loop(0, self.size, lambda position, result: combine(result, *self.entry(position)), start)

    def appended(self, variant: Array, effect: Array, factor: Array, really: Array = True) -> "Sparse":
        arrays = zip(self[1:], (variant, effect, factor), strict=True)
        return Sparse(
            self.size + really,
            *(put(old, self.size, jnp.where(really, new, at(old, self.size))) for old, new in arrays),
        )

    def joined(self, other: "Sparse") -> "Sparse":
        return other.fold(Sparse.appended, self)

    def split(self, is_inside: Callable[[Array], Array], capacity: int) -> tuple["Sparse", "Sparse", Array]:
        """The rest, up to `capacity` of the variants that are inside, and whether there were more of those."""

        def sort(position: Array, carry: tuple) -> tuple:
            rest, members, crowded = carry
            entry = self.entry(position)
            inside = is_inside(entry[0])
            taken = inside & (members.size < capacity)
            return rest.appended(*entry, ~taken), members.appended(*entry, taken), crowded | inside & ~taken

        zero = jnp.zeros((), int)
        members = Sparse(zero, jnp.zeros(capacity, int), jnp.zeros(capacity), jnp.ones(capacity))
        return lax.fori_loop(0, self.size, sort, (self._replace(size=zero), members, False))

    def doubled(self) -> "Sparse":
        return Sparse(self.size, *(jnp.tile(array, 2) for array in self[1:]))

    def variance(self, predictors: Predictors) -> Array:
        return self.fold(lambda total, variant, *_: total + at(predictors.variances, variant), 0.0)

    def energy(self) -> Array:
        return self.fold(lambda total, _, effect, factor: total + (effect / factor) ** 2, 0.0)

    def times(self, design: Design | Whitened) -> Array:
        """X effects (sample,)."""
        start = jnp.zeros(design.num_rows)
        return self.fold(lambda total, variant, effect, _: total + effect * design.column(variant), start)

    def log_probability(self, probability: Array, count: int) -> Array:
        """Of this model, given one inclusion probability for all `count` variants or one for each."""
        if jnp.ndim(probability) == 0:
            return self.size * logit(probability) + count * jnp.log1p(-probability)
        empty = jnp.sum(jnp.log1p(-probability))
        return self.fold(lambda total, variant, *_: total + logit(at(probability, variant)), empty)

    def moments(self, count: int) -> Array:
        """Indicators, effects and squared effects (3, variant)."""
        return self.written(jnp.zeros((count, 3))).T

    def written(self, moments: Array) -> Array:
        """`moments` (variant, 3) with the rows of the included variants filled in."""

        def write(moments: Array, variant: Array, effect: Array, _: Array) -> Array:
            return put(moments, variant, jnp.stack([1, effect, effect**2]))

        return self.fold(write, moments)

    def listing(self) -> dict[str, Array]:
        """For a draw: the variants, padded with -1, and their effects."""
        used = jnp.arange(len(self.variants)) < self.size
        return {
            "model_size": self.size,
            "model_variants": jnp.where(used, self.variants, -1).astype(jnp.int32),
            "model_effects": jnp.where(used, self.effects, 0).astype(jnp.float32),
        }
