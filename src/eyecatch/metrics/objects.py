"""Metrics that compare a map with an object mask, with the conventions of PySODMetrics.

A map is normalized to [0, 1] unless it is constant.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eyecatch._shared.types import Floats
from eyecatch.errors import InputError
from eyecatch.metrics.checks import MapLike, Numbers, as_lazy_map
from eyecatch.metrics.fixation import Curve, as_sortable, count_below
from eyecatch.metrics.moments import (
    compute_joint_moments,
    compute_moments,
    iterate_block_pairs,
    iterate_blocks,
)
from eyecatch.ops.lazy_map import LazyMap

type Mask = NDArray[np.bool_]

_EPSILON = float(np.spacing(1))
_BETA_SQUARED = 0.3


class Thresholded(NamedTuple):
    """A score of a binarized map. For a dataset, average the curves before taking their maximum.

    Attributes
    ----------
    adaptive
        The score at twice the map's mean.
    curve
        The score at the levels 255, 254, ..., 0.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.f_measure([[0, 9], [0, 9]], [[0, 1], [0, 1]]).curve.shape
    (256,)
    """

    adaptive: float
    curve: Floats

    @property
    def max(self) -> float:
        """The score at the best threshold."""
        return float(self.curve.max())

    @property
    def mean(self) -> float:
        """The score averaged over the thresholds."""
        return float(self.curve.mean())


def mask_auc(saliency: MapLike, mask: ArrayLike) -> float:
    """Compute the exact ROC area of object pixels against background pixels. Ties count half.

    Parameters
    ----------
    saliency
        A (height, width) map.
    mask
        Of the same shape: boolean, or with the object above 128 of 255.

    Returns
    -------
    float
        From 0 to 1; 0.5 for a constant map.

    Raises
    ------
    InputError
        If the shapes differ, or the mask is empty or full.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.mask_auc([[0, 9], [0, 9]], [[0, 1], [0, 1]])
    1.0
    """
    if (roc := compute_mask_roc(saliency, mask)) is None:
        raise InputError("a ROC area needs a mask with both object and background")
    return roc[0]


def compute_mask_roc(saliency: MapLike, mask: ArrayLike) -> tuple[float, Curve] | None:
    """Return `mask_auc` and its curve at the background's percentiles, or None if undefined."""
    saliency = as_lazy_map(saliency)
    inside = _as_lazy_mask(mask, saliency)
    if (area := np.count_nonzero(inside.to_array())) in (0, inside.size):
        return None
    scores = np.empty(inside.size, as_sortable(next(saliency.strips())).dtype)
    first, last = 0, len(scores)  # Object pixels fill it from the start, the others from the end.
    for block, is_inside in iterate_block_pairs(saliency, inside):
        positives, negatives = block[is_inside], block[~is_inside]
        scores[first : first + len(positives)] = positives
        scores[last - len(negatives) : last] = negatives
        first, last = first + len(positives), last - len(negatives)
    positives, negatives = scores[:area], scores[area:]
    positives.sort()
    negatives.sort()
    doubled_u = 0  # Twice the Mann-Whitney U.
    for block in iterate_blocks(positives):
        start, stop = negatives.searchsorted(block[0]), negatives.searchsorted(block[-1], "right")
        doubled_u += 2 * int(start) * len(block)
        doubled_u += int(count_below(negatives[start:stop], block).sum())
    ranks = len(negatives) - 1 - np.arange(101) * len(negatives) // 100
    levels = np.unique(negatives.take(ranks, mode="clip"))[::-1]
    rates = (np.hstack([0, 1 - count_below(s, levels) / len(s), 1]) for s in (negatives, positives))
    return doubled_u / (2 * len(positives) * len(negatives)), Curve(*rates)


