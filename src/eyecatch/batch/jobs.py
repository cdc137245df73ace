"""The per-image work of ``eyecatch map`` and ``eyecatch crop``, locally or on a cluster."""

import hashlib
import io
import posixpath
from collections.abc import Buffer, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from eyecatch._shared.version import __version__
from eyecatch.errors import EyecatchError, InputError
from eyecatch.io.encode import encode_gray_png, encode_image
from eyecatch.io.formats import IMAGE_SUFFIXES
from eyecatch.io.lazy_image import LazyImage
from eyecatch.io.weights import ArchiveArrays, Weights
from eyecatch.prediction.inference import predict
from eyecatch.thumbnails import CropOptions, make_thumbnails
from eyecatch.thumbnails.planning import choose_crop, predict_for_crop
from eyecatch.zoo.model import Model

CRASH_MESSAGE = "the worker process crashed or ran out of memory on this file"


class JobOutput(NamedTuple):
    """The content of each output file of one image, and a JSON record such as its crop boxes."""

    contents: Sequence[bytes]
    record: Any = None
    warnings: Sequence[str | None] = ()
    """For each file, what its format could not store."""

    def format_warnings(self, paths: Iterable[object]) -> list[str]:
        """Return one line for each of the files at ``paths`` that has a warning."""
        pairs = zip(paths, self.warnings, strict=False)
        return [f"{path}: {warning}" for path, warning in pairs if warning]


class Job:
    """Work on one image: a frozen, picklable dataclass of all that its results depend on."""

    def list_outputs(self, name: str) -> list[str]:
        """Return the paths, below the output directory, of the files for the output ``name``."""
        return [name]

    def get_suffix(self, input_suffix: str) -> str:
        """Return the suffix of the outputs of an input, such as ``.jpg``."""
        raise NotImplementedError

    def run(self, image: LazyImage, suffix: str) -> JobOutput:
        """Encode the outputs in the format that ``suffix`` names."""
        raise NotImplementedError

    def is_record_complete(self, record: Any) -> bool:
        """Return whether an earlier run's ``record`` has all that this run reports."""
        return True

    def compute_fingerprint(self) -> str:
        """Return a digest of every field, down to a model's weights, and of eyecatch's version."""
        digest = hashlib.sha256(__version__.encode())
        _hash_value(digest.update, self)
        return digest.hexdigest()


@dataclass(frozen=True)
class MapJob(Job):
    """One map, or one overlay, at the image's size."""

    model: Model
    format: str = "png"
    overlay: bool = False

    def __post_init__(self) -> None:
        if self.format not in (("png", "jpg") if self.overlay else ("png", "npy")):
            raise InputError(f"a map is png or npy, and an overlay png or jpg, not {self.format}")

    def get_suffix(self, input_suffix: str) -> str:
        return f".{self.format}"

    def run(self, image: LazyImage, suffix: str) -> JobOutput:
        saliency = predict(image, self.model)
        if self.overlay:
            return JobOutput([encode_image(saliency.overlay(), self.format, fast=True)])
        if self.format == "png":
            return JobOutput([encode_gray_png(saliency.map_plane())])
        file = io.BytesIO()
        np.save(file, saliency.map())
        return JobOutput([file.getvalue()])


@dataclass(frozen=True)
class CropJob(Job):
    """A thumbnail for each of ``sizes`` and a full-resolution crop for each of ``aspects``.

    The record has ``crops``, one per shape; ``outputs``, one per shape and format; and
    ``focal_point``, which is None unless ``needs_focal_point`` is set.
    """

    model: Model
    sizes: Sequence[tuple[int, int | None]] = ()
    aspects: Sequence[str] = ()
    options: CropOptions = field(default_factory=CropOptions)
    boxes_only: bool = False
    needs_focal_point: bool = field(default=False, compare=False)

    def is_record_complete(self, record: Any) -> bool:
        return not self.needs_focal_point or record["focal_point"] is not None

    def list_outputs(self, name: str) -> list[str]:
        stem, shapes = posixpath.splitext(name)[0], self._list_shapes()
        names = [f"{stem}.{file_format}" for file_format in self.options.suffixes] or [name]
        if len(shapes) == 1:
            return names
        return [f"{shape.replace(':', '-')}/{name}" for _, shape in shapes for name in names]

    def get_suffix(self, input_suffix: str) -> str:
        if formats := self.options.suffixes:
            return f".{formats[0]}"
        return input_suffix if input_suffix.lower() in IMAGE_SUFFIXES else ".png"

    def run(self, image: LazyImage, suffix: str) -> JobOutput:
        has_crop = self.aspects or any(height for _, height in self.sizes)
        needs_model = has_crop or self.needs_focal_point
        saliency = predict_for_crop(image, self.model) if needs_model else None
        shapes = [{kind: name} for kind, name in self._list_shapes()]
        thumbnails, format_count = [], len(self.options.suffixes) or 1
        if self.boxes_only and saliency:
            targets: list[tuple[int, int | None] | str] = [*self.sizes, *self.aspects]
            crops = [choose_crop(saliency, target, self.options) for target in targets]
        else:
            options = replace(self.options, format=self.options.format or suffix or None)
            source = saliency or image
            thumbnails = make_thumbnails(
                source, self.sizes, aspects=self.aspects, model=self.model, options=options
            )
            crops = [thumbnail.crop for thumbnail in thumbnails[::format_count]]
        focal_point = saliency.find_focal_point() if saliency and self.needs_focal_point else None
        record = {
            "crops": [crop.record() | shape for crop, shape in zip(crops, shapes, strict=True)],
            "focal_point": focal_point,
            "outputs": [
                item.size._asdict() | {"format": item.format} | shapes[index // format_count]
                for index, item in enumerate(thumbnails)
            ],
        }
        contents = [thumbnail.data for thumbnail in thumbnails]
        return JobOutput(contents, record, [thumbnail.warning for thumbnail in thumbnails])

    def _list_shapes(self) -> list[tuple[str, str]]:
        sizes = [("size", f"{width}x{height or ''}") for width, height in self.sizes]
        return sizes + [("aspect", aspect) for aspect in self.aspects]


def describe_failure(path: str, error: Exception) -> str:
    """Return one line that names the input ``path`` and the cause of its ``error``."""
    if isinstance(error, EyecatchError):
        cause = str(error).removeprefix(f"{path}: ")
    elif isinstance(error, OSError):
        cause = error.strerror or str(error)
    else:  # One unusual image must not end a run over millions.
        cause = "not enough memory" if isinstance(error, MemoryError) else f"unexpected {error!r}"
    return f"{path}: {cause}"


def _hash_value(update: Callable[[Buffer], None], value: object) -> None:
    """Pass a canonical encoding of ``value`` to a hash object's ``update``."""
    update(f"<{type(value).__name__}>".encode())
    if isinstance(value, Weights):  # Its record lists thousands of images, so it is hashed whole.
        _hash_value(update, [value.model, ascii(value.info), value.arrays])
    elif isinstance(value, ArchiveArrays):
        _hash_value(update, value.checksums)
    elif is_dataclass(value):
        _hash_value(
            update,
            [
                getattr(value, field.name)
                for field in fields(value)
                if field.compare or not isinstance(value, Job)
            ],
        )
    elif isinstance(value, Mapping):
        _hash_value(update, sorted(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            _hash_value(update, item)
        update(b"]")
    elif isinstance(value, np.ndarray):
        update(f"{value.dtype}{value.shape}".encode())
        update(np.ascontiguousarray(value).data)
    else:
        update(ascii(value).encode())
