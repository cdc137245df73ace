"""Video datasets: clips with timed fixations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.types import Floats, Size
from eyecatch.datasets.file_index import find_child
from eyecatch.datasets.fixation_table import POSITION_COLUMNS
from eyecatch.errors import DatasetError
from eyecatch.io.tables import Table, read_table

_TIME_COLUMNS = ("start_ms", "duration_ms")
_COLUMNS = {
    "video": ("video name", "clip", "stimulus", "media name", "file name", "file"),
    "start_ms": ("onset ms", "start", "onset", "start time"),
    "duration_ms": ("duration",),
    **POSITION_COLUMNS,
}


@dataclass(frozen=True)
class VideoSample:
    """A clip, with each fixation's start and end in seconds and its position (x, y)."""

    name: str
    path: Path
    starts: Floats
    ends: Floats
    positions: Floats
    is_relative: NDArray[np.bool_]
    """Which of ``positions`` are fractions of the frame's side rather than pixels."""

    def find_active_fixations(self, time: float, size: Size) -> tuple[NDArray[np.intp], Floats]:
        """Return the indices and pixel positions of the fixations in a frame of ``size``."""
        rows = np.flatnonzero((self.starts <= time) & (time < self.ends))
        points = self.positions[rows] * np.where(self.is_relative[rows], size, 1)
        is_inside = ((points >= 0) & (points < size)).all(axis=1)
        return rows[is_inside], points[is_inside]


def is_video_dataset(path: Path) -> bool:
    """Return whether ``path`` is a directory of clips rather than images."""
    return path.is_dir() and bool(find_child(path, "videos")) and not find_child(path, "images")


def load_clips(
    root: Path, names: Iterable[str] | None, columns: Mapping[str, str]
) -> tuple[list[VideoSample], Path]:
    """Return the clips in the dataset's table, or only those in ``names``, and the table's path."""
    videos = find_child(root, "videos") if root.is_dir() else None
    if videos is None or not videos.is_dir() or not (path := find_child(root, "fixations.csv")):
        raise DatasetError(f"{root}: expected a directory with videos/ and fixations.csv")
    table = read_table(path, _COLUMNS, headings=columns)
    if not len(table):
        raise DatasetError(f"{path} has a header but no rows")
    starts, durations = _parse_seconds(table, columns).T
    positions, is_relative = table.parse_lengths("x", "y", allow_blank=True)
    pixels = positions[~is_relative & ~np.isnan(positions)]
    if (pixels % 1).any() and np.median(np.abs(pixels)) < 1:
        raise DatasetError(
            f"{path}: x and y look like fractions of the frame; state the unit in the headings, "
            "as in 'x (normalized)'"
        )
    files = {key.casefold(): f for f in sorted(videos.iterdir()) for key in (f.stem, f.name)}

    def find_file(name: str) -> Path:
        return files.get(name.casefold(), videos / name)  # A missing file fails when it is read.

    rows_by_file: dict[Path, list[int]] = {}
    for row, name in enumerate(table["video"]):
        rows_by_file.setdefault(find_file(name), []).append(row)
    selected = sorted(rows_by_file) if names is None else [find_file(name) for name in names]
    if not selected or any(file not in rows_by_file for file in selected):
        raise DatasetError(f"choose clips from: {', '.join(f.name for f in sorted(rows_by_file))}")
    ends = starts + durations
    return [
        VideoSample(file.name, file, starts[rows], ends[rows], positions[rows], is_relative[rows])
        for file in selected
        for rows in [rows_by_file[file]]
    ], path


def _parse_seconds(table: Table, named_columns: Mapping[str, str]) -> Floats:
    """Return the start and duration columns. A column that the user named is in ms by default."""
    for column in _TIME_COLUMNS:
        heading = table.headings[column]
        has_unit = table.get_unit(column) or heading.lower().endswith("ms")
        cells_have_units = all(cell[-1:].isalpha() for cell in table[column] if cell)
        if not (has_unit or cells_have_units or column in named_columns):
            raise DatasetError(
                f"{table.path}: {heading!r} states no unit; add '(ms)' or '(s)' to the heading"
            )
    return table.parse_milliseconds(*_TIME_COLUMNS, allow_blank=True) / 1000
