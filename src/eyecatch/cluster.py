"""The jobs of ``eyecatch map`` and ``eyecatch crop`` on a Ray cluster.

Needs the ``ray`` extra, and a ``ray.init()`` before use. Ray Data does all of the scheduling.
"""

import math
import os
import pickle
import posixpath
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched, chain
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from eyecatch._shared.geometry import Numbers, normalize_aspect, parse_target_size
from eyecatch._shared.types import PathLike
from eyecatch.batch.directory import remove_partial_files
from eyecatch.batch.jobs import CRASH_MESSAGE, CropJob, Job, MapJob, describe_failure
from eyecatch.batch.output_paths import OutputPathResolver
from eyecatch.batch.parallel import map_in_processes
from eyecatch.batch.stores import ArrowStore, LocalStore, resolve_location
from eyecatch.errors import InputError, OutputError, require_extra
from eyecatch.io.discovery import find_inputs
from eyecatch.io.journal import FILE_NAME, Entry, Journal, compute_checksum
from eyecatch.io.outputs import check_ownership
from eyecatch.thumbnails import CropOptions
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

with require_extra("ray"):
    import pyarrow as pa
    import ray
    from pyarrow.fs import FileSystem
    from ray.data import Dataset

__all__ = ["find_boxes", "write_crops", "write_maps"]

type _Rows = list[dict[str, Any]]
type _Task = tuple[str, str, dict[str, list[str]]]
"""An input's path, its output name, and the journal's checksums for each file to write."""

_MAX_BLOCK_SIZE = 512  # Images per Ray task: seconds of work, and little to repeat after a failure.
_BLOCKS_PER_CORE = 4
_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("path", "error", "warning", "output", "shape")),
        *((name, pa.int32()) for name in ("x", "y", "width", "height")),
        ("kept", pa.float64()),
        ("journal_line", pa.binary()),
    ]
)


def write_maps(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    model: ModelLike = DEFAULT_MODEL,
    *,
    format: str = "png",
    overlay: bool = False,
    overwrite: bool = False,
    filesystem: FileSystem | None = None,
) -> Dataset:
    """Write the files that ``eyecatch map`` would.

    Parameters
    ----------
    inputs, output
        Files and directories that every node can reach: paths, or URIs such as ``s3://bucket/a``.
    model
        As for `eyecatch.predict`.
    format, overlay
        A map as ``"png"`` or ``"npy"``; or, with ``overlay``, a heat map as ``"png"`` or ``"jpg"``.
    overwrite
        Whether to replace existing files that eyecatch did not write.
    filesystem
        The PyArrow file system of the paths, for credentials or another endpoint.

    Returns
    -------
    ray.data.Dataset
        A row per image, with ``path``, ``output``, and ``error``, which is null unless it failed.

    Raises
    ------
    InputError
        If an argument is invalid, or Ray is not initialized.
    OutputError
        If ``output`` and an input lie one inside the other.

    Examples
    --------
    >>> from eyecatch import cluster  # doctest: +SKIP
    >>> cluster.write_maps("photos", "maps").take_all()  # doctest: +SKIP
    """
    job = MapJob(get_model(model), format, overlay)
    return _run_job(job, inputs, output or ".", filesystem, overwrite)


def write_crops(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    sizes: Sequence[Numbers] = (),
    *,
    aspects: Sequence[str | float] = (),
    model: ModelLike = DEFAULT_MODEL,
    options: CropOptions | None = None,
    overwrite: bool = False,
    filesystem: FileSystem | None = None,
) -> Dataset:
    """Write the files that ``eyecatch crop`` would.

    Parameters
    ----------
    inputs, output, overwrite, filesystem
        As for `write_maps`.
    sizes, aspects, model, options
        As for `eyecatch.make_thumbnails`.

    Returns
    -------
    ray.data.Dataset
        A row per image, shape and format: the columns of `write_maps`, ``shape``, the box's ``x``,
        ``y``, ``width`` and ``height``, ``kept``, and a ``warning`` of what the format dropped.

    Raises
    ------
    InputError, OutputError
        As for `write_maps`.

    Examples
    --------
    >>> from eyecatch import cluster  # doctest: +SKIP
    >>> cluster.write_crops("photos", "thumbnails", ["320x180"])  # doctest: +SKIP
    """
    job = CropJob(get_model(model), *_parse_shapes(sizes, aspects), options or CropOptions())
    return _run_job(job, inputs, output or ".", filesystem, overwrite)


