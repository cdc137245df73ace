"""Batched, differentiable PyTorch forms of the metrics. Needs PyTorch (the ``large`` extra).

Each function takes maps shaped (..., height, width) and returns one value per map, equal to that
of the function of the same name in `eyecatch.metrics`. Signs are the metrics' own: minimize `kl`,
and the negative of the others. The AUC metrics have no gradient, and so no counterpart here.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from eyecatch._shared.types import Size
from eyecatch.errors import InputError, require_extra
from eyecatch.metrics.checks import as_fixations
from eyecatch.metrics.moments import EPSILON

with require_extra("large"):
    import torch
    from torch import Tensor

__all__ = ["cc", "information_gain", "kl", "nss", "rasterize_fixations", "sim"]


def cc(saliency: Tensor, density: Tensor) -> Tensor:
    """Compute Pearson's correlation. Higher is better; it is 0 if either map is constant.

    Parameters
    ----------
    saliency, density
        Predicted and measured maps of one shape, (..., height, width).

    Returns
    -------
    Tensor
        One value per map, shaped (...).

    Examples
    --------
    >>> import torch
    >>> from eyecatch import losses
    >>> density = torch.rand(8, 24, 32)
    >>> logits = torch.zeros(8, 24, 32, requires_grad=True)
    >>> loss = losses.kl(logits.exp(), density) - losses.cc(logits.exp(), density)
    >>> loss.shape
    torch.Size([8])
    >>> loss.mean().backward()
    """
    predicted, measured = _flatten_maps(saliency, density, "density")
    return (_standardize_maps(predicted) * _standardize_maps(measured)).mean(-1)


def sim(saliency: Tensor, density: Tensor) -> Tensor:
    """Compute the mass that two maps share, once each sums to 1. Higher is better.

    Parameters
    ----------
    saliency, density
        Predicted and measured maps of one shape, (..., height, width).

    Returns
    -------
    Tensor
        One value per map, shaped (...).
    """
    predicted, measured = map(_normalize_maps, _flatten_maps(saliency, density, "density"))
    return torch.minimum(predicted, measured).sum(-1)


def kl(saliency: Tensor, density: Tensor) -> Tensor:
    """Compute the MIT benchmark's Kullback-Leibler divergence, in nats. Lower is better.

    Parameters
    ----------
    saliency, density
        Predicted and measured maps of one shape, (..., height, width). Pass a network's logits
        through ``softmax`` or ``exp`` first.

    Returns
    -------
    Tensor
        One value per map, shaped (...).
    """
    predicted, measured = map(_normalize_maps, _flatten_maps(saliency, density, "density"))
    return (measured * torch.log(EPSILON + measured / (predicted + EPSILON))).sum(-1)


def nss(saliency: Tensor, fixations: Tensor) -> Tensor:
    """Compute the mean z-score at fixations. Higher is better; it is 0 for a constant map.

    Parameters
    ----------
    saliency
        Predicted maps, shaped (..., height, width).
    fixations
        Fixation counts of the same shape, as `rasterize_fixations` returns them.

    Returns
    -------
    Tensor
        One value per map, shaped (...); NaN for a map without fixations.
    """
    predicted, counts = _flatten_maps(saliency, fixations, "fixations")
    return (_standardize_maps(predicted) * counts).sum(-1) / counts.sum(-1)


def information_gain(saliency: Tensor, fixations: Tensor, baseline: Tensor | None = None) -> Tensor:
    """Compute the bits per fixation that a density gains over a baseline. Higher is better.

    Parameters
    ----------
    saliency
        Predicted densities, shaped (..., height, width). They need not sum to 1.
    fixations
        Fixation counts of the same shape, as `rasterize_fixations` returns them.
    baseline
        Densities of the same shape, or one (height, width) density for all. Uniform by default.

    Returns
    -------
    Tensor
        One value per map, shaped (...); NaN for a map without fixations.
    """
    predicted, counts = _flatten_maps(saliency, fixations, "fixations")
    bits = torch.log2(_normalize_maps(predicted) + EPSILON)
    if baseline is None:
        gains = bits + math.log2(predicted.shape[-1])
    else:
        if baseline.shape == saliency.shape[-2:]:
            baseline = baseline.expand_as(saliency)
        reference = _flatten_maps(saliency, baseline, "baseline")[1]
        gains = bits - torch.log2(_normalize_maps(reference) + EPSILON)
    return (gains * counts).sum(-1) / counts.sum(-1)


def rasterize_fixations(fixations: Sequence[ArrayLike], size: tuple[int, int]) -> Tensor:
    """Count each image's fixations per pixel, for `nss` and `information_gain`.

    Parameters
    ----------
    fixations
        For each image, an (n, 2) array of pixel positions, x then y.
    size
        The maps' width and height.

    Returns
    -------
    Tensor
        float32 counts, shaped (image, height, width).

    Raises
    ------
    InputError
        If an image has no fixations, or one lies outside ``size``.

    Examples
    --------
    >>> from eyecatch import losses
    >>> losses.rasterize_fixations([[(0, 1), (0, 1), (2, 0)]], (3, 2))
    tensor([[[0., 0., 1.],
             [2., 0., 0.]]])
    """
    width, height = size
    counts = np.zeros((len(fixations), height, width), np.float32)
    for image_counts, points in zip(counts, fixations, strict=True):
        x, y = as_fixations(points, Size(width, height)).T
        np.add.at(image_counts, (y, x), 1)
    return torch.from_numpy(counts)


def _flatten_maps(saliency: Tensor, target: Tensor, target_name: str) -> tuple[Tensor, Tensor]:
    """Flatten the last two axes, in at least float32: EPSILON underflows in float16."""
    if saliency.ndim < 2:
        raise InputError(
            f"saliency must be shaped (..., height, width), not {tuple(saliency.shape)}"
        )
    if target.shape != saliency.shape:
        raise InputError(
            f"{target_name} has shape {tuple(target.shape)}, "
            f"but saliency has {tuple(saliency.shape)}"
        )
    dtype = torch.promote_types(saliency.dtype, torch.float32)
    return saliency.flatten(-2).to(dtype), target.flatten(-2).to(dtype)


def _standardize_maps(maps: Tensor) -> Tensor:
    """Convert to z-scores. A constant map gives zeros, with a finite gradient."""
    offsets = maps - maps[..., :1]  # Exactly 0 for a constant map, which its mean would not give.
    offsets = offsets - offsets.mean(-1, keepdim=True)
    variance = offsets.square().mean(-1, keepdim=True)
    return offsets * variance.where(variance > 0, 1).rsqrt()


def _normalize_maps(maps: Tensor) -> Tensor:
    """Subtract a negative minimum and scale to sum 1. An all-zero map becomes uniform."""
    minimum = maps.amin(-1, keepdim=True)
    masses = maps - minimum.where(minimum < 0, 0)
    masses = masses + (masses.sum(-1, keepdim=True) == 0)
    return masses / masses.sum(-1, keepdim=True)
