"""A report's conclusions in plain words, and the number formats that they use."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from eyecatch._shared.types import Box
from eyecatch.report.analysis import Analysis, Measurement
from eyecatch.report.comparison import Comparison, Row, compute_difference
from eyecatch.report.elements import DETECTED_KINDS

_MAX_LISTED_NAMES = 3


class Finding(NamedTuple):
    """The conclusion about one design, or about the variants of one viewport."""

    headline: str
    details: list[str]
    winner: Analysis | None = None
    """The variant that gives the main button more attention than all others, beyond noise."""


def format_share(share: float) -> str:
    """Format a share as a percentage of two significant digits, down to 0.001%."""
    return "<0.001%" if 0 < share < 1e-5 else f"{_format_number(share * 100)}%"


def format_points(difference: float) -> str:
    """Format a difference of shares as signed percentage points."""
    text = _format_number(abs(difference) * 100, max_decimals=2)
    return "0" if not float(text) else ("+" if difference > 0 else "\N{MINUS SIGN}") + text


def describe_scope(analysis: Analysis, screen_index: int) -> str:
    """Return what a share on that screen is a share of."""
    if len(analysis.screens) == 1:
        return "the attention"
    return (
        f"the attention on {f'screen {screen_index + 1}' if screen_index else 'the first screen'}"
    )


def describe_position(point: Sequence[float], screen: Box) -> str:
    """Return the ninth of the first screen that ``point`` lies in, such as ``top left``."""
    column, row = (min(int(3 * v / side), 2) for v, side in zip(point[:2], screen[2:], strict=True))
    words = ("top", "", "bottom")[row], ("left", "", "right")[column]
    return " ".join(filter(None, words)) or "center"


def summarize_comparison(comparison: Comparison) -> Finding:
    """Return the conclusion that leads the report."""
    labels = [variant.label for variant in comparison.variants]
    if len(labels) == 1:
        return _summarize_design(comparison.variants[0])
    others = [row for row in comparison.rows if row is not comparison.main]
    shared = [row for row in others if len(row.measurements) > 1]
    changed = [row for row in shared if row.largest_change or row.has_moved]
    changed.sort(key=lambda row: -row.largest_change)
    if comparison.main:
        finding = _summarize_row(comparison, comparison.main, "the main button, “{}”,")
    elif changed:
        finding = _summarize_row(comparison, changed.pop(0), "“{}”")._replace(winner=None)
    elif shared:
        headline = f"No difference between {_join_words(labels)}"
        finding = Finding(headline, ["No region that they share differs by more than noise."])
    else:
        hint = "They have no region in common; name some with --regions to compare them."
        return Finding(f"{len(labels)} images, side by side", [hint])
    if changed:
        finding.details.append(f"Also changed, beyond noise: {_join_names(changed)}.")
    elif shared and comparison.main:
        finding.details.append("No other region differs by more than noise.")
    if incomplete := [row for row in others if None in row.cells]:
        finding.details.append(f"Not in every variant: {_join_names(incomplete)}.")
    return finding


def _summarize_design(analysis: Analysis) -> Finding:
    first_screen = (m for m in analysis.measurements if m.screen_index == 0)
    top = max(first_screen, key=lambda measurement: measurement.share, default=None)
    hot_spots, screen_index = analysis.screens[0].hot_spots, 0
    if main := analysis.main_button:
        subject, share, lift = f"The main button, “{main.element.name}”,", main.share, main.lift
        screen_index = main.screen_index
    # Detected regions may all lie away from the attention.
    elif top and (top.element.is_user_named or top.lift >= 1 or not hot_spots):
        subject, share, lift = f"“{top.element.name}”", top.share, top.lift
        if top.element.kind in DETECTED_KINDS:
            x, y, width, height = top.element.box
            position = describe_position((x + width / 2, y + height / 2), analysis.screens[0].box)
            subject = f"The {top.element.kind} at the {position}"
    elif hot_spots:
        subject, (_, share, lift) = "The strongest hot spot", hot_spots[0]
    else:
        return Finding("Nothing stands out in this image", [])
    details = [f"That is {lift:.1f} times what its size alone would earn."]
    if top and main and top is not main:
        amount = f"{format_share(top.share)} of {describe_scope(analysis, 0)}"
        details.append(f"“{top.element.name}” gets the most: {amount}.")
    elif top and top.share == share and len(analysis.measurements) > 1:
        details.append("No other region gets more.")
    amount = f"{format_share(share)} of {describe_scope(analysis, screen_index)}"
    return Finding(f"{subject} gets {amount}", details)


def _summarize_row(comparison: Comparison, row: Row, template: str) -> Finding:
    pairs = [(v, cell) for v, cell in zip(comparison.variants, row.cells, strict=True) if cell]
    pairs.sort(key=lambda pair: (min(pair[1].possible_screens), -pair[1].share))
    subject = template.format(row.name)
    (leader, best), *others = pairs
    if not others:
        return Finding(
            f"Only {leader.label} has {subject.rstrip(',')}", [_describe_share(*pairs[0]) + "."]
        )
    runner_up, second = others[0]
    difference = compute_difference(second, best)
    if difference.verdict == "moved":
        detail = (
            f"It is on screen {best.screen_index + 1} there, and on screen "
            f"{second.screen_index + 1} in {runner_up.label}."
        )
        return Finding(f"{leader.label} shows {subject} on an earlier screen", [detail], leader)
    against = f"{format_share(second.share)} in {runner_up.label}"
    shares = f"{_describe_share(leader, best)}, against {against}."
    extent = (
        f"{format_points(difference.value)} points (range {format_points(difference.low)} "
        f"to {format_points(difference.high)})"
    )
    if difference.verdict == "more":
        headline = (
            f"{leader.label} gives {subject} {'more' if len(others) == 1 else 'the most'} attention"
        )
        return Finding(
            headline, [shares, f"The difference, {extent}, is larger than noise."], leader
        )
    tied = [
        variant.label
        for variant, cell in zip(comparison.variants, row.cells, strict=True)
        if cell and compute_difference(cell, best).verdict == "no difference"
    ]
    opening = "No difference" if len(tied) == len(pairs) else "No clear winner"
    headline = f"{opening}: {subject} gets about the same attention in {_join_words(tied)}"
    return Finding(headline, [shares, f"That gap, {extent}, is within noise."])


def _describe_share(analysis: Analysis, measurement: Measurement) -> str:
    scope = describe_scope(analysis, measurement.screen_index)
    return f"It gets {format_share(measurement.share)} of {scope} in {analysis.label}"


def _join_names(rows: list[Row]) -> str:
    return _join_words([f"“{row.name}”" for row in rows])


def _join_words(words: list[str]) -> str:
    if len(words) > _MAX_LISTED_NAMES:
        words = [*words[:_MAX_LISTED_NAMES], f"{len(words) - _MAX_LISTED_NAMES} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _format_number(value: float, max_decimals: int = 3) -> str:
    if not value:
        return "0"
    decimals = 1 - math.floor(math.log10(float(f"{value:.2g}")))
    return f"{value:.{min(max(decimals, 0), max_decimals)}f}"
