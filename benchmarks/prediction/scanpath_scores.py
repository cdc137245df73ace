"""`predict_scanpath` against winner-take-all with inhibition of return, on the same `gaze` map."""

import math
from pathlib import Path

import numpy as np

import eyecatch
from benchmarks.harness import format_table
from eyecatch import metrics
from eyecatch.evaluation.bootstrap import estimate_difference
from eyecatch.evaluation.ground_truth import split_scanpaths
from eyecatch.evaluation.inter_observer import iterate_viewer_pairs

FIXATION_COUNT = 5
INHIBITION_RADII = (0.025, 0.05, 0.1)  # In image diagonals; the first is about 1 degree.
METRICS = {"DTW": metrics.dtw, "ScanMatch": metrics.scanmatch, "edit": metrics.edit_distance}
MODEL = "`predict_scanpath`"


def run_winner_take_all(saliency: eyecatch.Saliency, radius: float) -> np.ndarray:
    """Fixate the map's maximum, suppress a disk around it, and repeat."""
    values = saliency.map(saliency.size.with_longer_side(256)).copy()
    rows, columns = np.indices(values.shape)
    cells = []
    for _ in range(FIXATION_COUNT):
        row, column = np.unravel_index(values.argmax(), values.shape)
        values[np.hypot(rows - row, columns - column) < radius * math.hypot(*values.shape)] = -1
        cells.append((column, row))
    return (np.array(cells) + 0.5) * saliency.size / values.shape[::-1]


def score_dataset(dataset: eyecatch.Dataset) -> dict[str, np.ndarray]:
    """Return each method's (images, metrics) scores."""
    scores: dict[str, list[np.ndarray]] = {}
    for sample in dataset:
        saliency = eyecatch.predict(sample.path)
        viewers = split_scanpaths(sample, FIXATION_COUNT)
        scanpaths = {MODEL: saliency.predict_scanpath(FIXATION_COUNT)}
        for radius in INHIBITION_RADII:
            scanpaths[f"winner-take-all, radius {radius:.1%}"] = run_winner_take_all(
                saliency, radius
            )
        scanpaths["the image's center"] = np.tile(np.divide(sample.size, 2), (FIXATION_COUNT, 1))
        pairs = {name: [(path, viewer) for viewer in viewers] for name, path in scanpaths.items()}
        pairs["other viewers"] = list(iterate_viewer_pairs(viewers))
        for name, method_pairs in pairs.items():
            values = [[f(*pair, sample.size) for f in METRICS.values()] for pair in method_pairs]
            scores.setdefault(name, []).append(np.mean(values, axis=0))
    return {name: np.array(values) for name, values in scores.items()}


def run(data: Path) -> dict[str, str]:
    datasets = {
        "UEyes test": eyecatch.load_dataset(data / "ueyes-test"),
        "OSIE validation": eyecatch.load_dataset(data / "osie-train").split(0.1, 0)[1],
    }
    rows = []
    for label, dataset in datasets.items():
        scores = score_dataset(dataset)
        for name, values in scores.items():
            gap = estimate_difference(values[:, 0], scores[MODEL][:, 0])
            interval = f"{gap.value:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})"
            dtw, *other_means = (f"{mean:.3f}" for mean in values.mean(axis=0))
            title = f"{label}, {len(dataset)} images" * (name == MODEL)
            rows.append([title, name, dtw, interval * (name != MODEL), *other_means])
    headers = ["set", "scanpath", "DTW", "minus the first row", "ScanMatch", "edit distance"]
    return {"scanpath-scores": format_table(headers, rows)}
