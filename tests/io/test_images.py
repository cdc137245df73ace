import io
import os
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

import eyecatch
from eyecatch import Box, ImageError, Size
from eyecatch.errors import MissingExtraError
from eyecatch.io.discovery import find_images
from eyecatch.io.images import open_image
from tests.io.image_files import build_png, encode_file


def compute_error(source, expected, **options):
    """The mean difference, in 8-bit levels, between what is read and an RGB image."""
    return np.abs(open_image(source, **options).to_array() - np.asarray(expected, float)).mean()


def test_every_source_type_gives_the_same_pixels(scene, tmp_path):
    image, path = scene(), tmp_path / "naïve 写真.png"
    image.save(path)
    array, data = np.asarray(image), path.read_bytes()
    sources = [path, str(path), data, bytearray(data), io.BytesIO(data), image, array]
    sources += [array / 255, (array / 255).astype(np.float16), array.astype(np.uint16) * 257]
    sources += [np.asfortranarray(array), np.asarray(image.convert("RGBA"))]
    assert [compute_error(source, image) for source in sources] == [0] * len(sources)
    assert (
        compute_error(array[..., ::-1], image, bgr=True)
        == compute_error(array[..., ::-1] / 255, image, bgr=True)
        == 0
    )


@pytest.mark.parametrize("factor", [1, 3, 50, 300])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_array_resize_matches_pillow_for_any_memory_layout(factor, dtype):
    rgba = np.random.default_rng(0).integers(100, 256, (601, 401, 4), np.uint8)
    values = rgba if dtype == np.uint8 else rgba / 255
    views = [
        lambda a: a[..., 0],
        lambda a: a[..., :3],
        lambda a: a[..., :3].copy()[::-1, ::-1, ::-1],
        lambda a: np.rot90(a[..., :3].copy()),
        lambda a: np.moveaxis(np.moveaxis(a, 2, 0)[:3].copy(), 0, 2),
        *[lambda a: a[..., ::-1]] * (factor == 1),
    ]
    for view in views:
        source = Image.fromarray(view(rgba).copy())
        size = Size(source.width // factor, source.height // factor)
        expected = source.resize(size, Image.Resampling.BILINEAR)
        actual = open_image(view(values)).to_pil(size, margin=1000)
        np.testing.assert_allclose(actual.convert(source.mode), expected, atol=1)


@pytest.mark.parametrize(
    "format_name", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "AVIF"]
)
def test_format_is_decoded(scene, format_name):
    assert compute_error(encode_file(scene(), format_name), scene()) < 2


def test_heic_requires_its_extra(scene, monkeypatch):
    import pillow_heif

    file = io.BytesIO()
    pillow_heif.from_pillow(scene()).save(file)
    assert compute_error(file.getvalue(), scene()) < 3
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(MissingExtraError, match=r'pip install ".\[heic\]"'):
        open_image(file.getvalue())


@pytest.mark.parametrize(
    ("mode", "format_name"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("YCbCr", "JPEG")],
)
def test_other_color_modes_read_as_rgb(scene, mode, format_name):
    assert compute_error(encode_file(scene().convert(mode), format_name), scene()) < 2


@pytest.mark.parametrize("format_name", ["PNG", "TIFF", "PPM"])
def test_16_bit_gray_is_scaled_and_not_clipped(scene, format_name):
    gray = scene().convert("L")
    deep = Image.fromarray(np.asarray(gray).astype(np.uint16) * 257)
    assert compute_error(encode_file(deep, format_name), gray.convert("RGB")) == 0


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_size_and_box_are_in_display_orientation(scene, format_name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode_file(scene((333, 250), (0.7, 0.3)), format_name, exif=exif)
    oriented = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    for source in (data, Image.open(io.BytesIO(data))):
        lazy_image = open_image(source)
        assert lazy_image.size == oriented.size
        part = lazy_image.to_pil(Size(40, 50), box=Box(50, 30, 160, 200))
        assert compute_error(part, oriented.resize((40, 50), box=(50, 30, 210, 230))) < 1.5


def test_to_pil_returns_a_copy_without_metadata(scene):
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    lazy_image = open_image(encode_file(scene(), "JPEG", exif=exif, comment="private"))
    image = lazy_image.to_pil()
    assert (type(image), image.info, dict(image.getexif())) == (Image.Image, {}, {})
    image.paste("black", (0, 0, *image.size))
    assert compute_error(lazy_image, scene()) < 2


def test_a_color_profile_is_applied(scene):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"\0XYZ").replace(b"bXYZ", b"rXYZ").replace(b"\0XYZ", b"bXYZ")
    bgr = Image.merge("RGB", scene().split()[::-1])
    assert compute_error(encode_file(bgr, "PNG", icc_profile=swapped), scene()) < 1
    assert compute_error(encode_file(scene(), "PNG", icc_profile=b"not a profile"), scene()) == 0


