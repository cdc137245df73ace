"""Uncached GET crops a second on two cores, beside thumbor. Needs Linux, and uv for thumbor."""

import io
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from PIL import Image

from benchmarks.harness import format_table, list_test_photos
from benchmarks.service.servers import RunningServer, start_eyecatch

THUMBOR = "thumbor[opencv]==7.8.0"
CORE_COUNT, CLIENT_COUNT = 2, 8
WIDTH, HEIGHT, QUALITY = 320, 180, 85
STARTUP_TIMEOUT = 300  # The first run installs thumbor.
DETECTORS = {
    "thumbor, smart: faces, then features": ["face_detector", "feature_detector"],
    "thumbor, smart: features only": ["feature_detector"],
    "thumbor, a center crop": [],
}


@contextmanager
def start_thumbor(root: Path, detectors: Sequence[str]) -> Iterator[RunningServer]:
    """Run thumbor in an environment of its own, with its file loader and no cache."""
    settings = {
        "LOADER": "thumbor.loaders.file_loader",
        "FILE_LOADER_ROOT_PATH": str(root),
        "STORAGE": "thumbor.storages.no_storage",
        "DETECTORS": [f"thumbor.detectors.{name}" for name in detectors],
        "QUALITY": QUALITY,
        "PROGRESSIVE_JPEG": False,  # As eyecatch's. It is also the faster setting.
        "ALLOW_UNSAFE_URL": True,
    }
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "thumbor.conf")
        config_path.write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
        command = ["uv", "tool", "run", "--python", sys.executable, "--from", THUMBOR, "thumbor"]
        command += ["--ip", "127.0.0.1", "--port", str(port), "--conf", str(config_path)]
        command += ["--processes", str(CORE_COUNT), "--log-level", "error"]
        # The processes fill the cores already, so OpenCV's own threads would only contend.
        environment = {**os.environ, "OPENCV_FOR_THREADS_NUM": "1", "PYTHONPATH": ""}
        with subprocess.Popen(command, env=environment, process_group=0) as process:
            try:
                server = RunningServer(port, process.pid)
                wait_until_listening(server, process)
                yield server
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def wait_until_listening(server: RunningServer, process: subprocess.Popen) -> None:
    deadline = time.monotonic() + STARTUP_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError):
            server.send_request("/healthcheck")
            return
        time.sleep(0.2)
    raise RuntimeError(f"thumbor did not listen on port {server.port}")


def measure_round(server: RunningServer, urls: Sequence[str]) -> tuple[float, float, float]:
    """Return crops a second, the server's CPU milliseconds per crop, and kilobytes per crop."""
    cpu_seconds, start_time = server.read_cpu_seconds(), time.perf_counter()
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        responses = list(pool.map(server.send_request, urls))
    seconds, cpu_seconds = time.perf_counter() - start_time, server.read_cpu_seconds() - cpu_seconds
    for url, (status, content) in zip(urls, responses, strict=True):
        if status != 200 or Image.open(io.BytesIO(content), formats=["JPEG"]).size != (
            WIDTH,
            HEIGHT,
        ):
            raise AssertionError(f"{url}: status {status}, or not a {WIDTH}x{HEIGHT} JPEG")
    kilobytes = statistics.mean(len(content) for _, content in responses) / 1000
    return len(urls) / seconds, 1000 * cpu_seconds / len(urls), kilobytes


def run(data: Path, round_count: int = 3, photo_count: int = 100) -> dict[str, str]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORE_COUNT])  # Children inherit it.
    paths = [Path(path) for path in list_test_photos(data)[:photo_count]]
    root, size = paths[0].parent, f"{WIDTH}x{HEIGHT}"
    with ExitStack() as stack:
        server = stack.enter_context(start_eyecatch("--root", root, "--workers", CORE_COUNT))
        urls = [f"/images/{path.name}?size={size}&quality={QUALITY}" for path in paths]
        targets = {"eyecatch": (server, urls)}
        for name, detectors in DETECTORS.items():
            server = stack.enter_context(start_thumbor(root, detectors))
            prefix = f"/unsafe/{size}/smart" if detectors else f"/unsafe/{size}"
            targets[name] = (server, [f"{prefix}/{path.name}" for path in paths])
        # The servers take turns within a round, and the first round is the warm-up.
        rounds = [
            {name: measure_round(*target) for name, target in targets.items()}
            for _ in range(1 + round_count)
        ][1:]
    medians = {
        name: [
            statistics.median(column) for column in zip(*(row[name] for row in rounds), strict=True)
        ]
        for name in targets
    }
    rows = [
        [
            name,
            f"{rate:.0f}",
            f"{medians['eyecatch'][0] / rate:.1f}x",
            f"{cpu:.1f} ms",
            f"{kilobytes:.1f} kB",
        ]
        for name, (rate, cpu, kilobytes) in medians.items()
    ]
    headers = ["server", "crops a second", "eyecatch's speed over it", "CPU per crop", "mean file"]
    return {"serve-thumbor": format_table(headers, rows)}
