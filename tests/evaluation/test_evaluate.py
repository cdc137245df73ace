import json
import math
import shutil
import tracemalloc
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eyecatch
from eyecatch import evaluate, metrics
from eyecatch.errors import DatasetError, InputError
from eyecatch.evaluation import LiProtocol
from eyecatch.evaluation.bootstrap import estimate_score
from eyecatch.evaluation.inter_observer import iterate_viewer_pairs
from eyecatch.evaluation.metric_registry import select_metrics
from eyecatch.zoo.catalog import TRAINABLE_MODELS

CASE = Path(__file__).with_name("peer_case")


@pytest.fixture(scope="module")
def dataset(fixation_set):
    return eyecatch.load_dataset(fixation_set)


def get_red_channel(pixels):
    return pixels[..., 0]


def compute_scores(dataset, models=None, **options):
    """Return the scores of the only row."""
    (row,) = evaluate(dataset, models, references=False, **options).rows.values()
    return {key: score.value for key, score in row.scores.items()}


def test_scores_match_pysaliency_and_pysodmetrics():
    peer_scores = json.loads((CASE / "answers.json").read_text())
    keys = [*peer_scores["pysaliency"], *peer_scores["pysodmetrics"]]
    row = evaluate(CASE, maps=CASE / "predicted", metrics=keys)["predicted"]
    for key, expected in peer_scores["pysaliency"].items():
        assert list(row.per_image[key].values()) == pytest.approx(expected, abs=1e-9)
        assert row[key] == pytest.approx(np.mean(expected), abs=1e-9)
    for key, expected in peer_scores["pysodmetrics"].items():
        assert row[key] == pytest.approx(expected, abs=1e-9)


def test_rows_include_references_and_are_deterministic(dataset):
    first, second = (evaluate(dataset, ["sr", get_red_channel, "sr"]) for _ in range(2))
    assert list(first.rows) == ["sr", "get_red_channel", "sr (2)", "centre prior", "other viewers"]
    assert [row.is_reference for row in first.rows.values()] == [False] * 3 + [True] * 2
    assert first["get_red_channel"]["nss"] > 3 > first["centre prior"]["nss"]
    assert first["sr"].milliseconds > 0
    assert first.notes == []
    for name, row in first.rows.items():
        assert row.scores == second[name].scores
        assert all(low <= value <= high for value, low, high in row.scores.values())
        for key, curve in row.curves.items():
            assert curve.area() == pytest.approx(row[key], abs=0.006)


def test_kl_and_information_gain_use_model_density(dataset):
    saliency, sample = eyecatch.predict(dataset[0].path, "sr"), dataset[0]
    assert compute_scores(dataset[:1], "sr", metrics=["KL", "ig", "sim"]) == pytest.approx(
        {
            "kl": metrics.kl(saliency.density(), sample.density()),
            "ig": metrics.information_gain(saliency.density(), sample.fixations),
            "sim": metrics.sim(saliency.map(), sample.density()),
        }
    )


@pytest.mark.parametrize("kind", ["npy", "small npy", "8 bits", "16 bits", "RGB"])
@pytest.mark.parametrize("adjusted", [{}, {"blur": 0.03, "center": 0.3}])
def test_precomputed_maps_score_like_their_model(dataset, tmp_path, kind, adjusted):
    subset = dataset[:3]
    for sample in subset:
        saliency = eyecatch.predict(sample.path, "sr")
        values, path = saliency.map(), tmp_path / f"{sample.name}.png"
        if "npy" in kind:
            np.save(path.with_suffix(""), values if kind == "npy" else saliency.grid[None])
        elif kind == "16 bits":
            Image.fromarray((values * 65535).round().astype(np.uint16)).save(path)
        else:
            gray = Image.fromarray((values * 255).round().astype(np.uint8))
            gray.convert("RGB" if kind == "RGB" else "L").save(path)
    options = {"metrics": "auc,nss,cc,sim,ig,li_eof", **adjusted}
    expected = compute_scores(subset, "sr", **options)
    assert compute_scores(subset, maps=tmp_path, **options) == pytest.approx(expected, rel=0.015)
    assert compute_scores(subset, str(tmp_path), **options) == compute_scores(
        subset, maps=tmp_path, **options
    )


