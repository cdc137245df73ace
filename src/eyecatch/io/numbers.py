"""Numbers as spreadsheets in different countries write them."""

import math
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress

_BLANKS = frozenset({"", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def parse_numbers(cells: Collection[str], delimiter: str) -> dict[str, float | None]:
    """Return each cell's value: NaN for a blank, None for a non-number or an ambiguous number.

    The decimal mark is inferred from all of the ``cells``, and from their table's ``delimiter``.
    """
    values: dict[str, float | None] = {c: math.nan for c in cells if c.casefold() in _BLANKS}
    cells = [cell for cell in cells if cell not in values]
    with suppress(ValueError):  # Plain numbers, by far the most common, need no inference.
        if delimiter != ";" and all(map(math.isfinite, numbers := list(map(float, cells)))):
            return values | dict(zip(cells, numbers, strict=True))
    marks = _infer_decimal_mark(cells, delimiter) or ".,"
    for cell in cells:
        candidates = {_parse_with_mark(cell, mark) for mark in marks} - {None}
        values[cell] = candidates.pop() if len(candidates) == 1 else None
    return values


def is_ambiguous(cell: str) -> bool:
    """Return whether the cell, like ``1,024``, reads as a number under both decimal marks."""
    return _AMBIGUOUS.fullmatch(cell) is not None


def _infer_decimal_mark(cells: Collection[str], delimiter: str) -> str | None:
    """Return the decimal mark of ``cells``, or None if it is ambiguous."""
    marked_cells = [cell for cell in cells if "." in cell or "," in cell]
    certain_marks = {
        mark
        for cell in marked_cells
        for mark, other in (".,", ",.")
        if _parse_with_mark(cell, mark) is not None and _parse_with_mark(cell, other) is None
    }
    if certain_marks:
        return certain_marks.pop() if len(certain_marks) == 1 else None
    ambiguous_marks = {cell[-4] for cell in marked_cells if is_ambiguous(cell)}
    if len(ambiguous_marks) != 1:
        return None
    # Spreadsheets divide cells by semicolons where the comma is taken for decimals.
    locale_mark = "," if delimiter == ";" else "."
    fixed_decimals = not any(cell.strip("-").isdigit() and cell != "0" for cell in cells)
    return (
        ambiguous_marks.pop()
        if locale_mark in ambiguous_marks or (fixed_decimals and delimiter != ",")
        else None
    )


def _parse_with_mark(cell: str, mark: str) -> float | None:
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    if not _NUMBER_PATTERNS[mark].fullmatch(cell):
        return None
    try:
        value = float(re.sub(rf"[^\deE+{mark}-]", "", cell).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
