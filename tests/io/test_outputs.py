import os
import tracemalloc
from pathlib import Path

import pytest

from eyecatch.errors import OutputError
from eyecatch.io.discovery import LOCAL_STORE, find_inputs
from eyecatch.io.outputs import check_outputs, check_suffix, write_output


def test_only_an_unchanged_own_output_is_replaced_without_overwrite(tmp_path):
    path = tmp_path / "é sheet.png"
    write_output(path, b"first")
    write_output(path, b"second")
    path.write_bytes(b"edited")
    with pytest.raises(OutputError, match="--overwrite"):
        write_output(path, b"third")
    assert path.read_bytes() == b"edited"
    write_output(path, b"third", overwrite=True)
    assert path.read_bytes() == b"third"


def test_a_named_result_is_replaced_unless_it_is_an_input_or_another_output(tmp_path):
    path = tmp_path / "scores.json"
    path.write_text("{}")
    write_output(path, b"[]")
    (tmp_path / "link.json").symlink_to(path)
    with pytest.raises(OutputError, match="an input"):
        check_outputs([tmp_path / "link.json"], [path], overwrite=True)
    with pytest.raises(OutputError, match="two outputs"):
        check_outputs([tmp_path / "a.csv", None, tmp_path / "./a.csv"], overwrite=True)


def test_an_unknown_suffix_is_an_error():
    assert check_suffix("a.HTML", [".html"]) == ".html"
    with pytest.raises(OutputError, match=r"one of: \.html"):
        check_suffix("a.pdf", [".html"])


def test_a_checksum_does_not_load_the_file(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(bytes(20_000_000))
    tracemalloc.start()
    checksum = LOCAL_STORE.compute_checksum(tmp_path / "clip.mp4")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert checksum.startswith("20000000:")
    assert peak_bytes < 2_000_000


def test_the_input_search_skips_outputs_and_continues_after_an_error(tmp_path, monkeypatch):
    for name in ("a/1.jpg", "locked/2.jpg", "z/3.jpg", "z/edited.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    write_output(tmp_path / "z/sheet.png", b"sheet")
    write_output(tmp_path / "z/edited.png", b"sheet", overwrite=True)
    (tmp_path / "z/edited.png").write_bytes(b"edited")

    def scan_unless_locked(path, scandir=os.scandir):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_unless_locked)
    errors = []
    names = [item.name for item in find_inputs([tmp_path, tmp_path], errors.append)]
    assert names == ["a/1.jpg", "z/3.jpg", "z/edited.png"]
    assert ["locked: cannot list" in str(error) for error in errors] == [True]
