"""Each model's map of the example photo, against a stored one.

After an intended change to a model, run ``python tests/zoo/test_golden_maps.py MODEL...``.
"""

import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eyecatch

PHOTO = Path(__file__).parents[2] / "examples" / "astronaut.jpg"
GOLDEN_DIRECTORY = Path(__file__).with_name("golden_maps")


def render_map(model):
    values = Image.fromarray(eyecatch.predict(PHOTO, model).map())
    values = np.asarray(values.resize((48, 48), Image.Resampling.BOX))
    return np.rint(255 * values / values.max()).astype(np.uint8)


def assert_matches_golden_map(model, path):
    with Image.open(path) as expected:
        assert np.corrcoef(render_map(model).ravel(), np.ravel(expected))[0, 1] >= 0.99


@pytest.mark.parametrize("name", [info.name for info in eyecatch.models()])
def test_map_correlates_with_the_golden_map(name):
    assert_matches_golden_map(name, GOLDEN_DIRECTORY / f"{name}.png")


@pytest.mark.parametrize("name", ["li2015", "miao2014", "center", "aim", "sun", "icl", "snr"])
def test_bundled_weights_are_files_of_0_2_0_and_open(name):
    """Before retraining one of these, copy its file and golden map to ``released_weights``."""
    path = files("eyecatch.zoo") / "weights" / f"{name}.npz"
    assert eyecatch.load_weights(path).info["version"] in ("0.1.0", "0.2.0")
    assert_matches_golden_map(path, GOLDEN_DIRECTORY / f"{name}.png")


@pytest.mark.parametrize("name", ["jud", "bst"])
def test_weights_of_0_2_0_without_the_face_feature_give_their_maps(name):
    path = Path(__file__).with_name("released_weights") / f"{name}.npz"
    assert_matches_golden_map(path, path.with_suffix(".png"))


if __name__ == "__main__":
    for model_name in sys.argv[1:]:
        Image.fromarray(render_map(model_name)).save(GOLDEN_DIRECTORY / f"{model_name}.png")
