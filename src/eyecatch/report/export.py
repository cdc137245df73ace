"""A report, and its HTML, PDF, JSON and CSV forms."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eyecatch._shared.types import Box
from eyecatch._shared.version import __version__
from eyecatch.errors import EyecatchError
from eyecatch.io.tables import format_csv
from eyecatch.prediction import rendering
from eyecatch.report import findings
from eyecatch.report.analysis import Analysis, Measurement
from eyecatch.report.browser import convert_to_pdf
from eyecatch.report.checks import Check
from eyecatch.report.comparison import Comparison
from eyecatch.report.findings import summarize_comparison
from eyecatch.report.templates import render_html

_JSON_VERSION = 1
_CSV_COLUMNS = (
    *("image", "kind", "name", "x", "y", "width", "height", "share", "lift"),
    *("screen", "share_low", "share_high", "first_second_share", "element"),
)


@dataclass(frozen=True)
class Report:
    """The analyses in input order, their comparison per viewport, and the checks and errors."""

    title: str
    model_name: str
    analyses: list[Analysis]
    comparisons: list[Comparison]
    checks: list[Check]
    errors: list[EyecatchError]
    """Of the inputs that were left out."""


def format_html(report: Report) -> bytes:
    """Return one self-contained page, which loads nothing and runs no script."""
    filters: dict[str, Callable[..., Any]] = {
        "css_position": _format_css_position,
        "percent": findings.format_share,
        "points": findings.format_points,
        "position": findings.describe_position,
        "letters": _format_letters,
        "summarize": summarize_comparison,
    }
    heat_colors: Any = rendering.HEAT_PALETTE[::8].tolist()
    return render_html(
        "report/report.html",
        filters,
        report=report,
        version=__version__,
        heat_colors=[f"rgb({r} {g} {b}/{alpha / 255:.2f})" for r, g, b, alpha in heat_colors],
        contours=rendering.CONTOURS,
    )


def format_json(report: Report) -> bytes:
    """Return every figure as JSON. ``docs/reports.md`` describes the fields."""
    content = {
        "version": _JSON_VERSION,
        "model": report.model_name,
        "comparisons": list(map(_serialize_comparison, report.comparisons)),
        "images": list(map(_serialize_analysis, report.analyses)),
        "checks": [
            {
                "image": check.analysis.label,
                "name": check.name,
                "min_share": check.min_share,
                "share": _round_share(check.measurement.share if check.measurement else None),
                "passed": check.passed,
            }
            for check in report.checks
        ],
        "errors": list(map(str, report.errors)),
    }
    return f"{json.dumps(content, indent=2)}\n".encode()


def format_table(report: Report) -> bytes:
    """Return CSV with a row for each region and each hot spot."""
    rows: list[tuple[object, ...]] = []
    for image in map(_serialize_analysis, report.analyses):
        for kind, entries in (("region", image["regions"]), ("hot spot", image["hot_spots"])):
            rows += (
                (
                    *(image["image"], kind, entry["name"], *entry["box"]),
                    *(entry["share"], entry["lift"], entry["screen"]),
                    *entry.get("range", (None, None)),
                    *(entry.get("first_second_share"), entry.get("kind")),
                )
                for entry in entries
            )
    return format_csv(_CSV_COLUMNS, rows)


FORMATTERS: dict[str, Callable[[Report], bytes]] = {
    ".html": format_html,
    ".htm": format_html,
    ".pdf": lambda report: convert_to_pdf(format_html(report)),
    ".json": format_json,
    ".csv": format_table,
}


def _serialize_analysis(analysis: Analysis) -> dict[str, Any]:
    main_button = analysis.main_button
    return {
        "image": analysis.label,
        "input": analysis.design.source,
        "size": analysis.size,
        "scale": analysis.design.scale,
        "content_type": analysis.content_type,
        "viewport": analysis.design.viewport or analysis.screens[0].box[2:],
        "screens": [screen.box for screen in analysis.screens],
        "main_button": main_button.element.name if main_button else None,
        "focus_score": analysis.focus_score,
        "half_area": round(analysis.half_area, 4),
        "viewing_order": [
            {"x": x, "y": y, "region": element.name if element else None}
            for x, y, element in analysis.viewing_order
        ],
        "regions": list(map(_serialize_measurement, analysis.measurements)),
        "regions_outside": analysis.outside_names,
        "hot_spots": [
            {
                "name": name,
                "box": box,
                "screen": number,
                "share": _round_share(share),
                "lift": round(lift, 2),
            }
            for number, screen in enumerate(analysis.screens, 1)
            for name, (box, share, lift) in enumerate(screen.hot_spots, 1)
        ],
        "warnings": analysis.design.warnings,
    }


def _serialize_measurement(measurement: Measurement) -> dict[str, Any]:
    return {
        "name": measurement.element.name,
        "kind": measurement.element.kind,
        "box": measurement.element.box,
        "screen": measurement.screen_index + 1,
        "share": _round_share(measurement.share),
        "range": [_round_share(measurement.low), _round_share(measurement.high)],
        "first_second_share": _round_share(measurement.first_second_share),
        "lift": round(measurement.lift, 2),
    }


def _serialize_comparison(comparison: Comparison) -> dict[str, Any]:
    finding = summarize_comparison(comparison)
    labels = [variant.label for variant in comparison.variants]
    return {
        "images": labels,
        "headline": finding.headline,
        "details": finding.details,
        "main_button": comparison.main.name if comparison.main else None,
        "winner": finding.winner.label if finding.winner else None,
        "regions": [
            {
                "name": row.name,
                "shares": [_round_share(cell.share if cell else None) for cell in row.cells],
                "differences": [
                    {
                        "image": label,
                        "difference": _round_share(difference.value),
                        "range": [_round_share(difference.low), _round_share(difference.high)],
                        "verdict": difference.verdict,
                    }
                    for label, difference in zip(labels, row.differences, strict=True)
                    if difference
                ],
            }
            for row in comparison.rows
            if len(labels) > 1
        ],
    }


def _round_share(share: float | None) -> float | None:
    return None if share is None else round(share, 6)


def _format_letters(index: int) -> str:
    """Return A to Z, then AA, AB and so on, for an index from 0."""
    prefix = _format_letters(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("A") + index % 26)


def _format_css_position(box: Box, screen: Box) -> str:
    """Return the CSS that positions the part of ``box`` on ``screen`` over that screen's image."""
    top = max(box.y - screen.y, 0)
    height = min(box.y + box.height - screen.y, screen.height) - top
    lengths = {"left": box.x, "top": top, "width": box.width, "height": height}
    sides = zip(lengths.items(), screen[2:] * 2, strict=True)
    return ";".join(f"{name}:{length / side:.2%}" for (name, length), side in sides)
