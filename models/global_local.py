"""One global scale times local ones, and how a geneticist's expectations set the global scale."""

import math
from dataclasses import replace
from numbers import Real
from typing import Self

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro.handlers import block, seed
from scipy.optimize import brentq

from priorzoo.inputs.errors import InputError
from priorzoo.models.inclusion import signals
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import ScaleMixture
from priorzoo.models.settings import Hyper, hyper, setting
from priorzoo.models.two_group import expected_pve_setting

SIMULATED_SCALES = 50_000


class GlobalLocal(ScaleMixture):
    """scale_j = global_scale * local_scale_j, where `local_scales` is any NumPyro model.

    By default global_scale ~ HalfCauchy(guess). At the guess, the prior mean of the effective number of signals is
    `expected_signals` (Piironen and Vehtari 2017, Electron J Stat 11:5018), or the median PVE is `expected_pve`.
    """

    global_scale: Hyper = setting("the scale that all effects share")
    expected_signals: float | None = setting(
        "the typical effective number of signals", takes=(Real,), replaces="global_scale"
    )
    expected_pve: float | None = expected_pve_setting("expected_signals")

    def local_scales(self, predictors: Predictors) -> Array:
        """Sample each variant's factor (m,)."""
        raise NotImplementedError

    def scales(self, predictors: Predictors) -> Array:
        return hyper("global_scale", self.global_scale) * self.local_scales(predictors)

    def with_defaults(self, predictors: Predictors) -> Self:
        if self.global_scale is not None and self.expected_pve is None:
            return self
        if self.global_scale is not None:
            raise InputError("Give expected_pve or global_scale, not both: one is a way to set the other.")
        guess = self.scale_for_pve(predictors) if self.expected_pve else self.scale_for_signals(predictors)
        return replace(self, global_scale=dist.HalfCauchy(guess), expected_signals=None, expected_pve=None)

    def scale_for_signals(self, predictors: Predictors) -> float:
        strengths = predictors.num_samples * self._simulated_variances(predictors, 5)
        share = signals(self.expected_signals, predictors) / predictors.count
        return math.exp(brentq(lambda log: np.mean(1 - 1 / (1 + np.exp(2 * log) * strengths)) - share, -60, 60))

    def scale_for_pve(self, predictors: Predictors) -> float:
        assert self.expected_pve is not None
        odds = self.expected_pve / (1 - self.expected_pve)
        return math.sqrt(odds / np.median(self._simulated_variances(predictors, 33).sum(axis=1)))

    def _simulated_variances(self, predictors: Predictors, fewest: int) -> np.ndarray:
        """Prior draws (draw, variant) of the variance that each variant explains at a global scale of 1."""
        keys = jax.random.split(jax.random.key(0), max(fewest, SIMULATED_SCALES // predictors.count))
        with block():
            draw = jax.jit(jax.vmap(lambda key: seed(self.local_scales, key)(predictors) ** 2 * predictors.variances))
            return np.asarray(draw(keys), float)
