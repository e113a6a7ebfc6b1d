"""`finemap`: a locus in, a posterior over its small models out."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from priorzoo.inference.finemap.priors import capped, for_locus
from priorzoo.inference.finemap.sampler.tabulate import MOST_SIGNALS
from priorzoo.inference.fitting import default_prior, fit, match_prior
from priorzoo.inference.polygenic.evidence import shortlist
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.setup import describe_variants, set_up
from priorzoo.inference.stepwise import stepwise
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.machine.threads import one_thread
from priorzoo.inputs.many_traits.data import ManyTraitData
from priorzoo.models.prior import Prior, TwoGroup
from priorzoo.models.zoo import make_prior

INTERRUPTED = "The fit was interrupted"
FIRST_CAP = 10
PRESSING = 0.3  # a posterior with more mass than this at its cap is fitted again with a higher one
PLAUSIBLE = 0.05  # a lower cap stands if the models within it keep this much, and no credible set is lost
# Past this PVE an effect can outgrow the default slab, and would then be split among its proxies as several signals.
OVERWHELMING, OVERWHELMING_SLAB = 0.9, 1000.0


def finemap(data: Data, prior: Prior | str | None = None, *, max_signals: int | None = None, **options: Any) -> Fit:
    """The posterior over models of a few variants, with a credible set for each signal.

    By default::

        number of signals ~ Uniform{0, ..., max_signals},  each model of one size equally likely
        signal_j | included_j ~ Normal(0, sd=slab_scale),  slab_scale ~ LogUniform(3 / sqrt(n), 3)
        effect_j = signal_j + a polygenic `Background`, which is zero with probability 1/2

    If the variants explain over 90% of a continuous trait, the slab's upper end is 1000.

    Args:
        data: a `Data` or `SummaryData`.
        prior: by default "mixed", or "codata-spike-slab" with a background if the study has annotations. Settings that
            it leaves open take the values above. One with no point mass is fitted as by `fit`, and gives no sets.
        max_signals: by default 10, doubled for as long as that reveals more signals. A cap that is given is kept,
            and if it hides a signal the fit says so and does not count as converged.
        options: those of `fit`.
    """
    if not isinstance(data, Data):
        raise InputError(f"finemap takes a Data or a SummaryData, not a {type(data).__name__}.")
    if isinstance(data, ManyTraitData):
        raise InputError("finemap takes one trait at a time. Use fit to borrow strength between traits.")
    if max_signals is not None and not (isinstance(max_signals, Integral) and max_signals >= 1):
        raise InputError(f"max_signals must be a whole number of at least 1, not {max_signals!r}.")
    name, settings = default_prior(options.get("method", "auto"), data.annotations is not None, is_locus=True)
    prior = match_prior(prior or make_prior(name, **settings), data)
    if not isinstance(prior, TwoGroup):
        if max_signals is not None:
            raise InputError("max_signals needs a prior with a point mass on each variant, such as spike-slab.")
        return fit(data, prior, **options)
    if max_signals and prior.size_limit() not in (None, max_signals):
        raise InputError(f"max_signals is {max_signals}, but the prior's own cap is {prior.size_limit()}.")
    given = max_signals or prior.size_limit()
    predictors = describe_variants(data, options.get("standardize", True), options.get("intercept", True))
    usual, cap = for_locus(prior, predictors), given or FIRST_CAP
    result = fit(data, capped(usual, cap), **options)
    is_overwhelming = result.pve["mean"] > OVERWHELMING and not data.binary and not was_interrupted(result)
    prior = for_locus(prior, predictors, OVERWHELMING_SLAB) if is_overwhelming else usual
    if is_overwhelming and prior != usual:
        result = fit(data, capped(prior, cap), **options)
    result, cap, problem = _raise_cap(data, prior, result, cap, bool(given), options)

    problems = result.summary["problems"] + ([problem] if problem else [])
    sizes, models = result.model_size.tolist(), result.top_models(20)
    found = {"max_signals": int(cap), "num_signals": sizes, "num_credible_sets": _num_sets(result)}
    return replace(
        result,
        summary=result.summary | {"converged": not problems, "problems": problems, "finemap": found},
        tables=result.tables | {"configurations": models.assign(variants=models["variants"].map(" ".join))},
    )


def _raise_cap(
    data: Data, prior: TwoGroup, result: Fit, cap: int, is_fixed: bool, options: dict[str, Any]
) -> tuple[Fit, int, str | None]:
    """Double the cap for as long as that reveals signals. Returns the fit to keep, its cap, and any problem."""
    clear = _clear_signals(data, result)
    while cap < data.num_variants and not was_interrupted(result):
        if result.model_size.get(cap, 0) <= PRESSING and clear <= cap:
            break
        if cap >= MOST_SIGNALS:
            advice = "Split it, or use fit for a polygenic trait."
            return result, cap, f"The locus seems to hold more than {cap} signals. {advice}"
        higher = max(FIRST_CAP, 2 * cap)
        while higher < clear:
            higher *= 2
        wider = fit(data, capped(prior, higher), **options)
        if was_interrupted(wider):
            return result, cap, f"{INTERRUPTED} before it could tell whether the cap of {cap} hides signals."
        if _num_sets(wider) <= _num_sets(result) and wider.model_size[: cap + 1].sum() > PLAUSIBLE:
            break
        if is_fixed:
            problem = (
                f"The cap of {cap} hides signals: with a cap of {higher}, {wider.summary['model_size']['mean']:.1f} "
                f"are expected and {_num_sets(wider)} get a credible set. Raise max_signals, or leave it out."
            )
            return result, cap, problem
        result, cap = wider, higher
    return result, cap, None


def _clear_signals(data: Data, result: Fit) -> int:
    """How many signals stepwise regression finds, if the fit probably has a background; otherwise zero.

    More signals than the cap allows can pass for a background, and the posterior then does not press on the cap.
    """
    if "has_background" not in (posterior := result.draws["posterior"]) or posterior["has_background"].mean() < 0.5:
        return 0
    sigma = result.summary["known_sigma"]
    with one_thread():
        problem = set_up(data, True, result.summary["intercept"], sigma).problem
        return len(stepwise(shortlist(problem, learns_sigma=sigma is None).plain)[0])


def was_interrupted(result: Fit) -> bool:
    """Whether Ctrl-C cut the fit short, so that no more should be started."""
    return any(problem.startswith(INTERRUPTED) for problem in result.summary["problems"])


def _num_sets(result: Fit) -> int:
    return result.tables["credible_sets"]["set"].nunique() if "credible_sets" in result.tables else 0
