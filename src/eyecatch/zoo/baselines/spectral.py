"""The frequency-domain models: SR, PFT, PQFT, QDCT, SIG, HFT and FT."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Resampling

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.ops.color import mix_channels, to_gray, to_lab_planes, to_rgb_planes
from eyecatch.ops.filters import correlate, gaussian_blur, make_center_gaussian
from eyecatch.ops.normalize import normalize_min_max, to_uint8
from eyecatch.ops.transforms import (
    compute_energy,
    compute_noise_floor,
    compute_whitening_gain,
    dct2,
    idct2,
    quaternion_fft,
    zero_constant_planes,
)
from eyecatch.zoo.baselines.base import Baseline, FixedWidth, bounded_field
from eyecatch.zoo.model import Model
from eyecatch.zoo.patches import get_patch_view

_BOX_KERNEL = (1 / 3,) * 3
_DISC_RADIUS = 3
# BT.601. The offsets are left out: they change one coefficient only.
_YCBCR_FROM_RGB = np.array(
    [[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]]
)
_HFT_SIDE = 128
_HFT_SIGMAS = (0.5, 1, 2, 4, 8, 16, 32, 64)
_HFT_CENTER_WEIGHT = make_center_gaussian(Size(_HFT_SIDE, _HFT_SIDE), 0.25)
_BINOMIAL_KERNEL = (0.25, 0.5, 0.25)


@dataclass(frozen=True)
class SpectralResidual(FixedWidth):
    """SR (Hou and Zhang 2007): the gray image's log spectrum minus its local mean."""

    def saliency(self, pixels: Pixels) -> Floats:
        return compute_sr_map(to_gray(pixels)[None])


def compute_sr_map(planes: Floats) -> Floats:
    """Return SR's map of (channels, height, width) ``planes``, summed over channels."""
    spectrum = np.fft.fft2(zero_constant_planes(planes))
    amplitude = np.abs(spectrum)
    log_amplitude = np.log(np.maximum(amplitude, compute_noise_floor(amplitude)))
    # exp(log amplitude - its local mean + i phase), without computing the phase.
    spectrum *= np.exp(-correlate(log_amplitude, _BOX_KERNEL, _BOX_KERNEL, border="repeat"))
    return gaussian_blur(compute_energy(np.fft.ifft2(spectrum)), 2.5, window=10, border="zero")


@dataclass(frozen=True)
class PhaseSpectrum(FixedWidth):
    """PFT (Guo, Ma and Zhang 2008): the gray image, reconstructed from its phase."""

    def saliency(self, pixels: Pixels) -> Floats:
        return compute_pft_map(to_gray(pixels)[None])


def compute_pft_map(planes: Floats) -> Floats:
    """Return PFT's map of (channels, height, width) ``planes``, summed over channels."""
    spectrum = np.fft.rfft2(zero_constant_planes(planes))
    spectrum *= compute_whitening_gain(np.abs(spectrum))
    reconstructed = np.fft.irfft2(spectrum, planes.shape[1:])
    return gaussian_blur(compute_energy(reconstructed), 2.5, window=9, border="zero")


@dataclass(frozen=True)
class QuaternionPhase(Model):
    """PQFT (Guo, Ma and Zhang 2008): a quaternion image, reconstructed from its phase."""

    resample = Resampling.BICUBIC

    def input_size(self, size: Size) -> Size:
        return Size(85, 64)

    def saliency(self, pixels: Pixels) -> Floats:
        return compute_quaternion_phase(to_rgb_planes(pixels))


def compute_quaternion_phase(rgb: Floats, motion: Floats | None = None) -> Floats:
    """Return the smoothed map of RGB planes in [0, 1], shaped (3, height, width).

    In a video, ``motion`` is the absolute difference in gray from an earlier frame.
    """
    scalar = np.zeros_like(rgb[0]) if motion is None else motion
    spectra = quaternion_fft(np.stack([scalar, *compute_opponent_channels(rgb)]))
    energy = compute_energy(np.fft.ifft2(_whiten_quaternions(spectra)))
    # The outermost cells contain the transform's wraparound artifacts.
    padded = np.pad(energy[1:-1, 1:-1], _DISC_RADIUS + 1)
    return np.tensordot(get_patch_view(padded, 2 * _DISC_RADIUS + 1), _make_disc_kernel(), 2)


def _whiten_quaternions(spectra: NDArray[Any]) -> NDArray[Any]:
    """Divide each coefficient by its modulus over the channels of ``spectra``."""
    return np.asarray(spectra * compute_whitening_gain(np.sqrt(compute_energy(spectra))))


