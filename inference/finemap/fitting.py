"""`finemap`: a locus in, a posterior over its small models out."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from priorzoo.inference.finemap.priors import capped, for_locus
from priorzoo.inference.finemap.sampler.tabulate import MOST_SIGNALS
from priorzoo.inference.fitting import fit, match_prior
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.setup import describe_variants
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.models.prior import Prior, TwoGroup

INTERRUPTED = "The fit was interrupted"
FIRST_CAP = 10
PRESSING = 0.3  # a posterior with more mass than this at its cap is fitted again with a higher one


def finemap(data: Data, prior: Prior | str | None = None, *, max_signals: int | None = None, **options: Any) -> Fit:
    """The posterior over models of a few variants, with a credible set for each signal.

    By default::

        number of signals ~ Uniform{0, ..., max_signals},  each model of one size equally likely
        effect_j | included_j ~ Normal(0, sd=slab_scale),  slab_scale ~ LogUniform(3 / sqrt(n), 3)

    Args:
        data: a `Data` or `SummaryData`.
        prior: by default "spike-slab", or "codata-spike-slab" if the study has annotations. Settings that it leaves
            open take the values above. A prior with no point mass is fitted as `fit` would, and gives no sets.
        max_signals: by default 10, doubled for as long as that reveals more signals. A cap that is given is kept,
            and if it hides a signal the fit says so and does not count as converged.
        options: those of `fit`.
    """
    if not isinstance(data, Data):
        raise InputError(f"finemap takes a Data or a SummaryData, not a {type(data).__name__}.")
    if max_signals is not None and not (isinstance(max_signals, Integral) and max_signals >= 1):
        raise InputError(f"max_signals must be a whole number of at least 1, not {max_signals!r}.")
    prior = match_prior(prior or ("spike-slab" if data.annotations is None else "codata-spike-slab"), data)
    if not isinstance(prior, TwoGroup):
        if max_signals is not None:
            raise InputError("max_signals needs a prior with a point mass on each variant, such as spike-slab.")
        return fit(data, prior, **options)
    if max_signals and prior.size_limit() not in (None, max_signals):
        raise InputError(f"max_signals is {max_signals}, but the prior's own cap is {prior.size_limit()}.")
    given = max_signals or prior.size_limit()
    predictors = describe_variants(data, options.get("standardize", True), options.get("intercept", True))
    prior = for_locus(prior, predictors)

    most, problem = given or FIRST_CAP, None
    result = fit(data, capped(prior, most), **options)
    while most < data.num_variants and result.model_size.get(most, 0) > PRESSING and not was_interrupted(result):
        if most >= MOST_SIGNALS:
            problem = f"The locus seems to hold more than {most} signals. Split it, or use fit for a polygenic trait."
            break
        higher = max(FIRST_CAP, 2 * most)
        wider = fit(data, capped(prior, higher), **options)
        if was_interrupted(wider):
            problem = f"{INTERRUPTED} before it could tell whether the cap of {most} hides signals."
            break
        if _num_sets(wider) <= _num_sets(result) and wider.model_size[: most + 1].sum() > 0.05:
            break
        if given:
            problem = (
                f"The cap of {most} hides signals: with a cap of {higher}, {wider.summary['model_size']['mean']:.1f} "
                f"are expected and {_num_sets(wider)} get a credible set. Raise max_signals, or leave it out."
            )
            break
        most, result = higher, wider
    problems = result.summary["problems"] + [problem] * bool(problem)
    sizes = result.model_size.tolist()
    found = {"max_signals": int(most), "num_signals": sizes, "num_credible_sets": _num_sets(result)}
    models = result.top_models(20)
    return replace(
        result,
        summary=result.summary | {"converged": not problems, "problems": problems, "finemap": found},
        tables=result.tables | {"configurations": models.assign(variants=models["variants"].map(" ".join))},
    )


def was_interrupted(result: Fit) -> bool:
    """Whether Ctrl-C cut the fit short, so that no more should be started."""
    return any(problem.startswith(INTERRUPTED) for problem in result.summary["problems"])


def _num_sets(result: Fit) -> int:
    return result.tables["credible_sets"]["set"].nunique() if "credible_sets" in result.tables else 0
