"""Files as other programs write them: what is read from each, and what its thumbnail keeps."""

import io
import pickle
import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import pyvips
from PIL import ExifTags, Image, ImageDraw, ImageSequence, IptcImagePlugin

import eyecatch
from eyecatch import Box, CropOptions, ImageError, Size, make_thumbnails
from eyecatch.io import limits
from eyecatch.io.images import open_image
from eyecatch.thumbnails.planning import predict_for_crop
from tests.io import image_files as files
from tests.io.image_files import BAR_COLORS, draw_bars, encode_file, read_bars

CREATOR, COPYRIGHT = "Zoë Müller", "© 2026 A <b> & C"
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="secret"
 xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6">
<dc:creator><rdf:Seq><rdf:li>Zoë Müller</rdf:li></rdf:Seq></dc:creator>
<dc:rights><rdf:Alt><rdf:li>© 2026 A &lt;b> &amp; C</rdf:li></rdf:Alt></dc:rights>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def make_thumbnail(source, size="32x", **options):
    return make_thumbnails(source, [size], options=CropOptions(**options))[0]


def open_output(thumbnail):
    is_heic = thumbnail.format == "heic"
    return (pillow_heif.HeifImageFile if is_heic else Image.open)(io.BytesIO(thumbnail.data))


def assert_bars(source, expected=BAR_COLORS, tolerance=4):
    for image in (open_image(source).to_array(), open_output(make_thumbnail(source, format="bmp"))):
        np.testing.assert_allclose(read_bars(image), expected, atol=tolerance)


def encode_animation(scene, format_name, **options):
    """A black frame, then a disc that moves on the right."""
    frames = [Image.new("RGB", (240, 80))] + [scene((240, 80), (x, 0.5)) for x in (0.75, 0.85)]
    options |= {"save_all": True, "append_images": frames[1:], "duration": [40, 70, 200]}
    return encode_file(frames[0], format_name, **options)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("pillow_limit", [None, 100])
def test_lossless_jpeg_equals_png(scene, mode, pillow_limit, monkeypatch):
    image = scene((1024, 768)).convert(mode)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillow_limit)
    jpeg = imagecodecs.jpeg8_encode(np.asarray(image), lossless=True)
    expected = make_thumbnail(encode_file(image, "PNG", compress_level=1), "64x64", format="png")
    assert make_thumbnail(jpeg, "64x64", format="png") == expected


def test_png_gamma_is_converted():
    png = encode_file(files.draw_linear_bars(), "PNG")
    assert_bars(files.insert_chunks(png, b"gAMA" + struct.pack(">I", 100_000)))
    assert_bars(files.insert_chunks(png, b"cICP\1\x08\0\1", b"gAMA" + struct.pack(">I", 20_000)))


@pytest.mark.parametrize(
    "chunks",
    [
        [b"gAMA" + struct.pack(">I", 45455)],
        [b"sRGB\0", b"gAMA" + struct.pack(">I", 100_000)],
        [b"gAMA" + bytes(4)],
        [b"gAMA" + struct.pack(">I", 45455), b"cHRM" + bytes(32)],
    ],
)
def test_neutral_overridden_or_invalid_png_color_chunks_change_nothing(chunks):
    assert_bars(files.insert_chunks(encode_file(draw_bars(), "PNG"), *chunks), tolerance=0)


@pytest.mark.parametrize("bit_depth", [8, 10])
def test_pq_avif_is_tone_mapped(bit_depth):
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    # Reference white, 203 nits, is displayed at half of the maximum.
    power = (files.linearize(BAR_COLORS) @ np.transpose(to_bt2020) * 203 / 10_000) ** (2610 / 16384)
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    pixels = np.tile(np.repeat(signal * (2**bit_depth - 1), 16, axis=0), (48, 1, 1)).round()
    pixels = pixels.astype(np.uint8 if bit_depth == 8 else np.uint16)
    avif = files.set_nclx(imagecodecs.avif_encode(pixels, bitspersample=bit_depth, speed=10), 9, 16)
    expected = np.interp(files.linearize(BAR_COLORS) / 2, files.linearize(range(256)), range(256))
    assert_bars(avif, expected)
    assert "HDR" in make_thumbnail(avif, format="jpg").warning


