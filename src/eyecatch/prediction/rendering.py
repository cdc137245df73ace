"""Rendering of maps. Each function returns its RGB or RGBA image, and may draw in place."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from PIL import Image

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.ops.lazy_map import LazyMap
from eyecatch.ops.normalize import to_uint8
from eyecatch.ops.resize import resize, upsample_lazily

_LEVELS = np.linspace(0, 1, 256)
# Level, then red, green, blue and opacity. Low levels are transparent, so a white page stays white.
# The hues skip orange and purple, and the rings around a peak show on any uniform color.
_HEAT_STOPS = np.array(
    [
        (0.00, 0, 170, 255, 0),
        (0.07, 0, 170, 255, 0),
        (0.22, 0, 190, 235, 85),
        (0.40, 20, 210, 120, 120),
        (0.58, 190, 240, 30, 145),
        (0.68, 255, 245, 50, 150),
        (0.74, 255, 170, 185, 150),
        (0.82, 255, 50, 160, 155),
        (1.00, 205, 0, 100, 170),
    ]
)
HEAT_PALETTE = np.stack(
    [np.interp(_LEVELS, _HEAT_STOPS[:, 0], stop) for stop in _HEAT_STOPS.T[1:]], 1
).astype(np.uint8)
"""The RGBA color of each of a map's 256 levels."""

CONTOURS = {0.25: (220, 0, 110), 0.5: (0, 160, 80), 0.75: (0, 130, 255)}
"""The share of attention that each contour encloses, and its color."""

_HALO_WIDTH = 1.0
_CONTOUR_CELLS = 384**2
_FOG_COLOR = (14, 14, 24)
_FOG_CLEAR_LEVEL = 0.5  # The level from which the image shows fully.
_FOG_OPACITY = 0.93 * np.maximum(1 - _LEVELS / _FOG_CLEAR_LEVEL, 0) ** 2
_FOG_PALETTE = np.c_[np.tile(_FOG_COLOR, (256, 1)), to_uint8(_FOG_OPACITY)].astype(np.uint8)


def overlay(image: Image.Image, values: Floats | LazyMap) -> Image.Image:
    """Lay the heat map of ``values``, which has the same size, over ``image``."""
    return _blend_palette(image, LazyMap.from_array(values), HEAT_PALETTE)


def fog(image: Image.Image, values: Floats | LazyMap) -> Image.Image:
    """Darken ``image`` wherever ``values``, which has the same size, is low."""
    return _blend_palette(image, LazyMap.from_array(values), _FOG_PALETTE)


def contours(image: Image.Image, density: Floats) -> Image.Image:
    """Outline the smallest areas that hold the shares in ``CONTOURS``.

    ``density`` covers the image at any size.
    """
    size = Size(*image.size)
    width = 1 + 2 * _HALO_WIDTH + max(2.0, (size.width * size.height) ** 0.5 / 300)
    # A sum of clipped ramps, one per contour, indexes a palette that draws all lines.
    distances = _compute_signed_distances(density, size)
    steps = [upsample_lazily(distance / width, size) for distance in distances]

    def compute_levels(span: slice) -> Floats:
        strips = (step.compute_rows(span) for step in steps)
        total: Floats = reduce(np.add, (strip.clip(-0.5, 0.5, out=strip) for strip in strips))
        return total / len(steps) + 0.5

    return _blend_palette(image, LazyMap(size[::-1], compute_levels), _build_line_palette(width))


def _compute_signed_distances(density: Floats, size: Size) -> Iterator[Floats]:
    """Yield each contour's signed distance field, in pixels of ``size``; negative inside."""
    ranked = np.sort(density, axis=None)[::-1]
    heights = resize(density, size.limit_area(_CONTOUR_CELLS), "cubic")
    has_slopes = min(heights.shape) > 1
    slope = (np.hypot(*np.gradient(heights)) if has_slopes else 0) + np.float32(1e-5 * ranked[0])
    for level in ranked[np.searchsorted(ranked.cumsum(), list(CONTOURS))]:
        if has_slopes and level > 1.001 * ranked[-1]:
            yield (level - heights) / slope * (size.width / heights.shape[1])
        else:  # A constant density has no contour.
            yield np.full((1, 1), -max(size) - 9, np.float32)


def _build_line_palette(width: float) -> Pixels:
    """Return a palette with, for each contour, a line of ``width`` pixels with a white halo."""
    step, offset = np.divmod(_LEVELS * len(CONTOURS), 1)
    depth = np.minimum(offset, 1 - offset)[:, None] * width  # Pixels from the line's edge.
    colors = np.take([*CONTOURS.values()], step.astype(np.intp), axis=0, mode="clip") / 255
    coverage = np.clip(depth - _HALO_WIDTH, 0, 1)
    return to_uint8(np.c_[1 + (colors - 1) * coverage, np.minimum(depth, 1)])


def _blend_palette(image: Image.Image, values: LazyMap, palette: Pixels) -> Image.Image:
    """Blend in the RGBA colors that ``palette`` has for a map's levels."""
    alpha = image.getchannel("A") if image.mode == "RGBA" else None
    image = image.copy() if image.readonly else image  # Or each thread would make its own copy.
    visible_counts = np.r_[0, np.cumsum(palette[:, 3] > 0)]  # Of the levels below each level.

    def blend_strip(span: slice, strip: Floats) -> None:
        levels = to_uint8(strip)
        is_visible = visible_counts[1:][levels.max(axis=0)] > visible_counts[levels.min(axis=0)]
        if len(columns := np.flatnonzero(is_visible)):  # Most of a heat map is transparent.
            layer = Image.fromarray(levels[:, columns[0] : columns[-1] + 1])
            layer.putpalette(palette.tobytes(), "RGBA")
            layer = layer.convert("RGBA")
            image.paste(layer, (int(columns[0]), span.start), layer)

    values.process_strips(blend_strip)
    if alpha:
        image.putalpha(alpha)
    return image
