import numpy as np
import pytest

from eyecatch import metrics
from eyecatch.errors import InputError


@pytest.mark.parametrize("seed", range(5))
def test_scores_follow_the_papers_equations(seed):
    rng = np.random.default_rng(seed)
    positives, negatives = rng.integers(0, 201, 50) / 200, (rng.random(50) ** 2).round(2)
    thresholds = [step / 100 for step in range(101, -1, -1)]
    auc = np.trapezoid(*([np.mean(v >= t) for t in thresholds] for v in (positives, negatives)))
    eof = positives.sum() / (positives.sum() + negatives.sum())
    expected = (auc, eof, 2 * auc * eof / (auc + eof))
    assert metrics.li_scores(positives, negatives) == pytest.approx(expected)


def test_scores_at_extreme_values():
    assert metrics.li_scores([1, 1], [0, 0]) == (1, 1, 1)
    assert metrics.li_scores([0, 0], [1, 1]) == (0, 0, 0)
    assert metrics.li_scores([0, 0], [0, 0]) == (0.5, 0.5, 0.5)
    with pytest.raises(InputError, match=r"\[0, 1\]"):
        metrics.li_scores([255], [0])


def test_other_images_fixations_are_rescaled_and_truncated():
    pool = metrics.FixationPool([[(9, 9)], [(19, 4), (3, 0)]], [(10, 10), (20, 5)])
    assert pool.others(0).tolist() == [[9, 8], [1, 0]]
    assert pool.others(1).tolist() == [[18, 4]]


def test_negatives_are_distant_fixations_of_other_images_and_seeded():
    fixations = np.random.default_rng(0).integers(0, 100, (6, 20, 2))
    fixations[2, 1] = fixations[2, 0]
    pool = metrics.FixationPool(fixations, [(100, 100)] * 6)
    positives, negatives = pool.li_points(2, 10)
    assert set(map(tuple, positives)) == set(map(tuple, fixations[2]))
    assert len(positives) == len(negatives) == 19
    assert set(map(tuple, negatives)) <= set(map(tuple, pool.others(2)))
    assert np.linalg.norm(positives[:, None] - negatives, axis=-1).min() >= 10
    assert np.array_equal(negatives, pool.li_points(2, 10)[1])
    assert not np.array_equal(negatives, pool.li_points(2, 10, seed=1)[1])


def test_negatives_repeat_if_too_few_and_are_empty_if_none():
    pool = metrics.FixationPool([[(0, 0), (1, 0)], [(9, 9), (1, 1)]], [(10, 10)] * 2)
    assert pool.li_points(0, 5)[1].tolist() == [[9, 9], [9, 9]]
    assert pool.li_points(0, 50)[1].shape == (0, 2)


def test_limited_negatives_are_a_sample_of_other_images_that_varies_by_image():
    fixations = [[(x, image) for x in range(30)] for image in range(4)]
    pool = metrics.FixationPool(fixations, [(30, 4)] * 4)
    samples = [set(map(tuple, pool.others(index, max_count=40))) for index in range(4)]
    for index, sample in enumerate(samples):
        assert len(sample) == 40
        assert sample <= set(map(tuple, pool.others(index)))
    assert {point for point in samples[0] if point[1] > 1} != {p for p in samples[1] if p[1] > 1}
    assert np.array_equal(pool.others(1, max_count=90), pool.others(1))


@pytest.mark.parametrize("distance", [0, 1, 2.5, 5, 7.3])
def test_negatives_are_exactly_the_fixations_beyond_the_distance(distance):
    pixels = np.argwhere(np.ones((12, 9)))
    positives = [(1, 1), (10, 4)]
    pool = metrics.FixationPool([positives, pixels], [(12, 9)] * 2)
    actual = {tuple(p) for seed in range(600) for p in pool.li_points(0, distance, seed=seed)[1]}
    is_distant = np.linalg.norm(pixels[:, None] - positives, axis=-1).min(axis=1) >= distance
    assert actual == set(map(tuple, pixels[is_distant]))
