"""The likelihood's block. Whatever the likelihood, the other blocks see a linear regression with known noise."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr, ndtr, ndtri

from priorzoo.inference.kernels.problem import Problem
from priorzoo.models.likelihood import Gaussian, Likelihood, Probit
from priorzoo.models.predictors import Array


class Response(NamedTuple):
    """The working regression. All vectors are (sample,).

    Attributes:
        target: what the variants have to explain, with the covariates projected out.
        residual: target - X effects.
        offset: the part of a liability that the intercept, the covariates and any kinship make.
        beyond: a number, what the offset and the liabilities' part in the basis add to the sum of squares.
    """

    target: Array
    residual: Array
    sigma: Array
    offset: Array
    beyond: Array

    @property
    def genetic(self) -> Array:
        return self.target - self.residual

    def rescaled(self, part: Array, factor: Array) -> "Response":
        """After the effects behind `part` of the genetic values are multiplied by `factor`."""
        return self._replace(residual=self.residual + (1 - factor) * part)


def learns_sigma(likelihood: Likelihood) -> bool:
    return isinstance(likelihood, Gaussian) and likelihood.sigma is None


def moves_sigma(likelihood: Likelihood) -> bool:
    """Liabilities have a working sigma, which lets their scale and the effects' move together (Liu and Wu 1999)."""
    return isinstance(likelihood, Probit) or learns_sigma(likelihood)


def freedom_of(likelihood: Likelihood, problem: Problem) -> int:
    """The terms in the residual sum of squares and in `Response.beyond`."""
    return problem.degrees_of_freedom + 2 * len(problem.basis) * isinstance(likelihood, Probit)


def first_response(likelihood: Likelihood, problem: Problem) -> Response:
    """With all effects at zero."""
    target, offset, sigma, beyond = problem.trait, jnp.zeros_like(problem.trait), 1.0, 0.0
    if isinstance(likelihood, Probit):
        # The liabilities are not drawn yet, so `beyond` stands for their whole sum of squares.
        target, offset, beyond = offset, offset + ndtri(problem.trait.mean()), len(offset)
    elif likelihood.sigma is not None:
        sigma = likelihood.sigma
    return Response(target, target, jnp.asarray(sigma, float), offset, jnp.asarray(beyond, float))


def update_sigma(
    likelihood: Likelihood, response: Response, problem: Problem, energy: Array, count: Array, key: Array
) -> Response:
    """The `count` effects have `energy` = sum of (effect / prior scale)^2."""
    if not moves_sigma(likelihood):
        return response
    freedom = freedom_of(likelihood, problem) + count
    return response._replace(sigma=draw_sigma(response.residual, energy + response.beyond, freedom, key))


def draw_sigma(residual: Array, energy: Array, freedom: Array, key: Array) -> Array:
    return jnp.sqrt((jnp.sum(residual**2) + energy) / (2 * jax.random.gamma(key, freedom / 2)))


def update_liabilities(
    likelihood: Likelihood, response: Response, problem: Problem, key: Array
) -> tuple[Response, Array]:
    """Albert and Chib (1993, JASA 88:669). X is orthogonal to the basis, so its coefficients are independent of it.

    The working sigma goes back to 1, and the caller must multiply the effects by the factor that is returned.
    """
    if not isinstance(likelihood, Probit):
        return response, 1.0
    liability_key, covariate_key = jax.random.split(key)
    sign, genetic, basis = 2 * problem.trait - 1, response.genetic / response.sigma, problem.basis
    offset, familial = response.offset / response.sigma, 0.0
    if kinship := problem.kinship:
        familial = kinship.draw(genetic, response.residual / response.sigma, jax.random.fold_in(key, 0))
        offset = jnp.sum(basis * offset, axis=1) @ basis + familial
    mean = genetic + offset
    tail = jax.random.uniform(liability_key, sign.shape) * ndtr(sign * mean)
    liability = mean - sign * ndtri(jnp.maximum(tail, 1e-300))
    coordinates = jnp.sum(basis * liability, axis=1)
    variance = 1 / (1 + 1 / (len(sign) * likelihood.covariate_scale**2))
    drawn = variance * coordinates + variance**0.5 * jax.random.normal(covariate_key, coordinates.shape)
    target = liability - coordinates @ basis
    target = kinship.whiten(target) if kinship else target
    beyond = jnp.sum((coordinates - drawn) ** 2 + (1 / variance - 1) * drawn**2)
    return Response(target, target - genetic, jnp.ones(()), drawn @ basis + familial, beyond), 1 / response.sigma


def sparse_share(sparse: Array, background: Array) -> Array:
    """The included variants' share of the genetic variance, from the sums of squares of the two parts."""
    return sparse / (sparse + background + 1e-300)


def realised_pve(explained: Array, freedom: Array, sigma: Array) -> Array:
    """The share of the variance left by the covariates that genetic values with this sum of squares have."""
    return explained / (explained + freedom * sigma**2)


def normal_log_likelihood(misfit: Array, freedom: Array, sigma: Array) -> Array:
    """Of a residual with this sum of squares."""
    return -(freedom * jnp.log(2 * jnp.pi * sigma**2) + misfit / sigma**2) / 2


def describe_fit(likelihood: Likelihood, problem: Problem, genetic: Array, offset: Array, sigma: Array) -> dict:
    """The likelihood's part of a draw."""
    freedom, predictor = problem.degrees_of_freedom, genetic + offset
    draw = {"pve": realised_pve(jnp.sum(genetic**2), freedom, sigma), "linear_predictor": predictor.astype(jnp.float32)}
    if isinstance(likelihood, Probit):
        return draw | {"log_likelihood": jnp.sum(log_ndtr((2 * problem.trait - 1) * predictor))}
    draw["log_likelihood"] = normal_log_likelihood(jnp.sum((problem.trait - genetic) ** 2), freedom, sigma)
    return draw | ({"sigma": sigma} if learns_sigma(likelihood) else {})
