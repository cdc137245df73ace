"""Training ``gaze``: fine-tuning it on a user's data, or making it from its backbones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eyecatch._shared.types import ContentType, Floats, Size
from eyecatch.datasets import Dataset
from eyecatch.errors import DatasetError, ModelError, require_extra
from eyecatch.io.weights import Weights, load_weights
from eyecatch.metrics import cc
from eyecatch.prediction.inference import predict
from eyecatch.training.examples import check_option
from eyecatch.zoo.gaze import Gaze, is_photo_only
from eyecatch.zoo.registry import get_model

_TEACHER, _SIDE = "small", 252
_FINE_TUNING_STEPS_PER_IMAGE = 2  # Many more overfit a small data set.
_RECIPE_STEPS = 4200
_SCORING_SIZE = Size(64, 64)
_ARCHITECTURE_KEYS = ("side", "design_side", "teacher", "teacher_sides")


def train_weights(
    datasets: Sequence[Dataset],
    *,
    seed: int,
    start: str = "gaze",
    designs: str = "auto",
    steps: int = 0,
    validation: float = 0.1,
    checkpoints: str = "",
    student: str = "",
    teacher: str = _TEACHER,
    side: int = _SIDE,
    second_stage: bool = False,
) -> Weights:
    """Train ``gaze``. Its photo prior is that of the first data set of photos.

    Parameters
    ----------
    start
        ``gaze`` fine-tunes the bundled weights, and a path those in a file. ``backbones`` downloads
        two pretrained networks, fits a teacher and distills it. ``random`` does that with untrained
        networks, which tests the recipe with no download.
    designs
        The names of the data sets that hold designs, separated by commas; or ``none``. With
        ``auto``, ``gaze`` classifies each data set by the majority of its images.
    steps
        The number of batches; 0 stands for two per image in fine-tuning, and otherwise 4,200.
        The whole recipe adds 54% as many for refinement, 40% for the design network, and 85% for
        the second stage.
    validation
        The share of each data set that is held out. Its CC is recorded in the weights' ``info``.
    checkpoints
        A directory for finished stages. The same call then resumes an interrupted run.
    student
        A file of weights from eyecatch 0.2.0, whose trained network replaces the pretrained trunk
        as the start of the photo network. Fine-tuning does not take it.
    teacher, side
        DINOv2's size, and the side of a square with the area of the photo network's input.
        Fine-tuning takes neither.
    second_stage
        Whether fine-tuning trains the face verifier and the classifier of photos and designs anew,
        instead of the networks that predict the maps. The whole recipe always trains both.
    """
    if teacher not in ("small", "base"):
        raise ModelError(f"teacher must be small or base, not {teacher!r}")
    if steps < 0:
        raise ModelError(f"steps cannot be negative: {steps}")
    check_option("side", side, 64, 512)
    model = None if start in ("backbones", "random") else _load_start_model(start)
    if model and (student, teacher, side) != ("", _TEACHER, _SIDE):
        raise ModelError(
            "student, teacher and side apply only with start=backbones or start=random"
        )
    if model and second_stage and is_photo_only(model.weights):
        raise ModelError("second_stage needs weights with detectors, which 0.2.0's do not have")
    photo_parameters = _load_photo_parameters(student) if student else None
    datasets = [dataset for dataset in datasets if dataset]
    content_types = _resolve_content_types(datasets, designs, model)
    training_sets, validation_sets = zip(
        *(d.split(validation, seed) for d in datasets), strict=True
    )
    if not model and "photo" not in content_types:
        raise DatasetError(f"start={start} needs at least one data set of photos")
    with require_extra("train-gaze"):
        from eyecatch.training.gaze import corpus, recipe
        from eyecatch.training.gaze.checkpoints import Checkpoints
        from eyecatch.training.gaze.second_stage import train_second_stage

    stages = Checkpoints(Path(checkpoints) if checkpoints else None)
    if model and not second_stage:
        weights = model.weights
        for content_type in dict.fromkeys(content_types):
            subset = [
                d for d, t in zip(training_sets, content_types, strict=True) if t == content_type
            ]
            sources = corpus.load_sources(subset, [content_type] * len(subset), seed)
            step_count = steps or _FINE_TUNING_STEPS_PER_IMAGE * sum(map(len, subset))
            inputs = stages.add_inputs(corpus.compute_digest(sources), seed)
            weights = recipe.fine_tune(weights, sources, content_type, inputs, step_count)
    else:
        sources = corpus.load_sources(training_sets, content_types, seed)
        step_count = steps or _RECIPE_STEPS
        if model:
            weights = model.weights
        else:
            weights = recipe.train_from_backbones(
                sources,
                stages,
                seed=seed,
                teacher_name=teacher,
                side=side,
                step_count=step_count,
                pretrained=start == "backbones",
                photo_parameters=photo_parameters,
            )
        weights = train_second_stage(weights, sources, stages, seed=seed, step_count=step_count)
    info = {key: value for key, value in weights.info.items() if key in _ARCHITECTURE_KEYS}
    info["designs"] = [
        d.name for d, t in zip(datasets, content_types, strict=True) if t == "design"
    ]
    info["wall_seconds"] = round(sum(stages.wall_seconds.values()))
    info["device"] = recipe.describe_device()
    info["validation_cc"] = _score_validation_sets(weights, validation_sets, content_types)
    if model:
        scores = _score_validation_sets(model.weights, validation_sets, content_types)
        record = {key: model.weights.info.get(key) for key in ("command", "wall_seconds")}
        info["start"] = record | {"validation_cc": scores}
    return Weights("gaze", weights.arrays, info)


def _load_start_model(start: str) -> Gaze:
    model = get_model(start) if start == "gaze" or Path(start).suffix else None
    if not isinstance(model, Gaze):
        raise ModelError(
            f"start must be gaze, backbones, random or a file of gaze's weights, not {start!r}"
        )
    return model


def _load_photo_parameters(path: str) -> Floats:
    if (parameters := load_weights(path).arrays.get("parameters")) is None:
        raise ModelError(f"student must be gaze weights from eyecatch 0.2.0, which {path} is not")
    return parameters


def _resolve_content_types(
    datasets: Sequence[Dataset], designs: str, model: Gaze | None
) -> list[ContentType]:
    if designs == "auto":
        return [_classify_dataset(dataset, model or Gaze()) for dataset in datasets]
    names = set() if designs == "none" else {name.strip() for name in designs.split(",")}
    if unknown_names := names - {dataset.name for dataset in datasets}:
        raise ModelError(
            f"designs names {min(unknown_names)!r}, but must be auto, none or some of: "
            + ", ".join(dataset.name for dataset in datasets)
        )
    if names and model:
        Gaze(weights=model.weights, content_type="design")  # Raises for photo-only weights.
    return ["design" if dataset.name in names else "photo" for dataset in datasets]


def _classify_dataset(dataset: Dataset, model: Gaze) -> ContentType:
    samples = dataset[:: max(1, len(dataset) // 25)]
    design_share = np.mean(
        [predict(sample.path, model).content_type == "design" for sample in samples]
    )
    return "design" if design_share > 0.5 else "photo"


def _score_validation_sets(
    weights: Weights, datasets: Sequence[Dataset], content_types: Sequence[ContentType]
) -> dict[str, float]:
    """Return the mean CC on each data set, by name."""
    scores = {}
    for dataset, content_type in zip(datasets, content_types, strict=True):
        model = Gaze(weights=weights, content_type=content_type)
        if values := [
            cc(predict(s.path, model).map(_SCORING_SIZE), s.density(_SCORING_SIZE)) for s in dataset
        ]:
            scores[dataset.name] = round(float(np.mean(values)), 3)
    return scores
