"""One generated study, exported in each vendor's layout, gives the same fixations."""

import json

import numpy as np
import pytest
from PIL import Image

from eyecatch import load_dataset
from eyecatch.errors import InputError

SIZE, SCREEN, OFFSET = (400, 300), (800, 600), (200, 150)
POINTS = np.random.default_rng(0).integers((0, 0), SIZE, (2, 2, 8, 2))  # viewer, image, fixation
ONSETS = np.arange(8) * 300.0


def iterate_fixations(viewers=(0, 1), images=(0, 1)):
    for viewer in viewers:
        for image in images:
            for index, (x, y) in enumerate(POINTS[viewer, image]):
                yield f"p{viewer}", f"i{image}.png", image * 8 + index, x, y, ONSETS[index]


def write_table(path, header, rows, delimiter=",", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [header.split("|"), *rows]
    path.write_text("\n".join(delimiter.join(map(str, line)) for line in lines), encoding)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("i0.png", "i1.png"):
        Image.new("L", SIZE).save(tmp_path / "images" / name)
    return tmp_path


def assert_matches_study(dataset):
    assert len(dataset) == 2
    for image, sample in enumerate(dataset):
        assert sample.fixations.tolist() == POINTS[:, image].reshape(-1, 2).tolist()
        assert sample.subjects.tolist() == [0] * 8 + [1] * 8
        assert sample.fixation_indices.tolist() == [*range(8)] * 2
        np.testing.assert_allclose(sample.onsets_ms, [*ONSETS] * 2, atol=0.01)
        np.testing.assert_allclose(sample.durations_ms, 250)


def write_tobii(path, excluded_prefix=None, timestamp=("Recording timestamp", 1000)):
    """The image is shown at 1.5 times its size, from (100, 30)."""
    header = [
        *(timestamp[0], "Participant name", "Event", "Presented Media name", "Eye movement type"),
        *("Gaze event duration", "Eye movement type index", "Fixation point X", "Fixation point Y"),
        *("Recording resolution width", "Recording resolution height"),
        *("Presented Media position X (DACSpx)", "Presented Media position Y (DACSpx)"),
        *("Presented Media width", "Presented Media height"),
        *("Fixation point X (MCSnorm)", "Fixation point Y (MCSnorm)"),
    ]
    rows = []
    for viewer, image, index, x, y, onset in iterate_fixations():
        times = (np.arange(4) * 8 + onset + 5000 * (1 + index // 8)) * timestamp[1]
        fixation = ["Fixation", 250, index, 100 + 1.5 * x, 30 + 1.5 * y, *SCREEN]
        media = [100, 30, 600, 450, (x + 0.5) / 400, (y + 0.5) / 300]
        rows += [
            [times[0], viewer, "", image, *fixation, *media],
            [times[1], viewer, "MouseEvent", "", *fixation, *[""] * 6],
            [times[2], viewer, "", image, *fixation, *media],
            [times[3], viewer, "", image, "Saccade", 20, index, "", "", *SCREEN, *[""] * 6],
        ]
    columns = [i for i, h in enumerate(header) if i < 11 or not h.startswith(excluded_prefix or ())]
    selected_rows = [[row[i] for i in columns] for row in rows]
    write_table(path, "|".join(header[i] for i in columns), selected_rows, "\t", "utf-8-sig")


@pytest.mark.parametrize("excluded_prefix", [None, "Presented", "Fixation"])
@pytest.mark.parametrize(
    "timestamp",
    [("Recording timestamp", 1000), ("Recording timestamp", 1), ("Recording timestamp [μs]", 1000)],
)
def test_tobii_uses_its_media_geometry(study, excluded_prefix, timestamp):
    write_tobii(study / "export.tsv", excluded_prefix, timestamp)
    dataset = load_dataset(study)
    assert_matches_study(dataset)
    assert dataset.omissions.notes() == []


def test_tobii_without_media_geometry_needs_the_screen(study):
    write_tobii(study / "export.tsv", ("Presented", "Fixation"))
    with pytest.raises(InputError, match="--screen 800x600"):
        load_dataset(study)


@pytest.mark.parametrize(
    "headings",
    [
        ("Fixation point {}", "Presented Media position {} (RCSpx)", "Presented Media {}"),
        (
            "Fixation point {} [DACS px]",
            "Presented Media position {} [DACS px]",
            "Presented Media {} [px]",
        ),
    ],
)
@pytest.mark.parametrize("has_index", [False, True])
def test_tobii_counts_a_fixation_once_in_each_version(study, headings, has_index):
    point, origin, side = headings
    header = [
        *("Recording timestamp [ms]", "Participant name", "Presented Media name"),
        *("Eye movement type", "Eye movement event duration [ms]"),
        *(*map(point.format, "XY"), *map(origin.format, "XY")),
        *map(side.format, ("width", "height")),
        "Eye movement type index" if has_index else "Sensor",
    ]
    rows = []
    for viewer, image, index, x, y, onset in iterate_fixations():
        time = onset + 5000 * (1 + index // 8)
        sample = [viewer, image, "Fixation", 250, *np.add((x, y), OFFSET), *OFFSET, *SIZE, index]
        rows += [[time, *sample], [time + 4, viewer, *[""] * 10], [time + 8, *sample]]
    write_table(study / "export.tsv", "|".join(header), rows, "\t")
    assert_matches_study(load_dataset(study))


@pytest.mark.parametrize("ticks_per_ms", [1, 1000])
def test_tobii_separates_repeated_presentations(study, ticks_per_ms):
    header = "Recording timestamp|Participant name|Presented Media name|"
    header += "Fixation point X (MCSnorm)|Fixation point Y (MCSnorm)"
    rows = [
        [index * 600 * ticks_per_ms, "p0", image, index / 10, 0.5]
        for index, image in enumerate(["i0", "i0", "i1", "i1", "i0", "i0"])
    ]
    write_table(study / "export.tsv", header, rows, "\t")
    sample = load_dataset(study)[0]
    assert sample.onsets_ms.tolist() == [0, 600, 0, 600]
    assert sample.fixation_indices.tolist() == [0, 1, 0, 1]


def test_eyelink_trial_variables_do_not_shadow_its_columns(study):
    header = "RECORDING_SESSION_LABEL|image|CURRENT_FIX_X|CURRENT_FIX_Y|CURRENT_FIX_START|"
    header += "CURRENT_FIX_DURATION|fix_x|y|fixation_duration|onset|category"
    rows = [
        [viewer, image, x, y, onset, 250, 200, 150, 1000, 500, "saccade_task"]
        for viewer, image, _, x, y, onset in iterate_fixations()
    ]
    write_table(study / "report.txt", header, rows, "\t")
    assert_matches_study(load_dataset(study))
    assert set(load_dataset(study, columns={"x": "fix_x"})[0].fixations[:, 0]) == {200}


@pytest.mark.parametrize(
    ("scaling", "screen", "scale", "offset"),
    [
        (None, SCREEN, (1, 1), OFFSET),
        ("fit", (1000, 600), (2, 2), (100, 0)),
        ("stretch", (1200, 600), (3, 2), (0, 0)),
    ],
)
def test_eyelink_needs_the_screen(study, scaling, screen, scale, offset):
    header = "RECORDING_SESSION_LABEL|image|CURRENT_FIX_X|CURRENT_FIX_Y|CURRENT_FIX_START"
    rows = [
        [viewer, image, *(np.multiply((x, y), scale) + offset + 0.4), onset, 250]
        for viewer, image, _, x, y, onset in iterate_fixations()
    ]
    write_table(study / "report.xls", f"{header}|CURRENT_FIX_DURATION", rows, "\t", "utf-16")
    with pytest.raises(InputError, match=r"lie outside their images.*--screen"):
        load_dataset(study)
    assert_matches_study(load_dataset(study, screen=screen, scaling=scaling))
    (study / "dataset.json").write_text(json.dumps({"screen": screen, "scaling": scaling}))
    assert_matches_study(load_dataset(study))


def test_gazepoint_has_a_file_per_viewer_and_a_running_mean(study):
    header = "MEDIA_NAME|TIME(2024/01/01 10:00:00.000)|FPOGX|FPOGY|FPOGS|FPOGD|FPOGID|FPOGV|"
    for viewer in (0, 1):
        rows = []
        for _, image, index, x, y, onset in iterate_fixations([viewer]):
            position = (np.add((x, y), OFFSET) + 0.5) / SCREEN
            rows += [
                [image, 0, *(position + 0.01), onset / 1000, 0.1, index, 1, ""],
                [image, 0, *position, onset / 1000, 0.25, index, 1, ""],
                [image, 0, 0, 0, onset / 1000, 0.25, index, 0, ""],
            ]
        write_table(study / f"User {viewer}_all_gaze.csv", header, rows)
    (study / "participants.csv").write_text("name,age\np0,30")
    assert_matches_study(load_dataset(study, screen="800x600"))
    notes = load_dataset(study).omissions.notes()
    assert "tables not read: 1 (participants.csv)" in notes
    assert "assumed to have filled the screen" in notes[-1]
    Image.new("L", (300, 300)).save(study / "images/i1.png")
    with pytest.raises(InputError, match="fractions of the screen"):
        load_dataset(study)


@pytest.mark.parametrize("media_interval_s", [0, 3])
def test_gazepoint_onsets_restart_with_each_media_item(study, media_interval_s):
    rows = [
        [media_id, image, 0.5, 0.5, media_id * media_interval_s + index / 2, 0.25, index, 1]
        for media_id, image in enumerate(["i0", "i1", "i0"])
        for index in (0, 1)
    ]
    header = "MEDIA_ID|MEDIA_NAME|FPOGX|FPOGY|FPOGS|FPOGD|FPOGID|FPOGV"
    write_table(study / "User 0_fixations.csv", header, rows)
    first, second = load_dataset(study)
    assert (first.onsets_ms.tolist(), second.onsets_ms.tolist()) == ([0, 500, 0, 500], [0, 500])
    assert first.fixation_indices.tolist() == [0, 1, 0, 1]


def test_neon_player_counts_from_the_top_and_has_one_viewer(study):
    header = "fixation id|start timestamp [ns]|duration [ms]|fixation detected on surface|"
    header += "fixation x [normalized]|fixation y [normalized]"
    rows = [
        [index, (10**9 + index) * 10**9, 250, share, 0.5, 0.25]
        for index, share in enumerate([0.0, 1.0, 0.75])
    ]
    write_table(study / "fixations_on_surface_i0.csv", header, rows)
    (sample,) = load_dataset(study)
    assert sample.fixations.tolist() == [[200, 75]] * 2
    assert (sample.fixation_indices.tolist(), sample.onsets_ms.tolist()) == ([0, 1], [0, 1000])


def test_pupil_cloud_needs_the_reference_image_at_its_size(study):
    header = "recording id|fixation id|start timestamp [ns]|"
    header += "fixation detected in reference image|fixation x [px]|fixation y [px]"
    points = POINTS.reshape(-1, 2)
    rows = [["r", index, index * 10**9, True, *point] for index, point in enumerate(points)]
    rows.append(["r", 99, 99 * 10**9, False, 1, 1])
    write_table(study / "exports/i0/fixations.csv", header, rows)
    assert load_dataset(study)[0].fixations.tolist() == points.tolist()
    Image.new("L", (200, 150)).save(study / "images/i0.png")
    with pytest.raises(InputError, match=r"lie outside their images.*at that size"):
        load_dataset(study)


def test_pupil_player_counts_from_the_bottom_and_names_the_surface(study):
    header = "fixation_id|start_timestamp|duration|norm_pos_x|norm_pos_y|on_surf"
    for viewer, image in np.ndindex(2, 2):
        rows = [
            [index, 9000 + onset / 1000, 250, (x + 0.5) / 400, 1 - (y + 0.5) / 300, True]
            for _, _, index, x, y, onset in iterate_fixations([viewer], [image])
            for _ in range(3)
        ]
        path = study / f"recordings/p{viewer}/surfaces/fixations_on_surface_i{image}.csv"
        write_table(path, header, [[99, 8000, 250, 1.5, 0.5, False], *rows])
    dataset = load_dataset(study)
    assert_matches_study(dataset)
    assert dataset.omissions.rows_without_position == 4


@pytest.mark.parametrize("has_surface", [False, True])
def test_pupil_cloud_has_a_table_per_image(study, has_surface):
    header = "recording id|fixation id|start timestamp [ns]|duration [ms]|fixation x [px]|"
    header += "fixation y [px]|fixation detected "
    normalized_columns = "on surface|fixation x [normalized]|fixation y [normalized]"
    header += normalized_columns if has_surface else "in reference image"
    for image in (0, 1):
        rows = [
            [viewer, index, 1_700_000_000 * 10**9 + int(onset) * 10**6, 250]
            + ([1, 1, True, x / 400, y / 300] if has_surface else [x, y, True])
            for viewer, _, index, x, y, onset in iterate_fixations(images=[image])
        ]
        write_table(study / f"exports/i{image}/fixations.csv", header, rows)
    assert_matches_study(load_dataset(study))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,norm_pos_x,norm_pos_y\ni0,0.5,0.5", "scene camera"),
        ("image,start timestamp [ns],fixation x [px],fixation y [px]\ni0,1,2,3", "scene camera"),
        ("Fixation point X [MCS px],Fixation point Y [MCS px]\n9,9", "scene camera"),
        ("Recording media width,Fixation point X,Fixation point Y\n1920,9,9", "scene camera"),
        ("image,Recording timestamp,Gaze point X,Gaze point Y\ni0,1,9,9", "gaze samples"),
        ("image,gaze_timestamp,x_norm,y_norm,on_surf\ni0,1,0.5,0.2,True", "gaze samples"),
        ("image,timestamp [ns],gaze x [px],gaze y [px],fixation id\ni0,1,9,9,1", "gaze samples"),
        ("x,y\n1,2", "no column for 'image'"),
        ("image,Fixation point X [DACS mm],Fixation point Y [DACS mm]\ni0,9,9", "'DACS mm'"),
        ("image,x (%),y\ni0,9,9", "some positions are pixels"),
    ],
)
def test_positions_in_an_unknown_frame_are_refused(study, text, cause):
    (study / "fixations.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_dataset(study)


@pytest.mark.parametrize(("offset", "scale"), [((70, 50), 1), ((0, 0), 0.4)])
def test_a_small_offset_or_a_smaller_screen_is_detected(study, offset, scale):
    Image.new("L", SIZE).save(study / "images/i2.png")
    points = np.random.default_rng(0).normal((200, 150), (80, 60), (600, 2)) * scale + offset
    rows = [[f"i{index % 3}", *point] for index, point in enumerate(points)]
    write_table(study / "fixations.csv", "image|x|y", rows)
    with pytest.raises(InputError, match="--screen"):
        load_dataset(study)
    (study / "dataset.json").write_text('{"units": "pixels"}')
    assert len(load_dataset(study)) == 3


def test_a_shuffled_table_in_percent_and_seconds_is_put_in_viewing_order(study):
    rows = [
        [v, i, x / 4, y / 3, onset / 1000, 0.25] for v, i, _, x, y, onset in iterate_fixations()
    ]
    write_table(study / "a.csv", "subject|image|x (%)|y (%)|onset|duration", rows[15::-1])
    write_table(study / "b.csv", "subject|image|x (%)|y (%)|onset|duration", rows[:15:-1])
    assert_matches_study(load_dataset(study))


def test_unreadable_times_are_reported_and_the_positions_still_load(study):
    (study / "fixations.csv").write_text("image,x,y,start,duration\ni0,1,2,10:30:00,200")
    dataset = load_dataset(study)
    assert dataset[0].onsets_ms is None
    assert "'10:30:00', not a number" in dataset.omissions.notes()[-1]


def test_filters_count_the_fixations_that_fell_outside(study):
    rows = ["p,1,-5,0", "p,1,1,300", "p,1,2,600", "q,1,3,10", "q,1,4,700", "p,2,5,20"]
    text = "\n".join(f"i0,0,{row}" for row in rows)
    (study / "fixations.csv").write_text(f"image,y,subject,trial,x,start_ms\n{text}")
    dataset = load_dataset(study)

    def get_x(**options):
        return dataset.filter_fixations(**options)[0].fixations[:, 0].tolist()

    assert get_x(skip_first=True) == [1, 2, 4]
    assert get_x(max_count=1) == [3, 5]
    assert get_x(skip_first=True, max_count=1) == [1, 4]
    assert get_x(time_window_ms=(300, 700)) == [1, 2]
    with pytest.raises(InputError, match="passes the filter"):
        get_x(time_window_ms=(900, 999))
    (study / "fixations.csv").write_text("image,x,y\ni0,1,2")
    for options in ({"skip_first": True}, {"time_window_ms": (0, 1)}):
        with pytest.raises(InputError, match="has no"):
            load_dataset(study).filter_fixations(**options)
