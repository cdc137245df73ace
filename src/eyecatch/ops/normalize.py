"""Rescaling of maps."""

import numpy as np

from eyecatch._shared.types import Floats, Pixels

_ROUND_OFF = 1e-6


def get_min_max(values: Floats) -> tuple[float, float]:
    """Return the minimum and the maximum; NaN if ``values`` holds one."""
    # On a small grid, argmin takes a quarter of the time of min.
    return values.item(values.argmin()), values.item(values.argmax())


def normalize_min_max(values: Floats) -> Floats:
    """Rescale to [0, 1] as float32. A constant array, to within round-off, gives zeros."""
    low, high = get_min_max(values)
    if high - low <= _ROUND_OFF * max(abs(low), abs(high)):
        return np.zeros(values.shape, np.float32)
    normalized = values - low
    normalized /= high - low
    return normalized.astype(np.float32, copy=False)


def to_uint8(values: Floats) -> Pixels:
    """Round values in [0, 1] to 8 bits."""
    scaled = values * np.float32(255)
    scaled += 0.5
    return scaled.astype(np.uint8)
