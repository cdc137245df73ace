"""The header of an image file: its properties, and the libraries that can decode it.

libvips is imported on first use. Its loaders are called by name on a new source, so it never
selects a loader by content and never answers from its operation cache.
"""

import io
import math
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import simplejpeg
from PIL import ExifTags, Image

from eyecatch._shared.types import Size
from eyecatch.errors import require_extra
from eyecatch.io.color import get_profile_mode
from eyecatch.io.color_encoding import DISPLAY_P3, SRGB, VIDEO_TRANSFERS, ColorEncoding
from eyecatch.io.formats import identify_format
from eyecatch.io.limits import MAX_FRAMES
from eyecatch.io.metadata import RIGHTS_FIELDS, read_exif

type EncodedImage = Path | bytes
type Decoder = Literal["simplejpeg", "kornia", "vips", "pillow", "heif", "jxl"]

_PREFIX_BYTES = 1 << 18
_SMALL_PNG_PIXELS = 2_500_000  # Up to here, libvips saves less time than its import takes.
_MIN_SCALABLE_SIDE = 16  # Below this, several JPEG scales round to the same size.
_LOSSLESS_JPEG_FRAME = re.compile(rb"\xff[\xc3\xcb]\0[\x0b\x11\x14]\x08")
_COLOR_BOX = re.compile(rb"colr(?:prof|rICC|nclx\0(.)\0(.))", re.DOTALL)
_VIPS_FIELDS = {"icc-profile-data": "icc_profile", "exif-data": "exif", "xmp-data": "xmp"}


class Header(NamedTuple):
    """The properties of an image that are known without decoding it."""

    size: Size
    """The stored size, before ``orientation`` is applied."""
    format: str | None = None
    info: Mapping[Any, Any] = {}
    """Metadata, with the keys of Pillow's ``Image.info``."""
    orientation: int = 1
    profile: bytes | None = None
    encoding: ColorEncoding = SRGB
    bit_depth: int = 8
    has_alpha: bool = False
    frame_count: int = 1
    is_scalable: bool = False
    """Whether the decoder can reduce the image by 2, 4 or 8."""
    decoders: tuple[Decoder, ...] = ("pillow",)
    """The libraries to try, in order."""


def read_header(source: EncodedImage) -> Header:
    """Identify the format of ``source`` by its content, and read its header."""
    prefix = read_bytes(source, _PREFIX_BYTES)
    match format_name := identify_format(prefix):
        case "JPEG":
            return _read_jpeg_header(source, prefix)
        case "PNG":
            return _read_png_header(source, prefix)
        case "TIFF":
            return _read_tiff_header(source)
        case "JXL":
            return _read_jxl_header(source)
        case "WEBP":
            return read_vips_header(open_with_vips(source, format_name), format_name)
        # libvips accepts a truncated GIF, so Pillow reads one that lacks the trailer.
        case "GIF" if read_bytes(source).endswith(b"\0;"):
            return read_vips_header(open_with_vips(source, format_name), format_name)
        case "AVIF":
            return _read_avif_header(source, prefix)
    with open_with_pillow(source, format_name) as image:
        header = read_pillow_header(image)
    return (
        header._replace(decoders=("heif",))
        if header.bit_depth > 8 and format_name == "HEIF"
        else header
    )


def read_pillow_header(image: Any, *, count_frames: bool = True) -> Header:
    """Return the header of a PIL image."""
    info, tags = dict(image.info), getattr(image, "tag_v2", {})
    info |= {
        field.png_keyword: tags[field.exif_tag] for field in RIGHTS_FIELDS if field.exif_tag in tags
    }
    if "photoshop" in info or ExifTags.Base.IPTCNAA in tags:
        with suppress(Exception):
            info["iptc"] = import_module("PIL.IptcImagePlugin").getiptcinfo(image) or {}
    if image.mode == "CMYK":
        _drop_non_cmyk_profile(info)
    if image.format == "GIF":  # A GIF counts repetitions, and other formats count plays.
        info["loop"] = info["loop"] and info["loop"] + 1 if "loop" in info else 1
    mode_depth = 1 if image.mode == "1" else 16 if image.mode.startswith(("I", "F")) else 8
    return _build_header(
        image.size,
        image.format,
        info,
        bit_depth=info.get("bit_depth") or tags.get(ExifTags.Base.BitsPerSample, [mode_depth])[0],
        has_alpha=image.has_transparency_data,
        frame_count=len(list_frame_indices(image)) if count_frames else 1,
    )


