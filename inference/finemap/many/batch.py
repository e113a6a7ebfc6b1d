"""Many fine-mappings side by side, each saved as it ends, so that a run that is cut short can resume."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from dask.base import tokenize
from tqdm import tqdm

from priorzoo.inference.finemap.fitting import finemap, was_interrupted
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.folders import SUMMARY, replacing
from priorzoo.inference.workers import check_workers, run_jobs
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.selection.loci import Piece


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
        check_workers(self.scheduler, self.workers)
        outcomes: dict[str, Path | str] = {}
        folders = dict(zip(pieces, folder_names(pieces), strict=True))

        def waiting() -> Iterator[tuple[str, Callable[[], Fit | str]]]:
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
                    yield name, partial(_fit_one, token, piece._replace(contents=None), self.options)

        with tqdm(total=len(pieces), unit="fit", disable=None, leave=False) as bar:
            for name, result in run_jobs(waiting(), self.scheduler, self.workers):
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


def _fit_one(token: str, piece: Piece, options: dict[str, Any]) -> Fit | str:
    try:
        fit = finemap(piece.make(), progress=False, **options)
    except InputError as error:
        return str(error)
    if was_interrupted(fit):
        raise KeyboardInterrupt
    # A fit that a limit cut short is not reused.
    fit.summary["inputs_token"] = token if fit.converged else None
    return fit


def _token_in(folder: Path) -> str | None:
    try:
        return json.loads((folder / SUMMARY).read_text(encoding="utf-8")).get("inputs_token")
    except (OSError, ValueError):
        return None
