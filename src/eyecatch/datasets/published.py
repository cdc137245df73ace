"""Public data sets in their published layouts. A reader returns None for others."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eyecatch._shared.progress import track_progress
from eyecatch.datasets.file_index import FileIndex, find_child
from eyecatch.datasets.fixation_table import find_tables, read_fixations
from eyecatch.datasets.fixations import Fixations, concatenate_fixations
from eyecatch.datasets.labels import Labels
from eyecatch.datasets.settings import Settings
from eyecatch.errors import DatasetError, ImageError, InputError, MissingExtraError, require_extra
from eyecatch.io.discovery import find_images
from eyecatch.io.images import open_image
from eyecatch.io.maps import read_map

_UEYES_SCREEN = (1920, 1200)
_UEYES_SCREEN_SIGMA = 40


def read_published(directory: Path) -> Labels | None:
    """Return the labels in ``directory``, if it has one of the published layouts."""
    readers: tuple[Callable[[Path], Labels | None], ...]
    readers = (_read_mit1003, _read_fixatons, _read_osie, _read_toronto)
    readers += (_read_cat2000, _read_salicon, _read_ueyes)
    return next(filter(None, (read_labels(directory) for read_labels in readers)), None)


def _read_mit1003(directory: Path) -> Labels | None:
    stimuli, map_directory = (
        find_child(directory, "ALLSTIMULI"),
        find_child(directory, "ALLFIXATIONMAPS"),
    )
    if not (stimuli and map_directory):
        return None
    images, maps = FileIndex.images(stimuli), FileIndex.maps(map_directory)
    points, densities = (
        maps.paired_with((path, f"{name}_{kind}") for path, name in images.names.items())
        for kind in ("fixPts", "fixMap")
    )
    # The fixated pixels are stored as JPEG, which leaves ringing around each.
    fixations = concatenate_fixations(
        _make_fixations(images.names[image], np.argwhere(read_map(path) > 127)[:, ::-1])
        for image, path in track_progress(points.items(), "Reading fixations", len(points))
    )
    return Labels(images, fixations, densities, published_sigma=24)


def _read_fixatons(directory: Path) -> Labels | None:
    stimuli, scanpaths = find_child(directory, "STIMULI"), find_child(directory, "SCANPATHS")
    if not (stimuli and scanpaths):
        return None
    files = [path for path in sorted(scanpaths.glob("[!.]*/[!.]*")) if path.is_file()]
    fixations = concatenate_fixations(map(_read_fixatons_scanpath, files))
    return Labels(FileIndex.images(stimuli), fixations, files=tuple(files))


def _read_fixatons_scanpath(path: Path) -> Fixations:
    try:
        with warnings.catch_warnings(action="ignore"):  # A viewer's file may be empty.
            rows = np.loadtxt(path, usecols=range(4), ndmin=2)
    except ValueError as error:
        raise DatasetError(f"{path}: expected lines of 'x y start end' ({error})") from None
    starts, ends = rows[:, 2:].T * 1000
    return _make_fixations(path.parent.name, rows[:, :2] - 1, path.name, starts, ends - starts)


def _read_osie(directory: Path) -> Labels | None:
    file = _find_first(directory, "eye/fixations.mat", "data/eye/fixations.mat")
    if file is None:
        return None
    with _open_matlab(file) as content:
        fixations = concatenate_fixations(
            _make_fixations(
                image["img"],
                np.column_stack([scanpath["fix_x"], scanpath["fix_y"]]) - 1.0,
                str(number),
                durations_ms=scanpath.get("fix_duration"),
            )
            for image in _wrap_single_cell(content["fixations"])
            for number, scanpath in enumerate(_wrap_single_cell(image["subjects"]))
        )
    images = FileIndex.images(file.parents[1] / "stimuli")
    return Labels(images, fixations, published_sigma=24, files=(file,))


def _read_toronto(directory: Path) -> Labels | None:
    patterns = (f"{prefix}origfixdata.mat" for prefix in ("", "fixdens/", "*/fixdens/"))
    if not (file := _find_first(directory, *patterns)):
        return None
    if not (images := find_child(file.parent, "Original Image Set", "images", "stimuli")):
        raise DatasetError(
            f"{file} needs its images beside it, in 'Original Image Set' or 'images'"
        )
    with _open_matlab(file) as content:
        fixations = concatenate_fixations(
            _make_fixations(str(number), np.argwhere(is_fixated)[:, ::-1])
            for number, is_fixated in enumerate(content["white"], start=1)
        )
    return Labels(FileIndex.images(images), fixations, published_sigma=20, files=(file,))


def _read_cat2000(directory: Path) -> Labels | None:
    directory = find_child(directory, "trainSet") or directory
    stimuli, locations = find_child(directory, "Stimuli"), find_child(directory, "FIXATIONLOCS")
    if not (stimuli and locations):
        return None
    # Each category has an Output directory with the maps of some models.
    images = FileIndex(stimuli, (p for p in find_images(stimuli) if p.parent.name != "Output"))
    return _read_matlab_files(
        images,
        locations,
        find_child(directory, "FIXATIONMAPS"),
        lambda name, content: [_make_fixations(name, np.argwhere(content["fixLocs"])[:, ::-1])],
        sigma=38,
    )


def _read_salicon(directory: Path) -> Labels | None:
    split = directory.name if directory.parent.name == "fixations" else ""
    root = directory.parents[1] if split else directory
    images, fixations, maps = (root / name / split for name in ("images", "fixations", "maps"))
    if not (images.is_dir() and _find_first(fixations, "*.mat", "*/*.mat")):
        return None

    def read_scanpaths(name: str, content: dict[str, Any]) -> Iterator[Fixations]:
        for number, scanpath in enumerate(_wrap_single_cell(content["gaze"])):
            yield _make_fixations(name, np.asarray(scanpath["fixations"]) - 1.0, str(number))

    map_directory = maps if maps.is_dir() else None
    index = FileIndex.images(images)
    return _read_matlab_files(index, fixations, map_directory, read_scanpaths, sigma=19)


def _read_matlab_files(
    images: FileIndex,
    fixation_directory: Path,
    map_directory: Path | None,
    parse_content: Callable[[str, dict[str, Any]], Iterable[Fixations]],
    sigma: float,
) -> Labels:
    """Read a layout that has one ``.mat`` file of fixations, and one density map, per image."""
    index = FileIndex(fixation_directory, find_images(fixation_directory, suffixes={".mat"}))
    parts: list[Fixations] = []
    for path, name in track_progress(index.names.items(), "Reading fixations", len(index.names)):
        with _open_matlab(path) as content:
            parts += filter(None, [concatenate_fixations(parse_content(name, content))])
    maps = FileIndex.maps(map_directory).paired_with(images.names.items()) if map_directory else {}
    fixations = concatenate_fixations(parts)
    return Labels(images, fixations, maps, published_sigma=sigma, files=tuple(index.names))


def _read_ueyes(directory: Path) -> Labels | None:
    directory = find_child(directory, "UEyes_dataset") or directory
    stimuli, logs = find_child(directory, "images"), find_child(directory, "eyetracker_logs")
    if not (stimuli and logs):
        return None
    images, files, parts, remarks = FileIndex.images(stimuli), find_tables(logs), [], []
    for path in track_progress(files, "Reading fixations", len(files)):
        try:
            part = read_fixations(path, logs, images, Settings())
        except InputError as error:  # The authors' own program skips malformed logs too.
            remarks.append(f"skipped a log: {error}")
            continue
        participant = path.stem.removesuffix("_fixations").partition("_")[2]  # BLOCK_kh001
        parts.append(replace(part, subjects=[participant] * len(part.images)))
    if not (fixations := concatenate_fixations(parts)):
        raise DatasetError(f"{logs} holds no readable log; {'; '.join(remarks[:1])}")
    fixations.remarks += remarks
    map_directory = _find_first(directory, "saliency_maps/heatmaps_7s")
    maps = FileIndex.maps(map_directory).paired_with(images.names.items()) if map_directory else {}
    sigma = _compute_ueyes_sigma(images)
    fixations.remarks.append(
        f"UEyes' sigma is {_UEYES_SCREEN_SIGMA} screen pixels; where fixations are blurred, every "
        f"image uses the median in image pixels, {sigma:g}, unless a sigma is given"
    )
    display = Settings(screen=_UEYES_SCREEN, scaling="fit")
    return Labels(
        images, fixations, maps, published_sigma=sigma, files=tuple(files), display=display
    )


def _compute_ueyes_sigma(images: FileIndex) -> float:
    """Return the median of UEyes' sigma in image pixels, each image being fitted to the screen."""
    scales = []
    for path in images.names:
        with suppress(ImageError, MissingExtraError):  # `build_dataset` reports these images.
            scales.append(float(np.divide(open_image(path).size, _UEYES_SCREEN).max()))
    return float(f"{_UEYES_SCREEN_SIGMA * np.median(scales or [1.0]):.3g}")


def _find_first(directory: Path, *patterns: str) -> Path | None:
    return next((path for pattern in patterns for path in sorted(directory.glob(pattern))), None)


@contextmanager
def _open_matlab(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's variables. An error inside the block is reported as a damaged file."""
    with require_extra("research"):
        from scipy.io import loadmat
    try:
        yield dict(loadmat(path, simplify_cells=True))
    except Exception as error:
        raise DatasetError(f"{path}: damaged, or not as published ({error!r})") from error


def _wrap_single_cell(cells: Any) -> Any:
    """SciPy unwraps a cell array that has one element."""
    return [cells] if isinstance(cells, dict) else cells


def _make_fixations(
    image: str, points: Any, subject: str = "", onsets_ms: Any = None, durations_ms: Any = None
) -> Fixations:
    positions = np.asarray(points, np.float64).reshape(-1, 2)
    times = np.full((len(positions), 2), np.nan)
    times[:, 0], times[:, 1] = onsets_ms, durations_ms  # None becomes NaN.
    count = len(positions)
    return Fixations([image] * count, [subject] * count, positions, times, frame="image")
