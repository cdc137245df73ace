import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


@pytest.fixture(scope="session")
def recipes():
    """The Python blocks of the recipes page, by their first line."""
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return {block.partition("\n")[0]: block for block in blocks}


@pytest.fixture(scope="session")
def rotated_scene(scene, tmp_path_factory):
    """A JPEG that displays at 360x900 with its subject at (180, 135), and is stored sideways."""
    path = tmp_path_factory.mktemp("recipes") / "scene.jpg"
    exif = Image.Exif()
    exif[0x0112] = 6
    scene((360, 900), (0.5, 0.15)).transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)
    return path


@pytest.fixture(scope="session")
def measure_red_fraction():
    def measure(image):
        red, green, _ = np.asarray(image.convert("RGB"), int).transpose(2, 0, 1)
        return (red > green + 100).mean()

    return measure
