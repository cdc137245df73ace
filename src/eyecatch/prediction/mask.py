"""The main object's mask: a coarse estimate, refined by color and along the image's edges.

Each cell is weighted by two cues: whether its color is more frequent in the foreground or in the
background, and its geodesic distance to each. A guided filter then upsamples the result.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.io.lazy_image import LazyImage
from eyecatch.ops.color import to_lab_planes, to_rgb_planes
from eyecatch.ops.filters import gaussian_blur
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import resize, upsample_lazily

type Mask = NDArray[np.bool_]

_COARSE_PIXELS = 112**2
_FINE_PIXELS = 640**2
_COLOR_BIN = np.array([9, 6, 6], np.float32)[:, None, None]  # In CIELAB units.
_BORDER_WIDTH = 5
_SWEEP_COUNT = 3
_GUIDE_SIGMA, _GUIDE_EPSILON = 1.5, 1e-3

# For each iteration, the coefficients in the log-odds of: the previous log-odds, color, the
# distance from the background, the distance from the foreground, and a constant.
_ATTENTION_COEFFICIENTS = ((0, 1.4, 0.8, -0.3, -2.2), (0.35, 0.3, 0.45, -0.6, 0.2))
_OBJECT_COEFFICIENTS = ((0.7, 0.8, 0.4, -0.4, -0.4), (0.5, 0.3, 0.45, -0.6, 0.2))


def compute_object_mask(image: LazyImage, object_grid: Floats, size: Size) -> Mask:
    """Return a mask of ``size`` from ``object_grid``, a network's probability of the object."""
    coarse, fine = _load_guides(image)
    foreground = resize(object_grid, Size(*coarse.shape[1::-1])).clip(1e-3, 1 - 1e-3)
    log_odds = np.log(foreground / (1 - foreground))
    cues = _estimate_cues(log_odds)
    return _upsample_mask(
        _refine_foreground(coarse, *cues, _OBJECT_COEFFICIENTS), coarse, fine, size
    )


def compute_attention_mask(image: LazyImage, density: Floats, size: Size) -> Mask:
    """Return a mask of ``size`` for a model that gives only ``density``.

    Attention stands in for the foreground at first, and the image's border for the background.
    """
    coarse, fine = _load_guides(image)
    attention = normalize_min_max(resize(density, Size(*coarse.shape[1::-1])))
    weights = np.stack([np.ones_like(attention), attention])
    weights[0, _BORDER_WIDTH:-_BORDER_WIDTH, _BORDER_WIDTH:-_BORDER_WIDTH] = 0
    seeds = weights > 0.5
    seeds[0, 1:-1, 1:-1] = False
    foreground = _refine_foreground(
        coarse, np.zeros_like(attention), weights, seeds, _ATTENTION_COEFFICIENTS
    )
    return _upsample_mask(foreground, coarse, fine, size)


def _load_guides(image: LazyImage) -> tuple[Pixels, Pixels]:
    fine = image.to_array(image.size.limit_area(_FINE_PIXELS), margin=1)
    coarse = Image.fromarray(fine).resize(
        image.size.limit_area(_COARSE_PIXELS), Image.Resampling.BOX
    )
    return np.asarray(coarse), fine


def _estimate_cues(log_odds: Floats) -> tuple[Floats, Floats, Mask]:
    """Return the log-odds, and the weights and the seeds of the background and the foreground."""
    log_odds = log_odds + max(0, 1 - float(log_odds.max()))  # The mask is never empty.
    foreground = 1 / (1 + np.exp(-log_odds))
    seeds = np.stack([foreground < 0.1, foreground > 0.8 * foreground.max()])
    return log_odds, np.stack([1 - foreground, foreground]), seeds


