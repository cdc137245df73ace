import numpy as np
import pytest
from PIL import Image

import eyecatch
from eyecatch.datasets.search_stimuli import draw_search_display


def compute_equation_15(pixels, weights):
    """Return the paper's own steps: complex FFTs, and a convolution in the spectrum."""
    v, u = np.meshgrid(*[np.fft.fftfreq(32, 1 / 32)] * 2, indexing="ij")
    distance = np.hypot(u, v) / np.hypot(16, 16)
    h_bh = np.exp(-((distance - 0.8) ** 2) / (2 * 0.2**2))
    h_bl = np.exp(-((distance - 0.1) ** 2) / (2 * 0.1**2)) * (distance > 0)

    def rectify(spectrum):
        return np.fft.fft2(np.abs(np.fft.ifft2(spectrum)))

    patches = (pixels / 255).reshape(32, 8, 32, 8, 3).swapaxes(1, 2).reshape(32, 32, 192)
    total = 0
    for component, h_p in zip(weights.arrays["bank"], weights.arrays["templates"], strict=True):
        f = rectify(np.fft.fft2(patches @ component) * h_bh)
        shifts = ((a - len(h_p) // 2, b - len(h_p) // 2) for a, b in np.ndindex(h_p.shape))
        f = rectify(sum(h * np.roll(f, s, (0, 1)) for h, s in zip(h_p.flat, shifts, strict=True)))
        total += np.abs(np.fft.ifft2(rectify(f * h_bl) * h_bl)) ** 2
    return (total - total.min()) / np.ptp(total)


def test_the_fast_path_equals_the_literal_equation(photo, scene):
    dot = np.zeros((256, 256, 3), np.uint8)
    dot[100, 30] = 255
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    with Image.open(photo) as image:
        others = [image, scene(), Image.fromarray(draw_search_display("shape").pixels)]
        inputs = [dot, noise, *(np.asarray(other.resize((256, 256))) for other in others)]
    for pixels in inputs:
        expected = compute_equation_15(pixels, eyecatch.Li2015().weights)
        assert np.abs(eyecatch.predict(pixels, "li2015").grid - expected).max() < 1e-4


@pytest.mark.parametrize(
    ("features", "channels", "filter_size"), [("intensity", 1, 3), ("pca-5", 5, 5), ("ica-3", 3, 1)]
)
def test_other_banks_and_sizes_equal_it_too(fixation_set, photo, features, channels, filter_size):
    weights = eyecatch.train("li2015", fixation_set, features=features, filter_size=filter_size)
    assert weights.arrays["templates"].shape == (channels, filter_size, filter_size)
    with Image.open(photo) as image:
        pixels = np.asarray(image.resize((256, 256)))
    difference = eyecatch.predict(pixels, weights).grid - compute_equation_15(pixels, weights)
    assert np.abs(difference).max() < 1e-4


def test_templates_have_a_positive_center_and_negative_neighbors_as_published():
    templates = eyecatch.Li2015().weights.arrays["templates"].real
    assert (templates[:, 1, 1] > 0).all()
    assert (templates[:, [0, 1, 1, 2], [1, 0, 2, 1]] < 0).all()


@pytest.mark.parametrize("model", ["li2015", "miao2014"])
def test_a_reduced_decode_agrees_with_a_full_one(data, model):
    full = eyecatch.Li2015(full_resolution=True) if model == "li2015" else model
    correlations = []
    for path in sorted((data / "mit1003-test/images").iterdir()):
        with Image.open(path) as image:
            slow = eyecatch.predict(image, full).grid
        correlations.append(np.corrcoef(eyecatch.predict(path, model).grid.flat, slow.flat)[0, 1])
    assert np.median(correlations) >= 0.99
