"""The topographic ICA filters of Miao et al. 2014. Fixations are not used."""

from collections.abc import Sequence

import numpy as np

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import Floats
from eyecatch.datasets import Dataset
from eyecatch.io.images import open_image
from eyecatch.io.weights import Weights
from eyecatch.ops.color import to_gray
from eyecatch.training.components import fit_whitening
from eyecatch.training.examples import check_option
from eyecatch.zoo.miao2014 import PATCH, Miao2014, build_pooling_matrix
from eyecatch.zoo.patches import sample_patches

_TORUS_SHAPE = (16, 10)
_EPSILON = 0.005
_TOLERANCE = 1e-6
_STEPS_BETWEEN_SEARCHES = 5


def train_weights(
    datasets: Sequence[Dataset], *, seed: int, patches: int = 10_000, iterations: int = 500
) -> Weights:
    """Fit 160 filters to ``patches`` gray patches, at the model's input scale."""
    check_option("patches", patches, 1000, 1_000_000)
    rng = np.random.default_rng(seed)
    paths = [sample.path for dataset in datasets for sample in dataset]
    counts = rng.multinomial(patches, np.full(len(paths), 1 / len(paths)))
    model = Miao2014(Weights("miao2014", {}))
    batches = []
    for index in track_progress(np.flatnonzero(counts), "images"):
        image = to_gray(model.load_input(open_image(paths[index])))
        batches.append(sample_patches(image / (image.std() + 1e-3), PATCH, counts[index], rng))
    samples = np.concatenate(batches).astype(np.float64)
    samples -= samples.mean(axis=1, keepdims=True)
    filters = fit_topographic_ica(samples, _TORUS_SHAPE, rng, iterations)
    return Weights("miao2014", {"filters": filters.astype(np.float32)})


def fit_topographic_ica(
    samples: Floats, shape: tuple[int, int], rng: np.random.Generator, iterations: int = 500
) -> Floats:
    """Fit topographic ICA (Hyvärinen, Hoyer and Inki 2001) on a torus of ``shape``.

    ``samples`` are rows. The filters are shaped (*shape, sample length).
    """
    unit_count = shape[0] * shape[1]
    whitener = fit_whitening(samples, unit_count)
    whitened = (whitener @ (samples - samples.mean(axis=0)).T).astype(np.float32)
    pooling = build_pooling_matrix(shape)

    def compute_amplitudes(responses: Floats) -> Floats:
        return np.asarray(np.sqrt(_EPSILON + pooling @ responses**2))

    def compute_cost(rotation: Floats) -> float:
        return float(compute_amplitudes(rotation @ whitened).mean(dtype=np.float64))

    rotation = _orthonormalize(rng.standard_normal((unit_count, unit_count)))
    rate, last_cost = 0.1, np.inf
    for step in track_progress(range(iterations), "topographic ICA"):
        responses = rotation @ whitened
        gradient = (
            (responses * (pooling @ (1 / compute_amplitudes(responses))))
            @ whitened.T
            / len(samples)
        )
        if step % _STEPS_BETWEEN_SEARCHES == 0:
            new_cost, rate = min(
                (compute_cost(_orthonormalize(rotation - trial_rate * gradient)), trial_rate)
                for trial_rate in (rate / 2, rate, rate * 2)
            )
            if abs(last_cost - new_cost) < _TOLERANCE * new_cost:
                break
            last_cost = new_cost
        rotation = _orthonormalize(rotation - rate * gradient)
    return np.asarray((rotation @ whitener).reshape(*shape, -1))


def _orthonormalize(matrix: Floats) -> Floats:
    """Return the nearest orthonormal matrix."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right, np.float32)
