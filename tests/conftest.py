import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

from eyecatch.cli import main

ROOT = Path(__file__).parents[1]

# Under `uv run`, Ray would otherwise build a new environment for its workers.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail each test that is skipped.")


def fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)


@pytest.fixture(scope="session")
def data():
    """The directory of real data sets."""
    if not os.environ.get("EYECATCH_DATA"):
        pytest.skip("set EYECATCH_DATA to the directory of real data sets")
    return Path(os.environ["EYECATCH_DATA"]).resolve()


@pytest.fixture(scope="session")
def photo():
    """The path of the example photo."""
    return ROOT / "examples" / "astronaut.jpg"


def draw_scene(size=(320, 240), subject=(0.75, 0.5), seed=0):
    """A red disc at `subject` (fractions of the sides) on a faintly textured green field."""
    rng = np.random.default_rng(seed)
    texture = rng.normal((90, 130, 90), 4, (12, 16, 3)).astype(np.uint8)
    image = Image.fromarray(texture).resize(size, Image.Resampling.BICUBIC)
    center = (subject[0] * size[0], subject[1] * size[1])
    ImageDraw.Draw(image).circle(center, min(size) / 12, fill=(235, 40, 30))
    return image


@pytest.fixture(scope="session")
def scene():
    """`scene(size, subject, seed)` draws a PIL image with one obvious subject."""
    return draw_scene


@pytest.fixture(scope="session")
def fixation_set(tmp_path_factory):
    """A directory of 16 scenes in our layout, with six viewers who look at the subject."""
    directory = tmp_path_factory.mktemp("sets") / "dataset"
    (directory / "images").mkdir(parents=True)
    rng = np.random.default_rng(0)
    rows = ["image,subject,x,y"]
    for index in range(16):
        subject = rng.uniform(0.25, 0.75, 2)
        pixels = np.asarray(draw_scene(subject=subject, seed=index)) + rng.normal(
            0, 4, (240, 320, 3)
        )
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            directory / f"images/{index}.jpg"
        )
        for viewer, (x, y) in enumerate(rng.normal(subject * (320, 240), 8, (18, 2))):
            rows.append(f"{index}.jpg,{viewer % 6 + 1},{x:.0f},{y:.0f}")
    (directory / "fixations.csv").write_text("\n".join(rows) + "\n")
    (directory / "dataset.json").write_text('{"sigma": 8}')
    return directory


@pytest.fixture
def cli(in_process_workers):
    """`cli("map", path, ...)` runs the command in this process. A traceback fails the test."""
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def example_directory(tmp_path, monkeypatch, photo, fixation_set):
    """Changes to a directory that holds the files that examples name."""
    import av

    monkeypatch.chdir(tmp_path)
    shutil.copy(photo, "photo.jpg")
    shutil.copytree(photo.parent, "examples")
    shutil.copytree(fixation_set, "dataset")
    Path("photos").mkdir()
    for index in range(3):
        draw_scene((640, 480), seed=index).save(f"photos/{index}.jpg")
    with av.open("clip.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 25, width=320, height=240)
        for index in range(20):
            frame = av.VideoFrame.from_image(draw_scene(subject=(index / 30 + 0.2, 0.5)))
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())
    return tmp_path


@pytest.fixture(scope="module")  # Playwright's event loop breaks asyncio.run in other modules.
def browser():
    """Headless Chromium from the PATH."""
    from playwright.sync_api import sync_playwright

    paths = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (executable_path := next(filter(None, paths), None)):
        pytest.skip("Chromium is not on the PATH")
    features = ("gpu", "quic", "background-networking", "component-update")
    flags = [f"--disable-{feature}" for feature in features]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable_path, args=flags) as chromium,
    ):
        yield chromium


@pytest.fixture(scope="session")
def find_axe_violations():
    """`find_axe_violations(page)` lists axe-core's serious and critical violations."""
    from axe_playwright_python.sync_playwright import Axe

    axe = Axe()
    return lambda page: [
        (violation["id"], [node["target"] for node in violation["nodes"]])
        for violation in axe.run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]


@pytest.fixture
def in_process_workers(monkeypatch):
    """Run the tasks of `map` and `crop` in this process, which is faster and sees patches."""
    for module in ("directory", "single_file"):
        monkeypatch.setattr(
            f"eyecatch.batch.{module}.map_in_processes",
            lambda function, items, *_, **__: (function(item) for item in items),
        )
