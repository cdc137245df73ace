"""The focus score: how concentrated attention is, as a percentile among reference designs."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from eyecatch.prediction.saliency import Saliency
from eyecatch.zoo.model import Model
from eyecatch.zoo.registry import get_model

REFERENCE_FILE_NAME = "focus_reference.json"


def compute_half_area(saliency: Saliency) -> float:
    """Return the smallest fraction of the image that holds half of the attention."""
    cumulative = np.sort(saliency.smooth_density(), axis=None)[::-1].cumsum(dtype=float)
    cell_count = np.interp(cumulative[-1] / 2, [0, *cumulative], np.arange(cumulative.size + 1))
    return float(cell_count / cumulative.size)


def compute_focus_score(half_area: float, model: Model) -> int | None:
    """Return the percentage of reference designs on which attention is more spread out.

    None unless ``model`` is one that ``benchmarks/report/report_scores.py`` wrote a reference for.
    """
    for name, percentiles in _load_reference().items():
        if model == get_model(name).for_content_type("design"):
            scores = np.linspace(100, 0, len(percentiles))
            return round(float(np.interp(half_area, percentiles, scores)))
    return None


@cache
def _load_reference() -> dict[str, list[float]]:
    content = json.loads(files("eyecatch.report").joinpath(REFERENCE_FILE_NAME).read_bytes())
    return dict(content["half_area_percentiles"])
