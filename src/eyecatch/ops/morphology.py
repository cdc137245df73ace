"""Morphology on planes shaped (..., height, width)."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats

type Bytes = NDArray[np.uint8]


def dilate[T: np.generic](
    planes: NDArray[T], side: int, combine: np.ufunc = np.maximum
) -> NDArray[T]:
    """Return the maximum of non-negative ``planes`` over a square window of odd ``side``.

    With ``combine=np.bitwise_or``, every bit is dilated as a binary image of its own.
    """
    planes = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(side // 2, side // 2)] * 2)
    covered = 1
    while covered < side:
        step = min(covered, side - covered)
        planes = combine(planes[..., step:, :], planes[..., :-step, :])
        planes = combine(planes[..., step:], planes[..., :-step])
        covered += step
    return planes


def apply_median_filter(planes: Bytes) -> Bytes:
    """Return the 3x3 median of planes shaped (count, height, width), with repeated edges."""
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), "edge")
    columns = _sort_three(padded[:, :-2], padded[:, 1:-1], padded[:, 2:])
    lows, middles, highs = (_sort_three(c[..., :-2], c[..., 1:-1], c[..., 2:]) for c in columns)
    return _sort_three(lows[2], middles[1], highs[0])[1]


def reconstruct_from_border(planes: Bytes) -> Bytes:
    """Return the highest level at which an 8-connected path joins each pixel to the border.

    This is grayscale reconstruction from the border. Sweeps in four directions converge for most
    pixels, and a queue propagates the remaining changes.
    """
    # Zero padding confines each path to its plane, even in the flattened array.
    mask_image = np.ascontiguousarray(np.pad(planes, ((0, 0), (1, 1), (1, 1))))
    marker = mask_image.copy()
    marker[:, 2:-2, 2:-2] = 0
    for axis in (1, 2):
        marker = _sweep_axis(marker, mask_image, axis)
    dilated = np.minimum(dilate(marker, 3), mask_image)
    queue, flat = np.flatnonzero(dilated > marker), dilated.ravel()
    neighbor_offsets = np.array(
        [[y * mask_image.shape[2] + x] for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    )
    while len(queue):
        neighbors = (queue + neighbor_offsets).ravel()
        candidates = np.minimum(
            mask_image.take(neighbors), np.tile(flat.take(queue), len(neighbor_offsets))
        )
        improved = np.flatnonzero(candidates > flat.take(neighbors))
        queue = neighbors.take(improved)
        np.maximum.at(flat, queue, candidates.take(improved))
        queue.sort()
        queue = np.concatenate([queue[:1], queue[1:][queue[1:] != queue[:-1]]])
    return flat.reshape(mask_image.shape)[:, 1:-1, 1:-1]


def _sweep_axis(marker: Bytes, mask_image: Bytes, axis: int) -> Bytes:
    """Propagate ``marker`` along ``axis`` and back, to the three neighbors in each next line."""
    marker, mask_image = (np.moveaxis(a, axis, 0).copy() for a in (marker, mask_image))
    rows, limits = marker.reshape(len(marker), -1), mask_image.reshape(len(marker), -1)
    lines = list(zip(rows[:, :-2], rows[:, 1:-1], rows[:, 2:], limits[:, 1:-1], strict=True))
    for (left, previous, right, _), (_, current, _, limit) in pairwise(lines + lines[::-1]):
        candidate = np.minimum(np.maximum(np.maximum(left, right), previous), limit)
        np.maximum(current, candidate, out=current)
    return np.moveaxis(marker, 0, axis).copy()


def compute_distance_transform(mask: NDArray[np.bool_]) -> Floats:
    """Return each pixel's Euclidean distance to the nearest true pixel of a non-empty ``mask``."""
    height, width = mask.shape
    rows, columns = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    above = rows - np.maximum.accumulate(np.where(mask, rows, -np.inf))
    below = np.minimum.accumulate(np.where(mask, rows, np.inf)[::-1])[::-1] - rows
    vertical = np.minimum(above, below) ** 2
    squares = np.full(mask.shape, np.inf, np.float32)
    for x in np.flatnonzero(mask.any(axis=0)).tolist():
        np.minimum(squares, vertical[:, x, None] + (columns - x) ** 2, out=squares)
    return np.sqrt(squares)


def _sort_three(a: Bytes, b: Bytes, c: Bytes) -> tuple[Bytes, Bytes, Bytes]:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)
