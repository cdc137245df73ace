import io
import json
import os
import tempfile

import numpy as np
import pytest
from PIL import Image

import eyecatch
from eyecatch.service import Limits
from eyecatch.thumbnails import make_thumbnails

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'


def test_responses_equal_library_results(serve, jpeg):
    client, result = serve(), eyecatch.predict(jpeg, "sr")

    def post(route, **query):
        return client.post(f"/api/{route}", params={"model": "sr", **query}, content=jpeg)

    assert post("share", box="9,9,99,50").json()["share"] == result.share((9, 9, 99, 50))
    assert post("regions").json()["regions"][0]["box"] == list(result.regions()[0].box)
    assert post("box", aspect="9:16").json()["box"] == list(result.crop(9 / 16))
    assert post("box", size="9x9", keep=["0,0,1,1", "5,5,5,5"]).json()["box"][0] == 0
    crop = post("crop", size="64x48")
    assert crop.content == make_thumbnails(jpeg, [(64, 48)], model="sr")[0].data
    assert json.loads(crop.headers["x-crop"]) == post("box", aspect="4:3").json()
    assert Image.open(post("crop", aspect="1:2", format="webp")).size == (120, 240)
    assert np.allclose(np.asarray(Image.open(post("map"))) / 255, result.map(), atol=0.002)
    assert (np.asarray(Image.open(post("map", view="mask"))) == 255 * result.mask()).all()
    for view in ("overlay", "fog", "contours"):
        image = Image.open(post("map", view=view, side=80))
        assert image.tobytes() == getattr(result, view)((80, 60)).tobytes()


def test_openapi_lists_every_route_under_its_released_names(serve):
    client = serve()
    paths = client.get("/openapi.json").json()["paths"]
    names = ["models", "map", "regions", "share", "analysis", "box", "crop", "report"]
    assert set(paths) == {"/healthz", "/metrics", *(f"/api/{name}" for name in names)}
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert {"BoxAnswer", "RegionAnswer", "RegionsAnswer", "Refusal", "ModelEntry"} <= set(schemas)
    assert paths["/api/map"]["post"]["operationId"] == "picture"
    model, *_ = paths["/api/crop"]["post"]["parameters"]
    assert model["schema"]["enum"] == [entry["name"] for entry in client.get("/api/models").json()]
    assert "multipart/form-data" in paths["/api/crop"]["post"]["requestBody"]["content"]
    assert [client.get(path).status_code for path in ("/", "/docs", "/redoc")] == [200, 404, 404]


def test_file_name_is_percent_encoded_in_content_disposition(serve, jpeg):
    client = serve()
    names = {"<script>.jpg": "%3Cscript%3E", "=1+1.jpg": "%3D1%2B1", "../é; x.jpg": "%C3%A9%3B%20x"}
    for name, quoted in names.items():
        response = client.post("/api/crop?size=8x8", files={"image": (name, jpeg)})
        expected = f"attachment; filename*=UTF-8''{quoted}-8x8.jpg"
        assert response.headers["content-disposition"] == expected


def test_large_form_is_not_spooled_to_disk(serve, jpeg, monkeypatch):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    response = serve().post("/api/regions", files={"image": ("a.jpg", jpeg + bytes(3_000_000))})
    assert response.json()["size"] == [320, 240]


