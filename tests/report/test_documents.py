"""PDF and SVG inputs."""

import base64
from pathlib import Path

import pytest
from PIL import Image

from eyecatch.io.images import open_image
from eyecatch.report.documents import render_svg

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{0}">{1}</svg>'


def test_pdf_pages_are_variants_with_regions_in_points(run_json, scene, write_regions):
    pages = scene(subject=(0.25, 0.5)), scene(subject=(0.75, 0.5))
    pages[0].save("deck.pdf", save_all=True, append_images=pages[1:])
    report = run_json("deck.pdf", *write_regions("Right,200,80,80,80,", "Top,0,0,9,9,deck.pdf#2"))
    first, second = report["images"]
    assert (first["image"], first["size"], first["content_type"]) == (
        "deck.pdf#1",
        [1600, 1200],
        "design",
    )
    assert [region["box"] for region in second["regions"]] == [
        [1000, 400, 400, 400],
        [0, 0, 45, 45],
    ]
    assert len(first["regions"]) == 1
    assert report["comparisons"][0]["headline"] == "deck.pdf#2 gives “Right” more attention"


def test_svg_is_measured_in_its_own_units(run_json, write_regions):
    Path("a.svg").write_text(SVG.format(360, '<circle cx="270" cy="90" r="30" fill="red"/>'))
    (image,) = run_json("a.svg", *write_regions("Disc,220,40,100,100,", "Mirror,40,40,100,100,"))[
        "images"
    ]
    disc, mirror = image["regions"]
    assert (image["size"], disc["share"] > 2 * mirror["share"]) == ([1440, 1440], True)


@pytest.mark.parametrize("reference", ["embedded", "relative", "absolute", "uri"])
def test_svg_shows_embedded_images_and_reads_no_file(tmp_path, reference):
    Image.new("RGB", (8, 8), "red").save(path := tmp_path / "red.png")
    embedded = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
    href = {"embedded": embedded, "relative": "red.png", "absolute": path, "uri": path.as_uri()}
    Path("a.svg").write_text(
        SVG.format(8, f'<image width="8" height="8" href="{href[reference]}"/>')
    )
    center = open_image(render_svg(tmp_path / "a.svg")[0]).to_array()[700, 700].tolist()
    assert center == ([255, 0, 0] if reference == "embedded" else [255, 255, 255])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", "%PDF-1.7 truncated", "cannot read the PDF"),
        ("a.svg", "<svg", "cannot read the SVG"),
        ("a.svg", SVG.format(30_000, ""), "30000x30000 is over the limit"),
    ],
)
def test_invalid_document_is_named(cli, name, content, cause):
    Path(name).write_text(content)
    result = cli("report", name, "--json")
    assert (result.exit_code, f"{name}: {cause}" in result.stderr) == (1, True)
