import io
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

import eyecatch
from eyecatch import Gaze
from eyecatch._shared.types import Size
from eyecatch.datasets.search_stimuli import draw_search_display
from eyecatch.errors import ModelError, WeightsError
from eyecatch.io.images import open_image
from eyecatch.metrics import cc
from eyecatch.zoo import gaze

FACE = (0.34, 0.12, 0.54, 0.36)  # In the example photo: left, top, right and bottom, from 0 to 1.
HEADLINE = (100, 240, 620, 390)  # In the page, in pixels.


def find_peak(saliency):
    row, column = np.unravel_index(saliency.grid.argmax(), saliency.grid.shape)
    return (column + 0.5) / saliency.grid.shape[1], (row + 0.5) / saliency.grid.shape[0]


@pytest.fixture(scope="module")
def astronaut(photo):
    with Image.open(photo) as image:
        return image.resize((400, 400))


@pytest.mark.parametrize(
    ("size", "corner"),
    [((400, 400), (0, 0)), ((400, 1200), (0, 0)), ((4000, 400), (3500, 0)), ((9000, 400), (50, 0))],
)
def test_peak_is_on_the_face_at_any_aspect_ratio(astronaut, size, corner):
    page = Image.new("RGB", size, (150, 160, 170))
    page.paste(astronaut, corner)
    x, y = (
        np.multiply(find_peak(eyecatch.predict(page, Gaze(content_type="photo"))), size) - corner
    ) / 400
    assert FACE[0] < x < FACE[2]
    assert FACE[1] < y < FACE[3]


@pytest.mark.parametrize("kind", ["color", "intensity", "orientation"])
def test_odd_item_pops_out(kind):
    displays = [draw_search_display(kind, seed) for seed in range(40)]
    assert np.mean([d.pops_out(eyecatch.predict(d.pixels, "gaze").map()) for d in displays]) >= 0.9


def test_mirrored_photo_gives_nearly_the_mirrored_map(astronaut):
    original, mirrored = (
        eyecatch.predict(i, "gaze").grid for i in (astronaut, ImageOps.mirror(astronaut))
    )
    assert cc(original, mirrored[:, ::-1]) > 0.95


def test_photo_prior_is_a_separate_symmetric_factor(astronaut):
    def measure_prior(image):
        pixels = np.asarray(image.resize((224, 224)))
        ratio = Gaze().saliency(pixels) / Gaze(prior=False).saliency(pixels)
        return ratio / ratio.max()

    prior = measure_prior(astronaut)
    np.testing.assert_allclose(prior, measure_prior(ImageOps.flip(astronaut)), rtol=1e-3)
    np.testing.assert_allclose(prior, prior[:, ::-1], rtol=1e-3)
    assert prior[28, 28] > 0.9 > 0.2 > prior[0, 0]


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 100_000), st.integers(1, 100_000))
def test_input_keeps_its_aspect_ratio_within_a_bounded_area(width, height):
    size = Gaze().input_size(Size(width, height))
    assert size.width % 32 == size.height % 32 == 0
    assert 40_000 < size.width * size.height < 1_200_000
    assert size[::-1] == Gaze().input_size(Size(height, width))
    if 1 / 48 <= width / height <= 48:
        assert size.width / size.height == pytest.approx(width / height, rel=0.18)


def test_threads_and_a_pickled_copy_agree(scene):
    images = [scene(size=(200 + 90 * seed, 240), seed=seed) for seed in range(4)] * 4
    expected = [eyecatch.predict(image, "gaze").grid for image in images]
    model = pickle.loads(pickle.dumps(Gaze()))
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda image: eyecatch.predict(image, model).grid, images)
        assert all(map(np.array_equal, results, expected, strict=False))