def test_invalid_requests_return_status_and_cause(serve, jpeg, photo):
    client = serve(Limits(upload_bytes=100_000, pixels=100_000))
    large = io.BytesIO()
    Image.new("1", (400, 400)).save(large, "PNG")
    animation = io.BytesIO()
    first_frame, *frames = (Image.new("L", (200, 200), level) for level in (0, 100, 200))
    first_frame.save(animation, "GIF", save_all=True, append_images=frames)
    valid, form = {"content": jpeg}, {"content-type": "multipart/form-data; boundary=b"}
    cases = [
        ("regions", {}, 400, "the file is empty"),
        ("regions", {"content": os.fsencode(photo)}, 400, "not an image"),
        ("regions", {"files": {"image": ("cut.jpg", jpeg[:900])}}, 400, "cut.jpg: damaged"),
        ("regions", {"files": {"image": jpeg}, "data": {"model": "sr"}}, 400, "query string"),
        ("regions", {"content": b"nonsense", "headers": form}, 400, "one image file"),
        ("regions", {"content": bytes(5_000_000)}, 413, "limit of 0.1 MB"),
        ("regions", {"content": iter([bytes(60_000)] * 50)}, 413, "limit of 0.1 MB"),
        ("regions", {"content": large.getvalue()}, 413, "160,000 pixels"),
        ("crop?size=400x400", valid, 413, "limit of 0.1 megapixels"),
        ("crop?size=20000x1&format=webp", valid, 400, "at most 16,383"),
        ("regions?model=weights.npz", valid, 422, "model: Input should be 'gaze'"),
        (f"regions?path={photo}", valid, 422, "path: Extra inputs"),
        ("regions?model=gaze-large", valid, 422, "model: Input should be"),
        ("regions?model=os:getcwd", valid, 422, "model: Input should be"),
        ("regions?model=sr&content_type=design", valid, 422, "applies to gaze"),
        ("regions?viewport=wide", valid, 422, "viewport: a size is"),
        ("crop?size=8x8&format=webp&format=jpg", valid, 422, "format: takes one value"),
        ("crop?size=8x8&size=9x9", valid, 422, "size: takes one value"),
        ("share?box=1,1,5,5&box=2,2,5,5", valid, 422, "box: takes one value"),
        ("crop?size=8x8&Format=webp", valid, 422, "Format: Extra inputs"),
        ("crop?size=8x8&quality=", valid, 422, "quality"),
        ("crop?size=16:9", valid, 422, "is an aspect"),
        ("regions", {"content": b"P5 60000 60000 255 "}, 413, "megapixels"),
        ("crop?size=1000x", valid, 413, "750,000 pixels"),
        ("crop?aspect=1", {"content": animation.getvalue()}, 413, "120,000 pixels"),
        ("report", {"content": b"<!doctype html><h1>Buy</h1>"}, 400, "not an image"),
        ("report", {"content": SVG}, 400, "not an image"),
        ("report", {"files": [("image", jpeg)] * 3}, 400, "one or two image files"),
        ("report", {"files": [("image", jpeg)] * 2}, 413, "153,600 pixels"),
        ("report", {"files": {"image": jpeg}, "data": {"region": "[]"}}, 400, "and regions"),
        ("report", {"files": {"image": jpeg}, "data": {"regions": "[]"}}, 400, "0 lists"),
        ("report", {"files": {"image": jpeg}, "data": {"regions": "[[{}]]"}}, 400, "'name'"),
        ("crop", valid, 422, "either size or aspect"),
        ("crop?size=0x5", valid, 422, "size: a size is"),
        ("box?aspect=1&zoom=nan", valid, 422, "zoom"),
        ("box?aspect=1&keep=0,0,300,9", valid, 400, "largest crop of this aspect is 240x240"),
        ("share?box=900,0,5,5", valid, 400, "outside the 320x240 image"),
    ]
    for route, request, status, cause in cases:
        response = client.post(f"/api/{route}", **request)
        assert response.status_code == status, route
        assert cause in response.json()["detail"]
    assert client.post("/api/regions", **valid).status_code == 200


def test_width_only_size_and_upscale_option(serve, jpeg):
    client = serve()
    cases = {
        "size=160x": (160, 120),
        "size=640x": (640, 480),
        "size=640x&upscale=false": (320, 240),
    }
    for query, expected_size in cases.items():
        assert Image.open(client.post(f"/api/crop?{query}", content=jpeg)).size == expected_size
    assert client.post("/api/box?size=160x", content=jpeg).json()["box"] == [0, 0, 320, 240]


def test_animation_keeps_its_frames_or_warns(serve, scene):
    client, file = serve(), io.BytesIO()
    scene().save(file, "GIF", save_all=True, append_images=[scene(subject=(0.5, 0.5))])
    response = client.post("/api/crop?size=32x32", content=file.getvalue())
    assert (response.headers["content-type"], Image.open(response).n_frames) == ("image/gif", 2)
    response = client.post("/api/crop?size=32x32&format=jpg", content=file.getvalue())
    assert "1 of 2 frames" in response.headers["x-warning"]


def test_focal_point_equals_library_result(serve, photo):
    client, data = serve(), photo.read_bytes()
    focal_point = client.post("/api/box?aspect=1", content=data).json()["focal_point"]
    assert tuple(focal_point) == eyecatch.predict(photo).find_focal_point()


def test_content_type_selects_the_model(serve, photo):
    client, data = serve(), photo.read_bytes()
    for content_type in ("photo", "design"):
        url = f"/api/analysis?content_type={content_type}&box=9,9,99,50"
        analysis = client.post(url, content=data).json()
        expected = eyecatch.predict(photo, eyecatch.Gaze(content_type=content_type))
        assert analysis["content_type"] == content_type
        assert analysis["boxes"][0]["share"] == expected.share((9, 9, 99, 50))
        assert analysis["faces"] == [list(box) for box in expected.detect_faces()]


def test_analysis_measures_each_box_on_its_own_screen(serve, scene):
    page, file = Image.new("RGB", (320, 600)), io.BytesIO()
    for top in (0, 240, 480):
        page.paste(scene(seed=top), (0, top))
    page.save(file, "PNG")
    query = {"model": "sr", "viewport": "640x480", "box": ["0,0,320,240", "200,300,80,90"]}
    analysis = serve().post("/api/analysis", params=query, content=file.getvalue()).json()
    assert analysis["viewport"] == [320, 240]
    assert [screen["box"][1] for screen in analysis["screens"]] == [0, 240, 360]
    first, second = analysis["boxes"]
    assert (first["screen"], first["share"]) == (1, pytest.approx(1))
    expected_share = eyecatch.predict(scene(seed=240), "sr").share((200, 60, 80, 90))
    assert (second["screen"], second["share"]) == (2, pytest.approx(expected_share, abs=0.02))
    boxes = [tuple(spot["box"]) for screen in analysis["screens"] for spot in screen["regions"]]
    assert len(boxes) == len(set(boxes)) > 1
