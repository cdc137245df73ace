"""Training of the comparison models. ``train_NAME`` trains the model ``NAME``."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.datasets import Dataset
from eyecatch.errors import DatasetError, require_extra
from eyecatch.io.weights import Weights
from eyecatch.training.components import fit_ica
from eyecatch.training.examples import check_option, iterate_inputs
from eyecatch.zoo.baselines import itti_koch
from eyecatch.zoo.baselines.base import get_size
from eyecatch.zoo.baselines.sparse_coding import compute_rms_contrast
from eyecatch.zoo.baselines.supervised import Boosted, Judd
from eyecatch.zoo.patches import sample_patches
from eyecatch.zoo.registry import get_model

_CENTER_GRID = Size(64, 64)
_UNIFORM_SHARE = 0.001
"""Keeps the density positive in cells where a small data set has no fixation."""
_PATCH_SIDES = {"aim": 21, "sun": 11, "icl": 8}
_SHAPE_GRID = np.geomspace(0.1, 10, 2000)
_EPSILON = 1e-12
_CELLS_PER_LABEL = 10
_BORDER_WIDTH = 10
_WITH_FACES = {"faces": True}


def train_center(datasets: Sequence[Dataset], *, seed: int) -> Weights:
    """Average the images' fixation densities, each stretched to a square."""
    samples = [sample for dataset in datasets for sample in dataset]
    total = np.zeros(_CENTER_GRID)
    for sample in track_progress(samples, "densities"):
        total += sample.density(_CENTER_GRID)
    density = (1 - _UNIFORM_SHARE) * total / total.sum() + _UNIFORM_SHARE / total.size
    return Weights("center", {"density": density.astype(np.float32)})


def train_aim(
    datasets: Sequence[Dataset], *, seed: int, filters: int = 25, patches: int = 50_000
) -> Weights:
    """Learn ICA filters of 21x21 color patches. Fixations are not used."""
    check_option("filters", filters, 1, 200)
    bank = fit_ica(_sample_corpus("aim", datasets, patches, seed), filters, seed=seed)
    return Weights("aim", {"filters": bank.astype(np.float32)})


def train_sun(datasets: Sequence[Dataset], *, seed: int, patches: int = 50_000) -> Weights:
    """Learn ICA filters of 11x11 color patches, and their densities. Fixations are not used."""
    corpus = _sample_corpus("sun", datasets, patches, seed)
    corpus -= corpus.mean(axis=1, keepdims=True)
    bank = fit_ica(corpus, corpus.shape[1] - 1, seed=seed, iterations=100)
    bank -= bank.mean(axis=1, keepdims=True)
    scales, shapes = fit_generalized_gaussian(corpus @ bank.T.astype(np.float32))
    arrays = {"filters": bank / scales[:, None], "shapes": shapes}
    return Weights("sun", {name: array.astype(np.float32) for name, array in arrays.items()})


def fit_generalized_gaussian(samples: Floats) -> tuple[Floats, Floats]:
    """Fit ``exp(-|x / scale| ** shape)`` to each column by its first two absolute moments."""
    mean = np.abs(samples).mean(axis=0, dtype=np.float64)
    ratio = mean**2 / np.square(samples).mean(axis=0, dtype=np.float64)
    gamma_1, gamma_2, gamma_3 = np.vectorize(math.gamma)(np.array([[1], [2], [3]]) / _SHAPE_GRID)
    ratios = gamma_2**2 / (gamma_1 * gamma_3)
    scales = mean * np.exp(np.interp(ratio, ratios, np.log(gamma_1 / gamma_2)))
    return scales, np.interp(ratio, ratios, _SHAPE_GRID)


def train_icl(datasets: Sequence[Dataset], *, seed: int, patches: int = 50_000) -> Weights:
    """Learn a complete ICA basis of 8x8 color patches. Fixations are not used."""
    corpus = _sample_corpus("icl", datasets, patches, seed)
    bank = fit_ica(corpus, corpus.shape[1], seed=seed)
    return Weights("icl", {"filters": bank.astype(np.float32)})


def train_snr(datasets: Sequence[Dataset], *, seed: int) -> Weights:
    """Set each gain to its map's signal-to-noise ratio, divided by its group's mean ratio."""
    ratios = compute_signal_to_noise(itti_koch.compute_center_surround_maps, datasets)
    gains = np.concatenate([ratios[part] / ratios[part].mean() for part in itti_koch.DIMENSIONS])
    compute_dimensions = partial(itti_koch.compute_weighted_dimensions, feature_gains=gains)
    ratios = compute_signal_to_noise(compute_dimensions, datasets)
    return Weights("snr", {"feature_gains": gains, "dimension_gains": ratios / ratios.mean()})


