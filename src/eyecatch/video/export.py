"""Heat-map and reframed videos."""

import math
import re

from eyecatch._shared.geometry import Aspect
from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import PathLike, Size
from eyecatch.errors import InputError
from eyecatch.video.camera import CameraPath, camera_path
from eyecatch.video.prediction import SMOOTHING, predict_video
from eyecatch.video.reader import Clip
from eyecatch.video.rendering import CropRenderer, HeatMapRenderer, round_to_even
from eyecatch.video.writer import check_video_output, write_video
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike

_MIN_OUTPUT_SIDE = 32  # With a shorter side, as in 9x16, WxH is an aspect.
_MAX_OUTPUT_SIDE = 8192


def write_heat_map(
    clip: PathLike,
    output: PathLike,
    model: ModelLike = DEFAULT_MODEL,
    *,
    motion: bool = True,
    smoothing: float = SMOOTHING,
    overwrite: bool = False,
) -> None:
    """Write ``clip`` under its heat map, with its timestamps, audio and subtitles.

    Parameters
    ----------
    clip
        The path of a video file.
    output
        The file to write: ``.mp4``, ``.m4v``, ``.mov``, ``.mkv`` or ``.webm``.
    model, motion, smoothing
        As for `predict_video`.
    overwrite
        Whether to replace an existing file that eyecatch did not write.

    Raises
    ------
    VideoError
        If ``clip`` is missing, has no video stream, or is damaged.
    OutputError
        If ``output`` has an unknown suffix, must not be replaced, or is not writable.

    Examples
    --------
    >>> from eyecatch import video
    >>> video.write_heat_map("clip.mp4", "heat.mp4")
    """
    source = Clip(clip)
    check_video_output(source, output, overwrite=overwrite)
    frames = predict_video(clip, model, motion=motion, smoothing=smoothing)
    size = round_to_even(source.find_largest_size())
    renderer = HeatMapRenderer(size, source.converter.matrix)
    rendered = map(renderer.render, track_progress(frames, "frames", source.estimated_frame_count))
    write_video(source, output, size, rendered, overwrite=overwrite)


def write_reframed(
    clip: PathLike,
    output: PathLike | None,
    aspect: Aspect,
    model: ModelLike = DEFAULT_MODEL,
    *,
    motion: bool = True,
    smoothing: float = SMOOTHING,
    overwrite: bool = False,
) -> CameraPath:
    """Crop ``clip`` to a window that follows attention, and write it with its other tracks.

    Parameters
    ----------
    clip, output, model, motion, smoothing, overwrite
        As for `write_heat_map`. If ``output`` is None, only the camera path is computed.
    aspect
        Width over height: ``"9:16"``, ``(9, 16)`` or ``9 / 16``. The output has the window's size.
        With a string such as ``"1080x1920"``, the window is scaled to that size.

    Returns
    -------
    CameraPath
        The window of each frame.

    Raises
    ------
    VideoError, OutputError
        As for `write_heat_map`.

    Examples
    --------
    >>> from eyecatch import video
    >>> video.write_reframed("clip.mp4", "square.mp4", "1:1").cuts
    (0,)
    """
    size, source = parse_output_size(aspect), Clip(clip)
    if output is not None:
        check_video_output(source, output, overwrite=overwrite)
    frames = predict_video(clip, model, motion=motion, smoothing=smoothing)
    path = camera_path(track_progress(frames, "predicting", source.estimated_frame_count), aspect)
    if output is not None:
        size = size or round_to_even(Size(*max((box[2:] for box in path.boxes), key=math.prod)))
        renderer = CropRenderer(size, source.converter.matrix)
        images = track_progress(source.iterate_images(), "encoding", len(path.boxes))
        rendered = map(renderer.render, images, path.boxes, strict=False)
        write_video(source, output, size, rendered, overwrite=overwrite)
    return path


def parse_output_size(aspect: Aspect) -> Size | None:
    """Return the size that a string such as ``"1080x1920"`` gives, or None for a mere aspect."""
    match = isinstance(aspect, str) and re.fullmatch(r"\s*(\d+)\s*[xX\xd7]\s*(\d+)\s*", aspect)
    if not match or min(size := Size(*map(int, match.groups()))) < _MIN_OUTPUT_SIDE:
        return None
    if size != round_to_even(size) or max(size) > _MAX_OUTPUT_SIDE:
        raise InputError(
            f"the sides of a video must be even and at most {_MAX_OUTPUT_SIDE}, not {aspect}; "
            f"for only the aspect, write {size.width}:{size.height}"
        )
    return size
