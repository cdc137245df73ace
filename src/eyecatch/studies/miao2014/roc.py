"""Figs. 2 to 4 and Table 2: the model against IT, GB and SR, and against its own ablations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from eyecatch._shared.types import Floats
from eyecatch.datasets import Dataset
from eyecatch.errors import DatasetError
from eyecatch.evaluation.bootstrap import estimate_difference
from eyecatch.evaluation.metric_registry import FALSE_POSITIVE_RATES, METRIC_SPECS
from eyecatch.io.images import open_image
from eyecatch.io.weights import Weights
from eyecatch.metrics import Curve
from eyecatch.metrics.checks import sample_map
from eyecatch.prediction.inference import predict
from eyecatch.studies import figures
from eyecatch.studies.data import load_published_values
from eyecatch.studies.records import Figure, Part, Table, Value, judge_comparisons, judge_values
from eyecatch.studies.scoring import compute_leads, evaluate_models, get_estimate, map_keys
from eyecatch.zoo.miao2014 import Miao2014

MODEL_NAME = "miao2014"
OTHER_MODELS = ("it", "gb", "sr")
_MODELS = (*OTHER_MODELS, MODEL_NAME)
_MODELS_AND_PRIOR = {name: name for name in _MODELS} | {"center prior": "center"}
_PUBLISHED_AREAS = load_published_values(MODEL_NAME)["table2"]
_STAGES = ("power filter", "redundancy removed", "global contrast", "map")
_DENSITY_LEVELS = (0.1, 0.25, 0.5)
_SAMPLE_SIDE = 128  # Samples along the longer side: maps and densities are smoother than that.
_BIN_COUNT = 2048


def rotate_filters(weights: Weights, seed: int = 0) -> Weights:
    """Return TICA ``weights`` mixed by a random rotation, which keeps only their whitening."""
    filters = weights.arrays["filters"]
    rows = filters.reshape(-1, filters.shape[-1])
    rotation = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(rows),) * 2)).Q
    return replace(weights, arrays={"filters": (rotation @ rows).reshape(filters.shape)})


VARIANTS = {
    MODEL_NAME: Miao2014(),
    "redundancy alone": Miao2014(combination="redundancy"),
    "contrast alone": Miao2014(combination="contrast"),
    "their sum": Miao2014(combination="sum"),
    "their maximum": Miao2014(combination="max"),
    "randomly rotated filters": Miao2014(rotate_filters(Miao2014().weights)),
    "without Eq. 6": Miao2014(spectrum_sigma=0),
    "Eq. 7 for Eq. 8": Miao2014(hue_classes=0),
    "contrast alone, Eq. 7": Miao2014(combination="contrast", hue_classes=0),
}


def draw_examples(toronto: Dataset) -> Iterator[Part]:
    """Draw Figs. 2 and 3."""
    model, rows = Miao2014(), []
    for sample in figures.select_examples(toronto, 3):
        image, size = open_image(sample.path), sample.size.with_longer_side(220)
        stages = model.compute_stages(model.load_input(image))
        panels = figures.render_planes({name: stages[name][0] for name in _STAGES}, size)
        rows.append([("image", image.to_pil(size)), *panels])
    caption = "Fig. 2: Eq. 6 on the first principal color; the TICA energy; Eq. 8; and the map."
    yield Figure(caption, figures.draw_panels(rows))
    maps = figures.draw_maps(figures.select_examples(toronto, 7), _MODELS)
    yield Figure("Fig. 3: evenly spaced images of Toronto, not the paper's selection.", maps)


class Roc(NamedTuple):
    """One model's ROC under one protocol: per image and then averaged, or of pooled images."""

    histograms: Floats
    """The map's values at the positives and at the negatives, shaped (images, 2, bins)."""
    is_pooled: bool

    def compute_area(self) -> float:
        return float(_compute_areas(self._group_histograms()).mean())

    def compute_curve(self) -> Curve:
        counts = np.pad(
            self._group_histograms()[..., ::-1].cumsum(axis=2), ((0, 0), (0, 0), (1, 0))
        )
        rates = [np.interp(FALSE_POSITIVE_RATES, *pair[::-1]) for pair in counts / counts[..., -1:]]
        return Curve(FALSE_POSITIVE_RATES, np.mean(rates, axis=0))

    def subtract(self, other: Roc) -> Value:
        """Return this area minus that of ``other``, paired by image."""
        pair = self.histograms, other.histograms
        if self.is_pooled:
            return Value.from_estimate(estimate_difference(*pair, _compute_areas))
        first, second = map(_compute_areas, pair)
        return Value.from_estimate(estimate_difference(first, second))

    def _group_histograms(self) -> Floats:
        return self.histograms.sum(axis=0, keepdims=True) if self.is_pooled else self.histograms


