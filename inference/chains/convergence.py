"""The stopping rule."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

MOST_RHAT = 1.01
FEWEST_EFFECTIVE_DRAWS = 400
MOST_EFFECT_ERROR = 0.1  # in posterior standard deviations
# These say nothing of convergence that the others do not, or have a value for each sample or variant.
UNWATCHED = {"linear_predictor", "effect", "model_variants", "model_effects", "log_prior", "diverging", "energy"}
UNWATCHED |= {"all_effects", "annotation_slab", "annotation_included", "locus_size"}
UNWATCHED |= {"background_scale", "has_background", "heritability_if_any", "root_heritability_if_any"}


@dataclass(frozen=True)
class Mixing:
    """The largest R-hat and the smallest bulk effective sample size over a parameter's entries."""

    rhat: float
    ess: float

    @property
    def shortfall(self) -> float:
        """About how many times longer the chains must be. At most 1 if they are long enough."""
        return max((self.rhat - 1) / (MOST_RHAT - 1), FEWEST_EFFECTIVE_DRAWS / self.ess)


def mixing(draws: np.ndarray) -> Mixing:
    """Of draws (chain, draw, ...). An entry that has one value in all draws of all chains has nothing to mix."""
    from arviz_stats.base import array_stats  # slow to import, and not needed until the chains have run

    columns = draws.reshape(*draws.shape[:2], -1).astype(float)
    if not np.isfinite(columns).all():
        return Mixing(math.inf, 1.0)
    columns = columns[..., np.ptp(columns, axis=(0, 1)) > 0]
    if not columns.size:
        return Mixing(1.0, float(math.prod(draws.shape[:2])))
    # ArviZ's own methods would rank the draws once more, and one column at a time.
    half = columns.shape[1] // 2
    halves = np.concatenate([columns[:, :half], columns[:, -half:]])
    bulk, folded = _normal_scores(halves), _normal_scores(np.abs(halves - np.median(halves, axis=(0, 1))))
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.fmax(*(array_stats.rhat(scores, 0, 1, method="identity") for scores in (bulk, folded)))
        ess = array_stats.ess(bulk, 0, 1, method="identity")
    return Mixing(float(np.max(rhat)), float(np.min(ess)))


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """Blom's, of the ranks of (chain, draw, entry) over all chains (Vehtari et al. 2021)."""
    from scipy.stats import rankdata

    ranks = rankdata(draws.reshape(-1, draws.shape[-1]), axis=0)
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


def objections(
    errors: np.ndarray, tolerance: float, effect_error: float, parameters: dict[str, Mixing], divergences: int
) -> list[str]:
    """Why the chains have not converged, in plain words; empty if they have."""
    found = []
    if loose := int(np.sum(~(errors < tolerance))):
        found.append(
            f"The Monte Carlo error is above {tolerance:g} for {loose:,} of the variants, up to {errors.max():.3f}."
        )
    if not effect_error < MOST_EFFECT_ERROR:
        found.append(f"An effect's Monte Carlo error is {effect_error:.2f} of its spread, over {MOST_EFFECT_ERROR}.")
    for name, parameter in parameters.items():
        if not parameter.rhat < MOST_RHAT:
            found.append(f"The chains disagree about {name}: R-hat is {parameter.rhat:.3f}, not under {MOST_RHAT}.")
        elif not parameter.ess > FEWEST_EFFECTIVE_DRAWS:
            found.append(f"{name} has {parameter.ess:.0f} effective draws, not over {FEWEST_EFFECTIVE_DRAWS}.")
    if divergences:
        found.append(
            f"NUTS diverged in {divergences:,} of the kept draws, so it may have missed part of the posterior."
        )
    return found
