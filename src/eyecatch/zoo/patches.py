"""Square patches of images, flattened in (row, column, channel) order."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray


def get_patch_view[T: np.generic](image: NDArray[T], side: int, stride: int = 1) -> NDArray[T]:
    """Return a view of every ``stride``-th patch of a (height, width[, channels]) ``image``.

    The result is shaped (rows, columns, side, side[, channels]).
    """
    windows: NDArray[T] = sliding_window_view(image, (side, side, *image.shape[2:]))
    windows = windows[::stride, ::stride]
    return windows[:, :, 0] if image.ndim == 3 else windows


def sample_patches[T: np.generic](
    image: NDArray[T], side: int, count: int, rng: np.random.Generator, *, stride: int = 1
) -> NDArray[T]:
    """Return up to ``count`` distinct patches as rows. With ``stride=side`` none overlap."""
    windows = get_patch_view(image, side, stride)
    rows, columns = windows.shape[:2]
    indices = rng.choice(rows * columns, min(count, rows * columns), replace=False)
    patches: NDArray[T] = windows[indices // columns, indices % columns]
    return patches.reshape(len(indices), -1)
