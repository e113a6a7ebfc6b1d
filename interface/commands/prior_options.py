"""`--prior` and `--set`."""

from pathlib import Path

from priorzoo.inputs.errors import InputError
from priorzoo.models.prior import Prior
from priorzoo.models.zoo import make_prior
from priorzoo.studies.notation import read_kind, read_setting


def read_prior(name: str, assignments: list[str]) -> Prior:
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        key = key.replace("-", "_")
        if not equals or key in settings:
            raise InputError(f"--set takes KEY=VALUE, once for each key, not {assignment!r}.")
        settings[key] = read_setting(key, text, Path())
    return make_prior(read_kind(name, Path()), **settings)