def list_frame_indices(image: Any) -> range | list[int]:
    """Return the indices of a PIL image's frames or pages, without previews and gain maps."""
    with suppress(Exception):  # For example, the image's file is closed.
        if image.format == "TIFF" and image.tell() == 0 and image.is_animated:
            indices = [0]
            with suppress(EOFError):
                while image.tell() < 2 * MAX_FRAMES:
                    image.seek(image.tell() + 1)
                    # Bits 0 and 2 mark a reduced copy and a mask.
                    if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 0b101:
                        indices.append(image.tell())
            image.seek(0)
            return indices
        if image.format in ("GIF", "PNG", "WEBP", "AVIF", "HEIF") and image.tell() == 0:
            return range(bool(image.info.get("default_image")), image.n_frames)
    return range(1)


def read_vips_header(image: Any, format_name: str | None) -> Header:
    """Return the header of a ``pyvips.Image``."""
    fields = set(image.get_fields())
    info = {key: image.get(name) for name, key in _VIPS_FIELDS.items() if name in fields}
    info |= {name: image.get(name) for name in fields & {"loop", "delay"}}
    if "resolution-unit" in fields and image.xres != 1:  # One pixel per millimeter is the default.
        info["dpi"] = (25.4 * image.xres, 25.4 * image.yres)
    if image.interpretation == "cmyk":
        _drop_non_cmyk_profile(info)
    header = _build_header(
        (image.width, image.get_page_height()),
        format_name,
        info,
        bit_depth=image.get("bits-per-sample")
        if "bits-per-sample" in fields and "palette" not in fields
        else 8,
        has_alpha=bool(image.hasalpha()),
        frame_count=image.get_n_pages() if format_name in ("GIF", "WEBP", "TIFF") else 1,
        decoders=("vips",),
    )
    # autorot() removes this field, but leaves the EXIF block as it is.
    is_oriented = "orientation" not in fields or format_name in ("WEBP", "AVIF", "HEIF")
    return header._replace(orientation=1 if is_oriented else image.get("orientation"))


def _drop_non_cmyk_profile(info: dict[Any, Any]) -> None:
    if get_profile_mode(info.get("icc_profile")) != "CMYK":
        info.pop("icc_profile", None)


def _build_header(
    size: tuple[int, int], format_name: str | None, info: Mapping[Any, Any], **fields: Any
) -> Header:
    """Interpret the orientation and the color that ``info`` states, as Chromium does."""
    # Browsers ignore a WebP's orientation, and any orientation in XMP.
    exif = read_exif(None if format_name == "WEBP" else info.get("exif"), ExifTags.Base.Orientation)
    orientation = exif.get(ExifTags.Base.Orientation)
    profile = info.get("icc_profile") if isinstance(info.get("icc_profile"), bytes) else None
    encoding = SRGB
    if "cicp" in info:
        profile, encoding = None, ColorEncoding.from_cicp(*info["cicp"])
    elif not profile and (nclx := info.get("nclx_profile")):
        transfer = nclx["transfer_characteristics"]
        transfer = 13 if transfer in VIDEO_TRANSFERS else transfer
        encoding = ColorEncoding.from_cicp(nclx["color_primaries"], transfer)
    elif not profile and "srgb" not in info and format_name == "PNG":
        encoding = ColorEncoding.from_png(info.get("gamma"), info.get("chromaticity"))
    if encoding == DISPLAY_P3:  # As a profile, its gamut is kept in thumbnails.
        profile, encoding = bytes(import_module("pyvips").Image.profile_load("p3")), SRGB
    orientation = int(orientation or 1) if orientation in range(9) else 1
    return Header(Size(*size), format_name, info, orientation, profile, encoding, **fields)


