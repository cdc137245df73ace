"""Color management and alpha compositing of 8-bit pixel arrays."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from eyecatch._shared.types import Pixels
from eyecatch.io.arrays import convert_to_pil, convert_to_uint8

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_BACKGROUND_LEVELS = np.array([128, 255, 0], np.float32)
_SRGB_TOLERANCE = 2  # In 8-bit levels. Published sRGB profiles differ by this much.
_PROFILE_MODES = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}


def get_profile_mode(profile: bytes | None) -> str | None:
    """Return the Pillow mode of the pixels that an ICC ``profile`` describes."""
    return _PROFILE_MODES.get((profile or b"")[16:20])


def convert_to_srgb(pixels: Pixels, profile: bytes | None) -> Pixels:
    """Convert gray or RGB ``pixels``, with or without alpha, from ``profile`` to sRGB or sRGBA."""
    pixels, profile = resolve_profile(pixels, profile)
    if pixels.shape[2] < 3:
        pixels = np.asarray(convert_to_pil(pixels).convert("RGBA"[: pixels.shape[2] + 2]))
    if profile is None or (transform := _build_transform(profile)) is None:
        return pixels
    converted = np.asarray(transform.apply(convert_to_pil(pixels).convert("RGB")))
    return np.dstack([converted, pixels[..., 3]]) if pixels.shape[2] == 4 else converted


def resolve_profile(
    pixels: NDArray[Any], profile: bytes | None
) -> tuple[NDArray[Any], bytes | None]:
    """Return equivalent 8-bit or 16-bit pixels, with either a valid RGB profile or none (sRGB).

    As in a browser, an invalid profile is ignored, and so is a gray one on color pixels.
    """
    mode, is_gray = get_profile_mode(profile), pixels.shape[2] < 3
    if mode not in ("RGB", "L") or _parse_profile(profile) is None:
        return pixels, None
    if mode == "RGB" and not is_gray:
        return pixels, profile
    if (transform := _build_transform(profile)) is None:
        return pixels, None
    if mode == "RGB":
        return pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]], profile
    if not is_gray and np.ptp(pixels[..., :3], axis=2).any():
        return pixels, None
    white = np.iinfo(pixels.dtype).max
    curve = np.asarray(transform.apply(Image.linear_gradient("L")))[:, 0, 1] * (white / 255)
    table = np.interp(np.linspace(0, 255, white + 1), range(256), curve).round()
    result, channels = pixels.copy(), slice(1 if is_gray else 3)
    result[..., channels] = table.astype(pixels.dtype)[pixels[..., channels]]
    return result, None


def convert_cmyk(pixels: NDArray[Any], profile: bytes | None) -> Pixels:
    """Convert CMYK ``pixels``, with or without alpha, to sRGB or sRGBA."""
    pixels = convert_to_uint8(pixels)
    image = Image.frombytes("CMYK", pixels.shape[1::-1], pixels[..., :4].tobytes())
    transform = _build_transform(profile) if get_profile_mode(profile) == "CMYK" else None
    converted = np.asarray(transform.apply(image) if transform else image.convert("RGB"))
    return np.dstack([converted, pixels[..., 4]]) if pixels.shape[2] > 4 else converted


def composite_on_background(pixels: Pixels, level: int | None = None) -> Pixels:
    """Composite RGBA ``pixels`` on a gray ``level``: by default, the one with the most contrast."""
    image = convert_to_pil(pixels)
    if level is None:
        histogram = np.bincount(np.asarray(image.convert("L")).ravel(), pixels[..., 3].ravel(), 256)
        # The square root favors a background that hides no part over one that suits most parts.
        distances = np.abs(np.arange(256) - _BACKGROUND_LEVELS[:, None])
        contrast = np.sqrt(distances) @ histogram
        level = int(_BACKGROUND_LEVELS[contrast.argmax()])
    background = Image.new("RGB", image.size, (level,) * 3)
    background.paste(image, mask=image)
    return np.asarray(background)


def is_srgb(profile: bytes | None) -> bool:
    """Return whether converting from ``profile`` to sRGB leaves every value as it is."""
    return get_profile_mode(profile) is None or _build_transform(profile) is None


@lru_cache(maxsize=16)
def _parse_profile(profile: bytes) -> ImageCmsTransform | None:
    from PIL import ImageCms

    try:
        source, mode = ImageCms.ImageCmsProfile(io.BytesIO(profile)), _PROFILE_MODES[profile[16:20]]
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, KeyError, ValueError, ImageCms.PyCMSError:
        return None  # Browsers also display an image with an invalid profile as sRGB.


@lru_cache(maxsize=16)
def _build_transform(profile: bytes) -> ImageCmsTransform | None:
    """Return the transform to sRGB, or None if ``profile`` is invalid or equivalent to sRGB."""
    transform = _parse_profile(profile)
    if transform is None or transform.input_mode == "CMYK":
        return transform
    lattice = (np.indices((6, 6, 6)).reshape(3, 6, -1).T * 51).astype(np.uint8)
    probe = convert_to_pil(lattice).convert(transform.input_mode)
    difference = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(difference).max() > _SRGB_TOLERANCE else None
