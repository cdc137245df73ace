"""Ray's rate per core on two loopback nodes, and what it means for 100 million images."""

import math
import tempfile
import time
from pathlib import Path

from benchmarks.batch.batch_speed import make_linked_directory
from benchmarks.batch.loopback import loopback_cluster
from benchmarks.harness import format_table, list_test_photos

PHOTOS, CORES, TARGET = 1_000, 2, 100_000_000


def run(data: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name, loopback_cluster(CORES):
        from eyecatch import cluster

        temporary_directory = Path(name)
        warm_up = make_linked_directory(list_test_photos(data), temporary_directory / "few", 16)
        photos = make_linked_directory(list_test_photos(data), temporary_directory / "many", PHOTOS)
        cluster.find_boxes(warm_up, ["9:16"]).materialize()
        jobs = {
            "boxes to Parquet": lambda out: cluster.find_boxes(photos, ["9:16"]).write_parquet(out),
            "320x180 thumbnails": lambda out: cluster.write_crops(photos, out, ["320x180"]),
            "PNG maps": lambda out: cluster.write_maps(photos, out),
        }
        rows = []
        for title, job in jobs.items():
            start = time.perf_counter()
            job(str(temporary_directory / title))
            rate = PHOTOS / CORES / (time.perf_counter() - start)
            hours = TARGET / rate / 3600
            rows.append((title, f"{rate:.0f}", f"{hours:.0f}", str(math.ceil(hours / 24))))
    headers = ["job", "photos per second per core", "core-hours for 100 million", "cores for a day"]
    return {"cluster-rate": format_table(headers, rows)}
