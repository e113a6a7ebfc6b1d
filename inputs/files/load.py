"""Files in, `Data` out."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.plink import open_plink
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.files.tables import read_table, select
from priorzoo.inputs.labels import examples

FORMATS = {".bed": open_plink}


def load(
    genotypes_path: str | Path,
    phenotypes_path: str | Path,
    trait: str | None = None,
    covariates: Sequence[str] | str | Path | pd.DataFrame | None = None,
    *,
    groups: str | Path | pd.DataFrame | None = None,
    annotations: str | Path | pd.DataFrame | None = None,
    coding: str = "additive",
    binary: bool | None = None,
) -> Data:
    """Read a study, joining samples and variants by ID.

    Args:
        genotypes_path: a PLINK 1 .bed file, with or without its suffix.
        phenotypes_path: a table with an IID column and a column for each trait.
        trait: its column. May be left out when there is only one.
        covariates: a list of columns of the phenotype table, or a table of which every column is used.
        groups, annotations: tables whose first column is `variant`.
        coding, binary: as for `Data`.
    """
    source = open_genotypes(genotypes_path)
    phenotypes = read_table(phenotypes_path, "sample")
    candidates = list(phenotypes)
    if isinstance(covariates, str) and covariates in candidates and not Path(covariates).exists():
        covariates = [covariates]
    if isinstance(covariates, str | Path):
        table = read_table(covariates, "sample")
        covariates = select(table, table)
    elif covariates is not None and not isinstance(covariates, pd.DataFrame | pd.Series):
        candidates = [name for name in candidates if name not in covariates]
        covariates = select(phenotypes, covariates)
    if trait is None:
        if len(candidates) != 1:
            raise InputError(f"Name the trait: {phenotypes_path} has {examples(candidates, 20) or 'no trait column'}.")
        trait = candidates[0]
    if isinstance(groups, str | Path):
        groups = read_table(groups, "variant", text=True)
    if isinstance(annotations, str | Path):
        table = read_table(annotations, "variant")
        annotations = select(table, table, missing_codes=False)
    y = select(phenotypes, [trait])
    data = Data(source, y, covariates, groups=groups, annotations=annotations, coding=coding, binary=binary)
    data.record["missing_codes"] = y.attrs["missing_codes"] | getattr(covariates, "attrs", {}).get("missing_codes", {})
    return data


def read_inclusion(path: str | Path) -> pd.Series:
    """Inclusion probabilities by variant, from a table of `variant prior` or one of TORUS's .prior files."""
    if Path(path).suffix == ".prior":
        try:
            table = pd.read_csv(path, sep=r"\s+", header=None, index_col=0, dtype={0: str, 1: float}, na_filter=False)
            return table[1]
        except (KeyError, ValueError) as error:
            raise InputError(f"Each line of {path} must hold a variant and its probability: {error}") from error
    table = read_table(path, "variant")
    return select(table, list(table) if table.shape[1] == 1 else ["prior"], missing_codes=False).iloc[:, 0]


def open_genotypes(path: str | Path) -> Source:
    """A genotype file of any known format, named with or without its suffix."""
    path = Path(path)
    for candidate in (path, *(Path(f"{path}{suffix}") for suffix in FORMATS)):
        if candidate.suffix in FORMATS and candidate.is_file():
            return FORMATS[candidate.suffix](candidate)
    if path.exists():
        raise InputError(f"{path} is not a genotype file of a known format ({', '.join(FORMATS)}).")
    raise InputError(f"The genotype file {path} does not exist.")