@pytest.mark.parametrize(
    ("depth", "color_type", "row", "key"),
    [
        (4, 0, b"\x5f", b"\0\5"),
        (16, 0, b"\1\2\xff\0", b"\1\2"),
        (16, 2, b"\1\2" * 3 + b"\2" * 6, b"\1\2" * 3),
    ],
)
def test_a_png_color_key_is_transparent_at_any_depth(depth, color_type, row, key):
    data = build_png(2, 1, depth, color_type, b"\0" + row, [b"tRNS" + key])
    assert open_image(data).get_alpha().tolist() == [[0, 255]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"just some text, and no image", "not an image"),
        ("missing.jpg", "missing.jpg: No such file"),
        (".", "directory"),
        (None, "not NoneType"),
        (io.StringIO("text"), "binary file"),
        (np.zeros((0, 4, 3), np.uint8), "empty"),
        (np.zeros((3, 20, 20)), "channels"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.full((9, 9), 200.0), r"\[0, 1\]"),
        (np.full((9, 9), -1, np.int8), "negative"),
        (np.full((9, 9), 200, np.int64), "uint8"),
        (Image.new("I", (9, 9), 200), "all black"),
        (np.zeros((9, 9), complex), "complex"),
        (build_png(20_000, 20_000, 8, 2), "250 megapixels"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_source_raises_with_its_cause(source, cause):
    with pytest.raises(ImageError, match=cause):
        eyecatch.predict(source, "li2015")


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_file_raises_image_error_or_gives_a_finite_map(scene, format_name):
    data = encode_file(scene((96, 64)), format_name)
    for share in (0.02, 0.3, 0.8):
        with pytest.raises(ImageError):
            eyecatch.predict(data[: int(len(data) * share)], "li2015")
    rng = np.random.default_rng(0)
    for _ in range(20):
        damaged = bytearray(data)
        damaged[rng.integers(min(len(data), 300))] = rng.integers(256)
        try:
            grid = eyecatch.predict(damaged, "li2015").grid
        except ImageError:
            continue
        assert np.isfinite(grid).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(1, 700),
    st.integers(1, 700),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(["u1", "u2", ">u2", "i2", "f4", "f8", "?"]),
)
def test_any_size_mode_and_type_of_array_gives_a_map(width, height, channels, dtype):
    values = np.random.default_rng(0).random((height, width, *channels), np.float32) / 2 + 0.4
    scale = np.iinfo(dtype).max if np.dtype(dtype).kind in "ui" else 1
    result = eyecatch.predict((values * scale).astype(dtype), "li2015")
    assert result.map().shape == (height, width)
    assert 0 <= result.map().min() <= result.map().max() <= 1
    assert result.density().sum() == pytest.approx(1, abs=1e-4)


def test_overlay_raises_if_the_file_has_changed(scene, tmp_path):
    path = tmp_path / "a.jpg"
    scene().save(path)
    result = eyecatch.predict(path, "li2015")
    scene((100, 100)).save(path)
    with pytest.raises(ImageError, match="changed"):
        result.overlay()


@pytest.mark.skipif(os.name == "nt", reason="making links needs privileges")
def test_find_images_skips_other_files_and_symlink_cycles(tmp_path):
    root = tmp_path / "in"
    (root / "sub").mkdir(parents=True)
    for name in ("b.JPG", "sub/a.png", "notes.txt", ".DS_Store", "._b.JPG"):
        (root / name).touch()
    (root / "sub/up").symlink_to(tmp_path)
    (root / "self").symlink_to("self")
    os.mkfifo(root / "pipe.jpg")
    assert list(find_images(root)) == [root / "b.JPG", root / "sub/a.png"]


def test_every_format_sample_gives_a_map_or_a_named_cause(data):
    refused = {}
    for path in find_images(data / "formats"):
        try:
            result = eyecatch.predict(path, "li2015")
        except ImageError as error:
            refused[path.name] = str(error)
        else:
            assert np.isfinite(result.map()).all()
    assert "precision 12" in refused.pop("testorig12.jpg")
    assert not refused


def test_encodings_of_one_image_give_correlated_maps(data):
    def correlate_maps(first, second):
        maps = [eyecatch.predict(data / "formats" / n).map().ravel() for n in (first, second)]
        return np.corrcoef(*maps)[0, 1]

    for name in ("cmyk.jpg", "pal.png", "rgb16.png", "exif6.jpg"):
        assert correlate_maps("edge-cases/base.png", f"edge-cases/{name}") > 0.95
    assert correlate_maps("edge-cases/gray.png", "edge-cases/gray16.png") > 0.999
    oriented, *transposed = sorted((data / "formats/exif-orientation").glob("*.jpg"))
    assert (
        max(compute_error(path, open_image(oriented).to_array()) for path in transposed) < 6
    )  # Their digits differ.
