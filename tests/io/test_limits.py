import io
import struct

import pytest
from PIL import Image

import eyecatch
from eyecatch import ImageError
from eyecatch.io.images import open_image
from eyecatch.io.maps import read_map
from tests.io.image_files import encode_file


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif", "bmp", "ppm", "avif"])
def test_pillows_own_limit_is_neither_applied_nor_changed(scene, suffix, tmp_path, monkeypatch):
    path = tmp_path / f"scene.{suffix}"
    scene().convert("L").save(path, disposal=2)  # Disposal makes Pillow check a GIF's size.
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert eyecatch.predict(path, "li2015").overlay().size == (320, 240)
    assert read_map(path).shape == (240, 320)
    assert Image.MAX_IMAGE_PIXELS == 100
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(path.read_bytes()))


def test_a_jpeg_over_the_limit_is_refused_with_our_limit(scene):
    file = io.BytesIO()
    scene().save(file, "JPEG")
    claimed = file.getvalue().replace(
        struct.pack(">HH", 240, 320), struct.pack(">HH", 20_000, 20_000), 1
    )
    with pytest.raises(ImageError, match="20000x20000 pixels is over the limit of 250"):
        eyecatch.predict(claimed, "li2015")


def test_avif_wider_than_the_libvips_default_limit_opens():
    data = encode_file(Image.new("L", (16_400, 8), 99), "AVIF", speed=10)
    assert open_image(data).to_array().mean() == pytest.approx(99, abs=1)


@pytest.mark.parametrize("format_name", ["PNG", "WEBP", "TIFF", "GIF", "JPEG"])
def test_open_image_decodes_nothing(scene, format_name, monkeypatch):
    data = encode_file(scene(), format_name)
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", None)
    monkeypatch.setattr("eyecatch.io.decode.decode_image", None)
    assert open_image(data).size == (320, 240)
