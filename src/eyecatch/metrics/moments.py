"""Float64 sums over whole maps, computed in blocks that fit the CPU cache."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from eyecatch._shared.types import Floats
from eyecatch.errors import InputError
from eyecatch.metrics.checks import Numbers
from eyecatch.ops.lazy_map import LazyMap

EPSILON = 2.2204e-16
"""The MIT benchmark's regularizer."""
_BLOCK_LENGTH = 16_000


def iterate_blocks(values: Numbers | LazyMap, min_length: int = 0) -> Iterator[Numbers]:
    """Yield consecutive 1-D blocks of a map. Lazy maps of equal shape are split identically."""
    length = max(_BLOCK_LENGTH, min_length)
    for strip in values.strips() if isinstance(values, LazyMap) else [values]:
        flat = strip.ravel()
        yield from (flat[start : start + length] for start in range(0, flat.size, length))


def iterate_block_pairs(first: LazyMap, second: LazyMap) -> Iterator[tuple[Numbers, Numbers]]:
    """Yield corresponding blocks of two maps of equal shape."""
    return zip(iterate_blocks(first), iterate_blocks(second), strict=True)


def _subtract_float64(values: Numbers, offset: float) -> Floats:
    difference = values.astype(np.float64)
    difference -= offset
    return difference


def compute_moments(blocks: Iterable[Numbers]) -> tuple[float, float]:
    """Return the mean and the standard deviation, which is exactly 0 for a constant map."""
    origin = total = squares = count = 0.0
    with np.errstate(over="ignore", under="ignore"):
        for block in filter(len, blocks):
            # With one of the map's values as the origin, a constant map has no rounding error.
            origin = origin if count else float(block[0])
            offsets = _subtract_float64(block, origin)
            total += float(offsets.sum())
            squares += float(offsets @ offsets)
            count += len(block)
    if math.isinf(squares) or (total and not squares):
        raise InputError("the map's values are too large or too small to square; rescale it")
    shift = total / count
    return origin + shift, math.sqrt(max(squares / count - shift**2, 0))


def compute_joint_moments(first: LazyMap, second: LazyMap) -> tuple[Floats, Floats, float]:
    """Return the means and standard deviations of two maps of equal shape, and their covariance."""
    means, deviations = np.transpose([compute_moments(iterate_blocks(m)) for m in (first, second)])
    pairs = iterate_block_pairs(first, second) if deviations.all() else ()
    total = sum(_subtract_float64(a, means[0]) @ _subtract_float64(b, means[1]) for a, b in pairs)
    return means, deviations, float(total) / first.size


class Distribution(NamedTuple):
    """The transform from a map's values to probabilities: ``(value - origin) / total``.

    As in pysaliency, the minimum is subtracted only if negative, and an all-zero map is uniform.
    """

    origin: float
    total: float

    @classmethod
    def from_map(cls, values: LazyMap) -> Distribution:
        """Return the transform that makes ``values`` sum to 1."""
        origin, total = min(values.summary.low, 0.0), values.summary.total
        if origin:
            total = sum(float(_subtract_float64(b, origin).sum()) for b in iterate_blocks(values))
        return cls(origin, total) if total else cls(origin - 1, values.size)

    def normalize_values(self, values: Numbers) -> Floats:
        """Return the probabilities of some of the map's values."""
        probabilities = _subtract_float64(values, self.origin)
        probabilities *= 1 / self.total
        return probabilities
