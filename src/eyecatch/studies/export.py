"""A report as a self-contained HTML page, and as JSON."""

import json
from dataclasses import asdict
from typing import Any

from eyecatch._shared.version import __version__
from eyecatch.io.encode import encode_image
from eyecatch.report.templates import render_html
from eyecatch.studies import records
from eyecatch.studies.data import load_published_values
from eyecatch.studies.records import Cells, Claim, Figure, Report, Section, Table

FORMAT_VERSION = 1


def format_html(report: Report) -> bytes:
    """Return a page with the claims, and then each experiment's tables and figures."""
    filters = {
        "jpeg": lambda image: encode_image(image, "jpg", quality=90),
        "kind": lambda part: type(part).__name__,
    }
    paper = load_published_values(report.paper)
    context = {"report": report, "paper": paper, "records": records, "version": __version__}
    return render_html("studies/page.html", filters, **context)


def format_json(report: Report) -> bytes:
    """Return the page's content, except the images, as JSON."""
    record = {"format": FORMAT_VERSION, "eyecatch": __version__, **vars(report)}
    record |= {"rules": records.RULES, "sections": list(map(_serialize_section, report.sections))}
    record["tally"] = report.count_verdicts()
    return json.dumps(record, indent=1).encode() + b"\n"


def _serialize_section(section: Section) -> dict[str, Any]:
    parts = section.parts
    tables = {part.title: part.rows for part in parts if isinstance(part, Table)}
    return {
        "title": section.title,
        "skipped": section.skipped or None,
        "text": [part for part in parts if isinstance(part, str)],
        "tables": {
            t: {n: _serialize_row(r) for n, r in rows.items()} for t, rows in tables.items()
        },
        "figures": [part.caption for part in parts if isinstance(part, Figure)],
        "claims": [asdict(part) for part in parts if isinstance(part, Claim)],
    }


def _serialize_row(cells: Cells) -> dict[str, object]:
    row: dict[str, object] = dict(cells)
    for column, cell in cells.items():
        if not isinstance(cell, str):
            fields = zip(("ours", "published", "interval", "gap"), (*cell, cell.gap), strict=True)
            row[column] = {key: value for key, value in fields if value is not None}
    return row
