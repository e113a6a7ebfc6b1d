"""The predictors of a study, held compactly and read in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.machine.memory import require_memory

MISSING = -127
MAX_BYTES = 2**36
BLOCK_VALUES = 2**18  # 2 MB as float64, so that a block stays in cache between passes over it
ALIGNMENT = 64  # JAX borrows a NumPy buffer only at this alignment, and copies it otherwise


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Predictors with their moments. A missing call stands for its variant's mean.

    Attributes:
        codes: (variant, sample), C-contiguous and aligned. Either int8 with `MISSING` for missing calls, or
            float64 with missing values already replaced by the mean.
        means: (variant,).
        variances: (variant,), after mean imputation, with divisor n.
    """

    codes: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        """(sample, variant), as for a design matrix."""
        return self.codes.shape[1], self.codes.shape[0]

    def centred(self, variants: slice | np.ndarray | list[int] = slice(None)) -> np.ndarray:
        """The chosen variants less their means, float64 (k, sample), with missing calls at 0."""
        return centre(self.codes[variants], self.means[variants])

    def take(self, variants: slice | np.ndarray) -> "Genotypes":
        """The chosen variants alone."""
        return Genotypes(self.codes[variants], self.means[variants], self.variances[variants])

    def blocks(self) -> Iterator[slice]:
        """Slices that cover the variants, each a few MB once centred."""
        return block_slices(*self.shape)


def block_slices(num_samples: int, num_variants: int, values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Slices that cover the variants, each holding about `values` calls."""
    step = max(1, values // max(1, num_samples))
    return (slice(start, min(start + step, num_variants)) for start in range(0, num_variants, step))


def is_missing(codes: np.ndarray) -> np.ndarray:
    """Where int8 codes are `MISSING` or float codes are NaN."""
    return codes == MISSING if codes.dtype == np.int8 else np.isnan(codes)


def observed_means(codes: np.ndarray) -> np.ndarray:
    """Means (variant,) of the calls in (variant, sample) that are not missing; 0 where all are."""
    missing = is_missing(codes)
    if not missing.any():
        return codes.mean(axis=1)
    return np.where(missing, 0, codes).sum(axis=1) / np.maximum(1, codes.shape[1] - missing.sum(axis=1))


def centre(codes: np.ndarray, means: np.ndarray, precision: DTypeLike = np.float64) -> np.ndarray:
    """Codes (variant, sample) less means (variant,), with missing calls at 0."""
    centred = codes.astype(precision if codes.dtype == np.int8 else np.float64)
    centred -= means[..., None].astype(centred.dtype)
    missing = is_missing(codes)
    if missing.any():
        centred[missing] = 0
    return centred.astype(precision, copy=False)


def allocate(num_variants: int, num_samples: int, dtype: DTypeLike) -> np.ndarray:
    """An empty aligned array (variant, sample)."""
    size = num_variants * num_samples * np.dtype(dtype).itemsize
    study = f"{num_samples:,} samples by {num_variants:,} variants"
    if size > MAX_BYTES:
        need = f"{study} need {size / 2**30:.0f} GiB"
        raise InputError(f"{need}, and the limit is {MAX_BYTES // 2**30} GiB. Fit a region or a pruned set.")
    require_memory(size, study)
    buffer = np.empty(size + ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % ALIGNMENT
    return buffer[start : start + size].view(dtype).reshape(num_variants, num_samples)
