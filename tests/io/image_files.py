"""Builders of image files for tests. None of them uses eyecatch."""

import io
import struct
import zlib
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageCms

BAR_COLORS = np.array([(128, 128, 128), (200, 60, 40), (60, 160, 70), (50, 80, 190)], np.uint8)
BT2020_CHROMATICITIES = (31270, 32900, 70800, 29200, 17000, 79700, 13100, 4600)


def draw_bars(colors=BAR_COLORS):
    """Four vertical bars, 64x48."""
    return Image.fromarray(np.tile(np.repeat(colors, 16, axis=0), (48, 1, 1)))


def read_bars(image):
    pixels = np.asarray(image, int)
    return pixels[len(pixels) // 2, pixels.shape[1] // 8 :: pixels.shape[1] // 4, :3]


def encode_file(image, format_name="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format_name, **options)
    return file.getvalue()


def build_exif(**tags):
    exif = Image.Exif()
    exif.update({ExifTags.Base[name]: value for name, value in tags.items()})
    return exif


def build_chunk(chunk):
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))


def build_png(width, height, bit_depth, color_type, rows=b"", chunks=()):
    header = struct.pack(">IIBBBBB", width, height, bit_depth, color_type, 0, 0, 0)
    chunks = [b"IHDR" + header, *chunks, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(build_chunk, chunks))


def build_16_bit_png(pixels, chunks=()):
    height, width, channel_count = pixels.shape
    rows = b"".join(b"\0" + row.tobytes() for row in pixels.astype(">u2"))
    return build_png(width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channel_count], rows, chunks)


def insert_chunks(png, *chunks, after_pixels=False):
    offset = -12 if after_pixels else 33
    return png[:offset] + b"".join(map(build_chunk, chunks)) + png[offset:]


def set_nclx(avif, primaries, transfer):
    offset = avif.index(b"colrnclx") + 8
    return avif[:offset] + struct.pack(">HH", primaries, transfer) + avif[offset + 4 :]


@cache  # A new profile contains the time of day.
def build_profile(name):
    """An RGB profile that describes itself as sRGB: "srgb", "p3" or "linear"."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())

    def locate(tag):
        return struct.unpack_from(">I", profile, profile.index(tag) + 4)[0]

    if name == "p3":
        primaries = {
            b"rXYZ": (0.5151, 0.2412, -0.0011),
            b"gXYZ": (0.2920, 0.6922, 0.0419),
            b"bXYZ": (0.1571, 0.0666, 0.7841),
        }
        for tag, xyz in primaries.items():
            struct.pack_into(">3i", profile, locate(tag) + 8, *(round(v * 65536) for v in xyz))
    if name == "linear":  # The three channels share one parametric curve.
        struct.pack_into(">HHi", profile, locate(b"rTRC") + 8, 0, 0, 65536)
    description = "sRGB IEC61966".encode("utf-16-be")
    return bytes(profile).replace("sRGB built-in".encode("utf-16-be"), description)


def build_linear_gray_profile():
    profile = build_profile("linear")
    return profile[:16] + b"GRAY" + profile[20:].replace(b"rTRC", b"kTRC")


def linearize(levels):
    values = np.asarray(levels) / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def draw_linear_bars():
    return draw_bars((255 * linearize(BAR_COLORS)).round().astype(np.uint8))
