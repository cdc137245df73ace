"""Scoring the same precomputed maps with eyecatch and with pysaliency, in CPU time."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

import eyecatch
from benchmarks.evaluation import evaluation_peers as peers
from benchmarks.harness import format_table

METRICS = ("auc", "sauc", "nss", "cc", "sim", "kl")


def time_evaluation(*arguments: Any, **options: Any) -> tuple[eyecatch.Evaluation, float]:
    """Return the result of `evaluate` and its CPU time in seconds, on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        return eyecatch.evaluate(*arguments, **options), time.process_time() - start


def format_row(job: str, image_count: int, peer_seconds: float, seconds: float) -> list[str]:
    peer_ms, ms = (1000 * value / image_count for value in (peer_seconds, seconds))
    return [f"{job}, {image_count} images", f"{peer_ms:.0f}", f"{ms:.1f}", f"{peer_ms / ms:.0f}x"]


def run(data: Path) -> dict[str, str]:
    if not peers.are_installed():
        return {}
    dataset = eyecatch.load_dataset(data / "mit1003-test")
    with tempfile.TemporaryDirectory() as directory:
        images = peers.write_maps(
            dataset, directory, lambda s: eyecatch.predict(s.path, "sr").map()
        )
        peer = peers.call_peer("score_maps", images=images, sigma=dataset.sigma, metrics=METRICS)
        _, seconds = time_evaluation(dataset, maps=directory, metrics=METRICS, references=False)
        rows = [format_row("AUC, sAUC, NSS, CC, SIM, KL", len(dataset), peer["seconds"], seconds)]

        subset = dataset[::10]
        images = peers.write_maps(
            subset,
            directory,
            lambda s: log_softmax(np.log(eyecatch.predict(s.path, "sr").density(), dtype=float)),
        )
        result, seconds = time_evaluation(subset, maps=directory, metrics=peers.INFORMATION_METRICS)
        peer = peers.call_peer("score_log_densities", images=images, **result.baselines)
        rows.append(format_row("information gain explained", len(subset), peer["seconds"], seconds))
    headers = ["job", "pysaliency 0.2.22, ms per image", "eyecatch, ms per image", "speed"]
    return {"scoring-speed": format_table(headers, rows)}
