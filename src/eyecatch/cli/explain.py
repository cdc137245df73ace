"""``eyecatch explain``."""

from pathlib import Path

import click

from eyecatch.cli.options import FILE, content_type_option, overwrite_option, resolve_model


@click.command()
@click.argument("image", type=FILE)
@click.option("--output", "-o", required=True, type=FILE, help="The sheet to write.")
@click.option(
    "--model",
    "-m",
    default="li2015",
    show_default=True,
    help="li2015, miao2014, or a weights file of either.",
)
@content_type_option
@overwrite_option
def run_explain(image: Path, output: Path, model: str, content_type: str, overwrite: bool) -> None:
    """Show every stage of a paper's model."""
    from eyecatch.io.encode import encode_image
    from eyecatch.io.outputs import write_output
    from eyecatch.report.contact_sheet import draw_model_stages

    sheet = encode_image(
        draw_model_stages(image, resolve_model(model, content_type)), output.suffix
    )
    write_output(output, sheet, [image, model], overwrite=overwrite)
    click.echo(output)
