"""``eyecatch compare``."""

from pathlib import Path

import click

from eyecatch.cli.options import (
    FILE,
    content_type_option,
    overwrite_option,
    parse_model_list,
    resolve_models,
)
from eyecatch.zoo.catalog import OWN_MODELS


@click.command()
@click.argument("image", type=FILE)
@click.option("--output", "-o", required=True, type=FILE, help="The sheet to write.")
@click.option(
    "--models",
    multiple=True,
    default=[",".join(OWN_MODELS)],
    show_default=True,
    callback=parse_model_list,
    help="Names or weights files, separated by commas; or `all`.",
)
@content_type_option
@overwrite_option
def run_compare(
    image: Path, output: Path, models: list[str], content_type: str, overwrite: bool
) -> None:
    """Show several models' heat maps side by side."""
    from eyecatch.io.encode import encode_image
    from eyecatch.io.outputs import write_output
    from eyecatch.report.contact_sheet import draw_model_comparison
    from eyecatch.zoo.adjusted import get_model_label

    resolved_models = resolve_models(models, content_type)
    panels = draw_model_comparison(
        image, resolved_models, labels=list(map(get_model_label, models))
    )
    sheet = encode_image(panels, output.suffix)
    write_output(output, sheet, [image, *models], overwrite=overwrite)
    click.echo(output)
