"""The fixation density, and the metrics that compare a map with it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from eyecatch._shared.types import Floats, Size
from eyecatch.errors import InputError, require_extra
from eyecatch.metrics.checks import MapLike, as_fixations, as_lazy_map
from eyecatch.metrics.moments import EPSILON, Distribution, compute_joint_moments, iterate_blocks
from eyecatch.ops.lazy_map import LazyMap

_KERNEL_RADIUS = 4  # In sigmas, as in SciPy and therefore pysaliency.
_MAX_EMD_CELLS = 5000  # The cost matrix is quadratic in the cell count.


def fixation_density(
    fixations: ArrayLike, size: tuple[int, int], sigma: float, *, out: tuple[int, int] | None = None
) -> Floats:
    """Blur fixations into a density.

    Equal to ``scipy.ndimage.gaussian_filter`` of the fixation counts, but computed from separable
    profiles, so a small ``out`` needs no full-size array.

    Parameters
    ----------
    fixations
        (n, 2) pixel positions, x then y.
    size
        The image's width and height.
    sigma
        The Gaussian's standard deviation, in the image's pixels.
    out
        The result's width and height, by default ``size``. Each cell holds the mass that it covers.

    Returns
    -------
    numpy.ndarray
        A float64 (height, width) map that sums to 1.

    Raises
    ------
    InputError
        If ``sigma`` is not positive, or a position is outside the image.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.fixation_density([(10, 20), (30, 5)], (64, 48), sigma=4).shape
    (48, 64)
    """
    return density_plane(fixations, size, sigma, out).to_array()


def density_plane(
    fixations: ArrayLike, size: tuple[int, int], sigma: float, out: tuple[int, int] | None
) -> LazyMap:
    """Return `fixation_density` as a `LazyMap`."""
    size, out = Size(*size), Size(*(out or size))
    if not 0 < sigma < math.inf:
        raise InputError(f"sigma must be a positive number of pixels, not {sigma}")
    points = as_fixations(fixations, size)
    xs, columns = np.unique(points[:, 0], return_inverse=True)
    ys, rows = np.unique(points[:, 1], return_inverse=True)
    weights = np.zeros((len(ys), len(xs)))
    np.add.at(weights, (rows, columns), 1 / len(points))
    vertical = compute_profiles(ys, size.height, sigma, out.height)
    horizontal = weights @ compute_profiles(xs, size.width, sigma, out.width)

    def compute_rows(span: slice) -> Floats:
        nonzero = np.flatnonzero(vertical[:, span].any(axis=1))
        support = slice(nonzero[0], nonzero[-1] + 1) if len(nonzero) else slice(0)
        return np.asarray(vertical[support, span].T @ horizontal[support])

    return LazyMap(out[::-1], compute_rows)


def compute_profiles(centers: NDArray[np.intp], length: int, sigma: float, cells: int) -> Floats:
    """Return each center's Gaussian on a mirrored axis of ``length`` pixels, in ``cells`` bins."""
    sigma = min(sigma, 100 * length)  # A wider Gaussian is equally flat and only needs more memory.
    offsets = np.arange(-(radius := int(_KERNEL_RADIUS * sigma + 0.5)), radius + 1)
    kernel = np.exp(-0.5 * (offsets / sigma) ** 2)
    # A mirrored axis has period 2 * length, and contains the center and its reflection.
    period = np.bincount(offsets % (2 * length), kernel / kernel.sum(), 2 * length)
    wrapped = np.concatenate([period, period[:length]])
    starts = np.stack([2 * length - centers, centers + 1])
    if cells == length:
        windows = sliding_window_view(wrapped, length)
        return np.asarray(windows[starts[0]] + windows[starts[1]])
    cumulative_mass = np.concatenate([[0], np.cumsum(wrapped)])
    edges = starts[..., None] + np.linspace(0, length, cells + 1)
    masses = np.diff(np.interp(edges, np.arange(len(cumulative_mass)), cumulative_mass))
    return np.asarray(np.maximum(masses[0] + masses[1], 0))


