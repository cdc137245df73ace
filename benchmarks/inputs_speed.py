"""Every feature, through every interface, on small, large and awkward inputs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw

import eyecatch
from benchmarks.harness import (
    decode_at_smallest_scale,
    format_table,
    load_opencv,
    make_mosaic,
    read_peak_megabytes,
    time_each,
)
from benchmarks.service.servers import RunningServer, start_eyecatch

Job = Callable[[Path], object]

FEATURES = {
    "`grid`": lambda source: eyecatch.predict(source).grid,
    "`map()`": lambda source: eyecatch.predict(source).map(),
    "`crop(1)`": lambda source: eyecatch.predict(source).crop(1),
    "`regions()`": lambda source: eyecatch.predict(source).regions(),
    "`mask()`": lambda source: eyecatch.predict(source).mask(),
    "`overlay()`": lambda source: eyecatch.predict(source).overlay(),
    "`predict_scanpath()`": lambda source: eyecatch.predict(source).predict_scanpath(),
    "256x256 thumbnail": lambda source: eyecatch.make_thumbnails(
        source, ["256x256"], options=eyecatch.CropOptions(format="jpg")
    ),
    "`evaluate`, fixations": lambda path: eyecatch.evaluate(path.parent / "gaze", references=False),
    "`evaluate`, masks": lambda path: eyecatch.evaluate(path.parent / "objects", references=False),
}
COMMANDS = {
    "map": "{image} -o maps",
    "map --overlay --format jpg": "{image} -o overlays",
    "crop": "{image} --size 256x256 -o crops",
    "report": "{image} -o report.html",
}
ROUTES = ("/api/box?aspect=1", "/api/crop?size=256x256", "/api/map?view=overlay&format=jpg")
PREDICT = "import sys, eyecatch; eyecatch.predict(sys.argv[1]).grid; print(flush=True); input()"


def run(data: Path) -> dict[str, str]:
    with TemporaryDirectory() as directory, start_eyecatch("--max-megabytes", 50) as server:
        files = make_files(data, Path(directory))
        process_jobs = {
            f"`eyecatch {name}`": make_command_job(f"{name} {arguments}")
            for name, arguments in COMMANDS.items()
        }
        process_jobs |= {f"`{route}`": make_request_job(server, route) for route in ROUTES}
        return {
            "input-speed": build_job_table("ms, from a file", make_peer_jobs() | FEATURES, files),
            "command-speed": build_job_table("ms, a new process or a request", process_jobs, files),
            "thread-speed": build_thread_table(files),
            "memory": build_memory_table(files),
        }


def make_files(data: Path, directory: Path) -> dict[str, Path]:
    """Write each image to its own directory, with two data sets that contain it."""
    screenshot = Image.new("RGBA", (3840, 2160), "white")
    screenshot.paste(make_mosaic(data, (1600, 1200), 3), (2000, 400))
    for top in range(40, 2100, 36):
        ImageDraw.Draw(screenshot).text((60, top), f"{top**9} " * 4, "black", font_size=24)
    largest = make_mosaic(data, (8160, 6128), 6)
    images = {
        "64 px icon.png": make_mosaic(data, (1200, 1200), 4).resize((64, 64)),
        "1 MP.jpg": make_mosaic(data, (1600, 1200), 5).resize((1152, 864)),
        "5 MP.jpg": make_mosaic(data, (2580, 1938), 6),
        "50 MP.jpg": largest,
        "50 MP progressive.jpg": largest,
        "4K screenshot.png": screenshot,
    }
    files = {}
    for name, image in images.items():
        path = files[Path(name).stem] = directory / Path(name).stem / f"image{Path(name).suffix}"
        path.parent.mkdir()
        options = {"progressive": True, "subsampling": "4:4:4"} if "progressive" in name else {}
        image.save(path, quality=90, **options)
        add_labels(path, image.size)
    return files


def add_labels(path: Path, size: tuple[int, int]) -> None:
    for name in ("gaze/images", "objects/images", "objects/masks"):
        (path.parent / name).mkdir(parents=True)
    for name in ("gaze", "objects"):
        shutil.copy(path, path.parent / name / "images")
    points = np.random.default_rng(0).normal(0.5, 0.17, (120, 2)).clip(0, 0.98) * size
    rows = [f"{path.name},{x:.0f},{y:.0f}" for x, y in points]
    (path.parent / "gaze/fixations.csv").write_text("\n".join(["image,x,y", *rows]))
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse(np.multiply(size * 2, (0.3, 0.2, 0.8, 0.8)).tolist(), 255)
    mask.save(path.parent / "objects/masks/image.png")


def make_peer_jobs() -> dict[str, Job]:
    cv2 = load_opencv()
    residual = cv2.saliency.StaticSaliencySpectralResidual_create().computeSaliency
    return {
        "*Pillow's smallest decode*": decode_at_smallest_scale,
        "*OpenCV SpectralResidual*": lambda path: residual(cv2.imread(str(path))),
    }


def make_command_job(line: str) -> Job:
    program = Path(sys.executable).with_name("eyecatch")
    return lambda path: subprocess.run(
        [program, *line.format(image=path.name).split()],
        cwd=path.parent,
        check=True,
        capture_output=True,
    )


def make_request_job(server: RunningServer, route: str) -> Job:
    def send_request(path: Path) -> None:
        status, text = server.send_request(route, path.read_bytes())
        if status != 200:
            raise RuntimeError(text)

    return send_request


def time_files(job: Job, files: Mapping[str, Path], rounds: int) -> tuple[list[float], float]:
    """Return the time for each file, and the growth from 5 to 50 MP.

    The files are interleaved, so that each finds the allocator in the same state.
    """
    jobs = {name: lambda _, path=path: job(path) for name, path in files.items()}
    times = time_each(jobs, [None], rounds)
    return list(times.values()), times["50 MP"] / times["5 MP"]


def build_job_table(title: str, jobs: Mapping[str, Job], files: Mapping[str, Path]) -> str:
    rows = []
    for name, job in jobs.items():
        times, growth = time_files(job, files, rounds=5)
        rows.append([name, *(f"{ms:.{int(ms < 100)}f}" for ms in times), f"{growth:.1f}x"])
    return format_table([title, *files, "50 MP over 5 MP"], rows)


def build_thread_table(files: Mapping[str, Path]) -> str:
    with Image.open(files["50 MP"]) as image:
        pixels = np.asarray(image)
    jobs = {
        "`predict` of an array": lambda _: eyecatch.predict(pixels),
        "`overlay()`": FEATURES["`overlay()`"],
        "`fog()`": lambda path: eyecatch.predict(path).fog(),
        "a crop to 3840x2160": lambda path: eyecatch.make_thumbnails(path, ["3840x2160"]),
    }
    rows = []
    for name, job in jobs.items():
        variants = {count: patch.dict(os.environ, OMP_NUM_THREADS=count)(job) for count in "12"}
        one, two = time_each(variants, [files["50 MP"]]).values()
        rows.append([name, f"{one:.0f}", f"{two:.0f}", f"{one / two:.2f}x"])
    return format_table(["ms, 50 MP", "one thread", "two threads", "gain"], rows)


def build_memory_table(files: Mapping[str, Path]) -> str:
    peaks = []
    for path in files.values():
        arguments = [sys.executable, "-c", PREDICT, path]
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            peaks.append(f"{read_peak_megabytes(process.pid):.0f}")
            process.communicate(b"\n")
    return format_table(["", *files], [["peak MB of a process, to `grid`", *peaks]])
