import colorsys

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist

from eyecatch.datasets.search_stimuli import draw_search_display
from eyecatch.ops.color import to_lab_planes, to_rgb_planes
from eyecatch.zoo.color_contrast import (
    compute_global_contrast,
    compute_hue_shares,
    to_scielab_planes,
)


def compute_equation_8(lab, shares):
    colors, positions = lab.reshape(3, -1).T, np.indices(shares.shape).reshape(2, -1).T
    distances = cdist(positions, positions)
    np.fill_diagonal(distances, np.inf)
    return (cdist(colors, colors) / distances) @ shares.ravel() / (shares.size - 1)


def assert_matches_equation_8(image, size):
    pixels = np.asarray(image.convert("RGB").resize(size))
    lab, shares = to_scielab_planes(pixels, 2.5), compute_hue_shares(to_rgb_planes(pixels), 12)
    fast, direct = compute_global_contrast(lab, shares).ravel(), compute_equation_8(lab, shares)
    assert np.corrcoef(fast, direct)[0, 1] >= 0.995
    assert fast.mean() == pytest.approx(direct.mean(), rel=0.1)


@pytest.mark.parametrize("size", [(64, 48), (50, 61), (160, 16)])
def test_fast_contrast_matches_the_direct_sum(photo, size):
    with Image.open(photo) as image:
        assert_matches_equation_8(image, size)
    assert_matches_equation_8(Image.fromarray(draw_search_display("color").pixels), size)


def test_fast_contrast_matches_the_direct_sum_on_real_photos(data):
    for path in sorted((data / "osie-train/images").iterdir())[:4]:
        with Image.open(path) as image:
            assert_matches_equation_8(image, (64, 48))


def test_hue_shares_count_pixels_by_hue_with_grays_apart():
    red, dark_red, blue = (
        colorsys.hsv_to_rgb(h, 1, v) for h, v in [(0, 1), (0.98, 0.5), (0.66, 1)]
    )
    rgb = np.array([red, dark_red, blue, (0.5, 0.5, 0.5)]).T[:, None]
    assert compute_hue_shares(rgb, 12).tolist() == [[0.5, 0.5, 0.25, 0.25]]


@pytest.mark.parametrize(
    ("rgb", "lab"),
    [
        ((255, 255, 255), (100, 0, 0)),
        ((255, 0, 0), (53.24, 80.09, 67.20)),
        ((0, 0, 255), (32.30, 79.19, -107.86)),
    ],
)
def test_a_uniform_image_gives_its_published_cielab_value(rgb, lab):
    pixels = np.full((9, 9, 3), rgb, np.uint8)
    np.testing.assert_allclose(to_lab_planes(pixels)[:, 4, 4], lab, atol=0.02)
    np.testing.assert_allclose(to_scielab_planes(pixels, 40)[:, 4, 4], lab, atol=0.02)


def test_scielab_blurs_fine_color_more_than_fine_lightness():
    def compute_retained_contrast(first, second, channel):
        stripes = np.array([[first] * 2 + [second] * 2] * 4, np.uint8)
        pixels = np.tile(stripes, (8, 16, 1))
        filtered, plain = to_scielab_planes(pixels, 40)[channel], to_lab_planes(pixels)[channel]
        return ndimage.standard_deviation(filtered[:, 16:48]) / plain.std()

    assert compute_retained_contrast(
        (160, 160, 90), (150, 150, 210), 2
    ) < 0.3 * compute_retained_contrast((90,) * 3, (160,) * 3, 0)
