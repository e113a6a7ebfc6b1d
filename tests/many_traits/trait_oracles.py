"""Posteriors of tiny many-trait studies in NumPy alone: every model is listed, and hyperparameters are sampled."""

from itertools import product

import numpy as np
from scipy import stats


def tiny_study(missing, num_traits=3):
    """Three variants, two of them in strong LD, a covariate, and traits with odd units and correlated residuals."""
    rng = np.random.default_rng(5)
    X = rng.binomial(2, 0.4, (36, 3)).astype(float)
    X[8:, 1] = 2 - X[8:, 0]
    covariate = X[:, 2] + rng.normal(size=36)
    effects = np.array([[0.9, 0.6, 0.0], [0.0, 0.0, 0.0], [0.0, -0.6, 0.4]])
    Y = X @ effects + covariate[:, None] + rng.normal(size=(36, 3)) + 0.6 * rng.normal(size=(36, 1))
    Y = Y * [1, 30, 0.01] + 5
    if missing:
        Y[rng.random(36) < 0.3, 0] = np.nan
        Y[np.isfinite(Y[:, 0]) & (rng.random(36) < 0.3), 1] = np.nan
    return X, Y[:, :num_traits], covariate


def weighted_mean(log_weights, values):
    """A self-normalised importance estimate over the first axis, and its standard error."""
    weights = np.exp(log_weights - log_weights.max())
    weights = (weights / weights.sum()).reshape(-1, *[1] * (values.ndim - 1))
    mean = np.sum(weights * values, axis=0)
    return mean, np.sqrt(np.sum(weights**2 * (values - mean) ** 2, axis=0))


def pair_posterior(X, Y, covariate, inclusion, variances):
    """PPIs and effects per allele (variant, trait) with their errors, from prior draws of the inclusion probabilities
    (draw, variant, trait) and of the effects' relative variances (draw, variant)."""
    standard, fixed = X / X.std(axis=0), np.column_stack([np.ones(len(X)), covariate])
    models = np.array(list(product([0, 1], repeat=X.shape[1])))
    models = models[-1:] if (inclusion == 1).all() else models
    log_weights, ppis, effects = 0, [], []
    for trait, y in enumerate(Y.T):
        seen = np.isfinite(y)
        hat = np.eye(seen.sum()) - fixed[seen] @ np.linalg.pinv(fixed[seen])
        Z, y, odds = hat @ standard[seen], hat @ y[seen], inclusion[:, None, :, trait]
        sd = np.sqrt(variances)[:, None] * models
        precision = np.eye(X.shape[1]) + sd[..., None] * (Z.T @ Z) * sd[..., None, :]
        mean = sd * np.linalg.solve(precision, (sd * (y @ Z))[..., None])[..., 0]
        evidence = np.linalg.det(precision) ** -0.5 * (1 - mean @ (y @ Z) / (y @ y)) ** (-(seen.sum() - 2) / 2)
        joint = evidence * np.prod(np.where(models, odds, 1 - odds), axis=2)
        log_weights = log_weights + np.log(joint.sum(axis=1))
        joint /= joint.sum(axis=1, keepdims=True)
        ppis.append(joint @ models)
        effects.append(np.einsum("dm,dmv->dv", joint, mean) / X.std(axis=0))
    return weighted_mean(log_weights, np.stack(ppis, -1)), weighted_mean(log_weights, np.stack(effects, -1))


def row_posterior(X, Y, covariate, slabs, num_draws=6000):
    """Likewise with a full residual covariance. Given draws of that (draw, trait, trait), `slabs` returns the weights
    (draw, slab) and covariances (draw, slab, trait, trait) of the normals beside the point mass."""
    (count, width), rng = (X.shape[1], Y.shape[1]), np.random.default_rng(0)
    fixed, seen = np.column_stack([np.ones(len(X)), covariate]), np.isfinite(Y)
    units = np.array(
        [np.sqrt(np.linalg.lstsq(fixed[k], y[k])[1][0] / (k.sum() - 2)) for y, k in zip(Y.T, seen.T, strict=True)]
    )
    Y, design = np.where(seen, Y - np.nanmean(Y, axis=0), 0) / units, np.column_stack([X / X.std(axis=0), fixed])
    proposal = stats.invwishart(9, 5 * (0.6 * np.eye(width) + 0.3))
    noise = proposal.rvs(num_draws, rng)
    log_weights = stats.invwishart(2 * width, np.eye(width) * (width - 1) / 2).logpdf(noise.T) - proposal.logpdf(
        noise.T
    )

    information, score = 0, 0
    for x, y, k in zip(design, Y, seen, strict=True):
        own = np.eye(width)[k].T @ np.linalg.inv(noise[:, k][:, :, k]) @ np.eye(width)[k]
        information, score = information + np.kron(np.outer(x, x), own), score + np.kron(x, own @ y)
        log_weights -= (np.linalg.slogdet(noise[:, k][:, :, k])[1] + own @ y @ y) / 2
    free, flat = slice(count * width), slice(count * width, None)
    inverse = np.linalg.inv(information[:, flat, flat])
    log_weights += (
        np.linalg.slogdet(inverse)[1] + np.einsum("di,dij,dj->d", score[:, flat], inverse, score[:, flat])
    ) / 2
    through = information[:, free, flat] @ inverse
    score = score[:, free, None] - through @ score[:, flat, None]
    information = information[:, free, free] - through @ information[:, flat, free]

    weights, covariances = slabs(noise)
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    covariances = np.concatenate([covariances, 0 * covariances[:, :1]], axis=1)
    log_joint, included, means = [], [], []
    for model in product(range(weights.shape[1]), repeat=count):
        prior = np.einsum("vw,dvij->dviwj", np.eye(count), covariances[:, model]).reshape(information.shape)
        spread = np.eye(count * width) + prior @ information
        mean = np.linalg.solve(spread, prior @ score)
        log_joint.append(
            np.log(weights[:, model]).sum(axis=1) + ((score * mean).sum(axis=(1, 2)) - np.linalg.slogdet(spread)[1]) / 2
        )
        included.append(np.diag(prior[0]).reshape(count, width) > 0)
        means.append(mean.reshape(-1, count, width) * units / X.std(axis=0)[:, None])
    joint = np.exp(log_joint)
    log_weights, joint = log_weights + np.log(joint.sum(axis=0)), joint / joint.sum(axis=0)
    ppis, effects = np.einsum("md,mvt->dvt", joint, 1.0 * np.array(included)), np.einsum("md,mdvt->dvt", joint, means)
    return weighted_mean(log_weights, ppis), weighted_mean(log_weights, effects)
