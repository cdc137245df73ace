"""Changing a layer's weights with the least error on example inputs: pruning and rounding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

MAX_LEVEL = 64  # 7-bit weights: with 8, sums overflow on x86 processors that lack VNNI.
_ROUNDING_DAMPING, _PRUNING_DAMPING = 0.003, 0.0003


@torch.no_grad()
def measure_moments(network: nn.Module, layers: Sequence[Any], examples: Tensor) -> list[Tensor]:
    """Return the (group, tap, tap) second moments of each convolution's input patches."""
    moments: dict[nn.Module, Tensor] = {}

    def accumulate_moments(layer: Any, arguments: tuple[Tensor]) -> None:
        patches = unfold(arguments[0], layer.weight.shape[2:], 1, layer.padding, layer.stride)
        patches = patches.reshape(layer.groups, -1, patches.shape[2])
        moments[layer] = moments.get(layer, 0) + patches @ patches.mT

    hooks = [layer.register_forward_pre_hook(accumulate_moments) for layer in layers]
    for example in examples:
        network(example[None])
    for hook in hooks:
        hook.remove()
    return [moments[layer].cpu() for layer in layers]


def prune_filters(filters: Tensor, moments: Tensor, channel_count: int) -> tuple[Tensor, Tensor]:
    """Reduce (filter, channel, row, column) weights to ``channel_count`` input channels.

    Return the indices of the kept channels, and their refitted weights. This is Optimal Brain
    Surgeon: it repeatedly drops the channels that the others replace best.
    """
    tap_count = filters[0, 0].numel()
    damped = _damp_moments(moments, _PRUNING_DAMPING)[0]
    targets, kept = filters.flatten(1).double() @ damped, torch.arange(filters.shape[1])
    while True:
        taps = (tap_count * kept[:, None] + torch.arange(tap_count)).flatten()
        inverse = torch.linalg.inv(damped[taps][:, taps])
        weights = (targets[:, taps] @ inverse).view(len(filters), len(kept), tap_count)
        if len(kept) == channel_count:
            return kept, weights.float().unflatten(2, filters.shape[2:])
        blocks = torch.einsum("cicj->cij", inverse.view(len(kept), tap_count, -1, tap_count))
        errors = torch.einsum("fci,cij,fcj->c", weights, torch.linalg.inv(blocks), weights)
        drop_count = max(1, (len(kept) - channel_count) // 16)
        kept = kept[errors.argsort()[drop_count:].sort().values]


def round_filters(filters: Tensor, moments: Tensor) -> Tensor:
    """Round (group, filter, tap) weights to `MAX_LEVEL` steps. This is GPTQ.

    Taps are rounded in order, and the remaining taps compensate for each rounding error.
    """
    inverse = torch.linalg.inv(_damp_moments(moments, _ROUNDING_DAMPING))
    factor = torch.linalg.cholesky(inverse, upper=True).float()
    step = filters.abs().amax(2, keepdim=True).clamp(min=1e-20) / MAX_LEVEL
    original = filters / step
    levels = original.clone()
    for tap in range(filters.shape[2]):
        # The largest weight is kept, so that the quantizer derives the same step.
        is_largest = original[..., tap].abs() > MAX_LEVEL - 1e-3
        level = levels[..., tap].round().clamp(-MAX_LEVEL, MAX_LEVEL)
        error = levels[..., tap] - level.where(~is_largest, original[..., tap])
        error /= factor[:, tap, tap, None]
        levels[..., tap:] -= error[..., None] * factor[:, None, tap, tap:]
    return levels * step


def _damp_moments(moments: Tensor, damping: float) -> Tensor:
    """Scale ``moments`` to a mean power of 1, and add ``damping`` so that they are invertible."""
    power = moments.diagonal(dim1=1, dim2=2).mean(1)[:, None, None]
    return (moments / (power + 1e-12)).double() + damping * torch.eye(moments.shape[2])
