"""Decoding of a local video file into frames with monotonic timestamps."""

import math
import os
import statistics
import struct
import threading
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, cast

from PIL import Image, ImageSequence

from eyecatch._shared.types import PathLike, Size
from eyecatch.errors import ImageError, VideoError, require_extra
from eyecatch.video.frames import FrameConverter, VideoImage, filter_frames

with require_extra("video"):
    import av
    from av.container import InputContainer

# By default FFmpeg also follows playlists, waits for live streams and renders text files. Audio
# formats are allowed so that they can be distinguished from damaged files.
_OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,rm,nut,ivf,gif,apng,"
    "yuv4mpegpipe,h264,hevc,m4v,mpegvideo,obu,mp3,wav,flac,aac,aiff,ac3,caf",
}
_FORMATS_WITH_DURATION = ("mov", "matroska", "avi", "flv", "mxf", "ivf")
_PLACEHOLDER_FRAME_COUNT = 1 << 30  # A file that was written to a pipe states at least this.
_DURATION_TOLERANCE_SECONDS = 0.25
_MAX_REORDERED_FRAMES = 4
_MAX_PAGE_OVERHEAD = 512  # The bytes of an Ogg stream's last page headers, and of a trailing tag.
_MAX_TRUSTED_RATE = 61  # A browser's recording states 1,000, the inverse of its time base.
_RATE_PACKET_COUNT, _RATE_LAG = 300, 10
_INTRA_STRIDE = 25  # Of consecutive keyframes, only one in this many is probed for its size.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # The default decoders drop alpha.


