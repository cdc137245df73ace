"""Full-size maps that are computed one strip of rows at a time.

A strip fits in the CPU cache, whereas a whole map needs a new allocation for every operation.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eyecatch.ops.threads import process_strips

_STRIP_PIXELS = 1 << 17
_MAX_CACHED_PIXELS = 1 << 21


class Summary(NamedTuple):
    """The minimum, the maximum and the sum of a map."""

    low: float
    high: float
    total: float


class LazyMap:
    """A 2-D array of ``shape``, defined by a function from a slice of rows to those rows."""

    def __init__(self, shape: tuple[int, ...], rows: Callable[[slice], NDArray[Any]]) -> None:
        self.shape, self.size, self.compute_rows = tuple(shape), shape[0] * shape[1], rows
        self._strip_height = max(1, _STRIP_PIXELS // shape[1])

    @staticmethod
    def from_array(values: NDArray[Any] | LazyMap) -> LazyMap:
        """Wrap ``values`` without copying it."""
        return values if isinstance(values, LazyMap) else _ArrayMap(values)

    def to_array(self) -> NDArray[Any]:
        """Compute all rows in one call."""
        return self.compute_rows(slice(0, self.shape[0]))

    def concatenate_strips(self) -> NDArray[Any]:
        """Return `to_array`, computed strip by strip so that intermediate arrays stay small."""
        result = np.empty(self.shape, self.compute_rows(slice(0, 1)).dtype)
        self.process_strips(result.__setitem__)
        return result

    def process_strips(self, function: Callable[[slice, NDArray[Any]], None]) -> None:
        """Call ``function`` with each strip's slice and rows; for a large map, in threads."""
        # Threads wait less for the GIL with taller strips. The divisor bounds their memory.
        height = min(max(self._strip_height, self.shape[0] // 64), 4 * self._strip_height)
        process_strips(
            lambda span: function(span, self.compute_rows(span)), self.shape[0], height, self.size
        )

    def strips(self) -> Iterator[NDArray[Any]]:
        """Iterate over strips of rows. Maps of equal shape have equal strip boundaries."""
        return map(self._compute_strip, range(0, self.shape[0], self._strip_height))

    def sample_pixels(self, x: NDArray[np.intp], y: NDArray[np.intp]) -> NDArray[Any]:
        """Return the values at pixels (``x``, ``y``), bit-identical to those of `strips`."""
        order = np.argsort(y, kind="stable")
        strip_indices, first_positions = np.unique(
            y[order] // self._strip_height, return_index=True
        )
        groups = zip(
            (strip_indices * self._strip_height).tolist(),
            np.split(order, first_positions[1:]),
            strict=True,
        )
        values = np.concatenate(
            [self._compute_strip(top)[y[indices] - top, x[indices]] for top, indices in groups]
        )
        return values[np.argsort(order)]

    def apply(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> LazyMap:
        """Return the map transformed by an element-wise ``function``."""
        return LazyMap(self.shape, lambda span: function(self.compute_rows(span)))

    def slice_region(self, rows: range, columns: range) -> LazyMap:
        """Return a lazy rectangular slice."""

        def compute_rows(span: slice) -> NDArray[Any]:
            source_rows = rows[span]
            return self.compute_rows(slice(source_rows.start, source_rows.stop))[
                :, columns.start : columns.stop
            ]

        return LazyMap((len(rows), len(columns)), compute_rows)

    def cache_if_small(self) -> LazyMap:
        """Compute a small map once, for a caller that reads it repeatedly."""
        return _ArrayMap(self.to_array()) if self.size <= _MAX_CACHED_PIXELS else self

    @cached_property
    def summary(self) -> Summary:
        """The minimum, maximum and sum, from one pass."""
        strip_summaries = [(s.min(), s.max(), s.sum(dtype=np.float64)) for s in self.strips()]
        lows, highs, totals = np.array(strip_summaries, np.float64).T.tolist()
        return Summary(min(lows), max(highs), sum(totals))

    def _compute_strip(self, top: int) -> NDArray[Any]:
        return self.compute_rows(slice(top, min(top + self._strip_height, self.shape[0])))


class _ArrayMap(LazyMap):
    def __init__(self, values: NDArray[Any]) -> None:
        super().__init__(values.shape, values.__getitem__)

    def sample_pixels(self, x: NDArray[np.intp], y: NDArray[np.intp]) -> NDArray[Any]:
        values: NDArray[Any] = self.to_array()[y, x]
        return values
