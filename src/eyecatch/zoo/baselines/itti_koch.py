"""IT, GB and SNR, on the feature maps of Harel's GBVS package.

Their ``pixels`` are level 1 of the Gaussian pyramid: half the size of the package's input.
"""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.io.weights import Weights
from eyecatch.ops.color import mix_channels, to_rgb_planes
from eyecatch.ops.filters import apply_filter_bank, correlate, gaussian_blur
from eyecatch.ops.normalize import to_uint8
from eyecatch.ops.resize import resize
from eyecatch.zoo.baselines.base import PyramidModel, get_size, normalize_planes
from eyecatch.zoo.model import load_bundled_weights

_IT_BLUR_RATIO = 0.03
_GRAPH_SIDE = 32
DIMENSIONS = (slice(0, 2), slice(2, 6), slice(6, 14))
"""The indices of intensity, color and orientation among the center-surround maps."""
FEATURE_NOISE = 1e-5
"""Differences in a feature up to this are float32 round-off."""
_PYRAMID_KERNEL = tuple(weight / 32 for weight in (1, 5, 10, 10, 5, 1))
_GABOR_ANGLES = np.radians([0, 45, 90, 135])[:, None, None]
_CURVE_CODES = (0, 32, 64, 96, 128, 160, 192, 224, 255)
_CURVE_LINEAR = (
    (0.025, 0.029, 0.057, 0.139, 0.294, 0.493, 0.654, 0.794, 1),
    (0.008, 0.012, 0.044, 0.135, 0.300, 0.501, 0.665, 0.802, 1),
    (0.042, 0.047, 0.084, 0.178, 0.345, 0.529, 0.677, 0.817, 1),
)
_DISPLAY_CURVES = np.array([np.interp(range(256), _CURVE_CODES, c) for c in _CURVE_LINEAR], "f4")
_DKL_FROM_LINEAR = np.array(
    [[0.4134, 1.3425, 0.2604], [0.6334, -0.3702, -0.2656], [-0.1708, -0.5278, 0.6956]]
)


@dataclass(frozen=True)
class IttiKoch(PyramidModel):
    """IT (Itti, Koch and Niebur 1998): center-surround contrast, in Harel's version."""

    def saliency(self, pixels: Pixels) -> Floats:
        maps = compute_conspicuity_maps(compute_center_surround_maps(pixels))
        return postprocess_master_map(maps.sum(axis=0), _IT_BLUR_RATIO)


@dataclass(frozen=True)
class GraphBased(PyramidModel):
    """GB (Harel, Koch and Perona 2006): the equilibrium of random walks on feature maps."""

    def saliency(self, pixels: Pixels) -> Floats:
        return compute_graph_saliency(pixels)


def compute_graph_saliency(pixels: Pixels) -> Floats:
    """Return GB's map of ``pixels``."""
    grid = Size(pixels.shape[1], pixels.shape[0]).with_longer_side(_GRAPH_SIDE)
    activations = compute_stationary_distributions(compute_graph_features(pixels, grid))
    return postprocess_master_map((activations**1.5).sum(axis=0), 0.02)


def compute_stationary_distributions(maps: Floats) -> Floats:
    """Return the equilibrium of each map's Markov chain.

    The edge weights are symmetric, so a cell's share is exactly its share of all edge weight.
    """
    count, height, width = maps.shape
    sigma = 0.15 * (height + width) / 2

    def compute_proximity(length: int) -> Floats:
        offsets: Floats = np.subtract.outer(np.arange(length), np.arange(length)) / sigma
        return np.exp(-0.5 * offsets**2).astype(np.float32)

    cells = np.ascontiguousarray(maps.reshape(count, -1).T)
    proximity = np.kron(compute_proximity(height), compute_proximity(width))
    # The constant makes a flat map uniform, whatever its round-off.
    degrees = FEATURE_NOISE * proximity.sum(axis=1).mean() + np.stack(
        [row @ np.abs(cells - cell) for row, cell in zip(proximity, cells, strict=True)], axis=1
    )
    shares: Floats = degrees / degrees.sum(axis=1, keepdims=True)
    return shares.reshape(maps.shape)


@dataclass(frozen=True)
class OptimalGains(PyramidModel):
    """SNR (Navalpakkam and Itti 2007): IT with learned feature and dimension gains."""

    weights: Weights = field(default_factory=lambda: load_bundled_weights("snr"))

    def saliency(self, pixels: Pixels) -> Floats:
        gains = self.weights.arrays
        dimensions = compute_weighted_dimensions(pixels, gains["feature_gains"])
        total = np.tensordot(gains["dimension_gains"], dimensions, 1)
        return postprocess_master_map(total, _IT_BLUR_RATIO)


def compute_weighted_dimensions(pixels: Pixels, feature_gains: Floats) -> Floats:
    """Return the intensity, color and orientation maps under these gains."""
    maps = compute_center_surround_maps(pixels)
    return compute_conspicuity_maps(maps * feature_gains[:, None, None])


def compute_center_surround_maps(pixels: Pixels) -> Floats:
    """Return 14 normalized maps at level 3: seven features at two scales."""
    features = {}
    for level, planes in _build_color_pyramid(pixels, 5).items():
        colors = np.abs(compute_hue_contrasts(planes[:3], planes[3]))
        features[level] = np.concatenate([planes[3:], colors, _compute_orientations(planes[3])])
    contrasts = [
        np.square(features[c] - resize(features[c + 2], get_size(features[c]), "cubic"))
        for c in (2, 3)
    ]
    maps = np.stack([resize(c, get_size(features[3]), "cubic") for c in contrasts], axis=1)
    return normalize_by_local_maxima(maps.reshape(-1, *maps.shape[2:]), FEATURE_NOISE**2)


