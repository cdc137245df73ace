"""Connections and processes, on the test's own loopback server."""

import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from eyecatch.service import Limits

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="processes are read from /proc")


def open_socket(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)


def read_until_closed(connection):
    with connection.makefile("rb") as file:
        return file.read()


def test_incomplete_header_times_out(serve):
    client = serve(Limits(header_seconds=0.3))
    client.get("/healthz")
    with (
        open_socket(client) as silent,
        open_socket(client) as partial,
        open_socket(client) as reused,
    ):
        partial.sendall(b"GET /healthz HTTP/1.1\r\nHost: local")
        reused.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\nGET /heal")
        assert read_until_closed(silent) == b""
        assert read_until_closed(partial).endswith(b'{"detail": "the header took over 0.3 s"}')
        responses = read_until_closed(reused)
        assert responses.startswith(b"HTTP/1.1 200")
        assert b"HTTP/1.1 408" in responses


def test_header_timeout_does_not_apply_to_the_body(serve, jpeg):
    client = serve(Limits(header_seconds=0.2))
    with closing(HTTPConnection(client.base_url.host, client.base_url.port)) as connection:
        chunks = (time.sleep(0.2) or chunk for chunk in (jpeg[:99], jpeg[99:]))
        connection.request("POST", "/api/regions", chunks)
        assert connection.getresponse().status == 200


def test_oversized_header_closes_the_connection(serve):
    with open_socket(serve()) as connection, suppress(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"a" * 1_000_000)
        assert read_until_closed(connection).startswith(b"HTTP/1.1 431")


def test_invalid_options_are_reported_before_serving(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        cases = [
            ([], "cannot listen on 127.0.0.1"),
            (["--allow-origin", "shop.test"], "an origin is a scheme and a host"),
            (["--max-age", 5], "applies to --root only"),
        ]
        for options, cause in cases:
            result = cli("serve", "--port", port, *options)
            assert result.exit_code
            assert cause in result.stderr


@needs_linux
def test_metrics_sum_over_workers_and_survive_a_crash(photo, monkeypatch, read_metric, wait_until):
    monkeypatch.syspath_prepend(photo.parents[1])
    from benchmarks.service.servers import start_eyecatch

    with start_eyecatch("--workers", 2, "--root", photo.parent) as server:
        url = f"/images/{photo.name}?size=64x48"

        def get_metric(name, **labels):
            return read_metric(server.send_request("/metrics")[1].decode(), name, **labels)

        assert server.send_request(url)[0] == 200
        workers = server.list_process_ids()[-2:]  # After the supervisor and its resource tracker.
        # With one worker stopped, every connection goes to the other.
        for stopped_worker in workers:
            os.kill(stopped_worker, signal.SIGSTOP)
            try:
                with ThreadPoolExecutor(32) as pool:
                    assert {status for status, _ in pool.map(server.send_request, [url] * 32)} == {
                        200
                    }
                stalled_upload = HTTPConnection("127.0.0.1", server.port)
                if stopped_worker == workers[1]:
                    stalled_upload.request("POST", "/api/regions", headers={"Content-Length": "9"})
                    wait_until(lambda: get_metric("requests_in_progress") == 1)
            finally:
                os.kill(stopped_worker, signal.SIGCONT)
        with closing(stalled_upload):
            os.kill(workers[0], signal.SIGKILL)
            wait_until(lambda: workers[0] not in server.list_process_ids())
            wait_until(lambda: get_metric("requests_in_progress") == 0)
        assert get_metric("requests_total", route="/images/{path:path}", status="200") == 65
        assert get_metric("request_duration_seconds_count", route="/images/{path:path}") == 65
    with pytest.raises(ProcessLookupError):
        os.kill(workers[1], 0)
