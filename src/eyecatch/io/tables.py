"""Read users' tables as spreadsheets and eye trackers save them, and write CSV safely."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, PathLike
from eyecatch.errors import InputError
from eyecatch.io.numbers import is_ambiguous, parse_numbers
from eyecatch.io.outputs import write_output
from eyecatch.io.units import (
    PIXEL_UNITS,
    RELATIVE_UNITS,
    TIME_UNITS,
    is_unit_row,
    split_cell,
    split_heading,
)

type Aliases = Mapping[str, Sequence[str]]
"""For each column, its alternative headings, the most likely first."""

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]  # In order of preference; UTF-16 has a byte order mark.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DELIMITERS = "\t;,| "
_HEADER_SEARCH_LINES = 500
_MARKED_NUMBER = re.compile(r"-?\d+([.,]\d+)+")
_CONTENT = re.compile(r"[^\W_]|%")  # A letter, a digit or a unit.
_PREFERRED_UNITS = ["", *PIXEL_UNITS, *RELATIVE_UNITS, *TIME_UNITS]


class MissingColumnError(InputError):
    """A table has no header with the required columns."""


@dataclass(frozen=True)
class Table:
    """The requested columns of a table, as trimmed text. ``lines`` holds each row's line number."""

    path: Path
    delimiter: str
    lines: list[int]
    cells: dict[str, list[str]]
    headings: dict[str, str]
    """Each column's heading in the file."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def __getitem__(self, column: str) -> list[str]:
        return self.cells[column]

    def select_rows(self, rows: Sequence[int]) -> Table:
        """Return the table with only the ``rows`` of these indices."""
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        return replace(self, lines=[self.lines[row] for row in rows], cells=cells)

    def make_error(self, row: int, problem: str) -> InputError:
        """Return an error that names the file and the line of ``row``, for the caller to raise."""
        return InputError(f"{self.path}, line {self.lines[row]}: {problem}")

    def get_unit(self, column: str) -> str:
        """Return the unit that the heading of ``column`` states, or ``""``."""
        return split_heading(self.headings[column])[1]

    def parse_numbers(self, *columns: str, allow_blank: bool = False) -> Floats:
        """Return the columns as a float64 array (rows, columns); blank cells are NaN where allowed.

        The decimal mark is inferred from the whole table. A stated unit other than pixels, or
        than the one in the column's name, raises `InputError`.
        """
        own_units = {split_heading(column)[1]: 1.0 for column in columns}
        return self._parse_columns(columns, PIXEL_UNITS | own_units, allow_blank)[0]

    def parse_lengths(
        self, *columns: str, allow_blank: bool = False
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the numbers, with percent as fractions, and which are fractions of a side."""
        values, units = self._parse_columns(columns, PIXEL_UNITS | RELATIVE_UNITS, allow_blank)
        return values, np.isin(units, list(RELATIVE_UNITS))

    def parse_milliseconds(
        self, *columns: str, allow_blank: bool = False, default_unit: str = "ms"
    ) -> Floats:
        """Return the numbers, converted from their stated unit, or else ``default_unit``, to ms."""
        factors = {**TIME_UNITS, "": TIME_UNITS[default_unit]}
        return self._parse_columns(columns, factors, allow_blank)[0]

    @cached_property
    def _decimal_mark_examples(self) -> set[str]:
        """The numbers in all columns that have a point or a comma, if any has a comma."""
        columns = self.cells.values()
        if not any(_MARKED_NUMBER.fullmatch(c) for cells in columns for c in cells if "," in c):
            return set()
        return set(filter(_MARKED_NUMBER.fullmatch, chain(*columns)))

    def _parse_columns(
        self, columns: Sequence[str], factors: Mapping[str, float], allow_blank: bool
    ) -> tuple[Floats, NDArray[np.str_]]:
        """Return the values times the ``factors`` of their units, and those units."""
        factors = {"": 1.0, **factors}
        distinct_cells = {cell for column in columns for cell in self[column]}
        with_units = {cell: split_cell(cell) for cell in distinct_cells if not cell[-1:].isdigit()}
        texts = (distinct_cells - with_units.keys()) | {text for text, _ in with_units.values()}
        numbers = parse_numbers(texts | self._decimal_mark_examples, self.delimiter)
        numbers |= {cell: numbers[text] for cell, (text, _) in with_units.items()}
        cell_units = {cell: unit for cell, (_, unit) in with_units.items() if unit}
        values, units = np.empty((len(self), len(columns))), []
        for index, column in enumerate(columns):
            heading_unit, cells = self.get_unit(column), self[column]
            if heading_unit not in factors:
                problem = _describe_invalid_unit(self.headings[column], heading_unit, factors)
                raise InputError(f"{self.path}: {problem}")
            units.append([cell_units.get(cell, heading_unit) for cell in cells])
            for row, (cell, unit) in enumerate(zip(cells, units[-1], strict=True)):
                if (number := numbers[cell]) is None or (not allow_blank and math.isnan(number)):
                    raise self.make_error(row, _describe_invalid_cell(column, cell))
                if unit not in factors:
                    raise self.make_error(row, _describe_invalid_unit(cell, unit, factors))
                values[row, index] = number * factors[unit]
        return values, np.array(units, np.str_).T


