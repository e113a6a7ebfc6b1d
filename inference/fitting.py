"""`fit`: a study and a prior in, a labelled posterior out."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from priorzoo.inference.chains.driver import Limits, sample
from priorzoo.inference.exact import enumerate_models
from priorzoo.inference.finemap.finishing import finish
from priorzoo.inference.finemap.sampler.running import sample_locus
from priorzoo.inference.kernels.compiling import numerics
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.response import moves_sigma
from priorzoo.inference.methods import METHODS, choose_kernel
from priorzoo.inference.normal_scores import needs_normal_scores, on_normal_scores
from priorzoo.inference.polygenic.axes import axes_of
from priorzoo.inference.polygenic.effects import with_background
from priorzoo.inference.polygenic.structure import allowing_for_structure
from priorzoo.inference.posterior import Posterior
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.labelling import label
from priorzoo.inference.separation import refuse_separation
from priorzoo.inference.setup import Setup, set_up
from priorzoo.inference.square_root import through_square_root
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples
from priorzoo.inputs.machine.threads import one_thread
from priorzoo.inputs.many_traits.data import ManyTraitData
from priorzoo.inputs.summary.data import SummaryData
from priorzoo.models.likelihood import Gaussian, Likelihood, Probit
from priorzoo.models.prior import Prior, TwoGroup
from priorzoo.models.zoo import make_prior

# From these sizes a GPU is faster, for NUTS and for the tuned kernels. A tall continuous trait is compressed first.
GPU_GENOTYPES, GPU_SAMPLES = 500_000, 300_000


def fit(
    data: Data,
    prior: Prior | str | None = None,
    *,
    method: str = "auto",
    seed: int = 0,
    chains: int = 4,
    tolerance: float = 0.02,
    max_steps: int | None = None,
    max_seconds: float | None = None,
    standardize: bool = True,
    intercept: bool = True,
    sigma: float | None = None,
    transform: bool | None = None,
    progress: bool | None = None,
    checkpoints: str | Path | None = None,
) -> Fit:
    """Sample the posterior of a sparse regression until it has converged.

    Args:
        prior: a prior, or the name of one at its defaults. By default "mixed"; with annotations,
            "codata-spike-slab" with a background; and for many traits, "hotspot".
        method: "gibbs" for the tuned kernels, "nuts" for NumPyro's own samplers, "exact" to list every model, or
            "auto" for the tuned kernel wherever the prior has one. Many traits have "gibbs" and "variational".
        tolerance: the Monte Carlo error that every PPI or weight must fall under.
        max_steps: the budget of one chain after warm-up. By default it is generous, and follows the study's size.
        max_seconds: a limit on time. If it is reached, the seed no longer fixes the result.
        standardize: false to put the prior on effects per allele, not per standard deviation of the genotype.
        intercept, sigma: drop the intercept and give the residual standard deviation, for normal means.
        transform: whether to fit the trait's normal scores. By default a prior with a background does so if the noise
            is so skewed or heavy-tailed that it would make false signals of the rarest variants.
        progress: whether to show a bar; by default, only on a terminal.
        checkpoints: a folder in which a sampler saves its progress each minute, and from which the same fit resumes.
    """
    if not isinstance(data, Data):
        raise InputError(f"fit takes a Data, from priorzoo.load or priorzoo.Data, not a {type(data).__name__}.")
    if prior is None:
        name, settings = default_prior(method, data.annotations is not None)
        prior = "hotspot" if isinstance(data, ManyTraitData) else make_prior(name, **settings)
    prior = match_prior(prior, data)
    if method not in METHODS and not isinstance(data, ManyTraitData):
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    _require_at_least(Integral, seed=(seed, 0), chains=(chains, 2), max_steps=(max_steps, 1))
    _require_at_least(Real, tolerance=(tolerance, 1e-6), max_seconds=(max_seconds, 1e-3), sigma=(sigma, 1e-300))
    limits = Limits(chains, tolerance, max_steps, max_seconds, checkpoints)
    if isinstance(data, ManyTraitData):
        from priorzoo.inference.many_traits.fitting import fit_many_traits

        if sigma is not None or not intercept or transform:
            raise InputError("sigma, intercept and transform do not apply to many traits.")
        return fit_many_traits(data, prior, method, seed, limits, standardize, progress)
    if sigma is not None and data.binary:
        raise InputError("sigma does not apply to a binary trait, whose liability has a residual variance of 1.")
    if transform and (data.binary or isinstance(data, SummaryData)):
        raise InputError("Only a continuous trait with individual values can be transformed.")
    if data.binary:
        refuse_separation(data)
    sigma = sigma or data.known_sigma
    likelihood = Probit() if data.binary else Gaussian(sigma=None if sigma is None else 1.0)

    wide = (
        data.genotypes.codes.size >= GPU_GENOTYPES
        if method == "nuts"
        else data.binary and data.num_samples >= GPU_SAMPLES
    )
    with numerics(wide), one_thread():
        setup = set_up(data, standardize, intercept, sigma)
        prior = prior.completed(setup.problem.predictors)
        is_plain = data.binary or sigma or not intercept or isinstance(data, SummaryData)
        if transform or transform is None and prior.polygenic and not is_plain and needs_normal_scores(setup.problem):
            data = on_normal_scores(data, setup.problem)
            setup = set_up(data, standardize, intercept, sigma)
        run = partial(_run, prior, likelihood, method, seed, limits, progress)
        posterior, method, structure = allowing_for_structure(run, data, setup, prior, moves_sigma(likelihood))
        options = {"method": method, "seed": int(seed), "chains": len(posterior.chain_moments), "tolerance": tolerance}
        options |= {"standardize": standardize, "intercept": intercept, "known_sigma": sigma, "max_steps": max_steps}
        options["transform"] = transform
        return finish(label(posterior, data, prior, setup, options | structure), data, setup.problem.design)


def default_prior(method: str, annotated: bool = False, is_locus: bool = False) -> tuple[str, dict[str, Any]]:
    """The name and settings of the prior for one trait, if none is named. Listing every model allows no background."""
    if method == "exact":
        return "spike-slab" if is_locus else "pve", {}
    return ("codata-spike-slab", {"background": True}) if annotated else ("mixed", {})


def _run(
    prior: Prior, likelihood: Likelihood, method: str, seed: int, limits: Limits, progress: bool | None, setup: Setup
) -> tuple[Posterior, str]:
    """The posterior, and the method that gave it."""
    if method == "exact":
        return enumerate_models(prior, likelihood, setup.problem, seed), method
    if method == "auto" and (found := sample_locus(prior, likelihood, setup, seed, limits, progress)):
        return found, "locus"
    kernel, binary = choose_kernel(prior, likelihood, setup.problem.predictors, method), isinstance(likelihood, Probit)
    if not kernel.tuned and setup.problem.kinship:
        raise InputError("NUTS cannot allow for the kinship of cases and controls. Use a prior with a tuned kernel.")

    def run(problem: Problem) -> Posterior:
        if not (kernel.tuned and isinstance(prior, TwoGroup) and prior.has_background):
            return sample(kernel, problem, seed, limits, progress)
        axes = axes_of(problem.design, needs_vectors=binary)
        signals = sample(kernel, problem._replace(extras=axes), seed, limits, progress)
        return with_background(signals, problem, axes, binary, seed)

    return through_square_root(run, setup, likelihood), "gibbs" if kernel.tuned else "nuts"


def _require_at_least(kind: Any, **options: tuple[Any, float]) -> None:
    for name, (value, least) in options.items():
        if value is not None and not (isinstance(value, kind) and value >= least):
            raise InputError(
                f"{name} must be a {'whole ' * (kind is Integral)}number of at least {least:g}, not {value!r}."
            )


def match_prior(prior: Any, data: Data | None) -> Prior:
    """The prior or that of this name, with inclusion probabilities that are labelled lined up with the study's."""
    prior = make_prior(prior) if isinstance(prior, str) else prior
    given = getattr(prior, "inclusion", None)
    if not isinstance(prior, Prior):
        raise InputError(f"The prior must be a name or an instance such as priorzoo.Horseshoe(), not {prior!r}.")
    if data is None or not isinstance(given, pd.Series):
        return prior
    groups = data.groups if "groups" in prior.needs else None
    wanted = pd.Index(data.variants["variant"] if groups is None else groups.categories)
    given = given.set_axis(given.index.astype(str))
    given = given[given.index.isin(wanted)]
    if given.index.has_duplicates:
        raise InputError(f"inclusion has more than one value for {examples(given.index[given.index.duplicated()])}.")
    if len(absent := wanted.difference(given.index)):
        raise InputError(
            f"inclusion has no value for {len(absent):,} of the study's {len(wanted):,}: {examples(absent)}."
        )
    settings: dict[str, Any] = {"inclusion": given[wanted].to_numpy(float)}
    return replace(prior, **settings)
