"""Transforms that frequency-domain models share, on arrays shaped (..., height, width)."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats

type ComplexArray = NDArray[np.complexfloating[Any, Any]]

_ROUND_OFF = 1e-6
# An orthonormal basis of the quaternions whose second vector is the axis (i + j + k) / sqrt(3).
_SYMPLECTIC_BASIS = (
    np.array([[1, 0, 0, 0], [0, 1, 1, 1], [0, 1, -1, 0], [0, 1, 1, -2]])
    / np.sqrt([[1], [3], [2], [6]])
).astype(np.float32)


def compute_noise_floor(amplitude: Floats) -> float:
    """Return the amplitude below which a coefficient is float32 round-off. It is never zero."""
    return max(_ROUND_OFF * float(amplitude.max()), 1e-30)


def compute_whitening_gain(amplitude: Floats) -> Floats:
    """Return ``1 / amplitude``, or 0 below the noise floor, where round-off would be amplified."""
    noise_floor = compute_noise_floor(amplitude)
    return (amplitude > noise_floor) / np.maximum(amplitude, noise_floor)


def compute_energy(values: Floats | ComplexArray) -> Floats:
    """Return the squared modulus, summed over the channels of (..., channels, height, width)."""
    total: Floats = np.square(np.abs(values)).sum(axis=-3)
    return total


def zero_constant_planes(planes: Floats) -> Floats:
    """Return ``planes`` with each constant plane set to zero."""
    varies = planes.max(axis=(1, 2), keepdims=True) > planes.min(axis=(1, 2), keepdims=True)
    result: Floats = planes * varies
    return result


def quaternion_fft(parts: Floats) -> ComplexArray:
    """The left transform about (i + j + k) / sqrt(3) of the four planes w + xi + yj + zk.

    It is returned as two ordinary spectra. Their energy is the squared quaternion amplitude,
    and after ``ifft2`` of both it is the squared modulus of the inverse transform.
    """
    rotated = np.tensordot(_SYMPLECTIC_BASIS, parts, 1)
    return np.fft.fft2(rotated[::2] + 1j * rotated[1::2], norm="ortho")


def dct2(planes: Floats) -> Floats:
    """Return the orthonormal two-dimensional DCT-II, in float64."""
    height, width = planes.shape[-2:]
    return np.asarray(_build_dct_basis(height) @ planes @ _build_dct_basis(width).T)


def idct2(coefficients: Floats) -> Floats:
    """Return the inverse of `dct2`."""
    height, width = coefficients.shape[-2:]
    return np.asarray(_build_dct_basis(height).T @ coefficients @ _build_dct_basis(width))


@lru_cache(maxsize=32)
def _build_dct_basis(length: int) -> Floats:
    samples = np.arange(length)
    basis: Floats = np.cos(np.outer(samples, samples + 0.5) * np.pi / length) * np.sqrt(2 / length)
    basis[0] /= np.sqrt(2)
    return basis
