"""Sections 4.1 to 4.3 of Li et al. 2015: a feature bank, then a phase filter for each channel."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.datasets import Dataset
from eyecatch.errors import ModelError
from eyecatch.io.weights import Weights
from eyecatch.ops.transforms import ComplexArray
from eyecatch.training.components import fit_ica, fit_pca
from eyecatch.training.examples import iterate_inputs
from eyecatch.zoo.li2015 import GRID, PATCH, Li2015
from eyecatch.zoo.patches import sample_patches

_PATCHES_PER_IMAGE = 500
_COEFFICIENTS_PER_IMAGE = 100
_PATCH_VALUES = PATCH * PATCH * 3
_MAX_IMAGES = 2000  # Bounds memory; nine coefficients per channel need no more.
_EPSILON = 1e-30


def train_weights(
    datasets: Sequence[Dataset],
    *,
    seed: int,
    features: str = "ica-11",
    filter_size: int = 3,
    steps: int = 60,
) -> Weights:
    """Train the model. ``features`` is ``intensity``, ``lab``, ``pca-N`` or ``ica-N``."""
    _check_options(features, filter_size)
    images, densities = load_examples(datasets, seed)
    weights = train_bank(images, features, seed)
    return train_phase_filters(weights, images, densities, seed, filter_size, steps)


def load_examples(datasets: Sequence[Dataset], seed: int = 0) -> tuple[list[Pixels], Floats]:
    """Return the images at 256x256, and their fixation densities at 32x32."""
    samples = [sample for dataset in datasets for sample in dataset]
    if len(samples) > _MAX_IMAGES:
        indices = np.random.default_rng(seed).choice(len(samples), _MAX_IMAGES, replace=False)
        samples = [samples[index] for index in indices]
    model = Li2015(Weights("li2015", {}), full_resolution=True)
    images = [pixels for pixels, _ in iterate_inputs(model, [samples])]
    return images, np.stack([sample.density(Size(GRID, GRID)) for sample in samples])


def train_bank(images: Sequence[Pixels], features: str, seed: int) -> Weights:
    """Return weights with the feature bank ``features``, and identity phase filters."""
    kind, _, number = features.partition("-")
    if number:
        rng = np.random.default_rng(seed)
        batches = [
            sample_patches(im, PATCH, _PATCHES_PER_IMAGE, rng, stride=PATCH) for im in images
        ]
        patches = np.concatenate(batches) / np.float32(255)
        if kind == "ica":
            bank = fit_ica(patches, int(number), seed=seed)
        else:
            bank = fit_pca(patches, int(number))[0]
    else:  # The patch's mean: of everything, or of each of L, a and b
        bank = np.ones((1, _PATCH_VALUES)) if kind == "intensity" else np.tile(np.eye(3), PATCH**2)
        bank /= bank.sum(axis=1, keepdims=True)
    arrays = {"bank": bank.astype(np.float32), "templates": np.ones((len(bank), 1, 1), np.float32)}
    return Weights("li2015", arrays, {"features": features})


def train_phase_filters(
    weights: Weights,
    images: Sequence[Pixels],
    densities: Floats,
    seed: int,
    filter_size: int = 3,
    steps: int = 60,
) -> Weights:
    """Return ``weights`` with the same bank, and phase filters trained on ``images``."""
    rng, model = np.random.default_rng(seed), Li2015(weights)
    filtered = np.stack([model.apply_pre_filter(image) for image in images], axis=1)
    templates = []
    for channel in track_progress(filtered, "phase filters"):
        samples = sample_spectra(channel, densities, filter_size, _COEFFICIENTS_PER_IMAGE, rng)
        # Eq. 12 leaves the scale free. This one gives the channels the paper's "equal weight".
        templates.append(fit_template(samples, steps) / (channel.mean() or 1))
    arrays = {**weights.arrays, "templates": np.array(templates, np.complex64)}
    return replace(weights, arrays=arrays)


def _check_options(features: str, filter_size: int) -> None:
    match = re.fullmatch(r"intensity|lab|(?:pca|ica)-([0-9]+)", features)
    if not match or not 1 <= int(match[1] or 1) <= _PATCH_VALUES:
        raise ModelError(
            f"features must be intensity, lab, pca-N or ica-N with N from 1 to {_PATCH_VALUES}, "
            f"not {features!r}"
        )
    if filter_size % 2 == 0 or not 1 <= filter_size < GRID:
        raise ModelError(f"filter_size must be odd and under {GRID}, not {filter_size}")


class PhaseSamples(NamedTuple):
    """The terms of Eq. 13, one a row."""

    patches: ComplexArray
    """B: the coefficients around (u, v), ordered so that ``patches @ template`` convolves."""
    targets: ComplexArray
    """The phase of F_G(u, v), as a unit number."""
    weights: Floats
    """|F_I(u, v)|, scaled to sum to 1 over all rows."""


def sample_spectra(
    channels: Floats, densities: Floats, size: int, count: int, rng: np.random.Generator
) -> PhaseSamples:
    """Draw ``count`` patches of ``size`` x ``size`` coefficients from each channel's spectrum."""
    image_count, height, width = channels.shape
    spectra, density_spectra = np.fft.fft2(channels), np.fft.fft2(densities)
    spectra /= np.abs(spectra).sum(axis=(1, 2), keepdims=True) + _EPSILON
    image_indices = np.arange(image_count).repeat(count)
    indices = rng.random((image_count, height * width)).argsort(axis=1)[:, :count].ravel()
    v, u = np.divmod(indices, width)
    row_offsets, column_offsets = np.indices((size, size)).reshape(2, -1) - size // 2
    rows, columns = (v[:, None] - row_offsets) % height, (u[:, None] - column_offsets) % width
    patches = spectra[image_indices[:, None], rows, columns]
    weights, targets = np.abs(spectra[image_indices, v, u]), density_spectra[image_indices, v, u]
    targets /= np.abs(targets) + _EPSILON
    return PhaseSamples(patches, targets, weights / (weights.sum() + _EPSILON))


def compute_phase_loss(template: ComplexArray, samples: PhaseSamples) -> tuple[float, ComplexArray]:
    """Return Eq. 13's weighted cosine distance, and its gradient in the flat ``template``."""
    responses = samples.patches @ template
    moduli = np.abs(responses) + _EPSILON
    phases = responses / moduli
    cosines = (phases * samples.targets.conj()).real
    residuals = samples.weights * (samples.targets - cosines * phases) / moduli
    return float(samples.weights @ (1 - cosines)), -(residuals.conj() @ samples.patches).conj()


def fit_template(samples: PhaseSamples, steps: int, step_length: float = 0.015) -> ComplexArray:
    """Minimize Eq. 12-13 from the identity template. The result is square and of unit norm.

    The loss ignores the template's scale, so steps have a fixed length on the unit sphere.
    """
    cell_count = samples.patches.shape[1]
    template: ComplexArray = (np.arange(cell_count) == cell_count // 2).astype(complex)
    for _ in range(steps):
        gradient = compute_phase_loss(template, samples)[1]
        template -= step_length * gradient / (np.linalg.norm(gradient) + _EPSILON)
        template /= np.linalg.norm(template)
    return template.reshape(math.isqrt(cell_count), -1)
