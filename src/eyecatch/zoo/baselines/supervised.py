"""The models that are trained on fixations: the center prior, JUD and BST."""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.io.images import open_image
from eyecatch.io.weights import Weights
from eyecatch.ops.color import to_rgb_planes
from eyecatch.ops.filters import apply_filter_bank, correlate, gaussian_blur, make_center_gaussian
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import resize
from eyecatch.zoo.baselines.base import PyramidModel, get_size, normalize_planes
from eyecatch.zoo.baselines.itti_koch import (
    FEATURE_NOISE,
    build_pyramid,
    compute_graph_saliency,
    compute_hue_contrasts,
    compute_orientation_maps,
)
from eyecatch.zoo.gaze import Gaze
from eyecatch.zoo.model import Model, load_bundled_weights

_CENTER_SIGMA = 0.4
GRID = Size(200, 200)
_COLOR_BIN_COUNT = 10
_STEERABLE_SIDE = 13


@dataclass(frozen=True)
class CenterPrior(Model):
    """The mean fixation density of the training images, stretched over the image."""

    weights: Weights = field(default_factory=lambda: load_bundled_weights("center"))

    probabilistic = True
    ignores_image = True

    def input_size(self, size: Size) -> Size:
        return Size(1, 1)

    def saliency(self, pixels: Pixels) -> Floats:
        return self.weights.arrays["density"]


@dataclass(frozen=True)
class Judd(PyramidModel):
    """JUD (Judd et al. 2009): a linear SVM, without the horizon, person and car detectors.

    ``center=False`` omits the last feature, the distance from the center.
    """

    weights: Weights = field(default_factory=lambda: load_bundled_weights("jud"))
    center: bool = True

    def compute_features(self, pixels: Pixels) -> Floats:
        """Return the low-level maps, any face map, and the distance from the center."""
        height, width = pixels.shape[:2]
        offsets = (np.arange(GRID.width, dtype=np.float32) + 0.5) / GRID.width - 0.5
        distances = np.hypot(offsets * width, offsets[:, None] * height) / math.hypot(width, height)
        maps = [*compute_face_maps(self.weights, pixels), distances]
        return np.concatenate([compute_low_level_features(pixels), maps])

    def saliency(self, pixels: Pixels) -> Floats:
        slopes = self.weights.arrays["slopes"][: None if self.center else -1]
        return np.tensordot(slopes, self.compute_features(pixels)[: len(slopes)], 1)


@dataclass(frozen=True)
class Boosted(PyramidModel):
    """BST (Borji 2012): AdaBoost, without AWS and the horizon, person and car detectors.

    ``center=False`` omits the center prior that multiplies the result.
    """

    weights: Weights = field(default_factory=lambda: load_bundled_weights("bst"))
    center: bool = True

    def compute_features(self, pixels: Pixels) -> Floats:
        """Return the low-level maps of ``jud``, the map of ``gb``, and any face map."""
        graph_map = resize(normalize_min_max(compute_graph_saliency(pixels)), GRID)
        maps = [graph_map, *compute_face_maps(self.weights, pixels)]
        return np.concatenate([compute_low_level_features(pixels), maps])

    def saliency(self, pixels: Pixels) -> Floats:
        maps, stumps = self.compute_features(pixels), self.weights.arrays
        total = np.zeros(GRID, np.float32)
        for feature in np.unique(stumps["features"]):
            selected = stumps["features"] == feature
            is_above = maps[feature].ravel() > stumps["thresholds"][selected, None]
            total += (stumps["votes"][selected] @ is_above.astype(np.float32)).reshape(GRID)
        if self.center:
            total[:] = normalize_min_max(total) * make_center_gaussian(GRID, _CENTER_SIGMA)
        return gaussian_blur(total, 0.02 * GRID.width)


