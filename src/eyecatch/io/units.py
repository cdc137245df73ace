"""The units that a table states in its headings and cells."""

import re
from collections.abc import Iterable

PIXEL_UNITS = {"px": 1.0}
RELATIVE_UNITS = {"%": 0.01, "normalized": 1.0}
"""The fraction of a side that each unit stands for."""
TIME_UNITS = {"ms": 1.0, "s": 1e3, "us": 1e-3, "ns": 1e-6}
"""The milliseconds that each unit stands for."""

_SPELLINGS = {
    # Tobii prefixes its coordinate system, as in "DACSpx" and "MCSnorm".
    "px": r"(?:[a-z]*cs)?(?:px|pix|pixels?)",
    "%": r"%|pct|percent(?:age)?",
    "normalized": r"(?:mcs)?norm|normali[sz]ed|fractions?|rel|relative|0-1",
    "ms": r"ms|msecs?|millis(?:econds?)?",
    "us": r"[u\N{GREEK SMALL LETTER MU}]s|microseconds?",
    "ns": r"ns|nanoseconds?",
    "s": r"s|secs?|seconds?",
}
_OTHER_UNITS = r"mm|cm|inch(?:es)?|pt|deg|degrees?|dva|rad|\N{DEGREE SIGN}"
_ANY_UNIT = "|".join([*_SPELLINGS.values(), _OTHER_UNITS])
_HEADING_UNIT = re.compile(
    rf"[(\[]([^)\]]*)[)\]]|(?:[\s_/]+(?:in[\s_]+)?|(?=%))({_ANY_UNIT})\s*$", re.IGNORECASE
)
_CELL_UNIT = re.compile(r"(.*\d[.,]?)\s*([^\W\d_]+|[%\N{DEGREE SIGN}])")
_REMARKS = {"left", "top", "from", "the", "image", "int", "integer", "float", "number", "required"}


def split_heading(heading: str) -> tuple[str, str]:
    """Return a heading such as ``"x [DACS px]"`` without its unit, and the unit or ``""``."""
    stated = " ".join(match[1] or match[2] or "" for match in _HEADING_UNIT.finditer(heading))
    return _HEADING_UNIT.sub("", heading), _normalize_unit(stated)


def split_cell(cell: str) -> tuple[str, str]:
    """Return a cell such as ``"12.5 %"`` without its unit, and the unit or ``""``."""
    match = _CELL_UNIT.fullmatch(cell)
    return (match[1], _normalize_unit(match[2])) if match else (cell, "")


def is_unit_row(cells: Iterable[str]) -> bool:
    """Return whether a row has a cell such as ``"[px]"``, and no number: a header's second line."""
    texts = [cell.strip("()[] ") for cell in cells]
    has_unit = any(re.fullmatch(_ANY_UNIT, text, re.IGNORECASE) for text in texts)
    return has_unit and not any(map(str.isdigit, "".join(texts)))


def _normalize_unit(text: str) -> str:
    """Return a key of ``_SPELLINGS``, ``""`` for a remark, or else ``text``: an unknown unit."""
    words = re.findall(r"%|[\w-]+|\S", text.casefold())
    for unit, pattern in _SPELLINGS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return unit
    return "" if _REMARKS.issuperset(words) else text.strip()
