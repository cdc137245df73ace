"""The bundled face verifier and content classifier."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import eyecatch
from eyecatch import Gaze, Size
from eyecatch.io.images import open_image
from eyecatch.zoo import gaze_second_stage
from eyecatch.zoo.gaze_outputs import CHANNEL_COUNT, compute_iou
from eyecatch.zoo.gaze_second_stage import compute_design_weight, verify_faces

FACE = 256 * np.array([0.34, 0.12, 0.54, 0.36])


@pytest.fixture(scope="module")
def pixels(photo):
    return open_image(photo).to_array(Size(256, 256))


def test_verifier_accepts_a_face_and_corrects_its_box(pixels):
    shifted, helmet, too_small = FACE + 10, [150, 180, 210, 245], [10, 10, 15, 15]
    proposals = np.array([shifted, helmet, too_small])
    boxes, scores = verify_faces(Gaze().weights, pixels, proposals, np.full(3, 0.44))
    assert scores[0] > 0.55 > 0.35 > scores[1]
    assert compute_iou(boxes[:1], FACE) > compute_iou(proposals[:1], FACE) + 0.15
    assert (boxes[2].tolist(), scores[2]) == (too_small, 0.44)


def test_verifier_runs_on_a_bounded_number_of_faces(pixels):
    _, scores = verify_faces(Gaze().weights, pixels, np.tile(FACE, (100, 1)), np.full(100, 0.4))
    assert np.count_nonzero(scores != 0.4) == 24


@pytest.mark.parametrize(("log_odds", "expected"), [(-4, [0, 0]), (-1, [0, 1]), (5, [1, 1])])
def test_classifier_runs_only_where_the_first_stage_is_uncertain(scene, log_odds, expected):
    page = Image.new("RGB", (320, 240), "white")
    ImageDraw.Draw(page).text((20, 20), "Settings    Account    Help\n" * 8, "black", font_size=18)
    cells = np.full((4, 4, CHANNEL_COUNT), log_odds, np.float32)
    images = (np.asarray(image) for image in (scene(), page))
    assert [compute_design_weight(Gaze().weights, image, cells) for image in images] == expected


@pytest.mark.parametrize("color", ["white", "black", "#38c"])
def test_photo_in_a_plain_border_is_a_photo(pixels, color):
    image = ImageOps.expand(Image.fromarray(pixels), (120, 40), color)
    assert eyecatch.predict(image).content_type == "photo"


def test_weights_without_a_second_stage_use_the_first(photo):
    weights = Gaze().weights
    names = (gaze_second_stage.VERIFIER_GRAPH, gaze_second_stage.CLASSIFIER_GRAPH)
    arrays = {name: array for name, array in weights.arrays.items() if name not in names}
    saliency = eyecatch.predict(photo, replace(weights, arrays=arrays))
    assert (saliency.content_type, len(saliency.detect_faces())) == ("photo", 1)


@pytest.mark.parametrize("model", ["gaze", "sr"])
def test_pickled_result_has_its_detections_and_no_weights(photo, model):
    saliency = eyecatch.predict(photo, model)
    assert saliency.content_type == "photo"
    data = pickle.dumps(saliency)
    assert len(data) < 500_000
    assert pickle.loads(data).detect_faces() == saliency.detect_faces() != []
    assert pickle.loads(data).has_detector == saliency.has_detector
