"""Validation of the metrics' arguments."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eyecatch._shared.types import Size
from eyecatch.errors import InputError
from eyecatch.ops.lazy_map import LazyMap

type Numbers = NDArray[Any]
"""Real numbers of any dtype. Maps keep their dtype, so that ranking needs no conversion."""
type MapLike = ArrayLike | LazyMap
type Points = NDArray[np.intp]
"""(n, 2) integer pixel positions, x then y."""


def as_numbers(values: ArrayLike, name: str) -> Numbers:
    """Return ``values`` as a non-empty array of finite real numbers."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} must contain real numbers, not {array.dtype}")
    if array.size == 0:
        raise InputError(f"{name} is empty")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{name} contains NaN or infinity")
    return array.astype(np.uint8) if array.dtype == bool else array


def as_map(values: ArrayLike, name: str = "saliency") -> Numbers:
    """Return ``values`` as a finite 2-D array."""
    array = as_numbers(values, name)
    if array.ndim != 2:
        raise InputError(f"{name} must be a 2-D array, not of shape {array.shape}")
    return array


def as_lazy_map(values: MapLike, name: str = "saliency", like: LazyMap | None = None) -> LazyMap:
    """Return ``values`` as a `LazyMap`, which must have the shape of ``like`` if that is given."""
    lazy_map = values if isinstance(values, LazyMap) else LazyMap.from_array(as_map(values, name))
    if like is not None and lazy_map.shape != like.shape:
        raise InputError(f"{name} has shape {lazy_map.shape}, but saliency has {like.shape}")
    return lazy_map


def as_fixations(fixations: ArrayLike, size: Size, name: str = "fixations") -> Points:
    """Return ``fixations`` truncated to integers. All must be inside an image of ``size``."""
    points = as_numbers(fixations, name)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"{name} must be an (n, 2) array of x, y, not of shape {points.shape}")
    if not (inside := is_inside(points, size)).all():
        x, y = points[inside.argmin()]
        raise InputError(f"{name}: x={x}, y={y} is outside the {size.width}x{size.height} map")
    return points.astype(np.intp, copy=False)


def is_inside(points: Numbers, size: Size) -> NDArray[np.bool_]:
    """Return for each (x, y) point whether it is inside an image of ``size``."""
    x, y = points.T
    return np.asarray((x >= 0) & (x < size.width) & (y >= 0) & (y < size.height))


def sample_map(values: Numbers | LazyMap, points: ArrayLike, name: str = "fixations") -> Numbers:
    """Return the map's value at each (x, y) point."""
    x, y = as_fixations(points, Size(*values.shape[::-1]), name).T
    return LazyMap.from_array(values).sample_pixels(x, y)
