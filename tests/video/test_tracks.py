from fractions import Fraction

import av
import numpy as np
import pytest

from eyecatch.video import write_heat_map, write_reframed


@pytest.mark.parametrize(
    ("name", "codec", "rate", "output", "expected_codec"),
    [
        ("in.mp4", "aac", 44100, "out.mp4", "aac"),
        ("in.ts", "aac", 48000, "out.mp4", "aac"),
        ("in.mkv", "libmp3lame", 44100, "out.mp4", "mp3"),
        ("in.mkv", "pcm_s16le", 37000, "out.mp4", "aac"),
        ("in.mov", "pcm_mulaw", 8000, "out.mp4", "aac"),
        ("in.mkv", "libopus", 48000, "out.mp4", "aac"),
        ("in.mp4", "aac", 44100, "out.webm", "opus"),
    ],
)
def test_audio_is_preserved_and_synchronized(
    decode_clip, write_clip, make_frames, tmp_path, name, codec, rate, output, expected_codec
):
    clip = write_clip(tmp_path / name, make_frames([0.5]) * 25, audio=(codec, rate, 0.5))
    write_reframed(clip, tmp_path / output, "9:16", "sr")
    with av.open(tmp_path / output) as file:
        assert file.streams.audio[0].codec_context.codec.canonical_name == expected_codec
        frames = list(file.decode(audio=0))
    samples, rate = np.concatenate([f.to_ndarray()[0] for f in frames]), frames[0].rate
    loud = frames[0].time + np.flatnonzero(np.abs(samples) > 0.25) / rate
    assert loud[[0, -1]] - decode_clip(tmp_path / output)[0][0] == pytest.approx(
        [0.5, 1.5], abs=0.03
    )
    pitch = np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    assert pitch == pytest.approx(440, abs=2)


def write_tracks(path, *tracks, cues=()):
    """Write 1 s of video, and a track for each (codec, layout, rate, samples, start time)."""
    with av.open(path, "w") as file:
        video = file.add_stream("mpeg4", 10, width=32, height=32)
        streams = [
            file.add_stream(codec, rate, layout=layout) for codec, layout, rate, *_ in tracks
        ]
        if cues:
            codec = {".mkv": "subrip", ".webm": "webvtt"}.get(path.suffix, "mov_text")
            subtitles = file.add_stream(codec, time_base=Fraction(1, 1000))
            subtitles.codec_context.subtitle_header = b"[Script Info]\nScriptType: v4.00+\n"
            subtitles.metadata["language"] = "fra"
        for index in range(10):
            frame = av.VideoFrame.solid(32, 32, "black")
            frame.pts = index
            file.mux(video.encode(frame))
        file.mux(video.encode())
        for stream, (_, layout, rate, samples, start) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).astype("f4"), "flt", layout)
            frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start * rate)
            file.mux(stream.encode(frame) + stream.encode())
        for start, duration, text in cues:
            cue = av.subtitles.subtitle.SubtitleSet.create(
                f"0,0,Default,,0,0,0,,{text}".encode(), 0, duration
            )
            packet = subtitles.codec_context.encode_subtitle(cue)
            packet.stream, packet.time_base = subtitles, Fraction(1, 1000)
            packet.pts, packet.dts, packet.duration = start, start, duration
            file.mux(packet)
    return path


def make_tones(frequencies, rate):
    return 0.4 * np.sin(2 * np.pi * np.outer(frequencies, np.arange(rate) / rate))


def read_audio(path):
    """Return the first audio track's samples by channel, and its sample rate."""
    with av.open(path) as file:
        resampler = av.AudioResampler("flt")
        frames = [part for frame in file.decode(audio=0) for part in resampler.resample(frame)]
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return samples.reshape(-1, frames[0].layout.nb_channels).T, frames[0].rate


