"""Files on a disk or in an object store, through PyArrow's file systems."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from eyecatch._shared.types import PathLike
from eyecatch.errors import InputError, require_extra
from eyecatch.io.discovery import Store
from eyecatch.io.files import atomic_write
from eyecatch.io.images import open_image, open_named_bytes
from eyecatch.io.lazy_image import LazyImage

with require_extra("ray"):
    from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem


@dataclass(frozen=True)
class LocalStore(Store):
    """A file system that every node has mounted."""

    def has_file(self, path: Path) -> bool:
        return os.path.lexists(path)

    def open_image(self, path: Path) -> LazyImage:
        return open_image(path)

    def write_file(self, path: Path, content: bytes) -> None:
        with atomic_write(path) as file:
            file.write(content)


@dataclass(frozen=True)
class ArrowStore(Store):
    """An object store, or any other PyArrow file system."""

    filesystem: FileSystem

    def is_directory(self, path: Path) -> bool:
        return bool(self.filesystem.get_file_info(path.as_posix()).type == FileType.Directory)

    def has_file(self, path: Path) -> bool:
        return bool(self.filesystem.get_file_info(path.as_posix()).type != FileType.NotFound)

    def resolve_path(self, path: Path) -> Path:
        return path

    def list_directory(self, directory: Path) -> Iterator[tuple[str, bool]]:
        for entry in self.filesystem.get_file_info(FileSelector(directory.as_posix())):
            yield entry.base_name, entry.type == FileType.Directory

    def open_file(self, path: Path) -> IO[bytes]:
        with self.filesystem.open_input_stream(path.as_posix(), compression=None) as stream:
            return io.BytesIO(stream.read())

    def open_image(self, path: Path) -> LazyImage:
        return open_named_bytes(self.open_file(path).read(), str(path))

    def write_file(self, path: Path, content: bytes) -> None:
        if self.filesystem.type_name not in ("s3", "gcs"):  # These have no directories to create.
            self.filesystem.create_dir(path.parent.as_posix())
        with self.filesystem.open_output_stream(path.as_posix(), compression=None) as stream:
            stream.write(content)  # An object appears only when its upload is complete.


def resolve_location(
    location: PathLike, filesystem: FileSystem | None
) -> tuple[LocalStore | ArrowStore, Path]:
    """Return the store and path of a URI, of a local path, or of a path in ``filesystem``."""
    path = os.fspath(location)
    if filesystem is None and "://" in path:
        try:
            filesystem, path = FileSystem.from_uri(path.rstrip("/"))
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {error}") from error
    path = path.rpartition("://")[2]
    if filesystem is None or isinstance(filesystem, LocalFileSystem):
        return LocalStore(), Path(path).absolute()
    return ArrowStore(filesystem), Path(path)
