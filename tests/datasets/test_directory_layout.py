import numpy as np
import pytest
from PIL import Image

from eyecatch.datasets import compute_fingerprint, load_dataset
from eyecatch.datasets.fingerprints import count_matching_samples
from eyecatch.errors import DatasetError, InputError


@pytest.fixture
def make_dataset(tmp_path):
    """Write 40x30 images and the given files, and return the directory."""

    def make_dataset(images=("a.png",), **texts):
        for name in images:
            (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (40, 30)).save(tmp_path / "images" / name)
        for name, text in texts.items():
            (tmp_path / name.replace("_", ".")).write_text(text, encoding="utf-8")
        return tmp_path

    return make_dataset


def test_default_layout(fixation_set):
    dataset = load_dataset(fixation_set)
    sample = dataset[0]
    assert (dataset.name, len(dataset), dataset.sigma) == ("dataset", 16, 8)
    assert (sample.name, sample.size, sample.fixations.shape) == ("0", (320, 240), (18, 2))
    assert len(set(sample.subjects)) == 6
    assert sample.density().shape == (240, 320)
    assert sample.density((32, 20)).sum() == pytest.approx(1)
    assert dataset.omissions.notes() == []
    assert load_dataset(fixation_set, sigma=3)[0].sigma == 3


def test_slices_and_splits_are_data_sets(fixation_set):
    dataset = load_dataset(fixation_set)
    train, validation = dataset.split(0.25, seed=1)
    assert (len(train), len(validation), len(dataset[2:5])) == (12, 4, 3)
    assert {*train, *validation} == set(dataset)
    assert list(validation) == list(dataset.split(0.25, seed=1)[1]) != list(dataset.split(0.25)[1])
    assert [len(part) for part in dataset[:2].split(0.01)] == [1, 1]


def test_skipped_items_are_counted(make_dataset):
    rows = "a.png,-1,5 a.png,40,5 a.png,39.9,29 a.png,,5 b.png,5,-0.5 gone.png,1,1 bad.png,1,1"
    directory = make_dataset(
        ["a.png", "b.png", "c.png"], fixations_csv="\n".join(["image,x,y", *rows.split()])
    )
    (directory / "images" / "bad.png").write_text("not an image")
    dataset = load_dataset(directory)
    omissions = dataset.omissions
    assert [sample.fixations.tolist() for sample in dataset] == [[[39, 29]]]
    assert (omissions.fixations_outside, omissions.rows_without_position) == (3, 1)
    assert (set(omissions.unlabeled_images), omissions.missing_images) == (
        {"b", "c"},
        ("gone.png",),
    )
    assert "bad.png: not an image" in omissions.unreadable_images[0]
    assert len(omissions.notes()) == 4
    assert dataset.is_sigma_assumed


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Cafe\u0301\xa0X.PNG", "café x"),
        ("café x", "café x"),
        ("café x.jpeg", "café x"),
        (r"C:\study\art\1.png", "art/1"),
        ("7", "007"),
        ("v1.2", "v1.2"),
        ("same.jpg", "same.jpg"),
        ("deep.png", "art/deep"),
        ("gone/1.png", None),
        ("07.png", None),
    ],
)
def test_a_cell_finds_its_image_and_no_other(make_dataset, cell, expected):
    images = ["café x.png", "art/1.png", "art/deep.png", "007.png", "v1.2.png", "same.jpg"]
    directory = make_dataset(
        [*images, "same.png", "z.png"], fixations_csv=f"image,x,y\n{cell},1,2\nz,1,2"
    )
    assert [s.name for s in load_dataset(directory) if s.name != "z"] == [expected] * bool(expected)


def test_an_eyelink_report(make_dataset):
    report = (
        "RECORDING_SESSION_LABEL\tCURRENT_FIX_X\tCURRENT_FIX_Y\tpicture\n"
        "s1\t10,70\t20,10\ta.png\nS1\t.\t.\ta.png\nS1\t1,00\t2,00\ta.png\ns2\t3,00\t4,00\ta.png\n"
    )
    (sample,) = load_dataset(make_dataset(report_tsv=report))
    assert sample.fixations.tolist() == [[10, 20], [1, 2], [3, 4]]
    assert sample.subjects.tolist() == [0, 0, 1]


def test_a_tobii_export_repeats_each_fixation_and_lists_saccades(make_dataset):
    header = (
        "Participant name,Presented Media name,Eye movement type,Eye movement type index,"
        "Gaze point X,Gaze point Y,Fixation point X,Fixation point Y\n"
    )
    rows = ["Fixation,1,9,9,10,11", "Fixation,1,8,8,10,11", "Saccade,1,5,5,,", "Fixation,2,1,1,2,3"]
    dataset = load_dataset(
        make_dataset(export_csv=header + "\n".join(f"P,a.png,{row}" for row in rows))
    )
    assert dataset[0].fixations.tolist() == [[10, 11], [2, 3]]
    assert dataset.omissions.notes() == []


