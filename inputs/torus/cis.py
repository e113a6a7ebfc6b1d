"""From genotypes and expression to the statistics of each gene's cis window."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from priorzoo.inputs.columns import COLLINEAR, encode, find_levels, finite_numbers, independent_basis, is_constant
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files import sources
from priorzoo.inputs.files.load import open_genotypes
from priorzoo.inputs.files.tables import read_table, select
from priorzoo.inputs.genotypes import block_slices, centre, observed_means
from priorzoo.inputs.labels import as_frame, as_text, examples, locate, require_unique, take
from priorzoo.inputs.torus.names import NameIndex
from priorzoo.inputs.torus.pairs import MAX_PAIRS, Pairs
from priorzoo.inputs.torus.positions import Chromosomes, genome_coordinate, read_map
from priorzoo.inputs.torus.text import Source, Table


def t_statistics(products: np.ndarray, squares: np.ndarray, total: np.ndarray, degrees_of_freedom: int) -> np.ndarray:
    """The t of simple regressions from g'y, g'g and y'y, once the covariates are projected out of g and y."""
    correlation = products / np.sqrt(squares * total)
    return correlation * np.sqrt(degrees_of_freedom / np.maximum(1 - correlation**2, 1e-12))


def scan_cis(
    genotypes: Any,
    expression: Any,
    gene_map: Source,
    covariates: Any = None,
    *,
    window: int = 1_000_000,
    variants: pd.DataFrame | None = None,
) -> Pairs:
    """Regress each gene's expression on each variant within `window` base pairs of its transcription start site.

    Samples are joined by ID. A missing call stands for the variant's mean. A sample with missing expression is left
    out for that gene alone.

    Args:
        genotypes: a PLINK file, or a DataFrame (sample, variant) of allele counts.
        expression: a file or DataFrame (sample, gene).
        gene_map: a file or DataFrame of gene, chromosome and transcription start site.
        covariates: a file or DataFrame (sample, covariate).
        variants: with a DataFrame of genotypes, a table of `variant chromosome position`.
    """
    if not window >= 0:
        raise InputError(f"The cis window must be at least 0 base pairs, not {window}.")
    source = _open(genotypes, variants)
    traits = _sample_table(expression, "expression")
    rows, traits, design = _join_samples(source, traits, covariates)
    notes = [f"Used {len(rows)} of the {len(source.samples)} genotyped samples."]

    chromosomes, table = Chromosomes(), Table(gene_map, "gene positions")
    gene_chromosome, start = read_map(table, NameIndex(pl.Series(list(traits))), chromosomes)
    position = source.variants["position"].to_numpy()
    coordinate = genome_coordinate(chromosomes.encode(pl.Series(source.variants["chromosome"].tolist())), position)
    placed = np.flatnonzero(position > 0)  # PLINK writes 0 or less for an unknown position
    order = placed[np.argsort(coordinate[placed], kind="stable")]
    first = np.searchsorted(coordinate[order], genome_coordinate(gene_chromosome, start - window))
    last = np.searchsorted(coordinate[order], genome_coordinate(gene_chromosome, start + window), side="right")
    if (last - first).sum() > MAX_PAIRS:
        raise InputError(f"The windows hold more than {MAX_PAIRS:,} pairs, which is the limit. Narrow them.")

    lost = Counter({"variants with no position": len(position) - len(placed)})
    genes: list[str] = []
    scans: list[tuple] = []
    basis = _basis(design)

    def observed(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that have this gene's expression, its values, and a basis of their covariates."""
        trait = finite_numbers(traits[name], "the expression")
        seen = ~np.isnan(trait)
        return rows[seen], trait[seen], basis if seen.all() or not seen.any() else _basis(design[seen])

    def regression(locus: int) -> tuple[np.ndarray, np.ndarray]:
        own_rows, trait, own_basis = observed(genes[locus])
        calls = source.read(own_rows, scans[locus][0])
        both = np.vstack([centre(calls, observed_means(calls)), (trait - trait.mean()) / trait.std()])
        both -= both @ own_basis @ own_basis.T
        return both[:-1], both[-1]

    for gene, name in enumerate(traits):
        if first[gene] == last[gene]:
            lost["genes not in the map" if gene_chromosome[gene] < 0 else "genes with no variant in the window"] += 1
            continue
        columns = order[first[gene] : last[gene]]
        scan = _scan_gene(source, columns, *observed(name))
        if scan is None:
            lost["genes with too few samples, or no variation beyond the covariates"] += 1
            continue
        lost["pairs whose variant does not vary beyond the covariates"] += len(columns) - len(scan[0])
        genes.append(name)
        scans.append((*scan, position[scan[0]] - start[gene]))
    notes += [f"Left out {count} {what}." for what, count in lost.items() if count]
    if not genes:
        raise InputError(
            f"No gene can be scanned. {' '.join(notes)} The expression has {examples(traits)}, the genotypes have "
            f"chromosomes {examples(source.variants['chromosome'].unique())}, and {table.name} has {table.head[-1]}."
        )
    scanned, t, error, degrees_of_freedom, distance = map(np.concatenate, zip(*scans, strict=True))
    locus = np.repeat(np.arange(len(genes), dtype=np.int32), [len(scan[0]) for scan in scans])
    names = pl.Series(source.variants["variant"].tolist()).gather(scanned)
    return Pairs(
        names, locus, genes, t, error, degrees_of_freedom, distance=distance, regression=regression, notes=notes
    )


def _scan_gene(
    source: sources.Source, columns: np.ndarray, rows: np.ndarray, trait: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None:
    """The testable columns, with their t, standard error in residual standard deviations and degrees of freedom."""
    degrees_of_freedom = len(rows) - basis.shape[1] - 2
    if degrees_of_freedom < 1 or is_constant(trait):
        return None
    trait = (trait - trait.mean()) / trait.std()
    residual = trait - basis @ (trait @ basis)
    if residual.std() < COLLINEAR:
        return None
    calls = source.read(rows, columns)
    products, squares = np.empty((2, len(columns)))
    for block in block_slices(len(rows), len(columns)):
        centred = centre(calls[block], observed_means(calls[block]))
        total = np.einsum("ij,ij->i", centred, centred)
        remaining = total - ((centred @ basis) ** 2).sum(axis=1)
        products[block], squares[block] = centred @ residual, np.where(remaining > COLLINEAR**2 * total, remaining, 0)
    if not (kept := squares > 1e-20).any():
        return None
    t = t_statistics(products[kept], squares[kept], residual @ residual, degrees_of_freedom)
    return columns[kept], t, squares[kept] ** -0.5, np.full(len(t), degrees_of_freedom, np.int32)


def _open(genotypes: Any, variants: pd.DataFrame | None) -> sources.Source:
    if isinstance(genotypes, str | Path):
        if variants is not None:
            raise InputError("A genotype file lists its own variants, so `variants` does not apply.")
        return open_genotypes(genotypes)
    if not {"chromosome", "position"} <= set(getattr(variants, "columns", [])):
        raise InputError("A matrix of genotypes needs `variants`, a table of variant, chromosome and position.")
    return sources.from_matrix(genotypes, variants)


def _sample_table(values: Any, role: str) -> pd.DataFrame:
    if isinstance(values, str | Path):
        table = read_table(values, "sample")
        values = select(table, table)
    return as_frame(values, role)


def _join_samples(
    source: sources.Source, traits: pd.DataFrame, covariates: Any
) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
    """The genotype rows of the samples that have expression and every covariate, and those two tables."""
    require_unique(as_text(source.samples), "sample", source.name)
    given = _sample_table(np.empty((len(source.samples), 0)) if covariates is None else covariates, "covariate")
    trait_rows, covariate_rows = (locate(source.samples, source.name, table, "sample") for table in (traits, given))
    complete = take(given, covariate_rows).notna().all(axis=1).to_numpy(bool)
    rows = np.flatnonzero((trait_rows >= 0) & (covariate_rows >= 0) & complete)
    if not len(rows):
        raise InputError("No sample has genotypes, expression and every covariate.")
    kept = take(given, covariate_rows[rows])
    return rows, take(traits, trait_rows[rows]), encode(kept, find_levels(kept), given.attrs["path"])


def _basis(covariates: pd.DataFrame) -> np.ndarray:
    return independent_basis(covariates)[0]