def compute_signal_to_noise(
    compute_features: Callable[[Pixels], Floats], datasets: Sequence[Dataset]
) -> Floats:
    """Return each map's density-weighted mean, divided by its mean in unattended cells."""
    means = []
    for pixels, sample in iterate_inputs(itti_koch.IttiKoch(), datasets):
        maps = compute_features(pixels)
        density = sample.density(get_size(maps))
        unattended = _find_unattended_cells(density)
        regions = np.stack([density, unattended / max(int(unattended.sum()), 1)])
        means.append(np.tensordot(regions, maps, ((1, 2), (1, 2))))
    if not np.any(means):
        raise DatasetError("the images are all flat, so there is nothing to learn from")
    signal, noise = np.mean(means, axis=0) + _EPSILON
    ratios: Floats = (signal / noise).astype(np.float32)
    return ratios


def train_jud(datasets: Sequence[Dataset], *, seed: int, cost: float = 1.0) -> Weights:
    """Fit a linear SVM, whose C is ``cost``, to standardized features."""
    with require_extra("research"):
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import LinearSVC

    check_option("cost", cost, 1e-6, 1e6)
    samples, labels = _sample_cells(Judd(weights=Weights("jud", {}, _WITH_FACES)), datasets, seed)
    scaler = StandardScaler().fit(samples)
    svm = LinearSVC(C=cost, dual=False).fit(scaler.transform(samples), labels)
    # The means and the intercept only shift the map, which is rescaled anyway.
    return Weights(
        "jud", {"slopes": (svm.coef_[0] / scaler.scale_).astype(np.float32)}, _WITH_FACES
    )


def train_bst(datasets: Sequence[Dataset], *, seed: int, rounds: int = 200) -> Weights:
    """Fit AdaBoost with decision stumps, which need no feature standardization."""
    with require_extra("research"):
        from sklearn.ensemble import AdaBoostClassifier

    check_option("rounds", rounds, 1, 10_000)
    samples, labels = _sample_cells(
        Boosted(weights=Weights("bst", {}, _WITH_FACES)), datasets, seed
    )
    ensemble = AdaBoostClassifier(n_estimators=rounds, random_state=seed).fit(samples, labels)
    trees = [stump.tree_ for stump in ensemble.estimators_]
    # 1 or -1, by the class of the right leaf; 0 if both leaves predict the same class.
    signs = [tree.value[-1].argmax() - tree.value[tree.children_left[0]].argmax() for tree in trees]
    arrays = {
        "features": np.array([max(tree.feature[0], 0) for tree in trees]),
        "thresholds": np.array([tree.threshold[0] for tree in trees], np.float32),
        "votes": (ensemble.estimator_weights_[: len(trees)] * signs).astype(np.float32),
    }
    return Weights("bst", arrays, _WITH_FACES)


def _sample_corpus(name: str, datasets: Sequence[Dataset], count: int, seed: int) -> Floats:
    """Return about ``count`` patches as rows, scaled as the model ``name`` scales its input."""
    check_option("patches", count, 1000, 1_000_000)
    rng, patches_per_image = np.random.default_rng(seed), -(-count // sum(map(len, datasets)))
    batches = []
    for pixels, _ in iterate_inputs(get_model(name), datasets):
        divisor = np.float32(255 * (compute_rms_contrast(pixels) if name == "sun" else 1))
        batches.append(sample_patches(pixels, _PATCH_SIDES[name], patches_per_image, rng) / divisor)
    return np.concatenate(batches)


def _find_unattended_cells(density: Floats) -> NDArray[np.bool_]:
    """Return a mask of the lowest 70% of ``density``."""
    return np.asarray((density <= np.quantile(density, 0.7)) & (density < density.max()))


def _sample_cells(
    model: Judd | Boosted, datasets: Sequence[Dataset], seed: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Sample ten cells from the top 20% of each image's density and ten from its lowest 70%.

    Returns their features as rows, and whether each is from the top, as in Judd et al. 2009.
    """
    rng, inner = np.random.default_rng(seed), slice(_BORDER_WIDTH, -_BORDER_WIDTH)
    rows = []
    for pixels, sample in iterate_inputs(model, datasets):
        maps = model.compute_features(pixels)
        density = sample.density(get_size(maps))
        attended = (density >= np.quantile(density, 0.8)) & (density > density.min())
        unattended = _find_unattended_cells(density) & ~attended
        pools = [np.argwhere(mask[inner, inner]) + _BORDER_WIDTH for mask in (attended, unattended)]
        if all(len(pool) for pool in pools):
            y, x = np.concatenate([rng.choice(pool, _CELLS_PER_LABEL) for pool in pools]).T
            rows.append(maps[:, y, x].T)
    if not rows:
        raise DatasetError("no image has both attended and unattended cells away from its border")
    return np.concatenate(rows), np.tile(np.repeat([True, False], _CELLS_PER_LABEL), len(rows))