def cc(saliency: MapLike, density: MapLike) -> float:
    """Compute Pearson's correlation over all pixels.

    Parameters
    ----------
    saliency
        A (height, width) map.
    density
        The fixation density, of the same shape.

    Returns
    -------
    float
        From -1 to 1; 0 if either map is constant.

    Raises
    ------
    InputError
        If an array is empty or not finite, or the shapes differ.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.cc([[0, 1], [0, 1]], [[1, 3], [1, 3]])
    1.0
    """
    _, deviations, covariance = compute_joint_moments(*_as_lazy_maps(saliency, density))
    return float(np.clip(covariance / deviations[0] / deviations[1], -1, 1)) if covariance else 0.0


def sim(saliency: MapLike, density: MapLike) -> float:
    """Compute the similarity: the histogram intersection of both maps, normalized to sum 1.

    Parameters
    ----------
    saliency
        A (height, width) map.
    density
        The fixation density, of the same shape.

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
    >>> metrics.sim([[1, 1], [1, 1]], [[0, 1], [0, 1]])
    0.5
    """
    pairs = _iterate_probabilities(saliency, density)
    return float(sum(np.minimum(p, q, out=p).sum() for p, q in pairs))


def kl(saliency: MapLike, density: MapLike) -> float:
    """Compute the Kullback-Leibler divergence as the MIT benchmark defines it.

    Parameters
    ----------
    saliency
        A (height, width) map.
    density
        The fixation density, of the same shape.

    Returns
    -------
    float
        In nats. Lower is better.

    Raises
    ------
    InputError
        If an array is empty or not finite, or the shapes differ.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> round(metrics.kl([[1, 1], [1, 1]], [[0, 1], [0, 1]]), 3)
    0.693
    """
    pairs = _iterate_probabilities(saliency, density)
    return float(sum(q @ np.log(EPSILON + q / (p + EPSILON)) for p, q in pairs))


def emd(saliency: MapLike, density: MapLike, *, cell: int = 32) -> float:
    """Compute the earth mover's distance. Needs the ``research`` extra.

    Parameters
    ----------
    saliency
        A (height, width) map.
    density
        The fixation density, of the same shape.
    cell
        Both maps are downsampled to cells with this side, in pixels.

    Returns
    -------
    float
        In cells. Lower is better.

    Raises
    ------
    InputError
        If the shapes differ, or there are more than 5,000 cells.

    Examples
    --------
    >>> from eyecatch import metrics
    >>> metrics.emd([[1, 0, 0]], [[0, 0, 1]], cell=1)
    2.0
    """
    saliency, density = _as_lazy_maps(saliency, density)
    if cell < 1:
        raise InputError(f"cell must be at least 1 pixel, not {cell}")
    rows, columns = (math.ceil(side / cell) for side in saliency.shape)
    if (count := rows * columns) > _MAX_EMD_CELLS:
        raise InputError(f"EMD takes at most {_MAX_EMD_CELLS} cells, and cell={cell} gives {count}")
    with require_extra("research"):
        import ot

    def downsample_rows(values: Floats, height: int) -> Floats:
        image = Image.fromarray(values.astype(np.float32))
        return np.asarray(image.resize((columns, height), Image.Resampling.BICUBIC))

    def compute_cell_masses(values: LazyMap) -> Floats:
        strips = map(Distribution.from_map(values).normalize_values, values.strips())
        narrow = np.vstack([downsample_rows(strip, len(strip)) for strip in strips])
        mass = np.maximum(downsample_rows(narrow, rows), 0, dtype=np.float64).ravel()
        return np.asarray(mass / mass.sum())

    y, x = np.divmod(np.arange(count), columns)
    distance = np.hypot(y[:, None] - y, x[:, None] - x)
    return float(ot.emd2(*map(compute_cell_masses, (saliency, density)), distance, 10**8))


def _as_lazy_maps(saliency: MapLike, density: MapLike) -> tuple[LazyMap, LazyMap]:
    saliency = as_lazy_map(saliency)
    return saliency, as_lazy_map(density, "density", like=saliency)


def _iterate_probabilities(saliency: MapLike, density: MapLike) -> Iterator[tuple[Floats, ...]]:
    """Yield corresponding blocks of both maps, each map normalized to sum 1."""
    maps = _as_lazy_maps(saliency, density)
    return zip(
        *(map(Distribution.from_map(m).normalize_values, iterate_blocks(m)) for m in maps),
        strict=True,
    )
