"""Encoding of images in the format that a suffix names, without private metadata."""

import io
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from eyecatch.errors import InputError, require_extra
from eyecatch.io.arrays import PILLOW_MODES, convert_to_pil, convert_to_uint8
from eyecatch.io.color import composite_on_background, convert_to_srgb, is_srgb
from eyecatch.io.metadata import DEFAULT_DPI, Metadata, build_exif, build_xmp
from eyecatch.ops.lazy_map import LazyMap
from eyecatch.ops.normalize import to_uint8


class OutputFormat(NamedTuple):
    """A format's encoder, and what that encoder can store."""

    plugin: str
    suffixes: str
    features: str
    frames: Literal["animation", "pages"] | None = None
    max_bit_depth: int = 8
    default_quality: int | None = None
    max_side: int = 2**31
    mode: str | None = None


_ALL = "alpha profile dpi rights"
_FORMATS = {
    suffix: entry
    for entry in (
        OutputFormat("Jpeg", "jpg jpeg jpe jfif mpo", "profile dpi rights", None, 8, 85, 65500),
        OutputFormat("Png", "png apng", _ALL, "animation", 16),
        OutputFormat("WebP", "webp", _ALL, "animation", 8, 82, 16383),
        OutputFormat("Avif", "avif", _ALL, "animation", 12, 70, 32768),
        OutputFormat("Heif", "heic heif hif", _ALL, "pages", 10, 60, 16384),
        OutputFormat("Jxl", "jxl", "alpha profile", None, 16, 90),
        OutputFormat("Tiff", "tif tiff", _ALL, "pages", 16),
        OutputFormat("Gif", "gif", "alpha", "animation", max_side=65535),
        OutputFormat("Bmp", "bmp", "dpi"),
        OutputFormat("Ppm", "ppm pnm", "", mode="RGB"),
        OutputFormat("Ppm", "pgm", "", max_bit_depth=16, mode="L"),
        OutputFormat("Ppm", "pbm", "", mode="1"),
    )
    for suffix in entry.suffixes.split()
}


def get_output_format(suffix: str) -> OutputFormat:
    """Return the format that ``suffix`` (``"jpg"`` or ``".JPG"``) names, or raise `InputError`."""
    if (target := _FORMATS.get(suffix.lower().removeprefix("."))) is None:
        raise InputError(f"{suffix!r} names no image format; use one of: {', '.join(_FORMATS)}")
    return target


def check_output_size(size: tuple[int, int], suffix: str) -> None:
    """Raise `InputError` if the format that ``suffix`` names cannot store an image of ``size``."""
    if max(size) > (max_side := get_output_format(suffix).max_side):
        raise InputError(f"{suffix} supports at most {max_side:,} pixels a side")


def encode_image(
    image: Image.Image, suffix: str, *, quality: int | None = None, fast: bool = False
) -> bytes:
    """Encode an L, RGB or RGBA ``image`` in the format that ``suffix`` (``"jpg"``) names.

    The color profile is the only metadata written. ``quality``, from 1 to 100, applies to lossy
    formats. ``fast`` trades a PNG's size for time.
    """
    check_output_size(image.size, suffix)
    target, metadata = get_output_format(suffix), Metadata(image.info.get("icc_profile"))
    if image.info or image.mode != "RGB" or target.plugin in ("Gif", "Jxl"):
        return encode_frames([np.atleast_3d(image)], suffix, metadata, quality, fast=fast)[0]
    return _encode_with_pillow([image], target, metadata, quality or target.default_quality, fast)


