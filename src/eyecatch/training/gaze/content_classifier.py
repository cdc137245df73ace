"""Training the classifier of photos and designs, mostly on images of uncertain type."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from eyecatch._shared.types import Floats, Pixels
from eyecatch.ops.normalize import to_uint8
from eyecatch.training.gaze.sampler import augment_colors
from eyecatch.training.gaze.student import TOP_WIDTH, standardize_pixels
from eyecatch.zoo.gaze_outputs import OBJECT_MAP, extract_map, sigmoid
from eyecatch.zoo.gaze_second_stage import CLASSIFIER_SIZE, UNCERTAIN_LOG_ODDS

_LOG_ODDS_MARGIN = 0.6  # Training also samples images that are this far outside the interval.
_CERTAIN_IMAGE_WEIGHT = {False: 0.01, True: 0.12}  # For the others, by whether they are designs.
_ASPECTS = (4 / 3, 16 / 9, 1, 3 / 4, 9 / 16)
_RESHAPED_SHARE, _CUTOUT_SHARE = 0.3, 0.7
_BATCH_SIZE = 16


class ContentClassifier(nn.Module):
    """From a square image to the log-odds that it is a design."""

    def __init__(self, trunk: Any) -> None:
        super().__init__()
        self.trunk = trunk
        self.output = nn.Linear(2 * 64 + 96 + TOP_WIDTH, 1)
        nn.init.zeros_(self.output.weight)

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.trunk[0](pixels)
        middle = self.trunk[1](fine)
        means = [features.mean((2, 3)) for features in (fine, middle, self.trunk[2](middle))]
        # A maximum responds to a single button or icon on a picture.
        log_odds: Tensor = self.output(torch.cat([*means, 0.2 * fine.amax((2, 3))], 1))
        return log_odds


class ContentExample(NamedTuple):
    """The first stage's input, its label, and the first stage's log-odds for it."""

    pixels: Pixels
    is_design: bool
    log_odds: float


class ContentImages:
    """Samples photos and designs equally, and most often those of uncertain type."""

    def __init__(self, examples: Sequence[ContentExample], device: torch.device) -> None:
        low, high = np.add(UNCERTAIN_LOG_ODDS, (-_LOG_ODDS_MARGIN, _LOG_ODDS_MARGIN))
        weights = torch.tensor(
            [1 if low < e.log_odds < high else _CERTAIN_IMAGE_WEIGHT[e.is_design] for e in examples]
        )
        is_design = torch.tensor([example.is_design for example in examples])
        self._weights = weights / torch.where(
            is_design, weights[is_design].sum(), weights[~is_design].sum()
        )
        self._examples, self._is_design, self._device = examples, is_design, device

    def sample_batch(self) -> tuple[Tensor, Tensor]:
        """Return random windows of random images, and whether each is a design."""
        indices = torch.multinomial(self._weights, _BATCH_SIZE, replacement=True)
        windows = torch.cat([_sample_window(self._examples[i].pixels) for i in indices.tolist()])
        pixels = standardize_pixels(augment_colors(windows.to(self._device)))
        return pixels, self._is_design[indices].to(self._device)

    def compute_loss(self, network: nn.Module) -> Tensor:
        """Return the classification loss of ``network`` on a random batch."""
        pixels, is_design = self.sample_batch()
        return binary_cross_entropy_with_logits(network(pixels)[:, 0], 0.02 + 0.96 * is_design)


def add_plain_background(pixels: Pixels, cells: Floats, rng: Generator) -> Pixels:
    """Return a photo, or only its main object, with margins of one color: often white or black.

    Without such photos, a product shot or a letterbox would be evidence of a design.
    """
    image, opacity = Image.fromarray(pixels), sigmoid(extract_map(cells, OBJECT_MAP))
    color = tuple(np.clip(rng.uniform(-200, 500) + rng.normal(0, 20, 3), 0, 255).astype(int))
    if opacity.mean() > 0.08 and rng.random() < _CUTOUT_SHARE:
        mask = Image.fromarray(to_uint8(opacity)).resize(image.size)
        mask = mask.point(lambda level: 255 * (level > 127))
        image = Image.composite(image, Image.new("RGB", image.size, color), mask)
    borders = (rng.uniform(-0.2, 0.4, 2).clip(0) * image.size).astype(int)
    return np.asarray(ImageOps.expand(image, tuple(borders), color))


def _sample_window(pixels: Pixels) -> Tensor:
    """Return most of an image, or a window of another aspect, so that shape predicts nothing."""
    shape, (x, y, mirror_draw, reshape_draw, *amounts) = pixels.shape[:2], torch.rand(6).tolist()
    height, width = (side * (1 - 0.25 * t**3) for side, t in zip(shape, amounts, strict=True))
    if reshape_draw < _RESHAPED_SHARE:
        aspect = _ASPECTS[int(len(_ASPECTS) * reshape_draw / _RESHAPED_SHARE)]
        height, width = min(height, width / aspect), min(width, height * aspect)
    top, left = int(y * (shape[0] - height)), int(x * (shape[1] - width))
    window = torch.tensor(pixels[top : top + round(height), left : left + round(width)])
    window = window.permute(2, 0, 1)[None].float()
    window = interpolate(window, CLASSIFIER_SIZE, mode="bilinear", antialias=True)
    return window.flip(3) if mirror_draw < 0.5 else window
