"""The spatial models that need no training: BMS and CA."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Resampling

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.ops.color import mix_channels, to_lab_planes
from eyecatch.ops.filters import gaussian_blur
from eyecatch.ops.morphology import (
    apply_median_filter,
    compute_distance_transform,
    dilate,
    reconstruct_from_border,
)
from eyecatch.ops.normalize import normalize_min_max, to_uint8
from eyecatch.ops.resize import resize
from eyecatch.ops.transforms import ComplexArray
from eyecatch.zoo.baselines.base import (
    Baseline,
    bounded_field,
    fit_longer_side,
    get_size,
    normalize_planes,
)
from eyecatch.zoo.model import Model
from eyecatch.zoo.patches import get_patch_view

_THRESHOLD_STEP = 8
_THRESHOLD_COUNT = 256 // _THRESHOLD_STEP
_LOWEST_BITS = (2 ** np.arange(_THRESHOLD_COUNT + 1) - 1).astype(np.uint32)
_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)
_CA_SCALES = (1, 0.8, 0.5, 0.3)
_PATCH_SIDE, _PATCH_STRIDE = 7, 3
# The paper averages 64 neighbors. With one candidate in 25 pixels, four approximate them.
_CANDIDATE_STRIDE, _NEIGHBOR_COUNT = 5, 4
_SEARCH_COMPONENTS = 32
_PAIRS_PER_BLOCK = 1 << 17


@dataclass(frozen=True)
class BooleanMaps(Baseline):
    """BMS (Zhang and Sclaroff 2013), journal version: surrounded regions of thresholded color."""

    side: int = bounded_field(400, 32, 2048)

    resample = Resampling.BOX
    decode_margin = 1.0

    def input_size(self, size: Size) -> Size:
        return fit_longer_side(size, self.side)

    def saliency(self, pixels: Pixels) -> Floats:
        attention = compute_surroundedness(apply_median_filter(_whiten_channels(pixels)))
        return gaussian_blur(dilate(attention, 9), 9, window=37)


def compute_surroundedness(channels: NDArray[np.uint8]) -> Floats:
    """Sum the dilated, normalized masks of surrounded regions over all Boolean maps."""
    minima = channels.min(axis=(1, 2), keepdims=True)
    passed_counts = -(-(channels - minima).astype(np.int16) // _THRESHOLD_STEP)
    levels = np.concatenate([passed_counts, _THRESHOLD_COUNT - passed_counts]).astype(np.uint8)
    total = np.zeros(channels.shape[1:], np.float32)
    for level, border_level in zip(levels, reconstruct_from_border(levels), strict=True):
        # Bit t is set where the pixel passes threshold t but no path to the border does.
        masks = dilate(_LOWEST_BITS.take(level) ^ _LOWEST_BITS.take(border_level), 7, np.bitwise_or)
        for packed_masks in masks.view(np.uint8).reshape(-1, 4).T.astype(np.intp, order="C"):
            areas = np.bincount(packed_masks, minlength=256) @ _BITS_OF_BYTE
            values = _BITS_OF_BYTE @ np.maximum(areas, 1, dtype=np.float32) ** -0.5
            total += values.take(packed_masks).reshape(total.shape)
    return total


def _whiten_channels(pixels: Pixels) -> NDArray[np.uint8]:
    lab = to_lab_planes(pixels)
    lab[0] *= 2.55
    lab = np.rint(lab)
    # Each channel is stretched next, so whitening only needs to rotate them.
    axes = np.linalg.eigh(np.cov(lab.reshape(3, -1)))[1].T
    axes *= np.sign(axes[range(3), np.abs(axes).argmax(axis=1)])[:, None]
    return to_uint8(normalize_planes(mix_channels(axes, lab), noise=1e-2))


@dataclass(frozen=True)
class ContextAware(Model):
    """CA (Goferman, Zelnik-Manor and Tal 2012): patch distinctness, weighted toward foci."""

    def input_size(self, size: Size) -> Size:
        return fit_longer_side(size, 250)

    def saliency(self, pixels: Pixels) -> Floats:
        lab = to_lab_planes(pixels)
        total = np.zeros(lab.shape[1:], np.float32)
        for scale in _CA_SCALES:
            distinctness = normalize_min_max(
                resize(_compute_distinctness(lab, scale), get_size(lab))
            )
            if distinctness.any():
                distance = compute_distance_transform(distinctness > 0.8)
                total += distinctness * (1 - distance / distance.max())
        return total


def _compute_distinctness(lab: Floats, scale: float) -> Floats:
    queries, positions = _extract_patches(lab, scale, _PATCH_STRIDE)
    pools = [_extract_patches(lab, max(scale / k, 0.2), _CANDIDATE_STRIDE) for k in (1, 2, 4)]
    candidates = np.concatenate([patches for patches, _ in pools])
    candidate_positions = np.concatenate([centers.ravel() for _, centers in pools])
    indices, color_distances = find_nearest(
        queries, candidates, _NEIGHBOR_COUNT, _SEARCH_COMPONENTS
    )
    spatial_distances = np.abs(candidate_positions[indices] - positions.reshape(-1, 1))
    dissimilarity = (color_distances / (1 + 3 * spatial_distances)).mean(axis=1) / (
        color_distances.max() or 1
    )
    distinctness: Floats = -np.expm1(-dissimilarity)
    return distinctness.reshape(positions.shape)


def _extract_patches(lab: Floats, scale: float, stride: int) -> tuple[Floats, ComplexArray]:
    """Return patches as rows, and their centers as x + iy divided by the longer side."""
    image = resize(lab, get_size(lab).scaled(scale)).transpose(1, 2, 0)
    margin = [(_PATCH_SIDE - _PATCH_STRIDE) // 2] * 2
    patches = get_patch_view(
        np.pad(image, (margin, margin, (0, 0)), "symmetric"), _PATCH_SIDE, stride
    )
    y, x = (np.indices(patches.shape[:2]) * stride + _PATCH_STRIDE / 2) / max(image.shape)
    return patches.reshape(y.size, -1), x + 1j * y


def find_nearest(
    queries: Floats, candidates: Floats, count: int, components: int
) -> tuple[NDArray[np.intp], Floats]:
    """Return the indices and distances of each query's ``count`` nearest ``candidates``.

    Candidates are ranked on their leading principal ``components``; the distances are exact.
    For a small ``count``, repeated ``argmin`` is faster than a partition.
    """
    mean = candidates.mean(axis=0)  # Centering keeps float32 round-off small.
    queries, candidates = queries - mean, candidates - mean
    axes = np.linalg.eigh(candidates.T @ candidates)[1][:, -components:]
    projected_queries, projected_candidates = queries @ axes, -2 * axes.T @ candidates.T
    squared_norms = np.einsum("ij,ij->j", projected_candidates, projected_candidates) / 4
    indices = np.empty((len(queries), count), np.intp)
    block_size = max(1, _PAIRS_PER_BLOCK // len(candidates))
    for start in range(0, len(queries), block_size):
        # The squared distance, minus the query's squared norm, which does not affect the order.
        distances = projected_queries[start : start + block_size] @ projected_candidates
        distances += squared_norms
        for column in indices[start : start + block_size].T:
            column[:] = distances.argmin(axis=1)
            distances[np.arange(len(distances)), column] = np.inf
    offsets = candidates[indices] - queries[:, None]
    return indices, np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
