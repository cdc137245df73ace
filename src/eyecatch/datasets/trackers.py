"""The columns of eye trackers' exports, and what their positions and times mean.

One set of aliases covers EyeLink Data Viewer, Tobii Pro Lab and Studio, SMI BeGaze, Gazepoint
Analysis, and Pupil Player, Neon Player and Pupil Cloud. The matched headings identify the
conventions.
"""

from collections import Counter
from itertools import groupby
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, Size
from eyecatch.datasets.settings import Settings
from eyecatch.errors import DatasetError, InputError
from eyecatch.io.tables import Aliases, Table, normalize_header

_POSITION_HEADINGS = (
    *("fix {}", "fixation {}", "{} fix", "current fix {}", "fixation point {}"),
    *("fixation position {}", "fixation location {}", "position {}", "pos {}", "{} pos"),
    *("{} position", "location {}", "{} coordinate", "gaze {}", "gaze point {}"),
    *("fpog {}", "norm pos {}"),
)
POSITION_COLUMNS: Aliases = {axis: [h.format(axis) for h in _POSITION_HEADINGS] for axis in "xy"}
_MEDIA_BOX = tuple(
    f"presented_media_{name}" for name in ("position_x", "position_y", "width", "height")
)
_RESOLUTION = ("recording_resolution_width", "recording_resolution_height")
_EYELINK_COLUMNS = {
    "x": "current_fix_x",
    "y": "current_fix_y",
    "start_ms": "current_fix_start",
    "duration_ms": "current_fix_duration",
    "fixation_index": "current_fix_index",
}
OPTIONAL_COLUMNS: Aliases = {
    "image": (
        *("image name", "image file", "image id", "img", "stimulus", "stimulus name", "picture"),
        *("presented media name", "media name", "presented stimulus name", "file name", "file"),
    ),
    "subject": (
        *("subject id", "subj", "participant", "participant id", "participant name"),
        *("observer", "viewer", "recording session label", "user name", "recording id"),
    ),
    "trial": (
        *("trial index", "trial id", "trial number", "trial label", "recording name"),
        *("section id", "media id"),
    ),
    "start_ms": (
        *("onset", "fixation start", "fixation onset", "current fix start", "fpogs"),
        *("event start trial time", "start timestamp", "start time", "start"),
    ),
    "duration_ms": (
        *("fixation duration", "fix duration", "current fix duration", "gaze event duration"),
        *("eye movement event duration", "event duration", "fpogd", "duration"),
    ),
    "fixation_index": (
        *("eye movement type index", "fixation id", "current fix index", "fpogid"),
        *("fixation number", "fix index"),
    ),
    "eye_movement_type": ("gaze event type", "event type", "category", "event"),
    "is_valid": (
        *("fpogv", "on surf", "on srf", "fixation detected on surface"),
        "fixation detected in reference image",
    ),
    **{
        f"media_normalized_{axis}": (
            f"fixation point {axis} mcs norm",
            f"fixation {axis} normalized",
        )
        for axis in "xy"
    },
    "gaze_timestamp": ("timestamp [ns]",),
    "recording_media_width": ("recording media name", "gyro x"),
    **dict.fromkeys((*_MEDIA_BOX, *_RESOLUTION, "recording_timestamp"), ()),
    **dict.fromkeys(_EYELINK_COLUMNS.values(), ()),
}
_MOVEMENTS = ("sacc", "blink", "unclassified", "eyesnotfound", "eyes not found", "separator")
_FALSE_CELLS = ("0", "0.0", "false", "")
_MAX_FIRST_ONSET_MS = 10_000
_MAX_FIXATION_INTERVAL_MS = 10_000


def prefer_eyelink_columns(table: Table, settings: Settings) -> None:
    """Replace, in place, the columns that matched an EyeLink report's trial variables.

    An experiment may define variables such as ``fix_x``, ``fixation_duration`` or ``category``.
    """
    if "current_fix_x" not in table:
        return
    for name, eyelink_name in _EYELINK_COLUMNS.items():
        if eyelink_name in table and name not in settings.columns:
            table.cells[name] = table[eyelink_name]
            table.headings[name] = table.headings[eyelink_name]
    if "eye_movement_type" not in settings.columns:
        table.cells.pop("eye_movement_type", None)


