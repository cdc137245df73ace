"""The examples and the training of the face verifier and the content classifier."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from eyecatch import Gaze  # noqa: E402
from eyecatch.training.gaze import second_stage  # noqa: E402
from eyecatch.training.gaze.checkpoints import Checkpoints, seed_torch  # noqa: E402
from eyecatch.training.gaze.content_classifier import ContentExample, ContentImages  # noqa: E402
from eyecatch.training.gaze.corpus import Source  # noqa: E402
from eyecatch.training.gaze.face_verifier import FacePatches, extract_examples  # noqa: E402
from eyecatch.training.gaze.labeled_images import LabeledImage  # noqa: E402
from eyecatch.training.gaze.student import standardize_pixels  # noqa: E402
from eyecatch.zoo.gaze_outputs import BOX_CHANNELS, CHANNEL_COUNT, FACE_CHANNEL  # noqa: E402
from eyecatch.zoo.gaze_second_stage import CLASSIFIER_GRAPH, VERIFIER_GRAPH  # noqa: E402

CPU = torch.device("cpu")


def test_box_targets_locate_the_face_in_transformed_patches():
    pixels, cells = np.zeros((160, 240, 3), np.uint8), np.full((20, 30, CHANNEL_COUNT), -9.0)
    pixels[60:92, 40:72] = 255
    for row, column in ((9, 7), (9, 22)):  # A proposal beside the face, and one on nothing.
        cells[row, column, FACE_CHANNEL] = 2
        cells[row, column, BOX_CHANNELS] = 0, 0, np.log(4.5), np.log(4.5)
    faces = np.array([[40 / 240, 60 / 160, 72 / 240, 92 / 160]])
    with seed_torch(0):
        patches, is_face, boxes = FacePatches(
            extract_examples(pixels, cells, faces), CPU
        ).sample_batch()

    assert 0 < is_face.sum() < len(is_face)
    for patch, label, box in zip(patches.numpy(), is_face, boxes.numpy(), strict=True):
        rows, columns = np.nonzero(patch[1] > 0)
        assert bool(label) == bool(len(rows))
        if label:
            center = np.array([columns.mean(), rows.mean()]) + 0.5
            assert center == pytest.approx(32 + 32 * box[:2], abs=1.5)
            assert len(rows) ** 0.5 == pytest.approx(32 * np.exp(box[2]), abs=2.5)


def test_content_samples_are_balanced_and_mostly_uncertain():
    def make_example(level, is_design, log_odds):
        return ContentExample(np.full((8, 12, 3), level, np.uint8), is_design, log_odds)

    examples = [make_example(0, False, -5)] * 10 + [make_example(255, False, 0)]
    images = ContentImages([*examples, make_example(0, True, 9)], CPU)
    with seed_torch(0):
        pixels, is_design = map(
            torch.cat, zip(*(images.sample_batch() for _ in range(8)), strict=True)
        )
    assert is_design.float().mean() == pytest.approx(0.5, abs=0.12)
    assert (pixels[~is_design].mean((1, 2, 3)) > 0).float().mean() > 0.8


def test_training_replaces_only_the_networks_that_have_labels(scene, monkeypatch):
    monkeypatch.setattr(second_stage, "export_network", lambda network, _: network)
    photo, design = np.asarray(scene()), np.full((240, 320, 3), 255, np.uint8)
    design[20::24, 30:200] = 0
    sources = [
        Source("photo", [LabeledImage(photo, {}, None, "photo")]),
        Source("design", [LabeledImage(design, {}, None, "design")]),
    ]
    start = Gaze().weights
    weights = second_stage.train_second_stage(
        start, sources, Checkpoints(None), seed=0, step_count=14
    )

    assert [key for key in start.arrays if weights.arrays[key] is not start.arrays[key]] == [
        CLASSIFIER_GRAPH
    ]
    assert VERIFIER_GRAPH in weights.arrays
    inputs = standardize_pixels(torch.tensor(np.stack([photo, design])).permute(0, 3, 1, 2).float())
    photo_log_odds, design_log_odds = weights.arrays[CLASSIFIER_GRAPH](inputs)
    assert design_log_odds > photo_log_odds + 0.2
