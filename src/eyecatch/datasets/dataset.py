"""A data set in memory: paths and fixations. Pixels stay on disk until they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import overload

import numpy as np
from numpy.typing import NDArray

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import Floats, Size
from eyecatch.errors import DatasetError, ImageError
from eyecatch.io.images import open_image
from eyecatch.io.maps import read_map
from eyecatch.metrics.checks import Points
from eyecatch.metrics.density import density_plane
from eyecatch.metrics.moments import Distribution
from eyecatch.metrics.objects import Mask, as_mask
from eyecatch.ops.lazy_map import LazyMap
from eyecatch.ops.resize import resize


@dataclass(frozen=True, eq=False)
class Sample:
    """One image with its labels.

    Attributes
    ----------
    name
        Its path below the image directory, without the suffix unless another image shares the stem.
    size
        Its (width, height) as displayed.
    fixations
        (n, 2) whole pixels, x then y, all inside the image; or None. Each viewer's are in
        viewing order.
    subjects
        For each fixation, the index of its viewer within the data set; or None.
    sigma
        The blur that turns the fixations into a density; None where a stored map is used.
    fixation_indices
        Each fixation's index in its scanpath, from 0, with gaps where one was dropped; or None.
    onsets_ms, durations_ms
        Each fixation's start, from the image's onset, and its duration; or None.
    """

    name: str
    path: Path
    size: Size
    fixations: Points | None = field(default=None, repr=False)
    subjects: NDArray[np.intp] | None = field(default=None, repr=False)
    sigma: float | None = None
    density_path: Path | None = None
    mask_path: Path | None = None
    fixation_indices: NDArray[np.intp] | None = field(default=None, repr=False)
    onsets_ms: Floats | None = field(default=None, repr=False)
    durations_ms: Floats | None = field(default=None, repr=False)

    def select_fixations(self, is_selected: NDArray[np.bool_]) -> Sample:
        """Return the sample with only the fixations for which ``is_selected`` is true."""
        names = ("fixations", "subjects", "fixation_indices", "onsets_ms", "durations_ms")
        arrays = {name: getattr(self, name) for name in names}
        return replace(self, **{k: v[is_selected] for k, v in arrays.items() if v is not None})

    def density(self, size: tuple[int, int] | None = None) -> Floats:
        """Return the ground-truth density.

        Parameters
        ----------
        size
            The (width, height) of the result; by default the image's.

        Returns
        -------
        numpy.ndarray
            float64, with a sum of 1. For an image that has only a mask, it is the scaled mask.
        """
        return self.density_plane(size).to_array()

    def density_plane(self, size: tuple[int, int] | None = None) -> LazyMap:
        """Return ``density(size)`` as a lazy map, to be read in strips of rows."""
        size = Size(*(size or self.size))
        if self.fixations is not None and self.sigma is not None:
            return density_plane(self.fixations, self.size, self.sigma, size)
        stored = read_map(self.density_path) if self.density_path else self.mask()
        if stored.shape != size[::-1]:
            stored = resize(stored.astype(np.float32), size)
        plane = LazyMap.from_array(stored)
        return plane.apply(Distribution.from_map(plane).normalize_values)

    def mask(self) -> Mask:
        """Return the salient object as a boolean array of the image's size.

        Raises
        ------
        DatasetError
            If the sample has no mask, or the mask has another size.
        """
        if self.mask_path is None:
            raise DatasetError(f"{self.path} has no mask")
        mask = as_mask(read_map(self.mask_path, allow_color=True))
        if mask.shape != self.size[::-1]:
            raise DatasetError(
                f"{self.mask_path} is {mask.shape[1]}x{mask.shape[0]}, "
                f"but its image is {self.size.width}x{self.size.height}"
            )
        return mask


@dataclass(frozen=True)
class SkippedItems:
    """The items that were skipped when a data set was loaded."""

    fixations_outside: int = 0
    rows_without_position: int = 0
    unlabeled_images: tuple[str, ...] = ()
    missing_images: tuple[str, ...] = ()
    unreadable_images: tuple[str, ...] = ()
    """A message for each, with the cause."""
    remarks: tuple[str, ...] = ()
    """Sentences on tables and columns that were not used, and on what was assumed."""

    def notes(self) -> list[str]:
        """Return a sentence for each kind of omission, other than unreadable images."""
        counts = {
            "fixations outside their image, dropped": self.fixations_outside,
            "rows without a position or an image, dropped": self.rows_without_position,
        }
        name_lists = {
            "images without labels, skipped": self.unlabeled_images,
            "images that have labels but no file, skipped": self.missing_images,
        }
        notes = [f"{description}: {count}" for description, count in counts.items() if count]
        notes += [f"{text}: {format_names(names)}" for text, names in name_lists.items() if names]
        return [*notes, *self.remarks]


def format_names(names: Sequence[str]) -> str:
    """Return the count of ``names`` and the first three."""
    return f"{len(names)} ({', '.join(names[:3])}{', ...' * (len(names) > 3)})"


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Sample]):
    """A sequence of samples, in name order. A slice is a data set too.

    Attributes
    ----------
    name, directory
        The name and the path of the directory that it was loaded from.
    sigma
        The fixations' blur in pixels, about one degree of visual angle.
    is_sigma_assumed
        Whether the set states no sigma, so that it was estimated from the images' size.
    omissions
        The rows and images that were skipped; ``omissions.notes()`` describes them.
    files
        Its images, labels and settings, whether or not they were usable.

    Examples
    --------
    >>> import eyecatch
    >>> train, validation = eyecatch.load_dataset("dataset").split(0.25)
    >>> train[0].fixations.shape[1]
    2
    """

    name: str
    samples: tuple[Sample, ...] = field(repr=False)
    sigma: float
    is_sigma_assumed: bool = False
    omissions: SkippedItems = field(default=SkippedItems(), repr=False)
    files: tuple[Path, ...] = field(default=(), repr=False)
    directory: Path | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.samples)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Dataset: ...
    def __getitem__(self, index: int | slice) -> Sample | Dataset:
        if isinstance(index, slice):
            return replace(self, samples=self.samples[index])
        return self.samples[index]

    def drop_undecodable(self) -> Dataset:
        """Return the set with the images that do not decode moved to its ``omissions``."""
        samples, unreadable = [], list(self.omissions.unreadable_images)
        for sample in track_progress(self, self.name):
            try:
                image = open_image(sample.path)
                image.to_array(Size(1, 1))
                samples.append(replace(sample, size=image.size))
            except ImageError as error:
                unreadable.append(str(error))
        omissions = replace(self.omissions, unreadable_images=tuple(unreadable))
        return replace(self, samples=tuple(samples), omissions=omissions)

    def filter_fixations(
        self,
        *,
        skip_first: bool = False,
        max_count: int | None = None,
        time_window_ms: tuple[float, float] | None = None,
    ) -> Dataset:
        """Select fixations by their order and onset. Densities are then made from those alone.

        Parameters
        ----------
        skip_first
            Drop each scanpath's first fixation, which often lies on the central fixation cross.
        max_count
            Keep only this many fixations from the start of each scanpath, after ``skip_first``.
        time_window_ms
            Keep the fixations with ``start <= onset < end``.

        Returns
        -------
        Dataset
            Images that have no fixation left are moved to its ``omissions``.

        Raises
        ------
        DatasetError
            If the data has no viewers or no onsets where they are needed, or nothing is left.
        """
        if not skip_first and max_count is None and time_window_ms is None:
            return self
        samples, unlabeled = [], list(self.omissions.unlabeled_images)
        for sample in self:
            is_selected = np.ones(0 if sample.fixations is None else len(sample.fixations), bool)
            if skip_first or max_count is not None:
                if sample.fixation_indices is None:
                    raise DatasetError(f"{self.name} has no viewers, so no order of fixations")
                indices = sample.fixation_indices - skip_first
                is_selected &= (indices >= 0) & (max_count is None or indices < max_count)
            if time_window_ms is not None:
                if sample.onsets_ms is None:
                    raise DatasetError(f"{self.name} has no onsets, such as a start_ms column")
                start, end = time_window_ms
                is_selected &= (start <= sample.onsets_ms) & (sample.onsets_ms < end)
            if is_selected.any():
                samples.append(replace(sample.select_fixations(is_selected), sigma=self.sigma))
            else:
                unlabeled.append(sample.name)
        if not samples:
            raise DatasetError(f"no fixation of {self.name} passes the filter")
        omissions = replace(self.omissions, unlabeled_images=tuple(unlabeled))
        return replace(self, samples=tuple(samples), omissions=omissions)

    def split(self, validation: float = 0.1, seed: int = 0) -> tuple[Dataset, Dataset]:
        """Split the images at random.

        Parameters
        ----------
        validation
            The fraction of the images in the second part.
        seed
            The seed of the permutation.

        Returns
        -------
        train, validation : Dataset
            Neither is empty, given at least two images and a fraction above 0.

        Raises
        ------
        DatasetError
            If ``validation`` is not in [0, 1).
        """
        if not 0 <= validation < 1:
            raise DatasetError(f"validation must be a fraction in [0, 1), not {validation}")
        count = min(max(round(validation * len(self)), validation > 0), max(len(self) - 1, 0))
        order = np.random.default_rng(seed).permutation(len(self))
        train, validation_set = (
            replace(self, samples=tuple(self.samples[index] for index in np.sort(part)))
            for part in (order[count:], order[:count])
        )
        return train, validation_set
