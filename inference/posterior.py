"""What every method of inference returns, in the kernels' units and without labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorzoo.inference.chains.convergence import Mixing
from priorzoo.inference.chains.tally import FEWEST_BATCHES


@dataclass(frozen=True)
class Posterior:
    """Summaries of every variant, and draws of everything else.

    Attributes:
        chain_moments: (chain, 3, variant) PPIs or weights, mean effects and mean squared effects.
        score_errors, effect_errors: (variant,) Monte Carlo standard errors of the first two.
        draws: each (chain, draw, ...). `linear_predictor` has one draw for every `predictor_stride` of the others,
            and `all_effects`, where the listed models do not give them, has only a few.
        leading: the variants in `draws["effect"]`.
        problems: why the answer cannot be trusted; empty if it can.
        steps: of one chain, after warm-up.
        scan: a `Scan` under the median of the prior's background, if it has one.
        low_rank: how many axes stood for that background if not all, and the share of the kinship that they miss.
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
    scan: Any = None
    low_rank: tuple[int, float] | None = None

    def listed_effects(self) -> np.ndarray:
        """The leading variants' effects (chain, draw, leading) in the listed models."""
        column = np.full(len(self.score_errors) + 1, -1)  # the last entry is the padding's
        column[self.leading] = np.arange(len(self.leading))
        return dense_effects(column[self.draws["model_variants"]], self.draws["model_effects"], len(self.leading))

    def effect_draws(self) -> np.ndarray:
        """A few draws of all the effects (chain, draw, variant)."""
        if "all_effects" in self.draws:
            return self.draws["all_effects"]
        stride = max(1, self.draws["model_size"].shape[1] // FEWEST_BATCHES)
        chosen = np.s_[:, : stride * FEWEST_BATCHES : stride]
        effects = self.draws["model_effects"][chosen].astype(np.float32)
        return dense_effects(self.draws["model_variants"][chosen], effects, len(self.score_errors))


def dense_effects(columns: np.ndarray, effects: np.ndarray, count: int) -> np.ndarray:
    """Listed effects (chain, draw, slot) in their columns (chain, draw, count). Those in column -1 are left out."""
    dense = np.zeros((*columns.shape[:2], count + 1), effects.dtype)
    np.put_along_axis(dense, columns, effects, axis=-1)
    return dense[..., :-1]
