"""The project's own models beside OpenCV's saliency module, and start-up times."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import eyecatch
from benchmarks.harness import (
    decode_at_smallest_scale,
    format_table,
    list_test_photos,
    load_opencv,
    make_mosaic,
    time_commands,
    time_fresh_then_warm,
)
from eyecatch.zoo.catalog import OWN_MODELS

FILE_TIMES = Path(__file__).parents[1] / "results" / "file-times.json"
RESIDUAL, REDUCED = "OpenCV SpectralResidual", "the same, decoding gray at 1/8"
STATES = ("new process", "warm allocator")
OPENCV_SCRIPT = """
import sys, cv2
_, values = cv2.saliency.StaticSaliencySpectralResidual_create().computeSaliency(cv2.imread(sys.argv[1]))
cv2.imwrite(sys.argv[2], (values * 255).astype("uint8"))
"""  # noqa: E501


def run(data: Path) -> dict[str, str]:
    photos = list_test_photos(data)
    with TemporaryDirectory() as directory:
        large = [f"{directory}/{seed}.jpg" for seed in range(3)]
        for seed, path in enumerate(large):
            make_mosaic(data, (4000, 3000), seed).save(path, quality=90)
        return {
            "speed": build_file_table(photos, large),
            "start-up": build_start_up_table(photos[0], directory),
        }


def make_file_jobs() -> dict:
    cv2 = load_opencv()
    residual = cv2.saliency.StaticSaliencySpectralResidual_create().computeSaliency

    def run_on_reduced_gray(path: str) -> object:
        _, small = residual(cv2.imread(path, cv2.IMREAD_REDUCED_GRAYSCALE_8))
        return cv2.resize(small, None, fx=8, fy=8)

    return {
        **{f"`{m}`": lambda p, m=m: eyecatch.predict(p, m).map() for m in (*OWN_MODELS, "sr")},
        RESIDUAL: lambda path: residual(cv2.imread(path)),
        REDUCED: run_on_reduced_gray,
        "Pillow's smallest decode alone": decode_at_smallest_scale,
    }


def build_file_table(photos: list[str], large: list[str]) -> str:
    fresh, warm = time_fresh_then_warm(make_file_jobs, photos, rounds=7)
    FILE_TIMES.write_text(json.dumps([fresh, warm], indent=1) + "\n")
    large_times = time_fresh_then_warm(make_file_jobs, large, rounds=7)
    rows = [
        [
            name,
            *(f"{t[name]:.2f} ({t[RESIDUAL] / t[name]:.2f}x)" for t in (fresh, warm, *large_times)),
        ]
        for name in fresh
    ]
    cases = [f"{kind}, {state}" for kind in ("photo", "12 MP") for state in STATES]
    return format_table(["ms (speed against SpectralResidual)", *cases], rows)


def build_start_up_table(photo: str, directory: str) -> str:
    python = [sys.executable, "-c"]
    command = Path(sys.executable).with_name("eyecatch")
    imports, script = "`import numpy, PIL.Image`", "an OpenCV script, photo to PNG"
    predict_commands = {
        f"import, and predict with `{m}`": [
            *python,
            f"import eyecatch; eyecatch.predict({photo!r}, {m!r}).map()",
        ]
        for m in OWN_MODELS
    }
    commands = {
        "`eyecatch map`": [command, "map", photo, "-o", f"{directory}/maps"],
        "`eyecatch --help`": [command, "--help"],
    }
    groups = [
        {imports: [*python, "import numpy, PIL.Image"], **predict_commands},
        {script: [*python, OPENCV_SCRIPT, photo, f"{directory}/cv.png"], **commands},
    ]
    rows = []
    for group in groups:
        times = time_commands(group, rounds=9)
        base = next(iter(times.values()))
        rows += [[name, f"{ms:.0f}", f"{ms / base:.2f}x"] for name, ms in times.items()]
    return format_table(["new process", "ms", "time over the first of its group"], rows)
