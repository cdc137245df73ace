"""The metrics of an evaluation: what each measures on an image, and how that is aggregated."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eyecatch._shared.types import Floats
from eyecatch.datasets import Dataset
from eyecatch.errors import DatasetError, InputError
from eyecatch.evaluation.bootstrap import Score
from eyecatch.evaluation.ground_truth import GroundTruth, get_label_kinds
from eyecatch.evaluation.prediction_sources import Prediction
from eyecatch.metrics import Curve, Thresholded, density, fixation, li, objects, scanpath
from eyecatch.metrics.checks import Numbers, sample_map
from eyecatch.ops.lazy_map import LazyMap

type Measure = Callable[[Prediction, GroundTruth], ArrayLike | None]
"""Computes one image's statistics, whose mean over images gives a metric; None if undefined."""

FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)
_VIEWERS = "viewer identifiers"


def compute_roc_vector(positives: Numbers, negatives: Numbers | LazyMap) -> Floats:
    """Return the exact ROC area, followed by the curve at `FALSE_POSITIVE_RATES`."""
    curve = fixation.roc_curve(positives, negatives)
    return np.append(curve.area(), np.interp(FALSE_POSITIVE_RATES, *curve))


def _measure_shuffled_roc(prediction: Prediction, truth: GroundTruth) -> Floats | None:
    if not len(truth.shuffled_negatives):
        return None
    negatives = prediction.map.sample_pixels(*truth.shuffled_negatives.T)
    return compute_roc_vector(sample_map(prediction.map, truth.fixations), negatives)


def _measure_li(prediction: Prediction, truth: GroundTruth) -> Floats | None:
    if not len(truth.li_points[1]):
        return None
    low, high, _ = prediction.map.summary
    samples = (sample_map(prediction.map, points).astype(np.float64) for points in truth.li_points)
    return li.compute_statistics(*((values - low) / (high - low or 1) for values in samples))


def _measure_mask_roc(prediction: Prediction, truth: GroundTruth) -> Floats | None:
    roc = objects.compute_mask_roc(prediction.map, truth.mask)
    return np.append(roc[0], np.interp(FALSE_POSITIVE_RATES, *roc[1])) if roc else None


def _measure_gain(prediction: Prediction, truth: GroundTruth) -> float | None:
    bits = prediction.compute_log_likelihoods(truth.fixations)
    return None if bits is None else float(bits.mean())


def _measure_center_gain(prediction: Prediction, truth: GroundTruth) -> Floats | None:
    """Return the total gain over the center bias, and the fixation count."""
    if truth.center_bias is None or (gain := _measure_gain(prediction, truth)) is None:
        return None
    return len(truth.fixations) * np.array([gain - np.log2(truth.center_bias).mean(), 1])


def _measure_explained_gain(prediction: Prediction, truth: GroundTruth) -> Floats | None:
    """Return the total gains of the prediction and of the gold standard over the center bias."""
    if truth.gold_standard is None or (gain := _measure_center_gain(prediction, truth)) is None:
        return None
    assert truth.center_bias is not None
    return np.array([gain[0], np.log2(truth.gold_standard / truth.center_bias).sum()])


def _compute_ratio(statistics: Floats) -> Floats:
    numerator, denominator = statistics[..., 0], statistics[..., 1]
    return np.divide(numerator, denominator, np.zeros_like(numerator), where=denominator != 0)


def _build_scanpath_measure(metric: Callable[..., Any], min_length: int = 1) -> Measure:
    def measure_scanpaths(prediction: Prediction, truth: GroundTruth) -> Floats | None:
        if truth.scanpath_length < min_length:
            return None
        scores = [
            metric(*pair, truth.sample.size) for pair in prediction.pair_scanpaths(truth.scanpaths)
        ]
        return np.mean(scores, axis=0) if scores else None

    return measure_scanpaths


_measure_multimatch = _build_scanpath_measure(scanpath.multimatch, min_length=2)


def _unpack_curve(vector: Floats) -> Curve:
    return Curve(np.append(0, FALSE_POSITIVE_RATES), np.append(0, vector[1:]))