def test_p3_heic_keeps_its_gamut():
    file = io.BytesIO()
    options = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    pillow_heif.from_pillow(draw_bars()).save(file, quality=95, full_range_flag=1, **options)
    reference = encode_file(draw_bars(), "PNG", icc_profile=files.build_profile("p3"))
    assert_bars(file.getvalue(), read_bars(open_image(reference).to_array()))
    output = open_output(make_thumbnail(file.getvalue(), format="png"))
    assert output.info["icc_profile"]
    np.testing.assert_allclose(read_bars(output), BAR_COLORS, atol=4)


def test_profile_is_judged_by_its_values_and_not_its_name():
    profile = files.build_profile("linear")
    assert "sRGB IEC61966".encode("utf-16-be") in profile
    assert_bars(encode_file(files.draw_linear_bars(), "PNG", icc_profile=profile))


def test_gray_profile_is_converted_at_16_bits():
    image = Image.fromarray(np.full((8, 8), 55 * 257, np.uint16))
    png = encode_file(image, "PNG", icc_profile=files.build_linear_gray_profile())
    assert open_output(make_thumbnail(png)).getpixel((4, 4)) == pytest.approx(128 * 257, abs=200)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero_tiff_is_a_positive(dtype):
    stored = np.tile(np.repeat([0, np.iinfo(dtype).max], 32).astype(dtype), (48, 1))
    tiff = bytes(imagecodecs.tiff_encode(stored, photometric="miniswhite"))
    for source in (tiff, Image.open(io.BytesIO(tiff))):
        assert read_bars(open_image(source).to_array())[:, 0].tolist() == [255, 255, 0, 0]


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, about corrupt EXIF.
def test_damaged_or_large_metadata_does_not_reject_pixels():
    png, jpeg = encode_file(draw_bars(), "PNG"), encode_file(draw_bars(), quality=98)
    large_xmp = b"iTXtXML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP + b" " * 3_000_000)
    bad_checksum = files.insert_chunks(png, b"tEXtComment\0abc").replace(b"abc", b"abd")
    sources = [bad_checksum, jpeg[:2] + (b"\xff\xe5\xff\xff" + bytes(65533)) * 6 + jpeg[2:]]
    for exif in (b"not a TIFF header", b"MM\0*\0\0\0\x08\xff\xff" + bytes(5), b"MM"):
        sources.append(encode_file(draw_bars(), quality=98, exif=b"Exif\0\0" + exif))
        sources.append(files.insert_chunks(png, b"eXIf" + exif))
    for chunk in (large_xmp, b"iCCPname\0\0damaged", b"pHYs\0"):
        sources += [files.insert_chunks(png, chunk, after_pixels=is_after) for is_after in (0, 1)]
    sources.append(encode_file(draw_bars(), quality=98, xmp=b"<damaged"))
    for source in sources:
        assert_bars(source)


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_needs_all_its_pixels_but_no_end_marker(scene, progressive):
    jpeg = encode_file(scene(), progressive=progressive, quality=95)
    assert make_thumbnail(jpeg[:-2]) == make_thumbnail(jpeg + b"trailer") == make_thumbnail(jpeg)
    with pytest.raises(ImageError, match="damaged"):
        make_thumbnail(jpeg[:-200])


def test_orientation_that_browsers_ignore_is_ignored():
    exif = files.build_exif(Orientation=6)
    png = encode_file(draw_bars(), "PNG")
    for source in (encode_file(draw_bars(), xmp=XMP), encode_file(draw_bars(), "WEBP", exif=exif)):
        assert (
            open_image(source).size == open_image(Image.open(io.BytesIO(source))).size == (64, 48)
        )
    png = files.insert_chunks(png, b"eXIf" + exif.tobytes()[6:], after_pixels=True)
    assert open_image(png).size == (64, 48)


