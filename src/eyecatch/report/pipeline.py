"""A report from start to end: check the arguments, load, analyze, compare and write."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from eyecatch._shared.geometry import Numbers, parse_aspect, parse_box, parse_size
from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import ContentType, PathLike, Size
from eyecatch.errors import EyecatchError, InputError, OutputError
from eyecatch.io.images import ImageSource, open_image
from eyecatch.io.outputs import check_outputs, check_suffix, write_output
from eyecatch.report.analysis import Analysis, analyze_design
from eyecatch.report.checks import run_checks
from eyecatch.report.comparison import compare_variants
from eyecatch.report.designs import (
    HTML_SUFFIXES,
    Design,
    find_sources,
    is_web_page,
    load_designs,
    remove_credentials,
)
from eyecatch.report.export import FORMATTERS, Report, format_html
from eyecatch.report.named_regions import NamedRegion, find_sum_row, read_regions
from eyecatch.zoo.adjusted import get_model_label
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

DEFAULT_TITLE = "Attention report"
_GENERATOR_TAG = b'<meta name="generator" content="eyecatch '


def write_report(
    inputs: Sequence[PathLike] | PathLike,
    output: PathLike,
    *,
    model: ModelLike = DEFAULT_MODEL,
    regions: PathLike | None = None,
    table: PathLike | None = None,
    aspects: Sequence[str] = (),
    title: str = DEFAULT_TITLE,
    viewports: Sequence[Numbers] = (),
    min_shares: Mapping[str, float] | None = None,
    overwrite: bool = False,
) -> list[EyecatchError]:
    """Write an attention report. Several inputs are compared as variants of one design.

    Parameters
    ----------
    inputs
        Image files, directories of images, HTML files, URLs, PDF files or SVG files.
    output
        The ``.html``, ``.pdf``, ``.json`` or ``.csv`` file to write.
    model
        A model name, a weights file or a model object.
    regions
        A JSON or CSV file of named boxes to measure.
    table
        A ``.csv`` file for the figures, in addition to ``output``.
    aspects
        Aspect ratios of the crop previews, such as ``"16:9"``.
    title
        The report's title.
    viewports
        Window sizes, such as ``["1440x900", (390, 844)]``. A web page is analyzed at each.
    min_shares
        The minimum share, from 0 to 1, of each named region in every design.
    overwrite
        Whether to replace a file that eyecatch did not write.

    Returns
    -------
    list of EyecatchError
        An error for each input that was left out, and for each minimum share that was missed.

    Raises
    ------
    InputError
        If an argument or a region is invalid, or there are more than 200 images and pages.
    OutputError
        If an output has an unknown suffix, is an input, or cannot be written.
    MissingExtraError
        If web pages or PDF output lack the ``browser`` extra or Chromium.

    Examples
    --------
    >>> write_report("photo.jpg", "report.html")
    []
    """
    report = create_report(
        inputs,
        output,
        model=model,
        regions=regions,
        table=table,
        aspects=aspects,
        title=title,
        viewports=viewports,
        min_shares=min_shares,
        overwrite=overwrite,
    )
    return list_failures(report)


def render_report(
    variants: Sequence[tuple[str, ImageSource, Sequence[tuple[str, Numbers]]]],
    *,
    model: ModelLike = DEFAULT_MODEL,
    viewport: Numbers | None = None,
    title: str = DEFAULT_TITLE,
) -> bytes:
    """Return the HTML report of images in memory. It writes no file and starts no browser.

    Parameters
    ----------
    variants
        For each variant: its label, its image, and its regions as (name, box) pairs.
    model
        A model name, a weights file or a model object.
    viewport
        The window size in which a long screenshot is seen.
    title
        The report's title.

    Returns
    -------
    bytes
        A self-contained page in UTF-8.

    Raises
    ------
    InputError
        If there is no variant, or an image or a box is invalid.

    Examples
    --------
    >>> render_report([("Portrait", "photo.jpg", [("Face", (170, 60, 110, 130))])])[:15]
    b'<!doctype html>'
    """
    if not variants:
        raise InputError("a report needs at least one variant")
    viewport_size = None if viewport is None else parse_size(viewport)
    resolved_model = get_model(model)
    analyses = [
        analyze_design(
            Design(label, image, viewport_size, label=label),
            [(name, parse_box(box)) for name, box in regions],
            resolved_model,
        )
        for label, image, regions in variants
    ]
    comparisons = [compare_variants(analyses)]
    return format_html(Report(title, get_model_label(model), analyses, comparisons, [], []))


def create_report(
    inputs: Sequence[PathLike] | PathLike,
    output: PathLike | None,
    *,
    model: ModelLike,
    regions: PathLike | None,
    table: PathLike | None,
    aspects: Sequence[str],
    title: str,
    viewports: Sequence[Numbers],
    min_shares: Mapping[str, float] | None,
    overwrite: bool,
    content_type: ContentType | Literal["auto"] = "auto",
) -> Report:
    """Do the work of `write_report`, and return the report. ``output`` is optional."""
    outputs = [(p, check_suffix(p, s)) for p, s in ((output, FORMATTERS), (table, [".csv"])) if p]
    _check_options(aspects, min_shares := min_shares or {})
    viewport_sizes = list(dict.fromkeys(map(parse_size, viewports)))
    resolved_model = get_model(model)
    if content_type != "auto":
        resolved_model = resolved_model.for_content_type(content_type)
    errors: list[EyecatchError] = []
    sources = find_sources(
        [inputs] if isinstance(inputs, str | os.PathLike) else inputs, errors.append
    )
    input_files = [*sources, *(p for p in (regions, model) if isinstance(p, str | os.PathLike))]
    check_outputs([output, table], input_files, overwrite=overwrite)
    if output and not overwrite and any(map(is_web_page, sources)):
        _protect_web_page(Path(output))
    named_regions = read_regions(regions) if regions else []
    designs = load_designs(sources, viewport_sizes, errors.append)
    _check_region_targets(regions, named_regions, sources, designs)
    if designs and (sum_row := find_sum_row(named_regions)):
        designs[0].warnings.append(
            f"region {sum_row.name!r} is measured, but its numbers are the sums of the other "
            "rows; delete the row if it is a spreadsheet's total"
        )

    include_views = any(suffix not in (".json", ".csv") for _, suffix in outputs)
    analyses = []
    for design in track_progress(designs, "designs"):
        try:
            size = open_image(design.image).size
            matches = [r for r in named_regions if r.applies_to(design.source, design.part)]
            boxes = [(region.name, region.to_box(size, design.scale)) for region in matches]
            analyses.append(
                analyze_design(design, boxes, resolved_model, aspects, include_views=include_views)
            )
        except EyecatchError as error:
            errors.append(error.with_traceback(None))
    _check_region_positions(regions, named_regions, analyses)

    groups = defaultdict[Size | None, list[Analysis]](list)
    for analysis in analyses:
        groups[analysis.design.viewport if viewport_sizes else None].append(analysis)
    comparisons = list(map(compare_variants, groups.values()))
    checks = list(run_checks(analyses, min_shares))
    report = Report(title, get_model_label(model), analyses, comparisons, checks, errors)
    for path, suffix in outputs if analyses else []:
        write_output(path, FORMATTERS[suffix](report), input_files, overwrite=overwrite)
    return report


def list_failures(report: Report) -> list[EyecatchError]:
    """Return the errors of the inputs that were left out, then those of the failed checks."""
    check_errors = (EyecatchError(check.message) for check in report.checks if not check.passed)
    return [*report.errors, *check_errors]


def _check_options(aspects: Iterable[str], min_shares: Mapping[str, float]) -> None:
    for aspect in aspects:
        parse_aspect(aspect)
    for name, share in min_shares.items():
        if not 0 <= share <= 1:
            raise InputError(f"the minimum share of {name!r} must be from 0 to 1, not {share}")


def _protect_web_page(output: Path) -> None:
    """``-o *.html``, with the report's name forgotten, would replace the first variant."""
    if output.suffix.lower() in HTML_SUFFIXES and output.is_file():
        with output.open("rb") as file:
            start = file.read(1024)
        if start and _GENERATOR_TAG not in start:
            raise OutputError(
                f"{output}: this page exists and is not a report; "
                "choose another output, or replace it with --overwrite (overwrite=True)"
            )


