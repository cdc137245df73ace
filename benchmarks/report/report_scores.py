"""The report's focus reference, its shares beside people's, and its rate of false differences.

The focus reference is a data file of the package. This suite rewrites it for the current weights.
"""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.stats import spearmanr

import eyecatch
from benchmarks.harness import format_table
from eyecatch.io.tables import read_table
from eyecatch.ops.filters import gaussian_blur
from eyecatch.ops.resize import sum_upsampled
from eyecatch.report import focus
from eyecatch.report.analysis import analyze_design
from eyecatch.report.comparison import compare_variants
from eyecatch.report.designs import Design
from eyecatch.report.elements import detect_elements

MEAN_MAP_SIDE = 64
MIN_RANKED_REGIONS = 3
SHIFTED_DESIGN_COUNT = 40
BOOTSTRAP_COUNT = 2000
VIEWING_TIMES = {7: "whole viewing", 1: "first second"}


def load_fixations(directory):
    """Return each image's path, size and rows of (x, y, start in ms)."""
    fixations = read_table(
        directory / "fixations.csv", dict.fromkeys(("image", "x", "y", "start_ms"), ())
    )
    rows = defaultdict(list)
    for name, row in zip(
        fixations["image"], fixations.parse_numbers("x", "y", "start_ms"), strict=True
    ):
        rows[name].append(row)
    samples = []
    for name in sorted(rows):
        with Image.open(path := directory / "images" / name) as image:
            samples.append((path, eyecatch.Size(*image.size), np.array(rows[name])))
    return samples


def select_points(rows, duration):
    return rows[rows[:, 2] < duration * 1000, :2]


def write_focus_reference(samples, model):
    areas = [
        focus.compute_half_area(eyecatch.predict(p, model, viewport=size)) for p, size, _ in samples
    ]
    content = {
        "data": f"{len(samples)} designs of the UEyes training split (Jiang et al. 2023)",
        "command": "python -m benchmarks report_scores",
        "half_area_percentiles": {"gaze": np.percentile(areas, range(0, 101, 2)).round(4).tolist()},
    }
    path = Path(focus.__file__).with_name(focus.REFERENCE_FILE_NAME)
    path.write_text(json.dumps(content) + "\n")


def compute_mean_maps(samples, duration):
    """Return the mean fixation map of landscape (False) and of portrait (True) designs."""
    points = {False: [], True: []}
    for _, size, rows in samples:
        points[size.height > size.width].append(select_points(rows, duration) / size)
    maps = {}
    for is_portrait, arrays in points.items():
        x, y = np.concatenate(arrays).T
        counts = np.histogram2d(y, x, MEAN_MAP_SIDE, [(0, 1), (0, 1)])[0]
        maps[is_portrait] = gaussian_blur(counts.astype(np.float32), 1.5)
    return maps


def measure_shares(sample, model, mean_maps):
    """Return (regions, 4): the recorded share, then the model's, the mean map's and the area's."""
    path, size, rows = sample
    boxes = [
        e.box
        for e in detect_elements(eyecatch.predict(path, replace(model, duration=7), viewport=size))
    ]
    saliency = eyecatch.predict(path, model, viewport=size)
    x, y = select_points(rows, model.duration).T
    total, *sums = sum_upsampled(mean_maps[size.height > size.width], size, *boxes)
    shares = []
    for box, mean_map_sum in zip(boxes, sums, strict=True):
        left, top, right, bottom = box.to_corners()
        recorded = np.mean((x >= left) & (x < right) & (y >= top) & (y < bottom))
        area = box.width * box.height / (size.width * size.height)
        shares.append((recorded, saliency.share(box), mean_map_sum / total, area))
    return np.array(shares).reshape(-1, 4)


def format_mean(sums, counts, decimals):
    """Format ``sum(sums) / sum(counts)`` with its 95% bootstrap interval over designs."""
    sums, counts = np.array(sums), np.array(counts)
    draws = np.random.default_rng(0).integers(len(sums), size=(BOOTSTRAP_COUNT, len(sums)))
    low, high = np.percentile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), (2.5, 97.5))
    return f"{sums.sum() / counts.sum():.{decimals}f} ({low:.{decimals}f} to {high:.{decimals}f})"


def score_shares(train, test, model):
    rows = []
    for duration, viewing_time in VIEWING_TIMES.items():
        mean_maps = compute_mean_maps(train, duration)
        designs = [measure_shares(s, replace(model, duration=duration), mean_maps) for s in test]
        designs = [shares for shares in designs if len(shares)]
        pooled = np.concatenate(designs)
        ranked = [s for s in designs if len(s) >= MIN_RANKED_REGIONS and np.ptp(s, axis=0).all()]
        for column, name in enumerate(("`gaze`", "mean map", "area only"), 1):
            errors = [100 * np.abs(s[:, column] - s[:, 0]).sum() for s in designs]
            correlations = [spearmanr(s[:, 0], s[:, column]).statistic for s in ranked]
            rows.append(
                [
                    viewing_time,
                    name,
                    format_mean(errors, list(map(len, designs)), 2),
                    f"{spearmanr(pooled[:, 0], pooled[:, column]).statistic:.3f}",
                    format_mean(correlations, [1] * len(ranked), 3),
                ]
            )
    headers = [
        "time",
        "prediction",
        "error in points",
        "rank correlation, pooled",
        "within a design",
    ]
    return (
        f"{format_table(headers, rows)}\n\nThe {len(pooled):,} regions lie in "
        f"{len(designs)} of the "
        f"{len(test)} designs."
    )


def count_false_differences(samples, model):
    """Compare designs with copies that are shifted by up to 8 px in a random direction."""
    rng = np.random.default_rng(0)
    verdicts = []
    for index in rng.choice(len(samples), SHIFTED_DESIGN_COUNT, replace=False):
        path, size, _ = samples[index]
        with Image.open(path) as image:
            pixels = np.asarray(image.convert("RGB"))
        x, y = rng.integers(0, 17, 2)
        shifted = np.pad(pixels, ((8, 8), (8, 8), (0, 0)), "edge")[y:, x:][
            : size.height, : size.width
        ]
        variants = [
            analyze_design(Design("", array, size), [], model, include_views=False)
            for array in (pixels, shifted)
        ]
        verdicts.append([bool(row.largest_change) for row in compare_variants(variants).rows])
    return (
        f"Of {sum(map(len, verdicts))} detected regions in {len(verdicts)} training designs, each "
        f"compared with a copy shifted by up to 8 px, "
        f"{sum(map(sum, verdicts))} were said to differ."
    )


def run(data: Path) -> dict[str, str]:
    model = eyecatch.Gaze(content_type="design")
    train, test = (load_fixations(data / name) for name in ("ueyes-train", "ueyes-test"))
    write_focus_reference(train, model)
    return {
        "report-shares": score_shares(train, test, model),
        "report-noise": count_false_differences(train, model),
    }
