"""The server, on loopback: the time of one request, and a minute under 32 clients."""

import io
import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.harness import format_table, list_test_photos, make_mosaic, time_each
from benchmarks.service.servers import RunningServer, start_eyecatch

CLIENT_COUNT, LOAD_SECONDS = 32, 60
MAX_MEMORY_GROWTH = 1.3
UPLOAD_URLS = (
    "/api/box?aspect=9:16",
    "/api/crop?size=256x256",
    "/api/share?box=10,10,200,200",
    "/api/regions",
    "/api/map?view=overlay&side=1024&format=jpg",
)

type Case = tuple[str, bytes | None, int, str]
"""A URL, a body, the expected status, and text that the error must contain."""


def encode_image(image: Image.Image, format_name: str) -> bytes:
    file = io.BytesIO()
    image.save(file, format_name)
    return file.getvalue()


def build_invalid_cases(photo: bytes) -> list[Case]:
    uploads = [
        (b"", 400, "empty"),
        (random.Random(0).randbytes(50_000), 400, "not an image"),
        (photo[: len(photo) // 2], 400, "damaged"),
        (encode_image(Image.new("1", (9000, 9000)), "PNG"), 413, "megapixels"),
        (bytes(32_000_001), 413, "MB"),
    ]
    return [(url, *upload) for url in UPLOAD_URLS for upload in uploads]


def run_load(
    server: RunningServer, valid_cases: list[Case], invalid_cases: list[Case], seconds: float
) -> tuple[Counter[int], list[float]]:
    """Return the count of each status, and the peak memory in each fifth of ``seconds``.

    Raises for any unexpected response, a 503 included.
    """
    deadline = time.monotonic() + seconds

    def run_client(seed: int) -> Counter[int]:
        rng, statuses = random.Random(seed), Counter()
        while time.monotonic() < deadline:
            cases = invalid_cases if rng.random() < 0.2 else valid_cases
            url, body, expected_status, cause = rng.choice(cases)
            status, content = server.send_request(url, body)
            if status != expected_status or (cause and cause not in json.loads(content)["detail"]):
                raise AssertionError(
                    f"{url}: expected {expected_status}, got {status} {content[:200]}"
                )
            statuses[status] += 1
        return statuses

    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        results, readings = pool.map(run_client, range(CLIENT_COUNT)), []
        for _ in range(50):
            time.sleep(seconds / 50)
            readings.append(server.read_resident_megabytes())
        return sum(results, Counter()), [max(readings[i : i + 10]) for i in range(0, 50, 10)]


def run(data: Path, seconds: float = LOAD_SECONDS) -> dict[str, str]:
    paths = [Path(path) for path in list_test_photos(data)[:20]]
    photos = [path.read_bytes() for path in paths]
    large_photo = encode_image(make_mosaic(data, (4000, 3000)), "JPEG")
    screenshot = encode_image(make_mosaic(data, (1920, 1080)), "PNG")
    bodies = [*photos, large_photo, screenshot]
    cases: list[Case] = [(url, body, 200, "") for url in UPLOAD_URLS for body in bodies]
    cases += [(f"/images/{path.name}?size=320x180", None, 200, "") for path in paths]
    with start_eyecatch("--root", paths[0].parent) as server:
        jobs = {url: partial(server.send_request, url) for url in UPLOAD_URLS}
        times = [time_each(jobs, inputs) for inputs in (photos, [large_photo])]
        statuses, peaks = run_load(server, cases, build_invalid_cases(photos[0]), seconds)
    if peaks[-1] > MAX_MEMORY_GROWTH * max(peaks[:2]):
        raise AssertionError(f"memory grows under load: {peaks} MB")
    rows = [[f"`{url}`", *(f"{column[url]:.1f} ms" for column in times)] for url in UPLOAD_URLS]
    counts = ", ".join(f"{statuses[status]:,} ({status})" for status in (200, 400, 413, 503))
    load_rows = [
        ["responses (status)", counts],
        ["results a second", f"{statuses[200] / seconds:.0f}"],
        ["peak memory in each fifth of the run", ", ".join(f"{p:.0f}" for p in peaks) + " MB"],
    ]
    return {
        "serve-speed": format_table(["request", "0.7 MP JPEG", "12 MP JPEG"], rows),
        "serve-load": format_table(
            [f"{CLIENT_COUNT} clients for {seconds:g} s", "measured"], load_rows
        ),
    }
