"""``eyecatch map``."""

from pathlib import Path
from typing import Any

import click

from eyecatch.cli.directory_run import (
    get_output_format,
    output_option,
    pause_garbage_collection,
    resume_option,
    run_job,
    workers_option,
)
from eyecatch.cli.options import (
    content_type_option,
    inputs_argument,
    model_option,
    overwrite_option,
    resolve_model,
)
from eyecatch.errors import InputError


@click.command()
@inputs_argument
@output_option(required=True)
@model_option
@content_type_option
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["png", "npy", "jpg"], case_sensitive=False),
    help="8-bit png; npy for a float32 map; jpg for a smaller, quicker overlay.  [default: png]",
)
@click.option("--overlay", is_flag=True, help="Write the image under a heat map instead.")
@overwrite_option
@resume_option
@workers_option
def run_map(
    inputs: tuple[Path, ...],
    output: str,
    model: str,
    content_type: str,
    file_format: str | None,
    overlay: bool,
    **run_options: Any,
) -> None:
    """Write a saliency map for each image.

    An INPUT is a file, - for standard input, or a directory, which is searched recursively.
    """
    with pause_garbage_collection():
        from eyecatch.batch.jobs import MapJob

    formats = [file_format] if file_format else []
    output_format = get_output_format(inputs, output, (".png", ".npy", ".jpg", ".jpeg"), formats)
    resolved_model = resolve_model(model, content_type)
    try:
        job = MapJob(resolved_model, output_format or file_format or "png", overlay)
    except InputError as error:
        raise click.BadParameter(str(error), param_hint="--format") from error
    run_job(job, inputs, output or ".", is_file=bool(output_format), **run_options)
