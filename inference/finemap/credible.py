"""The table of credible sets, at any level and by any definition, from what a saved fit holds."""

import numpy as np
import pandas as pd
import xarray as xr

from priorzoo.inference.finemap import sets
from priorzoo.inputs.errors import InputError

DEFINITIONS = ("signal", "marginal", "any", "all")
MOST_CANDIDATES = 2000
LEAST_PPI = 3e-4


def candidates_of(ppi: np.ndarray) -> np.ndarray:
    """The variants that a signal's set may draw on. A fit keeps their LD, as `ld_variant` and `ld` in its details."""
    order = np.argsort(-ppi, kind="stable")[:MOST_CANDIDATES]
    return np.sort(order[: max(1, np.sum(ppi > LEAST_PPI))])


def credible_sets(
    variants: pd.DataFrame, models: np.ndarray, details: xr.Dataset, coverage: float, definition: str, purity: float
) -> pd.DataFrame:
    """`set variant ppi coverage purity definition`, indexed by the variants' rows. `models` is (..., slot)."""
    if definition not in DEFINITIONS:
        raise InputError(f"Unknown definition {definition!r}. Choose from {', '.join(DEFINITIONS)}.")
    if not (0 < coverage < 1 and 0 <= purity <= 1):
        raise InputError(f"coverage and purity must be between 0 and 1, not {coverage!r} and {purity!r}.")
    models, ppi = models.reshape(-1, models.shape[-1]), variants["ppi"].to_numpy()
    candidates, ld = details["ld_variant"].values, details["ld"].values
    place = np.full(len(ppi) + 1, -1)  # of each variant among the candidates; the last takes the padding
    place[candidates] = np.arange(len(candidates))
    if definition == "any":
        found = [sets.holding_any(models, len(ppi), coverage)]
    elif definition == "all":
        found = [sets.holding_all(models, ppi, coverage)]
    else:
        found = sets.signal_sets(place[models], ppi[candidates], ld, coverage, purity)
        if definition == "marginal":
            found = [sets.by_marginal_sum(members, ppi[candidates], ld, coverage) for members in found]
        found = [candidates[members] for members in found]
    found = [members[np.lexsort((members, -ppi[members]))] for members in found if len(members)]
    if "withheld" in details:  # the variants that could be proxies of a lead which the model lacks
        found = [members for members in found if not np.isin(members, details["withheld"].values).any()]
    covers = sets.covers_all if definition == "all" else sets.covers_any
    purities = [ld[np.ix_(place[own], place[own])].min() if (place[own] >= 0).all() else np.nan for own in found]
    rows, sizes = np.concatenate([np.zeros(0, int), *found]), np.array([len(members) for members in found], int)
    columns = {
        "set": np.repeat(1 + np.arange(len(found)), sizes),
        "variant": variants["variant"].array[rows],
        "ppi": ppi[rows],
        "coverage": np.repeat([covers(models, members) for members in found], sizes),
        "purity": np.repeat(np.array(purities, float).round(5), sizes),
        "definition": definition,
    }
    return pd.DataFrame(columns, rows)
