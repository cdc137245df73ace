"""How much the shares of boxes change when a design is shifted and rescaled a little."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from eyecatch._shared.types import Box, Floats, Pixels, Size
from eyecatch.io.lazy_image import LazyImage
from eyecatch.prediction.saliency import Saliency

MAX_RESCALING = 0.02
# Horizontal and vertical shift, as fractions of the maximum, and rescaling likewise.
_PERTURBATIONS = np.array(
    [
        *((2 / 3, 0, 0), (-2 / 3, 0, 0), (0, 2 / 3, 0), (0, -2 / 3, 0)),
        *((1, 1, 0), (-1, -1, 0), (1, -1, 0.5), (-1, 1, -0.5)),
        *((1 / 3, 1 / 3, 1), (-1 / 3, -1 / 3, -1), (-1 / 3, 1 / 3, 0.5), (1 / 3, -1 / 3, -0.5)),
    ]
)
_MAX_COPY_PIXELS = 6_000_000
_DENSITY_CELLS = 200**2


class ShareSamples(NamedTuple):
    """For each perturbation (row) and box (column): its share, and its screen (-1 for none)."""

    shares: Floats
    screen_indices: np.ndarray


def compute_max_shift(screen: Box) -> float:
    """Return the largest shift in pixels: 12, but more on large screens and less on tiny ones."""
    return min(max(12, max(screen[2:]) / 120), min(screen[2:]) / 25)


def sample_shares(
    image: LazyImage,
    screens: Sequence[Box],
    boxes: Sequence[Box],
    predict_screen: Callable[[Pixels], Saliency],
) -> ShareSamples:
    """Measure ``boxes`` in 12 perturbed copies of each screen. The boxes move with the content."""
    box_array = np.array(boxes, float).reshape(-1, 4)
    shares = np.zeros((len(_PERTURBATIONS), len(boxes)))
    screen_indices, best_areas = np.full(shares.shape, -1), np.zeros(shares.shape)
    for screen_index, screen in enumerate(screens):
        windows = _perturb_window(screen)
        areas = _compute_visible_area(box_array, windows)
        if not (is_best := areas > best_areas).any():
            continue
        for row, copy in enumerate(_crop_windows(image, windows)):
            saliency = predict_screen(copy)
            density = saliency.density(saliency.size.limit_area(_DENSITY_CELLS))
            shares[row, is_best[row]] = _sum_boxes(density, windows[row], box_array[is_best[row]])
        screen_indices[is_best], best_areas[is_best] = screen_index, areas[is_best]
    return ShareSamples(shares, screen_indices)


def _perturb_window(screen: Box) -> Floats:
    """Return (x, y, width, height) of the screen under each perturbation."""
    size = np.array(screen[2:])
    growth = _PERTURBATIONS[:, 2:] * MAX_RESCALING * size
    shift: Floats = _PERTURBATIONS[:, :2] * compute_max_shift(screen)
    corner = shift + screen[:2] - growth / 2
    return np.hstack([corner, size + growth]).round()


def _compute_visible_area(boxes: Floats, windows: Floats) -> Floats:
    """Return the area of each box (column) inside each window (row)."""
    windows = windows[:, None]
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], windows[..., :2] + windows[..., 2:])
    lengths = ends - np.maximum(boxes[:, :2], windows[..., :2])
    areas: Floats = lengths.clip(0).prod(axis=-1)
    return areas


def _crop_windows(image: LazyImage, windows: Floats) -> list[Pixels]:
    """Return the pixels of each window; beyond the image, its edge pixels repeat.

    The model's own resizing does the rescaling. Resampling here too would blur, and bias the range.
    """
    start = windows[:, :2].min(axis=0).astype(int)
    end = (windows[:, :2] + windows[:, 2:]).max(axis=0).astype(int)
    inner_start, inner_end = start.clip(0), np.minimum(end, image.size)
    inner = Box(*inner_start.tolist(), *(inner_end - inner_start).tolist())
    pixels = image.to_pil(Size(*inner[2:]).limit_area(_MAX_COPY_PIXELS), box=inner)
    scale: Floats = np.divide(pixels.size, inner[2:])
    overhang: Floats = np.maximum(inner_start - start, end - inner_end)
    margin_x, margin_y = (overhang * scale + 2).astype(int)
    padded = np.pad(np.asarray(pixels), ((margin_y,) * 2, (margin_x,) * 2, (0, 0)), "edge")
    corners: Floats = (windows[:, :2] - inner_start) * scale + (margin_x, margin_y)
    sizes: Floats = windows[:, 2:] * scale
    boxes = np.hstack([corners, sizes.clip(1)]).round().astype(int).tolist()
    return [padded[y : y + height, x : x + width] for x, y, width, height in boxes]


def _sum_boxes(density: Floats, window: Floats, boxes: Floats) -> Floats:
    """Return the mass of ``density``, which covers ``window``, in each box, with partial cells."""
    coverages = []
    for axis, cell_count in enumerate(density.shape[::-1]):
        cells_per_pixel = cell_count / window[axis + 2]
        start = (boxes[:, axis, None] - window[axis]) * cells_per_pixel - np.arange(cell_count)
        end = start + boxes[:, axis + 2, None] * cells_per_pixel
        coverages.append(end.clip(0, 1) - start.clip(0, 1))
    sums: Floats = (coverages[1] @ density * coverages[0]).sum(axis=1)
    return sums
