"""Self-contained HTML pages from autoescaped Jinja templates."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import jinja2


def render_html(template: str, filters: Mapping[str, Callable[..., Any]], **context: Any) -> bytes:
    """Render ``template``, a path below the package, as UTF-8.

    Besides ``filters``, it can use ``data_url`` on the bytes of a JPEG.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eyecatch", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_url": _encode_data_url, **filters}
    return environment.get_template(template).render(context).encode("utf-8", "replace")


def _encode_data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
