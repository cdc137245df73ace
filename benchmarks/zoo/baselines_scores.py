"""Agreement of six comparison models with the outputs of their authors' programs."""

from pathlib import Path

import numpy as np
from PIL import Image

import eyecatch
from benchmarks.harness import format_table


def run(data: Path) -> dict[str, str]:
    directory = data / "reference-maps"
    images = {path.stem: path for path in (directory / "images").iterdir()}
    rows = []
    for name in ("sr", "pqft", "sig", "hft", "ft", "ca"):
        values = []
        for path in (directory / name).iterdir():
            with Image.open(path) as stored:
                saliency = eyecatch.predict(images[path.stem], name).map(stored.size)
                values.append(eyecatch.metrics.cc(saliency, np.asarray(stored.convert("L"))))
        rows.append((f"`{name}`", len(values), f"{np.median(values):.4f}", f"{min(values):.4f}"))
    return {"reference-maps": format_table(("model", "images", "median CC", "lowest CC"), rows)}
