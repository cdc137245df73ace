"""The object mask."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import eyecatch
from eyecatch import metrics


def overlap(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


def cross(size):
    shape = Image.new("1", (400, 300))
    ImageDraw.Draw(shape).rectangle((150, 120, 350, 170), fill=1)
    ImageDraw.Draw(shape).rectangle((225, 50, 275, 250), fill=1)
    return np.asarray(shape.resize(size))


@pytest.mark.parametrize("size", [(200, 150), (1600, 1200)])
def test_a_round_hot_spot_becomes_the_objects_outline(size):
    truth = cross(size)
    noise = np.random.default_rng(0).normal(0, 5, (*truth.shape, 1))
    pixels = (np.where(truth[..., None], (200, 120, 40), (60, 110, 150)) + noise).astype(np.uint8)
    y, x = np.mgrid[:30, :40]
    mask = eyecatch.predict(pixels, lambda _: np.exp(-((x - 25) ** 2 + (y - 14) ** 2) / 12)).mask()
    assert (mask.dtype, mask.shape) == (bool, truth.shape)
    assert overlap(mask, truth) > 0.95


def test_the_default_model_finds_a_plain_subject(scene):
    truth = np.asarray(scene())[..., 0] > 200
    assert overlap(eyecatch.predict(scene()).mask(), truth) > 0.85


@pytest.mark.parametrize("level", [0, 255])
def test_a_logo_is_found_and_nothing_transparent_is(level):
    truth = cross((400, 300))
    logo = np.dstack([np.full(truth.shape, level), 255 * truth]).astype(np.uint8)
    mask = eyecatch.predict(logo).mask()
    assert not (mask & ~truth).any()
    assert overlap(mask, truth) > 0.9


def test_a_flat_image_has_no_object():
    assert not eyecatch.predict(np.full((30, 40), 9, np.uint8)).mask().any()


@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (1, 900), (900, 1), (7, 30_000), (64, 64)])
def test_any_shape_gives_a_mask(shape):
    result = eyecatch.predict(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert result.mask().shape == shape
    assert result.mask((5, 4)).shape == (4, 5)


def test_the_mask_beats_ft_on_real_objects(data):
    scores = [
        [
            metrics.f_measure(guess, sample.mask()).adaptive
            for guess in (
                eyecatch.predict(sample.path).mask(),
                eyecatch.predict(sample.path, "ft").map(),
            )
        ]
        for sample in eyecatch.load_dataset(data / "ecssd-200")[100:130]
    ]
    ours, theirs = np.mean(scores, axis=0)
    assert ours > theirs + 0.15
