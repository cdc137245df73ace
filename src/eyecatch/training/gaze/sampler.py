"""Random, augmented batches for the students. All of it runs on the training device."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from eyecatch._shared.types import ContentType, Size
from eyecatch.training.gaze.corpus import Source
from eyecatch.training.gaze.optimization import resize_maps
from eyecatch.training.gaze.student import standardize_pixels
from eyecatch.training.gaze.teacher import resize_images
from eyecatch.zoo.gaze import compute_input_size, compute_portrait_weight
from eyecatch.zoo.gaze_outputs import DESIGN_MAPS, OBJECT_MAP

_MAX_FACE_COUNT = 48
_ATLAS_RATIO = 1.3  # Images are stored as squares, with this multiple of the input's mean side.
_ASPECTS = {
    "photo": [Size(4, 3)] * 5 + [Size(3, 4), Size(3, 4), Size(16, 9), Size(16, 9), Size(1, 1)],
    "design": [Size(16, 9)] * 4 + [Size(4, 3), Size(4, 3), Size(9, 16), Size(9, 16), Size(3, 4)],
}
_CUTOUT_SHARE = 0.025  # Of the photos: the main object on a plain background, as shops show it.


class Mixture(NamedTuple):
    """The shares of the samples that each kind of source, and each kind of framing, gets."""

    sources: dict[str, float]
    zoomed: float
    inset: float
    first_source_boost: float = 1.5
    """The factor on the share of the first source, whose prior ships."""


MIXTURES = {
    "photo": Mixture({"photo": 0.8, "design": 0.09, "display": 0.06, "text": 0.05}, 0.12, 0.06),
    "refinement": Mixture(
        {"photo": 0.85, "design": 0.08, "display": 0.04, "text": 0.03}, 0.03, 0.02, 2
    ),
    "head": Mixture({"photo": 0.6, "design": 0.3, "display": 0.03, "text": 0.07}, 0.08, 0.04),
    "design": Mixture({"photo": 0.14, "design": 0.78, "display": 0.03, "text": 0.05}, 0.06, 0.03),
}


class Targets(NamedTuple):
    """What the students learn to predict for each image of all sources, concatenated."""

    maps: Tensor
    """Densities of mean 1 and masks, shaped (image, map, row, column)."""
    map_weights: Tensor
    """Each map's weight in the loss; 0 where there is no target."""
    embeddings: Tensor
    """The teacher's features, shaped (image, channel, row, column). Fine-tuning has 0 channels."""


class Batch(NamedTuple):
    """Windows of images, with their targets."""

    pixels: Tensor
    maps: Tensor
    map_weights: Tensor
    embeddings: Tensor
    """Of the whole images, not of the windows."""
    faces: Tensor
    """Shaped (image, face, 4): center and sides in pixels. Padding has sides of 0."""
    has_faces: Tensor
    is_design: Tensor
    content_weights: Tensor
    is_display: Tensor
    source_indices: Tensor
    portrait_weights: Tensor
    grid: Tensor
    """The position of each map cell in its image, as ``grid_sample`` takes it."""


