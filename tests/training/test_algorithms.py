import numpy as np
import pytest
from PIL import Image

from eyecatch.errors import DatasetError
from eyecatch.training.components import fit_ica
from eyecatch.training.li2015 import compute_phase_loss, fit_template, sample_spectra
from eyecatch.training.miao2014 import fit_topographic_ica
from eyecatch.zoo.li2015 import split_into_tiles
from eyecatch.zoo.miao2014 import build_pooling_matrix
from eyecatch.zoo.model import load_bundled_weights
from eyecatch.zoo.patches import sample_patches


def test_tiles_are_flattened_like_sampled_patches():
    image = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
    assert split_into_tiles(image, 8)[1, 2].tolist() == image[8:, 16:].ravel().tolist()
    sampled = sample_patches(image, 8, 99, np.random.default_rng(0), stride=8)
    assert sorted(sampled.tolist()) == sorted(split_into_tiles(image, 8).reshape(6, -1).tolist())


def test_ica_unmixes_sparse_sources():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(6, 3))
    filters = fit_ica(rng.laplace(size=(50_000, 3)) @ mixing.T, 3, seed=0)
    recovered = np.abs(filters @ mixing)
    assert sorted(recovered.argmax(axis=1)) == [0, 1, 2]
    assert (recovered.max(axis=1) > 0.9 * recovered.sum(axis=1)).all()


def test_ica_raises_on_rank_deficient_samples():
    with pytest.raises(DatasetError, match="fewer than 3 dimensions"):
        fit_ica(np.ones((100, 6)), 3, seed=0)


def assert_topographic(filters, patches):
    responses = patches @ filters.reshape(-1, patches.shape[1]).T
    correlations = np.corrcoef(np.abs(responses).T)
    is_neighbor = build_pooling_matrix(filters.shape[:2]).astype(bool)
    assert (
        correlations[is_neighbor & ~np.eye(len(is_neighbor), dtype=bool)].mean()
        > correlations[~is_neighbor].mean() + 0.04
    )


def sample_gray_patches(photo, side):
    with Image.open(photo) as image:
        gray = np.asarray(image.convert("L").reduce(3)) / 255
    patches = sample_patches(gray, side, 4000, np.random.default_rng(0))
    return patches - patches.mean(axis=1, keepdims=True)


def test_tica_whitens_and_puts_related_units_side_by_side(photo):
    patches = sample_gray_patches(photo, 8)
    filters = fit_topographic_ica(patches, (6, 6), np.random.default_rng(0), 100)
    np.testing.assert_allclose(np.cov(filters.reshape(36, -1) @ patches.T), np.eye(36), atol=0.01)
    assert_topographic(filters, patches)


def test_the_shipped_miao2014_filters_are_topographic(photo):
    assert_topographic(
        load_bundled_weights("miao2014").arrays["filters"], sample_gray_patches(photo, 16)
    )


def make_windowed_samples(template):
    """Spectra whose targets are the same spectra convolved with ``template``."""
    rng = np.random.default_rng(0)
    channels = rng.random((20, 16, 16))
    waves = np.exp(2j * np.pi * np.outer(np.arange(16), [-1, 0, 1]) / 16)
    return sample_spectra(channels, channels * (waves @ template @ waves.T), 3, 100, rng)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(1)
    samples = make_windowed_samples(rng.normal(size=(3, 3)))
    template, direction = rng.normal(size=(2, 9)) + 1j * rng.normal(size=(2, 9))
    loss, gradient = compute_phase_loss(template, samples)
    slope = (compute_phase_loss(template + 1e-7 * direction, samples)[0] - loss) / 1e-7
    assert slope == pytest.approx(np.vdot(gradient, direction).real, rel=1e-3)


def test_descent_recovers_a_planted_template():
    planted = np.array([[0, -0.3, 0.1j], [-0.2, 1, 0], [0, 0.2, 0]])
    learned = fit_template(make_windowed_samples(planted), steps=150)
    np.testing.assert_allclose(learned, planted / np.linalg.norm(planted), atol=0.03)
