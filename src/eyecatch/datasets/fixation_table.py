"""Tables of fixations, in eyecatch's layout or as eye trackers export them: one, or many."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from eyecatch.datasets import trackers
from eyecatch.datasets.dataset import format_names
from eyecatch.datasets.file_index import FileIndex, normalize_name, remove_suffix
from eyecatch.datasets.fixations import Fixations, concatenate_fixations, number_groups
from eyecatch.datasets.settings import Settings
from eyecatch.datasets.trackers import OPTIONAL_COLUMNS
from eyecatch.datasets.trackers import POSITION_COLUMNS as POSITION_COLUMNS
from eyecatch.errors import DatasetError, InputError
from eyecatch.io.discovery import find_images
from eyecatch.io.tables import MissingColumnError, read_table

_SURFACE_PREFIX = "fixations_on_surface_"


def find_tables(directory: Path) -> list[Path]:
    """Return the text tables below ``directory``."""
    return list(find_images(directory, suffixes=(".csv", ".tsv", ".txt", ".xls")))


def read_fixation_tables(
    paths: Sequence[Path], root: Path, images: FileIndex, settings: Settings
) -> Fixations:
    """Read the one table in ``paths``, or those of several participants below ``root``."""
    # Trackers write their samples beside the fixations, which must not count twice.
    selected = (
        [path for path in paths if path.name.startswith(_SURFACE_PREFIX)]
        or [path for path in paths if "fixation" in path.name.casefold()]
        or paths
    )
    parts, errors = {}, []
    for path in selected:
        try:
            parts[path] = read_fixations(
                path, root, images, settings, is_one_of_many=len(selected) > 1
            )
        except MissingColumnError as error:  # Such as a list of the participants.
            errors.append(error)
    if not parts:
        raise errors[0]
    _check_tables_match(parts, root)
    if not (fixations := concatenate_fixations(parts.values())):
        raise DatasetError(f"{next(iter(parts))} has a header but no rows of fixations")
    for description, is_read in (("read", True), ("not read", False)):
        names = [path.name for path in paths if (path in parts) == is_read]
        if names and len(paths) > 1:
            fixations.remarks.append(f"tables {description}: {format_names(names)}")
    return fixations


def read_fixations(
    path: Path, root: Path, images: FileIndex, settings: Settings, *, is_one_of_many: bool = False
) -> Fixations:
    """Read one table. Its path below ``root`` stands in for a missing image or subject column."""
    table = read_table(path, POSITION_COLUMNS, OPTIONAL_COLUMNS, headings=settings.columns)
    trackers.prefer_eyelink_columns(table, settings)
    trackers.check_export_type(table, settings)
    first_rows, last_rows, invalid_count = trackers.select_fixation_rows(table)
    selected = table if len(last_rows) == len(table) else table.select_rows(last_rows)
    positions, is_relative, frame = trackers.parse_positions(selected, settings)
    path_parts = list(path.relative_to(root).with_suffix("").parts)
    if "image" not in table:
        table.cells["image"] = [_identify_image(path, path_parts, images, settings)] * len(table)
    if "subject" not in table:
        subject = "/".join(path_parts) if is_one_of_many else ""
        if trackers.has_one_viewer(table):
            subject = "/".join(path_parts) or "viewer"  # The path may name only the image.
        table.cells["subject"] = [subject] * len(table)
    columns = [table["image"], table["subject"], trackers.label_trials(table)]
    scanpaths = number_groups(zip(*columns, strict=True))
    times_ms, remarks = np.full((len(first_rows), 2), np.nan), []
    try:
        if first_rows:
            times_ms = trackers.parse_times(table, first_rows, last_rows, scanpaths)
    except InputError as error:
        if {"start_ms", "duration_ms"} & settings.columns.keys():
            raise
        remarks.append(f"onsets and durations were not read: {error}")
    order = np.arange(len(first_rows))
    if any(table["subject"]):  # A spreadsheet may have been sorted by another column.
        sort_key = times_ms[:, 0]
        if np.isnan(sort_key).all() and "fixation_index" in table:
            with suppress(InputError):
                sort_key = selected.parse_numbers("fixation_index")[:, 0]
        if not np.isnan(sort_key).any():
            order = np.lexsort((sort_key, scanpaths[first_rows]))
    rows = np.take(first_rows, order).tolist() if first_rows else []
    image_names, subjects, trials = ([column[row] for row in rows] for column in columns)
    return Fixations(
        *(image_names, subjects, positions[order], times_ms[order], trials, is_relative, frame),
        screen_size=trackers.parse_screen_size(selected),
        invalid_count=invalid_count,
        remarks=remarks,
    )


def _identify_image(
    path: Path, path_parts: list[str], images: FileIndex, settings: Settings
) -> str:
    """Return the image of a table without an image column, and remove it from ``path_parts``."""
    if settings.image or len(images.names) == 1:
        return str(settings.image or next(iter(images.names.values())))
    for index in reversed(range(len(path_parts))):
        if images.find(name := path_parts[index].removeprefix(_SURFACE_PREFIX)):
            del path_parts[index]
            return name
    raise DatasetError(
        f"{path} has no column for 'image'. Name the column with --columns image=HEADING; or, if "
        'the table is of one image, give the file its name or put {"image": NAME} in dataset.json'
    )


def _check_tables_match(parts: dict[Path, Fixations], root: Path) -> None:
    """Raise unless the tables can be parts of one study, rather than versions of one table."""
    if len(parts) == 1:
        return
    paths_by_units: dict[object, Path] = {}
    sources: dict[tuple[str, str], Path] = {}
    for path, part in parts.items():
        units = (part.frame, part.is_relative)
        if part.images:
            paths_by_units.setdefault(units, path)
        other_path = next(iter(paths_by_units.values())) if len(paths_by_units) > 1 else path
        if path.parent == root:  # Files in a directory of their own may repeat a presentation.
            for image, subject in set(zip(part.images, part.subjects, strict=True)):
                source = sources.setdefault((remove_suffix(normalize_name(image)), subject), path)
                other_path = other_path if source == path else source
        if other_path != path:
            raise DatasetError(
                f"{root} holds several tables ({other_path.name}, {path.name}) with the same "
                "viewers or with different units; give the path of one instead of the directory"
            )
