"""Thumbnails, with a test for each fault that users report in smart-crop tools."""

import io

import numpy as np
import pytest
import simplejpeg
from PIL import ExifTags, Image, ImageDraw, ImageOps

import eyecatch
from eyecatch.errors import InputError
from eyecatch.thumbnails import CropOptions, make_thumbnails
from tests.io.image_files import build_profile, encode_file

MODEL = "gaze"


def make_thumbnail(source, size, **options):
    (thumbnail,) = make_thumbnails(source, [size], model=MODEL, options=CropOptions(**options))
    return Image.open(io.BytesIO(thumbnail.data)), thumbnail.crop


def count_red_pixels(image):
    return (np.abs(np.asarray(image.convert("RGB"), int) - (235, 40, 30)).max(axis=2) < 60).sum()


def encode_rotated(image):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret"
    return encode_file(image.transpose(Image.Transpose.ROTATE_90), exif=exif, quality=95)


@pytest.mark.parametrize("source", [(1, 1), (3, 2), (900, 1), (512, 283), (1024, 1034)])
def test_every_size_is_exact_and_every_box_inside(source, scene):
    sizes = [(320, 180), (100, 400), (300, 250), (1200, 630), (100, 100), (256, 259), (31, 31)]
    for data in (encode_file(scene(source)), encode_rotated(scene(source))):
        for size, thumbnail in zip(sizes, make_thumbnails(data, sizes, model=MODEL), strict=True):
            assert Image.open(io.BytesIO(thumbnail.data)).size == size
            x, y, width, height = thumbnail.crop.box
            assert 0 <= x < x + width <= source[0]
            assert 0 <= y < y + height <= source[1]


def test_one_box_per_aspect_whatever_the_sizes(scene):
    data = encode_file(scene((1600, 1000), (0.85, 0.5)))
    lists = [[(25, 25)], [(128, 128), (1200, 630)], [(256, 256), (16, 9)], [(2000, 2000)]]
    boxes = {make_thumbnails(data, sizes, model=MODEL)[0].crop.box for sizes in lists}
    assert boxes == {eyecatch.predict(data, MODEL).crop(1)}


def test_several_sizes_share_one_decode(scene, monkeypatch):
    decodes = []
    decode_jpeg = simplejpeg.decode_jpeg

    def record_decode(data, mode, **options):
        decodes.append((pixels := decode_jpeg(data, mode, **options)).shape[1::-1])
        return pixels

    monkeypatch.setattr(simplejpeg, "decode_jpeg", record_decode)
    make_thumbnails(encode_file(scene((2400, 1600))), ["64x64", "640x360", "200x300"], model=MODEL)
    assert decodes == [(300, 200), (1200, 800)]  # The model's, and the thumbnails'.


@pytest.mark.parametrize("format_name", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [(40, 30), (100, 150), (200, 120), (600, 600)])
def test_pixels_match_a_full_resolution_lanczos_resize(photo, format_name, size):
    with Image.open(photo) as original:
        data = encode_file(original, format_name, quality=95, compress_level=1)
    image, crop = make_thumbnail(data, size, format="png")
    x, y, width, height = crop.box
    expected = Image.open(io.BytesIO(data)).resize(
        size, Image.Resampling.LANCZOS, (x, y, x + width, y + height)
    )
    assert np.abs(np.asarray(image, int) - np.asarray(expected)).mean() < 3


def test_a_flat_image_is_cropped_in_the_center():
    assert make_thumbnail(Image.new("RGB", (300, 100), "gray"), (50, 50))[1].box == (
        100,
        0,
        100,
        100,
    )


def test_portraits_are_oriented_with_points_in_the_displayed_frame_and_no_gps(scene):
    oriented = scene((300, 600), (0.25, 0.8))
    data = encode_rotated(oriented)
    (thumbnail,) = make_thumbnails(data, ["300x300"], options=CropOptions(focus=(75, 440)))
    assert thumbnail.crop.box == (0, 290, 300, 300)
    image = Image.open(io.BytesIO(thumbnail.data))
    assert np.abs(np.asarray(image, int) - np.asarray(oriented)[290:590]).mean() < 2
    assert b"secret" in data
    assert b"secret" not in thumbnail.data
    assert not image.getexif()


def test_mirrored_image_gives_the_mirrored_box(scene, photo):
    with Image.open(photo) as portrait:
        for image in (scene((640, 320), (0.8, 0.4)), portrait):
            box, other = (
                make_thumbnail(one, (9, 16))[1].box for one in (image, ImageOps.mirror(image))
            )
            assert abs(box.x - (image.width - other.x - other.width)) <= 0.04 * image.width


def test_a_symmetric_product_shot_stays_central():
    image = Image.new("RGB", (900, 600), "white")
    ImageDraw.Draw(image).rounded_rectangle((350, 180, 549, 520), 40, fill="navy")
    ImageDraw.Draw(image).rectangle((420, 80, 479, 180), fill="gold")
    assert make_thumbnail(image, (100, 100))[1].box == (150, 0, 600, 600)


def test_a_banner_of_standing_people_shows_their_faces(photo):
    image = Image.new("RGB", (900, 1200), (170, 165, 160))
    with Image.open(photo) as portrait:
        for left in (60, 480):
            image.paste(portrait.crop((20, 0, 380, 512)), (left, 90))
            for leg in (left + 40, left + 200):
                ImageDraw.Draw(image).rectangle((leg, 602, leg + 125, 1180), fill=(215, 95, 45))
    box = make_thumbnail(image, (600, 200))[1].box
    assert box.y <= 90 + 55  # The hairline,
    assert box.y + box.height >= 90 + 185  # and the chin.


