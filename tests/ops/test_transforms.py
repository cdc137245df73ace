import numpy as np
import pytest
from scipy import fft, linalg, ndimage

from eyecatch.ops.filters import apply_filter_bank
from eyecatch.ops.transforms import compute_energy, dct2, idct2, quaternion_fft


@pytest.mark.parametrize("shape", [(1, 1), (2, 5, 8)])
def test_dct(shape):
    planes = np.random.default_rng(0).random(shape)
    np.testing.assert_allclose(dct2(planes), fft.dctn(planes, axes=(-2, -1), norm="ortho"))
    np.testing.assert_allclose(idct2(dct2(planes)), planes)


@pytest.mark.parametrize("shape", [(1, 2), (20, 33)])
def test_filter_bank(shape):
    rng = np.random.default_rng(0)
    plane, kernels = rng.random(shape), rng.random((3, 5, 5))
    expected = [ndimage.correlate(plane, kernel, mode="nearest") for kernel in kernels]
    np.testing.assert_allclose(apply_filter_bank(plane, kernels), expected)


def test_quaternion_amplitude_is_that_of_the_literal_sum():
    parts = np.random.default_rng(0).random((4, 3, 4))
    # Left multiplication by (i + j + k) / sqrt(3), as a matrix on (w, x, y, z).
    axis = np.array([[0, -1, -1, -1], [1, 0, -1, 1], [1, 1, 0, -1], [1, -1, 1, 0]]) / np.sqrt(3)
    actual = compute_energy(quaternion_fft(parts))
    for u, v in np.ndindex(3, 4):
        total = sum(
            linalg.expm(-2 * np.pi * axis * (u * y / 3 + v * x / 4)) @ parts[:, y, x]
            for y, x in np.ndindex(3, 4)
        )
        assert actual[u, v] == pytest.approx(total @ total / 12, rel=1e-5)