def test_gif_text_keeps_its_opaque_area():
    image = Image.new("RGBA", (320, 240))
    draw = ImageDraw.Draw(image)
    draw.fontmode = "1"
    draw.multiline_text((20, 60), "Summer sale\nends today", "black", font_size=44)
    output = open_output(make_thumbnail(encode_file(image, "GIF"), "100x75")).convert("RGBA")
    areas = [np.mean(each.getchannel("A")) for each in (output, image)]
    assert areas[0] == pytest.approx(areas[1], rel=0.1)


@pytest.mark.parametrize("format_name", ["GIF", "WEBP", "PNG", "AVIF"])
def test_animation_keeps_frames_and_timing_in_one_window(scene, format_name):
    source = encode_animation(scene, format_name, loop=2 if format_name == "GIF" else 3)
    options = CropOptions(format=("gif", "webp", "png", "avif"))
    for thumbnail in make_thumbnails(source, ["40x40"], options=options):
        assert thumbnail.crop.box.x >= 130
        output, durations, peaks = open_output(thumbnail), [], []
        for frame in ImageSequence.Iterator(output):
            peaks.append(np.asarray(frame.convert("RGB"))[..., 0].max() > 180)
            durations.append(frame.info["duration"])
        assert (output.size, durations, peaks) == ((40, 40), [40, 70, 200], [False, True, True])
        if format_name == "AVIF":  # Its decoder reports no loop count.
            continue
        if thumbnail.format == "avif":
            assert thumbnail.warning == "dropped in the avif output: the loop count"
        else:
            assert output.info["loop"] == (2 if thumbnail.format == "gif" else 3)
            assert thumbnail.warning is None


@pytest.mark.parametrize(("options", "expected"), [({}, None), ({"loop": 0}, 0)])
def test_gif_plays_once_or_forever_from_any_source(scene, options, expected):
    gif = encode_animation(scene, "GIF", **options)
    image = Image.open(io.BytesIO(gif))
    for source in (gif, image, pyvips.Image.gifload_buffer(gif, n=-1), eyecatch.predict(gif)):
        thumbnail = make_thumbnail(source, "40x40")
        output = open_output(thumbnail)
        assert (output.info.get("loop"), output.n_frames) == (expected, 3)
        assert thumbnail.crop.box == predict_for_crop(gif).crop(1)
    assert image.tell() == 0


def test_still_of_an_animation_skips_the_fade_in_and_names_the_loss(scene):
    thumbnail = make_thumbnail(encode_animation(scene, "GIF"), "40x40", format="jpg")
    assert np.asarray(open_output(thumbnail))[..., 0].max() > 180
    assert thumbnail.warning == "dropped in the jpg output: 2 of 3 frames"
    assert pickle.loads(pickle.dumps(thumbnail)).warning == thumbnail.warning


