import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from eyecatch.video import predict_video, write_heat_map, write_reframed


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_and_mirroring_are_applied(
    decode_clip,
    compute_error,
    locate_subject,
    write_clip,
    scene,
    redness_model,
    tmp_path,
    quarter_turns,
    mirrored,
):
    stored = np.asarray(scene((160, 96), (0.8, 0.3)))
    displayed = np.rot90(stored, quarter_turns)[:, :: -1 if mirrored else 1]
    clip = write_clip(tmp_path / "in.mp4", [stored] * 2, rotation=(90 * quarter_turns, mirrored))
    result = next(predict_video(clip, redness_model))
    assert result.size == displayed.shape[1::-1]
    y, x = np.average(np.indices(displayed.shape[:2]).reshape(2, -1), 1, result.map().ravel())
    assert np.divide((x, y), result.size) == pytest.approx(locate_subject(displayed), abs=0.03)
    write_reframed(clip, tmp_path / "out.mp4", result.size, redness_model)
    assert compute_error(decode_clip(tmp_path / "out.mp4")[1][0], displayed) < 3


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"colorspace": 1},
        {"colorspace": 1, "color_range": 2},
        {"colorspace": 6, "color_range": 2, "pix_fmt": "yuv444p"},
        {"colorspace": 1, "pix_fmt": "yuv420p10le"},
        {"codec": "libx264rgb", "pix_fmt": "rgb24"},
    ],
    ids=str,
)
def test_colors_are_preserved_in_any_range_and_matrix(decode_clip, write_clip, tmp_path, settings):
    colors = np.array([[(220, 30, 40), (20, 200, 60), (10, 10, 10), (245, 245, 245)]], np.uint8)
    pixels = colors.repeat(64, axis=0).repeat(32, axis=1)
    clip = write_clip(tmp_path / "in.mov", [pixels] * 2, **settings)
    write_reframed(clip, tmp_path / "out.mp4", 2, "sr")
    decoded = next(predict_video(clip, "sr")).picture.to_array()
    for image in (decoded, decode_clip(tmp_path / "out.mp4")[1][0]):
        np.testing.assert_allclose(image[32, 16::32], colors[0], atol=4)


@pytest.mark.parametrize(
    ("settings", "stored", "displayed", "written"),
    [
        ({"pix_fmt": "yuv444p"}, (161, 91), (161, 91), (160, 90)),
        ({"sample_aspect_ratio": Fraction(4, 3)}, (120, 90), (160, 90), (160, 90)),
        (
            {"sample_aspect_ratio": Fraction(4, 3), "rotation": (90,)},
            (120, 90),
            (90, 160),
            (90, 160),
        ),
    ],
)
def test_odd_sides_and_non_square_pixels(
    decode_clip, write_clip, make_frames, tmp_path, settings, stored, displayed, written
):
    clip = write_clip(tmp_path / "in.mp4", make_frames([0.95] * 2, stored), **settings)
    assert next(predict_video(clip, "sr")).size == displayed
    write_heat_map(clip, tmp_path / "out.mp4", "sr")
    assert decode_clip(tmp_path / "out.mp4")[1][0].shape[1::-1] == written
    write_reframed(clip, tmp_path / "out.mp4", "1:1", "sr")
    assert decode_clip(tmp_path / "out.mp4")[1][0].shape == (90, 90, 3)


