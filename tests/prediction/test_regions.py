"""Shares, lifts and hot spots."""

import itertools

import numpy as np
import pytest

import eyecatch
from eyecatch.errors import InputError


def predict_with_grid(grid, size=(400, 300), alpha=None):
    """Return the result of a model that outputs ``grid``."""
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    return eyecatch.predict(pixels if alpha is None else np.dstack([pixels, alpha]), lambda _: grid)


def make_peaks(*spots):
    y, x = np.mgrid[:300, :400]
    return sum(h * np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * s**2)) for a, b, s, h in spots)


@pytest.mark.parametrize("seed", range(20))
def test_a_share_is_the_sum_of_the_density(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(2, 200, 2).tolist()
    alpha = rng.choice(np.uint8([0, 90, 255]), (height, width)) if seed % 4 == 0 else None
    result = predict_with_grid(rng.random(rng.integers(2, 60, 2)) ** 4, (width, height), alpha)
    x, y = rng.integers((width, height))
    box = (x, y, *rng.integers(1, (width - x + 1, height - y + 1)))
    mask = np.zeros((height, width), bool)
    mask[y : y + box[3], x : x + box[2]] = True
    expected = result.density()[mask].sum()
    for area in (box, mask):
        assert result.share(area) == pytest.approx(expected, rel=1e-4)
        assert result.lift(area) == pytest.approx(expected / mask.mean(), rel=1e-4)


def test_a_box_is_cut_to_the_image():
    result = predict_with_grid(make_peaks((100, 100, 20, 1)))
    assert result.region((-50, -50, 900, 900)) == ((0, 0, 400, 300), 1, 1)


@pytest.mark.parametrize(
    ("area", "cause"),
    [
        ((400, 0, 10, 10), "outside the 400x300 image"),
        ((0, 0, -5, 10), "positive width"),
        ((0.1, 0.1, 0.5, 0.5), "fractions"),
        ((0, 0, float("nan"), 10), "a box is"),
        (None, "a box is"),
        (np.ones((400, 300), bool), r"shape \(300, 400\)"),
        (np.ones((300, 400)), "boolean"),
    ],
)
def test_impossible_areas_raise(area, cause):
    with pytest.raises(InputError, match=cause):
        predict_with_grid(make_peaks((100, 100, 20, 1))).share(area)


def test_hot_spots_are_found_and_ranked_by_share_not_height():
    spots = [(300, 200, 30, 0.6), (80, 80, 12, 1), (90, 230, 12, 0.5)]
    result = predict_with_grid(make_peaks(*spots))
    assert len(result.regions()) == 3
    for (box, share, lift), (x, y, sigma, _) in zip(result.regions(), spots, strict=True):
        assert (box.x + box.width / 2, box.y + box.height / 2) == pytest.approx((x, y), abs=4)
        assert 2.5 * sigma < box.width < 5 * sigma
        assert (share, lift) == (result.share(box), result.lift(box))
    assert result.regions(1) == result.regions()[:1]


def test_local_minimum_separates_peaks_and_a_constant_area_is_one_region():
    assert len(predict_with_grid(make_peaks((160, 150, 20, 1), (240, 150, 20, 0.9))).regions()) == 2
    plateau = np.zeros((300, 400))
    plateau[100:200, 50:300] = 1
    (region,) = predict_with_grid(plateau).regions()
    assert region.box == pytest.approx((50, 100, 250, 100), abs=10)


@pytest.mark.parametrize("seed", range(10))
def test_hot_spots_never_overlap(seed):
    rng = np.random.default_rng(seed)
    result = predict_with_grid(rng.random((12, 16)) ** 6, rng.integers(3, 500, 2).tolist())
    boxes = [region.box for region in result.regions(16)]
    assert boxes
    for a, b in itertools.combinations(boxes, 2):
        assert any(a[i] + a[i + 2] <= b[i] or b[i] + b[i + 2] <= a[i] for i in (0, 1))


def test_a_flat_image_has_no_hot_spot_and_even_shares():
    result = eyecatch.predict(np.full((60, 80), 7, np.uint8))
    assert result.regions() == []
    assert result.share((0, 0, 40, 30)) == pytest.approx(0.25)
