import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.optimize import linprog
from scipy.stats import mannwhitneyu

from eyecatch import metrics
from eyecatch.errors import InputError

S = np.array([[0, 1, 2, 1], [1, 4, 8, 2], [0, 2, 4, 1]])
Q = np.array([[0, 0, 1, 0], [0, 2, 4, 1], [0, 1, 1, 0]])
FIXATIONS = [(2, 1), (1, 1), (1, 2)]


@pytest.mark.parametrize("dtype", ["u1", "u2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    ("metric", "truth", "expected"),
    [
        (metrics.auc, FIXATIONS, 0.805556),
        (metrics.auc_judd, FIXATIONS, 0.907407),
        (metrics.nss, FIXATIONS, 1.160735),
        (metrics.information_gain, FIXATIONS, 0.884523),
        (metrics.cc, Q, 0.959427),
        (metrics.sim, Q, 0.792308),
        (metrics.kl, Q, 0.193050),
    ],
)
def test_worked_example(metric, truth, expected, dtype):
    saliency = S.astype(dtype)
    assert metric(saliency, truth) == pytest.approx(expected, abs=1e-6)
    assert np.array_equal(saliency, S)


@pytest.mark.parametrize("level", [0, 0.1, -3.3])
def test_constant_map_scores_at_chance(level):
    flat = np.full((3, 4), level)
    for area in (metrics.auc, metrics.auc_judd, metrics.auc_borji):
        assert area(flat, FIXATIONS) == 0.5
    assert metrics.sauc(flat, FIXATIONS, [(0, 0)]) == 0.5
    assert metrics.nss(flat, FIXATIONS) == metrics.cc(flat, Q) == 0
    assert metrics.information_gain(flat, FIXATIONS) == pytest.approx(0, abs=1e-9)
    assert metrics.sim(flat, Q) == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(5))
def test_areas_are_the_mann_whitney_statistic_on_tied_maps(seed):
    rng = np.random.default_rng(seed)
    saliency = rng.integers(0, 5, (9, 13))
    fixations, others = rng.integers(0, (13, 9), (2, 20, 2))
    positives, shuffled = (saliency[points[:, 1], points[:, 0]] for points in (fixations, others))
    for actual, negatives in [
        (metrics.auc(saliency, fixations), saliency.ravel()),
        (metrics.sauc(saliency, fixations, others), shuffled),
    ]:
        assert actual == pytest.approx(mannwhitneyu(positives, negatives)[0] / 20 / len(negatives))


def test_auc_borji_matches_the_limit_of_random_sampling():
    rng = np.random.default_rng(0)
    saliency = rng.random((30, 40)) ** 3
    fixations = rng.integers(0, (40, 30), (25, 2))
    scaled = (saliency - saliency.min()) / np.ptp(saliency)
    thresholds = np.arange(11, -1, -1)[:, None, None] / 10
    hit_rate = (scaled[fixations[:, 1], fixations[:, 0]] >= thresholds).mean(axis=-1)
    false_rate = (rng.choice(scaled.ravel(), (5000, 25)) >= thresholds).mean(axis=-1)
    expected = np.trapezoid(hit_rate, false_rate, axis=0).mean()
    assert metrics.auc_borji(saliency, fixations) == pytest.approx(expected, abs=0.003)


def test_large_strided_maps_follow_the_literal_formulas():
    rng = np.random.default_rng(0)
    saliency, density = rng.normal(size=(301, 200)).T, rng.random((200, 602))[:, ::2]
    p, q = (saliency - saliency.min()) / (saliency - saliency.min()).sum(), density / density.sum()
    eps = 2.2204e-16
    assert metrics.kl(saliency, density) == pytest.approx((q * np.log(eps + q / (p + eps))).sum())
    assert metrics.sim(saliency, density) == pytest.approx(np.minimum(p, q).sum())
    assert metrics.cc(saliency, density) == pytest.approx(np.corrcoef(p.flat, q.flat)[0, 1])
    rank = np.mean(p < p[3, 7]) + np.mean(p == p[3, 7]) / 2
    assert metrics.auc(saliency, [(7, 3)]) == pytest.approx(rank)
    gain = metrics.information_gain(saliency, [(7, 3)], baseline=density)
    assert gain == pytest.approx(np.log2(p[3, 7] / q[3, 7]))


def test_emd_matches_linear_program():
    y, x = np.divmod(np.arange(12), 4)
    cost = np.hypot(y[:, None] - y, x[:, None] - x)
    margins = np.vstack([np.kron(np.eye(12), np.ones(12)), np.kron(np.ones(12), np.eye(12))])
    best = linprog(cost.ravel(), A_eq=margins, b_eq=np.append(S / S.sum(), Q / Q.sum()))
    assert metrics.emd(S, Q, cell=1) == pytest.approx(best.fun, abs=1e-6)


def test_emd_is_in_units_of_cells():
    left, right = (metrics.fixation_density([(x, 100)], (512, 200), 20) for x in (150, 342))
    assert metrics.emd(left, right) == pytest.approx(6, abs=0.01)
    with pytest.raises(InputError, match="at most"):
        metrics.emd(left, right, cell=1)


@pytest.mark.parametrize(("size", "sigma"), [((60, 36), 2.5), ((12, 6), 9), ((3, 3), 0.1)])
def test_density_matches_scipy_and_downsampling_preserves_mass(size, sigma):
    fixations = np.vstack([np.random.default_rng(0).integers(0, size, (30, 2)), [(0, 0)] * 2])
    counts = np.zeros(size[::-1])
    np.add.at(counts, (fixations[:, 1], fixations[:, 0]), 1 / len(fixations))
    expected = gaussian_filter(counts, sigma)
    assert metrics.fixation_density(fixations, size, sigma) == pytest.approx(expected, abs=1e-14)
    cells = expected.reshape(3, size[1] // 3, 3, size[0] // 3).sum(axis=(1, 3))
    assert metrics.fixation_density(fixations, size, sigma, out=(3, 3)) == pytest.approx(cells)


@pytest.mark.parametrize(
    ("saliency", "fixations", "cause"),
    [
        (S, [(-1, 0)], "outside"),
        (S, [(-0.5, 0)], "outside"),
        (S, [(4, 0)], "outside the 4x3"),
        (S, [], "empty"),
        (S, [(np.nan, 0)], "NaN"),
        (S, [(1, 2), (1,)], "not an array"),
        (S, Q, r"\(n, 2\)"),
        (S * np.nan, FIXATIONS, "NaN"),
        (S[..., None], FIXATIONS, "2-D"),
        ("map.png", FIXATIONS, "real numbers"),
    ],
)
def test_invalid_input_raises(saliency, fixations, cause):
    with pytest.raises(InputError, match=cause):
        metrics.auc(saliency, fixations)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_squares_outside_float64_range_raise(scale):
    with pytest.raises(InputError, match="rescale"):
        metrics.nss(S * scale, FIXATIONS)


def test_shapes_must_match():
    with pytest.raises(InputError, match="shape"):
        metrics.cc(S, Q.T)
