"""Scoring maps under the paper's protocol, beside its published values."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from eyecatch._shared.types import Floats
from eyecatch.datasets import Dataset
from eyecatch.evaluation import LiProtocol
from eyecatch.evaluation.bootstrap import estimate_difference
from eyecatch.evaluation.metric_registry import METRIC_SPECS
from eyecatch.io.images import open_image
from eyecatch.metrics import LiScores
from eyecatch.prediction.inference import predict
from eyecatch.studies.data import load_published_values
from eyecatch.studies.records import Value
from eyecatch.zoo.li2015 import Li2015
from eyecatch.zoo.registry import ModelLike

PAPER = load_published_values("li2015")
METRICS = {"AUC": "li_auc", "EOF": "li_eof", "FS": "li_fs"}


class Scores:
    """The AUC, EOF and FS of one map for each image of a data set."""

    def __init__(self, protocol: LiProtocol, grids: Iterable[Floats]) -> None:
        self._statistics = protocol.compute_statistics(grids).astype(np.float32)
        mean = self._statistics.mean(axis=0, dtype=np.float64)
        self.values = LiScores(*(float(METRIC_SPECS[key].score(mean)) for key in METRICS.values()))

    def subtract(self, other: Scores, metric: str = "FS") -> Value:
        """Return the paired difference from ``other`` in ``metric``, a key of `METRICS`."""
        score = METRIC_SPECS[METRICS[metric]].score
        return Value.from_estimate(estimate_difference(self._statistics, other._statistics, score))

    def to_cells(self, published: Sequence[float] = ()) -> dict[str, Value]:
        """Return table cells, with as many ``published`` values as there are."""
        rows = zip_longest(METRICS, self.values, published)
        return {name: Value(measured, reference) for name, measured, reference in rows}


class Scorer:
    """Scores models on a test set, which is decoded once at the paper's 256x256."""

    def __init__(self, dataset: Dataset) -> None:
        model = Li2015(full_resolution=True)
        self.images = [model.load_input(open_image(sample.path)) for sample in dataset]
        self.protocol = LiProtocol(dataset)

    def score_model(self, model: ModelLike) -> Scores:
        return Scores(self.protocol, (predict(image, model).grid for image in self.images))
