"""The differences between our scores and those of the reference code, on real data."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import eyecatch
from benchmarks.evaluation import evaluation_peers as peers
from benchmarks.harness import format_table
from eyecatch import metrics
from eyecatch.datasets import Sample
from eyecatch.evaluation.ground_truth import split_scanpaths
from eyecatch.evaluation.metric_registry import METRIC_SPECS
from eyecatch.ops.normalize import to_uint8

LABELS = {key: spec.label for key, spec in METRIC_SPECS.items()}


def compute_map(sample: Sample) -> np.ndarray:
    return eyecatch.predict(sample.path, "sr").map()


def compare_fixation_scores(dataset: eyecatch.Dataset, is_8_bit: bool) -> dict[str, float]:
    def compute_float64_map(sample: Sample) -> np.ndarray:
        # In float32, pysaliency's own rounding errors would be measured.
        return (to_uint8 if is_8_bit else np.asarray)(compute_map(sample)).astype(np.float64)

    keys = peers.FIXATION_METRICS
    with tempfile.TemporaryDirectory() as directory:
        images = peers.write_maps(dataset, directory, compute_float64_map)
        expected = peers.call_peer("score_maps", images=images, sigma=dataset.sigma, metrics=keys)
        row = eyecatch.evaluate(dataset, maps={"sr": directory}, metrics=keys)["sr"]
    return {
        LABELS[key]: np.abs(np.subtract(list(row.per_image[key].values()), values)).max()
        for key, values in expected["scores"].items()
    }


def compare_information_gains(dataset: eyecatch.Dataset) -> dict[str, float]:
    def compute_log_density(sample: Sample) -> np.ndarray:
        return log_softmax(np.log(eyecatch.predict(sample.path, "sr").density(), dtype=float))

    keys = peers.INFORMATION_METRICS
    with tempfile.TemporaryDirectory() as directory:
        images = peers.write_maps(dataset, directory, compute_log_density)
        result = eyecatch.evaluate(dataset, maps={"sr": directory}, metrics=keys)
        expected = peers.call_peer("score_log_densities", images=images, **result.baselines)
    gold_difference = result["other viewers"]["ig_center"] - expected["scores"]["gold_standard"]
    differences = {LABELS[key]: abs(result["sr"][key] - expected["scores"][key]) for key in keys}
    return differences | {"gold standard": abs(gold_difference)}


def compare_mask_scores(dataset: eyecatch.Dataset) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        images = peers.write_maps(dataset, directory, lambda sample: to_uint8(compute_map(sample)))
        expected = peers.call_peer("score_masks", images=images)["scores"]
        result = eyecatch.evaluate(
            dataset, maps={"sr": directory}, metrics=list(expected), references=False
        )
    return {LABELS[key]: abs(result["sr"][key] - value) for key, value in expected.items()}


def compare_multimatch(dataset: eyecatch.Dataset) -> dict[str, float]:
    pairs = [(*split_scanpaths(sample, 4)[:2], sample.size) for sample in dataset]
    expected = peers.call_peer("score_scanpaths", pairs=pairs)["scores"]
    actual = [metrics.multimatch(*pair) for pair in pairs]
    return {"MultiMatch": np.abs(np.subtract(actual, expected)).max()}


def run(data: Path) -> dict[str, str]:
    if not peers.are_installed():
        return {}
    photos = eyecatch.load_dataset(data / "mit1003-test")
    objects = eyecatch.load_dataset(data / "ecssd-200")[:100]
    pysaliency = "pysaliency 0.2.22"
    cases = {
        (pysaliency, "20 float maps, each image"): compare_fixation_scores(photos[::5], False),
        (pysaliency, "20 8-bit maps, each image"): compare_fixation_scores(photos[::5], True),
        (pysaliency, "10 log densities, the set"): compare_information_gains(photos[::10]),
        ("PySODMetrics 1.6.2", "100 8-bit maps, the set"): compare_mask_scores(objects),
        ("multimatch-gaze 0.1.3", "100 pairs of viewers, each"): compare_multimatch(photos),
    }
    rows = [
        [*case, ", ".join(differences), f"{max(differences.values()):.0e}"]
        for case, differences in cases.items()
    ]
    return {"metric-agreement": format_table(["peer", "on", "metrics", "largest difference"], rows)}
