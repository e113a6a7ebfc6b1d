"""Priors and their settings as users type them, in a study file or on the command line."""

import ast
import runpy
from os.path import exists  # unlike Path's, it takes a text too long to name a file
from pathlib import Path
from typing import Any

import numpyro.distributions as dist

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import read_inclusion
from priorzoo.models.background import Background
from priorzoo.models.inclusion import Inclusion
from priorzoo.models.prior import Prior


def read_kind(name: str, folder: Path) -> str | type[Prior]:
    """The name of a prior, or the class that FILE.py:CLASS stands for."""
    return _own_prior(str(folder / name)) if ".py:" in name else name


def read_setting(key: str, text: str, folder: Path) -> Any:
    return read_inclusion(folder / text) if key == "inclusion" and exists(folder / text) else _value(text)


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
    except Exception as error:  # a distribution that is given the wrong arguments may raise anything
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
    if name in (parts := models | {"Background": Background}) and not arguments:
        return parts[name](**keywords)
    maker = getattr(dist, name, None)
    if maker in (None, dist.Distribution) or not name[0].isupper():
        raise InputError(f"Unknown distribution {name!r}. Use NumPyro's names, or {', '.join(models)} for inclusion.")
    return maker(*arguments, **keywords, validate_args=True)
