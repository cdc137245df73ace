"""The only module that decodes image files, to arrays shaped (height, width, 1 to 4 channels)."""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image

from eyecatch.errors import ImageError
from eyecatch.io import headers
from eyecatch.io.color import convert_cmyk
from eyecatch.io.headers import EncodedImage, Header

type Frame = tuple[Header, partial[NDArray[Any]]]
"""A frame's header, and a function that decodes it until the next frame is requested."""

_END_OF_JPEG = b"\xff\xd9"
_ARITHMETIC_JPEG_FRAME = re.compile(rb"\xff[\xc9\xca]\0[\x0b\x11\x14]\x08")


def decode_image(
    source: EncodedImage, header: Header, factor: int = 1, page_index: int = 0
) -> NDArray[Any]:
    """Decode one frame in its stored sample type, reduced by ``factor`` if it is scalable."""
    decoder, *alternatives = header.decoders
    try:
        match decoder:
            case "simplejpeg":
                return _decode_jpeg(headers.read_bytes(source), header, factor)
            case "kornia":
                return _decode_png(headers.read_bytes(source), header)
            case "vips":
                return _decode_with_vips(source, header, factor, page_index)
            case "heif":
                return _decode_heif(source)
            case "jxl":
                return _decode_jxl(headers.read_bytes(source), header)
        with headers.open_with_pillow(source, header.format) as image:
            if page_index:
                image.seek(page_index)
            return convert_pillow_image(image, header)
    except Exception:
        if not alternatives:
            raise
    return decode_image(source, header._replace(decoders=tuple(alternatives)), factor, page_index)


def _decode_jpeg(data: bytes, header: Header, factor: int) -> NDArray[Any]:
    """Decode a gray or color JPEG. Any warning of libjpeg's is an error."""
    # With an end marker added, libjpeg warns only if a Huffman-coded scan is incomplete.
    if not data.endswith(_END_OF_JPEG) and not _ARITHMETIC_JPEG_FRAME.search(data, 0, 1 << 18):
        data += _END_OF_JPEG
    if (color_space := simplejpeg.decode_jpeg_header(data)[2]) in ("CMYK", "YCCK"):
        raise ValueError("simplejpeg does not handle Adobe's inverted CMYK")
    # simplejpeg selects the smallest multiple of 1/8 that gives at least this size.
    width, height = (math.ceil(side / factor) * (factor > 1) for side in header.size)
    mode = "GRAY" if color_space == "Gray" else "RGB"
    pixels: NDArray[Any] = simplejpeg.decode_jpeg(data, mode, min_width=width, min_height=height)
    return pixels


def _decode_png(data: bytes, header: Header) -> NDArray[Any]:
    import kornia_rs

    shape, mode = (header.size.height, header.size.width), "rgba" if header.has_alpha else "rgb"
    return np.asarray(kornia_rs.io.decode_image_png_u8(data, shape, mode))


def _decode_with_vips(
    source: EncodedImage, header: Header, factor: int, page_index: int
) -> NDArray[Any]:
    options: dict[str, Any] = {"shrink": factor} if header.format == "JPEG" else {}
    if header.format == "TIFF":
        # A header from Pillow has the oriented size, and no orientation.
        options = {"page": page_index, "autorotate": header.orientation == 1}
    image = headers.open_with_vips(source, header.format, **options)
    try:
        return convert_vips_image(image, header)
    finally:
        image.invalidate()  # Marks the cached operations that depend on it for removal.


def _decode_heif(source: EncodedImage) -> NDArray[Any]:
    from pillow_heif import open_heif

    return np.atleast_3d(np.array(open_heif(headers.read_bytes(source), convert_hdr_to_8bit=False)))


