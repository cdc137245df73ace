"""Rendering of output frames in YUV, which avoids a round trip through RGB."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from eyecatch._shared.types import Box, Pixels, Size
from eyecatch.errors import require_extra
from eyecatch.ops.normalize import to_uint8
from eyecatch.prediction.rendering import HEAT_PALETTE
from eyecatch.video.frames import VideoImage, get_plane_views
from eyecatch.video.prediction import Frame

with require_extra("video"):
    import av
    import av.filter
    from av.video.reformatter import ColorRange, VideoReformatter

_MAX_LAYER_SIDE = 480  # The heat map is colored at this size, then upscaled.


class CropRenderer:
    """Renders windows of frames at ``size``, in the color ``matrix``."""

    def __init__(self, size: Size, matrix: str) -> None:
        self._size, self._matrix, self._scaler = size, matrix, VideoReformatter()

    def render(self, image: VideoImage, box: Box) -> av.VideoFrame:
        luma, *chroma = image.to_yuv(image.size, self._matrix)
        planes = [luma[box.y :, box.x :], *(plane[box.y // 2 :, box.x // 2 :] for plane in chroma)]
        frame = _build_frame(planes, Size(box.width, box.height), "yuv420p")
        return _copy_timing(
            self._scaler.reformat(frame, *self._size, interpolation="BICUBIC"), image
        )


class HeatMapRenderer:
    """Renders `Saliency.overlay` at ``size``. A frame of another aspect gets black bars."""

    def __init__(self, size: Size, matrix: str) -> None:
        self._size, self._matrix, self._scaler = size, matrix, VideoReformatter()
        colors = av.VideoFrame.from_ndarray(np.ascontiguousarray(HEAT_PALETTE[None]), "rgba")
        colors = colors.reformat(
            format="yuva444p", dst_colorspace=matrix, dst_color_range=ColorRange.MPEG
        )
        self._palette = np.concatenate(get_plane_views(colors))
        self._source_size: Size | None = None
        self._frame_count = 0

    def render(self, frame: Frame) -> av.VideoFrame:
        image = frame.picture
        assert isinstance(image, VideoImage)
        if image.size != self._source_size:
            self._configure(image.size)
        size, layer_size = self._fitted_size, self._layer_size
        # A frame that only has an odd last row or column is cropped rather than scaled.
        planes = image.to_yuv(
            image.size if round_to_even(image.size) == size else size, self._matrix
        )
        levels = to_uint8(frame.map(layer_size)).astype(np.intp)
        layer = _build_frame([row.take(levels) for row in self._palette], layer_size, "yuva444p")
        layer = self._scaler.reformat(layer, *size, "yuva420p", interpolation="BILINEAR", threads=1)
        inputs = (_build_frame(planes, size, "yuv420p"), layer)
        for source, input_frame in zip(self._sources, inputs, strict=True):
            input_frame.pts = self._frame_count
            source.push(input_frame)
        self._frame_count += 1
        return _copy_timing(self._graph.vpull(), image)

    def _configure(self, source_size: Size) -> None:
        even_size = round_to_even(source_size)
        scale = min(np.divide(self._size, even_size))
        size = round_to_even(Size(*(round(side * scale) for side in even_size)))
        self._source_size, self._fitted_size = source_size, size
        self._layer_size = size.with_longer_side(min(max(size), _MAX_LAYER_SIDE))
        self._graph = graph = av.filter.Graph()
        graph.threads = 1  # The encoder occupies the other cores.
        options: dict[str, Any] = {**size._asdict(), "time_base": Fraction(1)}
        self._sources = [graph.add_buffer(format=f, **options) for f in ("yuv420p", "yuva420p")]
        overlay = graph.add("overlay")
        for index, source in enumerate(self._sources):
            source.link_to(overlay, 0, index)
        padding = graph.add("pad", f"{self._size.width}:{self._size.height}:-1:-1")
        graph.link_nodes(overlay, padding, graph.add("buffersink")).configure()


def round_to_even(size: Size) -> Size:
    """Round each side down to an even number from 2 up, as 4:2:0 subsampling requires."""
    return Size(*(max(2, side - side % 2) for side in size))


def _build_frame(planes: Sequence[Pixels], size: Size, format: str) -> av.VideoFrame:
    """Copy the top left of each plane into a new frame, which has none of the source's tags."""
    frame = av.VideoFrame(*size, format)
    for target, plane in zip(get_plane_views(frame), planes, strict=True):
        target[:] = plane[: target.shape[0], : target.shape[1]]
    return frame


def _copy_timing(frame: av.VideoFrame, image: VideoImage) -> av.VideoFrame:
    frame.pts, frame.duration, frame.time_base = image.pts, image.duration, image.time_base
    return frame