@cache
def _make_disc_kernel(oversampling: int = 32) -> Floats:
    """Return an antialiased disc kernel that sums to 1."""
    side = 2 * _DISC_RADIUS + 1
    offsets = (np.arange(side * oversampling) + 0.5) / oversampling - side / 2
    inside = np.hypot(offsets, offsets[:, None]) <= _DISC_RADIUS
    areas = inside.reshape(side, oversampling, side, oversampling).sum(axis=(1, 3))
    return np.asarray(areas / areas.sum(), np.float32)


def compute_opponent_channels(rgb: Floats) -> Floats:
    """Return the red-green, blue-yellow and intensity planes of RGB planes in [0, 1]."""
    r, g, b = rgb
    blue_yellow = b - (r + g) / 2 - np.maximum(np.minimum(r, g) - b, 0)
    return np.stack([1.5 * (r - g), blue_yellow, (r + g + b) / 3])


@dataclass(frozen=True)
class QuaternionSignature(FixedWidth):
    """QDCT (Schauerte and Stiefelhagen 2012): the quaternion signs of the YCbCr image's DCT."""

    def saliency(self, pixels: Pixels) -> Floats:
        # The transform's axis is a constant unit factor, which the modulus cancels.
        coefficients = dct2(mix_channels(_YCBCR_FROM_RGB, to_rgb_planes(pixels)))
        reconstructed = idct2(_whiten_quaternions(coefficients))
        return gaussian_blur(compute_energy(reconstructed), 2.5, window=9, border="zero")


@dataclass(frozen=True)
class ImageSignature(FixedWidth):
    """SIG (Hou, Harel and Koch 2012): CIELAB channels, reconstructed from their DCT signs."""

    def saliency(self, pixels: Pixels) -> Floats:
        return compute_sig_map(to_lab_planes(pixels))


def compute_sig_map(planes: Floats) -> Floats:
    """Return SIG's map of (channels, height, width) ``planes``, summed over channels."""
    coefficients = dct2(planes)
    reconstructed = idct2(coefficients * compute_whitening_gain(np.abs(coefficients)))
    sigma = 0.045 * planes.shape[-1]
    window = max(1, round(4 * sigma))
    return gaussian_blur(compute_energy(reconstructed), sigma, window=window, border="zero")


@dataclass(frozen=True)
class SpectrumScaleSpace(Model):
    """HFT (Li et al. 2013): the lowest-entropy map of eight smoothed amplitude spectra."""

    def input_size(self, size: Size) -> Size:
        return Size(_HFT_SIDE, _HFT_SIDE)

    def saliency(self, pixels: Pixels) -> Floats:
        # The logarithm below makes the scale matter: the authors work from 0 to 255.
        red_green, blue_yellow, intensity = compute_opponent_channels(to_rgb_planes(pixels)) * 255
        parts = np.stack([0 * intensity, red_green / 4, blue_yellow / 4, intensity / 2])
        spectra = quaternion_fft(parts)
        phase = _whiten_quaternions(spectra)
        log_amplitude = np.fft.fftshift(np.log1p(np.sqrt(compute_energy(spectra))))

        def reconstruct_map(sigma: float) -> Floats:
            smoothed = gaussian_blur(log_amplitude, sigma, window=_HFT_SIDE, border="zero")
            image = np.fft.ifft2(phase * np.fft.ifftshift(np.expm1(smoothed)))
            return np.square(normalize_min_max(np.sqrt(compute_energy(image))))

        best = min(map(reconstruct_map, _HFT_SIGMAS), key=_compute_weighted_entropy)
        return gaussian_blur(best, 0.04 * _HFT_SIDE, window=20, border="zero")


def _compute_weighted_entropy(candidate: Floats) -> float:
    """Return the entropy of ``candidate``, divided by its center-weighted share."""
    if not candidate.any():
        return np.inf
    blurred = gaussian_blur(candidate, 0.02 * _HFT_SIDE, window=10, border="zero")
    counts = np.bincount(to_uint8(normalize_min_max(blurred)).ravel())
    shares = counts[counts > 0] / candidate.size
    center_share = np.vdot(_HFT_CENTER_WEIGHT, candidate) / candidate.sum()
    return float(-(shares @ np.log2(shares)) / center_share)


@dataclass(frozen=True)
class FrequencyTuned(Baseline):
    """FT (Achanta et al. 2009): each pixel's squared CIELAB distance from the mean color.

    An image of more than ``megapixels`` is downscaled to that size.
    """

    megapixels: float = bounded_field(2.1, 0.001, 300)

    decode_margin = 1.0

    def input_size(self, size: Size) -> Size:
        return size.limit_area(self.megapixels * 1e6)

    def saliency(self, pixels: Pixels) -> Floats:
        lab = to_lab_planes(pixels)
        lab -= lab.mean(axis=(1, 2), keepdims=True)
        offsets = correlate(lab, _BINOMIAL_KERNEL, _BINOMIAL_KERNEL, border="renormalize")
        distances: Floats = np.einsum("chw,chw->hw", offsets, offsets)
        return distances