def test_named_columns_and_a_table_given_by_path(make_dataset):
    settings = '{"columns": {"x": "links", "y": "wrong"}}'
    directory = make_dataset(one_csv="Bild;links;oben\na;1,5;2", two_csv="", dataset_json=settings)
    dataset = load_dataset(directory / "one.csv", columns={"image": "Bild", "y": "oben"})
    assert dataset[0].fixations.tolist() == [[1, 2]]


def test_fractions_are_never_taken_for_pixels(make_dataset):
    directory = make_dataset(fixations_csv="image,x,y\na,0.5,0.25")
    with pytest.raises(DatasetError, match="fractions"):
        load_dataset(directory)
    assert load_dataset(make_dataset(dataset_json='{"units": "fractions"}'))[
        0
    ].fixations.tolist() == [[20, 7]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "not a data set"),
        (dict.fromkeys(["a_csv", "b_csv"], "image,subject,x,y\na,1,2,3"), "several tables"),
        ({"dataset_json": '{"screen": 1920}'}, "a size is"),
        ({"dataset_json": '{"scaling": "zoom"}'}, "scaling must be"),
        ({"gaze_xlsx": "PK\x03\x04"}, "workbook"),
        ({"fixations_csv": "image,x,y"}, "no rows"),
        ({"fixations_csv": "image,x,y\nother.png,1,1"}, "labels but no file.*other.png"),
        ({"fixations_csv": "image,x,y\na,1,1"}, "'a' could mean"),
        ({"dataset_json": "{"}, "dataset.json"),
        ({"dataset_json": "[]"}, "expected an object"),
        ({"dataset_json": '{"sigma": "wide"}'}, "sigma must be"),
        ({"dataset_json": '{"sigma": NaN}'}, "sigma must be"),
        ({"dataset_json": '{"columns": ["x"]}'}, "columns must"),
    ],
)
def test_a_bad_directory_is_refused_with_its_cause(make_dataset, files, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(make_dataset(["a.png", "a.jpg"], **files))


def test_a_missing_directory_is_named(tmp_path):
    with pytest.raises(DatasetError, match="nowhere"):
        load_dataset(tmp_path / "nowhere")


@pytest.mark.parametrize("kind", ["gray", "labels", "one bit", "16 bits", "red", "black on clear"])
def test_masks_as_they_are_saved(make_dataset, kind):
    mask = np.zeros((30, 40), np.uint8)
    mask[5:9, 20:] = 1
    stored = {
        "gray": mask * 200 + 20,
        "labels": mask,
        "one bit": mask.astype(bool),
        "16 bits": mask.astype(np.uint16) * 60000 + 300,
        "red": np.dstack([mask * 128, mask * 0, mask * 0]),
        "black on clear": np.dstack([mask * 0, mask * 255]),
    }[kind]
    directory = make_dataset(["a.jpg", "b.jpg"])
    (directory / "Masks").mkdir()
    for name in ("a.png", "spare.png"):
        Image.fromarray(stored).save(directory / "Masks" / name)
    dataset = load_dataset(directory)
    assert np.array_equal(dataset[0].mask(), mask)
    assert (dataset.omissions.unlabeled_images, dataset.omissions.missing_images) == (
        ("b",),
        ("spare",),
    )


def test_stored_densities_are_the_truth_until_a_sigma_is_given(make_dataset):
    directory = make_dataset()
    (directory / "density").mkdir()
    ramp = np.arange(1200.0).reshape(30, 40)
    np.save(directory / "density" / "a.npy", ramp)
    assert load_dataset(directory)[0].fixations is None
    make_dataset(fixations_csv="image,x,y\na,20,15")
    assert load_dataset(directory)[0].density() == pytest.approx(ramp / ramp.sum())
    assert load_dataset(directory, sigma=2)[0].density().argmax() == 15 * 40 + 20


def test_maps_directory_is_ground_truth_only_without_other_labels(make_dataset):
    directory = make_dataset()
    (directory / "maps").mkdir()
    np.save(directory / "maps" / "a.npy", np.eye(8))
    assert load_dataset(directory)[0].density_path
    assert not load_dataset(make_dataset(gaze_csv="image,x,y\na,20,15"))[0].density_path


def test_a_fingerprint_matches_a_resized_copy_but_not_another_image(tmp_path, photo):
    with Image.open(photo) as image:
        copies = {"a": image.copy(), "b": image.reduce(2), "c": image.rotate(180)}
    for name, copy in copies.items():
        (tmp_path / name).mkdir()
        copy.save(tmp_path / name / "1.jpg", quality=60)
        (tmp_path / name / "fixations.csv").write_text("image,x,y\n1,2,3")
    fingerprints = [compute_fingerprint(load_dataset(tmp_path / "a")[0])]
    assert [
        count_matching_samples(load_dataset(tmp_path / name), fingerprints) for name in copies
    ] == [
        1,
        1,
        0,
    ]


def test_face_boxes_are_not_read_as_fixations(make_dataset):
    directory = make_dataset(faces_csv="image,x,y,width,height\na.png,5,5,10,10\n")
    (directory / "maps").mkdir()
    Image.linear_gradient("L").resize((40, 30)).save(directory / "maps/a.png")
    (sample,) = load_dataset(directory)
    assert (sample.fixations, sample.density_path) == (None, directory / "maps/a.png")
