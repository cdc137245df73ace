"""Admission of requests, the pixel budget, and the threads that process images."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from eyecatch.service.monitoring import Metrics

BODY_LIMIT_MESSAGE = "the file is over this server's limit of {:g} MB"


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Resource limits of one server process.

    Memory is bounded by ``requests`` uploads plus ``pixels`` decoded pixels.

    Parameters
    ----------
    upload_bytes
        The largest request body, and the largest file below the root. More gets status 413.
    upload_seconds
        The timeout for an upload to leave the queue (status 503), and then to arrive (408).
    header_seconds
        The timeout for a request's header. It applies to ``eyecatch serve`` only.
    pixels
        The most pixels in one image, in one result, and in all images being processed together.
    requests
        The most uploads held in memory. Further ones wait in the queue, unread.
    queue
        The most requests in progress beyond ``requests``. One more gets status 503.
    threads
        The number of threads that process images.

    Examples
    --------
    >>> from eyecatch.service import Limits
    >>> Limits(upload_bytes=8_000_000).pixels
    64000000
    """

    upload_bytes: int = 32_000_000
    upload_seconds: float = 30
    header_seconds: float = 10
    pixels: int = 64_000_000
    requests: int = 16
    queue: int = 256
    threads: int = min(8, os.process_cpu_count() or 1)


class PixelBudget:
    """A counting semaphore of pixels, for threads. Small images cannot starve a large one."""

    def __init__(self, max_pixels: int) -> None:
        self._max_pixels = self._free_pixels = max_pixels
        self._turnstile, self._released = threading.Lock(), threading.Condition()

    @contextmanager
    def reserve_pixels(self, pixel_count: int) -> Iterator[None]:
        """Block until ``pixel_count`` pixels are free, or raise a 413 if they never can be."""
        if pixel_count > self._max_pixels:
            limit = f"{self._max_pixels / 1e6:g} megapixels"
            raise HTTPException(413, f"{pixel_count:,} pixels is over the limit of {limit}")
        with self._turnstile, self._released:
            self._released.wait_for(lambda: self._free_pixels >= pixel_count)
            self._free_pixels -= pixel_count
        try:
            yield
        finally:
            with self._released:
                self._free_pixels += pixel_count
                self._released.notify()


class Capacity:
    """The queue, upload slots, pixel budget and threads of one event loop."""

    def __init__(self, limits: Limits, metrics: Metrics) -> None:
        self.limits, self._metrics = limits, metrics
        self.budget = PixelBudget(limits.pixels)
        self._executor = ThreadPoolExecutor(limits.threads, "eyecatch")
        self._upload_slots = asyncio.Semaphore(limits.requests)
        self._request_count = 0

    @contextmanager
    def admit_request(self) -> Iterator[None]:
        """Count a request as in progress, or raise a 503 if the queue is full."""
        if self._request_count >= self.limits.requests + self.limits.queue:
            raise _create_overload_error()
        self._request_count += 1
        try:
            with self._metrics.in_progress.track_inprogress():
                yield
        finally:
            self._request_count -= 1

    @asynccontextmanager
    async def acquire_upload_slot(self) -> AsyncIterator[None]:
        """Wait, in order of arrival, for one of ``limits.requests`` slots."""
        try:
            await asyncio.wait_for(self._upload_slots.acquire(), self.limits.upload_seconds)
        except TimeoutError:
            raise _create_overload_error() from None
        try:
            yield
        finally:
            self._upload_slots.release()

    async def run_job[T](self, request: Request, job: Callable[[], T]) -> T:
        """Run ``job`` on a thread, unless the client disconnects before it has started."""
        result = asyncio.get_running_loop().run_in_executor(self._executor, job)
        disconnect = asyncio.create_task(_wait_for_disconnect(request))
        try:
            futures: list[asyncio.Future[Any]] = [result, disconnect]
            await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
            if result.done():
                return result.result()
            raise disconnect.exception() or ClientDisconnect
        finally:
            result.cancel()
            disconnect.cancel()


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _create_overload_error() -> HTTPException:
    return HTTPException(503, "the request queue is full; try again shortly", {"Retry-After": "1"})
