"""Training the face verifier, on patches around the first stage's proposals."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import affine_grid, binary_cross_entropy_with_logits

from eyecatch._shared.types import Floats, Pixels
from eyecatch.training.gaze.sampler import augment_colors, sample_windows
from eyecatch.training.gaze.student import standardize_pixels
from eyecatch.zoo.gaze_outputs import compute_iou, propose_faces
from eyecatch.zoo.gaze_second_stage import (
    PATCH_CONTEXT,
    PATCH_SIDE,
    extract_patch,
    locate_faces,
)

_STORED_SIDE = 88  # Leaves room to shift, scale and rotate a patch.
_MIN_PROPOSAL_SCORE = 0.15  # Lower than in prediction, for more negative examples.
_NEGATIVE_IOU, _POSITIVE_IOU = 0.15, 0.3  # A proposal between them is not used.
_MIN_HEIGHT, _FULL_WEIGHT_HEIGHT = 9, 18
_BATCH_SIZE = 64


class FaceVerifier(nn.Module):
    """From a patch to the logit that it shows a face, that face's offset, and its log sides."""

    def __init__(self, trunk: Any) -> None:
        super().__init__()
        self.trunk = nn.Sequential(trunk[0], trunk[1])
        self.head = nn.Sequential(
            nn.Conv2d(96, 32, 1), nn.ReLU(), nn.Conv2d(32, 64, PATCH_SIDE // 16), nn.ReLU()
        )
        self.output = nn.Linear(64, 5)

    def forward(self, patches: Tensor) -> Tensor:
        outputs: Tensor = self.output(self.head(self.trunk(patches)).mean((2, 3)))
        return outputs


class FacePatches:
    """Patches around proposals and labeled faces, with their targets."""

    def __init__(self, examples: Iterable[tuple[Pixels, Floats]], device: torch.device) -> None:
        patches, rows = zip(*examples, strict=True)
        self._patches = torch.from_numpy(np.stack(patches)).to(device).permute(0, 3, 1, 2)
        table = torch.tensor(np.stack(rows), dtype=torch.float32, device=device)
        self._weights, self._is_face, self._boxes = table[:, 0], table[:, 1], table[:, 2:]

    def sample_batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return randomly transformed patches, whether each shows a face, and that face's box."""
        indices = torch.multinomial(self._weights, _BATCH_SIZE, replacement=True)
        noise = torch.randn(_BATCH_SIZE, 5, device=indices.device)
        log_scales, angles, shifts = 0.13 * noise[:, :1], 0.2 * noise[:, 1], 0.09 * noise[:, 2:4]
        cosines, sines, signs = angles.cos(), angles.sin(), noise[:, 4].sign()
        rotations = torch.stack([signs * cosines, -sines, signs * sines, cosines], 1)
        matrices = (rotations * log_scales.exp()).view(-1, 2, 2)
        theta = torch.cat([matrices, 2 / PATCH_CONTEXT * shifts[..., None]], 2)
        shape = [_BATCH_SIZE, 1, PATCH_SIDE, PATCH_SIDE]
        grid = affine_grid(theta * PATCH_SIDE / _STORED_SIDE, shape, align_corners=False)
        patches = augment_colors(sample_windows(self._patches[indices], grid))
        offsets, log_sides = torch.split(self._boxes[indices], 2, 1)
        boxes = torch.cat(
            [torch.linalg.solve(matrices, offsets - shifts), log_sides - log_scales], 1
        )
        return standardize_pixels(patches), self._is_face[indices], boxes

    def compute_loss(self, network: nn.Module) -> Tensor:
        """Return the classification and box loss of ``network`` on a random batch."""
        patches, is_face, boxes = self.sample_batch()
        outputs: Tensor = network(patches)
        box_loss = ((outputs[:, 1:] - boxes).abs().sum(1) * is_face).mean()
        return box_loss + binary_cross_entropy_with_logits(outputs[:, 0], 0.02 + 0.96 * is_face)


def extract_examples(
    pixels: Pixels, cells: Floats, faces: Floats | None
) -> Iterator[tuple[Pixels, Floats]]:
    """Yield one image's patches, each with its sampling weight, its label and its face's box.

    ``cells`` is the first stage's output for ``pixels``. ``faces`` are as in `LabeledImage`.
    """
    if faces is None:
        return
    image = Image.fromarray(pixels)
    faces = faces[(faces[:, 2:] > faces[:, :2]).all(axis=1)] * (image.size * 2)
    for box in (*propose_faces(cells, _MIN_PROPOSAL_SCORE)[0], *faces):
        overlaps, height = compute_iou(faces, box), box[3] - box[1]
        overlap = overlaps.max(initial=0)
        if height < _MIN_HEIGHT or _NEGATIVE_IOU < overlap < _POSITIVE_IOU:
            continue
        face = faces[overlaps.argmax()] if (is_face := overlap >= _POSITIVE_IOU) else box
        center, unit = locate_faces(box)
        offset, sides = (locate_faces(face)[0] - center) / unit, (face[2:] - face[:2]) / unit
        weight = min(height / _FULL_WEIGHT_HEIGHT, 1) ** 2
        yield extract_patch(image, box, _STORED_SIDE), np.r_[weight, is_face, offset, np.log(sides)]
