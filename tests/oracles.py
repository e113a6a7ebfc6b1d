"""Posteriors worked out directly in NumPy and SciPy. Nothing here imports the package."""

from itertools import combinations

import numpy as np
from scipy.special import betaln, logsumexp, ndtr, ndtri, softmax


def project_out(matrix, covariates=None):
    """The residuals on an intercept and covariates, and their degrees of freedom."""
    known = np.column_stack([np.ones(len(matrix))] + ([] if covariates is None else [covariates]))
    return matrix - known @ np.linalg.lstsq(known, matrix)[0], len(matrix) - known.shape[1]


def enumerate_posterior(X, y, log_prior, slab_variances, covariates=None, zellner=False):
    """PPIs and mean effects per allele, with p(sigma^2) proportional to 1 / sigma^2.

    `log_prior(models)` is for models (model, size), and `slab_variances(size)` lists equally likely values.
    """
    spread, count = X.std(axis=0), X.shape[1]
    (X, freedom), (y, _) = project_out(X / spread, covariates), project_out(y, covariates)
    gram, scores, log_weights, indicators, effects = X.T @ X, X.T @ y, [], [], []
    for size in range(count + 1):
        models = np.array(list(combinations(range(count), size)), int)
        block, score = gram[models[:, :, None], models[:, None, :]], scores[models]
        if zellner and size:
            regular = np.linalg.matrix_rank(block, rtol=1e-9) == size
            models, block, score = models[regular], block[regular], score[regular]
        evidence, means = [], []
        for variance in slab_variances(max(size, 1)):
            precision = (block if zellner else np.eye(size)) / variance
            means.append(np.linalg.solve(block + precision, score[..., None])[..., 0])
            volume = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(block + precision)[1]
            evidence.append((volume - freedom * np.log(y @ y - np.sum(means[-1] * score, axis=1))) / 2)
        if len(models):
            log_weights.append(log_prior(models) + logsumexp(evidence, axis=0))
            indicators.append(np.zeros((len(models), count)))
            effects.append(np.zeros((len(models), count)))
            np.put_along_axis(indicators[-1], models, 1, axis=1)
            np.put_along_axis(effects[-1], models, np.einsum("nm,nmv->mv", softmax(evidence, axis=0), means), axis=1)
    weights = softmax(np.concatenate(log_weights))
    return weights @ np.concatenate(indicators), weights @ np.concatenate(effects) / spread


def quantiles(distribution, count=200):
    """Equally likely values that stand for a SciPy distribution."""
    return distribution.ppf((np.arange(count) + 0.5) / count)


def independent(probabilities):
    odds = np.log(probabilities) - np.log1p(-probabilities)
    return lambda models: odds[models].sum(axis=1)


def beta_binomial(a, b, count):
    return lambda models: np.full(len(models), betaln(a + models.shape[1], b + count - models.shape[1]))


def mixed_over(probabilities, count):
    def log_prior(models):
        size = models.shape[1]
        return np.full(len(models), logsumexp(size * np.log(probabilities) + (count - size) * np.log1p(-probabilities)))

    return log_prior


def normal_means(y, global_scales, local_scales):
    """Means, standard deviations and weights of effects ~ Normal(0, global * local), seen with unit noise.

    Both scales are lists of equally likely values.
    """
    variance = np.outer(global_scales, local_scales)[..., None] ** 2
    weight = variance / (1 + variance)
    log_likelihood = -(np.log1p(variance) + y**2 / (1 + variance)) / 2
    posterior = softmax(logsumexp(log_likelihood, axis=1).sum(axis=1))[:, None, None] * softmax(log_likelihood, axis=1)
    mean, square, weight = (
        np.sum(posterior * x, axis=(0, 1)) for x in (weight * y, weight + (weight * y) ** 2, weight)
    )
    return mean, np.sqrt(square - mean**2), weight


def mixed_model(X, y):
    """The REML heritability with the kinship of centred genotypes, and the realised PVE that it implies.

    The first is a ratio of variance components. The second is the share of this sample's variance, from the mean sum
    of squares of the genetic values given y. They differ among relatives, whose kinship has a few large eigenvalues.
    """
    X, y = X - X.mean(axis=0), y - y.mean()
    spectrum, axes = (found[..., 1:] for found in np.linalg.eigh(X @ X.T / np.mean(np.sum(X**2, axis=1))))
    squares, shares = (y @ axes) ** 2, np.linspace(0.001, 0.999, 999)[:, None]
    variances = shares * spectrum + 1 - shares
    totals = np.mean(squares / variances, axis=1)
    best = np.argmin(np.log(totals) + np.log(variances).mean(axis=1))
    noise, kept = totals[best] * (1 - shares[best, 0]), shares[best] * spectrum / variances[best]
    explained = np.mean(kept**2 * squares + kept * noise)
    return shares[best, 0], explained / (explained + noise)


