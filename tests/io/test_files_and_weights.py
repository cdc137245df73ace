import json
import zipfile

import numpy as np
import pytest

import eyecatch
from eyecatch.errors import OutputError, WeightsError
from eyecatch.io.files import atomic_write
from eyecatch.io.weights import Weights, load_weights, save_weights
from eyecatch.zoo.catalog import TRAINABLE_MODELS
from eyecatch.zoo.model import load_bundled_weights


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "a.bin"
    path.write_bytes(b"old")

    def raise_no_space():
        with atomic_write(path) as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")

    with pytest.raises(OutputError, match=r"a\.bin: cannot write: No space"):
        raise_no_space()
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"old"]


def write_format(path, version):
    """The file as its documentation describes it, written without eyecatch."""
    np.savez(path, **load_bundled_weights("li2015").arrays)
    header = {"format": version, "model": "li2015", "info": {"features": "ica-11"}}
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("eyecatch.json", json.dumps(header))
    return path


def test_format_1_opens_and_a_later_one_asks_for_an_upgrade(tmp_path, photo):
    actual = eyecatch.predict(photo, write_format(tmp_path / "1.npz", 1)).grid
    np.testing.assert_array_equal(actual, eyecatch.predict(photo, "li2015").grid)
    with pytest.raises(WeightsError, match="newer eyecatch"):
        load_weights(write_format(tmp_path / "2.npz", 2))


def test_damaged_weights_are_refused(tmp_path):
    path = write_format(tmp_path / "w.npz", 1)
    data = path.read_bytes()
    for damaged in (b"", b"text", data[:2000], data[:900] + b"\xff" * 9 + data[909:]):
        path.write_bytes(damaged)
        with pytest.raises(WeightsError, match="damaged"):
            eyecatch.get_model(path)


@pytest.mark.parametrize("bank", [np.ones((11, 5)), np.full((11, 192), np.nan), np.ones((3, 192))])
def test_unusable_arrays_are_refused_at_once(tmp_path, bank):
    good = load_bundled_weights("li2015")
    save_weights(Weights("li2015", {**good.arrays, "bank": bank}, good.info), tmp_path / "w.npz")
    with pytest.raises(WeightsError, match=r"w\.npz"):
        eyecatch.get_model(tmp_path / "w.npz")


@pytest.mark.parametrize("name", TRAINABLE_MODELS)
def test_shipped_weights_record_their_origin_without_a_local_path(name):
    info = load_bundled_weights(name).info
    assert info["command"].startswith(f"eyecatch train {name} {' '.join(info['data'])} --seed")
    assert "/" not in info["command"]
    assert not any(data.endswith("-test") or data == "toronto" for data in info["data"])
