"""A differential test: thumbnails of generated files against Chromium's drawing of those files."""

import base64
import itertools
import struct

import imagecodecs
import numpy as np
from PIL import Image

from eyecatch import CropOptions, make_thumbnails
from tests.io import image_files as files

MAX_ERROR, MEAN_ERROR = 8, 1.0  # In 8-bit levels, at the centers of the color patches.
COLOR_STATEMENTS = {
    "JPEG": ["none", "srgb", "p3", "linear", "invalid"],
    "PNG": ["none", "p3", "linear", "invalid", "gAMA", "cHRM", "1/1", "12/13", "9/16", "9/18"],
    "WEBP": ["none", "p3", "linear"],
    "AVIF": ["none", "p3", "1/1", "12/13", "9/14", "9/16", "9/18"],
    "JXL": ["none", "p3", "9/16"],
    "GIF": ["none"],
    "BMP": ["none"],
}
MODES = {
    "JPEG": ["RGB", "L", "CMYK"],
    "PNG": ["RGB", "RGBA", "L", "LA", "P", "1", "L;16", "RGB;16", "RGBA;16"],
    "WEBP": ["RGB", "RGBA"],
    "AVIF": ["RGB", "RGBA", "L"],
    "JXL": ["RGB", "RGBA", "RGB;16"],
    "GIF": ["P", "RGBA"],
    "BMP": ["RGB", "P"],
}
# Returns the 4x3 or 3x4 patch centers, on a gray background.
DRAW_SCRIPT = """sources => Promise.all(sources.map(async source => {
    const image = Object.assign(new Image(), {src: "data:image/png;base64," + source});
    if (await image.decode().catch(() => true)) return [];
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.fillStyle = "#808080";
    context.fillRect(0, 0, image.width, image.height);
    context.drawImage(image, 0, 0);
    const centers = side => Array.from({length: image.width > image.height == side ? 4 : 3},
        (_, index, count = image.width > image.height == side ? 4 : 3) =>
            (index + 0.5) / count * (side ? image.width : image.height));
    return centers(false).map(y => centers(true).map(
        x => [...context.getImageData(x, y, 1, 1).data.slice(0, 3)]));
}))"""


def generate_file(rng, format_name, mode, statement, orientation):
    patches = rng.integers(60, 200, (3, 4, 4), np.uint8)
    # Chromium blends a color outside sRGB before it clips it, which no sRGB file can reproduce.
    is_binary = format_name == "GIF" or statement.startswith("9/")
    patches[..., 3] = rng.choice([0, 255] if is_binary else [0, 128, 255], (3, 4))
    image = Image.fromarray(patches).resize((128, 96), Image.Resampling.NEAREST)
    image = image.convert("RGB") if "A" not in mode else image
    image = image.convert(mode.removesuffix(";16"), dither=Image.Dither.NONE)
    deep_pixels = np.atleast_3d(image).astype(np.uint16) * 257
    profile = b"not a profile" * 20 if statement == "invalid" else None
    if statement in ("srgb", "p3", "linear"):
        profile = files.build_profile(statement)
    cicp = [int(code) for code in statement.split("/")] if "/" in statement else None
    exif = files.build_exif(Orientation=orientation)
    if format_name == "JXL":
        options = dict(zip(("primaries", "transfer"), cicp or (), strict=False))
        pixels = deep_pixels if ";16" in mode else np.asarray(image)
        return imagecodecs.jpegxl_encode(
            pixels, lossless=True, effort=1, iccprofile=profile, **options
        )
    options = {"quality": 95, "icc_profile": profile, "exif": exif, "speed": 10, "max_threads": 1}
    data = files.encode_file(image, format_name, **options)
    if format_name == "AVIF" and cicp:
        return files.set_nclx(data, *cicp)
    if format_name != "PNG":
        return data
    if ";16" in mode:  # The ancillary chunks are those of the 8-bit file.
        deep = files.build_16_bit_png(deep_pixels)
        data = deep[:33] + data[33 : data.index(b"IDAT") - 4] + deep[33:]
    chunks = [b"cICP" + bytes([*cicp, 0, 1])] if cicp else []
    if statement in ("gAMA", "cHRM"):
        chunks.append(b"gAMA" + struct.pack(">I", 100_000 if statement == "gAMA" else 55_555))
    if statement == "cHRM":
        chunks.append(b"cHRM" + struct.pack(">8I", *files.BT2020_CHROMATICITIES))
    return files.insert_chunks(data, *chunks)


def test_thumbnails_are_displayed_like_their_sources(browser):
    rng, names, sources, thumbnails = np.random.default_rng(0), [], [], []
    for format_name, statements in COLOR_STATEMENTS.items():
        for mode, statement in itertools.product(MODES[format_name], statements):
            names.append((format_name, mode, statement, int(rng.integers(1, 9))))
            sources.append(generate_file(rng, *names[-1]))
            options = CropOptions(format="png")
            thumbnails.append(make_thumbnails(sources[-1], ["48x"], options=options)[0].data)
    page = browser.new_page()
    expected, actual = (
        page.evaluate(DRAW_SCRIPT, [base64.b64encode(data).decode() for data in group])
        for group in (sources, thumbnails)
    )
    errors = {
        name: np.abs(np.subtract(left, right)) if np.shape(left) == np.shape(right) else np.inf
        for name, left, right in zip(names, actual, expected, strict=True)
        if right or name[0] != "JXL"  # Older versions of Chromium lack JPEG XL.
    }
    assert {
        name: np.max(error) for name, error in errors.items() if np.max(error) > MAX_ERROR
    } == {}
    assert np.mean([np.mean(error) for error in errors.values()]) < MEAN_ERROR
