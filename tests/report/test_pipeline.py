"""``eyecatch report`` on image files: figures, outputs and errors."""

import base64
import csv
import io
import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image

import eyecatch
from eyecatch.errors import InputError
from eyecatch.report import render_report

BUTTON = "Button,100,470,240,64,"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(html.read_text("utf-8") if isinstance(html, Path) else html.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data.strip())


def read_rows(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig"))))


@pytest.fixture(autouse=True)
def _write_image(_enter_directory, scene):
    scene().save("a.png")


def test_page_is_self_contained_and_has_the_librarys_figures(cli, tmp_path, write_regions):
    options = (*write_regions("Disc,200,80,80,80,"), "--csv", "t.csv", "--content-type", "photo")
    assert cli("report", tmp_path / "a.png", "-o", "r.html", *options).exit_code == 0
    page, saliency = (
        Page(Path("r.html")),
        eyecatch.predict("a.png", eyecatch.Gaze(content_type="photo")),
    )
    links = [value for _, tag in page.tags for key, value in tag.items() if key in ("src", "href")]
    assert len(set(links)) == 4 + 5  # Views and crops.
    for link in links:
        jpeg = base64.b64decode(link.removeprefix("data:image/jpeg;base64,"))
        Image.open(io.BytesIO(jpeg)).load()
    assert not any("url(" in text or str(tmp_path) in text for text in page.text)
    share = saliency.share((200, 80, 80, 80))
    assert {"Disc", f"{share:.0%}"} <= set(page.text)
    region, spot, *_ = read_rows("t.csv")
    assert float(region["share"]) == pytest.approx(share, abs=1e-4)
    assert float(region["lift"]) == pytest.approx(share * 12, abs=0.01)
    assert int(spot["x"]) == saliency.regions()[0].box.x


def test_design_gets_first_second_viewing_order_focus_and_text_regions(run_json, draw_page):
    draw_page().save("page.png")
    (image,) = run_json("page.png", "--content-type", "design")["images"]
    whole, early = (
        eyecatch.predict("page.png", eyecatch.Gaze(content_type="design", duration=duration))
        for duration in (7, 1)
    )
    assert (
        {tuple(r["box"]) for r in image["regions"] if r["kind"] == "text"}
        == {*whole.detect_text()}
        != set()
    )
    for region in image["regions"]:
        assert region["share"] == pytest.approx(whole.share(region["box"]), abs=1e-5)
        assert region["first_second_share"] == pytest.approx(early.share(region["box"]), abs=1e-5)
        assert region["range"][0] <= region["share"] <= region["range"][1]
    order = [[point["x"], point["y"]] for point in image["viewing_order"]]
    assert order == whole.predict_scanpath(fixation_count=5).astype(int).tolist()
    assert image["focus_score"] > 50  # A sparse page.


def test_photo_gets_a_face_region_and_no_design_figures(run_json, photo):
    (image,) = run_json(photo)["images"]
    assert image["regions"][0]["name"] == "Face 1"
    assert (image["regions"][0]["first_second_share"], image["focus_score"]) == (None, None)


def test_long_screenshot_is_measured_per_screen(run_json, cli, draw_page, write_regions):
    draw_page(2700).save("long.png")
    draw_page().save("short.png")
    regions = write_regions(BUTTON, "Last,100,2270,240,64,")
    long, short = run_json("long.png", "short.png", *regions, "--content-type", "design")["images"]
    assert (long["viewport"], len(long["screens"])) == ([1440, 900], 3)
    assert [region["screen"] for region in long["regions"]] == [1, 3]
    expected = short["regions"][0]["share"]
    assert [region["share"] for region in long["regions"]] == pytest.approx(
        [expected] * 2, rel=0.05
    )
    assert short["regions_outside"] == ["Last"]  # The variant stays in the report.
    (image,) = run_json("long.png", *regions, "--viewport", "720x675", "--viewport", "391x844")[
        "images"
    ]
    assert image["screens"] == [[0, 0, 1440, 1350], [0, 1350, 1440, 1350]]


@pytest.mark.parametrize("has_regions", [True, False])
def test_screenshot_shifted_by_8_pixels_is_no_difference(
    run_json, draw_page, write_regions, has_regions
):
    draw_page().save("old.png")
    draw_page(shift=8).save("new.png")
    regions = write_regions(f"{BUTTON}old", "Button,100,478,240,64,new") if has_regions else ()
    (comparison,) = run_json("old.png", "new.png", "--content-type", "design", *regions)[
        "comparisons"
    ]
    assert comparison["headline"].startswith("No difference")
    assert {d["verdict"] for row in comparison["regions"] for d in row["differences"]} == {
        "no difference"
    }


@pytest.mark.parametrize(
    ("minimum", "exit_code", "message"),
    [
        ("disc=0.2", 0, "meets the minimum of 20%"),
        ("Disc=99.9%", 1, "below the minimum of 99.9%"),
        ("Dsic=0.01", 1, "no region is named 'Dsic'; it has: 'Disc'"),
        ("Disc=5", 2, "from 0 to 1"),
        ("Disc=nan", 2, "from 0 to 1"),
        ("0.05", 2, "a name and a share"),
    ],
)
def test_min_share_sets_the_exit_code(cli, write_regions, minimum, exit_code, message):
    options = (*write_regions("Disc,180,60,120,120,"), "--min-share", "Disc=0", "--json")
    result = cli("report", "a.png", "--min-share", minimum, *options)
    assert (result.exit_code, message in result.stderr) == (exit_code, True)
    if exit_code < 2:
        assert all(c["passed"] for c in json.loads(result.stdout)["checks"]) == (not exit_code)


def test_row_of_sums_is_measured_with_a_warning(run_json, write_regions):
    rows = "Logo,10,10,50,20,", "Button,20,30,60,40,", "Total price,30,40,110,60,"
    (image,) = run_json("a.png", *write_regions(*rows), "-m", "sr")["images"]
    assert len(image["regions"]) == 3
    assert "'Total price' is measured, but" in image["warnings"][0]


def test_write_report_returns_missed_minimums_and_writes_json(write_regions):
    regions = write_regions("Corner,0,0,10,10,")[1]
    (error,) = eyecatch.write_report("a.png", "r.json", regions=regions, min_shares={"Corner": 0.5})
    assert "below the minimum" in str(error)
    assert json.loads(Path("r.json").read_bytes())["checks"][0]["passed"] is False


def test_render_report_compares_images_in_memory():
    variants = [
        (label, Path("a.png").read_bytes(), [("Disc", (200, 80, 80, 80))]) for label in "AB"
    ]
    assert "No difference between A and B" in Page(render_report(variants, model="sr")).text
    with pytest.raises(InputError, match="at least one"):
        render_report([])


def test_names_stay_text(cli, scene):
    names = ["=1+1", "{{ 7 }}"] + ["<script>", '"><img src=x onerror=f()>'] * (os.name != "nt")
    for name in names:
        scene((64, 48)).save(f"{name}.png")
    Path("r.json").write_text(json.dumps({name: [1, 1, 9, 9] for name in names}))
    options = ("--regions", "r.json", "--csv", "t.csv", "--title", "</title><script>", "-m", "sr")
    assert (
        cli("report", *(f"{name}.png" for name in names), "-o", "r.html", *options).exit_code == 0
    )
    page = Page(Path("r.html"))
    assert not any(tag == "script" or "onerror" in attributes for tag, attributes in page.tags)
    assert {*names, *(f"{name}.png" for name in names), "Side by side"} <= set(page.text)
    first = read_rows("t.csv")[0]
    assert (first["image"], first["name"]) == ("'=1+1.png", "'=1+1")


def test_equal_file_names_get_distinct_labels_and_regions(cli, scene, write_regions):
    for directory in ("old", "new"):
        Path("shots", directory).mkdir(parents=True)
        scene((64, 48)).save(f"shots/{directory}/a.png")
    cli(
        "report",
        "shots",
        *write_regions("A,1,1,9,9,old/a.png", "B,1,1,9,9,"),
        "--csv",
        "t.csv",
        "-m",
        "sr",
    )
    named = [(r["image"], r["name"]) for r in read_rows("t.csv") if r["kind"] == "region"]
    assert named == [("new/a.png", "B"), ("old/a.png", "A"), ("old/a.png", "B")]


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (900, 1), (2, 70_000)])
def test_extreme_shapes_and_transparency(cli, scene, write_regions, size):
    image = scene(size)
    image.putalpha(Image.linear_gradient("L").resize(size))
    image.save("odd.png")
    assert cli("report", "odd.png", "-o", "r.html", *write_regions("A,0,0,1,1,")).exit_code == 0


