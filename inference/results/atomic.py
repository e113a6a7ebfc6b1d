"""Files that are either whole or as they were."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from priorzoo.inputs.errors import InputError


def write_whole(writers: Mapping[Path, Callable[[Path], object]]) -> None:
    """Each writer fills a scratch file. Only when all have done so do those take the places of the paths."""
    scratch = {path: Path(f"{path}.{os.getpid()}.part") for path in writers}
    try:
        for path, write in writers.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write(scratch[path])
        for path, part in scratch.items():
            part.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        for part in filter(os.path.exists, scratch.values()):
            part.unlink()
