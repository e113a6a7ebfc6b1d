"""Bayesian variable selection for genetics. Names are imported on first use, so that commands start quickly."""

from importlib import import_module
from typing import Any

_HOMES = {
    "inference.torus.fit": ["torus"],
    "inference.torus.result": ["TorusFit"],
    "inputs.torus.cis": ["scan_cis"],
    "inputs.torus.simulate": ["simulate_loci"],
    "diagnostics.torus": ["save_torus"],
    "inputs.errors": ["InputError"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'priorzoo' has no attribute {name!r}")
    return getattr(import_module(f"priorzoo.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
