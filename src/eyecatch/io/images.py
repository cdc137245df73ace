"""Opening any image source: a file, bytes, a stream, an array, or a PIL or pyvips image."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from eyecatch._shared.types import Size
from eyecatch.errors import ImageError
from eyecatch.io import arrays, decode, headers
from eyecatch.io.formats import identify_format
from eyecatch.io.headers import Header
from eyecatch.io.lazy_image import DecodedImage, LazyImage, translate_errors
from eyecatch.io.limits import check_size

if TYPE_CHECKING:
    import pyvips

type ImageSource = (
    str
    | os.PathLike[str]
    | bytes
    | IO[bytes]
    | Image.Image
    | pyvips.Image
    | NDArray[Any]
    | LazyImage
)

_VIPS_LOADER_FORMATS = {"jpeg": "JPEG", "png": "PNG", "webp": "WEBP", "gif": "GIF", "tiff": "TIFF"}


def open_image(source: ImageSource, *, bgr: bool = False) -> LazyImage:
    """Open an image. Only the header of a file is read; pixels are decoded on demand.

    Parameters
    ----------
    source
        A path, bytes, a binary file, a PIL or pyvips image, or a NumPy array.
    bgr
        Whether an array has OpenCV's channel order.

    Returns
    -------
    LazyImage

    Raises
    ------
    ImageError
        If ``source`` is missing, is not an image, or exceeds the size limits.

    Examples
    --------
    >>> open_image("photo.jpg").to_array(Size(64, 48)).shape
    (48, 64, 3)
    """
    if isinstance(source, LazyImage):
        return source
    if isinstance(source, str | os.PathLike):
        return _FileImage(source if isinstance(source, Path) else Path(source), os.fspath(source))
    if isinstance(source, np.ndarray):
        return _open_array(source, bgr)
    if isinstance(source, Image.Image):
        return _PillowImage(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return _FileImage(bytes(source), "the bytes")
    if isinstance(source, getattr(sys.modules.get("pyvips"), "Image", ())):
        return _VipsImage(source)
    if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        name = str(getattr(source, "name", "the file object"))
        with translate_errors(name):
            data = _read_stream(source)
        return _FileImage(data, name)
    raise ImageError(
        "expected a path, bytes, a binary file, a PIL or pyvips image or a NumPy array, "
        f"not {type(source).__name__}"
    )


def open_named_bytes(content: bytes, name: str) -> LazyImage:
    """Open the image in ``content``, and call it ``name`` in error messages."""
    return _FileImage(content, name)


def _read_stream(stream: Any) -> bytes:
    """Read from the current position if an image begins there, or else from the start.

    The position of a seekable stream is restored.
    """
    if not (hasattr(stream, "seekable") and stream.seekable()):
        return bytes(stream.read())
    position = stream.tell()
    try:
        with suppress(ImageError):
            identify_format(data := bytes(stream.read()))
            return data
        stream.seek(0)
        return bytes(stream.read())
    finally:
        stream.seek(position)


def _open_array(array: NDArray[Any], bgr: bool) -> LazyImage:
    arrays.check_image_array(array)
    pixels = np.atleast_3d(np.asarray(array))
    height, width, channel_count = pixels.shape
    order: Any = slice(None)
    if bgr and channel_count >= 3:
        order = slice(None, None, -1) if channel_count == 3 else [2, 1, 0, 3]
    header = Header(Size(width, height), has_alpha=channel_count % 2 == 0)
    header = header._replace(bit_depth=16) if pixels.dtype.name == "uint16" else header
    return DecodedImage("the array", header, partial(pixels.__getitem__, (..., order)))


class _PillowImage(LazyImage):
    def __init__(self, image: Image.Image) -> None:
        self.name, self._image = str(getattr(image, "filename", "") or "the PIL image"), image
        with translate_errors(self.name):
            check_size(Size(*image.size))
            self._set_header(headers.read_pillow_header(image))
            image.load()

    def _decode(self, factor: int) -> NDArray[Any]:
        return decode.convert_pillow_image(self._image, self.header)

    def _iter_frames(self) -> Iterator[decode.Frame]:
        try:
            yield from decode.iter_pillow_frames(self._image, self.header)
        finally:
            self._image.seek(0)


class _VipsImage(LazyImage):
    """A ``pyvips.Image``. It is evaluated at once, as a sequential one can be read only once."""

    name = "the pyvips image"

    def __init__(self, image: Any) -> None:
        with translate_errors(self.name):
            loader = image.get("vips-loader") if image.get_typeof("vips-loader") else ""
            header = headers.read_vips_header(
                image, _VIPS_LOADER_FORMATS.get(loader.split("load")[0])
            )
            self._set_header(header._replace(frame_count=image.height // header.size.height))
            check_size(Size(image.width, image.height))
            # Arithmetic in libvips gives floats in the range of the image's interpretation.
            if image.interpretation in ("rgb16", "grey16"):
                image = image.cast("ushort")
            elif image.interpretation in ("srgb", "b-w", "multiband") and image.format != "ushort":
                image = image.cast("uchar")
            self._frames = np.split(decode.convert_vips_image(image, header), self.frame_count)

    def _decode(self, factor: int) -> NDArray[Any]:
        return self._frames[0]

    def _iter_frames(self) -> Iterator[decode.Frame]:
        durations = [*self.header.info.get("delay", ()), *[100] * self.frame_count]
        for pixels, duration in zip(self._frames, durations, strict=False):
            yield self.header._replace(info={"duration": duration}), partial(pixels.view)


class _FileImage(LazyImage):
    """An image file, which is reopened for each decode and so holds no file descriptor."""

    def __init__(self, source: headers.EncodedImage, name: str) -> None:
        self.name = name
        with translate_errors(name):
            if isinstance(source, Path):
                self._version = _get_version(source)
                if self._version[0] not in (stat.S_IFREG, stat.S_IFIFO):
                    raise ImageError("expected a regular file, not a directory or a device")
                is_pipe = self._version[0] == stat.S_IFIFO  # A pipe can be read only once.
                source = source.read_bytes() if is_pipe else source.absolute()
            self._source = source
            self._set_header(headers.read_header(source))

    def _get_source(self) -> headers.EncodedImage:
        if isinstance(self._source, Path) and _get_version(self._source) != self._version:
            raise ImageError("the file has changed since it was first read")
        return self._source

    def _decode(self, factor: int) -> NDArray[Any]:
        return decode.decode_image(self._get_source(), self.header, factor)

    def _iter_frames(self) -> Iterator[decode.Frame]:
        return decode.iter_frames(self._get_source(), self.header)

    def _read_info(self) -> Any:
        if self.format != "PNG":
            return self.header.info
        with translate_errors(self.name):  # Text chunks may follow the pixels.
            return headers.read_png_chunks(self._get_source()).im_info


def _get_version(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns
