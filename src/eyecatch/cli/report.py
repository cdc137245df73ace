"""``eyecatch report``."""

from pathlib import Path
from typing import Any

import click

from eyecatch._shared.geometry import parse_size
from eyecatch.cli.options import (
    FILE,
    aspect_option,
    content_type_option,
    make_parser_callback,
    model_option,
    overwrite_option,
    resolve_model,
)


def parse_min_shares(
    _ctx: click.Context, _param: click.Parameter, texts: tuple[str, ...]
) -> dict[str, float]:
    """Parse each ``NAME=0.05`` or ``NAME=5%``. Of two minimums for a name, both must hold."""
    min_shares: dict[str, float] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        try:
            share = float(value[:-1]) / 100 if value.endswith("%") else float(value)
        except ValueError:
            share = -1
        if not name or not 0 <= share <= 1:
            raise click.BadParameter(
                f"expected a name and a share from 0 to 1, like Buy=0.05 or Buy=5%, not {text!r}"
            )
        min_shares[name] = max(share, min_shares.get(name, 0))
    return min_shares


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--output", "-o", type=FILE, help="The .html, .pdf, .json or .csv file to write.")
@click.option(
    "--viewport",
    "viewports",
    multiple=True,
    metavar="WxH",
    callback=make_parser_callback(parse_size),
    help="The window in which a page or a long screenshot is seen. Repeatable.  "
    "[default: 1440x900 for a page; assumed from a screenshot's width]",
)
@click.option(
    "--regions",
    type=FILE,
    help="Boxes to measure: a JSON or CSV file of name, x, y, width and height.",
)
@click.option(
    "--min-share",
    "min_shares",
    multiple=True,
    metavar="NAME=SHARE",
    callback=parse_min_shares,
    help='Exit 1 unless this region, or "main button", gets this share in each input. Repeatable.',
)
@click.option("--json", "print_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--csv", "table", type=FILE, help="Also write the figures as a CSV table.")
@aspect_option(help="A crop to preview, in place of a photo's usual five. Repeatable.")
@click.option("--title", default="Attention report", help="The report's title.")
@model_option
@content_type_option
@overwrite_option
def run_report(
    inputs: tuple[str, ...], output: Path | None, print_json: bool, **options: Any
) -> None:
    """Measure where attention goes in designs, and compare variants.

    An INPUT is an image, a directory of images, an HTML file, a URL, a PDF or an SVG.
    """
    if not (output or print_json or options["table"] or options["min_shares"]):
        raise click.UsageError("give --output (such as -o report.html), --json or --min-share")
    from eyecatch.report.export import format_json
    from eyecatch.report.findings import summarize_comparison
    from eyecatch.report.pipeline import create_report, list_failures

    resolve_model(options["model"], options["content_type"])  # Rejects an inapplicable option.
    report = create_report(inputs, output, **options)
    lines = [f"Warning: {a.label}: {text}" for a in report.analyses for text in a.design.warnings]
    for comparison in report.comparisons:
        viewport = comparison.variants[0].design.viewport
        prefix = (
            f"{viewport.width}x{viewport.height}: "
            if viewport and len(report.comparisons) > 1
            else ""
        )
        lines.append(f"{prefix}{summarize_comparison(comparison).headline}.")
    lines += [check.message for check in report.checks if check.passed]
    failures = list_failures(report)
    for line in (*lines, *(f"Error: {failure}" for failure in failures)):
        click.echo(line, err=True)
    if print_json:
        click.echo(format_json(report), nl=False)
    elif output and report.analyses:
        click.echo(output)
    if failures:
        raise click.exceptions.Exit(1)
