"""The bounding box of an image's main object, as left, top, right and bottom from 0 to 1."""

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, Pixels

_BACKGROUND_TOLERANCE = 10  # In 8-bit levels: more than JPEG noise on a plain color.
_OBJECT_THRESHOLD = 0.4


def find_isolated_object(pixels: Pixels) -> Floats | None:
    """Return the box of whatever lies on a plain background that reaches all four borders."""
    corners = pixels[:: max(len(pixels) - 1, 1), :: max(pixels.shape[1] - 1, 1)].reshape(-1, 3)
    channels = list(zip(*corners.tolist(), strict=True))
    if any(max(values) - min(values) > _BACKGROUND_TOLERANCE for values in channels):
        return None  # This settles most photos in microseconds.
    background = np.tile(np.mean(channels, axis=1).astype(np.int16), pixels.shape[1])
    differs = np.abs(pixels.reshape(len(pixels), -1) - background) > _BACKGROUND_TOLERANCE
    columns, rows = differs.any(axis=0).reshape(-1, 3).any(axis=1), differs.any(axis=1)
    if columns[0] or columns[-1] or rows[0] or rows[-1]:
        return None
    return _compute_extent(columns, rows)


def find_object_box(object_grid: Floats) -> Floats | None:
    """Return the box of the cells that probably belong to the main object, if any do."""
    is_object = object_grid > _OBJECT_THRESHOLD
    return _compute_extent(is_object.any(axis=0), is_object.any(axis=1))


def _compute_extent(columns: NDArray[np.bool_], rows: NDArray[np.bool_]) -> Floats | None:
    x, y = np.flatnonzero(columns), np.flatnonzero(rows)
    if not len(x):
        return None
    width, height = len(columns), len(rows)
    return np.array([x[0] / width, y[0] / height, (x[-1] + 1) / width, (y[-1] + 1) / height])