def test_each_page_gets_its_own_window_and_previews_are_skipped(scene):
    pages = [scene((240, 80), (0.15, 0.5)), scene((60, 20)), scene((100, 300), (0.5, 0.85))]
    pages[1].encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    tiff = encode_file(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    frames = ImageSequence.all_frames(open_output(make_thumbnail(tiff, "40x40")))
    assert [(frame.size, np.asarray(frame)[..., 0].max() > 200) for frame in frames] == [
        ((40, 40), True)
    ] * 2
    assert "1 of 2 pages" in make_thumbnail(tiff, format="webp").warning
    assert open_output(make_thumbnail(tiff, "64x", format="heic")).n_frames == 2


def test_frame_limits_are_checked_before_decoding(scene, monkeypatch):
    gif = encode_animation(scene, "GIF")
    with pytest.raises(limits.ImageTooLargeError, match="3 frames with 300 megapixels"):
        make_thumbnail(gif, "10000x10000")
    monkeypatch.setattr(limits, "MAX_FRAMES", 2)
    with pytest.raises(limits.ImageTooLargeError, match="limit of 2 frames"):
        make_thumbnail(gif)
    assert eyecatch.predict(gif).size == (240, 80)


@pytest.mark.parametrize("format_name", ["GIF", "TIFF"])
def test_source_frames_are_not_held_together(format_name):
    frames = [Image.new("L", (500, 400), level) for level in range(60)]
    options = {"save_all": True, "append_images": frames[1:], "compression": "tiff_deflate"}
    source = encode_file(frames[0], format_name, **options)
    make_thumbnail(draw_bars(), format="gif")
    tracemalloc.start()
    thumbnail = make_thumbnail(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert open_output(thumbnail).n_frames == 60
    assert peak < 15 * 500 * 400


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bits_are_kept(channel_count, suffix):
    pixels = np.random.default_rng(0).integers(0, 65536, (24, 32, channel_count), np.uint16)
    thumbnail = make_thumbnail(files.build_16_bit_png(pixels), format=suffix)
    np.testing.assert_array_equal(np.atleast_3d(imagecodecs.imread(thumbnail.data)), pixels)
    assert thumbnail.warning is None
    smaller = make_thumbnail(thumbnail.data, "16x", format="png")
    assert (imagecodecs.png_decode(smaller.data) % 257).any()


@pytest.mark.parametrize(
    ("suffix", "bit_depth"), [("jpg", 8), ("avif", 12), ("heic", 10), ("jxl", 16)]
)
def test_other_formats_keep_the_depth_that_they_can(suffix, bit_depth):
    png = files.build_16_bit_png(np.asarray(draw_bars()).astype(np.uint16) * 257)
    thumbnail = make_thumbnail(png, "64x", format=suffix, quality=98)
    assert open_image(thumbnail.data).header.bit_depth == bit_depth
    assert (f"(16 to {bit_depth})" in (thumbnail.warning or "")) == (bit_depth < 16)
    assert_bars(thumbnail.data, tolerance=6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "tif", "heic"])
def test_rights_and_resolution_are_kept_and_private_metadata_is_removed(suffix):
    exif = files.build_exif(Artist=CREATOR.encode(), Copyright=COPYRIGHT.encode(), Make="secret")
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret"
    source = encode_file(draw_bars(), exif=exif, comment="secret", dpi=(300, 300))
    for _ in range(2):  # The second round reads the output format.
        thumbnail = make_thumbnail(source, "64x", format=suffix)
        output, source = open_output(thumbnail), thumbnail.data
        tags = output.getexif()
        for tag, text in ((ExifTags.Base.Artist, CREATOR), (ExifTags.Base.Copyright, COPYRIGHT)):
            assert tags[tag].encode("latin-1").decode() == text
        dpi = output.info.get("dpi") or [tags[ExifTags.Base.XResolution]]
        assert float(dpi[0]) == pytest.approx(300, abs=0.01)
        assert b"secret" not in thumbnail.data
        assert ExifTags.IFD.GPSInfo not in tags
        assert thumbnail.warning is None


def test_rights_are_read_from_xmp_iptc_and_png_text():
    records = [(80, CREATOR.encode()), (116, COPYRIGHT.encode()), (90, b"secret")]
    iptc = b"".join(struct.pack(">BBBH", 28, 2, key, len(text)) + text for key, text in records)
    segment = b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(iptc)) + iptc
    jpeg = encode_file(draw_bars())
    jpeg = jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(segment) + 2) + segment + jpeg[2:]
    assert IptcImagePlugin.getiptcinfo(Image.open(io.BytesIO(jpeg)))
    texts = [f"tEXtAuthor\0{CREATOR}", f"tEXtCopyright\0{COPYRIGHT}", "tEXtComment\0secret"]
    chunks = [text.encode("latin-1") for text in texts]
    png = files.insert_chunks(encode_file(draw_bars(), "PNG"), *chunks, after_pixels=True)
    deep_png = files.build_16_bit_png(np.full((8, 8, 3), 30_000), chunks)
    for source in (encode_file(draw_bars(), xmp=XMP), jpeg, png, deep_png):
        thumbnail = make_thumbnail(source)
        xmp = pyvips.Image.new_from_buffer(thumbnail.data, "").get("xmp-data").decode()
        assert f">{CREATOR}<" in xmp
        assert ">© 2026 A &lt;b&gt; &amp; C<" in xmp
        assert "secret" not in xmp
        assert b"secret" not in thumbnail.data


