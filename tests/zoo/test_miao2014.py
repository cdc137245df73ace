import numpy as np
import pytest
from scipy import ndimage

import eyecatch
from eyecatch.datasets.search_stimuli import draw_search_display
from eyecatch.errors import ModelError
from eyecatch.zoo.miao2014 import suppress_repeats


@pytest.mark.parametrize("shape", [(24, 32), (15, 21)])
def test_the_power_filter_equals_equation_6_with_the_phase_kept(shape):
    plane = np.random.default_rng(0).normal(size=shape)
    spectrum = np.fft.fft2(plane)
    log_power = ndimage.gaussian_filter(np.log(np.abs(spectrum) ** 2), 2, mode="wrap")
    expected = np.fft.ifft2(np.exp(log_power) ** 0.5 * np.exp(1j * np.angle(spectrum))).real
    np.testing.assert_allclose(suppress_repeats(plane[None], 2.0)[0], expected, atol=0.02)


@pytest.mark.parametrize("kind", ["intensity", "color", "orientation", "size", "conjunction"])
@pytest.mark.parametrize("jitter", [0, 0.1])
def test_the_odd_item_pops_out(kind, jitter):
    for seed in range(8):
        display = draw_search_display(kind, seed, jitter=jitter)
        assert display.pops_out(eyecatch.predict(display.pixels, "miao2014").map())


def test_an_object_is_salient_inside_and_not_only_at_its_edge(scene):
    values = eyecatch.predict(scene(), "miao2014").map()
    assert values[110:130, 230:250].min() > 0.5 > 10 * values[:, :160].max()


def test_an_unknown_combination_lists_the_known_ones():
    with pytest.raises(ModelError, match="product, sum"):
        eyecatch.Miao2014(combination="mean")


def test_a_large_uniform_object_keeps_its_interior():
    pixels = np.random.default_rng(0).integers(100, 130, (240, 320, 3), np.uint8)
    pixels[50:190, 80:240] = (200, 40, 40)
    values = eyecatch.predict(pixels, "miao2014").map()
    assert values[100:140, 140:180].min() > np.quantile(values[:, :50], 0.99)
