"""The prior that fine-mapping uses: any point-mass prior, with a cap on the number of signals."""

from dataclasses import replace
from numbers import Integral

from priorzoo.inputs.errors import InputError
from priorzoo.models.inclusion import Inclusion, Indicators, UniformSize
from priorzoo.models.predictors import Array, Predictors
from priorzoo.models.prior import TwoGroup
from priorzoo.models.settings import setting
from priorzoo.models.two_group import SLAB_SETTINGS, CoDataSpikeSlab, SpikeSlab, visible_slab

WIDEST_SLAB = 3.0
CODATA_SIGNALS = 2


class AtMost(Indicators, Inclusion):
    """Any `inclusion`, with models of more than `max_signals` variants ruled out."""

    max_signals: int = setting("the largest number of signals", 10, takes=(Integral,))

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return getattr(self.inclusion, "needs", frozenset())

    def __call__(self, units: Predictors) -> Array:
        return self.probability(units)

    def size_limit(self) -> int:
        return self.max_signals


def for_locus(prior: TwoGroup, predictors: Predictors, widest: float = WIDEST_SLAB) -> TwoGroup:
    """The prior with what it leaves open set for a locus: sizes equally likely, and a slab that the study can see."""
    given = prior.settings().keys()
    if isinstance(prior, SpikeSlab) and not given & SLAB_SETTINGS:
        information = float(predictors.information) if prior.background else 1.0
        prior = replace(prior, slab_scale=visible_slab(predictors, information, widest))
    if not given & {"inclusion", "expected_signals"}:
        if isinstance(prior, CoDataSpikeSlab):
            prior = replace(prior, expected_signals=min(CODATA_SIGNALS, predictors.count / 2))
        else:
            prior = replace(prior, inclusion=UniformSize())
    return prior.completed(predictors)


def capped(prior: TwoGroup, most: int) -> TwoGroup:
    if isinstance(prior.inclusion, UniformSize | AtMost):
        return replace(prior, inclusion=replace(prior.inclusion, max_signals=most))
    if prior.size_limit() not in (None, most):
        raise InputError(f"{prior.inclusion!r} has a cap of its own, so max_signals does not apply.")
    return replace(prior, inclusion=AtMost(inclusion=prior.inclusion, max_signals=most))
