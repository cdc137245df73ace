"""The application on a listening socket, in one process or several."""

import ipaddress
import os
import socket
import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any, override

import numpy as np
import uvicorn
from fastapi import FastAPI
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.supervisors import Multiprocess

from eyecatch.errors import InputError
from eyecatch.service.app import create_app
from eyecatch.service.capacity import Limits
from eyecatch.service.monitoring import METRICS_DIRECTORY_VARIABLE
from eyecatch.service.protocol import HeaderLimitProtocol
from eyecatch.thumbnails import make_thumbnails

_SHUTDOWN_TIMEOUT = 5
_WORKER_PING_TIMEOUT = 60  # A worker is silent while it imports, which is slow on a busy machine.


class Server:
    """A server that binds on construction, so that ``url`` is known even for port 0.

    ``options`` are those of ``create_app``.
    """

    def __init__(
        self,
        host: str,
        port: int,
        limits: Limits,
        *,
        workers: int = 1,
        allowed_hosts: Sequence[str] = (),
        **options: Any,
    ) -> None:
        # Raise for an invalid option here, rather than in every worker.
        create_app(limits, allowed_hosts=allowed_hosts, **options)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, TypeError) as error:
            raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
        # Nagle's algorithm would delay a small body by about 40 ms after its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = self._socket.getsockname()[:2]
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self.is_local = ipaddress.ip_address(address).is_loopback
        allowed_hosts = allowed_hosts or ([] if self.is_local else ["*"])
        config = uvicorn.Config(
            partial(_create_warm_app, limits, allowed_hosts=allowed_hosts, **options),
            factory=True,
            http=partial(HeaderLimitProtocol, header_seconds=limits.header_seconds),  # type: ignore[arg-type]
            ws="none",
            workers=workers,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT,
            timeout_worker_healthcheck=_WORKER_PING_TIMEOUT,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until interrupted. Several workers need the main thread, for its signals."""
        with self._socket:
            if self._server.config.workers == 1:
                self._server.run([self._socket])
                return
            with tempfile.TemporaryDirectory(prefix="eyecatch-metrics-") as metrics_directory:
                os.environ[METRICS_DIRECTORY_VARIABLE] = metrics_directory
                try:
                    _Supervisor(self._server.config, [self._socket]).run()
                finally:
                    del os.environ[METRICS_DIRECTORY_VARIABLE]

    def stop(self) -> None:
        """Make ``run`` return, where it serves with one worker in another thread."""
        self._server.should_exit = True


class _Supervisor(Multiprocess):
    """uvicorn's supervisor, which also removes a crashed worker's requests from the gauges."""

    @override
    def keep_subprocess_alive(self) -> None:
        previous_ids = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for process_id in previous_ids - {process.pid for process in self.processes}:
            mark_process_dead(process_id)  # type: ignore[no-untyped-call]


def _create_warm_app(limits: Limits, **options: Any) -> FastAPI:
    """Create the application with the default model loaded, so that healthy means ready."""
    make_thumbnails(np.eye(64, dtype=np.uint8) * 255, [(16, 8)])
    return create_app(limits, **options)
