"""The weights file: named arrays and a JSON record in one ``.npz``, never pickle."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eyecatch.errors import WeightsError
from eyecatch.io.files import atomic_write

FORMAT_VERSION = 1
MAX_BYTES = 1 << 30
_HEADER = "eyecatch.json"


@dataclass(frozen=True, eq=False)
class Weights:
    """The learned parameters of a model, as `train` and `load_weights` return them.

    Attributes
    ----------
    model
        The model's name, such as ``"li2015"``.
    arrays
        The parameters, by name.
    info
        JSON values that record the training data, seed and command.

    Examples
    --------
    >>> import eyecatch
    >>> eyecatch.Li2015().weights.model
    'li2015'
    """

    model: str
    arrays: Mapping[str, NDArray[Any]] = field(repr=False)
    info: Mapping[str, Any] = field(default_factory=dict, repr=False)


class ArchiveArrays(Mapping[str, NDArray[Any]]):
    """The read-only arrays of a weights file, each read on first use."""

    def __init__(self, path: str | os.PathLike[str], checksums: dict[str, int]) -> None:
        self.checksums = checksums
        self._path = path
        self._arrays: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            with zipfile.ZipFile(self._path) as archive:
                array = np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")))
            array.flags.writeable = False
            self._arrays[name] = array
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self.checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self.checksums)

    def __len__(self) -> int:
        return len(self.checksums)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # Another machine may not have the file.


def save_weights(weights: Weights, path: str | os.PathLike[str]) -> None:
    """Write ``weights``. Equal weights give equal bytes."""
    header = {"format": FORMAT_VERSION, "model": weights.model, "info": dict(weights.info)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        for name, array in weights.arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_weights(path: str | os.PathLike[str]) -> Weights:
    """Read a weights file that ``eyecatch train`` wrote.

    Parameters
    ----------
    path
        An ``.npz`` file.

    Returns
    -------
    Weights
        With read-only arrays. `predict` and `get_model` accept it as a model.

    Raises
    ------
    WeightsError
        If the file is missing, damaged, over 1 GB, or of a newer format.

    Examples
    --------
    >>> import eyecatch
    >>> from importlib.resources import files
    >>> eyecatch.load_weights(files("eyecatch.zoo") / "weights" / "li2015.npz").model
    'li2015'
    """
    return read_weights(path, lazy=False)


def read_weights(path: str | os.PathLike[str], *, lazy: bool) -> Weights:
    """Read a weights file. ``lazy`` reads each array on first use, so the file must not change."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise WeightsError(f"{path}: weights are limited to {MAX_BYTES >> 20} MB")
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT_VERSION:
                raise WeightsError(
                    f"{path}: weights format {header['format']} needs a newer eyecatch"
                )
            members = [member for member in archive.infolist() if member.filename != _HEADER]
        checksums = {member.filename.removesuffix(".npy"): member.CRC for member in members}
        arrays = ArchiveArrays(path, checksums)
        info = dict(header["info"])
        return Weights(str(header["model"]), arrays if lazy else dict(arrays), info)
    except WeightsError:
        raise
    except OSError as error:
        raise WeightsError(f"{path}: cannot read weights: {error.strerror or error}") from error
    except Exception as error:  # A damaged archive can fail in any of three libraries.
        raise WeightsError(f"{path}: damaged, or not eyecatch weights ({error})") from error
