"""The priors by name."""

from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from priorzoo.inputs.errors import InputError
from priorzoo.models import horseshoes, scale_mixtures, two_group, wide_spikes
from priorzoo.models.many_traits.zoo import MANY_TRAIT_PRIORS
from priorzoo.models.prior import Prior

PRIORS: dict[str, type[Prior]] = {
    "mixed": two_group.Mixed,
    "spike-slab": two_group.SpikeSlab,
    "pve": two_group.PVE,
    "g-prior": two_group.GPrior,
    "ssvs": wide_spikes.SSVS,
    "spike-slab-lasso": wide_spikes.SpikeSlabLasso,
    "spike-slab-t": wide_spikes.SpikeSlabT,
    "group-spike-slab": wide_spikes.GroupSpikeSlab,
    "codata-spike-slab": two_group.CoDataSpikeSlab,
    "bslmm": wide_spikes.BSLMM,
    "ridge": scale_mixtures.Ridge,
    "lasso": scale_mixtures.Lasso,
    "student-t": scale_mixtures.StudentT,
    "strawderman-berger": scale_mixtures.StrawdermanBerger,
    "normal-beta-prime": scale_mixtures.NormalBetaPrime,
    "horseshoe": horseshoes.Horseshoe,
    "horseshoe-plus": horseshoes.HorseshoePlus,
    "regularised-horseshoe": horseshoes.RegularisedHorseshoe,
    "group-lasso": scale_mixtures.GroupLasso,
    "grouped-horseshoe": horseshoes.GroupedHorseshoe,
    "hierarchical-grouped-horseshoe": horseshoes.HierarchicalGroupedHorseshoe,
    "codata-horseshoe": horseshoes.CoDataHorseshoe,
    "r2d2": scale_mixtures.R2D2,
}
ALL_PRIORS = PRIORS | MANY_TRAIT_PRIORS


def make_prior(kind: str | type[Prior], /, **settings: Any) -> Prior:
    """The prior of that name or class with these settings."""
    if isinstance(kind, str):
        name = kind.lower().replace("_", "-")
        if name not in ALL_PRIORS:
            hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name, ALL_PRIORS, 1))
            raise InputError(f"Unknown prior {kind!r}.{hint} The priors are {', '.join(ALL_PRIORS)}.")
        kind = ALL_PRIORS[name]
    known = [declared.name for declared in fields(kind)]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(
            f"The prior {name_of(kind)} has no setting {unknown[0]!r}. It has {', '.join(known) or 'none'}."
        )
    return kind(**settings)


def name_of(kind: type[Prior]) -> str:
    return next((name for name, listed in ALL_PRIORS.items() if listed is kind), kind.__name__)
