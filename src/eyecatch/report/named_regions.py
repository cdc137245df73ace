"""The user's named regions, from a JSON file or a table."""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from eyecatch._shared.geometry import parse_box
from eyecatch._shared.types import Box, PathLike, Size
from eyecatch.errors import InputError
from eyecatch.io.tables import read_table
from eyecatch.io.units import PIXEL_UNITS, RELATIVE_UNITS, split_cell, split_heading

_SIDES = {"x": ("left",), "y": ("top",), "width": ("w",), "height": ("h",)}
_NAME = {"name": ("region", "region name", "label", "aoi", "element", "layer")}
_OPTIONAL = {"image": ("file", "filename", "image name", "path"), "unit": ("units",)}
_FORMAT_VERSION = 1


class NamedRegion(NamedTuple):
    """A box that the user has named, in one input or, without ``image``, in every input."""

    name: str
    lengths: tuple[float, ...]
    """x, y, width and height: pixels, or fractions of the image where ``is_relative``."""
    image: str = ""
    is_relative: tuple[bool, ...] = (False,) * 4

    def applies_to(self, source: str, part: str = "") -> bool:
        """Return whether ``image`` is empty or names ``source``, or ``source#part``.

        The end of a path or URL is enough, and the file's suffix is optional.
        """
        image = self.image.removesuffix(f"#{part}") if part else self.image
        # abspath, unlike resolve, keeps a link's own name.
        parts = _split_path(source if "://" in source else os.path.abspath(source))  # noqa: PTH100
        ending, stem_parts = _split_path(image), (*parts[:-1], PurePath(parts[-1]).stem)
        return not ending or ending in (parts[-len(ending) :], stem_parts[-len(ending) :])

    def to_box(self, size: Size, scale: float = 1) -> Box:
        """Return the box in an image of ``size`` that has ``scale`` pixels per source unit."""
        sides = zip(self.lengths, self.is_relative, (*size, *size), (0, 0, 1, 1), strict=True)
        return parse_box(
            [
                max(round(length * side), minimum or -side) if is_relative else length * scale
                for length, is_relative, side, minimum in sides
            ]
        )


def read_regions(path: PathLike) -> list[NamedRegion]:
    """Read a ``.json`` file, or a table of name, x, y, width, height and, optionally, image."""
    path = Path(path)
    regions = list(_read_json(path) if path.suffix.lower() == ".json" else _read_table(path))
    if not regions:
        raise InputError(f"{path} holds no regions")
    return regions


def find_sum_row(regions: Sequence[NamedRegion]) -> NamedRegion | None:
    """Return the last region if its numbers are the sums of the others', like a table's total."""
    lengths = np.array([region.lengths for region in regions])
    is_sum = len(regions) > 2 and np.allclose(lengths[:-1].sum(axis=0), lengths[-1], rtol=1e-3)
    return regions[-1] if is_sum else None


def _read_table(path: Path) -> Iterator[NamedRegion]:
    table = read_table(path, _NAME | _SIDES, _OPTIONAL)
    lengths, is_relative = table.parse_lengths(*_SIDES)
    for row, name in enumerate(table["name"]):
        image, unit = (table[column][row] if column in table else "" for column in _OPTIONAL)
        try:
            yield _make_region(name, lengths[row].tolist(), is_relative[row].tolist(), image, unit)
        except InputError as error:
            raise table.make_error(row, str(error)) from error


def _read_json(path: Path) -> Iterator[NamedRegion]:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_reject_duplicate_keys)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    defaults: dict[str, Any] = {}
    if isinstance(content, dict) and "regions" in content:
        if (version := content.get("version", _FORMAT_VERSION)) != _FORMAT_VERSION:
            raise InputError(f"{path} has version {version!r}; expected {_FORMAT_VERSION}")
        defaults, content = content, content["regions"]
    if isinstance(content, dict):
        content = [
            {"name": name, **(value if isinstance(value, dict) else {"box": value})}
            for name, value in content.items()
        ]
    if not isinstance(content, list) or not all(isinstance(entry, dict) for entry in content):
        raise InputError(f'{path}: expected [{{"name": ..., "box": [x, y, width, height]}}, ...]')
    for number, entry in enumerate(content, 1):
        try:
            yield _parse_json_entry(entry, _get_field(defaults, "unit", ""))
        except InputError as error:
            raise InputError(f"{path}, region {number}: {error}") from error


def _parse_json_entry(entry: dict[str, Any], default_unit: object) -> NamedRegion:
    fields = {key.strip().lower(): value for key, value in entry.items()}
    box, unit = fields.get("box", fields), _get_field(fields, "unit", default_unit)
    if isinstance(box, dict):
        unit = _get_field(box, "unit", unit)
        box = [_get_field(box, side) for side in _SIDES]
    cells = [split_cell(str(cell)) for cell in (box if isinstance(box, list) else parse_box(box))]
    factors = {"": 1.0} | PIXEL_UNITS | RELATIVE_UNITS
    try:
        lengths = [float(text) * factors[cell_unit] for text, cell_unit in cells]
    except KeyError, ValueError:
        raise InputError(f"x, y, width and height must be pixels or percent, not {box!r}") from None
    is_relative = [cell_unit in RELATIVE_UNITS for _, cell_unit in cells]
    name, image = _get_field(fields, "name"), _get_field(fields, "image", "")
    return _make_region(name, lengths, is_relative, image, unit)


def _get_field(fields: dict[str, Any], name: str, default: object = None) -> Any:
    values = map(fields.get, (name, *(_SIDES | _NAME | _OPTIONAL)[name]))
    if (value := next((value for value in values if value is not None), default)) is None:
        raise InputError(f"it has no {name!r}")
    return value


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own rule, that the last of two equal keys wins, would silently lose a region."""
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"duplicate key {key!r}")
    return dict(pairs)


def _make_region(
    name: object, lengths: Sequence[float], is_relative: Sequence[bool], image: object, unit: object
) -> NamedRegion:
    if not str(name).strip():
        raise InputError("the name is empty")
    if factor := RELATIVE_UNITS.get(unit := split_heading(f"x ({unit})")[1]):
        lengths = [v if flag else v * factor for v, flag in zip(lengths, is_relative, strict=True)]
        is_relative = [True] * len(lengths)
    elif unit and unit not in PIXEL_UNITS:
        raise InputError(f"the unit {unit!r} cannot be converted; give pixels or percent")
    # Validates the count, the signs and the magnitudes.
    parse_box([v * 1e4 if flag else v for v, flag in zip(lengths, is_relative, strict=True)])
    return NamedRegion(str(name).strip(), tuple(lengths), str(image).strip(), tuple(is_relative))


def _split_path(path: str) -> tuple[str, ...]:
    """Return a path's parts, normalized for case, separator and Unicode composition."""
    return PurePath(unicodedata.normalize("NFC", path).replace("\\", "/").casefold()).parts