def encode_frames(
    frames: Sequence[NDArray[Any]],
    suffix: str,
    metadata: Metadata,
    quality: int | None = None,
    *,
    fast: bool = False,
) -> tuple[bytes, list[str]]:
    """Encode 8-bit or 16-bit ``frames``, of which there is one unless the format stores several.

    Returns the file, and the names of the properties that it could not store. Without a profile,
    colors are converted to sRGB; without alpha, the image is composited on white.
    """
    target, dropped = get_output_format(suffix), []
    quality = target.default_quality and (quality or target.default_quality)
    profile = metadata.profile
    if profile and "profile" not in target.features:
        if not is_srgb(profile):
            frames = [convert_to_srgb(convert_to_uint8(frame), profile) for frame in frames]
            dropped.append("the color profile (converted to sRGB)")
        metadata = metadata._replace(profile=None)
    if "alpha" not in target.features and frames[0].shape[2] % 2 == 0:
        frames = [composite_on_background(convert_to_srgb(convert_to_uint8(frames[0]), None), 255)]
        dropped.append("transparency")
    is_deep = all(frame.dtype == np.uint16 for frame in frames) and _supports_depth(frames, target)
    if metadata.bit_depth > (bit_depth := target.max_bit_depth if is_deep else 8):
        dropped.append(f"bit depth ({metadata.bit_depth} to {bit_depth})")
    if metadata.dpi not in (None, DEFAULT_DPI) and "dpi" not in target.features:
        dropped.append("resolution")
    if metadata.rights and "rights" not in target.features:
        dropped.append("copyright and creator")
    if metadata.durations and target.frames == "pages":
        dropped.append("timing")
    elif metadata.durations and metadata.play_count and target.plugin == "Avif":
        dropped.append("the loop count")
    if not is_deep:
        frames = [convert_to_uint8(frame) for frame in frames]
    if target.plugin == "Jxl":
        return _encode_jxl(frames[0], metadata, quality), dropped
    if target.plugin == "Heif":
        return _encode_heif(frames, metadata, quality), dropped
    if target.plugin == "Gif" or (is_deep and target.plugin != "Ppm"):
        return _encode_with_vips(frames, target, metadata, quality), dropped
    images = [convert_to_pil(frame) for frame in frames]
    return _encode_with_pillow(images, target, metadata, quality, fast), dropped


def _supports_depth(frames: Sequence[NDArray[Any]], target: OutputFormat) -> bool:
    """Return whether an encoder of ``target`` stores these frames with more than 8 bits."""
    if target.plugin == "Ppm":
        return target.mode == "L" and frames[0].shape[2] == 1
    is_uniform = target.frames == "pages" and len({frame.shape for frame in frames}) == 1
    return target.max_bit_depth > 8 and (len(frames) == 1 or is_uniform)


def _build_metadata_options(metadata: Metadata, has_dpi_field: bool) -> dict[str, Any]:
    options: dict[str, Any] = {"icc_profile": metadata.profile} if metadata.profile else {}
    if metadata.rights or (not has_dpi_field and metadata.dpi not in (None, DEFAULT_DPI)):
        options["exif"] = build_exif(metadata.rights or {}, metadata.dpi).tobytes()
    return options | ({"xmp": build_xmp(metadata.rights)} if metadata.rights else {})


def _encode_with_pillow(
    images: list[Image.Image],
    target: OutputFormat,
    metadata: Metadata,
    quality: int | None,
    fast: bool,
) -> bytes:
    if target.plugin == "Heif":
        return _encode_heif([np.asarray(images[0])], metadata, quality)
    plugin = import_module(f"PIL.{target.plugin}ImagePlugin")  # Or Pillow imports all plugins.
    options = _build_metadata_options(metadata, target.plugin not in ("WebP", "Avif"))
    options |= {"quality": quality} if quality else {}
    options |= {"dpi": metadata.dpi} if metadata.dpi else {}
    options |= {"compress_level": 1} if fast else {}
    if target.mode and images[0].mode != "I;16":
        images = [images[0].convert(target.mode)]
    may_be_bilevel = metadata.bit_depth == 1 and target.plugin in ("Tiff", "Png")
    if may_be_bilevel and all(x.mode == "L" and not any(x.histogram()[1:255]) for x in images):
        images = [image.convert("1") for image in images]
    if target.plugin == "Tiff":
        options["compression"] = "group4" if images[0].mode == "1" else "tiff_adobe_deflate"
        if options.pop("exif", None):
            tags = build_exif(metadata.rights or {}, None)
            options["tiffinfo"] = {**tags, ExifTags.Base.XMLPacket: options.pop("xmp")}
    elif target.plugin == "Png" and "xmp" in options:
        options["pnginfo"] = plugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", options.pop("xmp").decode())
    if len(images) > 1 and metadata.durations and target.frames == "animation":
        mode = "RGBA" if any(image.has_transparency_data for image in images) else "RGB"
        images = [image.convert(mode) for image in images]
        options |= {"duration": list(metadata.durations), "loop": metadata.play_count}
    options |= {"save_all": True, "append_images": images[1:]} if len(images) > 1 else {}
    images[0].save(file := io.BytesIO(), target.plugin, **options)
    return file.getvalue()


