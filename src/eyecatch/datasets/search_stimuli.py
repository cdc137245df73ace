"""Generated visual search displays: distractors on a plain background, and a pop-out target."""

import colorsys
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from eyecatch._shared.types import Box, Floats, Pixels
from eyecatch.errors import InputError

KINDS = (
    "intensity",
    "color",
    "orientation",
    "shape",
    "size",
    "conjunction",
    "multiple",
    "third orientation",
)
"""Miao et al.'s Fig. 6 is ``conjunction`` and Fig. 7 ``multiple``; the rest are like Fig. 5."""
_CELL_SIDE = 64
_OVERSAMPLING = 2
_STROKES: dict[str, list[list[tuple[float, float]]]] = {
    "bar": [[(-1, 0), (1, 0)]],
    "plus": [[(-1, 0), (1, 0)], [(0, -1), (0, 1)]],
    "five": [[(0.55, -1), (-0.55, -1), (-0.55, 0), (0.55, 0), (0.55, 1), (-0.55, 1)]],
    "two": [[(-0.55, -1), (0.55, -1), (0.55, 0), (-0.55, 0), (-0.55, 1), (0.55, 1)]],
}
type Color = tuple[int, ...]


class SearchDisplay(NamedTuple):
    """A display, each item's cell and role, and the index of the target."""

    pixels: Pixels
    boxes: list[Box]
    target: int
    roles: list[str]

    def get_item_peaks(self, saliency: Floats) -> Floats:
        """Return the highest value of a full-size map in each item's cell."""
        return np.array([saliency[y : y + h, x : x + w].max() for x, y, w, h in self.boxes])

    def pops_out(self, saliency: Floats) -> bool:
        """Return whether the full-size map ``saliency`` peaks in the target's cell."""
        row, column = np.unravel_index(saliency.argmax(), saliency.shape)
        x, y, width, height = self.boxes[self.target]
        return bool(x <= column < x + width and y <= row < y + height)


@dataclass(frozen=True)
class _Item:
    shape: str
    color: Color
    angle: float = 0
    radius: float = 0.28
    role: str = "distractor"


def draw_search_display(kind: str, seed: int = 0, *, jitter: float = 0.04) -> SearchDisplay:
    """Draw a display of one of `KINDS`. ``seed`` sets the colors, layout and target position.

    Items are offset from their grid positions by up to ``jitter`` of a cell.
    """
    if kind not in KINDS:
        raise InputError(f"unknown display {kind!r}; choose from: {', '.join(KINDS)}")
    rng = np.random.default_rng([KINDS.index(kind), seed])
    rows = int(rng.integers(4, 7))
    columns = rows + int(rng.integers(0, 3))
    if kind == "conjunction":  # Equal counts of the two orientations need an even total.
        columns += rows * columns % 2
    background = 0 if kind == "intensity" else int(rng.choice([0, 255]))
    targets, distractors = _make_items(kind, rng)
    items = targets + [
        distractors[i % len(distractors)] for i in range(rows * columns - len(targets))
    ]
    order = rng.permutation(len(items)).tolist()
    items = [items[i] for i in order]

    cell = _CELL_SIDE * _OVERSAMPLING
    image = Image.new("RGB", ((columns + 1) * cell, (rows + 1) * cell), (background,) * 3)
    positions = [(x, y) for y in range(1, rows + 1) for x in range(1, columns + 1)]
    for item, position in zip(items, positions, strict=True):
        _draw_item(
            ImageDraw.Draw(image), item, (position + rng.uniform(-jitter, jitter, 2)) * cell, cell
        )
    boxes = [
        Box(
            x * _CELL_SIDE - _CELL_SIDE // 2,
            y * _CELL_SIDE - _CELL_SIDE // 2,
            _CELL_SIDE,
            _CELL_SIDE,
        )
        for x, y in positions
    ]
    pixels = np.asarray(image.reduce(_OVERSAMPLING))
    return SearchDisplay(pixels, boxes, order.index(0), [item.role for item in items])


def _make_items(kind: str, rng: np.random.Generator) -> tuple[list[_Item], list[_Item]]:
    """Return the unique items, the target first, and the items that fill the other cells."""
    hue, angle = rng.random(), rng.uniform(0, 180)
    color, other_color = _make_color(hue), _make_color(hue + rng.uniform(1 / 4, 3 / 4))
    disc, bar = _Item("disc", color, radius=0.2), _Item("bar", color, angle)
    rotated = replace(bar, angle=angle + 90)
    if kind == "multiple":
        five = _Item("five", color, radius=0.24)
        return [
            replace(five, angle=45, role="orientation"),
            replace(five, radius=0.38, role="size"),
            replace(five, color=_make_color(hue + 1 / 12), role="color"),
            replace(five, shape="two", role="mirrored"),
        ], [five]
    target, distractors = {
        "intensity": (disc, [replace(disc, color=_make_color(hue, rng.uniform(0.4, 0.6)))]),
        "color": (replace(disc, color=other_color), [disc]),
        "orientation": (rotated, [bar]),
        "third orientation": (
            replace(bar, angle=angle + 120),
            [bar, replace(bar, angle=angle + 60)],
        ),
        "shape": (_Item("bar", color), [_Item("plus", color)]),
        "size": (replace(disc, radius=0.3), [replace(disc, radius=0.16)]),
        "conjunction": (
            replace(bar, color=other_color),
            [rotated, replace(bar, role="same orientation")],
        ),
    }[kind]
    return [replace(target, role="target")], distractors


def _make_color(hue: float, value: float = 0.9) -> Color:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, 0.9, value))


def _draw_item(canvas: ImageDraw.ImageDraw, item: _Item, center: Floats, cell: int) -> None:
    radius = item.radius * cell
    if item.shape == "disc":
        canvas.circle(tuple(center), radius, fill=item.color)
        return
    rotation = radius * np.exp(1j * np.radians(item.angle))
    for stroke in _STROKES[item.shape]:
        points = [complex(*center) + complex(*point) * rotation for point in stroke]
        corners = [(point.real, point.imag) for point in points]
        canvas.line(corners, item.color, round(0.4 * radius), joint="curve")
