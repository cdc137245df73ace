"""ROC curves, and the metrics that sample a map at fixations.

The conventions are pysaliency's: positions are truncated, and repeated ones count each time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eyecatch._shared.types import Floats, Size
from eyecatch.metrics.checks import (
    MapLike,
    Numbers,
    as_fixations,
    as_lazy_map,
    as_numbers,
    sample_map,
)
from eyecatch.metrics.moments import EPSILON, Distribution, compute_moments, iterate_blocks
from eyecatch.ops.lazy_map import LazyMap


class Curve(NamedTuple):
    """A ROC curve from (0, 0) to (1, 1), along the last axis.

    Attributes
    ----------
    false_positive_rate, true_positive_rate
        The coordinates of its vertices.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> float(metrics.Curve([0, 0.5, 1], [0, 1, 1]).area())
    0.75
    """

    false_positive_rate: Floats
    true_positive_rate: Floats

    def area(self) -> Floats:
        """Return the area under the curve, by the trapezoidal rule."""
        return np.asarray(np.trapezoid(self.true_positive_rate, self.false_positive_rate))


def roc_curve(
    positives: ArrayLike, negatives: MapLike, *, thresholds: ArrayLike | None = None
) -> Curve:
    """Compute the ROC curve of two sets of scores.

    Parameters
    ----------
    positives, negatives
        The scores, in arrays of any shape.
    thresholds
        A score is detected if it is at least the threshold. By default the curve is exact: tied
        scores give a slope, and therefore count half in the area.

    Returns
    -------
    Curve
        The rates, from the highest threshold to the lowest.

    Raises
    ------
    InputError
        If an array is empty or not finite.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> float(metrics.roc_curve([2, 3], [1, 2]).area())
    0.875
    """
    positives = as_numbers(positives, "positives")
    negatives = negatives if isinstance(negatives, LazyMap) else as_numbers(negatives, "negatives")
    levels = np.unique(positives if thresholds is None else as_numbers(thresholds, "thresholds"))

    def compute_rates(scores: Numbers | LazyMap) -> Floats:
        # Counts are additive over blocks, which sort in the cache and in linear total time.
        blocks = (np.sort(as_sortable(block)) for block in iterate_blocks(scores, 64 * len(levels)))
        below = sum(count_below(block, levels[::-1], ties=thresholds is None) for block in blocks)
        return np.hstack([0, 1 - below / scores.size, 1])

    return Curve(compute_rates(negatives), compute_rates(positives))


def as_sortable(scores: Numbers) -> Numbers:
    """Convert dtypes below 32 bits to float32, which is exact and has a vectorized sort."""
    return scores.astype(np.float32) if scores.itemsize < 4 else scores


def count_below(sorted_scores: Numbers, levels: Numbers, *, ties: bool = True) -> Numbers:
    """Count the scores below each level; with ``ties``, interleaved after those at or below it."""
    below = np.searchsorted(sorted_scores, levels)
    if not ties:
        return below
    return np.array([np.searchsorted(sorted_scores, levels, "right"), below]).ravel("F")


def auc(saliency: MapLike, fixations: ArrayLike) -> float:
    """Compute the exact ROC area of fixations against all pixels. Ties count half.

    Parameters
    ----------
    saliency
        A (height, width) map.
    fixations
        (n, 2) pixel positions, x then y.

    Returns
    -------
    float
        From 0 to 1; 0.5 for a constant map.

    Raises
    ------
    InputError
        If an array is empty, misshapen or not finite, or a position is outside the map.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.auc([[0, 1], [2, 3]], [(1, 1)])
    0.875
    """
    saliency = as_lazy_map(saliency)
    return float(roc_curve(sample_map(saliency, fixations), saliency).area())


def sauc(saliency: MapLike, fixations: ArrayLike, others: ArrayLike) -> float:
    """Compute the shuffled AUC: the exact ROC area of ``fixations`` against ``others``.

    Parameters
    ----------
    saliency
        A (height, width) map.
    fixations
        (n, 2) pixel positions, x then y.
    others
        The fixations of other images, rescaled to this one (see `FixationPool`).

    Returns
    -------
    float
        From 0 to 1; 0.5 for a constant map.

    Raises
    ------
    InputError
        If an array is empty, misshapen or not finite, or a position is outside the map.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.sauc([[0, 1], [2, 3]], [(0, 1)], others=[(0, 0), (1, 1)])
    0.5
    """
    saliency = as_lazy_map(saliency)
    curve = roc_curve(sample_map(saliency, fixations), sample_map(saliency, others, "others"))
    return float(curve.area())


def auc_judd(saliency: MapLike, fixations: ArrayLike) -> float:
    """Compute the ROC area against unfixated pixels, with thresholds at the fixations' values.

    No noise is added: ties are counted as ties.

    Parameters
    ----------
    saliency
        A (height, width) map.
    fixations
        (n, 2) pixel positions, x then y.

    Returns
    -------
    float
        From 0 to 1; 0.5 for a constant map.

    Raises
    ------
    InputError
        If an array is empty, misshapen or not finite, or a position is outside the map.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.auc_judd([[0, 1], [2, 3]], [(1, 1)])
    1.0
    """
    saliency = as_lazy_map(saliency)
    points = as_fixations(fixations, Size(*saliency.shape[::-1]))
    fixated, distinct = (sample_map(saliency, p) for p in (points, np.unique(points, axis=0)))
    if (share := len(distinct) / saliency.size) == 1:
        return 0.5
    # The rates among unfixated pixels are those among all pixels minus those among fixated ones.
    among_all, true_rate = roc_curve(fixated, saliency, thresholds=fixated)
    among_fixated, _ = roc_curve(fixated, distinct, thresholds=fixated)
    return float(Curve((among_all - share * among_fixated) / (1 - share), true_rate).area())


def auc_borji(saliency: MapLike, fixations: ArrayLike) -> float:
    """Compute the ROC area against all pixels, with thresholds at tenths of the map's range.

    The original averages 100 random samples of pixels; this is the value that they converge to.

    Parameters
    ----------
    saliency
        A (height, width) map.
    fixations
        (n, 2) pixel positions, x then y.

    Returns
    -------
    float
        From 0 to 1; 0.5 for a constant map.

    Raises
    ------
    InputError
        If an array is empty, misshapen or not finite, or a position is outside the map.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.auc_borji([[0, 1], [2, 3]], [(1, 1)])
    0.875
    """
    saliency = as_lazy_map(saliency)
    thresholds = np.linspace(saliency.summary.low, saliency.summary.high, 11)
    return float(roc_curve(sample_map(saliency, fixations), saliency, thresholds=thresholds).area())


def nss(saliency: MapLike, fixations: ArrayLike) -> float:
    """Compute the normalized scanpath saliency: the map's mean z-score at the fixations.

    Parameters
    ----------
    saliency
        A (height, width) map.
    fixations
        (n, 2) pixel positions, x then y.

    Returns
    -------
    float
        In standard deviations; 0 for a constant map.

    Raises
    ------
    InputError
        If an array is empty, misshapen or not finite, or a position is outside the map.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.nss([[0, 1], [0, 1]], [(1, 0)])
    1.0
    """
    saliency = as_lazy_map(saliency)
    fixated = sample_map(saliency, fixations).mean(dtype=np.float64)
    mean, deviation = compute_moments(iterate_blocks(saliency))
    return float((fixated - mean) / deviation) if deviation else 0.0


def information_gain(
    saliency: MapLike, fixations: ArrayLike, baseline: MapLike | None = None
) -> float:
    """Compute the mean log-likelihood ratio of the map, as a density, over a baseline.

    Parameters
    ----------
    saliency
        A (height, width) map that is proportional to a density, not to its logarithm.
    fixations
        (n, 2) pixel positions, x then y.
    baseline
        A map of the same shape; by default uniform.

    Returns
    -------
    float
        In bits per fixation.

    Raises
    ------
    InputError
        If an array is empty, misshapen or not finite, or a position is outside the map.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> round(metrics.information_gain([[0, 1], [0, 1]], [(1, 0)]), 3)
    1.0
    """
    saliency = as_lazy_map(saliency)
    bits = compute_log_likelihoods(saliency, fixations)
    if baseline is not None:
        bits -= compute_log_likelihoods(as_lazy_map(baseline, "baseline", like=saliency), fixations)
    return float(bits.mean())


def compute_log_likelihoods(values: LazyMap, fixations: ArrayLike) -> Floats:
    """Return each fixation's information gain over a uniform density, in bits."""
    probabilities = Distribution.from_map(values).normalize_values(sample_map(values, fixations))
    return np.asarray(np.log2((probabilities + EPSILON) * values.size))
