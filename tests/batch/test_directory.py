import errno
import os
import posixpath
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from eyecatch import get_model
from eyecatch.batch.directory import run_directory_job
from eyecatch.batch.jobs import Job, JobOutput, MapJob
from eyecatch.errors import OutputError
from eyecatch.io.files import PARTIAL_SUFFIX
from eyecatch.io.journal import FILE_NAME

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits or links")
pytestmark = pytest.mark.usefixtures("in_process_workers")


@dataclass(frozen=True)
class CornerJob(Job):
    side: int = 4
    subdirectories: tuple = ("",)

    def list_outputs(self, name):
        return [posixpath.join(directory, name) for directory in self.subdirectories]

    def get_suffix(self, input_suffix):
        return ".png"

    def run(self, image, suffix):
        content = MapJob(get_model(lambda p: p[: self.side, : self.side, 1])).run(image, suffix)
        return JobOutput(content.contents * len(self.subdirectories), list(image.size))


@pytest.fixture
def photos(tmp_path, scene):
    (tmp_path / "photos/trip").mkdir(parents=True)
    for seed, name in enumerate(["a.jpg", "b.png", "trip/c.jpg"]):
        scene((40 + seed, 30), seed=seed).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != FILE_NAME)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def run_job(inputs, output, job=None, **options):
    results = list(run_directory_job(job or CornerJob(), inputs, output, **options))
    assert not [result.error for result in results if result.error]
    return [Path(result.path).name for result in results if result.path and not result.reused]


def test_resume_redoes_what_is_missing_or_changed(photos, tmp_path, scene):
    output = tmp_path / "output"
    run_job([photos], output)
    first = read_files(output)
    assert run_job([photos], output, resume=True) == []
    (output / "a.png").unlink()
    os.utime(photos / "b.png", (0, 0))
    assert run_job([photos], output, resume=True) == ["a.jpg", "b.png"]
    assert read_files(output) == first
    scene((50, 30)).save(photos / "trip/c.jpg")
    results = list(run_directory_job(CornerJob(), [photos], output, resume=True))
    assert [(o.reused, o.record) for o in results] == [(1, [40, 30]), (1, [41, 30]), (0, [50, 30])]
    assert len(run_job([photos], output, CornerJob(side=5), resume=True)) == 3
    assert len(run_job([photos], output, CornerJob(side=5))) == 3


def test_fingerprint_depends_on_options_and_weights():
    model = get_model("li2015")
    name, array = next((k, v) for k, v in model.weights.arrays.items() if v.dtype.kind == "f")

    def with_array(values):
        weights = replace(model.weights, arrays={**model.weights.arrays, name: values})
        return MapJob(replace(model, weights=weights)).compute_fingerprint()

    assert with_array(array.copy()) == with_array(array)
    others = [MapJob(model), MapJob(model, overlay=True), MapJob(get_model("sr"))]
    assert (
        len({with_array(np.nextafter(array, 9)), *(job.compute_fingerprint() for job in others)})
        == 4
    )


@pytest.mark.parametrize("damage", [b'{"format": 1, "files": {"a.p', b"\xff\0\n[]\n7\n"])
def test_a_damaged_journal_loses_only_the_damaged_lines(photos, tmp_path, damage):
    run_job([photos / "a.jpg"], tmp_path / "output")
    with (tmp_path / "output" / FILE_NAME).open("ab") as journal:
        journal.write(damage)
    assert run_job([photos], tmp_path / "output", resume=True) == ["b.png", "c.jpg"]
    assert run_job([photos], tmp_path / "output", resume=True) == []


@pytest.mark.parametrize("subdirectories", [("",), ("large", "small")])
@pytest.mark.parametrize("relative_output", ["", "maps", "trip", ".."])
def test_outputs_among_inputs_replace_nothing_and_are_not_read_back(
    photos, relative_output, subdirectories
):
    shutil.copy(photos / "b.png", photos / "trip/c.png")
    before, job = read_files(photos), CornerJob(subdirectories=subdirectories)
    first = run_job([photos], photos / relative_output, job)
    names = read_files(photos.parent).keys()
    assert run_job([photos], photos / relative_output, job) == first
    assert run_job([photos], photos / relative_output, job, resume=True) == []
    assert read_files(photos.parent).keys() == names
    assert before.items() <= read_files(photos).items()


@pytest.mark.parametrize("resume", [False, True])
def test_an_edited_output_is_replaced_only_with_overwrite(photos, tmp_path, resume):
    run_job([photos], tmp_path / "output")
    (tmp_path / "output/a.png").write_bytes(b"retouched")
    results = run_directory_job(CornerJob(side=5), [photos], tmp_path / "output", resume=resume)
    assert ["--overwrite" in (result.error or "") for result in results] == [True, False, False]
    assert (tmp_path / "output/a.png").read_bytes() == b"retouched"
    assert "a.jpg" in run_job([photos], tmp_path / "output", resume=resume, overwrite=True)


