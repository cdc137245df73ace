"""``eyecatch video``."""

import warnings
from pathlib import Path
from typing import Any

import click

from eyecatch._shared.geometry import parse_aspect
from eyecatch.cli.options import (
    FILE,
    content_type_option,
    make_parser_callback,
    model_option,
    overwrite_option,
    resolve_model,
)


def _check_reframe(value: str) -> str:
    from eyecatch.video.export import parse_output_size

    parse_aspect(value)
    parse_output_size(value)
    return value


@click.command()
@click.argument("clip", type=click.Path(readable=False, path_type=Path))
@click.option("--output", "-o", type=FILE, help="The video to write: .mp4, .mov, .mkv or .webm.")
@click.option(
    "--reframe",
    callback=make_parser_callback(_check_reframe),
    metavar="W:H|WxH",
    help="Crop to an aspect (9:16), or crop and scale to a size (1080x1920), following attention.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the camera path of --reframe.")
@model_option
@content_type_option
@click.option("--motion/--no-motion", default=True, help="Whether motion attracts attention.")
@click.option(
    "--smoothing",
    type=click.FloatRange(0, 60),
    default=0.3,
    show_default=True,
    metavar="SECONDS",
    help="The time constant with which the map follows the model; 0 for frame by frame.",
)
@overwrite_option
def run_video(
    clip: Path,
    output: Path | None,
    reframe: str | None,
    as_json: bool,
    model: str,
    content_type: str,
    **options: Any,
) -> None:
    """Write a heat-map video, or a reframed one."""
    if as_json and not reframe:
        raise click.UsageError("--json prints the camera path, so it requires --reframe")
    if not (output or as_json):
        raise click.UsageError("give --output, or --reframe with --json")
    from eyecatch.video import write_heat_map, write_reframed

    options["model"] = resolve_model(model, content_type)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as records:
        if reframe:
            path = write_reframed(clip, output, reframe, **options)
            if as_json:
                click.echo(path.to_json())
        elif output:
            write_heat_map(clip, output, **options)
    for record in records or ():
        click.echo(f"Warning: {record.message}", err=True)
