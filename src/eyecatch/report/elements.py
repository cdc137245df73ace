"""The boxes that a report measures in a design: the page's, the user's, or detected ones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from eyecatch._shared.types import Box
from eyecatch.prediction.saliency import Saliency
from eyecatch.report.designs import Element

DETECTED_KINDS = ("face", "text")
_MIN_SAME_ELEMENT_IOU = 0.7
_BUTTON_NAME = re.compile(r"(?<![a-z])(cta|button|btn|call to action)(?![a-z])", re.IGNORECASE)


def normalize_region_name(name: str) -> str:
    """Return ``name`` without differences of case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def compute_iou(first: Box, second: Box) -> float:
    """Return the area of the intersection of two boxes over that of their union."""
    width = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    height = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    intersection = max(width, 0) * max(height, 0)
    return intersection / (first.width * first.height + second.width * second.height - intersection)


def merge_elements(
    elements: Sequence[Element], regions: Sequence[tuple[str, Box]]
) -> list[Element]:
    """Return the user's ``regions``, then a page's ``elements``, with unique names.

    A region replaces an element with about the same box, and inherits its kind.
    """
    remaining, merged = list(elements), []
    for name, box in regions:
        element = Element(name, box, "button" if _BUTTON_NAME.search(name) else "region")
        for match in [e for e in remaining if not e.is_user_named]:
            if compute_iou(match.box, box) >= _MIN_SAME_ELEMENT_IOU:
                remaining.remove(element := match)
                break
        merged.append(element._replace(name=name, box=box, is_user_named=True))
    # A name that the user gave never gets a number because of a page's own text.
    merged += sorted(remaining, key=lambda element: not element.is_user_named)
    existing_names = {normalize_region_name(element.name) for element in merged}
    counts = Counter[str]()
    for index, element in enumerate(merged):
        counts[key := normalize_region_name(element.name)] += 1
        if counts[key] > 1:
            while f"{key} ({counts[key]})" in existing_names:
                counts[key] += 1
            merged[index] = element._replace(name=f"{element.name} ({counts[key]})")
    return merged


def detect_elements(saliency: Saliency) -> list[Element]:
    """Return the faces and the text blocks of an image, each numbered from the top."""
    detections = {"face": saliency.detect_faces(), "text": saliency.detect_text()}
    return [
        Element(f"{kind.capitalize()} {number}", box, kind)
        for kind, boxes in detections.items()
        for number, box in enumerate(sorted(boxes, key=lambda box: (box.y, box.x)), 1)
    ]
