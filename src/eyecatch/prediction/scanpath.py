"""A deterministic scanpath from a fixation density."""

import math
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import ContentType, Floats, Size
from eyecatch.errors import InputError
from eyecatch.ops.filters import gaussian_blur
from eyecatch.ops.resize import resize

MAX_FIXATION_COUNT = 1000
_GRID_SIDE = 96
_MARGIN = 0.025  # Of each side. The position bias would otherwise select the outermost cells.
# Lengths are fractions of the image's diagonal.
_CONTEXT_SIGMA = 0.08
_INHIBITION_SIGMA = 0.07
_INHIBITION_DECAY = 0.7
_EXCLUSION_PENALTY = 1000  # Finite, so that a long scanpath returns to the least visited cells.


class ScanpathParameters(NamedTuple):
    """The terms of a fixation's priority. The weights are in units of log density."""

    min_separation: float
    """Between any two fixations. It is not fitted, as the metrics reward a path that stays put."""
    context_weight: float
    """Of the log density blurred by `_CONTEXT_SIGMA`."""
    start_x: float
    start_y: float
    """The gaze position at the image's onset, as fractions of the sides."""
    first_saccade_cost: float
    saccade_cost: float
    """Per diagonal of distance from the previous position."""
    left_bias: float
    top_bias: float
    """Per image side, at the second fixation; divided by 2 at the third, and so on."""
    inhibition: float
    """At the previous fixation."""


# Written by `python -m benchmarks.prediction.scanpath_fit`.
PARAMETERS: dict[ContentType, ScanpathParameters] = {
    "photo": ScanpathParameters(0.035, 2.18, 0.475, 0.463, 32.034, 3.842, 2.551, 1.563, 1.792),
    "design": ScanpathParameters(0.05, 1.486, 0.465, 0.384, 41.049, 3.807, 2.685, 6.202, 0.016),
}


def predict_scanpath(
    density: Floats, size: Size, fixation_count: int = 5, content_type: ContentType | None = None
) -> NDArray[np.intp]:
    """Return (fixation_count, 2) pixel positions, x then y, in viewing order.

    ``density`` is `Saliency.smooth_density` of an image of ``size``. A ``content_type`` of None
    is treated as a photo.
    """
    if (
        not isinstance(fixation_count, Integral)
        or not 1 <= int(fixation_count) <= MAX_FIXATION_COUNT
    ):
        raise InputError(
            f"fixation_count must be an integer from 1 to {MAX_FIXATION_COUNT}, "
            f"not {fixation_count!r}"
        )
    features, sides = compute_log_densities(density, size), np.divide(size, math.hypot(*size))
    parameters = PARAMETERS[content_type or "photo"]
    (positions,) = select_fixations(features[None], sides[None], parameters, fixation_count)
    return np.asarray(positions * size, np.intp)


def compute_log_densities(density: Floats, size: Size, grid_side: int = _GRID_SIDE) -> Floats:
    """Return the logarithms of ``density`` and of its wide blur, as (2, grid_side, grid_side)."""
    grid = resize(density / density.mean(), Size(grid_side, grid_side))
    horizontal, vertical = (
        min(_CONTEXT_SIGMA * math.hypot(*size) / side, 1) * grid_side for side in size
    )
    return np.asarray(
        np.log(np.maximum([grid, gaussian_blur(grid, (vertical, horizontal))], 1e-20))
    )


def select_fixations(
    log_densities: Floats, sides: Floats, parameters: ScanpathParameters, fixation_count: int
) -> Floats:
    """Select each fixation at the maximum of its priority, for a batch of images.

    ``sides`` holds each image's width and height over its diagonal. The result is shaped
    (images, fixation_count, 2), in fractions of the sides.
    """
    image_count, _, grid_side, _ = log_densities.shape
    centers = (np.arange(grid_side, dtype=np.float32) + 0.5) / grid_side

    def compute_distances(positions: Floats) -> Floats:
        offsets = ((centers - positions[..., None]) * sides[..., None]).astype(np.float32)
        return np.asarray(np.sqrt(offsets[:, 0, None, :] ** 2 + offsets[:, 1, :, None] ** 2))

    salience = log_densities[:, 0] + parameters.context_weight * log_densities[:, 1]
    is_margin = np.abs(centers - 0.5) > 0.5 - _MARGIN
    salience[:, is_margin | is_margin[:, None]] -= _EXCLUSION_PENALTY
    bias = parameters.left_bias * centers + parameters.top_bias * centers[:, None]
    distances = compute_distances(np.array([[parameters.start_x, parameters.start_y]]))
    priority = salience - parameters.first_saccade_cost * distances
    inhibition = np.zeros_like(salience)
    scanpaths = np.empty((image_count, fixation_count, 2))
    for index in range(fixation_count):
        rows, columns = np.divmod(priority.reshape(image_count, -1).argmax(axis=1), grid_side)
        scanpaths[:, index] = centers[np.column_stack([columns, rows])]
        distances = compute_distances(scanpaths[:, index])
        inhibition *= _INHIBITION_DECAY
        inhibition += parameters.inhibition * np.exp(-0.5 * (distances / _INHIBITION_SIGMA) ** 2)
        salience[distances < parameters.min_separation] -= _EXCLUSION_PENALTY
        priority = salience - inhibition - parameters.saccade_cost * distances - bias / (index + 1)
    return scanpaths
