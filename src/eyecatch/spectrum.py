"""The spectrum operations behind Li et al. 2015, on arrays shaped (..., height, width).

Spectra are laid out as ``numpy.fft.fft2`` gives them, with DC at [0, 0]. Frequencies run from 0
at DC to 1 at the spectrum's corner. A filter is an array of gains: multiply a spectrum by it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eyecatch._shared.types import Floats
from eyecatch.errors import InputError
from eyecatch.ops.transforms import ComplexArray

__all__ = [
    "Templates",
    "band_pass",
    "frequency",
    "high_pass",
    "keep_signs",
    "low_pass",
    "notched_band_pass",
    "rectify",
    "swap",
    "template_contrast",
    "templates",
    "to_map",
    "transform",
]
_EDGE_TOLERANCE = 1e-9  # A frequency that equals a limit passes, whatever the round-off.
_ROUND_OFF = 1e-12


class Templates(NamedTuple):
    """Eq. 8: the four non-negative weightings that one Fourier coefficient compares.

    Examples
    --------
    >>> templates((4, 4), 1, 0).imaginary_positive.shape
    (4, 4)
    """

    real_positive: Floats
    real_negative: Floats
    imaginary_positive: Floats
    imaginary_negative: Floats


def transform(image: ArrayLike) -> ComplexArray:
    """Return the 2-D discrete Fourier transform of an image.

    Parameters
    ----------
    image : array_like
        Real numbers shaped (..., height, width): a gray image, or a stack of them.

    Returns
    -------
    ndarray
        The complex spectrum, with DC at [0, 0].

    Raises
    ------
    eyecatch.errors.InputError
        If ``image`` is empty, not real, or has its color channels last.

    Examples
    --------
    >>> transform(np.ones((2, 2))).real.tolist()
    [[4.0, 0.0], [0.0, 0.0]]
    """
    return np.fft.fft2(_to_real_array(image))


def to_map(spectrum: ComplexArray) -> Floats:
    """Convert a spectrum to a saliency map, as the paper does.

    Parameters
    ----------
    spectrum : ndarray
        A spectrum from `transform`, or a stack of them.

    Returns
    -------
    ndarray
        The squared modulus of the inverse transform.

    Examples
    --------
    >>> to_map(transform([[1, 2], [3, 4]])).tolist()
    [[1.0, 4.0], [9.0, 16.0]]
    """
    energy: Floats = np.abs(np.fft.ifft2(spectrum)) ** 2
    return energy


def swap(amplitude: ComplexArray, phase: ComplexArray) -> ComplexArray:
    """Combine the amplitudes of one spectrum with the phases of another.

    Parameters
    ----------
    amplitude, phase : ndarray
        Spectra of the same height and width.

    Returns
    -------
    ndarray
        The combined spectrum.

    Raises
    ------
    eyecatch.errors.InputError
        If the spectra differ in size.

    Examples
    --------
    >>> left, right = transform([[2, 0]]), transform([[0, 1]])
    >>> to_map(swap(left, right)).round().tolist()
    [[0.0, 4.0]]
    """
    if amplitude.shape[-2:] != phase.shape[-2:]:
        raise InputError(f"spectra shaped {amplitude.shape} and {phase.shape} cannot be combined")
    swapped: ComplexArray = np.abs(amplitude) * np.exp(1j * np.angle(phase))
    return swapped


def keep_signs(spectrum: ComplexArray) -> ComplexArray:
    """Keep only the signs of a spectrum's real and imaginary parts.

    Parameters
    ----------
    spectrum : ndarray
        A spectrum from `transform`, or a stack of them.

    Returns
    -------
    ndarray
        A spectrum whose parts are -1, 0 or 1. A part at round-off level gives 0.

    Examples
    --------
    >>> keep_signs(np.array([[3 - 2j, 5j]])).tolist()
    [[(1-1j), 1j]]
    """
    floor = _ROUND_OFF * np.abs(spectrum).max(axis=(-2, -1), keepdims=True)
    real, imaginary = (np.sign(p) * (np.abs(p) > floor) for p in (spectrum.real, spectrum.imag))
    signs: ComplexArray = real + 1j * imaginary
    return signs


def rectify(spectrum: ComplexArray) -> ComplexArray:
    """Apply N(.) of Eq. 11: take the modulus in image space.

    Parameters
    ----------
    spectrum : ndarray
        A spectrum from `transform`, or a stack of them.

    Returns
    -------
    ndarray
        The spectrum of the inverse transform's modulus.

    Examples
    --------
    >>> np.allclose(rectify(transform([[-1, 2]])), transform([[1, 2]]))
    True
    """
    return np.fft.fft2(np.abs(np.fft.ifft2(spectrum)))


def frequency(shape: tuple[int, int]) -> Floats:
    """Return each coefficient's distance from DC.

    Parameters
    ----------
    shape : tuple of int
        The spectrum's (height, width).

    Returns
    -------
    ndarray
        Frequencies of ``shape``, from 0 at DC to 1 at the corner.

    Raises
    ------
    eyecatch.errors.InputError
        If ``shape`` is not two positive integers.

    Examples
    --------
    >>> frequency((2, 2)).round(2).tolist()
    [[0.0, 0.71], [0.71, 1.0]]
    """
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"a filter's shape is (height, width), not {shape}")
    distance: Floats = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))
    return distance / math.sqrt(0.5)


def low_pass(shape: tuple[int, int], cutoff: float, *, ideal: bool = False) -> Floats:
    """Return the gains of a low-pass filter.

    Parameters
    ----------
    shape : tuple of int
        The spectrum's (height, width).
    cutoff : float
        The Gaussian's sigma, or the ideal filter's cutoff frequency. Above 0.
    ideal : bool, default False
        Use gains of 0 and 1 instead of a Gaussian.

    Returns
    -------
    ndarray
        Gains of ``shape``, to multiply a spectrum by.

    Raises
    ------
    eyecatch.errors.InputError
        If ``shape`` or a frequency is out of range.

    Examples
    --------
    >>> low_pass((2, 2), 0.8, ideal=True).tolist()
    [[1.0, 1.0], [1.0, 0.0]]
    """
    if not cutoff > 0:
        raise InputError(f"cutoff must be above 0, not {cutoff}")
    return band_pass(shape, 0, 2 * cutoff, ideal=ideal)


def high_pass(shape: tuple[int, int], cutoff: float, *, ideal: bool = False) -> Floats:
    """Return the gains of a high-pass filter: 1 minus those of `low_pass`.

    Parameters
    ----------
    shape : tuple of int
        The spectrum's (height, width).
    cutoff : float
        The Gaussian's sigma, or the ideal filter's cutoff frequency. Above 0.
    ideal : bool, default False
        Use gains of 0 and 1 instead of a Gaussian.

    Returns
    -------
    ndarray
        Gains of ``shape``, to multiply a spectrum by.

    Raises
    ------
    eyecatch.errors.InputError
        If ``shape`` or a frequency is out of range.

    Examples
    --------
    >>> high_pass((2, 2), 0.8, ideal=True).tolist()
    [[0.0, 0.0], [0.0, 1.0]]
    """
    return 1 - low_pass(shape, cutoff, ideal=ideal)


def band_pass(
    shape: tuple[int, int], center: float, width: float, *, ideal: bool = False
) -> Floats:
    """Return the gains of a band-pass filter. The Gaussian's sigma is half its ``width``.

    Parameters
    ----------
    shape : tuple of int
        The spectrum's (height, width).
    center : float
        The frequency of the highest gain. At least 0.
    width : float
        The width of the band. Above 0.
    ideal : bool, default False
        Use gains of 0 and 1 instead of a Gaussian.

    Returns
    -------
    ndarray
        Gains of ``shape``, to multiply a spectrum by.

    Raises
    ------
    eyecatch.errors.InputError
        If ``shape`` or a frequency is out of range.

    Examples
    --------
    >>> band_pass((2, 2), 0.7, 0.2, ideal=True).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    _check_band(center, width)
    offset = (frequency(shape) - center) / (width / 2)
    return 1.0 * (np.abs(offset) <= 1 + _EDGE_TOLERANCE) if ideal else np.exp(-0.5 * offset**2)


