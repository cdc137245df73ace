"""Parameter validation, input sizes and normalization for the comparison models."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real

import numpy as np
from PIL.Image import Resampling

from eyecatch._shared.types import Box, Floats, Pixels, Size
from eyecatch.errors import ModelError
from eyecatch.io.lazy_image import LazyImage
from eyecatch.zoo.model import Model

MAX_ASPECT = 4
"""More elongated images are resized to this aspect ratio, so that the filters fit."""


def bounded_field[Number: (int, float)](default: Number, low: Number, high: Number) -> Number:
    """Declare a `Baseline` parameter that must be in the range [``low``, ``high``]."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Baseline(Model):
    """A model that validates its `bounded_field` parameters on construction."""

    def __post_init__(self) -> None:
        for parameter in fields(self):
            if "range" not in parameter.metadata:
                continue
            low, high = parameter.metadata["range"]
            value, is_integer = getattr(self, parameter.name), isinstance(parameter.default, int)
            if not (isinstance(value, Integral if is_integer else Real) and low <= value <= high):
                raise ModelError(
                    f"{parameter.name} must be {'an integer' if is_integer else 'a number'} "
                    f"from {low} to {high}, not {value!r}"
                )


@dataclass(frozen=True)
class FixedWidth(Baseline):
    """A model that resizes every image to one ``width``, as MATLAB's ``imresize`` does."""

    width: int = bounded_field(64, 8, 512)

    resample = Resampling.BICUBIC

    def input_size(self, size: Size) -> Size:
        height = math.ceil(size.height * self.width / size.width)
        return Size(self.width, min(max(height, self.width // MAX_ASPECT), self.width * MAX_ASPECT))

    def load_input(self, image: LazyImage) -> Pixels:
        # Both axes get the same scale, so a last, partial row overhangs the image. Stretching the
        # image to fit would shift the spectrum enough to depart from the authors' maps.
        width, height = image.size
        row_count = height * self.width // width
        if self.input_size(image.size).height != row_count + 1:
            return super().load_input(image)
        box = Box(0, 0, width, max(1, round(row_count * width / self.width)))
        pixels = image.to_array(
            Size(self.width, row_count), box=box, resample=self.resample, margin=self.decode_margin
        )
        return np.concatenate([pixels, pixels[-1:]])


@dataclass(frozen=True)
class PyramidModel(Baseline):
    """A model on Harel's pyramid, which treats every image as if its longer side were ``side``.

    Nothing uses the pyramid's base, so the image is read at half that size, as level 1.
    """

    side: int = bounded_field(1024, 256, 4096)

    decode_margin = 1.0

    def input_size(self, size: Size) -> Size:
        return fit_longer_side(size, self.side // 2)


def fit_longer_side(size: Size, side: int) -> Size:
    """Return the size scaled so that its longer side is ``side``."""
    return Size(*(max(length, side // MAX_ASPECT) for length in size.with_longer_side(side)))


def get_size(planes: Floats) -> Size:
    """Return the size of planes shaped (..., height, width)."""
    return Size(planes.shape[-1], planes.shape[-2])


def normalize_planes(maps: Floats, noise: float = 0) -> Floats:
    """Scale each map to [0, 1]. A map whose range is at most ``noise`` becomes zeros."""
    shifted: Floats = maps - maps.min(axis=(1, 2), keepdims=True)
    span = shifted.max(axis=(1, 2), keepdims=True)
    shifted /= np.where(span > noise, span, np.inf)
    return shifted
