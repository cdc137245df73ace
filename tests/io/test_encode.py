import io

import numpy as np
import pytest
from PIL import Image

from eyecatch.errors import InputError
from eyecatch.io.encode import encode_image
from eyecatch.io.formats import IMAGE_SUFFIXES
from eyecatch.io.images import open_image


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
def test_every_input_format_is_encoded_without_private_metadata(suffix, scene, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "secret"
    source = io.BytesIO()
    scene((64, 48)).save(source, "JPEG", exif=exif, comment="secret", xmp=b"<x>secret</x>")
    path = tmp_path / f"a{suffix.upper()}"
    with Image.open(source) as image:
        path.write_bytes(encode_image(image, path.suffix))
    assert b"secret" not in path.read_bytes()
    assert open_image(path).size == (64, 48)


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("jpg", b"\xff\xd8"), ("png", b"\x89PNG"), ("webp", b"RIFF"), ("gif", b"GIF"), ("pgm", b"P5")],
)
def test_suffix_selects_format(suffix, start, scene):
    assert encode_image(scene(), suffix).startswith(start)


@pytest.mark.parametrize("suffix", ["png", "webp", "avif", "tif", "gif", "heic"])
def test_alpha_is_kept(suffix):
    image = Image.new("RGBA", (64, 64))
    image.paste((200, 0, 0, 255), (32, 0, 64, 64))
    alpha = open_image(encode_image(image, suffix)).get_alpha()
    assert alpha[:, :24].max() < 5
    assert alpha[:, 40:].min() > 250


def test_alpha_is_composited_on_white_if_format_has_none():
    data = encode_image(Image.new("RGBA", (8, 8), (255, 0, 0, 0)), "jpg")
    assert np.asarray(Image.open(io.BytesIO(data))).min() == 255


@pytest.mark.parametrize(
    ("suffix", "size", "cause"),
    [("xyz", (8, 8), "names no image format"), ("webp", (20000, 1), "at most 16,383")],
)
def test_encode_image_raises_on_unknown_suffix_or_excessive_size(suffix, size, cause):
    with pytest.raises(InputError, match=cause):
        encode_image(Image.new("RGB", size), suffix)