def notched_band_pass(shape: tuple[int, int], center: float, width: float) -> Floats:
    """Return the textbook Gaussian band-pass, exp(-((D^2 - c^2) / (D w))^2), which is 0 at DC.

    Parameters
    ----------
    shape : tuple of int
        The spectrum's (height, width).
    center : float
        The frequency of the highest gain. At least 0.
    width : float
        The width of the band. Above 0.

    Returns
    -------
    ndarray
        Gains of ``shape``, to multiply a spectrum by.

    Raises
    ------
    eyecatch.errors.InputError
        If ``shape`` or a frequency is out of range.

    Examples
    --------
    >>> float(notched_band_pass((8, 8), 0.1, 0.2)[0, 0])
    0.0
    """
    _check_band(center, width)
    distance = np.maximum(frequency(shape), _ROUND_OFF)
    gains: Floats = np.exp(-(((distance**2 - center**2) / (distance * width)) ** 2))
    return gains


def templates(shape: tuple[int, int], u: int, v: int) -> Templates:
    """Return the four templates of Eq. 8 for one Fourier coefficient.

    Parameters
    ----------
    shape : tuple of int
        The spectrum's (height, width).
    u, v : int
        The horizontal and vertical cycle counts. The coefficient is at index [v, u].

    Returns
    -------
    Templates
        Non-negative weights of ``shape``.

    Examples
    --------
    >>> templates((1, 2), 1, 0).real_positive.tolist()
    [[1.0, 0.0]]
    """
    y, x = np.indices(shape)
    theta = -2 * np.pi * (u * x / shape[1] + v * y / shape[0])
    cosine, sine = np.cos(theta), np.sin(theta)
    return Templates(*(np.maximum(wave, 0) for wave in (cosine, -cosine, sine, -sine)))


