"""The bundled `gaze` on the test sets: scores, calibration, detection, pop-out and stability."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

import eyecatch
from benchmarks.harness import format_table
from eyecatch import Gaze
from eyecatch.datasets.search_stimuli import KINDS, draw_search_display
from eyecatch.metrics import cc

FIXATION_SETS = ("mit1003-test", "toronto", "ueyes-test")
METRIC_LABELS = {"nss": "NSS", "cc": "CC", "auc": "AUC", "sauc": "sAUC", "ig": "IG"}
MASSES = (0.25, 0.5, 0.75, 0.9, 0.99)
DISPLAY_COUNT = 200
MIN_FACE_RATIO, MIN_FACE_IOU = 0.08, 0.4


def run(data: Path) -> dict[str, str]:
    models = {"`gaze`": "gaze", "without its prior": Gaze(prior=False), "`center`": "center"}
    return {
        "gaze-scores": tabulate_scores(data, models),
        "gaze-categories": tabulate_categories(data),
        "gaze-durations": tabulate_durations(data),
        "gaze-calibration": tabulate_calibration(data),
        "gaze-content": tabulate_content_types(data),
        "gaze-faces": tabulate_faces(data),
        "gaze-stability": tabulate_stability(data),
        "gaze-pop-out": tabulate_pop_out(),
        "gaze-sides": tabulate_sides(load_images(data / "mit1003-test")),
        "gaze-training": tabulate_training(),
    }


def load_images(dataset) -> list[Image.Image]:
    dataset = eyecatch.load_dataset(dataset) if isinstance(dataset, Path) else dataset
    return [Image.open(sample.path).convert("RGB") for sample in dataset]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def score_models(dataset, models: dict, metrics) -> list[list[str]]:
    """Return a row for each model: its name, and each metric with its 95% interval."""
    result = eyecatch.evaluate(dataset, models, metrics=list(metrics), references=False)
    if result.failures or any(row.trained_on for row in result.rows.values()):
        raise RuntimeError("; ".join([*result.failures, *result.notes]))
    return [
        [
            row.name,
            *(f"{s.value:.3f} ({s.low:.2f} to {s.high:.2f})" for s in map(row.scores.get, metrics)),
        ]
        for row in result.rows.values()
    ]


def tabulate_scores(data: Path, models: dict) -> str:
    rows = [
        [f"`{name}`", *row]
        for name in FIXATION_SETS
        for row in score_models(data / name, models, METRIC_LABELS)
    ]
    return format_table(["set", "model", *METRIC_LABELS.values()], rows)


def split_designs(data: Path) -> dict:
    """Return `ueyes-test` by category."""
    dataset = eyecatch.load_dataset(data / "ueyes-test")
    categories = {r["image"]: r["category"] for r in read_rows(data / "ueyes-test/categories.csv")}
    return {
        category: replace(
            dataset, samples=tuple(s for s in dataset if categories[s.path.name] == category)
        )
        for category in sorted(set(categories.values()))
    }


def tabulate_categories(data: Path) -> str:
    subsets = {f"`ueyes-test`: {name}": subset for name, subset in split_designs(data).items()}
    dataset = eyecatch.load_dataset(data / "cat2000-test")
    groups = {
        "art, cartoons": ("Art", "Cartoon"),
        "sketches, line drawings": ("Sketch", "LineDrawing"),
        "patterns, fractals": ("Pattern", "Fractal"),
        "noisy, blurred": ("Noisy", "LowResolution"),
        "inverted, jumbled": ("Inverted", "Jumbled"),
        "satellite": ("Satel",),
    }
    remaining = dataset.samples
    for name, prefixes in {**groups, "other photos": ("",)}.items():
        samples = tuple(sample for sample in remaining if sample.name.startswith(prefixes))
        remaining = tuple(sample for sample in remaining if sample not in samples)
        subsets[f"`cat2000-test`: {name}"] = replace(dataset, samples=samples)
    rows = []
    for name, subset in subsets.items():
        gaze, center = score_models(subset, {"gaze": "gaze", "center": "center"}, ["cc"])
        rows.append([name, str(len(subset)), gaze[1], center[1]])
    return format_table(["category", "images", "CC of `gaze`", "CC of `center`"], rows)


def tabulate_durations(data: Path) -> str:
    dataset, durations = eyecatch.load_dataset(data / "ueyes-test"), (1, 3, 7)
    models = {f"`duration={seconds}`": Gaze(duration=seconds) for seconds in durations}
    rows = []
    for seconds in durations:
        subset = dataset.filter_fixations(time_window_ms=(0, 1000 * seconds))
        rows.append([f"{seconds} s", *(row[1] for row in score_models(subset, models, ["cc"]))])
    return format_table(["CC with fixations of the first", *models], rows)


def tabulate_calibration(data: Path) -> str:
    rows = []
    for name in FIXATION_SETS:
        masses = []  # For each fixation, the predicted mass of all likelier pixels.
        for sample in eyecatch.load_dataset(data / name):
            density = eyecatch.predict(sample.path).density()
            ordered = np.sort(density, axis=None)
            ranks = np.searchsorted(ordered, density[tuple(sample.fixations.T[::-1])])
            masses += list(1 - np.cumsum(ordered, dtype=float)[ranks])
        rows.append([f"`{name}`", *(f"{np.mean(np.less(masses, mass)):.0%}" for mass in MASSES)])
    return format_table(["predicted share", *(f"{mass:.0%}" for mass in MASSES)], rows)


def tabulate_content_types(data: Path) -> str:
    """Each class is also given the other's typical shape and compression."""

    def encode_image(image: Image.Image, file_format: str, quality: int) -> bytes:
        image.save(buffer := io.BytesIO(), file_format, quality=quality)
        return buffer.getvalue()

    variants = {
        "as published": lambda image: image,
        "JPEG, quality 40": lambda image: encode_image(image, "JPEG", 40),
        "WebP, quality 60": lambda image: encode_image(
            ImageOps.contain(image, (640, 640)), "WEBP", 60
        ),
        "cropped to 4:3": lambda image: ImageOps.fit(image, (512, 384)),
        "cropped to 9:16": lambda image: ImageOps.fit(image, (270, 480)),
    }
    designs = split_designs(data)
    groups = {
        "photos classed as designs": load_images(data / "mit1003-test")
        + load_images(data / "toronto"),
        "posters classed as photos": load_images(designs.pop("poster")),
        "interfaces classed as photos": [
            i for subset in designs.values() for i in load_images(subset)
        ],
    }
    rows = []
    for name, images in groups.items():
        wrong_type = name.split()[-1].removesuffix("s")
        counts = [
            sum(eyecatch.predict(convert(image)).content_type == wrong_type for image in images)
            for convert in variants.values()
        ]
        rows.append([f"{name}, of {len(images)}", *map(str, counts)])
    return format_table(["errors", *variants], rows)


