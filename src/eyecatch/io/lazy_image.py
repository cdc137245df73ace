"""`LazyImage`: an image that is read in display orientation, at the size that is needed."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.Image import Resampling

from eyecatch._shared.types import Box, Pixels, Size
from eyecatch.errors import ImageError, MissingExtraError
from eyecatch.io import arrays, color, decode
from eyecatch.io.color_encoding import SRGB, convert_encoding
from eyecatch.io.headers import Header
from eyecatch.io.limits import check_frames, check_size
from eyecatch.io.metadata import Metadata, read_dpi, read_rights

# The EXIF orientations that reverse the displayed x axis and y axis. Those above 4 also transpose.
_REVERSES_X, _REVERSES_Y = (2, 3, 6, 7), (3, 4, 7, 8)
_MAX_COARSE_SIDE = 128


class LazyImage:
    """An image in display orientation that is decoded on demand, at any size.

    Its methods read the first frame; `iter_frames` gives all. A subclass sets `name` and `size`,
    and implements ``_decode``.
    """

    name: str
    """The image's path, or another description for error messages."""
    size: Size
    header = Header(Size(0, 0))
    _cache: tuple[NDArray[Any], int] | None = None

    @property
    def format(self) -> str | None:
        """The file format, such as ``"JPEG"``."""
        return self.header.format

    @property
    def frame_count(self) -> int:
        """The number of frames of an animation, or of pages of a document."""
        return self.header.frame_count

    @property
    def is_animated(self) -> bool:
        """Whether there are several frames, and they are not pages."""
        return self.frame_count > 1 and self.format not in ("TIFF", "HEIF")

    @property
    def has_alpha(self) -> bool:
        """Whether the source declares transparency. Every pixel may still be opaque."""
        return self.header.has_alpha

    def to_array(
        self,
        size: Size | None = None,
        *,
        box: Box | None = None,
        resample: Resampling = Resampling.BILINEAR,
        margin: float = 2.0,
    ) -> Pixels:
        """Return `to_pil` as a read-only RGB array, with alpha on a contrasting background."""
        pixels = self._read_srgb(size, box, resample, margin)
        pixels = color.composite_on_background(pixels) if pixels.shape[2] == 4 else pixels
        pixels = np.ascontiguousarray(pixels).view()
        pixels.flags.writeable = False
        return pixels

    def to_pil(
        self,
        size: Size | None = None,
        *,
        box: Box | None = None,
        resample: Resampling = Resampling.BILINEAR,
        margin: float = 2.0,
    ) -> Image.Image:
        """Return the region ``box``, resized to ``size``, as sRGB or sRGBA without metadata.

        Block averaging (or a JPEG's scaled decode) stops at ``margin`` times ``size``, and
        ``resample`` does the rest.
        """
        image = arrays.convert_to_pil(self._read_srgb(size, box, resample, margin))
        if image.size == self.size and self.header.is_scalable:
            self.release()  # Decoding a JPEG again is cheaper than holding a second full copy.
        return image

    def render(self, box: Box, size: Size, max_reduction: float) -> NDArray[Any]:
        """Return ``box`` resized by Lanczos, in the source's channels, bit depth and profile.

        A JPEG is decoded at a scale of at least 1 / ``max_reduction``.
        """
        with translate_errors(self.name):
            pixels = self._load(factor := self._choose_factor(max_reduction))
            return self._resize(pixels, factor, box, size, Resampling.LANCZOS, math.inf)

    def read_samples(self) -> NDArray[Any]:
        """Return the full-size samples in their stored type, without color management."""
        with translate_errors(self.name):
            return self._orient(np.atleast_3d(self._decode(1)))

    def read_metadata(self) -> Metadata:
        """Return the metadata that a thumbnail keeps, except for the durations of frames."""
        info = self._read_info()
        dpi = read_dpi(info)
        return Metadata(
            dpi=dpi[::-1] if dpi and self.header.orientation > 4 else dpi,
            rights=read_rights(info),
            play_count=info.get("loop", 0),
            bit_depth=self.header.bit_depth,
        )

    def get_alpha(self) -> Pixels | None:
        """Return the full-size alpha channel, or None if every pixel is opaque."""
        if not self.has_alpha:
            return None
        with translate_errors(self.name):
            pixels = self._load(1)
        if pixels.shape[2] % 2:
            return None
        return self._orient(arrays.convert_to_uint8(pixels[..., -1:]))[..., 0].copy()

    def crop(self, box: Box) -> LazyImage:
        """Return the region ``box`` as an image that shares this image's decoded pixels."""
        return _CroppedImage(self, box)

    def iter_frames(self) -> Iterator[LazyImage]:
        """Yield each frame or page. One that is read after the next is yielded must be cached.

        The duration of an animation's frame is ``header.info["duration"]``, in milliseconds.
        """
        if self.frame_count == 1 or self.format == "JXL":  # Its decoder reports no durations.
            yield self
            return
        with translate_errors(self.name):
            check_frames(self.frame_count, self.frame_count * math.prod(self.size))
            pixel_count = 0
            for header, decode_frame in self._iter_frames():
                check_frames(self.frame_count, pixel_count := pixel_count + math.prod(header.size))
                yield DecodedImage(self.name, header._replace(frame_count=1), decode_frame)

    def release(self) -> None:
        """Free the decoded pixels. They are decoded again when needed."""
        self._cache = None

    def _decode(self, factor: int) -> Any:
        """Return the stored pixels as an array-like. ``factor`` is 1 unless they are scalable."""
        raise NotImplementedError

    def _iter_frames(self) -> Iterator[decode.Frame]:
        raise NotImplementedError

    def _read_info(self) -> Any:
        return self.header.info

    def _set_header(self, header: Header) -> None:
        self.header = header
        self.size = Size(*header.size[:: -1 if header.orientation > 4 else 1])
        check_size(self.size)

    def _choose_factor(self, max_reduction: float) -> int:
        # A JPEG decoded at 1/2 costs little more than at 1/4, and serves more sizes.
        if max_reduction < 2 or not self.header.is_scalable:
            return 1
        return 8 if max_reduction >= 8 else 2

    def _load(self, factor: int) -> NDArray[Any]:
        """Return 8-bit or 16-bit pixels reduced by ``factor``, with alpha only if it is used."""
        cache = self._cache
        if cache is None or cache[1] != factor:
            pixels = arrays.normalize_samples(np.atleast_3d(self._decode(factor)))
            pixels = convert_encoding(arrays.drop_opaque_alpha(pixels), self.header.encoding)
            self._cache = cache = (pixels, factor)
        return cache[0]

    def _read_srgb(
        self, size: Size | None, box: Box | None, resample: Resampling, margin: float
    ) -> Pixels:
        box = box or Box(0, 0, *self.size)
        size = size or Size(box.width, box.height)
        with translate_errors(self.name):
            check_size(size)
            max_reduction = min(box.width / size.width, box.height / size.height) / margin
            factor = self._choose_factor(max_reduction)
            if factor == 2 and max_reduction >= 4 and margin < 1 and max(size) <= _MAX_COARSE_SIDE:
                factor = 4  # A coarse model gains more from this than from a shared decode.
            pixels = arrays.convert_to_uint8(self._load(factor))
            if factor == 2 and max_reduction >= 4:
                pixels, factor = arrays.reduce_blocks(pixels, (2, 2)), 4
            pixels = self._resize(pixels, factor, box, size, resample, max(1, margin))
            return color.convert_to_srgb(pixels, self.header.profile)

    def _resize(
        self,
        pixels: NDArray[Any],
        factor: int,
        box: Box,
        size: Size,
        resample: Resampling,
        gap: float,
    ) -> NDArray[Any]:
        region = [value / factor for value in self._locate(box)]
        size = Size(*size[::-1]) if self.header.orientation > 4 else size
        return self._orient(arrays.resize_pixels(pixels, size, region, resample, gap))

    def _locate(self, box: Box) -> Box:
        """Convert ``box`` from displayed to stored coordinates."""
        (x, y, width, height), orientation = box, self.header.orientation
        x = self.size.width - x - width if orientation in _REVERSES_X else x
        y = self.size.height - y - height if orientation in _REVERSES_Y else y
        return Box(y, x, height, width) if orientation > 4 else Box(x, y, width, height)

    def _orient(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """Return a view of stored ``pixels`` in display orientation."""
        orientation = self.header.orientation
        pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
        pixels = pixels[::-1] if orientation in _REVERSES_Y else pixels
        return pixels[:, ::-1] if orientation in _REVERSES_X else pixels


class DecodedImage(LazyImage):
    """An image whose pixels a function returns."""

    def __init__(self, name: str, header: Header, get_pixels: Callable[[], NDArray[Any]]) -> None:
        self.name, self._get_pixels = name, get_pixels
        self._set_header(header._replace(is_scalable=False))

    def _decode(self, factor: int) -> NDArray[Any]:
        return self._get_pixels()


class _CroppedImage(LazyImage):
    """A region of another image. It caches nothing, so releasing the parent frees all pixels."""

    def __init__(self, parent: LazyImage, box: Box) -> None:
        if min(box) < 0 or any(box[i] + box[i + 2] > parent.size[i] for i in (0, 1)):
            raise ImageError(f"{parent.name}: the box {tuple(box)} is not inside the image")
        self.name, self._parent, self._box = parent.name, parent, parent._locate(box)
        changes: dict[str, Any] = {"encoding": SRGB, "frame_count": 1, "is_scalable": False}
        self._set_header(parent.header._replace(size=Size(*self._box[2:]), **changes))

    def _decode(self, factor: int) -> NDArray[Any]:
        x, y, width, height = self._box
        return self._parent._load(1)[y : y + height, x : x + width]

    def _load(self, factor: int) -> NDArray[Any]:
        return arrays.drop_opaque_alpha(self._decode(factor))


@contextmanager
def translate_errors(name: str) -> Iterator[None]:
    """Re-raise any exception of a decoder as an `ImageError` that begins with ``name``."""
    try:
        yield
    except (MissingExtraError, ImageError) as error:
        raise type(error)(f"{name}: {error}") from error
    except MemoryError as error:
        raise ImageError(f"{name}: not enough memory to decode the image") from error
    except Exception as error:
        detail = " ".join((getattr(error, "detail", None) or str(error)).split())
        cause = getattr(error, "strerror", None) or f"damaged or unsupported image: {detail}"
        raise ImageError(f"{name}: {cause}") from error
