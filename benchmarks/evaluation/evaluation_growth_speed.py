"""How the CPU time of `evaluate` grows with the images, the viewers and the scanpaths' length."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import eyecatch
from benchmarks.evaluation.evaluation_speed import time_evaluation
from benchmarks.harness import format_table
from eyecatch.datasets import Dataset, Sample

SIZE = eyecatch.Size(320, 240)
# The numbers of images, of viewers and of fixations per viewer that give 5,000 fixations.
SHAPES = {"images": (50, 5, 20), "viewers": (10, 50, 10), "fixations per viewer": (10, 10, 50)}
FACTORS = (1, 10, 100)


def make_dataset(path: Path, image_count: int, viewer_count: int, length: int) -> Dataset:
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(viewer_count), length)
    samples = []
    for index in range(image_count):
        points = rng.normal(rng.uniform(0.3, 0.7, 2), 0.15, (len(subjects), 2)) % 1 * SIZE
        samples.append(Sample(str(index), path, SIZE, points.astype(np.intp), subjects, sigma=10))
    return Dataset("synthetic", tuple(samples), 10)


def run(data: Path) -> dict[str, str]:
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "image.jpg")
        with Image.open(min((data / "osie-train" / "images").iterdir())) as photo:
            photo.resize(SIZE).save(path)
        time_evaluation(make_dataset(path, 2, 2, 2), "sr")  # Imports and loads the models.
        for axis, (label, shape) in enumerate(SHAPES.items()):
            seconds = []
            for factor in FACTORS:
                counts = [count * factor if i == axis else count for i, count in enumerate(shape)]
                seconds.append(time_evaluation(make_dataset(path, *counts), "sr")[1])
            ratios = ", ".join(f"{ratio:.1f}x" for ratio in np.divide(seconds[1:], seconds[:-1]))
            rows.append([label, *(f"{value:.2f} s" for value in seconds), ratios])
    headers = ["more", *(f"{5000 * factor:,} fixations" for factor in FACTORS), "for each 10x"]
    return {"evaluation-growth": format_table(headers, rows)}