def read_table(
    path: PathLike,
    required: Aliases,
    optional: Aliases | None = None,
    *,
    headings: Mapping[str, str] | None = None,
) -> Table:
    """Read the requested columns of a text table.

    The header is the first line that holds every required column, under any usual delimiter.
    Headings match whatever their case, spacing or unit ("Fix_X", "fix x [px]"). Title lines,
    empty rows, rules, ``#`` comments and repeated headers are skipped.

    Parameters
    ----------
    required, optional
        Each column's name, with its alternative headings.
    headings
        The user's own heading for some columns, which replaces the aliases.
    """
    path, headings = Path(path), headings or {}
    aliases = {name: (name, *others) for name, others in {**required, **(optional or {})}.items()}
    if unknown := sorted(set(headings) - set(aliases)):
        raise InputError(f"unknown column {unknown[0]!r}; choose from {', '.join(aliases)}")
    aliases |= {name: (heading,) for name, heading in headings.items()}
    lines = _open_text(path)
    start, delimiter, header = _find_header(path, lines, aliases, [*required, *headings])
    indices = {}
    for name, matches in _find_columns(header, aliases).items():
        if len(matches) > 1:
            candidates = " and ".join(repr(header[index]) for index in matches)
            raise InputError(f"{path}, line {start + 1}: {candidates} could each be {name!r}")
        indices[name] = matches[0]
    line_numbers: list[int] = []
    cells: dict[str, list[str]] = {name: [] for name in indices}
    appenders = [(cells[name].append, index) for name, index in indices.items()]
    for line_number, row in _read_rows(path, lines, start, delimiter, header):
        if line_number == start + 2 and is_unit_row(row):
            units = (cell.strip("()[]- ") for cell in row)
            header = [f"{h} [{u}]" if u else h for h, u in zip(header, units, strict=False)]
            continue
        line_numbers.append(line_number)
        for append_cell, index in appenders:
            append_cell(row[index].strip())
    matched_headings = {name: header[index].strip() for name, index in indices.items()}
    return Table(path, delimiter, line_numbers, cells, matched_headings)


def format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return a table as UTF-8 CSV, in which text that a spreadsheet would run is escaped."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formula, row) for row in (header, *rows))
    return text.getvalue().encode("utf-8", "backslashreplace")


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `format_csv` through `write_output`."""
    write_output(path, format_csv(header, rows))


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def _describe_invalid_cell(column: str, cell: str) -> str:
    if is_ambiguous(cell):
        return (
            f"{column} is {cell!r}, which could have decimals or thousands; "
            "save the table with decimal points and no thousands separators"
        )
    return f"{column} is {cell!r}, not a number" if cell else f"{column} is empty"


def _describe_invalid_unit(text: str, unit: str, valid_units: Iterable[str]) -> str:
    names = ", ".join(filter(None, valid_units))
    return f"the unit {unit!r} of {text!r} cannot be converted; use one of: {names}"


def normalize_header(heading: str) -> str:
    """Return only the letters, digits and percent signs of ``heading``, in lower case."""
    return re.sub(r"[^\w%]+|_", "", heading.casefold())


def _open_text(path: Path) -> Iterator[str]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if content.startswith(_WORKBOOK_SIGNATURES):
        raise InputError(f"{path} is a workbook; save it as 'CSV UTF-8'")
    if not (matches := from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)):
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text")
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    return io.TextIOWrapper(io.BytesIO(content), encoding.replace("utf_8", "utf_8_sig"))


def _find_columns(header: Sequence[str], aliases: Aliases) -> dict[str, list[int]]:
    """Return the indices of each column's first matching alias, in its most useful unit."""
    ranks: dict[str, list[tuple[int, int]]] = {}
    for index, heading in enumerate(header):
        name, unit = split_heading(heading)
        unit_rank = [*_PREFERRED_UNITS, unit].index(unit)
        ranks.setdefault(normalize_header(heading), []).append((-1, index))
        ranks.setdefault(normalize_header(name), []).append((unit_rank, index))
    columns = {}
    for column, headings in aliases.items():
        if matches := next(filter(None, map(ranks.get, map(normalize_header, headings))), None):
            columns[column] = [index for rank, index in matches if rank == min(matches)[0]]
    return columns


def _find_header(
    path: Path, lines: Iterator[str], aliases: Aliases, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Consume ``lines`` up to the header, and return its index, its delimiter and its cells."""
    best_missing, best_line = list(required), ""
    required_aliases = {name: aliases[name] for name in required}
    for index, line in enumerate(islice(lines, _HEADER_SEARCH_LINES)):
        # Spaces divide cells only where nothing else does, or prose would pass for a header.
        for delimiter in [d for d in _DELIMITERS[:-1] if d in line] or " ":
            start = line[: csv.field_size_limit()]
            header = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])
            columns = _find_columns(header, required_aliases)
            if not (missing := [name for name in required_aliases if name not in columns]):
                return index, delimiter, header
            if len(missing) < len(best_missing) or not best_line:
                best_missing, best_line = missing, line.strip()
    if not best_line:
        raise MissingColumnError(f"{path} is empty")
    missing_names = ", ".join(repr(aliases[name][0]) for name in best_missing)
    raise MissingColumnError(
        f"{path} has no column for {missing_names}; its header reads {best_line[:200]!r}"
    )


def _read_rows(
    path: Path, lines: Iterator[str], start: int, delimiter: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the data rows below the header, with their line numbers."""
    width = len(header)
    named_count = max(index for index, cell in enumerate(header) if cell.strip()) + 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for row in reader:
            line = start + 1 + reader.line_num
            if not _CONTENT.search("".join(row)) or row == header:
                continue
            if row[0].startswith("#") and (len(row) < named_count or not "".join(row[1:]).strip()):
                continue
            if len(row) > width and "".join(row[named_count:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(row)} cells under {width} headings; "
                    f"a cell that holds {delimiter!r} needs quotes around it"
                )
            yield line, row + [""] * (width - len(row))
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: broken quotes ({error})") from None
