"""Timing rules that every suite shares: one thread, a warm-up, interleaved rounds, medians."""

import ctypes
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

from PIL import Image
from tabulate import tabulate
from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def time_each(
    jobs: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any], rounds: int = 5
) -> dict[str, float]:
    """Each job's milliseconds per input: the median over rounds of the mean over inputs.

    Jobs are interleaved within a round, so that other load affects them equally.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    with threadpool_limits(1), patch.dict(os.environ, OMP_NUM_THREADS="1"):
        for job in jobs.values():
            job(inputs[0])
        for _ in range(rounds):
            for name, job in jobs.items():
                start = time.perf_counter()
                for item in inputs:
                    job(item)
                times[name].append((time.perf_counter() - start) * 1000 / len(inputs))
    return {name: statistics.median(values) for name, values in times.items()}


def time_fresh_then_warm(
    make_jobs: Callable[[], Mapping[str, Callable[[Any], object]]],
    inputs: Sequence[Any],
    rounds: int = 5,
) -> tuple[dict[str, float], dict[str, float]]:
    """``time_each`` in a new process, and again once its allocator keeps freed pages.

    Half of OpenCV's time from a file can be page faults, so its speed depends on that state.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_time_twice, make_jobs, inputs, rounds).result()


def _time_twice(make_jobs: Any, inputs: Sequence[Any], rounds: int) -> Any:
    jobs = make_jobs()
    fresh = time_each(jobs, inputs, rounds)
    glibc = ctypes.CDLL(None)
    glibc.mallopt(_M_MMAP_MAX, 0)
    glibc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    return fresh, time_each(jobs, inputs, rounds)


def time_commands(commands: Mapping[str, Sequence[Any]], rounds: int = 9) -> dict[str, float]:
    """Each command's median wall time, in milliseconds."""
    jobs = {
        name: lambda _, words=words: subprocess.run(words, check=True, capture_output=True)
        for name, words in commands.items()
    }
    return time_each(jobs, [None], rounds)


def format_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Return a Markdown table of cells that are already formatted."""
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)


def list_test_photos(data: Path) -> list[str]:
    """Return the paths of the 100 photos that timings are quoted on."""
    return sorted(map(str, (data / "mit1003-test" / "images").iterdir()))


def make_mosaic(data: Path, size: tuple[int, int], seed: int = 0) -> Image.Image:
    """Return a large image with a photo's amount of detail: photos tiled at twice their size."""
    paths = sorted((data / "osie-train" / "images").iterdir())[seed * 40 :]
    image = Image.new("RGB", size)
    corners = [(x, y) for y in range(0, size[1], 1200) for x in range(0, size[0], 1600)]
    for corner, path in zip(corners, paths, strict=False):
        with Image.open(path) as tile:
            image.paste(tile.resize((1600, 1200)), corner)
    return image


def load_opencv() -> Any:
    """Return OpenCV with its saliency module, on one thread."""
    import cv2

    cv2.setNumThreads(1)
    return cv2


def read_peak_megabytes(pid: int) -> float:
    """Return the summed peak resident memory of a process and its children. Needs Linux."""
    with suppress(OSError, IndexError):
        own = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return int(own) / 1024 + sum(read_peak_megabytes(int(child)) for child in children)
    return 0


def decode_at_smallest_scale(path: str | Path) -> None:
    """Decode a JPEG at 1/8 scale, or another file in full."""
    with Image.open(path) as image:
        image.draft(None, (1, 1))
        image.load()
