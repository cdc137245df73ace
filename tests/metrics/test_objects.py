import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from eyecatch import metrics
from eyecatch.errors import InputError

MAP = 30 * np.array([[0, 1, 2, 1], [1, 4, 8, 2], [0, 2, 4, 1]], np.uint8)
MASK = np.array([[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]], bool)


@pytest.mark.parametrize(
    "mask",
    [MASK, MASK * 1, MASK * 0.9, MASK * 255, MASK.astype("u1"), MASK.astype("u1") + 128],
)
def test_worked_example_with_any_kind_of_mask(mask):
    f, e = metrics.f_measure(MAP, mask), metrics.e_measure(MAP, mask)
    assert metrics.mae(MAP, mask) == pytest.approx(0.1875)
    assert metrics.s_measure(MAP, mask) == pytest.approx(0.690387, abs=1e-6)
    assert (f.adaptive, f.max, f.mean) == pytest.approx((0.8125, 0.8125, 0.666556), abs=1e-6)
    assert (e.adaptive, e.max, e.mean) == pytest.approx((0.841479, 0.944823, 0.744703), abs=1e-6)


def test_roc_area_matches_scikit_learn_on_ties():
    assert metrics.mask_auc(MAP, MASK) == pytest.approx(roc_auc_score(MASK.flat, MAP.flat))
    with pytest.raises(InputError, match="both"):
        metrics.mask_auc(MAP, MASK & False)


def test_empty_and_full_masks():
    mean = MAP.mean() / 240
    assert metrics.s_measure(MAP, MASK & False) == pytest.approx(1 - mean)
    assert metrics.s_measure(MAP, MASK | True) == pytest.approx(mean)
    assert metrics.f_measure(MAP, MASK & False).max == 0
    assert metrics.e_measure(MAP, MASK | True).max == pytest.approx(12 / 11)


def test_s_measure_skips_empty_quadrants():
    corner = np.zeros((5, 5), bool)
    corner[-1, -1] = True
    assert metrics.s_measure(corner * 1.0, corner) == pytest.approx(1)
