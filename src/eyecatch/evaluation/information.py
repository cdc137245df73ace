"""The center bias and the gold standard of information gain (Kümmerer et al. 2015).

Both are cross-validated Gaussian kernel density estimates on a grid, with mirrored borders. Their
parameters maximize the likelihood of the held-out fixations.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, Size
from eyecatch.datasets import Dataset, Sample
from eyecatch.metrics.checks import Points
from eyecatch.metrics.density import compute_profiles

_CENTER_GRID = Size(256, 256)
_MAX_GOLD_SIDE = 512
_MAX_FITTING_IMAGES = 200  # For the gold standard, whose two parameters need no more.
_BANDWIDTHS = np.geomspace(0.004, 0.256, 7)
_MIXTURE_WEIGHTS = 1 / (1 + np.exp(np.linspace(9, -9, 37)))


class KernelDensityFit(NamedTuple):
    """A kernel's sigma as a fraction of a side, and the weight of the regularizing density."""

    bandwidth: float
    regularization: float


class InformationBaselines:
    """The lazily fitted baselines of a dataset with fixations.

    A density is relative to the uniform one: 1 is chance, at any image size.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._samples = dataset.samples
        self.parameters: dict[str, dict[str, float]] = {}  # Of the baselines fitted so far.

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        return np.cumsum([0, *(len(_get_fixations(sample)) for sample in self._samples)])

    @cached_property
    def center_bias_fit(self) -> KernelDensityFit | None:
        """The center bias's parameters; None with one image. It is regularized by a uniform."""
        if len(self._samples) < 2:
            return None
        fit = _fit_mixture(self._estimate_center_bias, 1.0)
        self.parameters["center_bias"] = fit._asdict()
        return fit

    @cached_property
    def gold_standard_fit(self) -> KernelDensityFit | None:
        """The gold standard's parameters; None without viewers. The center bias regularizes it."""
        indices = [index for index, sample in enumerate(self._samples) if _has_viewers(sample)]
        if not indices or self.center_bias_fit is None:
            return None
        indices = indices[:: math.ceil(len(indices) / _MAX_FITTING_IMAGES)]
        samples = [self._samples[index] for index in indices]
        fit = _fit_mixture(
            lambda bandwidth: np.concatenate([_estimate_gold(s, bandwidth) for s in samples]),
            np.concatenate([self._center_bias[index] for index in indices]),
        )
        self.parameters["gold_standard"] = fit._asdict()
        return fit

    def get_center_bias(self, index: int) -> Floats | None:
        """Return the other images' density at each fixation of image ``index``."""
        return self._center_bias[index] if self.center_bias_fit else None

    def compute_gold_standard(self, index: int) -> Floats | None:
        """Return the other viewers' density at each fixation of image ``index``."""
        if (fit := self.gold_standard_fit) is None or not _has_viewers(self._samples[index]):
            return None
        density = _estimate_gold(self._samples[index], fit.bandwidth)
        return (1 - fit.regularization) * density + fit.regularization * self._center_bias[index]

    @cached_property
    def _center_bias(self) -> list[Floats]:
        assert self.center_bias_fit is not None
        bandwidth, weight = self.center_bias_fit
        density = (1 - weight) * self._estimate_center_bias(bandwidth) + weight
        return np.split(density, self._starts[1:-1])

    def _estimate_center_bias(self, bandwidth: float) -> Floats:
        cells = [to_cells(_get_fixations(s), s.size, _CENTER_GRID) for s in self._samples]
        groups = np.split(np.arange(self._starts[-1]), self._starts[1:-1])
        return _cross_validate(np.concatenate(cells), groups, _CENTER_GRID, bandwidth)


def to_cells(points: Points, size: Size, grid: Size) -> Points:
    """Return the cell of ``grid`` that contains each pixel's center."""
    return np.asarray((2 * points + 1) * grid // (2 * np.array(size)))


def group_by_viewer(sample: Sample) -> list[NDArray[np.intp]]:
    """Return the indices of each viewer's fixations, in viewing order; none if unidentified."""
    if sample.subjects is None:
        return []
    order = np.argsort(sample.subjects, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(sample.subjects[order])) + 1)


def _get_fixations(sample: Sample) -> Points:
    assert sample.fixations is not None
    return sample.fixations


def _has_viewers(sample: Sample) -> bool:
    return sample.subjects is not None and bool((sample.subjects != sample.subjects[0]).any())


def _estimate_gold(sample: Sample, bandwidth: float) -> Floats:
    grid = sample.size.with_longer_side(min(_MAX_GOLD_SIDE, max(sample.size)))
    cells = to_cells(_get_fixations(sample), sample.size, grid)
    return _cross_validate(cells, group_by_viewer(sample), grid, bandwidth)


def _cross_validate(
    cells: Points, groups: Sequence[NDArray[np.intp]], grid: Size, bandwidth: float
) -> Floats:
    """Return at each cell the kernel density of the cells outside its group."""
    horizontal, vertical = (_build_kernel_matrix(side, bandwidth * max(grid)) for side in grid)

    def sum_kernels(points: Points) -> Floats:
        x, y = points.T
        if len(points) ** 2 <= 2 * math.prod(grid):  # Up to here, pairs are cheaper than a blur.
            return np.asarray((horizontal[x[:, None], x] * vertical[y[:, None], y]).sum(axis=1))
        counts = np.bincount(y * grid.width + x, minlength=math.prod(grid)).reshape(grid[::-1])
        return np.asarray((vertical @ counts.astype(np.float64) @ horizontal)[y, x])

    density = sum_kernels(cells)
    for group in groups:
        density[group] = (density[group] - sum_kernels(cells[group])) / (len(cells) - len(group))
    return np.maximum(density, 0) * math.prod(grid)


@lru_cache(maxsize=8)
def _build_kernel_matrix(length: int, sigma: float) -> Floats:
    return compute_profiles(np.arange(length), length, sigma, length)


def _fit_mixture(
    estimate_density: Callable[[float], Floats], regularizer: Floats | float
) -> KernelDensityFit:
    """Maximize the likelihood by a grid search, with three refinements of the bandwidth."""
    likelihoods: dict[KernelDensityFit, float] = {}
    bandwidths, step = _BANDWIDTHS.tolist(), 2.0
    for _ in range(4):
        for bandwidth in bandwidths:
            density = estimate_density(bandwidth)
            for weight in _MIXTURE_WEIGHTS.tolist():
                mixture = (1 - weight) * density + weight * regularizer
                likelihoods[KernelDensityFit(bandwidth, weight)] = float(np.log(mixture).sum())
        best, step = max(likelihoods, key=likelihoods.__getitem__), math.sqrt(step)
        bandwidths = [best.bandwidth / step, best.bandwidth * step]
    return best