def check_export_type(table: Table, settings: Settings) -> None:
    """Raise if the positions are gaze samples, or are in a wearable tracker's scene camera."""
    heading, has_validity = _get_heading(table, "x"), "is_valid" in table
    is_neon = _get_heading(table, "start_ms") == "starttimestampns"
    if (heading == "normposx" or is_neon) and not (has_validity or settings.units):
        raise DatasetError(
            f"{table.path}: the positions are in the scene camera's frame; export the fixations "
            "of a surface or of a reference image"
        )
    if "x" in settings.columns:
        return
    if (heading.startswith("gazepointx") and "recording_timestamp" in table) or (
        heading in ("gazexpx", "xnorm") and "gaze_timestamp" in table
    ):
        raise DatasetError(
            f"{table.path}: {table.headings['x']!r} holds gaze samples; export the fixations"
        )
    is_tobii_glasses = "recording_media_width" in table or "[MCS px]" in table.headings["x"]
    if is_tobii_glasses and heading.startswith("fixationpointx") and "image" not in table:
        raise DatasetError(
            f"{table.path}: {table.headings['x']!r} is in the scene camera's frame; map the "
            "fixations to a snapshot, and rename its 'Mapped fixation' columns to x and y"
        )


def has_one_viewer(table: Table) -> bool:
    """Return whether the table is from Gazepoint, Pupil Player or Neon Player: one recording."""
    is_neon = _get_heading(table, "is_valid") == "fixationdetectedonsurface"
    return is_neon or _get_heading(table, "x").endswith(("pogx", "normposx"))


def label_trials(table: Table) -> list[str]:
    """Return each row's trial. Tobii's trial is a recording, so its presentations are numbered."""
    trials = table.cells.get("trial", [""] * len(table))
    if "recording_timestamp" not in table:
        return trials
    try:
        clock = table.parse_milliseconds("recording_timestamp", allow_blank=True)[:, 0]
    except InputError:  # The caller reports this error when it parses the onsets.
        return trials
    labels, images, subjects = list(trials), table["image"], table["subject"]
    last_images: dict[tuple[str, str], str] = {}
    presentation_counts = Counter[tuple[str, str, str]]()
    for row in np.argsort(clock, kind="stable").tolist():
        if image := images[row]:
            recording = (subjects[row], trials[row])
            presentation_counts[*recording, image] += last_images.get(recording) != image
            last_images[recording] = image
            labels[row] += f"/{presentation_counts[*recording, image]}"
    return labels


def select_fixation_rows(table: Table) -> tuple[list[int], list[int], int]:
    """Return each fixation's first and last valid row, and the count of invalid fixations.

    An export of samples also lists saccades and events, and repeats a fixation while it lasts.
    """
    rows = list(range(len(table)))
    if types := table.cells.get("eye_movement_type"):
        rows = [row for row in rows if not types[row].casefold().startswith(_MOVEMENTS)]
    indices = table.cells.get("fixation_index")
    if "recording_timestamp" in table:
        # Tobii's rows of events and of other sensors may interrupt a fixation's samples.
        if types:
            rows = [row for row in rows if types[row] or table["x"][row]]
        # Without an index column, a fixation is a run of samples with the same position.
        indices = indices or [x and f"{x} {y}" for x, y in zip(table["x"], table["y"], strict=True)]
    if not indices and "is_valid" not in table:
        return rows, rows, 0
    names = ["subject", "trial"]
    if not (types or "is_valid" in table):  # Without samples, only identical rows are repeats.
        names += ["x", "y"]
    key_columns = [table[name] for name in names if name in table]
    keys = list(zip(indices, *key_columns, strict=True)) if indices else []
    images, validity = table.cells.get("image"), table.cells.get("is_valid")
    first_rows, last_rows, invalid_count = [], [], 0
    for _, repeats in groupby(rows, lambda row: keys[row] if indices and indices[row] else row):
        rows_by_image: dict[str, list[int]] = {}
        for row in repeats:
            if not validity or validity[row].casefold() not in _FALSE_CELLS:
                rows_by_image.setdefault(images[row] if images else "", []).append(row)
        invalid_count += not rows_by_image
        for image, image_rows in rows_by_image.items():
            if image or len(rows_by_image) == 1:  # Tobii's mouse events name no image.
                first_rows.append(image_rows[0])
                last_rows.append(image_rows[-1])
    return first_rows, last_rows, invalid_count


