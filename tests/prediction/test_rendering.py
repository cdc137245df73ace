"""The heat map, fog and contour views."""

import math

import numpy as np
import pytest
from PIL import Image

import eyecatch
from eyecatch.ops.color import to_lab_planes
from eyecatch.prediction.rendering import CONTOURS, HEAT_PALETTE, overlay

SIGMA = 60


@pytest.fixture(scope="module")
def result():
    pixels = np.full((600, 600, 3), 200, np.uint8)
    pixels[0, 0] = 0
    y, x = np.mgrid[-299.5:300, -299.5:300]
    return eyecatch.predict(pixels, lambda _: np.exp(-(x**2 + y**2) / (2 * SIGMA**2)))


def test_fog_shows_the_peak_and_hides_the_rest(result):
    row = np.asarray(result.fog(), int)[300, :300, 0]
    assert (row[-1], row[0] < 35) == (200, True)
    assert (np.diff(row) >= 0).all()


def test_contours_lie_where_a_gaussian_holds_their_shares(result):
    pixels = np.asarray(result.contours())
    for share, color in CONTOURS.items():
        radii = np.hypot(*(np.argwhere((pixels == color).all(axis=2)) - 299.5).T)
        assert radii == pytest.approx(SIGMA * math.sqrt(-2 * math.log(1 - share)), abs=3.5)
        assert len(radii) > 100


def test_a_flat_image_has_no_contours():
    assert len(eyecatch.predict(np.full((50, 70), 90, np.uint8)).contours().getcolors()) == 1


def test_views_keep_alpha(scene):
    image = scene()
    image.putalpha(image.getchannel("R"))
    result = eyecatch.predict(image)
    for view in (result.fog(), result.contours()):
        assert view.getchannel("A").tobytes() == image.getchannel("A").tobytes()


def test_heat_map_leaves_a_white_page_white_away_from_attention():
    page = Image.new("RGB", (256, 4), "white")
    levels = np.tile(np.linspace(0, 1, 256, dtype=np.float32), (4, 1))
    pixels = np.asarray(overlay(page, levels))
    assert (pixels[:, :16] == 255).all()
    assert (pixels[:, 64:].min(axis=2) < 225).all()


@pytest.mark.parametrize(
    "color", ["#5b3df5", "#7c3aed", "#800080", "#ff4d00", "#f97316", "#ffa500", "white", "black"]
)
def test_heat_is_visible_at_every_level_on_purple_and_orange(color):
    button = Image.new("RGB", (200, 1), color)
    levels = np.linspace(0.25, 1, 200, dtype=np.float32)[None]
    before, after = (to_lab_planes(np.asarray(i)) for i in (button, overlay(button.copy(), levels)))
    differences = np.linalg.norm(after - before, axis=0)[0]  # CIE76; 2.3 is just noticeable.
    assert differences.min() > 15
    assert differences[-1] > 20


def test_text_stays_legible_under_the_peak():
    peak = np.ones((1, 1), np.float32)
    black, white = (
        overlay(Image.new("RGB", (1, 1), c), peak).convert("L") for c in ("black", "white")
    )
    assert white.getpixel((0, 0)) - black.getpixel((0, 0)) >= 80


def test_contours_change_only_the_pixels_of_their_lines(result):
    assert (np.asarray(result.contours()) == 200).all(axis=2).mean() > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_overlay_equals_alpha_blending_of_every_pixel(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (300, 900, 3), np.uint8)
    levels = np.zeros((300, 900), np.uint8)
    for y, x in rng.integers((300, 900), size=(5, 2)):
        levels[y : y + 20, x : x + 30] = rng.integers(256)
    colors = HEAT_PALETTE[levels].astype(float)
    expected = pixels + colors[..., 3:] / 255 * (colors[..., :3] - pixels)
    actual = overlay(Image.fromarray(pixels), levels / np.float32(255))
    np.testing.assert_allclose(actual, expected, atol=1)
