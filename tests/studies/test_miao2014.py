import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import eyecatch
from eyecatch.studies import reproduce
from eyecatch.studies.miao2014 import pop_out
from eyecatch.studies.miao2014.roc import compute_rocs, rotate_filters


@pytest.fixture(scope="module")
def report(small_sets):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pop_out, "_SEEDS", range(1))
        return reproduce("miao2014", small_sets)


def test_every_experiment_runs(report):
    assert not report.failures
    assert all(section.parts for section in report.sections)
    verdicts = {claim.text: claim.verdict for claim in report.claims}
    assert verdicts["The one bright point is the most salient"] == "reproduced"


def test_the_nearest_protocol_is_chosen_by_the_other_models_alone(report):
    rows = report.tables["Every protocol on Toronto"].rows.values()
    best = min(rows, key=lambda row: sum(abs(row[name].gap) for name in ("it", "gb", "sr")))
    assert report.tables["Table 2: Toronto"].rows["nearest"]["miao2014"] == best["miao2014"]


def test_protocols_agree_with_scikit_learn_at_full_size(fixation_set):
    dataset = eyecatch.load_dataset(fixation_set)[:2]
    maps = np.stack([eyecatch.predict(sample.path, "center").map().ravel() for sample in dataset])
    densities = np.stack([sample.density().ravel() for sample in dataset])
    masks = densities > 0.25 * densities.max(axis=1, keepdims=True)
    expected = {
        "density over 25% of its peak, per image": np.mean(
            list(map(roc_auc_score, masks, maps, strict=True))
        ),
        "density over 25% of its peak, pooled": roc_auc_score(masks.ravel(), maps.ravel()),
        "fixations, per image": eyecatch.evaluate(dataset, "center", metrics="auc")["center"][
            "auc"
        ],
    }
    rocs = compute_rocs(dataset, "center")
    assert {name: rocs[name].compute_area() for name in expected} == pytest.approx(
        expected, abs=0.005
    )


def test_paired_differences_and_curves_agree_with_the_areas(fixation_set):
    dataset = eyecatch.load_dataset(fixation_set)[:4]
    first, second = compute_rocs(dataset, "sig"), compute_rocs(dataset, "center")
    for protocol, roc in first.items():
        difference, _, (low, high) = roc.subtract(second[protocol])
        assert difference == pytest.approx(roc.compute_area() - second[protocol].compute_area())
        assert low <= difference <= high
        assert roc.compute_curve().area() == pytest.approx(roc.compute_area(), abs=0.01)


def test_rotated_filters_differ_but_whiten_alike():
    weights = eyecatch.Miao2014().weights
    trained, rotated = (
        w.arrays["filters"].reshape(160, -1) for w in (weights, rotate_filters(weights))
    )
    gram = trained.T @ trained
    np.testing.assert_allclose(rotated.T @ rotated, gram, atol=1e-4 * gram.max())
    assert abs(np.corrcoef(trained.ravel(), rotated.ravel())[0, 1]) < 0.1


def test_claims_are_tallied_by_subject(report):
    subjects = {claim.text: claim.subject for claim in report.claims}
    assert subjects["The tilted item is the most salient"] == "own model"
    assert subjects["The areas of IT, GB and SR on Toronto, nearest protocol"] == "other models"
    assert subjects["On Toronto, weighting by hue share beats Eq. 7 (ROC area)"] == "extra check"
    assert sum(sum(c.values()) for c in report.count_verdicts().values()) == len(report.claims)


def test_fig_7s_rankings_hold_for_the_papers_order_and_for_no_flat_map():
    roles = ["orientation", "size", "color", "mirrored", "distractor", "distractor"]
    peaks = np.array([5, 4, 3, 2, 0, 1])
    rankings = [ranking for ranking in pop_out.RANKINGS if ranking.where == "Fig. 7"]
    assert [ranking.is_satisfied(roles, peaks) for ranking in rankings] == [True] * 6
    assert not any(ranking.is_satisfied(roles, 0 * peaks) for ranking in rankings)
