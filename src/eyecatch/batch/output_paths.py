"""A distinct output name for every input, resolved in a database so that memory stays flat."""

import os
import posixpath
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from eyecatch.io.discovery import Input


def normalize_filename(name: str) -> str:
    """Return ``name`` as a file system that ignores case and Unicode normalization compares it."""
    return unicodedata.normalize("NFC", name).casefold()


class OutputPathResolver:
    """Gives each input the first of these names that no other input gets.

    ``a.png``, ``a.jpg.png``, ``origin/a.png``, ``origin/a.jpg.png``, ``a.jpg.<number>.png``.
    """

    def __init__(
        self,
        connection: sqlite3.Connection,
        inputs: Iterable[Input],
        get_suffix: Callable[[str], str],
        *,
        ignore_case: bool = False,
    ) -> None:
        self._execute, self._get_suffix = connection.execute, get_suffix
        self._normalize: Callable[[str], str] = normalize_filename if ignore_case else str
        self._execute("CREATE TABLE names (path, name, origin, level, output, key)")
        # File names need not be valid Unicode, so they are stored as bytes.
        rows = ((*map(os.fsencode, item), *self._make_candidate(item, 0, 0)) for item in inputs)
        self.count = connection.executemany("INSERT INTO names VALUES (?,?,?,?,?,?)", rows).rowcount
        self._execute("CREATE INDEX keys ON names (key, level)")

    def resolve_collisions(self, is_reserved: Callable[[str], bool] = lambda _: False) -> None:
        """Advance inputs to their next name until no name is shared or ``is_reserved``."""
        for row, output in self._execute("SELECT rowid, output FROM names"):
            if is_reserved(os.fsdecode(output)):
                self._advance_name(row, is_reserved)
        # Among the inputs that share a name, those at the lowest level advance first.
        query = """CREATE TABLE collisions AS SELECT names.rowid AS id FROM names JOIN
            (SELECT key, min(level) AS level FROM names GROUP BY key HAVING count(*) > 1)
            USING (key, level)"""
        while True:
            self._execute(query)
            if not self._execute("SELECT count(*) FROM collisions").fetchone()[0]:
                return
            for (row,) in self._execute("SELECT id FROM collisions"):
                self._advance_name(row, is_reserved)
            self._execute("DROP TABLE collisions")

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Yield each input's path and output name."""
        for path, output in self._execute("SELECT path, output FROM names ORDER BY rowid"):
            yield os.fsdecode(path), os.fsdecode(output)

    def _advance_name(self, row: int, is_reserved: Callable[[str], bool]) -> None:
        query = "SELECT path, name, origin, level FROM names WHERE rowid = ?"
        *fields, level = self._execute(query, (row,)).fetchone()
        item = Input(*map(os.fsdecode, fields))
        while True:
            level, output, key = self._make_candidate(item, level + 1, row)
            if not is_reserved(os.fsdecode(output)):
                break
        update = "UPDATE names SET level = ?, output = ?, key = ? WHERE rowid = ?"
        self._execute(update, (level, output, key, row))

    def _make_candidate(self, item: Input, level: int, number: int) -> tuple[int, bytes, bytes]:
        stem, input_suffix = posixpath.splitext(item.name)
        base = item.name if level % 2 else stem
        if level >= 4:
            base = item.name + f".{number}" * (level - 3)
        elif level >= 2:
            base = posixpath.join(item.origin, base)
        output = base + self._get_suffix(input_suffix)
        return level, os.fsencode(output), os.fsencode(self._normalize(output))
