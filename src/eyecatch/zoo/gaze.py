"""``gaze``: two small networks, distilled from a large one, that run in ONNX Runtime."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial, reduce
from typing import Literal

import numpy as np

from eyecatch._shared.types import ContentType, Floats, Pixels, Size
from eyecatch.errors import ModelError
from eyecatch.io.images import open_image
from eyecatch.io.lazy_image import LazyImage
from eyecatch.io.weights import Weights
from eyecatch.ops.resize import resize
from eyecatch.zoo.gaze_outputs import (
    DESIGN_MAPS,
    DURATIONS,
    PHOTO_MAP,
    decode_detections,
    extract_map,
    has_face_proposals,
)
from eyecatch.zoo.gaze_runtime import run_network
from eyecatch.zoo.gaze_second_stage import compute_design_weight, verify_faces
from eyecatch.zoo.model import Model, ModelOutput, load_bundled_weights

type _Terms = tuple[tuple[int, float], ...]  # The index and the weight of each map in a sum.

STRIDE = 32
_MAX_CONSTANT_AREA_ASPECT = 3  # Above this aspect ratio the input's short side stays constant.
_MAX_ASPECT = 48  # Above this one the image is compressed, which bounds time and memory.
_MIN_DECODE_MARGIN = 0.7
_PRIOR_ASPECT = 16 / 9  # The aspect ratio from which the landscape prior applies alone.
# The photo map's weight in a design's log density. It limits the fit to one laboratory's viewers.
_PHOTO_WEIGHT = 0.1
_MIN_DENSITY = 1e-30  # Keeps logarithms finite where a density underflows.


@dataclass(frozen=True)
class Gaze(Model):
    """Predicts the density of fixations in free viewing, on photos and on designs.

    It also detects faces, text and the main object.

    Parameters
    ----------
    prior
        Whether to multiply by the learned position prior.
    weights
        The networks and the priors: see ``eyecatch.train``.
    content_type
        ``"photo"``, ``"design"`` (a web page, an interface or a poster), or ``"auto"`` to classify
        each image.
    duration
        The viewing time to predict for a design, in seconds: 1, 3 or 7.

    Raises
    ------
    ModelError
        If ``content_type`` or ``duration`` has another value.

    Examples
    --------
    >>> import eyecatch
    >>> eyecatch.predict("photo.jpg", eyecatch.Gaze(content_type="design", duration=1)).content_type
    'design'
    """

    prior: bool = True
    weights: Weights = field(default_factory=lambda: load_bundled_weights("gaze"))
    content_type: Literal["auto", "photo", "design"] = "auto"
    duration: int = 7

    probabilistic = True

    def __post_init__(self) -> None:
        if self.content_type not in ("auto", "photo", "design"):
            raise ModelError(
                f"content_type must be auto, photo or design, not {self.content_type!r}"
            )
        if self.duration not in DURATIONS:
            raise ModelError(f"duration must be 1, 3 or 7 seconds, not {self.duration!r}")
        if self.content_type == "design" and is_photo_only(self.weights):
            raise ModelError(
                "content_type='design' needs weights with a design network; "
                "these were trained with eyecatch 0.2.0, and predict photos only"
            )

    def input_size(self, size: Size) -> Size:
        key = "design_side" if self.content_type == "design" else "side"
        return compute_input_size(size, self.weights.info[key])

    def load_input(self, image: LazyImage) -> Pixels:
        size = self.input_size(image.size)
        # A JPEG decodes much faster at 1/8 scale, which is worth a little upsampling.
        is_large = image.size.width >= 8 * _MIN_DECODE_MARGIN * size.width
        return image.to_array(size, margin=_MIN_DECODE_MARGIN if is_large else 1)

    def saliency(self, pixels: Pixels) -> Floats:
        return self.infer(pixels, open_image(pixels)).grid

    def infer(self, pixels: Pixels, image: LazyImage) -> ModelOutput:
        if is_photo_only(self.weights):
            logits = run_network(self.weights, "graph", pixels)
            return self.combine_maps(lambda _: logits[0], None, "prior")
        if self.content_type == "design":
            return self._predict_design(pixels, image)
        cells = run_network(self.weights, "photo_graph", pixels)
        is_auto = self.content_type == "auto"
        design_weight = compute_design_weight(self.weights, pixels, cells) if is_auto else 0
        if design_weight == 0:
            return self.decode_cells("photo", cells, pixels, image)
        design_input = replace(self, content_type="design").load_input(image)
        design = self._predict_design(design_input, image)
        if design_weight == 1:
            return design
        photo = self.decode_cells("photo", cells, pixels, image)
        return blend_outputs(photo, design, design_weight)

    def decode_cells(
        self, content_type: ContentType, cells: Floats, pixels: Pixels, image: LazyImage
    ) -> ModelOutput:
        """Return the output for ``image``, given one network's input ``pixels`` and ``cells``."""
        output = self.combine_maps(partial(extract_map, cells), content_type, "priors")
        # A result retains its input only if it may need it.
        verify = partial(verify_faces, self.weights, pixels) if has_face_proposals(cells) else None
        return output._replace(detect=partial(decode_detections, cells, verify))

    def _predict_design(self, pixels: Pixels, image: LazyImage) -> ModelOutput:
        cells = run_network(self.weights, "design_graph", pixels)
        return self.decode_cells("design", cells, pixels, image)

    def get_log_prior(self) -> Floats | None:
        """Return the log prior of a square image. `infer` returns each image's own."""
        content_type: ContentType = "design" if self.content_type == "design" else "photo"
        prior_name = "prior" if is_photo_only(self.weights) else "priors"
        return self.combine_maps(lambda _: np.zeros((64, 64)), content_type, prior_name).log_prior

    def combine_maps(
        self, get_logits: Callable[[int], Floats], content_type: ContentType | None, prior_name: str
    ) -> ModelOutput:
        """Sum the attention maps for ``content_type``, and their priors from ``prior_name``."""
        terms: _Terms = ((PHOTO_MAP, 1),)
        if content_type == "design":
            design_map = DESIGN_MAPS.start + DURATIONS.index(self.duration)
            terms = (PHOTO_MAP, _PHOTO_WEIGHT), (design_map, 1 - _PHOTO_WEIGHT)
        logits = reduce(np.add, (weight * get_logits(index) for index, weight in terms))
        log_prior = None
        if self.prior:
            log_prior = _compute_log_prior(
                self.weights, prior_name, terms, Size(*logits.shape[::-1])
            )
            logits += log_prior
        return ModelOutput(np.exp(logits - logits.max()), log_prior, content_type)


