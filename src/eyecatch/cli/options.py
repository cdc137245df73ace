"""Options that several commands share."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from eyecatch._shared.geometry import normalize_aspect
from eyecatch.errors import InputError
from eyecatch.zoo.catalog import CATALOG, DEFAULT_MODEL

if TYPE_CHECKING:
    from eyecatch._shared.types import ContentType
    from eyecatch.zoo.model import Model

FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)

model_option = click.option(
    "--model",
    "-m",
    default=DEFAULT_MODEL,
    show_default=True,
    help="A name from `eyecatch models`, a weights file, or module:function.",
)


overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace existing files that eyecatch did not write."
)


content_type_option = click.option(
    "--content-type",
    type=click.Choice(["auto", "photo", "design"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Whether `gaze` treats the input as a photo or as a page, an interface or a poster.",
)


def resolve_models(names: Sequence[str], content_type: str) -> list[Model]:
    """Load the models, and apply ``--content-type`` to those that have the parameter."""
    from eyecatch.zoo.registry import get_model

    if any(":" in name for name in names) and "" not in sys.path:
        sys.path.append("")  # For `module:function` in the working directory.
    models = [get_model(name) for name in names]
    if content_type not in ("photo", "design"):
        return models
    if not any(hasattr(model, "content_type") for model in models):
        raise click.BadParameter(
            f"it applies to gaze, not to {', '.join(names)}", param_hint="--content-type"
        )
    return [model.for_content_type(cast("ContentType", content_type)) for model in models]


def resolve_model(name: str, content_type: str) -> Model:
    """Load one model with ``--content-type`` applied."""
    return resolve_models([name], content_type)[0]


def parse_comma_list(_ctx: click.Context, _param: click.Parameter, text: str | None) -> list[str]:
    """A callback that turns ``a,b`` into a list."""
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def parse_model_list(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> list[str]:
    """A callback for a repeatable ``--models a,b``, in which ``all`` is every built-in model."""
    names = parse_comma_list(ctx, param, ",".join(texts))
    return [info.name for info in CATALOG] if names == ["all"] else names


inputs_argument = click.argument(
    "inputs",
    nargs=-1,
    required=True,
    type=click.Path(readable=False, path_type=Path),
    metavar="INPUT...",
)


def make_parser_callback(parse: Callable[[str], object]) -> Callable[..., Any]:
    """A callback that parses an option's value, or the distinct values of a repeatable one."""

    def callback(_ctx: click.Context, param: click.Parameter, value: Any) -> Any:
        try:
            if param.multiple:
                return tuple(dict.fromkeys(map(parse, value)))
            return None if value is None else parse(value)
        except InputError as error:
            raise click.BadParameter(str(error)) from error

    return callback


aspect_option = partial(
    click.option,
    "--aspect",
    "-a",
    "aspects",
    multiple=True,
    metavar="W:H",
    callback=make_parser_callback(normalize_aspect),
)
