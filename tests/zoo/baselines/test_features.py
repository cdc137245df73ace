import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from eyecatch.zoo.baselines.itti_koch import (
    attenuate_borders,
    compute_orientation_maps,
    normalize_by_local_maxima,
)
from eyecatch.zoo.baselines.spatial import find_nearest
from eyecatch.zoo.baselines.supervised import (
    compute_low_level_features,
    compute_steerable_bands,
    compute_window_medians,
    normalize_iteratively,
)


def make_peaks(*heights):
    maps = np.zeros((1, 40, 40), np.float32)
    maps[0, 20, 5 : 5 + 6 * len(heights) : 6] = heights
    return maps


@pytest.mark.parametrize(
    ("heights", "top"), [((3,), 1000), ((1, 0.05), 1000), ((1, 0.2), 160), ((1, 1), 0), ((0,), 0)]
)
def test_local_maxima_normalization_matches_known_values(heights, top):
    assert normalize_by_local_maxima(make_peaks(*heights)).max() == pytest.approx(top)


def test_iterative_normalization_favors_a_single_peak():
    single, many = np.zeros((2, 1, 40, 40), np.float32)
    single[0, 20, 20] = many[0, 2::3, 2::3] = 1
    assert normalize_iteratively(single).max() > 1.5 * np.median(
        normalize_iteratively(many)[0, 2::3, 2::3]
    )


def test_attenuate_borders_matches_known_values():
    attenuated = attenuate_borders(np.ones((7, 9), np.float32), 2)
    np.testing.assert_allclose(attenuated[3], [1 / 3, 2 / 3, 1, 1, 1, 1, 1, 2 / 3, 1 / 3])
    assert attenuated[0, 1] == pytest.approx(2 / 9)


@pytest.mark.parametrize("index", range(4))
def test_oriented_filters_prefer_their_own_angle(index):
    y, x = np.indices((64, 64))
    normal = x * np.cos(index * np.pi / 4) + y * np.sin(index * np.pi / 4)
    stripes = np.cos(normal * np.pi / 2).astype(np.float32)
    assert compute_orientation_maps(stripes, 27, 4, (2, 4)).mean((1, 2)).argmax() == index
    residual, (fine, coarse) = compute_steerable_bands(stripes, 2)
    assert abs(fine).mean((1, 2)).argmax() == index
    assert abs(fine[index]).mean() > 3 * max(abs(residual).mean(), abs(coarse).mean())


@pytest.mark.parametrize("side", [2, 4, 16])
def test_median_by_counting_equals_sorting(side):
    bins = np.random.default_rng(0).integers(0, 10, (2, 30, 30))
    expected = ndimage.rank_filter(bins, side**2 // 2 - 1, (1, side, side), origin=(0, -1, -1))
    np.testing.assert_array_equal(compute_window_medians(bins, side), expected)


def test_judd_rarities_peak_on_the_rare_color(scene):
    maps = compute_low_level_features(np.asarray(scene((512, 384))))
    assert maps.shape == (28, 200, 200)
    assert maps.dtype == np.float32
    assert (maps[19:27, 100, 150] > maps[19:27, :, :100].mean((1, 2))).all()


def test_nearest_equals_a_tree_search():
    rng = np.random.default_rng(0)
    queries, candidates = rng.random((300, 6)) + 50, rng.random((900, 6)) + 50
    expected_distances, expected = KDTree(candidates).query(queries, 4)
    actual, distances = find_nearest(queries, candidates, 4, components=6)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_allclose(distances, expected_distances)
