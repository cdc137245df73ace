"""The options and the console output that ``map`` and ``crop`` share."""

import gc
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from eyecatch.batch.jobs import Job

type _RecordPrinter = Callable[[str, Any, Sequence[str]], None]

_STANDARD_INPUT = Path("-")

resume_option = click.option(
    "--resume",
    is_flag=True,
    help="Keep the outputs that an earlier run made from the same inputs, model and options.",
)
workers_option = click.option(
    "--workers",
    "-j",
    type=click.IntRange(1, 1024),
    help="The number of worker processes.  [default: one per core]",
)
output_option = partial(
    click.option,
    "--output",
    "-o",
    type=click.Path(readable=False, allow_dash=True),
    metavar="PATH",
    help="The directory to write to; or, for one input, a file, or - for standard output.",
)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Wrap large imports, which make no garbage but spend a tenth of their time in collections."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or the next collection would scan all that was imported.
        gc.enable()


def get_output_format(
    inputs: Sequence[Path], output: str | None, suffixes: Collection[str], formats: Sequence[str]
) -> str | None:
    """Return the format of ``output`` if it names a file, which must agree with ``--format``."""
    if output in (None, "-") or output.endswith(("/", os.sep)) or Path(output).is_dir():
        return None
    suffix, has_one_input = Path(output).suffix.lower(), len(inputs) == 1 and not inputs[0].is_dir()
    is_file_name = has_one_input and re.fullmatch(r"\.[a-z]{2,4}", suffix)
    if suffix not in suffixes and not is_file_name and not Path(output).exists():
        return None
    if not has_one_input:
        problem = "names a file, which takes one input image"
    elif suffix not in suffixes:
        problem = f"must be a directory, or have one of the suffixes {' '.join(sorted(suffixes))}"
    elif {_normalize_format(name) for name in formats} - {_normalize_format(suffix[1:])}:
        problem = f"is not in the format {', '.join(formats)}"
    else:
        return _normalize_format(suffix[1:])
    raise click.BadParameter(f"{output} {problem}; end a directory's name with /", param_hint="-o")


def run_job(
    job: Job,
    inputs: Sequence[Path],
    output: str | None,
    print_record: _RecordPrinter | None = None,
    *,
    is_file: bool,
    **options: Any,
) -> None:
    """Run ``job`` into a directory, or on one input into a file or standard output."""
    if not (is_file or output == "-" or _STANDARD_INPUT in inputs):
        _run_directory(job, inputs, Path(output) if output else None, print_record, options)
        return
    if len(inputs) > 1 or inputs[0].is_dir() or (output and not is_file and output != "-"):
        raise click.UsageError("with - give one input image, and -o FILE or -o -")
    if output and len(job.list_outputs("name")) > 1:
        raise click.UsageError(f"-o {output} holds one image; for several, give a directory")
    if options["resume"]:
        raise click.UsageError("--resume needs an output directory")
    if output == "-" and (print_record or sys.stdout.isatty()):
        raise click.UsageError("-o - needs standard output redirected, and no --json")
    _run_single_file(job, inputs[0], output, print_record, options["overwrite"])


def _run_single_file(
    job: Job, path: Path, output: str | None, print_record: _RecordPrinter | None, overwrite: bool
) -> None:
    from eyecatch.batch.single_file import run_file_job
    from eyecatch.io.outputs import check_outputs, write_output

    file = None if output == "-" else output
    check_outputs([file], [path], overwrite=overwrite)
    source = sys.stdin.buffer.read() if path == _STANDARD_INPUT else path
    result = run_file_job(job, source)
    if file:
        write_output(file, result.contents[0], [path], overwrite=overwrite)
    elif output:
        click.echo(result.contents[0], nl=False)
    for warning in result.format_warnings([file or "standard output"]):
        click.echo(f"Warning: {warning}", err=True)
    if print_record:
        print_record(str(path), result.record, [file] if file else [])


def _run_directory(
    job: Job,
    inputs: Sequence[Path],
    output_directory: Path | None,
    print_record: _RecordPrinter | None,
    options: dict[str, Any],
) -> None:
    from eyecatch.batch.directory import run_directory_job

    errors, done_count, reused_count = [], 0, 0
    try:
        with closing(run_directory_job(job, inputs, output_directory, **options)) as results:
            for result in results:
                for warning in result.warnings:
                    click.echo(f"Warning: {warning}", err=True)
                if result.error:
                    errors.append(result.error)
                elif result.path:
                    done_count += not result.reused
                    reused_count += result.reused
                    if print_record:
                        print_record(result.path, result.record, result.outputs)
    finally:
        for error in errors:
            click.echo(f"Error: {error}", err=True)
    if options["resume"] or (errors and done_count + len(errors) > 1):
        reused = f", {reused_count} kept from before" * options["resume"]
        click.echo(f"{done_count} done{reused}, {len(errors)} failed", err=True)
    if errors:
        raise click.exceptions.Exit(1)


def _normalize_format(name: str) -> str:
    return {"jpeg": "jpg", "tif": "tiff"}.get(name, name)
