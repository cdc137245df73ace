"""Miao, Li, Shen and Li 2014: redundancy reduction and global contrast."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from PIL import Image

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.errors import ModelError
from eyecatch.io.weights import Weights
from eyecatch.ops.color import mix_channels, to_rgb_planes
from eyecatch.ops.filters import correlate, gaussian_blur, make_gaussian_kernel
from eyecatch.ops.normalize import normalize_min_max
from eyecatch.ops.resize import resize
from eyecatch.zoo.color_contrast import (
    compute_global_contrast,
    compute_hue_shares,
    to_scielab_planes,
)
from eyecatch.zoo.model import Model, load_bundled_weights
from eyecatch.zoo.patches import get_patch_view

PATCH = 16
_STRIDE = 8
_AREA = 128 * 96
_MAX_ASPECT = 12
_BLUR_SIGMA = 1.25
_REDUNDANCY_EXPONENT = 1.5
_COLOR_NOISE = 0.04
_AMPLITUDE_FLOOR = 1e-3
Combination = Literal["product", "sum", "max", "redundancy", "contrast"]


@dataclass(frozen=True)
class Miao2014(Model):
    """The model of Miao et al. 2014, on redundancy reduction and global contrast.

    Implements section 2 of the paper. ``docs/miao2014.md`` lists the choices that it leaves open.

    Parameters
    ----------
    weights : Weights, optional
        The topographic ICA filters, from `eyecatch.train`. The default is bundled.
    spectrum_sigma : float, default 12
        The sigma of Eq. 6's Gaussian, in cycles per image. Zero skips that filter.
    hue_classes : int, default 12
        The ``n`` of Eq. 8. Zero gives Eq. 7, in which every pixel has the same weight.
    pixels_per_degree : float, default 2.5
        S-CIELAB's viewing distance, for the contrast grid of about 64x48.
    combination : {"product", "sum", "max", "redundancy", "contrast"}, default "product"
        How the redundancy and contrast maps are combined, or the one to use alone.

    Raises
    ------
    eyecatch.errors.ModelError
        If a parameter is out of range.

    Examples
    --------
    >>> eyecatch.predict("photo.jpg", eyecatch.Miao2014(combination="contrast")).grid.ndim
    2
    """

    weights: Weights = field(default_factory=lambda: load_bundled_weights("miao2014"))
    spectrum_sigma: float = 12.0
    hue_classes: int = 12
    pixels_per_degree: float = 2.5
    combination: Combination = "product"

    decode_margin = 0.85

    def __post_init__(self) -> None:
        if self.combination not in get_args(Combination):
            raise ModelError(f"combination must be one of: {', '.join(get_args(Combination))}")
        if min(self.spectrum_sigma, self.hue_classes) < 0 or self.pixels_per_degree <= 0:
            raise ModelError(
                "spectrum_sigma and hue_classes must be >= 0, and pixels_per_degree > 0"
            )

    def input_size(self, size: Size) -> Size:
        stretch = min(max(size.width / size.height, 1 / _MAX_ASPECT), _MAX_ASPECT) ** 0.5
        return Size(*(_STRIDE * round(_AREA**0.5 * k / _STRIDE) for k in (stretch, 1 / stretch)))

    def saliency(self, pixels: Pixels) -> Floats:
        return self.compute_stages(pixels)["map"].squeeze(0)

    def compute_stages(self, pixels: Pixels) -> dict[str, Floats]:
        """Return every step of the paper's Fig. 2, as planes shaped (channels, height, width)."""
        channels = decorrelate_colors(pixels)
        filtered = suppress_repeats(channels, self.spectrum_sigma)
        half = np.asarray(Image.fromarray(pixels).reduce(2))
        lab = to_scielab_planes(half, self.pixels_per_degree)
        shares: Floats = np.ones(half.shape[:2])
        if self.hue_classes:
            shares = compute_hue_shares(to_rgb_planes(half), self.hue_classes)
        contrast = normalize_min_max(compute_global_contrast(lab, shares))
        redundancy = resize(self._compute_innovation(filtered), Size(half.shape[1], len(half)))
        # Subtracting the minimum too would zero the product inside a uniform object.
        redundancy = (redundancy / (redundancy.max() or 1)) ** _REDUNDANCY_EXPONENT
        combined = {
            "product": redundancy * contrast,
            "sum": redundancy + contrast,
            "max": np.maximum(redundancy, contrast),
            "redundancy": redundancy,
            "contrast": contrast,
        }[self.combination]
        return {
            "channels": channels,
            "power filter": filtered,
            "redundancy removed": redundancy[None],
            "S-CIELAB": lab,
            "hue share": shares[None],
            "global contrast": contrast[None],
            "map": gaussian_blur(combined, _BLUR_SIGMA)[None],
        }

    def _compute_innovation(self, planes: Floats) -> Floats:
        """Return TICA's coding cost of each patch, with each unit scaled by its image mean."""
        filters, pooling = self._network
        margin = (PATCH - _STRIDE) // 2
        padded = np.pad(planes, ((0, 0), (margin, margin), (margin, margin)), "symmetric")
        patches = np.stack([get_patch_view(plane, PATCH, _STRIDE) for plane in padded])
        responses = (patches.reshape(-1, PATCH**2) @ filters).reshape(len(planes), -1, len(pooling))
        energies = np.einsum("cpu,cpu->pu", responses, responses) @ pooling
        scales = 1 / np.sqrt(energies.mean(axis=0) + np.float32(1e-20))
        cost: Floats = np.sqrt(energies, out=energies) @ scales
        return cost.reshape(patches.shape[1:3])

    @cached_property
    def _network(self) -> tuple[Floats, Floats]:
        filters = self.weights.arrays["filters"]
        columns = np.ascontiguousarray(filters.reshape(-1, PATCH**2).T, np.float32)
        return columns, build_pooling_matrix(filters.shape[:2])


def decorrelate_colors(pixels: Pixels) -> Floats:
    """Return the image's principal color components, largest first, of about unit variance."""
    planes = to_rgb_planes(pixels)
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    flat = planes.reshape(3, -1)
    variances, axes = np.linalg.eigh(flat @ flat.T / flat.shape[1])
    return mix_channels((axes / np.sqrt(variances + _COLOR_NOISE**2)).T[::-1], planes)


def suppress_repeats(planes: Floats, sigma: float) -> Floats:
    """Apply Eq. 6, keeping the phase: smoothing log P flattens the peaks of repeated items."""
    if not sigma:
        return planes
    spectra = np.fft.rfft2(planes)
    amplitude = np.abs(spectra)
    amplitude += _AMPLITUDE_FLOOR * amplitude.mean() + np.float32(1e-20)
    half, width = np.log(amplitude), planes.shape[-1]
    # A real image's spectrum is symmetric about DC, which gives the half that rfft2 leaves out.
    other_half = np.roll(half[..., ::-1, (width - 1) // 2 : 0 : -1], 1, axis=-2)
    taps = make_gaussian_kernel(sigma)
    smooth = correlate(np.concatenate([half, other_half], axis=-1), taps, taps, border="wrap")
    spectra *= np.exp(smooth[..., : half.shape[-1]] - half)
    return np.fft.irfft2(spectra, planes.shape[-2:])


def build_pooling_matrix(shape: tuple[int, int]) -> Floats:
    """Return the matrix that sums the 3x3 block around each unit of a torus of ``shape``."""
    rings = (np.isin((np.arange(n)[:, None] - np.arange(n)) % n, (0, 1, n - 1)) for n in shape)
    return np.kron(*rings).astype(np.float32)
