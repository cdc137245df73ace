import json

import numpy as np
import pytest

from eyecatch.errors import DatasetError, InputError, OutputError
from eyecatch.video import evaluate_video, predict_video


@pytest.fixture
def dataset(write_clip, make_frames, tmp_path):
    """The subject is left, then right, for 0.4 seconds each; so are the fixations."""
    (tmp_path / "videos").mkdir()
    write_clip(tmp_path / "videos/one.mp4", make_frames([0.15] * 10 + [0.85] * 10))
    rows = ["one.mp4,1,0,390,24,45", "ONE,1,400,9000,136,45", "one,2,0,99,-1,5", "one,2,900,9,5,5"]
    header = "video,subject,start_ms,duration_ms,x,y"
    (tmp_path / "fixations.csv").write_text("\n".join([header, *rows]))
    return tmp_path


def test_scores_match_their_definitions(dataset, redness_model):
    result = evaluate_video(dataset, {"red": redness_model})
    frames = predict_video(dataset / "videos/one.mp4", redness_model, motion=False, smoothing=0)
    z = np.array([(values - values.mean()) / values.std() for values in (f.map() for f in frames)])
    unsmoothed = result["red, frame by frame"]
    assert unsmoothed["nss"] == pytest.approx(
        np.mean([*z[:10, 45, 24], *z[10:, 45, 136]]), rel=1e-4
    )
    assert unsmoothed["flicker"] == pytest.approx(np.abs(np.diff(z, axis=0)).mean(), rel=1e-4)
    assert result["red"]["auc"] > 0.98
    assert (result["red"]["kept"], result["centre prior"]["kept"]) == (1, 0)
    assert result.notes == ("one.mp4: skipped 2 fixations outside its frame or time",)


def test_missing_clip_is_reported_and_the_others_are_scored(cli, dataset):
    with (dataset / "fixations.csv").open("a") as table:
        table.write("\ngone.mp4,1,0,100,5,5")
    result = cli("evaluate", dataset, "--models", "sr", "--json")
    assert result.exit_code == 1
    assert "gone.mp4: no such file" in result.stderr
    assert list(json.loads(result.stdout)["models"]["sr"]["per_clip"]) == ["one.mp4"]


def test_save_csv_writes_rows_and_protects_inputs(dataset):
    result = evaluate_video(dataset, {"sr": "sr"}, clips=["one"], references=False)
    result.save_csv(dataset / "scores.csv")
    header, first, _ = (dataset / "scores.csv").read_text().splitlines()
    assert (header, first[:11]) == ("model,clip,nss,auc,flicker,kept", "sr,one.mp4,")
    with pytest.raises(OutputError):
        result.save_csv(dataset / "fixations.csv")


def test_invalid_datasets_raise(dataset):
    with pytest.raises(DatasetError, match=r"choose clips from: one\.mp4"):
        evaluate_video(dataset, clips=["two"])
    with pytest.raises(DatasetError, match="videos/ and fixations"):
        evaluate_video(dataset / "videos")
    (dataset / "fixations.csv").write_text("video,start_ms,duration_ms,x,y\none,0,99,5000,5")
    with pytest.raises(DatasetError, match="no fixation lies within"):
        evaluate_video(dataset, {"sr": "sr"})


@pytest.mark.parametrize(
    "table",
    [
        "video,start (s),duration [s],x (%),y (%)\none,0.4,0.39,85,50",
        "Video;Onset_us;Duration_ms;X (normalized);Y [px]\none;400000;390;0,85;45",
        "video,start,duration,x,y\none,0.4 s,390 ms,85%,45",
    ],
)
def test_stated_units_are_converted(dataset, redness_model, table):
    results = []
    for text in ("video,start_ms,duration_ms,x,y\none,400,390,136,45", table):
        (dataset / "fixations.csv").write_text(text)
        results.append(evaluate_video(dataset, {"red": redness_model}, references=False)["red"])
    assert results[1] == pytest.approx(results[0])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("video,start_ms,duration_ms,x (mm),y (mm)\none,0,99,5,5", "mm"),
        ("video,start (frames),duration (frames),x,y\none,0,9,5,5", "frames"),
        ("video,start,duration,x,y\none,0,99,5,5", "'start' states no unit"),
        ("video,start_ms,duration_ms,x,y\none,0,99,0.15,0.5", "fractions of the frame"),
    ],
)
def test_unknown_or_ambiguous_units_raise(dataset, table, message):
    (dataset / "fixations.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        evaluate_video(dataset, {"sr": "sr"})
