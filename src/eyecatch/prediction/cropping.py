"""The search for the best crop window and the focal point. It knows no model and no image."""

import math
from collections.abc import Sequence

import numpy as np

from eyecatch._shared.types import Box, Floats, Size
from eyecatch.errors import InputError
from eyecatch.prediction.composition import (
    Composition,
    compute_head_boxes,
    score_windows,
    select_main_faces,
)

_AREA_COST = 0.6  # Per share of the image's area: what zooming in saves.
_ZOOM_STEP = 1.08
_OBJECT_MARGIN = 0.06  # Left around the object by a zoom, as a fraction of the object's sides.
_STEPS_PER_WINDOW = 64
_MAX_STEPS = 512
_FOCAL_ASPECTS = (9 / 16, 3)  # The narrowest and the widest that the focal point is chosen for.


class CannotKeepError(InputError):
    """No window of the aspect is large enough for the boxes that must stay in."""


def find_best_window(
    composition: Composition,
    aspect: float,
    *,
    keep: Sequence[Box] = (),
    focus: tuple[float, float] | None = None,
    zoom: float = 1,
) -> Box:
    """Return the window of ``aspect`` with the highest score; see `Saliency.crop`."""
    size = composition.size
    if focus and not (0 <= focus[0] <= size.width and 0 <= focus[1] <= size.height):
        raise InputError(
            f"the focus ({focus[0]:g}, {focus[1]:g}) lies outside the {_format_size(size)} image"
        )
    largest = compute_largest_window(size, aspect)
    required = _compute_bounding_box(keep, size) if keep else None
    if required and not _fits(required, largest):
        raise CannotKeepError(
            f"the boxes to keep span {required.width}x{required.height} pixels, "
            f"but the largest crop of this aspect is {_format_size(largest)}"
        )
    subject = None if focus or required else _get_subject_box(composition)
    if subject and composition.is_isolated and _fits(subject, largest):
        focus = _get_center(composition.objects[0])
    elif composition.is_page and not (focus or required):
        required, zoom = Box(size.width // 2, 0, 0, 0), 1

    candidates = [(largest, required)]
    zoomed_required = required or (subject and _add_margin(subject, size))
    step_count = math.ceil(math.log(zoom, _ZOOM_STEP))
    for step in range(1, step_count + 1):
        window = compute_largest_window(largest.scaled(zoom ** (-step / step_count)), aspect)
        if zoomed_required is None or _fits(zoomed_required, window):
            candidates.append((window, zoomed_required))
    results = (_position_window(composition, *candidate, focus) for candidate in candidates)
    return max(results, key=lambda result: result[0])[1]


def find_focal_point(composition: Composition) -> tuple[int, int]:
    """Return the center of the subject of the best window that every common aspect contains."""
    size, density = composition.size, composition.density
    narrow, wide = (compute_largest_window(size, aspect) for aspect in _FOCAL_ASPECTS)
    core = Size(narrow.width, wide.height)
    if composition.is_page:
        return size.width // 2, core.height // 2
    faces, _ = select_main_faces(composition)
    if composition.is_isolated and not len(faces):
        return _get_center(composition.objects[0])
    box = _position_window(composition, core, None, None)[1]
    start, end = np.reshape(box.to_corners(), (2, 2))
    face_centers = (faces[:, :2] + faces[:, 2:]) / 2
    if (is_inside := ((face_centers >= start) & (face_centers < end)).all(axis=1)).any():
        faces = faces[is_inside]
        # Center on the heads, but for a close-up that fills the window, on the faces.
        heads = compute_head_boxes(faces, size)
        boxes = heads if heads[:, 3].max() - heads[:, 1].min() <= core.height else faces
        return _get_center(np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
    x, y = ((np.arange(n) + 0.5) * side / n for n, side in zip(density.T.shape, size, strict=True))
    coverage = np.outer((y >= start[1]) & (y < end[1]), (x >= start[0]) & (x < end[0]))
    weights = coverage * np.maximum(density - 1.001 * np.median(density), 0, dtype=np.float64) ** 2
    if not (total := weights.sum()):
        return size.width // 2, size.height // 2
    return int(weights.sum(axis=0) @ x / total), int(weights.sum(axis=1) @ y / total)


def compute_largest_window(size: Size, aspect: float) -> Size:
    """Return the largest whole-pixel size of ``aspect`` that fits in ``size``."""
    if size.width > size.height * aspect:
        return Size(max(1, round(size.height * aspect)), size.height)
    return Size(size.width, max(1, round(size.width / aspect)))


def format_object_position(box: Box, size: Size) -> str:
    """Return the CSS ``object-position`` that shows ``box`` under ``object-fit: cover``.

    CSS cannot zoom, so a zoomed box gives the largest window around it.
    """
    window = compute_largest_window(size, box.width / box.height)
    return " ".join(
        f"{min(max((start + (length - visible) / 2) / (side - visible), 0), 1):.1%}"
        if side > visible
        else "50.0%"
        for start, length, visible, side in zip(box[:2], box[2:], window, size, strict=True)
    )


def _get_subject_box(composition: Composition) -> Box | None:
    """Return the object that a zoom must not cut. A zoom on a person may show only the head."""
    has_faces = len(select_main_faces(composition)[0]) > 0
    if not len(composition.objects) or (has_faces and not composition.is_isolated):
        return None
    left, top, right, bottom = map(round, composition.objects[0].tolist())
    return Box(left, top, right - left, bottom - top)


def _position_window(
    composition: Composition, window: Size, required: Box | None, focus: tuple[float, float] | None
) -> tuple[float, Box]:
    """Return the highest score of a window of this size, and its box."""
    size = composition.size
    x_offsets, y_offsets = (
        _list_offsets(
            window[axis], size[axis], required and required[axis::2], focus and focus[axis]
        )
        for axis in (0, 1)
    )
    scores = score_windows(composition, window, x_offsets, y_offsets)
    row, column = divmod(int(scores.argmax()), scores.shape[1])
    score = float(scores[row, column]) - _AREA_COST * math.prod(window) / math.prod(size)
    return score, Box(int(x_offsets[column]), int(y_offsets[row]), *window)


def _list_offsets(
    length: int, side: int, required: tuple[int, ...] | None, focus: float | None
) -> Floats:
    """List offsets along one axis, symmetric about the center, that contain ``required``."""
    low, high = 0, side - length
    if required:
        low, high = max(low, sum(required) - length), min(high, required[0])
    if focus is not None:
        low = high = min(max(round(focus - length / 2), low), high)
    if low == high:
        return np.array([low], np.float32)
    radius = math.ceil((side - length) / 2)
    step_count = min(math.ceil(_STEPS_PER_WINDOW * radius / length), _MAX_STEPS // 2)
    steps = np.arange(-step_count, step_count + 1, dtype=np.float32)
    offsets: Floats = (side - length) // 2 + np.rint(steps * (radius / step_count))
    return np.minimum(np.maximum(offsets, low), high)


def _compute_bounding_box(boxes: Sequence[Box], size: Size) -> Box:
    for box in boxes:
        if min(box[:2]) < 0 or box.x + box.width > size.width or box.y + box.height > size.height:
            raise InputError(
                f"the box to keep {tuple(box)} reaches outside the {_format_size(size)} image"
            )
    lefts, tops, rights, bottoms = zip(*(box.to_corners() for box in boxes), strict=True)
    return Box(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))


def _add_margin(box: Box, size: Size) -> Box:
    x_margin, y_margin = (round(_OBJECT_MARGIN * side) for side in box[2:])
    left, top = max(box.x - x_margin, 0), max(box.y - y_margin, 0)
    right = min(box.x + box.width + x_margin, size.width)
    return Box(left, top, right - left, min(box.y + box.height + y_margin, size.height) - top)


def _fits(box: Box, window: Size) -> bool:
    return box.width <= window.width and box.height <= window.height


def _get_center(corners: Floats) -> tuple[int, int]:
    left, top, right, bottom = corners.tolist()
    return round((left + right) / 2), round((top + bottom) / 2)


def _format_size(size: Size) -> str:
    return f"{size.width}x{size.height}"
