"""Crops beside other croppers': the real fixations that they keep, and the clean-crop rate."""

import csv
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

import eyecatch
from benchmarks.harness import format_table
from eyecatch.prediction.cropping import compute_largest_window

ASPECTS = {"9:16": 9 / 16, "1:1": 1, "16:9": 16 / 9, "3:1": 3}
predict = lru_cache(1)(eyecatch.predict)


def read_faces(directory):
    """Return each image's model-labelled face boxes."""
    faces = defaultdict(list)
    with (directory / "faces.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            faces[row["image"]].append([float(row[key]) for key in ("x", "y", "width", "height")])
    return faces


def compute_inside_fraction(box, window):
    x, y, width, height = box
    overlap_width = min(x + width, window[0] + window[2]) - max(x, window[0])
    overlap_height = min(y + height, window[1] + window[3]) - max(y, window[1])
    return max(overlap_width, 0) * max(overlap_height, 0) / (width * height)


def compute_head_box(face, size):
    x, y, width, height = face
    left, top = max(x - 0.1 * width, 0), max(y - 0.3 * height, 0)
    return left, top, min(x + 1.1 * width, size[0]) - left, min(y + height, size[1]) - top


def is_clean(window, faces, size):
    has_head = any(
        compute_inside_fraction(compute_head_box(f, size), window) >= 0.98 for f in faces
    )
    return has_head and not any(0.1 < compute_inside_fraction(f, window) < 0.9 for f in faces)


def list_face_cases(samples, faces_by_image):
    """Yield (sample, aspect, main faces) wherever some windows are clean and some are not."""
    for sample in samples:
        faces = faces_by_image[sample.path.name]
        min_height = max([0.06 * min(sample.size), *(face[3] / 2 for face in faces)])
        faces = [face for face in faces if face[3] >= min_height]
        for aspect in ASPECTS.values() if faces else ():
            window = compute_largest_window(sample.size, aspect)
            corners = np.linspace((0, 0), np.subtract(sample.size, window), 101)
            if len({is_clean((*corner, *window), faces, sample.size) for corner in corners}) == 2:
                yield sample, aspect, faces


def compute_kept_share(sample, box):
    x, y, width, height = box
    offsets = sample.fixations - (x, y)
    return ((offsets >= 0) & (offsets < (width, height))).all(axis=1).mean()


def crop_center(sample, aspect):
    window = compute_largest_window(sample.size, aspect)
    return (*np.subtract(sample.size, window) // 2, *window)


def crop_with_libvips(sample, aspect):
    import pyvips

    window = compute_largest_window(sample.size, aspect)
    crop = pyvips.Image.new_from_file(str(sample.path)).smartcrop(*window, interesting="attention")
    return (-crop.xoffset, -crop.yoffset, *window)


def crop_with_smartcrop(sample, aspect):
    import smartcrop

    window = compute_largest_window(sample.size, aspect)
    # Its search is in Python, so it gets a window 100 pixels across, as its own command gives it.
    width, height = window.scaled(100 / min(window))
    with Image.open(sample.path) as image:
        result = smartcrop.SmartCrop().crop(image.convert("RGB"), width, height, min_scale=1)
    corner = (result["top_crop"]["x"], result["top_crop"]["y"])
    return (*np.minimum(corner, np.subtract(sample.size, window)), *window)


def crop_with_oracle(sample, aspect):
    """A best window starts at a fixation, or at the largest offset."""
    window = compute_largest_window(sample.size, aspect)
    corners = np.minimum(sample.fixations, np.subtract(sample.size, window))
    return max(((*c, *window) for c in corners), key=lambda box: compute_kept_share(sample, box))


CROPPERS = {
    "eyecatch": lambda sample, aspect: predict(sample.path).crop(aspect),
    "eyecatch with `li2015`": lambda sample, aspect: predict(sample.path, "li2015").crop(aspect),
    "center crop": crop_center,
    "libvips `attention`": crop_with_libvips,
    "smartcrop.py": crop_with_smartcrop,
    "the best window for the fixations": crop_with_oracle,
}


def run(data: Path) -> dict[str, str]:
    directories = [data / "mit1003-test", data / "ecssd-200"]
    datasets = [eyecatch.load_dataset(directory) for directory in directories]
    cases = [
        case
        for dataset, directory in zip(datasets, directories, strict=True)
        for case in list_face_cases(dataset, read_faces(directory))
    ]
    rows = []
    for name, crop in CROPPERS.items():
        clean_rate = "-"
        if crop is not crop_with_oracle:
            results = [is_clean(crop(s, aspect), faces, s.size) for s, aspect, faces in cases]
            clean_rate = f"{np.mean(results):.1%}"
        shares = np.array(
            [[compute_kept_share(s, crop(s, a)) for a in ASPECTS.values()] for s in datasets[0]]
        )
        errors = shares.std(axis=0, ddof=1) / len(shares) ** 0.5
        cells = [
            f"{m:.3f} ± {error:.3f}" for m, error in zip(shares.mean(axis=0), errors, strict=True)
        ]
        rows.append([name, clean_rate, *cells])
    headers = ["cropper", f"clean, of {len(cases)}", *(f"kept at {name}" for name in ASPECTS)]
    return {"crop-scores": format_table(headers, rows)}
