import numpy as np
import pytest

import eyecatch
from eyecatch.evaluation import LiProtocol
from eyecatch.studies import reproduce
from eyecatch.studies.li2015 import ablations, table1
from eyecatch.studies.li2015.protocol import PAPER, Scores
from eyecatch.studies.li2015.table1 import FILTERS, Filter

LI_METRICS = ("li_auc", "li_eof", "li_fs")


@pytest.fixture(scope="module")
def report(small_sets):
    with pytest.MonkeyPatch.context() as patch:
        # Two bands, the published ones, keep the sweeps short.
        filters = [
            f for f in FILTERS if f.kind != "band-pass" or f.parameters in ((0.1, 0.2), (0.9, 0.2))
        ]
        patch.setattr(table1, "FILTERS", filters)
        patch.setattr(ablations, "FILTERS", filters)
        return reproduce("li2015", small_sets)


def get_scores(cells):
    return [cells[name].measured for name in ("AUC", "EOF", "FS")]


def evaluate_li_metrics(directory, model):
    (row,) = eyecatch.evaluate(directory, model, metrics=LI_METRICS, references=False).rows.values()
    return pytest.approx([row[metric] for metric in LI_METRICS], abs=1e-3)


def test_the_grid_holds_every_feasible_filter():
    bands = {candidate.parameters for candidate in FILTERS if candidate.form == "notched Gaussian"}
    feasible = {(c, w) for c in range(11) for w in range(1, 11) if w <= min(2 * c, 20 - 2 * c)}
    assert {(round(10 * c), round(10 * w)) for c, w in bands} == feasible


def test_every_experiment_runs(report):
    assert not report.failures
    assert all(section.parts for section in report.sections)
    assert len(report.tables["Table 1"].values) == 72
    assert set(report.tables["Fig. 10"].rows) == {info.name for info in eyecatch.models()}


def test_the_models_scores_are_those_that_users_get(report, small_sets):
    test, tables = small_sets / "mit1003-test", report.tables
    assert get_scores(tables["Fig. 10"].rows["li2015"]) == evaluate_li_metrics(test, "li2015")
    model = eyecatch.Li2015(full_resolution=True)
    assert get_scores(tables["Fig. 12"].rows["post-filter again"]) == evaluate_li_metrics(
        test, model
    )
    weighted = eyecatch.Adjusted(model, center=0.3)
    assert get_scores(tables["Table 3"].rows["sigma 0.3"]) == evaluate_li_metrics(test, weighted)


@pytest.mark.parametrize("features", ["lab", "pca-11", "ica-5"])
def test_table_2_equals_separate_training(report, small_sets, features):
    weights = eyecatch.train("li2015", small_sets / "mit1003-train", features=features)
    model = eyecatch.Li2015(weights, full_resolution=True)
    row = report.tables["Table 2"].rows[features]
    assert get_scores(row) == evaluate_li_metrics(small_sets / "mit1003-test", model)


def test_paired_difference_of_scores_equals_that_of_evaluate(fixation_set):
    dataset = eyecatch.load_dataset(fixation_set)[:6]
    protocol = LiProtocol(dataset)
    first, second = (
        Scores(protocol, (eyecatch.predict(sample.path, name).grid for sample in dataset))
        for name in ("sr", "center")
    )
    rows = eyecatch.evaluate(dataset, ["sr", "center"], metrics="li_fs", references=False)
    actual = first.subtract(second)
    expected = rows["sr"].estimate_difference(rows["center"], "li_fs")
    assert (actual.measured, *actual.interval) == pytest.approx(expected, abs=2e-3)


def test_table_1_shows_the_best_of_the_grid(report):
    grid = report.tables["The whole grid of filters"].rows
    high = [c["FS 64"].measured for name, c in grid.items() if "high" in name and "P_G" in name]
    assert len(high) == 20
    assert report.tables["Table 1"].rows["A_I high-pass, P_G"]["FS 64"].measured == max(high)


def test_table_1_on_toronto(data):
    toronto = eyecatch.load_dataset(data / "toronto")
    sweep = table1.Sweep(list(map(table1.load_image_pair, toronto)), 32, LiProtocol(toronto))
    for name, scores in sweep.get_rows().items():
        np.testing.assert_allclose(
            scores.values, PAPER["table1"][name]["32"], atol=0.05, err_msg=name
        )
    # AUC and EOF from a separate NumPy implementation of the same protocol
    cases = [
        (sweep.unfiltered["A_I, P_G"], (0.91, 0.83)),
        (sweep.unfiltered["A_G, P_I"], (0.49, 0.49)),
        (sweep.filtered["P_I", Filter("band-pass", "plain Gaussian", (0.9, 0.2))], (0.68, 0.71)),
        (sweep.filtered["P_G", Filter("band-pass", "plain Gaussian", (0.1, 0.2))], (0.90, 0.85)),
        (sweep.unfiltered["signs of F[G]"], (0.87, 0.93)),
    ]
    for scores, expected in cases:
        np.testing.assert_allclose(scores.values[:2], expected, atol=0.02)
