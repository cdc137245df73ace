import io
import json
import os
from contextlib import closing
from http.client import HTTPConnection

import pytest
from PIL import Image

from eyecatch.service import Limits, origin

CHROME_ACCEPT = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"
URL = "/images/news/a.jpg?size=64x48"


@pytest.fixture
def root(tmp_path, jpeg):
    """A root with `news/a.jpg`, beside a directory `root-private` that holds `b.jpg`."""
    for path in (tmp_path / "root/news/a.jpg", tmp_path / "root-private/b.jpg"):
        path.parent.mkdir(parents=True)
        path.write_bytes(jpeg)
    return tmp_path / "root"


def get_unnormalized(client, url):
    """Return the status and body for `url` as it is written. httpx would remove dot segments."""
    with closing(
        HTTPConnection(client.base_url.host, client.base_url.port, timeout=30)
    ) as connection:
        connection.request("GET", url)
        response = connection.getresponse()
        return response.status, response.read()


def test_crop_equals_that_of_the_upload(serve, root, jpeg):
    client = serve(root=root)
    for query in (
        "size=64x48&quality=50",
        "aspect=1:2&keep=0,0,9,9&keep=9,9,9,9",
        "size=640x&upscale=false",
    ):
        actual = client.get(f"/images/news/a.jpg?{query}")
        expected = client.post(f"/api/crop?{query}", content=jpeg)
        assert (actual.status_code, actual.content) == (200, expected.content)
        assert (
            json.loads(actual.headers["x-crop"]).items()
            < json.loads(expected.headers["x-crop"]).items()
        )
    head = client.head(URL)
    assert (head.content, int(head.headers["content-length"])) == (
        b"",
        len(client.get(URL).content),
    )
    operation = client.get("/openapi.json").json()["paths"]["/images/{path}"]["get"]
    assert {"path", "size", "upscale"} <= {entry["name"] for entry in operation["parameters"]}
    assert serve().get(URL).status_code == 404


def test_etag_validates_until_the_file_or_the_request_changes(serve, root, scene, monkeypatch):
    client = serve(root=root, max_age=60)
    headers = client.get(URL).headers
    etag = headers["etag"]
    assert (headers["cache-control"], headers["vary"]) == ("public, max-age=60", "Accept")
    with monkeypatch.context() as patch:
        patch.delattr(origin, "_read_file")  # A 304 must not read the file.
        for value in (etag, f"W/{etag}", f'"other", {etag}', "*"):
            response = client.get(URL, headers={"if-none-match": value})
            assert (response.status_code, response.content) == (304, b"")
            assert all(
                response.headers[name] == headers[name]
                for name in ("etag", "cache-control", "vary")
            )
    condition = {"if-none-match": etag}
    assert client.get(f"{URL}&zoom=2", headers=condition).status_code == 200
    assert client.get(URL, headers=condition | {"accept": "image/webp"}).status_code == 200
    scene(seed=1).save(root / "news/a.jpg")
    assert client.get(URL, headers=condition).status_code == 200


def test_format_follows_accept_then_the_file(serve, root, scene):
    scene().save(root / "opaque.png")
    scene().save(root / "opaque.webp")
    Image.new("RGBA", (99, 99), (9, 9, 9, 99)).save(root / "alpha.webp")
    Image.new("L", (10, 2000)).save(root / "tall.png")
    client = serve(root=root)
    cases = [
        ("news/a.jpg", CHROME_ACCEPT, "WEBP"),
        ("news/a.jpg", "image/avif, */*", "AVIF"),
        ("news/a.jpg", "image/webp;q=0.5, IMAGE/AVIF", "AVIF"),
        ("news/a.jpg", "image/webp; q=0, image/*", "JPEG"),
        ("news/a.jpg", "image/png", "PNG"),
        ("news/a.jpg", "*/*", "JPEG"),
        ("news/a.jpg", "text/html;q=x,,", "JPEG"),
        ("opaque.png", "*/*", "PNG"),
        ("opaque.png", "image/jpeg", "JPEG"),
        ("opaque.webp", "*/*", "JPEG"),
        ("alpha.webp", "*/*", "PNG"),
        ("tall.png", CHROME_ACCEPT, "PNG"),  # 18,000 rows are more than WebP holds.
    ]
    for path, accept, expected_format in cases:
        response = client.get(f"/images/{path}?size=90x", headers={"accept": accept})
        assert Image.open(io.BytesIO(response.content)).format == expected_format, (path, accept)
        assert response.headers["content-type"] == f"image/{expected_format.lower()}"
    explicit = client.get(f"{URL}&format=png", headers={"accept": CHROME_ACCEPT})
    assert (explicit.headers["content-type"], "vary" in explicit.headers) == ("image/png", False)


