"""The overwrite policy of every command and function that writes a file.

1. An output is never one of the run's inputs or other outputs, even with ``overwrite``.
2. An existing file is replaced only if eyecatch wrote it and it is unchanged since, according to
   the output directory's journal; or if it is a named ``.html``, ``.json`` or ``.csv`` result; or
   if ``overwrite`` is set. A named output does not replace the output of a directory run.
3. The suffix decides the format, and an unknown suffix is an error.

Call `check_suffix` and `check_outputs` before the work, and write through `open_output`.
Directory runs resolve names that satisfy rule 1, and apply rule 2 through `check_ownership`.
"""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eyecatch._shared.types import PathLike
from eyecatch.errors import OutputError
from eyecatch.io.discovery import LOCAL_STORE
from eyecatch.io.files import atomic_path
from eyecatch.io.journal import Entry, Journal, append_entry

_REPLACEABLE_SUFFIXES = (".html", ".json", ".csv")
_NAMED_OUTPUT_STAMP = "named output"


def check_suffix(path: PathLike, suffixes: Collection[str]) -> str:
    """Return the lowercase suffix of ``path``, which must be one of ``suffixes`` (with dots)."""
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise OutputError(f"{path}: the output's suffix must be one of: {', '.join(suffixes)}")
    return suffix


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[PathLike] = (), *, overwrite: bool = False
) -> None:
    """Raise `OutputError` unless the policy allows writing all ``outputs``. None is skipped."""
    paths = [Path(output) for output in outputs if output is not None]
    input_paths = list(inputs)
    for index, path in enumerate(paths):
        if any(_is_same_file(path, other) for other in paths[:index]):
            raise OutputError(f"{path}: two outputs have this path; give each its own")
        if not os.path.lexists(path):
            continue
        if any(_is_same_file(path, source) for source in input_paths):
            raise OutputError(f"{path}: will not overwrite an input; choose another output")
        if not overwrite and path.suffix.lower() not in _REPLACEABLE_SUFFIXES:
            recorded_checksums = _find_named_output_checksums(path)
            checksum = LOCAL_STORE.compute_checksum(path) if recorded_checksums else None
            check_ownership(path, checksum, recorded_checksums)


def check_ownership(path: PathLike, checksum: str | None, own_checksums: Collection[str]) -> None:
    """Raise `OutputError` unless the existing file's ``checksum`` is one of ``own_checksums``."""
    if checksum is None or checksum not in own_checksums:
        raise OutputError(
            f"{path}: this file exists and is not an output of this eyecatch command; "
            "choose another output, or replace it with --overwrite (overwrite=True)"
        )


@contextmanager
def open_output(
    path: PathLike, inputs: Iterable[PathLike] = (), *, overwrite: bool = False
) -> Iterator[Path]:
    """Yield a temporary path to write, which atomically becomes ``path`` when the block ends."""
    path, inputs = Path(path), list(inputs)
    check_outputs([path], inputs, overwrite=overwrite)
    with atomic_path(path) as temporary_path:
        yield temporary_path
        check_outputs([path], inputs, overwrite=overwrite)  # The block may have taken minutes.
        if path.suffix.lower() not in _REPLACEABLE_SUFFIXES:
            checksums = {path.name: LOCAL_STORE.compute_checksum(temporary_path) or ""}
            append_entry(path.parent, Entry(checksums, _NAMED_OUTPUT_STAMP))


def write_output(
    path: PathLike, data: bytes, inputs: Iterable[PathLike] = (), *, overwrite: bool = False
) -> None:
    """Write ``data`` to ``path`` through `open_output`."""
    with open_output(path, inputs, overwrite=overwrite) as temporary_path:
        temporary_path.write_bytes(data)


def _is_same_file(first: PathLike, second: PathLike) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _find_named_output_checksums(path: Path) -> list[str]:
    key = json.dumps(path.name).encode()  # Filtering first avoids indexing a large journal.
    with Journal(
        line for line in LOCAL_STORE.read_journal_lines(path.parent) if key in line
    ) as journal:
        entries = journal.find_entries(path.name)
    return [entry.files[path.name] for entry in entries if entry.stamp == _NAMED_OUTPUT_STAMP]
