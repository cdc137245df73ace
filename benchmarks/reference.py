"""The manual's reference tables, from the code itself."""

from pathlib import Path

import click

from benchmarks.harness import format_table
from eyecatch.cli import main
from eyecatch.training import get_training_options
from eyecatch.zoo.catalog import TRAINABLE_MODELS
from eyecatch.zoo.model import load_bundled_weights


def run(_data: Path | None = None) -> dict[str, str]:
    return {"commands": build_command_reference(), "training": build_training_table()}


def build_command_reference() -> str:
    root = click.Context(main, info_name="eyecatch", terminal_width=96)
    sections = []
    for name in main.list_commands(root):
        command = main.get_command(root, name)
        text = command.get_help(click.Context(command, root, name))
        sections.append(f"## {name}\n\n```text\n{text}\n```")
    return "\n\n".join(sections)


def build_training_table() -> str:
    rows = [
        [
            f"`{name}`",
            ", ".join(f"`{key}={value}`" for key, value in get_training_options(name).items()),
            f"`{load_bundled_weights(name).info['command']}`",
        ]
        for name in TRAINABLE_MODELS
    ]
    return format_table(["model", "options, with their defaults", "shipped weights"], rows)
