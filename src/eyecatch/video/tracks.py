"""Copying or transcoding of a clip's audio and subtitle tracks into an output container."""

import io
import warnings
from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

from eyecatch.errors import VideoError, require_extra
from eyecatch.video.reader import Clip, TimestampNormalizer

with require_extra("video"):
    import av
    from av.container import OutputContainer


class TrackCodecs(NamedTuple):
    """The codecs that players expect in one container."""

    copied: tuple[str, ...]
    audio: str
    multichannel_audio: str
    """For a channel count that ``audio`` does not support."""
    subtitles: str


# The layouts for which both AAC and Opus decoders know the speaker positions.
_STANDARD_LAYOUTS = dict(
    enumerate(["mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1"], 1)
)
_BIT_RATE_PER_CHANNEL = 80_000
_MAX_PRIMING_PACKETS = 2  # An edit list that discards more packets trims real audio.
_TRIAL_PACKET_COUNT = 8


def add_tracks(
    clip: Clip, output: OutputContainer, codecs: TrackCodecs
) -> list[Generator[av.Packet[Any]]]:
    """Add the audio and subtitle tracks of ``clip`` to ``output``, and return their packets.

    A track that can be neither copied nor decoded is skipped with a warning.
    """
    tracks = []
    with clip.open_container() as container:
        for source in (*container.streams.audio, *container.streams.subtitles):
            if _can_copy(clip, source, output.format.name, codecs):
                stream = output.add_stream_from_template(source)
                packets = _copy_packets(clip, source.index, stream)
            elif source.type == "audio" and _can_decode(clip, source):
                stream = _select_audio_encoder(source, output.format.name, codecs)(output)
                packets = _transcode_audio(clip, source.index, stream)
            elif source.codec_context is not None and source.codec_context.codec.text_sub:
                stream = _add_subtitle_encoder(source, output, codecs.subtitles)
                packets = _transcode_subtitles(clip, source.index, stream)
            else:
                cause = "FFmpeg cannot decode it"
                if source.type == "subtitle" and source.codec_context is not None:
                    cause = f"{source.codec_context.name} cannot be stored in this container"
                message = f"{clip.name}: skipped {source.type} track {source.index}: {cause}"
                warnings.warn(message, stacklevel=4)
                continue
            stream.disposition = source.disposition
            stream.metadata["language"] = source.language or "und"
            tracks.append(packets)
    return tracks


def _can_copy(clip: Clip, source: Any, container_name: str, codecs: TrackCodecs) -> bool:
    decoder = source.codec_context
    if decoder is None or decoder.codec.canonical_name not in codecs.copied:
        return False
    discarded_count = sum(packet.is_discard for packet in _demux_track(clip, source.index))

    def mux_first_packets(output: OutputContainer) -> None:
        packets = _copy_packets(clip, source.index, output.add_stream_from_template(source))
        output.mux(list(islice(packets, _TRIAL_PACKET_COUNT)))

    return discarded_count <= _MAX_PRIMING_PACKETS and _try_muxer(container_name, mux_first_packets)


def _can_decode(clip: Clip, source: Any) -> bool:
    return source.codec_context is not None and any(_decode_audio(clip, source.index))


def _try_muxer(container_name: str, configure: Callable[[OutputContainer], object]) -> bool:
    """Return whether FFmpeg accepts what ``configure`` adds to a container in memory."""
    try:
        with av.open(io.BytesIO(), "w", container_name) as output:
            configure(output)
            output.start_encoding()
    except av.FFmpegError, ValueError:
        return False
    return True


def _demux_track(clip: Clip, index: int) -> Iterator[Any]:
    """Yield the packets of stream ``index``, and finally an empty one that flushes a decoder."""
    with clip.open_container() as container:
        for stream in container.streams:
            if stream.index != index:
                stream.discard = av.stream.Discard.all
        yield from container.demux(container.streams[index])


def _copy_packets(clip: Clip, index: int, stream: Any) -> Generator[av.Packet[Any]]:
    normalizer = None
    for packet in filter(lambda packet: packet.size, _demux_track(clip, index)):
        start = round(clip.start / packet.time_base)
        if stream.type == "audio":
            normalizer = normalizer or TimestampNormalizer(start)
            packet.pts = normalizer.normalize(packet.pts, packet.duration or 0)
        else:  # Subtitles may overlap.
            packet.pts = max((packet.pts or 0) - start, 0)
        packet.dts, packet.stream = packet.pts, stream
        yield packet


