"""How a report's time grows with the length of a page."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import eyecatch
from benchmarks.harness import format_table, time_each

WIDTH, HEIGHTS = 1440, (2000, 20_000)
SECTION_HEIGHT = 500
SECTION = """<section style="height:{height}px;padding:0 100px;display:flow-root">
<h2 style="font-size:48px">Feature {number}</h2><p>Fresh ingredients, delivered every week.</p>
<img src="{image}" alt="Photo {number}" style="float:right;height:300px">
<button style="padding:18px 32px;background:#5b3df5;color:#fff">
Try feature {number}</button></section>"""


def write_pages(directory, data, height):
    """Write an HTML page, and a screenshot that stacks real designs, of ``height`` pixels."""
    paths = sorted((data / "ueyes-train" / "images").iterdir())[: height // SECTION_HEIGHT]
    sections, strips = [], []
    for number, path in enumerate(paths):
        sections.append(SECTION.format(height=SECTION_HEIGHT, number=number, image=path.as_uri()))
        with Image.open(path) as image:
            strips.append(np.asarray(image.convert("RGB").resize((WIDTH, SECTION_HEIGHT))))
    (directory / f"{height}.html").write_text(
        f"<!doctype html><body style='margin:0'>{''.join(sections)}"
    )
    Image.fromarray(np.vstack(strips)).save(directory / f"{height}.png", compress_level=1)


def run(data: Path) -> dict[str, str]:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        directory, model = Path(name), eyecatch.Gaze(content_type="design")
        for height in HEIGHTS:
            write_pages(directory, data, height)

        def write_report(path):
            assert not eyecatch.write_report(
                path, directory / "report.html", model=model, viewports=["1440x900"]
            )

        for label, suffix in (("screenshot", "png"), ("HTML page", "html")):
            jobs = {h: lambda _, p=directory / f"{h}.{suffix}": write_report(p) for h in HEIGHTS}
            short, long = time_each(jobs, [None], rounds=3).values()
            rows.append(
                [label, f"{short / 1000:.1f} s", f"{long / 1000:.1f} s", f"{long / short:.1f}x"]
            )
    return {
        "report-speed": format_table(["input", *(f"{WIDTH}x{h}" for h in HEIGHTS), "ratio"], rows)
    }
