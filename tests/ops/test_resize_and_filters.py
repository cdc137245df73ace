import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from eyecatch import Size
from eyecatch.ops.filters import EvenFilter, correlate, gaussian_blur
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import resize, sample_upsampled, upsample_grid
from eyecatch.spectrum import band_pass


def make_noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize("size", [(31, 20), (300, 210), (150, 33)])
@pytest.mark.parametrize(("kernel", "pillow"), [("linear", 2), ("cubic", 3)])
def test_resize_matches_pillow_away_from_the_border(size, kernel, pillow):
    plane = make_noise(70, 97)
    expected = np.asarray(Image.fromarray(plane).resize(size, pillow))
    actual = resize(plane, Size(*size), kernel)
    np.testing.assert_allclose(actual[7:-7, 7:-7], expected[7:-7, 7:-7], atol=1e-5)


@pytest.mark.parametrize(
    ("border", "mode"),
    [("mirror", "reflect"), ("repeat", "nearest"), ("wrap", "wrap"), ("zero", "constant")],
)
@pytest.mark.parametrize("shape", [(2, 5, 3), (1, 70, 150)])
def test_blur_matches_scipy(border, mode, shape):
    planes = make_noise(*shape)
    expected = ndimage.gaussian_filter(planes, (0, 2, 3), mode=mode)
    np.testing.assert_allclose(gaussian_blur(planes, (2, 3), border=border), expected, atol=1e-5)


def test_a_renormalized_border_keeps_a_constant():
    taps = (0.25, 0.5, 0.25)
    np.testing.assert_allclose(
        correlate(np.ones((4, 5)), taps, taps, border="renormalize"), 1, 1e-6
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(1, 40), st.integers(0, 300), st.integers(0, 300))
def test_upsampling_keeps_the_range_and_agrees_with_point_samples(rows, columns, taller, wider):
    grid, size = normalize_min_max(make_noise(rows, columns)), Size(columns + wider, rows + taller)
    full = upsample_grid(grid, size)
    assert (full.shape, full.min(), full.max()) == (size[::-1], 0, 1)
    y, x = np.indices(full.shape).reshape(2, -1)[:, ::7]
    np.testing.assert_allclose(sample_upsampled(grid, size, x, y), full[y, x], atol=1e-6)


def test_upsampling_is_bilinear_to_within_half_a_pixel():
    grid = make_noise(24, 32)
    expected = np.asarray(Image.fromarray(grid).resize((1024, 768), Image.Resampling.BILINEAR))
    assert np.abs(upsample_grid(grid, Size(1024, 768)) - expected).max() < 1 / 32


@pytest.mark.parametrize("side", [15, 32])
def test_even_filter_matches_the_fft(side):
    images, gains = make_noise(3, side, side), band_pass((side, side), 0.5, 0.4)
    expected = np.fft.ifft2(np.fft.fft2(images) * gains).real
    actual = EvenFilter(gains, 3)(images.swapaxes(0, 1).copy()).swapaxes(0, 1)
    np.testing.assert_allclose(actual, expected, atol=1e-5)
