"""The contents of summary.json that every kind of fit has."""

import inspect
import re
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
from numpyro.distributions import Distribution

from priorzoo.inference.results.scales import effect_scale
from priorzoo.inference.results.storage import FORMAT_VERSION
from priorzoo.inputs.data import Data
from priorzoo.models.predictors import Predictors
from priorzoo.models.prior import Prior
from priorzoo.models.settings import Part, describe
from priorzoo.models.zoo import PRIORS, name_of

LIBRARIES = ("priorzoo", "jax", "numpyro", "numpy", "arviz-stats")
CITATION = re.compile(r"\(((?:[a-z]+ )*[A-Z][^()]* (?:19|20)\d\d\b[^()]*)\)")  # a name may start "van de"
_version = cache(version)


def summarise(problems: list[str], found: dict[str, Any], prior: Prior, run: dict[str, Any], data: Data) -> dict:
    """The verdict of the stopping rule, what was `found`, the prior, how the method was `run`, and the data."""
    cited = CITATION.search(" ".join(inspect.cleandoc(type(prior).__doc__ or "").split("\n\n")[0].split()))
    described = {"name": name_of(type(prior)), "definition": repr(prior), "python": _as_python(prior)}
    return {
        "format_version": FORMAT_VERSION,
        "converged": not problems,
        "problems": problems,
        **found,
        "prior": described | {"source": cited[1] if cited else None},
        **run,
        "data": data.record,
        "effect_scale": effect_scale({"data": data.record}),
        "versions": {name: _version(name) for name in LIBRARIES},
    }


def note_defaults(summary: dict[str, Any], prior: Prior, predictors: Predictors) -> dict[str, Any]:
    """A prior at its defaults is repeated as that, since settings that are written out lose digits."""
    if type(prior) in PRIORS.values() and type(prior)().completed(predictors) == prior:
        summary["prior"]["python"] = _as_python(type(prior)())
    return summary


def interval(draws: Any) -> dict[str, float]:
    """The mean, and the range of the middle 95%."""
    lower, upper = np.quantile(draws, [0.025, 0.975])
    return {"mean": float(np.mean(draws)), "lower": float(lower), "upper": float(upper)}


def _as_python(value: Any) -> str:
    """A prior or setting, for a script that imports priorzoo as pz and numpyro.distributions as dist."""
    if not isinstance(value, Part):
        return "dist." * isinstance(value, Distribution) + describe(value)
    settings = ", ".join(f"{name}={_as_python(setting)}" for name, setting in value.settings().items())
    return f"{'pz.' * type(value).__module__.startswith('priorzoo.')}{type(value).__name__}({settings})"
