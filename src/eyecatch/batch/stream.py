"""Predictions for a stream of images."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Literal, overload

import numpy as np
from PIL import Image

from eyecatch._shared.types import Floats, Pixels
from eyecatch.batch.jobs import CRASH_MESSAGE
from eyecatch.batch.parallel import map_in_processes, resolve_worker_count
from eyecatch.errors import EyecatchError, ImageError, InputError
from eyecatch.io.discovery import find_images
from eyecatch.io.images import ImageSource, open_image
from eyecatch.ops.threads import map_in_threads
from eyecatch.prediction.inference import predict
from eyecatch.prediction.saliency import Saliency
from eyecatch.zoo.adjusted import Adjusted
from eyecatch.zoo.model import FunctionModel, Model
from eyecatch.zoo.registry import DEFAULT_MODEL, ModelLike, get_model

type Images = Iterable[ImageSource] | str | os.PathLike[str]
type _Item = tuple[int, ImageSource | EyecatchError]

# Threads start at once but share the GIL; processes repay their start-up from this many files on.
_MIN_PATHS_FOR_PROCESSES = 1000


@overload
def predict_many(
    images: Images,
    model: ModelLike = ...,
    *,
    errors: Literal["raise"] = ...,
    bgr: bool = ...,
    workers: int | None = ...,
) -> Iterator[Saliency]: ...
@overload
def predict_many(
    images: Images,
    model: ModelLike = ...,
    *,
    errors: Literal["yield"],
    bgr: bool = ...,
    workers: int | None = ...,
) -> Iterator[Saliency | EyecatchError]: ...
def predict_many(
    images: Images,
    model: ModelLike = DEFAULT_MODEL,
    *,
    errors: Literal["raise", "yield"] = "raise",
    bgr: bool = False,
    workers: int | None = None,
) -> Iterator[Saliency | EyecatchError]:
    """Predict for each of ``images``: lazily, in order, and on all cores.

    Parameters
    ----------
    images
        Any iterable of what `predict` takes, even an endless one, or the path of a directory.
    model, bgr
        As for `predict`.
    errors
        ``"raise"`` stops at a bad image. ``"yield"`` yields its error instead and continues.
    workers
        The number of images in progress at once; by default one per usable core. A plain
        function as ``model`` is called by one thread at a time, unless this is given.

    Returns
    -------
    iterator of Saliency
        One result, or with ``errors="yield"`` one `EyecatchError`, per image.

    Raises
    ------
    InputError
        At the call, if an argument is invalid.
    ImageError
        During iteration, if ``errors="raise"`` and an image cannot be read.

    Examples
    --------
    >>> import eyecatch
    >>> boxes = [saliency.crop(1) for saliency in eyecatch.predict_many("photos")]
    >>> [type(item).__name__ for item in eyecatch.predict_many(["gone.jpg"], errors="yield")]
    ['ImageError']
    """
    if errors not in ("raise", "yield"):
        raise InputError(f'errors must be "raise" or "yield", not {errors!r}')
    resolved_model = _wrap_with_lock(get_model(model)) if workers is None else get_model(model)
    workers = resolve_worker_count(workers)
    path_count = 0
    if isinstance(images, str | os.PathLike) and os.path.isdir(images):  # noqa: PTH112
        paths = find_images(images)
        first_paths = list(islice(paths, _MIN_PATHS_FOR_PROCESSES))
        images, path_count = chain(first_paths, paths), len(first_paths)
    elif isinstance(images, list | tuple) and all(isinstance(i, str | os.PathLike) for i in images):
        path_count = len(images)
    if isinstance(images, str | bytes | os.PathLike) or not isinstance(images, Iterable):
        actual = repr(images) if isinstance(images, str | os.PathLike) else type(images).__name__
        raise InputError(f"images must be a directory or an iterable of images, not {actual}")
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] <= 4:
        raise InputError(f"an array of shape {images.shape} is one image; use predict")

    producer_errors: list[Exception] = []
    items = _read_items(images, bgr, producer_errors.append)
    work = partial(_predict_item, resolved_model, bgr)
    if workers == 1:
        results = (work(item) for item in items)
    elif path_count >= _MIN_PATHS_FOR_PROCESSES and _can_use_processes(resolved_model):
        results = map_in_processes(
            work, items, workers, item_count=path_count, on_crash=_make_crash_error
        )
    else:
        results = map_in_threads(work, items, workers)
    return _yield_results(results, producer_errors, raises=errors == "raise")


def _yield_results(
    results: Generator[Saliency | EyecatchError], producer_errors: list[Exception], *, raises: bool
) -> Iterator[Saliency | EyecatchError]:
    with closing(results):
        for result in results:
            if raises and isinstance(result, EyecatchError):
                raise result
            yield result
    if producer_errors:  # Deferred until the images before it have their results.
        raise producer_errors[0]


def _read_items(
    images: Iterable[ImageSource], bgr: bool, on_error: Callable[[Exception], None]
) -> Iterator[_Item]:
    needs_copy = not isinstance(images, list | tuple | np.ndarray)
    try:
        yield from enumerate(_detach_source(source, bgr, needs_copy) for source in images)
    except Exception as error:
        on_error(error)


def _detach_source(source: ImageSource, bgr: bool, needs_copy: bool) -> ImageSource | EyecatchError:
    """Return a source that stays valid when its producer reuses a buffer or closes a file."""
    if isinstance(source, str | os.PathLike | bytes):
        return source
    if isinstance(source, np.ndarray):
        return source.copy() if needs_copy else source
    try:
        image = open_image(source, bgr=bgr)
    except EyecatchError as error:
        return error
    if isinstance(source, Image.Image) and needs_copy:
        name, image = image.name, open_image(source.copy())
        image.name = name
    return image


def _predict_item(model: Model, bgr: bool, item: _Item) -> Saliency | EyecatchError:
    index, source = item
    try:
        if isinstance(source, EyecatchError):
            raise source
        result = predict(source, model, bgr=bgr)
    except EyecatchError as error:
        is_path = isinstance(source, str | os.PathLike)
        return type(error)(str(error) if is_path else f"image {index}: {error}")
    result.picture.release()
    return result


def _make_crash_error(item: _Item) -> Saliency | EyecatchError:
    return ImageError(f"{item[1]!s}: {CRASH_MESSAGE}")


def _can_use_processes(model: Model) -> bool:
    """A user's model stays in the user's process, and a daemon may not have children."""
    from multiprocessing import current_process

    if isinstance(model, Adjusted):
        return _can_use_processes(model.model)
    is_builtin = type(model).__module__.startswith("eyecatch.")
    return is_builtin and not isinstance(model, FunctionModel) and not current_process().daemon


def _wrap_with_lock(model: Model) -> Model:
    """Serialize calls of a plain function, which may wrap a network that is not thread-safe."""
    if isinstance(model, Adjusted):
        return Adjusted(_wrap_with_lock(model.model), blur=model.blur, center=model.center)
    return _LockedFunction(model.function) if isinstance(model, FunctionModel) else model


@dataclass(frozen=True)
class _LockedFunction(FunctionModel):
    lock: threading.Lock = field(default_factory=threading.Lock)

    def saliency(self, pixels: Pixels) -> Floats:
        with self.lock:
            return np.array(super().saliency(pixels))  # A copy: the function may reuse its buffer.
