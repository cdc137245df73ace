"""The JPEG images of a report: heat maps, other views of the first screen, and crops."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from eyecatch._shared.geometry import parse_aspect
from eyecatch._shared.types import Box, Size
from eyecatch.io.encode import encode_image
from eyecatch.prediction import rendering
from eyecatch.prediction.cropping import compute_largest_window
from eyecatch.prediction.saliency import Saliency
from eyecatch.thumbnails.planning import Crop, choose_crop

_DEFAULT_ASPECTS = ("1:1", "4:5", "9:16", "16:9", "3:1")
_LARGE_PIXELS, _SMALL_PIXELS = 1_400_000, 500_000
_MAX_SIDE = 16_000
_CROP_SIZE, _THUMBNAIL_SIZE = Size(1200, 360), Size(160, 56)


class Views(NamedTuple):
    """The images of one design."""

    heat_maps: list[bytes]
    """One for each screen."""
    first_screen: dict[str, bytes]
    """Smaller: ``heat``, ``original``, ``fog``, ``contours`` and, if known, ``first_second``."""
    thumbnails: dict[Box, bytes]
    crops: list[tuple[str, Crop, bytes]]


def render_views(
    saliency: Saliency,
    first_second: Saliency | None,
    thumbnail_boxes: Sequence[Box],
    aspects: Sequence[str],
) -> Views:
    """Render all views. Without ``aspects``, a photo gets the usual crops and a design none."""
    heat_maps = []
    for _, screen in saliency.screens:
        image = _load_pixels(screen, _limit_size(screen.size, _LARGE_PIXELS))
        heat_maps.append(_encode_jpeg(rendering.overlay(image, screen.map(image.size))))
    first = saliency.screens[0].saliency
    size = _limit_size(first.size, _SMALL_PIXELS)
    original = _load_pixels(first, size)
    views = {
        "original": original,
        "heat": rendering.overlay(original.copy(), first.map(size)),
        "fog": rendering.fog(original.copy(), first.map(size)),
        "contours": rendering.contours(original.copy(), first.smooth_density()),
    }
    if first_second:
        early_map = first_second.screens[0].saliency.map(size)
        views["first_second"] = rendering.overlay(original.copy(), early_map)

    def render_box(box: Box, bounds: Size, aspect: float) -> bytes:
        return _encode_jpeg(_load_pixels(saliency, compute_largest_window(bounds, aspect), box))

    crops = []
    for aspect in aspects or _DEFAULT_ASPECTS * (saliency.content_type == "photo"):
        crop = choose_crop(saliency, aspect)
        crops.append((aspect, crop, render_box(crop.box, _CROP_SIZE, parse_aspect(aspect))))
    return Views(
        heat_maps,
        {name: _encode_jpeg(view) for name, view in views.items()},
        {box: render_box(box, _THUMBNAIL_SIZE, box.width / box.height) for box in thumbnail_boxes},
        crops,
    )


def _limit_size(size: Size, max_pixels: int) -> Size:
    return size.with_longer_side(min(max(size), _MAX_SIDE)).limit_area(max_pixels)


def _load_pixels(saliency: Saliency, size: Size, box: Box | None = None) -> Image.Image:
    """Return RGB pixels, with any transparency on a contrasting backdrop."""
    pixels = saliency.picture.to_array(size, box=box, resample=Image.Resampling.BICUBIC)
    return Image.fromarray(pixels)


def _encode_jpeg(image: Image.Image) -> bytes:
    return encode_image(image, "jpg")