def test_upsampled_constant_map_scores_at_chance(dataset, tmp_path):
    np.save(tmp_path / "0.npy", np.full((7, 9), 0.3))
    assert compute_scores(dataset[:1], maps=tmp_path, metrics="auc,nss") == {"auc": 0.5, "nss": 0}


def test_failed_image_is_excluded_from_every_row(dataset, tmp_path):
    subset = dataset[:7]
    names = [tmp_path / sample.name for sample in subset]
    np.save(names[0], np.eye(8))
    np.save(names[1], np.full((8, 8), np.nan))
    np.save(names[2], np.zeros((320, 240)))
    np.save(names[3], np.array([{}]))
    shutil.copy(subset[4].path, tmp_path)
    names[5].with_suffix(".png").write_bytes(b"\x89PNG\r\n\x1a\n")
    result = evaluate(subset, "sr", maps={"custom": tmp_path})
    causes = ["NaN", "swapped", "damaged", "in colo", "damaged", "no map for"]
    assert all(cause in failure for cause, failure in zip(causes, result.failures, strict=True))
    assert all(list(row.per_image["nss"]) == ["0"] for row in result.rows.values())
    with pytest.raises(DatasetError, match=r"no image.*NaN"):
        evaluate(subset[1:2], maps=tmp_path)
    with pytest.raises(DatasetError, match="contains no map named like"):
        evaluate(subset[6:], maps=tmp_path)


def test_undefined_metric_is_omitted_with_a_note(dataset):
    result = evaluate(dataset[:1], "sr")
    assert "sauc" not in result["sr"].scores
    assert "sAUC is not defined on 1 of the 1 images" in repr(result)


def test_other_viewers_match_full_size_leave_one_out(dataset):
    row, sample = evaluate(dataset[:2], "sr")["other viewers"], dataset[0]
    for key, metric in (("auc", metrics.auc), ("nss", metrics.nss)):
        expected = [
            metric(
                metrics.fixation_density(sample.fixations[~is_viewer], sample.size, 8),
                sample.fixations[is_viewer],
            )
            for is_viewer in sample.subjects == np.unique(sample.subjects)[:, None]
        ]
        assert row.per_image[key]["0"] == pytest.approx(np.mean(expected), rel=0.02)


def test_other_viewers_curves_and_shuffled_auc_match_the_direct_computation(dataset):
    subset = replace(dataset[:3], sigma=3)  # At this sigma, a cell is a pixel.
    row, sample = evaluate(subset, "sr", metrics="auc,sauc")["other viewers"], subset[0]
    others = np.vstack([other.fixations for other in subset[1:]])
    expected = []
    for is_viewer in sample.subjects == np.unique(sample.subjects)[:, None]:
        density = metrics.fixation_density(sample.fixations[~is_viewer], sample.size, 3)
        fixations = sample.fixations[is_viewer]
        expected.append([metrics.auc(density, fixations), metrics.sauc(density, fixations, others)])
    actual = [row.per_image[key]["0"] for key in ("auc", "sauc")]
    assert actual == pytest.approx(np.mean(expected, axis=0), abs=1e-6)
    assert row.curves["auc"].area() == pytest.approx(row["auc"], abs=0.006)


def test_sampled_negatives_approximate_the_exact_shuffled_auc(dataset):
    rng = np.random.default_rng(0)
    samples = tuple(
        replace(
            s,
            fixations=(rng.normal(s.fixations[0], 30, (9000, 2)) % s.size).astype(int),
            subjects=None,
        )
        for s in dataset[:4]
    )
    row = evaluate(replace(dataset, samples=samples), "sr", metrics="sauc")["sr"]
    others = np.vstack([sample.fixations for sample in samples[1:]])
    exact = metrics.sauc(
        eyecatch.predict(samples[0].path, "sr").map(), samples[0].fixations, others
    )
    assert 0 < abs(row.per_image["sauc"]["0"] - exact) < 0.005


@pytest.mark.parametrize("viewer_count", [2, 3, 6, 17, 18, 200])
def test_viewer_pairs_are_distinct_and_linear_in_count(viewer_count):
    pairs = [frozenset(pair) for pair in iterate_viewer_pairs(range(viewer_count))]
    assert len(pairs) == len(set(pairs)) == min(math.comb(viewer_count, 2), 8 * viewer_count)