def compute_conspicuity_maps(maps: Floats) -> Floats:
    """Return the normalized sum of the center-surround ``maps`` in each of `DIMENSIONS`."""
    return normalize_by_local_maxima(np.stack([maps[part].sum(axis=0) for part in DIMENSIONS]))


def compute_graph_features(pixels: Pixels, grid: Size) -> Floats:
    """Return 24 maps: intensity, three DKL channels and four orientations at three levels."""
    features = (
        np.concatenate([planes[3:], convert_to_dkl(planes[:3]), _compute_orientations(planes[3])])
        for planes in _build_color_pyramid(pixels, 4).values()
    )
    return np.concatenate([resize(maps, grid, "cubic") for maps in features])


def postprocess_master_map(total: Floats, blur_ratio: float) -> Floats:
    """Attenuate the borders, and blur with a sigma of ``blur_ratio`` times the longer side."""
    sigma = blur_ratio * max(total.shape)
    window = 2 * round(2 * sigma) + 1
    return gaussian_blur(attenuate_borders(total, 4), sigma, window=window, border="repeat")


def _build_color_pyramid(pixels: Pixels, last: int) -> dict[int, Floats]:
    """Return red, green, blue and their maximum, at levels 2 to ``last``."""
    rgb = to_rgb_planes(pixels)
    levels = build_pyramid(np.concatenate([rgb, rgb.max(axis=0, keepdims=True)]), 1, last)
    del levels[1]
    return levels


def _compute_orientations(intensity: Floats) -> Floats:
    return attenuate_borders(compute_orientation_maps(intensity, 27, math.pi, (2, 4)), 13)


def build_pyramid(planes: Floats, first: int, last: int) -> dict[int, Floats]:
    """Return the Gaussian pyramid's levels ``first`` (which is ``planes``) to ``last``."""
    levels = {first: planes}
    for level in range(first + 1, last + 1):
        planes = correlate(planes, _PYRAMID_KERNEL, _PYRAMID_KERNEL, border="renormalize", step=2)
        levels[level] = planes
    return levels


def attenuate_borders(planes: Floats, width: int) -> Floats:
    """Ramp the outer ``width`` rows and columns down linearly toward the edges."""
    width = min(width, min(planes.shape[-2:]) // 2)
    ramps = (
        np.minimum(np.arange(n), np.arange(n)[::-1]).clip(max=width) for n in planes.shape[-2:]
    )
    gains = np.outer(*((ramp + 1) / (width + 1) for ramp in ramps))
    return np.asarray(planes * gains.astype(np.float32))


def compute_orientation_maps(
    plane: Floats, side: int, period: float, sigmas: tuple[float, float]
) -> Floats:
    """Return the Gabor |even response| + |odd response| at 0, 45, 90 and 135 degrees.

    The kernels are ``side`` pixels wide; ``sigmas`` are normal and parallel to their stripes.
    """
    responses = np.abs(apply_filter_bank(plane, _make_gabor_kernels(side, period, sigmas)))
    return responses[: len(_GABOR_ANGLES)] + responses[len(_GABOR_ANGLES) :]


@cache
def _make_gabor_kernels(side: int, period: float, sigmas: tuple[float, float]) -> Floats:
    y, x = np.indices((side, side)) - side // 2
    normal = x * np.cos(_GABOR_ANGLES) + y * np.sin(_GABOR_ANGLES)
    tangent = y * np.cos(_GABOR_ANGLES) - x * np.sin(_GABOR_ANGLES)
    radius: Floats = np.hypot(normal / sigmas[0], tangent / sigmas[1])
    envelope = np.exp(-0.5 * radius**2)
    wave = envelope * np.exp(2j * np.pi * normal / period)
    kernels = np.concatenate([wave.real, wave.imag])
    kernels -= kernels.mean(axis=(1, 2), keepdims=True)
    kernels /= np.linalg.norm(kernels, axis=(1, 2), keepdims=True)
    return kernels.astype(np.float32)


def normalize_by_local_maxima(maps: Floats, noise: float = 0) -> Floats:
    """Scale each map to [0, 10] and weigh it by (10 - the mean of its local maxima) squared."""
    maps = 10 * normalize_planes(maps, noise)
    inner = maps[:, 1:-1, 1:-1]
    horizontal = np.maximum(maps[:, 1:-1, :-2], maps[:, 1:-1, 2:])
    neighbors = np.maximum(horizontal, np.maximum(maps[:, :-2, 1:-1], maps[:, 2:, 1:-1]))
    peaks = (inner >= 1) & (inner >= neighbors)
    count = peaks.sum(axis=(1, 2))
    mean = (inner * peaks).sum(axis=(1, 2)) / np.maximum(count, 1)
    gains = np.select([count > 1, count == 1], [(10 - mean) ** 2, 100], 1)
    normalized: Floats = maps * gains.astype(np.float32)[:, None, None]
    return normalized


def compute_hue_contrasts(rgb: Floats, intensity: Floats, min_intensity: float = 0) -> Floats:
    """Return red-green and blue-yellow divided by ``intensity``; 0 up to ``min_intensity``."""
    r, g, b = rgb
    gain = (intensity > min_intensity) / np.maximum(intensity, 1e-6)
    contrasts: Floats = np.stack([r - g, b - np.minimum(r, g)]) * gain
    return contrasts


def convert_to_dkl(rgb: Floats) -> Floats:
    """Return Derrington-Krauskopf-Lennie planes, for the display that GBVS assumes."""
    codes = to_uint8(rgb)
    linear = np.stack([curve.take(c) for curve, c in zip(_DISPLAY_CURVES, codes, strict=True)])
    return mix_channels(_DKL_FROM_LINEAR, linear)