def compute_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the IoU of every pair of (x, y, width, height) boxes."""
    first = first[:, None]
    upper = np.minimum(first[..., :2] + first[..., 2:], second[:, :2] + second[:, 2:])
    overlaps = np.maximum(upper - np.maximum(first[..., :2], second[:, :2]), 0).prod(-1)
    return overlaps / (first[..., 2:].prod(-1) + second[:, 2:].prod(-1) - overlaps)


def tabulate_faces(data: Path) -> str:
    rows = []
    for name in ("mit1003-test", "ecssd-200"):
        labels, recalled, correct = read_rows(data / name / "faces.csv"), [], []
        for sample in eyecatch.load_dataset(data / name):
            expected = [
                [float(row[key]) for key in ("x", "y", "width", "height")]
                for row in labels
                if row["image"] == sample.path.name
            ]
            expected = np.reshape(expected, (-1, 4))
            actual = np.reshape(eyecatch.predict(sample.path).detect_faces(), (-1, 4))
            matches = compute_iou(expected, actual) >= MIN_FACE_IOU
            min_height = MIN_FACE_RATIO * min(sample.size)
            recalled += list(matches.any(axis=1)[expected[:, 3] >= min_height])
            correct += list(matches.any(axis=0)[actual[:, 3] >= min_height])
        rows.append(
            [f"`{name}`", *(f"{np.mean(hits):.0%} of {len(hits)}" for hits in (recalled, correct))]
        )
    return format_table(["set", "recall", "precision"], rows)


def measure_shift_ranges(image: Image.Image, model) -> np.ndarray:
    """Return the range of each button-sized region's share over its mean, as the page shifts."""
    pixels = np.asarray(image.resize((1440, round(1440 * image.height / image.width))))
    height, width = pixels.shape[:2]
    padded = np.pad(pixels, [(12, 0), (12, 0), (0, 0)], "edge")
    corners = [(x, y) for x in range(60, width - 200, 240) for y in range(60, height - 80, 120)]
    shares = []
    for dx, dy in ((0, 0), (6, 0), (0, 6), (12, 0), (0, 12), (12, 12)):
        saliency = eyecatch.predict(padded[12 - dy :, 12 - dx :][:height, :width], model)
        shares.append([saliency.share((x + dx, y + dy, 180, 60)) for x, y in corners])
    means = np.mean(shares, axis=0)
    return (np.ptp(shares, axis=0) / means)[means > 0.01]