def _compute_areas(histograms: Floats) -> Floats:
    """Return the ROC area of each pair of histograms. A tie counts as half."""
    positives, negatives = np.moveaxis(histograms / histograms.sum(axis=-1, keepdims=True), -2, 0)
    return np.asarray((positives * (negatives.cumsum(axis=-1) - negatives / 2)).sum(axis=-1))


def compute_rocs(dataset: Dataset, model: str) -> dict[str, Roc]:
    """Return the ROC of ``model`` under each protocol that the paper may have used."""
    histograms = defaultdict(list)
    for sample in dataset:
        assert sample.fixations is not None
        saliency, size = predict(sample.path, model), sample.size.with_longer_side(_SAMPLE_SIDE)
        values, density = saliency.map(size), sample.density(size)
        pairs = {"fixations": (sample_map(saliency.map(), sample.fixations), values)}
        for level in _DENSITY_LEVELS:
            above = density > level * density.max()
            pairs[f"density over {level:.0%} of its peak"] = values[above], values[~above]
        for truth, pair in pairs.items():
            histograms[truth].append([np.histogram(part, _BIN_COUNT, (0, 1))[0] for part in pair])
    rocs = {}
    for truth, by_image in histograms.items():
        if not len(defined := np.array([h for h in by_image if np.any(h, axis=1).all()], float)):
            raise DatasetError(f"{dataset.name}: its densities are too flat for a ROC curve")
        rocs[f"{truth}, per image"] = Roc(defined, is_pooled=False)
        rocs[f"{truth}, pooled"] = Roc(defined, is_pooled=True)
    return rocs


def compare_on_fixations(title: str, dataset: Dataset) -> Iterator[Part]:
    """Run Table 2's column ``title``, under the standard protocol and the nearest to the paper."""
    published = _PUBLISHED_AREAS[title]
    rocs = map_keys(partial(compute_rocs, dataset), _MODELS, "protocols")
    areas = {
        protocol: {n: Value(rocs[n][protocol].compute_area(), published[n]) for n in _MODELS}
        for protocol in rocs[MODEL_NAME]
    }
    gaps = {p: fmean(abs(row[name].gap or 0) for name in OTHER_MODELS) for p, row in areas.items()}
    nearest = min(gaps, key=gaps.__getitem__)
    rows = evaluate_models(dataset, _MODELS_AND_PRIOR, ["auc", "sauc"])
    yield (
        "The paper does not say how its ROC is drawn. The standard protocol ranks the fixations "
        "against all pixels, per image. The nearest is the one of those below that brings IT, GB "
        f"and SR nearest to their published areas, whatever it does for the model: {nearest}."
    )
    curves = {"standard": {name: row.curves["auc"] for name, row in rows.items()}}
    curves["nearest"] = {name: rocs[name][nearest].compute_curve() for name in _MODELS}
    yield Figure(f"Fig. 4: {title}.", figures.draw_roc_chart(curves))
    standard = {name: get_estimate(row, "auc", published.get(name)) for name, row in rows.items()}
    shuffled = {name: get_estimate(row, "sauc") for name, row in rows.items()}
    table_rows = {"standard": standard, "nearest": areas[nearest], "shuffled AUC": shuffled}
    yield Table(f"Table 2: {title}", table_rows)
    table_rows = {p: areas[p] | {"mean gap of IT, GB and SR": Value(gaps[p])} for p in areas}
    yield Table(f"Every protocol on {title}", table_rows, collapsed=True)
    yield from _judge_areas(f"{title}, nearest protocol", areas[nearest])
    leads = {
        f"over {n}": rocs[MODEL_NAME][nearest].subtract(rocs[n][nearest]) for n in OTHER_MODELS
    }
    text = f"On {title} it beats IT, GB and SR (nearest protocol)"
    yield judge_comparisons("Table 2", text, leads)


