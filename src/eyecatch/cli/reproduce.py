"""``eyecatch reproduce``."""

from pathlib import Path

import click

from eyecatch.cli.options import DIRECTORY, EXISTING_DIRECTORY, overwrite_option


@click.command()
@click.argument("paper", type=click.Choice(["li2015", "miao2014"], case_sensitive=False))
@click.option(
    "--data",
    type=EXISTING_DIRECTORY,
    help="The directory that holds the data sets. A missing set skips its experiments.",
)
@click.option(
    "--output",
    "-o",
    required=True,
    type=DIRECTORY,
    help="The directory for PAPER.html and PAPER.json.",
)
@overwrite_option
def run_reproduce(paper: str, data: Path | None, output: Path, overwrite: bool) -> None:
    """Rerun a paper's experiments, beside its published values."""
    from tabulate import tabulate

    from eyecatch.studies import reproduce

    report = reproduce(paper, data, output, overwrite=overwrite)
    for subject in report.count_verdicts():
        rows = [(c.verdict, c.where, c.text) for c in report.claims if c.subject == subject]
        click.echo(f"{report.format_tally(subject)}\n{tabulate(rows, tablefmt='plain')}\n")
    click.echo(output / f"{paper}.html")
    for message in report.missing:
        click.echo(f"Skipped some experiments. {message}", err=True)
    for failure in report.failures:
        click.echo(f"Error: {failure}", err=True)
    if report.failures:
        raise click.exceptions.Exit(1)