class BatchSampler:
    """Samples windows in which content is about as large as it is in prediction.

    Each source has the same share at every window shape, so that shape does not predict the
    content type.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        targets: Targets,
        content_type: ContentType,
        side: int,
        device: torch.device,
    ) -> None:
        images = [image for source in sources for image in source.images]
        counts = torch.tensor([len(source.images) for source in sources])
        faces = np.zeros((len(images), _MAX_FACE_COUNT, 4), np.float32)
        for padded, image in zip(faces, images, strict=True):
            if image.faces is not None:
                boxes = image.faces[np.argsort(image.faces[:, 1] - image.faces[:, 3])][
                    :_MAX_FACE_COUNT
                ]
                padded[: len(boxes)] = np.hstack(
                    [boxes[:, :2] + boxes[:, 2:] - 1, boxes[:, 2:] - boxes[:, :2]]
                )

        def to_device(values: object) -> Tensor:
            return torch.as_tensor(values, device=device)

        self.content_type, self.side, self.device = content_type, side, device
        self.sizes = [compute_input_size(aspect, side) for aspect in _ASPECTS[content_type]]
        self.atlas = resize_images(images, Size(*[round(_ATLAS_RATIO * side)] * 2), device)
        self.targets = Targets(*map(to_device, targets))
        self.faces = to_device(faces)
        self.has_faces = to_device([image.faces is not None for image in images])
        self.is_design = to_device([image.content_type == "design" for image in images])
        self.has_content_type = to_device([image.content_type is not None for image in images])
        self.source_indices = to_device(torch.repeat_interleave(counts))
        self.is_display = to_device([source.kind == "display" for source in sources])[
            self.source_indices
        ]
        self.aspects = to_device([image.size.width / image.size.height for image in images])
        self.portrait_weights = to_device(
            [float(compute_portrait_weight(image.size)) for image in images]
        )
        self.input_sides = {size: to_device(size).float() for size in self.sizes}
        self._sources = sources
        self.set_mixture(MIXTURES[content_type])

    def set_mixture(self, mixture: Mixture) -> None:
        """Sample by ``mixture`` from now on."""
        self.mixture, shares = mixture, _compute_source_shares(self._sources, mixture)
        counts = [len(source.images) for source in self._sources]
        self.probabilities = {}
        for size in self.sizes:
            mismatches = (self.aspects * size.height / size.width).log().abs()
            affinities = torch.split((-2 * mismatches).exp() + 0.01, counts)
            self.probabilities[size] = torch.cat(
                [s * a / a.sum() for s, a in zip(shares, affinities, strict=True)]
            )

    @torch.no_grad()
    def sample_batch(self, count: int, size: Size | None = None) -> Batch:
        """Return ``count`` random windows, of ``size`` or else of one of ``self.sizes``."""
        size = size or self.sizes[int(torch.randint(len(self.sizes), ()))]
        indices = torch.multinomial(self.probabilities[size], count, replacement=True)
        is_design, sides = self.is_design[indices], self.input_sides[size]
        zoom, is_inset = self._sample_zoom(count)
        is_mirrored = ~is_design & (self._draw_uniform(count) < 0.5)
        theta, extents = self._sample_transform(indices, sides, zoom, is_mirrored)

        pixel_grid, grid = (
            affine_grid(
                theta, [count, 1, size.height // stride, size.width // stride], align_corners=False
            )
            for stride in (1, 4)
        )
        pixels, maps = (
            sample_windows(self.atlas[indices], pixel_grid),
            sample_windows(self.targets.maps[indices], grid),
        )
        is_border, is_border_cell = (_find_border(g, is_inset) for g in (pixel_grid, grid))
        is_photo = self.has_content_type[indices] & ~is_design
        is_cutout = is_photo & (self._draw_uniform(count) < _CUTOUT_SHARE)
        is_cutout &= maps[:, OBJECT_MAP].mean((1, 2)) > 0.08
        objects = maps[is_cutout, OBJECT_MAP, None]
        is_border[is_cutout] |= resize_maps(objects, size[::-1]) < 0.5
        is_border_cell[is_cutout] |= objects < 0.5
        border_color = (
            400 * self._draw_uniform(count, 1, 1, 1) - 40 + 20 * self._draw_normal(count, 3, 1, 1)
        )
        pixels = augment_colors(torch.where(is_border, border_color.clamp(0, 255), pixels))

        faces = self.faces[indices]
        centers = (faces[..., :2] - theta[:, None, :, 2]) @ torch.linalg.inv_ex(theta[..., :2])[
            0
        ].mT
        faces = torch.cat(
            [(centers + 1) / 2 * sides, faces[..., 2:] / extents[:, None] * sides], -1
        )
        # Attention, the main object and the content type depend on the framing; faces do not.
        framing_weights = torch.minimum(zoom, 1 / zoom)
        map_weights = self.targets.map_weights[indices]
        map_weights[:, :-1] *= framing_weights[:, None]
        map_weights[:, DESIGN_MAPS] *= (~is_mirrored | self.is_display[indices])[:, None]
        return Batch(
            standardize_pixels(pixels),
            maps.masked_fill(is_border_cell, 0.002),
            map_weights,
            self.targets.embeddings[indices],
            faces,
            self.has_faces[indices] & ~is_cutout,
            is_design,
            self.has_content_type[indices] * torch.where(is_design, framing_weights**2, 1),
            self.is_display[indices],
            self.source_indices[indices],
            self.portrait_weights[indices],
            grid,
        )

    def _sample_zoom(self, count: int) -> tuple[Tensor, Tensor]:
        """Return the factor on each window's extent, and whether the image is inset in a border."""
        kinds, amounts = self._draw_uniform(2, count)
        zoom = (0.07 * self._draw_normal(count) - 0.04).exp().clamp(max=1.04)
        zoom = torch.where(kinds < self.mixture.zoomed, 0.35 + 0.55 * amounts, zoom)
        is_inset = kinds > 1 - self.mixture.inset
        return torch.where(is_inset, 1.1 + 0.9 * amounts, zoom), is_inset

    def _sample_transform(
        self, indices: Tensor, sides: Tensor, zoom: Tensor, is_mirrored: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the affine maps from windows to images, and the windows' relative extents."""
        count, root_aspects = len(indices), self.aspects[indices].sqrt()
        extents = sides / self.side * torch.stack([1 / root_aspects, root_aspects], 1)
        extents *= (0.05 * self._draw_normal(count, 2)).exp()
        extents *= (zoom / extents.amax(1).clamp(min=1))[:, None]
        centers = (2 * self._draw_uniform(count, 2) - 1) * (
            1 - extents
        ) + 0.015 * self._draw_normal(count, 2)
        is_rotated = ~self.is_design[indices] & (self._draw_uniform(count) < 0.3)
        angles = math.radians(6) * self._draw_normal(count) * is_rotated
        cosines, sines, signs = angles.cos(), angles.sin(), 1 - 2 * is_mirrored
        ratio = sides[1] / sides[0]
        rotations = torch.stack(
            [signs * cosines, -sines * ratio, signs * sines / ratio, cosines], 1
        )
        return torch.cat(
            [extents[..., None] * rotations.view(-1, 2, 2), centers[..., None]], 2
        ), extents

    def _draw_uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def _draw_normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device)


