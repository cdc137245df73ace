"""The result of a prediction."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from eyecatch._shared.geometry import (
    Aspect,
    Numbers,
    check_zoom,
    clip_box,
    parse_aspect,
    parse_box,
    parse_point,
)
from eyecatch._shared.types import Box, ContentType, Floats, Pixels, Size
from eyecatch.errors import InputError
from eyecatch.io.lazy_image import LazyImage
from eyecatch.io.limits import check_size
from eyecatch.ops.filters import gaussian_blur
from eyecatch.ops.lazy_map import LazyMap
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import sum_upsampled, upsample_grid, upsample_lazily
from eyecatch.prediction import rendering
from eyecatch.prediction.composition import Composition
from eyecatch.prediction.cropping import find_best_window, find_focal_point
from eyecatch.prediction.regions import Region, find_peak_boxes
from eyecatch.prediction.screens import Screen, find_screen
from eyecatch.prediction.subject import find_object_box
from eyecatch.zoo.model import Detections, ModelOutput
from eyecatch.zoo.registry import get_model

type Area = Numbers | NDArray[np.bool_]
"""A box (x, y, width, height), or a boolean mask of the image's size."""

_UNIFORM_SHARE = 0.01
_COARSE_CELL_COUNT = 96**2
_MIN_CROP_GRID_SIDE = 32
_BLUR_SIGMA_RATIO = 0.012  # Of the geometric mean side.
_NOTEBOOK_SIDE = 768


class Saliency:
    """Where people look in one image. Nothing larger than ``grid`` is computed until requested.

    Methods that take a ``size`` return their result at that (width, height), and by default at the
    image's. Positions are pixels from the top left of the displayed image.

    Attributes
    ----------
    size
        The image's (width, height) as displayed, after EXIF rotation.
    grid
        The model's own small map: float32 in [0, 1], covering the whole image.
    picture
        The image. It is read again for an overlay or a mask, so an array must not have been
        changed by then.

    Examples
    --------
    >>> saliency = eyecatch.predict("photo.jpg")
    >>> saliency.size
    Size(width=512, height=512)
    >>> saliency.overlay().save("overlay.png")
    """

    def __init__(
        self,
        picture: LazyImage,
        grid: Floats,
        *,
        floor: float | None = None,
        opacity: Pixels | None = None,
        log_prior: Floats | None = None,
        content_type: ContentType | None = None,
        detect: Callable[[], Detections] | None = None,
        isolated_object: Floats | None = None,
        screens: Sequence[Screen] = (),
    ) -> None:
        self.picture = picture
        self.size = picture.size
        self.grid = grid
        self._floor = floor  # grid + floor is proportional to a probabilistic model's density.
        self._opacity = opacity
        self._log_prior = log_prior
        self._content_type = content_type
        self._detect = detect
        self._isolated_object = isolated_object
        self._screens = tuple(screens)

    @property
    def content_type(self) -> ContentType:
        """``"photo"`` or ``"design"``. ``gaze`` decides it for a model that cannot."""
        return self._content_type or self._default_output.content_type or "photo"

    @property
    def has_detector(self) -> bool:
        """Whether the model itself finds faces, text and objects. Only then do crops use them."""
        return self._detect is not None

    @property
    def screens(self) -> tuple[Screen, ...]:
        """The screens of a long page, from the top; a single one for any other image."""
        return self._screens or (Screen(Box(0, 0, *self.size), self),)

    @property
    def viewport(self) -> Size | None:
        """The size of a long page's screens, in the image's pixels; None for any other image."""
        return self._screens[0].saliency.size if self._screens else None

    def map(self, size: tuple[int, int] | None = None) -> Floats:
        """Return the map as float32 (height, width) in [0, 1].

        Examples
        --------
        >>> eyecatch.predict("photo.jpg").map((64, 48)).shape
        (48, 64)
        """
        return self.map_plane(size).to_array()

    def density(self, size: tuple[int, int] | None = None) -> Floats:
        """Return the probability of a fixation at each pixel: shaped like `map`, and of sum 1.

        Examples
        --------
        >>> round(float(eyecatch.predict("photo.jpg").density().sum()), 3)
        1.0
        """
        return self.density_plane(size).to_array()

    def map_plane(self, size: tuple[int, int] | None = None) -> LazyMap:
        """Return `map` as a lazy map, whose ``strips()`` of rows need little memory."""
        size = self._resolve_size(size)
        is_downsampled = self.grid.shape[0] > size.height or self.grid.shape[1] > size.width
        if is_downsampled or self._opacity is not None:
            return LazyMap.from_array(
                normalize_min_max(self._apply_alpha(upsample_grid(self.grid, size)))
            )
        return upsample_lazily(self.grid, size)

    def density_plane(self, size: tuple[int, int] | None = None) -> LazyMap:
        """Return `density` as a lazy map, like `map_plane`."""
        size, weights = self._resolve_size(size), self._weights
        if self._opacity is None:
            return upsample_lazily(weights / sum_upsampled(weights, size)[0], size)
        values = self._apply_alpha(upsample_grid(weights, size))
        if (total := values.sum()) == 0:  # Nothing is visible.
            return LazyMap.from_array(np.full_like(values, 1 / values.size))
        values /= total
        return LazyMap.from_array(values)

    def smooth_density(self) -> Floats:
        """Return the density on about 96x96 cells a screen, blurred by 1.2% of the mean side."""
        screen_count = len(self._screens) or 1
        density = self.density(self.size.limit_area(_COARSE_CELL_COUNT * screen_count))
        return gaussian_blur(density, _BLUR_SIGMA_RATIO * math.sqrt(density.size / screen_count))

    def overlay(self, size: tuple[int, int] | None = None) -> Image.Image:
        """Return the image under its heat map."""
        size = self._resolve_size(size)
        return rendering.overlay(self.picture.to_pil(size), self.map_plane(size))

    def fog(self, size: tuple[int, int] | None = None) -> Image.Image:
        """Return the image darkened wherever attention is low."""
        size = self._resolve_size(size)
        return rendering.fog(self.picture.to_pil(size), self.map_plane(size))

    def contours(self, size: tuple[int, int] | None = None) -> Image.Image:
        """Return the image with outlines around the top 25, 50 and 75% of attention."""
        image = self.picture.to_pil(self._resolve_size(size))
        return rendering.contours(image, self.smooth_density())

    def crop(
        self,
        aspect: Aspect,
        *,
        keep: Iterable[Numbers] = (),
        focus: Numbers | None = None,
        zoom: float = 1,
    ) -> Box:
        """Find the window that keeps the most attention without cutting a head, text or the object.

        Parameters
        ----------
        aspect
            Width over height: ``16 / 9``, ``"16:9"`` or ``(320, 180)``.
        keep
            Boxes (x, y, width, height) that must stay in.
        focus
            A point (x, y) to center on, as nearly as the image and ``keep`` allow.
        zoom
            How many times smaller than the largest window the crop may be, where attention is
            concentrated.

        Returns
        -------
        Box

        Raises
        ------
        InputError
            If ``keep`` does not fit, or ``keep`` or ``focus`` lies outside the image.

        Examples
        --------
        >>> eyecatch.predict("photo.jpg").crop("2:1", focus=(256, 256)).to_corners()
        (0, 128, 512, 384)
        """
        return find_best_window(
            self.composition,
            parse_aspect(aspect),
            keep=[parse_box(box) for box in keep],
            focus=None if focus is None else parse_point(focus),
            zoom=check_zoom(zoom),
        )

    def find_focal_point(self) -> tuple[int, int]:
        """Find one point to center crops of any aspect on, for a CMS to store.

        Returns
        -------
        tuple of int
            The (x, y) of the subject's center; the image's center if the image is flat.

        Examples
        --------
        >>> eyecatch.predict(np.zeros((100, 200), np.uint8)).find_focal_point()
        (100, 50)
        """
        return find_focal_point(self.composition)

    def detect_faces(self) -> list[Box]:
        """Return the boxes of faces, largest first. ``gaze`` finds them for a model that cannot.

        Examples
        --------
        >>> len(eyecatch.predict("photo.jpg").detect_faces())
        1
        """
        return _round_boxes(self._scale_boxes(self.detections.faces))

    def detect_text(self) -> list[Box]:
        """Return the boxes of text blocks, largest first, like `detect_faces`."""
        return _round_boxes(self._scale_boxes(self.detections.text))

    def predict_scanpath(self, fixation_count: int = 5) -> NDArray[np.intp]:
        """Predict a likely order of fixations; on a long page, in its first screen.

        Parameters
        ----------
        fixation_count
            The number of fixations, from 1 to 1,000.

        Returns
        -------
        numpy.ndarray
            Shaped (fixation_count, 2): x and y, in viewing order.

        Raises
        ------
        InputError
            If ``fixation_count`` is out of range.

        Examples
        --------
        >>> eyecatch.predict("photo.jpg").predict_scanpath(fixation_count=3).shape
        (3, 2)
        """
        from eyecatch.prediction.scanpath import predict_scanpath

        first = self.screens[0].saliency
        density = first.smooth_density()
        return predict_scanpath(density, first.size, fixation_count, self.content_type)

    def share(self, area: Area) -> float:
        """Return the share of the whole image's attention, from 0 to 1, in an area.

        Parameters
        ----------
        area
            A box (x, y, width, height), or a boolean mask of the image's size.

        Raises
        ------
        InputError
            If a box lies outside the image, or a mask has another shape.

        Examples
        --------
        >>> eyecatch.predict("photo.jpg").share((0, 0, 512, 256)) > 0.5
        True
        """
        return self._measure_area(area)[0]

    def lift(self, area: Area) -> float:
        """Return `share` divided by the area's share of the image: 1 is what chance would give."""
        return self._measure_area(area)[1]

    def region(self, box: Numbers) -> Region:
        """Return the part of ``box`` that lies in the image, with its share and its lift."""
        clipped_box = clip_box(parse_box(box), self.size)
        return Region(clipped_box, *self._measure_area(clipped_box))

    def regions(self, limit: int = 8) -> list[Region]:
        """Return up to ``limit`` hot spots that do not overlap, the largest share first.

        Examples
        --------
        >>> len(eyecatch.predict("photo.jpg").regions(limit=1))
        1
        """
        if limit < 0:
            raise InputError(f"limit must not be negative, and is {limit}")
        if not self.grid.any():
            return []
        # The highest peak need not hold the largest share, so more are measured than are kept.
        boxes = find_peak_boxes(self.smooth_density(), self.size, max(limit, 16))
        return sorted(map(self.region, boxes), key=lambda region: -region.share)[:limit]

    def find_screen(self, box: Numbers) -> Screen:
        """Return the screen that holds most of ``box``. Its ``region`` measures the box there."""
        return find_screen(self.screens, box, self.size)

    def mask(self, size: tuple[int, int] | None = None) -> NDArray[np.bool_]:
        """Return the main object as a boolean mask that follows the image's edges.

        Examples
        --------
        >>> eyecatch.predict("photo.jpg").mask().dtype
        dtype('bool')
        """
        from eyecatch.prediction.mask import compute_attention_mask, compute_object_mask

        size = self._resolve_size(size)
        if not self.grid.any():
            return np.zeros(size[::-1], bool)
        if self.has_detector:
            mask = compute_object_mask(self.picture, self.detections.object_grid, size)
        else:
            mask = compute_attention_mask(self.picture, self.smooth_density(), size)
        return mask if self._opacity is None else mask & (_resize_alpha(self._opacity, size) > 127)

    @cached_property
    def detections(self) -> Detections:
        """The unrounded faces and text blocks, and the main object's probability grid."""
        detect = self._detect or self._default_output.detect
        assert detect is not None
        return detect()

    @cached_property
    def composition(self) -> Composition:
        """What crops are scored on."""
        grid_is_usable = self.grid.size <= _COARSE_CELL_COUNT and self._opacity is None
        if grid_is_usable and min(self.grid.shape) > _MIN_CROP_GRID_SIDE:
            density = self._weights / self._weights.sum()
        else:
            density = self.density(self.size.limit_area(_COARSE_CELL_COUNT))
        if self._screens or not self.has_detector:
            return Composition(self.size, density, self._log_prior, is_page=bool(self._screens))
        faces, text, object_grid = self.detections
        is_isolated = self._isolated_object is not None
        object_box = self._isolated_object if is_isolated else find_object_box(object_grid)
        objects = np.empty((0, 4)) if object_box is None else object_box[None]
        faces, text, objects = map(self._scale_boxes, (faces, text, objects))
        return Composition(self.size, density, self._log_prior, faces, text, objects, is_isolated)

    @cached_property
    def _default_output(self) -> ModelOutput:
        model = get_model()
        return model.infer(model.load_input(self.picture), self.picture)

    @property
    def _weights(self) -> Floats:
        """The grid, proportional to the density."""
        floor = self._floor
        if floor is None:
            floor = float(self.grid.mean()) * _UNIFORM_SHARE / (1 - _UNIFORM_SHARE) or 1.0
        return self.grid + np.float32(floor)

    def _scale_boxes(self, boxes: Floats) -> Floats:
        """Convert corners from fractions of the sides to pixels, and sort by descending area."""
        if len(boxes) > 1:
            boxes = boxes[np.argsort(-(boxes[:, 2:] - boxes[:, :2]).prod(axis=1), kind="stable")]
        return np.minimum(np.maximum(boxes, 0), 1) * np.array(self.size * 2, np.float32)

    def _measure_area(self, area: Area) -> tuple[float, float]:
        """Return the share and the lift of a box or a mask."""
        if isinstance(area, np.ndarray) and area.ndim > 1:
            if area.dtype != bool or area.shape != self.size[::-1]:
                raise InputError(
                    f"a mask is a boolean array of shape {self.size[::-1]}, "
                    f"not {area.dtype} of shape {area.shape}"
                )
            strips = zip(
                self.density_plane().strips(), LazyMap.from_array(area).strips(), strict=True
            )
            share = sum(float(density[inside].sum()) for density, inside in strips)
            pixel_count = int(np.count_nonzero(area))
        else:
            box = clip_box(parse_box(area), self.size)
            share, pixel_count = self._compute_box_share(box), box.width * box.height
        return min(share, 1.0), share * math.prod(self.size) / max(pixel_count, 1)

    def _compute_box_share(self, box: Box) -> float:
        if self._opacity is not None:
            x, y, width, height = box
            return float(self.density()[y : y + height, x : x + width].sum())
        total, inside = sum_upsampled(self._weights, self.size, box)
        return inside / total

    def _resolve_size(self, size: tuple[int, int] | None) -> Size:
        if size is None:
            return self.size
        check_size(Size(*size))
        return Size(*size)

    def _apply_alpha(self, values: Floats) -> Floats:
        """Multiply ``values`` by the image's opacity, in place."""
        if self._opacity is not None:
            values *= _resize_alpha(self._opacity, Size(*values.shape[::-1]))
            values /= 255
        return values

    def __getstate__(self) -> dict[str, Any]:
        """Store the detections, and not the function for them, which holds the model's weights."""
        state = {key: value for key, value in vars(self).items() if key != "_default_output"}
        return state | {"_detect": self._detect and partial(Detections, *self.detections)}

    def __repr__(self) -> str:
        return f"<Saliency of {self.picture.name}, {self.size.width}x{self.size.height}>"

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        size = self.size.with_longer_side(min(_NOTEBOOK_SIDE, max(self.size)))
        self.overlay(size).save(file, "PNG", compress_level=1)
        return file.getvalue()


def _round_boxes(corners: Floats) -> list[Box]:
    rows = np.rint(corners).astype(int).tolist()
    boxes = (Box(left, top, right - left, bottom - top) for left, top, right, bottom in rows)
    return [box for box in boxes if box.width > 0 and box.height > 0]


def _resize_alpha(opacity: Pixels, size: Size) -> Pixels:
    return np.asarray(Image.fromarray(opacity).resize(size, Image.Resampling.BOX))
