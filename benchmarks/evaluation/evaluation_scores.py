"""Every built-in model on `mit1003-test`.

With ``EYECATCH_MODELS=gaze,jud``, only those models run, and the others keep their stored scores.
"""

import json
import os
from pathlib import Path

from threadpoolctl import threadpool_limits

import eyecatch
from benchmarks.harness import format_table
from eyecatch.evaluation import ModelScores
from eyecatch.evaluation.metric_registry import METRIC_SPECS

RESULTS = Path(__file__).parents[1] / "results" / "model-scores.json"
METRICS = ("auc", "sauc", "nss", "cc", "sim", "kl", "li_fs")
VIEWERS = "other viewers"


def run(data: Path) -> dict[str, str]:
    names, records = [info.name for info in eyecatch.models()], {}
    if selection := os.environ.get("EYECATCH_MODELS"):
        names, records = selection.split(","), json.loads(RESULTS.read_text("utf-8"))
    with threadpool_limits(1):
        result = eyecatch.evaluate(data / "mit1003-test", names, metrics=METRICS)
    if result.failures or any(row.trained_on for row in result.rows.values()):
        raise RuntimeError("; ".join([*result.failures, *result.notes]))
    records |= {name: make_record(result[name]) for name in names}
    records = dict(sorted(records.items(), key=lambda item: -item[1]["scores"]["nss"]))
    RESULTS.write_text(json.dumps(records, indent=1) + "\n", "utf-8")
    rows = [[f"`{name}`", *format_cells(record)] for name, record in records.items()]
    rows.append([VIEWERS, *format_cells(make_record(result[VIEWERS]))])
    return {
        "model-scores": format_table(["model", *(METRIC_SPECS[key].label for key in METRICS)], rows)
    }


def make_record(row: ModelScores) -> dict:
    return {
        "scores": {key: round(score.value, 4) for key, score in row.scores.items()},
        "intervals": {key: [round(s.low, 4), round(s.high, 4)] for key, s in row.scores.items()},
    }


def format_cells(record: dict) -> list[str]:
    cells = {key: f"{value:.3f}" for key, value in record["scores"].items()}
    for key in ("sauc", "nss"):
        cells[key] += " ({:.2f} to {:.2f})".format(*record["intervals"][key])
    return [cells.get(key, "") for key in METRICS]
