"""Resolving a name, a weights file or a user's object to a model."""

import os
import pkgutil
import re
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from eyecatch._shared.types import Pixels, Size
from eyecatch.errors import ModelError, WeightsError
from eyecatch.io.weights import Weights, load_weights
from eyecatch.zoo.catalog import CATALOG, DEFAULT_MODEL, OPT_IN_MODELS, ModelInfo
from eyecatch.zoo.model import FunctionModel, Model

type ModelLike = str | os.PathLike[str] | Weights | Model | Callable[[Pixels], Any]
_IMPORT_PATH = re.compile(r"[^\W\d][\w.]+:[^\W\d][\w.]*")
_BY_NAME = {info.name: info for info in (*CATALOG, *OPT_IN_MODELS)}

__all__ = ["DEFAULT_MODEL", "ModelLike", "get_model", "models"]


def models() -> list[ModelInfo]:
    """List the built-in models.

    Returns
    -------
    list of ModelInfo
        Each has a ``name``, a ``paper``, a ``fidelity`` to that paper, and a ``summary``.

    Examples
    --------
    >>> [info.name for info in eyecatch.models()][:3]
    ['gaze', 'li2015', 'miao2014']
    """
    return list(CATALOG)


def get_model(model: ModelLike = DEFAULT_MODEL, **parameters: Any) -> Model:
    """Resolve a name, a weights file, a model object or a function to a model.

    Parameters
    ----------
    model
        A name from `models`, the path of a weights file, `Weights`, a `Model`, a function from
        an RGB ``uint8`` array to a 2-D map, or the ``"module:name"`` of such a function or model.
    **parameters
        Values that replace the model's defaults. Only with a name or weights.

    Returns
    -------
    Model

    Raises
    ------
    ModelError
        If the name or a parameter is unknown, or the weights are unusable.

    Examples
    --------
    >>> eyecatch.get_model("miao2014", hue_classes=6).hue_classes
    6
    """
    if isinstance(model, str) and model.lower() in _BY_NAME:
        return (
            _build_model(model.lower(), parameters)
            if parameters
            else _get_default_model(model.lower())
        )
    if isinstance(model, str) and _IMPORT_PATH.fullmatch(model) and not os.path.exists(model):  # noqa: PTH110
        return get_model(_import_object(model), **parameters)
    if isinstance(model, str | os.PathLike):
        if not Path(model).suffix and not os.path.isfile(model):  # noqa: PTH113 (never raises)
            raise ModelError(
                f"unknown model {os.fspath(model)!r}; "
                f"give a weights file or one of: {', '.join(_BY_NAME)}"
            )
        return _build_from_weights(load_weights(model), os.fspath(model), parameters)
    if isinstance(model, Weights):
        return _build_from_weights(model, "the weights", parameters)
    if parameters:
        raise ModelError("parameters go with a model's name or weights, not with a model object")
    if isinstance(model, Model):
        return model
    if isinstance(model, type):
        raise ModelError(f"give an instance, such as {model.__name__}(), not the class")
    if callable(model):
        return FunctionModel(model)
    raise ModelError(
        "a model is a name, a weights file, an eyecatch.Model or a function from pixels to a map, "
        f"not {type(model).__name__}"
    )


def _import_object(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ModelError(f"cannot import the model {name!r}: {error}") from error


@cache
def _get_default_model(name: str) -> Model:
    return _build_model(name, {})


def _build_model(name: str, parameters: dict[str, Any]) -> Model:
    module, class_name = _BY_NAME[name].location.split(":")
    model_class = getattr(import_module(f"eyecatch.zoo.{module}"), class_name)
    valid_names = [field.name for field in fields(model_class)]
    if unknown_names := parameters.keys() - valid_names:
        raise ModelError(
            f"{name} has no parameter {min(unknown_names)!r}; "
            f"it has: {', '.join(valid_names) or 'none'}"
        )
    model: Model = model_class(**parameters)
    return model


def _build_from_weights(weights: Weights, name: str, parameters: dict[str, Any]) -> Model:
    if weights.model not in _BY_NAME:
        raise WeightsError(f"{name}: made for {weights.model!r}, which this eyecatch does not have")
    try:
        model = _build_model(weights.model, {**parameters, "weights": weights})
        # A trial run finds missing and misshapen arrays now, rather than at every image.
        width, height = model.input_size(Size(64, 48))
        probe_pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
        with np.errstate(all="ignore"):
            is_finite = np.isfinite(model.saliency(probe_pixels)).all()
    except ModelError:
        raise
    except Exception as error:
        raise WeightsError(f"{name}: not usable {weights.model} weights ({error!r})") from error
    if not is_finite:
        raise WeightsError(f"{name}: these {weights.model} weights give NaN or infinity")
    return model
