"""Validation, depth conversion and resizing of pixel arrays shaped (height, width, channels)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.Image import Resampling

from eyecatch._shared.types import Pixels, Size
from eyecatch.errors import ImageError
from eyecatch.ops.normalize import to_uint8
from eyecatch.ops.threads import MIN_THREADED_PIXELS, process_strips

_STRIP_VALUES = 1 << 18  # A strip of rows of this size stays in the processor's cache.
_RESIZE_STRIP_VALUES = 1 << 20
_SIMD_FILTERS = {
    "BOX": "box",
    "BILINEAR": "bilinear",
    "BICUBIC": "catmull_rom",
    "LANCZOS": "lanczos3",
}
PILLOW_MODES = ("L", "LA", "RGB", "RGBA")
# Up to these sizes, Pillow is nearly as fast. Its rounding is what the models were tuned on.
_MAX_PILLOW_PIXELS, _MAX_PILLOW_OUTPUT_SIDE = 1 << 18, 256
_MIN_FLOAT, _MAX_FLOAT = -1e-4, 1 + 1e-4


def check_image_array(array: NDArray[Any]) -> None:
    """Raise `ImageError` unless ``array`` has the shape and the data type of an image."""
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise ImageError(
            f"expected shape (height, width) or (height, width, 1 to 4 channels), not {array.shape}"
        )
    if array.dtype.kind not in "buif":
        raise ImageError(f"expected integers or floats, not {array.dtype}")


def normalize_samples(values: NDArray[Any]) -> NDArray[Any]:
    """Check the range of ``values``, and return them as uint16 if they are, or else as uint8."""
    if values.dtype == np.uint8:
        return values
    maximum, white = _check_range(values), _get_white_level(values)
    if 0 < maximum < white // 255:  # 8-bit values in a wider type would give an empty map.
        raise ImageError(
            f"{values.dtype} is read as 0 to {white}, so values up to {maximum} are all black; "
            "convert the image to 8 bits (uint8)"
        )
    is_16_bit = values.dtype.name == "uint16"
    return values.astype(np.uint16, copy=False) if is_16_bit else convert_to_uint8(values)


def convert_to_uint8(values: NDArray[Any]) -> Pixels:
    """Scale integers by their type's range and floats from [0, 1], one strip of rows at a time."""
    if values.dtype == np.uint8:
        return values
    white, row_count = _get_white_level(values), max(1, _STRIP_VALUES // values[0].size)
    result = np.empty(values.shape, np.uint8)

    def convert_strip(span: slice) -> None:
        result[span] = to_uint8(values[span] / np.float32(white))

    process_strips(convert_strip, len(values), row_count, math.prod(values.shape[:2]))
    return result


def _get_white_level(values: NDArray[Any]) -> int:
    return int(np.iinfo(values.dtype).max) if values.dtype.kind in "ui" else 1


def _check_range(values: NDArray[Any]) -> Any:
    """Return the maximum of ``values``, or raise `ImageError` if one is out of range."""
    minimum, maximum = values.min(), values.max()
    if values.dtype.kind == "i" and minimum < 0:
        raise ImageError(f"integer values must not be negative, but one is {minimum}")
    if values.dtype.kind == "f" and not _MIN_FLOAT <= minimum <= maximum <= _MAX_FLOAT:
        raise ImageError(
            f"floats must be in [0, 1] and not NaN, but range from {minimum:g} to {maximum:g}; "
            "scale them, or convert to uint8"
        )
    return maximum


def resize_pixels(
    pixels: NDArray[Any], size: Size, box: Sequence[float], resample: Resampling, gap: float
) -> NDArray[Any]:
    """Resample the region ``box`` of ``pixels`` to ``size``. The result may be a view.

    Block averaging comes first, and stops at ``gap`` times ``size``. With ``gap`` infinite,
    Lanczos also accepts 16-bit pixels.
    """
    if pixels.strides[2] < 0 and pixels.shape[2] == 3:  # Copying reversed channels is slow.
        return resize_pixels(pixels[..., ::-1], size, box, resample, gap)[..., ::-1]
    x, y, width, height = box
    block = max(1, int(width / size.width / gap)), max(1, int(height / size.height / gap))
    if block != (1, 1):
        columns, rows = _compute_support(x, width, size[0]), _compute_support(y, height, size[1])
        pixels = reduce_blocks(pixels[rows, columns], block)
        x, y = (x - columns.start) / block[0], (y - rows.start) / block[1]
    # libvips rounds the size of a reduced JPEG down, so the box can exceed it by a fraction.
    x, y = min(x, pixels.shape[1] - 0.5), min(y, len(pixels) - 0.5)
    width = min(width / block[0], pixels.shape[1] - x)
    height = min(height / block[1], len(pixels) - y)
    if (width, height) == size and x % 1 == y % 1 == 0:
        return pixels[int(y) : int(y + height), int(x) : int(x + width)]
    is_small = width * height <= _MAX_PILLOW_PIXELS and resample != Resampling.LANCZOS
    favors_speed = gap == 1 and max(size) > _MAX_PILLOW_OUTPUT_SIDE
    if (is_small and not favors_speed) or resample.name not in _SIMD_FILTERS:
        # Pillow copies its input, so it gets only the pixels that the kernel reads.
        columns, rows = _compute_support(x, width, size[0]), _compute_support(y, height, size[1])
        region, x, y = convert_to_pil(pixels[rows, columns]), x - columns.start, y - rows.start
        edges = (x, y, min(x + width, region.width), min(y + height, region.height))
        return convert_from_pil(region.resize(size, resample, edges))
    return _convolve(pixels, size, (x, y, width, height), resample)


def _convolve(
    pixels: NDArray[Any], size: Size, box: Sequence[float], resample: Resampling
) -> NDArray[Any]:
    """Resize with SIMD instructions, in strips, as the library copies its input."""
    import cykooz_resizer as resizer

    x, y, width, height = box
    pixel_type = resizer.PixelType[f"U{8 * pixels.itemsize}x{pixels.shape[2]}".removesuffix("x1")]
    algorithm = resizer.ResizeAlg.convolution(resizer.FilterType[_SIMD_FILTERS[resample.name]])
    lobe_count, scale = 0 if resample == Resampling.BOX else 3, height / size.height
    if width < pixels.shape[1] / 2:  # Otherwise whole rows are copied faster.
        columns = _compute_support(x, width, size.width)
        pixels, x = pixels[:, columns], x - columns.start
    # Strips overlap by the kernel's radius, so they are several times as high.
    row_count = max(1 + 8 * lobe_count, int(_RESIZE_STRIP_VALUES / (pixels[0].size * scale)))
    result = np.empty((size.height, size.width, pixels.shape[2]), pixels.dtype)

    def resize_strip(span: slice) -> None:
        strip, top = result[span], y + span.start * scale
        rows = _compute_support(top, len(strip) * scale, len(strip), lobe_count)
        region, top = pixels[rows], top - rows.start
        crop_box = resizer.CropBox(x, top, width, min(len(strip) * scale, len(region) - top))
        source = resizer.ImageData(region.shape[1], len(region), pixel_type, _pack_pixels(region))
        target = resizer.ImageData(size.width, len(strip), pixel_type)
        options = resizer.ResizeOptions(algorithm, crop_box=crop_box)
        resizer.Resizer().resize(source, target, options)
        strip[:] = np.frombuffer(target.get_buffer(), pixels.dtype).reshape(strip.shape)

    process_strips(resize_strip, size.height, row_count, max(width * height, math.prod(size)))
    return result


def _pack_pixels(pixels: NDArray[Any]) -> bytes:
    if pixels.itemsize == 1 and pixels.strides[1] != pixels.shape[2]:
        return convert_to_pil(pixels).tobytes()
    return np.ascontiguousarray(pixels).tobytes()


def _compute_support(start: float, length: float, output_length: int, lobe_count: int = 3) -> slice:
    """Return the source indices that a kernel reads for the given interval."""
    radius = lobe_count * max(1, length / output_length)
    return slice(max(0, math.floor(start - radius)), math.ceil(start + length + radius))


def reduce_blocks(pixels: Pixels, block: tuple[int, int]) -> Pixels:
    """Average ``pixels`` over blocks of the given width and height. The last ones are partial."""
    height, width, _ = pixels.shape
    size = Size(width // block[0], height // block[1])
    if width * height <= _MAX_PILLOW_PIXELS or not min(size):
        return convert_from_pil(convert_to_pil(pixels).reduce(block))
    right, bottom = size.width * block[0], size.height * block[1]
    result = _convolve(pixels, size, (0, 0, right, bottom), Resampling.BOX)
    if right < width:
        result = np.hstack([result, reduce_blocks(pixels[:bottom, right:], block)])
    return np.vstack([result, reduce_blocks(pixels[bottom:], block)]) if bottom < height else result


def drop_opaque_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return ``pixels`` without their alpha channel if all are opaque, as in most screenshots."""
    if pixels.shape[2] % 2:
        return pixels
    if pixels.shape[2] == 2 or pixels.dtype != np.uint8 or pixels.strides[1:] != (4, 1):
        is_opaque = pixels[..., -1].min() == _get_white_level(pixels)
        return pixels[..., :-1].copy() if is_opaque else pixels
    if pixels.view("<u4").min() >> 24 < 255:
        return pixels
    # Pillow packs the channels several times faster than NumPy.
    result = np.empty((*pixels.shape[:2], 3), np.uint8)
    row_count = max(1, _STRIP_VALUES // pixels[0].size)
    for top in range(0, len(pixels), row_count):
        packed = convert_to_pil(pixels[top : top + row_count]).tobytes("raw", "RGB")
        result[top : top + row_count] = np.frombuffer(packed, np.uint8).reshape(
            -1, *result.shape[1:]
        )
    return result


def convert_to_pil(pixels: NDArray[Any]) -> Image.Image:
    """Return 8-bit ``pixels`` as a PIL image of mode L, LA, RGB or RGBA, or 16-bit gray as I;16."""
    # NumPy copies quickly only in memory order, so Pillow reorders transposed and mirrored views.
    if abs(pixels.strides[0]) < abs(pixels.strides[1]):
        return convert_to_pil(pixels.swapaxes(0, 1)).transpose(Image.Transpose.TRANSPOSE)
    if pixels.strides[1] < 0:
        return convert_to_pil(pixels[:, ::-1]).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if pixels.shape[2] == 3 and pixels.strides[2] != 1:  # Planar or reversed channels.
        return Image.merge("RGB", [convert_to_pil(pixels[..., i : i + 1]) for i in range(3)])
    height, width, channel_count = pixels.shape
    if channel_count == 3 and height * width >= MIN_THREADED_PIXELS:  # Only RGB needs a copy.
        image = Image.new("RGB", (width, height), None)

        def paste_strip(span: slice) -> None:
            image.paste(convert_to_pil(pixels[span]), (0, span.start))

        row_count = max(1, _RESIZE_STRIP_VALUES // pixels[0].size)
        process_strips(paste_strip, height, row_count, height * width)
        return image
    mode = PILLOW_MODES[channel_count - 1] if pixels.itemsize == 1 else "I;16"
    return Image.frombuffer(mode, (width, height), np.ascontiguousarray(pixels), "raw", mode, 0, 1)


def convert_from_pil(image: Image.Image) -> Pixels:
    """Return the pixels of an 8-bit PIL image, shaped (height, width, channels)."""
    return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)