def _check_region_targets(
    path: PathLike | None,
    regions: Sequence[NamedRegion],
    sources: Sequence[str],
    designs: Sequence[Design],
) -> None:
    """Raise if a region names no input. An input that failed to load has its own error."""
    failed_sources = set(map(remove_credentials, sources)) - {d.source for d in designs}
    for region in {region.image: region for region in regions if region.image}.values():
        is_loaded = any(region.applies_to(design.source, design.part) for design in designs)
        part = region.image.partition("#")[2]
        if not is_loaded and not any(region.applies_to(source, part) for source in failed_sources):
            raise InputError(
                f"{path}: region {region.name!r} is for {region.image!r}, which is not an input"
            )


def _check_region_positions(
    path: PathLike | None, regions: Sequence[NamedRegion], analyses: Sequence[Analysis]
) -> None:
    """Raise if a region lies outside every design that it applies to."""
    for region in regions:
        targets = [a for a in analyses if region.applies_to(a.design.source, a.design.part)]
        if targets and all(region.name in analysis.outside_names for analysis in targets):
            label, size = targets[0].label, targets[0].size
            box = tuple(region.to_box(size, targets[0].design.scale))
            raise InputError(
                f"{path}: region {region.name!r}: the box {box} lies outside {label}, "
                f"which is {size.width}x{size.height}"
            )
