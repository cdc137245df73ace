"""Scoring several models, or variants of one, in parallel."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from eyecatch._shared.progress import track_progress
from eyecatch.batch.parallel import resolve_worker_count
from eyecatch.datasets import Dataset
from eyecatch.errors import DatasetError
from eyecatch.evaluation import ModelScores, evaluate
from eyecatch.ops.threads import map_in_threads
from eyecatch.studies.records import Value
from eyecatch.zoo.registry import ModelLike

_MAX_WORKERS = 4  # More gain nothing under the GIL, and each holds its own arrays.
type ScoresByModel = dict[str, ModelScores]


def map_keys[K, V](function: Callable[[K], V], keys: Iterable[K], description: str) -> dict[K, V]:
    """Return ``{key: function(key)}``, computed in threads."""
    keys = list(keys)
    results = map_in_threads(function, keys, min(resolve_worker_count(None), _MAX_WORKERS))
    return dict(zip(keys, track_progress(results, description, len(keys)), strict=True))


def evaluate_models(
    dataset: Dataset, models: Mapping[str, ModelLike], metrics: Sequence[str]
) -> ScoresByModel:
    """Return each model's scores. All are scored on the same images."""

    def evaluate_model(name: str) -> ModelScores:
        result = evaluate(dataset, {name: models[name]}, metrics=metrics, references=False)
        if result.failures:
            raise DatasetError(result.failures[0])
        if undefined := set(metrics) - result[name].scores.keys():
            raise DatasetError(f"{min(undefined)} is not defined on any image of {dataset.name}")
        return result[name]

    return map_keys(evaluate_model, models, "models")


def get_estimate(row: ModelScores, metric: str, published: float | None = None) -> Value:
    """Return the score of ``row`` on ``metric``, with its interval."""
    return Value.from_estimate(row.scores[metric], published)


def compute_leads(
    rows: ScoresByModel, metric: str, name: str, others: Iterable[str]
) -> dict[str, Value]:
    """Return the score of the model ``name`` minus that of each of ``others``, paired by image."""
    differences = {other: rows[name].estimate_difference(rows[other], metric) for other in others}
    return {f"over {other}": Value.from_estimate(lead) for other, lead in differences.items()}
