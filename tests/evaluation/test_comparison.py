import json

import numpy as np
import pytest
from scipy import stats

import eyecatch
from eyecatch.errors import InputError, OutputError
from eyecatch.evaluation.bootstrap import estimate_difference
from eyecatch.evaluation.comparison import compute_p_value, correct_p_values

SPECIAL_NAME = '[a]_b & 5% \\input{x} #$^~ <|> -- "é"\n*'


@pytest.fixture(scope="module")
def evaluation(fixation_set):
    models = {"sr": "sr", "sig": "sig", SPECIAL_NAME: "sr"}
    return eyecatch.evaluate(fixation_set, models, metrics=["nss", "kl", "li_fs", "ig_center"])


@pytest.mark.parametrize("metric", ["nss", "kl"])
def test_difference_matches_scipy(evaluation, metric):
    first, second = (list(evaluation[name].per_image[metric].values()) for name in ("sr", "sig"))
    difference = evaluation.compare_models("sr", "sig")[metric]
    assert difference.value == pytest.approx(np.mean(first) - np.mean(second))
    assert difference.p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)
    gaps = np.subtract(first, second)
    interval = stats.bootstrap([gaps], np.mean, method="percentile", rng=0).confidence_interval
    assert (difference.low, difference.high) == pytest.approx(interval, abs=0.3 * stats.sem(gaps))


def test_pooled_metrics_compare_the_reported_scores(evaluation):
    for difference in evaluation.compare_models("sig", "centre prior"):
        scores = (evaluation[name][difference.metric] for name in ("sig", "centre prior"))
        assert difference.value == pytest.approx(np.subtract(*scores))
        assert difference.low < difference.value < difference.high


def test_p_values_of_a_pooled_ratio_are_uniform_under_the_null_hypothesis():
    rng = np.random.default_rng(0)
    counts = rng.integers(20, 200, (300, 40))
    totals = rng.normal(1, 1, (2, *counts.shape)) * counts
    p_values = [
        compute_p_value(np.c_[a, n], np.c_[b, n], lambda s: s[..., 0] / s[..., 1])
        for a, b, n in zip(*totals, counts, strict=True)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.05


def test_interval_is_paired():
    shared = np.random.default_rng(0).normal(0, 10, 50)
    assert estimate_difference(shared + 0.1, shared) == pytest.approx((0.1, 0.1, 0.1))


@pytest.mark.parametrize("metric", ["kl", "unknown"])
def test_difference_raises_if_a_row_lacks_the_metric(evaluation, metric):
    with pytest.raises(InputError, match=f"{metric!r} on no common image"):
        evaluation["sr"].estimate_difference(evaluation["other viewers"], metric)


def test_holm_correction_matches_a_worked_example():
    assert correct_p_values([0.04, 0.005, 0.03, 0.01, 0.6]) == pytest.approx(
        [0.09, 0.025, 0.09, 0.04, 0.6]
    )
    assert correct_p_values([0.7, 0.6]) == [1, 1]


def test_correction_covers_every_pair_and_metric(evaluation):
    comparison = evaluation.compare_models()
    assert len(comparison) == 3 * 4
    smallest = min(comparison, key=lambda difference: difference.p_value)
    assert smallest.corrected_p_value == pytest.approx(min(1, 12 * smallest.p_value))
    identical = comparison["sr", SPECIAL_NAME, "nss"]
    assert (identical.value, identical.p_value) == (0, 1)
    with pytest.raises(KeyError):
        comparison["nss"]
    (single,) = evaluation.compare_models("sr", "sig", metrics="NSS")
    assert single.corrected_p_value == single.p_value
    assert [d.metric for d in evaluation.compare_models("sr", "other viewers")] == [
        "nss",
        "ig_center",
    ]


@pytest.mark.parametrize(
    ("names", "metrics", "message"),
    [
        (["sr", "unknown"], None, "no row is named 'unknown'"),
        (["sr", "sr"], None, "two different rows"),
        (["sr", "sig"], "cc", "cc was not scored"),
        (["sr", "other viewers"], "kl", "both rows"),
    ],
)
def test_invalid_comparison_raises(evaluation, names, metrics, message):
    with pytest.raises(InputError, match=message):
        evaluation.compare_models(*names, metrics=metrics)


def test_comparison_is_exported(evaluation, tmp_path):
    comparison = evaluation.compare_models("sr", "sig")
    comparison.save_csv(tmp_path / "differences.csv")
    assert len((tmp_path / "differences.csv").read_text().splitlines()) == 5
    assert json.loads(comparison.to_json())["comparisons"][0] == comparison["nss"]._asdict()
    assert "Holm's method for 4 tests" in repr(comparison)


def test_latex_marks_the_best_model_and_escapes_names(evaluation, tmp_path):
    evaluation.save_latex(path := tmp_path / "table.tex")
    text = path.read_text()
    for metric, select_best in (("nss", max), ("kl", min)):
        best = select_best(evaluation[name][metric] for name in ("sr", "sig"))
        assert rf"\mathbf{{{best:.3f}}}" in text
    assert r"{[}a{]}\_b \& 5\% \textbackslash{}input\{x\} \#\$" in text
    evaluation.save_latex(path)
    path.write_text("edited")
    with pytest.raises(OutputError, match="overwrite"):
        evaluation.save_latex(path)