@pytest.mark.parametrize(("size", "matrix"), [((1280, 64), 1), ((640, 64), 6)])
def test_unspecified_color_matrix_is_tagged_as_players_infer_it(tmp_path, size, matrix):
    color, name = (200, 60, 40), "ITU709" if matrix == 1 else "ITU601"
    frame = av.VideoFrame.from_image(Image.new("RGB", size, color))
    frame = frame.reformat(format="yuv420p", dst_colorspace=name, dst_color_range="MPEG")
    with av.open(tmp_path / "in.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, width=size[0], height=size[1])
        file.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p")))
        file.mux(stream.encode())
    with av.open(tmp_path / "in.mp4") as file:
        assert next(file.decode(video=0)).colorspace == 2
    write_reframed(tmp_path / "in.mp4", tmp_path / "out.mp4", "1:1", "sr")
    with av.open(tmp_path / "out.mp4") as file:
        written = next(file.decode(video=0))
    assert written.colorspace == matrix
    np.testing.assert_allclose(written.to_ndarray(format="rgb24")[32, 32], color, atol=4)


def test_interlaced_frames_are_deinterlaced(write_clip, decode_clip, tmp_path):
    """A bar moves 8 pixels per field, so the rows of a stored frame alternate."""
    fields = np.zeros((16, 64, 192, 3), np.uint8)
    for index, field in enumerate(fields):
        field[:, 8 * index : 8 * index + 32] = 255
    fields[::2, 1::2] = fields[1::2, 1::2]
    clip = write_clip(tmp_path / "in.ts", list(fields[::2]), options={"flags": "+ildct+ilme"})

    def measure_combing(path):
        return np.abs(np.diff(np.array(decode_clip(path)[1], float), axis=1)).mean()

    write_reframed(clip, tmp_path / "out.mp4", 3, "sr")
    assert measure_combing(clip) > 15
    assert measure_combing(tmp_path / "out.mp4") < 1.5
    assert decode_clip(tmp_path / "out.mp4")[0] == pytest.approx(np.arange(8) / 25)
    with av.open(tmp_path / "out.mp4") as file:
        assert not any(frame.interlaced_frame for frame in file.decode(video=0))


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("in.webm", "libvpx-vp9", "yuva420p"),
        ("in.mov", "prores_ks", "yuva444p10le"),
        ("in.mov", "qtrle", "argb"),
    ],
)
def test_color_under_zero_alpha_stays_hidden(decode_clip, tmp_path, name, codec, pixel_format):
    pixels = np.tile(np.uint8([200, 60, 40, 0]), (64, 96, 1))
    pixels[:, 32:64, 3], pixels[:, 64:, 3] = 128, 255
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, 25, width=96, height=64, pix_fmt=pixel_format)
        for _ in range(2):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgba")))
        file.mux(stream.encode())
    write_reframed(tmp_path / name, tmp_path / "out.mp4", "3:2", "sr")
    model_input = next(predict_video(tmp_path / name, "sr")).picture.to_array()
    for image in (model_input, decode_clip(tmp_path / "out.mp4")[1][1]):
        np.testing.assert_allclose(
            image[32, 16::32], [(0, 0, 0), (100, 30, 20), (200, 60, 40)], atol=6
        )


@pytest.fixture
def write_spliced_clip(write_clip, make_frames, tmp_path):
    """Concatenate transport streams, each given by its displayed size and its stored width."""

    def write_parts(*parts):
        with (tmp_path / "in.ts").open("wb") as file:
            for (width, height), stored_width in parts:
                image = Image.fromarray(make_frames([0.5], (width, height))[0])
                frames = [np.asarray(image.resize((stored_width, height)))] * 10
                aspect = Fraction(width, stored_width)
                part = write_clip(tmp_path / "part.ts", frames, sample_aspect_ratio=aspect)
                file.write(part.read_bytes())
        return tmp_path / "in.ts"

    return write_parts


def measure_disc_aspect(pixels):
    y, x = np.nonzero(pixels[..., 0] > pixels[..., 1].astype(int) + 60)
    return x.std() / y.std()


@pytest.mark.parametrize(
    ("parts", "heat_map_size", "reframed_size"),
    [
        ([((160, 90), 160), ((640, 360), 640)], (640, 360), (202, 360)),
        ([((320, 180), 320), ((180, 320), 180)], (320, 180), (180, 320)),
        ([((160, 90), 160), ((320, 180), 240)], (320, 180), (102, 180)),
    ],
)
def test_size_changes_give_the_largest_size_without_stretching(
    write_spliced_clip, decode_clip, redness_model, tmp_path, parts, heat_map_size, reframed_size
):
    clip = write_spliced_clip(*parts)
    path = write_reframed(clip, tmp_path / "reframed.mp4", "9:16", redness_model)
    write_heat_map(clip, tmp_path / "heat.mp4", lambda pixels: np.zeros((2, 2)))
    for name, size in (("reframed.mp4", reframed_size), ("heat.mp4", heat_map_size)):
        times, frames = decode_clip(tmp_path / name)
        assert times == pytest.approx(np.arange(20) / 25)
        assert frames[0].shape[1::-1] == size
        assert [measure_disc_aspect(frames[i]) for i in (0, 19)] == pytest.approx([1, 1], abs=0.1)
    document = json.loads(path.to_json())
    sizes = [tuple(document["frames"][i].get("size", document["size"])) for i in (0, 19)]
    assert (sizes, path.cuts) == ([size for size, _ in parts], (0, 10))
