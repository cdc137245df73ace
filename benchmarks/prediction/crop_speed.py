"""From a file to JPEG thumbnails, beside libvips' attention thumbnail."""

import io
import math
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import format_table, list_test_photos, make_mosaic, time_each
from eyecatch.thumbnails import CropOptions, make_thumbnails

QUALITY = 85
OPTIONS = CropOptions(format="jpg", quality=QUALITY)
SQUARE = [(256, 256)]
RESPONSIVE_SET = [
    (width, round(width / aspect)) for aspect in (1, 4 / 3, 16 / 9) for width in (160, 320, 640)
]


@cache
def load_libvips():
    """Return pyvips on one thread, without the cache that would answer a repeated call."""
    import pyvips

    pyvips.concurrency_set(1)
    pyvips.cache_set_max(0)
    return pyvips


def run_eyecatch(path, sizes=SQUARE):
    return [thumbnail.data for thumbnail in make_thumbnails(path, sizes, options=OPTIONS)]


def run_libvips(path, sizes=SQUARE):
    """Make one call for each size."""
    make_thumbnail = partial(load_libvips().Image.thumbnail, path, crop="attention")
    return [
        make_thumbnail(width, height=height).jpegsave_buffer(Q=QUALITY, keep="icc")
        for width, height in sizes
    ]


def compute_psnr(path, data):
    """Compare with the file decoded in full, resized by Lanczos and not compressed."""
    actual = Image.open(io.BytesIO(data)).convert("RGB")
    with Image.open(path) as image:
        expected = image.convert("RGB").resize(actual.size, Image.Resampling.LANCZOS)
    error = np.asarray(expected, float) - np.asarray(actual)
    return 10 * math.log10(255**2 / np.mean(error**2))


def measure_quality(paths, sizes):
    """Return each tool's mean PSNR and kB on a central square, where their windows agree."""
    scores, squares = [], [size for size in sizes if size[0] == size[1]]
    with tempfile.TemporaryDirectory() as directory:
        for path in paths:
            square_path = f"{directory}/square{Path(path).suffix}"
            with Image.open(path) as image:
                side = min(image.size) // 16 * 16
                left, top = ((length - side) // 32 * 16 for length in image.size)
                image.crop((left, top, left + side, top + side)).save(square_path, quality=92)
            outputs = (job(square_path, squares) for job in (run_eyecatch, run_libvips))
            for pair in zip(*outputs, strict=True):
                scores.append(
                    [(compute_psnr(square_path, data), len(data) / 1000) for data in pair]
                )
    return np.mean(scores, axis=0).T


def make_large_photo(data: Path, seed: int) -> Image.Image:
    """Return one photo enlarged to 12 MP, with a sensor's noise, which slows decoding."""
    with Image.open(sorted((data / "osie-train" / "images").iterdir())[40 * seed]) as image:
        pixels = np.asarray(image.resize((4000, 3000)))
    noise = np.random.default_rng(seed).normal(0, 3, (3000, 4000, 1))
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def run(data: Path) -> dict[str, str]:
    rows, photos = [], list_test_photos(data)
    load_libvips()  # eyecatch decodes a large PNG with it, so it too gets one thread.
    with tempfile.TemporaryDirectory() as directory:
        large_paths = [f"{directory}/{seed}.jpg" for seed in range(3)]
        mosaic_paths = [f"{directory}/mosaic-{seed}.jpg" for seed in range(3)]
        for seed in range(3):
            make_large_photo(data, seed).save(large_paths[seed], quality=90)
            make_mosaic(data, (4000, 3000), seed).save(mosaic_paths[seed], quality=90)
        make_mosaic(data, (2880, 1800)).save(png_path := f"{directory}/large.png", compress_level=1)
        cases = {
            "an MIT1003 test photo (0.7 MP) to 256x256": (photos, SQUARE),
            "a 12 MP photo to 256x256": (large_paths, SQUARE),
            "a 12 MP mosaic of nine photos to 256x256": (mosaic_paths, SQUARE),
            "a 5 MP PNG to 256x256": ([png_path], SQUARE),
            "a photo to 1:1, 4:3 and 16:9, each 160, 320 and 640 wide": (
                photos[::5],
                RESPONSIVE_SET,
            ),
        }
        for name, (paths, sizes) in cases.items():
            jobs = {"eyecatch": run_eyecatch, "libvips": run_libvips}
            times = time_each({key: partial(job, sizes=sizes) for key, job in jobs.items()}, paths)
            cells = [f"{milliseconds:.1f} ms" for milliseconds in times.values()]
            cells.append(f"{times['libvips'] / times['eyecatch']:.2f}x")
            cells += [
                "{:.1f} / {:.1f}".format(*pair) for pair in measure_quality(paths[:30], sizes)
            ]
            rows.append([name, *cells])
    headers = ["job", "eyecatch", "libvips", "speedup", "PSNR in dB, eyecatch / libvips", "kB"]
    return {"crop-speed": format_table(headers, rows)}
