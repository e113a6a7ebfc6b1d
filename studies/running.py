"""Running a plan's fits, each kept as it ends under a token of all that it depends on."""

import json
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from dask.base import tokenize
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from priorzoo.inference.results.atomic import write_whole
from priorzoo.inference.workers import run_jobs
from priorzoo.inputs.errors import InputError
from priorzoo.studies.methods.priors import PriorMethod
from priorzoo.studies.metrics import measure, score_findings
from priorzoo.studies.plan import Method, Plan, blaming
from priorzoo.studies.scenarios import Trial

RECORDS = "records.jsonl"
LIBRARIES = ("priorzoo", "jax", "numpyro", "numpy", "scikit-learn")
MOST_FITS = 200_000
METHODS_AT_ONCE = 6  # so many priors' compiled kernels stay in a worker's memory together

Record = dict[str, Any]  # `metrics`, `problem`, and what `measure` adds or a world's `doubts`


class Cell(NamedTuple):
    scenario: str
    replicate: int
    method: str


class Store:
    """The records of an earlier result in `folder`, and those of an unfinished run, a file each, beside it."""

    def __init__(self, folder: Path | None) -> None:
        self.unfinished = folder and folder.with_name(f"{folder.name}.unfinished")
        self.records: dict[str, Record] = {}
        if folder and self.unfinished:
            for path in [folder / RECORDS, *self.unfinished.glob("fit-*.json")]:
                # What cannot be read is fitted again.
                with suppress(OSError, ValueError, KeyError, TypeError), open(path, encoding="utf-8") as lines:
                    self.records.update((record["token"], record) for record in map(json.loads, lines))

    def add(self, record: Record) -> None:
        if self.unfinished:
            path = self.unfinished / f"fit-{record['token']}.json"
            write_whole({path: lambda scratch: scratch.write_text(json.dumps(record), encoding="utf-8")})

    def clear(self) -> None:
        if self.unfinished:
            for path in [*self.unfinished.glob("fit-*.json"), *self.unfinished.glob("fit-*.part")]:
                path.unlink()
            with suppress(OSError):  # it is absent, or holds something of the user's
                self.unfinished.rmdir()


@dataclass(eq=False)
class Run:
    """A plan, checked against the first replicate of each scenario.

    Attributes:
        tokens: by scenario, those of the methods that apply to it.
        skipped: scenario, method and why it does not apply.
        reused: how many fits were found done.
    """

    plan: Plan
    tokens: dict[str, dict[str, str]] = field(default_factory=dict)
    skipped: list[tuple[str, str, str]] = field(default_factory=list)
    records: dict[Cell, Record] = field(default_factory=dict)
    reused: int = 0

    def __post_init__(self) -> None:
        for name, scenario in self.plan.scenarios.items():
            with blaming(f"Scenario {name!r}"):
                self.tokens[name] = dict(self._applicable(name, self.trial(name, scenario.replicates[0])))
                if not self.tokens[name]:
                    raise InputError("No method applies. For {1!r}, {2}.".format(*self.skipped[-1]))
        for _, method, why in self.skipped:
            if not any(method in tokens for tokens in self.tokens.values()):
                raise InputError(f"Method {method!r} applies to no scenario: {why}.")
        if len(self.cells()) > MOST_FITS:
            raise InputError(f"The study has {len(self.cells()):,} fits, and the limit is {MOST_FITS:,}.")

    def trial(self, scenario: str, replicate: int) -> Trial:
        with threadpool_limits(1):
            return self.plan.scenarios[scenario].draw(replicate, self.plan.seed_of(replicate))

    def cells(self) -> list[Cell]:
        return [
            Cell(name, replicate, method)
            for name, scenario in self.plan.scenarios.items()
            for replicate in scenario.replicates
            for method in self.tokens[name]
        ]

    def finish(self, store: Store, scheduler: str | None, workers: int | None, progress: bool | None) -> None:
        """Fill `records`, in the order of `cells`. A fit that failed is not kept, so the next run tries it again."""
        modules = set().union(*(method.own_modules() for method in self.plan.methods.values()))
        hidden = None if progress is None else not progress
        with tqdm(total=len(self.cells()), unit="fit", disable=hidden, leave=False) as bar, _interruptible():
            for (cell, token), record in run_jobs(self._jobs(store), scheduler, workers, modules):
                self.records[cell] = _failure(record) if isinstance(record, str) else record | {"token": token}
                if "token" in self.records[cell]:
                    store.add(self.records[cell])
                bar.update(len(self.records) - bar.n)
        self.records = {cell: self.records[cell] for cell in self.cells()}

    def _applicable(self, scenario: str, trial: Trial) -> Iterator[tuple[str, str]]:
        named = self.plan.scenarios[scenario].methods
        for name, method in self.plan.methods.items():
            if named is not None and name not in named:
                continue
            with blaming(f"Method {name!r}"):
                if (why := method.obstacle(trial, named is not None)) is None:
                    yield name, method.token(trial)
                elif named is None:
                    self.skipped.append((scenario, name, why))
                else:
                    raise InputError(f"It does not apply, because {why}.")

    def _jobs(self, store: Store) -> Iterator[tuple[tuple[Cell, str], Callable[[], Record | str]]]:
        plan, versions = self.plan, [version(name) for name in LIBRARIES]
        for scenario, tokens in self.tokens.items():
            for start in range(0, len(tokens), METHODS_AT_ONCE):
                for replicate in plan.scenarios[scenario].replicates:
                    cells = [Cell(scenario, replicate, name) for name in list(tokens)[start : start + METHODS_AT_ONCE]]
                    try:
                        trial, seed = self.trial(scenario, replicate), plan.seed_of(replicate)
                    except InputError as error:
                        self.records |= dict.fromkeys(cells, _failure(str(error)))
                        continue
                    for cell in cells:
                        token = tokenize(trial.token, tokens[cell.method], seed, plan.fdr, versions)
                        if token in store.records:
                            self.records[cell], self.reused = store.records[token], self.reused + 1
                        else:
                            yield (cell, token), partial(fit_one, plan.methods[cell.method], trial, seed, plan.fdr)


def fit_one(method: Method, trial: Trial, seed: int, fdr: float) -> Record | str:
    """The record of one fit, or why it failed."""
    try:
        with threadpool_limits(1):
            start = time.process_time()
            if isinstance(method, PriorMethod) and trial.kind == "world":
                findings = method.findings(trial.data, seed, fdr)
                seconds, problems = time.process_time() - start, findings.problems
                record: Record = {"metrics": score_findings(findings, trial.data), "doubts": findings.doubts}
            else:
                estimate = method.estimate(trial, seed)
                seconds, problems = time.process_time() - start, estimate.problems
                record = measure(estimate.with_fdr(), trial, fdr)
    except Exception as error:  # a user's prior may raise anything, and the other fits must go on
        return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    record["metrics"] |= {"seconds": seconds, "converged": float(not problems), "failed": 0.0}
    return record | {"problem": " ".join(problems)}


def _failure(message: str) -> Record:
    return {"metrics": {"failed": 1.0}, "problem": " ".join(message.split())[:500]}


@contextmanager
def _interruptible() -> Iterator[None]:
    """A fit answers Ctrl-C by ending early, unless the signal has a handler. A study must not keep such a fit."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or previous is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, partial(signal.default_int_handler))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
