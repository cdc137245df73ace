import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

DISC_AREA = math.pi * 30**2


@pytest.fixture(scope="module")
def site(recipes, rotated_scene, photo, tmp_path_factory):
    """The results of `run_site.py`, with the page's modules as its app."""
    directory = tmp_path_factory.mktemp("site")
    (directory / "photos").mkdir()
    for name in ("models", "views", "signals"):
        (directory / f"photos/{name}.py").write_text(recipes[f"# photos/{name}.py"], "utf-8")
    command = [sys.executable, Path(__file__).with_name("run_site.py"), rotated_scene, photo]
    process = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, check=True)
    return json.loads(process.stdout)


def test_upload_stores_the_original_a_thumbnail_and_the_focal_point(
    site, rotated_scene, measure_red_fraction
):
    [(original, thumbnail)] = site["django"]["stored"]
    assert Path(original).read_bytes() == rotated_scene.read_bytes()
    with Image.open(thumbnail) as image:
        assert (image.format, image.size) == ("WEBP", (320, 180))
        assert measure_red_fraction(image) == pytest.approx(DISC_AREA / (360 * 202), rel=0.15)
    response = site["django"]["complete"]
    position = [int(value.removesuffix("%")) for value in response["position"].split()]
    assert (response["status"], position) == (201, pytest.approx([50, 15], abs=5))


def test_truncated_upload_is_a_validation_error(site):
    assert site["django"]["truncated"] == {
        "status": 400,
        "original": ["This image cannot be read."],
    }


def test_wagtail_rendition_contains_the_subject(site, measure_red_fraction):
    with Image.open(site["scene"]["rendition"]) as image:
        assert measure_red_fraction(image) == pytest.approx(DISC_AREA / (360 * 120), rel=0.15)


def test_wagtail_focal_area_is_the_head(site):
    """The example photo's face spans about x = 178 to 272 and y = 60 to 178."""
    assert site["portrait"]["area"] == pytest.approx([178, 15, 272, 178], abs=22)


def test_wagtail_keeps_an_existing_focal_point(site):
    assert site["edited"]["area"] == [10, 10, 30, 30]
