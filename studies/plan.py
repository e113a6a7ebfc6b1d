"""A study file, or the same as a dict, read and checked."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.load import load
from priorzoo.inputs.many_traits.data import ManyTraitData
from priorzoo.inputs.selection.filters import Filters
from priorzoo.inputs.simulate import require_known, require_within
from priorzoo.inputs.summary.data import SummaryData
from priorzoo.models.prior import Prior
from priorzoo.models.zoo import make_prior
from priorzoo.studies.methods.analyses import ANALYSES
from priorzoo.studies.methods.baselines import BASELINES, Baseline, settings_of
from priorzoo.studies.methods.priors import PriorMethod
from priorzoo.studies.notation import read_kind, read_setting
from priorzoo.studies.scenarios import (
    WHOLE,
    Scenario,
    assign_folds,
    fold_trial,
    simulated_trial,
    simulator,
)

SHIPPED = Path(__file__).parent
MOST_REPLICATES = 10_000
TEST_SAMPLES = 500
COUNTS = ("replicates", "folds")
FIT_OPTIONS = ("method", "chains", "tolerance", "max_steps", "max_seconds", "standardize")
FILES = ("genotypes", "phenotypes", "covariates", "groups", "annotations", "keep", "remove")
REAL_SETTINGS = (*FILES, "trait", "coding", "binary", "pcs", *(each.name for each in fields(Filters)))
REAL_TYPES: dict[str, Any] = dict.fromkeys(("covariates", "region", "keep", "remove"), Iterable | Path)
REAL_TYPES |= {"trait": str, "coding": str, "binary": bool, "pcs": Integral}

Method = PriorMethod | Baseline


@dataclass(frozen=True, eq=False)
class Plan:
    """`fdr` is the nominal level of the lists, and `reference` the method that the others are set against."""

    scenarios: dict[str, Scenario]
    methods: dict[str, Method]
    seed: int
    fdr: float
    reference: str | None

    def seed_of(self, replicate: int) -> int:
        """It depends on nothing else, so scenarios and methods can be added, dropped or renamed."""
        return int(np.random.SeedSequence([self.seed, replicate]).generate_state(1)[0])


def read_plan(study: Any, more_methods: Mapping[str, Any] | None = None) -> Plan:
    folder = Path()
    if isinstance(study, str | os.PathLike):
        study, folder = _read_file(Path(study))
    top = _table(study, "A study")
    require_known(top, ("replicates", "seed", "fdr", "reference", "scenario", "method"), "A study")
    replicates, seed, fdr = top.get("replicates", 20), top.get("seed", 0), top.get("fdr", 0.05)
    require_within(Integral, 0, np.inf, seed=seed)
    require_within(Real, 1e-6, 0.5, fdr=fdr)
    given = {kind: _named(top.get(kind, {}), kind) for kind in ("scenario", "method")}
    given["method"] |= _named(more_methods or {}, "method")
    for kind, tables in given.items():
        if not tables:
            raise InputError(f"The study has no {kind}. Add a table [{kind}.NAME].")
    methods, scenarios = {}, {}
    for name, table in given["method"].items():
        with blaming(f"Method {name!r}"):
            methods[name] = _method(table, folder)
    for name, table in given["scenario"].items():
        with blaming(f"Scenario {name!r}"):
            scenarios[name] = _scenario(table, folder, replicates, seed, list(methods))
    if "reference" in top:
        require_known([top["reference"]], methods, "reference", "method")
    return Plan(scenarios, methods, seed, fdr, top.get("reference"))


@contextmanager
def blaming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def _read_file(path: Path) -> tuple[dict[str, Any], Path]:
    if not path.is_file() and path.name == str(path) and (SHIPPED / f"{path}.toml").is_file():
        path = SHIPPED / f"{path}.toml"
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The study file {path} is not TOML in UTF-8: {error}.") from None


def _table(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be a table of settings, not {value!r}.")
    table = {str(key).replace("-", "_"): item for key, item in value.items() if item is not None}
    if len(table) < sum(item is not None for item in value.values()):
        raise InputError(f"{what} gives a setting twice, with - and with _.")
    return table


def _named(tables: Any, kind: str) -> dict[str, Any]:
    if not isinstance(tables, Mapping):
        raise InputError(f"Each {kind} needs a name: write [{kind}.NAME], or in Python a dict by name.")
    for name in tables:
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise InputError(f"The name of a {kind} must be text on one line, not {name!r}.")
    return dict(tables)


def _scenario(given: Any, folder: Path, replicates: int, seed: int, all_methods: list[str]) -> Scenario:
    if isinstance(given, Data) or callable(given):
        given = {"data" if isinstance(given, Data) else "simulate": given}
    settings = _table(given, "A [scenario.NAME]")
    methods = settings.pop("methods", None)
    if methods is not None:
        if not isinstance(methods, list | tuple) or not methods:
            raise InputError(f"methods must be a list of names, not {methods!r}.")
        require_known(methods, all_methods, "The study", "method")
    description = ", ".join(f"{key} = {_shown(value)}" for key, value in settings.items() if key not in COUNTS)
    real = bool(settings.keys() & {"phenotypes", "data"})
    for key in FILES if real else FILES[:1]:
        # A word that names no file may be a column of the phenotypes.
        if isinstance(path := settings.get(key), str | os.PathLike) and (
            key != "covariates" or (folder / path).exists()
        ):
            settings[key] = folder / Path(path).expanduser()
    if real:
        count, data = settings.pop("folds", 5), _real_data(settings)
        require_within(Integral, 2, data.num_samples // 2, folds=count)
        folds = assign_folds(data, count, seed)
        return Scenario(
            description, range(WHOLE, count + 1), lambda fold, _: fold_trial(data, folds, fold), methods, True
        )
    replicates = settings.pop("replicates", replicates)
    require_within(Integral, 1, MOST_REPLICATES, replicates=replicates)
    if callable(draw := settings.get("simulate")):
        require_known(settings, ["simulate"], "A simulator of your own")
    else:
        draw = simulator(settings if settings.keys() & {"loci", "world"} else {"test_samples": TEST_SAMPLES} | settings)
    return Scenario(description, range(1, replicates + 1), lambda _, seed: simulated_trial(draw(seed)), methods)


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | Real | list | os.PathLike | Data):
        return str(value)
    return getattr(value, "__name__", type(value).__name__)


def _real_data(settings: dict[str, Any]) -> Data:
    require_known(settings, ["data"] if "data" in settings else REAL_SETTINGS, "A real trait")
    if "data" not in settings:
        for key in ("genotypes", "phenotypes", "groups", "annotations"):
            if not isinstance(settings.get(key, None if key == "genotypes" else Path()), Path):
                raise InputError(f"A real trait needs the name of a file as {key}, not {settings.get(key)!r}.")
        for key, kinds in REAL_TYPES.items():
            if key in settings and not isinstance(settings[key], kinds):
                raise InputError(f"{key} cannot be {settings[key]!r}.")
        return _real_data({"data": load(settings.pop("genotypes"), settings.pop("phenotypes"), **settings)})
    if not isinstance(settings["data"], Data) or isinstance(settings["data"], ManyTraitData | SummaryData):
        raise InputError("Cross-validation takes the genotypes and one trait of each sample, as a Data.")
    return settings["data"]


def _method(given: Any, folder: Path) -> Method:
    settings = _table({"prior": given} if isinstance(given, Prior | type) else given, "A [method.NAME]")
    if bool(settings.keys() & {"prior", "analysis"}) == ("baseline" in settings):
        raise InputError(
            'Give either a prior or an analysis, as in prior = "pve" or analysis = "finemap", or a baseline, as in '
            'baseline = "lasso".'
        )
    if "baseline" in settings:
        name = str(settings.pop("baseline")).lower().replace("_", "-")
        require_known([name], BASELINES, "priorzoo", "baseline")
        require_known(settings, settings_of(name), f"The baseline {name}")
        return Baseline(name, _checked(settings))
    analysis = settings.pop("analysis", "fit")
    require_known([analysis], ANALYSES, "priorzoo", "analysis")
    options = _checked({key: settings.pop(key) for key in FIT_OPTIONS if key in settings})
    return PriorMethod(_prior(settings.pop("prior", None), settings, folder), options, analysis)


def _prior(prior: Any, settings: dict[str, Any], folder: Path) -> Prior | None:
    if prior is None:
        require_known(settings, FIT_OPTIONS, "A method that names no prior")
        return None
    settings = {key: read_setting(key, x, folder) if isinstance(x, str) else x for key, x in settings.items()}
    if isinstance(prior, Prior):
        require_known(settings, [each.name for each in fields(prior)], type(prior).__name__)
        return replace(prior, **settings)
    if not (isinstance(prior, str) or (isinstance(prior, type) and issubclass(prior, Prior))):
        raise InputError(f"prior must be a name, or a prior such as priorzoo.Horseshoe(), not {prior!r}.")
    return make_prior(read_kind(prior, folder) if isinstance(prior, str) else prior, **settings)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """A bad option would otherwise fail each of its fits in turn."""
    require_within(Integral, 2, 1000, chains=options.get("chains"), folds=options.get("folds"))
    require_within(Integral, 1, np.inf, max_steps=options.get("max_steps"))
    require_within(Real, 1e-6, 1, tolerance=options.get("tolerance"), l1_ratio=options.get("l1_ratio"))
    require_within(Real, 1e-3, np.inf, max_seconds=options.get("max_seconds"))
    for spread in options["grid"] if isinstance(options.get("grid"), list) else ():
        require_within(Real, 0, np.inf, grid=spread)
    require_known([options.get("method", "auto")], ["auto", "gibbs", "nuts", "exact", "variational"], "fit", "method")
    if not isinstance(options.get("standardize", True), bool):
        raise InputError(f"standardize must be true or false, not {options['standardize']!r}.")
    return options