@pytest.mark.parametrize("aspect", ["16:9", "2:1", "3:1"])
def test_a_wide_crop_of_a_portrait_holds_the_face_from_forehead_to_chin(photo, aspect):
    box = eyecatch.predict(photo).crop(aspect)
    assert box.y <= 60
    assert box.y + box.height >= 185


@pytest.mark.parametrize("position", [0.06, 0.3, 0.9])
def test_the_subject_of_a_panorama_is_in_the_crop(scene, position):
    image = scene((4000, 300), (position, 0.5))
    assert count_red_pixels(make_thumbnail(image, (300, 300))[0]) == count_red_pixels(image)


def test_alpha_is_kept_and_hidden_color_stays_hidden():
    pixels = np.full((200, 400, 4), (0, 255, 0, 0), np.uint8)
    pixels[70:130, 300:360] = (255, 0, 0, 255)
    image, _ = make_thumbnail(encode_file(Image.fromarray(pixels), "PNG"), (70, 70))
    result = np.asarray(image)
    assert (image.format, image.mode) == ("PNG", "RGBA")
    assert result[..., 3].sum() / 255 == pytest.approx(21 * 21, rel=0.05)
    assert result[result[..., 3] > 0, 1].max() == 0


def test_a_wide_gamut_is_kept_or_else_converted():
    data = encode_file(
        Image.new("RGB", (64, 48), (200, 60, 60)), icc_profile=build_profile("p3"), quality=100
    )
    for suffix in ("jpg", "png", "webp"):
        image, _ = make_thumbnail(data, (20, 20), format=suffix)
        assert image.info["icc_profile"] == build_profile("p3")
        assert image.getpixel((9, 9)) == pytest.approx((200, 60, 60), abs=3)
    assert make_thumbnail(data, (20, 20), format="bmp")[0].getpixel((9, 9))[0] > 210


def test_padding_shows_what_a_crop_would_lose():
    image = Image.new("RGB", (900, 300), "white")
    for x in (150, 750):
        ImageDraw.Draw(image).circle((x, 150), 50, fill=(235, 40, 30))
    cut, crop = make_thumbnail(image, (300, 300), pad=0.2)
    assert not crop.padded
    assert count_red_pixels(cut) == pytest.approx(count_red_pixels(image) / 2, rel=0.05)
    padded, crop = make_thumbnail(image, (300, 300), pad=0.9)
    assert (padded.size, crop.padded, crop.kept >= 0.9) == ((300, 300), True, True)
    assert count_red_pixels(padded) == pytest.approx(
        count_red_pixels(image) * (300 / crop.box[2]) ** 2, rel=0.1
    )
    assert padded.getpixel((0, 0)) == (255, 255, 255)


def test_distant_keep_boxes_raise_unless_padding_is_allowed(scene):
    keep = [(0, 0, 10, 10), (300, 0, 10, 10)]
    with pytest.raises(InputError, match=r"span 310x10 pixels, but the largest crop .* 240x240"):
        make_thumbnail(scene(), (50, 50), keep=keep)
    assert make_thumbnail(scene(), (50, 50), keep=keep, pad=0)[1].box.width >= 310


def test_the_default_crop_keeps_more_real_gaze_than_the_center(data):
    shares = []
    for sample in eyecatch.load_dataset(data / "mit1003-test"):
        result = eyecatch.predict(sample.path)
        for x, y, width, height in (result.crop(9 / 16), result.crop(3)):
            offsets = sample.fixations - (x, y)
            shares.append(((offsets >= 0) & (offsets < (width, height))).all(axis=1).mean())
    assert np.mean(shares[0::2]) >= 0.815
    assert np.mean(shares[1::2]) >= 0.81


@pytest.mark.parametrize("size", [(320, 240), (2000, 1300)])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_screenshot_with_unused_alpha_gives_the_same_thumbnails(scene, tmp_path, size, suffix):
    results = []
    for mode in ("RGB", "RGBA"):
        scene(size).convert(mode).save(path := tmp_path / f"{mode}.png", compress_level=1)
        options = eyecatch.CropOptions(format=suffix)
        results.append(eyecatch.make_thumbnails(path, ["90x60"], aspects=[8], options=options))
    assert results[0] == results[1]


def test_widths_and_formats_need_no_prediction(scene):
    def fail(pixels):
        raise AssertionError

    options = CropOptions(format=("WEBP", ".jpg", "jpg"))
    thumbnails = make_thumbnails(scene(), ["100x", (640, None)], model=fail, options=options)
    outputs = [Image.open(io.BytesIO(thumbnail.data)) for thumbnail in thumbnails]
    assert [(output.size, output.format) for output in outputs] == [
        (size, format_name) for size in ((100, 75), (640, 480)) for format_name in ("WEBP", "JPEG")
    ]
    assert {thumbnail.crop.box for thumbnail in thumbnails} == {(0, 0, 320, 240)}


def test_upscale_false_limits_the_size_to_the_window(scene):
    sizes, options = ["640x", "500x500", "100x100"], CropOptions(upscale=False)
    thumbnails = make_thumbnails(scene(), sizes, options=options)
    assert [thumbnail.size for thumbnail in thumbnails] == [(320, 240), (240, 240), (100, 100)]
    assert make_thumbnail(scene(), (900, 900), pad=1, upscale=False)[0].size == (320, 320)


def test_finished_prediction_is_reused(scene):
    calls = []

    def model(pixels):
        calls.append(pixels.shape)
        return pixels[..., 0]

    saliency = eyecatch.predict(scene(), model)
    crop, size, _ = make_thumbnails(saliency, ["50x50"], model=model)[0]
    assert (len(calls), crop.box, size) == (1, saliency.crop(1), (50, 50))