def test_a_journal_of_release_0_2_0_proves_ownership(photos):
    (photos / "output").mkdir()
    (photos / "output/a.png").write_bytes(b"123456789")  # CRC-32's published check value.
    (photos / "output" / FILE_NAME).write_text(
        '{"format": 1, "files": {"a.png": null}, "stamp": "", "record": null}\n'
        '{"format": 1, "files": {"a.png": "9:cbf43926"}, "stamp": "0123456789abcdef0123", '
        '"record": null}\n'
    )
    assert run_job([photos], None) == ["a.jpg", "b.png", "c.jpg"]
    assert run_job([photos], photos / "output", resume=True) == ["a.jpg", "b.png", "c.jpg"]
    assert (photos / "output/a.png").read_bytes().startswith(b"\x89PNG")


def test_a_directory_that_holds_only_outputs_is_an_input(photos, tmp_path):
    run_job([photos], tmp_path / "first")
    assert run_job([tmp_path / "first"], tmp_path / "second") == ["a.png", "b.png", "c.png"]


def test_reruns_compact_the_journal(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("eyecatch.batch.directory._MIN_COMPACTION_BYTES", 0)
    for side in (4, 5, 6):
        run_job([photos], tmp_path / "output", CornerJob(side))
    assert (tmp_path / "output" / FILE_NAME).read_text().count("format") == 3
    assert run_job([photos], tmp_path / "output", CornerJob(6), resume=True) == []


def test_an_earlier_output_named_as_input_is_not_replaced(photos, tmp_path):
    run_job([photos], tmp_path / "output")
    before = (tmp_path / "output/a.png").read_bytes()
    run_job([tmp_path / "output/a.png"], tmp_path / "output")
    assert (tmp_path / "output/a.png").read_bytes() == before


@posix_only
def test_the_target_of_a_linked_input_is_not_replaced(photos, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/b.png").symlink_to(photos / "b.png")
    before = read_files(photos)
    assert run_job([tmp_path / "links"], photos) == ["b.png"]
    assert before.items() < read_files(photos).items()


def test_a_file_written_just_before_a_kill_is_not_taken_for_an_input(photos, monkeypatch):
    def replace_and_die(self, target, replace=Path.replace):
        replace(self, target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "replace", replace_and_die)
        run_job([photos], photos)
    assert (photos / "a.png").exists()
    assert run_job([photos], photos, resume=True) == ["b.png", "c.jpg"]


def test_stale_partial_files_are_removed(photos, tmp_path):
    stale = tmp_path / f"output/trip/.0{PARTIAL_SUFFIX}"
    stale.parent.mkdir(parents=True)
    stale.touch()
    os.utime(stale, (0, 0))
    run_job([photos], tmp_path / "output")
    assert not stale.exists()


def test_a_full_disk_ends_the_run_and_leaves_no_partial_file(photos, tmp_path, monkeypatch):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", raise_no_space)
    with pytest.raises(OutputError, match="No space"):
        run_job([photos], tmp_path / "output")
    assert read_files(tmp_path / "output") == {}


def test_an_unwritable_output_or_an_unexpected_error_fails_one_file(photos, tmp_path):
    (tmp_path / "output/a.png").mkdir(parents=True)
    job = MapJob(get_model(lambda pixels: pixels[..., 0] * (1 / (pixels.shape[1] - 41))))
    first, second, third = (o.error for o in run_directory_job(job, [photos], tmp_path / "output"))
    assert "a.png: this file exists" in first
    assert "b.png: unexpected ZeroDivisionError" in second
    assert third is None


@pytest.fixture(scope="module")
def large_run(tmp_path_factory, scene):
    """A command that needs a pool, and the files that it writes when it is not interrupted."""
    directory = tmp_path_factory.mktemp("large")
    (directory / "in").mkdir()
    for seed in range(200):
        scene((96, 64), (0.2 + seed / 700, 0.5), seed).save(directory / f"in/{seed}.jpg")
    command = [
        sys.executable,
        "-m",
        "eyecatch",
        "map",
        directory / "in",
        "-m",
        "sr",
        "-j",
        "2",
        "-o",
    ]
    subprocess.run([*command, directory / "output"], check=True)
    return command, read_files(directory / "output")


@posix_only
@pytest.mark.parametrize("stop", ["kill the parent", "kill all", "Ctrl-C"])
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_bytes(large_run, tmp_path, stop):
    command, expected = large_run
    run = subprocess.Popen([*command, tmp_path], stderr=subprocess.PIPE, start_new_session=True)
    while len(list(tmp_path.glob("*.png"))) < 20 and run.poll() is None:
        time.sleep(0.002)
    send = os.kill if stop == "kill the parent" else os.killpg
    send(run.pid, signal.SIGINT if stop == "Ctrl-C" else signal.SIGKILL)
    # Workers share the pipe, so it ends only when all of them have.
    assert b"Traceback" not in run.communicate(timeout=30)[1]
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.png")}
    assert 20 <= len(kept) < 200
    subprocess.run([*command, tmp_path, "--resume"], check=True, capture_output=True)
    assert read_files(tmp_path) == expected
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
