"""A web page and an HTTP API. Needs the ``serve`` extra."""

from eyecatch.errors import require_extra

with require_extra("serve"):
    from eyecatch.service.app import create_app
    from eyecatch.service.capacity import Limits
    from eyecatch.service.server import Server

__all__ = ["Limits", "Server", "create_app"]
