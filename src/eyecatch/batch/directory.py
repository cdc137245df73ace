"""Resumable runs of a job over files and directories, in worker processes."""

import errno
import hashlib
import os
import posixpath
import sqlite3
import stat
import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from eyecatch._shared.progress import track_progress
from eyecatch.batch.jobs import CRASH_MESSAGE, Job, describe_failure
from eyecatch.batch.output_paths import OutputPathResolver
from eyecatch.batch.parallel import map_in_processes
from eyecatch.io.discovery import LOCAL_STORE, describe_skipped_files, find_inputs
from eyecatch.io.files import PARTIAL_SUFFIX, atomic_write
from eyecatch.io.images import open_image
from eyecatch.io.journal import (
    FILE_NAME,
    Entry,
    Journal,
    append_entry,
    compact_journal,
    compute_checksum,
)
from eyecatch.io.outputs import check_ownership

# The parent runs these for every file, and os.path is several times faster than pathlib.
# ruff: noqa: PTH100, PTH116, PTH118

_FATAL_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}  # Every later file would fail too.
_MAX_WRITE_SECONDS = 0.3
_MIN_COMPACTION_BYTES = 1 << 16


class TaskResult(NamedTuple):
    """The result for one input; or, with an empty ``path``, a message about the search."""

    path: str
    record: Any = None
    error: str | None = None
    """If it failed: a line that names it and the cause."""
    reused: bool = False
    """Whether the outputs of an earlier run were kept."""
    outputs: Sequence[str] = ()
    warnings: Sequence[str] = ()


def run_directory_job(
    job: Job,
    inputs: Sequence[Path],
    output_directory: Path | None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
) -> Generator[TaskResult]:
    """Run ``job`` on every image in ``inputs``, in order, and write below ``output_directory``.

    A bad input, or an output that the overwrite policy refuses, yields a result with an ``error``;
    a full disk raises `OutputError`. With ``resume``, intact outputs of the same job are kept.
    """
    with ExitStack() as stack:
        # An unnamed database moves from memory to a temporary file as it grows.
        connection = stack.enter_context(closing(sqlite3.connect("")))
        search_errors, skipped = list[Exception](), Counter[str]()
        if output_directory:
            append_entry(output_directory)  # Fails early if the directory is not writable.
        names = OutputPathResolver(
            connection,
            find_inputs(
                inputs, search_errors.append, output_directory=output_directory, skipped=skipped
            ),
            job.get_suffix,
            ignore_case=bool(output_directory and (output_directory / FILE_NAME.upper()).exists()),
        )
        yield from (TaskResult("", error=str(error)) for error in search_errors)
        if skipped:
            yield TaskResult("", warnings=describe_skipped_files(skipped))
        tasks: Iterable[_Task] = (_Task(path, name, {}) for path, name in names)
        if output_directory:
            _resolve_output_names(connection, names, job, output_directory)
            journal = stack.enter_context(Journal(LOCAL_STORE.read_journal_lines(output_directory)))
            tasks = (
                _Task(
                    path,
                    name,
                    {file: journal.find_entries(file) for file in job.list_outputs(name)},
                )
                for path, name in names
            )
            files = (file for _, name in names for file in job.list_outputs(name))
            stack.callback(remove_partial_files, output_directory, files)
            initial_size = (output_directory / FILE_NAME).stat().st_size
        work = _Work(job, job.compute_fingerprint(), output_directory or Path(), resume, overwrite)
        results = map_in_processes(
            work.run_task, tasks, workers, item_count=names.count, on_crash=_make_crash_result
        )
        yield from track_progress(stack.enter_context(closing(results)), "images", names.count)
        if output_directory and initial_size > _MIN_COMPACTION_BYTES:  # noqa: SIM102
            if (output_directory / FILE_NAME).stat().st_size > 1.5 * initial_size:
                compact_journal(output_directory)