def _refine_foreground(
    pixels: Pixels,
    log_odds: Floats,
    weights: Floats,
    seeds: Mask,
    coefficients: Sequence[Sequence[float]],
) -> Floats:
    """Return each cell's probability of belonging to the object, after one iteration per row."""
    lab = to_lab_planes(pixels)
    gradient_sums = _accumulate_gradients(gaussian_blur(lab, 0.7))
    for *slopes, constant in coefficients:
        color_odds = gaussian_blur(_compute_color_odds(lab, weights), 1.5)
        cues = (
            log_odds,
            color_odds,
            *np.log(_compute_geodesic_distances(gradient_sums, seeds) + 2),
        )
        log_odds, weights, seeds = _estimate_cues(
            np.tensordot(np.array(slopes, np.float32), cues, 1) + constant
        )
    foreground: Floats = weights[1]
    return foreground


def _compute_color_odds(lab: Floats, weights: Floats) -> Floats:
    """Return the log ratio of each cell's color frequency in the foreground and the background."""
    bins = ((lab - lab.min(axis=(1, 2), keepdims=True)) / _COLOR_BIN).astype(np.intp)
    shape = tuple(bins.max(axis=(1, 2)) + 1)
    indices = np.ravel_multi_index(tuple(bins), shape)
    counts = [np.bincount(indices.ravel(), plane.ravel(), math.prod(shape)) for plane in weights]
    histograms = np.reshape([count / max(count.sum(), 1e-6) for count in counts], (2, *shape))
    histograms = gaussian_blur(histograms, 0.7, border="zero").reshape(2, shape[0], -1)
    logs = np.log(gaussian_blur(histograms, (0.7, 0), border="zero") + 1e-4)
    log_odds: Floats = (logs[1] - logs[0]).take(indices)
    return log_odds


def _accumulate_gradients(lab: Floats) -> list[Floats]:
    """Sum the color differences down the columns and along the rows, less the median texture."""
    steps = [np.linalg.norm(np.diff(lab, axis=a, prepend=lab.take([0], a)), axis=0) for a in (1, 2)]
    texture = np.median(steps[0] + steps[1]) / 2
    return [np.maximum(step - texture, 0).cumsum(axis) for axis, step in enumerate(steps)]


def _compute_geodesic_distances(gradient_sums: list[Floats], seeds: Mask) -> Floats:
    """Return the least summed color difference on a path to each cell from each plane of seeds.

    Along one line, that is a running minimum of the distances less the cumulative difference.
    """
    distances: Floats = np.where(seeds, np.float32(0), np.float32(1000))
    for axis, sums in [*enumerate(gradient_sums, 1)] * _SWEEP_COUNT:
        forward = np.minimum.accumulate(distances - sums, axis) + sums
        distances = np.flip(np.minimum.accumulate(np.flip(forward + sums, axis), axis), axis) - sums
    return np.maximum(distances, 0)


def _upsample_mask(foreground: Floats, coarse: Pixels, fine: Pixels, size: Size) -> Mask:
    """Threshold ``foreground`` at ``size``, after He and Sun's fast guided filter on ``fine``."""

    def average(planes: Floats) -> Floats:
        return gaussian_blur(planes, _GUIDE_SIGMA)

    guide = to_rgb_planes(coarse)
    guide_mean, mean = average(guide), average(foreground)
    covariance = (average(guide[:, None] * guide) - guide_mean[:, None] * guide_mean).T
    cross_covariance = (average(guide * foreground) - guide_mean * mean).T[..., None]
    slopes = np.linalg.solve(covariance + _GUIDE_EPSILON * np.eye(3), cross_covariance)[..., 0].T
    terms = average(np.stack([*slopes, mean - (slopes * guide_mean).sum(axis=0)]))
    terms = resize(terms, Size(*fine.shape[1::-1]))
    filtered = np.clip((terms[:3] * to_rgb_planes(fine)).sum(axis=0) + terms[3], 0, 1)
    return upsample_lazily(filtered, size).apply(lambda strip: strip > 0.5).concatenate_strips()
