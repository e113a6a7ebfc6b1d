"""The two families of priors. Each prior is a NumPyro model of the effects, in residual standard deviations."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.linalg import solve_triangular

from priorzoo.inputs.errors import InputError
from priorzoo.models.background import Background
from priorzoo.models.inclusion import Indicators
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.settings import Part, setting

SINGULAR = 1e-9  # a variant is redundant if the others leave less than this share of its variance


class Prior(Part):
    """Any prior on the effects. Subclass `ScaleMixture` or `TwoGroup` instead to get a tuned kernel."""

    needs: ClassVar[frozenset[str]] = frozenset()  # of "groups" and "annotations"
    is_polygenic: ClassVar[bool] = False  # whether it can give every variant a like effect with no `background`

    @property
    def polygenic(self) -> Background | None:
        """The background that was asked for. With one, a fit also allows for kinship and for a skewed trait."""
        return None

    def effects(self, predictors: Predictors) -> Array:
        """Sample the effects (variant,)."""
        raise NotImplementedError

    def with_defaults(self, predictors: Predictors) -> Self:
        """This prior with the settings that depend on the size of the study filled in."""
        return self

    def required(self) -> frozenset[str]:
        parts: list[frozenset[str]] = [getattr(value, "needs", frozenset()) for value in self.settings().values()]
        return self.needs.union(*parts)

    def completed(self, predictors: Predictors) -> Self:
        """This prior ready for the study, or an error that says what the study lacks."""
        for need in sorted(self.required()):
            if getattr(predictors, need) is None:
                raise InputError(f"{type(self).__name__} needs {need} of the variants: give --{need}, or {need}=.")
        return self.with_defaults(predictors)

    def __call__(self, predictors: Predictors) -> Array:
        return self.completed(predictors).effects(predictors)


class ScaleMixture(Prior):
    """effect_j ~ Normal(0, sd=scale_j), where `scales` is any NumPyro model.

    Its sites may be global, or lie in `predictors.plate()` or `predictors.groups.plate()`.
    """

    def scales(self, predictors: Predictors) -> Array:
        """Sample the prior standard deviations (m,)."""
        raise NotImplementedError

    def effects(self, predictors: Predictors) -> Array:
        scales = self.scales(predictors)
        with predictors.plate():
            # Non-centred: sampling the effect itself gives NUTS a funnel as its scale nears zero.
            return numpyro.deterministic("scale", scales) * numpyro.sample("unit_effect", dist.Normal())


class TwoGroup(Indicators, Prior):
    """An effect is zero unless its variant is included. Those included are normal with covariance::

    slab^2 * diag(grid_j^2)   or, if `zellner`,   slab^2 * inverse(X_included' X_included)

    With `background`, every variant has a small normal effect besides.
    """

    zellner: ClassVar[bool] = False
    wide_spike: ClassVar[bool] = False  # it overrides `slab_and_background`

    background: Any = setting("true to add a polygenic background", takes=(bool, Background))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.background and self.wide_spike:
            raise InputError(f"{type(self).__name__} has a background of its own, and takes no other.")

    @property
    def polygenic(self) -> Background | None:
        return Background() if self.background is True else self.background or None

    @property
    def has_background(self) -> bool:
        """Whether the variants that are not included have effects too."""
        return self.wide_spike or bool(self.background)

    def slab(self, included_variance: Array) -> Array:
        """Sample the slab's scale. It may depend on the summed variance of the included variants; its sites not."""
        raise NotImplementedError

    def slab_and_background(self, included_variance: Array, total_variance: Array) -> tuple[Array, Array]:
        """Sample the slab's scale, and that of a normal effect on every variant."""
        return self.slab(included_variance), self.polygenic(total_variance) if self.polygenic else 0.0

    def grid(self) -> tuple[float, ...]:
        """Equally likely factors on the slab's scale, of which each variant takes its own."""
        return (1.0,)

    def is_plain(self) -> bool:
        """Whether there is just a point mass and one normal slab."""
        return len(self.grid()) == 1 and not self.has_background

    def with_defaults(self, predictors: Predictors) -> Self:
        return self.with_inclusion(predictors)

    def completed(self, predictors: Predictors) -> Self:
        prior = super().completed(predictors)
        return replace(prior, background=prior.polygenic.with_defaults(predictors)) if prior.polygenic else prior

    def effects(self, predictors: Predictors) -> Array:
        included = self.indicators(predictors)
        scale, background = self.slab_and_background(included @ predictors.variances, predictors.variances.sum())
        if len(self.grid()) > 1:
            points = predictors.each("grid_point", dist.DiscreteUniform(0, len(self.grid()) - 1))
            scale = scale * jnp.asarray(self.grid())[points]
        unit_effect = predictors.each("unit_effect", dist.Normal())
        if self.zellner:
            scale = scale / jnp.sqrt(predictors.num_samples * predictors.variances)
            unit_effect = _decorrelate(unit_effect, included, predictors)
        with predictors.plate():
            numpyro.deterministic("scale", jnp.hypot(included * scale, background))
            if not self.has_background:
                return included * scale * unit_effect
            sparse = numpyro.deterministic("sparse_effect", included * scale * unit_effect)
            return sparse + background * numpyro.sample("unit_background", dist.Normal())


def _decorrelate(unit_effect: Array, included: Array, predictors: Predictors) -> Array:
    """Give the included entries the inverse of their correlation matrix as covariance. Singular models get no mass."""
    if predictors.gram is None:
        return unit_effect
    identity, lengths = jnp.eye(len(included)), jnp.sqrt(predictors.num_samples * predictors.variances)
    gram = predictors.gram / jnp.outer(lengths, lengths)
    factor = jnp.linalg.cholesky(jnp.where(jnp.outer(included, included), gram, identity))
    regular = jnp.all((jnp.diag(factor) ** 2 > SINGULAR * jnp.diag(gram)) | (included == 0))
    numpyro.factor("full_rank", jnp.where(regular, 0, -jnp.inf))
    return solve_triangular(jnp.where(regular, factor, identity).T, unit_effect)
