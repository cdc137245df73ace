"""The contract that every model meets."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from PIL.Image import Resampling

from eyecatch._shared.types import ContentType, Floats, Pixels, Size
from eyecatch.io.lazy_image import LazyImage
from eyecatch.io.weights import Weights, read_weights


class Detections(NamedTuple):
    """The output of a network's detection heads."""

    faces: Floats
    """Shaped (count, 4): left, top, right and bottom, as fractions of the image's sides."""
    text: Floats
    """Text blocks, in the same form."""
    object_grid: Floats
    """The probability of the main object, on a small grid that covers the image."""


class ModelOutput(NamedTuple):
    """All that a model infers from one image."""

    grid: Floats
    log_prior: Floats | None = None
    """The logarithm of any weighting by position in ``grid``. Crops discount it."""
    content_type: ContentType | None = None
    detect: Callable[[], Detections] | None = None


class Model:
    """The base class of saliency models: subclass it as a frozen dataclass of parameters.

    Implement `saliency`, and `input_size` to get reduced decoding. `predict` handles decoding,
    transparency, flat images, normalization and upsampling.

    Examples
    --------
    >>> class Redness(eyecatch.Model):
    ...     def input_size(self, size):
    ...         return size.with_longer_side(64)
    ...
    ...     def saliency(self, pixels):
    ...         return pixels[..., 0] - pixels.mean(axis=2)
    >>> eyecatch.predict("photo.jpg", Redness()).grid.shape
    (64, 64)
    """

    resample = Resampling.BILINEAR
    """The filter that brings the image to ``input_size``."""
    decode_margin = 2.0
    """Block averaging, such as a JPEG's scaled decode, stops at this multiple of ``input_size``."""
    probabilistic = False
    """Whether ``saliency`` is proportional to the probability of a fixation."""
    ignores_image = False
    """Whether the map is independent of the image, so that a flat image has one too."""

    def input_size(self, size: Size) -> Size:
        """Return the size to which an image of ``size`` is resized for `saliency`."""
        return size

    def saliency(self, pixels: Pixels) -> Floats:
        """Return a 2-D map of any size and range that covers the read-only RGB ``pixels``."""
        raise NotImplementedError

    def infer(self, pixels: Pixels, image: LazyImage) -> ModelOutput:
        """Run the model on ``pixels``, which `load_input` decoded from ``image``."""
        return ModelOutput(self.saliency(pixels), self.get_log_prior())

    def postprocess_grid(self, grid: Floats, size: Size) -> Floats:
        """Apply a final step that depends on the image's original ``size``."""
        return grid

    def get_log_prior(self) -> Floats | None:
        """Return the logarithm of any position prior in `saliency`, or None."""
        return None

    def for_content_type(self, content_type: ContentType) -> Model:
        """Return the model with its ``content_type`` parameter set, or unchanged if it has none."""
        has_parameter = is_dataclass(self) and hasattr(self, "content_type")
        return replace(self, content_type=content_type) if has_parameter else self  # type: ignore[type-var]

    def load_input(self, image: LazyImage) -> Pixels:
        """Decode the pixels that the model takes, in training as in prediction."""
        size = self.input_size(image.size)
        return image.to_array(size, resample=self.resample, margin=self.decode_margin)


class ModelWrapper(Model):
    """A model that adds a step to ``model`` and delegates everything else to it."""

    model: Model

    def __init__(self, model: Model) -> None:
        # Not plain assignments, as a subclass may be frozen.
        vars(self).update(
            model=model, probabilistic=model.probabilistic, ignores_image=model.ignores_image
        )

    def input_size(self, size: Size) -> Size:
        return self.model.input_size(size)

    def load_input(self, image: LazyImage) -> Pixels:
        return self.model.load_input(image)

    def saliency(self, pixels: Pixels) -> Floats:
        return self.model.saliency(pixels)

    def get_log_prior(self) -> Floats | None:
        return self.model.get_log_prior()


@dataclass(frozen=True)
class FunctionModel(Model):
    """A user's function from full-size pixels to a map."""

    function: Callable[[Pixels], Any]

    def saliency(self, pixels: Pixels) -> Floats:
        grid: Floats = self.function(pixels.copy())  # A copy, which the function may change.
        return grid


@cache
def load_bundled_weights(name: str) -> Weights:
    """Load the read-only weights that are part of the package."""
    return read_weights(Path(__file__).with_name("weights") / f"{name}.npz", lazy=True)
