"""The settings of a data set, from ``dataset.json`` and from arguments."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path

from eyecatch._shared.geometry import Numbers, parse_size
from eyecatch.errors import DatasetError
from eyecatch.io.limits import MAX_SIDE

_CHOICES = {"units": ("pixels", "fractions"), "scaling": ("none", "fit", "stretch")}


@dataclass(frozen=True)
class Settings:
    """The keys of ``dataset.json``; None where one is not stated."""

    sigma: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    units: str | None = None
    screen: Numbers | None = None
    scaling: str | None = None
    image: str | None = None
    """The image of a table that has no image column."""

    def __post_init__(self) -> None:
        sigma, columns = self.sigma, self.columns
        if sigma is not None and not (isinstance(sigma, Real) and 0 < sigma <= MAX_SIDE):
            raise DatasetError(f"sigma must be above 0 and at most {MAX_SIDE:,}, not {sigma!r}")
        if not (isinstance(columns, Mapping) and all(isinstance(h, str) for h in columns.values())):
            raise DatasetError(f'columns must look like {{"x": "Gaze X"}}, not {columns!r}')
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise DatasetError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.screen is not None:
            parse_size(self.screen)

    def merge(self, overrides: Settings) -> Settings:
        """Return these settings with each value that ``overrides`` states."""
        stated = {name: value for name, value in vars(overrides).items() if value is not None}
        stated["columns"] = {**self.columns, **overrides.columns}
        return replace(self, **stated)


def read_settings(path: Path) -> Settings:
    """Read ``dataset.json``. Unknown keys, such as a credit, are allowed."""
    try:
        if not isinstance(document := json.loads(path.read_bytes()), dict):
            raise DatasetError('expected an object, such as {"sigma": 24}')
        values = {key.casefold(): value for key, value in document.items()}
        return Settings(**{f.name: values[f.name] for f in fields(Settings) if f.name in values})
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path}: {error}") from None