def parse_positions(
    table: Table, settings: Settings
) -> tuple[Floats, bool, Literal["image", "screen"] | None]:
    """Return the positions, whether they are fractions, and their frame if the export states it."""
    heading, validity = _get_heading(table, "x"), _get_heading(table, "is_valid")
    has_box = all(name in table for name in _MEDIA_BOX)
    if "media_normalized_x" in table and "x" not in settings.columns and not has_box:
        columns = ("media_normalized_x", "media_normalized_y")
        return table.parse_lengths(*columns, allow_blank=True)[0], True, "image"
    positions, is_fraction = table.parse_lengths("x", "y", allow_blank=True)
    is_stated = ~np.isnan(positions)
    if is_fraction[is_stated].any() and not is_fraction[is_stated].all():
        raise DatasetError(f"{table.path}: some positions are pixels and others are fractions")
    is_relative = bool(is_fraction.any()) or settings.units == "fractions"
    if heading == "normposx":  # Pupil Player's origin is at the bottom left.
        return positions * (1, -1) + (0, 1), True, "image"
    if heading.endswith("pogx"):
        return positions, True, "screen"
    if "mcs" in heading or validity.startswith("fixationdetected"):
        return positions, is_relative, "image"
    if has_box and not is_relative:
        box = table.parse_numbers(*_MEDIA_BOX, allow_blank=True)
        return (positions - box[:, :2]) / np.where(box[:, 2:], box[:, 2:], np.nan), True, "image"
    values = positions[is_stated]
    if (
        not (is_relative or settings.units)
        and (values % 1).any()
        and np.mean(abs(values) <= 1) > 0.8
    ):
        raise DatasetError(
            f"{table.path}: the positions lie between 0 and 1. If they are fractions of the "
            'image\'s sides, from the top left, put {"units": "fractions"} in dataset.json'
        )
    return positions, is_relative, None


def parse_screen_size(table: Table) -> Size | None:
    """Return the screen's resolution, if the export states it."""
    if not (len(table) and all(name in table for name in _RESOLUTION)):
        return None
    resolution = table.select_rows([0]).parse_numbers(*_RESOLUTION, allow_blank=True)[0]
    return None if np.isnan(resolution).any() else Size(*map(int, resolution))


def parse_times(
    table: Table, first_rows: list[int], last_rows: list[int], scanpaths: NDArray[np.intp]
) -> Floats:
    """Return each fixation's onset and duration in ms. ``scanpaths`` numbers all of the rows."""
    times, unit = np.full((len(first_rows), 2), np.nan), "ms"
    if "duration_ms" in table:
        times[:, 1:] = table.select_rows(last_rows).parse_milliseconds(
            "duration_ms", allow_blank=True
        )
        is_positive = times[:, 1] > 0
        # A typical fixation lasts neither under 10 ms nor over 10 s.
        if not table.get_unit("duration_ms") and is_positive.any():  # noqa: SIM102
            if np.median(times[is_positive, 1]) < 10:
                times[:, 1], unit = times[:, 1] * 1000, "s"
    column = next((name for name in ("start_ms", "recording_timestamp") if name in table), None)
    if column is None:
        return times
    heading = _get_heading(table, column)
    unit = {"fpogs": "s", "starttimestamp": "s", "currentfixstart": "ms"}.get(heading, unit)
    if heading in ("start", "starttime", "onset") and "duration_ms" not in table:
        raise DatasetError(f"{table.headings[column]!r} states no unit, such as [ms]")
    clock = table.parse_milliseconds(column, allow_blank=True, default_unit=unit)[:, 0]
    if heading == "recordingtimestamp" and _is_in_microseconds(clock, first_rows):
        clock /= 1000
    # Tobii's samples begin with the image's onset. Elsewhere only the first fixation is known.
    rows = slice(None) if column == "recording_timestamp" else first_rows
    origins = np.full(scanpaths.max() + 1, np.nan)
    np.fmin.at(origins, scanpaths[rows], clock[rows])
    is_late = np.count_nonzero(origins > _MAX_FIRST_ONSET_MS) > np.count_nonzero(origins >= 0) / 2
    # Gazepoint's clock either restarts with each media item, or runs through the recording.
    is_continuous = (
        heading == "fpogs"
        and bool((np.diff(clock[first_rows]) >= 0).all())
        and np.count_nonzero(origins > 1000) > 0
        and np.count_nonzero(origins >= 0) > 1
    )
    uses_recording_clock = "timestamp" in heading or is_late or is_continuous
    times[:, 0] = (clock - origins[scanpaths] if uses_recording_clock else clock)[first_rows]
    return times


def _is_in_microseconds(clock: Floats, first_rows: list[int]) -> bool:
    """Return whether Tobii's ``clock``, whose heading states no unit, is in µs rather than ms."""
    intervals = np.diff(clock[first_rows])
    if (intervals := intervals[intervals > 0]).size:
        return bool(np.median(intervals) > _MAX_FIXATION_INTERVAL_MS)
    return bool(np.nanmedian(np.append(np.diff(clock), 0)) > 500)  # Sampled at 30 to 1,200 Hz.


def _get_heading(table: Table, column: str) -> str:
    return normalize_header(table.headings.get(column, ""))