class Clip:
    """A video file, open only while it is read.

    ``start`` is its first timestamp in seconds, and ``converter`` is that of its first frame.
    """

    def __init__(self, path: PathLike) -> None:
        self.name, self.path = os.fspath(path), Path(path).absolute()
        with self.open_container() as container:
            stream = self._select_stream(container)
            self.rate = _to_fraction(stream.guessed_rate or stream.average_rate or 25)
            self.time_base = _to_fraction(stream.time_base or 1 / self.rate)
            self.start = Fraction(container.start_time or 0, av.time_base)
            if self.rate > _MAX_TRUSTED_RATE:
                self.rate = self._measure_rate()
            count = stream.frames or round((container.duration or 0) / av.time_base * self.rate)
            self.estimated_frame_count = count if 0 < count < _PLACEHOLDER_FRAME_COUNT else None
            # A container's pixel aspect ratio overrides the codec's, until the codec's changes.
            is_broadcast = container.format.name in ("mpeg", "mpegts")
            self._container_aspect = None if is_broadcast else stream.sample_aspect_ratio
            decoder = _open_decoder(stream)
            frame = next(self._decode_stream(container, stream, decoder))
            self._first_codec_aspect = decoder.sample_aspect_ratio
            self._display_matrix = bytes(frame.side_data.get("DISPLAYMATRIX") or b"")
            self.converter = self._make_converter(frame, decoder)
        self._replay: Iterator[tuple[int, tuple[av.VideoFrame, FrameConverter]]] = iter(())
        self._replayed: tuple[int, tuple[av.VideoFrame, FrameConverter]] | None = None
        self._lock = threading.Lock()

    def iterate_images(self) -> Generator[VideoImage]:
        """Yield each frame. Only the newest stays in memory; an older one is decoded on use."""
        for index, (frame, converter) in enumerate(self._iterate_frames()):
            name = f"{self.name}, frame {index}"
            image = VideoImage(name, frame, converter, partial(self._reload_frame, index))
            yield image
            image.frame = None

    def find_largest_size(self) -> Size:
        """Return the largest displayed size among the keyframes; the earliest of equal areas."""
        sizes = {self.converter.size: None}
        with self.open_container() as container:
            stream = self._select_stream(container)
            decoder = stream.codec_context
            was_keyframe = False
            for index, packet in enumerate(container.demux(stream)):
                is_probed = packet.is_keyframe and not (was_keyframe and index % _INTRA_STRIDE)
                was_keyframe = packet.is_keyframe
                if is_probed:
                    with suppress(av.InvalidDataError):  # Reported when the clip is read.
                        for frame in decoder.decode(packet) + decoder.decode(None):
                            sizes[self._make_converter(frame, decoder).size] = None
                    decoder.flush_buffers()
        return max(sizes, key=math.prod)

    @contextmanager
    def open_container(self) -> Iterator[InputContainer]:
        """Open the file, and convert FFmpeg's errors inside the block to `VideoError`."""
        try:
            if not self.path.is_file():
                cause = "not a regular file" if self.path.exists() else "no such file"
                raise VideoError(f"{self.name}: {cause}")
            with av.open(f"file:{self.path}", container_options=_OPEN_OPTIONS) as container:
                yield container
        except (PermissionError, ImageError) as error:
            raise VideoError(f"{self.name}: {getattr(error, 'strerror', error)}") from error
        except av.FFmpegError as error:
            raise VideoError(f"{self.name}: damaged, or not a video ({error.strerror})") from error

    def _select_stream(self, container: InputContainer) -> av.VideoStream:
        for stream in container.streams.video:
            if not stream.disposition & av.stream.Disposition.attached_pic:
                if stream.codec_context is None:
                    raise VideoError(f"{self.name}: the video codec is not supported")
                return stream
        detail = ", only audio" if container.streams.audio else ""
        raise VideoError(f"{self.name}: the file has no video stream{detail}")

    def _measure_rate(self) -> Fraction:
        """Return the nominal frame rate, or the typical one if that is far lower."""
        with self.open_container() as container:
            packets = islice(container.demux(self._select_stream(container)), _RATE_PACKET_COUNT)
            times = sorted({packet.pts for packet in packets if packet.pts is not None})
        if (lag := min(len(times) - 1, _RATE_LAG)) < 1:
            return self.rate
        spans = [end - start for start, end in zip(times, times[lag:], strict=False)]
        rate = lag / (statistics.median_low(spans) * self.time_base)
        return Fraction(math.ceil(rate)) if rate < self.rate * 2 / 3 else self.rate

    def _make_converter(self, frame: av.VideoFrame, decoder: Any) -> FrameConverter:
        aspect = decoder.sample_aspect_ratio
        if aspect == self._first_codec_aspect:
            aspect = self._container_aspect or aspect
        return FrameConverter(frame, _to_fraction(aspect or 1), self._display_matrix)

    def _iterate_frames(self) -> Generator[tuple[av.VideoFrame, FrameConverter]]:
        with self.open_container() as container:
            stream = self._select_stream(container)
            decoder = _open_decoder(stream)
            decoder.thread_type = "AUTO"
            normalizer = TimestampNormalizer(round(self.start / self.time_base))
            nominal_duration = max(1, round(1 / (self.rate * self.time_base)))

            def get_format(frame: av.VideoFrame) -> object:
                return frame.width, frame.height, frame.format.name, frame.colorspace

            decoded = self._decode_stream(container, stream, decoder)
            for _, frames in groupby(decoded, get_format):
                first_frame = next(frames)
                converter = self._make_converter(first_frame, decoder)
                for frame in filter_frames(chain([first_frame], frames)):
                    frame.duration = frame.duration if frame.duration > 1 else nominal_duration
                    frame.pts = normalizer.normalize(frame.pts, frame.duration)
                    yield frame, converter

    def _decode_stream(
        self, container: InputContainer, stream: av.VideoStream, decoder: av.VideoCodecContext
    ) -> Iterator[av.VideoFrame]:
        """Yield frames with the file's timestamps. After the first frame, damage is an error."""
        is_avi = container.format.name == "avi"
        decode_times: deque[int | None] = deque()  # AVI stores no presentation timestamps.
        has_duration = container.format.name.startswith(_FORMATS_WITH_DURATION)
        count, end, tail = 0, 0.0, _FileTail()
        for packet in container.demux():
            tail.add_packet(packet)
            if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
            if packet.is_corrupt and has_duration:  # MPEG-TS sets this flag at every splice.
                raise VideoError(f"{self.name}: damaged near frame {count}")
            if packet.stream is not stream:
                continue
            if is_avi:
                decode_times.append(packet.dts)
            try:
                frames = decoder.decode(packet)
            except av.InvalidDataError:
                if count:
                    raise
                continue  # A broadcast recording can begin in the middle of a frame.
            if count and any(frame.is_corrupt for frame in frames):
                raise VideoError(f"{self.name}: damaged near frame {count}")
            for frame in frames:
                frame.pts = decode_times.popleft() if decode_times else frame.best_effort_timestamp
                frame.time_base = self.time_base
                count += 1
                yield frame
        if not count:
            raise VideoError(f"{self.name}: damaged: no frame can be decoded")
        if container.format.name in ("apng", "gif"):
            self._verify_animation()
        if container.format.name == "ogg" and (container.size or 0) > tail.compute_max_end():
            raise VideoError(f"{self.name}: damaged: the file is truncated after frame {count}")
        stated = (container.duration or 0) / av.time_base
        stated = float(stream.frames * self.time_base) if is_avi else stated
        tolerance = max(_DURATION_TOLERANCE_SECONDS, 2 / float(self.rate))
        if has_duration and stream.frames < _PLACEHOLDER_FRAME_COUNT and end < stated - tolerance:
            raise VideoError(f"{self.name}: damaged: it ends at {end:.1f} of {stated:.1f} seconds")

    def _verify_animation(self) -> None:
        """Raise for a truncated GIF or PNG, for which FFmpeg returns no error and Pillow does."""
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(self.path) as image:
                if image.format == "PNG":
                    image.verify()
                for frame in ImageSequence.Iterator(image) if image.format == "GIF" else ():
                    frame.load()
        except (OSError, SyntaxError, IndexError, struct.error) as error:
            raise VideoError(f"{self.name}: damaged: the file is truncated") from error

    def _reload_frame(self, index: int) -> av.VideoFrame:
        with self._lock:
            if self._replayed is None or self._replayed[0] > index:
                self._replay, self._replayed = enumerate(self._iterate_frames()), None
            while self._replayed is None or self._replayed[0] < index:
                self._replayed = next(self._replay, None)
                if self._replayed is None:
                    raise VideoError(f"{self.name}: the file has changed since it was first read")
            return self._replayed[1][0]


