"""The labels that a layout's reader returns, and their conversion to a data set."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eyecatch.datasets.dataset import Dataset, Sample, SkippedItems
from eyecatch.datasets.file_index import FileIndex, normalize_name
from eyecatch.datasets.fixations import (
    Fixations,
    check_frame,
    convert_to_image_pixels,
    number_groups,
)
from eyecatch.datasets.settings import Settings
from eyecatch.errors import DatasetError, ImageError, MissingExtraError
from eyecatch.io.images import open_image
from eyecatch.metrics.checks import is_inside

_SIGMA_PER_SIDE = 24 / 1024  # As in MIT1003.


@dataclass
class Labels:
    """A directory's images and their labels."""

    images: FileIndex
    fixations: Fixations | None = None
    densities: dict[Path, Path] = field(default_factory=dict)
    masks: dict[Path, Path] = field(default_factory=dict)
    unpaired: tuple[str, ...] = ()
    """The names of densities and masks that belong to no image."""
    published_sigma: float | None = None
    files: tuple[Path, ...] = ()
    display: Settings = field(default_factory=Settings)
    """The screen and scaling of a published set."""


def build_dataset(directory: Path, labels: Labels, settings: Settings) -> Dataset:
    """Join images to labels, and count the skipped items."""
    fixations, names = labels.fixations, labels.images.names
    rows, missing = _group_rows_by_image(fixations, labels.images) if fixations else ({}, [])
    labeled_paths = rows if fixations else labels.densities | labels.masks
    samples, unreadable = [], []
    for path in filter(labeled_paths.__contains__, names):
        try:
            sample = Sample(names[path], path, open_image(path).size)
        except (ImageError, MissingExtraError) as error:
            unreadable.append(str(error))
            continue
        density_path, mask_path = labels.densities.get(path), labels.masks.get(path)
        samples.append(replace(sample, density_path=density_path, mask_path=mask_path))
    stated_sigma = settings.sigma or labels.published_sigma
    median_side = np.median([max(sample.size) for sample in samples] or [1])
    sigma = float(stated_sigma or f"{median_side * _SIGMA_PER_SIDE:.3g}")

    omissions = SkippedItems()
    if fixations and samples:
        samples, omissions = _add_fixations(
            samples, fixations, rows, labels.display.merge(settings)
        )
        # Stored densities are the ground truth unless the user gives a sigma.
        samples = [
            replace(sample, sigma=sigma) if settings.sigma or not sample.density_path else sample
            for sample in samples
        ]
    unlabeled = [name for path, name in names.items() if path not in labeled_paths]
    omissions = replace(
        omissions,
        unlabeled_images=(*unlabeled, *omissions.unlabeled_images),
        missing_images=tuple(dict.fromkeys((*missing, *labels.unpaired))),
        unreadable_images=tuple(unreadable),
    )
    if not samples:
        causes = [*omissions.notes(), *unreadable[:1]] or ["the directory holds no images"]
        raise DatasetError(f"{labels.images.directory}: no labeled image; {'; '.join(causes)}")
    is_estimated = fixations is not None and not stated_sigma
    files = (*labels.files, *names, *labels.densities.values(), *labels.masks.values())
    return Dataset(directory.name, tuple(samples), sigma, is_estimated, omissions, files, directory)


def _group_rows_by_image(
    fixations: Fixations, images: FileIndex
) -> tuple[dict[Path, NDArray[np.intp]], list[str]]:
    """Return each image's rows, and the names that match no image."""
    rows_by_name = defaultdict(list)
    for row, name in enumerate(fixations.images):
        rows_by_name[name].append(row)
    rows_by_path, missing = defaultdict[Path, list[int]](list), []
    for name in filter(None, rows_by_name):
        if path := images.find(name):
            rows_by_path[path] += rows_by_name[name]
        else:
            missing.append(name)
    return {path: np.sort(rows) for path, rows in rows_by_path.items()}, missing


def _add_fixations(
    samples: list[Sample],
    fixations: Fixations,
    rows_by_path: dict[Path, NDArray[np.intp]],
    settings: Settings,
) -> tuple[list[Sample], SkippedItems]:
    """Return the samples that have a fixation inside their image, and what was dropped."""
    is_used = np.zeros(len(fixations.images), bool)  # Not so a footer, such as a row of totals.
    is_used[np.concatenate(list(rows_by_path.values()))] = True
    first_subject = fixations.subjects[is_used.argmax()]
    subject_names, name_indices = np.unique(
        np.where(is_used, fixations.subjects, first_subject), return_inverse=True
    )
    subjects = np.unique(list(map(normalize_name, subject_names)), return_inverse=True)[1]
    subjects, has_subjects = subjects[name_indices], any(subject_names)
    scanpaths = number_groups(fixations.trials or [""]) * len(subject_names) + subjects
    has_onsets, has_durations = ~np.isnan(fixations.times_ms).all(axis=0)
    has_position = ~np.isnan(fixations.positions).any(axis=1)
    labeled, unlabeled, fractions, outside_count = [], [], [], 0
    for sample in samples:
        rows = rows_by_path[sample.path]
        positions = convert_to_image_pixels(fixations, rows, sample.size, settings)
        fractions.append(positions[has_position[rows]] / sample.size)
        inside = is_inside(positions, sample.size)
        outside_count += int(np.count_nonzero(has_position[rows] & ~inside))
        if not inside.any():
            unlabeled.append(sample.name)
            continue
        sample = replace(
            sample,
            fixations=np.where(inside[:, None], positions, 0).astype(np.intp),
            subjects=subjects[rows] if has_subjects else None,
            fixation_indices=_rank_within_groups(scanpaths[rows]) if has_subjects else None,
            onsets_ms=fixations.times_ms[rows, 0] if has_onsets else None,
            durations_ms=fixations.times_ms[rows, 1] if has_durations else None,
        )
        labeled.append(sample.select_fixations(inside))
    remarks = check_frame(fixations, np.vstack(fractions), [s.size for s in samples], settings)
    is_complete = has_position & np.fromiter(map(bool, fixations.images), bool)
    blank_count = int(np.count_nonzero(~is_complete)) + fixations.invalid_count
    all_remarks = (*fixations.remarks, *remarks)
    return labeled, SkippedItems(outside_count, blank_count, tuple(unlabeled), remarks=all_remarks)


def _rank_within_groups(groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return for each element how many earlier elements have the same value."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
