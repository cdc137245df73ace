"""Each fast implementation against its paper's literal equations."""

import numpy as np
import pytest
from PIL import Image
from scipy import fft, ndimage, signal

import eyecatch
from eyecatch.errors import ModelError
from eyecatch.ops.color import to_lab_planes, to_rgb_planes
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.zoo.baselines.itti_koch import compute_stationary_distributions
from eyecatch.zoo.baselines.spatial import compute_surroundedness
from eyecatch.zoo.baselines.spectral import (
    compute_pft_map,
    compute_quaternion_phase,
    compute_sig_map,
    compute_sr_map,
)


def apply_gaussian(plane, window, sigma):
    taps = signal.windows.gaussian(window, sigma)
    kernel = np.outer(taps, taps) / taps.sum() ** 2
    return signal.correlate2d(np.pad(plane, ((window - 1) // 2, window // 2)), kernel, "valid")


def assert_same_map(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(
        normalize_min_max(actual), normalize_min_max(expected), atol=tolerance
    )


@pytest.fixture
def planes():
    return np.random.default_rng(0).random((3, 30, 40), np.float32)


@pytest.fixture
def pixels(photo):
    with Image.open(photo) as image:
        return np.asarray(image.convert("RGB").resize((60, 48)))


def test_sr(planes):
    spectrum = fft.fft2(planes.astype(float))
    logarithm = np.log(abs(spectrum))
    residual = logarithm - ndimage.uniform_filter(logarithm, (1, 3, 3), mode="nearest")
    reconstructed = abs(fft.ifft2(np.exp(residual + 1j * np.angle(spectrum)))) ** 2
    assert_same_map(compute_sr_map(planes), apply_gaussian(reconstructed.sum(0), 10, 2.5))


def test_pft(planes):
    reconstructed = abs(fft.ifft2(np.exp(1j * np.angle(fft.fft2(planes))))) ** 2
    assert_same_map(compute_pft_map(planes), apply_gaussian(reconstructed.sum(0), 9, 2.5))


@pytest.mark.parametrize("function", [compute_sr_map, compute_pft_map])
def test_a_constant_plane_adds_nothing(function):
    assert not function(np.full((1, 30, 40), 0.3, np.float32)).any()


def test_sig(planes):
    signs = np.sign(fft.dctn(planes, axes=(1, 2), norm="ortho"))
    reconstructed = fft.idctn(signs, axes=(1, 2), norm="ortho") ** 2
    assert_same_map(compute_sig_map(planes), apply_gaussian(reconstructed.sum(0), 7, 1.8))


def test_sig_finds_nothing_in_the_round_off_chroma_of_a_gray_image(pixels):
    lab = to_lab_planes(pixels[..., [1, 1, 1]])
    assert_same_map(compute_sig_map(lab), compute_sig_map(lab[:1]))


def test_qdct(pixels):
    r, g, b = to_rgb_planes(pixels).astype(float)
    luma = 0.299 * r + 0.587 * g + 0.114 * b
    channels = [219 * luma, 112 * (b - luma) / 0.886, 112 * (r - luma) / 0.701]
    spectra = fft.dctn(channels, axes=(1, 2), norm="ortho")
    reconstructed = fft.idctn(spectra / np.linalg.norm(spectra, axis=0), axes=(1, 2), norm="ortho")
    expected = apply_gaussian((reconstructed**2).sum(0), 9, 2.5)
    assert_same_map(eyecatch.get_model("qdct").saliency(pixels), expected, 1e-3)


def test_pqft_finds_the_one_moving_item_among_equals():
    rgb, motion = np.zeros((3, 64, 64), np.float32), np.zeros((64, 64), np.float32)
    rgb[:, 8::16, 8::16] = motion[24, 40] = 1
    still, moving = compute_quaternion_phase(rgb), compute_quaternion_phase(rgb, motion)
    assert still[24, 40] == pytest.approx(still[40, 24])
    assert moving[24, 40] > 5 * moving[40, 24]


def test_ft(pixels):
    lab = to_lab_planes(pixels).astype(float)
    kernel = np.outer([1, 2, 1], [1, 2, 1])[None]
    blurred, weight = (ndimage.correlate(a, kernel, mode="constant") for a in (lab, 0 * lab + 1))
    expected = ((blurred / weight - lab.mean((1, 2), keepdims=True)) ** 2).sum(0)
    assert_same_map(eyecatch.predict(pixels, "ft").grid, expected)


def test_ft_shrinks_only_large_images():
    model = eyecatch.get_model("ft")
    assert model.input_size(eyecatch.Size(1920, 1080)) == (1920, 1080)
    assert np.prod(model.input_size(eyecatch.Size(8000, 6000))) == pytest.approx(2.1e6, rel=0.01)


def test_gb_gives_the_equilibrium_of_the_markov_chain():
    plane = np.random.default_rng(0).random((6, 8), np.float32)
    cells = np.argwhere(np.ones(plane.shape))
    squares = ((cells - cells[:, None]) ** 2).sum(2)
    edges = abs(plane.ravel() - plane.reshape(-1, 1)) * np.exp(-squares / (2 * (0.15 * 7) ** 2))
    expected = np.linalg.matrix_power(edges / edges.sum(1, keepdims=True), 4096)[0]
    actual = compute_stationary_distributions(np.stack([plane, 0 * plane]))
    np.testing.assert_allclose(actual[0].ravel(), expected, rtol=1e-3)
    np.testing.assert_allclose(actual[1], 1 / 48, rtol=1e-5)


def test_bms_equals_labelling_every_boolean_map(pixels):
    channels = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    channels[0, 20, 20], channels[0, 30, 30] = 0, 255
    expected = np.zeros(pixels.shape[:2])
    for channel in channels:
        for threshold in range(channel.min(), channel.max(), 8):
            for boolean in (channel > threshold, channel <= threshold):
                labels = ndimage.label(boolean, np.ones((3, 3)))[0]
                border_labels = np.r_[0, labels[0], labels[-1], labels[:, 0], labels[:, -1]]
                mask = ndimage.maximum_filter(~np.isin(labels, border_labels), 7)
                expected += mask / (np.linalg.norm(mask) or 1)
    np.testing.assert_allclose(compute_surroundedness(channels), expected, atol=1e-5)


def compute_responses(image, filters, side):
    kernels = filters.reshape(-1, side, side, 3).astype(float)
    return np.array([signal.correlate(image, k, "valid", "fft")[..., 0] for k in kernels])


def test_aim(pixels):
    model = eyecatch.get_model("aim", stride=1)
    information = 0
    for response in compute_responses(pixels / 255, model.weights.arrays["filters"], 21):
        bins = np.rint(999 * normalize_min_max(response))
        _, index, counts = np.unique(bins, return_inverse=True, return_counts=True)
        information -= np.log(counts[index] / bins.size + 1e-6)
    expected = apply_gaussian(information, 30, 8)
    assert_same_map(
        model.saliency(pixels), np.pad(expected, 10, constant_values=expected.min()), 1e-3
    )


def test_sun(pixels):
    model = eyecatch.get_model("sun", stride=1)
    filters, shapes = model.weights.arrays["filters"], model.weights.arrays["shapes"]
    expected = (
        abs(compute_responses(pixels / pixels.std(), filters, 11)) ** shapes[:, None, None]
    ).sum(0)
    assert_same_map(model.saliency(pixels), np.pad(expected, 5, constant_values=expected.min()))


def test_icl(pixels):
    model = eyecatch.get_model("icl")
    activity = abs(compute_responses(pixels / 255, model.weights.arrays["filters"], 8))
    p = activity.sum((1, 2)) / activity.sum()
    gains = np.maximum(0, p @ np.log2(p) - p - np.log2(p) - p * np.log2(p))
    covering = signal.convolve2d(np.tensordot(gains / gains.sum(), activity, 1), np.ones((8, 8)))
    assert_same_map(
        model.saliency(pixels), apply_gaussian(normalize_min_max(covering**2) ** 2, 8, 8), 1e-3
    )


@pytest.mark.parametrize("name", ["aim", "sun", "ca", "bms", "it", "gb"])
def test_the_map_is_centered_on_a_lone_spot(name):
    y, x = np.indices((300, 400))
    spot = 40 + 200 * np.exp(-((x - 250) ** 2 + (y - 120) ** 2) / 200)
    values = eyecatch.predict(spot.astype(np.uint8), name).map()
    mass = np.maximum(values - (1 + np.median(values)) / 2, 0)
    assert ndimage.center_of_mass(mass) == pytest.approx((120, 250), abs=6)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("sr", {"width": 0}),
        ("sig", {"width": 64.5}),
        ("gb", {"side": 10**9}),
        ("aim", {"stride": "2"}),
        ("ft", {"megapixels": float("nan")}),
    ],
)
def test_invalid_parameter_raises_with_its_name(name, parameters):
    with pytest.raises(ModelError, match=min(parameters)):
        eyecatch.get_model(name, **parameters)


@pytest.mark.parametrize("size", [(50, 40), (500, 3)])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {"width": 8}) for name in ("sr", "pft", "sig", "qdct")),
        *((name, {"side": 256}) for name in ("it", "gb", "snr", "jud", "bst")),
        ("bms", {"side": 32}),
        ("aim", {"side": 128, "stride": 8}),
        ("sun", {"side": 64, "stride": 8}),
        ("ft", {"megapixels": 0.001}),
    ],
)
def test_the_smallest_working_sizes_work(name, parameters, size):
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert eyecatch.predict(image, eyecatch.get_model(name, **parameters)).grid.max() <= 1
