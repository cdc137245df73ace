"""What test_cluster.py runs on two Ray nodes, in a process of its own."""

import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.batch.loopback import loopback_cluster
from eyecatch import get_model

directory = Path(sys.argv[1])
photos = directory / "photos"

with loopback_cluster(nodes=2):
    import ray
    from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

    from eyecatch import Model, cluster

    @dataclass(frozen=True)
    class CrashingModel(Model):
        """`sr`, killed when it first meets the 77-pixel image, and always by the 7-pixel one."""

        def load_input(self, image):
            if image.size.width == 7:
                os.kill(os.getpid(), signal.SIGKILL)
            if ray.is_initialized():
                (directory / "nodes" / ray.get_runtime_context().get_node_id()).touch()
            if image.size.width == 77 and not (directory / "killed").exists():
                (directory / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return get_model("sr").load_input(image)

        def saliency(self, pixels):
            return get_model("sr").saliency(pixels)

    (directory / "nodes").mkdir()
    bucket = SubTreeFileSystem(str(directory), LocalFileSystem())
    maps = cluster.write_maps(photos.as_uri(), directory / "maps", CrashingModel())
    (photos / "poison.jpg").unlink()
    crops = cluster.write_crops("photos", "crops", ["32x18", "9x16"], model="sr", filesystem=bucket)
    cluster.find_boxes(photos, ["9:16"], model="sr").write_parquet(str(directory / "boxes"))
    rows = {"maps": maps.take_all(), "crops": crops.take_all()}

    # The second run replaces its own output, and the third an unrelated file too.
    (directory / "shared").mkdir()
    (directory / "shared/1.png").write_text("unrelated")
    inputs, refusals = ["photos/trip/0.jpg", "photos/trip/1.jpg"], []
    for model, overwrite in (("sr", False), ("pft", False), ("pft", True)):
        table = cluster.write_maps(inputs, "shared", model, overwrite=overwrite, filesystem=bucket)
        errors = [row["error"] for row in table.take_all() if row["error"]]
        refusals.append([errors, (directory / "shared/1.png").read_bytes() == b"unrelated"])
    (directory / "refusals.json").write_text(json.dumps(refusals))
    (directory / "rows.json").write_text(json.dumps(rows))
