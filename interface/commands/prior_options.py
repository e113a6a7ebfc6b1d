"""`--prior` and `--set`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from priorzoo.inference.fitting import default_prior
from priorzoo.inputs.errors import InputError
from priorzoo.models.prior import Prior
from priorzoo.models.zoo import make_prior
from priorzoo.studies.notation import read_kind, read_setting


def choose_prior(args: Namespace, is_locus: bool) -> Prior:
    """The prior that is named, or else the default one, with the settings that are given."""
    name, defaults = (args.prior, {}) if args.prior else default_prior(args.method, bool(args.annotations), is_locus)
    prior = read_prior(name, args.set, defaults)
    for need in ("groups", "annotations"):
        if getattr(args, need) and need not in prior.required():
            raise InputError(f"The prior {name} does not use --{need}. See priorzoo priors for those that do.")
    return prior


def read_prior(name: str, assignments: list[str], defaults: dict[str, Any] | None = None) -> Prior:
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        key = key.replace("-", "_")
        if not equals or key in settings:
            raise InputError(f"--set takes KEY=VALUE, once for each key, not {assignment!r}.")
        settings[key] = read_setting(key, text, Path())
    return make_prior(read_kind(name, Path()), **(defaults or {}) | settings)
