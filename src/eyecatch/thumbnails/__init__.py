"""Resizing and encoding the thumbnails of one image."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.geometry import Aspect, Numbers, parse_target_size
from eyecatch._shared.types import Size
from eyecatch.io.arrays import convert_to_uint8
from eyecatch.io.color import convert_to_srgb, resolve_profile
from eyecatch.io.encode import check_output_size, encode_frames, get_output_format
from eyecatch.io.images import ImageSource, open_image
from eyecatch.io.lazy_image import LazyImage, translate_errors
from eyecatch.io.limits import MAX_PIXELS, check_frames
from eyecatch.io.metadata import Metadata
from eyecatch.prediction.cropping import (
    compute_largest_window,
)
from eyecatch.prediction.saliency import Saliency
from eyecatch.thumbnails.planning import (
    AnimationSaliency,
    Crop,
    CropOptions,
    TargetSize,
    plan_crops,
    sample_frames,
)
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

__all__ = ["CropOptions", "Thumbnail", "make_thumbnails"]

_DECODE_MARGIN = 1.25  # A JPEG's scaled decode stops at this multiple of a thumbnail's size.
_DEFAULT_SUFFIXES = {"JPEG": "jpg", "MPO": "jpg", "TIFF": "tif", "HEIF": "heic"}
_DEFAULT_SUFFIXES |= {name: name.lower() for name in ("WEBP", "GIF", "AVIF", "BMP", "PPM", "JXL")}


class _ThumbnailFields(NamedTuple):
    crop: Crop
    size: Size
    data: bytes


class Thumbnail(_ThumbnailFields):
    """An encoded crop. It unpacks as ``(crop, size, data)``.

    Attributes
    ----------
    crop
        The window in the image; for a document, that of the first page.
    size
        The (width, height) of the encoded image.
    data
        The content of the file.
    format
        The file's suffix, such as ``"jpg"``.
    warning
        One line that names what the source has and this file lacks, or None.

    Examples
    --------
    >>> (thumbnail,) = make_thumbnails("photo.jpg", ["320x180"])
    >>> thumbnail.size, thumbnail.format, thumbnail.warning
    (Size(width=320, height=180), 'jpg', None)
    """

    format: str = ""
    warning: str | None = None


class _View(NamedTuple):
    """One frame of one thumbnail, before it is encoded."""

    crop: Crop
    pixels: NDArray[Any]
    profile: bytes | None
    duration: int


def make_thumbnails(
    image: ImageSource | Saliency,
    sizes: Sequence[Numbers | TargetSize] = (),
    *,
    aspects: Sequence[Aspect] = (),
    model: ModelLike = DEFAULT_MODEL,
    options: CropOptions | None = None,
) -> list[Thumbnail]:
    """Make a thumbnail of each of ``sizes``, then a full-resolution crop of each of ``aspects``.

    All come from one prediction, and are in display orientation. They keep frames, pages, alpha,
    bit depth, color profile, resolution, copyright and creator, as far as their format can store
    them, and no other metadata.

    Parameters
    ----------
    image
        Any source that `predict` accepts, or its result, which is then not predicted again.
    sizes
        Output sizes, as ``"320x180"`` or ``(320, 180)``. A width alone, as ``"640x"`` or
        ``(640, None)``, resizes the whole image.
    aspects
        Aspect ratios, as ``"16:9"`` or a number.
    model
        As in `predict`.
    options
        How to choose and encode the crops.

    Returns
    -------
    list of Thumbnail
        For each size and aspect, one in each format of ``options``.

    Raises
    ------
    InputError
        If the image cannot be read, or a size, an aspect or a constraint is invalid.

    Examples
    --------
    >>> options = CropOptions(format=("webp", "jpg"))
    >>> thumbnails = make_thumbnails("photo.jpg", ["64x48", "320x"], options=options)
    >>> [(thumbnail.size.width, thumbnail.format) for thumbnail in thumbnails]
    [(64, 'webp'), (64, 'jpg'), (320, 'webp'), (320, 'jpg')]
    """
    options, model = options or CropOptions(), get_model(model)
    saliency = image if isinstance(image, Saliency) else None
    source = image.picture if isinstance(image, Saliency) else open_image(image)
    if source.is_animated and not isinstance(saliency, AnimationSaliency):
        saliency = None
    targets = [parse_target_size(size) for size in sizes]
    suffixes = options.suffixes or [_DEFAULT_SUFFIXES.get(source.format or "", "png")]
    plan_frame = partial(plan_crops, targets=targets, aspects=aspects, model=model, options=options)
    plan = plan_frame(source, saliency)
    for _, size in plan:
        for suffix in suffixes:
            check_output_size(size, suffix)
    if any(_stores_frames(suffix, source) for suffix in suffixes):
        frames = source.iter_frames()
        _check_output_frames(source, source.frame_count * sum(math.prod(size) for _, size in plan))
    else:
        frames = sample_frames(source) if source.is_animated else iter([source])
    views: list[list[_View]] = []
    pixel_count = 0
    for frame in frames:
        plan = plan_frame(frame, None) if views and not source.is_animated else plan
        views.append(_render_views(frame, plan))
        if frame is not source:  # A window at full resolution is a view of the whole frame.
            views[-1] = [view._replace(pixels=view.pixels.copy()) for view in views[-1]]
            pixel_count += sum(math.prod(size) for _, size in plan)
            _check_output_frames(source, pixel_count)
    metadata = source.read_metadata()
    return [
        _encode_views(target_views, suffix, source, metadata, options.quality)
        for target_views in zip(*views, strict=True)
        for suffix in suffixes
    ]


def _check_output_frames(source: LazyImage, pixel_count: int) -> None:
    """Bound the memory of the resized frames, which are all held until they are encoded."""
    with translate_errors(f"{source.name}: the thumbnails"):
        check_frames(source.frame_count, pixel_count, MAX_PIXELS)


def _stores_frames(suffix: str, source: LazyImage) -> bool:
    """Return whether ``source`` has several frames, and the format can store them all."""
    storage = get_output_format(suffix).frames
    is_compatible = storage == "pages" or (storage == "animation" and source.is_animated)
    return source.frame_count > 1 and is_compatible


def _render_views(frame: LazyImage, plan: Sequence[tuple[Crop, Size]]) -> list[_View]:
    """Resize each window, from one decode at the scale that the most detailed one needs."""
    fitted_sizes = [
        compute_largest_window(size, crop.box.width / crop.box.height) if crop.padded else size
        for crop, size in plan
    ]
    reductions = [
        min(crop.box.width / size.width, crop.box.height / size.height)
        for (crop, _), size in zip(plan, fitted_sizes, strict=True)
    ]
    views, duration = [], round(frame.header.info.get("duration") or 0)
    for (crop, size), fitted_size in zip(plan, fitted_sizes, strict=True):
        pixels = frame.render(crop.box, fitted_size, min(reductions) / _DECODE_MARGIN)
        pixels, profile = resolve_profile(_pad_pixels(pixels, size), frame.header.profile)
        views.append(_View(crop, pixels, profile, duration))
    return views


def _pad_pixels(pixels: NDArray[Any], size: Size) -> NDArray[Any]:
    """Center ``pixels`` on the median color of the edges that the padding touches."""
    height, width, channel_count = pixels.shape
    if (width, height) == size:
        return pixels
    edges = pixels[:, [0, -1]] if width < size.width else pixels[[0, -1]]
    canvas = np.empty((size.height, size.width, channel_count), pixels.dtype)
    canvas[:] = np.median(edges, axis=(0, 1))
    left, top = (size.width - width) // 2, (size.height - height) // 2
    canvas[top : top + height, left : left + width] = pixels
    return canvas


def _encode_views(
    views: Sequence[_View], suffix: str, source: LazyImage, metadata: Metadata, quality: int | None
) -> Thumbnail:
    if len(views) > 1 and not _stores_frames(suffix, source):
        views = [_choose_still(views) if source.is_animated else views[0]]
    frames, profile = [view.pixels for view in views], views[0].profile
    if any(view.profile != profile for view in views):  # The encoders take one profile per file.
        frames = [convert_to_srgb(convert_to_uint8(view.pixels), view.profile) for view in views]
        profile = None
    durations = [view.duration for view in views] if source.is_animated and views[1:] else None
    metadata = metadata._replace(profile=profile, durations=durations)
    data, dropped = encode_frames(frames, suffix, metadata, quality)
    if source.header.encoding.is_hdr:
        dropped.insert(0, "HDR (tone-mapped)")
    if (dropped_count := source.frame_count - len(views)) > 0:
        unit = "frames" if source.is_animated else "pages"
        dropped.insert(0, f"{dropped_count} of {source.frame_count} {unit}")
    thumbnail = Thumbnail(views[0].crop, Size(*frames[0].shape[1::-1]), data)
    thumbnail.format = suffix
    thumbnail.warning = f"dropped in the {suffix} output: {', '.join(dropped)}" if dropped else None
    return thumbnail


def _choose_still(views: Sequence[_View]) -> _View:
    """Return the first frame with at least half the highest contrast, which skips a fade-in."""
    contrasts = np.array([view.pixels[::4, ::4].std(axis=(0, 1)).max() for view in views])
    return views[int(np.argmax(contrasts >= contrasts.max() / 2))]
