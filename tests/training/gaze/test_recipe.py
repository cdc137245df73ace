"""Whole training runs, at the smallest sizes that show learning."""

from dataclasses import replace

import numpy as np
import pytest

import eyecatch
from eyecatch import Gaze
from eyecatch.errors import InputError
from eyecatch.io.weights import Weights, load_weights

pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def reduce_calibration(monkeypatch):
    monkeypatch.setattr("eyecatch.training.gaze.recipe._CALIBRATION_IMAGE_COUNT", 4)


@pytest.fixture(scope="module")
def shifted_set(fixation_set):
    """A data set whose viewers look 20 pixels below the subject."""
    dataset = eyecatch.load_dataset(fixation_set)[:8]
    samples = (replace(s, fixations=s.fixations + np.array([0, 20])) for s in dataset)
    return replace(dataset, samples=tuple(samples))


def test_whole_recipe_learns_the_subject_without_download(cli, fixation_set, scene, tmp_path):
    settings = ["start=random", "steps=40", "side=64", "validation=0.5", "designs=none"]
    options = [word for setting in settings for word in ("--set", setting)]
    result = cli("train", "gaze", fixation_set, "-o", tmp_path / "tiny.npz", *options)
    assert (result.exit_code, result.output) == (0, f"{tmp_path / 'tiny.npz'}\n")

    weights = load_weights(tmp_path / "tiny.npz")
    missing_names = Gaze().weights.arrays.keys() - weights.arrays.keys()
    assert missing_names == {"verifier_graph", "classifier_graph"}  # No faces, and no designs.
    assert weights.info["validation_cc"]["dataset"] > 0.5
    for x in (0.3, 0.7):
        saliency = eyecatch.predict(scene(subject=(x, 0.5)), Gaze(False, weights, "photo"))
        assert saliency.map().max(axis=0).argmax() == pytest.approx(320 * x, abs=30)


def test_fine_tuning_on_designs_changes_only_the_design_network(shifted_set, photo):
    weights = eyecatch.train("gaze", shifted_set, steps=6, validation=0.25, designs="dataset")

    before, after = (i["validation_cc"]["dataset"] for i in (weights.info["start"], weights.info))
    assert after > before + 0.02
    np.testing.assert_array_equal(
        eyecatch.predict(photo, weights).grid, eyecatch.predict(photo).grid
    )
    assert len(eyecatch.predict(photo, Gaze(True, weights, "design")).detect_faces()) == 1


def test_photo_only_weights_fine_tune_predict_and_crop(shifted_set, photo, monkeypatch):
    from eyecatch.training.gaze import recipe
    from eyecatch.training.gaze.checkpoints import seed_torch
    from eyecatch.training.gaze.student import PhotoOnlyStudent
    from eyecatch.zoo.gaze_teacher import pack_parameters

    with seed_torch(0):
        parameters = pack_parameters(PhotoOnlyStudent())
    assert len(parameters) == 1_426_532  # As in the files that 0.2.0 wrote.
    # The starting graph only labels the images; a constant stands in for it, to save an export.
    arrays = {"graph": np.zeros(0), "parameters": parameters, "prior": np.zeros((72, 72), "f4")}
    monkeypatch.setattr(recipe, "run_network", lambda *_: np.zeros((1, 8, 8), np.float32))
    from eyecatch.training.gaze.corpus import load_sources

    sources = load_sources([shifted_set], ["photo"], 0)
    start = Weights("gaze", arrays, {"side": 96})
    weights = recipe.fine_tune(start, sources, "photo", recipe.Checkpoints(None), 2)

    assert weights.arrays.keys() == arrays.keys()
    assert not np.array_equal(weights.arrays["parameters"], parameters)
    saliency = eyecatch.predict(photo, weights)
    assert (saliency.content_type, saliency.grid.shape) == ("photo", (24, 24))
    assert saliency.crop(2)[2:] == (512, 256)
    with pytest.raises(InputError, match=r"0\.2\.0"):
        Gaze(weights=weights, content_type="design")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": "huge"}, "small or base"),
        ({"steps": -1}, "negative"),
        ({"side": 5}, "64 to 512"),
        ({"validation": 1.0}, "validation"),
        ({"start": "li2015"}, "gaze's weights"),
        ({"start": "backbone"}, "backbones"),
        ({"start": "missing.npz"}, "cannot read"),
        ({"side": 128}, "only with start"),
        ({"designs": "pages"}, "'pages'.*dataset"),
        ({"start": "random", "designs": "dataset"}, "data set of photos"),
    ],
)
def test_invalid_option_raises_with_its_name(fixation_set, options, message):
    with pytest.raises(InputError, match=message):
        eyecatch.train("gaze", fixation_set, **options)
