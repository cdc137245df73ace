"""Linear filters for float planes shaped (..., height, width)."""

import math
from functools import lru_cache

import numpy as np

from eyecatch._shared.types import Floats, Size
from eyecatch.ops.banded import BandedMatrix, Border

type Kernel1D = tuple[float, ...]

_FAST_LENGTH_STEP = 16


@lru_cache(maxsize=256)
def make_gaussian_kernel(sigma: float, window: int | None = None) -> Kernel1D:
    """Return a sampled Gaussian of sum 1. The default ``window`` has a radius of four sigmas."""
    if window is None:
        window = 2 * math.ceil(4 * sigma) + 1
    offsets = np.arange(window) - (window - 1) / 2
    taps = np.exp(-0.5 * (offsets / max(sigma, 1e-3)) ** 2)
    return tuple((taps / taps.sum()).tolist())


def gaussian_blur(
    planes: Floats,
    sigma: float | tuple[float, float],
    *,
    window: int | None = None,
    border: Border = "mirror",
) -> Floats:
    """Blur by ``sigma`` cells, or by a (vertical, horizontal) pair of sigmas. Returns float32."""
    vertical, horizontal = sigma if isinstance(sigma, tuple) else (sigma, sigma)
    return correlate(
        planes,
        make_gaussian_kernel(vertical, window),
        make_gaussian_kernel(horizontal, window),
        border=border,
    )


def correlate(
    planes: Floats,
    vertical: Kernel1D,
    horizontal: Kernel1D,
    *,
    border: Border = "mirror",
    step: int = 1,
) -> Floats:
    """Correlate with the outer product of two kernels, keeping every ``step``-th sample.

    An even kernel reaches one sample further after the center than before it, as in MATLAB.
    Each side shrinks to ``max(1, side // step)``.
    """
    height, width = planes.shape[-2:]
    planes = _build_correlation_matrix(height, vertical, border, step).apply_vertically(planes)
    return _build_correlation_matrix(width, horizontal, border, step).apply_horizontally(planes)


@lru_cache(maxsize=512)
def _build_correlation_matrix(
    length: int, kernel: Kernel1D, border: Border, step: int
) -> BandedMatrix:
    centers = np.arange(max(1, length // step))[:, None] * step
    taps = centers + np.arange(len(kernel)) - (len(kernel) - 1) // 2
    return BandedMatrix(taps, np.broadcast_to(kernel, taps.shape), length, border)


def apply_filter_bank(plane: Floats, kernels: Floats) -> Floats:
    """Correlate one plane with each of (count, side, side) odd kernels, repeating its edges."""
    height, width = plane.shape
    padding = kernels.shape[-1] - 1
    padded = np.pad(plane, padding // 2, "edge")
    shape = [length + -length % _FAST_LENGTH_STEP for length in padded.shape]
    spectra = np.fft.rfft2(kernels[:, ::-1, ::-1], shape)
    spectra *= np.fft.rfft2(padded, shape)
    return np.fft.irfft2(spectra, shape)[:, padding : padding + height, padding : padding + width]


class EvenFilter:
    """Multiplies the spectra of ``channels`` square images by ``gains``, which are even in u and v.

    Such a filter is diagonal in a real cosine and sine basis, so it needs no complex numbers, and
    at 32x32 the products beat an FFT. Frequencies whose gains are all under ``negligible`` are
    left out of the basis.
    """

    def __init__(self, gains: Floats, channels: int, negligible: float = 0) -> None:
        side = len(gains)
        frequencies = np.flatnonzero(np.maximum(gains.max(axis=0), gains.max(axis=1)) >= negligible)
        angles = 2 * np.pi * np.outer(frequencies, np.arange(side)) / side
        basis = np.where((frequencies <= side // 2)[:, None], np.cos(angles), np.sin(angles))
        basis /= np.linalg.norm(basis, axis=1, keepdims=True)
        self._basis = basis.astype(np.float32)
        self._transposed = np.ascontiguousarray(self._basis.T)
        self._gains = np.tile(gains[np.ix_(frequencies, frequencies)], channels).astype(np.float32)

    def __call__(self, images: Floats) -> Floats:
        """Filter float32 images shaped (rows, channels, columns).

        With the channels in the middle, each axis takes a single product and nothing is transposed.
        """
        count, side = self._basis.shape
        intermediate = self._basis.dot(images.reshape(side, -1))
        spectra = intermediate.reshape(-1, side).dot(self._transposed).reshape(count, -1)
        spectra *= self._gains
        intermediate = spectra.reshape(-1, count).dot(self._basis)
        filtered: Floats = self._transposed.dot(intermediate.reshape(count, -1))
        return filtered.reshape(images.shape)


def make_center_gaussian(size: Size, sigma: float) -> Floats:
    """Return a centered Gaussian of peak 1, whose ``sigma`` is a fraction of each side."""
    horizontal, vertical = (
        np.exp(-0.5 * (((np.arange(n) + 0.5) / n - 0.5) / sigma) ** 2) for n in size
    )
    return np.outer(vertical, horizontal).astype(np.float32)
