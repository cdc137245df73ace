"""Dividing a long page into screens, and joining the screens' results."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from eyecatch._shared.geometry import Numbers, clip_box, parse_box
from eyecatch._shared.types import Box, Floats, Size
from eyecatch.errors import InputError
from eyecatch.prediction.regions import Region
from eyecatch.zoo.model import Detections

if TYPE_CHECKING:
    from eyecatch.prediction.saliency import Saliency

MAX_SCREENS = 500

_PHONE, _TABLET, _DESKTOP = Size(390, 844), Size(768, 1024), Size(1440, 900)
# The widths, in device pixels, of screenshots from common devices.
_PHONE_WIDTHS = {720, 750, 780, 786, 824, 828, 860, 1080, 1125, 1170, 1179, 1206, 1242, 1284, 1290}
_TABLET_WIDTHS = {768, 810, 820, 834, 1620, 1640, 1668}
_DESKTOP_WIDTHS = {1280, 1366, 1440, 1920, 2560, 2880}
_MAX_PHONE_WIDTH = 640
_MAX_SINGLE_VIEW_RATIO = 2.4  # No phone screen or common poster has more height per width.
_POSTER_RATIOS = (1, 5 / 4, 4 / 3, math.sqrt(2), 3 / 2, 16 / 9)


class Screen(NamedTuple):
    """One viewport of a page, analyzed as an image of its own.

    Attributes
    ----------
    box
        Its position in the page.
    saliency
        Its own result, whose coordinates start at its top left.

    Examples
    --------
    >>> page = eyecatch.predict("photo.jpg", viewport="1600x800")
    >>> [screen.box.y for screen in page.screens]
    [0, 256]
    """

    box: Box
    saliency: Saliency

    def region(self, box: Numbers) -> Region:
        """Measure ``box``, given in the page's pixels, as a share of this screen's attention."""
        x, y, width, height = parse_box(box)
        region = self.saliency.region((x, y - self.box.y, width, height))
        return region._replace(box=region.box._replace(y=region.box.y + self.box.y))


def guess_viewport(size: Size) -> Size | None:
    """Return the viewport in which a design of ``size`` scrolls, or None if it is seen whole."""
    ratio = size.height / size.width
    if size.width in _DESKTOP_WIDTHS and 0.95 < ratio <= _MAX_SINGLE_VIEW_RATIO:
        is_poster = any(math.isclose(ratio, other, rel_tol=0.003) for other in _POSTER_RATIOS)
        return None if is_poster else _DESKTOP
    if ratio <= _MAX_SINGLE_VIEW_RATIO or size.width < 300:
        return None
    if size.width <= _MAX_PHONE_WIDTH or size.width in _PHONE_WIDTHS:
        return _PHONE
    return _TABLET if size.width in _TABLET_WIDTHS else _DESKTOP


def split_into_screens(size: Size, viewport: Size) -> list[Box]:
    """Return the screens from top to bottom. As in a browser, the last ends with the page."""
    height = min(max(1, round(size.width * viewport.height / viewport.width)), size.height)
    if (count := math.ceil(size.height / height)) > MAX_SCREENS:
        raise InputError(
            f"a {size.width}x{size.height} page has {count} screens at viewport "
            f"{viewport.width}x{viewport.height}, and the limit is {MAX_SCREENS}"
        )
    tops = (min(top, size.height - height) for top in range(0, size.height, height))
    return [Box(0, top, size.width, height) for top in tops]


def find_screen(screens: Sequence[Screen], box: Numbers, size: Size) -> Screen:
    """Return the first of the screens that hold the most rows of ``box``."""
    _, top, _, bottom = clip_box(parse_box(box), size).to_corners()
    return max(
        screens, key=lambda screen: min(bottom, screen.box.to_corners()[3]) - max(top, screen.box.y)
    )


def stack_grids(screens: Sequence[Screen], grids: Sequence[Floats]) -> Floats:
    """Join equally shaped grids, one for each screen, into one that covers the page."""
    row_count = len(grids[0])
    new_height = screens[-1].box.y - screens[-2].box.y
    new_row_count = round(row_count * new_height / screens[-1].box.height)
    return np.vstack([*grids[:-1], grids[-1][row_count - new_row_count :]])


def merge_detections(screens: Sequence[Screen]) -> Detections:
    """Join the screens' detections. Where two screens overlap, the earlier one's are used."""
    page_height = screens[-1].box.to_corners()[3]
    detections = [screen.saliency.detections for screen in screens]
    faces: list[Floats] = []
    text: list[Floats] = []
    covered_height = 0
    for (box, _), screen_detections in zip(screens, detections, strict=True):
        for merged, boxes in ((faces, screen_detections.faces), (text, screen_detections.text)):
            boxes = boxes * (1, box.height, 1, box.height) + (0, box.y, 0, box.y)
            is_new = boxes[:, 1::2].mean(axis=1) >= covered_height
            merged.append(boxes[is_new] / (1, page_height, 1, page_height))
        covered_height = box.y + box.height
    # A page's main object is that of its first screen.
    first_grid = detections[0].object_grid
    object_grid = stack_grids(screens, [first_grid, *[0 * first_grid] * (len(screens) - 1)])
    return Detections(np.vstack(faces), np.vstack(text), object_grid)
