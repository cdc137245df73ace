"""``eyecatch crop``."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from eyecatch._shared.geometry import MAX_ZOOM, parse_box, parse_point, parse_target_size
from eyecatch._shared.types import Size
from eyecatch.cli.directory_run import (
    get_output_format,
    output_option,
    pause_garbage_collection,
    resume_option,
    run_job,
    workers_option,
)
from eyecatch.cli.options import (
    aspect_option,
    content_type_option,
    inputs_argument,
    make_parser_callback,
    model_option,
    overwrite_option,
    resolve_model,
)
from eyecatch.errors import InputError


@click.command()
@inputs_argument
@click.option(
    "--size",
    "-s",
    "sizes",
    multiple=True,
    metavar="WxH",
    callback=make_parser_callback(parse_target_size),
    help="A thumbnail's exact size, or a width alone (640x) to scale without cropping. "
    "Repeat it for several, each in its own subdirectory.",
)
@aspect_option(help="Crop to this aspect without resizing. Repeatable.")
@output_option()
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print each image's box, focal point and output files as a line of JSON.",
)
@click.option(
    "--keep",
    multiple=True,
    metavar="X,Y,W,H",
    callback=make_parser_callback(parse_box),
    help="A box, in pixels, that must stay in. Repeatable.",
)
@click.option(
    "--focus",
    metavar="X,Y",
    callback=make_parser_callback(parse_point),
    help="A point, in pixels, to center on.",
)
@click.option(
    "--zoom",
    type=click.FloatRange(1, MAX_ZOOM),
    default=1,
    metavar="FACTOR",
    help="Zoom in by up to this factor where attention is concentrated.",
)
@click.option(
    "--pad",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Where a crop would keep less than this share of attention, show more and pad it.",
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(["jpg", "png", "webp", "avif", "jxl", "gif", "tiff"], case_sensitive=False),
    help="Convert to this format. Repeatable.  [default: each input's own]",
)
@click.option(
    "--no-upscale", is_flag=True, help="Never enlarge: a small image gives a smaller output."
)
@click.option("--quality", type=click.IntRange(1, 100), help="For lossy formats.")
@model_option
@content_type_option
@overwrite_option
@resume_option
@workers_option
def run_crop(
    inputs: tuple[Path, ...],
    sizes: tuple[tuple[int, int | None], ...],
    aspects: tuple[str, ...],
    output: str | None,
    as_json: bool,
    formats: tuple[str, ...],
    no_upscale: bool,
    model: str,
    content_type: str,
    overwrite: bool,
    resume: bool,
    workers: int | None,
    **options: Any,
) -> None:
    """Crop images to where people look.

    An INPUT is a file, - for standard input, or a directory, which is searched recursively.
    Positions count from the top left of the image as it is displayed.
    """
    if not sizes and not aspects:
        raise click.UsageError("give a --size, such as 320x180, or an --aspect, such as 9:16")
    if not output and not as_json:
        raise click.UsageError("give -o DIR to write the crops, or --json to print their boxes")
    with pause_garbage_collection():
        from eyecatch.batch.jobs import CropJob
        from eyecatch.io.formats import IMAGE_SUFFIXES
        from eyecatch.io.limits import check_size
        from eyecatch.thumbnails import CropOptions

    output_format = get_output_format(inputs, output, IMAGE_SUFFIXES, formats)
    formats = (output_format,) if output_format else tuple(dict.fromkeys(formats))
    try:
        for width, height in sizes:
            check_size(Size(width, height or 1))
        crop_options = CropOptions(format=formats or None, upscale=not no_upscale, **options)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    resolved_model = resolve_model(model, content_type)
    job = CropJob(resolved_model, sizes, aspects, crop_options, not output, as_json)
    options = {"overwrite": overwrite, "resume": resume, "workers": workers}
    print_record = _print_record if as_json else None
    run_job(job, inputs, output, print_record, is_file=bool(output_format), **options)


def _print_record(path: str, record: dict[str, Any], output_paths: Sequence[str]) -> None:
    """Print one JSON line: the first crop, and all under ``crops`` if there are several."""
    crops, pairs = record["crops"], zip(output_paths, record["outputs"], strict=True)
    line = {"path": path, **crops[0], **({"crops": crops} if len(crops) > 1 else {})}
    outputs = [{"path": output_path, **output} for output_path, output in pairs]
    click.echo(json.dumps(line | {"focal_point": record["focal_point"], "outputs": outputs}))
