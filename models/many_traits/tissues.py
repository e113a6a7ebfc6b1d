"""Priors that select whole variants, for a few traits with a full residual covariance."""

from dataclasses import replace
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples
from priorzoo.models.many_traits.hotspots import number
from priorzoo.models.many_traits.prior import Mixture, RowPrior
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.settings import Hyper, Part, hyper, setting
from priorzoo.models.two_group import SpikeSlab, expected_pve_setting

CORRELATIONS = (0.25, 0.5, 0.75)
NUM_COMPONENTS = 3


class RowSpikeSlab(RowPrior):
    """A variant acts on every trait or on none (Brown, Vannucci and Fearn 1998, JRSS B 60:627)::

    included_s ~ Bernoulli(inclusion),  effects_s | included_s ~ Normal(0, slab_scale^2 * residual_covariance)
    """

    relative = True

    inclusion: Hyper = setting("the inclusion probability", below=1)
    expected_signals: float | None = number("the prior mean number of variants included", replaces="inclusion")
    slab_scale: Hyper = setting("the standard deviation of a non-zero effect")
    expected_pve: float | None = expected_pve_setting("slab_scale")

    def mixture(self, variants: Predictors, traits: Predictors, learned: Mixture | None) -> Mixture:
        inclusion, scale = hyper("inclusion", self.inclusion), hyper("slab_scale", self.slab_scale)
        return Mixture(jnp.full((1, 1), inclusion), jnp.full(1, scale), jnp.eye(traits.count)[None])

    def for_study(self, variants: Predictors, traits: Predictors) -> Self:
        single = SpikeSlab(**self.settings()).with_defaults(variants)
        return replace(
            self, inclusion=single.inclusion, slab_scale=single.slab_scale, expected_signals=None, expected_pve=None
        )


class Covariances(Part):
    """Patterns of sharing from elsewhere: `matrices` (pattern, trait, trait) of effects in each trait's standard
    deviations. If `traits` names their rows, they are matched to the study's by name."""

    matrices: Any
    traits: tuple[str, ...] | None = None

    def ordered_as(self, names: list[str]) -> np.ndarray:
        own, matrices = list(self.traits or names), np.asarray(self.matrices, float)
        if matrices.ndim != 3 or matrices.shape[1:] != (len(own), len(own)):
            raise InputError(f"covariances must be (pattern, {len(own)}, {len(own)}), not {matrices.shape}.")
        if absent := [name for name in names if name not in own]:
            raise InputError(f"covariances has no row for {examples(absent)}.")
        for matrix in matrices:
            symmetric = np.isfinite(matrix).all() and np.allclose(matrix, matrix.T)
            if not symmetric or np.linalg.eigvalsh(matrix)[0] < -1e-6 * np.abs(matrix).max():
                raise InputError("Each of covariances must be finite, symmetric and positive semidefinite.")
        order = [own.index(name) for name in names]
        return matrices[:, order][:, :, order]


class CrossTissue(RowPrior):
    """A mixture of patterns of sharing, weighted by empirical Bayes (Morgante et al. 2023, PLoS Genet 19:e1010539)::

        effects_s ~ weight_0 * point mass + sum_lk weight_lk * Normal(0, scale_l^2 * pattern_k)

    The canonical patterns are independent, correlated and equal effects, and an effect in one tissue alone. The
    data-driven ones are `covariances`, or else the principal components of the study's own clearest effects.
    """

    covariances: Covariances | None = setting("patterns from other genes: see learn_covariances", takes=(Covariances,))
    data_driven: bool = setting("false for no patterns from the study's own effects", True, takes=(bool,))

    def mixture(self, variants: Predictors, traits: Predictors, learned: Mixture | None) -> Mixture:
        assert learned is not None
        return learned

    def patterns(self, names: list[str], strong_effects: Array) -> dict[str, Array]:
        identity = np.eye(len(names))
        patterns = {"equal": np.ones_like(identity), "independent": identity}
        patterns |= {f"correlated {level}": level + (1 - level) * identity for level in CORRELATIONS}
        patterns |= {f"only {name}": np.diag(row) for name, row in zip(names, identity, strict=True)}
        if self.covariances is not None:
            return patterns | {f"given {k + 1}": matrix for k, matrix in enumerate(self.covariances.ordered_as(names))}
        return patterns | (principal_patterns(strong_effects) if self.data_driven else {})

    def for_study(self, variants: Predictors, traits: Predictors) -> Self:
        return self


def principal_patterns(effects: np.ndarray) -> dict[str, np.ndarray]:
    """The leading components of effects (k, trait), alone and together. Those that k is too small for are zero."""
    values, vectors = np.linalg.eigh(effects.T @ effects)
    values = np.where(values > 1e-9 * values[-1], values, 0)
    parts = [value * np.outer(vector, vector) for value, vector in zip(values, vectors.T, strict=True)]
    parts = parts[::-1][:NUM_COMPONENTS]
    return {f"component {k + 1}": part for k, part in enumerate(parts)} | {"components": np.sum(parts, axis=0)}
