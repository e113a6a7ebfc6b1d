"""Simulated studies with a known truth."""

from priorzoo.inputs.simulate.panel import as_source
from priorzoo.inputs.simulate.result import Simulated
from priorzoo.inputs.simulate.settings import require_known, require_within
from priorzoo.inputs.simulate.study import simulate

__all__ = ["Simulated", "as_source", "require_known", "require_within", "simulate"]
