import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from eyecatch import Size, metrics
from eyecatch.errors import InputError
from eyecatch.prediction.scanpath import PARAMETERS, predict_scanpath

SIZE = Size(800, 600)


def make_density(points):
    return metrics.fixation_density(points, SIZE, 20, out=(112, 84)) + 1e-6


@pytest.mark.parametrize("content_type", ["photo", "design", None])
def test_scanpath_visits_every_peak_and_starts_with_the_central_one(content_type):
    peaks = np.array([(380, 250), (150, 120), (650, 450)])
    scanpath = predict_scanpath(make_density(peaks), SIZE, 40, content_type)
    distances = np.linalg.norm(scanpath[:, None] - peaks, axis=-1)
    assert distances[0, 0] < 25
    assert (distances.min(axis=0) < 40).all()


def test_design_is_read_from_the_top_left():
    corners = [(150, 120), (650, 120), (150, 480), (650, 480)]
    scanpath = predict_scanpath(make_density([(400, 300), *corners]), SIZE, 2, "design")
    assert math.dist(scanpath[1], corners[0]) < 40


@pytest.mark.parametrize("seed", range(8))
def test_fixations_are_inside_separated_and_independent_of_the_count(seed):
    rng = np.random.default_rng(seed)
    size = Size(*rng.integers(300, 3000, 2).tolist())
    density = rng.random(size.limit_area(96**2)[::-1]) ** 8
    content_type = ("photo", "design")[seed % 2]
    scanpath = predict_scanpath(density, size, 10, content_type)
    assert scanpath.shape == (10, 2)
    assert ((scanpath >= 0) & (scanpath < size)).all()
    assert pdist(scanpath).min() >= PARAMETERS[content_type].min_separation * math.hypot(*size) - 2
    prefix = predict_scanpath(density, size, 3, content_type)
    assert np.array_equal(prefix, scanpath[:3])


@pytest.mark.parametrize("size", [Size(1, 1), Size(9000, 1), Size(3, 5000)])
def test_degenerate_sizes_and_long_scanpaths_stay_inside(size):
    scanpath = predict_scanpath(np.ones(size.limit_area(96**2)[::-1]), size, 60)
    assert ((scanpath >= 0) & (scanpath < size)).all()


def test_position_bias_does_not_reach_the_border():
    assert (predict_scanpath(np.ones((84, 112)), SIZE, 10, "design") >= (20, 15)).all()


def test_pixels_of_zero_density_are_not_fixated():
    density = np.zeros((84, 112))
    density[:, 84:] = 1
    assert (predict_scanpath(density, SIZE, 5, "design")[:, 0] >= 590).all()


@pytest.mark.parametrize("fixation_count", [0, -1, 2.5, "5", 1001])
def test_invalid_fixation_count_raises(fixation_count):
    with pytest.raises(InputError, match="fixation_count"):
        predict_scanpath(np.ones((3, 4)), SIZE, fixation_count)
