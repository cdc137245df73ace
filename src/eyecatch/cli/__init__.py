"""The ``eyecatch`` command. Each subcommand is a module that parses, calls and prints."""

import os
import signal
import sys
import threading
import warnings
from importlib import import_module
from typing import Any

import click

from eyecatch._shared.version import __version__
from eyecatch.errors import EyecatchError, ModelError, WeightsError

_COMMANDS = (
    *("map", "crop", "report", "video", "serve"),
    *("compare", "explain", "models", "evaluate", "train", "reproduce"),
)


class _LazyGroup(click.Group):
    """Imports only the subcommand that runs, and converts exceptions to exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{cmd_name}")).values()
        (command,) = (member for member in members if isinstance(member, click.Command))
        command.name = cmd_name
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, args = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _reject_repeated_options(click.Context(command, ctx, name), args)
        return name, command, args

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EyecatchError as error:
            is_usage = isinstance(error, ModelError) and not isinstance(error, WeightsError)
            raise (click.UsageError if is_usage else click.ClickException)(str(error)) from error
        except BrokenPipeError:
            raise  # Click exits silently when standard output is closed.
        except OSError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("not enough memory") from error


def _reject_repeated_options(ctx: click.Context, args: list[str]) -> None:
    """Raise where Click would silently keep only the last value of an option."""
    options = [param for param in ctx.command.params if isinstance(param, click.Option)]
    # A copy of the command in which every option is repeatable collects all of the values.
    command = click.Command(None)
    for option in options:
        declarations = [*option.opts, *option.secondary_opts, option.name]
        command.params.append(click.Option(declarations, is_flag=option.is_flag, multiple=True))
    values = command.make_context(None, list(args), ctx, resilient_parsing=True).params
    for option in options:
        if (count := len(values[option.name] or ())) > 1 and not option.multiple:
            names = " / ".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(f"{names} was given {count} times, but takes one value", ctx)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="eyecatch")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Predict where people look in an image."""
    # The matrices are small: BLAS threads would cost start-up time and gain nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pillow warns about invalid metadata in files that it reads correctly.
    warnings.filterwarnings("ignore", module="PIL")
    if threading.current_thread() is threading.main_thread():
        # SystemExit unwinds the stack, which removes partial files and stops workers.
        previous = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
        ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