class MetricSpec(NamedTuple):
    """``measure`` gives statistics per image, and ``score`` maps a mean of them to the metric."""

    label: str
    label_kind: str
    convention: str
    measure: Measure
    score: Score = lambda statistics: statistics[..., 0]
    curve: Callable[[Floats], Curve] | None = None
    needs_map: bool = True
    """If not, ``measure`` calls only ``compute_log_likelihoods`` or ``pair_scanpaths``."""


def _build_threshold_specs(
    letter: str, metric: Callable[..., Thresholded]
) -> dict[str, MetricSpec]:
    """Return the maximum, mean and adaptive variants of ``metric``, which share one measure."""

    def measure(prediction: Prediction, truth: GroundTruth) -> Floats:
        return np.append(*metric(prediction.map, truth.mask))

    variants: dict[str, tuple[str, Score]] = {
        "max": (f"best threshold of the mean {letter} curve", lambda s: s[..., 1:].max(axis=-1)),
        "mean": ("mean over thresholds", lambda s: s[..., 1:].mean(axis=-1)),
        "adaptive": ("threshold at twice the mean", lambda s: s[..., 0]),
    }
    return {
        f"{name}_{letter.lower()}": MetricSpec(
            f"{name} {letter}", "masks", f"{convention} (PySODMetrics)", measure, score
        )
        for name, (convention, score) in variants.items()
    }


# fmt: off
METRIC_SPECS = {
    "auc": MetricSpec("AUC", "fixations", "exact, against all pixels (pysaliency)",
        lambda p, t: compute_roc_vector(sample_map(p.map, t.fixations), p.map),
        curve=_unpack_curve),
    "sauc": MetricSpec("sAUC", "fixations",
        "against the other images' fixations (pysaliency)",
        _measure_shuffled_roc, curve=_unpack_curve),
    "auc_judd": MetricSpec("AUC-Judd", "fixations", "thresholds at the fixations, without noise",
        lambda p, t: fixation.auc_judd(p.map, t.fixations)),
    "auc_borji": MetricSpec("AUC-Borji", "fixations", "thresholds at tenths, against all pixels",
        lambda p, t: fixation.auc_borji(p.map, t.fixations)),
    "nss": MetricSpec("NSS", "fixations", "mean z-score at fixations (pysaliency)",
        lambda p, t: fixation.nss(p.map, t.fixations)),
    "ig": MetricSpec("IG", "fixations", "bits per fixation over a uniform density",
        _measure_gain, needs_map=False),
    "ig_center": MetricSpec("IG center", "fixations",
        "bits over a cross-validated center bias, fixations pooled (MIT/Tuebingen benchmark)",
        _measure_center_gain, _compute_ratio, needs_map=False),
    "ig_explained": MetricSpec("IG explained", _VIEWERS,
        "IG center as a share of the gold standard's, which is the other viewers' row",
        _measure_explained_gain, _compute_ratio, needs_map=False),
    "cc": MetricSpec("CC", "densities", "Pearson's r with the density (pysaliency)",
        lambda p, t: density.cc(p.map, t.density)),
    "sim": MetricSpec("SIM", "densities", "mass shared with the density (pysaliency)",
        lambda p, t: density.sim(p.map, t.density)),
    "kl": MetricSpec("KL", "densities", "nats (MIT benchmark); lower is better",
        lambda p, t: density.kl(p.density, t.density)),
    "emd": MetricSpec("EMD", "densities", "in cells of 32 pixels (MIT benchmark); lower is better",
        lambda p, t: density.emd(p.map, t.density)),
    "li_auc": MetricSpec("Li AUC", "fixations", "101 thresholds, images pooled (Li et al. 2015)",
        _measure_li, lambda s: li.compute_scores(s)[0], li.compute_curve),
    "li_eof": MetricSpec("Li EOF", "fixations",
        "energy on fixations, images pooled (Li et al. 2015)",
        _measure_li, lambda s: li.compute_scores(s)[1]),
    "li_fs": MetricSpec("Li FS", "fixations", "harmonic mean of Li AUC and Li EOF",
        _measure_li, lambda s: li.compute_scores(s)[2]),
    "dtw": MetricSpec("DTW", _VIEWERS,
        "scanpaths' time warping distance, in diagonals; lower is better",
        _build_scanpath_measure(scanpath.dtw), needs_map=False),
    "edit_distance": MetricSpec("edit", _VIEWERS,
        "scanpaths' Levenshtein distance on 5x5 cells, per fixation; lower is better",
        _build_scanpath_measure(scanpath.edit_distance), needs_map=False),
    "scanmatch": MetricSpec("ScanMatch", _VIEWERS,
        "12x8 cells, without durations (Cristino et al. 2010)",
        _build_scanpath_measure(scanpath.scanmatch), needs_map=False),
    "multimatch_shape": MetricSpec("MM shape", _VIEWERS, "MultiMatch of saccade vectors",
        _measure_multimatch, needs_map=False),
    "multimatch_direction": MetricSpec("MM direction", _VIEWERS, "MultiMatch of saccade angles",
        _measure_multimatch, lambda s: s[..., 1], needs_map=False),
    "multimatch_length": MetricSpec("MM length", _VIEWERS, "MultiMatch of saccade amplitudes",
        _measure_multimatch, lambda s: s[..., 2], needs_map=False),
    "multimatch_position": MetricSpec("MM position", _VIEWERS, "MultiMatch of fixation positions",
        _measure_multimatch, lambda s: s[..., 3], needs_map=False),
    "mask_auc": MetricSpec("ROC area", "masks", "exact, object against background pixels",
        _measure_mask_roc, curve=_unpack_curve),
    "mae": MetricSpec("MAE", "masks", "mean absolute error (PySODMetrics); lower is better",
        lambda p, t: objects.mae(p.map, t.mask)),
    **_build_threshold_specs("F", objects.f_measure),
    "s_measure": MetricSpec("S", "masks", "structure measure (PySODMetrics)",
        lambda p, t: objects.s_measure(p.map, t.mask)),
    **_build_threshold_specs("E", objects.e_measure),
}
# fmt: on
_DEFAULT_METRICS = (
    *("auc", "sauc", "nss", "cc", "sim", "kl", "li_auc", "li_eof", "li_fs"),
    *("mask_auc", "mae", "max_f", "mean_f", "s_measure", "max_e", "mean_e"),
)
_ALIASES = {"information_gain": "ig", "shuffled_auc": "sauc", "eof": "li_eof", "fs": "li_fs"}
_MULTIMATCH_METRICS = [key for key in METRIC_SPECS if key.startswith("multimatch")]
SCANPATH_METRICS = ["dtw", "edit_distance", "scanmatch", *_MULTIMATCH_METRICS]
_GROUPS = {"multimatch": _MULTIMATCH_METRICS, "scanpath": SCANPATH_METRICS}


