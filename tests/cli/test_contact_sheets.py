"""``compare`` and ``explain``."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eyecatch


@pytest.fixture(params=["compare --models", "explain --model"])
def run_command(cli, request, tmp_path, monkeypatch, scene):
    monkeypatch.chdir(tmp_path)
    scene((64, 48)).save("a.jpg")
    scene((64, 48), seed=1).save("b.jpg")
    return lambda *args, model="li2015": cli(*request.param.split(), model, *args)


def test_foreign_photo_is_replaced_only_with_overwrite(run_command):
    photo = Path("a.jpg").read_bytes()
    result = run_command("-o", "a.jpg", "b.jpg")  # The shell's expansion of `-o *.jpg`.
    assert (result.exit_code, "--overwrite" in result.stderr) == (1, True)
    assert Path("a.jpg").read_bytes() == photo
    assert run_command("-o", "a.jpg", "b.jpg", "--overwrite").exit_code == 0
    assert Path("a.jpg").read_bytes() != photo


def test_rerun_replaces_its_output_in_the_format_of_the_suffix(run_command):
    assert [run_command("a.jpg", "-o", "s.webp").exit_code for _ in range(2)] == [0, 0]
    with Image.open("s.webp") as sheet:
        assert sheet.format == "WEBP"
    assert run_command("a.jpg", "-o", "s.html").exit_code == 1
    assert not Path("s.html").exists()


@pytest.mark.parametrize("output", ["a.jpg", "w.png"])
def test_image_and_weights_are_never_replaced(run_command, output):
    shutil.copy(Path(eyecatch.__file__).parent / "zoo/weights/li2015.npz", "w.npz")
    Path("w.png").hardlink_to("w.npz")
    result = run_command("a.jpg", "-o", output, "--overwrite", model="w.npz")
    assert (result.exit_code, "an input" in result.stderr) == (1, True)


@pytest.mark.parametrize("content_type", ["photo", "design"])
def test_compare_shows_the_image_and_an_overlay_for_each_model(cli, photo, tmp_path, content_type):
    options = ("--models", "sr,gaze", "--content-type", content_type)
    assert cli("compare", photo, "-o", tmp_path / "s.png", *options).exit_code == 0
    with Image.open(tmp_path / "s.png") as sheet:
        last_panel = np.asarray(sheet)[-408:-8, -408:-8]
        assert sheet.width == 3 * 408 + 8
    saliency = eyecatch.predict(photo, eyecatch.Gaze(content_type=content_type))
    np.testing.assert_array_equal(last_panel, saliency.overlay((400, 400)))


@pytest.mark.parametrize("model", ["li2015", "miao2014"])
@pytest.mark.parametrize("size", [(320, 240), (1, 1), (900, 2)])
def test_explain_draws_an_image_of_any_shape(cli, scene, tmp_path, model, size):
    scene(size).save(tmp_path / "in.png")
    assert cli("explain", tmp_path / "in.png", "-m", model, "-o", tmp_path / "s.png").exit_code == 0
    with Image.open(tmp_path / "s.png") as sheet:
        assert sheet.width > 1000
