"""Many fine-mappings side by side, each saved as it ends, so that a run that is cut short can resume."""

import json
import logging
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask
import pandas as pd
from dask.base import tokenize
from tqdm.auto import tqdm

from priorzoo.inference.chains.process import num_cores
from priorzoo.inference.finemap.fitting import finemap, was_interrupted
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.folders import SUMMARY, replacing
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.selection.loci import Piece

CONNECT_SECONDS = 10
_TRACING = threading.Lock()  # NumPyro keeps one stack of handlers for all threads


@dataclass(frozen=True)
class Batch:
    """Where the fits go and who runs them.

    Attributes:
        unfinished: the folder that takes each new fit.
        earlier: the folder of a finished run, whose fits are reused too.
        options: of `finemap`.
        decorate: adds files, such as a report, to a fit's folder.
    """

    unfinished: Path
    earlier: Path
    options: dict[str, Any]
    scheduler: str | None
    workers: int | None
    decorate: Callable[[Fit, Path], None] | None

    def run(self, pieces: Mapping[str, Callable[[], Piece]]) -> dict[str, Path | str]:
        """For each name, the folder of its fit, or why it has none."""
        if self.workers is not None and (self.scheduler or not isinstance(self.workers, Integral) or self.workers < 1):
            raise InputError("workers must be a whole number of at least 1, and does not apply with a scheduler.")
        outcomes: dict[str, Path | str] = {}
        folders = dict(zip(pieces, folder_names(pieces), strict=True))

        def waiting() -> Iterator[tuple[str, str, Piece]]:
            for name, cut in pieces.items():
                try:
                    piece = cut()
                except InputError as error:
                    outcomes[name] = str(error)
                    continue
                token = self._token(piece)
                saved = (parent / folders[name] for parent in (self.unfinished, self.earlier))
                if found := next((folder for folder in saved if _token_in(folder) == token), None):
                    outcomes[name] = found
                else:
                    yield name, token, piece._replace(contents=None)

        with tqdm(total=len(pieces), unit="fit", disable=None, leave=False) as bar:
            for name, result in self._results(waiting(), len(pieces)):
                outcomes[name] = result if isinstance(result, str) else self._save(result, folders[name])
                bar.update(len(outcomes) - bar.n)
        return {name: outcomes[name] for name in pieces}

    def _token(self, piece: Piece) -> str:
        inclusion = getattr(self.options.get("prior"), "inclusion", None)
        long = inclusion if isinstance(inclusion, pd.Series) else None  # which a prior's repr leaves out
        return tokenize(piece.contents, repr(sorted(self.options.items())), long, version("priorzoo"))

    def _save(self, fit: Fit, name: str) -> Path:
        with replacing(self.unfinished / name) as scratch:
            fit.write(scratch)
            if self.decorate:
                self.decorate(fit, scratch)
        return self.unfinished / name

    def _results(self, jobs: Iterator[tuple[str, str, Piece]], most: int) -> Iterator[tuple[str, Fit | str]]:
        """Only a few loci are read and sent at a time, so memory does not grow with their number."""
        first = list(islice(jobs, 2))
        workers = min(most, self.workers or num_cores())
        if not first or (not self.scheduler and (workers == 1 or len(first) == 1)):
            yield from (_fit_one(*job, self.options) for part in (first, jobs) for job in part)
            return
        from distributed import Client, KilledWorker, LocalCluster, as_completed

        with ExitStack() as stack:
            stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
            local = {"threads_per_worker": 1, "memory_limit": None, "dashboard_address": None, "host": "127.0.0.1"}
            cluster = self.scheduler or stack.enter_context(
                LocalCluster(n_workers=workers, silence_logs=logging.ERROR, **local)
            )
            try:
                client = stack.enter_context(Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot reach the Dask scheduler at {self.scheduler}: {error}") from None
            running, names = as_completed(loop=client.loop), {}

            def submit(batch: Iterable[tuple[str, str, Piece]]) -> None:
                for job in batch:
                    future = client.submit(partial(_fit_one, *job, self.options), key=f"finemap-{uuid4()}")
                    names[future.key] = job[0]
                    running.add(future)

            submit([*first, *islice(jobs, 2 * max(1, len(client.nthreads())) - 2)])
            for future in running:
                try:
                    yield future.result()
                except KilledWorker:
                    yield names[future.key], "Its worker died, most likely for want of memory."
                submit(islice(jobs, 1))


def folder_names(names: Iterable[str]) -> list[str]:
    """Safe on any file system, and distinct whatever the letter case."""
    safe = pd.Series([re.sub(r"[^A-Za-z0-9-]", "_", name)[:80] for name in names], dtype=str)
    return safe.mask(safe.str.lower().duplicated(keep=False), safe + "." + safe.index.astype(str)).tolist()


def gather(outcomes: dict[str, Path | str], folder: Path) -> None:
    """Copy the fits into one folder."""
    folder.mkdir()
    for found in outcomes.values():
        if isinstance(found, Path):
            shutil.copytree(found, folder / found.name)


def _fit_one(name: str, token: str, piece: Piece, options: dict[str, Any]) -> tuple[str, Fit | str]:
    try:
        data = piece.make()
        with _TRACING:
            fit = finemap(data, progress=False, **options)
    except InputError as error:
        return name, str(error)
    if was_interrupted(fit):
        raise KeyboardInterrupt
    # A fit that a limit cut short is not reused.
    fit.summary["inputs_token"] = token if fit.converged else None
    return name, fit


def _token_in(folder: Path) -> str | None:
    try:
        return json.loads((folder / SUMMARY).read_text(encoding="utf-8")).get("inputs_token")
    except (OSError, ValueError):
        return None
