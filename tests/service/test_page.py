"""The page, in headless Chromium."""

import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

import eyecatch
from eyecatch.service import routes

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture
def open_page(browser, serve):
    """`open_page(path, **device)` opens the page and an image. A script error fails the test."""
    home, contexts, urls, errors = str(serve().base_url), [], [], []
    expect.set_options(timeout=30_000)

    def open_image_in_page(path=None, **device):
        contexts.append(browser.new_context(**(device or DESKTOP)))
        page = contexts[-1].new_page()
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(home)
        if path:
            choose_file(page, "Open an image", path)
        return page

    yield open_image_in_page
    for context in contexts:
        context.close()
    assert not errors
    assert all(url.removeprefix("blob:").startswith(home) for url in urls)


@pytest.fixture
def image_path(tmp_path, jpeg):
    (tmp_path / "a.jpg").write_bytes(jpeg)
    return tmp_path / "a.jpg"


@pytest.fixture
def long_page_path(tmp_path, scene):
    page = Image.new("RGB", (1440, 3600))
    for top in range(0, 3600, 900):
        page.paste(scene((1440, 900)), (0, top))
    page.save(tmp_path / "long.jpg")
    return tmp_path / "long.jpg"


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def choose_file(page, button_name, path):
    with page.expect_file_chooser() as chooser:
        click_button(page, button_name)
    chooser.value.set_files(path)
    expect(page.get_by_role("heading", name=path.name)).to_be_visible()
    wait_until_idle(page)


def wait_until_idle(page):
    expect(page.locator("#status")).to_have_text("Saved in this browser")


def download_file(page, button_name, directory):
    with page.expect_download() as download:
        click_button(page, button_name)
    download.value.save_as(path := directory / download.value.suggested_filename)
    return path


def get_box(page, index=0):
    fields = page.locator(".box-editor").nth(index).get_by_role("spinbutton")
    return [int(field.input_value()) for field in fields.all()]


def type_box(page, box, index=0):
    for field, value in zip(
        page.locator(".box-editor").nth(index).get_by_role("spinbutton").all(), box, strict=True
    ):
        field.fill(str(value))
        field.press("Enter")


def to_page_point(page, x, y, image_width=320):
    stage = page.locator(".stage").first.bounding_box()
    scale = stage["width"] / image_width
    return stage["x"] + x * scale, stage["y"] + y * scale


def drag_mouse(page, start, end):
    page.mouse.move(*to_page_point(page, *start))
    page.mouse.down()
    page.mouse.move(*to_page_point(page, *end), steps=3)
    page.mouse.up()


def drag_finger(page, x, y, dx, dy):
    session = page.context.new_cdp_session(page)
    for step in (0, 1, 2, 3, 4, 4):
        point = {"x": x + dx * step / 4, "y": y + dy * step / 4}
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
        session.send("Input.dispatchTouchEvent", event)
    page.wait_for_timeout(150)  # The finger rests, so that no fling follows.
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def assert_share(cell, expected_share):
    text = cell.locator("b").inner_text()
    tolerance = 0.051 if expected_share > 0.01 else 0.011
    assert float(text.strip("<%")) == pytest.approx(100 * expected_share, abs=tolerance)


def test_mouse_draws_moves_and_resizes_a_region(open_page, image_path, monkeypatch):
    build_analysis = routes._build_analysis
    detections = {"faces": [(10, 150, 30, 40)], "text": [(60, 200, 90, 20)]}
    monkeypatch.setattr(
        routes, "_build_analysis", lambda *args: build_analysis(*args).model_copy(update=detections)
    )
    page = open_page(image_path)
    drag_mouse(page, (160, 60), (330, 120))
    assert get_box(page) == [160, 60, 160, 60]
    drag_mouse(page, (200, 90), (180, 110))
    assert get_box(page) == [140, 80, 160, 60]
    drag_mouse(page, (140, 80), (100, 50))
    assert get_box(page) == [100, 50, 200, 90]
    page.mouse.click(*to_page_point(page, 20, 200), button="right")
    assert get_box(page) == [100, 50, 200, 90]
    for model in ("center", "gaze"):
        page.select_option("#model", model)
        wait_until_idle(page)
        expected_share = eyecatch.predict(image_path, model).share((100, 50, 200, 90))
        assert_share(page.locator("#region-rows td").nth(1), expected_share)
    click_button(page, "Undo")
    assert get_box(page) == [140, 80, 160, 60]
    page.locator("#spots button").first.click()
    assert get_box(page) == list(eyecatch.predict(image_path).regions()[0].box)
    for _ in range(2):
        click_button(page, "Find faces and text")
    expect(page.locator(".tag span")).to_have_text(["Region 1", "Hot spot 1", "Face 1", "Text 1"])
    expect(page.get_by_role("group", name="Legend")).to_contain_text("More attention")


