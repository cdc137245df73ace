"""Files that store one value per pixel: saliency maps, densities and masks."""

from pathlib import Path

import numpy as np

from eyecatch._shared.types import Size
from eyecatch.errors import ImageError, InputError, require_extra
from eyecatch.io.arrays import convert_to_uint8
from eyecatch.io.images import open_image
from eyecatch.io.lazy_image import translate_errors
from eyecatch.io.limits import check_size
from eyecatch.metrics.checks import Numbers, as_map

_MAX_CHROMA_NOISE = 24  # What JPEG compression adds to a gray image, in 8-bit levels.


def read_map(
    path: Path, *, allow_color: bool = False, allow_negative_infinity: bool = False
) -> Numbers:
    """Return the values of a gray image or a 2-D ``.npy`` or ``.mat`` file, in their stored type.

    No color profile is applied. A color image is an error unless ``allow_color`` is set, as the
    brightness of a heat map is not its value. ``allow_negative_infinity`` is for log densities.
    """
    is_array = path.suffix.lower() in (".npy", ".mat")
    values = _read_array(path) if is_array else _read_image(path, allow_color)
    try:
        if allow_negative_infinity and values.dtype.kind == "f":
            as_map(np.where(np.isneginf(values), 0, values), "the map")
            return values
        return as_map(values, "the map")
    except InputError as error:
        raise ImageError(f"{path}: {error}") from error


def _read_array(path: Path) -> Numbers:
    with translate_errors(str(path)):
        is_npy = path.suffix.lower() == ".npy"
        values: Numbers = np.lib.format.open_memmap(path, "r") if is_npy else _read_matlab(path)
        while values.ndim > 2 and 1 in values.shape:  # Networks leave batch and channel axes.
            values = values.squeeze(values.shape.index(1))
        if values.ndim != 2:
            return values
        check_size(Size(*values.shape[::-1]))
        return np.array(values, values.dtype.newbyteorder("="), order="C")


def _read_matlab(path: Path) -> Numbers:
    """Return the only numeric matrix among the variables of a MATLAB file."""
    with require_extra("research"):
        from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(path)[0] == 2:
        raise ImageError("MATLAB's v7.3 format is not supported; save the map with -v7")
    shapes = {
        name: sides
        for name, shape, matlab_class in whosmat(path)
        if len(sides := [side for side in shape if side > 1]) == 2
        and matlab_class.startswith(("double", "single", "int", "uint", "logical"))
    }
    if len(shapes) != 1:
        raise ImageError(f"expected one numeric matrix, but found: {', '.join(shapes) or 'none'}")
    ((name, (height, width)),) = shapes.items()
    check_size(Size(width, height))
    return np.asarray(loadmat(path, variable_names=[name])[name])


def _read_image(path: Path, allow_color: bool) -> Numbers:
    samples = open_image(path).read_samples()
    if samples.shape[2] == 1:
        return np.ascontiguousarray(samples[..., 0], samples.dtype.newbyteorder("="))
    channels = list(np.moveaxis(convert_to_uint8(samples), 2, 0))
    alpha = channels.pop() if len(channels) % 2 == 0 else np.array(255)
    brightest: Numbers = np.maximum.reduce(channels)
    if not allow_color and (brightest - np.minimum.reduce(channels)).max() > _MAX_CHROMA_NOISE:
        raise ImageError(f"{path}: a map must be gray, and this one is in color")
    if alpha.min() == 255:
        return brightest
    visible = (brightest * (alpha / 255)).round().astype(np.uint8)
    return np.asarray(visible if visible.any() else alpha)  # A black shape has only its alpha.
