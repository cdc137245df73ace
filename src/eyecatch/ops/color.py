"""Color spaces. Color images are float32 planes shaped (3, height, width)."""

import numpy as np

from eyecatch._shared.types import Floats, Pixels

XYZ_FROM_LINEAR_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_D65_WHITE = XYZ_FROM_LINEAR_RGB.sum(axis=1).astype(np.float32)[:, None, None]
_GRAY_FROM_RGB = np.array([[0.2989, 0.5870, 0.1140]])
_CODES = np.arange(256) / 255
_LINEAR_FROM_CODE = np.where(
    _CODES <= 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4
).astype(np.float32)


def to_rgb_planes(pixels: Pixels) -> Floats:
    """Return the sRGB values, in [0, 1]."""
    planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    planes /= 255
    return planes


def to_linear_rgb_planes(pixels: Pixels) -> Floats:
    """Return linear RGB in [0, 1]: sRGB with its transfer function inverted."""
    return _LINEAR_FROM_CODE.take(pixels.transpose(2, 0, 1))


def mix_channels(matrix: Floats, planes: Floats) -> Floats:
    """Multiply every pixel's channel vector by ``matrix``."""
    mixed = matrix.astype(np.float32) @ planes.reshape(len(planes), -1)
    return np.asarray(mixed.reshape(len(matrix), *planes.shape[1:]))


def to_gray(pixels: Pixels) -> Floats:
    """Return luma in [0, 1], shaped (height, width)."""
    luma: Floats = mix_channels(_GRAY_FROM_RGB, to_rgb_planes(pixels))[0]
    return luma


def to_lab_planes(pixels: Pixels) -> Floats:
    """Return CIELAB under D65, with lightness from 0 to 100."""
    return convert_xyz_to_lab(mix_channels(XYZ_FROM_LINEAR_RGB, to_linear_rgb_planes(pixels)))


def convert_xyz_to_lab(xyz: Floats) -> Floats:
    """Return CIELAB under D65 from XYZ planes in which white has Y = 1."""
    relative = xyz / _D65_WHITE
    knee = 6 / 29
    x, y, z = np.where(relative > knee**3, np.cbrt(relative), relative / (3 * knee**2) + 4 / 29)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
