"""Every error that eyecatch raises on purpose. Each message names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class EyecatchError(Exception):
    """The base class of all of eyecatch's errors.

    Examples
    --------
    >>> try:
    ...     eyecatch.predict("missing.jpg")
    ... except eyecatch.EyecatchError as error:
    ...     print(error)
    missing.jpg: No such file or directory
    """


class InputError(EyecatchError, ValueError):
    """An argument or a file cannot be used."""


class ImageError(InputError):
    """An image cannot be read.

    Examples
    --------
    >>> eyecatch.predict("missing.jpg")
    Traceback (most recent call last):
    eyecatch.errors.ImageError: missing.jpg: No such file or directory
    """


class ModelError(InputError):
    """A model is unknown, has an impossible parameter, or breaks the model contract."""


class WeightsError(ModelError):
    """A weights file cannot be used."""


class DatasetError(InputError):
    """A data set or a table cannot be read."""


class VideoError(InputError):
    """A clip cannot be read."""


class OutputError(EyecatchError, OSError):
    """A result cannot be written."""


class MissingExtraError(EyecatchError, ImportError):
    """A feature needs an optional dependency that is not installed."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that gives the install command."""
    try:
        yield
    except MissingExtraError:
        raise
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs the '{extra}' extra ({error.name} is not installed); "
            f'install eyecatch with it, for example in a clone: pip install ".[{extra}]"'
        ) from error