def find_boxes(
    inputs: PathLike | Iterable[PathLike],
    aspects: Sequence[str | float],
    *,
    model: ModelLike = DEFAULT_MODEL,
    options: CropOptions | None = None,
    filesystem: FileSystem | None = None,
) -> Dataset:
    """Compute crop boxes, and write no image.

    Parameters
    ----------
    inputs, aspects, model, options, filesystem
        As for `write_crops`.

    Returns
    -------
    ray.data.Dataset
        The table of `write_crops`. It is lazy: the work starts when it is consumed.

    Raises
    ------
    InputError
        If an argument is invalid, or Ray is not initialized.

    Examples
    --------
    >>> from eyecatch import cluster  # doctest: +SKIP
    >>> cluster.find_boxes("photos", ["16:9"]).write_parquet("boxes")  # doctest: +SKIP
    """
    shapes = _parse_shapes((), aspects)
    job = CropJob(get_model(model), *shapes, options or CropOptions(), boxes_only=True)
    return _run_job(job, inputs, None, filesystem, overwrite=False)


def _parse_shapes(sizes: Sequence[Numbers], aspects: Sequence[str | float]) -> tuple[Any, Any]:
    if isinstance(sizes, str) or isinstance(aspects, str | int | float) or not (sizes or aspects):
        raise InputError('give a list of sizes or of aspects, such as ["320x180"] or ["9:16"]')
    aspect_names = (normalize_aspect(str(aspect)) for aspect in aspects)
    return tuple(dict.fromkeys(map(parse_target_size, sizes))), tuple(dict.fromkeys(aspect_names))


def _run_job(
    job: Job,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None,
    filesystem: FileSystem | None,
    overwrite: bool,
) -> Dataset:
    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources = [resolve_location(location, filesystem) for location in inputs]
    if not sources or any(store != sources[0][0] for store, _ in sources):
        raise InputError("give one or more inputs, all in the same file system or object store")
    input_store, input_paths = sources[0][0], [path for _, path in sources]
    output_store, directory = resolve_location(output or "", filesystem)
    if output and type(output_store) is type(input_store):
        target = output_store.resolve_path(directory)
        for path in map(input_store.resolve_path, input_paths):
            if path.is_relative_to(target) or target.is_relative_to(path):
                raise OutputError(
                    f"{output}: the output directory contains an input or is inside one"
                )
    if not ray.is_initialized():
        raise InputError("connect to a cluster, or start one here, with ray.init() first")

    old_lines = output_store.read_journal_lines(directory) if output else []
    with closing(sqlite3.connect("")) as connection, Journal(old_lines) as journal:
        found_inputs = find_inputs(input_paths, store=input_store)
        names = OutputPathResolver(connection, found_inputs, job.get_suffix)
        names.resolve_collisions()
        tasks = (
            (path, name, {file: journal.find_checksums(file) for file in job.list_outputs(name)})
            for path, name in names
        )
        work = _Work(job, input_store, output_store, directory, overwrite)
        table: Dataset = ray.data.from_arrow_refs(_put_blocks(tasks, names.count)).map_batches(
            work.run_block, batch_format="pyarrow", batch_size=None
        )
        if output:
            # The driver writes the journal, as object stores cannot append.
            table = table.materialize()
            new_lines = (row["journal_line"] or b"" for row in table.iter_rows())
            with Journal(chain(output_store.read_journal_lines(directory), new_lines)) as merged:
                content = b"".join(merged.iterate_latest_lines())
            output_store.write_file(directory / FILE_NAME, content)
            if isinstance(output_store, LocalStore):
                files = (file for _, name in names for file in job.list_outputs(name))
                remove_partial_files(directory, files)
    result: Dataset = table.drop_columns(["journal_line"])
    return result


