import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from eyecatch.datasets import load_dataset
from eyecatch.errors import DatasetError


def save_image(path, values=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.zeros((30, 40), np.uint8) if values is None else values).save(
        path, **options
    )


def draw_points(*points):
    values = np.zeros((30, 40), np.uint8)
    for x, y in points:
        values[y, x] = 255
    return values


def test_mit1003(tmp_path):
    save_image(tmp_path / "ALLSTIMULI" / "i1.jpeg")
    save_image(
        tmp_path / "ALLFIXATIONMAPS" / "i1_fixPts.jpg", draw_points((3, 4), (30, 20)), quality=75
    )
    save_image(tmp_path / "ALLFIXATIONMAPS" / "i1_fixMap.jpg", draw_points((9, 9)))
    dataset = load_dataset(tmp_path)
    assert dataset[0].fixations.tolist() == [[3, 4], [30, 20]]
    assert dataset[0].density().argmax() == 9 * 40 + 9
    assert (dataset.sigma, dataset[0].subjects) == (24, None)


def test_toronto(tmp_path):
    directory = tmp_path / "eyetrackingdata" / "fixdens"
    white = np.empty((1, 2), object)
    for index in (0, 1):
        white[0, index] = draw_points((5, 6 + index)) // 255
        save_image(directory / "Original Image Set" / f"{index + 1}.jpg")
    savemat(directory / "origfixdata.mat", {"white": white})
    assert [sample.fixations.tolist() for sample in load_dataset(tmp_path)] == [[[5, 6]], [[5, 7]]]
    (directory / "origfixdata.mat").write_bytes(b"cut short")
    with pytest.raises(DatasetError, match="damaged"):
        load_dataset(directory)


def test_osie_counts_from_one(tmp_path):
    save_image(tmp_path / "data" / "stimuli" / "1001.jpg")
    (tmp_path / "data" / "eye").mkdir()
    scanpaths = [{"fix_x": [1.5, 40.0], "fix_y": [1.0, 30.0]}, {"fix_x": [7.0], "fix_y": [8.0]}]
    image = {"img": "1001.jpg", "subjects": np.array(scanpaths, object)}
    savemat(tmp_path / "data" / "eye" / "fixations.mat", {"fixations": np.array([image], object)})
    (sample,) = load_dataset(tmp_path)
    assert sample.fixations.tolist() == [[0, 0], [39, 29], [6, 7]]
    assert sample.subjects.tolist() == [0, 0, 1]


def test_fixatons_counts_from_one(tmp_path):
    save_image(tmp_path / "STIMULI" / "i1.jpeg")
    paths = tmp_path / "SCANPATHS" / "i1"
    paths.mkdir(parents=True)
    for name, text in {"ab": "1 1 0.0 0.2 \n40 30 0.3 0.5 \n", "cd": "", ".DS_Store": "?"}.items():
        (paths / name).write_text(text)
    assert load_dataset(tmp_path)[0].fixations.tolist() == [[0, 0], [39, 29]]
    assert load_dataset(tmp_path)[0].onsets_ms.tolist() == [0, 300]
    (paths / "ef").write_text("x y")
    with pytest.raises(DatasetError, match="ef: expected lines"):
        load_dataset(tmp_path)


def test_cat2000(tmp_path):
    root = tmp_path / "trainSet"
    for index, category in enumerate(("Action", "Art")):
        save_image(root / "Stimuli" / category / "001.jpg")
        save_image(root / "Stimuli" / category / "Output/001_SaliencyMap.jpg")
        save_image(root / "FIXATIONMAPS" / category / "001.jpg", draw_points((9, 9)))
        (root / "FIXATIONLOCS" / category).mkdir(parents=True)
        savemat(root / "FIXATIONLOCS" / category / "001.mat", {"fixLocs": draw_points((5, index))})
    dataset = load_dataset(tmp_path)
    actual = {sample.name: sample.fixations.tolist() for sample in dataset}
    assert actual == {"Action/001": [[5, 0]], "Art/001": [[5, 1]]}
    assert dataset[1].density_path == root / "FIXATIONMAPS/Art/001.jpg"
    assert dataset.omissions.notes() == []


