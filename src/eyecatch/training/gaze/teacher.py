"""Fitting the teacher's readout to the labels, and labeling every image with it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import Size
from eyecatch.training.gaze.checkpoints import Checkpoints, hash_arrays
from eyecatch.training.gaze.corpus import Source
from eyecatch.training.gaze.labeled_images import MAP_SIDE, MAP_SIZE, LabeledImage
from eyecatch.training.gaze.optimization import (
    PositionPriors,
    compute_attention_loss,
    compute_mask_loss,
    minimize_loss,
    resize_maps,
)
from eyecatch.zoo.gaze import compute_input_size, compute_portrait_weight
from eyecatch.zoo.gaze_large import PATCH_SIDE
from eyecatch.zoo.gaze_outputs import (
    ATTENTION_MAP_COUNT,
    MAP_COUNT,
    OBJECT_MAP,
    PHOTO_MAP,
    TEXT_MAP,
)
from eyecatch.zoo.gaze_teacher import HIDDEN_CHANNELS, PROJECTED_CHANNELS, Encoder, Readout

_BATCH_SIZE = 32
_IMAGES_PER_CHECKPOINT = 256
_EMBEDDING_SHAPE = (20, 20)
_MAP_WEIGHTS = (1, 0.3, 0.4, 0.8, 2, 3)


class FeatureGroup(NamedTuple):
    """The features and labels of the images that share one input size."""

    indices: Tensor
    """Into the images of all sources, concatenated."""
    source_indices: Tensor
    portrait_weights: Tensor
    features: Tensor
    maps: Tensor
    has_map: Tensor


class Teacher(nn.Module):
    """The readout, with the priors and the per-source output offsets that are fitted beside it."""

    def __init__(self, channel_count: int, source_count: int) -> None:
        super().__init__()
        self.readout = Readout(channel_count)
        self.priors = PositionPriors(source_count)
        self.offsets = nn.Parameter(torch.zeros(source_count - 1, HIDDEN_CHANNELS))

    def forward(self, features: Tensor, source_indices: Tensor) -> Tensor:
        """Return logits on the map grid. The first source's photo map is the readout's own."""
        hidden = self.readout.compute_hidden(features)
        offsets = torch.einsum(
            "ic,icyx->iyx", pad(self.offsets, (0, 0, 1, 0))[source_indices], hidden
        )
        logits = self.readout.output(hidden) + pad(
            offsets[:, None], (0, 0, 0, 0, PHOTO_MAP, MAP_COUNT - 1)
        )
        return resize_maps(logits, MAP_SIZE)


def stack_maps(images: Sequence[LabeledImage]) -> tuple[Tensor, Tensor]:
    """Return the (image, map, row, column) labels, and for each map whether it is labeled."""
    maps = np.zeros((len(images), MAP_COUNT, MAP_SIDE, MAP_SIDE), np.float16)
    has_map = np.zeros(maps.shape[:2], bool)
    for image_index, image in enumerate(images):
        for map_index, values in image.maps.items():
            maps[image_index, map_index], has_map[image_index, map_index] = values, True
    return torch.from_numpy(maps), torch.from_numpy(has_map)


def resize_images(images: Sequence[LabeledImage], size: Size, device: torch.device) -> Tensor:
    """Resize ``images`` into one uint8 batch on ``device``, shaped (image, 3, height, width)."""
    batch = torch.empty(len(images), 3, size.height, size.width, dtype=torch.uint8, device=device)
    for index, image in enumerate(images):
        pixels = torch.tensor(image.pixels, device=device).permute(2, 0, 1)[None].float()
        batch[index] = interpolate(pixels, size[::-1], mode="bilinear", antialias=True)[0].round()
    return batch


def encode_sources(
    sources: Sequence[Source], encoder: Encoder, sides: Mapping[str, int], checkpoints: Checkpoints
) -> list[FeatureGroup]:
    """Encode all images but the search displays, grouped by aspect ratio in steps of 4:3.

    ``sides`` maps each kind of source to the side of a square with the area of its inputs.
    """
    members = defaultdict(list)
    entries = (
        (index, source, image) for index, source in enumerate(sources) for image in source.images
    )
    for index, (source_index, source, image) in enumerate(entries):
        if source.kind != "display":
            exponent = min(max(round(math.log(image.size.width / image.size.height, 4 / 3)), -2), 2)
            aspect = Size(round(144 * (4 / 3) ** exponent), 144)
            size = compute_input_size(aspect, sides[source.kind], PATCH_SIDE)
            members[size].append((index, source_index, image))
    device, groups = next(encoder.parameters()).device, []

    def encode_images(images: Sequence[LabeledImage], size: Size) -> Tensor:
        batches = _iterate_batches(len(images), device, f"Encoding at {size.width}x{size.height}")
        return torch.cat([encoder(resize_images(images[b], size, device)) for b in batches]).cpu()

    for size, group in members.items():
        indices, source_indices, images = zip(*group, strict=True)
        chunks = [
            checkpoints.add_inputs(size, hash_arrays(image.pixels for image in chunk)).run_stage(
                "features", partial(encode_images, chunk, size)
            )
            for chunk in batched(images, _IMAGES_PER_CHECKPOINT, strict=False)
        ]
        portrait_weights = [float(compute_portrait_weight(image.size)) for image in images]
        columns = map(torch.tensor, (indices, source_indices, portrait_weights))
        tensors = (*columns, torch.cat(chunks), *stack_maps(images))
        groups.append(FeatureGroup(*(tensor.to(device) for tensor in tensors)))
    return groups


def fit_teacher(
    sources: Sequence[Source], groups: Sequence[FeatureGroup], step_count: int
) -> Teacher:
    """Fit a new teacher. Auxiliary sources are sampled less and less as training proceeds."""
    device = groups[0].features.device
    teacher = Teacher(groups[0].features.shape[-1], len(sources))
    teacher.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # A source's share of the samples grows with the square root of its size.
    image_weights = torch.tensor([len(source.images) ** -0.5 for source in sources])
    # More go to the first source, whose prior ships, and to designs, which have three maps.
    image_weights *= torch.tensor(
        [1.5 if s is sources[0] or s.kind == "design" else 1 for s in sources]
    )
    is_auxiliary = torch.tensor([s.is_auxiliary and s.images[0].has_attention for s in sources])
    source_indices = [group.source_indices.cpu() for group in groups]
    map_weights = torch.tensor(_MAP_WEIGHTS, device=device)

    def compute_loss(progress: float) -> Tensor:
        weights = image_weights * torch.where(is_auxiliary, 1.5 - 1.3 * progress, 1)
        group_weights = [weights[indices] for indices in source_indices]
        group_index = int(torch.multinomial(torch.stack([w.sum() for w in group_weights]), 1))
        batch = torch.multinomial(group_weights[group_index], _BATCH_SIZE, replacement=True).to(
            device
        )
        group = FeatureGroup(*(tensor[batch] for tensor in groups[group_index]))
        logits, maps = teacher(group.features, group.source_indices), group.maps.float()
        priors = resize_maps(teacher.priors(group.source_indices, group.portrait_weights), MAP_SIZE)
        attention, masks = slice(ATTENTION_MAP_COUNT), slice(OBJECT_MAP, TEXT_MAP + 1)
        map_losses = [
            compute_attention_loss(logits[:, attention] + priors, maps[:, attention]),
            compute_mask_loss(logits[:, masks], maps[:, masks]),
        ]
        return (torch.cat(map_losses, 1) * group.has_map * map_weights).sum(1).mean()

    parameter_groups = [
        ([*teacher.readout.parameters(), teacher.offsets], 2e-3, 0.1),
        (teacher.priors.parameters(), 0.03, 0.0),
    ]
    minimize_loss(teacher, parameter_groups, compute_loss, step_count, Checkpoints(None), "teacher")
    return teacher.eval()


@torch.no_grad()
def label_images(
    readout: Readout, groups: Sequence[FeatureGroup], image_count: int
) -> tuple[Tensor, Tensor]:
    """Return every image's logits and standardized projected features; 0 for search displays."""
    logits = torch.zeros(image_count, MAP_COUNT, MAP_SIDE, MAP_SIDE, dtype=torch.float16)
    embeddings = logits.new_zeros(image_count, PROJECTED_CHANNELS, *_EMBEDDING_SHAPE)
    examples = torch.cat(
        [readout.project_features(g.features[::50]).movedim(1, -1).flatten(0, 2) for g in groups]
    )
    mean = examples.mean(0)
    deviation = (examples - mean).std()
    for group in groups:
        for batch in _iterate_batches(len(group.indices), group.features.device, "Labeling"):
            indices, features = group.indices[batch].cpu(), group.features[batch]
            projected = (readout.project_features(features) - mean[:, None, None]) / deviation
            logits[indices] = resize_maps(readout(features), MAP_SIZE).half().cpu()
            embeddings[indices] = resize_maps(projected, _EMBEDDING_SHAPE).half().cpu()
    return logits, embeddings


def _iterate_batches(count: int, device: torch.device, description: str) -> Iterator[slice]:
    batch_size = 64 if device.type == "cuda" else 4
    for start in track_progress(range(0, count, batch_size), description):
        yield slice(start, start + batch_size)
