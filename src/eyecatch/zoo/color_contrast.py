"""The global color contrast of Miao et al. 2014 (Eq. 7 and 8), and its S-CIELAB prefilter."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.ops.color import (
    XYZ_FROM_LINEAR_RGB,
    convert_xyz_to_lab,
    mix_channels,
    to_linear_rgb_planes,
)
from eyecatch.ops.filters import Kernel1D, correlate, make_gaussian_kernel
from eyecatch.ops.resize import resize

_MAX_GRAY_CHROMA = 0.04
_COLOR_STEP = 0.4  # A fraction of the image's RMS color deviation
_COARSE_CELL_COUNT = 16 * 12
_MEAN_INVERSE_DISTANCE_IN_CELL = 2.973
_OPPONENT_FROM_XYZ = np.array(
    [
        [0.2787336, 0.7218031, -0.1065520],
        [-0.4487736, 0.2898056, 0.0771569],
        [0.0859513, -0.5899859, 0.5011089],
    ]
)
_XYZ_FROM_OPPONENT = np.linalg.inv(_OPPONENT_FROM_XYZ)
# Each plane's Gaussians, as (weight, full width at half maximum in degrees).
_SCIELAB_KERNELS = (
    ((1.00327, 0.05), (0.114416, 0.225), (-0.117686, 7.0)),
    ((0.616725, 0.0685), (0.383275, 0.826)),
    ((0.567885, 0.092), (0.432115, 0.6451)),
)
_SIGMAS_PER_WIDTH = 2 * math.sqrt(2 * math.log(2))
_IDENTITY_TOLERANCE = 1e-6


def compute_hue_shares(rgb: Floats, class_count: int) -> Floats:
    """Return P[pi(p)], the share of pixels in each pixel's HSI hue class. Gray is a class too."""
    red, green, blue = rgb
    chroma_x, chroma_y = red - (green + blue) / 2, (green - blue) * (3**0.5 / 2)
    hue = (
        np.rint(np.arctan2(chroma_y, chroma_x) * (class_count / (2 * np.pi))).astype(np.intp)
        % class_count
    )
    hue[chroma_x**2 + chroma_y**2 < _MAX_GRAY_CHROMA**2] = class_count
    shares: Floats = (np.bincount(hue.ravel()) / hue.size)[hue]
    return shares


def compute_global_contrast(lab: Floats, shares: Floats) -> Floats:
    """Return each pixel's mean, over the others, of share x color distance / spatial distance.

    Pixels of nearly the same color are merged into groups. A group contributes its color distance
    times its 1/r field, which is smooth enough for a coarse grid. The time is linear in the pixels.
    """
    height, width = shares.shape
    colors = lab.reshape(3, -1) - lab.mean(axis=(1, 2))[:, None]
    squares = np.einsum("cp,cp->p", colors, colors)
    step = _COLOR_STEP * float(np.sqrt(squares.mean())) or 1.0
    lattice = np.rint(colors / step).astype(np.int64)
    group = np.unique(np.array([1 << 40, 1 << 20, 1]) @ lattice, return_inverse=True)[1]

    mass = shares.ravel()
    totals = np.bincount(group, mass)
    moments = np.stack([np.bincount(group, mass * row) / totals for row in (*colors, squares)], 1)
    # The root mean square distance to a group's pixels: |v|^2 - 2 v.mean + mean(|u|^2)
    factors = np.column_stack([-2 * moments[:, :3], moments[:, 3], np.ones(len(totals))])
    distances = factors.astype(np.float32) @ np.vstack([colors, np.ones_like(squares), squares])
    np.sqrt(np.abs(distances, out=distances), out=distances)

    coarse, side, cell, inverse_distances = _build_coarse_grid(Size(width, height))
    sources = np.bincount(
        group * len(inverse_distances) + cell, mass, len(totals) * len(inverse_distances)
    )
    fields: Floats = sources.astype(np.float32).reshape(len(totals), -1) @ inverse_distances
    padded_size = coarse.scaled(side)
    fields = resize(fields.reshape(-1, *coarse[::-1]), padded_size, "cubic")[:, :height, :width]
    contrast: Floats = np.einsum("kp,kp->p", distances, fields.reshape(distances.shape))
    return contrast.reshape(height, width) / max(1, mass.size - 1)


@lru_cache(maxsize=32)
def _build_coarse_grid(size: Size) -> tuple[Size, int, NDArray[np.intp], Floats]:
    """Return the coarse grid's size, its cells' side, each pixel's cell, and 1/r between cells."""
    side = max(1, round((size.width * size.height / _COARSE_CELL_COUNT) ** 0.5))
    coarse = Size(-(-size.width // side), -(-size.height // side))
    y, x = np.indices(size[::-1]).reshape(2, -1)
    cell = y // side * coarse.width + x // side
    rows, columns = np.indices(coarse[::-1]).reshape(2, -1)
    distance = np.hypot(rows[:, None] - rows, columns[:, None] - columns)
    np.fill_diagonal(distance, 1 / _MEAN_INVERSE_DISTANCE_IN_CELL)
    return coarse, side, cell, (1 / (side * distance)).astype(np.float32)


def to_scielab_planes(pixels: Pixels, pixels_per_degree: float) -> Floats:
    """Return S-CIELAB planes (Zhang and Wandell 1996), shaped (3, height, width)."""
    planes = mix_channels(_OPPONENT_FROM_XYZ @ XYZ_FROM_LINEAR_RGB, to_linear_rgb_planes(pixels))
    for plane, terms in zip(planes, _make_separable_terms(pixels_per_degree), strict=True):
        plane[:] = sum(
            weight
            * (plane if max(taps) > 1 - _IDENTITY_TOLERANCE else correlate(plane, taps, taps))
            for weight, taps in terms
        )
    return convert_xyz_to_lab(mix_channels(_XYZ_FROM_OPPONENT, planes))


@lru_cache(maxsize=16)
def _make_separable_terms(pixels_per_degree: float) -> list[list[tuple[float, Kernel1D]]]:
    window = 2 * math.ceil(pixels_per_degree / 2) - 1  # The authors cut every kernel at 1 degree.
    return [
        [
            (weight, make_gaussian_kernel(width * pixels_per_degree / _SIGMAS_PER_WIDTH, window))
            for weight, width in kernel
        ]
        for kernel in _SCIELAB_KERNELS
    ]