def _decode_jxl(data: bytes, header: Header) -> NDArray[Any]:
    from imagecodecs import jpegxl_decode

    pixels = np.atleast_3d(jpegxl_decode(data, 0, planar=False))
    if header.info.get("is_gray"):
        pixels = pixels[..., : 1 + header.has_alpha]
    pixels = pixels[..., : 3 + header.has_alpha]  # Further channels hold depth or spot colors.
    if header.bit_depth in (8, 16) and pixels.dtype.kind == "u":
        return pixels
    white = 1 if pixels.dtype.kind == "f" else 2**header.bit_depth - 1
    scaled = pixels.clip(0, white).astype(np.float32) * np.float32(65535 / white)
    return np.asarray(scaled.round(), np.uint16)


def iter_frames(source: EncodedImage, header: Header) -> Iterator[Frame]:
    """Yield the frames of an animation or the pages of a document, in order."""
    if header.format == "GIF" and "vips" in header.decoders:
        import pyvips

        strip = headers.open_with_vips(source, "GIF", n=-1)
        region, (width, height) = pyvips.Region.new(strip), header.size
        for index, duration in enumerate(strip.get("delay")):
            data = np.frombuffer(region.fetch(0, index * height, width, height), np.uint8)
            yield (
                header._replace(info={"duration": duration}),
                partial(data.reshape, height, width, -1),
            )
    elif header.format == "TIFF" and "compression" not in header.info:  # Pillow cannot open it.
        for index in range(header.frame_count):
            page = headers.read_vips_header(
                headers.open_with_vips(source, "TIFF", page=index), "TIFF"
            )
            yield page, partial(decode_image, source, page, 1, index)
    else:
        with headers.open_with_pillow(source, header.format) as image:
            for frame_header, decode in iter_pillow_frames(image, header):
                if header.format == "TIFF" and "vips" in frame_header.decoders:
                    decode = partial(decode_image, source, frame_header, 1, image.tell())
                yield frame_header, decode


def iter_pillow_frames(image: Any, header: Header) -> Iterator[Frame]:
    """Yield the frames of a PIL image, leaving it at the last one."""
    for index in headers.list_frame_indices(image):
        image.seek(index)
        if header.format == "TIFF":
            frame_header = headers.read_tiff_page_header(image)
        elif header.format == "HEIF":
            frame_header = headers.read_pillow_header(image, count_frames=False)
        else:
            image.load()  # WebP and AVIF report a frame's duration once it is decoded.
            frame_header = header._replace(info={"duration": image.info.get("duration", 0)})
        yield frame_header, partial(convert_pillow_image, image, frame_header)


def convert_pillow_image(image: Image.Image, header: Header) -> NDArray[Any]:
    """Return the pixels of a PIL image of any mode."""
    if image.mode == "CMYK":
        return convert_cmyk(np.asarray(image), header.profile)
    if not image.mode.startswith(("I", "F")):
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" * image.has_transparency_data
        return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    values, tags = np.atleast_3d(np.asarray(image)), getattr(image, "tag_v2", {})
    if image.mode == "I" and values.min() >= 0 and values.max() < 2**16:
        values = values.astype(np.uint16)  # Pillow stores 16-bit PGM in 32 bits.
    if header.bit_depth == 12 and tags:
        values = values << 4
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # WhiteIsZero.
        values = 1 - values if image.mode == "F" else ~values
    if "transparency" in image.info:
        values = np.dstack([values, (values != image.info["transparency"]) * np.uint16(65535)])
    return values


def convert_vips_image(image: Any, header: Header) -> NDArray[Any]:
    """Return the pixels of a ``pyvips.Image``."""
    if image.interpretation not in ("b-w", "grey16", "srgb", "rgb16", "rgb", "cmyk", "multiband"):
        image = image.colourspace("rgb16")  # For example Lab, or linear float color.
    pixels: NDArray[Any] = np.atleast_3d(image.numpy())
    if image.interpretation == "cmyk":
        return convert_cmyk(pixels, header.profile)
    if pixels.shape[2] > 4:
        raise ImageError(f"expected 1 to 4 channels, not {pixels.shape[2]}")
    return pixels
