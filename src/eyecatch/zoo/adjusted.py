"""Blur and center weighting, for comparing any models on equal terms."""

import os
from dataclasses import dataclass
from pathlib import Path

from eyecatch._shared.types import ContentType, Floats, Pixels, Size
from eyecatch.errors import ModelError
from eyecatch.io.lazy_image import LazyImage
from eyecatch.io.weights import Weights
from eyecatch.ops.filters import gaussian_blur, make_center_gaussian
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import resize
from eyecatch.zoo.model import Model, ModelOutput, ModelWrapper
from eyecatch.zoo.registry import ModelLike, get_model

_CELLS_PER_SIGMA = 4


@dataclass(frozen=True, init=False)
class Adjusted(ModelWrapper):
    """A model whose map is blurred and then weighted towards the center.

    Parameters
    ----------
    model
        Anything that `get_model` accepts.
    blur
        The Gaussian's sigma as a fraction of the image's longer side; 0 for no blur.
    center
        The sigma of a centered Gaussian weight, as a fraction of each side; 0 for none.

    Raises
    ------
    ModelError
        If ``blur`` or ``center`` is out of range.

    Examples
    --------
    >>> model = eyecatch.Adjusted("sr", blur=0.03, center=0.25)
    >>> eyecatch.predict("photo.jpg", model).map().shape
    (512, 512)
    """

    model: Model
    blur: float
    center: float

    def __init__(self, model: ModelLike, *, blur: float = 0, center: float = 0) -> None:
        if not 0 <= blur <= 1:
            raise ModelError(f"blur is a fraction of the image's side, from 0 to 1, not {blur}")
        if center and not center >= 0.01:
            raise ModelError(f"center is a fraction of the side, 0 or from 0.01 up, not {center}")
        super().__init__(get_model(model))
        vars(self).update(blur=blur, center=center)

    @property
    def content_type(self) -> str:
        """The wrapped model's parameter; ``"photo"`` if it has none."""
        return getattr(self.model, "content_type", "photo")

    def for_content_type(self, content_type: ContentType) -> Model:
        model = self.model.for_content_type(content_type)
        return Adjusted(model, blur=self.blur, center=self.center)

    def infer(self, pixels: Pixels, image: LazyImage) -> ModelOutput:
        return self.model.infer(pixels, image)

    def postprocess_grid(self, grid: Floats, size: Size) -> Floats:
        grid = self.model.postprocess_grid(grid, size)
        if not self.probabilistic:
            grid = normalize_min_max(grid)
        return adjust_grid(grid, size, blur=self.blur, center=self.center)


def adjust_grid(grid: Floats, size: Size, *, blur: float = 0, center: float = 0) -> Floats:
    """Blur and center-weight a non-negative ``grid`` that covers an image of ``size``."""
    if blur:
        # The blur removes fine detail, so a large grid can be downsampled first.
        working_size = size.with_longer_side(max(256, round(_CELLS_PER_SIGMA / blur)))
        if grid.shape[0] > 2 * working_size.height and grid.shape[1] > 2 * working_size.width:
            grid = resize(grid, working_size)
        sigma = blur * max(size)
        rows, columns = grid.shape
        vertical, horizontal = sigma * rows / size.height, sigma * columns / size.width
        grid = gaussian_blur(grid, (min(vertical, rows), min(horizontal, columns)))
    if center:
        grid = grid * make_center_gaussian(Size(grid.shape[1], grid.shape[0]), center)
    return grid


def get_model_label(model: object) -> str:
    """Return the display name of a model or a path."""
    if isinstance(model, str | os.PathLike):
        return Path(os.path.abspath(model)).name  # noqa: PTH100 (a link keeps its own name)
    if isinstance(model, Weights):
        return model.model
    if isinstance(model, Adjusted):
        return f"{get_model_label(model.model)} adjusted"
    return getattr(model, "__name__", type(model).__name__)