def _read_jpeg_header(source: EncodedImage, prefix: bytes) -> Header:
    try:
        # Pillow's parser would warn or raise above its process-wide pixel limit.
        if not _is_within_pillow_limit(simplejpeg.decode_jpeg_header(prefix)[:2]):
            raise OverflowError
        image = open_with_pillow(prefix, "JPEG")
        header, is_lossy = read_pillow_header(image), image.draft(None, None) is not None
    except Exception:  # libvips reads the header instead, or reports its fault.
        header = read_vips_header(open_with_vips(source, "JPEG"), "JPEG")
        is_lossy = not _LOSSLESS_JPEG_FRAME.search(prefix)
    is_scalable = is_lossy and min(header.size) >= _MIN_SCALABLE_SIDE
    return header._replace(is_scalable=is_scalable, decoders=("simplejpeg", "vips"))


def _read_png_header(source: EncodedImage, prefix: bytes) -> Header:
    stream = read_png_chunks(source, last_chunk=b"IDAT")
    is_small = math.prod(stream.im_size) <= _SMALL_PNG_PIXELS
    bit_depth = 8 if stream.im_mode == "P" else prefix[24]
    # Pillow reduces 16-bit color to 8 bits, and rejects damaged or large metadata.
    decoders: tuple[Decoder, ...] = ("pillow", "vips") if is_small and bit_depth == 8 else ("vips",)
    if (
        bit_depth == 8
        and stream.im_mode in ("RGB", "RGBA")
        and "transparency" not in stream.im_info
    ):
        decoders = ("kornia", *decoders)  # The fastest, but it converts no other pixel format.
    return _build_header(
        stream.im_size,
        "PNG",
        stream.im_info,
        bit_depth=bit_depth,
        has_alpha="A" in stream.im_mode or "transparency" in stream.im_info,
        frame_count=stream.im_n_frames or 1,
        decoders=decoders,
    )


def read_png_chunks(source: EncodedImage, last_chunk: bytes = b"IEND") -> Any:
    """Run Pillow's chunk handlers up to ``last_chunk``, skipping the chunks that they reject."""
    from PIL.PngImagePlugin import PngStream

    with _open_file(source) as file, suppress(struct.error, SyntaxError):
        file.seek(8)
        stream = PngStream(file)
        while (chunk := stream.read())[0] != last_chunk:
            chunk_type, position, length = chunk
            if chunk_type == b"cICP" and length == 4:
                stream.im_info["cicp"] = tuple(file.read(2))
            elif chunk_type == b"IHDR":
                stream.call(*chunk)
            elif chunk_type not in (b"IDAT", b"fdAT"):
                with suppress(Exception):
                    stream.call(*chunk)
            file.seek(position + length + 4)
    return stream


def _read_tiff_header(source: EncodedImage) -> Header:
    try:
        image = open_with_pillow(source, "TIFF")
    except Exception:  # libvips supports more sample formats, such as float color.
        return read_vips_header(open_with_vips(source, "TIFF"), "TIFF")
    with image:
        return read_tiff_page_header(image)._replace(frame_count=len(list_frame_indices(image)))


