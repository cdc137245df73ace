import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyecatch import Box, Size
from eyecatch.ops.lazy_map import LazyMap
from eyecatch.ops.resize import sum_upsampled, upsample_grid, upsample_lazily


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    cells=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    size=st.builds(Size, st.integers(1, 5000), st.integers(1, 400)),
)
def test_strips_are_the_whole_map(cells, size):
    rng = np.random.default_rng(0)
    grid = rng.random(cells, np.float32)
    lazy_map, whole = upsample_lazily(grid, size), upsample_grid(grid, size)
    stacked = np.vstack([*lazy_map.strips()])
    np.testing.assert_allclose(stacked, whole, atol=1e-6)
    np.testing.assert_allclose(lazy_map.to_array(), whole, atol=1e-6)
    x, y = rng.integers(size, size=(50, 2)).T
    np.testing.assert_array_equal(lazy_map.sample_pixels(x, y), stacked[y, x])
    assert lazy_map.summary == pytest.approx(
        (whole.min(), whole.max(), whole.sum(dtype=float)), 1e-5
    )
    box = Box(x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1)
    part = lazy_map.slice_region(range(box.y, box.y + box.height), range(box.x, box.x + box.width))
    expected = whole[box.y : box.y + box.height, box.x : box.x + box.width]
    np.testing.assert_allclose(np.vstack([*part.strips()]), expected, atol=1e-6)
    sums = [whole.sum(dtype=float), expected.sum(dtype=float)]
    assert sum_upsampled(grid, size, box) == pytest.approx(sums, 1e-5)


def test_an_array_is_not_copied():
    values = np.zeros((900, 700))
    assert all(np.shares_memory(strip, values) for strip in LazyMap.from_array(values).strips())
