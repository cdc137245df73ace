import socket
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from eyecatch.errors import VideoError
from eyecatch.video import predict_video, write_heat_map


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "libx264"), ("a.avi", "mpeg4"), ("a.ts", "libx264"), ("a.h264", "libx264")],
)
def test_timestamps_start_at_zero_and_increase(
    decode_clip, write_clip, make_frames, tmp_path, name, codec
):
    clip = write_clip(
        tmp_path / name, make_frames(np.linspace(0.2, 0.8, 20)), codec=codec, max_b_frames=2
    )
    write_heat_map(clip, tmp_path / "out.mp4", "sr")
    assert decode_clip(tmp_path / "out.mp4")[0] == pytest.approx(np.arange(20) / 25, abs=1e-3)
    with av.open(tmp_path / "out.mp4") as file:
        assert file.duration / av.time_base == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi"])
@pytest.mark.parametrize("damage", ["truncated", "zeroed"])
def test_damaged_clip_fails_and_leaves_no_output(cli, write_clip, noise, tmp_path, suffix, damage):
    clip = write_clip(tmp_path / f"in{suffix}", noise)
    data = clip.read_bytes()
    half, gap = len(data) // 2, len(data) // 10
    clip.write_bytes(data[:half] + (bytes(gap) + data[half + gap :]) * (damage == "zeroed"))
    result = cli("video", clip, "-m", "sr", "-o", tmp_path / "out.mp4")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [clip])
    assert f"{clip}: damaged" in result.stderr


@pytest.mark.parametrize("share", [0.5, 0.61, 0.83, 0.9])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".flv", "libx264"), (".ivf", "libvpx"), (".wmv", "libx264"), (".wmv", "wmv2")],
)
def test_truncated_containers_raise(write_clip, noise, tmp_path, suffix, codec, share):
    clip = write_clip(tmp_path / f"in{suffix}", noise, codec=codec)
    assert len(list(predict_video(clip, "sr"))) == len(noise)
    clip.write_bytes(clip.read_bytes()[: int(share * clip.stat().st_size)])
    with pytest.raises(VideoError, match="damaged"):
        list(predict_video(clip, "sr"))


@pytest.mark.parametrize("audio", [None, ("libopus", 48000, 0), ("flac", 8000, 0)])
@pytest.mark.parametrize("frame_count", [1, 7, 50])
def test_complete_ogg_is_read(write_clip, noise, tmp_path, audio, frame_count):
    clip = write_clip(tmp_path / "in.ogv", noise[:frame_count], codec="libvpx", audio=audio)
    assert len(list(predict_video(clip, "sr"))) == frame_count


def test_ogg_with_an_incomplete_page_raises(write_clip, noise, tmp_path):
    frames = [np.zeros_like(noise[0])] * 10 + noise[:1]
    data = write_clip(clip := tmp_path / "in.ogv", frames, codec="libvpx").read_bytes()
    clip.write_bytes(data[:-100])
    with pytest.raises(VideoError, match="truncated after frame"):
        list(predict_video(clip, "sr"))


@pytest.mark.parametrize(
    ("container", "codec"),
    [("avi", "mpeg4"), ("ivf", "libvpx"), ("asf", "wmv2"), ("apng", "apng"), ("flv", "flv")],
)
def test_clip_written_to_a_pipe_is_read_completely(noise, tmp_path, container, codec):
    clip = tmp_path / "in"
    with (
        clip.open("wb") as file,
        av.open(SimpleNamespace(write=file.write), "w", container) as pipe,
    ):
        layout = "rgb24" if codec == "apng" else "yuv420p"
        stream = pipe.add_stream(codec, 25, width=64, height=48, pix_fmt=layout)
        for pixels in noise:
            pipe.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        pipe.mux(stream.encode())
    assert len(list(predict_video(clip, "sr"))) == len(noise)


