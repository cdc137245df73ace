"""Resizing of float maps shaped (..., height, width). The codec library resizes 8-bit images."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Box, Floats, Size
from eyecatch.ops.banded import BandedMatrix
from eyecatch.ops.lazy_map import LazyMap

Kernel = Literal["linear", "cubic"]
_WEIGHT_STEPS = 2**16


def resize(planes: Floats, size: Size, kernel: Kernel = "linear") -> Floats:
    """Resize like MATLAB's ``imresize``: antialiased, with mirrored borders. Returns float32."""
    return _apply_separable(
        planes,
        size,
        lambda input_count, output_count: _build_resize_matrix(input_count, output_count, kernel),
    )


def upsample_grid(grid: Floats, size: Size) -> Floats:
    """Upsample a model's grid linearly to ``size``, preserving its exact minimum and maximum.

    Each cell's center is rounded to the nearest pixel, so the peak is always sampled. An axis that
    is longer than the image's is downsampled as by `resize`.
    """
    return _apply_separable(grid, size, _build_upsample_matrix)


def upsample_lazily(grid: Floats, size: Size) -> LazyMap:
    """Return ``upsample_grid(grid, size)`` as a lazy map."""
    if len(grid) >= size.height:
        return LazyMap.from_array(upsample_grid(grid, size))
    widened = upsample_grid(grid, Size(size.width, len(grid)))
    return LazyMap(
        size[::-1], partial(_build_upsample_matrix(len(grid), size.height).compute_rows, widened)
    )


def sum_upsampled(grid: Floats, size: Size, *boxes: Box) -> list[float]:
    """Return the sum of ``upsample_grid(grid, size)``, then of each box, without computing it."""
    boxes = (Box(0, 0, *size), *boxes)
    # Upsampling is linear and separable, so a sum over pixels is a weighted sum over cells.
    row_count, column_count = grid.shape
    return [
        float(
            _build_upsample_matrix(row_count, size.height).sum_weights(y, y + height)
            @ grid
            @ _build_upsample_matrix(column_count, size.width).sum_weights(x, x + width)
        )
        for x, y, width, height in boxes
    ]


def sample_upsampled(
    grid: Floats, size: Size, x: NDArray[np.integer[Any]], y: NDArray[np.integer[Any]]
) -> Floats:
    """Return ``upsample_grid(grid, size)[..., y, x]`` without computing the full-size map."""
    height, width = grid.shape[-2:]
    if height >= size.height or width >= size.width:
        return upsample_grid(grid, size)[..., y, x]
    rows, y_fraction = (values[y] for values in _compute_cell_positions(height, size.height))
    columns, x_fraction = (values[x] for values in _compute_cell_positions(width, size.width))
    next_rows, next_columns = np.minimum(rows + 1, height - 1), np.minimum(columns + 1, width - 1)
    top = grid[..., rows, columns] * (1 - x_fraction) + grid[..., rows, next_columns] * x_fraction
    bottom = (
        grid[..., next_rows, columns] * (1 - x_fraction)
        + grid[..., next_rows, next_columns] * x_fraction
    )
    values: Floats = top * (1 - y_fraction) + bottom * y_fraction
    return values


def _apply_separable(
    planes: Floats, size: Size, get_matrix: Callable[[int, int], BandedMatrix]
) -> Floats:
    height, width = planes.shape[-2:]
    if (width, height) == size:
        return planes.astype(np.float32)
    if size.height < height:  # The vertical pass is the faster one, so it gets the larger array.
        planes = get_matrix(height, size.height).apply_vertically(planes)
    if size.width != width:
        planes = get_matrix(width, size.width).apply_horizontally(planes)
    if size.height > height:
        planes = get_matrix(height, size.height).apply_vertically(planes)
    return planes


@lru_cache(maxsize=256)
def _build_resize_matrix(input_count: int, output_count: int, kernel: Kernel) -> BandedMatrix:
    kernel_scale = max(1.0, input_count / output_count)
    radius = kernel_scale * (2 if kernel == "cubic" else 1)
    centers = (np.arange(output_count)[:, None] + 0.5) * input_count / output_count - 0.5
    taps = np.floor(centers - radius).astype(np.intp) + 1 + np.arange(math.ceil(2 * radius))
    t = np.abs(taps - centers) / kernel_scale
    if kernel == "cubic":  # Keys' kernel with a = -0.5
        tail = np.where(t < 2, ((2.5 - 0.5 * t) * t - 4) * t + 2, 0)
        weights = np.where(t < 1, (1.5 * t - 2.5) * t * t + 1, tail)
    else:
        weights = np.maximum(1 - t, 0)
    return BandedMatrix(taps, weights / weights.sum(axis=1, keepdims=True), input_count, "mirror")


@lru_cache(maxsize=256)
def _build_upsample_matrix(cells: int, pixels: int) -> BandedMatrix:
    if cells > pixels:
        return _build_resize_matrix(cells, pixels, "linear")
    previous_cell, fraction = _compute_cell_positions(cells, pixels)
    return BandedMatrix(
        previous_cell[:, None] + np.arange(2), np.stack([1 - fraction, fraction], axis=1), cells
    )


@lru_cache(maxsize=256)
def _compute_cell_positions(cells: int, pixels: int) -> tuple[NDArray[np.intp], Floats]:
    """Return, for each pixel, the index of the previous cell and the weight of the next one."""
    cell = np.arange(cells)
    position = np.interp(np.arange(pixels), (2 * cell + 1) * pixels // (2 * cells), cell)
    previous_cell = position.astype(np.intp)
    # Weights that are exact in float32 sum to exactly 1, so no pixel overshoots the maximum.
    fraction = np.rint((position - previous_cell) * _WEIGHT_STEPS) / _WEIGHT_STEPS
    return previous_cell, fraction.astype(np.float32)
