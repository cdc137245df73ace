"""Li et al.'s (2015) AUC, EOF and FS, and negatives sampled from other images' fixations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eyecatch._shared.types import Floats, Size
from eyecatch.errors import InputError
from eyecatch.metrics.checks import Points, as_fixations, as_numbers
from eyecatch.metrics.fixation import Curve

_THRESHOLDS = np.arange(101) / 100
# Li's negatives are drawn from all other fixations, or beyond this many from a sample of them.
_MAX_EXHAUSTIVE_COUNT, _MIN_CANDIDATE_COUNT = 16_384, 4096


class LiScores(NamedTuple):
    """The scores of Li et al. (2015).

    Attributes
    ----------
    auc
        The ROC area at the thresholds 0, 0.01, ..., 1.
    eof
        The energy on fixations: the positives' share of the sum of all values; 0.5 if that is 0.
    fs
        The harmonic mean of the two.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.li_scores([0.75], [0.25]).eof
    0.75
    """

    auc: float
    eof: float
    fs: float


def li_scores(positives: ArrayLike, negatives: ArrayLike) -> LiScores:
    """Score saliency values at fixated pixels against those at sampled negatives.

    Parameters
    ----------
    positives, negatives
        Values in [0, 1], at the pixels of `FixationPool.li_points`. Concatenate the values of all
        images to pool them, as the paper's tables do.

    Returns
    -------
    LiScores
        AUC, EOF and FS.

    Raises
    ------
    InputError
        If an array is empty, or has values outside [0, 1].

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.li_scores([1, 1], [0, 0])
    LiScores(auc=1.0, eof=1.0, fs=1.0)
    """
    return LiScores(*map(float, compute_scores(compute_statistics(positives, negatives))))


def compute_statistics(positives: ArrayLike, negatives: ArrayLike) -> Floats:
    """Return the sufficient statistics of the scores, which are additive over images.

    There is a row each for positives and negatives: their sum, then the count at or above each
    threshold, from above 1 down to 0.
    """
    rows = []
    for name, scores in (("positives", positives), ("negatives", negatives)):
        values = as_numbers(scores, name).astype(np.float64).ravel()
        if values.min() < 0 or values.max() > 1:
            raise InputError(f"{name} must be in [0, 1]: Li's scores depend on the scale")
        bins = np.searchsorted(_THRESHOLDS, values, "right")
        counts = np.bincount(bins, minlength=len(_THRESHOLDS) + 2)[:0:-1].cumsum()
        rows.append(np.concatenate([[values.sum()], counts]))
    return np.stack(rows)


def compute_curve(statistics: Floats) -> Curve:
    """Return the ROC curve of one result of `compute_statistics`, or of each in a stack."""
    rates = statistics[..., 1:] / statistics[..., -1:]
    return Curve(rates[..., 1, :], rates[..., 0, :])


def compute_scores(statistics: Floats) -> tuple[Floats, Floats, Floats]:
    """Return AUC, EOF and FS of one result of `compute_statistics`, or of each in a stack."""
    auc = compute_curve(statistics).area()
    energy = statistics[..., 0].sum(axis=-1)
    eof = np.divide(statistics[..., 0, 0], energy, out=np.full_like(auc, 0.5), where=energy > 0)
    fs = np.divide(2 * auc * eof, auc + eof, out=np.zeros_like(auc), where=auc + eof > 0)
    return auc, eof, fs


class FixationPool:
    """The fixations of a whole dataset: a source of negatives with the viewers' center bias.

    Parameters
    ----------
    fixations
        For each image, (n, 2) pixel positions, x then y.
    sizes
        Each image's (width, height).

    Raises
    ------
    InputError
        If the lengths differ, or a position is outside its image.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> pool = metrics.FixationPool([[(1, 1)], [(16, 12)]], [(10, 10), (20, 20)])
    >>> pool.others(0).tolist()
    [[8, 6]]
    """

    def __init__(self, fixations: Sequence[ArrayLike], sizes: Sequence[tuple[int, int]]) -> None:
        if len(fixations) != len(sizes) or len(sizes) == 0:
            raise InputError(f"got fixations for {len(fixations)} images and {len(sizes)} sizes")
        by_image = [as_fixations(f, Size(*size)) for f, size in zip(fixations, sizes, strict=True)]
        counts = [len(points) for points in by_image]
        self._sizes = np.array(sizes, np.float64)
        self._points = np.concatenate(by_image)
        self._starts = np.cumsum([0, *counts])
        # One row per fixation: x, y, and its image's width, height and index.
        images = np.column_stack([self._sizes, np.arange(len(sizes))])
        self._records = np.hstack([self._points, np.repeat(images, counts, axis=0)])
        self._shuffled_records = np.random.default_rng(0).permutation(self._records)

    def others(self, index: int, max_count: int | None = None) -> Points:
        """Return sAUC's negatives: the other images' fixations, rescaled to one image.

        Parameters
        ----------
        index
            The image's index.
        max_count
            If the other images have more fixations, a fixed random sample of this size is returned,
            which differs between images. By default all are returned.
        """
        start, stop = self._starts[index : index + 2]
        if max_count is not None and len(self._points) - (stop - start) > max_count:
            return self._sample_others(index, max_count, np.random.default_rng(index))
        parts = self._records[:start], self._records[stop:]
        return np.vstack([self._rescale_records(records, index) for records in parts])

    def li_points(self, index: int, distance: float, *, seed: int = 0) -> tuple[Points, Points]:
        """Sample Li et al.'s positives and negatives for one image.

        Parameters
        ----------
        index
            The image's index.
        distance
            The minimum distance of a negative from every positive, in pixels.
        seed
            The seed of the sampling.

        Returns
        -------
        positives, negatives
            The fixated pixels, and as many fixations of other images. The negatives repeat if too
            few are at ``distance`` or more, and are empty if none is.
        """
        start, stop = self._starts[index : index + 2]
        positives = np.unique(self._points[start:stop], axis=0)
        count, other_count = len(positives), len(self._points) - (stop - start)
        rng = np.random.default_rng([seed, index])
        if other_count <= max(_MAX_EXHAUSTIVE_COUNT, 16 * count):
            candidates = self.others(index)[rng.permutation(other_count)]
        else:
            candidates = self._sample_others(index, max(_MIN_CANDIDATE_COUNT, 16 * count), rng)
        is_near = _mark_neighborhoods(positives, Size(*map(int, self._sizes[index])), distance)
        negatives = candidates[~is_near[candidates[:, 1], candidates[:, 0]]][:count]
        return positives, np.resize(negatives, (count, 2)) if len(negatives) else negatives

    def _sample_others(self, index: int, count: int, rng: np.random.Generator) -> Points:
        """Return a random window of the shuffled fixations, at a cost independent of the total."""
        length = count + self._starts[index + 1] - self._starts[index]
        window = self._shuffled_records[rng.integers(len(self._points) - length + 1) :][:length]
        return self._rescale_records(window, index).compress(window[:, 4] != index, axis=0)[:count]

    def _rescale_records(self, records: Floats, index: int) -> Points:
        points = np.empty((len(records), 2), np.intp)
        for axis, side in enumerate(self._sizes[index]):
            points[:, axis] = records[:, axis] * (side / records[:, 2 + axis])
        return points


def _mark_neighborhoods(points: Points, size: Size, distance: float) -> NDArray[np.bool_]:
    """Return the mask of the pixels that are less than ``distance`` from any of ``points``."""
    x_radius, y_radius = (int(np.clip(distance, 0, side)) for side in size)
    dy, dx = np.ogrid[-y_radius : y_radius + 1, -x_radius : x_radius + 1]
    disk = dx**2 < max(distance, 0) ** 2 - dy**2
    padded = np.zeros((size.height + 2 * y_radius, size.width + 2 * x_radius), bool)
    for x, y in points.tolist():
        padded[y : y + disk.shape[0], x : x + disk.shape[1]] |= disk
    return padded[y_radius:, x_radius:]