def test_scanpath_metrics_compare_each_viewer_in_order(dataset, tmp_path):
    sample = dataset[0]
    saliency = eyecatch.predict(sample.path, "sr")
    np.save(tmp_path / "0.npy", saliency.map())
    options = {"maps": {"stored": tmp_path}, "metrics": "scanpath", "scanpath_length": 3}
    result = evaluate(dataset[:1], "sr", **options)
    viewers = [sample.fixations[sample.subjects == v] for v in np.unique(sample.subjects)]
    model_pairs = [(saliency.predict_scanpath(3), viewer) for viewer in viewers]
    for name, pairs in (("sr", model_pairs), ("other viewers", list(combinations(viewers, 2)))):
        for key in ("dtw", "edit_distance", "scanmatch"):
            expected = np.mean([getattr(metrics, key)(*pair, sample.size) for pair in pairs])
            assert result[name][key] == pytest.approx(expected)
        expected = np.mean([metrics.multimatch(*pair, sample.size).length for pair in pairs])
        assert result[name]["multimatch_length"] == pytest.approx(expected)
    assert result["stored"]["dtw"] == pytest.approx(result["sr"]["dtw"], rel=0.1)
    assert (
        "DTW is not defined on 1 of the 1 images"
        in evaluate(dataset[:1], "sr", metrics="dtw").notes
    )


def test_training_images_are_reported(dataset):
    weights = eyecatch.train("center", dataset[:5])
    result = evaluate(dataset[2:], {"custom": weights, "sr": "sr"}, metrics="nss", blur=0.01)
    assert (result["custom"].trained_on, result["sr"].trained_on) == (3, 0)
    assert result.notes == [
        "custom was trained on 3 of these 14 images, so its scores are optimistic"
    ]
    assert "custom (trained on these)" in result.table()


@pytest.mark.parametrize("model", ["sr", get_red_channel])
def test_li_protocol_matches_evaluate(dataset, model):
    grids = [eyecatch.predict(sample.path, model).grid for sample in dataset]
    expected = compute_scores(dataset, model, metrics="li_auc,li_eof,li_fs", seed=3)
    protocol = LiProtocol(dataset, seed=3)
    assert protocol.score(grids) == pytest.approx(tuple(expected.values()), abs=1e-6)
    assert protocol.curve(grids).area() == pytest.approx(expected["li_auc"], abs=1e-6)


def test_interval_matches_normal_approximation():
    values = np.random.default_rng(0).normal(size=(400, 1))
    value, low, high = estimate_score(values, lambda means: means[..., 0], seed=0)
    assert value == pytest.approx(values.mean())
    assert (high - low) / 2 == pytest.approx(1.96 * values.std() / 20, rel=0.1)


def test_memory_does_not_grow_with_the_images(dataset):
    def measure_peak_bytes(count):
        samples = tuple(replace(dataset[n % 16], name=str(n)) for n in range(count))
        tracemalloc.start()
        evaluate(replace(dataset, samples=samples), "sr", references=False)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(2)
    map_bytes = 320 * 240 * 4
    assert (measure_peak_bytes(44) - measure_peak_bytes(4)) / 40 < map_bytes / 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": "roc"}, "unknown metric 'roc'; choose from: auc"),
        ({"metrics": "mae"}, "needs masks"),
        ({"models": "nope"}, "unknown model"),
        ({"models": 3}, "not int"),
        ({"models": lambda pixels: pixels}, "2-D"),
        ({"maps": "nowhere"}, "nowhere"),
        ({"blur": -1}, "blur"),
        ({"seed": -1}, "seed"),
        ({"scanpath_length": 0}, "scanpath_length"),
    ],
)
def test_invalid_arguments_raise(dataset, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(dataset[:2], **options)


@pytest.mark.parametrize("name", TRAINABLE_MODELS)
def test_bundled_weights_record_their_training_images(data, name):
    training = eyecatch.load_dataset(data / "mit1003-train")[::450]
    assert evaluate(training, name, metrics="nss", references=False)[name].trained_on == 3
    toronto = eyecatch.load_dataset(data / "toronto")[2:4]  # Numbered like images of crowd-train.
    assert evaluate(toronto, name, metrics="nss", references=False)[name].trained_on == 0


def test_all_selects_the_metrics_that_the_labels_allow(dataset):
    assert {"emd", "ig_explained", "dtw"} <= set(keys := select_metrics("all", dataset))
    assert "mae" not in keys