def enumerate_mixed(X, y, log_prior, slab_variances, odds, covariates=None, noise=None, kinship=None):
    """The posterior with a background, from the whole covariance of the trait under each model, slab and background.

    `odds` lists equally likely values of h / (1 - h). The background's covariance is that of the standardised variants
    unless a `kinship` is given, and `noise` is the covariance of the rest. Returns the PPIs, the means and standard
    deviations of the effects per allele, and the mean of h.
    """
    spread, count = X.std(axis=0), X.shape[1]
    known = np.column_stack([np.ones(len(y))] + ([] if covariates is None else [covariates]))
    contrasts = np.linalg.svd(known)[0][:, known.shape[1] :]
    X, y, freedom = contrasts.T @ (X / spread), contrasts.T @ y, contrasts.shape[1]
    noise = np.eye(freedom) if noise is None else contrasts.T @ noise @ contrasts
    kinship = X @ X.T / count if kinship is None else contrasts.T @ kinship @ contrasts
    models = [np.array(model, int) for size in range(count + 1) for model in combinations(range(count), size)]
    included = np.array([np.isin(np.arange(count), model) for model in models])
    log_priors, parts = np.array([log_prior(model[None])[0] for model in models]), []
    for own, repeats in zip(*np.unique(odds, return_counts=True), strict=True):
        inverse, volume = np.linalg.inv(noise + own * kinship), np.linalg.slogdet(noise + own * kinship)[1]
        gram, scores = X.T @ inverse @ X, X.T @ inverse @ y
        slabs = included * np.asarray(slab_variances)[:, None, None]
        # Woodbury's identity adds the signals to that covariance.
        system = np.eye(count) + gram * slabs[..., None, :]
        left, products = np.linalg.solve(system, scores), np.linalg.solve(system, gram)
        misfit, variances = y @ inverse @ y - np.sum(scores * slabs * left, axis=-1), slabs + own / count
        log_weight = (
            np.log(repeats) + log_priors - (volume + np.linalg.slogdet(system)[1] + freedom * np.log(misfit)) / 2
        )
        spreads = misfit[..., None] / (freedom - 2) * (variances - variances**2 * np.einsum("smvv->smv", products))
        parts.append((log_weight, variances * left, spreads, own / (1 + own)))
    log_weights, means, spreads, shares = map(np.array, zip(*parts, strict=True))
    weights = softmax(log_weights)
    mean, square = (np.einsum("hsm,hsmv->v", weights, term) for term in (means, means**2 + spreads))
    return (
        weights.sum(axis=(0, 1)) @ included,
        mean / spread,
        np.sqrt((square - mean**2).clip(0)) / spread,
        weights.sum((1, 2)) @ shares,
    )


def probit_with_kinship(X, y, noise, slab_variance, steps, rng):
    """Draws (step, variant) of each variant's conditional PPI, where all models are equally likely.

    A liability is Normal(intercept + standardised X effects, cov=noise), with a Normal(0, 2.5) intercept. Each is
    drawn given all the others, with the effects integrated out, and then the model is drawn from the whole list.
    """
    X, count, sign = (X - X.mean(axis=0)) / X.std(axis=0), X.shape[1], 2 * y - 1
    included = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    covariances = noise + 2.5**2 + slab_variance * np.einsum("iv,mv,jv->mij", X, included, X)
    precisions, volumes = np.linalg.inv(covariances), np.linalg.slogdet(covariances)[1]
    liability, model, draws = sign.astype(float), 0, []
    for _ in range(steps):
        for sample, (row, uniform) in enumerate(zip(precisions[model], rng.random(len(y)), strict=True)):
            mean, spread = liability[sample] - row @ liability / row[sample], row[sample] ** -0.5
            liability[sample] = mean - sign[sample] * spread * ndtri(uniform * ndtr(sign[sample] * mean / spread))
        weights = softmax(-(volumes + precisions @ liability @ liability) / 2)
        model = rng.choice(len(weights), p=weights)
        draws.append(weights @ included)
    return np.array(draws)
