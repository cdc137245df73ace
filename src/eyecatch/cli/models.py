"""``eyecatch models``."""

import click

from eyecatch.zoo.catalog import CATALOG, DEFAULT_MODEL


@click.command()
def run_models() -> None:
    """List the built-in models."""
    from tabulate import tabulate

    rows = [
        (info.name, info.summary + " (default)" * (info.name == DEFAULT_MODEL), *info[1:3])
        for info in CATALOG
    ]
    click.echo(tabulate(rows, headers=("name", "method", "paper", "fidelity")))
