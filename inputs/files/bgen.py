"""BGEN files, with sample IDs inside or in a .sample file beside them."""

from copy import copy
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.sources import Source, library, site_table
from priorzoo.inputs.files.text import plain, read_rows

FAILURES = (ValueError, RuntimeError, IndexError, OSError, MemoryError)


def open_bgen(path: Path) -> Source:
    """Expected counts of each site's second allele, or of its first where there are not exactly two."""
    bgen = library("bgen", "bgen", path)
    try:
        reader = bgen.BgenReader(str(path), delay_parsing=True)
        records = list(reader)
        sites = [
            (record.rsid.strip(".") or record.varid, record.chrom, record.pos, record.alleles) for record in records
        ]
    except FAILURES as error:
        raise InputError(f"Cannot read {path} as BGEN: {error}.") from None
    listing = path.with_suffix(".sample")
    if listing.exists():
        samples = read_sample_file(listing)
        if len(samples) != reader.header.nsamples:
            raise InputError(f"{listing} lists {len(samples):,} samples, but {path} has {reader.header.nsamples:,}.")
    elif reader.header.has_sample_ids:
        samples = reader.samples
    else:
        raise InputError(f"{path} holds no sample IDs. Put {listing.name} beside it.")
    return Source(str(path), pd.Index(samples), site_table(sites), np.float64, partial(_read, reader, records, path))


def read_sample_file(path: Path) -> list[str]:
    """The second line gives the columns' types. ID_1 is the family where there is an ID_2."""
    rows = [fields for _, fields in read_rows(path)]
    column = int(bool(rows) and [plain(name) for name in rows[0][1:2]] in (["id2"], ["iid"]))
    return [fields[min(column, len(fields) - 1)] for fields in rows[2:]]


def _read(reader: Any, records: list, path: Path, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`reader` keeps the file open for its records."""
    codes = np.empty((len(columns), len(rows)))
    for k, column in enumerate(columns):
        # A record keeps what it has unpacked, so a copy is read and let go.
        record = copy(records[column])
        try:
            counts = record.alt_dosage if len(record.alleles) == 2 else _first_allele_counts(record)
            codes[k] = (counts * 2 / np.maximum(record.ploidy, 1))[rows]
        except FAILURES as error:
            raise InputError(f"Cannot read {record.rsid!r} in {path}: {error}.") from None
    return codes


def _first_allele_counts(record: Any) -> np.ndarray:
    """Expected copies (sample,). Phased probabilities are by haplotype, and others by genotype in colex order."""
    probabilities, ploidies, num_alleles = record.probabilities, record.ploidy, len(record.alleles)
    counts = np.full(len(ploidies), np.nan)
    for ploidy in np.unique(ploidies[ploidies > 0]).tolist():
        if record.is_phased:
            copies = np.arange(ploidy * num_alleles) % num_alleles == 0
        else:
            genotypes = sorted(combinations_with_replacement(range(num_alleles), ploidy), key=lambda own: own[::-1])
            copies = np.array([genotype.count(0) for genotype in genotypes])
        counts[ploidies == ploidy] = probabilities[ploidies == ploidy, : len(copies)] @ copies
    return counts