@pytest.mark.parametrize("poster", [False, True])
def test_truncated_apng_raises(noise, tmp_path, poster):
    clip, (first, *rest) = tmp_path / "in.png", map(Image.fromarray, noise[:10])
    first.save(clip, save_all=True, append_images=rest, duration=40, default_image=poster)
    data = clip.read_bytes()
    clip.write_bytes(data + b"padding")
    assert len(list(predict_video(clip, "sr"))) == 10 - poster
    for end in (len(data) // 2, data.rindex(b"fcTL") - 4, len(data) - 100):
        clip.write_bytes(data[:end])
        with pytest.raises(VideoError, match="damaged"):
            list(predict_video(clip, "sr"))


def test_non_utf8_tags_are_ignored(decode_clip, write_clip, make_frames, tmp_path):
    clip = write_clip(tmp_path / "in.avi", make_frames([0.5]) * 5)
    assert b"Lavf" in clip.read_bytes()
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", b"caf\xe9"))
    write_heat_map(clip, tmp_path / "out.mp4", "sr")
    assert len(decode_clip(tmp_path / "out.mp4")[0]) == 5


def test_non_video_input_raises_with_its_cause(write_clip, photo, tmp_path):
    for name in ("song.m4a", "song.wav"):
        write_clip(tmp_path / name, [], audio=("aac" if "m4a" in name else "pcm_s16le", 8000, 0))
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 500)
    causes = {
        "song.m4a": "only audio",
        "song.wav": "only audio",
        "empty.mp4": "not a video",
        "notes.txt": "not a video",
        photo: "not a video",
        "gone.mp4": "no such file",
        "": "not a regular file",
    }
    for name, cause in causes.items():
        with pytest.raises(VideoError, match=cause):
            predict_video(tmp_path / name)


def test_urls_and_playlists_are_not_followed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n")
        (tmp_path / "a.mp4").write_text(f"ffconcat version 1.0\nfile {url}\n")
        for clip in (url, *tmp_path.iterdir()):
            with pytest.raises(VideoError):
                predict_video(clip)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("fraction", [0.3, 0.5, 0.75, 0.99])
def test_truncated_gif_raises(noise, tmp_path, fraction):
    clip, (first, *rest) = tmp_path / "in.gif", map(Image.fromarray, noise[:10])
    first.save(clip, save_all=True, append_images=rest, duration=40)
    data = clip.read_bytes()
    for complete in (data, data[:-1]):  # Browsers do not require the trailer byte.
        clip.write_bytes(complete)
        assert len(list(predict_video(clip, "sr"))) == 10
    clip.write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(VideoError, match="damaged"):
        list(predict_video(clip, "sr"))


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("in.mpg", "mpeg2video"),
        ("in.m2v", "mpeg2video"),
        ("in.nut", "ffv1"),
        ("in.ogv", "libvpx"),
        ("in.rm", "rv20"),
        ("in.y4m", "wrapped_avframe"),
        ("in.3gp", "mpeg4"),
    ],
)
def test_other_formats_open(make_frames, decode_clip, compute_error, tmp_path, name, codec):
    frames = make_frames([0.5] * 6, (160, 96))
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, 25, width=160, height=96)
        for pixels in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
    write_heat_map(tmp_path / name, tmp_path / "out.mp4", "sr")
    assert len(decode_clip(tmp_path / "out.mp4")[0]) == 6
    assert (
        compute_error(next(predict_video(tmp_path / name, "sr")).picture.to_array(), frames[0]) < 4
    )


def test_h264_level_follows_the_real_frame_rate(decode_clip, make_frames, tmp_path):
    """Like a browser's recording, the clip states 1,000 frames per second and has about 29."""
    times = np.cumsum(np.random.default_rng(0).integers(30, 40, 15)) - 30
    frame = av.VideoFrame.from_ndarray(make_frames([0.5], (640, 360))[0], "rgb24")
    with av.open(tmp_path / "in.webm", "w") as file:
        stream = file.add_stream("libvpx", 1000, {"deadline": "realtime"}, width=640, height=360)
        for pts in times.tolist():
            frame.pts = pts
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    write_heat_map(tmp_path / "in.webm", tmp_path / "out.mp4", "sr")
    assert decode_clip(tmp_path / "out.mp4")[0] == pytest.approx((times - times[0]) / 1000)
    with av.open(tmp_path / "out.mp4") as file:
        assert file.streams.video[0].codec_context.level == 30  # H.264 Table A-1: 40,500 MB/s.
