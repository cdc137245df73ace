"""The HTML report in Chromium, and as a PDF."""

import itertools

import pypdfium2
import pytest

import eyecatch
from eyecatch.report import render_report
from eyecatch.report.analysis import analyze_design
from eyecatch.report.browser import convert_to_pdf
from eyecatch.report.comparison import compare_variants
from eyecatch.report.designs import Design, Element
from eyecatch.report.export import Report, format_html

LABELS = ("a-long-file-name-without-spaces-of-the-first-variant.png", "<b>new</b>.png")
REGIONS = [
    ("Book now button", (100, 470, 240, 64)),
    *((f"Headline {index}", (100, 220 + 900 * index, 520, 150)) for index in range(7)),
]


@pytest.fixture(scope="module")
def html(draw_page):
    """Two variants of seven screens each."""
    pages = draw_page(6128, color=None), draw_page(6128)
    variants = [(label, page, REGIONS) for label, page in zip(LABELS, pages, strict=True)]
    return render_report(variants, model=eyecatch.Gaze(content_type="design"))


def open_page(context, html):
    page = context.new_page()
    page.set_content(html.decode())
    return page


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_report_is_accessible_and_readable(browser, find_axe_violations, html, width, scheme):
    with browser.new_context(
        viewport={"width": width, "height": 800}, color_scheme=scheme
    ) as context:
        page = open_page(context, html)
        assert find_axe_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width
        headline = page.locator("h2").first
        assert (
            headline.inner_text()
            == f"{LABELS[1]} gives the main button, “Book now button”, more attention"
        )
        assert headline.bounding_box()["y"] < 200
        assert "assumed viewport 1440 × 900" in page.locator(".facts").first.inner_text()  # noqa: RUF001
        screens = page.locator(".screen .stage img").all()
        assert len(screens) == 14
        assert min(screen.bounding_box()["width"] for screen in screens) > min(0.85 * width, 650)
        for box in page.locator(".screen").first.locator(".box").all():
            region, tag = box.bounding_box(), box.locator(".tag").bounding_box()
            assert 0 <= tag["x"] < tag["x"] + tag["width"] <= region["x"]
        # Each variant's figure lies in the card of its label.
        cards = [card.bounding_box() for card in page.locator(".variants figure").all()]
        for first, second in itertools.pairwise(cards):
            assert (
                first["x"] + first["width"] < second["x"]
                or first["y"] + first["height"] < second["y"]
            )
        assert page.locator(".variants figure").nth(1).inner_text().startswith(LABELS[1])


def test_keyboard_and_mouse_reach_variants_and_hidden_rows(browser, scene):
    links = [Element(f"Link {i}", eyecatch.Box(20 * i, 9, 18, 9), "link") for i in range(12)]
    model = eyecatch.get_model("sr")
    analyses = [
        analyze_design(Design("", scene(), elements=links, label=n), [], model) for n in "AB"
    ]
    with browser.new_context() as context:
        page = open_page(
            context, format_html(Report("", "sr", analyses, [compare_variants(analyses)], [], []))
        )
        rows = page.locator(".differences tbody tr:visible")
        assert rows.count() == 10
        for key in ("Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        assert rows.count() == 12
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        page.wait_for_selector("#design-2:target")
        page.get_by_role("link", name="A").click()
        assert page.wait_for_selector(":target").get_attribute("id") == "design-1"


@pytest.mark.usefixtures("browser")
def test_two_tall_variants_print_on_five_sheets(html):
    with pypdfium2.PdfDocument(convert_to_pdf(html)) as document:
        texts = [page.get_textpage().get_text_bounded() for page in document]
    assert len(texts) <= 5
    assert "main button" in texts[0]
    assert "".join(texts).count("Screen 7") == 2


@pytest.mark.usefixtures("browser")
def test_pdf_suffix_writes_a_pdf(cli, photo):
    assert cli("report", photo, "-o", "r.pdf", "--title", "Spring").exit_code == 0
    with pypdfium2.PdfDocument("r.pdf") as document:
        assert document.get_metadata_dict()["Title"] == "Spring"
