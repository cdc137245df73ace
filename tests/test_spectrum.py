import numpy as np
import pytest

from eyecatch import spectrum
from eyecatch.errors import InputError

SHAPES = [(8, 8), (7, 10), (12, 5)]


def make_random_image(shape, seed=0):
    return np.random.default_rng(seed).random(shape)


def make_fourier_basis(shape):
    """exp(i theta) of Eq. 6, indexed [v, u, y, x]."""
    v, u, y, x = np.indices(shape * 2)
    return np.exp(-2j * np.pi * (u * x / shape[1] + v * y / shape[0]))


@pytest.mark.parametrize("shape", SHAPES)
def test_transform_and_template_contrasts_equal_the_literal_sum(shape):
    image = make_random_image(shape)
    expected = (make_fourier_basis(shape) * image).sum(axis=(2, 3))
    contrasts = [spectrum.template_contrast(image, u, v) for v, u in np.ndindex(shape)]
    np.testing.assert_allclose(spectrum.transform(image), expected, atol=1e-10)
    np.testing.assert_allclose(contrasts, expected.ravel(), atol=1e-10)


def test_each_pair_of_templates_divides_the_image_in_two():
    templates = spectrum.templates((16, 16), 1, 0)
    assert min(template.min() for template in templates) == 0
    assert not (templates.real_positive * templates.real_negative).any()
    assert templates.real_positive[0, 0] == templates.real_negative[0, 8] == 1
    assert templates.imaginary_negative[0, 4] == templates.imaginary_positive[0, 12] == 1


@pytest.mark.parametrize("shape", SHAPES)
def test_rectify_is_eq_11(shape):
    input_spectrum = make_random_image(shape) + 1j * make_random_image(shape, 1)
    modulus = np.abs(np.einsum("vu,vuyx->yx", input_spectrum, make_fourier_basis(shape).conj()))
    expected = (make_fourier_basis(shape) * modulus).sum(axis=(2, 3)) / input_spectrum.size
    np.testing.assert_allclose(spectrum.rectify(input_spectrum), expected, atol=1e-10)


def test_phase_carries_position():
    image = make_random_image((16, 16))
    shifted = np.roll(image, (3, 5), (0, 1))
    swapped = spectrum.swap(spectrum.transform(2 * image), spectrum.transform(shifted))
    np.testing.assert_allclose(spectrum.to_map(swapped), (2 * shifted) ** 2, atol=1e-10)


def test_stacks_are_treated_one_image_at_a_time():
    stack = make_random_image((3, 8, 8)) * np.array([1, 1e-14, 1])[:, None, None]
    signs = spectrum.keep_signs(spectrum.transform(stack))
    np.testing.assert_array_equal(signs[1], spectrum.keep_signs(spectrum.transform(stack[1])))
    np.testing.assert_allclose(
        spectrum.template_contrast(stack, 1, 2), spectrum.transform(stack)[:, 2, 1], atol=1e-10
    )


def test_signs_ignore_round_off():
    wave = np.tile(np.cos(2 * np.pi * np.arange(12) / 12 + 1), (12, 1))
    signs = spectrum.keep_signs(spectrum.transform(wave))
    assert (signs[0, 1], signs[0, -1], np.count_nonzero(signs)) == (1 + 1j, 1 - 1j, 2)


def test_filters_along_the_diagonal_where_frequency_runs_from_0_to_1():
    shape, distance = (20, 20), np.arange(11) / 10

    def assert_diagonal(gains, expected):
        np.testing.assert_allclose(gains.diagonal()[:11], expected, atol=1e-12)

    assert_diagonal(spectrum.frequency(shape), distance)
    assert_diagonal(spectrum.low_pass(shape, 0.3), np.exp(-(distance**2) / 0.18))
    assert_diagonal(spectrum.high_pass(shape, 0.3), 1 - np.exp(-(distance**2) / 0.18))
    assert_diagonal(spectrum.band_pass(shape, 0.5, 0.2), np.exp(-((distance - 0.5) ** 2) / 0.02))
    assert_diagonal(spectrum.low_pass(shape, 0.3, ideal=True), np.arange(11) <= 3)
    assert_diagonal(spectrum.high_pass(shape, 0.3, ideal=True), np.arange(11) > 3)
    assert_diagonal(spectrum.band_pass(shape, 0.9, 0.2, ideal=True), np.arange(11) >= 8)
    textbook = np.exp(-(((distance[1:] ** 2 - 0.01) / (0.2 * distance[1:])) ** 2))
    assert_diagonal(spectrum.notched_band_pass(shape, 0.1, 0.2), [0, *textbook])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spectrum.transform(np.zeros((48, 64, 3))), "color image"),
        (lambda: spectrum.transform("photo.jpg"), "expected real numbers"),
        (lambda: spectrum.transform(np.zeros((0, 8))), "expected real numbers"),
        (lambda: spectrum.swap(np.ones((8, 8)), np.ones((1, 8))), "cannot be combined"),
        (lambda: spectrum.low_pass((8, 8), 0), "above 0"),
        (lambda: spectrum.notched_band_pass((8, 8), float("nan"), 0.2), "center"),
        (lambda: spectrum.band_pass((8, 8, 3), 0.5, 0.2), "height, width"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
