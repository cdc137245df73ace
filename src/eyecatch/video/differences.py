"""Cues from frame differences: abrupt changes, and local motion."""

import copy
from typing import NamedTuple

import numpy as np
from PIL.Image import Resampling

from eyecatch._shared.types import ContentType, Floats, Pixels, Size
from eyecatch.io.lazy_image import LazyImage
from eyecatch.ops.color import to_rgb_planes
from eyecatch.ops.filters import gaussian_blur
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import resize
from eyecatch.zoo.baselines.spectral import QuaternionPhase, compute_quaternion_phase
from eyecatch.zoo.model import Model, ModelOutput, ModelWrapper

_NOISE_LEVEL = 0.005  # Smaller brightness differences are compression noise.
# Point sampling is fast, and averaging the samples in blocks suppresses small motion.
_BLOCK_COUNTS, _BLOCK_SIDE = Size(16, 9), 4
_ABRUPT_RATIO = 3  # Relative to the largest recent change.
_PEAK_DECAY = 0.85  # Per frame. After repeated frames, the next new one must not seem abrupt.
_MOTION_SIZE = Size(64, 40)
_MOTION_SIGMA = 2.0
_MOTION_THRESHOLD_RATIO = 4  # Relative to the median change, which camera motion raises.
_MOTION_GAIN = 2  # The strongest motion multiplies the density by 1 + this.


class FrameSignature(NamedTuple):
    """A frame's mean colors in coarse blocks, and how it differs from the frames before it."""

    blocks: Floats
    abrupt_change: float
    """The difference from the previous frame if it is abrupt; otherwise 0."""
    steady_change: float
    """The recent difference per frame that is due to motion."""

    def measure_difference(self, blocks: Floats) -> float:
        """Return the mean color difference from ``blocks``, from 0 to 1."""
        return float(np.abs(self.blocks - blocks).mean())


def compute_signature(image: LazyImage, previous: FrameSignature | None) -> FrameSignature:
    """Return the signature of ``image``, given that of the ``previous`` frame."""
    size = _BLOCK_COUNTS.scaled(_BLOCK_SIDE)
    sample = image.to_array(size, resample=Resampling.NEAREST, margin=1)
    rows = sample.reshape(_BLOCK_COUNTS.height, _BLOCK_SIDE, -1).sum(axis=1, dtype=np.float32)
    blocks = rows.reshape(-1, _BLOCK_SIDE, 3).sum(axis=1) / (255 * _BLOCK_SIDE**2)
    if previous is None:
        return FrameSignature(blocks, 0.0, 0.0)
    change, steady = previous.measure_difference(blocks), previous.steady_change
    is_abrupt = change > _ABRUPT_RATIO * steady + _NOISE_LEVEL
    # Without this clamp, one cut would mask the next after a short shot.
    clamped = min(change, 2 * steady + _NOISE_LEVEL)
    return FrameSignature(blocks, change * is_abrupt, max(clamped, _PEAK_DECAY * steady))


class MotionModel(ModelWrapper):
    """Adds motion to a model, for successive frames of one shot. It stores the previous input."""

    _previous: Floats | None = None
    _motion: Floats | None = None

    def for_content_type(self, content_type: ContentType) -> Model:
        model = copy.copy(self)
        model.model = self.model.for_content_type(content_type)
        return model

    def infer(self, pixels: Pixels, image: LazyImage) -> ModelOutput:
        previous = self._previous
        if isinstance(self.model, QuaternionPhase):  # PQFT has its own motion channel.
            rgb = to_rgb_planes(pixels)
            self._previous = gray = rgb.mean(axis=0)
            motion = None if previous is None else np.abs(gray - previous)
            return ModelOutput(compute_quaternion_phase(rgb, motion))
        self._previous = gray = resize(pixels[..., 1] / np.float32(255), _MOTION_SIZE)
        if previous is not None:
            change = gaussian_blur(np.abs(gray - previous), _MOTION_SIGMA)
            excess = np.maximum(change - _MOTION_THRESHOLD_RATIO * np.median(change), 0)
            self._motion = excess / (float(change.max()) + _NOISE_LEVEL)
        return self.model.infer(pixels, image)

    def postprocess_grid(self, grid: Floats, size: Size) -> Floats:
        grid = self.model.postprocess_grid(grid, size)
        if self._motion is None:
            return grid
        gain = 1 + _MOTION_GAIN * resize(self._motion, Size(*grid.shape[::-1]))
        return (grid if self.probabilistic else normalize_min_max(grid)) * gain
