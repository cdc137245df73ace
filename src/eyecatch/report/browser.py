"""Chromium, through Playwright: screenshots of web pages with their elements, and PDF output."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from eyecatch._shared.types import Size
from eyecatch.errors import InputError, MissingExtraError, OutputError, require_extra

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page, Playwright, Request

MAX_PAGE_HEIGHT = 50_000
TIMEOUT_MS = 30_000
_IDLE_TIMEOUT_MS = 3_000
_EXECUTABLES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_MACOS_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_WINDOWS_CHROME = r"C:\Program Files\Google\Chrome\Application\chrome.exe"
_ARGUMENTS = (
    *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
    *("--disable-gpu", "--disable-lcd-text", "--force-color-profile=srgb"),
)
_VISIBLE_RESOURCES = ("stylesheet", "image", "font", "script")
# Scrolling triggers lazy loading and content that fades in when it enters the viewport.
_SCROLL_THROUGH_PAGE = """async (maxHeight) => {
  for (const image of document.images) image.loading = "eager";
  for (let top = innerHeight; top < Math.min(document.documentElement.scrollHeight, maxHeight);
       top += innerHeight) {
    scrollTo({ top, behavior: "instant" });
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  }
  scrollTo({ top: 0, behavior: "instant" });
  return true;
}"""
_IS_PAGE_READY = """() => {
  for (const animation of document.getAnimations()) {
    if (Number.isFinite(animation.effect?.getComputedTiming().endTime)) {
      try { animation.finish(); } catch {}
    }
  }
  return document.fonts.status === "loaded" && [...document.images].every((i) => i.complete);
}"""


class PageCapture(NamedTuple):
    """A full-page PNG, the output of ``find_elements.js``, and the URLs that failed to load."""

    screenshot: bytes
    elements: list[dict[str, Any]]
    failed_urls: list[str]


def run_in_browser[T](task: Callable[[Browser], T]) -> T:
    """Return ``task(browser)`` for a new headless Chromium.

    The task runs in its own thread, since Playwright cannot share one with a running event loop,
    such as a notebook's.
    """
    with require_extra("browser"):
        from playwright.sync_api import sync_playwright

    def run_task() -> T:
        with sync_playwright() as playwright, _launch_chromium(playwright) as browser:
            return task(browser)

    with ThreadPoolExecutor(1) as executor:
        return executor.submit(run_task).result()


def capture_page(browser: Browser, url: str, viewport: Size) -> PageCapture:
    """Load ``url`` in a fresh profile at ``viewport``. Raise `InputError` if it does not load."""
    from playwright.sync_api import Error

    try:
        # The page's content security policy would block the scripts that measure it.
        with browser.new_context(
            viewport={"width": viewport.width, "height": viewport.height},
            reduced_motion="reduce",
            accept_downloads=False,
            bypass_csp=True,
        ) as context:
            context.set_default_timeout(TIMEOUT_MS)
            return _load_and_capture(context.new_page(), url, viewport)
    except Error as error:
        cause = error.message.splitlines()[0].partition(": ")[2].partition(" at ")[0]
        raise InputError(f"cannot load the page: {cause or error.name}") from None


def convert_to_pdf(html: bytes) -> bytes:
    """Print a self-contained HTML page as a tagged A4 PDF."""

    def print_page(browser: Browser) -> bytes:
        from playwright.sync_api import Error

        try:
            page = browser.new_page(offline=True)
            page.set_content(html.decode(), timeout=0)
            return page.pdf(format="A4", print_background=True, tagged=True, outline=True)
        except Error as error:
            raise OutputError(f"cannot print the PDF: {error.message.splitlines()[0]}") from error

    return run_in_browser(print_page)


def _launch_chromium(playwright: Playwright) -> Browser:
    """Launch an installed Chromium or else Playwright's, sandboxed where the system allows it."""
    from playwright.sync_api import Error

    candidates = map(shutil.which, (*_EXECUTABLES, _MACOS_CHROME, _WINDOWS_CHROME))
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for executable in (*filter(None, candidates), None):
        for use_sandbox in (False,) if is_root else (True, False):
            try:
                return playwright.chromium.launch(
                    executable_path=executable, args=_ARGUMENTS, chromium_sandbox=use_sandbox
                )
            except Error as error:
                cause = error.message.splitlines()[0]
    raise MissingExtraError(
        f"cannot start Chromium ({cause}); install it, or run: playwright install chromium"
    )


def _load_and_capture(page: Page, url: str, viewport: Size) -> PageCapture:
    from playwright.sync_api import TimeoutError as BrowserTimeoutError

    failed_urls: list[str] = []

    def record_failure(request: Request) -> None:
        is_canceled = request.failure == "net::ERR_ABORTED"
        if request.resource_type in _VISIBLE_RESOURCES and not is_canceled:
            failed_urls.append(request.url)

    page.on("requestfailed", record_failure)
    page.on(
        "response", lambda reply: record_failure(reply.request) if reply.status >= 400 else None
    )
    response = page.goto(url)
    if response and response.status >= 400:
        raise InputError(f"the server answered HTTP {response.status} {response.status_text}")
    if not url.startswith("file:"):
        with suppress(BrowserTimeoutError):  # Some pages never stop polling.
            page.wait_for_load_state("networkidle", timeout=_IDLE_TIMEOUT_MS)
    # Unlike `evaluate`, `wait_for_function` times out on a page whose script never returns.
    page.wait_for_function(_SCROLL_THROUGH_PAGE, arg=MAX_PAGE_HEIGHT)
    page.wait_for_function(_IS_PAGE_READY)
    script = files("eyecatch.report").joinpath("find_elements.js").read_text("utf-8")
    layout = page.wait_for_function(script[script.index("() =>") :]).json_value()
    height = max(layout["height"], viewport.height)
    if height > MAX_PAGE_HEIGHT:
        raise InputError(f"the page is {height:,} pixels high; the limit is {MAX_PAGE_HEIGHT:,}")
    screenshot = page.screenshot(
        full_page=True,
        clip={"x": 0, "y": 0, "width": viewport.width, "height": height},
        animations="disabled",
    )
    return PageCapture(screenshot, layout["elements"], list(dict.fromkeys(failed_urls)))
