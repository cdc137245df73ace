"""From an image, through a model, to a result."""

import math
from functools import partial

import numpy as np

from eyecatch._shared.geometry import Numbers, parse_size
from eyecatch._shared.types import ContentType, Floats, Pixels, Size
from eyecatch.errors import ModelError
from eyecatch.io.images import ImageSource, open_image
from eyecatch.io.lazy_image import LazyImage
from eyecatch.ops.normalize import get_min_max, normalize_min_max
from eyecatch.ops.resize import resize
from eyecatch.prediction.saliency import Saliency
from eyecatch.prediction.screens import (
    Screen,
    guess_viewport,
    merge_detections,
    split_into_screens,
    stack_grids,
)
from eyecatch.prediction.subject import find_isolated_object
from eyecatch.zoo.model import Detections, Model
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

_FLAT_GRID_SHAPE = (32, 32)


def predict(
    image: ImageSource,
    model: ModelLike = DEFAULT_MODEL,
    *,
    bgr: bool = False,
    viewport: Numbers | None = None,
) -> Saliency:
    """Predict where people look in an image.

    Parameters
    ----------
    image
        A path, bytes, a binary file, a PIL or pyvips image, or a gray, RGB or RGBA array. Integers
        are read by their type's range, and floats from 0 to 1.
    model
        A name from `models`, a weights file, a `Model`, or a function from an RGB ``uint8`` array
        to a 2-D map.
    bgr
        Whether an array has OpenCV's channel order.
    viewport
        The window in which a long page is seen, such as ``"1440x900"``; only its aspect matters.
        Each screen is then analyzed separately. By default ``gaze`` assumes one from the image's
        width if the image is a long design.

    Returns
    -------
    Saliency

    Raises
    ------
    ImageError
        If the image is missing, damaged or over the pixel limit.
    ModelError
        If the model is unknown, or returns something other than a finite 2-D map.

    Examples
    --------
    >>> saliency = eyecatch.predict("photo.jpg")
    >>> saliency.map().shape, saliency.content_type
    ((512, 512), 'photo')
    """
    resolved_model = get_model(model)
    lazy_image = open_image(image, bgr=bgr)
    result = _predict_page(resolved_model, lazy_image, viewport)
    result = result or _predict_view(resolved_model, lazy_image)
    if lazy_image is not image:
        lazy_image.release()  # A list of results should not hold every decoded image.
    return result


def _predict_page(model: Model, image: LazyImage, viewport: Numbers | None) -> Saliency | None:
    """Predict screen by screen, or return None if the image is seen whole."""
    if viewport is not None:
        viewport_size: Size | None = parse_size(viewport)
    else:
        knows_designs = getattr(model, "content_type", "photo") != "photo"
        viewport_size = guess_viewport(image.size) if knows_designs else None
    if viewport_size is None or len(boxes := split_into_screens(image.size, viewport_size)) == 1:
        return None
    first = _predict_view(model, image.crop(boxes[0]))
    if viewport is None and not (first.has_detector and first.content_type == "design"):
        return None
    # A later screen may be one large photo, and is still a part of the design.
    model = model.for_content_type(first.content_type) if first.has_detector else model
    screens = [Screen(boxes[0], first)]
    screens += [Screen(box, _predict_view(model, image.crop(box))) for box in boxes[1:]]
    grid_size = Size(*max(screen.saliency.grid.shape for screen in screens)[::-1])
    density = stack_grids(screens, [screen.saliency.density(grid_size) for screen in screens])
    return Saliency(
        image,
        normalize_min_max(density),
        floor=_compute_floor(density),
        opacity=image.get_alpha(),
        content_type=first.content_type if first.has_detector else None,
        detect=partial(merge_detections, screens) if first.has_detector else None,
        screens=screens,
    )


def _predict_view(model: Model, image: LazyImage) -> Saliency:
    pixels, opacity = model.load_input(image), image.get_alpha()
    if not model.ignores_image and _is_flat(pixels):
        grid: Floats = np.zeros(_FLAT_GRID_SHAPE, np.float32)
        is_design = getattr(model, "content_type", "") == "design"
        content_type: ContentType = "design" if is_design else "photo"
        detect = partial(Detections, np.empty((0, 4)), np.empty((0, 4)), grid)
        return Saliency(image, grid, opacity=opacity, content_type=content_type, detect=detect)
    output = model.infer(pixels, image)
    grid = _check_grid(model.postprocess_grid(_check_grid(output.grid, model), image.size), model)
    if opacity is not None:
        is_visible = resize(opacity.astype(np.float32), Size(*grid.shape[::-1])) > 0
        grid = (grid if model.probabilistic else grid - grid.min()) * is_visible
    low, high = get_min_max(grid)
    if not math.isfinite(high - low):
        raise ModelError(f"{image.name}: {type(model).__name__} returned NaN or infinity")
    return Saliency(
        image,
        normalize_min_max(grid),
        floor=_compute_floor(grid) if model.probabilistic else None,
        opacity=opacity,
        log_prior=output.log_prior,
        content_type=output.content_type,
        detect=output.detect,
        isolated_object=find_isolated_object(pixels) if output.detect else None,
    )


def _compute_floor(density: Floats) -> float | None:
    """Return the offset that makes the normalized ``density`` proportional to it again."""
    low, high = get_min_max(density)
    return max(low, 0) / (high - low) if high > low else None


def _is_flat(pixels: Pixels) -> bool:
    row: bytes = pixels[0, 0].tobytes() * pixels.shape[1]
    # The middle row decides for almost any photo.
    return pixels[len(pixels) // 2].tobytes() == row and pixels.tobytes() == row * len(pixels)


def _check_grid(output: object, model: Model) -> Floats:
    """Return a model's ``output`` as a 2-D float array, without batch or channel axes."""
    grid = np.asarray(output)
    while grid.ndim > 2 and 1 in grid.shape:
        grid = grid.squeeze(grid.shape.index(1))
    if grid.ndim != 2 or not grid.size or grid.dtype.kind not in "buif":
        raise ModelError(
            f"{type(model).__name__} must return a 2-D array of numbers, "
            f"not {grid.dtype} of shape {grid.shape}"
        )
    return grid if grid.dtype.kind == "f" and grid.itemsize >= 4 else grid.astype(np.float32)