def _encode_with_vips(
    frames: Sequence[NDArray[Any]], target: OutputFormat, metadata: Metadata, quality: int | None
) -> bytes:
    """Encode a GIF, or more than 8 bits per sample. libvips takes frames as one tall image."""
    import pyvips

    if target.plugin == "Gif":
        frames = [_binarize_alpha(np.array(convert_to_pil(x).convert("RGBA"))) for x in frames]
    image = _convert_to_vips(np.concatenate(frames), metadata.dpi)
    image.set_type(pyvips.GValue.gint_type, "page-height", len(frames[0]))
    if metadata.profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", metadata.profile)
    if metadata.rights:
        image.set_type(pyvips.GValue.blob_type, "xmp-data", build_xmp(metadata.rights))
    keep = pyvips.ForeignKeep.ICC | pyvips.ForeignKeep.XMP
    match target.plugin:
        case "Gif":
            image.set_type(pyvips.GValue.gint_type, "loop", metadata.play_count)
            image.set_type(pyvips.GValue.array_int_type, "delay", list(metadata.durations or [0]))
            data = image.gifsave_buffer(keep_duplicate_frames=True)
        case "Png":
            data = image.pngsave_buffer(keep=keep, filter="all")
        case "Tiff":
            data = image.tiffsave_buffer(keep=keep, compression="deflate", resunit="inch")
        case _:
            # Ten bits have the widest decoder support. EXIF holds the resolution.
            bit_depth, keep = 12 if metadata.bit_depth > 10 else 10, keep | pyvips.ForeignKeep.EXIF
            options = {"Q": quality, "bitdepth": bit_depth, "effort": 3, "keep": keep}
            data = image.heifsave_buffer(compression="av1", **options)
    return bytes(data)


def _binarize_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    """Threshold alpha in place so that the opaque area stays the same, and thin strokes survive."""
    alpha = pixels[..., 3]
    area_from_level = np.cumsum(np.bincount(alpha.ravel(), minlength=256)[::-1])[::-1]
    levels = np.arange(160, 63, -1)
    threshold = levels[np.abs(area_from_level[levels] - alpha.sum() / 255).argmin()]
    alpha[:] = np.where(alpha < threshold, 0, 255)
    return pixels


def _convert_to_vips(pixels: NDArray[Any], dpi: tuple[float, float] | None) -> Any:
    import pyvips

    names = ("grey16", "rgb16") if pixels.dtype == np.uint16 else ("b-w", "srgb")
    xres, yres = (value / 25.4 for value in dpi or DEFAULT_DPI)
    interpretation = names[np.atleast_3d(pixels).shape[2] > 2]
    return pyvips.Image.new_from_array(pixels).copy(
        interpretation=interpretation, xres=xres, yres=yres
    )


def _encode_heif(frames: Sequence[NDArray[Any]], metadata: Metadata, quality: int | None) -> bytes:
    with require_extra("heic"):
        from pillow_heif import HeifFile

    heif = HeifFile()  # type: ignore[no-untyped-call]
    for frame in frames:
        mode = PILLOW_MODES[frame.shape[2] - 1] + ";16" * (frame.dtype == np.uint16)
        image = heif.add_frombytes(mode, frame.shape[1::-1], frame.tobytes())
        image.info.update(_build_metadata_options(metadata, has_dpi_field=False))
    heif.save(file := io.BytesIO(), quality=quality)
    return file.getvalue()


def _encode_jxl(pixels: NDArray[Any], metadata: Metadata, quality: int | None) -> bytes:
    with require_extra("jxl"):
        from imagecodecs import jpegxl_encode

    options: dict[str, Any] = {"iccprofile": metadata.profile} if metadata.profile else {}
    options |= {"photometric": "rgb" if pixels.shape[2] > 2 else "gray", "planar": False}
    options |= {"hasalpha": pixels.shape[2] % 2 == 0, "frames": False}
    return bytes(jpegxl_encode(np.ascontiguousarray(pixels), quality, **options))


def encode_gray_png(values: LazyMap) -> bytes:
    """Encode a map in [0, 1] as an 8-bit PNG."""
    import kornia_rs

    image = kornia_rs.image.Image(values.apply(to_uint8).concatenate_strips()[..., None])
    return image.encode("png", compress_level=1)
