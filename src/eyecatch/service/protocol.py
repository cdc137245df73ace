"""uvicorn's HTTP/1.1 protocol, with the limits on a request's header that it lacks."""

import asyncio
import json
from http import HTTPStatus
from typing import Any, override

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEADER_BYTES = 65_536


class HeaderLimitProtocol(HttpToolsProtocol):
    """Close a connection whose next header is not complete within ``header_seconds``."""

    def __init__(self, *args: Any, header_seconds: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._header_seconds = header_seconds
        self._header_timer: asyncio.TimerHandle | None = None
        self._header_bytes: int | None = None  # None unless a header has begun and not ended.

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._header_timer:
            self._header_timer.cancel()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        previous_bytes = self._header_bytes
        super().data_received(data)
        if previous_bytes is not None and self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > _MAX_HEADER_BYTES:
                self._close_if_idle(431, f"the header is over {_MAX_HEADER_BYTES:,} bytes")

    @override
    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0

    @override
    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    @override
    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._restart_timer()

    def _restart_timer(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()
        detail = f"the header took over {self._header_seconds:g} s"
        self._header_timer = self.loop.call_later(
            self._header_seconds, self._close_if_idle, 408, detail
        )

    def _close_if_idle(self, status: int, detail: str) -> None:
        """Close the connection, with an error if a header has begun, unless a response is due."""
        if self.transport.is_closing() or (self.cycle and not self.cycle.response_complete):
            return
        if self._header_bytes is not None:
            body = json.dumps({"detail": detail})
            self.transport.write(
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
                f"{body}".encode()
            )
        self.transport.close()