def mae(saliency: MapLike, mask: ArrayLike) -> float:
    """Compute the mean absolute error.

    Parameters
    ----------
    saliency
        A (height, width) map.
    mask
        Of the same shape: boolean, or with the object above 128 of 255.

    Returns
    -------
    float
        From 0 to 1. Lower is better.

    Raises
    ------
    InputError
        If an array is empty or not finite, or the shapes differ.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.mae([[0, 9], [0, 9]], [[0, 1], [0, 1]])
    0.0
    """
    values, inside, _ = _normalize_inputs(saliency, mask)
    errors = (np.abs(block - truth).sum() for block, truth in iterate_block_pairs(values, inside))
    return float(sum(errors) / inside.size)


def f_measure(saliency: MapLike, mask: ArrayLike) -> Thresholded:
    """Compute the F-measure with beta squared = 0.3. It is 0 without a true positive.

    Parameters
    ----------
    saliency
        A (height, width) map.
    mask
        Of the same shape: boolean, or with the object above 128 of 255.

    Returns
    -------
    Thresholded
        The score at the adaptive threshold and at each of 256 levels.

    Raises
    ------
    InputError
        If an array is empty or not finite, or the shapes differ.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.f_measure([[0, 9], [0, 9]], [[0, 1], [0, 1]]).max
    1.0
    """
    values, inside, area = _normalize_inputs(saliency, mask)
    false_alarms, hits = _count_detections(values, inside)
    denominator = np.where(hits > 0, _BETA_SQUARED * area + hits + false_alarms, 1)
    scores = (1 + _BETA_SQUARED) * hits / denominator
    return Thresholded(float(scores[0]), scores[1:])


def e_measure(saliency: MapLike, mask: ArrayLike) -> Thresholded:
    """Compute Fan et al.'s (2018) enhanced alignment.

    As published, it divides by the pixel count minus 1, so a perfect map scores above 1.

    Parameters
    ----------
    saliency
        A (height, width) map.
    mask
        Of the same shape: boolean, or with the object above 128 of 255.

    Returns
    -------
    Thresholded
        The score at the adaptive threshold and at each of 256 levels.

    Raises
    ------
    InputError
        If an array is empty or not finite, or the shapes differ.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> round(metrics.e_measure([[0, 9], [0, 9]], [[0, 1], [0, 1]]).max, 3)
    1.333
    """
    values, inside, area = _normalize_inputs(saliency, mask)
    false_alarms, hits = _count_detections(values, inside)
    pixel_count, detections = inside.size, hits + false_alarms
    if area in (0, pixel_count):
        total = detections if area else pixel_count - detections
    else:
        # Only four pairs of (detected, true) occur, so their counts give the sum over pixels.
        counts = np.stack([hits, false_alarms, area - hits, pixel_count - area - false_alarms])
        detected = np.array([[1], [1], [0], [0]]) - detections / pixel_count
        true = np.array([[1], [0], [1], [0]]) - area / pixel_count
        alignment = 2 * detected * true / (detected**2 + true**2 + _EPSILON)
        total = (counts * (1 + alignment) ** 2 / 4).sum(axis=0)
    scores = total / max(pixel_count - 1, 1)
    return Thresholded(float(scores[0]), scores[1:])


def s_measure(saliency: MapLike, mask: ArrayLike) -> float:
    """Compute Fan et al.'s (2017) structure measure: the mean of object and region similarity.

    Parameters
    ----------
    saliency
        A (height, width) map.
    mask
        Of the same shape: boolean, or with the object above 128 of 255.

    Returns
    -------
    float
        From 0 to 1.

    Raises
    ------
    InputError
        If an array is empty or not finite, or the shapes differ.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> round(metrics.s_measure([[0, 9], [0, 9]], [[0, 1], [0, 1]]), 3)
    1.0
    """
    values, inside, area = _normalize_inputs(saliency, mask)
    if area in (0, inside.size):
        mean = values.summary.total / values.size
        return mean if area else 1 - mean
    total = _sum_object_similarity((v[m] for v, m in iterate_block_pairs(values, inside)), area)
    background = (1 - v[~m] for v, m in iterate_block_pairs(values, inside))
    total += _sum_object_similarity(background, inside.size - area)
    halves = (_split_at_centroid(inside.to_array().sum(axis, np.uint32)) for axis in (1, 0))
    total += sum(
        _sum_region_similarity(values.slice_region(*q), inside.slice_region(*q))
        for q in product(*halves)
    )
    return max(0.0, float(total) / inside.size / 2)


