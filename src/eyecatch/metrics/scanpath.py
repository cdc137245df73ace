"""Metrics that compare two scanpaths. They use positions and order, and no durations."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eyecatch._shared.types import Size
from eyecatch.errors import InputError, require_extra
from eyecatch.metrics.checks import Numbers, Points, as_fixations

_SCANMATCH_GRID = (12, 8)
_SCANMATCH_THRESHOLD = 3.5  # In cells.


class MultiMatch(NamedTuple):
    """The spatial similarities of MultiMatch, each from 0 to 1.

    Attributes
    ----------
    shape
        Of the aligned saccades as vectors.
    direction, length
        Of their angles, and of their amplitudes.
    position
        Of their start points.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.multimatch([(0, 0), (9, 0)], [(0, 0), (0, 9)], (10, 10)).direction
    0.5
    """

    shape: float
    direction: float
    length: float
    position: float


def dtw(first: ArrayLike, second: ArrayLike, size: tuple[int, int]) -> float:
    """Compute the dynamic time warping distance. Needs the ``research`` extra.

    Parameters
    ----------
    first, second
        (n, 2) pixel positions, x then y, in viewing order. Their lengths may differ.
    size
        The image's width and height.

    Returns
    -------
    float
        The sum of the Euclidean distances along the best alignment, in image diagonals. Lower is
        better.

    Raises
    ------
    InputError
        If a scanpath is empty or misshapen, or a position is outside the image.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.dtw([(0, 0), (9, 9)], [(3, 4), (9, 9)], (30, 40))
    0.1
    """
    with require_extra("research"):
        from dtaidistance import dtw_ndim

    scanpaths = (points.astype(np.float64) for points in _as_scanpaths(first, second, size))
    return float(dtw_ndim.distance_fast(*scanpaths, inner_dist="euclidean")) / math.hypot(*size)


def edit_distance(
    first: ArrayLike, second: ArrayLike, size: tuple[int, int], *, grid: tuple[int, int] = (5, 5)
) -> float:
    """Compute the Levenshtein distance of the fixated cells. Needs the ``research`` extra.

    Parameters
    ----------
    first, second
        (n, 2) pixel positions, x then y, in viewing order. Their lengths may differ.
    size
        The image's width and height.
    grid
        The number of columns and rows of cells.

    Returns
    -------
    float
        The edit count over the longer scanpath's length, from 0 to 1. Lower is better.

    Raises
    ------
    InputError
        If a scanpath is empty or misshapen, or a position is outside the image.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.edit_distance([(0, 0), (9, 9)], [(1, 1), (5, 5)], (10, 10))
    0.5
    """
    with require_extra("research"):
        from rapidfuzz.distance import Levenshtein

    if min(grid) < 1:
        raise InputError(f"grid must have at least one column and one row, not {grid}")
    first_cells, second_cells = (
        (points * grid // size @ (1, grid[0])).tolist()
        for points in _as_scanpaths(first, second, size)
    )
    return Levenshtein.normalized_distance(first_cells, second_cells)


def scanmatch(first: ArrayLike, second: ArrayLike, size: tuple[int, int]) -> float:
    """Compute ScanMatch (Cristino et al. 2010) without temporal binning.

    It is the Needleman-Wunsch score on 12x8 cells, in which a substitution scores 3.5 minus the
    cells' distance and a gap scores 0.

    Parameters
    ----------
    first, second
        (n, 2) pixel positions, x then y, in viewing order. Their lengths may differ.
    size
        The image's width and height.

    Returns
    -------
    float
        The score over its maximum for the longer scanpath, from 0 to 1.

    Raises
    ------
    InputError
        If a scanpath is empty or misshapen, or a position is outside the image.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.scanmatch([(0, 0), (119, 79)], [(0, 0)], (120, 80))
    0.5
    """
    rows, columns = (p * _SCANMATCH_GRID // size for p in _as_scanpaths(first, second, size))
    scores = np.zeros(len(columns) + 1)
    for cell in rows:
        substitutions = scores[:-1] + _SCANMATCH_THRESHOLD - np.hypot(*(columns - cell).T)
        scores[1:] = np.maximum.accumulate(np.maximum(scores[1:], substitutions))
    return float(scores[-1]) / (_SCANMATCH_THRESHOLD * max(len(rows), len(columns)))


def multimatch(first: ArrayLike, second: ArrayLike, size: tuple[int, int]) -> MultiMatch:
    """Compute MultiMatch (Jarodzka et al. 2010) without simplification or durations.

    Needs the ``research`` extra, and two fixations or more in each scanpath.

    Parameters
    ----------
    first, second
        (n, 2) pixel positions, x then y, in viewing order. Their lengths may differ.
    size
        The image's width and height.

    Returns
    -------
    MultiMatch
        1 minus the normalized median difference of the aligned saccades, in four dimensions.

    Raises
    ------
    InputError
        If a scanpath is empty or misshapen, or a position is outside the image.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.multimatch([(0, 0), (9, 0)], [(0, 4), (9, 4)], (10, 10)).shape
    1.0
    """
    with require_extra("research"):
        from dtaidistance import dtw_ndim
        from dtaidistance.dtw import best_path

    scanpaths = _as_scanpaths(first, second, size)
    if min(map(len, scanpaths)) < 2:
        raise InputError("MultiMatch needs at least 2 fixations in each scanpath")
    vectors = [np.diff(points, axis=0).astype(np.float64) for points in scanpaths]
    # In dtaidistance 2.5.1, the C version of `warping_path` is not optimal for this inner_dist.
    _, cumulative_costs = dtw_ndim.warping_paths_fast(*vectors, inner_dist="euclidean")
    alignment = np.transpose(best_path(cumulative_costs))
    (first_starts, second_starts), (first_saccades, second_saccades) = (
        [_to_complex(points[indices]) for points, indices in zip(pair, alignment, strict=True)]
        for pair in (scanpaths, vectors)
    )
    angles = np.abs(np.angle(first_saccades) - np.angle(second_saccades))
    diagonal = math.hypot(*size)
    differences = [
        np.abs(first_saccades - second_saccades) / (2 * diagonal),
        np.minimum(angles, 2 * np.pi - angles) / np.pi,
        np.abs(np.abs(first_saccades) - np.abs(second_saccades)) / diagonal,
        np.abs(first_starts - second_starts) / diagonal,
    ]
    return MultiMatch(*(1 - np.median(differences, axis=1)).tolist())


def _as_scanpaths(first: ArrayLike, second: ArrayLike, size: tuple[int, int]) -> list[Points]:
    scanpaths = {"first": first, "second": second}
    return [
        np.ascontiguousarray(as_fixations(p, Size(*size), name)) for name, p in scanpaths.items()
    ]


def _to_complex(points: Numbers) -> Numbers:
    return np.asarray(points @ (1, 1j))