def test_unreadable_image_is_named_and_the_rest_are_reported(cli, write_regions):
    result = cli(
        "report", "missing.png", "a.png", "-o", "r.html", *write_regions("A,1,1,9,9,missing")
    )
    assert (result.exit_code, "missing.png" in result.stderr) == (1, True)
    assert "a.png" in Page(Path("r.html")).text


def test_unreadable_subdirectory_is_reported_and_skipped(cli, scene, monkeypatch):
    Path("shots/locked").mkdir(parents=True)
    scene().save("shots/z.png")
    scandir = os.scandir

    def scandir_with_permissions(path):  # chmod does not restrict root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_with_permissions)
    result = cli("report", "shots", "-o", "r.html")
    assert (result.exit_code, "locked" in result.stderr) == (1, True)
    assert "z.png" in Page(Path("r.html")).text


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ("A,1,1,9,9,", "-o a.png", "suffix must be"),
        ("A,1,1,9,9,", "-o r.html --csv r.txt", "suffix must be"),
        ("A,1,1,9,9,", "-o r.html --csv regions.csv --overwrite", "will not overwrite an input"),
        ("A,1,1,9,9,", "-o r.csv --csv ./r.csv", "two outputs"),
        ("A,1,1,9,9,", "-o mine.pdf", "--overwrite"),
        ("A,1,1,9,9,", "-o mine.html other.html", "is not a report"),  # `-o *.html`
        ("A,999,1,9,9,", "-o r.html", "region 'A': the box (999, 1, 9, 9) lies outside"),
        ("A,1,1,9,9,a.png\nA,1,1,9,9,lnadB.png", "-o r.html", "'lnadB.png', which is not an input"),
    ],
)
def test_invalid_arguments_name_the_cause_and_write_nothing(
    cli, tmp_path, write_regions, row, options, cause
):
    regions = write_regions(row)
    for name in ("mine.pdf", "mine.html", "other.html"):
        Path(name).write_text("The user's own file")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("report", "a.png", *regions, *options.split())
    assert (result.exit_code, cause in result.stderr) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_weights_file_is_an_input(cli):
    shutil.copy(Path(eyecatch.__file__).parent / "zoo/weights/li2015.npz", "w.npz")
    Path("w.html").hardlink_to("w.npz")
    result = cli("report", "a.png", "-m", "w.npz", "-o", "w.html", "--overwrite")
    assert (result.exit_code, "an input" in result.stderr) == (1, True)