def tabulate_stability(data: Path) -> str:
    pages = [page for page in load_images(split_designs(data)["web"]) if page.width > page.height]
    ranges = np.concatenate([measure_shift_ranges(page, "gaze") for page in pages])
    row = [
        f"{len(ranges)} on {len(pages)} pages",
        *(f"{np.quantile(ranges, q):.0%}" for q in (0.5, 0.95)),
    ]
    return format_table(["regions", "median range", "95th percentile"], [row])


def tabulate_pop_out() -> str:
    kinds = [kind for kind in KINDS if kind != "multiple"]
    rates = []
    for kind in kinds:
        displays = (draw_search_display(kind, seed, jitter=0.12) for seed in range(DISPLAY_COUNT))
        rates.append(np.mean([d.pops_out(eyecatch.predict(d.pixels).map()) for d in displays]))
    return format_table(
        ["peak on the odd item", *kinds], [["`gaze`", *(f"{rate:.1%}" for rate in rates)]]
    )


def tabulate_sides(photos: list[Image.Image]) -> str:
    def measure_left_share(left: Image.Image, right: Image.Image) -> float:
        pair = np.hstack([ImageOps.fit(photo, (384, 384)) for photo in (left, right)])
        return eyecatch.predict(pair).share((0, 0, 384, 384))

    def is_found_in_panorama(photo: Image.Image, index: int) -> bool:
        strip = photo.resize((300, 30)).filter(ImageFilter.GaussianBlur(4)).resize((3000, 300))
        x = 2600 * index // (len(photos) - 1)
        strip.paste(ImageOps.fit(photo, (400, 300)), (x, 0))
        return abs(eyecatch.predict(strip).crop(4 / 3).x - x) < 200

    mirrored = [
        cc(
            *(
                eyecatch.predict(i).map((64, 64))[:, ::step]
                for i, step in ((photo, 1), (ImageOps.mirror(photo), -1))
            )
        )
        for photo in photos
    ]
    pairs = list(zip(photos, photos[1:] + photos[:1], strict=True))
    on_left = np.array([measure_left_share(a, b) for a, b in pairs])
    on_right = np.array([1 - measure_left_share(b, a) for a, b in pairs])
    changes = 100 * np.abs(on_left - on_right)
    found_rate = np.mean([is_found_in_panorama(photo, index) for index, photo in enumerate(photos)])
    rows = {
        "a photo and its mirror image: CC of the maps, mean (minimum)": (
            f"{np.mean(mirrored):.3f} ({min(mirrored):.3f})"
        ),
        "two photos side by side, in both orders: the left one's mean share": (
            f"{np.mean([on_left, 1 - on_right]):.1%}"
        ),
        "points by which a photo's share moves when the two swap, mean (maximum)": (
            f"{changes.mean():.1f} ({changes.max():.1f})"
        ),
        "pairs whose winner changes when they swap": (
            f"{np.mean((on_left > 0.5) != (on_right > 0.5)):.0%}"
        ),
        "a photo anywhere in a blurred 10:1 strip: crops that hold most of it": f"{found_rate:.0%}",
    }
    return format_table(["test", "result"], list(rows.items()))


def tabulate_training() -> str:
    weights = Gaze().weights
    info = weights.info
    seconds = info["wall_seconds"] + info.get("start", {}).get("wall_seconds", 0)
    rows = [
        ["device", info["device"]],
        ["wall time of the stages", f"{seconds / 60:.0f} min"],
        *(
            [f"validation CC on `{name}`", f"{cc:.3f}"]
            for name, cc in info["validation_cc"].items()
        ),
        ["size", f"{sum(array.nbytes for array in weights.arrays.values()) / 1e6:.1f} MB"],
    ]
    return format_table(["the bundled weights", ""], rows)
