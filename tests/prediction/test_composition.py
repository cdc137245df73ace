"""Crops of real and generated images with the default model."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import eyecatch
from benchmarks.prediction.crop_scores import compute_head_box, compute_inside_fraction, read_faces


def draw_product(size, corners, background="white"):
    image = Image.new("RGBA", size, background)
    ImageDraw.Draw(image).rounded_rectangle(corners, 30, fill=(205, 35, 35))
    ImageDraw.Draw(image).circle(np.reshape(corners, (2, 2)).mean(axis=0).tolist(), 12, "yellow")
    return image


@pytest.mark.parametrize("background", ["white", (30, 40, 60), (0, 0, 0, 0)])
def test_product_on_a_plain_background_is_centered(background):
    saliency = eyecatch.predict(draw_product((1200, 600), (780, 180, 940, 420), background))
    assert saliency.crop(1) == pytest.approx((560, 0, 600, 600), abs=3)
    assert saliency.find_focal_point() == pytest.approx((860, 300), abs=3)


def test_zoom_keeps_the_whole_product():
    box = eyecatch.predict(draw_product((1000, 1000), (250, 380, 750, 630))).crop(1, zoom=3)
    assert compute_inside_fraction((250, 380, 500, 250), box) == 1
    assert box.width < 700


def test_face_or_headline_is_whole_and_neither_is_split(photo):
    image = Image.new("RGB", (1280, 720), (0, 50, 140))
    with Image.open(photo) as portrait:
        image.paste(portrait.resize((720, 720)).crop((80, 0, 640, 720)), (720, 0))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(120)
    draw.text((50, 150), "A YEAR IN\nORBIT", "yellow", font, stroke_width=3)
    left, top, right, bottom = draw.textbbox((50, 150), "A YEAR IN\nORBIT", font)
    box = eyecatch.predict(image).crop(1)
    subjects = [(left, top, right - left, bottom - top), (860, 30, 200, 240)]
    assert sorted(round(compute_inside_fraction(s, box), 1) for s in subjects) == [0, 1]


@pytest.mark.parametrize("aspect", ["16:9", "3:1", "9:16"])
def test_example_portrait_keeps_its_face(photo, aspect):
    assert compute_inside_fraction((178, 55, 92, 118), eyecatch.predict(photo).crop(aspect)) == 1


@pytest.mark.parametrize(
    ("dataset", "name", "aspect"),
    [
        ("osie-train", "1078.jpg", "1920:676"),
        ("ecssd-200", "0551.jpg", "16:9"),
        ("ecssd-200", "0736.jpg", "16:9"),
    ],
)
def test_real_portraits_keep_the_whole_head(data, dataset, name, aspect):
    saliency = eyecatch.predict(data / dataset / "images" / name)
    face = max(read_faces(data / dataset)[name], key=lambda box: box[3])
    head = compute_head_box(face, saliency.size)
    assert compute_inside_fraction(head, saliency.crop(aspect)) >= 0.98
