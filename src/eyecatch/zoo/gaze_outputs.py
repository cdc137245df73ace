"""The output channels of the ``gaze`` networks, and their decoding into maps and boxes.

A network returns one vector per 8x8 pixel cell. Each map takes four channels, a 2x2 block of the
cell, so that maps have a stride of 4.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats
from eyecatch.zoo.model import Detections

DURATIONS = (1, 3, 7)
# Indices of the maps: attention on a photo, attention on a design at each duration, and masks.
PHOTO_MAP, DESIGN_MAPS, OBJECT_MAP, TEXT_MAP = 0, slice(1, 4), 4, 5
ATTENTION_MAP_COUNT, MAP_COUNT = 4, 6
FACE_CHANNEL = 4 * MAP_COUNT
BOX_CHANNELS = slice(FACE_CHANNEL + 1, FACE_CHANNEL + 5)
"""A face's center relative to the cell's, in box sides; then its log sides, in cells."""
CONTENT_CHANNEL = FACE_CHANNEL + 5
"""Its mean over the image is the log-odds that the image is a design."""
CHANNEL_COUNT = CONTENT_CHANNEL + 1

CELL_SIDE = 8

_PROPOSAL_THRESHOLD, _FACE_THRESHOLD = 0.3, 0.44
_VOTE_THRESHOLD = 0.15
_DUPLICATE_IOU = 0.25
_MIN_TEXT_CELLS = 6


def extract_map(cells: Floats, map_index: int) -> Floats:
    """Return the logits of one map, at twice the resolution of ``cells``."""
    row_count, column_count = cells.shape[:2]
    blocks = cells[..., 4 * map_index : 4 * map_index + 4].reshape(row_count, column_count, 2, 2)
    return blocks.swapaxes(1, 2).reshape(2 * row_count, 2 * column_count)


def decode_detections(
    cells: Floats, verify: Callable[[Floats, Floats], tuple[Floats, Floats]] | None = None
) -> Detections:
    """Decode the faces, text blocks and main object in a network's output.

    ``verify`` corrects the boxes and scores of `propose_faces`.
    """
    boxes, scores = propose_faces(cells, _PROPOSAL_THRESHOLD)
    if verify:
        boxes, scores = verify(boxes, scores)
    faces = _suppress_duplicates(boxes, scores, _FACE_THRESHOLD)[0] / (cells.shape[1::-1] * 2)
    text_mask = extract_map(cells, TEXT_MAP) > 0
    text_boxes = np.array([*_split_blocks(text_mask, 0, 0)], np.float32).reshape(-1, 4)
    text_boxes /= text_mask.shape[::-1] * 2
    object_grid = sigmoid(extract_map(cells, OBJECT_MAP))
    return Detections((faces / CELL_SIDE).clip(0, 1).astype(np.float32), text_boxes, object_grid)


def has_face_proposals(cells: Floats) -> bool:
    """Return whether `decode_detections` has any face to verify."""
    return bool(sigmoid(cells[..., FACE_CHANNEL]).max() >= _PROPOSAL_THRESHOLD)


def compute_design_log_odds(cells: Floats) -> float:
    """Return the photo network's log-odds that the image is a design."""
    return float(cells[..., CONTENT_CHANNEL].mean())


def sigmoid(logits: Floats) -> Floats:
    """Return the logistic function of ``logits``, without overflow."""
    probabilities: Floats = 0.5 + 0.5 * np.tanh(logits / 2)
    return probabilities


def propose_faces(cells: Floats, threshold: float) -> tuple[Floats, Floats]:
    """Return the corners, in input pixels, and the scores of the faces that reach ``threshold``."""
    scores = sigmoid(cells[..., FACE_CHANNEL])
    if scores.max() < threshold:
        return np.zeros((0, 4)), np.zeros(0)
    rows, columns = np.nonzero(scores > _VOTE_THRESHOLD)
    regressions = cells[rows, columns, BOX_CHANNELS]
    sides = np.exp(regressions[:, 2:])
    centers = np.column_stack([columns, rows]) + 0.5 + regressions[:, :2] * sides
    boxes = CELL_SIDE * convert_to_corners(centers, sides)
    return _suppress_duplicates(boxes, scores[rows, columns], threshold)


def convert_to_corners(centers: Floats, sides: Floats) -> Floats:
    """Return the left, top, right and bottom of the boxes with these ``centers`` and ``sides``."""
    return np.hstack([centers - sides / 2, centers + sides / 2])


def compute_iou(boxes: Floats, box: Floats) -> Floats:
    """Return the intersection over union of each of ``boxes`` with ``box``, all as corners."""
    starts, ends = np.maximum(boxes[:, :2], box[:2]), np.minimum(boxes[:, 2:], box[2:])
    overlaps = np.maximum(ends - starts, 0).prod(axis=1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2] - box[0]) * (box[3] - box[1])
    ratios: Floats = overlaps / (areas - overlaps)
    return ratios


def _suppress_duplicates(boxes: Floats, scores: Floats, threshold: float) -> tuple[Floats, Floats]:
    """Apply non-maximum suppression, averaging each group of overlapping boxes by score."""
    scores, kept = scores.copy(), []
    while len(scores) and scores[best := scores.argmax()] >= threshold:
        is_duplicate = compute_iou(boxes, boxes[best]) > _DUPLICATE_IOU
        is_duplicate[best] = True  # Also for a box without area, or the loop would not end.
        votes = is_duplicate * scores**2
        kept.append([*(votes @ boxes / votes.sum()), scores[best]])
        scores[is_duplicate] = 0
    table = np.reshape(kept, (-1, 5))
    return table[:, :4], table[:, 4]


def _split_blocks(mask: NDArray[np.bool_], left: int, top: int) -> Iterator[tuple[int, ...]]:
    """Yield the corners of the blocks in ``mask``, by recursive XY-cut."""
    if np.count_nonzero(mask) < _MIN_TEXT_CELLS:
        return
    column_runs, row_runs = (_find_runs(np.any(mask, axis=axis)) for axis in (0, 1))
    if len(row_runs) > 1:
        for start, stop in row_runs:
            yield from _split_blocks(mask[start:stop], left, top + start)
    elif len(column_runs) > 1:
        for start, stop in column_runs:
            yield from _split_blocks(mask[:, start:stop], left + start, top)
    else:
        (x0, x1), (y0, y1) = column_runs[0], row_runs[0]
        yield left + x0, top + y0, left + x1, top + y1


def _find_runs(flags: NDArray[np.bool_]) -> list[list[int]]:
    """Return the start and stop index of each run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    runs: list[list[int]] = edges.reshape(-1, 2).tolist()
    return runs
