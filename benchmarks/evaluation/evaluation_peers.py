"""Runs pysaliency, PySODMetrics and multimatch-gaze in their own environment (docs/metrics.md).

`python -m benchmarks.evaluation.evaluation_peers` records their answers for the tests.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import log_softmax

import eyecatch
from eyecatch.datasets import Dataset, Sample
from eyecatch.io.maps import read_map

ROOT = Path(__file__).parents[2]
PEER_PYTHON = Path(os.environ.get("EYECATCH_PEER_PYTHON", ROOT / "build/scoring-peers/bin/python"))
CASE = ROOT / "tests" / "evaluation" / "peer_case"
FIXATION_METRICS = ("auc", "sauc", "auc_judd", "nss", "cc", "sim", "kl")
INFORMATION_METRICS = ("ig", "ig_center", "ig_explained")


def are_installed() -> bool:
    """Return whether the peers' environment exists, and print a message if not."""
    if not PEER_PYTHON.exists():
        print(f"skipped: {PEER_PYTHON} does not exist (see docs/metrics.md)", file=sys.stderr)
    return PEER_PYTHON.exists()


def call_peer(function: str, **arguments: Any) -> dict[str, Any]:
    """Call a function of evaluation_peer_worker.py, on one thread."""
    worker = Path(__file__).with_name("evaluation_peer_worker.py")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as directory:
        job, result = Path(directory, "job.json"), Path(directory, "result.json")
        job.write_text(json.dumps({"function": function, **arguments}, default=_to_json))
        command = [PEER_PYTHON, "-I", "-W", "ignore", worker, job, result]
        subprocess.run(command, env=environment, check=True)
        return json.loads(result.read_text())


def _to_json(value: np.ndarray | Path) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def write_maps(
    dataset: Dataset, directory: Path | str, compute_map: Callable[[Sample], np.ndarray]
) -> list[dict[str, Any]]:
    """Save each sample's map as ``.npy``, and return the worker's description of the images."""
    images = []
    for sample in dataset:
        np.save(path := Path(directory, f"{sample.name}.npy"), compute_map(sample))
        image = {"path": sample.path, "map": path, "mask": sample.mask_path}
        if sample.fixations is not None:
            subjects = [0] * len(sample.fixations) if sample.subjects is None else sample.subjects
            image |= {"fixations": sample.fixations, "subjects": subjects}
        images.append(image)
    return images


def record_map_scores(directory: Path) -> dict[str, Any]:
    """Score the test dataset: odd sizes, repeated fixations, and 8-bit maps with many ties."""
    dataset = eyecatch.load_dataset(CASE)

    def read_prediction(sample: Sample) -> np.ndarray:
        return read_map(CASE / "predicted" / sample.path.name)

    mask_scores = call_peer("score_masks", images=write_maps(dataset, directory, read_prediction))
    images = write_maps(dataset, directory, lambda sample: read_prediction(sample).astype(float))
    scores = call_peer("score_maps", images=images, sigma=dataset.sigma, metrics=FIXATION_METRICS)
    return {"pysaliency": scores["scores"], "pysodmetrics": mask_scores["scores"]}


def record_information_gains(directory: Path) -> dict[str, Any]:
    """Score Gaussian log densities against five viewers, who fixate them or the image's center."""
    rng = np.random.default_rng(0)
    sizes = [(400, 300), (300, 400), (400, 300), (512, 200), (640, 480), (333, 333)]
    centers = (rng.uniform(0.25, 0.75, (len(sizes), 2)) * sizes).round().tolist()
    lines = ["image,subject,x,y"]
    (directory / "images").mkdir()
    for index, (size, center) in enumerate(zip(sizes, centers, strict=True)):
        Image.new("L", size, index).save(directory / "images" / f"{index}.png")
        points = [rng.normal(center, 15, (15, 2)), rng.normal(0.5, 0.15, (5 + 2 * index, 2)) * size]
        for number, (x, y) in enumerate(np.vstack(points).clip(0, np.subtract(size, 1))):
            lines.append(f"{index}.png,{number % 5},{x:.0f},{y:.0f}")
    (directory / "fixations.csv").write_text("\n".join(lines))
    dataset = eyecatch.load_dataset(directory, sigma=15)

    def compute_log_density(sample: Sample) -> np.ndarray:
        y, x = np.indices(sample.size[::-1])
        center_x, center_y = centers[int(sample.name)]
        return log_softmax(-((x - center_x) ** 2 + (y - center_y) ** 2) / (2 * 60**2))

    (maps := directory / "predicted").mkdir()
    images = write_maps(dataset, maps, compute_log_density)
    baselines = eyecatch.evaluate(dataset, maps=maps, metrics=INFORMATION_METRICS).baselines
    scores = call_peer("score_log_densities", images=images, **baselines)["scores"]
    case = {"sizes": sizes, "centers": centers, "sigma": 60, "fixations": "\n".join(lines)}
    return case | {"baselines": baselines, "pysaliency": scores}


def record_multimatch() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    size = (640, 480)
    pairs = [
        [*(rng.integers(0, size, (length, 2)).tolist() for length in lengths), size]
        for lengths in rng.integers(3, 9, (6, 2))
    ]
    return {"pairs": pairs, "multimatch_gaze": call_peer("score_scanpaths", pairs=pairs)["scores"]}


if __name__ == "__main__":
    for name, record in (("answers", record_map_scores), ("information", record_information_gains)):
        with tempfile.TemporaryDirectory() as temporary_directory:
            (CASE / f"{name}.json").write_text(json.dumps(record(Path(temporary_directory))) + "\n")
    (ROOT / "tests/metrics/multimatch.json").write_text(json.dumps(record_multimatch()) + "\n")