def _split_at_centroid(counts: NDArray[np.uint32]) -> list[range]:
    """Split an axis after the centroid of ``counts``, omitting an empty half."""
    middle = round(np.arange(len(counts)) @ counts / counts.sum()) + 1
    return [half for half in (range(middle), range(middle, len(counts))) if half]


def _sum_object_similarity(blocks: Iterable[Floats], count: int) -> float:
    """Return the object similarity of ``count`` values, times ``count``."""
    mean, deviation = compute_moments(blocks)
    deviation *= math.sqrt(count / max(count - 1, 1))
    return count * 2 * mean / (mean**2 + 1 + deviation + _EPSILON)


def _sum_region_similarity(values: LazyMap, inside: LazyMap) -> float:
    """Return SSIM without its stabilizing constants, times the pixel count."""
    means, deviations, covariance = compute_joint_moments(values, inside)
    correction = values.size / (values.size - 1 + _EPSILON)
    numerator = 4 * means.prod() * covariance * correction
    denominator = (means @ means) * (deviations @ deviations) * correction
    return values.size * float(
        numerator / (denominator + _EPSILON) if numerator else denominator == 0
    )


def as_mask(values: Numbers) -> Mask:
    """Binarize a gray mask above 128 of 255, or above 0 if no value exceeds that."""
    full_scale = np.iinfo(values.dtype).max if values.dtype in (np.uint8, np.uint16) else None
    half = 128 * (full_scale or (255 if values.max() > 1 else 1)) / 255
    return np.asarray(values > (half if values.max() > half else 0))


def _as_lazy_mask(mask: ArrayLike, saliency: LazyMap) -> LazyMap:
    if isinstance(mask, np.ndarray) and mask.dtype == bool and mask.shape == saliency.shape:
        return LazyMap.from_array(mask)
    return LazyMap.from_array(as_mask(as_lazy_map(mask, "mask", like=saliency).to_array()))


def _normalize_inputs(saliency: MapLike, mask: ArrayLike) -> tuple[LazyMap, LazyMap, int]:
    """Return the map as float64 in [0, 1], the boolean mask, and the object's pixel count."""
    saliency = as_lazy_map(saliency)
    inside = _as_lazy_mask(mask, saliency)

    def normalize_strip(strip: Numbers) -> Floats:
        values, (low, high, _) = strip.astype(np.float64), saliency.summary
        if strip.dtype.kind == "u":
            # Normalization cancels this division, but its rounding decides a pixel's level.
            full_scale = np.iinfo(strip.dtype).max
            values, low, high = values / full_scale, low / full_scale, high / full_scale
        if low == high:
            return values.clip(0, 1)
        values -= low
        values /= high - low
        return values

    area = int(np.count_nonzero(inside.to_array()))
    return saliency.apply(normalize_strip).cache_if_small(), inside, area


def _count_detections(values: LazyMap, inside: LazyMap) -> Floats:
    """Count detected background and object pixels at the adaptive threshold, then at each level."""
    threshold = min(2 * values.summary.total / values.size, 1)
    counts = np.zeros((2, 2, 256))  # The axes: in the object, above the adaptive threshold, level.
    for block, is_inside in iterate_block_pairs(values, inside):
        bins = (block * 255).astype(np.uint16)
        bins += (block >= threshold) * np.uint16(256) + is_inside * np.uint16(512)
        counts += np.bincount(bins, minlength=counts.size).reshape(counts.shape)
    return np.column_stack([counts[:, 1].sum(axis=1), counts.sum(axis=1)[:, ::-1].cumsum(axis=1)])
