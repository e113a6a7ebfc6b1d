"""Checks on the settings that describe a simulation."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from priorzoo.inputs.errors import InputError

MOST_VALUES = 2**28  # in a table of variants or samples by traits or annotations


def require_within(kind: type, least: float, most: float, **settings: Any) -> None:
    """Stop at a setting that is given and is not such a number."""
    for name, value in settings.items():
        number: Any = value
        if value is not None and (isinstance(value, bool) or not (isinstance(value, kind) and least <= number <= most)):
            bounds = f"of at least {least:,}" if most == np.inf else f"from {least:,} to {most:,}"
            raise InputError(f"{name} must be a {'whole ' * (kind is Integral)}number {bounds}, not {value!r}.")


def require_known(given: Iterable[Any], known: Iterable[str], what: str, kind: str = "setting") -> None:
    known = sorted(set(known))
    for key in given:
        if key not in known:
            hint = "".join(f" Did you mean {close}?" for close in get_close_matches(str(key), known, 1))
            raise InputError(
                f"{what} has no {kind} {key!r}.{hint} There {'are ' + ', '.join(known) if known else 'is none'}."
            )


def refuse_idle(in_force: bool, main: str, **settings: Any) -> None:
    for name, value in settings.items():
        if value is not None and not in_force:
            raise InputError(f"{name} applies only with {main}.")
