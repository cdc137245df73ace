"""Resizing a small region of a large image."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

from eyecatch._shared.types import Size
from eyecatch.io.arrays import resize_pixels


@pytest.mark.parametrize("resample", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
def test_region_matches_pillow_on_the_whole_image(resample):
    generator = np.random.default_rng(0)
    # Mid-range values: clipping between the two passes would depend on their order.
    pixels = generator.integers(64, 192, (300, 400, 3), np.uint8)
    for _ in range(40):
        x, y, width, height = generator.integers(1, 150, 4).tolist()
        size = Size(*generator.integers(5, 120, 2).tolist())
        expected = Image.fromarray(pixels).resize(size, resample, (x, y, x + width, y + height))
        actual = resize_pixels(pixels, size, (x, y, width, height), resample, np.inf)
        assert np.abs(actual.astype(int) - np.asarray(expected)).max() <= 1


def test_region_does_not_copy_the_whole_image():
    pixels = np.zeros((4000, 2000, 3), np.uint8)[:, :1440]  # A copy of a view is traceable.
    tracemalloc.start()
    resize_pixels(pixels, Size(160, 56), (100, 2000, 200, 70), Image.Resampling.BICUBIC, 2)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < pixels.nbytes / 10
