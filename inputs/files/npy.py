"""NumPy's own file of one array."""

from pathlib import Path

import numpy as np

from priorzoo.inputs.errors import InputError


def read_npy(path: Path) -> np.ndarray:
    """Mapped into memory, so that its size can be checked before it is read."""
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