def test_warning_names_everything_that_is_dropped():
    image = draw_bars().convert("RGBA")
    image.putalpha(100)
    exif, profile = files.build_exif(Artist="A"), files.build_profile("p3")
    png = encode_file(image, "PNG", exif=exif, icc_profile=profile, dpi=(300, 300))
    assert make_thumbnail(png, format="ppm").warning == (
        "dropped in the ppm output: the color profile (converted to sRGB), transparency, "
        "resolution, copyright and creator"
    )


def test_bilevel_scan_stays_compressed():
    page = Image.new("1", (1240, 1754), 1)
    ImageDraw.Draw(page).text((300, 800), "Invoice", 0, font_size=90)
    tiff = encode_file(page, "TIFF", compression="group4", dpi=(300, 300))
    (thumbnail,) = make_thumbnails(tiff, aspects=["1:1"])
    output = open_output(thumbnail)
    assert len(thumbnail.data) < 2 * len(tiff)
    assert output.info["dpi"] == (300, 300)
    np.testing.assert_array_equal(output, page.crop(thumbnail.crop.box.to_corners()))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L"])
def test_every_source_type_gives_the_same_result(scene, tmp_path, mode):
    image = scene((780, 1100)).convert(mode)
    image.save(path := tmp_path / "a.png", compress_level=1)
    array = np.asarray(image)
    sources = [path.read_bytes(), image, array, array / 255, array.astype(np.uint16) * 257]
    sources += [
        pyvips.Image.new_from_file(path, access="sequential"),
        pyvips.Image.pngload(path) * 1,
    ]
    expected = eyecatch.predict(path).grid
    for source in sources:
        np.testing.assert_array_equal(eyecatch.predict(source).grid, expected)
    for source in (image, array, pyvips.Image.pngload(path)):
        assert make_thumbnail(source, "64x64") == make_thumbnail(path, "64x64")


def test_stream_can_be_used_repeatedly(scene):
    data = encode_file(scene())
    for prefix, position in [(b"", 0), (b"", 20), (b"", len(data)), (b"prefix", 6)]:
        stream = io.BytesIO(prefix + data)
        stream.seek(position)
        assert eyecatch.predict(stream).size == (320, 240)
        assert make_thumbnail(stream) == make_thumbnail(data)
        assert stream.tell() == position


@pytest.mark.parametrize(
    ("dtype", "white", "options"),
    [
        (np.uint8, 255, {"lossless": True}),
        (np.uint8, 255, {"level": 98}),
        (np.uint16, 1023, {"lossless": True, "bitspersample": 10}),
        (np.float32, 1, {"lossless": True, "transfer": 13}),
    ],
)
def test_jpeg_xl_is_read(dtype, white, options):
    pixels = (np.asarray(draw_bars()) / 255 * white).astype(dtype)
    assert_bars(imagecodecs.jpegxl_encode(pixels, **options))


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_cropped_image_equals_the_cropped_array(scene, orientation):
    image = open_image(encode_file(scene(), exif=files.build_exif(Orientation=orientation)))
    region = pickle.loads(pickle.dumps(image.crop(Box(30, 20, 200, 100))))
    expected = image.to_array()[20:120, 30:230]
    np.testing.assert_array_equal(region.to_array(), expected)
    assert (region.size, region.get_alpha()) == (Size(200, 100), None)
    with pytest.raises(ImageError, match="not inside"):
        image.crop(Box(0, 0, 400, 10))


@pytest.mark.parametrize("suffix", ["png", "webp", "gif", "avif"])
def test_rewritten_file_is_not_read_from_a_cache(tmp_path, suffix):
    for level in (40, 200):
        image = Image.fromarray(np.full((8, 8), level * 257, np.uint16))
        image = image if suffix == "png" else Image.new("L", (8, 8), level)
        image.save(path := tmp_path / f"a.{suffix}")
        assert open_image(path).to_array().mean() == pytest.approx(level, abs=2)


def test_formats_that_only_libvips_knows_are_refused(tmp_path):
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>'
    pyvips.Image.black(8, 8).vipssave(path := tmp_path / "a.v")
    for source in (svg, path, b"8 8\n" + b"0 " * 64):
        with pytest.raises(ImageError, match="not an image"):
            open_image(source)
