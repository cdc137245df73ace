import csv
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

import eyecatch


@pytest.fixture
def study_arguments(fixation_set, tmp_path):
    """Three of the images, with a table that needs its columns named."""
    directory = tmp_path / "study"
    directory.mkdir()
    for index, name in enumerate(["=1+1", "b", "unseen"]):
        shutil.copy(fixation_set / "images" / f"{index}.jpg", directory / f"{name}.jpg")
    rows = ["Export", "", "Bild;links, px;oben", "=1+1.jpg;10,5;20", "b.jpg;200;99", "b.jpg;320;0"]
    (directory / "blicke.csv").write_text("\n".join(rows))
    return [directory, "--columns", "image=Bild,x=links, px", "--column", "y=oben", "-m", "sr"]


def test_table_lists_metric_conventions(cli, fixation_set):
    result = cli("evaluate", fixation_set, "--models", "sig,sr", "-m", "pft")
    assert (result.exit_code, result.stderr) == (0, "")
    for text in ("16 images", "\nsig ", "centre prior", "other viewers", "(pysaliency)", "Li FS"):
        assert text in result.stdout


def test_outputs_are_written_and_notes_reported(cli, study_arguments, tmp_path):
    outputs = ["--csv", tmp_path / "s.csv", "-o", tmp_path / "s.json", "--roc", tmp_path / "r.png"]
    result = cli("evaluate", *study_arguments, "--json", *outputs)
    assert result.exit_code == 0
    for note in ("outside their image, dropped: 1", "skipped: 1 (unseen)", "states no sigma"):
        assert note in result.stderr
    document = json.loads(result.stdout)
    assert document == json.loads((tmp_path / "s.json").read_text())
    assert (document["format"], document["omitted"]["fixations_outside"]) == (1, 1)
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert [row["image"] for row in rows] == ["'=1+1", "b"] * 2
    assert float(rows[1]["nss"]) == document["models"]["sr"]["per_image"]["nss"]["b"]
    with Image.open(tmp_path / "r.png") as plot:
        assert plot.width > 2 * plot.height


def test_damaged_image_is_reported_and_other_images_are_scored(cli, study_arguments):
    image = study_arguments[0] / "b.jpg"
    image.write_bytes(image.read_bytes()[:2000])
    result = cli("evaluate", *study_arguments)
    assert result.exit_code == 1
    assert "b.jpg: damaged" in result.stderr
    assert "1 images" in result.stdout


def test_input_is_never_overwritten(cli, study_arguments):
    for option, name in (("--csv", "blicke.csv"), ("--roc", "b.jpg"), ("--roc", "unseen.jpg")):
        before = (study_arguments[0] / name).read_bytes()
        result = cli("evaluate", *study_arguments, option, study_arguments[0] / name)
        assert (result.exit_code, (study_arguments[0] / name).read_bytes()) == (1, before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m w.npz -o w.npz", "suffix must be one of"),
        ("-m w.npz -o w.npz --overwrite", "suffix must be one of"),
        ("-m w.json -o w.json --overwrite", "will not overwrite an input"),
        ("--maps maps --roc maps/0.png --overwrite", "will not overwrite an input"),
        ("-o x.json --csv x.json", "suffix must be one of: .csv"),
        ("-o x.csv --csv ./x.csv", "two outputs"),
        ("-o x.txt", "suffix must be one of"),
        ("--roc x.bmp", "suffix must be one of"),
        ("--roc photo.png", "--overwrite"),
        ("-o paper.tex", "--overwrite"),
        ("-o paper.tex/x.json", "cannot write"),
        ("--roc x.png --metrics nss", "a ROC plot needs"),
    ],
)
def test_outputs_are_checked_before_scoring(
    cli, fixation_set, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    for name in ("w.npz", "w.json"):
        shutil.copy(Path(eyecatch.__file__).parent / "zoo" / "weights" / "center.npz", name)
    (tmp_path / "maps").mkdir()
    for name in ("photo.png", "maps/0.png"):
        Image.new("L", (8, 8)).save(name)
    Path("paper.tex").write_text("a manuscript")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    monkeypatch.setattr("eyecatch.evaluation.evaluate", lambda *_, **__: pytest.fail("scored"))
    result = cli("evaluate", fixation_set, *arguments.split())
    assert result.exit_code != 0
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_plot_replaces_a_foreign_file_only_with_overwrite(cli, study_arguments, tmp_path):
    plot = tmp_path / "roc.svg"
    plot.write_text("a drawing")
    arguments = ["evaluate", *study_arguments, "--metrics", "auc", "--roc", plot]
    assert (cli(*arguments).exit_code, plot.read_text()) == (1, "a drawing")
    assert cli(*arguments, "--overwrite").exit_code == 0
    assert "<svg" in plot.read_text()
    assert cli(*arguments).exit_code == 0  # It is now eyecatch's own output.


@pytest.mark.parametrize(
    "arguments",
    [
        ["--models", "nope"],
        ["--metrics", "nope"],
        ["--columns", "z=1"],
        ["--sigma", "0"],
        ["--blur", "7"],
        ["--maps", "nowhere"],
        ["--clips", "a"],
        ["--compare", "sr,unknown"],
        ["--compare", "all"],
        ["--map-scale", "ln"],
        ["--map-scale", "log"],
        ["--map-scale", "log", "--map-scale", "linear"],
        ["--time-window", "500-100"],
        ["-m", "sr", "--content-type", "design"],
    ],
)
def test_invalid_options_exit_with_code_2(cli, fixation_set, arguments):
    assert cli("evaluate", fixation_set, *arguments).exit_code == 2


def test_default_metrics_need_no_extra(fixation_set):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'matplotlib', 'ot', 'sklearn']));"
        "from eyecatch.cli import main; main()"
    )
    arguments = [sys.executable, "-c", script, "evaluate", fixation_set]
    assert subprocess.run(arguments, capture_output=True).returncode == 0
    without_extra = subprocess.run([*arguments, "--metrics", "emd"], capture_output=True, text=True)
    assert "'research' extra" in without_extra.stderr


