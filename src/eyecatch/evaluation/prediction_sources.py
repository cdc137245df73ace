"""The sources of the maps that are scored: models, functions, and directories of maps."""

import math
import os
import time
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal, TypeGuard, get_args

import numpy as np

from eyecatch._shared.types import Floats, PathLike
from eyecatch.datasets import Dataset, Sample
from eyecatch.datasets.file_index import FileIndex
from eyecatch.errors import DatasetError, ImageError, InputError, ModelError
from eyecatch.io.images import open_image
from eyecatch.io.maps import read_map
from eyecatch.io.weights import Weights
from eyecatch.metrics.checks import Numbers, Points, sample_map
from eyecatch.metrics.fixation import compute_log_likelihoods
from eyecatch.metrics.moments import EPSILON
from eyecatch.ops.lazy_map import LazyMap
from eyecatch.ops.normalize import get_min_max, normalize_min_max
from eyecatch.ops.resize import resize
from eyecatch.prediction.inference import predict
from eyecatch.prediction.saliency import Saliency
from eyecatch.zoo.adjusted import Adjusted, adjust_grid, get_model_label
from eyecatch.zoo.catalog import CATALOG, DEFAULT_MODEL
from eyecatch.zoo.model import FunctionModel, Model
from eyecatch.zoo.registry import ModelLike, get_model

type MapScale = Literal["auto", "linear", "log"]

_NORMALIZATION_TOLERANCE = 0.02  # Allows for float16.
# A map that reaches below the first value and stays below the second could be logits.
_LOGIT_RANGE = (-1, 50)


class AmbiguousScaleError(ModelError):
    """A map could be linear or logarithmic. It ends the evaluation, unlike an image's failure."""


@dataclass
class Prediction:
    """A full-size map of ``sample``; for a model, also its `Saliency` and its running time."""

    sample: Sample
    map: LazyMap
    saliency: Saliency | None = None
    seconds: float | None = None
    log_density: Floats | None = None
    _scanpaths: dict[int, Points] = field(default_factory=dict)

    @cached_property
    def density(self) -> LazyMap:
        return self.saliency.density_plane().cache_if_small() if self.saliency else self.map

    @cached_property
    def _positive_density(self) -> LazyMap:
        """``density``; a precomputed map that is not positive gets the floor of a model's map."""
        if self.saliency or self.map.summary.low > 0:
            return self.density
        return self._map_as_saliency.density_plane().cache_if_small()

    @cached_property
    def _map_as_saliency(self) -> Saliency:
        return Saliency(open_image(self.sample.path), normalize_min_max(self.map.to_array() * 1.0))

    def compute_log_likelihoods(self, fixations: Points) -> Floats | None:
        """Return each fixation's information gain over a uniform density, in bits."""
        if self.log_density is None:
            return compute_log_likelihoods(self._positive_density, fixations)
        return np.asarray(
            (sample_map(self.log_density, fixations) + math.log(self.map.size)) / math.log(2)
        )

    def pair_scanpaths(self, scanpaths: Sequence[Points]) -> Iterator[tuple[Points, Points]]:
        """Pair each viewer's scanpath with the predicted one of the same length."""
        for scanpath in scanpaths:
            if (length := len(scanpath)) not in self._scanpaths:
                saliency = self.saliency or self._map_as_saliency
                self._scanpaths[length] = saliency.predict_scanpath(length)
            yield self._scanpaths[length], scanpath


class PredictionSource:
    """A model that runs on each image file. Subclasses obtain their maps in other ways.

    Attributes
    ----------
    files
        The files that it reads.
    training_images
        The fingerprints that its weights record.
    """

    def __init__(self, model: Model, files: Iterable[Path] = ()) -> None:
        self.files, self._model = list(files), model
        self._adjustments: list[dict[str, float]] = []
        while isinstance(model, Adjusted):
            self._adjustments.insert(0, {"blur": model.blur, "center": model.center})
            model = model.model
        self.base_model = model
        weights = getattr(model, "weights", None)
        self.training_images = (
            weights.info.get("images", ()) if isinstance(weights, Weights) else ()
        )

    def predict_sample(self, sample: Sample) -> Prediction:
        start = time.perf_counter()
        prediction = self._compute_prediction(sample)
        deque(prediction.map.strips(), maxlen=0)  # A map too large to cache is computed here.
        return replace(prediction, seconds=time.perf_counter() - start)

    def _compute_prediction(self, sample: Sample) -> Prediction:
        return _wrap_saliency(sample, predict(sample.path, self._model))


