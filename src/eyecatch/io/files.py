"""Atomic writes. Outputs go through `eyecatch.io.outputs`, which adds the overwrite policy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from eyecatch.errors import EyecatchError, OutputError

PARTIAL_SUFFIX = ".eyecatch-partial"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that appears at ``path`` whole, when the block ends, or not at all."""
    with atomic_path(Path(path)) as partial, partial.open("xb") as file:
        yield file


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to ``path`` if the block succeeds."""
    with _reserve_partial_path(path) as partial:
        yield partial
        partial.replace(path)


def check_writable(path: Path) -> None:
    """Raise now if ``path`` could not be written later."""
    with _reserve_partial_path(path) as partial:
        partial.touch()
        partial.unlink()


@contextmanager
def _reserve_partial_path(target: Path) -> Iterator[Path]:
    """Yield a hidden path beside ``target``, which is removed if the block fails."""
    partial = target.parent / f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
    try:
        # Renaming over a device or a pipe would replace it rather than write to it.
        if target.exists() and not target.is_file():
            raise OutputError(f"{target}: cannot write: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and not isinstance(error, EyecatchError):
            raise OutputError(f"{target}: cannot write: {error.strerror or error}") from error
        raise