FORK_SCRIPT = """
import os, sys, eyecatch
before = eyecatch.predict(sys.argv[1], "gaze").grid
assert "torch" not in sys.modules and "onnx" not in sys.modules
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
if not os.fork():
    os._exit(int((eyecatch.predict(sys.argv[1], "gaze").grid != before).any()))
sys.exit(os.wait()[1])
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_needs_no_torch_sends_no_telemetry_and_survives_a_fork(photo, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    subprocess.run([sys.executable, "-c", FORK_SCRIPT, photo], check=True, timeout=60)


@pytest.mark.parametrize("name", ["photo_graph", "priors"])
def test_damaged_weights_raise(name, photo, capfd):
    weights = Gaze().weights
    arrays = {**weights.arrays, name: weights.arrays[name].ravel()[:1000]}
    with pytest.raises(WeightsError, match="not usable gaze weights"):
        eyecatch.predict(photo, replace(weights, arrays=arrays))
    assert capfd.readouterr() == ("", "")


def test_bundled_weights_are_small_and_record_their_command():
    assert (Path(gaze.__file__).with_name("weights") / "gaze.npz").stat().st_size < 12_000_000
    assert Gaze().weights.info["command"].startswith("eyecatch train gaze mit1003-train")
    assert b"site-packages" not in Gaze().weights.arrays["photo_graph"].tobytes()


@pytest.fixture(scope="module")
def page(astronaut):
    """A landing page with a menu, a headline, a paragraph, a button and a portrait."""
    image = Image.new("RGB", (1440, 900), "white")
    draw = ImageDraw.Draw(image)
    draw.text(
        (100, 30), "Orbit      Missions      Crew      Pricing      Contact", "#222", font_size=24
    )
    draw.text(HEADLINE[:2], "Fly with the best\ncrew in orbit", "#111", font_size=68)
    draw.text(
        (100, 430),
        "Every launch is planned, tested and insured.\nBook a seat today.",
        "#555",
        font_size=24,
    )
    draw.rounded_rectangle((100, 540, 280, 600), 8, "#d33")
    draw.text((125, 556), "Get started", "white", font_size=24)
    image.paste(astronaut.resize((500, 500)), (820, 180))
    return image


def test_content_type_is_detected_and_can_be_overridden(page, photo):
    for image, detected, forced in ((page, "design", "photo"), (photo, "photo", "design")):
        automatic = eyecatch.predict(image)
        assert automatic.content_type == detected
        assert eyecatch.predict(image, Gaze(content_type=forced)).content_type == forced
        assert cc(automatic.grid, eyecatch.predict(image, Gaze(content_type=detected)).grid) > 0.999


@pytest.mark.parametrize(("file_format", "size"), [("JPEG", (512, 384)), ("WEBP", (768, 432))])
def test_content_type_does_not_depend_on_compression_or_shape(page, astronaut, file_format, size):
    for image, expected in ((page, "design"), (astronaut, "photo")):
        image.resize(size).save(buffer := io.BytesIO(), file_format, quality=40)
        assert eyecatch.predict(buffer.getvalue()).content_type == expected


def test_map_changes_gradually_across_the_boundary_of_photo_and_design(page, monkeypatch):
    maps, content_types = [], []
    for weight in np.linspace(0, 1, 11):
        monkeypatch.setattr(gaze, "compute_design_weight", lambda *_, weight=weight: weight)
        saliency = eyecatch.predict(page)
        maps.append(saliency.map((144, 90)))
        content_types.append(saliency.content_type)
    assert content_types == ["photo"] * 6 + ["design"] * 5
    assert min(map(cc, maps, maps[1:], strict=False)) > 0.98 > cc(maps[0], maps[-1])


def test_duration_changes_the_map_of_a_design_but_not_of_a_photo(page, photo):
    def compute_entropy(image, duration):
        density = eyecatch.predict(image, Gaze(duration=duration)).density((64, 40))
        return -(density * np.log(density)).sum()

    first, middle, whole = (compute_entropy(page, duration) for duration in (1, 3, 7))
    assert first != middle
    assert max(first, middle) < whole
    assert compute_entropy(photo, 1) == compute_entropy(photo, 7)


def test_log_prior_is_the_whole_difference_to_the_model_without_prior(page):
    image = open_image(page)
    full, bare = (model.infer(model.load_input(image), image) for model in (Gaze(), Gaze(False)))
    assert bare.log_prior is None
    assert np.ptp(np.log(full.grid / bare.grid) - full.log_prior) < 1e-4


def test_face_and_headline_are_detected(page, photo):
    (face,) = eyecatch.predict(photo).detect_faces()
    np.testing.assert_allclose(np.divide(face.to_corners(), 512), FACE, atol=0.04)
    saliency = eyecatch.predict(page)
    (face,) = saliency.detect_faces()
    np.testing.assert_allclose(
        (np.array(face.to_corners()) - (820, 180) * 2) / 500, FACE, atol=0.05
    )
    text = np.array([box.to_corners() for box in saliency.detect_text()])
    # Its block may extend downward, over the paragraph.
    is_headline = np.abs(text - HEADLINE)[:, :3].max(axis=1) < 45
    assert HEADLINE[3] - 20 < text[is_headline, 3].item() < 520
    assert not (text[:, 0] > 820).any()


def test_plain_scene_has_no_face_or_text(scene):
    saliency = eyecatch.predict(scene())
    assert saliency.detect_faces() == saliency.detect_text() == []


def test_button_share_is_stable_under_small_shifts(page):
    shares = []
    for x, y in ((0, 0), (6, 0), (12, 0), (0, 6), (0, 12), (12, 12)):
        shifted = Image.new("RGB", page.size, "white")
        shifted.paste(page, (x, y))
        shares.append(eyecatch.predict(shifted).share((100 + x, 540 + y, 180, 60)))
    assert np.ptp(shares) < 0.005  # Half a percentage point.


@pytest.mark.parametrize("options", [{"content_type": "chart"}, {"duration": 2}, {"duration": "7"}])
def test_invalid_parameter_raises_with_its_name(options):
    with pytest.raises(ModelError, match=next(iter(options))):
        Gaze(**options)


@pytest.mark.parametrize(
    ("name", "min_nss", "min_cc"), [("mit1003-test", 2.80, 0.75), ("ueyes-test", 1.45, 0.735)]
)
def test_scores_on_recorded_fixations(data, name, min_nss, min_cc):
    scores = eyecatch.evaluate(data / name, "gaze", metrics=["nss", "cc"], references=False)["gaze"]
    assert scores["nss"] >= min_nss
    assert scores["cc"] >= min_cc
