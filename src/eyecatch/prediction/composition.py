"""The score of a crop window, from attention, faces, text and the main object.

Image crops and video reframing both maximize this score. Its unit is the share of attention.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, Size
from eyecatch.ops.resize import resize

_EDGE_COST = 0.8  # For peak attention on or near the window's edge.
_EDGE_MARGIN = 0.08  # Of the window's side.
_OFF_CENTER_COST = 0.03  # Per image side between the window's center and the image's.
_PEAK_LIFT, _SHARP_PEAK_LIFT = 2, 16  # A peak exceeds this multiple of the mean density,
_PEAK_RATIO = 0.3  # and this fraction of the maximum.

# Without a face detector, a sharp peak near the window's top is treated as a pair of eyes.
_HEADROOM_COST = 1.9
_HEADROOM_MARGIN = 0.36  # Of the window's height.
_TALL_WINDOW_RATIO = 0.53  # Of the image's height; above it, the cost is doubled.

_HALF_DISCOUNT_AREA = 0.2  # A window of this share of the image ignores half of the prior.
_MAX_DISCOUNT = 0.8

_CLEAN_FACES_REWARD = 0.5  # For one whole head and no split face.
_FULL_FACE_SHARE = 0.2  # Faces with less attention than this count proportionally less.
_SPLIT_FACE_COST = 0.1
_CUT_HEAD_COST = 0.85
_HEAD_PADDING = np.array([-0.14, -0.42, 0.14, 0.04], np.float32)  # Of the face's sides.
_FACE_EDGE_SIGMA = 0.08  # The detector's localization error, as a fraction of the face's side.
_MAIN_FACE_RATIO, _MAIN_FACE_MIN_SIDE = 0.5, 0.06  # Of the tallest face; of the short side.
_PEER_FACE_RATIO = 0.75
_READING_ORDER_REWARD = 0.03
_MAX_BOXES = 24

_SPLIT_TEXT_COST = 2  # Times the attention on the block,
_MAX_SPLIT_TEXT_COST = 0.9  # up to this.
_TEXT_EDGE_SIGMA = 0.02
_WHOLE_OBJECT_REWARD = 0.02
_OBJECT_EDGE_SIGMA = 0.02


def _make_no_boxes() -> Floats:
    return np.empty((0, 4), np.float32)


@dataclass(frozen=True, eq=False)
class Composition:
    """What a crop depends on. Boxes are rows of left, top, right and bottom, in pixels."""

    size: Size
    density: Floats
    """A small grid of sum 1 that covers the image."""
    log_prior: Floats | None = None
    """The part of the density's logarithm that depends on position alone."""
    faces: Floats | None = None
    """Largest first; None if the model has no detector."""
    text: Floats = field(default_factory=_make_no_boxes)
    objects: Floats = field(default_factory=_make_no_boxes)
    """The main object's box, if there is one."""
    is_isolated: bool = False
    """Whether that object is all that there is on a plain background."""
    is_page: bool = False
    """Whether the image is a page of several screens."""


class _AxisWeights(NamedTuple):
    """For each offset of a window along one axis, a row of weights for the density's cells."""

    coverage: Floats
    near_edge: Floats
    near_start: Floats