def test_keyboard_alone_makes_changes_names_and_deletes_a_region(open_page, image_path):
    page = open_page(image_path)
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.id") == "add-region":
            break
    page.keyboard.press("Enter")
    expect(page.locator(".region")).to_be_focused()
    x, y, width, height = get_box(page)
    for key in ("ArrowRight", "Shift+ArrowUp", "Control+ArrowLeft", "Control+Shift+ArrowDown"):
        page.keyboard.press(key)
    assert get_box(page) == [x + 1, y - 10, width - 1, height + 10]
    page.keyboard.press("Enter")
    page.keyboard.type("Buy now")
    expect(page.locator(".region")).to_contain_text("Buy now")
    type_box(page, [300, 10, 999, 0])
    assert get_box(page) == [300, 10, 20, 1]
    page.locator(".region").press("Delete")
    expect(page.locator(".region")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(page.locator(".region")).to_contain_text("Buy now")


def test_two_variants_survive_a_reload_and_export(
    open_page, image_path, scene, tmp_path, cli, find_axe_violations
):
    second_path, name = tmp_path / "<img src=x onerror=alert(1)>.jpg", "<b>Buy</b>"
    scene(subject=(0.25, 0.5)).save(second_path)
    boxes = [[200, 80, 80, 80], [10, 20, 80, 80]]
    page = open_page()
    expect(page.get_by_role("button", name="Open an image")).to_be_visible()
    assert find_axe_violations(page) == []
    choose_file(page, "Open an image", image_path)
    click_button(page, "Add region")
    page.get_by_label("Region name").fill(name)
    type_box(page, boxes[0])
    choose_file(page, "Compare variant", second_path)
    assert get_box(page, 1) == boxes[0]
    type_box(page, boxes[1], 1)
    wait_until_idle(page)

    page.reload()
    expect(page.locator(".file-name")).to_have_text([image_path.name, second_path.name])
    expect(page.locator(".tag span")).to_have_text([name, name])
    wait_until_idle(page)
    first_pane, second_pane = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert (first_pane["y"], first_pane["x"] + first_pane["width"]) == (
        second_pane["y"],
        second_pane["x"],
    )
    paths, cells = [image_path, second_path], page.locator("#region-rows td")
    shares = [eyecatch.predict(path).share(box) for path, box in zip(paths, boxes, strict=True)]
    assert_share(cells.nth(1), shares[0])
    assert_share(cells.nth(2), shares[1])
    expect(cells.nth(3)).to_contain_text(f"\N{MINUS SIGN}{100 * (shares[0] - shares[1]):.1f}")
    page.get_by_label("Region name").click()
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        assert find_axe_violations(page) == []

    regions_path = download_file(page, "Export regions", tmp_path)
    regions = [
        {"name": name, "box": box, "image": path.name}
        for path, box in zip(paths, boxes, strict=True)
    ]
    assert json.loads(regions_path.read_text()) == {"version": 1, "regions": regions}
    assert (
        cli("report", *paths, "--regions", regions_path, "-o", tmp_path / "r.html").exit_code == 0
    )
    report = download_file(page, "Export report", tmp_path).read_text("utf-8")
    assert "&lt;b&gt;Buy&lt;/b&gt;" in report
    assert "<img src=x" not in report

    click_button(page, "Start over")
    expect(page.get_by_role("button", name="Open an image")).to_be_visible()
    page.reload()
    expect(page.get_by_role("button", name="Open an image")).to_be_visible()


def test_long_page_fills_the_pane_and_shares_are_of_their_screen(
    open_page, long_page_path, monkeypatch
):
    def predict_as_long_page(image, model, viewport):
        return eyecatch.predict(image, model, viewport=viewport or "1440x900")

    monkeypatch.setattr(routes, "predict", predict_as_long_page)
    page = open_page(long_page_path)
    expect(page.locator(".facts")).to_contain_text(
        re.compile(r"4 screens of 1440 . 900 \(assumed\)")
    )
    expect(page.locator(".view")).to_have_js_property("naturalWidth", 1440)
    width = page.locator(".stage").bounding_box()["width"]
    assert width > 0.9 * page.locator(".pane").bounding_box()["width"]
    click_button(page, "Zoom in")
    assert page.locator(".stage").bounding_box()["width"] == pytest.approx(width * 2**0.5, abs=1)
    page.locator(".scroller").evaluate("element => element.scrollTop = element.scrollHeight")
    click_button(page, "Add region")
    cell = page.locator("#region-rows td").nth(1)
    expect(cell).to_contain_text("of screen 4")
    expect(cell).to_be_in_viewport()
    page.get_by_label("Viewport").fill("1440x1800")
    page.get_by_label("Viewport").press("Enter")
    expect(cell).to_contain_text("of screen 2")
    second_screen = eyecatch.predict(long_page_path, viewport="1440x1800").screens[1]
    assert_share(cell, second_screen.region(get_box(page)).share)


def test_phone_scrolls_over_the_image_and_edits_by_touch(
    open_page, long_page_path, find_axe_violations
):
    page = open_page(long_page_path, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    drag_finger(page, 195, 600, 0, -200)
    assert page.evaluate("scrollY") > 100
    expect(page.locator(".region")).to_have_count(0)
    page.locator("#quick-add").tap()
    page.locator("#deselect").tap()
    page.locator(".region").tap()
    x, y, width, height = get_box(page)
    scale = 1440 / page.locator(".stage").bounding_box()["width"]
    drag_finger(page, *to_page_point(page, x + width / 2, y + height / 2, 1440), 40, 60)
    assert get_box(page) == pytest.approx([x + 40 * scale, y + 60 * scale, width, height], abs=2)
    x, y, *_ = get_box(page)
    drag_finger(page, *to_page_point(page, x + width + 30, y + height + 30, 1440), 30, 30)
    assert get_box(page) == pytest.approx([x, y, width + 30 * scale, height + 30 * scale], abs=2)
    expect(page.locator("#selection-summary")).to_contain_text("%")
    expect(page.locator("#selection-summary")).to_be_in_viewport()
    assert find_axe_violations(page) == []


def test_crops_take_aspects_and_always_belong_to_the_open_image(
    open_page, image_path, scene, tmp_path, find_axe_violations
):
    page = open_page(image_path)
    scene(seed=1).save(image_path, quality=20)  # The open file is saved again.
    page.get_by_label("Crops").check()
    for shape in ("600x600", "1200x630", "720x1280", "1500x500"):
        click_button(page, f"Remove {shape}")
    for shape in ("16:9", "<b>", *(f"{width}x40" for width in range(41, 49))):
        page.get_by_label("Size or aspect").fill(shape)
        click_button(page, "Add size")
    wait_until_idle(page)
    expect(page.locator("figure", has_text="<b>")).to_contain_text("an aspect is")
    expect(page.get_by_role("alert")).to_be_hidden()
    assert find_axe_violations(page) == []
    with Image.open(download_file(page, "Download 16:9", tmp_path)) as crop:
        assert crop.size == (320, 180)

    held_routes = []
    page.route("**/api/regions*", lambda route: held_routes.append(route))
    scene((160, 120)).save(tmp_path / "b.png")
    page.evaluate(DROP, ["b.png", list((tmp_path / "b.png").read_bytes())])
    expect(page.locator("#status")).to_contain_text("Opening")
    expect(page.get_by_role("button", name="Download 16:9")).to_be_disabled()
    page.unroute("**/api/regions*")  # This lets the held request continue.
    assert download_file(page, "Download 16:9", tmp_path).name == "b-160x90.png"


def test_errors_are_shown_and_retried_without_losing_work(open_page, image_path):
    page = open_page(image_path)
    alert, share = page.get_by_role("alert"), page.locator("#region-rows b").first
    click_button(page, "Add region")
    page.evaluate(DROP, ["<b>notes.txt", list(b"words")])
    expect(alert).to_contain_text("<b>notes.txt: not an image")
    click_button(page, "Dismiss")

    def send_503(route):
        route.fulfill(status=503, headers={"Retry-After": "0"}, body="<h1>A proxy's page</h1>")

    page.route("**/api/analysis*", send_503, times=2)
    page.select_option("#model", "center")
    wait_until_idle(page)
    expect(alert).to_be_hidden()
    failures = {
        "sr": (send_503, "busy"),
        "pft": (lambda route: route.abort("connectionreset"), "connection"),
    }
    for model, (handler, cause) in failures.items():
        page.route("**/api/**", handler)
        page.select_option("#model", model)
        expect(alert).to_contain_text(cause)
        expect(share).to_have_text("\N{EN DASH}")
        page.unroute("**/api/**")
        click_button(page, "Retry")
        expect(share).to_contain_text("%")
        wait_until_idle(page)
        expect(alert).to_be_hidden()
