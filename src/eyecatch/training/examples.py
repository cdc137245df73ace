"""What every training recipe needs: option validation, and the images as a model's input."""

from collections.abc import Iterable, Iterator
from itertools import chain

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import Pixels
from eyecatch.datasets import Sample
from eyecatch.errors import ModelError
from eyecatch.io.images import open_image
from eyecatch.zoo.model import Model


def check_option(name: str, value: float, low: float, high: float) -> None:
    """Raise `ModelError` unless the training option ``name`` is in [``low``, ``high``]."""
    if not low <= value <= high:
        raise ModelError(f"{name} must be from {low} to {high}, not {value}")


def iterate_inputs(
    model: Model, datasets: Iterable[Iterable[Sample]]
) -> Iterator[tuple[Pixels, Sample]]:
    """Yield the input pixels of ``model`` for each sample, with the sample."""
    for sample in track_progress(list(chain(*datasets)), "images"):
        yield model.load_input(open_image(sample.path)), sample
