"""Rasterization of PDF and SVG files. Neither can read another file or the network."""

import math
from pathlib import Path

from eyecatch._shared.types import Size
from eyecatch.errors import InputError, require_extra
from eyecatch.io.encode import encode_image

MAX_PIXELS = 100_000_000
_MIN_LONGER_SIDE = 1440


def render_pdf(path: Path, max_page_count: int) -> list[tuple[bytes, float]]:
    """Return each page as a PNG, with its scale in pixels per point. Scripts are not run."""
    with require_extra("documents"):
        import pypdfium2

    try:
        with pypdfium2.PdfDocument(path.read_bytes()) as document:
            if len(document) > max_page_count:
                raise InputError(f"it has {len(document)} pages; the limit is {max_page_count}")
            pages: list[tuple[bytes, float]] = []
            for page in document:
                scale = _choose_scale(*page.get_size())
                image = page.render(scale=scale).to_pil()
                pages.append((encode_image(image, "png", fast=True), scale))
            return pages
    except pypdfium2.PdfiumError as error:
        raise InputError(f"cannot read the PDF: {error}") from error


def render_svg(path: Path) -> tuple[bytes, float]:
    """Return the drawing as a PNG on white, with its scale in pixels per SVG pixel."""
    import pyvips

    # From a buffer, librsvg has no base URL, and so resolves only `data:` references.
    content = path.read_bytes()
    try:
        header = pyvips.Image.svgload_buffer(content)
        scale = _choose_scale(header.width, header.height)
        drawing = pyvips.Image.svgload_buffer(content, scale=scale).flatten(background=255)
        return drawing.pngsave_buffer(compression=1), scale
    except pyvips.Error as error:
        raise InputError(f"cannot read the SVG: {error.detail.strip() or error.message}") from None


def _choose_scale(width: float, height: float) -> int:
    """Return the smallest integer scale at which small text is legible to the detectors."""
    scale = math.ceil(_MIN_LONGER_SIDE / max(width, height, 1))
    if math.prod(size := Size(round(width), round(height)).scaled(scale)) > MAX_PIXELS:
        raise InputError(f"{size.width}x{size.height} is over the limit of {MAX_PIXELS:,} pixels")
    return scale