def test_video_dataset_is_scored_by_clip(cli, data):
    arguments = [
        "evaluate",
        data / "video",
        "-m",
        "sr",
        "--clips",
        "RaceHorsesD",
        "--no-references",
    ]
    document = json.loads(cli(*arguments, "--json").stdout)
    assert (document["clips"], list(document["models"])) == (1, ["sr", "sr, frame by frame"])
    assert cli(*arguments, "--sigma", "3").exit_code == 2


def test_comparison_is_printed_and_exported(cli, fixation_set, tmp_path):
    arguments = [
        "evaluate",
        fixation_set,
        "-m",
        "sr,sig,pft",
        "--metrics",
        "nss",
        "--compare",
        "sr",
    ]
    result = cli(*arguments, "--compare", "sig,sr,centre prior", "-o", tmp_path / "table.tex")
    assert result.exit_code == 0
    assert "Holm's method for 4 tests" in result.stdout
    assert (tmp_path / "table.tex").read_text().count(r"\begin{tabular}") == 2
    comparisons = json.loads(cli(*arguments, "--json").stdout)["comparisons"]
    assert [(item["first"], item["second"]) for item in comparisons] == [
        ("sr", "sig"),
        ("sr", "pft"),
    ]


def test_imported_function_may_return_logits(cli, fixation_set, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("logit_model.py").write_text("def run(pixels): return pixels[None, None, ..., 0] / 30 - 5")
    arguments = ["evaluate", fixation_set, "-m", "logit_model:run", "--metrics", "ig", "--json"]
    assert "--map-scale" in cli(*arguments).stderr
    result = cli(*arguments, "--map-scale", "logit_model:run=log")
    assert json.loads(result.stdout)["models"]["logit_model:run"]["scores"]["ig"] > 3


@pytest.mark.parametrize(
    ("arguments", "indices"),
    [
        ([], [0, 1, 2]),
        (["--skip-first-fixation"], [1, 2]),
        (["--max-fixations", "1"], [0]),
        (["--time-window", "100-600"], [1]),
    ],
)
def test_screen_and_filters_select_the_fixations(cli, fixation_set, tmp_path, arguments, indices):
    shutil.copy(image := fixation_set / "images" / "0.jpg", tmp_path)
    points = [(160, 120), (200, 90), (30, 200)]
    rows = [f"0.jpg,1,{x + 240},{y + 180},{300 * i}" for i, (x, y) in enumerate(points)]
    (tmp_path / "fixations.csv").write_text("\n".join(["image,subject,x,y,start_ms", *rows]))
    options = ["-m", "sr", "--metrics", "nss", "--screen", "800x600", "--json", *arguments]
    document = json.loads(cli("evaluate", tmp_path, *options).stdout)
    expected = eyecatch.metrics.nss(
        eyecatch.predict(image, "sr").map(), [points[i] for i in indices]
    )
    assert document["models"]["sr"]["scores"]["nss"] == pytest.approx(expected)


def test_content_type_reaches_the_models_that_have_one(cli, study_arguments, monkeypatch):
    content_types = set()

    @dataclass(frozen=True)
    class RecordingModel(eyecatch.Model):
        content_type: str = "auto"

        def saliency(self, pixels):
            content_types.add(self.content_type)
            return pixels[..., 0]

    monkeypatch.setitem(sys.modules, "recording", SimpleNamespace(model=RecordingModel()))
    arguments = ["-m", "recording:model", "--content-type", "design", "--metrics", "nss"]
    assert cli("evaluate", *study_arguments, *arguments).exit_code == 0
    assert content_types == {"design"}