def template_contrast(image: ArrayLike, u: int, v: int) -> ComplexArray:
    """Compute one Fourier coefficient by Eq. 9, as two contrasts between `templates`.

    Parameters
    ----------
    image : array_like
        Real numbers shaped (..., height, width): a gray image, or a stack of them.
    u, v : int
        The horizontal and vertical cycle counts. The coefficient is at index [v, u].

    Returns
    -------
    complex or ndarray
        The value of ``transform(image)[..., v, u]``.

    Raises
    ------
    eyecatch.errors.InputError
        If ``image`` is empty, not real, or has its color channels last.

    Examples
    --------
    >>> float(template_contrast([[5, 2]], 1, 0).real)
    3.0
    """
    values = _to_real_array(image)
    sums = [
        (values * template).sum(axis=(-2, -1)) for template in templates(values.shape[-2:], u, v)
    ]
    coefficient: ComplexArray = (sums[0] - sums[1]) + 1j * (sums[2] - sums[3])
    return coefficient


def _check_band(center: float, width: float) -> None:
    if not (center >= 0 and width > 0):
        raise InputError(f"center must be at least 0 and width above 0, not {center} and {width}")


def _to_real_array(image: ArrayLike) -> NDArray[Any]:
    values = np.asarray(image)
    if values.ndim < 2 or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            f"expected real numbers shaped (..., height, width), not {values.dtype} {values.shape}"
        )
    if values.ndim == 3 and values.shape[-1] <= 4:
        raise InputError(
            f"an array shaped {values.shape} is a color image; "
            "convert it to gray, or put its channels first"
        )
    return values.astype(np.float64)
