"""Variants side by side: which regions correspond, and which differences exceed the noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from eyecatch._shared.types import Box
from eyecatch.report.analysis import Analysis, Measurement
from eyecatch.report.elements import DETECTED_KINDS, compute_iou, normalize_region_name

_MIN_DIFFERENCE = 0.001
_MIN_RELATIVE_DIFFERENCE = 0.05
_UNPAIRED_QUANTILES = (0.05, 0.95)
_POSITION_TOLERANCE = 2  # Pixels.
_MIN_ELEMENT_IOU = 0.3
_MIN_DETECTION_SIZE_IOU = 0.75
_MAX_DETECTION_DISTANCE = 0.02  # Of the screen's longer side.

type Verdict = Literal["more", "less", "no difference", "moved"]


class Difference(NamedTuple):
    """A region's share in one variant minus its share in another, with the range of that."""

    value: float
    low: float
    high: float
    verdict: Verdict
    """``moved``: the region is on different screens, so its shares are not comparable."""


@dataclass
class Row:
    """One region in each variant, with None where a variant lacks it."""

    cells: list[Measurement | None]

    @property
    def measurements(self) -> list[Measurement]:
        return [cell for cell in self.cells if cell]

    @property
    def name(self) -> str:
        return " / ".join(dict.fromkeys(cell.element.name for cell in self.measurements))

    @property
    def differences(self) -> list[Difference | None]:
        """Each variant's difference from the first."""
        baseline, *others = self.cells
        return [None] + [
            compute_difference(baseline, cell) if baseline and cell else None for cell in others
        ]

    @property
    def largest_change(self) -> float:
        """The largest absolute difference between two variants, or 0 if that is noise."""
        by_share = sorted(self.measurements, key=lambda cell: cell.share)
        differences = [compute_difference(by_share[0], by_share[-1]), *self.differences]
        return max(
            (abs(d.value) for d in differences if d and d.verdict in ("more", "less")), default=0
        )

    @property
    def has_moved(self) -> bool:
        """Whether the region is on different screens in the variants."""
        return not frozenset.intersection(*(cell.possible_screens for cell in self.measurements))


class Comparison(NamedTuple):
    """The variants of one viewport. ``main`` is the row of the main button, and leads ``rows``."""

    variants: Sequence[Analysis]
    rows: list[Row]
    main: Row | None


def compute_difference(baseline: Measurement, other: Measurement) -> Difference:
    """Return ``other`` minus ``baseline``, with its range under the perturbations.

    Where the region has the same position in both, a perturbation acts alike on both, so equally
    perturbed copies are compared. Otherwise the position is part of the noise, and all pairs are.
    """
    value = other.share - baseline.share
    differences = np.subtract.outer(other.shares, baseline.shares)
    if _have_same_position(baseline.element.box, other.element.box):
        low, high = differences.diagonal().min(), differences.diagonal().max()
    else:
        low, high = np.quantile(differences, _UNPAIRED_QUANTILES)
    low, high = min(float(low), value), max(float(high), value)
    verdict: Verdict = "more" if low > 0 else "less" if high < 0 else "no difference"
    tolerance = _MIN_RELATIVE_DIFFERENCE
    if not _is_declared(baseline):  # A detector's box varies too, and the share with it.
        tolerance += 2 * (1 - _compute_size_iou(baseline.element.box, other.element.box))
    if abs(value) < max(_MIN_DIFFERENCE, tolerance * max(baseline.share, other.share)):
        verdict = "no difference"
    if baseline.possible_screens.isdisjoint(other.possible_screens):
        verdict = "moved"
    return Difference(value, low, high, verdict)


def compare_variants(variants: Sequence[Analysis]) -> Comparison:
    """Match the regions of ``variants``: by name, then by position, then as the main button."""
    rows: list[Row] = []
    for index, variant in enumerate(variants):
        unmatched = list(variant.measurements)
        for score_match in _make_matchers(variants, variant):
            open_rows = [row for row in rows if row.cells[index] is None]
            for row in open_rows:
                first = row.measurements[0]
                scores = [score_match(first, measurement) for measurement in unmatched]
                if any(scores):
                    row.cells[index] = unmatched.pop(scores.index(max(scores)))
        for measurement in unmatched:
            # A detection in one photo has no counterpart in another.
            if variant.content_type == "design" or measurement.element.kind not in DETECTED_KINDS:
                rows.append(Row([measurement if v is variant else None for v in variants]))
    # A detection without a match shows a change in the detector's output, not in the design.
    rows = [r for r in rows if len(r.measurements) > 1 or _is_declared(r.measurements[0])]
    main_rows = [
        r
        for r in rows
        if any(c and c is v.main_button for c, v in zip(r.cells, variants, strict=True))
    ]
    main = max(
        main_rows, default=None, key=lambda r: sum(m.element.prominence for m in r.measurements)
    )
    rows.sort(key=lambda row: _get_sort_key(row, main))
    return Comparison(variants, rows, main)


def _have_same_position(first: Box, second: Box) -> bool:
    """Return whether the boxes share their start, center or end along each axis."""
    starts, lengths = np.subtract(first, second).reshape(2, 2)
    offsets = np.abs([starts, starts + lengths / 2, starts + lengths])
    return bool((offsets.min(axis=0) <= _POSITION_TOLERANCE).all())


def _compute_size_iou(first: Box, second: Box) -> float:
    return compute_iou(first, second._replace(x=first.x, y=first.y))


def _is_declared(measurement: Measurement) -> bool:
    return measurement.element.kind not in DETECTED_KINDS


def _get_sort_key(row: Row, main: Row | None) -> tuple[bool, int, float]:
    cells = row.measurements
    return row is not main, min(c.screen_index for c in cells), -max(c.share for c in cells)


def _make_matchers(
    variants: Sequence[Analysis], variant: Analysis
) -> list[Callable[[Measurement, Measurement], float]]:
    """Return functions, the most reliable first, that score two regions; 0 is no match."""
    main_buttons = [other.main_button for other in variants]
    max_distance = _MAX_DETECTION_DISTANCE * max(variant.screens[0].box[2:])

    def match_name(first: Measurement, second: Measurement) -> float:
        names = {normalize_region_name(m.element.name) for m in (first, second)}
        return len(names) == 1 and _is_declared(first) and _is_declared(second)

    def match_position(first: Measurement, second: Measurement) -> float:
        a, b = first.element, second.element
        if a.kind != b.kind or a.is_user_named or b.is_user_named:
            return 0
        if _is_declared(first):
            return iou if (iou := compute_iou(a.box, b.box)) >= _MIN_ELEMENT_IOU else 0
        size_iou = _compute_size_iou(a.box, b.box)
        distance = math.dist(a.box[:2], b.box[:2])
        return size_iou >= _MIN_DETECTION_SIZE_IOU and max(max_distance - distance, 0)

    def match_main_button(first: Measurement, second: Measurement) -> float:
        return second is variant.main_button and any(first is main for main in main_buttons)

    return [match_name, match_position, match_main_button]
