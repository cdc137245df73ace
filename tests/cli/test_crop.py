import io
import json
import subprocess
import sys

import pytest
from PIL import Image

import eyecatch


@pytest.fixture
def photos(tmp_path, scene):
    directory = tmp_path / "photos"
    (directory / "sub").mkdir(parents=True)
    scene().save(directory / "a.jpg")
    scene(subject=(0.2, 0.5)).save(directory / "sub" / "b.png", "JPEG")  # Wrongly named.
    return directory


def list_outputs(directory):
    outputs = {}
    for path in directory.rglob("[!.]*.*"):
        with Image.open(path) as image:
            outputs[path.relative_to(directory).as_posix()] = (image.format, *image.size)
    return outputs


def test_thumbnails_have_their_input_name_and_the_format_of_its_suffix(cli, photos, tmp_path):
    result = cli("crop", photos, "--size", "320x180", "-o", tmp_path / "out")
    assert (result.exit_code, result.output) == (0, "")
    assert list_outputs(tmp_path / "out") == {
        "a.jpg": ("JPEG", 320, 180),
        "sub/b.png": ("PNG", 320, 180),
    }


def test_each_shape_has_a_subdirectory(cli, photos, tmp_path):
    shapes = ("-s", "50x50", "-s", "50X50", "-s", "60x20", "-a", "1:2", "--format", "webp")
    result = cli("crop", photos / "a.jpg", *shapes, "-o", tmp_path / "out", "--json")
    assert list_outputs(tmp_path / "out") == {
        "50x50/a.webp": ("WEBP", 50, 50),
        "60x20/a.webp": ("WEBP", 60, 20),
        "1-2/a.webp": ("WEBP", 120, 240),
    }
    crops = json.loads(result.stdout)["crops"]
    assert [crop.get("size") or crop["aspect"] for crop in crops] == ["50x50", "60x20", "1:2"]


def test_json_gives_the_librarys_boxes_and_writes_nothing(cli, photos):
    before = set(photos.parent.rglob("*"))
    lines = cli("crop", photos, "--aspect", "9:16", "--json").stdout.splitlines()
    for line, path in zip(lines, (photos / "a.jpg", photos / "sub" / "b.png"), strict=True):
        record, result = json.loads(line), eyecatch.predict(path)
        assert (record["path"], record["box"]) == (str(path), list(result.crop(9 / 16)))
        assert record["kept"] == pytest.approx(result.share(record["box"]), abs=1e-4)
        assert record["object_position"] == f"{record['box'][0] / (320 - 135):.1%} 50.0%"
    assert set(photos.parent.rglob("*")) == before


@pytest.mark.parametrize(("options", "x"), [(("--keep", "0,0,9,9"), 0), (("--focus", "130,5"), 10)])
def test_keep_and_focus_override_attention(cli, photos, options, x):
    result = cli("crop", photos / "a.jpg", "-a", "1", "--json", *options)
    assert json.loads(result.stdout)["box"] == [x, 0, 240, 240]


def test_a_bad_file_is_named_and_the_run_continues(cli, photos, tmp_path):
    (photos / "bad.jpg").write_text("no")
    result = cli("crop", photos, "-s", "9x9", "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert "bad.jpg: not an image" in result.stderr
    assert len(list_outputs(tmp_path / "out")) == 2


def test_inputs_in_the_output_directory_are_never_replaced(cli, photos):
    before = (photos / "a.jpg").read_bytes()
    cli("crop", photos, "-s", "9x9", "-o", photos, "--overwrite")
    assert (photos / "a.jpg").read_bytes() == before


def test_an_unrelated_file_of_the_same_name_is_kept(cli, photos, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.jpg").write_bytes(b"another photo")
    result = cli("crop", photos, "-s", "9x9", "-o", tmp_path / "out")
    assert (result.exit_code, "--overwrite" in result.stderr) == (1, True)
    assert (tmp_path / "out/a.jpg").read_bytes() == b"another photo"
    assert (tmp_path / "out/sub/b.png").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--json", "give a --size"),
        ("-s 9x9", "give -o DIR"),
        ("-s 9 --json", "like 320x180"),
        ("-s 99999x99999 --json", "over the limit"),
        ("-a 0:1 --json", "like 16:9"),
        ("-a 1 --json --focus 0.5,0.5", "fractions"),
        ("-a 1 --json --zoom nan", "zoom"),
        ("-a 1 --json --pad 80", "--pad"),
    ],
)
def test_invalid_options_exit_with_status_2(cli, photos, options, cause):
    result = cli("crop", photos, *options.split())
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_responsive_set_names_its_files_and_resumes(cli, photos, tmp_path):
    options = [
        "-s",
        "160x",
        "-s",
        "640x",
        "-s",
        "50x50",
        "--format",
        "webp",
        "--format",
        "jpg",
        "--no-upscale",
    ]
    arguments = ("crop", photos / "a.jpg", *options, "-o", tmp_path / "out", "--json")
    cli(*arguments[:-1])
    record = json.loads(cli(*arguments, "--resume").stdout)
    sizes = {"160x": (160, 120), "640x": (320, 240), "50x50": (50, 50)}
    assert list_outputs(tmp_path / "out") == {
        f"{shape}/a.{suffix}": (file_format, *size)
        for shape, size in sizes.items()
        for suffix, file_format in (("webp", "WEBP"), ("jpg", "JPEG"))
    }
    assert len(record["outputs"]) == 6
    for output in record["outputs"]:
        assert output["path"] == str(tmp_path / f"out/{output['size']}/a.{output['format']}")
        assert (output["width"], output["height"]) == sizes[output["size"]]
    assert record["focal_point"] == list(eyecatch.predict(photos / "a.jpg").find_focal_point())
    resumed = cli(*arguments, "--resume")
    assert (json.loads(resumed.stdout), "1 kept" in resumed.stderr) == (record, True)


