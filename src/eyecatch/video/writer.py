"""Encoding of new frames with the timestamps, colors, audio and subtitles of a clip."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing, suppress
from heapq import merge
from typing import Any, NamedTuple

from eyecatch._shared.types import PathLike, Size
from eyecatch.errors import InputError, OutputError, require_extra
from eyecatch.io.outputs import check_outputs, check_suffix, open_output
from eyecatch.video.reader import Clip
from eyecatch.video.tracks import TrackCodecs, add_tracks

with require_extra("video"):
    import av


class _OutputFormat(NamedTuple):
    container: str
    video_codec: str
    track_codecs: TrackCodecs


_MP4_COPIED = ("aac", "mp3", "ac3", "eac3", "alac", "mov_text")
_MATROSKA_COPIED = (
    *("aac", "mp3", "ac3", "eac3", "flac", "opus", "vorbis"),
    *("ass", "subrip", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"),
)
_WEBM_COPIED = ("opus", "vorbis", "webvtt")
_MP4 = _OutputFormat("mp4", "libx264", TrackCodecs(_MP4_COPIED, "aac", "libopus", "mov_text"))
_FORMATS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": _OutputFormat(
        "mov", "libx264", TrackCodecs(_MP4_COPIED, "aac", "pcm_s24le", "mov_text")
    ),
    ".mkv": _OutputFormat(
        "matroska", "libx264", TrackCodecs(_MATROSKA_COPIED, "aac", "pcm_s24le", "ass")
    ),
    ".webm": _OutputFormat(
        "webm", "libvpx-vp9", TrackCodecs(_WEBM_COPIED, "libopus", "libopus", "webvtt")
    ),
}
_CODEC_OPTIONS = {
    # Without inter partitions, x264 is a quarter faster, and loses at most 0.2 dB.
    "libx264": {"crf": "20", "preset": "veryfast", "x264-params": "partitions=i4x4,i8x8:me=dia"},
    "libvpx-vp9": {"crf": "28", "b": "0", "cpu-used": "6", "deadline": "realtime", "row-mt": "1"},
}


def check_video_output(clip: Clip, path: PathLike, *, overwrite: bool) -> None:
    """Raise before any work if a video made from ``clip`` cannot be written to ``path``."""
    if min(clip.converter.size) < 2:
        raise InputError(f"{clip.name}: the frame size must be at least 2x2 pixels")
    check_suffix(path, _FORMATS)
    check_outputs([path], [clip.path], overwrite=overwrite)


def write_video(
    clip: Clip, path: PathLike, size: Size, frames: Iterable[av.VideoFrame], *, overwrite: bool
) -> None:
    """Atomically write ``frames``, which are 4:2:0 at ``size``, with the other tracks."""
    container, codec, track_codecs = _FORMATS[check_suffix(path, _FORMATS)]
    options = {"movflags": "+faststart"} if container in ("mp4", "mov") else {}
    with open_output(path, [clip.path], overwrite=overwrite) as temporary, ExitStack() as stack:
        output = av.open(f"file:{temporary}", "w", container, container_options=options)
        try:
            stream = output.add_stream(
                codec, clip.rate, _CODEC_OPTIONS[codec], time_base=clip.time_base
            )
            assert isinstance(stream, av.VideoStream)
            settings = {"width": size.width, "height": size.height, "pix_fmt": "yuv420p"}
            for name, value in (settings | clip.converter.color_tags).items():
                setattr(stream.codec_context, name, value)
            stream.codec_context.thread_type = "AUTO"
            tracks = [_encode_frames(stream, frames), *add_tracks(clip, output, track_codecs)]
            tracks = [stack.enter_context(closing(track)) for track in tracks]
            for packet in merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
                output.mux(packet)
            output.close()
        except av.FFmpegError as error:
            raise OutputError(f"{path}: cannot write: {error.strerror}") from error
        finally:
            with suppress(av.FFmpegError):  # The first error names the cause.
                output.close()


def _encode_frames(
    stream: av.VideoStream, frames: Iterable[av.VideoFrame]
) -> Generator[av.Packet[Any]]:
    for frame in frames:
        yield from stream.encode(frame)
    yield from stream.encode(None)
