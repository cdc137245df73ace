"""From a crop query to a response, for uploads and for files below the root alike."""

import json
import math
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import quote

from starlette.responses import Response

from eyecatch._shared.geometry import parse_target_size
from eyecatch._shared.types import Size
from eyecatch.io.lazy_image import LazyImage
from eyecatch.prediction.saliency import Saliency
from eyecatch.service.schema import CropQuery
from eyecatch.thumbnails import Thumbnail, make_thumbnails

MEDIA_TYPES = {
    "jpg": "image/jpeg",
    "png": "image/png",
    "webp": "image/webp",
    "avif": "image/avif",
    "gif": "image/gif",
}


def compute_max_output_size(image: LazyImage, query: CropQuery) -> Size:
    """Return a size that the result does not exceed, from the image's header alone."""
    if query.size is None:
        # Padding fits the largest window of the aspect too, so no side grows.
        return image.size
    width, height = parse_target_size(query.size)
    size = Size(width, height or math.ceil(width * image.size.height / image.size.width))
    return size if query.upscale else Size(*map(min, size, image.size, strict=True))


def count_crop_pixels(image: LazyImage, query: CropQuery) -> int:
    """Return the pixels in one frame of the image or all of the result, whichever is more."""
    frame_count = image.frame_count if image.is_animated and query.format != "jpg" else 1
    output_pixels = math.prod(compute_max_output_size(image, query)) * frame_count
    return max(math.prod(image.size), output_pixels)


def make_thumbnail(source: LazyImage | Saliency, query: CropQuery, suffix: str) -> Thumbnail:
    """Crop ``source`` as ``query`` says, and encode it in the format of ``suffix``."""
    options = replace(
        query.to_options(), format=suffix, quality=query.quality, upscale=query.upscale
    )
    sizes, aspects = ([query.size], []) if query.size else ([], [str(query.aspect)])
    return make_thumbnails(
        source, sizes, aspects=aspects, model=query.load_model(), options=options
    )[0]


def create_crop_response(
    thumbnail: Thumbnail, source_name: str, disposition: str, **extra_fields: object
) -> Response:
    """Build the response, with ``extra_fields`` in ``X-Crop`` beside the crop's own."""
    width, height = thumbnail.size
    name = quote(f"{PurePath(source_name).stem}-{width}x{height}.{thumbnail.format}", safe="")
    headers = {
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{name}",
        "X-Crop": json.dumps(thumbnail.crop.record() | extra_fields),
    }
    if thumbnail.warning:
        headers["X-Warning"] = thumbnail.warning
    return Response(thumbnail.data, headers=headers, media_type=MEDIA_TYPES[thumbnail.format])
