import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from eyecatch.errors import OutputError
from eyecatch.io.journal import FILE_NAME
from eyecatch.video import predict_video, write_heat_map, write_reframed


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_heat_map_matches_overlays_at_a_variable_frame_rate(
    decode_clip, compute_error, write_clip, make_frames, tmp_path, suffix
):
    times = [0, 40, 50, 300, 333, 1000]
    clip = write_clip(tmp_path / "in.mp4", make_frames(np.linspace(0.3, 0.4, 6)), times)
    write_heat_map(clip, tmp_path / f"out{suffix}", "sr")
    displayed, frames = decode_clip(tmp_path / f"out{suffix}")
    assert displayed == pytest.approx(np.divide(times, 1000))
    results = list(predict_video(clip, "sr"))
    assert [result.time for result in results] == pytest.approx(displayed)
    for index in (4, 5, 1):  # Released frames are decoded again, in any order.
        assert compute_error(frames[index], results[index].overlay()) < 5
    assert {path.name for path in tmp_path.iterdir()} == {"in.mp4", f"out{suffix}", FILE_NAME}


def test_command_prints_the_camera_path_that_it_encoded(
    decode_clip, compute_error, locate_subject, cli, write_clip, make_frames, tmp_path
):
    frames = make_frames([0.85] * 10) + [255 - frame[:, ::-1] for frame in make_frames([0.85] * 10)]
    clip = write_clip(tmp_path / "a: \xe9%d.mp4", frames)
    arguments = ("video", clip, "-m", "ft", "--reframe", "9:16", "--json")
    path = json.loads(cli(*arguments, "-o", tmp_path / "new/out.mp4").stdout)
    assert path == json.loads(cli(*arguments).stdout)
    assert (path["format"], path["size"], path["cuts"]) == (1, [160, 90], [0, 10])
    written = decode_clip(tmp_path / "new/out.mp4")[1]
    assert locate_subject(written[0])[0] == pytest.approx(0.5, abs=0.25)
    for entry, source, result in zip(path["frames"], frames, written, strict=True):
        x, y, width, height = entry["box"]
        assert compute_error(source[y : y + height, x : x + width], result) < 5


@pytest.mark.parametrize(
    "options", ["", "--json", "--reframe 0:1 --json", "--smoothing -1", "--reframe 101x200 --json"]
)
def test_invalid_usage_exits_with_2(cli, options):
    assert cli("video", "clip.mp4", *options.split()).exit_code == 2


def test_invalid_outputs_raise(write_clip, make_frames, tmp_path):
    clip = write_clip(tmp_path / "in.mp4", make_frames([0.5]))
    os.link(clip, tmp_path / "link.mp4")
    with pytest.raises(OutputError, match="will not overwrite an input"):
        write_heat_map(clip, tmp_path / "link.mp4")
    with pytest.raises(OutputError, match="cannot write"):
        write_reframed(clip, clip / "out.mp4", 1)
    with pytest.raises(OutputError, match="suffix must be"):
        write_heat_map(clip, tmp_path / "out.png")


@pytest.mark.parametrize("options", [(), ("--reframe", "1:1")])
def test_command_replaces_only_its_own_outputs(cli, write_clip, make_frames, tmp_path, options):
    """`video -o clips/*.mp4`, without the output's name, expands to `-o a.mp4 b.mp4`."""
    first, second = (write_clip(tmp_path / name, make_frames([0.5])) for name in ("a.mp4", "b.mp4"))
    original, arguments = first.read_bytes(), ("video", "-m", "sr", *options, "-o", first, second)
    result = cli(*arguments)
    assert (result.exit_code, first.read_bytes()) == (1, original)
    assert "--overwrite" in result.stderr
    assert cli(*arguments, "--overwrite").exit_code == 0
    assert first.read_bytes() != original
    assert cli(*arguments).exit_code == 0
    assert cli("video", *options, "-o", second, second, "--overwrite").exit_code == 1


def test_sigterm_leaves_no_file(write_clip, noise, tmp_path):
    clip, directory = write_clip(tmp_path / "in.mp4", noise * 10), tmp_path / "output"
    arguments = ["video", clip, "--smoothing", "0", "-o", directory / "out.mp4"]
    with subprocess.Popen([sys.executable, "-m", "eyecatch", *arguments]) as process:
        while process.poll() is None and not any(directory.glob(".*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    assert process.returncode != 0
    assert list(directory.iterdir()) == []


@pytest.mark.parametrize(("value", "size"), [("108x192", (108, 192)), ("9x16", (50, 90))])
def test_reframe_with_a_size_gives_that_size(
    cli, write_clip, decode_clip, compute_error, make_frames, tmp_path, value, size
):
    frames = make_frames([0.8] * 2)
    clip, output = write_clip(tmp_path / "in.mp4", frames), tmp_path / "out.mp4"
    result = cli("video", clip, "-m", "ft", "--reframe", value, "--json", "-o", output)
    x, y, width, height = json.loads(result.stdout)["frames"][0]["box"]
    expected = Image.fromarray(frames[0][y : y + height, x : x + width]).resize(size)
    assert compute_error(decode_clip(output)[1][0], expected) < 4