def compute_face_maps(weights: Weights, pixels: Pixels) -> list[Floats]:
    """Return a mask on `GRID` of the face boxes; nothing if ``weights`` lack that feature."""
    if not weights.info.get("faces"):
        return []
    mask = np.zeros(GRID, np.float32)
    for left, top, right, bottom in detect_faces(pixels).clip(0, 1) * GRID.width:
        mask[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = 1
    return [mask]


def detect_faces(pixels: Pixels) -> Floats:
    """Return the face boxes that ``gaze`` detects, in the form of `Detections.faces`."""
    detector, image = Gaze(), open_image(pixels)
    detect = detector.infer(detector.load_input(image), image).detect
    return detect().faces if detect else np.empty((0, 4))


def compute_low_level_features(pixels: Pixels) -> Floats:
    """Return 28 maps on `GRID`, from ``pixels`` at level 1 of the pyramid.

    They are 13 sub-band energies, 3 conspicuity maps, 3 colors, 8 color self-information maps
    and Torralba's map.
    """
    levels = build_pyramid(to_rgb_planes(pixels), 1, 2)
    residual, bands = compute_steerable_bands(levels[2].mean(axis=0), 4)
    rgb = resize(levels[1], GRID)
    information = _compute_self_information(_quantize_planes(rgb, 100))
    return np.concatenate(
        [
            *(_compute_local_energy(maps) for maps in (residual[None], *bands[:3])),
            resize(compute_sparse_conspicuity(levels[2]), GRID),
            rgb,
            (information - information.min(axis=(1, 2), keepdims=True))
            / information.max(axis=(1, 2), keepdims=True),
            _compute_self_information(_quantize_joint_colors(rgb), _COLOR_BIN_COUNT**3),
            [_compute_torralba_map(bands)],
        ]
    )


def compute_window_medians(bins: NDArray[np.intp], side: int) -> NDArray[np.intp]:
    """Return the lower median, over windows of ``side``, of planes of small integers.

    The median exceeds a value where most of the window does, which a box filter counts far
    faster than any sort.
    """
    box = (1.0,) * side
    medians = np.zeros(bins.shape, np.uint8)
    for value in range(bins.max()):
        medians += correlate((bins > value).astype(np.float32), box, box) > side * side / 2
    return medians.astype(np.intp)


def _compute_local_energy(bands: Floats) -> Floats:
    energy = gaussian_blur(np.abs(bands), 2, window=6, border="repeat")
    return resize(energy / (energy.mean(axis=(1, 2), keepdims=True) + FEATURE_NOISE), GRID)


def _quantize_joint_colors(rgb: Floats) -> NDArray[np.intp]:
    """Return each pixel's cell of the RGB cube, as it is and after four median filters."""
    bins = _quantize_planes(rgb, _COLOR_BIN_COUNT)
    filtered = [bins, *(compute_window_medians(bins, side) for side in (2, 4, 8, 16))]
    return np.stack([(r * _COLOR_BIN_COUNT + g) * _COLOR_BIN_COUNT + b for r, g, b in filtered])


def _compute_torralba_map(bands: list[Floats]) -> Floats:
    """Return the self-information of the oriented ``bands``, weighted toward coarse scales."""
    total = np.zeros(GRID, np.float32)
    for scale, maps in enumerate(bands):
        bins = _quantize_planes(normalize_planes(maps, FEATURE_NOISE), 100)
        odds = resize(np.exp(_compute_self_information(bins)), GRID)
        weights = 2 ** (1 + (4 * scale + np.arange(4)) // 6)
        total += np.tensordot(weights.astype(np.float32), np.log(odds), 1)
    return normalize_min_max(total)


def _quantize_planes(planes: Floats, count: int) -> NDArray[np.intp]:
    return np.minimum(planes * count, count - 1).astype(np.intp)


def _compute_self_information(bins: NDArray[np.intp], count: int = 100) -> Floats:
    """Return -ln p of each pixel, from its plane's add-one histogram."""
    counts = (np.bincount(plane.ravel(), minlength=count) + 1 for plane in bins)
    tables = (np.log(c.sum() / c, dtype=np.float32) for c in counts)
    return np.stack([table.take(plane) for table, plane in zip(tables, bins, strict=True)])


def compute_steerable_bands(plane: Floats, scale_count: int) -> tuple[Floats, list[Floats]]:
    """Return the high-pass residual, and four oriented bands at each scale from fine to coarse."""
    kernels = _make_steerable_kernels()
    finest = apply_filter_bank(plane, kernels)
    _, *coarser = build_pyramid(plane, 1, scale_count).values()
    return finest[0], [finest[1:], *(apply_filter_bank(level, kernels[1:]) for level in coarser)]


@cache
def _make_steerable_kernels() -> Floats:
    """Return the high-pass kernel and the four oriented ones, designed by frequency sampling."""
    frequencies = np.fft.fftfreq(_STEERABLE_SIDE)
    complex_frequency = frequencies + 1j * frequencies[:, None]
    octave = np.log2(np.maximum(np.abs(complex_frequency), 1e-9) / 0.25)
    high = np.sin(np.pi / 2 * np.clip(octave, 0, 1))
    band = np.cos(np.pi / 2 * np.clip(octave, -1, 1))
    angles = np.angle(complex_frequency) - np.arange(4)[:, None, None] * np.pi / 4
    gains = np.concatenate([[high], 1j * band * np.cos(angles) ** 3])
    return np.fft.fftshift(np.fft.ifft2(gains).real, axes=(1, 2)).astype(np.float32)


def compute_sparse_conspicuity(rgb: Floats) -> Floats:
    """Return Walther's intensity, color and orientation maps at level 4, from RGB at level 2."""
    levels = build_pyramid(rgb, 2, 8)
    grid = get_size(levels[4])
    features = {level: resize(_compute_walther_features(levels[level]), grid) for level in levels}
    contrasts = [np.abs(features[c] - features[c + step]) for c in (2, 3, 4) for step in (3, 4)]
    normalized = [normalize_iteratively(maps, FEATURE_NOISE) for maps in contrasts]
    sums = normalize_iteratively(np.sum(normalized, axis=0))
    return normalize_iteratively(np.stack([sums[0], sums[1:3].sum(axis=0), sums[3:].sum(axis=0)]))


def _compute_walther_features(rgb: Floats) -> Floats:
    intensity = rgb.mean(axis=0)
    color = compute_hue_contrasts(rgb, rgb.max(axis=0), min_intensity=0.1)
    orientations = compute_orientation_maps(intensity, 9, 7, (2.33, 2.33))
    return np.concatenate([[intensity], color, orientations])


def normalize_iteratively(maps: Floats, noise: float = 0) -> Floats:
    """Apply three iterations of Itti's difference-of-Gaussians normalization to each map."""
    maps, side = normalize_planes(maps, noise), max(maps.shape[1:])
    for _ in range(3):
        excitation = gaussian_blur(maps, 0.02 * side, border="renormalize")
        inhibition = gaussian_blur(maps, 0.25 * side, window=side | 1, border="renormalize")
        floor = 0.02 * maps.max(axis=(1, 2), keepdims=True)
        maps = np.maximum(maps + 0.25 * excitation - 2.25 * inhibition - floor, 0)
    return maps