def find_frequencies(path):
    samples, rate = read_audio(path)
    return np.abs(np.fft.rfft(samples)).argmax(axis=1) * rate / samples.shape[1]


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [
        ("7.1", ".mp4"),
        ("7.1", ".webm"),
        ("2.1", ".webm"),
        ("5.1(side)", ".mp4"),
        ("4 channels", ".mkv"),
        ("10 channels", ".mov"),
        ("10 channels", ".mp4"),
        ("10 channels", ".webm"),
    ],
)
def test_every_channel_is_preserved(tmp_path, layout, suffix):
    # The frequencies are low enough for an LFE channel.
    frequencies = 40 + 8 * np.arange(av.AudioLayout(layout).nb_channels)
    track = ("pcm_s16le", layout, 8000, make_tones(frequencies, 8000), 0)
    write_heat_map(write_tracks(tmp_path / "in.mov", track), tmp_path / f"out{suffix}", "sr")
    assert find_frequencies(tmp_path / f"out{suffix}") == pytest.approx(frequencies, abs=2)


def test_undecodable_track_is_skipped_with_a_warning(cli, tmp_path):
    tracks = [(codec, "mono", 8000, make_tones([440], 8000), 0) for codec in ("pcm_s16le", "aac")]
    clip = write_tracks(tmp_path / "in.mov", *tracks)
    clip.write_bytes(clip.read_bytes().replace(b"sowt", b"apac"))
    with pytest.warns(UserWarning, match="skipped audio track 1"):
        write_heat_map(clip, tmp_path / "out.mp4", "sr")
    assert find_frequencies(tmp_path / "out.mp4") == pytest.approx([440], abs=2)
    result = cli("video", clip, "-m", "sr", "-o", tmp_path / "out.mp4")
    assert result.exit_code == 0
    assert result.stderr == f"Warning: {clip}: skipped audio track 1: FFmpeg cannot decode it\n"


def test_audio_that_the_container_rejects_is_transcoded(tmp_path):
    """MP4 does not allow MP3 at 8 kHz."""
    track = ("libmp3lame", "mono", 8000, make_tones([440], 8000), 0)
    write_heat_map(write_tracks(tmp_path / "in.avi", track), tmp_path / "out.mp4", "sr")
    assert find_frequencies(tmp_path / "out.mp4") == pytest.approx([440], abs=2)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_audio_trimmed_by_an_edit_list_is_removed(tmp_path, suffix):
    """A tone at negative times is stored, and an edit list hides it."""
    samples = np.c_[make_tones([440], 44100), np.zeros((1, 44100))]
    clip = write_tracks(tmp_path / "in.mp4", ("aac", "mono", 44100, samples, -1.05))
    write_heat_map(clip, tmp_path / f"out{suffix}", "sr")
    samples, rate = read_audio(tmp_path / f"out{suffix}")
    assert np.abs(samples).max() < 0.01
    options = {"ignore_editlist": "1"} if suffix == ".mp4" else {}
    with av.open(tmp_path / f"out{suffix}", container_options=options) as file:
        assert sum(frame.samples for frame in file.decode(audio=0)) / rate < 1.1


def test_audio_layout_change_is_resampled(tmp_path):
    parts = [
        write_tracks(tmp_path / f"{layout}.ts", ("mp2", layout, 48000, make_tones(tones, 48000), 0))
        for layout, tones in (("stereo", [440, 440]), ("mono", [440]))
    ]
    (tmp_path / "in.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    write_heat_map(tmp_path / "in.ts", tmp_path / "out.mp4", "sr")
    samples, rate = read_audio(tmp_path / "out.mp4")
    assert (np.abs(samples[0]) > 0.1).sum() / rate > 1.4


@pytest.mark.parametrize("output_suffix", [".mp4", ".mkv", ".webm"])
@pytest.mark.parametrize("input_suffix", [".mov", ".mkv"])
def test_subtitles_are_preserved(tmp_path, input_suffix, output_suffix):
    cues = [(100, 300, "h\xe9llo"), (600, 250, "again")]
    clip = write_tracks(tmp_path / f"in{input_suffix}", cues=cues)
    write_reframed(clip, tmp_path / f"out{output_suffix}", 1, "sr")
    with av.open(tmp_path / f"out{output_suffix}") as file:
        (stream,) = file.streams.subtitles
        actual = [
            (
                1000 * packet.pts * packet.time_base,
                1000 * packet.duration * packet.time_base,
                cue.dialogue.decode(),
            )
            for packet in file.demux(stream)
            if packet.size
            for cue in stream.decode(packet)
        ]
        assert (actual, stream.language) == (cues, "fra")
