"""``eyecatch train``."""

from pathlib import Path
from typing import Any

import click

from eyecatch.cli.options import DIRECTORY, FILE, overwrite_option
from eyecatch.zoo.catalog import TRAINABLE_MODELS

_VALUE_TYPES: dict[type, Any] = {bool: click.BOOL, int: click.INT, float: click.FLOAT}


@click.command()
@click.argument("model", type=click.Choice(TRAINABLE_MODELS, case_sensitive=False), metavar="MODEL")
@click.argument("datasets", nargs=-1, required=True, type=DIRECTORY, metavar="DATASET...")
@click.option("--output", "-o", required=True, type=FILE, help="The weights file to write (.npz).")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**32 - 1))
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="A training option; an unknown key lists the model's options.",
)
@overwrite_option
def run_train(
    model: str,
    datasets: tuple[Path, ...],
    output: Path,
    seed: int,
    settings: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Train a model on your own data."""
    import eyecatch.training as training

    defaults = training.get_training_options(model)
    options: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or key in options:
            problem = "repeats a key" if equals else "is not KEY=VALUE"
            raise click.BadParameter(f"{setting!r} {problem}", param_hint="--set")
        value_type = _VALUE_TYPES.get(type(defaults.get(key)), click.STRING)
        options[key] = value_type.convert(text, None, None)
    training.check_training_options(model, options)
    training_sets = [training.load_training_set(model, directory) for directory in datasets]
    for dataset in training_sets:
        for note in (*dataset.omissions.notes(), *dataset.omissions.unreadable_images):
            click.echo(f"{dataset.name}: {note}", err=True)
    training.train(model, training_sets, output, seed=seed, overwrite=overwrite, **options)
    click.echo(output)
    if any(dataset.omissions.unreadable_images for dataset in training_sets):
        raise click.exceptions.Exit(1)
