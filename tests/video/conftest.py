from fractions import Fraction

import av
import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_frames(scene):
    """`make_frames(positions)` returns a frame for each x of the subject, from 0 to 1."""
    return lambda positions, size=(160, 90), seed=0: [
        np.asarray(scene(size, (position, 0.5), seed)) for position in positions
    ]


@pytest.fixture(scope="session")
def redness_model():
    """A model that responds to the scenes' red disc."""
    return lambda pixels: np.maximum(pixels[..., 0].astype(float) - pixels[..., 1] - 60, 0)


@pytest.fixture(scope="session")
def write_clip():
    """`write_clip(path, frames, ...)` writes a clip with PyAV alone. Times are in milliseconds."""

    def write_file(
        path, frames, times=None, *, codec="libx264", audio=None, rotation=None, **settings
    ):
        times = times or range(0, 40 * len(frames), 40)
        options = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
        with av.open(f"file:{path}", "w", container_options=options) as file:
            if frames:
                video = file.add_stream(codec, 25)
                encoder = video.codec_context
                encoder.height, encoder.width = frames[0].shape[:2]
                if path.suffix != ".avi":
                    video.time_base = encoder.time_base = Fraction(1, 1000)
                for name, value in settings.items():
                    setattr(encoder, name, value)
                if rotation:
                    video.set_display_rotation(*rotation)
            if audio:
                name, rate, start = audio
                track = file.add_stream(name, rate, layout="mono")
                tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate, dtype=np.float32) / rate)
                samples = av.AudioFrame.from_ndarray(tone[None], "flt", "mono")
                samples.rate, samples.time_base = rate, Fraction(1, rate)
                samples.pts = round(start * rate)
                file.mux(track.encode(samples) + track.encode())
            for pixels, time in zip(frames, times, strict=True):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                    format=encoder.pix_fmt or "yuv420p",
                    dst_colorspace="ITU709" if settings.get("colorspace") == 1 else "ITU601",
                    dst_color_range=settings.get("color_range", 1),
                )
                frame.pts, frame.time_base = time, Fraction(1, 1000)
                file.mux(video.encode(frame))
            file.mux(video.encode() if frames else [])
        return path

    return write_file


def decode_clip(path):
    with av.open(f"file:{path}") as file:
        frames = list(file.decode(video=0))
    return [frame.time for frame in frames], [frame.to_ndarray(format="rgb24") for frame in frames]


@pytest.fixture(scope="session", name="decode_clip")
def get_decode_clip():
    return decode_clip


def compute_error(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second)).mean()


@pytest.fixture(scope="session", name="compute_error")
def get_compute_error():
    return compute_error


def locate_subject(pixels):
    y, x = np.nonzero(pixels[..., 0] > pixels[..., 1].astype(int) + 100)
    return x.mean() / pixels.shape[1], y.mean() / pixels.shape[0]


@pytest.fixture(scope="session", name="locate_subject")
def get_locate_subject():
    return locate_subject


@pytest.fixture(scope="session")
def noise():
    return list(np.random.default_rng(0).integers(0, 256, (50, 48, 64, 3), np.uint8))
