"""What every registered model guarantees."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

import eyecatch
from eyecatch.io.images import open_image
from eyecatch.zoo.catalog import OPT_IN_MODELS

NAMES = [info.name for info in eyecatch.models()]
IMAGE_DEPENDENT_NAMES = [name for name in NAMES if name != "center"]
COLOR_MODEL_NAMES = [name for name in IMAGE_DEPENDENT_NAMES if name not in ("sr", "pft")]
every_model = pytest.mark.parametrize("name", NAMES)


def make_noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def assert_model_output_is_finite(image, name):
    """Run the model itself, which `predict` skips for an image that is flat at its input size."""
    model, image = eyecatch.get_model(name), open_image(image)
    grid = model.infer(model.load_input(image), image).grid
    assert grid.ndim == 2
    assert np.isfinite(grid).all()


def predict_and_check(image, name):
    result = eyecatch.predict(image, name)
    values = result.map()
    assert values.shape == result.size[::-1]
    assert values.dtype == result.grid.dtype == np.float32
    assert values.min() == 0
    assert values.max() in (0, 1)
    density = result.density()
    assert density.min() >= 0
    assert density.sum(dtype=np.float64) == pytest.approx(1, abs=1e-4)
    return values


@pytest.mark.parametrize("name", IMAGE_DEPENDENT_NAMES)
@pytest.mark.parametrize("color", [(0, 0, 0), (255, 255, 255), (200, 30, 90)])
def test_a_flat_image_gives_finite_model_output_and_a_map_of_zeros(name, color):
    image = Image.new("RGB", (90, 70), color)
    assert_model_output_is_finite(image, name)
    result = eyecatch.predict(image, name)
    assert not result.map().any()
    np.testing.assert_allclose(result.density(), 1 / (90 * 70), rtol=1e-5)


def test_opt_in_models_are_not_listed():
    assert {info.name for info in OPT_IN_MODELS}.isdisjoint(NAMES)


@every_model
def test_gray_is_the_same_as_three_equal_channels(name, scene):
    gray = np.asarray(scene().convert("L"))
    values = predict_and_check(gray, name)
    assert values.max() == 1
    np.testing.assert_array_equal(values, predict_and_check(np.dstack([gray] * 3), name))


@every_model
@pytest.mark.parametrize("size", [(1, 1), (3, 2), (900, 1)])
def test_tiny_images(name, size):
    assert_model_output_is_finite(make_noise(*size), name)
    predict_and_check(make_noise(*size), name)


@every_model
@pytest.mark.parametrize("size", [(1, 30_000), (20_000, 30)])
def test_extreme_aspects_take_little_memory(name, size):
    pixels = make_noise(*size)
    tracemalloc.start()
    try:
        predict_and_check(pixels, name)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@every_model
def test_repeatable_across_threads_and_pickling_with_the_input_unchanged(name, scene):
    model = eyecatch.get_model(name)
    # Input of the model's own size reaches it without a copy.
    pixels = np.array(scene(model.input_size(eyecatch.Size(320, 240))))
    before = pixels.copy()
    first = eyecatch.predict(pixels, model).grid
    with ThreadPoolExecutor(2) as pool:
        copies = [model, pickle.loads(pickle.dumps(model))]
        for repeated in pool.map(lambda copy: eyecatch.predict(pixels, copy).grid, copies):
            np.testing.assert_array_equal(first, repeated)
    np.testing.assert_array_equal(pixels, before)


@pytest.mark.parametrize("name", COLOR_MODEL_NAMES)
def test_a_red_disc_wins_on_green_of_the_same_luma(name):
    image = Image.new("RGB", (900, 300), (0, 130, 0))
    ImageDraw.Draw(image).circle((750, 150), 50, fill=(255, 0, 0))
    values = predict_and_check(image, name)
    y, x = np.unravel_index(values.argmax(), values.shape)
    assert np.hypot(x - 750, y - 150) < 75


@every_model
def test_a_square_with_zeros_in_its_spectrum_stays_finite(name):
    pixels = np.full((300, 900, 3), 255, np.uint8)
    pixels[75:225, 675:825] = 0
    assert predict_and_check(pixels, name).max() == 1


@every_model
def test_the_faintest_difference_stays_finite(name):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[10:30, 20:40, 2] = 1
    assert_model_output_is_finite(pixels, name)
    predict_and_check(pixels, name)