def compare_on_objects(objects: Dataset) -> Iterator[Part]:
    """Run Table 2's column of the object set, and measure whether objects are covered whole."""
    rows = evaluate_models(objects, _MODELS_AND_PRIOR, ["mask_auc", "max_f"])
    published = _PUBLISHED_AREAS["objects"]
    areas = {name: get_estimate(row, "mask_auc", published.get(name)) for name, row in rows.items()}
    f_measures = {name: get_estimate(row, "max_f") for name, row in rows.items()}
    yield (
        "Object pixels are ranked against the background, per image. The images are not the "
        "paper's. The F-measure, which the paper lacks, is high only if whole objects are covered."
    )
    curves = {name: row.curves["mask_auc"] for name, row in rows.items()}
    yield Figure("Fig. 4: objects.", figures.draw_roc_chart({"objects": curves}))
    yield Table("Table 2: objects", {"ROC area": areas, "best F-measure": f_measures})
    yield from _judge_areas("other objects than the paper's", areas)
    leads = compute_leads(rows, "mask_auc", MODEL_NAME, ("it", "gb"))
    yield judge_comparisons("Table 2", "On objects it beats IT and GB", leads)
    leads = compute_leads(rows, "mask_auc", MODEL_NAME, ["sr"])
    yield judge_comparisons("Table 2", "On objects it is at most 0.03 below SR", leads, low=-0.03)
    leads = compute_leads(rows, "max_f", MODEL_NAME, OTHER_MODELS)
    text = "It covers whole objects better than IT, GB and SR (F-measure)"
    yield judge_comparisons("Sec. 3.1", text, leads, subject="extra check")
    yield Figure("Examples.", figures.draw_maps(figures.select_examples(objects, 4), _MODELS))


def _judge_areas(label: str, areas: Mapping[str, Value]) -> Iterator[Part]:
    yield judge_values("Table 2", f"The model's ROC area on {label}", [areas[MODEL_NAME]])
    others = [areas[name] for name in OTHER_MODELS]
    yield judge_values(
        "Table 2", f"The areas of IT, GB and SR on {label}", others, subject="other models"
    )


def run_ablations(title: str, dataset: Dataset) -> Iterator[Part]:
    """Measure what each part of the model adds. The paper argues for each, and measures none."""
    metrics = ("mask_auc", "max_f") if title == "objects" else ("auc", "sauc", "nss")
    rows = evaluate_models(dataset, VARIANTS, metrics)
    cells = {n: {METRIC_SPECS[m].label: get_estimate(rows[n], m) for m in metrics} for n in rows}
    yield Table(f"Variants on {title}", cells)
    for where, text, *others in (
        ("Sec. 2", "both halves together beat each alone", "redundancy alone", "contrast alone"),
        ("Eq. 8", "weighting by hue share beats Eq. 7", "Eq. 7 for Eq. 8"),
        ("Sec. 2", "trained TICA beats a random rotation of it", "randomly rotated filters"),
    ):
        leads = compute_leads(rows, metrics[0], MODEL_NAME, others)
        yield judge_comparisons(
            where, f"On {title}, {text} (ROC area)", leads, subject="extra check"
        )
