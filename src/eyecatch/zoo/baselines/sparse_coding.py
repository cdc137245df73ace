"""The models on ICA filter responses: AIM, SUN and ICL."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from PIL.Image import Resampling

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.io.weights import Weights
from eyecatch.ops.filters import correlate, gaussian_blur
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.zoo.baselines.base import Baseline, bounded_field, fit_longer_side, normalize_planes
from eyecatch.zoo.model import Model, load_bundled_weights
from eyecatch.zoo.patches import get_patch_view

_BIN_COUNT = 1000
_RESPONSE_NOISE = 1e-4
_VALUES_PER_STRIP = 1 << 18


@dataclass(frozen=True)
class InformationMaximization(Baseline):
    """AIM (Bruce and Tsotsos 2005): self-information of ICA responses within the image.

    The image is resized to a longer side of ``side``, and every ``stride``-th patch is scored.
    """

    weights: Weights = field(default_factory=lambda: load_bundled_weights("aim"))
    side: int = bounded_field(512, 128, 2048)
    stride: int = bounded_field(4, 1, 8)

    decode_margin = 1.0

    def input_size(self, size: Size) -> Size:
        return fit_longer_side(size, self.side)

    def saliency(self, pixels: Pixels) -> Floats:
        filters = self.weights.arrays["filters"]
        responses = np.concatenate(list(iterate_response_strips(pixels, filters, self.stride)))
        scaled = normalize_planes(responses.transpose(2, 0, 1).copy(), _RESPONSE_NOISE)
        information = np.zeros(scaled.shape[1:])
        for bins in np.rint(scaled * (_BIN_COUNT - 1)).astype(np.intp):
            information -= np.log(np.bincount(bins.ravel()) / bins.size + 1e-6)[bins]
        sigma, window = 8 / self.stride, 30 // self.stride
        smoothed = gaussian_blur(information, sigma, window=window, border="zero")
        return pad_to_image(smoothed, pixels, filters, self.stride)


@dataclass(frozen=True)
class NaturalStatistics(Baseline):
    """SUN (Zhang et al. 2008): self-information of ICA responses among the training images.

    The image is resized to a longer side of ``side``, and every ``stride``-th patch is scored.
    """

    weights: Weights = field(default_factory=lambda: load_bundled_weights("sun"))
    side: int = bounded_field(256, 64, 2048)
    stride: int = bounded_field(2, 1, 8)

    def input_size(self, size: Size) -> Size:
        return fit_longer_side(size, self.side)

    def saliency(self, pixels: Pixels) -> Floats:
        # The filters are scaled so that each response has the density exp(-|response| ** shape).
        filters, shapes = self.weights.arrays["filters"], self.weights.arrays["shapes"]
        strips = iterate_response_strips(
            pixels, filters / compute_rms_contrast(pixels), self.stride
        )
        information = np.concatenate([(np.abs(strip) ** shapes).sum(axis=2) for strip in strips])
        return pad_to_image(information, pixels, filters, self.stride)


def compute_rms_contrast(pixels: Pixels) -> float:
    """Return the standard deviation of ``pixels`` / 255, or 1 for a constant image."""
    return float(pixels.std(dtype=np.float32)) / 255 or 1


@dataclass(frozen=True)
class IncrementalCodingLength(Model):
    """ICL (Hou and Zhang 2008): each patch's activity in features that the image rarely uses."""

    weights: Weights = field(default_factory=lambda: load_bundled_weights("icl"))

    resample = Resampling.BICUBIC

    def input_size(self, size: Size) -> Size:
        return Size(120, 80)

    def saliency(self, pixels: Pixels) -> Floats:
        filters = self.weights.arrays["filters"]
        activity = np.concatenate(
            [np.abs(strip) for strip in iterate_response_strips(pixels, filters)]
        )
        scores = activity @ _compute_coding_gains(activity.sum(axis=(0, 1)))
        side = get_patch_side(filters)
        box, margins = (1.0,) * side, (side // 2, (side - 1) // 2)
        summed = correlate(np.pad(scores, margins), box, box, border="zero")
        return gaussian_blur(normalize_min_max(summed**2) ** 2, 8, window=8, border="zero")


def _compute_coding_gains(activity: Floats) -> Floats:
    """Return each feature's incremental coding length: its effect on the activity's entropy."""
    activity = activity + 1e-12
    shares = activity / activity.sum()
    bits = -np.log2(shares)
    gains: Floats = np.maximum(bits - shares @ bits - shares + shares * bits, 0)
    return gains


def get_patch_side(filters: Floats) -> int:
    """Return the side of the RGB patches that ``filters``, one a row, apply to."""
    return math.isqrt(filters.shape[1] // 3)


def iterate_response_strips(pixels: Pixels, filters: Floats, stride: int = 1) -> Iterator[Floats]:
    """Yield the responses to every ``stride``-th patch, as (rows, columns, filters) strips.

    Pixels are scaled to [0, 1]. A strip's patches fit in the processor's cache.
    """
    patches = get_patch_view(pixels / np.float32(255), get_patch_side(filters), stride)
    row_count = max(1, _VALUES_PER_STRIP // patches[0].size)
    for top in range(0, len(patches), row_count):
        strip = patches[top : top + row_count]
        yield (strip.reshape(-1, filters.shape[1]) @ filters.T).reshape(*strip.shape[:2], -1)


def pad_to_image(grid: Floats, pixels: Pixels, filters: Floats, stride: int) -> Floats:
    """Return a map of the patches' centers, padded with its minimum to cover the whole image."""
    leading_margin = max(0, round((get_patch_side(filters) / stride - 1) / 2))
    margins = [
        (leading_margin, max(0, round(length / stride) - cell_count - leading_margin))
        for length, cell_count in zip(pixels.shape[:2], grid.shape, strict=True)
    ]
    return np.pad(grid, margins, constant_values=grid.min())
