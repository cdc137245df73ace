"""Evaluation of models against fixations, densities and object masks."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import PathLike
from eyecatch.datasets import Dataset, load_dataset
from eyecatch.datasets.fingerprints import count_matching_samples
from eyecatch.errors import DatasetError, InputError
from eyecatch.evaluation.bootstrap import Estimate
from eyecatch.evaluation.comparison import Comparison, Difference
from eyecatch.evaluation.ground_truth import LiProtocol, iterate_ground_truth
from eyecatch.evaluation.inter_observer import measure_inter_observer
from eyecatch.evaluation.metric_registry import (
    METRIC_SPECS,
    SCANPATH_METRICS,
    run_measures,
    select_metrics,
)
from eyecatch.evaluation.prediction_sources import (
    AmbiguousScaleError,
    ExternalSource,
    MapScale,
    PredictionSource,
    build_sources,
    make_unique_name,
)
from eyecatch.evaluation.results import Evaluation, ModelScores
from eyecatch.zoo.registry import ModelLike, get_model

__all__ = [
    "Comparison",
    "Difference",
    "Estimate",
    "Evaluation",
    "LiProtocol",
    "ModelScores",
    "evaluate",
]

REFERENCE_ROWS = ("centre prior", "other viewers")

type OneOrMore[T] = T | Iterable[T] | Mapping[str, T]


def evaluate(
    dataset: PathLike | Dataset,
    models: OneOrMore[ModelLike] | None = None,
    *,
    maps: OneOrMore[PathLike] | None = None,
    metrics: str | Iterable[str] | None = None,
    map_scale: MapScale | Mapping[str, MapScale] = "auto",
    scanpath_length: int = 5,
    blur: float = 0,
    center: float = 0,
    references: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Score models, or directories of precomputed maps, on a dataset.

    An image that fails for any row is excluded from all rows and listed in ``failures``, so the
    rows are always comparable.

    Parameters
    ----------
    dataset
        A directory, or the result of `load_dataset` (which takes column names and a sigma).
    models
        Names, weights files, model objects, functions or ``"module:function"``: one, several, or
        a mapping from row names. Without ``models`` and ``maps``, the default model.
    maps
        Directories of gray images or ``.npy`` or ``.mat`` arrays, named like the dataset's images.
    metrics
        Metric names, or ``"all"``. By default, the usual ones for the dataset's labels.
    map_scale
        Whether functions and directories give ``"linear"`` maps or ``"log"`` densities, for all of
        them or by row name. ``"auto"`` recognizes normalized natural-log densities.
    scanpath_length
        How many of each viewer's first fixations the scanpath metrics compare.
    blur, center
        Applied to every model and directory, as by `Adjusted`.
    references
        Whether to add rows for the center prior and, if viewers are identified, the other viewers.
    seed
        The seed for Li's negatives and the bootstrap.

    Returns
    -------
    Evaluation
        The scores with their intervals, by row and metric.

    Raises
    ------
    DatasetError
        If the dataset is unreadable, lacks a metric's labels, or has no image that can be scored.
    InputError
        If a metric or a model is unknown, an argument is out of range, or a map's scale is
        ambiguous.

    Examples
    --------
    >>> import eyecatch
    >>> evaluation = eyecatch.evaluate("dataset", ["sr", "sig"], metrics=["auc", "nss"])
    >>> list(evaluation.rows)
    ['sr', 'sig', 'centre prior', 'other viewers']
    >>> evaluation["sr"]["auc"] > 0.5
    True
    """
    if not isinstance(dataset, Dataset):
        dataset = load_dataset(dataset)
    if not dataset:
        raise DatasetError(f"{dataset.name} has no images to score")
    if seed < 0:
        raise InputError(f"seed must not be negative, and is {seed}")
    if scanpath_length < 1:
        raise InputError(f"scanpath_length must be at least 1, not {scanpath_length}")
    keys = select_metrics(metrics, dataset)
    sources = build_sources(models, maps, dataset, blur, center, map_scale)
    rows = {name: ModelScores(name) for name in sources}
    if references:
        name = make_unique_name(REFERENCE_ROWS[0], rows)
        sources[name] = PredictionSource(get_model("center"))
        rows[name] = ModelScores(name, is_reference=True)
    viewers = ModelScores(make_unique_name(REFERENCE_ROWS[1], rows), is_reference=True)

    scored, failures = [], list(dataset.omissions.unreadable_images)
    durations: dict[str, list[float]] = {name: [] for name in sources}
    truths = iterate_ground_truth(dataset, seed, scanpath_length)
    for truth in track_progress(truths, "Scoring", len(dataset)):
        sample, statistics = truth.sample, {}
        try:
            for name, source in sources.items():
                prediction = source.predict_sample(sample)
                statistics[name] = run_measures(prediction, truth, keys)
                durations[name] += [] if prediction.seconds is None else [prediction.seconds]
        except AmbiguousScaleError:
            raise
        except InputError as error:
            failures.append(str(error) if sample.name in str(error) else f"{sample.name}: {error}")
            continue
        scored.append(sample)
        for name, row in rows.items():
            row._add_statistics(sample.name, statistics[name])
        if references:
            viewers._add_statistics(sample.name, measure_inter_observer(truth, keys))
    if not scored:
        raise DatasetError(f"no image of {dataset.name} could be scored; the last: {failures[-1]}")

    for name, row in rows.items():
        row._compute_scores(keys, seed)
        row.trained_on = count_matching_samples(scored, sources[name].training_images)
        row.milliseconds = 1000 * median(durations[name]) if durations[name] else None
    viewers._compute_scores(keys, seed)
    rows |= {viewers.name: viewers} if viewers.scores else {}
    settings = {"sigma": dataset.sigma} if dataset[0].fixations is not None else {}
    settings |= {"blur": blur, "center": center, "seed": seed}
    if set(keys) & set(SCANPATH_METRICS):
        settings["scanpath_length"] = scanpath_length
    images = tuple(sample.name for sample in scored)
    notes = _collect_notes(dataset, list(rows.values()), keys, len(images))
    notes += [
        f"{name} is scored as log densities"
        for name, source in sources.items()
        if isinstance(source, ExternalSource) and source.has_log_densities
    ]
    inputs = (*dataset.files, *(path for source in sources.values() for path in source.files))
    return Evaluation(
        dataset,
        tuple(keys),
        rows,
        images,
        notes,
        tuple(failures),
        settings,
        inputs,
        truth.baselines.parameters,
    )


def _collect_notes(
    dataset: Dataset, rows: Sequence[ModelScores], keys: Sequence[str], image_count: int
) -> list[str]:
    notes = dataset.omissions.notes()
    if dataset.is_sigma_assumed:
        notes.append(
            f"{dataset.name} states no sigma, so {dataset.sigma:g} pixels is assumed; "
            "give the pixels in a degree of visual angle, as sigma or in dataset.json"
        )
    notes += [
        f"{METRIC_SPECS[key].label} is not defined on {missing} of the {image_count} images"
        for key in keys
        if (missing := image_count - len(rows[0].per_image.get(key, ())))
    ]
    return notes + [
        f"{row.name} was trained on {row.trained_on} of these {image_count} images, "
        "so its scores are optimistic"
        for row in rows
        if row.trained_on
    ]
