"""Settings of priors and their parts: declared once, checked on construction, described for the record."""

import hashlib
import math
from dataclasses import Field, dataclass, field, fields
from numbers import Real
from typing import Any, TypeAlias, dataclass_transform

import jax
import numpy as np
import numpyro
from numpyro.distributions import Distribution

from priorzoo.inputs.errors import InputError
from priorzoo.models.predictors import Array

Hyper: TypeAlias = float | Distribution | None


def hyper(name: str, value: Hyper) -> Array:
    """A hyperparameter: learned under this name if `value` is a distribution, and otherwise fixed at it."""
    return numpyro.sample(name, value) if isinstance(value, Distribution) else value


def setting(
    meaning: str,
    default: Any = None,
    *,
    below: float = math.inf,
    takes: tuple[type, ...] = (Real, Distribution),
    replaces: str | None = None,
) -> Any:
    """Declare a setting whose numbers lie between 0 and `below`, and which may not be given with `replaces`."""
    return field(default=default, metadata={"meaning": meaning, "below": below, "takes": takes, "replaces": replaces})


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Part:
    """An immutable bundle of settings. Subclasses are dataclasses, and compare by value so that they compile once."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, eq=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is None or not declared.metadata:
                continue
            _check(declared, value)
            other = declared.metadata["replaces"]
            if other and getattr(self, other) is not None:
                raise InputError(f"Give {declared.name} or {other}, not both: one is a way to set the other.")

    def settings(self) -> dict[str, Any]:
        """The settings that are in force."""
        values = {declared.name: getattr(self, declared.name) for declared in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def __repr__(self) -> str:
        return describe_call(type(self).__name__, self.settings())

    def __hash__(self) -> int:
        return hash(type(self))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _fingerprint(self) == _fingerprint(other)


def describe_call(name: str, arguments: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={describe(value)}' for key, value in arguments.items())})"


def describe(value: Any) -> str:
    """A setting as one would type it; long arrays by their length."""
    if isinstance(value, Distribution):
        names = [name for name in value.arg_constraints if hasattr(value, name)]
        return describe_call(type(value).__name__, {name: getattr(value, name) for name in names})
    if isinstance(value, Part | str | bool) or callable(value):
        return repr(value)
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        return repr(value)
    if array.ndim == 0:
        return f"{array:.6g}"
    return f"[{', '.join(map(describe, array))}]" if array.size <= 12 else f"<{array.size} values>"


def _fingerprint(value: Any) -> Any:
    if isinstance(value, Part):
        return type(value), [(name, _fingerprint(item)) for name, item in value.settings().items()]
    leaves, structure = jax.tree.flatten(value)
    return structure, [
        (np.shape(leaf), hashlib.sha256(np.ascontiguousarray(leaf).tobytes()).digest())
        if hasattr(leaf, "shape")
        else leaf
        for leaf in leaves
    ]


def _check(declared: Field, value: Any) -> None:
    name, below = declared.name, declared.metadata["below"]
    if not isinstance(value, declared.metadata["takes"]):
        raise InputError(f"{name} cannot be {describe(value)}: it is {declared.metadata['meaning']}.")
    allowed = "above 0" if below == math.inf else f"between 0 and {below:g}"
    if isinstance(value, Distribution):
        low, high = getattr(value.support, "lower_bound", -math.inf), getattr(value.support, "upper_bound", math.inf)
        if value.shape() or value.is_discrete or low < 0 or high > below:
            raise InputError(f"{name} needs a distribution of one continuous number {allowed}, not {describe(value)}.")
    elif not isinstance(value, Part | str | bool):
        numbers = np.asarray(value)
        if numbers.dtype.kind not in "iuf" or not numbers.size or not np.all((numbers > 0) & (numbers < below)):
            raise InputError(f"{name} must be {allowed}, not {describe(value)}.")
