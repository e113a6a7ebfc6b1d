"""What the methods are tried on: simulated replicates with a truth, or the folds of a real trait."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from dask.base import tokenize

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.genotypes import centre
from priorzoo.inputs.many_traits.data import ManyTraitData
from priorzoo.inputs.simulate import Simulated, as_source, require_known, simulate
from priorzoo.inputs.simulate.worlds import World, simulate_world
from priorzoo.inputs.torus.simulate import SimulatedLoci, simulate_loci

WHOLE = 0  # the replicate of a real trait that has all the samples
LOCI_SETTINGS = {"loci": "num_loci", "n": "num_samples", "p": "num_variants", "enrichment": "slope"}
LOCI_SETTINGS |= {name: name for name in ("intercept", "annotated", "effect_sd", "genotypes")}


class Holdout(NamedTuple):
    """Samples to predict: codes (variant, sample), covariates (sample, covariate) and traits (sample, column)."""

    codes: np.ndarray
    covariates: np.ndarray
    traits: np.ndarray


@dataclass(frozen=True, eq=False)
class Trial:
    """One data set, held in memory so that it can travel to a worker.

    Its regressions are called columns: one trait, each of many traits, or each locus.

    Attributes:
        effects, causal: (variant, column) the truth, if there is one. A binary trait's are on the probit scale.
        pve: (column,) the realised share of the variance.
    """

    data: Any  # a Data, SimulatedLoci, or a World, which holds its own truth
    holdout: Holdout | None = None
    effects: np.ndarray | None = None
    causal: np.ndarray | None = None
    pve: np.ndarray | None = None

    @property
    def kind(self) -> str:
        return {SimulatedLoci: "loci", ManyTraitData: "traits", World: "world"}.get(type(self.data), "trait")

    @property
    def codata(self) -> set[str]:
        names = ("groups", "annotations") if self.kind == "trait" else ()
        return {name for name in names if getattr(self.data, name) is not None}

    def columns(self) -> Iterator[tuple[Data, Holdout | None]]:
        """Each regression on its own. A world has none if its input is refused."""
        if self.kind == "trait":
            yield self.data, self.holdout
        elif self.kind == "world":
            with suppress(InputError):
                yield self.data.data, None
        elif self.kind == "loci":
            for locus, trait in enumerate(self.data.expression):
                yield Data(self.data.genotypes(locus), trait), None
        else:
            for column, trait in enumerate(self.data.traits.to_numpy().T):
                own = self.holdout and self.holdout._replace(traits=self.holdout.traits[:, [column]])
                yield Data(self.data.genotypes.codes.T, trait, variants=self.data.variants), own

    def variances(self) -> np.ndarray:
        """Of the genotypes: (variant, column), or (variant, 1) where the columns share them."""
        if self.kind != "loci":
            return self.data.genotypes.variances[:, None]
        regions = self.data.regions.var(axis=1)
        return regions[np.arange(len(self.data.effects)) % len(regions)].T

    def unit_genotypes(self, variants: np.ndarray, column: int = 0) -> np.ndarray:
        """(k, sample), centred and of length 1, so that their products are correlations."""
        if self.kind == "loci":
            codes = self.data.genotypes(column).T[variants]
            centred = centre(codes, codes.mean(axis=1))
        else:
            centred = self.data.genotypes.centred(variants)
        return centred / np.linalg.norm(centred, axis=1, keepdims=True)

    @cached_property
    def token(self) -> str:
        """It changes with anything that a fit or its scores depend on."""
        data = self.data
        if self.kind == "loci":
            parts = [data.regions, data.expression, data.marks, data.coefficients]
        elif self.kind == "world":
            tables = [table.to_csv() for table in (data.variants, data.statistics) if table is not None]
            parts = [*tables, data.codes, data.trait, data.ld, data.region, data.causal_rows, data.causal_ld]
        else:
            parts = [data.genotypes.codes, data.traits.to_numpy() if self.kind == "traits" else data.trait, data.binary]
            parts += [data.covariates.to_numpy(), data.samples.to_numpy(str), data.variants.to_csv()]
            parts += [None if data.groups is None else data.groups.codes, np.asarray(data.annotations)]
        return tokenize(*parts, *(self.holdout or ()), self.effects, self.causal, self.pve)


@dataclass(frozen=True, eq=False)
class Scenario:
    """`draw` makes the trial of a replicate from its number and seed.

    Attributes:
        methods: the names of those to try, or None for all that apply.
        real: whether the replicates are folds, after one with all the samples.
    """

    description: str
    replicates: range
    draw: Callable[[int, int], Trial]
    methods: list[str] | None
    real: bool = False


def simulator(settings: dict[str, Any]) -> Callable[[int], Any]:
    """From a seed to the study that these settings of a scenario describe."""
    function: Callable
    if "world" in settings:
        settings = dict(settings)
        function = partial(simulate_world, settings.pop("world"))
        if fixed := settings.keys() & {"name", "seed"}:
            raise InputError(f"A world has no setting {min(fixed)!r}.")
    elif "loci" in settings:
        require_known(settings, LOCI_SETTINGS, "A design of loci")
        function = simulate_loci
        settings = {LOCI_SETTINGS[key]: value for key, value in settings.items()}
    else:
        require_known(settings, [*signature(simulate).parameters.keys() - {"seed"}, "loci", "world"], "A simulation")
        if "pve" not in settings:
            raise InputError("A simulation needs signals and pve, or loci, or a world.")
        function = simulate
    if "genotypes" in settings:
        settings = settings | {"genotypes": as_source(settings["genotypes"])}
    return lambda seed: function(**settings, seed=seed)


def simulated_trial(study: Any) -> Trial:
    if isinstance(study, World):
        return Trial(study)
    if isinstance(study, SimulatedLoci):
        return Trial(study, None, study.effects.T, study.effects.T != 0)
    if not isinstance(study, Simulated):
        raise InputError(
            f"A scenario must return what simulate, simulate_loci or simulate_world does, not a {type(study).__name__}."
        )
    data, test = study.data, study.test
    effects, causal = (np.reshape(np.asarray(x), (data.num_variants, -1)) for x in (study.effects, study.causal))
    blocks = data.genotypes.blocks()
    genetic = np.var(sum(data.genotypes.centred(block).T @ effects[block] for block in blocks), axis=0)
    holdout = None
    if test is not None:
        traits = test.traits.to_numpy() if isinstance(test, ManyTraitData) else test.trait[:, None]
        holdout = Holdout(test.source.read(test.rows, _kept(data)), test.covariates.to_numpy(), traits)
    pve = genetic / (genetic + study.residual_sd**2)
    return Trial(data, holdout, effects / study.residual_sd if data.binary else effects, causal, pve)


def fold_trial(data: Data, folds: np.ndarray, fold: int) -> Trial:
    """The samples outside a fold, with those in it held out. `folds` (sample,) counts from 1, so `WHOLE` has all."""
    inside, codes, covariates = folds == fold, data.genotypes.codes, data.covariates.to_numpy()
    annotations = None if data.annotations is None else {name: x.to_numpy() for name, x in data.annotations.items()}
    training = Data(
        codes[:, ~inside].T,
        data.trait[~inside],
        covariates[~inside],
        groups=None if data.groups is None else np.asarray(data.groups),
        annotations=annotations,
        binary=data.binary,
        variants=data.variants,
        samples=data.samples[~inside],
    )
    holdout = Holdout(codes[np.ix_(_kept(training), inside)], covariates[inside], data.trait[inside, None])
    return Trial(training, holdout if inside.any() else None)


def assign_folds(data: Data, count: int, seed: int) -> np.ndarray:
    """Each sample's fold, from 1, whatever the order of the files. Cases and controls are each dealt out evenly."""
    order = np.random.default_rng(seed).permutation(data.samples.argsort())
    if data.binary:
        order = order[np.argsort(data.trait[order], kind="stable")]
    return 1 + np.argsort(order) % count


def _kept(data: Data) -> np.ndarray:
    return np.delete(np.arange(len(data.source.variants)), data.layout["dropped_columns"])
