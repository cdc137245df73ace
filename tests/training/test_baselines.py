import numpy as np
import pytest
from PIL import Image
from scipy.stats import gennorm
from sklearn.ensemble import AdaBoostClassifier

import eyecatch
from eyecatch.datasets import load_dataset
from eyecatch.errors import DatasetError, ModelError
from eyecatch.training import baselines
from eyecatch.training.baselines import compute_signal_to_noise, fit_generalized_gaussian
from eyecatch.training.components import fit_ica
from eyecatch.zoo.baselines import supervised

QUICK_OPTIONS = {
    "aim": {"patches": 1000, "filters": 8},
    "sun": {"patches": 1000},
    "icl": {"patches": 1000},
    "snr": {},
    "jud": {},
    "bst": {"rounds": 20},
}


@pytest.fixture(autouse=True)
def limit_ica_iterations(monkeypatch):
    monkeypatch.setattr(
        baselines, "fit_ica", lambda *a, seed, **_: fit_ica(*a, seed=seed, iterations=5)
    )


@pytest.fixture(scope="module")
def dataset(fixation_set):
    return load_dataset(fixation_set)[:8]


@pytest.mark.parametrize("name", QUICK_OPTIONS)
def test_trained_weights_find_the_subject_of_a_new_image(name, dataset, scene, tmp_path):
    eyecatch.train(name, dataset, tmp_path / "new.npz", **QUICK_OPTIONS[name])
    values = eyecatch.predict(scene(subject=(0.7, 0.4), seed=99), tmp_path / "new.npz").map()
    y, x = np.unravel_index(values.argmax(), values.shape)
    assert np.hypot(x - 224, y - 96) < 40


@pytest.mark.parametrize("name", ["aim", "bst"])
def test_the_seed_decides_the_weights(name, dataset):
    first, again, other = (
        np.concatenate(
            [*eyecatch.train(name, dataset[:2], seed=seed, **QUICK_OPTIONS[name]).arrays.values()],
            None,
        )
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_bst_stumps_reproduce_the_decision_function_of_scikit_learn(monkeypatch, dataset):
    rng = np.random.default_rng(0)
    samples = rng.integers(0, 6, (200, 3)).astype(np.float32)
    labels = samples[:, 0] - samples[:, 2] + rng.normal(0, 2, 200) > 1
    monkeypatch.setattr(baselines, "_sample_cells", lambda *_: (samples, labels))
    stumps = eyecatch.train("bst", dataset, rounds=30).arrays
    actual = (samples[:, stumps["features"]] > stumps["thresholds"]) @ stumps["votes"]
    ensemble = AdaBoostClassifier(n_estimators=30, random_state=0).fit(samples, labels)
    assert np.corrcoef(actual, ensemble.decision_function(samples))[0, 1] > 0.9999


@pytest.mark.parametrize("name", ["jud", "bst"])
def test_the_face_feature_is_learned_and_raises_a_detected_face(name, monkeypatch, dataset):
    """The stub detects the fixated disc in training, and then a featureless place."""

    def detect_red_disc(pixels):
        y, x = np.argwhere(pixels[..., 0] > 200).mean(axis=0) / pixels.shape[:2]
        return np.array([[x - 0.25, y - 0.25, x + 0.25, y + 0.25]])

    monkeypatch.setattr(supervised, "detect_faces", detect_red_disc)
    model = eyecatch.get_model(
        name, weights=eyecatch.train(name, dataset[:4], **QUICK_OPTIONS[name])
    )
    pixels = np.random.default_rng(0).integers(80, 140, (200, 200, 3), np.uint8)
    shares = []
    for boxes in (np.empty((0, 4)), np.array([[0.6, 0.1, 0.9, 0.4]])):
        monkeypatch.setattr(supervised, "detect_faces", lambda _, boxes=boxes: boxes)
        shares.append(eyecatch.predict(pixels, model).share((120, 20, 60, 60)))
    assert shares[1] > 1.1 * shares[0]


def test_center_is_the_mean_density_whatever_the_image(dataset):
    weights = eyecatch.train("center", dataset)
    density = eyecatch.predict(np.zeros((64, 64), np.uint8), weights).density()
    expected = np.mean([sample.density((64, 64)) for sample in dataset], axis=0)
    assert abs(density - expected).sum() < 0.003
    assert density.min() > 0


def test_an_uninformative_feature_has_a_ratio_of_one(dataset):
    rng = np.random.default_rng(0)

    def compute_noise_and_redness(pixels):
        return np.stack([rng.random(pixels.shape[:2]), pixels[..., 0] / 255])

    noise, redness = compute_signal_to_noise(compute_noise_and_redness, [dataset])
    assert noise == pytest.approx(1, abs=0.02)
    assert redness > 1.5


@pytest.mark.parametrize("name", ["jud", "bst"])
def test_the_center_term_can_be_left_out(name):
    pixels = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    biased, plain = (
        eyecatch.predict(pixels, eyecatch.get_model(name, center=center)).share((50, 50, 100, 100))
        for center in (True, False)
    )
    assert biased > plain + 0.02


@pytest.mark.parametrize(
    ("name", "option"),
    [("aim", "filters"), ("sun", "patches"), ("jud", "cost"), ("bst", "rounds")],
)
def test_invalid_option_raises_with_its_name(name, option, dataset):
    with pytest.raises(ModelError, match=option):
        eyecatch.train(name, dataset, **{option: 0})


@pytest.mark.parametrize("name", QUICK_OPTIONS)
def test_blank_images_with_blank_labels_raise(name, tmp_path):
    for directory in ("images", "masks"):
        (tmp_path / directory).mkdir()
        Image.new("L", (64, 48), 255).save(tmp_path / directory / "blank.png")
    with pytest.raises(DatasetError):
        eyecatch.train(name, tmp_path, **QUICK_OPTIONS[name])


@pytest.mark.parametrize("name", ["center", *QUICK_OPTIONS])
def test_shipped_weights_record_their_origin(name):
    info = eyecatch.get_model(name).weights.info
    assert info["data"] == ["mit1003-train"]
    assert info["command"].startswith(f"eyecatch train {name} mit1003-train")


def test_generalized_gaussian_fit_recovers_scales_and_shapes():
    shapes, scales = [0.6, 1, 2], [0.1, 1, 30]
    samples = gennorm.rvs(shapes, scale=scales, size=(200_000, 3), random_state=0)
    actual_scales, actual_shapes = fit_generalized_gaussian(samples)
    assert actual_scales == pytest.approx(scales, rel=0.05)
    assert actual_shapes == pytest.approx(shapes, rel=0.03)
