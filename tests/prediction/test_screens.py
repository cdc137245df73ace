"""Long pages, analyzed one screen at a time."""

import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import eyecatch
from eyecatch import Size
from eyecatch.errors import InputError
from eyecatch.prediction.screens import guess_viewport, split_into_screens


@pytest.fixture(scope="module")
def page():
    image = Image.new("RGB", (1440, 3100), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 1440, 70), (20, 30, 60))
    draw.text((100, 22), "Acme    Pricing    Docs    Sign in", "white", ImageFont.load_default(22))
    for top in range(180, 3000, 750):
        draw.text((100, top), "Plans for every team", "black", ImageFont.load_default(64))
        lines = "Start free and upgrade when your team grows.\n" * 5
        draw.text((100, top + 110), lines, "dimgray", ImageFont.load_default(22))
        draw.rounded_rectangle((100, top + 290, 320, top + 350), 10, (40, 90, 230))
    return image


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((1440, 4591), (1440, 900)),
        ((1440, 2000), (1440, 900)),
        ((390, 3000), (390, 844)),
        ((1170, 9000), (390, 844)),
        ((820, 5000), (768, 1024)),
        ((1440, 900), None),
        ((390, 844), None),
        ((1080, 1920), None),
        ((1440, 2036), None),
        ((2480, 3508), None),
        ((160, 600), None),
    ],
)
def test_viewport_is_guessed_for_long_pages_only(size, expected):
    assert guess_viewport(Size(*size)) == expected


def test_screens_cover_the_page_and_the_last_ends_with_it():
    boxes = split_into_screens(Size(2880, 4000), Size(1440, 900))
    assert boxes == [(0, top, 2880, 1800) for top in (0, 1800, 2200)]
    with pytest.raises(InputError, match="limit is 500"):
        split_into_screens(Size(100, 100_000), Size(1440, 900))


def test_first_screen_of_a_page_is_predicted_as_a_screenshot_of_it(page):
    saliency = eyecatch.predict(page)
    assert (saliency.content_type, saliency.viewport) == ("design", (1440, 900))
    alone, button = eyecatch.predict(page.crop((0, 0, 1440, 900))), (100, 470, 220, 60)
    share = saliency.find_screen(button).region(button).share
    assert share == pytest.approx(alone.share(button), rel=0.1)
    assert saliency.share(button) == pytest.approx(share * 900 / 3100, rel=0.2)
    assert saliency.density().sum() == pytest.approx(1, abs=1e-4)
    assert max(box.y for box in saliency.detect_text()) > 2000


def test_default_crop_of_a_page_is_its_top(page):
    saliency = eyecatch.predict(page)
    assert saliency.crop("16:9") == saliency.crop("16:9", zoom=2) == (0, 0, 1440, 810)
    assert saliency.crop("16:9", focus=saliency.find_focal_point()).y == 0
    assert saliency.crop("16:9", focus=(0, 2000)).y == 1595


def test_tall_photo_is_seen_whole(photo):
    with Image.open(photo) as image:
        assert eyecatch.predict(image.resize((1440, 2000))).viewport is None


def test_viewport_applies_to_any_model_and_keeps_positions():
    pixels = np.zeros((1000, 400), np.uint8)
    pixels[100:120, 50:70] = pixels[930:950, 300:320] = 255
    saliency = eyecatch.predict(pixels, lambda rgb: rgb[..., 0], viewport="400x300")
    assert [screen.box.y for screen in saliency.screens] == [0, 300, 600, 700]
    assert saliency.map()[932:948, 302:318].min() > 0.9
    region = saliency.find_screen((290, 920, 40, 40)).region((290, 920, 40, 40))
    assert (region.box, region.share) == ((290, 920, 40, 40), pytest.approx(0.99, abs=0.01))


def test_page_result_pickles(page):
    saliency = eyecatch.predict(page)
    assert pickle.loads(pickle.dumps(saliency)).detect_text() == saliency.detect_text()
