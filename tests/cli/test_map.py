import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from eyecatch import predict


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_formats_match_the_library(cli, photo, tmp_path):
    result, name = predict(photo, "sr"), photo.stem
    assert cli("map", photo, "-m", "sr", "-o", tmp_path).output == ""
    assert np.abs(read_pixels(tmp_path / f"{name}.png") - result.map() * 255).max() < 0.501
    assert np.ptp(read_pixels(tmp_path / f"{name}.png")) == 255
    cli("map", photo, "-m", "sr", "-o", tmp_path, "--format", "npy")
    np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), result.map())
    cli("map", photo, "-m", "sr", "-o", tmp_path, "--overlay", "--resume")
    np.testing.assert_array_equal(read_pixels(tmp_path / f"{name}.png"), result.overlay())


def test_bad_files_are_listed_and_the_run_continues(cli, scene, tmp_path):
    directory, output_directory = tmp_path / "in", tmp_path / "out"
    (directory / "\xe9t\xe9 \u5199\u771f").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "\xe9t\xe9 \u5199\u771f/z.JPG"):
        scene((40, 30)).save(directory / name)
    for name in ("broken.jpg", "notes.txt", ".DS_Store"):
        (directory / name).write_text("text")
    (tmp_path / "empty").mkdir()
    result = cli(
        "map", directory, tmp_path / "gone.jpg", tmp_path / "empty", "-o", output_directory
    )
    assert (result.exit_code, result.stdout) == (1, "")
    empty, broken, gone, summary = result.stderr.splitlines()
    assert "empty: no images" in empty
    assert "broken.jpg: not an image" in broken
    assert "gone.jpg: " in gone
    assert summary == "3 done, 3 failed"
    written = {
        path.relative_to(output_directory).as_posix() for path in output_directory.rglob("*.png")
    }
    assert written == {"a.jpg.png", "a.png.png", "\xe9t\xe9 \u5199\u771f/z.png"}


@pytest.mark.parametrize(
    "options", ["--format npy --overlay", "--format jpg", "--model nope", "--workers 0"]
)
def test_wrong_usage_writes_nothing(cli, photo, tmp_path, options):
    assert cli("map", photo, "-o", tmp_path / "out", *options.split()).exit_code == 2
    assert not (tmp_path / "out").exists()


def test_an_empty_output_path_is_the_working_directory(cli, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("map", photo, "-m", "sr", "-o", "").exit_code == 0
    assert (tmp_path / f"{photo.stem}.png").is_file()


def test_invalid_standard_input_is_named_once(tmp_path):
    command = [sys.executable, "-m", "eyecatch", "map", "-", "-m", "sr", "-o", tmp_path / "map.png"]
    result = subprocess.run(command, input="text", capture_output=True, text=True, check=False)
    assert result.stderr.startswith("Error: standard input: not an image")


def test_an_unwritable_output_directory_is_an_error(cli, photo, tmp_path):
    (tmp_path / "file").touch()
    result = cli("map", photo, "-o", tmp_path / "file/out")
    assert result.exit_code == 1
    assert "cannot write there" in result.stderr


def test_one_photo_starts_no_pool(photo, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "eyecatch", "map", photo, "-o", tmp_path]
    imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert not {"loky", "tqdm", "multiprocessing", "pebble"} & set(imports.split())


def test_an_unrelated_file_is_replaced_only_with_overwrite(cli, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    scene().save("photos/cover.jpg")
    (tmp_path / "cover.png").write_bytes(b"artwork")
    result = cli("map", "photos", "-m", "sr", "-o", ".")
    assert result.exit_code == 1
    assert "cover.png: this file exists" in result.stderr
    assert "--overwrite" in result.stderr
    assert (tmp_path / "cover.png").read_bytes() == b"artwork"
    assert cli("map", "photos", "-m", "sr", "-o", ".", "--overwrite").exit_code == 0
    assert read_pixels("cover.png").shape == (240, 320)
    assert cli("map", "photos", "-m", "pft", "-o", ".").exit_code == 0


def test_alternating_map_and_crop_never_read_earlier_outputs(cli, scene, tmp_path):
    scene().save(tmp_path / "a.jpg")
    for _ in range(2):
        cli("crop", tmp_path, "-m", "sr", "-s", "9x9", "-o", tmp_path / "thumbs")
        cli("map", tmp_path, "-m", "sr", "-o", tmp_path / "maps")
        cli("map", tmp_path, "-m", "sr", "-o", tmp_path)
    names = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("[!.]*.*")}
    assert names == {"a.jpg", "a.png", "thumbs/a.jpg", "maps/a.png"}


CRASHING_DECODER = """
import ctypes
from eyecatch.cli import main

def crash_on_poison(event, arguments):
    if event == "open" and str(arguments[0]).endswith("poison.jpg"):
        ctypes.string_at(0)

__import__("sys").addaudithook(crash_on_poison)
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers inherit the hook")
@pytest.mark.parametrize("good_count", [0, 2])
@pytest.mark.parametrize("arguments", ["map", "crop -s 9x9"])
def test_a_decoder_crash_names_the_file_in_a_run_of_any_size(
    scene, tmp_path, arguments, good_count
):
    (tmp_path / "in").mkdir()
    for name in ["poison", *"az"[:good_count]]:
        scene((40, 30)).save(tmp_path / f"in/{name}.jpg")
    command = [sys.executable, "-c", CRASHING_DECODER, *arguments.split(), tmp_path / "in"]
    for options in ([], ["--resume"]):
        process = subprocess.run(
            [*command, "-m", "sr", "-o", tmp_path / "out", *options],
            capture_output=True,
            text=True,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        assert process.returncode == 1
        assert "poison.jpg: the worker process crashed" in process.stderr
        assert len(list(tmp_path.glob("out/[!.]*"))) == good_count


def test_one_input_to_a_file(cli, photo, tmp_path):
    assert cli("map", photo, "-o", tmp_path / "a.npy").exit_code == 0
    expected = predict(photo).map()
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), expected)
