"""Files in, `Data` out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.bgen import open_bgen
from priorzoo.inputs.files.dosages import open_dosages
from priorzoo.inputs.files.pgen import open_pgen
from priorzoo.inputs.files.plink import open_plink
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.files.tables import as_numbers, columns_left_out, read_table, select
from priorzoo.inputs.files.text import KEYS, plain, read_rows
from priorzoo.inputs.files.vcf import open_vcf
from priorzoo.inputs.labels import examples

FORMATS = {".bed": open_plink, ".pgen": open_pgen, ".bgen": open_bgen}
FORMATS |= dict.fromkeys([".vcf", ".vcf.gz", ".vcf.bgz", ".bcf"], open_vcf)
FORMATS |= {
    table + packed: open_dosages for table in (".tsv", ".csv", ".txt", ".raw", ".traw") for packed in ("", ".gz")
}


def load(
    genotypes_path: str | Path | Source,
    phenotypes_path: str | Path,
    trait: str | list[str] | None = None,
    covariates: Sequence[str] | str | Path | pd.DataFrame | None = None,
    *,
    all_traits: bool = False,
    groups: str | Path | pd.DataFrame | None = None,
    annotations: str | Path | pd.DataFrame | None = None,
    **options: Any,
) -> Data:
    """Read a study, joining samples and variants by ID.

    Args:
        genotypes_path: PLINK 1 or 2, VCF, BCF, BGEN or a table of dosages, with or without its suffix.
        phenotypes_path: a table with an IID column and a column for each trait.
        trait: its column, or a list of several. May be left out when there is only one, or with `all_traits`.
        covariates: a list of columns of the phenotype table, or a table of which every column is used.
        groups, annotations: tables whose first column is `variant`.
        options: coding, binary, pcs, kinship, offset and the filters, as for `Data`.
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
    if all_traits and trait is not None:
        raise InputError("Name a trait or ask for all traits, not both.")
    if all_traits and candidates:
        trait = candidates
    if trait is None:
        if len(candidates) != 1:
            raise InputError(f"Name the trait: {phenotypes_path} has {examples(candidates, 20) or 'no trait column'}.")
        trait = candidates[0]
    y = select(phenotypes, [trait] if isinstance(trait, str) else trait)
    codata = read_codata(groups, annotations)
    data = Data(source, y, covariates, **codata, **options)
    data.record["columns_left_out"] = columns_left_out(source, phenotypes, covariates, *codata.values())
    data.record["missing_codes"] = y.attrs["missing_codes"] | getattr(covariates, "attrs", {}).get("missing_codes", {})
    return data


def read_codata(groups: Any, annotations: Any) -> dict[str, Any]:
    """Both as `Data` takes them, read from their files where they are paths."""
    if isinstance(groups, str | Path):
        groups = read_table(groups, "variant", text=True)
    if isinstance(annotations, str | Path):
        table = read_table(annotations, "variant")
        annotations = select(table, table, missing_codes=False)
    return {"groups": groups, "annotations": annotations}


def read_inclusion(path: str | Path) -> pd.Series:
    """Inclusion probabilities by variant: a table of `variant prior`, a .prior file of TORUS, or a folder of those."""
    path = Path(path)
    if path.is_dir():
        if not (files := sorted(path.glob("*.prior"))):
            raise InputError(f"The folder {path} holds no .prior file.")
        return pd.concat(map(read_inclusion, files))
    if path.suffix.lower() == ".prior":
        rows = list(read_rows(path))
        if rows and plain(rows[0][1][0]) in KEYS["variant"]:
            del rows[0]
        for line, fields in rows or [(1, [])]:
            if len(fields) != 2:
                raise InputError(
                    f"Line {line:,} of {path} must hold a variant and its probability: {examples(fields)}."
                )
        values = as_numbers(pd.Series([row[1] for _, row in rows], [row[0] for _, row in rows]), f"Column 2 of {path}")
    else:
        table = read_table(path, "variant")
        values = select(table, list(table) if table.shape[1] == 1 else ["prior"], missing_codes=False).iloc[:, 0]
        values = as_numbers(values, f"Column {values.name!r} of {path}")
    if len(invalid := values[~((values > 0) & (values < 1))]):
        raise InputError(
            f"Probabilities in {path} must be above 0 and below 1, but {invalid.index[0]!r} has {invalid.iloc[0]:g}."
        )
    return values.rename("prior").rename_axis("variant")


def open_genotypes(path: str | Path | Source) -> Source:
    """A genotype file of any known format, named with or without its suffix."""
    if isinstance(path, Source):
        return path
    path = Path(path)
    for candidate in (path, *(Path(f"{path}{suffix}") for suffix in FORMATS)):
        if (suffix := format_of(candidate)) and candidate.is_file():
            source = FORMATS[suffix](candidate)
            if source.variants.empty or source.samples.empty:
                raise InputError(
                    f"{candidate} has {len(source.variants):,} variants of {len(source.samples):,} samples."
                )
            return source
    if path.exists():
        known = ", ".join(suffix for suffix in FORMATS if not suffix.endswith("gz"))
        raise InputError(f"{path} is not a genotype file of a known format ({known}).")
    raise InputError(f"The genotype file {path} does not exist.")


def format_of(path: Path) -> str | None:
    return next((suffix for suffix in FORMATS if path.name.lower().endswith(suffix)), None)
