"""Training a model's weights on data sets."""

import inspect
import os
import shlex
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from eyecatch._shared.types import PathLike, Size
from eyecatch._shared.version import __version__
from eyecatch.datasets import Dataset, Sample, compute_fingerprint, load_dataset
from eyecatch.errors import DatasetError, ImageError, ModelError
from eyecatch.io.discovery import find_images
from eyecatch.io.files import check_writable
from eyecatch.io.outputs import check_outputs, check_suffix, open_output
from eyecatch.io.weights import Weights, save_weights
from eyecatch.zoo.catalog import OWN_MODELS, TRAINABLE_MODELS

type DatasetLike = PathLike | Dataset
_UNSUPERVISED = ("miao2014", "aim", "sun", "icl")


def train(
    model: str,
    datasets: DatasetLike | Sequence[DatasetLike],
    output: PathLike | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> Weights:
    """Train a model's weights on data sets.

    Parameters
    ----------
    model : str
        ``gaze``, ``li2015``, ``miao2014``, ``center``, ``aim``, ``sun``, ``icl``, ``snr``, ``jud``
        or ``bst``.
    datasets : path or Dataset, or a sequence of them
        The training data. ``miao2014``, ``aim``, ``sun`` and ``icl`` accept unlabeled images.
    output : path, optional
        A ``.npz`` file to write the weights to.
    seed : int, default 0
        The seed of every random choice.
    overwrite : bool, default False
        Replace an ``output`` that eyecatch did not write.
    **options
        The model's training options, which ``docs/training.md`` lists.

    Returns
    -------
    Weights
        Accepted, like the file, wherever a model's name is.

    Raises
    ------
    eyecatch.errors.ModelError
        If ``model`` is not trainable, or an option is unknown or out of range.
    eyecatch.errors.InputError
        If the data are unusable, or an image does not decode.
    eyecatch.errors.OutputError
        If ``output`` cannot or may not be written. This is checked before training.

    Examples
    --------
    >>> weights = eyecatch.train("aim", "photos", filters=8, patches=1000)
    >>> weights.arrays["filters"].shape
    (8, 1323)
    """
    model = model.lower()
    check_training_options(model, options)
    if output is not None:
        check_suffix(output, [".npz"])
    sources = [datasets] if isinstance(datasets, str | os.PathLike | Dataset) else datasets
    training_sets = [s if isinstance(s, Dataset) else _load_strictly(model, s) for s in sources]
    if not any(training_sets):
        raise DatasetError("there are no images to train on")
    # An option may name an input too, such as the weights to start from.
    inputs = [value for value in options.values() if isinstance(value, str | os.PathLike)]
    inputs += [path for dataset in training_sets for path in dataset.files]
    if output is not None:  # Fail before the training, not after it.
        check_outputs([output], inputs, overwrite=overwrite)
        check_writable(Path(output))
    trained = _get_trainer(model)(training_sets, seed=seed, **options)

    names = [dataset.name for dataset in training_sets]
    settings = [arg for key, value in options.items() for arg in ("--set", f"{key}={value}")]
    arguments = ["eyecatch", "train", model, *names, "--seed", str(seed), *settings]
    record = {
        "version": __version__,
        "data": names,
        "seed": seed,
        "command": shlex.join([*arguments, "-o", f"{model}.npz"]),
        "images": sorted(map(compute_fingerprint, chain(*training_sets))),
    }
    weights = Weights(trained.model, trained.arrays, {**trained.info, **record})
    if output is not None:
        with open_output(output, inputs, overwrite=overwrite) as temporary_path:
            save_weights(weights, temporary_path)
    return weights


def load_training_set(model: str, directory: PathLike) -> Dataset:
    """Load the data set in ``directory``, and move undecodable images to its omissions.

    An unsupervised ``model`` accepts any directory of images.
    """
    try:
        dataset = load_dataset(directory)
    except DatasetError:
        if model not in _UNSUPERVISED or not Path(directory).is_dir():
            raise
        samples = tuple(Sample(path.stem, path, Size(1, 1)) for path in find_images(directory))
        dataset = Dataset(Path(directory).resolve().name, samples, sigma=0)
    return dataset.drop_undecodable()


def _load_strictly(model: str, directory: PathLike) -> Dataset:
    dataset = load_training_set(model, directory)
    if dataset.omissions.unreadable_images:
        raise ImageError(dataset.omissions.unreadable_images[0])
    return dataset


def get_training_options(model: str) -> dict[str, Any]:
    """Return the training options of ``model``, with their defaults."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(_get_trainer(model)).parameters.items()
        if name != "seed" and parameter.default is not parameter.empty
    }


def check_training_options(model: str, options: dict[str, Any]) -> None:
    """Raise `ModelError` if ``options`` has a key that training ``model`` does not accept."""
    defaults = get_training_options(model)
    if unknown := options.keys() - defaults.keys():
        valid_names = ", ".join(defaults) or "none"
        raise ModelError(f"training {model} has no option {min(unknown)!r}; it has: {valid_names}")


def _get_trainer(model: str) -> Callable[..., Weights]:
    if (name := model.lower()) not in TRAINABLE_MODELS:
        raise ModelError(f"cannot train {model!r}; choose from: {', '.join(TRAINABLE_MODELS)}")
    module, suffix = (name, "weights") if name in OWN_MODELS else ("baselines", name)
    trainers: dict[str, Callable[..., Weights]] = vars(import_module(f"{__name__}.{module}"))
    return trainers[f"train_{suffix}"]