def _put_blocks(tasks: Iterable[_Task], task_count: int) -> list[Any]:
    """Only names go through Ray: each worker reads and writes its own images."""
    core_count = max(1, ray.cluster_resources().get("CPU", 1))
    block_size = min(_MAX_BLOCK_SIZE, math.ceil(task_count / (_BLOCKS_PER_CORE * core_count)))
    blocks = batched(map(pickle.dumps, tasks), block_size, strict=False)
    return [ray.put(pa.table({"task": block})) for block in blocks]


@dataclass(frozen=True)
class _Work:
    job: Job
    input_store: LocalStore | ArrowStore
    output_store: LocalStore | ArrowStore
    output_directory: Path
    overwrite: bool

    def run_block(self, block: pa.Table) -> pa.Table:
        tasks = [pickle.loads(task) for task in block["task"].to_pylist()]
        # Ray repeats a task for as long as it kills its worker. So a task that has died on this
        # node before uses a child process, where a crash can be attributed to one file.
        marker = Path(gettempdir(), f"eyecatch-{ray.get_runtime_context().get_task_id()}")
        results: Iterator[_Rows] = map(self._run_task, tasks)
        if marker.exists():
            results = map_in_processes(
                self._run_task, tasks, 1, item_count=len(tasks), on_crash=_make_crash_rows
            )
        marker.touch()
        try:
            return pa.Table.from_pylist(list(chain.from_iterable(results)), _SCHEMA)
        finally:
            marker.unlink(missing_ok=True)

    def _run_task(self, task: _Task) -> _Rows:
        path, name, own_checksums = task
        try:
            image = self.input_store.open_image(Path(path))
            output = self.job.run(image, posixpath.splitext(name)[1])
            contents = dict(zip(own_checksums, output.contents, strict=False))
            checksums = {file: compute_checksum(content) for file, content in contents.items()}
            for file, checksum in checksums.items():
                target = self.output_directory / file
                if not self.overwrite and self.output_store.has_file(target):
                    # A repeated task finds its own files, which are not in the journal yet.
                    existing = self.output_store.compute_checksum(target)
                    check_ownership(target, existing, [checksum, *own_checksums[file]])
        except Exception as error:
            return _make_error_rows(path, describe_failure(path, error))
        crops = output.record["crops"] if output.record else []
        format_count = len(contents) // len(crops) if contents and crops else 1
        rows = [_make_crop_row(crop) for crop in crops for _ in range(format_count)] or [{}]
        for row, warning in zip(rows, output.warnings, strict=False):
            row["warning"] = warning
        for row, (file, content) in zip(rows, contents.items(), strict=False):
            self.output_store.write_file(self.output_directory / file, content)
            row["output"] = _escape_surrogates((self.output_directory / file).as_posix())
            row["journal_line"] = Entry({file: checksums[file]}).to_line()
        return [{"path": _escape_surrogates(path), **row} for row in rows]


def _make_crash_rows(task: _Task) -> _Rows:
    return _make_error_rows(task[0], f"{task[0]}: {CRASH_MESSAGE}")


def _make_error_rows(path: str, error: str) -> _Rows:
    return [{"path": _escape_surrogates(path), "error": _escape_surrogates(error)}]


def _make_crop_row(crop: dict[str, Any]) -> dict[str, Any]:
    box = dict(zip(("x", "y", "width", "height"), crop["box"], strict=True))
    return {"shape": crop.get("size") or crop["aspect"], **box, "kept": crop["kept"]}


def _escape_surrogates(text: str) -> str:
    """A file name need not be valid Unicode, but an Arrow string must be."""
    return text.encode(errors="backslashreplace").decode()
