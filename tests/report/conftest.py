import json
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont


@pytest.fixture(autouse=True)
def _enter_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_json(cli):
    """`run_json(*args)` returns the output of `eyecatch report --json`, which must succeed."""

    def run(*args):
        result = cli("report", "--json", *args)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.fixture
def write_regions():
    """`write_regions(*rows)` writes a region table and returns the options that pass it."""

    def write(*rows, header="name,x,y,width,height,image"):
        Path("regions.csv").write_text("\n".join([header, *rows]), "utf-8")
        return "--regions", "regions.csv"

    return write


@pytest.fixture(scope="session")
def draw_page():
    """`draw_page(height, color)` draws a screenshot with a button at (100, 470, 240, 64)."""

    def draw(height=900, color="#ff4d00", shift=0):
        page = Image.new("RGB", (1440, height), "white")
        canvas = ImageDraw.Draw(page)
        large, small = map(ImageFont.load_default, (64, 26))
        for top in range(shift, height, 900):
            canvas.text((100, top + 220), "Dinner sorted in\ntwenty minutes", "#101828", large)
            canvas.text((860, top + 300), "Fresh ingredients,\nevery week", "#667085", small)
            if color:
                canvas.rounded_rectangle((100, top + 470, 340, top + 534), 10, color)
                canvas.text((135, top + 486), "Start free trial", "white", small)
        return page

    return draw
