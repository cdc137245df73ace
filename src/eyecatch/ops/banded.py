"""Linear maps along one image axis, run as small matrix products.

Resizing and blurring both weigh a few neighboring samples, so their matrices are zero outside
a narrow band. Cutting the band into dense blocks lets BLAS do the work in time linear in the
image, several times faster than NumPy's element-wise loops.
"""

from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats

Border = Literal["mirror", "repeat", "wrap", "zero", "renormalize"]
"""The boundary condition. ``mirror`` repeats the edge sample (b a | a b), and ``renormalize``
drops the outside samples and rescales the remaining weights to their former sum."""

_BLOCK_SIZE = 64


class BandedMatrix:
    """The map ``output[i] = sum(weights[i] * input[taps[i]])``, in float32."""

    def __init__(
        self,
        taps: NDArray[np.intp],
        weights: Floats,
        input_count: int,
        border: Border = "repeat",
    ) -> None:
        if border == "mirror":
            taps = taps % (2 * input_count)
            taps = np.minimum(taps, 2 * input_count - 1 - taps)
        elif border == "wrap":
            taps = taps % input_count
        elif border != "repeat":
            inside = weights * ((taps >= 0) & (taps < input_count))
            if border == "renormalize":
                inside *= weights.sum(axis=1, keepdims=True) / inside.sum(axis=1, keepdims=True)
            weights = inside
        taps = np.minimum(np.maximum(taps, 0), input_count - 1)
        self.output_count, self._input_count = len(taps), input_count

        starts = np.arange(0, self.output_count, _BLOCK_SIZE)
        first = np.minimum.reduceat(taps.ravel(), starts * taps.shape[1])
        spans = np.maximum.reduceat(taps.ravel(), starts * taps.shape[1]) + 1 - first
        rows, max_span = np.arange(self.output_count), int(spans.max())
        flat_indices = taps + (rows * max_span - first[rows // _BLOCK_SIZE])[:, None]
        band = np.bincount(flat_indices.ravel(), weights.ravel(), self.output_count * max_span)
        matrix = band.astype(np.float32).reshape(self.output_count, max_span)
        self._blocks = [
            (
                block_rows := slice(start, start + _BLOCK_SIZE),
                slice(first_input, first_input + span),
                matrix[block_rows, :span],
            )
            for start, first_input, span in zip(
                starts.tolist(), first.tolist(), spans.tolist(), strict=True
            )
        ]

    def sum_weights(self, start: int, stop: int) -> Floats:
        """Return the weight of each input in the sum of the outputs from ``start`` to ``stop``."""
        rows, columns, weights = self._entries
        span = slice(*rows.searchsorted((start, stop)))
        return np.bincount(columns[span], weights[span], self._input_count).astype(np.float32)

    @cached_property
    def _entries(self) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
        """The row, column and value of each nonzero entry, in row order."""
        parts = []
        for outputs, inputs, matrix in self._blocks:
            rows, columns = matrix.nonzero()
            parts.append((rows + outputs.start, columns + inputs.start, matrix[rows, columns]))
        rows, columns, weights = map(np.concatenate, zip(*parts, strict=True))
        return rows, columns, weights

    def apply_vertically(self, planes: Floats) -> Floats:
        """Apply the map down the columns of planes shaped (..., height, width)."""
        planes = np.ascontiguousarray(planes, np.float32)
        result = np.empty((*planes.shape[:-2], self.output_count, planes.shape[-1]), np.float32)
        for outputs, inputs, matrix in self._blocks:
            np.matmul(matrix, planes[..., inputs, :], out=result[..., outputs, :])
        return result

    def compute_rows(self, plane: Floats, span: slice) -> Floats:
        """Return ``apply_vertically(plane)[span]`` for one contiguous float32 plane."""
        result = np.empty((span.stop - span.start, plane.shape[1]), np.float32)
        overlapping_blocks = self._blocks[span.start // _BLOCK_SIZE : -(-span.stop // _BLOCK_SIZE)]
        for outputs, inputs, matrix in overlapping_blocks:
            block_rows = matrix[max(span.start - outputs.start, 0) : span.stop - outputs.start]
            top = max(outputs.start - span.start, 0)
            np.matmul(block_rows, plane[inputs], out=result[top : top + len(block_rows)])
        return result

    def apply_horizontally(self, planes: Floats) -> Floats:
        """Apply the map along the rows of planes shaped (..., height, width)."""
        rows = np.ascontiguousarray(planes, np.float32).reshape(-1, planes.shape[-1])
        result = np.empty((len(rows), self.output_count), np.float32)
        for outputs, inputs, matrix in self._blocks:
            np.matmul(rows[:, inputs], matrix.T, out=result[:, outputs])
        return result.reshape(*planes.shape[:-1], self.output_count)
