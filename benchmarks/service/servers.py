"""Starting servers on loopback, sending them requests, and reading their resource use."""

import http.client
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple


class RunningServer(NamedTuple):
    port: int
    process_id: int

    def send_request(self, url: str, body: bytes | None = None) -> tuple[int, bytes]:
        """GET ``url``, or POST ``body`` to it, on a new connection. Return status and content."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", url, body)
            response = connection.getresponse()
            return response.status, response.read()

    def list_process_ids(self) -> list[int]:
        """Return the server's process and all its descendants. Needs Linux."""
        process_ids = [self.process_id]
        for parent_id in process_ids:
            for path in Path(f"/proc/{parent_id}/task").glob("*/children"):
                process_ids.extend(map(int, path.read_text().split()))
        return process_ids

    def read_resident_megabytes(self) -> float:
        return self._sum_stat_fields(24) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def read_cpu_seconds(self) -> float:
        return self._sum_stat_fields(14, 15) / os.sysconf("SC_CLK_TCK")

    def _sum_stat_fields(self, *field_numbers: int) -> int:
        """Sum fields of ``/proc/PID/stat``, numbered as in proc(5), over the processes."""
        texts = (Path(f"/proc/{pid}/stat").read_text() for pid in self.list_process_ids())
        rows = [text.rpartition(")")[2].split() for text in texts]
        return sum(int(row[number - 3]) for row in rows for number in field_numbers)


@contextmanager
def start_eyecatch(*options: object) -> Iterator[RunningServer]:
    """Run ``eyecatch serve`` with ``options`` on a free loopback port."""
    command = [sys.executable, "-m", "eyecatch", "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().split()[2]
            yield RunningServer(int(url.rpartition(b":")[2]), process.pid)
        finally:
            process.terminate()
