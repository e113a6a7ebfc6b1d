"""The principal axes of the genotypes, along which a polygenic background is independent."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr

from priorzoo.inference.kernels.design import Design
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.square_root import fitted_values, gram_of, kept_for_latest, scores_of
from priorzoo.inputs.genotypes import allocate, block_slices
from priorzoo.inputs.machine.memory import require_memory
from priorzoo.inputs.machine.threads import map_blocks

MOST_AXES = 20_000
MOST_VALUES = 2**31  # samples times variants, whose coordinates take 8 GiB
LEADING_AXES = 512  # that stand for the background past those limits
MOST_DOUBLES = 2**22  # larger matrices are in single precision, which is twice as fast
BLOCK_VALUES = 2**23
POWER_STEPS = 3
QUICK_SIDE, QUICK_VALUES, QUICK_AXES = 1024, 2**23, 128  # for a mere check of whether there is a background


class Axes(NamedTuple):
    """X X' = vectors' diag(spectrum) vectors, for orthonormal vectors (axis, sample).

    Attributes:
        vectors: None if the samples outnumber the variants and nothing needs them, since `columns` then say as much.
        columns: (variant, axis) each variant's coordinates.
        uncovered: what X X' has beyond the axes, as a share of its trace, or None if they span the variants.
    """

    vectors: np.ndarray | None
    spectrum: np.ndarray
    columns: np.ndarray
    uncovered: np.ndarray | None = None

    def coordinates(self, problem: Problem) -> np.ndarray:
        """Of the trait (axis,)."""
        trait = problem.linear_trait()
        if self.vectors is None:
            return scores_of(problem._replace(trait=trait)) @ self.columns / self.spectrum
        return product(trait, self.vectors.T)

    def combine(self, design: Design, coordinates: np.ndarray) -> np.ndarray:
        """The values (chain, draw, sample) that have these coordinates (chain, draw, axis)."""
        if self.vectors is None:
            return fitted_values(design, product(coordinates / self.spectrum, self.columns.T))
        return product(coordinates, self.vectors)


def product(small: np.ndarray, large: np.ndarray) -> np.ndarray:
    """small @ large, in the precision of `large`, which is thus never copied. The result is in double precision."""
    flat = small.reshape(-1, small.shape[-1]).astype(large.dtype) @ large
    return flat.reshape(*small.shape[:-1], -1).astype(float)


def axes_of(design: Design, needs_vectors: bool = False) -> Axes:
    """All the axes, or the leading ones of a study that is too large for that."""
    count, num_samples = design.codes.shape
    is_held = needs_vectors or count >= num_samples
    if min(count, num_samples) > MOST_AXES or is_held and design.codes.size > MOST_VALUES:
        return leading_axes(design, LEADING_AXES, MOST_AXES)
    return with_vectors(_all_axes(design), design) if needs_vectors else _all_axes(design)


def with_vectors(axes: Axes, design: Design) -> Axes:
    if axes.vectors is not None:
        return axes
    (count, num_samples), num_axes = design.codes.shape, len(axes.spectrum)
    vectors = allocate(num_axes, num_samples, precision_for(num_axes * num_samples))
    for rows in block_slices(count, num_samples, BLOCK_VALUES):
        part = design._replace(codes=design.codes[:, rows], covariates=design.covariates[:, rows])
        vectors[:, rows] = (axes.columns / axes.spectrum).T @ part.dense()
    return axes._replace(vectors=vectors)


def is_small(design: Design) -> bool:
    """Whether all its axes take only a moment."""
    return min(design.codes.shape) <= QUICK_SIDE and design.codes.size <= QUICK_VALUES


def for_a_check(design: Design) -> Design:
    """Few enough of the variants for `QUICK_AXES` to take only a moment."""
    return thin(design, max(QUICK_SIDE, QUICK_VALUES // design.num_rows))


@kept_for_latest
def _all_axes(design: Design) -> Axes:
    count, num_samples = design.codes.shape
    # The decomposition holds about four square matrices at its peak.
    require_memory(32 * min(count, num_samples) ** 2, "A polygenic background")
    if count < num_samples:
        spectrum, vectors = eigh(gram_of(design), driver="evd", check_finite=False)
        kept = spectrum > 1e-10 * spectrum[-1]
        return Axes(None, spectrum[kept], np.ascontiguousarray(vectors[:, kept] * np.sqrt(spectrum[kept])))
    spectrum, vectors = decompose(kinship_of(design))
    return Axes(vectors, spectrum, coordinates_of(design, vectors))


def kinship_of(design: Design) -> np.ndarray:
    """X X' (sample, sample)."""
    precision = precision_for(design.codes.size)

    def square(block: slice) -> np.ndarray:
        columns = design.dense(block).astype(precision, copy=False)
        return columns.T @ columns

    return sum(map_blocks(square, _blocks(design)), np.zeros((), precision))


def decompose(kinship: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spectrum (axis,) and vectors (axis, sample) of a symmetric matrix, with no eigenvalue below zero."""
    spectrum, vectors = eigh(kinship, driver="evd", check_finite=False)
    rows = allocate(len(vectors), len(vectors), vectors.dtype)
    rows[:] = vectors.T
    return spectrum.astype(float).clip(0), rows


def coordinates_of(design: Design, vectors: np.ndarray) -> np.ndarray:
    """Of each variant (variant, axis), along vectors (axis, sample)."""
    columns = allocate(len(design.codes), len(vectors), vectors.dtype)

    def rotate(block: slice) -> None:
        columns[block] = design.dense(block).astype(vectors.dtype, copy=False) @ vectors.T

    list(map_blocks(rotate, _blocks(design)))
    return columns


def leading_axes(design: Design, num_axes: int, most_variants: int) -> Axes:
    """By subspace iteration (Halko, Martinsson and Tropp 2011, SIAM Rev 53:217) on evenly spaced variants."""
    thinned = thin(design, most_variants)
    shape = (design.num_rows, min(num_axes, *thinned.codes.shape))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)

    def multiply(block: slice) -> np.ndarray:
        columns = thinned.dense(block).astype(np.float32)
        return columns.T @ (columns @ basis)

    for _ in range(POWER_STEPS):
        basis = qr(sum(map_blocks(multiply, _blocks(thinned))), mode="economic", check_finite=False)[0]
    columns = coordinates_of(design, np.ascontiguousarray(basis.T))
    spectrum, rotation = decompose(columns.T @ columns)
    uncovered = np.maximum(0, 1 - spectrum.sum() / design.norms.sum())
    return Axes(rotation @ basis.T, spectrum, columns @ rotation.T, np.asarray(uncovered))


def thin(design: Design, most: int) -> Design:
    """At most that many of the variants, evenly spaced."""
    count = len(design.codes)
    return design if count <= most else design.take(np.arange(most) * count // most)


def _blocks(design: Design) -> list[slice]:
    return list(block_slices(design.num_rows, len(design.codes), BLOCK_VALUES))


def precision_for(size: int) -> type:
    return np.float64 if size <= MOST_DOUBLES else np.float32
