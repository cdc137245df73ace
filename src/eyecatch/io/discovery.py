"""The search for input files, on a local disk or in an object store."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from eyecatch._shared.types import PathLike
from eyecatch.errors import ImageError
from eyecatch.io.formats import IMAGE_SUFFIXES
from eyecatch.io.journal import FILE_NAME, Journal, compute_checksum

type ErrorHandler = Callable[[ImageError], object]

_UNSUPPORTED_IMAGE_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".crw", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw"),
    *(".rw2", ".srw", ".x3f", ".psd", ".psb", ".xcf", ".jp2", ".j2k", ".jpf", ".jpx", ".jxr"),
    *(".wdp", ".exr", ".hdr", ".tga", ".pcx", ".qoi", ".dds", ".ico", ".icns", ".svg", ".eps"),
    *(".pam", ".pfm", ".dcm", ".fits"),
}
_EARLIER_OUTPUTS = "earlier outputs"


class Input(NamedTuple):
    """An input file. ``name`` and ``origin`` have forward slashes."""

    path: str
    name: str
    """Its path below the directory that was searched, or its file name if it was named."""
    origin: str = ""
    """The part of that directory's path that distinguishes it from the other arguments."""


class Store:
    """Read access to the local file system. A subclass gives access to another."""

    def is_directory(self, path: Path) -> bool:
        return path.is_dir()

    def resolve_path(self, path: Path) -> Path:
        return path.resolve()

    def list_directory(self, directory: Path) -> Iterator[tuple[str, bool]]:
        """Yield each entry's name, and whether it is a directory."""
        with os.scandir(directory) as entries:
            for entry in entries:
                try:  # Pipes and devices are left out, as reading them might never end.
                    if entry.is_dir() or entry.is_file() or not entry.stat():
                        yield entry.name, entry.is_dir()
                except OSError:  # A broken link stays in, so that reading it reports the cause.
                    yield entry.name, False

    def open_file(self, path: Path) -> IO[bytes]:
        if not path.is_file():
            raise FileNotFoundError(path)
        return path.open("rb")

    def compute_checksum(self, path: Path) -> str | None:
        """Return the file's checksum, or None if it is not a readable regular file."""
        with suppress(OSError), self.open_file(path) as file:
            return compute_checksum(file)
        return None

    def read_journal_lines(self, directory: Path) -> Iterator[bytes]:
        """Yield the lines of the journal in ``directory``, if it has a readable one."""
        with suppress(OSError), self.open_file(directory / FILE_NAME) as file:
            yield from file


LOCAL_STORE = Store()


def find_images(
    directory: PathLike,
    on_error: ErrorHandler | None = None,
    *,
    suffixes: Collection[str] = IMAGE_SUFFIXES,
) -> Iterator[Path]:
    """Yield every image below ``directory``, in name order, earlier outputs included.

    Hidden files and directories are skipped. Links are followed, unless they lead to an ancestor.
    A directory that cannot be listed raises `ImageError`, or is reported to ``on_error``.
    """
    return _Search(LOCAL_STORE, suffixes, on_error, Counter()).walk(Path(directory))


