import math
import shutil

import pytest
from PIL import Image


def test_thumbnail_is_upright_and_contains_the_subject(
    recipes, rotated_scene, measure_red_fraction, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(rotated_scene, "photo.jpg")
    # libvips caches files by name, so the path must be unique in this process.
    exec(recipes["import pyvips"].replace('"photo.jpg"', repr(str(tmp_path / "photo.jpg"))), {})
    with Image.open("thumbnail.webp") as image:
        assert (image.size, dict(image.getexif())) == ((320, 180), {})
        assert measure_red_fraction(image) == pytest.approx(math.pi * 30**2 / (360 * 202), rel=0.15)
