"""The manual's pictures. It needs the results of `evaluation_scores` and `peers_speed`."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter
from matplotlib.transforms import Bbox
from threadpoolctl import threadpool_info

import eyecatch
from benchmarks.evaluation.evaluation_scores import RESULTS
from benchmarks.harness import format_table, list_test_photos, load_opencv, time_each
from benchmarks.zoo.peers_speed import FILE_TIMES
from eyecatch.report.contact_sheet import draw_contact_sheet, draw_model_comparison
from eyecatch.zoo.catalog import OWN_MODELS

ROOT = Path(__file__).parents[1]
PHOTO, FIGURES = ROOT / "examples" / "astronaut.jpg", ROOT / "docs" / "figures"
PROCESSOR_KINDS = {
    "avx512_vnni": "AVX-512 with VNNI",
    "avx_vnni": "AVX2 with VNNI",
    "avx2": "AVX2 without VNNI",
    "asimd": "Arm",
}
# A label's offset in points and its alignment, in order of preference.
LABEL_POSITIONS = [((x, y), "left" if x > 0 else "right") for y in (1, -8, 5, -13) for x in (4, -4)]


def run(data: Path) -> dict[str, str]:
    draw_hero().save(FIGURES / "hero.jpg", quality=85)
    names = [info.name for info in eyecatch.models()]
    draw_model_comparison(PHOTO, names, side=200).save(FIGURES / "gallery.jpg", quality=85)
    points = collect_timed_scores(data)
    plot_accuracy_against_time(points).savefig(FIGURES / "accuracy-time.png", dpi=110)
    return {"machine": describe_machine(), "headline": build_headline_table(points)}


def draw_hero():
    result, size = eyecatch.predict(PHOTO), eyecatch.Size(280, 280)
    panels = [("photo", result.picture.to_pil(size)), ("where people look", result.overlay(size))]
    for label, width, height in [("9:16 crop", 158, 280), ("16:9 crop", 280, 158)]:
        box = result.crop((width, height))
        panels.append((label, result.picture.to_pil(eyecatch.Size(width, height), box=box)))
    return draw_contact_sheet([panels])


def collect_timed_scores(data: Path) -> dict[str, dict[str, float]]:
    """Every model's and OpenCV's NSS and sAUC, with times that come from one run."""
    cv2, photos = load_opencv(), list_test_photos(data)
    points = {name: entry["scores"] for name, entry in json.loads(RESULTS.read_text()).items()}
    jobs = {name: lambda path, m=name: eyecatch.predict(path, m).map() for name in points}
    for kind in ("SpectralResidual", "FineGrained"):
        compute = getattr(cv2.saliency, f"StaticSaliency{kind}_create")().computeSaliency
        job = jobs[f"OpenCV {kind}"] = lambda path, compute=compute: compute(cv2.imread(path))[1]
        with TemporaryDirectory() as directory:
            for path in photos:
                np.save(Path(directory, f"{Path(path).stem}.npy"), job(path))
            scored = eyecatch.evaluate(
                data / "mit1003-test", maps=[directory], metrics=["nss", "sauc"]
            )
        row = scored[Path(directory).name]
        points[f"OpenCV {kind}"] = {key: row[key] for key in ("nss", "sauc")}
    for name, milliseconds in time_each(jobs, photos[::4], rounds=3).items():
        points[name]["ms"] = milliseconds
    return points


def plot_accuracy_against_time(points: dict[str, dict[str, float]]) -> Figure:
    figure = Figure((12, 6), layout="constrained")
    titles = {"nss": "NSS", "sauc": "shuffled AUC (no credit for a center bias)"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for name, point in points.items():
            color = "#c2185b" if name in OWN_MODELS else "#1565c0" if "OpenCV" in name else "gray"
            position = (point["ms"], point[key])
            axes.scatter(*position, color=color, s=18)
            label = name.replace("SpectralResidual", "SR").replace(" Fine", "\nFine")
            axes.annotate(label, position, (0, 0), textcoords="offset points", color=color, size=9)
        axes.set(xscale="log", xlabel="ms from a file to its full-size map", title=title)
        axes.set_xticks([1, 2, 5, 10, 20, 50, 100])
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    figure.draw_without_rendering()
    for axes in figure.axes:
        position_labels(axes)
    return figure


def position_labels(axes: Axes) -> None:
    """Move each label to the position where it overlaps the fewest markers and other labels."""
    centers = axes.transData.transform([label.xy for label in axes.texts])
    markers = [Bbox([center - 3, center + 3]) for center in centers]
    for label in [*axes.texts] * 3:
        obstacles = markers + [t.get_window_extent() for t in axes.texts if t is not label]

        def move_label(position: tuple, label=label, obstacles=obstacles) -> int:
            label.set(position=position[0], horizontalalignment=position[1])
            return label.get_window_extent().count_overlaps(obstacles)

        move_label(min(LABEL_POSITIONS, key=move_label))


def build_headline_table(points: dict[str, dict[str, float]]) -> str:
    fresh, warm = json.loads(FILE_TIMES.read_text())
    rows = []
    for name in (*OWN_MODELS, "OpenCV SpectralResidual"):
        label, scores = f"`{name}`" if name in OWN_MODELS else name, points[name]
        times = (f"{entry[label]:.1f}" for entry in (fresh, warm))
        rows.append([label, f"{scores['nss']:.2f}", f"{scores['sauc']:.2f}", *times])
    return format_table(
        ["model", "NSS", "shuffled AUC", "ms, new process", "ms, warm allocator"], rows
    )


def describe_machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip("\t: ")
    flags = Path("/proc/cpuinfo").read_text().split()
    kind = next((name for flag, name in PROCESSOR_KINDS.items() if flag in flags), "other")
    kernels = {p["architecture"] for p in threadpool_info() if "numpy" in p["filepath"]}
    names = ("numpy", "pillow", "pyvips-binary", "onnxruntime", "opencv-contrib-python-headless")
    return (
        f"{cpu} ({kind}), {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}; "
        f"NumPy's OpenBLAS with its {' and '.join(sorted(kernels))} kernels; "
        f"{', '.join(f'{name} {version(name)}' for name in names)}."
    )
