"""From a report's inputs (images, web pages, PDF and SVG files) to the designs to analyze."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from eyecatch._shared.types import Box, PathLike, Size
from eyecatch.errors import EyecatchError, InputError
from eyecatch.io.discovery import find_inputs
from eyecatch.io.images import ImageSource, open_image
from eyecatch.report import browser, documents

if TYPE_CHECKING:
    from playwright.sync_api import Browser

MAX_DESIGNS = 200
DEFAULT_VIEWPORT = Size(1440, 900)
HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_URL = re.compile(r"https?://", re.IGNORECASE)

type ErrorHandler = Callable[[EyecatchError], object]


class Element(NamedTuple):
    """A box to measure: an element of a page, a detected face or text block, or a user's region."""

    name: str
    box: Box
    kind: str = "region"
    """``region``, ``heading``, ``button``, ``link``, ``image``, ``field``, ``face`` or ``text``."""
    prominence: float = 0
    """Of a button: its area, weighted by the contrast of its fill."""
    is_user_named: bool = False


@dataclass
class Design:
    """One image to analyze: an image file, a PDF page, or a web page at one viewport."""

    source: str
    """The path or URL, without credentials."""
    image: ImageSource
    viewport: Size | None = None
    part: str = ""
    """The PDF page number or the viewport, where a source gives several designs."""
    is_rendered: bool = False
    scale: float = 1
    """Image pixels per unit of the source, in which the user's regions are given."""
    elements: list[Element] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    label: str = ""


def is_web_page(source: str) -> bool:
    """Return whether ``source`` is a URL or the path of an HTML file."""
    return bool(_URL.match(source)) or source.lower().endswith(HTML_SUFFIXES)


def find_sources(inputs: Sequence[PathLike], on_error: ErrorHandler) -> list[str]:
    """Return ``inputs`` in order, with each directory replaced by the images below it."""
    sources: list[str] = []
    for name in [os.fspath(source) for source in inputs]:
        sources += [name] if _URL.match(name) else (i.path for i in find_inputs([name], on_error))
    sources = list(dict.fromkeys(sources))
    _check_design_count(len(sources))
    return sources


def load_designs(
    sources: Sequence[str], viewports: Sequence[Size], on_error: ErrorHandler
) -> list[Design]:
    """Return the labeled designs of all ``sources``. One that fails is passed to ``on_error``."""

    def load_all(chromium: Browser | None) -> list[Design]:
        designs: list[Design] = []
        for source in sources:
            try:
                designs += _load_source(source, viewports, chromium)
            except EyecatchError as error:
                on_error(error.with_traceback(None))
            _check_design_count(len(designs))
        return designs

    designs = browser.run_in_browser(load_all) if any(map(is_web_page, sources)) else load_all(None)
    labels = _make_labels([design.source for design in designs])
    for design in designs:
        design.label = labels[design.source] + (f"#{design.part}" if design.part else "")
    return designs


def remove_credentials(source: str) -> str:
    """Return a URL without its user name and password, or a path unchanged."""
    return re.sub(r"^(https?://)[^/?#]*@", r"\1", source, flags=re.IGNORECASE)


def _check_design_count(count: int) -> None:
    if count > MAX_DESIGNS:
        raise InputError(f"a report holds at most {MAX_DESIGNS} images or pages, not {count}")


def _load_source(source: str, viewports: Sequence[Size], chromium: Browser | None) -> list[Design]:
    name, path = remove_credentials(source), Path(source)
    if not is_web_page(source) and path.suffix.lower() not in (".pdf", ".svg"):
        image = open_image(source)
        image.release()
        return _apply_viewports(partial(Design, name, image), image.size.width, viewports)
    try:
        if not _URL.match(source) and not path.is_file():
            raise InputError("not a regular file" if path.exists() else "no such file")
        if chromium and is_web_page(source):
            viewports = viewports or [DEFAULT_VIEWPORT]
            return [_capture_design(chromium, source, v, len(viewports) > 1) for v in viewports]
        is_svg = path.suffix.lower() == ".svg"
        pages = [documents.render_svg(path)] if is_svg else documents.render_pdf(path, MAX_DESIGNS)
    except (InputError, OSError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
    designs = []
    for number, (png, scale) in enumerate(pages, 1):
        make_design = partial(Design, name, png, is_rendered=True, scale=scale)
        page_number = str(number) if len(pages) > 1 else ""
        designs += _apply_viewports(make_design, open_image(png).size.width, viewports, page_number)
    return designs


def _apply_viewports(
    make_design: Callable[..., Design], width: int, viewports: Sequence[Size], page_number: str = ""
) -> list[Design]:
    """Return a design for each viewport whose width divides ``width``; if none does, for each."""
    matches = [viewport for viewport in viewports if width % viewport.width == 0] or viewports
    if len(matches) < 2:
        return [make_design(viewport=next(iter(matches), None), part=page_number)]
    parts = (f"{page_number}#{v.width}x{v.height}".lstrip("#") for v in matches)
    return [make_design(viewport=v, part=part) for v, part in zip(matches, parts, strict=True)]


def _capture_design(chromium: Browser, source: str, viewport: Size, has_part: bool) -> Design:
    url = source if _URL.match(source) else Path(source).absolute().as_uri()
    capture = browser.capture_page(chromium, url, viewport)
    elements = [
        Element(e["name"], Box(*map(round, e["box"])), e["kind"], e["prominence"], e["is_marked"])
        for e in capture.elements
    ]
    warnings = []
    if names := [PurePath(urlsplit(url).path).name or "/" for url in capture.failed_urls]:
        remainder = f" and {len(names) - 3} more" if len(names) > 3 else ""
        warnings.append(
            f"the page was analyzed without {', '.join(names[:3])}{remainder}, which failed to load"
        )
    part = f"{viewport.width}x{viewport.height}" if has_part else ""
    name = remove_credentials(source)
    return Design(name, capture.screenshot, viewport, part, True, 1, elements, warnings)


def _make_labels(sources: Sequence[str]) -> dict[str, str]:
    """Return the shortest distinct labels: a shared report leaks no directory or needless query."""
    urls = {source: _URL.sub("", source, 1) for source in sources if _URL.match(source)}
    labels = {source: re.split("[?#]", url)[0].rstrip("/") for source, url in urls.items()}
    for candidates in (urls, {source: source for source in urls}):
        if len(set(labels.values())) < len(urls):
            labels = dict(candidates)
    paths = {source: PurePath(source).parts for source in sources if source not in urls}
    depth = 1
    while len({parts[-depth:] for parts in paths.values()}) < len(set(paths.values())):
        depth += 1
    return labels | {
        source: PurePath(*parts[-depth:]).as_posix() for source, parts in paths.items()
    }
