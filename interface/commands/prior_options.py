"""`--prior` and `--set`."""

import ast
import runpy
from pathlib import Path
from typing import Any

import numpyro.distributions as dist

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import read_inclusion
from priorzoo.models.inclusion import Inclusion
from priorzoo.models.prior import Prior
from priorzoo.models.zoo import make_prior


def read_prior(name: str, assignments: list[str]) -> Prior:
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        key = key.replace("-", "_")
        if not equals or key in settings:
            raise InputError(f"--set takes KEY=VALUE, once for each key, not {assignment!r}.")
        settings[key] = read_inclusion(text) if key == "inclusion" and Path(text).exists() else _value(text)
    return make_prior(_own_prior(name) if ".py:" in name else name, **settings)


def _own_prior(place: str) -> type[Prior]:
    path, _, name = place.rpartition(":")
    if not Path(path).is_file():
        raise InputError(f"The prior's file {path} does not exist.")
    kind = runpy.run_path(path).get(name)
    if not (isinstance(kind, type) and issubclass(kind, Prior)):
        raise InputError(f"{path} defines no prior named {name!r}.")
    return kind


def _value(text: str) -> Any:
    """A number, word or list, or a call of a NumPyro distribution or inclusion model on those. Nothing is run."""
    if text.replace("-", "").isalpha():
        return {"true": True, "false": False}.get(text.lower(), text)
    try:
        return _evaluate(ast.parse(text, mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {text!r} as a number, list or distribution such as Beta(1, 99).") from error


def _evaluate(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _value(node.id.replace("_", "-")) if node.id.isalpha() else node.id
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        return ast.literal_eval(node)
    name, arguments = node.func.id, [_evaluate(argument) for argument in node.args]
    keywords = {str(keyword.arg): _evaluate(keyword.value) for keyword in node.keywords}
    # LogUniform is both: the inclusion model takes keywords alone, and the distribution takes its two ends.
    models = {model.__name__: model for model in Inclusion.__subclasses__()}
    if name in models and not arguments:
        return models[name](**keywords)
    maker = getattr(dist, name, None)
    if maker is None or not name[0].isupper():
        raise InputError(f"Unknown distribution {name!r}. Use NumPyro's names, or {', '.join(models)} for inclusion.")
    return maker(*arguments, **keywords, validate_args=True)