def test_salicon_counts_from_one_and_loads_a_single_split(tmp_path):
    gaze = np.zeros((3, 1), [("location", object), ("fixations", object)])
    for viewer, points in enumerate([[[1, 2], [40, 30]], [], [[7, 8]]]):
        gaze[viewer, 0] = (np.ones((9, 2)), np.array(points, np.uint16))
    for split in ("train", "val"):
        save_image(tmp_path / f"images/{split}/COCO_{split}.jpg")
        save_image(tmp_path / f"maps/{split}/COCO_{split}.png", draw_points((9, 9)))
        (tmp_path / "fixations" / split).mkdir(parents=True)
        savemat(tmp_path / f"fixations/{split}/COCO_{split}.mat", {"gaze": gaze})
    assert len(load_dataset(tmp_path)) == 2
    (sample,) = load_dataset(tmp_path / "fixations/val")
    assert (sample.name, sample.density_path.name) == ("COCO_val", "COCO_val.png")
    assert sample.fixations.tolist() == [[0, 1], [39, 29], [6, 7]]
    assert sample.subjects.tolist() == [0, 0, 1]


def test_ueyes_fits_each_image_to_its_screen(tmp_path):
    save_image(tmp_path / "images/a.png")  # Shown at 1600x1200, from x = 160.
    (tmp_path / "eyetracker_logs").mkdir()
    log = "MEDIA_NAME,FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,\na.png,0.3,0.51,0.5,0.25,1,1,\n"
    for name in ("01_kh001", "02_kh001", "01_kh002"):
        (tmp_path / f"eyetracker_logs/{name}_fixations.csv").write_text(log)
    (tmp_path / "eyetracker_logs/03_kh003_fixations.csv").write_text(log + "1," * 20)
    dataset = load_dataset(tmp_path)
    assert dataset[0].fixations.tolist() == [[10, 15]] * 3
    assert dataset[0].subjects.tolist() == [0, 1, 0]
    assert (dataset[0].onsets_ms[0], dataset[0].durations_ms[0]) == (500, 250)
    assert "03_kh003" in dataset.omissions.notes()[0]


def test_ueyes_converts_its_sigma_to_image_pixels_and_uses_its_heatmaps(tmp_path):
    for name, shape in {"a": (600, 100), "b": (30, 480), "c": (30, 40)}.items():
        save_image(tmp_path / f"images/{name}.png", np.zeros(shape, np.uint8))
    (tmp_path / "eyetracker_logs").mkdir()
    log = "MEDIA_NAME,FPOGX,FPOGY\na.png,0.5,0.5\nb.png,0.5,0.5\nc.png,0.5,0.5"
    (tmp_path / "eyetracker_logs/01_kh001_fixations.csv").write_text(log)
    for duration, point in (("3s", (1, 1)), ("7s", (9, 9))):
        save_image(tmp_path / f"saliency_maps/heatmaps_{duration}/c.png", draw_points(point))
    dataset = load_dataset(tmp_path)
    assert dataset.sigma == 10  # The median image is shown at four times its size.
    assert dataset[2].density().argmax() == 9 * 40 + 9
    assert "40 screen pixels" in dataset.omissions.notes()[-1]


def test_real_files_agree_with_their_tables(data, tmp_path):
    published = data / "published-layouts"
    shutil.copy(published / "toronto" / "origfixdata.mat", tmp_path)
    (tmp_path / "images").symlink_to(data / "toronto" / "images")
    for layout, table_dataset in ((published / "osie", "osie-train"), (tmp_path, "toronto")):
        expected = {sample.name: sample.fixations for sample in load_dataset(data / table_dataset)}
        for sample in load_dataset(layout):
            assert np.array_equal(sample.fixations, expected[sample.name])
    assert [len(set(sample.subjects)) for sample in load_dataset(published / "fixatons")] == [
        15
    ] * 3
