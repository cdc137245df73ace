"""ASGI middleware: host, origin and body size checks, and draining of unread bodies."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eyecatch.errors import InputError
from eyecatch.service.capacity import BODY_LIMIT_MESSAGE

_DEFAULT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOST = r"([a-z\d_.-]+|\[[\da-f:.]+\])"
_HOST_PATTERN = re.compile(rf"\*|(\*\.)?{_HOST}")
_ORIGIN_PATTERN = re.compile(rf"\*|[a-z][a-z\d+.-]*://{_HOST}(:\d+)?")
_IP_LITERAL = re.compile(r"(\d+(\.\d+){3}|\[[\da-f:.]+\])(:\d+)?")
_DRAIN_TIMEOUT = 5


def parse_host(host: str) -> str:
    """Return an allowed host name in lower case, or raise ``InputError`` if it can never match."""
    if not _HOST_PATTERN.fullmatch(host.lower()):
        raise InputError(f"a host is a name without scheme or port, like example.com, not {host!r}")
    return host.lower()


def parse_origin(origin: str) -> str:
    """Return an allowed origin as browsers send it, or raise ``InputError`` if they never do."""
    normalized = origin.lower().removesuffix("/")
    if not _ORIGIN_PATTERN.fullmatch(normalized):
        raise InputError(
            f"an origin is a scheme and a host, like https://example.com, or *; not {origin!r}"
        )
    return normalized.removesuffix(":443" if normalized.startswith("https:") else ":80")


class AccessMiddleware:
    """Reject unknown hosts and origins with 403, apply CORS, and add the default headers."""

    def __init__(self, app: ASGIApp, hosts: Sequence[str], origins: Sequence[str]) -> None:
        self._hosts, self._origins = hosts, origins
        self._app = app
        if origins:
            self._app = CORSMiddleware(
                app,
                allow_origins=origins,
                allow_methods=["*"],
                allow_headers=["*"],
                allow_private_network=True,
                expose_headers=[
                    "Content-Disposition",
                    "ETag",
                    "Retry-After",
                    "X-Crop",
                    "X-Warning",
                ],
            )
        self._host_check = TrustedHostMiddleware(
            _send_nothing, ["localhost", *hosts], www_redirect=False
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        error = await self._find_error(scope, receive) if scope["type"] == "http" else None
        app = JSONResponse({"detail": error}, 403) if error else self._app
        await app(scope, receive, send_with_headers)

    async def _find_error(self, scope: Scope, receive: Receive) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _IP_LITERAL.fullmatch(host):  # DNS rebinding needs a host name.
            # Starlette's plain-text 400 goes to a queue, as the documented response is a JSON 403.
            rejection: asyncio.Queue[Message] = asyncio.Queue()
            await self._host_check(scope, receive, rejection.put)
            if not rejection.empty():
                return f"the host {host!r} is not allowed; see --allow-host"
        if not origin or origin in self._origins or "*" in self._origins:
            return None
        authority = origin.partition("://")[2]
        # Behind a proxy, the page's origin is the public name whatever the Host header says.
        if authority == host or authority.partition(":")[0] in self._hosts:
            return None
        return f"the origin {origin!r} is not allowed; see --allow-origin"


async def _send_nothing(_scope: Scope, _receive: Receive, _send: Send) -> None:
    """The ASGI application behind the host check, which runs if the host is allowed."""


class BodyLimitMiddleware:
    """Starlette's body limit, with a JSON error that names the limit in place of its plain text."""

    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app = RequestBodyLimitMiddleware(app, max_bytes)
        self._detail = BODY_LIMIT_MESSAGE.format(max_bytes / 1e6)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_replaced = False

        async def send_response(message: Message) -> None:
            nonlocal is_replaced
            if message.get("status") == 413 and "text" in Headers(scope=message)["content-type"]:
                is_replaced = True
                await JSONResponse({"detail": self._detail}, 413)(scope, receive, send)
            elif not is_replaced:
                await send(message)

        await self._app(scope, receive, send_response)


@dataclass
class DrainBodyMiddleware:
    """Read and discard the rest of the request body before completing an early response.

    Closing a socket with unread data resets the connection, and the client loses the response.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        has_body = "content-length" in headers or "transfer-encoding" in headers

        async def receive_body() -> Message:
            nonlocal has_body
            message = await receive()
            has_body = message.get("more_body", False)
            return message

        async def send_then_drain(message: Message) -> None:
            if has_body and message["type"].endswith(".body") and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_DRAIN_TIMEOUT):
                        while has_body:
                            await receive_body()
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, receive_body, send_then_drain)
