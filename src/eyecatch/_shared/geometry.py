"""Parsers for sizes, aspects, boxes and points, given as numbers or as text like ``320x180``."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from eyecatch._shared.types import Box, Size
from eyecatch.errors import InputError

type Numbers = str | Iterable[float]
type Aspect = float | Numbers

MAX_ZOOM = 10

_SEPARATOR = re.compile(r"\s*[,x\N{MULTIPLICATION SIGN}:/\s]\s*", re.IGNORECASE)
_RATIO_SEPARATOR = re.compile(r"\s*[x\N{MULTIPLICATION SIGN}:/]\s*", re.IGNORECASE)


def parse_size(size: Numbers) -> Size:
    """Parse ``"320x180"`` or ``(320, 180)``."""
    values = _parse_numbers(size)
    if len(values) != 2 or any(value < 1 or value % 1 for value in values):
        raise InputError(f"a size is a width and a height in pixels, like 320x180, not {size!r}")
    return Size(int(values[0]), int(values[1]))


def parse_target_size(size: str | Iterable[float | None]) -> tuple[int, int | None]:
    """Parse a size, or a width alone (``"640x"`` or ``(640, None)``), whose height is None."""
    if isinstance(size, str):
        is_width_only = re.fullmatch(r"\s*\d+\s*[x\N{MULTIPLICATION SIGN}]\s*", size, re.IGNORECASE)
        return (parse_size(f"{size}1").width, None) if is_width_only else parse_size(size)
    values: Any = list(size) if isinstance(size, Iterable) else size
    if isinstance(values, list) and len(values) == 2 and values[1] is None:
        return parse_size((values[0], 1)).width, None
    return parse_size(values)


def parse_aspect(aspect: Aspect) -> float:
    """Parse ``"16:9"``, ``(16, 9)`` or ``16 / 9`` as width over height."""
    # A comma is not a separator here: "1,5" means 1.5 in many locales.
    values = _parse_numbers(aspect if isinstance(aspect, Iterable) else [aspect], _RATIO_SEPARATOR)
    if len(values) in (1, 2) and min(values) > 0:
        ratio = values[0] / values[1] if len(values) == 2 else values[0]
        if 1e-6 <= ratio <= 1e6:
            return ratio
    raise InputError(f"an aspect is width over height, like 16:9 or 1.5, not {aspect!r}")


def normalize_aspect(aspect: str) -> str:
    """Return the canonical spelling of an aspect: ``"16 x 9"`` gives ``"16:9"``."""
    parse_aspect(aspect)
    return ":".join(f"{value:.15g}" for value in _parse_numbers(aspect, _RATIO_SEPARATOR))


def check_zoom(zoom: float) -> float:
    """Return ``zoom``, or raise if it is outside 1 to `MAX_ZOOM`."""
    if not 1 <= zoom <= MAX_ZOOM:
        raise InputError(f"zoom is a factor from 1 to {MAX_ZOOM}, not {zoom}")
    return zoom


def parse_box(box: Numbers) -> Box:
    """Parse ``"x,y,width,height"`` or four numbers, rounding outwards to whole pixels."""
    values = _parse_numbers(box)
    if len(values) != 4 or min(values[2:]) <= 0:
        raise InputError(f"a box is x,y,width,height with a positive width and height, not {box!r}")
    _reject_fractions(values, box)
    x, y, width, height = values
    left, top = math.floor(x), math.floor(y)
    return Box(left, top, math.ceil(x + width) - left, math.ceil(y + height) - top)


def parse_point(point: Numbers) -> tuple[float, float]:
    """Parse ``"x,y"`` or two numbers as a position in pixels."""
    values = _parse_numbers(point)
    if len(values) != 2:
        raise InputError(f"a point is x,y in pixels, not {point!r}")
    _reject_fractions(values, point)
    return values[0], values[1]


def clip_box(box: Box, size: Size) -> Box:
    """Return the intersection of ``box`` with an image of ``size``."""
    left, top = max(box.x, 0), max(box.y, 0)
    right, bottom = min(box.x + box.width, size.width), min(box.y + box.height, size.height)
    if right <= left or bottom <= top:
        raise InputError(f"the box {tuple(box)} lies outside the {size.width}x{size.height} image")
    return Box(left, top, right - left, bottom - top)


def _parse_numbers(argument: Any, separator: re.Pattern[str] = _SEPARATOR) -> list[float]:
    """Return the numbers in ``argument``; an empty list if any is invalid or above 1e12."""
    parts = separator.split(argument.strip("()[] ")) if isinstance(argument, str) else argument
    with suppress(TypeError, ValueError, OverflowError):
        values = [float(part) for part in parts]
        if all(abs(value) < 1e12 for value in values):
            return values
    return []


def _reject_fractions(values: list[float], argument: object) -> None:
    if all(0 <= value <= 1 for value in values) and any(value % 1 for value in values):
        raise InputError(f"{argument!r} looks like fractions of the image; give pixels")
