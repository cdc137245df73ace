import json
import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from eyecatch import metrics
from eyecatch.errors import InputError

SIZE = (600, 400)
METRICS = [metrics.dtw, metrics.edit_distance, metrics.scanmatch, metrics.multimatch]


@pytest.mark.parametrize("seed", range(10))
def test_metrics_follow_their_recurrences(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.integers(150, (450, 350), (rng.integers(1, 9), 2)) for _ in range(2))
    lengths = len(first), len(second)

    @cache
    def compute_dtw(i, j):
        if not i or not j:
            return math.inf if i or j else 0
        previous = min(compute_dtw(i - 1, j), compute_dtw(i, j - 1), compute_dtw(i - 1, j - 1))
        return previous + math.dist(first[i - 1], second[j - 1])

    @cache
    def count_edits(i, j):
        if not i or not j:
            return i + j
        differs = (first[i - 1] // (120, 80) != second[j - 1] // (120, 80)).any()
        gap = min(count_edits(i - 1, j), count_edits(i, j - 1)) + 1
        return min(gap, count_edits(i - 1, j - 1) + differs)

    @cache
    def align(i, j):
        if not i or not j:
            return 0
        score = 3.5 - math.dist(first[i - 1] // 50, second[j - 1] // 50)
        return max(align(i - 1, j), align(i, j - 1), align(i - 1, j - 1) + score)

    for metric, expected in [
        (metrics.dtw, compute_dtw(*lengths) / math.hypot(*SIZE)),
        (metrics.edit_distance, count_edits(*lengths) / max(lengths)),
        (metrics.scanmatch, align(*lengths) / 3.5 / max(lengths)),
    ]:
        assert metric(first, second, SIZE) == pytest.approx(expected)
        assert metric(np.asfortranarray(second), first, SIZE) == pytest.approx(expected)


def test_multimatch_matches_multimatch_gaze():
    case = json.loads(Path(__file__).with_name("multimatch.json").read_text())
    for pair, expected in zip(case["pairs"], case["multimatch_gaze"], strict=True):
        assert metrics.multimatch(*pair) == pytest.approx(expected)


def test_identical_scanpaths_score_best():
    scanpath = [(5, 5), (300, 200), (300, 200), (599, 399)]
    assert [metric(scanpath, scanpath, SIZE) for metric in METRICS] == [0, 0, 1, (1, 1, 1, 1)]


@pytest.mark.parametrize("metric", METRICS)
def test_invalid_scanpaths_raise(metric):
    with pytest.raises(InputError, match="second: x=600"):
        metric([(0, 0), (1, 1)], [(0, 0), (600, 0)], SIZE)
    with pytest.raises(InputError, match="first is empty"):
        metric([], [(0, 0), (1, 1)], SIZE)


def test_multimatch_needs_a_saccade():
    with pytest.raises(InputError, match="at least 2"):
        metrics.multimatch([(0, 0)], [(0, 0), (1, 1)], SIZE)
