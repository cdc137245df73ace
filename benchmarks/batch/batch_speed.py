"""Directory runs: two cores against one, and growth with the count.

Needs Linux, to pin a command to cores and read its memory, and a quiet machine.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from benchmarks.harness import format_table, list_test_photos, read_peak_megabytes

SMALL, LARGE = 600, 6_000
EYECATCH = [sys.executable, "-m", "eyecatch"]
PREDICT_MANY = "import sys, eyecatch; sum(1 for _ in eyecatch.predict_many(sys.argv[1]))"


def make_linked_directory(photos: Sequence[str], directory: Path, count: int) -> Path:
    """`count` photos, as hard links to one copy of each."""
    directory.mkdir()
    for number, photo in zip(range(count), cycle(photos)):
        if number < len(photos):
            shutil.copy(photo, directory / f"{number}.jpg")
        else:
            os.link(directory / f"{number % len(photos)}.jpg", directory / f"{number}.jpg")
    return directory


def measure_command(command: Sequence[object], cores: int) -> tuple[float, float]:
    """A command's wall time in seconds and its peak memory, on the first few cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, preexec_fn=lambda: os.sched_setaffinity(0, allowed)) as process:
        while process.poll() is None:
            peak = max(peak, read_peak_megabytes(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def run(data: Path) -> dict[str, str]:
    photos = list_test_photos(data)
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        small, large = (
            make_linked_directory(photos, temporary_directory / str(n), n) for n in (SMALL, LARGE)
        )

        def build_command(*command: object) -> list[object]:
            shutil.rmtree(temporary_directory / "out", ignore_errors=True)
            return [*EYECATCH, *command, "-o", temporary_directory / "out"]

        jobs = {
            "`eyecatch map`": lambda: build_command("map", small),
            "`eyecatch crop --size 320x180`": lambda: build_command("crop", small, "-s", "320x180"),
            "`predict_many`": lambda: [sys.executable, "-c", PREDICT_MANY, small],
        }
        runs = {
            job: [measure_command(command(), cores) for cores in (1, 2)]
            for job, command in jobs.items()
        }
        growth = {
            SMALL: runs["`eyecatch map`"][1],
            LARGE: measure_command(build_command("map", large), 2),
        }
    scaling = [
        (job, f"{SMALL / one:.0f}", f"{SMALL / two:.0f}", f"{one / two:.2f}x")
        for job, ((one, _), (two, _)) in runs.items()
    ]
    sizes = [(f"{n:,}", f"{1000 * s / n:.2f}", f"{peak:.0f}") for n, (s, peak) in growth.items()]
    return {
        "directories-cores": format_table(
            [f"{SMALL:,} photos", "per second, 1 core", "2 cores", "gain"], scaling
        ),
        "directories-growth": format_table(
            ["photos", "ms per photo", "peak MB, all processes"], sizes
        ),
    }
