"""All images of a training run: the data sets' and the generated ones."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from joblib import Parallel, delayed

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import ContentType
from eyecatch.datasets import Dataset
from eyecatch.training.gaze.labeled_images import LabeledImage, load_labeled_image, read_face_boxes
from eyecatch.training.gaze.synthetic_displays import draw_display
from eyecatch.training.gaze.synthetic_text import draw_text_image

_DISPLAYS_PER_IMAGE = 0.3
_TEXT_IMAGES_PER_IMAGE = 0.09
_MIN_PARALLEL_COUNT = 500  # Fewer images take less time than starting worker processes.


@dataclass(frozen=True)
class Source:
    """The images of one data set, or of one generator.

    Attributes
    ----------
    is_auxiliary
        Whether only the teacher learns from its attention labels, and not the students.
    """

    kind: ContentType | Literal["display", "text"]
    images: Sequence[LabeledImage]
    is_auxiliary: bool = False


def load_sources(
    datasets: Sequence[Dataset], content_types: Sequence[ContentType], seed: int
) -> list[Source]:
    """Load ``datasets`` and generate search displays and text. Photo data sets come first.

    A data set without fixations is auxiliary, unless it is the first of its content type.
    """
    sources: list[Source] = []
    pairs = sorted(zip(datasets, content_types, strict=True), key=lambda pair: pair[1] != "photo")
    for dataset, content_type in pairs:
        arguments = zip(
            dataset, [content_type] * len(dataset), read_face_boxes(dataset), strict=True
        )
        images = _map_in_parallel(load_labeled_image, [*arguments], dataset.name)
        is_first = all(source.kind != content_type for source in sources)
        has_fixations = any(sample.fixations is not None for sample in dataset)
        sources.append(Source(content_type, images, not is_first and not has_fixations))

    images = [image for source in sources for image in source.images]
    rng = np.random.default_rng(seed)
    display_rngs = [(child,) for child in rng.spawn(4 + int(_DISPLAYS_PER_IMAGE * len(images)))]
    sources.append(Source("display", _map_in_parallel(draw_display, display_rngs, "Displays")))
    photos = [image for image in images if image.content_type == "photo"]
    if photos := [photo for photo in photos if photo.faces is not None] or photos:
        text_arguments = [
            ([photos[index] for index in rng.integers(len(photos), size=2)], child)
            for child in rng.spawn(4 + int(_TEXT_IMAGES_PER_IMAGE * len(images)))
        ]
        sources.append(Source("text", _map_in_parallel(draw_text_image, text_arguments, "Text")))
    return sources


def compute_digest(sources: Sequence[Source]) -> str:
    """Return a digest that changes with any pixel or label of ``sources``."""
    digest = hashlib.sha256()
    for source in sources:
        digest.update(repr((source.kind, source.is_auxiliary, len(source.images))).encode())
        for image in source.images:
            for array in (image.pixels, image.faces, *image.maps.values()):
                digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _map_in_parallel(
    function: Any, arguments: Sequence[Any], description: str
) -> list[LabeledImage]:
    job_count = -1 if len(arguments) >= _MIN_PARALLEL_COUNT else 1
    parallel = Parallel(job_count, return_as="generator", batch_size=16, max_nbytes=None)
    results = parallel(delayed(function)(*argument) for argument in arguments)
    return list(track_progress(results, description, len(arguments)))
