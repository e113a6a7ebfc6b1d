"""The progress of a long fit on disk, as plain arrays, so that the same fit can go on after it is killed."""

import hashlib
import json
import os
import time
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

SECONDS_BETWEEN = 60
Saved = tuple[dict[str, Any], dict[str, np.ndarray]]  # what JSON can hold, and arrays


class Checkpoints:
    """One fit's file in `folder`, named by a hash of `identity`: a tree of all that decides the fit's course."""

    def __init__(self, folder: str | os.PathLike[str], identity: Any) -> None:
        self.folder, self.identity, self.due = Path(folder), identity, time.monotonic() + SECONDS_BETWEEN

    @cached_property
    def path(self) -> Path:
        digest = hashlib.sha256()
        for leaf in jax.tree.leaves(self.identity):
            digest.update(np.ascontiguousarray(leaf).data)
        return self.folder / f"{digest.hexdigest()[:32]}.npz"

    def load(self) -> Saved | None:
        if not self.folder.exists() or not self.path.exists():
            return None
        try:
            with np.load(self.path) as file:
                return json.loads(str(file["record"])), dict(file)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):  # a damaged file only costs the time it had saved
            return None

    def save_if_due(self, progress: Callable[[], Saved]) -> None:
        """Saving takes at most a twentieth of the time, and a failure leaves the last file whole."""
        if (start := time.monotonic()) < self.due:
            return
        (record, arrays), partial = progress(), self.path.with_suffix(f".{os.getpid()}")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                np.savez(file, record=json.dumps(record), allow_pickle=False, **arrays)
            partial.replace(self.path)
        except OSError as error:
            warnings.warn(
                f"Cannot save a checkpoint in {self.folder}: {error.strerror}. The fit goes on.", stacklevel=1
            )
            with suppress(OSError):
                partial.unlink()
        self.due = start + max(SECONDS_BETWEEN, 20 * (time.monotonic() - start))


def flattened(name: str, tree: Any) -> dict[str, np.ndarray]:
    leaves = (jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in jax.tree.leaves(tree))
    return {f"{name} {number}": np.asarray(leaf) for number, leaf in enumerate(leaves)}


def restored(name: str, like: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A tree with the structure of `like`, whose arrays may have grown since."""
    leaves, structure = jax.tree.flatten(like)
    found = (arrays[f"{name} {number}"] for number in range(len(leaves)))
    filled = (
        jax.random.wrap_key_data(jnp.asarray(new), impl=jax.random.key_impl(old)) if _is_key(old) else new
        for old, new in zip(leaves, found, strict=True)
    )
    return jax.tree.unflatten(structure, filled)


def _is_key(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
