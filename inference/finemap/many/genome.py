"""Fine-mapping every locus of a genome, or every trait at one locus, into one folder."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inference.finemap.many.batch import Batch, gather
from priorzoo.inference.finemap.many.scan import scan
from priorzoo.inference.polygenic.genome import scan_genome
from priorzoo.inference.polygenic.scan import inflation
from priorzoo.inference.results.fit import Fit, open_fit
from priorzoo.inference.results.folders import check_writable, replacing, write_summary
from priorzoo.inference.results.scales import effect_scale
from priorzoo.inference.results.signals import count_signals
from priorzoo.inference.results.storage import FORMAT_VERSION
from priorzoo.inference.results.tsv import write_table
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.selection.loci import GenomeStatistics, Piece, locus_of
from priorzoo.inputs.selection.regions import Region, members, read_regions
from priorzoo.inputs.summary.data import SummaryData

FITS = "fits"
BY_FIT = "num_variants expected_signals credible_sets problem folder placed_signals effect_scale"
JOINED = {
    "variants": "variant chromosome position effect_allele other_allele effect effect_sd ppi ppi_mcse fdr",
    "credible_sets": "set variant ppi coverage purity definition chromosome position effect_allele other_allele effect "
    "effect_if_included effect_if_included_sd",
    "unresolved": "variant chromosome position z p_value reason",
}


@dataclass(frozen=True, eq=False)
class Collection:
    """Many fits in `folder`. `tables` has a row for each in "fits", and joins their tables of findings."""

    folder: Path
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @property
    def converged(self) -> bool:
        return self.summary["converged"]

    def open(self, name: str) -> Fit:
        """The fit of one locus or trait."""
        folders = self.tables["fits"].set_index(self.summary["kind"])["folder"]
        if not folders.get(name):
            raise InputError(f"There is no fit named {name!r} in {self.folder}.")
        return open_fit(self.folder / folders[name])


def finemap_genome(
    study: Data | GenomeStatistics,
    out: str | os.PathLike[str],
    regions: str | Path | Iterable[str | Region] | None = None,
    *,
    threshold: float = 5e-8,
    prune: float = 0.2,
    window: int = 250_000,
    **options: Any,
) -> Collection:
    """Fine-map each locus on all of its variants. Run again, it fits only the loci that are new or have changed.

    Args:
        regions: a file or a list of them. By default a scan finds them.
        threshold, prune, window: the scan's p-value, the r² at which a lead prunes a hit, and the margin in base pairs.
        options: those of `finemap_each`.
    """
    if not isinstance(study, Data | GenomeStatistics) or isinstance(study, SummaryData):
        raise InputError(f"finemap_genome takes a Data or a GenomeStatistics, not a {type(study).__name__}.")
    check_writable(out)
    summary: dict[str, Any] = {"data": study.record}
    tables = {}
    if isinstance(study, Data):
        z, related = scan_genome(study, wants_z=regions is None)
        cut: Callable = partial(locus_of, study, relatedness=related)
    else:  # summary statistics are taken as their program corrected them
        z = study.variants["z"].where(study.variants["reason"] != "not an additive test").fillna(0).to_numpy()
        cut, related = study.locus, None
    if regions is None:
        loci, tables["hits"] = scan(study, z, threshold, prune, window)
        counts = {"hits": len(tables["hits"]), "hits_in_no_locus": int(np.sum(tables["hits"]["lead"] == ""))}
        summary["scan"] = {"threshold": threshold, "prune": prune, "window": window, **counts}
        summary["scan"] |= {"lambda": inflation(z), "heritability": related.evidence.heritability if related else None}
    else:
        listed = read_regions(regions) if isinstance(regions, str | Path) else list(map(Region.parse, regions))
        loci = dict(zip(listed, members(listed, study.variants, "the study"), strict=True))
        summary["empty_regions"] = [region.name for region, rows in loci.items() if not len(rows)]
    pieces = {region.name: partial(cut, rows) for region, rows in loci.items() if len(rows)}
    return finemap_each(pieces, out, "locus", summary, tables, **options)


def finemap_each(
    pieces: Mapping[str, Callable[[], Piece]],
    out: str | os.PathLike[str],
    kind: str,
    summary: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    decorate: Callable[[Any, Path], None] | None = None,
    **options: Any,
) -> Collection:
    """Fit each "locus" or "trait". Until all are done they wait in OUT.unfinished, and an earlier OUT is untouched.

    Args:
        scheduler: the address of a Dask scheduler. By default there are `workers` local processes, one for each core.
        decorate: adds files to the folder of each `Fit`, and of the `Collection`.
        options: those of `finemap`.
    """
    folder = check_writable(out)
    unfinished = folder.with_name(f"{folder.name}.unfinished") / "finemap"
    batch = Batch(unfinished, folder / FITS, options, scheduler, workers, decorate)
    outcomes = batch.run(pieces)
    if outcomes and all(isinstance(outcome, str) for outcome in outcomes.values()):
        raise InputError("No {} could be fitted. For {}: {}".format(kind, *next(iter(outcomes.items()))))
    with replacing(out) as scratch:
        tables = _joined(gather(outcomes, scratch / FITS), kind) | tables
        problems = [f"{name}: {text}" for name, text in tables["fits"].set_index(kind)["problem"].items() if text]
        verdict = {"format_version": FORMAT_VERSION, "kind": kind, "converged": not problems, "problems": problems}
        scale = " or ".join(filter(None, tables["fits"]["effect_scale"].unique()))
        run = {"effect_scale": scale, "seed": options.get("seed", 0)}
        collection = Collection(Path(out), verdict | summary | run, tables)
        for name, table in tables.items():
            write_table(table, scratch / f"{name}.tsv")
        write_summary(collection.summary, scratch)
        if decorate:
            decorate(collection, scratch)
    batch.clear()
    return collection


def _joined(outcomes: dict[str, Path | str], kind: str) -> dict[str, pd.DataFrame]:
    """A row for each fit, or for why there is none, and the fits' own tables end to end."""
    rows: list[tuple] = []
    parts: dict[str, list[pd.DataFrame]] = {}
    for name, outcome in outcomes.items():
        if isinstance(outcome, str):
            rows.append((name, 0, float("nan"), 0, outcome, "", 0, ""))
            continue
        fit = open_fit(outcome)
        signals = fit.summary.get("model_size", {}).get("mean", float("nan"))
        num_sets = fit.summary.get("finemap", {}).get("num_credible_sets", 0)
        problem = " ".join(fit.summary["problems"])
        placed = count_signals(fit.tables)["placed"] if "signals" in fit.tables else 0
        folder, scale = f"{FITS}/{outcome.name}", effect_scale(fit.summary)
        rows.append((name, len(fit.variants), signals, num_sets, problem, folder, placed, scale))
        for key in fit.tables.keys() & {*JOINED, "suspects"}:
            parts.setdefault(key, []).append(fit.tables[key].assign(**{kind: name})[[kind, *fit.tables[key]]])
    empty = {key: pd.DataFrame(columns=[kind, *names.split()]) for key, names in JOINED.items()}
    fits = pd.DataFrame(rows, columns=[kind, *BY_FIT.split()])
    return {"fits": fits} | empty | {key: pd.concat(own, ignore_index=True) for key, own in sorted(parts.items())}
