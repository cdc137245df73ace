"""Li, Duan, Chen, Huang and Tian 2015: learned phase filters on ICA channels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Resampling

from eyecatch._shared.types import Floats, Pixels, Size
from eyecatch.io.weights import Weights
from eyecatch.ops.color import to_lab_planes
from eyecatch.ops.filters import EvenFilter
from eyecatch.spectrum import band_pass
from eyecatch.zoo.model import Model, load_bundled_weights

GRID = 32
PATCH = 8
FULL_SIZE = Size(GRID * PATCH, GRID * PATCH)
PRE_GAINS = band_pass((GRID, GRID), center=0.8, width=0.4)
POST_GAINS = band_pass((GRID, GRID), center=0.1, width=0.2)
POST_GAINS[0, 0] = 0  # The notch of section 4.4


@dataclass(frozen=True)
class Li2015(Model):
    """The model of Li et al. 2015, "Finding the Secret of Image Saliency in the Frequency Domain".

    Evaluates the paper's Eq. 15 with real matrix products.

    Parameters
    ----------
    weights : Weights, optional
        The feature bank and the phase filters, from `eyecatch.train`. The default is bundled.
    full_resolution : bool, default False
        Resize every image to 256x256, as the paper does. By default, images of other sizes are
        resized to 128x128, and the bank is refitted to 4x4 patches.
    equalize : bool, default False
        Scale each channel's map to the same sum before adding them. Eq. 15 does not.

    Examples
    --------
    >>> eyecatch.predict("photo.jpg", eyecatch.Li2015(full_resolution=True)).grid.shape
    (32, 32)
    """

    weights: Weights = field(default_factory=lambda: load_bundled_weights("li2015"))
    full_resolution: bool = False
    equalize: bool = False

    resample = Resampling.HAMMING

    @property
    def decode_margin(self) -> float:  # type: ignore[override]
        return 8.0 if self.full_resolution else 0.75

    def input_size(self, size: Size) -> Size:
        return FULL_SIZE if self.full_resolution or size == FULL_SIZE else FULL_SIZE.scaled(0.5)

    def saliency(self, pixels: Pixels) -> Floats:
        *_, responses = self._iterate_stages(self._compute_channels(pixels))
        return self._combine_channels(responses)

    def compute_stages(self, pixels: Pixels) -> dict[str, Floats]:
        """Return each step of Eq. 15 by name, as (channels, 32, 32) planes; the map is last."""
        channels = self._compute_channels(pixels)
        steps = [channels, *(step.copy() for step in self._iterate_stages(channels))]
        names = ("channels", "pre-filter", "phase filter", "post-filter", "post-filter again")
        planes = (step.swapaxes(0, 1).copy() for step in steps)
        return {
            **dict(zip(names, planes, strict=True)),
            "map": self._combine_channels(steps[-1])[None],
        }

    def _compute_channels(self, pixels: Pixels) -> Floats:
        """Return the coefficient maps I_c, shaped (rows, channels, columns)."""
        side = len(pixels) // GRID
        if self.weights.info["features"] == "lab":
            planes = to_lab_planes(pixels).reshape(3, GRID, side, GRID, side).mean(axis=(2, 4))
            return np.ascontiguousarray(planes.swapaxes(0, 1))
        patches = split_into_tiles(pixels, side).astype(np.float32).swapaxes(1, 2)
        return np.ascontiguousarray((self._banks[side] @ patches)[:, : len(self.windows)])

    def apply_pre_filter(self, pixels: Pixels) -> Floats:
        """Return Eq. 10 in image space, shaped (channels, 32, 32): the phase filters' input."""
        return next(self._iterate_stages(self._compute_channels(pixels))).swapaxes(0, 1)

    @cached_property
    def windows(self) -> Floats:
        """Each phase filter's equivalent spatial window, shaped (channels, 32, 32).

        Convolving a spectrum with a template multiplies the image by the template's transform.
        """
        templates = self.weights.arrays["templates"]
        offsets = np.arange(templates.shape[-1]) - templates.shape[-1] // 2
        basis = np.exp(2j * np.pi * np.outer(np.arange(GRID), offsets) / GRID)
        windows: Floats = np.abs(basis @ templates @ basis.T).astype(np.float32)
        return windows

    def _iterate_stages(self, values: Floats) -> Iterator[Floats]:
        """Yield each step of Eq. 15, in which N(.) is a modulus. A step may overwrite the last."""
        pre_filter, windows, post_filter = self._filters
        values = pre_filter(values)
        yield np.abs(values, out=values)
        values *= windows
        yield values
        values = post_filter(values)
        yield np.abs(values, out=values)
        yield post_filter(values)

    def _combine_channels(self, responses: Floats) -> Floats:
        if self.equalize:
            totals = np.einsum("ycx,ycx->c", responses, responses)[:, None]
            # The floor keeps an empty channel, such as a gray image's color, from being amplified.
            responses = responses / np.sqrt(totals + 1e-4 * totals.max() + np.float32(1e-30))
        grid: Floats = self._ones @ np.square(responses)
        return grid

    @cached_property
    def _ones(self) -> Floats:
        return np.ones(len(self.windows), np.float32)

    @cached_property
    def _filters(self) -> tuple[EvenFilter, Floats, EvenFilter]:
        count = len(self.windows)
        return (
            EvenFilter(PRE_GAINS, count),
            self.windows.swapaxes(0, 1).copy(),
            EvenFilter(POST_GAINS, count, negligible=1e-3),  # The map moves by about 1e-5.
        )

    @cached_property
    def _banks(self) -> dict[int, Floats]:
        """The bank, as rows that apply to 8-bit patches, for each patch side."""
        bank = self.weights.arrays["bank"] / 255
        # BLAS is faster on a multiple of four rows.
        bank = np.pad(bank, ((0, -len(bank) % 4), (0, 0))).reshape(-1, PATCH, PATCH, 3)
        # Four averages of pixel pairs determine the four lowest DCT frequencies of eight pixels.
        basis = np.cos(np.pi * np.outer(np.arange(PATCH) + 0.5, np.arange(PATCH // 2)) / PATCH)
        upsampling = basis @ np.linalg.inv((basis[::2] + basis[1::2]) / 2)
        reduced_bank = np.einsum("ya,xb,kyxc->kabc", upsampling, upsampling, bank)
        return {
            filters.shape[1]: np.ascontiguousarray(filters.reshape(len(bank), -1), np.float32)
            for filters in (bank, reduced_bank)
        }


def split_into_tiles(pixels: Pixels, side: int) -> Pixels:
    """Return the non-overlapping patches of ``pixels``, shaped (rows, columns, patch length)."""
    height, width, channels = pixels.shape
    # Moving a patch's row as one item is several times faster than moving its bytes.
    rows: NDArray[Any] = np.ascontiguousarray(pixels).reshape(height // side, side, -1)
    rows = np.ascontiguousarray(rows.view(f"V{side * channels}").transpose(0, 2, 1))
    return rows.view(np.uint8).reshape(height // side, width // side, -1)
