import pytest

from eyecatch.studies.data import load_published_values
from eyecatch.studies.records import Value, judge_comparisons, judge_displays, judge_values

YES, PARTLY, INCONCLUSIVE, NO = "reproduced", "partly", "inconclusive", "not reproduced"


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([0.029, -0.029], YES),
        ([0, 0.031], PARTLY),
        ([0.04, 0.04, -0.04, 0.04, 0.3], PARTLY),
        ([0, 0, 0, -0.051], NO),
    ],
)
def test_values(gaps, verdict):
    values = [Value(0.5 + gap, 0.5) for gap in gaps]
    assert judge_values("", "", [*values, Value(0.9)]).verdict == verdict


@pytest.mark.parametrize(
    ("differences", "verdict"), [([1, 1], YES), ([1, -1], PARTLY), ([1, -1, -1], NO), ([-1], NO)]
)
def test_comparisons(differences, verdict):
    assert (
        judge_comparisons("", "", {str(i): Value(d) for i, d in enumerate(differences)}).verdict
        == verdict
    )


@pytest.mark.parametrize(
    ("intervals", "verdict"),
    [
        ([(0.001, 0.02)], YES),
        ([(0.01, 0.02), (-0.001, 0.02)], INCONCLUSIVE),
        ([(-0.006, 0.002)], INCONCLUSIVE),
        ([(0.01, 0.02), (-0.02, -0.01)], PARTLY),
        ([(-0.01, 0.02), (-0.02, -0.01)], NO),
    ],
)
def test_a_comparison_needs_its_whole_interval_on_one_side(intervals, verdict):
    values = {str(pair): Value(sum(pair) / 2, interval=pair) for pair in intervals}
    assert judge_comparisons("", "", values).verdict == verdict


@pytest.mark.parametrize(
    ("interval", "verdict"), [((-0.01, 0.01), YES), ((0, 0.03), INCONCLUSIVE), ((0.03, 0.04), NO)]
)
def test_an_equivalence_claim_needs_its_whole_interval_within_the_margin(interval, verdict):
    values = {"change": Value(sum(interval) / 2, interval=interval)}
    assert judge_comparisons("", "", values, -0.02, 0.02).verdict == verdict


@pytest.mark.parametrize(
    ("share", "verdict"), [(0.9, YES), (0.89, PARTLY), (0.55, INCONCLUSIVE), (0.39, NO)]
)
def test_displays(share, verdict):
    value = Value(share, interval=(share - 0.1, share + 0.1))
    assert judge_displays("", "", value, "").verdict == verdict


def test_every_published_fs_follows_from_its_auc_and_eof():
    """A miscopied number would violate Eq. 5."""
    paper = load_published_values("li2015")
    triples = [triple for row in paper["table1"].values() for triple in row.values()]
    triples += [*paper["table2"].values(), *paper["table3"].values()]
    assert len(triples) == 24 + 9 + 4
    for auc, eof, fs in triples:
        assert fs == pytest.approx(2 * auc * eof / (auc + eof), abs=0.011)
