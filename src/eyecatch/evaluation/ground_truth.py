"""Ground truth in the forms that metrics take, computed once for all models."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eyecatch._shared.types import Floats
from eyecatch.datasets import Dataset, Sample
from eyecatch.errors import DatasetError
from eyecatch.evaluation.information import InformationBaselines, group_by_viewer
from eyecatch.metrics import Curve, FixationPool, LiScores, li
from eyecatch.metrics.checks import Points
from eyecatch.metrics.objects import Mask
from eyecatch.ops.lazy_map import LazyMap
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import sample_upsampled, upsample_grid

_LI_DISTANCE = 2  # In sigmas; the paper gives no distance.
# sAUC's negatives are limited, so that an image's cost does not grow with the dataset.
_MIN_NEGATIVE_LIMIT, _PIXELS_PER_NEGATIVE = 16_384, 4


@dataclass
class GroundTruth:
    """The labels of ``sample``, which is image ``index`` of ``pool``."""

    sample: Sample
    pool: FixationPool | None
    baselines: InformationBaselines
    index: int
    sigma: float
    seed: int
    scanpath_length: int

    @property
    def fixations(self) -> Points:
        assert self.sample.fixations is not None
        return self.sample.fixations

    @cached_property
    def shuffled_negatives(self) -> Points:
        pixel_count = math.prod(self.sample.size)
        return self.sample_negatives(max(_MIN_NEGATIVE_LIMIT, pixel_count // _PIXELS_PER_NEGATIVE))

    def sample_negatives(self, max_count: int) -> Points:
        assert self.pool is not None
        return self.pool.others(self.index, max_count)

    @cached_property
    def center_bias(self) -> Floats | None:
        return self.baselines.get_center_bias(self.index)

    @cached_property
    def gold_standard(self) -> Floats | None:
        return self.baselines.compute_gold_standard(self.index)

    @cached_property
    def scanpaths(self) -> list[Points]:
        return split_scanpaths(self.sample, self.scanpath_length)

    @cached_property
    def li_points(self) -> tuple[Points, Points]:
        assert self.pool is not None
        return self.pool.li_points(self.index, _LI_DISTANCE * self.sigma, seed=self.seed)

    @cached_property
    def density(self) -> LazyMap:
        return self.sample.density_plane().cache_if_small()

    @cached_property
    def mask(self) -> Mask:
        return self.sample.mask()


def iterate_ground_truth(
    dataset: Dataset, seed: int, scanpath_length: int = 5
) -> Iterator[GroundTruth]:
    """Yield each image's ground truth, so that only one image's maps are in memory at a time."""
    fixations = [sample.fixations for sample in dataset if sample.fixations is not None]
    pool = FixationPool(fixations, [sample.size for sample in dataset]) if fixations else None
    baselines = InformationBaselines(dataset)
    for index, sample in enumerate(dataset):
        yield GroundTruth(sample, pool, baselines, index, dataset.sigma, seed, scanpath_length)


def split_scanpaths(sample: Sample, length: int) -> list[Points]:
    """Return the first ``length`` fixations of each viewer who has that many."""
    assert sample.fixations is not None
    viewers = group_by_viewer(sample)
    return [sample.fixations[indices[:length]] for indices in viewers if len(indices) >= length]


def get_label_kinds(sample: Sample) -> set[str]:
    """Return the kinds of ground truth that ``sample`` has."""
    kinds = {"fixations", "densities"} if sample.fixations is not None else set()
    labels = {
        "densities": sample.density_path,
        "masks": sample.mask_path,
        "viewer identifiers": sample.subjects,
    }
    return kinds | {kind for kind, label in labels.items() if label is not None}


class LiProtocol:
    """Li et al.'s scores of small grids without upsampling, for sweeps over many model variants.

    The positives and negatives are sampled once. The scores equal those of `evaluate`. Each method
    takes one grid per image, normalizes it to [0, 1] and samples it as `Saliency.map` upsamples it.

    Parameters
    ----------
    dataset
        A dataset with fixations.
    seed
        The seed for sampling the negatives.

    Raises
    ------
    DatasetError
        If ``dataset`` has no fixations.

    Examples
    --------
    >>> import eyecatch
    >>> from eyecatch.evaluation import LiProtocol
    >>> dataset = eyecatch.load_dataset("dataset")
    >>> grids = [eyecatch.predict(sample.path, "sr").grid for sample in dataset]
    >>> LiProtocol(dataset).score(grids).auc > 0.5
    True
    """

    def __init__(self, dataset: Dataset, *, seed: int = 0) -> None:
        if any(sample.fixations is None for sample in dataset):
            raise DatasetError(f"Li's scores need fixations, and {dataset.name} has none")
        truths = iterate_ground_truth(dataset, seed)
        self._images = [(truth.sample.size, *truth.li_points) for truth in truths]

    def compute_statistics(self, grids: Iterable[Floats]) -> Floats:
        """Return the additive statistics of each image that has negatives, for bootstrapping."""
        statistics = []
        for grid, (size, positives, negatives) in zip(grids, self._images, strict=True):
            if not len(negatives):
                continue
            x, y = np.transpose([positives, negatives])
            if grid.shape[0] > size.height or grid.shape[1] > size.width:
                values = normalize_min_max(upsample_grid(normalize_min_max(grid), size))[y, x]
            else:
                values = sample_upsampled(normalize_min_max(grid), size, x, y)
            statistics.append(li.compute_statistics(*values.clip(0, 1).T))
        if not statistics:
            raise DatasetError("Li's scores need negatives, and no image has any")
        return np.array(statistics)

    def score(self, grids: Iterable[Floats]) -> LiScores:
        """Return AUC, EOF and FS, pooled over the images."""
        return LiScores(*map(float, li.compute_scores(self.compute_statistics(grids).sum(axis=0))))

    def curve(self, grids: Iterable[Floats]) -> Curve:
        """Return the ROC curve whose area is the AUC of `score`."""
        return li.compute_curve(self.compute_statistics(grids).sum(axis=0))
