"""Hot spots: boxes around the peaks of a density."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from eyecatch._shared.types import Box, Floats, Size

_EDGE_THRESHOLD = 0.25  # A box ends where the density has fallen to this fraction of its peak,
_LOCAL_MINIMUM_THRESHOLD = 0.8  # or where it rises again after falling below this fraction.
_MIN_PEAK_RATIO = 0.1  # Of the highest peak.


class Region(NamedTuple):
    """A box and the attention that it gets.

    Attributes
    ----------
    box
        Its position, in pixels.
    share
        The share of all attention that falls in ``box``, from 0 to 1.
    lift
        ``share`` divided by the box's share of the area: 1 is what chance would give it.

    Examples
    --------
    >>> eyecatch.predict("photo.jpg").region((0, 0, 512, 512))
    Region(box=Box(x=0, y=0, width=512, height=512), share=1.0, lift=1.0)
    """

    box: Box
    share: float
    lift: float


def find_peak_boxes(density: Floats, size: Size, max_count: int) -> list[Box]:
    """Return non-overlapping boxes around the highest peaks of a small, smooth ``density``."""
    excess = density - 1.001 * np.median(density)  # The factor keeps round-off from being a peak.
    local_max = sliding_window_view(np.pad(excess, 1, "edge"), excess.shape).max(axis=(0, 1))
    threshold = max(_MIN_PEAK_RATIO * float(excess.max()), 0)
    peaks = np.argwhere((excess == local_max) & (excess > threshold))
    is_covered = np.zeros(excess.shape, bool)
    row_count, column_count = excess.shape
    boxes: list[Box] = []
    for row, column in peaks[np.argsort(-excess[*peaks.T], kind="stable")].tolist():
        if len(boxes) < max_count and not is_covered[row, column]:
            left, top, right, bottom = _grow_box(excess, is_covered, row, column)
            is_covered[top:bottom, left:right] = True
            x, end_x = (edge * size.width // column_count for edge in (left, right))
            y, end_y = (edge * size.height // row_count for edge in (top, bottom))
            boxes.append(Box(x, y, end_x - x, end_y - y))
    return boxes


def _grow_box(values: Floats, is_covered: NDArray[np.bool_], row: int, column: int) -> list[int]:
    """Move each edge (left, top, right, bottom) outwards from a peak until it stops."""
    peak = values[row, column]
    edges = [column, row, column + 1, row + 1]
    edge_values = dict.fromkeys(range(4), peak)  # Only of the edges that are still moving.
    while edge_values:
        for side, previous_value in list(edge_values.items()):
            left, top, right, bottom = edges
            strip = (
                np.s_[top:bottom, left - 1 : left],
                np.s_[top - 1 : top, left:right],
                np.s_[top:bottom, right : right + 1],
                np.s_[bottom : bottom + 1, left:right],
            )[side]
            value = values[strip].max(initial=0)  # Beyond the image, the strip is empty.
            is_rising = value > previous_value and previous_value < _LOCAL_MINIMUM_THRESHOLD * peak
            if value < _EDGE_THRESHOLD * peak or is_rising or is_covered[strip].any():
                del edge_values[side]
            else:
                edge_values[side] = value
                edges[side] += 1 if side > 1 else -1
    return edges