def remove_partial_files(output_directory: Path, files: Iterable[str]) -> None:
    """Remove the temporary files that killed writers left beside ``files``."""
    for directory in {posixpath.dirname(file) for file in files}:
        for path in (output_directory / directory).glob(f".*{PARTIAL_SUFFIX}"):
            with suppress(OSError):  # A concurrent run renames its file during the wait.
                age = time.time() - path.stat().st_mtime
                time.sleep(_MAX_WRITE_SECONDS - min(max(age, 0), _MAX_WRITE_SECONDS))
                path.unlink()


def _resolve_output_names(
    connection: sqlite3.Connection, names: OutputPathResolver, job: Job, output_directory: Path
) -> None:
    """Keep every output off the inputs, which are recognized under any link or letter case."""

    def get_file_id(path: str) -> tuple[str | None]:
        with suppress(OSError):
            status = os.stat(path)
            return (f"{status.st_dev}:{status.st_ino}",)
        return (None,)

    def is_input(file: str) -> bool:
        file_id = get_file_id(os.path.join(output_directory, file))
        return bool(connection.execute("SELECT 1 FROM inputs WHERE id = ?", file_id).fetchone())

    connection.execute("CREATE TABLE inputs (id PRIMARY KEY)")
    connection.executemany("REPLACE INTO inputs VALUES (?)", (get_file_id(p) for p, _ in names))
    names.resolve_collisions(lambda name: any(map(is_input, job.list_outputs(name))))


class _Task(NamedTuple):
    path: str
    output_name: str
    entries: dict[str, list[Entry]]
    """The journal's entries for each file to write."""


class _Work(NamedTuple):
    """The part of a run that a worker process executes."""

    job: Job
    fingerprint: str
    output_directory: Path
    resume: bool
    overwrite: bool

    def run_task(self, task: _Task) -> TaskResult:
        try:
            return self._write_outputs(task)
        except Exception as error:
            if getattr(error.__cause__, "errno", 0) in _FATAL_ERRNOS:
                raise
            return TaskResult(task.path, error=describe_failure(task.path, error))

    def _write_outputs(self, task: _Task) -> TaskResult:
        cache_key = self._compute_cache_key(task.path)
        paths = {file: self.output_directory / file for file in task.entries}
        existing = {file: LOCAL_STORE.compute_checksum(path) for file, path in paths.items()}
        outputs = list(map(str, paths.values()))
        for entry in next(iter(task.entries.values()), [])[-1:]:
            is_current = (entry.stamp, entry.files) == (cache_key, existing)
            if self.resume and is_current and self.job.is_record_complete(entry.record):
                return TaskResult(task.path, entry.record, reused=True, outputs=outputs)
        output = self.job.run(open_image(task.path), posixpath.splitext(task.output_name)[1])
        contents = dict(zip(paths, output.contents, strict=False))
        checksums = {file: compute_checksum(content) for file, content in contents.items()}
        changed_files = [file for file in contents if checksums[file] != existing[file]]
        for file in changed_files:
            if not self.overwrite and os.path.lexists(paths[file]):
                own_checksums = [entry.files[file] for entry in task.entries[file]]
                check_ownership(paths[file], existing[file], own_checksums)
        if contents:
            append_entry(self.output_directory, Entry(checksums, cache_key, output.record))
        for file in changed_files:
            with atomic_write(paths[file]) as stream:
                stream.write(contents[file])
        warnings = output.format_warnings(outputs)
        return TaskResult(task.path, output.record, outputs=outputs, warnings=warnings)

    def _compute_cache_key(self, path: str) -> str:
        status = os.stat(path)
        # A pipe has new content each time.
        modified_ns = status.st_mtime_ns if stat.S_ISREG(status.st_mode) else time.time_ns()
        version = (self.fingerprint, os.path.abspath(path), status.st_size, modified_ns)
        return hashlib.sha256(ascii(version).encode()).hexdigest()[:20]


def _make_crash_result(task: _Task) -> TaskResult:
    return TaskResult(task.path, error=f"{task.path}: {CRASH_MESSAGE}")
