"""PLINK 1 files: .bed, .bim and .fam."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.sources import VARIANT_COLUMNS, Source
from priorzoo.inputs.labels import examples

MAGIC = b"\x6c\x1b\x01"
FAM_COLUMNS = ["family", "sample", "father", "mother", "sex", "phenotype"]
BIM_COLUMNS = ["chromosome", "variant", "centimorgans", "position", "effect_allele", "other_allele"]


def open_plink(bed: Path) -> Source:
    """A .bed file as a source that counts the allele in column 5 of the .bim."""
    fam, bim = bed.with_suffix(".fam"), bed.with_suffix(".bim")
    samples, variants = _read_columns(fam, FAM_COLUMNS)["sample"], _read_columns(bim, BIM_COLUMNS)
    if samples[0] == "IID":
        raise InputError(f"{fam} starts with a header, which would shift every sample by one. Remove that line.")
    try:
        variants["position"] = variants["position"].astype(np.float64).astype(np.int64)
    except ValueError:
        invalid = variants["position"][~np.isfinite(pd.to_numeric(variants["position"], errors="coerce"))]
        raise InputError(f"Column 4 of {bim} must hold positions, but has {examples(invalid)}.") from None
    _check_bed(bed, len(samples), len(variants))
    reader = open_bed(bed.resolve(), iid_count=len(samples), sid_count=len(variants))
    return Source(str(bed), pd.Index(samples), variants[VARIANT_COLUMNS], np.int8, partial(_read, reader))


def _read(reader: open_bed, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return reader.read((rows, columns), dtype="int8", order="F").T


def _read_columns(path: Path, names: list[str]) -> pd.DataFrame:
    # bed-reader's own parser needs tabs in a .bim, and takes "#" in an ID for a comment.
    try:
        table = pd.read_csv(path, sep=r"\s+", header=None, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or str(error).strip()}.") from None
    table = table.reindex(columns=range(len(names)), fill_value="").set_axis(names, axis=1)
    short = table[names[-1]].isin(["", np.nan])
    if short.any():
        raise InputError(f"Row {short.argmax() + 1:,} of {path} has fewer than {len(names)} columns.")
    return table


def _check_bed(bed: Path, num_samples: int, num_variants: int) -> None:
    try:
        with bed.open("rb") as file:
            magic = file.read(len(MAGIC))
    except OSError as error:
        raise InputError(f"Cannot read {bed}: {error.strerror}.") from None
    if magic != MAGIC:
        raise InputError(f"{bed} is not a variant-major PLINK 1 file: it starts {magic!r}. Use plink --make-bed.")
    shape = (num_variants, -(-num_samples // 4))
    size, expected = bed.stat().st_size, len(MAGIC) + shape[0] * shape[1]
    if size != expected:
        cause = "is truncated or does not" if size < expected else "does not"
        raise InputError(
            f"{bed} {cause} match its .bim and .fam: it has {size:,} bytes, but {num_variants:,} variants "
            f"of {num_samples:,} samples need {expected:,}."
        )
    # Four samples share a byte, so a .fam that has lost a line can still fit; the padding then holds genotypes.
    last_bytes = np.memmap(bed, np.uint8, "r", len(MAGIC), shape)[:1000, -1]
    if num_samples % 4 and np.ptp(last_bytes >> 2 * (num_samples % 4)):
        raise InputError(f"{bed} does not match its .fam: it holds more than the {num_samples:,} samples listed there.")
