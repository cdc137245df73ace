import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter
from scipy.special import log_softmax

import eyecatch
from eyecatch import evaluate
from eyecatch.errors import DatasetError, InputError
from eyecatch.evaluation import information

CASE = json.loads((Path(__file__).with_name("peer_case") / "information.json").read_text())
GAINS = ["ig", "ig_center", "ig_explained"]


def compute_log_density(pixels):
    """Return the recorded case's Gaussian. An image's gray level is its index."""
    y, x = np.indices(pixels.shape[:2])
    center_x, center_y = CASE["centers"][pixels[0, 0, 0]]
    return log_softmax(-((x - center_x) ** 2 + (y - center_y) ** 2) / (2 * CASE["sigma"] ** 2))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("information")
    (directory / "images").mkdir()
    for index, size in enumerate(CASE["sizes"]):
        Image.new("RGB", size, (index,) * 3).save(directory / "images" / f"{index}.png")
    (directory / "fixations.csv").write_text(CASE["fixations"])
    return eyecatch.load_dataset(directory, sigma=15)


def compute_scores(dataset, models=None, metrics=("ig", "nss", "kl", "auc"), **options):
    (row,) = evaluate(dataset, models, metrics=metrics, references=False, **options).rows.values()
    return {key: row[key] for key in metrics}


def save_maps(dataset, directory, transform):
    for sample in dataset:
        values = transform(compute_log_density(np.asarray(Image.open(sample.path))))
        np.save(directory / sample.name, values)
    return directory


def test_gains_and_gold_standard_match_pysaliency(dataset):
    result, expected = (
        evaluate(dataset, {"log": compute_log_density}, metrics=GAINS),
        CASE["pysaliency"],
    )
    for name, parameters in CASE["baselines"].items():
        assert result.baselines[name] == pytest.approx(parameters)
    assert result["log"]["ig"] == pytest.approx(expected["ig"], abs=1e-9)
    assert result["log"]["ig_center"] == pytest.approx(expected["ig_center"], abs=0.005)
    assert result["log"]["ig_explained"] == pytest.approx(expected["ig_explained"], abs=0.005)
    gold_standard = result["other viewers"]
    assert gold_standard["ig_center"] == pytest.approx(expected["gold_standard"], abs=0.005)
    assert gold_standard["ig_explained"] == pytest.approx(1)
    assert result.notes == ["log is scored as log densities"]
    assert json.loads(result.to_json())["baselines"] == result.baselines


def test_fit_recovers_the_mixture_that_generated_the_data():
    rng = np.random.default_rng(0)
    offsets = np.append(rng.normal(0, 0.05, 16000), rng.uniform(-0.5, 0.5, 4000))
    fit = information._fit_mixture(
        lambda sigma: np.exp(-0.5 * (offsets / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi)), 1.0
    )
    assert fit == pytest.approx((0.05, 0.2), rel=0.12)


def test_blurred_and_pairwise_kernel_sums_are_equal():
    grid = eyecatch.Size(20, 10)
    cells = np.random.default_rng(0).integers(0, grid, (60, 2))
    groups = [np.arange(5), np.arange(5, 60)]  # The first is summed by pairs, the second blurred.
    actual = information._cross_validate(cells, groups, grid, 0.1)
    for held_out, others in (groups, groups[::-1]):
        density = eyecatch.metrics.fixation_density(cells[others], grid, 2) * 200
        assert actual[held_out] == pytest.approx(density[cells[held_out, 1], cells[held_out, 0]])


@pytest.mark.parametrize(
    ("transform", "options", "tolerance"),
    [
        (lambda values: values, {}, 1e-9),
        (np.exp, {}, 1e-6),
        (lambda values: values[None, None].astype(np.float32), {}, 1e-5),
        (lambda values: values.astype(np.float16), {}, 2e-3),
        (lambda values: values + 14, {"map_scale": "log"}, 1e-9),
        (lambda values: values + 900, {"map_scale": {"row": "log"}}, 1e-9),
        (lambda values: log_softmax(values[::2, ::2]), {}, 0.02),
        (lambda values: np.where(values < -25, -np.inf, values), {}, 0.02),
    ],
)
def test_files_and_functions_score_like_the_density(
    dataset, tmp_path, transform, options, tolerance
):
    subset = dataset[:2]
    expected = compute_scores(subset, maps=save_maps(subset, tmp_path, np.exp))
    for source in (
        lambda pixels: transform(compute_log_density(pixels)),
        save_maps(subset, tmp_path, transform),
    ):
        actual = compute_scores(subset, {"row": source}, **options)
        assert actual == pytest.approx(expected, rel=tolerance)


def test_mat_files_are_read(dataset, tmp_path):
    log_density = compute_log_density(np.asarray(Image.open(dataset[0].path)))
    savemat(tmp_path / "0.mat", {"prediction": log_density})
    assert compute_scores(dataset[:1], maps=tmp_path) == pytest.approx(
        compute_scores(dataset[:1], compute_log_density)
    )


def test_log_density_is_blurred_as_a_density(dataset):
    sample = dataset[0]
    density = np.exp(compute_log_density(np.asarray(Image.open(sample.path))))
    blurred = gaussian_filter(density, 20)
    expected = eyecatch.metrics.information_gain(blurred, sample.fixations)
    adjusted = eyecatch.Adjusted(compute_log_density, blur=0.05)
    for model, options in ((compute_log_density, {"blur": 0.05}), (adjusted, {})):
        assert compute_scores(dataset[:1], model, **options)["ig"] == pytest.approx(
            expected, abs=0.01
        )


@pytest.mark.parametrize("offset", [3, 14])
def test_ambiguous_scale_raises_until_it_is_named(dataset, tmp_path, offset):
    maps = save_maps(dataset, tmp_path, lambda values: values + offset)
    for source in (maps, lambda pixels: compute_log_density(pixels) + offset):
        with pytest.raises(InputError, match=r"^row: .*--map-scale log or linear"):
            evaluate(dataset, {"row": source})
    sample = dataset[0]
    expected = eyecatch.metrics.nss(np.load(maps / "0.npy"), sample.fixations)
    assert compute_scores(dataset[:1], maps=maps, map_scale="linear")["nss"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("scale", [1, 255])
def test_color_differences_are_linear(fixation_set, scale):
    def compute_opponency(pixels):
        return pixels @ (1, -1, 0) * (scale / 255)

    result = evaluate(eyecatch.load_dataset(fixation_set)[:2], compute_opponency, metrics="nss")
    assert (result.notes, result.failures) == ([], ())


@pytest.mark.parametrize("map_scale", ["log", "ln", {"sr": "log"}, {"unknown": "log"}])
def test_map_scale_without_a_matching_row_raises(dataset, map_scale):
    with pytest.raises(InputError, match="map_scale"):
        evaluate(dataset, "sr", map_scale=map_scale)


def test_baselines_are_undefined_without_other_images_or_viewers(dataset):
    assert list(evaluate(dataset[:1], "sr", metrics=GAINS)["sr"].scores) == ["ig"]
    anonymous = replace(dataset, samples=tuple(replace(s, subjects=None) for s in dataset[:2]))
    assert "ig_center" in evaluate(anonymous, "sr", metrics="ig_center")["sr"].scores
    with pytest.raises(DatasetError, match="needs viewer identifiers"):
        evaluate(anonymous, "sr", metrics=GAINS)