def score_windows(
    composition: Composition, window: Size, x_offsets: Floats, y_offsets: Floats
) -> Floats:
    """Score a ``window`` at every pair of offsets. The result is shaped (y offsets, x offsets)."""
    size, offsets = composition.size, (x_offsets, y_offsets)
    density = _discount_prior(composition, math.prod(window) / math.prod(size))
    faces, face_weights = select_main_faces(composition)
    if len(faces) > 1:
        density = _equalize_peer_faces(density, faces, size)
    scores = _score_attention(density, size, window, offsets, guess_heads=composition.faces is None)

    def locate(boxes: Floats, sigma: float) -> tuple[Floats, Floats]:
        return _estimate_containment(boxes, sigma, size, window, offsets)

    if len(faces):
        weights = face_weights[:, None, None]
        is_head_whole = weights * locate(compute_head_boxes(faces, size), _FACE_EDGE_SIGMA)[0]
        is_face_whole, is_face_split = locate(faces, _FACE_EDGE_SIGMA)
        is_unsplit = (1 - weights * is_face_split).prod(axis=0)
        has_head = 1 - (1 - is_head_whole).prod(axis=0)
        face_scores = (_CLEAN_FACES_REWARD * has_head + _SPLIT_FACE_COST) * is_unsplit
        if len(faces) > 1:
            first = np.argmin(np.where(_is_peer(faces), faces[:, :2].sum(axis=1), np.inf))
            face_scores += _READING_ORDER_REWARD * is_head_whole[first]
            # Splitting a smaller face is better than cutting the largest head, or showing none.
            if is_head_whole[0].max() > 0.5:
                is_cut = is_face_whole[0] + is_face_split[0] - is_head_whole[0]
                face_scores -= _CUT_HEAD_COST * np.maximum(is_cut, 1 - has_head)
        face_share = sum(float(cells.sum()) for cells in _slice_boxes(density, faces, size))
        scores += min(face_share / _FULL_FACE_SHARE, 1) * face_scores
    # A block that is larger than the window is split wherever the window shows it.
    text = composition.text[:_MAX_BOXES]
    if len(text := text[(text[:, 2:] - text[:, :2] <= window).all(axis=1)]):
        shares = np.array([cells.sum() for cells in _slice_boxes(density, text, size)])
        costs = np.minimum(_SPLIT_TEXT_COST * shares, _MAX_SPLIT_TEXT_COST)
        scores -= np.tensordot(costs, locate(text, _TEXT_EDGE_SIGMA)[1], 1)
    if len(composition.objects):
        scores += _WHOLE_OBJECT_REWARD * locate(composition.objects, _OBJECT_EDGE_SIGMA)[0][0]
    return scores


def select_main_faces(composition: Composition) -> tuple[Floats, Floats]:
    """Return the faces that a crop must respect, and a weight from 0 to 1 for each."""
    if composition.faces is None or not len(composition.faces):
        return _make_no_boxes(), np.empty(0, np.float32)
    faces = composition.faces[:_MAX_BOXES]
    heights = faces[:, 3] - faces[:, 1]
    threshold = max(
        _MAIN_FACE_RATIO * float(heights.max()), _MAIN_FACE_MIN_SIDE * min(composition.size)
    )
    # A ramp rather than a step at the threshold, as the detected heights are noisy.
    weights = np.minimum(2.5 * heights / threshold - 1.75, 1)
    return faces[weights > 0], weights[weights > 0]


def compute_head_boxes(faces: Floats, size: Size) -> Floats:
    """Extend face boxes to the hair, the ears and some headroom, within the image."""
    sides = (faces[:, 2:] - faces[:, :2])[:, [0, 1, 0, 1]]
    heads: Floats = _clamp(faces + _HEAD_PADDING * sides, 0, np.float32([*size, *size]))
    return heads


def _discount_prior(composition: Composition, area_ratio: float) -> Floats:
    """Remove part of the position prior from the density: more for a smaller window.

    Viewers look at the center of any frame, and will do so in the crop. At full strength that
    bias would outweigh a face near the top, or a subject at the end of a panorama.
    """
    density, log_prior = composition.density, composition.log_prior
    if log_prior is None:
        return density
    discount = min(0.5 * (_HALF_DISCOUNT_AREA / area_ratio) ** 2, _MAX_DISCOUNT)
    weights = density * np.exp(-discount * resize(log_prior, Size(*density.shape[::-1])))
    discounted: Floats = weights / weights.sum()
    return discounted


def _is_peer(faces: Floats) -> NDArray[np.bool_]:
    heights = faces[:, 3] - faces[:, 1]
    return np.asarray(heights >= _PEER_FACE_RATIO * heights.max())


def _equalize_peer_faces(density: Floats, faces: Floats, size: Size) -> Floats:
    """Give faces of similar size equal attention, so that looks do not decide who is kept."""
    density = density.copy()
    heads = _slice_boxes(density, compute_head_boxes(faces[_is_peer(faces)], size), size)
    shares = [float(head.sum()) + 1e-9 for head in heads]
    for head, share in zip(heads, shares, strict=True):
        head *= sum(shares) / len(shares) / share
    equalized: Floats = density / density.sum()
    return equalized


def _slice_boxes(density: Floats, boxes: Floats, size: Size) -> list[Floats]:
    """Return a view of the cells that each box touches."""
    scale = np.divide(density.shape[::-1], size)
    corners = np.c_[boxes[:, :2] * scale, np.ceil(boxes[:, 2:] * scale)].astype(int).tolist()
    return [density[top:bottom, left:right] for left, top, right, bottom in corners]


