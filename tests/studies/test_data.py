import numpy as np
import pytest
from PIL import Image

from eyecatch import load_dataset
from eyecatch.datasets import compute_fingerprint
from eyecatch.studies import data as module
from eyecatch.studies.data import OBJECTS, TEST, TORONTO, TRAIN, find_datasets

ALL = (TORONTO, TRAIN, TEST, OBJECTS)


def get_names(dataset):
    return {sample.name for sample in dataset}


@pytest.fixture
def published_mit1003(tmp_path, fixation_set):
    directory = tmp_path / "Where People Look"
    for part in ("ALLSTIMULI", "ALLFIXATIONMAPS"):
        (directory / part).mkdir(parents=True)
    for sample in load_dataset(fixation_set):
        (directory / f"ALLSTIMULI/{sample.name}.jpeg").write_bytes(sample.path.read_bytes())
        points = np.zeros((240, 320), np.uint8)
        points[tuple(sample.fixations.T[::-1])] = 255
        Image.fromarray(points).save(
            directory / f"ALLFIXATIONMAPS/{sample.name}_fixPts.jpg", quality=98
        )
    return directory


def set_training_images(monkeypatch, dataset):
    monkeypatch.setattr(
        module, "_get_training_fingerprints", lambda: list(map(compute_fingerprint, dataset))
    )


def test_datasets_are_found_in_the_directory_or_as_it(small_sets):
    datasets = find_datasets(small_sets, ALL)
    assert [len(datasets.by_name[name]) for name in ALL] == [4, 4, 4, 3]
    assert not datasets.missing
    assert not datasets.failures
    alone = find_datasets(small_sets / "toronto", ALL)
    assert list(alone.by_name) == [TORONTO]
    assert "https://people.csail.mit.edu" in alone.missing[TEST]


def test_whole_mit1003_is_tested_on_images_that_the_weights_never_saw(
    monkeypatch, published_mit1003, fixation_set
):
    seen = load_dataset(fixation_set)[:13]
    set_training_images(monkeypatch, seen)
    for directory in (published_mit1003, published_mit1003.parent):
        datasets = find_datasets(directory, (TRAIN, TEST))
        assert get_names(datasets.by_name[TRAIN]) == get_names(seen)
        assert get_names(datasets.by_name[TEST]) == get_names(load_dataset(fixation_set)[13:])
        assert not any("too high" in note for note in datasets.notes)


def test_unrecognized_mit1003_gets_a_seeded_split_and_a_caution(published_mit1003):
    first, again = (find_datasets(published_mit1003, (TRAIN, TEST)) for _ in range(2))
    assert get_names(first.by_name[TEST]) == get_names(again.by_name[TEST])
    assert get_names(first.by_name[TEST]).isdisjoint(get_names(first.by_name[TRAIN]))
    assert (len(first.by_name[TRAIN]), len(first.by_name[TEST])) == (14, 2)
    assert "only models trained in this run" in first.notes[0]


def test_a_test_set_that_overlaps_the_training_images_is_reported(monkeypatch, small_sets):
    set_training_images(monkeypatch, load_dataset(small_sets / TEST)[:3])
    assert "trained on 3 of the test images" in find_datasets(small_sets, (TEST,)).notes[-1]


def test_a_truncated_image_is_reported_and_skipped(tmp_path, copy_set):
    image = copy_set(tmp_path / "toronto") / "images" / "1.jpg"
    image.write_bytes(image.read_bytes()[:3000])
    datasets = find_datasets(tmp_path, ALL)
    assert get_names(datasets.by_name[TORONTO]) == {"0", "2", "3"}
    assert ["1.jpg" in failure for failure in datasets.failures] == [True]


def test_unusable_sets_are_failures(tmp_path, copy_set):
    (tmp_path / "toronto").mkdir()
    copy_set(tmp_path / "objects")
    datasets = find_datasets(tmp_path, ALL)
    assert not datasets.by_name
    assert "not a data set" in datasets.failures[0]
    assert "images with masks" in datasets.failures[1]


def test_real_test_sets_are_unseen_and_leave_out_validation_images(data):
    datasets = find_datasets(data, (TEST, OBJECTS))
    assert not any("too high" in note for note in datasets.notes)
    assert get_names(datasets.by_name[OBJECTS]) == get_names(
        load_dataset(data / "ecssd-200")[-100:]
    )


def test_the_bundled_weights_recognize_their_training_images(data):
    train, test = (load_dataset(data / name)[::30] for name in (TRAIN, TEST))
    mixed = type(train)("mixed", (*train, *test), train.sigma)
    assert list(map(get_names, module._split_mit1003(mixed, []))) == [
        get_names(train),
        get_names(test),
    ]
