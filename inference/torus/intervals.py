"""The uncertainty of the enrichment estimates."""

import numpy as np

from priorzoo.inference.torus.likelihood import Likelihood, Posterior
from priorzoo.inference.torus.newton import Penalty, positive_definite


def standard_errors(likelihood: Likelihood, posterior: Posterior, penalty: Penalty) -> np.ndarray:
    """For each coefficient, the larger of two errors: from the full observed information, and from the sandwich.

    The likelihood is misspecified where loci hold several signals, which the sandwich over loci allows for (White
    1982). The sandwich alone collapses where few loci inform a coefficient. Estimated grid weights are allowed for.
    """
    design = likelihood.design
    scores, totals, complete, observed = likelihood.derivatives(posterior)
    if likelihood.learns_weights:
        scores, observed = _profile_weights(likelihood, posterior, scores, totals, observed)
    added = penalty.curvature(design.scale)
    bread = design.uncentre @ np.linalg.inv(positive_definite(observed + added, complete + added, floor=1e-8))
    model_based = np.diag(bread @ design.uncentre.T)
    robust = (((scores - scores.mean(axis=0)) @ bread.T) ** 2).sum(axis=0)
    return np.sqrt(np.maximum(model_based, robust))


def _profile_weights(
    likelihood: Likelihood, posterior: Posterior, scores: np.ndarray, totals: np.ndarray, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scores and information that remain once the weights off the boundary are estimated too."""
    weights = posterior.weights
    free = np.flatnonzero((weights > 1e-4) & (np.arange(len(weights)) != weights.argmax()))
    if not len(free):
        return scores, observed
    joint = likelihood.cell_grid_posterior(posterior)
    ratios = likelihood.grid_posterior(posterior) / weights
    moments = np.array([likelihood.design.locus_totals(cells).sum(axis=0) for cells in joint]) / weights[:, None]
    # The likelihood of a locus is linear in the weights; each free weight grows at the expense of the largest.
    weight_scores = ratios[:, free] - ratios[:, [weights.argmax()]]
    cross = weight_scores.T @ totals - (moments[free] - moments[weights.argmax()])
    slopes = np.linalg.pinv(weight_scores.T @ weight_scores, rcond=1e-10, hermitian=True) @ cross
    return scores - weight_scores @ slopes, observed - cross.T @ slopes
