"""Conversion of decoded frames to what a player displays, as RGB or YUV arrays."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from PIL.Image import Resampling

from eyecatch._shared.types import Box, Pixels, Size
from eyecatch.errors import require_extra
from eyecatch.io.lazy_image import LazyImage
from eyecatch.io.limits import check_size

with require_extra("video"):
    import av
    import av.filter
    from av.video.reformatter import ColorRange, VideoReformatter

# From a frame's color matrix code (ITU-T H.273) to the scaler's name for it.
_MATRICES = {1: "ITU709", 4: "FCC", 5: "ITU601", 6: "ITU601", 7: "SMPTE240M", 9: "BT2020"}
_BT709, _UNSPECIFIED, _BT601, _SRGB = 1, 2, 6, 13
# AREA is bilinear when upscaling, and 25% faster than bilinear when downscaling.
_KERNELS = {Resampling.NEAREST: "POINT", Resampling.BOX: "AREA", Resampling.BILINEAR: "AREA"}


class FrameConverter:
    """Applies the display matrix, pixel aspect ratio and color matrix to frames of one format.

    ``color_tags`` describe its YUV output, and ``size`` is the displayed size.
    """

    def __init__(self, frame: av.VideoFrame, pixel_aspect: Fraction, display_matrix: bytes) -> None:
        a, b, _, c, d = np.frombuffer(display_matrix, np.int32)[:5].tolist() or (1, 0, 0, 0, 1)
        self._is_transposed = abs(b) > abs(a)
        signs = (b, c) if self._is_transposed else (d, a)
        self._flips = tuple(slice(None, None, -1 if sign < 0 else 1) for sign in signs)
        self.size = self._transpose_size(Size(round(frame.width * pixel_aspect), frame.height))
        check_size(self.size)

        # Players infer unspecified tags from the frame size, which a crop changes.
        is_high_definition = frame.width >= 1280 or frame.height > 576
        code = frame.colorspace
        code = code if code in _MATRICES else _BT709 if is_high_definition else _BT601
        self.matrix = _MATRICES[code]
        primaries, transfer = frame.color_primaries, frame.color_trc
        is_rgb = frame.format.is_rgb or frame.format.has_palette
        if is_rgb or code == _BT709:
            primaries = _BT709 if primaries == _UNSPECIFIED else primaries
            transfer = (_SRGB if is_rgb else _BT709) if transfer == _UNSPECIFIED else transfer
        self.color_tags = {
            "colorspace": code,
            "color_primaries": primaries,
            "color_trc": transfer,
            "color_range": ColorRange.MPEG,
        }
        # A scaler is expensive to initialize, and not thread-safe.
        self._get_scaler = lru_cache(16)(lambda *_key: VideoReformatter())
        self._lock = threading.Lock()

    def convert_to_rgb(self, frame: av.VideoFrame, size: Size, kernel: str) -> Pixels:
        """Return ``frame`` in display orientation, at ``size``."""
        scaled = self._scale(frame, size, "rgb24", kernel)
        return np.ascontiguousarray(self._orient(scaled.to_ndarray()))

    def convert_to_yuv(self, frame: av.VideoFrame, size: Size, matrix: str) -> list[Pixels]:
        """Return the limited-range 4:2:0 planes of ``frame`` in display orientation."""
        options = {"dst_colorspace": matrix, "dst_color_range": ColorRange.MPEG}
        scaled = self._scale(frame, size, "yuv420p", "BICUBIC", **options)
        return [self._orient(plane) for plane in get_plane_views(scaled)]

    def _scale(
        self, frame: av.VideoFrame, size: Size, format: str, kernel: str, **options: Any
    ) -> av.VideoFrame:
        size = self._transpose_size(size)
        with self._lock:
            return self._get_scaler(size, format, kernel).reformat(
                frame, *size, format, self.matrix, interpolation=kernel, threads=1, **options
            )

    def _orient(self, stored: Any) -> Pixels:
        oriented: Pixels = (stored.swapaxes(0, 1) if self._is_transposed else stored)[self._flips]
        return oriented

    def _transpose_size(self, size: Size) -> Size:
        return Size(size.height, size.width) if self._is_transposed else size


def filter_frames(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Deinterlace ``frames`` of one format where they are interlaced, and composite on black."""
    graph, filters = None, []
    timings: deque[tuple[int | None, int, Any]] = deque()  # The deinterlacer changes time base.

    def pull_frames(graph: av.filter.Graph) -> Iterator[av.VideoFrame]:
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                frame = graph.vpull()
                frame.pts, frame.duration, frame.time_base = timings.popleft()
                yield frame

    for index, frame in enumerate(frames):
        has_alpha = index == 0 and any(channel.is_alpha for channel in frame.format.components)
        if has_alpha or (index == 0 and frame.format.has_palette):
            filters.append(("premultiply", "inplace=1"))
        if graph is None and frame.interlaced_frame and min(frame.width, frame.height) >= 8:
            filters.append(("bwdif", "mode=send_frame:deint=interlaced"))
        if not filters:
            yield frame
            continue
        if graph is None:
            graph = av.filter.Graph()
            nodes = [graph.add(*arguments) for arguments in filters]
            graph.link_nodes(graph.add_buffer(frame), *nodes, graph.add("buffersink")).configure()
        timings.append((frame.pts, frame.duration, frame.time_base))
        graph.vpush(frame)
        yield from pull_frames(graph)
    if graph:
        graph.vpush(None)
        yield from pull_frames(graph)


def get_plane_views(frame: av.VideoFrame) -> list[Pixels]:
    """Return each plane of an 8-bit planar ``frame`` as an array, without a copy."""
    planes: Any = frame.planes
    return [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in planes]


class VideoImage(LazyImage):
    """One frame of a clip. ``pts`` and ``duration`` are in units of ``time_base``."""

    def __init__(
        self, name: str, frame: av.VideoFrame, converter: FrameConverter, reload: Callable[[], Any]
    ) -> None:
        self.name, self.size, self.converter, self._reload = name, converter.size, converter, reload
        self.time, self.pts, self.duration = frame.time or 0.0, frame.pts, frame.duration
        self.time_base = frame.time_base
        self.frame: av.VideoFrame | None = frame
        """The decoded frame. Once this is set to None, each use decodes it again."""

    def to_yuv(self, size: Size, matrix: str) -> list[Pixels]:
        """Return the Y, U and V planes at ``size``, in the color ``matrix``."""
        return self.converter.convert_to_yuv(self.frame or self._reload(), size, matrix)

    def get_alpha(self) -> None:
        return None

    def to_array(
        self,
        size: Size | None = None,
        *,
        box: Box | None = None,
        resample: Resampling = Resampling.BILINEAR,
        margin: float = 2.0,
    ) -> Pixels:
        if box is not None:
            return super().to_array(size, box=box, resample=resample, margin=margin)
        frame, kernel = self.frame or self._reload(), _KERNELS.get(resample, "BICUBIC")
        return self.converter.convert_to_rgb(frame, size or self.size, kernel)

    def _decode(self, factor: int) -> Pixels:
        return self.to_array()
