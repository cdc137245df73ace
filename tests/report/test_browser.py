"""Web pages as inputs: local files, and a server on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from eyecatch import Size
from eyecatch.errors import InputError
from eyecatch.io.images import open_image
from eyecatch.report.browser import capture_page

pytestmark = pytest.mark.usefixtures("browser")  # Skips without Chromium.

LANDING_PAGE = """<!doctype html><meta charset=utf-8>
<body style="margin:0;padding-top:{shift}px;font-family:sans-serif">
<nav style="padding:24px 100px"><a href=/>Forkly</a> <button>Log in</button></nav>
<main style="padding:120px 100px;height:{height}px">
<h1 style="font-size:60px;width:600px;margin:0">Dinner sorted in twenty minutes</h1>
<p>Fresh ingredients and simple recipes.</p>
<span class=btn style="display:inline-block;margin-top:60px;padding:18px 32px;
  font-size:22px;{style}">
{text}</span></main>"""
SOLID, FAINT = (
    "background:#ff4d00;color:#fff;font-weight:700",
    "color:#eee;border:1px solid #f4f4f4",
)
ELEMENTS_PAGE = """<!doctype html><meta charset=utf-8><style>body{margin:0}</style>
<h2>A   heading</h2>
<h1 style="position:absolute;width:1px;height:1px;overflow:hidden">For screen readers</h1>
<a href=#><img alt=Logo width=60 height=40
  src="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>"></a>
<a href=#>&lt;script&gt;alert(1)&lt;/script&gt;</a>
<a href=# style="padding:12px;background:oklch(.5 .2 280)">Styled link</a>
<input type=submit value=Send> <label>Email <input value=private></label>
<svg aria-label=Chart width=50 height=50></svg>
<button hidden>Hidden</button> <button style="opacity:0">Transparent</button>
<div style="height:0;overflow:hidden"><button>Collapsed</button></div>
<button style="position:absolute;left:-500px">Off the page</button>
<button style="position:absolute;left:600px;top:0">Covered</button>
<div style="position:absolute;left:590px;top:0;width:200px;height:60px;background:#000"></div>
<div data-eyecatch=Offer
  style="position:absolute;left:30px;top:300px;width:200px;height:80px"></div>
<div id=host></div>
<script>host.attachShadow({mode:"open"}).innerHTML="<button>Shadow</button>"</script>"""


def write_landing_page(name, style=SOLID, shift=0, height=400, text="Start free trial"):
    Path(name).write_text(LANDING_PAGE.format(style=style, shift=shift, height=height, text=text))
    return name


def capture_html(browser, html):
    Path("page.html").write_text(html)
    return capture_page(browser, Path("page.html").absolute().as_uri(), Size(1440, 900))


@pytest.fixture
def origin():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/dropped":
                return
            self.send_response({"/busy": 503, "/missing.css": 404}.get(self.path, 200))
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Security-Policy", "script-src 'none'")
            self.end_headers()
            self.wfile.write(b"<link rel=stylesheet href=/missing.css><button>Buy</button>")

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_report_names_the_main_button_and_the_better_variant(cli):
    pages = (
        write_landing_page("a.html", FAINT, text="Try it for free"),
        write_landing_page("b.html"),
    )
    result = cli("report", *pages, "-o", "r.html", "--json", "--min-share", "main button=0")
    (comparison,) = json.loads(result.stdout)["comparisons"]
    assert (result.exit_code, comparison["winner"]) == (0, "b.html")
    headline = "b.html gives the main button, “Try it for free / Start free trial”, more attention"
    assert headline in Path("r.html").read_text("utf-8")
    assert comparison["regions"][0]["differences"][0]["range"][0] > 0


def test_page_shifted_by_8_pixels_is_no_difference_at_each_viewport(run_json):
    pages = write_landing_page("a.html"), write_landing_page("b.html", shift=8)
    report = run_json(*pages, "--viewport", "1440x900", "--viewport", "800x706")
    assert [c["images"] for c in report["comparisons"]] == [
        [f"{page}#{viewport}" for page in pages] for viewport in ("1440x900", "800x706")
    ]
    for comparison in report["comparisons"]:
        assert comparison["headline"].startswith("No difference")
        verdicts = [d["verdict"] for row in comparison["regions"] for d in row["differences"]]
        assert verdicts == ["no difference"] * 4


def test_visible_elements_are_named_by_their_text(browser):
    elements = {e["name"]: e for e in capture_html(browser, ELEMENTS_PAGE).elements}
    assert {name: element["kind"] for name, element in elements.items()} == {
        "A heading": "heading",
        "Logo": "link",
        "<script>alert(1)</script>": "link",
        "Styled link": "button",
        "Send": "button",
        "Email": "field",
        "Chart": "image",
        "Offer": "region",
        "Shadow": "button",
    }
    assert elements["Offer"]["box"] == [30, 300, 200, 80]
    assert elements["A heading"]["box"][2] < 200  # The text, not its 1440 px block.


def test_very_long_page_is_captured_to_its_end_with_content_that_appears_on_scroll(browser):
    capture = capture_html(
        browser,
        """<!doctype html><body style="margin:0"><div style="height:19900px"></div>
        <div id=end data-eyecatch=End
          style="height:100px;background:red;opacity:0;transition:9s"></div>
        <script>new IntersectionObserver(([entry]) => {
          if (entry.isIntersecting) end.style.opacity = 1 }).observe(end)</script>""",
    )
    image = open_image(capture.screenshot)
    assert (image.size, capture.elements[0]["box"]) == ((1440, 20_000), [0, 19_900, 1440, 100])
    np.testing.assert_array_equal(image.to_array(Size(14, 2000))[-5, 7], (255, 0, 0))


def test_page_over_the_height_limit_raises(browser):
    with pytest.raises(InputError, match="the limit is 50,000"):
        capture_html(browser, "<div style='height:9000000px'></div>")


def test_urls_that_fail_are_named_and_the_rest_are_reported(cli, origin):
    urls = (
        f"http://user:secret@{origin}/ok?token=secret",
        f"http://{origin}/busy",
        f"http://{origin}/dropped",
    )
    result = cli("report", *urls, "missing.html", "-o", "r.html", "-m", "sr")
    assert result.exit_code == 1
    for message in (
        "/busy: the server answered HTTP 503",
        "/dropped: cannot load the page: net::ERR_EMPTY_RESPONSE",
        "missing.html: no such file",
        "analyzed without missing.css",
    ):
        assert message in result.stderr
    page = Path("r.html").read_text("utf-8")
    assert (f"{origin}/ok" in page, "Buy" in page, "secret" in page) == (True, True, False)
