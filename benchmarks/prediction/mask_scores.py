"""The object mask, beside thresholded maps, on the ECSSD images that nothing was tuned on."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import eyecatch
from benchmarks.harness import format_table
from eyecatch import Saliency, metrics


def score_method(samples, model: str, method: Callable[[Saliency], np.ndarray]) -> list[str]:
    scores = [metrics.f_measure(method(eyecatch.predict(s.path, model)), s.mask()) for s in samples]
    adaptive = [score.adaptive for score in scores]
    standard_error = np.std(adaptive, ddof=1) / len(adaptive) ** 0.5
    best = np.mean([score.curve for score in scores], axis=0).max()
    return [f"{np.mean(adaptive):.3f} ± {standard_error:.3f}", f"{best:.3f}"]


def run(data: Path) -> dict[str, str]:
    samples = eyecatch.load_dataset(data / "ecssd-200")[100:]
    rows = [
        [f"`mask()` with `{model}`", *score_method(samples, model, Saliency.mask)]
        for model in ("gaze", "miao2014")
    ] + [
        [f"the map of `{model}`", *score_method(samples, model, Saliency.map)]
        for model in ("gaze", "miao2014", "ft", "center")
    ]
    return {
        "mask-scores": format_table(["method", "F ± standard error", "F at the best level"], rows)
    }