class ExternalSource(PredictionSource):
    """A source of maps that eyecatch did not compute, which may be log densities."""

    name = ""
    scale: MapScale = "auto"
    has_log_densities = False

    def _is_logarithmic(self, values: Numbers) -> bool:
        if self.scale != "auto":
            return self.scale == "log"
        low, high = get_min_max(values)
        if low >= _LOGIT_RANGE[0] or high >= _LOGIT_RANGE[1]:
            return False
        if low == high or abs(_compute_log_sum_exp(values)) < _NORMALIZATION_TOLERANCE:
            return True
        raise AmbiguousScaleError(
            f"{self.name}: a map with values from {low:.3g} to {high:.3g} could be linear or an "
            f'unnormalized log density; give --map-scale log or linear (map_scale="log")'
        )

    def _convert_log_density(self, sample: Sample, values: Numbers) -> Prediction:
        self.has_log_densities = True
        if not (is_possible := values > -np.inf).any():
            raise ImageError(f"{self.name}: the log density is -inf everywhere")
        values = values.astype(np.float64) - values.max()
        if self._adjustments:
            values = np.exp(values)
            for adjustment in self._adjustments:
                values = adjust_grid(values, sample.size, **adjustment)
            values = np.log(np.maximum(values, EPSILON * values.max(), dtype=np.float64))
        elif not is_possible.all():
            values[~is_possible] = min(values[is_possible].min(), math.log(EPSILON))
        values = _resize_to_image(values, sample).astype(np.float64, copy=False)
        values -= _compute_log_sum_exp(values)
        return Prediction(sample, LazyMap.from_array(np.exp(values)), log_density=values)


class FunctionSource(ExternalSource):
    """A user's function. A density or a log density is scored as it is, like a file."""

    def _compute_prediction(self, sample: Sample) -> Prediction:
        image = open_image(sample.path)
        output = np.asarray(self.base_model.saliency(self.base_model.load_input(image)))
        values = output.squeeze() if output.ndim > 2 else output
        # `predict` reports an output that is not a map.
        if (
            values.ndim == 2
            and values.size
            and values.dtype.kind in "uif"
            and values.max() < np.inf
        ):
            if self._is_logarithmic(values):
                return self._convert_log_density(sample, values)
            is_density = abs(values.sum(dtype=np.float64) - 1) < _NORMALIZATION_TOLERANCE
            if is_density and values.min() > 0 and not self._adjustments:
                return Prediction(sample, LazyMap.from_array(_resize_to_image(values, sample)))
        model: Model = FunctionModel(lambda _: output)
        for adjustment in self._adjustments:
            model = Adjusted(model, **adjustment)
        return _wrap_saliency(sample, predict(image, model))


class MapDirectorySource(ExternalSource):
    """Precomputed maps, named like the images. Linear ones are scored as stored."""

    def __init__(self, directory: Path, dataset: Dataset, adjustment: Model) -> None:
        self._directory = directory
        self._paths = FileIndex.maps(directory).paired_with((s.path, s.name) for s in dataset)
        if not self._paths:
            raise DatasetError(
                f"{directory} contains no map named like an image of {dataset.name}, "
                f"such as {dataset[0].name}.png or {dataset[0].name}.npy"
            )
        super().__init__(adjustment, self._paths.values())

    def predict_sample(self, sample: Sample) -> Prediction:
        if sample.path not in self._paths:
            raise ImageError(f"{self._directory} has no map for {sample.path.name}")
        values = read_map(path := self._paths[sample.path], allow_negative_infinity=True)
        if values.shape == sample.size != sample.size[::-1]:
            raise ImageError(f"{path}: the map has its image's width and height swapped")
        if self._is_logarithmic(values):
            return self._convert_log_density(sample, values)
        if values.dtype.kind == "f" and values.min() == -np.inf:
            raise ImageError(f"{path}: a linear map must not contain -inf")
        if self._adjustments:
            values = self._model.postprocess_grid(values.astype(np.float32), sample.size)
            values = normalize_min_max(values)
        return Prediction(sample, LazyMap.from_array(_resize_to_image(values, sample)))


