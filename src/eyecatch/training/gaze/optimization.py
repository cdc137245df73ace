"""What the teacher's and the students' training share: priors, the attention loss, the loop."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from eyecatch._shared.progress import track_progress
from eyecatch.losses import cc, kl
from eyecatch.training.gaze.checkpoints import Checkpoints
from eyecatch.zoo.gaze_outputs import ATTENTION_MAP_COUNT, DURATIONS

PRIOR_SIDE = 48
_KNOT_COUNT = 12
_STEPS_PER_CHECKPOINT = 250
_WARM_UP_RATIO = 0.04


class PositionPriors(nn.Module):
    """Smooth log priors by orientation: one per source for photos, one per duration for designs.

    A photo prior is the same from the left as from the right. All are offsets from ``base``,
    which is shaped (map, orientation, row, column).
    """

    base: Tensor

    def __init__(self, source_count: int, base: Tensor | None = None) -> None:
        super().__init__()
        shape = (ATTENTION_MAP_COUNT, 2, PRIOR_SIDE, PRIOR_SIDE)
        self.register_buffer("base", torch.zeros(shape) if base is None else base)
        # Both orientations share a third set of knots, as portrait images are few.
        self.photo_knots = nn.Parameter(torch.zeros(source_count, 3, _KNOT_COUNT, _KNOT_COUNT))
        self.design_knots = nn.Parameter(torch.zeros(len(DURATIONS), 3, _KNOT_COUNT, _KNOT_COUNT))

    def compute_table(self) -> Tensor:
        """Return all priors, shaped (source, map, orientation, row, column)."""
        knots = torch.cat([(self.photo_knots + self.photo_knots.flip(-1)) / 2, self.design_knots])
        surfaces = interpolate(knots[:, :2] / 2 + knots[:, 2:], self.base.shape[2:], mode="bicubic")
        photo, design = surfaces[: -len(DURATIONS)], surfaces[-len(DURATIONS) :]
        return self.base + torch.cat([photo[:, None], design.expand(len(photo), -1, -1, -1, -1)], 1)

    def forward(self, source_indices: Tensor, portrait_weights: Tensor) -> Tensor:
        """Return each image's priors, shaped (image, map, row, column)."""
        landscape, portrait = self.compute_table().index_select(0, source_indices).unbind(2)
        return torch.lerp(landscape, portrait, portrait_weights[:, None, None, None])


def compute_attention_loss(logits: Tensor, densities: Tensor) -> Tensor:
    """Return the KL divergence plus 1 - CC, for each map of ``logits``."""
    predicted = logits.flatten(-2).softmax(-1).view_as(logits)
    return kl(predicted, densities) + 1 - cc(predicted, densities)


def compute_mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Return the mean binary cross-entropy, for each map of ``logits``."""
    return binary_cross_entropy_with_logits(logits, masks, reduction="none").mean((-2, -1))


def resize_maps(maps: Tensor, shape: Sequence[int]) -> Tensor:
    """Resize (image, channel, row, column) maps to ``shape``, bilinearly."""
    return interpolate(maps, tuple(shape), mode="bilinear")


def minimize_loss(
    model: nn.Module,
    groups: Iterable[tuple[Iterable[Tensor], float, float]],
    compute_loss: Callable[[float], Tensor],
    step_count: int,
    checkpoints: Checkpoints,
    name: str,
) -> None:
    """Train ``model`` in place with AdamW, a linear warm-up and a linear decay.

    ``groups`` holds parameters with their peak learning rate and weight decay. ``compute_loss``
    takes the fraction of training that is done, and returns the loss of a random batch.
    """
    optimizer = torch.optim.AdamW(
        [
            {"params": list(tensors), "peak": rate, "weight_decay": decay}
            for tensors, rate, decay in groups
        ],
        betas=(0.9, 0.99),
        fused=True,
    )
    parameters = [tensor for group in optimizer.param_groups for tensor in group["params"]]

    def run_steps(start: int) -> tuple[dict[str, Any], dict[str, Any]]:
        stop = min(step_count, start + _STEPS_PER_CHECKPOINT)
        for step in track_progress(
            range(start, stop), f"{name}: steps {start} to {stop} of {step_count}"
        ):
            progress = (step + 0.5) / step_count
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * min(progress / _WARM_UP_RATIO, 1 - progress)
            optimizer.zero_grad()
            torch.autograd.backward(compute_loss(progress))
            nn.utils.clip_grad_norm_(parameters, 2)
            optimizer.step()
        return model.state_dict(), optimizer.state_dict()

    for start in range(0, step_count, _STEPS_PER_CHECKPOINT):
        model_state, optimizer_state = checkpoints.run_stage(
            f"{name}-{start}", partial(run_steps, start)
        )
        model.load_state_dict(model_state)
        optimizer.load_state_dict(optimizer_state)