class UnknownMetricError(InputError):
    """No metric has this name."""


def select_metrics(names: str | Iterable[str] | None, dataset: Dataset) -> list[str]:
    """Return the keys of ``names``; for ``"all"`` or None, all or the default applicable keys."""
    label_kinds = set().union(*map(get_label_kinds, dataset))
    names = names.split(",") if isinstance(names, str) else names or ()
    keys = [name.strip().lower().replace("-", "_").replace(" ", "_") for name in names]
    if keys in ([], ["all"]):
        candidates = METRIC_SPECS if keys else _DEFAULT_METRICS
        return [key for key in candidates if METRIC_SPECS[key].label_kind in label_kinds]
    keys = [member for key in keys for member in _GROUPS.get(key, [_ALIASES.get(key, key)])]
    keys = list(dict.fromkeys(keys))
    for key in keys:
        if key not in METRIC_SPECS:
            valid_names = ", ".join([*METRIC_SPECS, *_GROUPS])
            raise UnknownMetricError(f"unknown metric {key!r}; choose from: {valid_names}")
        if (kind := METRIC_SPECS[key].label_kind) not in label_kinds:
            raise DatasetError(f"{key} needs {kind}, and {dataset.name} has none")
    return keys


def run_measures(
    prediction: Any, truth: GroundTruth, keys: Iterable[str]
) -> dict[str, ArrayLike | None]:
    """Return one image's statistics by metric, running a measure that metrics share only once."""
    label_kinds = get_label_kinds(truth.sample)
    specs = {key: METRIC_SPECS[key] for key in keys if METRIC_SPECS[key].label_kind in label_kinds}
    results = {f: f(prediction, truth) for f in dict.fromkeys(s.measure for s in specs.values())}
    return {key: results[spec.measure] for key, spec in specs.items()}
