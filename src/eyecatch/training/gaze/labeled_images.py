"""Training images with their labels, on a square grid that covers an image of any shape."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eyecatch._shared.types import ContentType, Floats, Pixels, Size
from eyecatch.datasets import Dataset, Sample
from eyecatch.io.images import open_image
from eyecatch.io.tables import read_table
from eyecatch.ops.resize import resize
from eyecatch.zoo.gaze_outputs import (
    ATTENTION_MAP_COUNT,
    DESIGN_MAPS,
    DURATIONS,
    OBJECT_MAP,
    PHOTO_MAP,
)

MAP_SIDE = 96
MAP_SIZE = Size(MAP_SIDE, MAP_SIDE)
_MAX_PIXELS = 416**2
_BOX_COLUMNS = ("x", "y", "width", "height")
# Scores blur fixations by about a degree. The density that predicts them best is sharper.
_SIGMA_RATIO = 0.85


@dataclass(frozen=True)
class LabeledImage:
    """An image and the labels that it has.

    Attributes
    ----------
    maps
        By map index (see `zoo.gaze_outputs`), densities of mean 1 and masks from 0 to 1.
    faces
        Boxes as in `Detections`, or None if the image is not labeled for faces.
    content_type
        None where it is ambiguous.
    """

    pixels: Pixels
    maps: dict[int, Floats]
    faces: Floats | None = None
    content_type: ContentType | None = None

    @property
    def size(self) -> Size:
        """The width and height of ``pixels``."""
        return Size(*self.pixels.shape[1::-1])

    @property
    def has_attention(self) -> bool:
        """Whether any of ``maps`` is a density."""
        return any(index < ATTENTION_MAP_COUNT for index in self.maps)


def load_labeled_image(
    sample: Sample, content_type: ContentType, face_boxes: list[list[float]] | None
) -> LabeledImage:
    """Decode ``sample`` at training resolution. ``face_boxes`` are corners in its own pixels."""
    maps: dict[int, Floats] = {}
    if sample.mask_path is not None:
        maps[OBJECT_MAP] = resize(sample.mask().astype(np.float32), MAP_SIZE).astype(np.float16)
    if sample.fixations is not None or sample.density_path is not None:
        maps[PHOTO_MAP if content_type == "photo" else DESIGN_MAPS.stop - 1] = compute_density(
            sample
        )
    if content_type == "design" and sample.fixations is not None and sample.onsets_ms is not None:
        for index, seconds in enumerate(DURATIONS[:-1], DESIGN_MAPS.start):
            if len(fixations := sample.fixations[sample.onsets_ms < 1000 * seconds]):
                maps[index] = compute_density(replace(sample, fixations=fixations))
    faces = None if face_boxes is None else np.reshape(face_boxes, (-1, 4)) / (sample.size * 2)
    pixels = open_image(sample.path).to_array(sample.size.limit_area(_MAX_PIXELS))
    return LabeledImage(pixels, maps, faces, content_type)


def compute_density(sample: Sample) -> Floats:
    """Return the density of ``sample`` on the map grid, with mean 1."""
    sharpened = replace(sample, sigma=sample.sigma and sample.sigma * _SIGMA_RATIO)
    return (MAP_SIDE**2 * sharpened.density(MAP_SIZE)).astype(np.float16)


def read_face_boxes(dataset: Dataset) -> list[list[list[float]] | None]:
    """Return each sample's face corners from ``faces.csv``, or None for each if there is none."""
    if dataset.directory is None or not (path := dataset.directory / "faces.csv").is_file():
        return [None] * len(dataset)
    table, boxes = read_table(path, dict.fromkeys(("image", *_BOX_COLUMNS), ())), defaultdict(list)
    rows = table.parse_numbers(*_BOX_COLUMNS).tolist()
    for name, (x, y, width, height) in zip(table["image"], rows, strict=True):
        boxes[Path(name).name].append([x, y, x + width, y + height])
    return [boxes[sample.path.name] for sample in dataset]


def rasterize_boxes(boxes: Floats) -> Floats:
    """Return the coverage of each map cell by ``boxes``, given as in `Detections`."""
    edges = np.arange(MAP_SIDE + 1) / MAP_SIDE
    columns, rows = (
        MAP_SIDE * np.diff(np.clip(edges, boxes[:, axis, None], boxes[:, axis + 2, None]))
        for axis in (0, 1)
    )
    coverage: Floats = np.minimum(rows.T @ columns, 1).astype(np.float16)
    return coverage