def _score_attention(
    density: Floats, size: Size, window: Size, offsets: tuple[Floats, Floats], *, guess_heads: bool
) -> Floats:
    """Return the attention inside each window, less the edge and off-center costs."""

    def extract_peaks(lift: float) -> Floats:
        threshold = max(lift / density.size, _PEAK_RATIO * float(density.max()))
        return np.maximum(density - threshold, 0)

    horizontal, vertical = (
        _compute_axis_weights(offsets[axis], window[axis], size[axis], density.shape[1 - axis])
        for axis in (0, 1)
    )
    peaks = _EDGE_COST * extract_peaks(_PEAK_LIFT)
    rows = vertical.coverage @ density - vertical.near_edge @ peaks
    if guess_heads:
        cost = _HEADROOM_COST * (2 if window.height > _TALL_WINDOW_RATIO * size.height else 1)
        rows -= cost * vertical.near_start @ extract_peaks(_SHARP_PEAK_LIFT)
    scores: Floats = rows @ horizontal.coverage.T
    scores -= vertical.coverage @ peaks @ horizontal.near_edge.T
    x_distance, y_distance = (
        np.abs(offsets[axis] - (size[axis] - window[axis]) // 2) / size[axis] for axis in (0, 1)
    )
    scores -= _OFF_CENTER_COST * (y_distance[:, None] + x_distance)
    return scores


def _compute_axis_weights(offsets: Floats, length: int, side: int, cell_count: int) -> _AxisWeights:
    if length == side:  # True along one axis of every unzoomed crop.
        zeros = np.zeros((len(offsets), cell_count), np.float32)
        return _AxisWeights(zeros + 1, zeros, zeros)
    cell_size = side / cell_count
    # The distance, in cells, from each cell's center to the window's first and last edge.
    from_start = np.arange(0.5, cell_count, dtype=np.float32) - offsets[:, None] / cell_size
    to_end = length / cell_size - from_start
    coverage = _clamp(from_start, -0.5, 0.5) + _clamp(to_end, -0.5, 0.5)
    # An edge on the image's own border cuts nothing.
    start_cuts, end_cuts = (offsets > 0)[:, None], (offsets < side - length)[:, None]

    def compute_proximity(distance: Floats, margin: float) -> Floats:
        return np.maximum(1 - np.abs(distance) / max(margin * length / cell_size, 1), 0)

    near_edge = compute_proximity(from_start, _EDGE_MARGIN) * start_cuts
    near_edge += compute_proximity(to_end, _EDGE_MARGIN) * end_cuts
    near_start = compute_proximity(from_start, _HEADROOM_MARGIN) * coverage * start_cuts
    return _AxisWeights(coverage, near_edge, near_start)


def _estimate_containment(
    boxes: Floats, sigma: float, size: Size, window: Size, offsets: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Return the probabilities that each box is wholly inside each window, and that it is split.

    A box's edges have logistic noise of ``sigma`` times its sides. Both results are shaped
    (boxes, y offsets, x offsets).
    """
    inside, overlaps = [], []
    for axis in (0, 1):
        starts = offsets[axis]
        if window[axis] == size[axis]:
            inside.append(np.ones((len(boxes), len(starts)), np.float32))
            overlaps.append(inside[-1])
            continue
        edges = boxes[:, axis::2].T[..., None]  # Shaped (first or last edge, box, 1).
        scale = np.maximum(sigma * (edges[1] - edges[0]), 1)
        # An edge on the image's own border cuts nothing.
        ends = np.where(starts < size[axis] - window[axis], starts + window[axis], np.inf)
        after_start = 0.5 + 0.5 * np.tanh((edges - np.where(starts > 0, starts, -np.inf)) / scale)
        before_end = 0.5 + 0.5 * np.tanh((ends - edges) / scale)
        inside.append(after_start[0] * before_end[1])
        overlaps.append(after_start[1] * before_end[0])
    whole = inside[1][:, :, None] * inside[0][:, None]
    return whole, overlaps[1][:, :, None] * overlaps[0][:, None] - whole


def _clamp(values: Floats, low: float, high: float | Floats) -> Floats:
    """``np.clip``, without its overhead."""
    return np.minimum(np.maximum(values, low), high)
