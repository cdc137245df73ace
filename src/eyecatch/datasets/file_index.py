"""Lookup of the file that a table's cell, or another file's name, refers to."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from eyecatch.errors import DatasetError
from eyecatch.io.discovery import find_images
from eyecatch.io.formats import IMAGE_SUFFIXES

_SUFFIXES = IMAGE_SUFFIXES | {".npy", ".mat"}


def find_child(directory: Path, *names: str) -> Path | None:
    """Return the entry of ``directory`` that matches the first of ``names``, in any case."""
    entries = {entry.name.casefold(): entry for entry in sorted(directory.iterdir())}
    return next((entries[name.casefold()] for name in names if name.casefold() in entries), None)


def remove_suffix(name: str) -> str:
    """Return ``name`` without the suffix of an image or array. Other dots belong to the name."""
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in _SUFFIXES else name


class FileIndex:
    """The files below a directory, indexed by the variants of their names that tables contain."""

    def __init__(self, directory: Path, paths: Iterable[Path]) -> None:
        self.directory = directory
        relative_names = {path: path.relative_to(directory).as_posix() for path in paths}
        stem_counts = Counter(remove_suffix(name).casefold() for name in relative_names.values())
        self.names = {
            path: name if stem_counts[remove_suffix(name).casefold()] > 1 else remove_suffix(name)
            for path, name in relative_names.items()
        }
        """Each file's name: its stem, or its file_name name where the stem is shared."""
        self._by_path: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_stem: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_last_stem: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_number: defaultdict[str, list[Path]] = defaultdict(list)
        for path, name in relative_names.items():
            last_stem = remove_suffix(normalize_name(path.name))
            self._by_path[normalize_name(name)].append(path)
            self._by_stem[remove_suffix(normalize_name(name))].append(path)
            self._by_last_stem[last_stem].append(path)
            if last_stem.isdecimal():
                self._by_number[str(int(last_stem))].append(path)

    @classmethod
    def images(cls, directory: Path) -> FileIndex:
        """Index the images below ``directory``."""
        return cls(directory, find_images(directory))

    @classmethod
    def maps(cls, directory: Path) -> FileIndex:
        """Index the images and the ``.npy`` and ``.mat`` arrays below ``directory``."""
        return cls(directory, find_images(directory, suffixes=_SUFFIXES))

    def find(self, name: str) -> Path | None:
        """Return the file that ``name`` refers to, with or without its directories and suffix."""
        parts = normalize_name(name).split("/")
        tails = ["/".join(parts[first:]) for first in range(len(parts))]
        lookups = [(self._by_path, tail) for tail in tails]
        lookups += [(self._by_stem, remove_suffix(tail)) for tail in tails]
        # A spreadsheet turns 007 into 7, and a data frame into 7.0.
        lookups += [
            (self._by_last_stem, remove_suffix(tails[0])),
            (self._by_number, name.removesuffix(".0")),
        ]
        matches = next((index[key] for index, key in lookups if key in index), [])
        matches = [path for path in matches if path == self.directory / name] or matches
        if len(matches) > 1:
            raise DatasetError(f"{name!r} could mean {matches[0]} or {matches[1]}")
        return matches[0] if matches else None

    def paired_with(self, images: Iterable[tuple[Path, str]]) -> dict[Path, Path]:
        """Return the map file of each (image path, image name) that has one."""
        pairs = {}
        for image, name in images:
            # `eyecatch map` writes a.png for a.jpg, or a.jpg.png where the stem is shared.
            file_name = name if name.endswith(image.name) else name + image.suffix
            if matches := self._by_stem.get(normalize_name(file_name)) or self._by_stem.get(
                normalize_name(name)
            ):
                same_case = [path for path in matches if path.stem in (image.name, image.stem)]
                pairs[image] = max(same_case or matches, key=_rank_by_precision)
        return pairs


def normalize_name(name: str) -> str:
    """Return ``name`` with letter case, whitespace, Unicode form and slashes normalized."""
    # Under an ASCII locale, a UTF-8 file name arrives with surrogate escapes.
    name = name.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return " ".join(unicodedata.normalize("NFKC", name).replace("\\", "/").casefold().split())


def _rank_by_precision(path: Path) -> tuple[bool, ...]:
    return path.suffix == ".npy", path.suffix == ".mat", path.suffix == ".png"
