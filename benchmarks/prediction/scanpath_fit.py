"""Fit the parameters of `predict_scanpath` on training splits.

`python -m benchmarks.prediction.scanpath_fit DATA` writes them into prediction/scanpath.py.
The loss is the mean DTW distance from the viewers. It is piecewise constant, so an evolution
strategy minimizes it.
"""

import math
import re
import sys
from pathlib import Path

import numpy as np
from dtaidistance.dtw_ndim import distance_fast

import eyecatch
from eyecatch.evaluation.ground_truth import split_scanpaths
from eyecatch.prediction.scanpath import ScanpathParameters, compute_log_densities, select_fixations

SOURCE = Path(__file__).parents[2] / "src/eyecatch/prediction/scanpath.py"
TRAINING_SETS = {"photo": "osie-train", "design": "ueyes-train"}
IMAGE_COUNT, FIXATION_COUNT, GRID_SIDE = 400, 5, 40
GENERATION_COUNT, POPULATION_SIZE, PARENT_COUNT = 14, 16, 4
INITIAL = {
    "photo": ScanpathParameters(0.035, 1.3, 0.46, 0.46, 30, 2.5, 2, 2, 1),
    "design": ScanpathParameters(0.05, 0.8, 0.45, 0.38, 20, 6, 5, 8, 1),
}
MUTATION_SIGMAS = ScanpathParameters(0, 0.5, 0.02, 0.02, 6, 1.2, 1.2, 1.2, 0.4)


def fit_parameters(directory: Path, content_type: str) -> ScanpathParameters:
    training_set, _ = eyecatch.load_dataset(directory).split(validation=0.1, seed=0)
    samples = training_set[:: max(1, len(training_set) // IMAGE_COUNT)]
    model = eyecatch.get_model("gaze").for_content_type(content_type)
    densities = [eyecatch.predict(sample.path, model).smooth_density() for sample in samples]
    sizes = [sample.size for sample in samples]
    log_densities = np.array(
        [compute_log_densities(*pair, GRID_SIDE) for pair in zip(densities, sizes, strict=True)]
    )
    sides = np.array([np.divide(size, math.hypot(*size)) for size in sizes])
    viewers = [
        [
            scanpath / math.hypot(*sample.size)
            for scanpath in split_scanpaths(sample, FIXATION_COUNT)[:10]
        ]
        for sample in samples
    ]

    def compute_loss(values: np.ndarray) -> float:
        parameters = ScanpathParameters(*values.tolist())
        scanpaths = select_fixations(log_densities, sides, parameters, FIXATION_COUNT)
        return sum(
            distance_fast(scanpath, viewer, inner_dist="euclidean")
            for scanpath, image_viewers in zip(scanpaths * sides[:, None], viewers, strict=True)
            for viewer in image_viewers
        )

    rng, mean = np.random.default_rng(0), np.array(INITIAL[content_type])
    for generation in range(GENERATION_COUNT):
        steps = rng.normal(0, MUTATION_SIGMAS, (POPULATION_SIZE // 2, len(mean))) * 0.93**generation
        population = np.maximum([*(mean + steps), *(mean - steps)], 0)
        mean = np.mean(sorted(population, key=compute_loss)[:PARENT_COUNT], axis=0)
    return ScanpathParameters(*mean.round(3).tolist())


if __name__ == "__main__":
    for content_type, name in TRAINING_SETS.items():
        parameters = fit_parameters(Path(sys.argv[1], name), content_type)
        print(entry := f'"{content_type}": ScanpathParameters{tuple(parameters)},', flush=True)
        SOURCE.write_text(
            re.sub(f'"{content_type}": ScanpathParameters.*', entry, SOURCE.read_text())
        )
