"""Choosing the window and the output size of each thumbnail of an image."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from eyecatch._shared.geometry import Aspect, Numbers, check_zoom, parse_aspect
from eyecatch._shared.types import Box, Size
from eyecatch.errors import InputError
from eyecatch.io.encode import get_output_format
from eyecatch.io.images import ImageSource, open_image
from eyecatch.io.lazy_image import LazyImage
from eyecatch.io.limits import check_size
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.prediction.cropping import (
    CannotKeepError,
    compute_largest_window,
    format_object_position,
)
from eyecatch.prediction.inference import predict
from eyecatch.prediction.saliency import Saliency
from eyecatch.zoo.model import Detections
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

type TargetSize = tuple[int, int | None]

_PAD_STEPS = 8
_SAMPLED_FRAME_COUNT = 8


@dataclass(frozen=True, kw_only=True)
class CropOptions:
    """How `make_thumbnails` chooses and encodes crops.

    Parameters
    ----------
    keep, focus, zoom
        As in `Saliency.crop`.
    pad
        If a crop would contain less than this share of attention, widen it and add padding.
    format
        A suffix such as ``"webp"``, or several. The default is the image's own format, or PNG.
    quality
        From 1 to 100, for lossy formats.
    upscale
        If false, a thumbnail is at most as large as its window in the image.

    Raises
    ------
    InputError
        If ``zoom``, ``pad`` or ``quality`` is out of range, or a format is unknown.

    Examples
    --------
    >>> options = CropOptions(format="webp", quality=80)
    >>> make_thumbnails("photo.jpg", ["64x64"], options=options)[0].data[8:12]
    b'WEBP'
    """

    keep: Sequence[Numbers] = ()
    focus: Numbers | None = None
    zoom: float = 1
    pad: float | None = None
    format: str | Sequence[str] | None = None
    quality: int | None = None
    upscale: bool = True

    def __post_init__(self) -> None:
        check_zoom(self.zoom)
        if self.pad is not None and not 0 <= self.pad <= 1:
            raise InputError(f"pad must be a share of attention, from 0 to 1, not {self.pad}")
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise InputError(f"quality must be from 1 to 100, not {self.quality}")
        for suffix in self.suffixes:
            get_output_format(suffix)

    @property
    def suffixes(self) -> list[str]:
        """The distinct values of ``format``, in lowercase and without dots."""
        formats = [self.format] if isinstance(self.format, str) else self.format or []
        return list(dict.fromkeys(suffix.lower().removeprefix(".") for suffix in formats if suffix))


class Crop(NamedTuple):
    """A window in the image."""

    box: Box
    kept: float
    """The share of attention inside ``box``."""
    object_position: str
    """The CSS value that shows it under ``object-fit: cover``."""
    padded: bool
    """Whether ``box`` has another aspect than was asked for, and is to be padded."""

    def record(self) -> dict[str, Any]:
        """Return the crop as JSON values."""
        return {**self._asdict(), "box": list(self.box), "kept": round(self.kept, 4)}


class AnimationSaliency(Saliency):
    """The mean attention over an animation's frames."""


def predict_for_crop(image: ImageSource, model: ModelLike = DEFAULT_MODEL) -> Saliency:
    """Return the prediction on which `make_thumbnails` chooses its windows.

    It is `predict`, except that an animation gives the mean over evenly spaced frames. The
    decoded pixels stay cached for `make_thumbnails`.
    """
    source = open_image(image)
    if not source.is_animated:
        return predict(source, model)
    results = [predict(frame, model) for frame in sample_frames(source)]
    results = [result for result in results if result.grid.any()] or results[:1]
    grid_size = Size(*results[0].grid.shape[::-1])
    density = np.mean([result.density(grid_size) for result in results], axis=0)
    detections = [result.detections for result in results if result.has_detector]
    return AnimationSaliency(
        source,
        normalize_min_max(density),
        log_prior=get_model(model).get_log_prior() if results[0].grid.any() else None,
        detect=partial(_merge_frame_detections, detections) if detections else None,
    )


def _merge_frame_detections(detections: Sequence[Detections]) -> Detections:
    faces, text, object_grids = zip(*detections, strict=True)
    return Detections(np.vstack(faces), np.vstack(text), np.max(object_grids, axis=0))


def sample_frames(image: LazyImage) -> Iterator[LazyImage]:
    step = max(1, math.ceil((image.frame_count - 1) / (_SAMPLED_FRAME_COUNT - 1)))
    return islice(image.iter_frames(), 0, None, step)


def plan_crops(
    image: LazyImage,
    saliency: Saliency | None,
    targets: Sequence[TargetSize],
    aspects: Sequence[Aspect],
    model: ModelLike,
    options: CropOptions,
) -> list[tuple[Crop, Size]]:
    """Return the window and the output size of each of ``targets`` and ``aspects``."""
    plan, crops = [], {}
    for width, height in targets:
        if height is None:
            crop = _get_whole_crop(image.size)
            height = max(1, round(width * image.size.height / image.size.width))
        else:
            saliency = saliency or predict_for_crop(image, model)
            if width / height not in crops:
                crops[width / height] = choose_crop(saliency, (width, height), options)
            crop = crops[width / height]
        size = Size(width, height)
        scale = min(width / crop.box.width, height / crop.box.height)
        if not options.upscale and scale > 1:
            size = size.scaled(1 / scale) if crop.padded else Size(*crop.box[2:])
        plan.append((crop, size))
    for aspect in aspects:
        saliency = saliency or predict_for_crop(image, model)
        crop = choose_crop(saliency, aspect, options)
        window = compute_largest_window(image.size, parse_aspect(aspect))
        plan.append((crop, window if crop.padded else Size(*crop.box[2:])))
    for _, size in plan:
        check_size(size)
    return plan


def _get_whole_crop(size: Size) -> Crop:
    box = Box(0, 0, *size)
    return Crop(box, 1.0, format_object_position(box, size), padded=False)


def choose_crop(
    saliency: Saliency, aspect: Aspect | TargetSize, options: CropOptions | None = None
) -> Crop:
    """Return the crop of ``aspect``, or with ``options.pad`` the nearest one that keeps enough.

    A width alone, ``(640, None)``, gives the whole image.
    """
    if isinstance(aspect, tuple) and None in aspect:
        return _get_whole_crop(saliency.size)
    options = options or CropOptions()
    size, target_aspect = saliency.size, parse_aspect(aspect)
    target_window, image_aspect = compute_largest_window(size, target_aspect), size[0] / size[1]

    def crop_to_aspect(aspect: float, zoom: float = 1) -> Crop:
        box = saliency.crop(aspect, keep=options.keep, focus=options.focus, zoom=zoom)
        padded = compute_largest_window(size, aspect) != target_window
        return Crop(box, saliency.share(box), format_object_position(box, size), padded)

    try:
        if options.pad is None:
            return crop_to_aspect(target_aspect, options.zoom)
        steps = np.geomspace(target_aspect, image_aspect, _PAD_STEPS, endpoint=False)
        for candidate in [(target_aspect, options.zoom), *((step, 1) for step in steps)]:
            with suppress(CannotKeepError):
                if (crop := crop_to_aspect(*candidate)).kept >= options.pad:
                    return crop
        return crop_to_aspect(image_aspect)
    except InputError as error:
        raise type(error)(f"{saliency.picture.name}: {error}") from error
