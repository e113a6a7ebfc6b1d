"""Likelihoods, and the whole regression as one NumPyro model."""

from numbers import Real

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import log_ndtr

from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import Prior
from priorzoo.models.settings import Part, setting


class Gaussian(Part):
    """trait ~ Normal(covariates + sigma * X effects, sigma), with p(sigma) proportional to 1 / sigma unless given.

    The intercept and covariates have flat priors, and are integrated out at one degree of freedom each.
    """

    sigma: float | None = setting("the residual standard deviation, if it is known", takes=(Real,))

    def __call__(self, genetic: Array, basis: Array, trait: Array = None, unseen_rows: int = 0) -> Array:
        """Observe or simulate the trait. Simulation takes sigma = 1, since its prior is improper."""
        sigma = self.sigma or 1.0
        if trait is not None and self.sigma is None:
            sigma = numpyro.sample("sigma", dist.ImproperUniform(dist.constraints.positive, (), ()))
            numpyro.factor("sigma_prior", -jnp.log(sigma))
            numpyro.factor("flat_covariates", (len(basis) - unseen_rows) * jnp.log(sigma))
        offset = 0 if trait is None else (basis @ trait) @ basis
        with numpyro.plate("sample", len(genetic)):
            return numpyro.sample("trait", dist.Normal(offset + sigma * genetic, sigma), obs=trait)


class Probit(Part):
    """P(case) = Phi(covariates + X effects).

    The intercept, and each standardised covariate after those before it, has a Normal(0, covariate_scale) effect.
    """

    covariate_scale: float = setting("the prior standard deviation of covariate effects", 2.5, takes=(Real,))

    def __call__(self, genetic: Array, basis: Array, trait: Array = None) -> Array:
        with numpyro.plate("covariate", len(basis)):
            covariate_effect = numpyro.sample("covariate_effect", dist.Normal(0, self.covariate_scale))
        liability = genetic + len(genetic) ** 0.5 * covariate_effect @ basis
        with numpyro.plate("sample", len(genetic)):
            return numpyro.sample("trait", dist.Bernoulli(logits=log_ndtr(liability) - log_ndtr(-liability)), obs=trait)


Likelihood = Gaussian | Probit


def regression(
    prior: Prior, likelihood: Likelihood, predictors: Predictors, X: Array, basis: Array, trait: Array = None
) -> Array:
    """The whole model.

    Args:
        X: (sample, variant), with the covariates projected out.
        basis: (covariate, sample) orthonormal rows that span the intercept and covariates.
        trait: (sample,), or None to simulate one.
    """
    effects = numpyro.deterministic("relative_effect", prior(predictors))
    if len(X) != predictors.num_samples and isinstance(likelihood, Gaussian):  # a square-root design has fewer rows
        return likelihood(X @ effects, basis, trait, predictors.num_samples - len(X))
    return likelihood(X @ effects, basis, trait)