def augment_colors(pixels: Tensor) -> Tensor:
    """Vary sharpness, noise, exposure and saturation in place; they move attention little."""
    draw_uniform = partial(torch.rand, device=pixels.device)
    draw_normal = partial(torch.randn, device=pixels.device)
    # A batch is in random order, so each of the slower changes applies to one slice of it.
    for index, part in enumerate(pixels.chunk(4)[:2]):
        amounts = draw_uniform(len(part), 1, 1, 1)
        if index == 0:
            rows = part[:, :, :-2] + part[:, :, 1:-1] + part[:, :, 2:]
            blurred = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
            part[..., 1:-1, 1:-1].lerp_(blurred, 1.4 * amounts - 0.5)
        else:
            part.div_(255).pow_(0.7 + 0.7 * amounts).mul_(255)
            part.add_(3 * draw_normal(1, *part.shape[1:]))
    gain, offset, saturation, gray_draw = draw_uniform(4, len(pixels), 1, 1, 1)
    pixels.lerp_(pixels.mean(1, keepdim=True), 1 - (0.65 + 0.65 * saturation) * (gray_draw > 0.05))
    gains = 0.8 + 0.32 * gain + 0.03 * draw_normal(len(pixels), 3, 1, 1)
    return pixels.mul_(gains).add_(30 * offset - 12).clamp_(0, 255)


def sample_windows(planes: Tensor, grid: Tensor) -> Tensor:
    """Sample ``planes`` bilinearly at ``grid``, mirroring them at their edges."""
    return grid_sample(planes.float(), grid, padding_mode="reflection", align_corners=False)


def _find_border(grid: Tensor, is_inset: Tensor) -> Tensor:
    """Return the (image, 1, row, column) positions of ``grid`` that lie outside inset images."""
    is_border = grid.new_zeros(grid.shape[:3], dtype=torch.bool)
    is_border[is_inset] = (grid[is_inset].abs() > 1).any(-1)
    return is_border[:, None]


def _compute_source_shares(sources: Sequence[Source], mixture: Mixture) -> list[float]:
    """Divide each kind's share among its sources, by the square roots of their sizes."""
    weights = [len(source.images) ** 0.5 for source in sources]
    weights[0] *= mixture.first_source_boost
    totals = {
        kind: sum(w for w, s in zip(weights, sources, strict=True) if s.kind == kind)
        for kind in mixture.sources
    }
    return [
        mixture.sources[s.kind] * w / totals[s.kind] for w, s in zip(weights, sources, strict=True)
    ]
