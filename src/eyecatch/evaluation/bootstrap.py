"""Bootstrap confidence intervals over images."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eyecatch._shared.types import Floats

type Score = Callable[[Floats], Floats]
"""Maps a mean of per-image statistics, or each in a stack of such means, to a metric."""

CONFIDENCE = 0.95
_BATCH_COUNT, _BATCH_SIZE = 20, 50  # 1,000 resamples.


class Estimate(NamedTuple):
    """A score, and its 95% percentile-bootstrap interval over images."""

    value: float
    low: float
    high: float


def estimate_score(statistics: Floats, score: Score, seed: int) -> Estimate:
    """Estimate ``score`` of the mean of ``statistics``, which has one entry per image."""
    count = len(statistics)
    resampled = [
        score(np.tensordot(draws / count, statistics, axes=1))
        for draws in _draw_resamples(count, seed)
    ]
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(float(score(statistics.mean(axis=0))), float(low), float(high))


def estimate_difference(
    first: ArrayLike,
    second: ArrayLike,
    score: Score = np.asarray,
    seed: int = 0,
) -> Estimate:
    """Estimate ``score`` of the mean of ``first`` minus that of ``second``, paired by image."""
    pairs = np.stack([first, second], axis=-1)
    return estimate_score(pairs, lambda means: score(means[..., 0]) - score(means[..., 1]), seed)


@lru_cache(maxsize=1)
def _draw_resamples(count: int, seed: int) -> list[NDArray[np.uint8]]:
    """Return how often each resample draws each image, in batches. All scores share them."""
    rng, probabilities = np.random.default_rng(seed), np.full(count, 1 / count)
    batches = (rng.multinomial(count, probabilities, _BATCH_SIZE) for _ in range(_BATCH_COUNT))
    return [draws.astype(np.uint8) for draws in batches]