@pytest.mark.parametrize("writes", [False, True])
def test_a_width_alone_has_a_focal_point(cli, photos, tmp_path, writes):
    result = cli("crop", photos / "a.jpg", "-s", "80x", "--json", *["-o", tmp_path] * writes)
    record = json.loads(result.stdout)
    assert (record["box"], len(record["outputs"])) == ([0, 0, 320, 240], writes)
    assert record["focal_point"] == pytest.approx([240, 120], abs=30)


def test_one_input_to_a_file_whose_suffix_decides_the_format(cli, photos, tmp_path):
    arguments = ("crop", photos / "a.jpg", "-s", "30x20", "-o")
    for _ in range(2):
        result = cli(*arguments, tmp_path / "out/b.webp", "--json")
        assert json.loads(result.stdout)["outputs"][0]["path"] == str(tmp_path / "out/b.webp")
    assert cli(*arguments, f"{tmp_path}/out/c.png/").exit_code == 0
    assert list_outputs(tmp_path / "out/c.png") == {"a.jpg": ("JPEG", 30, 20)}
    assert "--overwrite" in cli(*arguments, photos / "sub/b.png").stderr
    assert "an input" in cli(*arguments, photos / "a.jpg", "--overwrite").stderr
    with Image.open(tmp_path / "out/b.webp") as image:
        assert (image.format, image.size) == ("WEBP", (30, 20))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.jpg sub/b.png -o x.jpg", "takes one input"),
        ("sub -o x.jpg", "takes one input"),
        ("a.jpg -o x.pdf", "one of the suffixes"),
        ("a.jpg -o x.jpg --format png", "not in the format png"),
        ("a.jpg -o x.jpg -s 8x8", "holds one image"),
        ("a.jpg -o - --format png --format jpg", "holds one image"),
        ("a.jpg -o x.jpg --resume", "--resume"),
        ("a.jpg -o - --json", "no --json"),
        ("- a.jpg --json", "one input image"),
        ("- -o out", "-o FILE"),
        ("a.jpg --json -m sr --content-type design", "applies to gaze"),
    ],
)
def test_an_ambiguous_output_is_a_usage_error(cli, photos, monkeypatch, arguments, cause):
    monkeypatch.chdir(photos)
    result = cli("crop", "-s", "9x9", *arguments.split())
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    assert sorted(path.name for path in photos.iterdir()) == ["a.jpg", "sub"]


def test_standard_input_to_standard_output(photos):
    command = [sys.executable, "-m", "eyecatch", "crop", "-", "-m", "sr", "-s", "30x20", "-o", "-"]
    process = subprocess.run(command, input=(photos / "a.jpg").read_bytes(), capture_output=True)
    with Image.open(io.BytesIO(process.stdout)) as image:
        assert (image.format, image.size) == ("JPEG", (30, 20))
    process = subprocess.run(command, input=b"text", capture_output=True)
    assert (process.returncode, process.stdout) == (1, b"")
    assert b"standard input: not an image" in process.stderr


def test_one_line_says_what_a_format_dropped(cli, scene, tmp_path):
    scene().save(tmp_path / "a.gif", save_all=True, append_images=[scene(seed=1)])
    formats = ("--format", "webp", "--format", "jpg")
    result = cli("crop", tmp_path / "a.gif", "-s", "9x9", *formats, "-o", tmp_path / "out")
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, "a.jpg: " in line, "1 of 2 frames" in line) == (0, True, True)


def test_image_files_in_other_formats_are_counted(cli, photos):
    for name in ("a.CR2", "sub/b.cr2", "c.psd", "notes.txt"):
        (photos / name).touch()
    result = cli("crop", photos, "-m", "sr", "-a", "1", "--json")
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 2)
    assert "skipped 3 image files" in result.stderr
    assert "(2 .cr2, 1 .psd)" in result.stderr