def _wrap_saliency(sample: Sample, saliency: Saliency) -> Prediction:
    return Prediction(sample, saliency.map_plane().cache_if_small(), saliency)


def _resize_to_image(values: Numbers, sample: Sample) -> Numbers:
    if values.shape == sample.size[::-1]:
        return values
    # Interpolating a nonzero constant would add rounding errors, which AUC would rank.
    origin = np.float32(np.clip(0, *get_min_max(values)))
    return np.asarray(resize(values.astype(np.float32) - origin, sample.size) + origin)


def _compute_log_sum_exp(values: Numbers) -> float:
    if (maximum := float(values.max())) == -math.inf:
        return maximum
    return maximum + math.log(np.exp(np.subtract(values, maximum, dtype=np.float64)).sum())


def build_sources(
    models: object,
    maps: object,
    dataset: Dataset,
    blur: float = 0,
    center: float = 0,
    map_scale: MapScale | Mapping[str, MapScale] = "auto",
) -> dict[str, PredictionSource]:
    """Return each source by a unique name; the default model if both arguments are empty."""
    model_entries, map_entries = _label_entries(models), _label_entries(maps)
    if not model_entries and not map_entries:
        model_entries = _label_entries(DEFAULT_MODEL)
    sources: dict[str, PredictionSource] = {}
    for index, (label, entry) in enumerate([*model_entries, *map_entries]):
        name = make_unique_name(label, sources)
        if index >= len(model_entries) or is_map_directory(entry):
            adjustment = adjust_model(Model(), blur, center)
            sources[name] = MapDirectorySource(Path(entry), dataset, adjustment)
            continue
        model, files = adjust_model(entry, blur, center), [Path(entry)] if _is_path(entry) else []
        sources[name] = PredictionSource(model, files)
        if isinstance(sources[name].base_model, FunctionModel):
            sources[name] = FunctionSource(model)
    _assign_scales(sources, map_scale)
    return sources


def _assign_scales(
    sources: Mapping[str, PredictionSource], map_scale: MapScale | Mapping[str, MapScale]
) -> None:
    external = {name: s for name, s in sources.items() if isinstance(s, ExternalSource)}
    if isinstance(map_scale, str):
        map_scale = {} if map_scale == "auto" else dict.fromkeys(external or sources, map_scale)
    for name, scale in map_scale.items():
        if scale not in get_args(MapScale.__value__):
            raise InputError(f"map_scale must be auto, linear or log, not {scale!r}")
        if name not in external:
            raise ModelError(
                f"map_scale applies to functions and map directories, and {name!r} is not one "
                f"of them: {', '.join(external) or 'there are none'}"
            )
    for name, source in external.items():
        source.name, source.scale = name, map_scale.get(name, "auto")


def adjust_model(model: ModelLike, blur: float, center: float) -> Model:
    """Return ``model``, wrapped in `Adjusted` if ``blur`` or ``center`` is nonzero."""
    return Adjusted(model, blur=blur, center=center) if blur or center else get_model(model)


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return ``name``, with a number appended if it is in ``existing_names``."""
    candidates = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in existing_names)


def is_map_directory(entry: object) -> bool:
    """Return whether an entry of ``models`` names a directory instead of a model."""
    return _is_path(entry) and os.path.isdir(entry)  # noqa: PTH112 (never raises)


def _label_entries(entries: Any) -> list[tuple[str, Any]]:
    """Return (label, entry) pairs for one entry, several, a mapping or None."""
    if isinstance(entries, Mapping):
        return [(str(name), entry) for name, entry in entries.items()]
    if isinstance(entries, str | Weights) or callable(entries) or not isinstance(entries, Iterable):
        entries = [entries]
    return [(get_model_label(entry), entry) for entry in entries if entry is not None]


def _is_path(entry: object) -> TypeGuard[PathLike]:
    """A built-in model takes precedence over a file or directory of the same name."""
    is_built_in = isinstance(entry, str) and any(info.name == entry.lower() for info in CATALOG)
    return isinstance(entry, str | os.PathLike) and not is_built_in
