import numpy as np
import pytest
from scipy import ndimage

from eyecatch.ops.morphology import (
    apply_median_filter,
    compute_distance_transform,
    dilate,
    reconstruct_from_border,
)

shapes = pytest.mark.parametrize("shape", [(1, 1), (2, 9), (3, 3), (31, 47)])


def make_random_planes(shape):
    return np.random.default_rng(0).integers(0, 9, (2, *shape), np.uint8)


@shapes
@pytest.mark.parametrize("side", [1, 3, 7, 9])
def test_dilate(shape, side):
    planes = make_random_planes(shape) ** 2
    expected = ndimage.maximum_filter(planes, (1, side, side))
    np.testing.assert_array_equal(dilate(planes, side), expected)


@shapes
def test_median(shape):
    planes = make_random_planes(shape)
    np.testing.assert_array_equal(
        apply_median_filter(planes), ndimage.median_filter(planes, (1, 3, 3))
    )


@shapes
def test_reconstruction_is_the_fixed_point_of_dilating_the_border(shape):
    planes = make_random_planes(shape)
    expected = planes.copy()
    expected[:, 1:-1, 1:-1] = 0
    for _ in range(planes[0].size):
        expected = np.minimum(ndimage.maximum_filter(expected, (1, 3, 3)), planes)
    np.testing.assert_array_equal(reconstruct_from_border(planes), expected)


@shapes
def test_distance(shape):
    mask = np.random.default_rng(0).random(shape) > 0.99
    mask[0, -1] = True
    np.testing.assert_allclose(
        compute_distance_transform(mask), ndimage.distance_transform_edt(~mask), rtol=1e-6
    )
