"""What every method of inference returns, in the kernels' units and without labels."""

from dataclasses import dataclass

import numpy as np

from priorzoo.inference.chains.convergence import Mixing


@dataclass(frozen=True)
class Posterior:
    """Summaries of every variant, and draws of everything else.

    Attributes:
        chain_moments: (chain, 3, variant) PPIs or weights, mean effects and mean squared effects.
        score_errors, effect_errors: (variant,) Monte Carlo standard errors of the first two.
        draws: each (chain, draw, ...). `linear_predictor` has one draw for every `predictor_stride` of the others,
            and `all_effects` has only a few.
        leading: the variants in `draws["effect"]`.
        problems: why the answer cannot be trusted; empty if it can.
        steps: of one chain, after warm-up.
    """

    chain_moments: np.ndarray
    score_errors: np.ndarray
    effect_errors: np.ndarray
    draws: dict[str, np.ndarray]
    leading: np.ndarray
    predictor_stride: int
    mixing: dict[str, Mixing]
    problems: list[str]
    steps: int