class _FileTail:
    """The last packets of each stream. FFmpeg drops an incomplete Ogg page without a report."""

    def __init__(self) -> None:
        self._pages: dict[int, tuple[int, list[int]]] = {}

    def add_packet(self, packet: av.Packet[Any]) -> None:
        """Record ``packet``, whose position is that of the page in which it begins."""
        if packet.pos is not None:
            position, sizes = self._pages.get(packet.stream_index, (-1, []))
            # The previous page's last packet may continue in this one.
            sizes = sizes if position == packet.pos else sizes[-1:]
            self._pages[packet.stream_index] = packet.pos, [*sizes, packet.size]

    def compute_max_end(self) -> float:
        """Return the largest size of a file that ends with these packets."""
        positions, sizes = zip(*self._pages.values(), strict=True)
        return float(max(positions) + sum(1.02 * sum(s) + _MAX_PAGE_OVERHEAD for s in sizes))


def _open_decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    name = _ALPHA_DECODERS.get(stream.codec_context.name)
    if name and "alpha_mode" in map(str.lower, stream.metadata):
        return cast("av.VideoCodecContext", av.CodecContext.create(name, "r"))
    return stream.codec_context


def _to_fraction(ratio: Any) -> Fraction:
    """Convert an ``AVRational``, whose own arithmetic is rounded to 32 bits."""
    return Fraction(ratio.numerator, ratio.denominator)


class TimestampNormalizer:
    """Makes a stream's timestamps relative to ``start``, and strictly increasing."""

    def __init__(self, start: int) -> None:
        self._offset, self._expected = -start, 0
        self._previous: int | None = None

    def normalize(self, timestamp: int | None, duration: int) -> int:
        """Return the normalized ``timestamp`` of the next frame or packet."""
        result = self._expected if timestamp is None else timestamp + self._offset
        if self._previous is not None and result <= self._previous:
            if self._previous - result > _MAX_REORDERED_FRAMES * duration:  # A splice.
                self._offset, result = self._offset + self._expected - result, self._expected
            else:
                result = self._previous + 1
        self._previous, self._expected = result, result + max(duration, 1)
        return result
