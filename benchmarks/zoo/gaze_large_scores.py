"""`gaze-large` on the test sets. It downloads its backbone, and takes minutes on a CPU."""

from pathlib import Path

from benchmarks.zoo.gaze_scores import tabulate_scores


def run(data: Path) -> dict[str, str]:
    return {"gaze-large-scores": tabulate_scores(data, {"`gaze-large`": "gaze-large"})}
