"""The students' targets, losses and training."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import (
    avg_pool2d,
    binary_cross_entropy_with_logits,
    pixel_shuffle,
)

from eyecatch.training.gaze.checkpoints import Checkpoints, seed_torch
from eyecatch.training.gaze.corpus import Source
from eyecatch.training.gaze.labeled_images import MAP_SIDE, MAP_SIZE, LabeledImage
from eyecatch.training.gaze.optimization import (
    PositionPriors,
    compute_attention_loss,
    compute_mask_loss,
    minimize_loss,
    resize_maps,
)
from eyecatch.training.gaze.sampler import Batch, BatchSampler, Targets, sample_windows
from eyecatch.training.gaze.student import MERGED_CHANNELS, PhotoOnlyStudent, Student
from eyecatch.training.gaze.teacher import stack_maps
from eyecatch.zoo.gaze import compute_portrait_weight
from eyecatch.zoo.gaze_outputs import (
    ATTENTION_MAP_COUNT,
    BOX_CHANNELS,
    CELL_SIDE,
    CONTENT_CHANNEL,
    DESIGN_MAPS,
    FACE_CHANNEL,
    OBJECT_MAP,
    PHOTO_MAP,
)
from eyecatch.zoo.gaze_teacher import PROJECTED_CHANNELS, enable_autocast

_ATTENTION, _MASKS = slice(ATTENTION_MAP_COUNT), slice(OBJECT_MAP, None)
# Of the decoder's learning rate; more makes the trunk forget its pretraining.
_TRUNK_RATE_RATIO = {"photo": 0.1, "design": 0.18}
# The weight of each map's loss, by the network that is trained.
_MAP_WEIGHTS = {"photo": (1, 0, 0, 0, 0.3, 0.5), "design": (0.3, 0.25, 0.4, 1.2, 0.15, 0.8)}
_FACE_WEIGHT, _BOX_WEIGHT, _CONTENT_WEIGHT, _EMBEDDING_WEIGHT = 0.4, 0.15, 0.1, 0.4
_REFINEMENT_TASK_RATIO, _REFINEMENT_RATE_RATIO = 0.35, 0.3
_CHUNK_SIZE = 256


class Schedule(NamedTuple):
    """The length and the peak learning rate of one network's training."""

    step_count: int
    batch_size: int
    learning_rate: float
    is_refinement: bool = False
    """Whether attention dominates the loss, and all but the second decoder learn slowly."""