def find_inputs(
    paths: Iterable[PathLike],
    on_error: ErrorHandler | None = None,
    *,
    suffixes: Collection[str] = IMAGE_SUFFIXES,
    output_directory: Path | None = None,
    store: Store = LOCAL_STORE,
    skipped: Counter[str] | None = None,
) -> Iterator[Input]:
    """Yield each file in ``paths``, and search each directory in it as `find_images` does.

    Unchanged outputs of earlier eyecatch runs are skipped, unless a directory holds nothing else.
    An ``output_directory`` below a searched directory is not entered. A directory that cannot be
    listed, or has no file with one of ``suffixes``, raises or is reported to ``on_error``.
    The image files that are skipped are counted in ``skipped``, for `describe_skipped_files`.
    """
    arguments = {path: store.is_directory(path) for path in map(Path, paths)}
    roots = [path if is_directory else path.parent for path, is_directory in arguments.items()]
    excluded = store.resolve_path(output_directory) if output_directory else None
    for path, origin in zip(arguments, _compute_origins(roots), strict=True):
        if not arguments[path]:
            yield Input(str(path), path.name, origin)
            continue
        file, counts = None, Counter[str]()
        search = _Search(store, suffixes, on_error, counts, excluded, skips_outputs=True)
        for file in search.walk(path):
            yield Input(str(file), "/".join(file.parts[len(path.parts) :]), origin)
        if (
            file is None
            and store.resolve_path(path) != excluded
            and counts.pop(_EARLIER_OUTPUTS, 0)
        ):
            for file in _Search(store, suffixes, lambda _: None, Counter(), excluded).walk(path):
                yield Input(str(file), "/".join(file.parts[len(path.parts) :]), origin)
        if skipped is not None:
            skipped.update(counts)
        if file is None:
            search.report_error(f"{path}: no images in this directory")


def describe_skipped_files(skipped: Counter[str]) -> list[str]:
    """Return a line for each kind of image file that `find_inputs` skipped."""
    counts = {kind: count for kind, count in sorted(skipped.items()) if kind != _EARLIER_OUTPUTS}
    details = ", ".join(f"{count} {suffix}" for suffix, count in counts.items())
    lines = {
        f"image files in formats that eyecatch cannot read ({details})": sum(counts.values()),
        "outputs of earlier eyecatch runs": skipped[_EARLIER_OUTPUTS],
    }
    return [f"skipped {count} {description}" for description, count in lines.items() if count]


class _Search(NamedTuple):
    store: Store
    suffixes: Collection[str]
    on_error: ErrorHandler | None
    skipped: Counter[str]
    excluded_directory: Path | None = None
    skips_outputs: bool = False

    def walk(
        self,
        directory: Path,
        ancestors: tuple[Path, ...] = (),
        journals: tuple[tuple[Journal, int], ...] = (),
    ) -> Iterator[Path]:
        """Yield the matching files. ``journals`` has each ancestor's journal and path depth."""
        resolved = self.store.resolve_path(directory)
        if any(
            a.is_relative_to(resolved) or resolved == self.excluded_directory for a in ancestors
        ):
            return
        try:
            entries = sorted(self.store.list_directory(directory))
        except OSError as error:
            self.report_error(f"{directory}: cannot list the directory: {error.strerror or error}")
            return
        with ExitStack() as stack:
            if self.skips_outputs and (FILE_NAME, False) in entries:
                journal = stack.enter_context(Journal(self.store.read_journal_lines(directory)))
                journals = (*journals, (journal, len(directory.parts)))
            for name, is_directory in entries:
                path = directory / name
                if name.startswith("."):
                    continue
                if is_directory:
                    yield from self.walk(path, (*ancestors, resolved), journals)
                elif (suffix := path.suffix.lower()) not in self.suffixes:
                    if suffix in _UNSUPPORTED_IMAGE_SUFFIXES:
                        self.skipped[suffix] += 1
                elif self.is_output(path, journals):
                    self.skipped[_EARLIER_OUTPUTS] += 1
                else:
                    yield path

    def is_output(self, path: Path, journals: Iterable[tuple[Journal, int]]) -> bool:
        checksums = [
            checksum
            for journal, depth in journals
            for checksum in journal.find_checksums("/".join(path.parts[depth:]))
        ]
        return bool(checksums) and self.store.compute_checksum(path) in checksums

    def report_error(self, message: str) -> None:
        if self.on_error is None:
            raise ImageError(message)
        self.on_error(ImageError(message))


def _compute_origins(directories: list[Path]) -> list[str]:
    """Return each directory's path below the deepest one that contains them all."""
    parts = [Path(os.path.abspath(directory)).parts[1:] for directory in directories]  # noqa: PTH100
    levels = zip(*parts, strict=False)
    common_depth = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return ["/".join(directory_parts[common_depth:]) for directory_parts in parts]
