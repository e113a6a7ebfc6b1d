"""Tables of dosages: a row for each sample, a row for each variant, or PLINK's .raw and .traw."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.sources import Source, from_matrix
from priorzoo.inputs.files.tables import as_counts, as_numbers, read_table
from priorzoo.inputs.files.text import KEYS, plain, read_rows
from priorzoo.inputs.labels import examples

PEDIGREE = ["PAT", "MAT", "SEX", "PHENOTYPE"]
DESCRIPTIONS = {
    "chromosome": ("chr", "chrom", "chromosome"),
    "position": ("pos", "position", "bp"),
    "effect_allele": ("counted", "effectallele"),
    "other_allele": ("alt", "otherallele"),
    "centimorgans": ("cm",),
}
VARIANT_HEADINGS = set(KEYS["variant"]) - set(KEYS["sample"])


def open_dosages(path: Path) -> Source:
    """Rows are samples, unless the header names a variant column and no sample column."""
    top = {plain(name) for _, fields in islice(read_rows(path), 5) for name in fields[:6] + fields[-6:]}
    by_variant = bool(top & VARIANT_HEADINGS) and not top & set(KEYS["sample"]) - {"id"}
    table, variants = _by_variant(path) if by_variant else _by_sample(path)
    for name in table.columns[[dtype.kind not in "biuf" for dtype in table.dtypes]]:
        table[name] = as_numbers(table[name], f"Column {name!r} of {path}")
    try:
        matrix = table.to_numpy(float)
        samples = table.columns if by_variant else table.index
        source = from_matrix(matrix.T if by_variant else matrix, variants, samples)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    return replace(source, name=str(path))


def _by_sample(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = read_table(path, "sample")
    pedigree = table.columns.str.upper().isin(PEDIGREE)
    if pedigree.sum() < len(PEDIGREE):
        return table, pd.DataFrame({"variant": table.columns})
    table = table.loc[:, ~pedigree].copy()
    pattern = r"^(?P<variant>.+)_(?P<effect_allele>[^_(]+)(?:\(/(?P<other_allele>.+)\))?$"
    variants = table.columns.str.extract(pattern)
    if len(odd := table.columns[variants["variant"].isna() | (variants["effect_allele"] == "HET")]):
        raise InputError(f"The columns of {path} must be named ID_ALLELE, as by PLINK's --export A: {examples(odd)}.")
    return table, variants


def _by_variant(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = read_table(path, "variant", text=True)
    meanings = {name: meaning for name in table for meaning, known in DESCRIPTIONS.items() if plain(name) in known}
    variants = table[list(meanings)].rename(columns=meanings).reset_index()
    odd = [name for name in table if plain(name) in ("ref", "alt", "a1", "a2")]
    if odd and "effect_allele" not in variants:
        raise InputError(f"{path} has {examples(odd)}. Name them effect_allele (the counted one) and other_allele.")
    if "position" in variants:
        variants["position"] = as_counts(variants["position"], f"The position column of {path}")
    table = table.drop(columns=list(meanings))
    if "counted" in map(plain, meanings):
        table.columns = [_individual(name, path) for name in table]
    return table, variants


def _individual(name: str, path: Path) -> str:
    """The IID of PLINK's FID_IID."""
    half, parts = len(name) // 2, name.split("_", 1)
    if name == f"{name[:half]}_{name[:half]}":
        return name[:half]
    if parts[0] != "0" and name.count("_") > 1:
        raise InputError(f"The sample {name!r} of {path} cannot be split into FID and IID. Use PLINK's own files.")
    return parts[-1]
