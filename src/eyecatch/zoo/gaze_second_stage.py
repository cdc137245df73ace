"""The second stage of ``gaze``: a face verifier, and a classifier of photos and designs.

Each is a small network that runs only on what the first stage selects. Weights that were trained
without face labels, or without designs, lack the respective network.
"""

import numpy as np
from PIL import Image

from eyecatch._shared.types import Floats, Pixels
from eyecatch.io.weights import Weights
from eyecatch.zoo.gaze_outputs import compute_design_log_odds, convert_to_corners, sigmoid
from eyecatch.zoo.gaze_runtime import run_network

VERIFIER_GRAPH, CLASSIFIER_GRAPH = "verifier_graph", "classifier_graph"

PATCH_SIDE = 64
PATCH_CONTEXT = 2.0
"""The side of a patch's window, in mean sides of its face."""
_MIN_VERIFIED_HEIGHT = 12  # In pixels of the first stage's input.
_MAX_VERIFIED_COUNT = 24  # Bounds the time for a crowd.
_VERIFIER_SCORE_WEIGHT, _VERIFIER_BOX_WEIGHT = 0.4, 0.7  # The rest is the first stage's.

CLASSIFIER_SIZE = (192, 192)
UNCERTAIN_LOG_ODDS = (-2.5, 4)
"""The interval of the first stage's log-odds in which the classifier runs."""
_FIRST_STAGE_WEIGHT = 0.5  # Of its log-odds, which are added to the classifier's.
_DESIGN_RAMP = (-1.2, -0.4)  # The log-odds between which a photo's map turns into a design's.


def verify_faces(
    weights: Weights, pixels: Pixels, boxes: Floats, scores: Floats
) -> tuple[Floats, Floats]:
    """Return corrected ``boxes`` and ``scores`` for the face proposals in ``pixels``."""
    sides = boxes[:, 2:] - boxes[:, :2]
    indices = np.argsort(-sides[:, 1])[:_MAX_VERIFIED_COUNT]
    indices = indices[sides[indices, 1] >= _MIN_VERIFIED_HEIGHT]
    if not len(indices) or VERIFIER_GRAPH not in weights.arrays:
        return boxes, scores
    image, boxes, scores = Image.fromarray(pixels), boxes.copy(), scores.copy()
    patches = (extract_patch(image, box) for box in boxes[indices])
    outputs = np.array([run_network(weights, VERIFIER_GRAPH, patch) for patch in patches])
    centers, units = locate_faces(boxes[indices])
    corrected = convert_to_corners(
        centers + outputs[:, 1:3] * units, np.exp(outputs[:, 3:]) * units
    )
    boxes[indices] += _VERIFIER_BOX_WEIGHT * (corrected - boxes[indices])
    scores[indices] += _VERIFIER_SCORE_WEIGHT * (sigmoid(outputs[:, 0]) - scores[indices])
    return boxes, scores


def locate_faces(boxes: Floats) -> tuple[Floats, Floats]:
    """Return the center of each box, and the geometric mean of its sides in a last axis of 1."""
    starts, ends = boxes[..., :2], boxes[..., 2:]
    return (starts + ends) / 2, np.sqrt((ends - starts).prod(axis=-1, keepdims=True))


def extract_patch(image: Image.Image, box: Floats, side: int = PATCH_SIDE) -> Pixels:
    """Return the square around the face in ``box``. A larger ``side`` adds context, not scale."""
    center, unit = locate_faces(box)
    window = convert_to_corners(center, unit * PATCH_CONTEXT * side / PATCH_SIDE)
    return np.asarray(image.crop(window.tolist()).resize((side, side), Image.Resampling.BILINEAR))


def compute_design_weight(weights: Weights, pixels: Pixels, cells: Floats) -> float:
    """Return the design map's weight. A ramp keeps the map continuous for an ambiguous image."""
    log_odds, (low, high) = compute_design_log_odds(cells), UNCERTAIN_LOG_ODDS
    if low < log_odds < high and CLASSIFIER_GRAPH in weights.arrays:
        square = Image.fromarray(pixels).resize(CLASSIFIER_SIZE, Image.Resampling.BILINEAR)
        (evidence,) = run_network(weights, CLASSIFIER_GRAPH, np.asarray(square))
        log_odds = evidence + _FIRST_STAGE_WEIGHT * log_odds
    return float(np.interp(log_odds, _DESIGN_RAMP, (0, 1)))