def blend_outputs(first: ModelOutput, second: ModelOutput, weight: float) -> ModelOutput:
    """Return the geometric mean of two densities, with ``weight`` on ``second`` and on its grid.

    The content type and the detections are those of the output with more weight.
    """

    def interpolate(start: Floats, end: Floats) -> Floats:
        return (1 - weight) * resize(start, Size(*end.shape[::-1])) + weight * end

    logits = interpolate(*(np.log(output.grid + _MIN_DENSITY) for output in (first, second)))
    log_prior = None
    if first.log_prior is not None and second.log_prior is not None:
        log_prior = interpolate(first.log_prior, second.log_prior)
    dominant = second if weight > 0.5 else first
    return dominant._replace(grid=np.exp(logits - logits.max()), log_prior=log_prior)


def is_photo_only(weights: Weights) -> bool:
    """Return whether ``weights`` hold the single-output network of eyecatch 0.2.0."""
    return "graph" in weights.arrays


def compute_input_size(size: Size, side: int, stride: int = STRIDE) -> Size:
    """Return about the aspect ratio of ``size`` and the area ``side``**2, in whole strides."""
    aspect = min(max(size) / min(size), _MAX_ASPECT)
    short = side / math.sqrt(min(aspect, _MAX_CONSTANT_AREA_ASPECT))
    long, short = (stride * max(1, round(length / stride)) for length in (short * aspect, short))
    return Size(long, short) if size.width >= size.height else Size(short, long)


def compute_portrait_weight(size: Size) -> float:
    """Return the portrait prior's weight for an image of ``size``; the rest is the landscape's."""
    return min(max(0.5 + 0.5 * math.log(size.height / size.width, _PRIOR_ASPECT), 0), 1)


@lru_cache(maxsize=64)
def _compute_log_prior(weights: Weights, name: str, terms: _Terms, size: Size) -> Floats:
    """Blend the priors, shaped (map, orientation, row, column), for a grid of ``size``."""
    priors = weights.arrays[name]
    if not is_photo_only(weights):
        landscape, portrait = reduce(np.add, (weight * priors[index] for index, weight in terms))
        priors = landscape + compute_portrait_weight(size) * (portrait - landscape)
    log_prior: Floats = resize(priors - priors.max(), size)
    log_prior.flags.writeable = False
    return log_prior