def test_only_visible_regular_files_below_the_root_are_reachable(serve, root, jpeg):
    private = root.with_name("root-private")
    (root / ".drafts").mkdir()
    for name in (".hidden.jpg", ".drafts/c.jpg", "é ?#%.jpg", "no-suffix"):
        (root / name).write_bytes(jpeg)
    links = {
        "file.jpg": private / "b.jpg",
        "directory": private,
        "draft.jpg": root / ".drafts/c.jpg",
        "loop.jpg": root / "loop.jpg",
        "inside.jpg": root / "news/a.jpg",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.jpg")
    client = serve(root=root)
    expected = get_unnormalized(client, "/images/missing.jpg?size=8x8")
    assert expected[0] == 404
    for path in (
        *("../root-private/b.jpg", "%2e%2e%2froot-private/b.jpg", "..%5Croot-private%5Cb.jpg"),
        *(private / "b.jpg", "file.jpg", "directory/b.jpg", "loop.jpg", "pipe.jpg"),
        *(
            ".hidden.jpg",
            ".drafts/c.jpg",
            "draft.jpg",
            "news",
            "news/a.jpg/",
            "",
            "a%00",
            "a" * 300,
        ),
    ):
        assert get_unnormalized(client, f"/images/{path}?size=8x8") == expected, path
    for path in ("inside.jpg", "%C3%A9%20%3F%23%25.jpg", "no-suffix"):
        assert get_unnormalized(client, f"/images/{path}?size=8x8")[0] == 200, path


def test_directory_replaced_by_a_link_while_queued_is_not_followed(serve, root, monkeypatch):
    private, find_file = root.with_name("root-private"), origin._find_file
    (private / "b.jpg").rename(private / "a.jpg")

    def find_then_replace(*args):
        file = find_file(*args)
        (root / "news").rename(root / "old")
        (root / "news").symlink_to(private)
        return file

    monkeypatch.setattr(origin, "_find_file", find_then_replace)
    assert serve(root=root).get(URL).status_code == 404


def test_errors_are_not_cacheable_and_name_no_server_path(serve, root):
    (root / "notes.txt").write_text("words")
    (root / "large.jpg").write_bytes(bytes(100_001))
    client = serve(Limits(upload_bytes=100_000, pixels=100_000), root=root)
    cases = [
        ("notes.txt?size=8x8", 400, "notes.txt: not an image"),
        ("large.jpg?size=8x8", 413, "limit of 0.1 MB"),
        ("news/a.jpg?size=400x400", 413, "160,000 pixels"),
        ("news/a.jpg", 422, "either size or aspect"),
        ("news/a.jpg?szie=8x8", 422, "szie: Extra inputs"),
        ("news/a.jpg?size=8x8&format=png&format=jpg", 422, "format: takes one value"),
        ("news/a.jpg?size=8x8&model=gaze-large", 422, "model: Input should be"),
    ]
    for url, status, cause in cases:
        response = client.get(f"/images/{url}")
        assert (response.status_code, response.headers["cache-control"]) == (status, "no-store")
        assert cause in response.json()["detail"]
        assert root.parent.name not in response.text
