"""The record, in an output directory, of which files eyecatch wrote there and from what.

It is a file of JSON lines that is only appended to, so it survives a kill and concurrent writers.
An entry is appended before its files appear, and is valid only while they have its checksums.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from eyecatch.errors import OutputError
from eyecatch.io.files import atomic_write

FILE_NAME = ".eyecatch-journal"
FORMAT_VERSION = 1


class Entry(NamedTuple):
    """The outputs of one input."""

    files: dict[str, str]
    """The checksum of each output, by its path below the journal's directory."""
    stamp: str = ""
    """The cache key: a digest of the job and of the input's version."""
    record: Any = None

    def to_line(self) -> bytes:
        """Return the entry as a line of JSON."""
        return f"{json.dumps({'format': FORMAT_VERSION, **self._asdict()})}\n".encode()


def compute_checksum(content: bytes | IO[bytes]) -> str:
    """Return the length and CRC-32 of bytes, or of a file that is read in blocks."""
    blocks = [content] if isinstance(content, bytes) else iter(partial(content.read, 1 << 18), b"")
    length = crc = 0
    for block in blocks:
        length, crc = length + len(block), zlib.crc32(block, crc)
    return f"{length}:{crc:08x}"


def append_entry(directory: Path, entry: Entry | None = None) -> None:
    """Append ``entry`` to the journal of ``directory``, creating both if necessary."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with (directory / FILE_NAME).open("a+b", buffering=0) as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            is_torn = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * is_torn + (entry.to_line() if entry else b""))
    except OSError as error:
        raise OutputError(f"{directory}: cannot write there: {error.strerror}") from error


class Journal:
    """An index of journal ``lines`` by output name, which spills to a temporary file."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self._connection = sqlite3.connect("")
        self._connection.execute("CREATE TABLE entries (name, number, line)")
        rows = (
            (os.fsencode(name), number, line.strip())
            for number, line in enumerate(lines)
            for name in _parse_entry(line).files
        )
        self._connection.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
        self._connection.execute("CREATE INDEX names ON entries (name, number)")

    def __enter__(self) -> Journal:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def find_entries(self, name: str) -> list[Entry]:
        """Return the entries for the output ``name``, oldest first."""
        query = "SELECT line FROM entries WHERE name = ? ORDER BY number"
        rows = self._connection.execute(query, (os.fsencode(name),))
        return [_parse_entry(line) for (line,) in rows]

    def find_checksums(self, name: str) -> list[str]:
        """Return every checksum that eyecatch recorded for the output ``name``."""
        return [entry.files[name] for entry in self.find_entries(name)]

    def iterate_latest_lines(self) -> Iterator[bytes]:
        """Yield, in order, the lines that are the latest for one of their outputs."""
        latest = "SELECT max(number) AS number, line FROM entries GROUP BY name"
        query = f"SELECT line FROM ({latest}) GROUP BY number ORDER BY number"
        return (line + b"\n" for (line,) in self._connection.execute(query))


def compact_journal(directory: Path) -> None:
    """Drop the superseded lines of the journal in ``directory``."""
    path = directory / FILE_NAME
    with suppress(OSError), atomic_write(path) as file, path.open("rb") as lines:  # noqa: SIM117
        with Journal(lines) as journal:
            file.writelines(journal.iterate_latest_lines())
            file.write(lines.read())  # What another run has appended meanwhile.


def _parse_entry(line: bytes) -> Entry:
    """Return an entry without files for a line that is torn, or of another format."""
    with suppress(ValueError, TypeError, KeyError):
        fields = json.loads(line)
        if fields["format"] == FORMAT_VERSION:
            return Entry(dict(fields["files"]), fields["stamp"], fields["record"])
    return Entry({})