@torch.no_grad()
def build_targets(
    sources: Sequence[Source],
    logits: Tensor,
    priors: PositionPriors,
    label_weight: float,
    embeddings: Tensor | None = None,
) -> Targets:
    """Combine a teacher's ``logits`` with the labels, which get ``label_weight`` in a density.

    The targets overwrite ``logits``. Masks and search displays use their labels alone.
    """
    map_weights = []
    logits_by_source = torch.split(logits, [len(source.images) for source in sources])
    for index, (source, maps) in enumerate(zip(sources, logits_by_source, strict=True)):
        weight = 1 if source.kind == "display" else 0 if source.is_auxiliary else label_weight
        for start in range(0, len(maps), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            maps[chunk] = _mix_labels(source.images[chunk], maps[chunk], priors, index, weight)
        weights = torch.ones(maps.shape[:2])
        weights[:, OBJECT_MAP] = {"photo": 1, "display": 0}.get(source.kind, 0.3)
        weights[:, DESIGN_MAPS] = 0.3 if source.kind in ("photo", "text") else 1
        weights[:, PHOTO_MAP] = 0.5 if source.kind in ("design", "text") else 1
        map_weights.append(weights)
    embeddings = logits[:, :0] if embeddings is None else embeddings
    return Targets(logits, torch.cat(map_weights), embeddings)


def _mix_labels(
    images: Sequence[LabeledImage],
    logits: Tensor,
    priors: PositionPriors,
    source_index: int,
    label_weight: float,
) -> Tensor:
    maps = logits.to(priors.base.device, torch.float32)
    labels, mixing_weights = (tensor.to(maps) for tensor in stack_maps(images))
    mixing_weights[:, _ATTENTION] *= label_weight
    portrait_weights = maps.new_tensor([compute_portrait_weight(image.size) for image in images])
    log_priors = priors(torch.full_like(portrait_weights, source_index).long(), portrait_weights)
    log_densities = maps[:, _ATTENTION] + resize_maps(log_priors, MAP_SIZE)
    maps[:, _ATTENTION] = MAP_SIDE**2 * log_densities.flatten(2).softmax(2).view_as(log_densities)
    maps[:, _MASKS].sigmoid_()
    return maps.lerp(labels, mixing_weights[..., None, None])


def fit_student(
    network: PhotoOnlyStudent,
    priors: PositionPriors,
    sampler: BatchSampler,
    schedule: Schedule,
    checkpoints: Checkpoints,
) -> None:
    """Train ``network`` and ``priors`` in place. Batch statistics update only in training mode."""
    with seed_torch(0):
        projector = nn.Sequential(
            nn.Conv2d(MERGED_CHANNELS, 256, 1), nn.ReLU(), nn.Conv2d(256, PROJECTED_CHANNELS, 1)
        )
    model = nn.ModuleList([network, priors, projector])
    model.to(sampler.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    task_weights = torch.tensor(_MAP_WEIGHTS[sampler.content_type], device=sampler.device)
    attention = slice(1) if sampler.content_type == "photo" else _ATTENTION

    def compute_map_loss(logits: Tensor, batch: Batch) -> Tensor:
        # An odd item must outweigh the first source's prior, without flattening that prior.
        log_priors = priors(batch.source_indices * ~batch.is_display, batch.portrait_weights)
        log_priors = log_priors.where(~batch.is_display[:, None, None, None], log_priors.detach())
        log_densities = logits[:, attention] + sample_windows(log_priors[:, attention], batch.grid)
        map_losses = compute_attention_loss(log_densities, batch.maps[:, attention])
        return (map_losses * (batch.map_weights * task_weights)[:, attention]).sum(1)

    def compute_loss(progress: float) -> Tensor:
        batch = sampler.sample_batch(schedule.batch_size)
        with enable_autocast(sampler.device):
            fine, middle, coarse = network.extract_features(batch.pixels)
            output = network.decode_features(fine, middle, coarse)
        if not isinstance(network, Student):
            return compute_map_loss(output, batch).mean()
        logits = pixel_shuffle(output[..., :FACE_CHANNEL].permute(0, 3, 1, 2), 2)
        mask_losses = compute_mask_loss(logits[:, _MASKS], batch.maps[:, _MASKS])
        loss = (mask_losses * (batch.map_weights * task_weights)[:, _MASKS]).sum(1)
        loss += compute_face_loss(output, batch.faces) * batch.has_faces
        if schedule.is_refinement:
            loss *= _REFINEMENT_TASK_RATIO
        elif batch.embeddings.numel():
            loss += _EMBEDDING_WEIGHT * _compute_embedding_loss(projector, middle, batch)
        if sampler.content_type == "photo":
            loss += _CONTENT_WEIGHT * _compute_content_loss(output, batch)
        return (loss + compute_map_loss(logits, batch)).mean()

    parameters = dict(network.named_parameters())
    separate_prefixes = ("trunk", "head") if schedule.is_refinement else ("trunk",)
    decoder = [v for name, v in parameters.items() if not name.startswith(separate_prefixes)]
    shared_rate = schedule.learning_rate * (_REFINEMENT_RATE_RATIO if schedule.is_refinement else 1)
    groups = [
        (network.trunk.parameters(), _TRUNK_RATE_RATIO[sampler.content_type] * shared_rate, 0.02),
        ([*decoder, *projector.parameters()], shared_rate, 0.02),
        (priors.parameters(), 5e-3, 0.0),
    ]
    if schedule.is_refinement:
        head = [value for name, value in parameters.items() if name.startswith("head")]
        groups.append((head, schedule.learning_rate, 0.02))
    minimize_loss(
        model, groups, compute_loss, schedule.step_count, checkpoints, sampler.content_type
    )
    network.eval()


def _compute_content_loss(cells: Tensor, batch: Batch) -> Tensor:
    """Return each image's classification loss. Label smoothing bounds the logits' range in int8."""
    logits, labels = cells[..., CONTENT_CHANNEL].mean((1, 2)), 0.01 + 0.98 * batch.is_design
    return binary_cross_entropy_with_logits(logits, labels, batch.content_weights, reduction="none")


def _compute_embedding_loss(projector: nn.Module, features: Tensor, batch: Batch) -> Tensor:
    """Return each image's squared error in predicting the teacher's features from the student's."""
    grid = avg_pool2d(batch.grid.movedim(-1, 1), 4).movedim(1, -1)
    with enable_autocast(features.device):
        errors: Tensor = (
            (projector(features) - sample_windows(batch.embeddings, grid)).square().mean(1)
        )
    return (errors * (grid.abs().amax(-1) < 1)).mean((1, 2)) * ~batch.is_display


def compute_face_loss(cells: Tensor, faces: Tensor) -> Tensor:
    """Return each image's loss on a Gaussian heat map of face centers, and on the boxes there."""
    row_count, column_count = cells.shape[1:3]
    centers, sides = torch.split(faces / CELL_SIDE, 2, -1)
    x, y = (torch.arange(count, device=cells.device) + 0.5 for count in (column_count, row_count))
    sigmas = (0.17 * sides).clamp(min=0.55)
    horizontal, vertical = (
        (-0.5 * ((positions - centers[..., axis, None]) / sigmas[..., axis, None]) ** 2).exp()
        for axis, positions in enumerate((x, y))
    )
    # Each peak is scaled to 1, unless its center lies outside the window.
    horizontal, vertical = (
        g / g.amax(-1, keepdim=True).clamp(min=0.66) for g in (horizontal, vertical)
    )
    gaussians = (
        (sides[..., 0] > 0)[..., None, None] * vertical[..., None] * horizontal[..., None, :]
    )
    heat, nearest = gaussians.flatten(2).max(1)
    cell_faces = torch.cat([centers, sides.clamp(min=0.1)], -1).gather(
        1, nearest[..., None].expand(-1, -1, 4)
    )
    cell_centers, cell_sides = torch.split(cell_faces, 2, -1)
    # Faces under 6 pixels cannot be told from texture, and count as neither face nor background.
    visibility = (cell_sides.mean(-1) / 0.75 - 1).clamp(0, 1)

    logits = cells[..., FACE_CHANNEL].flatten(1)
    focal_losses = (
        binary_cross_entropy_with_logits(logits, heat, reduction="none")
        * (logits.sigmoid() - heat) ** 2
    )
    heat_loss = (focal_losses * torch.where(heat > 0.05, visibility, 1)).sum(1)

    positions = torch.cartesian_prod(y, x).flip(1)
    regressions = torch.cat([(cell_centers - positions) / cell_sides, cell_sides.log()], -1)
    errors = (cells[..., BOX_CHANNELS].flatten(1, 2) - regressions).abs().sum(-1)
    box_weights = (
        visibility * heat * (heat > 0.1) / gaussians.sum((2, 3)).gather(1, nearest).clamp(min=1)
    )
    face_counts = box_weights.sum(1).clamp(min=1)
    loss: Tensor = _FACE_WEIGHT * heat_loss + _BOX_WEIGHT * (errors * box_weights).sum(1)
    return loss / face_counts.sqrt()
