"""Loading a data set: images beside a fixation table, densities or masks."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from eyecatch._shared.geometry import Numbers
from eyecatch._shared.types import PathLike
from eyecatch.datasets.dataset import Dataset
from eyecatch.datasets.file_index import FileIndex, find_child
from eyecatch.datasets.fixation_table import find_tables, read_fixation_tables
from eyecatch.datasets.labels import Labels, build_dataset
from eyecatch.datasets.published import read_published
from eyecatch.datasets.settings import Settings, read_settings
from eyecatch.datasets.video import is_video_dataset
from eyecatch.errors import DatasetError
from eyecatch.io.discovery import find_images
from eyecatch.io.formats import IMAGE_SUFFIXES

_IMAGE_DIRECTORIES = ("images", "image", "imgs", "stimuli")
_DENSITY_DIRECTORIES = ("density", "densities", "fixation_maps")
_MASK_DIRECTORIES = ("masks", "mask", "gt", "ground_truth_mask")
_TABLE_DIRECTORIES = ("fixations", "exports", "recordings")
_FACE_TABLE = "faces.csv"  # Boxes for training gaze. Its x and y columns are not fixations.
_NAMED_SUFFIXES = (".csv", ".tsv", ".txt", ".xls")
_OTHER_SUFFIXES = (".txt", ".xls", ".xlsx", ".ods")  # A workbook is found in order to be named.


def load_dataset(
    folder: PathLike,
    *,
    columns: Mapping[str, str] | None = None,
    sigma: float | None = None,
    screen: Numbers | None = None,
    scaling: str | None = None,
) -> Dataset:
    """Read a data set. Unusable rows and images are skipped, and counted in its ``omissions``.

    The keyword arguments override the keys of the same names in ``dataset.json``.

    Parameters
    ----------
    folder
        A directory with ``images/`` beside ``fixations.csv``, an eye tracker's exports,
        ``density/`` or ``masks/``; MIT1003, CAT2000, SALICON, UEyes, Toronto, OSIE or FixaTons as
        published; or a fixation table that lies beside its images.
    columns
        The table's own headings for any of ``image``, ``x``, ``y``, ``subject``, ``trial``,
        ``start_ms`` and ``duration_ms``.
    sigma
        The blur that turns fixations into a density, in pixels.
    screen
        The display's size, such as ``"1920x1080"``, if the positions are on the screen and each
        image was centered on it. An export's own media position takes precedence.
    scaling
        How an image was shown on ``screen``: ``"none"`` (the default), ``"fit"`` or ``"stretch"``.

    Returns
    -------
    Dataset
        The paths and labels. No image is decoded.

    Raises
    ------
    InputError
        If the layout is unknown, a table cannot be read, its positions are plainly not in the
        images' frame, or no image has labels.

    Examples
    --------
    >>> import eyecatch
    >>> dataset = eyecatch.load_dataset("dataset", sigma=20)
    >>> dataset[0].density((32, 24)).shape
    (24, 32)
    """
    path = Path(folder)
    try:
        if is_video_dataset(path):
            raise DatasetError(f"{path} holds clips, which `eyecatch.video.evaluate_video` scores")
        directory, table = (path.parent, path) if path.is_file() else (path, None)
        settings_path = find_child(directory, "dataset.json")
        settings = read_settings(settings_path) if settings_path else Settings()
        settings = settings.merge(Settings(sigma, columns or {}, screen=screen, scaling=scaling))
        labels = None if table else read_published(directory)
        labels = labels or _read_labels(directory, table, settings)
    except OSError as error:
        raise DatasetError(f"{error.filename or path}: {error.strerror}") from error
    labels.files += (settings_path,) if settings_path else ()
    return build_dataset(Path(os.path.abspath(directory)), labels, settings)  # noqa: PTH100


def _read_labels(directory: Path, table: Path | None, settings: Settings) -> Labels:
    """Read the labels in ``directory``, searching for fixation tables if ``table`` is None."""
    densities = find_child(directory, *_DENSITY_DIRECTORIES)
    masks = find_child(directory, *_MASK_DIRECTORIES)
    table = table or find_child(directory, *(f"fixations{suffix}" for suffix in _NAMED_SUFFIXES))
    table_directory = find_child(directory, *_TABLE_DIRECTORIES)
    tables = [table] if table else []
    if not tables and table_directory and table_directory.is_dir():
        tables = find_tables(table_directory)
        if densities or masks:  # Their authors' raw text files have no header.
            tables = [path for path in tables if path.suffix.lower() in (".csv", ".tsv")]
    if not (tables or densities or masks):
        tables = _list_tables(directory, (".csv", ".tsv"))
        tables = [path for path in tables if path.name.casefold() != _FACE_TABLE]
        # Beside any other labels, "maps" more likely holds predictions than the ground truth.
        densities = None if tables else find_child(directory, "maps")
    if not (tables or densities or masks or (tables := _list_tables(directory, _OTHER_SUFFIXES))):
        raise DatasetError(
            f"{directory} is not a data set: expected images/ with fixations.csv, fixations/, "
            "density/ or masks/, or MIT1003, CAT2000, SALICON, UEyes, Toronto, OSIE or FixaTons "
            "as published"
        )
    if table and table.suffix.lower() in IMAGE_SUFFIXES:
        raise DatasetError(f"{table} is one image; give the directory of a data set")
    if image_directory := find_child(directory, *_IMAGE_DIRECTORIES):
        images = FileIndex.images(image_directory)
    else:
        paths = (p for p in find_images(directory) if {densities, masks}.isdisjoint(p.parents))
        images = FileIndex(directory, paths)
    fixations = read_fixation_tables(tables, directory, images, settings) if tables else None
    density_paths, unpaired_densities = _pair_maps(images, densities)
    mask_paths, unpaired_masks = _pair_maps(images, masks)
    unpaired = (*unpaired_densities, *unpaired_masks)
    return Labels(images, fixations, density_paths, mask_paths, unpaired, files=tuple(tables))


def _pair_maps(images: FileIndex, directory: Path | None) -> tuple[dict[Path, Path], list[str]]:
    """Return each image's map in ``directory``, and the names of the unpaired maps."""
    if directory is None:
        return {}, []
    maps = FileIndex.maps(directory)
    pairs = maps.paired_with(images.names.items())
    paired_stems = {path.with_suffix("") for path in pairs.values()}
    return pairs, [
        name for path, name in maps.names.items() if path.with_suffix("") not in paired_stems
    ]


def _list_tables(directory: Path, suffixes: Collection[str]) -> list[Path]:
    paths = (path for path in directory.iterdir() if not path.name.startswith((".", "~$")))
    return sorted(path for path in paths if path.suffix.lower() in suffixes)
