"""The inter-observer reference: how well the other viewers predict each viewer."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eyecatch._shared.types import Floats
from eyecatch.evaluation.ground_truth import GroundTruth
from eyecatch.evaluation.information import group_by_viewer, to_cells
from eyecatch.evaluation.metric_registry import FALSE_POSITIVE_RATES, METRIC_SPECS, run_measures
from eyecatch.metrics.checks import Points
from eyecatch.metrics.density import compute_profiles
from eyecatch.metrics.fixation import count_below

_CELLS_PER_SIGMA = 4  # Each viewer needs a map, and full-size maps score almost the same.
_MAX_NEGATIVE_COUNT = 4096
_NEIGHBOR_COUNT = 8  # Includes every pair of up to 17 viewers.
_BATCH_SIZE = 4096
_ROUNDING_ERROR = 1e-13


class _OtherViewers:
    """Stands for a `Prediction` in the measures that need no map."""

    def __init__(self, truth: GroundTruth) -> None:
        self._truth = truth

    def compute_log_likelihoods(self, fixations: Points) -> Floats | None:
        gold_standard = self._truth.gold_standard
        return None if gold_standard is None else np.log2(gold_standard)

    def pair_scanpaths(self, scanpaths: Sequence[Points]) -> Iterator[tuple[Points, Points]]:
        return iterate_viewer_pairs(scanpaths)


def iterate_viewer_pairs(scanpaths: Sequence[Points]) -> Iterator[tuple[Points, Points]]:
    """Pair each scanpath with the following ones in a cycle, so that the pair count is linear."""
    count = len(scanpaths)
    for offset in range(1, min(count // 2, _NEIGHBOR_COUNT) + 1):
        for index in range(offset if 2 * offset == count else count):
            yield scanpaths[index], scanpaths[(index + offset) % count]


def measure_inter_observer(
    truth: GroundTruth, keys: Collection[str]
) -> dict[str, ArrayLike | None]:
    """Return one image's statistics by metric, for the metrics that have this reference."""
    if len(viewers := group_by_viewer(truth.sample)) < 2:
        return {}
    mapless_keys = [key for key in keys if not METRIC_SPECS[key].needs_map]
    statistics = run_measures(_OtherViewers(truth), truth, mapless_keys)
    if map_keys := {"auc", "sauc", "nss"}.intersection(keys):
        statistics |= _score_leave_one_out(truth, viewers, map_keys)
    return statistics


def _score_leave_one_out(
    truth: GroundTruth, viewers: Sequence[NDArray[np.intp]], keys: Collection[str]
) -> dict[str, Floats]:
    """Score each viewer's fixations on the other viewers' density, and average over fixations."""
    size, fixations = truth.sample.size, truth.fixations
    grid = size.scaled(min(1, _CELLS_PER_SIGMA / truth.sigma))
    (xs, columns), (ys, rows) = (np.unique(axis, return_inverse=True) for axis in fixations.T)
    horizontal = compute_profiles(xs, size.width, truth.sigma, grid.width)
    vertical = compute_profiles(ys, size.height, truth.sigma, grid.height)

    def sum_kernels(indices: NDArray[np.intp]) -> Floats:
        batches = (indices[i : i + _BATCH_SIZE] for i in range(0, len(indices), _BATCH_SIZE))
        sums = (vertical[rows[batch]].T @ horizontal[columns[batch]] for batch in batches)
        return np.asarray(reduce(np.add, sums)).ravel()

    cells = to_cells(fixations, size, grid) @ (1, grid.width)
    negatives: dict[str, slice | Points] = {"auc": slice(None)} if "auc" in keys else {}
    if "sauc" in keys and len(others := truth.sample_negatives(_MAX_NEGATIVE_COUNT)):
        negatives["sauc"] = to_cells(others, size, grid) @ (1, grid.width)
    all_viewers = sum_kernels(np.arange(len(fixations)))
    tolerance = _ROUNDING_ERROR * all_viewers.max()
    z_scores, ranks = np.zeros(len(cells)), {key: np.empty((len(cells), 2)) for key in negatives}
    for indices in viewers:
        density = (all_viewers - sum_kernels(indices)).astype(np.float32)
        density[density < tolerance] = 0  # Cells that no other viewer's kernel reaches are ties.
        positives = density[cells[indices]]
        if "nss" in keys and (deviation := density.std()):
            z_scores[indices] = (positives - density.mean()) / deviation
        for key, selection in negatives.items():
            scores = np.sort(density[selection])
            ranks[key][indices] = count_below(scores, positives).reshape(-1, 2) / len(scores)
    statistics = {key: _summarize_ranks(values) for key, values in ranks.items()}
    return statistics | ({"nss": z_scores.mean(keepdims=True)} if "nss" in keys else {})


def _summarize_ranks(ranks: Floats) -> Floats:
    """Return the ROC vector, from each positive's share of negatives at or below, and below it."""
    true_positive_rates = np.zeros_like(FALSE_POSITIVE_RATES)
    for start in range(0, len(ranks), _BATCH_SIZE):
        first_rate, last_rate = 1 - ranks[start : start + _BATCH_SIZE].T[..., None]
        progress = (FALSE_POSITIVE_RATES - first_rate + 1e-12) / (last_rate - first_rate + 1e-12)
        true_positive_rates += progress.clip(0, 1).sum(axis=0)
    return np.append(ranks.mean(), true_positive_rates / len(ranks))