def _select_audio_encoder(
    source: Any, container_name: str, codecs: TrackCodecs
) -> Callable[[OutputContainer], av.AudioStream]:
    """Return a function that adds the most widely supported stream that keeps every channel."""
    decoder = source.codec_context

    def add_stream(codec: str, layout: str, output: OutputContainer) -> av.AudioStream:
        rates = av.Codec(codec, "w").audio_rates or [decoder.rate]
        # AAC's LFE channel has a bandwidth proportional to the rate: only 47 Hz at 8 kHz.
        keeps_rate = decoder.rate in rates and (decoder.channels <= 2 or decoder.rate >= 44100)
        options = {"mapping_family": "255"} if codec == "libopus" and decoder.channels > 8 else {}
        stream = output.add_stream(codec, decoder.rate if keeps_rate else 48000, options)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.layout = layout
        stream.codec_context.bit_rate = _BIT_RATE_PER_CHANNEL * stream.codec_context.channels
        return stream

    # AAC can signal side speakers only in a way that many decoders do not read.
    layout = decoder.layout.name.removesuffix("(side)")
    standard_layout = _STANDARD_LAYOUTS.get(decoder.channels, layout)
    has_positions = "channels" not in layout
    for candidate in (layout, standard_layout) if has_positions else (standard_layout,):
        if _try_muxer(container_name, add := partial(add_stream, codecs.audio, candidate)):
            return add
    return partial(add_stream, codecs.multichannel_audio, standard_layout)


def _decode_audio(clip: Clip, index: int) -> Iterator[av.AudioFrame]:
    normalizer = None
    for packet in _demux_track(clip, index):
        try:
            frames = packet.stream.decode(packet)
        except av.FFmpegError as error:
            if normalizer:
                raise VideoError(f"{clip.name}: audio track {index} is damaged") from error
            continue  # A broadcast recording can begin in the middle of a frame.
        for frame in frames:
            frame.time_base = packet.stream.time_base
            normalizer = normalizer or TimestampNormalizer(round(clip.start / frame.time_base))
            duration = round(frame.samples / (frame.rate * frame.time_base))
            frame.pts = normalizer.normalize(frame.pts, duration)
            yield frame


def _relabel_channels(frame: av.AudioFrame, layout: av.AudioLayout) -> av.AudioFrame:
    """Assign a ``layout`` of the same channel count. Remixing to it could drop a channel."""
    if frame.layout.nb_channels != layout.nb_channels or frame.layout == layout:
        return frame
    result = av.AudioFrame.from_ndarray(frame.to_ndarray(), frame.format, layout)
    result.rate, result.pts, result.time_base = frame.rate, frame.pts, frame.time_base
    return result


def _transcode_audio(clip: Clip, index: int, stream: av.AudioStream) -> Generator[av.Packet[Any]]:
    encoder = stream.codec_context
    # A broadcast can change its layout or rate, and a resampler accepts only one.
    runs = groupby(_decode_audio(clip, index), lambda f: (f.format.name, f.layout.name, f.rate))
    for _, frames in runs:
        resampler = av.AudioResampler(encoder.format, encoder.layout, encoder.rate)
        for frame in chain(frames, [None]):
            for resampled in resampler.resample(frame and _relabel_channels(frame, encoder.layout)):
                yield from stream.encode(resampled)
    yield from stream.encode(None)


def _add_subtitle_encoder(source: Any, output: OutputContainer, codec: str) -> Any:
    source.codec_context.open()  # Generates the header, which holds the styles.
    stream: Any = output.add_stream(codec, time_base=Fraction(1, 1000))
    stream.codec_context.subtitle_header = source.codec_context.subtitle_header
    return stream


def _transcode_subtitles(clip: Clip, index: int, stream: Any) -> Generator[av.Packet[Any]]:
    for packet in _demux_track(clip, index):
        decoder: Any = packet.stream.codec_context
        if packet.size and (cue := decoder.decode2(packet)):
            start = round(1000 * (cue.pts / av.time_base - clip.start)) + cue.start_display_time
            end = start + cue.end_display_time - cue.start_display_time
            if end > 0:
                encoded = stream.codec_context.encode_subtitle(cue)
                encoded.stream, encoded.time_base = stream, Fraction(1, 1000)
                encoded.pts = encoded.dts = max(start, 0)
                encoded.duration = end - encoded.pts
                yield encoded
