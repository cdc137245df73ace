"""Everything that a report measures in one design."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from eyecatch._shared.geometry import clip_box
from eyecatch._shared.types import Box, ContentType, Size
from eyecatch.errors import InputError, ModelError
from eyecatch.io.images import open_image
from eyecatch.io.lazy_image import LazyImage
from eyecatch.prediction.inference import predict
from eyecatch.prediction.regions import Region
from eyecatch.prediction.saliency import Saliency
from eyecatch.prediction.screens import Screen
from eyecatch.report.designs import Design, Element
from eyecatch.report.elements import DETECTED_KINDS, detect_elements, merge_elements
from eyecatch.report.focus import compute_focus_score, compute_half_area
from eyecatch.report.sensitivity import sample_shares
from eyecatch.report.views import Views, render_views
from eyecatch.zoo.gaze import Gaze
from eyecatch.zoo.model import Model

_HOT_SPOT_COUNT = 6
_FIXATION_COUNT = 5
_FIXATION_TOLERANCE = 0.015  # Of the screen's longer side.


@dataclass(frozen=True, eq=False)
class Measurement:
    """The attention on one element, as a share of the screen that shows the most of it."""

    element: Element
    screen_index: int
    shares: tuple[float, ...]
    """The share in the design as it is, then under each small shift and rescaling."""
    possible_screens: frozenset[int]
    """The values of ``screen_index`` under the same perturbations."""
    lift: float
    first_second_share: float | None

    @property
    def share(self) -> float:
        return self.shares[0]

    @property
    def low(self) -> float:
        return min(self.shares)

    @property
    def high(self) -> float:
        return max(self.shares)


class ScreenAnalysis(NamedTuple):
    """One screen's box and hot spots, in the page's pixels."""

    box: Box
    hot_spots: list[Region]


class Fixation(NamedTuple):
    """A point of the likely viewing order, with the smallest element there."""

    x: int
    y: int
    element: Element | None


@dataclass(frozen=True, eq=False)
class Analysis:
    """One design's measurements and JPEG views. It holds no decoded image."""

    design: Design
    size: Size
    content_type: ContentType
    duration: int | None
    """The viewing time in seconds, for a model that has one."""
    screens: list[ScreenAnalysis]
    measurements: list[Measurement]
    outside_names: list[str]
    """The user's regions that lie outside this design."""
    viewing_order: list[Fixation]
    half_area: float
    focus_score: int | None
    views: Views | None

    @property
    def label(self) -> str:
        return self.design.label

    @property
    def main_button(self) -> Measurement | None:
        """The most prominent button: on the first screen, and named by the user, if one is."""
        return max(
            (m for m in self.measurements if m.element.kind == "button"),
            key=lambda m: (0 in m.possible_screens, m.element.is_user_named, m.element.prominence),
            default=None,
        )


def analyze_design(
    design: Design,
    regions: Sequence[tuple[str, Box]],
    model: Model,
    aspects: Sequence[str] = (),
    *,
    include_views: bool = True,
) -> Analysis:
    """Measure the user's ``regions`` and the design's elements; without either, detected ones."""
    image = open_image(design.image)
    if design.is_rendered and getattr(model, "content_type", None) == "auto":
        with suppress(ModelError):  # Weights without a design network.
            model = model.for_content_type("design")
    saliency = predict(image, model, viewport=design.viewport)
    if saliency.has_detector and getattr(model, "content_type", None) == "auto":
        # The design and its perturbed copies get one content type, and no blend of two.
        model = model.for_content_type(saliency.content_type)
        saliency = predict(image, model, viewport=design.viewport)
    elements, outside_names = [], []
    candidates = merge_elements(design.elements, regions)
    for element in candidates or (detect_elements(saliency) if saliency.has_detector else []):
        try:
            elements.append(element._replace(box=clip_box(element.box, image.size)))
        except InputError:
            outside_names += [element.name] * element.is_user_named
    duration, first_second = None, None
    if isinstance(model, Gaze) and model.content_type == "design":
        duration = model.duration
        first_second = predict(
            image, replace(model, duration=1), viewport=saliency.screens[0].box[2:]
        )
    first_screen = saliency.screens[0]
    half_area = compute_half_area(first_screen.saliency)
    has_signal = bool(first_screen.saliency.grid.any())
    detected = [element.box for element in elements if element.kind in DETECTED_KINDS]
    analysis = Analysis(
        design,
        image.size,
        saliency.content_type,
        duration,
        [ScreenAnalysis(screen.box, _find_hot_spots(screen)) for screen in saliency.screens],
        _measure_elements(image, model, saliency, first_second, elements),
        outside_names,
        _predict_viewing_order(first_screen.saliency, elements) if has_signal else [],
        half_area,
        compute_focus_score(half_area, model) if has_signal else None,
        render_views(saliency, first_second, detected, aspects) if include_views else None,
    )
    image.release()
    return analysis


def _measure_elements(
    image: LazyImage,
    model: Model,
    saliency: Saliency,
    first_second: Saliency | None,
    elements: Sequence[Element],
) -> list[Measurement]:
    screen_boxes = [screen.box for screen in saliency.screens]
    samples = sample_shares(
        image,
        screen_boxes,
        [element.box for element in elements],
        lambda copy: predict(copy, model, viewport=copy.shape[1::-1]),
    )
    measurements = []
    for element, shares, indices in zip(elements, *(array.T for array in samples), strict=True):
        screen = saliency.find_screen(element.box)
        index = screen_boxes.index(screen.box)
        _, share, lift = screen.region(element.box)
        all_shares = (share, *shares.clip(0, 1).tolist())
        early_share = (
            first_second.screens[index].region(element.box).share if first_second else None
        )
        possible_screens = frozenset({index, *indices[indices >= 0].tolist()})
        measurements.append(
            Measurement(element, index, all_shares, possible_screens, lift, early_share)
        )
    return measurements


def _find_hot_spots(screen: Screen) -> list[Region]:
    spots = screen.saliency.regions(_HOT_SPOT_COUNT)
    return [spot._replace(box=spot.box._replace(y=spot.box.y + screen.box.y)) for spot in spots]


def _predict_viewing_order(saliency: Saliency, elements: Sequence[Element]) -> list[Fixation]:
    tolerance = _FIXATION_TOLERANCE * max(saliency.size)
    by_area = sorted(elements, key=lambda element: element.box.width * element.box.height)

    def find_element(x: int, y: int) -> Element | None:
        for margin in (0, tolerance):
            for element in by_area:
                left, top, right, bottom = element.box.to_corners()
                if left - margin <= x < right + margin and top - margin <= y < bottom + margin:
                    return element
        return None

    points = saliency.predict_scanpath(fixation_count=_FIXATION_COUNT).astype(int).tolist()
    return [Fixation(x, y, find_element(x, y)) for x, y in points]
