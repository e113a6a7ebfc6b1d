"""The priors for many traits by name."""

from priorzoo.models.many_traits import hotspots, tissues
from priorzoo.models.prior import Prior

MANY_TRAIT_PRIORS: dict[str, type[Prior]] = {
    "hotspot": hotspots.Hotspot,
    "shared-beta": hotspots.SharedBeta,
    "spike-beta": hotspots.SpikeBeta,
    "independent": hotspots.Independent,
    "multiplicative": hotspots.Multiplicative,
    "multi-horseshoe": hotspots.MultiHorseshoe,
    "row-spike-slab": tissues.RowSpikeSlab,
    "cross-tissue": tissues.CrossTissue,
}