def read_tiff_page_header(image: Any) -> Header:
    """Return the header of the current page of a TIFF that Pillow has opened."""
    header = read_pillow_header(image, count_frames=False)
    photometric = image.tag_v2.get(ExifTags.Base.PhotometricInterpretation)
    decoders: tuple[Decoder, ...] = ("pillow",)
    # Pillow does not invert 16-bit WhiteIsZero (0), and reduces 16-bit RGB (2) to 8 bits.
    if not _is_within_pillow_limit(image.size) or (header.bit_depth, photometric) == (16, 0):
        decoders = ("vips",)
    elif (header.bit_depth, photometric) == (16, 2):
        decoders = ("vips", "pillow")
    return header._replace(decoders=decoders)


def _read_avif_header(source: EncodedImage, prefix: bytes) -> Header:
    if prefix[8:12] == b"avis":  # libvips does not read sequences.
        with open_with_pillow(source, "AVIF") as image:
            header = read_pillow_header(image)
    else:
        header = read_vips_header(open_with_vips(source, "AVIF"), "AVIF")
    # Neither library reports the two code points of the first color box.
    if header.profile or not (match := _COLOR_BOX.search(prefix)) or not match[1]:
        return header
    nclx = {"color_primaries": match[1][0], "transfer_characteristics": match[2][0]}
    stated = _build_header(header.size, "AVIF", {"nclx_profile": nclx})
    return header._replace(profile=stated.profile, encoding=stated.encoding)


def _read_jxl_header(source: EncodedImage) -> Header:
    with require_extra("jxl"):
        from imagecodecs import jpegxl_info

    properties = jpegxl_info(read_bytes(source), planar=False)
    height, width, *_ = properties["shape"][properties["frames"] > 1 :]
    primaries, transfer = int(properties["primaries"] or 1), int(properties["transfer"] or 0)
    info: dict[str, Any] = {"icc_profile": properties["iccprofile"]}
    if transfer in (16, 18) or (primaries, transfer) == (1, 13):  # HDR or sRGB.
        info = {"cicp": (12 if primaries == 11 else primaries, transfer)}
    return _build_header(
        (width, height),
        "JXL",
        info | {"is_gray": properties["colorspace"] == 1},
        bit_depth=properties["bitspersample"],
        has_alpha=any(channel == 0 for channel in properties["extrachannels"]),
        frame_count=properties["frames"],
        decoders=("jxl",),
    )


def open_with_vips(source: EncodedImage, format_name: str | None, **options: Any) -> Any:
    """Return ``source`` as a ``pyvips.Image`` that can be read once, from top to bottom."""
    import pyvips

    if isinstance(source, bytes):
        stream = pyvips.Source.new_from_memory(source)
    else:
        stream = pyvips.Source.new_from_file(bytes(source))
    loader = "heif" if format_name == "AVIF" else str(format_name).lower()
    load = getattr(pyvips.Image, f"{loader}load_source")
    fail_on = "warning" if format_name == "TIFF" else "truncated"  # A missing strip is a warning.
    if format_name in ("TIFF", "AVIF"):  # Their default limits are below `check_size`'s.
        options["unlimited"] = True
    return load(stream, access="sequential", fail_on=fail_on, **options)


def open_with_pillow(source: EncodedImage, format_name: str | None) -> Any:
    """Instantiate the plugin's class, as ``Image.open`` would apply Pillow's pixel limit."""
    name = "WebP" if format_name == "WEBP" else str(format_name).capitalize()
    with require_extra("heic"):
        plugin = import_module("pillow_heif" if name == "Heif" else f"PIL.{name}ImagePlugin")
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    return getattr(plugin, f"{name}ImageFile")(file)


def read_bytes(source: EncodedImage, max_bytes: int | None = None) -> bytes:
    """Return the content of ``source``, or its first ``max_bytes`` bytes."""
    if isinstance(source, bytes):
        return source[:max_bytes]
    with source.open("rb", buffering=0) as file:
        return file.read(max_bytes or -1)


def _open_file(source: EncodedImage) -> IO[bytes]:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _is_within_pillow_limit(size: tuple[int, int]) -> bool:
    return math.prod(size) <= (Image.MAX_IMAGE_PIXELS or math.inf)
