import shutil

import pytest

import eyecatch


@pytest.mark.parametrize(
    ("model", "setting"), [("li2015", "features=lab"), ("miao2014", "iterations=3")]
)
def test_training_is_seeded_and_its_weights_predict(
    cli, fixation_set, scene, tmp_path, model, setting
):
    paths = [tmp_path / f"{index}.npz" for index in range(3)]
    for path, seed in zip(paths, (5, 5, 6), strict=True):
        result = cli("train", model, fixation_set, "-o", path, "--seed", seed, "--set", setting)
        assert result.exit_code == 0
    assert paths[0].read_bytes() == paths[1].read_bytes() != paths[2].read_bytes()
    command = f"eyecatch train {model} dataset --seed 5 --set {setting} -o {model}.npz"
    assert eyecatch.load_weights(paths[0]).info["command"] == command
    assert eyecatch.predict(scene(), paths[0]).map()[100:140, 220:260].max() > 0.9


def test_miao2014_trains_on_a_directory_of_unlabeled_images(cli, fixation_set, tmp_path):
    arguments = ("-o", tmp_path / "w.npz", "--set", "iterations=1")
    assert cli("train", "miao2014", fixation_set / "images", *arguments).exit_code == 0
    assert eyecatch.load_weights(tmp_path / "w.npz").arrays["filters"].shape == (16, 10, 256)


def test_training_reports_a_truncated_image_and_continues(cli, fixation_set, tmp_path):
    directory = shutil.copytree(fixation_set, tmp_path / "set")
    broken = directory / "images" / "3.jpg"
    broken.write_bytes(broken.read_bytes()[:3000])
    result = cli("train", "li2015", directory, "-o", tmp_path / "w.npz", "--set", "features=lab")
    assert result.exit_code == 1
    assert "3.jpg: damaged" in result.stderr
    assert len(eyecatch.load_weights(tmp_path / "w.npz").info["images"]) == 15
    with pytest.raises(eyecatch.ImageError, match=r"3\.jpg"):
        eyecatch.train("li2015", directory)


@pytest.mark.parametrize(
    "setting", ["steps", "steps=many", "step=3", "seed=3", "overwrite=1", "features=ica-0"]
)
def test_invalid_training_option_is_a_usage_error(cli, fixation_set, tmp_path, setting):
    result = cli("train", "li2015", fixation_set, "-o", tmp_path / "w.npz", "--set", setting)
    assert result.exit_code == 2


def test_untrainable_model_and_repeated_key_are_usage_errors(cli, fixation_set, tmp_path):
    arguments = (fixation_set, "-o", tmp_path / "w.npz")
    assert cli("train", "sr", *arguments).exit_code == 2
    result = cli("train", "li2015", *arguments, "--set", "steps=1", "--set", "steps=2")
    assert (result.exit_code, "repeats a key" in result.stderr) == (2, True)


def test_foreign_file_is_replaced_only_with_overwrite(cli, fixation_set, tmp_path):
    path = tmp_path / "w.npz"
    path.write_bytes(b"other arrays")
    arguments = ("train", "center", fixation_set, "-o", path)
    assert "--overwrite" in cli(*arguments).stderr
    assert path.read_bytes() == b"other arrays"
    assert cli(*arguments, "--overwrite").exit_code == 0
    assert cli(*arguments, "--seed", 1).exit_code == 0  # A rerun replaces its own output.
    assert eyecatch.load_weights(path).info["seed"] == 1


def test_output_must_end_in_npz(cli, fixation_set, tmp_path):
    result = cli("train", "center", fixation_set, "-o", tmp_path / "w.json", "--overwrite")
    assert (result.exit_code, ".npz" in result.stderr) == (1, True)
    assert not list(tmp_path.iterdir())
