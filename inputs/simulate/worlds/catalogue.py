"""The worlds by name, and the settings that they share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.machine.threads import one_thread
from priorzoo.inputs.selection.regions import Region, members
from priorzoo.inputs.simulate.settings import MOST_VALUES, require_known, require_within
from priorzoo.inputs.simulate.worlds.biobank import biobank_locus
from priorzoo.inputs.simulate.worlds.modes import opposed_pair, tagged_three
from priorzoo.inputs.simulate.worlds.rare import few_cases, skewed
from priorzoo.inputs.simulate.worlds.structure import (
    SIMULATED_SAMPLES,
    SIMULATED_VARIANTS,
    relatives,
    shared_environment,
    two_populations,
)
from priorzoo.inputs.simulate.worlds.world import World

_one_strong_signal = partial(biobank_locus, signals=1, weakest_z=25, strongest_z=25)
WORLDS: dict[str, Callable[..., World]] = {
    "clean": biobank_locus,
    "infinitesimal": partial(biobank_locus, background=1e-3),
    "borrowed_panel": partial(biobank_locus, background=3e-4, panel_samples=500),
    "meta_analysis": partial(_one_strong_signal, incomplete=0.3),
    "imputed": partial(_one_strong_signal, imputed=0.5),
    "tagged_three": tagged_three,
    "opposed_pair": opposed_pair,
    "relatives": relatives,
    "related_cases": partial(relatives, prevalence=0.3),
    "shared_environment": shared_environment,
    "two_populations": two_populations,
    "skewed": skewed,
    "few_cases": few_cases,
}
FEWEST_SAMPLES = 50


def simulate_world(name: str, seed: int = 0, *, region: str | int | None = None, **settings: Any) -> World:
    """Draw a study that breaks the plain sparse regression in the way that `name` says.

    Args:
        name: clean, infinitesimal, borrowed_panel, meta_analysis, imputed, tagged_three, opposed_pair, relatives,
            related_cases, shared_environment, two_populations, skewed or few_cases.
        region: analyse only this stretch, as in "19:8100000-8400000", or a random one of this many variants. It is
            chosen without a look at the trait, which is the same as with no region.
        settings: the world's sizes and strengths, which the manual lists. The biobank loci and the worlds of
            relatives take `genotypes`, a file, `Data` or matrix, and simulate their own if there is none.

    Returns:
        A `World`. Its `data` is what `fit` and `finemap` take, and `causal` names the signals.
    """
    draw = WORLDS[_known_name(name)]
    parameters = signature(draw).parameters
    defaults = {key: each.default for key, each in parameters.items() if each.kind is each.KEYWORD_ONLY}
    require_known(settings, [*defaults, "region"], f"The world {name}")
    settings = {key: value for key, value in settings.items() if value is not None}
    _check_shared(defaults | settings, holds_genotypes=getattr(draw, "func", draw) is not biobank_locus)
    require_within(Integral, 0, np.inf, seed=seed)
    with one_thread():
        world = draw(np.random.default_rng(seed), **settings)
    if region is None:
        return world
    return replace(world, region=_region(np.random.default_rng([seed, 1]), region, world.variants))


def _known_name(name: Any) -> str:
    spelled = str(name).replace("-", "_")
    require_known([spelled], WORLDS, "priorzoo", "world")
    return spelled


def _check_shared(settings: dict[str, Any], holds_genotypes: bool) -> None:
    """The settings that mean the same in every world that has them."""
    n, p = settings["n"], settings["p"]
    require_within(Integral, FEWEST_SAMPLES, 10**8, n=n)
    require_within(Integral, 2, 10**8, p=p)
    require_within(Integral, 0, np.inf, signals=settings.get("signals"))
    require_within(Real, 0, 1, background=settings.get("background"))
    require_within(Real, 0, 100, effect=settings.get("effect"))
    for key in ("summarised", "as_matrix"):
        if not isinstance(settings.get(key), bool | None):
            raise InputError(f"{key} must be true or false, not {settings[key]!r}.")
    size = (n or SIMULATED_SAMPLES) * (p or SIMULATED_VARIANTS)
    if holds_genotypes and settings.get("genotypes") is None and size > MOST_VALUES:
        raise InputError(f"A world simulates at most {MOST_VALUES:,} genotypes, not {size:,}. Lower n or p.")


def _region(rng: np.random.Generator, region: Any, variants: pd.DataFrame) -> str:
    """The region as text. A random one is a run of neighbours on one chromosome, and all runs are equally likely."""
    if isinstance(region, str):
        members([Region.parse(region)], variants, "the world")
        return region
    require_within(Integral, 1, len(variants), region=region)
    placed = variants[(variants["chromosome"] != "") & (variants["position"] > 0)]
    placed = placed.sort_values(["chromosome", "position"], kind="stable")
    runs = placed.assign(end=placed.groupby("chromosome")["position"].shift(1 - region)).dropna(subset="end")
    if runs.empty:
        raise InputError(f"No chromosome has {region:,} variants with positions, to make a region of.")
    run = runs.iloc[rng.integers(len(runs))]
    return Region.of(run["chromosome"], run["position"], int(run["end"])).name
