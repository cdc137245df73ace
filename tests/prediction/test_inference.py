import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import eyecatch
from eyecatch.errors import ModelError
from eyecatch.zoo.catalog import OWN_MODELS

own_models = pytest.mark.parametrize("model", OWN_MODELS)


def find_peak(values):
    return np.unravel_index(values.argmax(), values.shape)[::-1]


@own_models
def test_the_result_meets_its_contract(scene, model):
    result = eyecatch.predict(scene(), model)
    values, density = result.map(), result.density()
    assert (values.dtype, values.shape, values.min(), values.max()) == ("f4", (240, 320), 0, 1)
    assert density.min() > 0
    assert density.sum() == pytest.approx(1, abs=1e-5)
    assert np.hypot(*np.subtract(find_peak(values), (240, 120))) < 30
    assert result.overlay().size == Image.open(io.BytesIO(result._repr_png_())).size == (320, 240)


@own_models
@pytest.mark.parametrize("color", [0, 128, 255, (200, 30, 30), (9, 9, 9, 0)])
def test_a_flat_image_gives_no_attention_anywhere(model, color):
    result = eyecatch.predict(np.full((50, 70, np.size(color)), color, np.uint8), model)
    assert not result.map().any()
    np.testing.assert_allclose(result.density(), 1 / 3500, rtol=1e-5)


@own_models
@pytest.mark.parametrize("ink", ["white", "black", "gray"])
def test_a_logo_of_any_shade_is_found_and_hidden_color_changes_nothing(scene, model, ink):
    alpha = Image.new("L", (320, 240))
    ImageDraw.Draw(alpha).regular_polygon((90, 110, 45), 5, fill=255)
    maps = []
    for hidden in (scene(), Image.new("RGB", alpha.size, ink)):
        hidden.paste(ink, mask=alpha)
        hidden.putalpha(alpha)
        result = eyecatch.predict(hidden, model)
        maps.append(result.map())
        assert maps[-1].max() == 1
        assert not maps[-1][np.asarray(alpha) == 0].any()
        assert result.density()[np.asarray(alpha) > 0].sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_array_equal(*maps)


@own_models
def test_many_threads_share_one_model(scene, model):
    images = [scene(subject=(0.2 + i / 40, 0.5), seed=i) for i in range(24)]
    with ThreadPoolExecutor(8) as pool:
        grids = list(pool.map(lambda image: eyecatch.predict(image, model).grid, images))
    np.testing.assert_array_equal(grids, [eyecatch.predict(image, model).grid for image in images])


@dataclass(frozen=True)
class Redness(eyecatch.Model):
    probabilistic = True

    def saliency(self, pixels):
        return pixels[..., 0].astype(np.float32)


def test_a_users_function_or_model_works_like_a_built_in_one(scene):
    red = np.asarray(scene())[..., 0].astype(float)
    result = eyecatch.predict(scene(), lambda pixels: pixels[..., 0])
    np.testing.assert_allclose(result.map(), (red - red.min()) / np.ptp(red), atol=1e-6)
    np.testing.assert_allclose(
        eyecatch.predict(scene(), Redness()).density(), red / red.sum(), 1e-4
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("li2016", "one of: gaze, li2015"),
        ("no_such_module:run", "cannot import"),
        ("missing.npz", "No such file"),
        (eyecatch.Li2015, "instance"),
        (7, "not int"),
        (lambda pixels: pixels, "2-D"),
        (lambda pixels: None, "2-D"),
        (lambda pixels: np.full((4, 4), np.nan), "NaN"),
    ],
)
def test_invalid_model_raises_with_the_cause(scene, model, cause):
    with pytest.raises(ModelError, match=cause):
        eyecatch.predict(scene(), model)


def test_model_is_imported_by_name_and_may_return_batch_axes(scene, tmp_path, monkeypatch):
    (tmp_path / "red_model.py").write_text("def run(pixels): return pixels[None, None, :, :, 0]")
    monkeypatch.syspath_prepend(tmp_path)
    expected = eyecatch.predict(scene(), lambda pixels: pixels[..., 0]).grid
    np.testing.assert_array_equal(eyecatch.predict(scene(), "red_model:run").grid, expected)


def test_an_unknown_parameter_lists_the_known_ones():
    assert eyecatch.get_model("MIAO2014", hue_classes=6).hue_classes == 6
    with pytest.raises(ModelError, match="hue_classes"):
        eyecatch.get_model("miao2014", hues=6)


def test_blur_and_center_weight_follow_their_definitions(scene):
    plain = eyecatch.predict(scene(), lambda pixels: pixels[..., 0]).map()
    y, x = (np.indices(plain.shape) + 0.5) / np.reshape(plain.shape, (2, 1, 1)) - 0.5
    expected = ndimage.gaussian_filter(plain, 0.05 * 320) * np.exp(-(x**2 + y**2) / (2 * 0.3**2))
    model = eyecatch.Adjusted(lambda pixels: pixels[..., 0], blur=0.05, center=0.3)
    actual = eyecatch.predict(scene(), model).map()
    np.testing.assert_allclose(actual, (expected - expected.min()) / np.ptp(expected), atol=1e-4)
